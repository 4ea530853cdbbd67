/* A directory that files are written below, under names that cannot be trusted. */
#pragma once

#include "libutil/file.h"

/* For one thread.  Another may have a copy of one that has not been used yet. */
struct pp_destination {
	const char *path;
	int root;
	/* The directory of the last file, as the next is likely to be beside it. */
	char *last_path;
	int last;
	mode_t directory_mode;
};

/* Makes the directory if need be.  "/" is refused. */
struct op_error *pp_destination_open(const char *path, struct pp_destination *ret);
/* Forgets the last directory: all that a copy needs when it is done. */
void pp_destination_rest(struct pp_destination *destination);
void pp_destination_deinit(struct pp_destination *destination);

/* A relative path that stays below any directory: ".." goes no higher than the top. */
OP_NONNULL char *pp_confine(const char *path);

/*
 * Makes a new file at a confined path, in place of any other, and follows no link on the way.
 * It refuses to replace `source`.
 */
struct op_error *pp_destination_create(struct pp_destination *destination, const char *path,
				       const struct stat *source, mode_t mode, int *ret);
