/* The paths of sample files, which hold most of their meaning. */
#pragma once

#include "libutil/error.h"

#define OP_ALL UINT32_MAX /* a tgid, tid or CPU that is not separated */

/* An application or an image. */
struct op_name_part {
	char *name; /* "/" and the components; for anonymous memory, its kind.  NULL: no such part
		     */
	bool kern; /* spelt {kern}/NAME, not {root}/PATH */
	bool anon; /* spelt {anon:KIND}/TGID.0xSTART.0xEND */
	uint32_t tgid;
	uint64_t start, end;
};

struct op_sample_name {
	struct op_name_part app, image, callee;
	char *event;
	uint64_t count, unit_mask;
	uint32_t tgid, tid, cpu;
};

/* Parse the two halves of a path that starts at "{root}" or "{kern}". */
struct op_error *op_sample_name_parse_directory(const char *path, struct op_sample_name *name);
struct op_error *op_sample_name_parse_leaf(const char *leaf, struct op_sample_name *name);
void op_sample_name_deinit(struct op_sample_name *name);
#define op_cleanup_sample_name op_sample_name_deinit

char *op_sample_name_directory(const struct op_sample_name *name);
char *op_sample_name_leaf(const struct op_sample_name *name);

/* How reports name a part: its name, or "KIND (tgid:N range:0xSTART-0xEND)". */
char *op_name_part_text(const struct op_name_part *part);

/*
 * The one function that makes any name safe in such a path.  The result starts with a slash.
 * Ordinary names are unchanged; two odd ones may collide, and the writer then adds a suffix.
 */
char *op_name_escape(const char *name);
