/* A profile's samples by source file and line. */
#pragma once

#include "pp/profile/profile.h"

struct pp_source {
	const char *name; /* as in the debug data */
	/* Sorted, with the line above the class as the key. */
	OP_VECTOR(struct op_count) cells;
	struct pp_rows symbols; /* those that begin in it, by line */
	double share; /* its highest in any class, as a fraction */
};

struct pp_sources {
	struct pp_source *items;
	size_t count;
	size_t capacity;
};

/* The files with samples, by descending share.  The rows' details must have been described. */
void pp_sources_gather(struct pp_profile *profile, struct pp_sources *sources);
void pp_sources_deinit(struct pp_sources *sources);
#define op_cleanup_sources pp_sources_deinit
