/* The functions, inlined ones too, at each frame of a selection's stacks. */
#pragma once

#include "pp/image/symbols.h"
#include "pp/profile/graph.h"

struct pp_function {
	struct pp_symbol *symbol;
	uint64_t samples; /* that the graph has in it, waits apart */
	uint32_t frame; /* in the graph, plus one; 0 until it has one */
	uint32_t node,
		base; /* as a call's, but for a sample that is put there without its callers */
	bool is_last; /* nothing is inlined into it there */
	bool is_sought; /* for the search at hand */
};

/* A node of a journal that a selected stack passes through.  They lie close together, in order. */
struct pp_stack_call {
	uint32_t parent; /* or 0 */
	uint32_t image : 30; /* its number in the selection */
	uint32_t is_kernel : 1, cut : 1;
	uint32_t function; /* the first, in its image's list */
	uint32_t node, base; /* where it was last put in the graph, and below what; or zeros */
};

struct pp_image_names {
	struct pp_image *image;
	OP_VECTOR(struct op_count) offsets; /* each with the number of its call */
	OP_VECTOR(struct pp_function) functions;
	uint32_t frame; /* as a function's */
	struct pp_frame code[2]; /* of pp_frames_code(), by `is_kernel`; zeros until it is needed */
};

/* For 64 nodes of a journal: a bit for each that has a call, and the number of the first call. */
struct pp_node_run {
	uint64_t bits;
	uint32_t first;
};

struct pp_names {
	struct pp_image_names *images; /* by their numbers in the selection */
	struct pp_node_run **runs; /* for each domain */
	size_t image_count, domain_count;
	OP_VECTOR(struct pp_stack_call) calls; /* from 1 on */
	/* For pp_descent_stack(): */
	OP_VECTOR(uint32_t) path;
	uint32_t cut; /* a frame plus one, once it is needed */
};

/* Loads the images that the samples' stacks pass through, as far as they are needed. */
void pp_names_find(struct pp_names *names, struct pp_selection *selection,
		   const struct pp_graph_request *request);
void pp_names_deinit(struct pp_names *names);

/* The offset in its image that a node of the domain's journal stands for. */
uint64_t pp_node_offset(const struct pp_domain *domain, const struct op_node *node);

/* The number of the call for a sample's node. */
static inline uint32_t pp_names_call(const struct pp_names *names, const struct pp_domain *domain,
				     uint32_t node)
{
	const struct pp_node_run *run = &names->runs[domain->number][node / 64];

	return run->first + __builtin_popcountll(run->bits & ((UINT64_C(1) << node % 64) - 1));
}

/* The function there, and after it those that are inlined into it. */
static inline struct pp_function *pp_names_at(const struct pp_names *names,
					      const struct pp_stack_call *call)
{
	return &names->images[call->image].functions.items[call->function];
}
