/* Runs objdump, and hands over what it prints. */
#pragma once

#include "pp/annotate/annotate.h"

/* Called for each line, which ends in a newline but not in a NUL. */
typedef void pp_line_handler(void *context, const char *line, size_t length);

/* Disassembles the addresses from `start` up to `end`, or the whole file if `end` is 0. */
struct op_error *pp_objdump(const struct pp_annotation *annotation, const struct pp_image *image,
			    uint64_t start, uint64_t end, pp_line_handler *handle, void *context);
