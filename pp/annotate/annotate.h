/* The listings of opannotate. */
#pragma once

#include "libutil/buffer.h"
#include "pp/base/output.h"
#include "pp/profile/profile.h"

struct pp_annotation {
	struct pp_options options;
	bool source, assembly;
	const char *output_dir;
	struct op_strings search_dirs, base_dirs, include_files, exclude_files, objdump_params;
	struct pp_profile profile; /* with details */
};

/* To `out`, or to a file for each source below `output_dir`. */
struct op_error *pp_annotate_source(struct pp_annotation *annotation, struct pp_output *out);
struct op_error *pp_annotate_assembly(struct pp_annotation *annotation, struct pp_output *out);
