/*
 * The samples of one selection, or of two, as a tree of named frames.  Below the root come an
 * event, a host and a domain; then a process and its calls or, without a stack, an image and a
 * function.
 */
#pragma once

#include "pp/select/selection.h"

/* The page's script knows these by number. */
enum pp_frame_kind {
	PP_FRAME_EVENT,
	PP_FRAME_HOST,
	PP_FRAME_DOMAIN,
	PP_FRAME_PROCESS,
	PP_FRAME_IMAGE,
	PP_FRAME_USER,
	PP_FRAME_KERNEL,
	PP_FRAME_XEN,
	PP_FRAME_CUT,
};

/* Its strings are printable. */
struct pp_frame {
	enum pp_frame_kind kind;
	const char *name;
	const char *detail; /* a function's image, or what stands for a domain in pprof's labels */
	const char *mangled, *build_id; /* or NULL */
};

#define PP_GRAPH_ROOT 0
#define PP_EVENT_DEPTH 1
#define PP_DOMAIN_DEPTH 3

struct pp_node {
	uint32_t parent, frame, depth;
	uint32_t first_child; /* or 0.  Most have no other, and so need no entry in `children` */
	uint64_t samples[2]; /* that end here, on each side */
};

struct pp_graph_event {
	uint32_t node;
	const char *name; /* without the count */
	uint64_t counts[2]; /* what a sample stands for, on each side */
	bool is_time;
};

struct pp_graph_side {
	struct pp_selection *selection;
	struct op_strings words;
	struct op_intmap samples; /* by the address of each domain */
};

struct pp_graph {
	struct pp_graph_side sides[2];
	size_t side_count;
	bool by_name; /* frames that have the same name are one, whatever their kind and image */
	OP_VECTOR(struct pp_graph_event) events;
	OP_VECTOR(struct pp_frame) frames;
	OP_VECTOR(struct pp_node) nodes;
	/* Set by pp_graph_sort(): the nodes but the root, each before its children, and by name. */
	OP_VECTOR(uint32_t) order;

	struct op_keymap frame_keys, strings;
	struct op_intmap children;
};

/* Fills a graph that is all zeros but for `by_name`.  Deinit it either way. */
struct op_error *pp_graph_load(const struct pp_options *options, struct pp_graph *graph);
void pp_graph_deinit(struct pp_graph *graph);
#define op_cleanup_graph pp_graph_deinit

/* A printable copy that lasts as long as the graph.  NULL for NULL. */
const char *pp_graph_string(struct pp_graph *graph, const char *text);
/* These two find or add one, and give its number.  The frame's strings are copied. */
uint32_t pp_graph_frame(struct pp_graph *graph, struct pp_frame frame);
uint32_t pp_graph_child(struct pp_graph *graph, uint32_t parent, uint32_t frame);
void pp_graph_sort(struct pp_graph *graph);

static inline const struct pp_frame *pp_node_frame(const struct pp_graph *graph,
						   const struct pp_node *node)
{
	return &graph->frames.items[node->frame];
}

/* The event of a side that has only one. */
static inline const struct op_sample_name *pp_side_event(const struct pp_graph_side *side)
{
	return &side->selection->files.items->leaf->name;
}

/* When the selected domains were recorded, in nanoseconds since 1970; zeros if that is not known.
 */
void pp_side_times(const struct pp_graph_side *side, uint64_t *start, uint64_t *end);
/* Appends a line for each loss and each note of a domain. */
void pp_domain_caveats(const struct pp_domain *domain, struct op_strings *lines);
