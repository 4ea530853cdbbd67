/* The rows of a table: a graph's cells, added up for each domain and whatever else is asked. */
#pragma once

#include "pp/profile/graph.h"

enum pp_grouping {
	PP_PER_STEP = 1,
	PP_PER_PROCESS = 2,
	PP_PER_THREAD = 4,
	PP_PER_FUNCTION = 8,
	PP_PER_CALLER =
		16, /* with PP_PER_FUNCTION: functions that only call others too, and `total` */
	PP_PER_PLACE = 32, /* for waits: the reason, and where */
};

/* What the grouping leaves out is zero.  It has no padding. */
struct pp_group {
	uint32_t domain, function; /* frames */
	uint32_t step;
	uint16_t reason, asleep;
	const char *process, *thread, *place;
};

struct pp_sum {
	struct pp_group of;
	const struct pp_lane *lanes[2]; /* NULL on a side that has no part in it */
	struct pp_amount self[2], total[2]; /* on each side */
	double user, kernel, xen; /* the parts of `self`, of both sides */
	uint32_t rank; /* its function's */
	bool inlined, called; /* how its function was reached */
};

struct pp_sums {
	struct pp_sum *items;
	size_t count;
	size_t capacity;
	size_t most; /* if it is set beforehand, only the first so many are kept */
};

/* The largest `self` first, and then the largest `total`.  The graph must have cells. */
void pp_sums_make(struct pp_graph *graph, unsigned grouping, struct pp_sums *sums);
/* The values of all cells of a side. */
double pp_side_total(const struct pp_graph_side *side);
