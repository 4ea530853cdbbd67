/* What optop can list, as rows of figures and names. */
#pragma once

#include "pp/format/table.h"
#include "pp/top/moment.h"

enum top_list { TOP_DOMAINS, TOP_PROCESSES, TOP_FUNCTIONS, TOP_CALLERS, TOP_WAITS, TOP_LISTS };

/* Names are compared as text, since each moment has graphs of its own.  NULL is any. */
struct top_scope {
	const char *domain, *process, *thread;
	const char *function, *image; /* whose callers are listed */
};

#define TOP_MOST_COLUMNS 10

struct top_row {
	const char *cells[TOP_MOST_COLUMNS]; /* "" has no value */
	struct top_scope scope; /* what it opens; its strings last as long as the moment */
};

struct top_view {
	size_t most_rows; /* or 0 */
	struct pp_table table;
	size_t column_count;
	OP_VECTOR(struct top_row) rows; /* the most telling first */
};

extern const char *const top_list_names[TOP_LISTS];

/*
 * Fills a view that is all zeros, but for `most_rows`.  With `threads`, a process has a row for
 * each thread's name.
 */
void top_view_make(struct top_moment *moment, enum top_list list, const struct top_scope *scope,
		   bool threads, struct top_view *view);
void top_view_deinit(struct top_view *view);
#define op_cleanup_top_view top_view_deinit

/* The first line: when, for how long, and how busy. */
OP_NONNULL char *top_heading(const struct top_moment *moment);
