/* Archives: sessions and the files that explain them, laid out below one directory. */
#pragma once

#include "pp/select/selection.h"

struct pp_copy {
	char *source;
	char *target; /* relative to the archive */
	bool optional; /* it is no matter if there is no such file */
	bool private; /* its directories are closed to other users, like a session's */
	struct op_error *fault; /* in reading: the file is skipped */
};

struct pp_copies {
	struct pp_copy *items;
	size_t count;
	size_t capacity;
	size_t growing; /* from here on, they must be copied last and in order */
};

/* Lists what an archive of a scanned selection holds. */
void pp_archive_plan(struct pp_selection *selection, struct pp_copies *copies);
/* Copies them, keeping modes and times.  What cannot be read is skipped with a warning. */
struct op_error *pp_archive_write(struct pp_copies *copies, const char *directory);
void pp_copies_deinit(struct pp_copies *copies);
#define op_cleanup_copies pp_copies_deinit
