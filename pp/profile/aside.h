/*
 * Stacks that are kept beside a graph of leaves.  To put every caller in the graph is most of the
 * work of loading it, and a live view needs few of them: the totals of its leading functions, or
 * the stacks of one process or function.
 */
#pragma once

#include "pp/profile/names.h"
#include "pp/profile/sums.h"

struct pp_stack_aside {
	struct pp_cell cell; /* as the graph has it */
	uint32_t call; /* the innermost, or 0 */
	uint32_t base; /* the node below which the calls would go; 0 if the sample has no stack */
};

/* A caller that also has samples.  Its parent is the next such one, and comes before it; or 0. */
struct pp_link {
	uint32_t parent, frame;
};

/* All zeros is an empty one.  It is filled as a graph of one side and one step is loaded. */
struct pp_aside {
	struct pp_names names;
	OP_VECTOR(struct pp_stack_aside) stacks;
	OP_VECTOR(struct pp_link) links;
	uint32_t *innermost; /* the link of each call */
};

/* Names of a lane, a process and a thread.  NULL is any. */
struct pp_owner {
	const char *domain, *process, *thread;
};

bool pp_owner_has(const struct pp_owner *owner, const struct pp_graph *graph,
		  const struct pp_cell *cell);

/* Takes the names, once the leaves are in the graph. */
void pp_aside_finish(struct pp_aside *aside, struct pp_graph *graph, struct pp_names *names);
void pp_aside_deinit(struct pp_aside *aside);

/* Sets `total` in sums of PP_PER_FUNCTION alone.  Each 64 of them take a pass over the stacks. */
void pp_aside_total(const struct pp_aside *aside, const struct pp_graph *graph,
		    const struct pp_owner *owner, struct pp_sums *sums);
/*
 * Puts an owner's stacks in the graph, and gives their cells.  With a `function`, those that cannot
 * pass through it are left out.  The journals must not have been read again since the load.
 */
struct pp_cells pp_aside_place(struct pp_aside *aside, struct pp_graph *graph,
			       const struct pp_owner *owner, const char *function);
