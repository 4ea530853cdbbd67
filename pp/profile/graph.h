/*
 * The stacks of one selection, or of two, as a tree of named frames.  Below the root come an
 * event, a host and a domain; then a process and its calls or, without a stack, an image and a
 * function.  A wait has its reason between its process and its calls.
 *
 * An amount is in seconds if its event is in seconds, and otherwise a number of events.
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
	PP_FRAME_REASON,
	PP_FRAME_REST, /* CPU time that no sample stands for */
};

/* Its strings are printable. */
struct pp_frame {
	enum pp_frame_kind kind;
	bool inlined; /* into the frame above */
	bool is_own; /* see pp_is_own_code() */
	uint32_t function; /* the first frame that is the same, whether inlined or not */
	uint32_t rank; /* set by pp_graph_sort(): its place in order of name */
	const char *name;
	const char *detail; /* a function's image, a process's program, or a domain's plain name */
	const char *image; /* tells frames of one name apart; the detail, unless it is given */
	const char *mangled, *build_id; /* or NULL, as the first always is for tables */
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
	bool is_time; /* that is nanoseconds */
	bool in_seconds; /* its amounts: those of the timer, of cycles, and of waits */
	bool is_wait;
};

/* Amounts add up, member by member. */
struct pp_amount {
	double value;
	double squares; /* the sum of the squared weights of the looks, or samples, behind it */
};

static inline void pp_amount_add(struct pp_amount *sum, struct pp_amount more)
{
	sum->value += more.value;
	sum->squares += more.squares;
}

/* Samples of one side that end in one node, in one step of time, and in threads of one name. */
struct pp_cell {
	uint32_t node, step;
	uint32_t lane; /* in its side */
	uint8_t reason; /* an op_wait_reason */
	bool asleep; /* the wait of a thread that did nothing else in the selected time */
	const char *process, *thread; /* printable, and equal only as pointers; "" if not known */
	struct pp_amount amount;
};

struct pp_cells {
	struct pp_cell *items;
	size_t count;
	size_t capacity;
};

/* Fewer threads that are asleep bury nothing, and may be the answer. */
#define PP_MANY_SLEEPERS 10

/* One guest, through all its boots, or the host's own domain. */
struct pp_lane {
	const struct pp_domain *domain; /* its first boot */
	const char *name; /* printable */
	uint32_t frame; /* of its nodes at PP_DOMAIN_DEPTH */
	bool polled; /* its shares rest on looks, and so have margins */
	struct pp_usage total; /* in the selected time, whatever else is selected */
	const struct pp_usage *steps; /* the same for each step, or NULL if nothing is known */
	double unsampled; /* see pp_unsampled() */
	struct pp_span recorded;
	size_t sleepers; /* the threads behind its cells that are `asleep` */
};

struct pp_graph_side {
	struct pp_selection *selection;
	struct op_strings words;
	/* The selected time, in nanoseconds since 1970, or zeros.  Step N starts N steps into it.
	 */
	uint64_t start_ns, end_ns, step_ns;
	uint32_t step_count; /* 1 if no steps were asked for, or the session has no times */
	OP_VECTOR(struct pp_lane) lanes; /* the selected domains, with samples or not */
	struct pp_cells cells; /* by step */
};

struct pp_graph_request {
	bool by_name; /* frames that have the same name are one, whatever their kind and image */
	/*
	 * For tables.  There is one event: CPU time, by whichever event measures it in each domain.
	 * A wait ends where it calls the scheduler.
	 */
	bool one_unit;
	bool same_event; /* the sides of a difference may not have different ones */
	bool with_rest; /* cells for the CPU time without samples, if whole domains are selected */
	bool with_waits; /* WAIT too, though event: does not name it; not in a difference */
	bool leaves_only; /* no callers are needed, but those of a wait up to its own code */
	bool images_only; /* nor functions: all of an image is one, and no symbols are read */
	bool may_be_empty;
	const char
		*needs_journal; /* the option to name in refusing a session without one, or NULL */
	uint32_t most_steps; /* 0: no cells.  Otherwise steps are round, and at most this many */
	uint64_t step_ns; /* or 0, to have it chosen */
	struct pp_aside *aside; /* with `leaves_only`: where the stacks are kept instead; or NULL */
};

struct pp_graph {
	struct pp_graph_request request;
	struct pp_graph_side sides[2];
	size_t side_count;
	OP_VECTOR(struct pp_graph_event) events; /* WAIT is last */
	OP_VECTOR(struct pp_frame) frames;
	OP_VECTOR(struct pp_node) nodes; /* each after its parent */
	/* Set by pp_graph_sort(): the nodes but the root, depth first; by name, except for tables.
	 */
	OP_VECTOR(uint32_t) order;

	struct op_keymap frame_keys, strings;
	struct op_keymap builds; /* from those of images to a bit for each side that has them */
	struct op_intmap children;
};

/* Fills a graph that is all zeros but for its request.  Deinit it either way. */
struct op_error *pp_graph_load(const struct pp_options *options, struct pp_graph *graph);
void pp_graph_deinit(struct pp_graph *graph);
#define op_cleanup_graph pp_graph_deinit

/* A printable copy that lasts as long as the graph.  NULL for NULL. */
const char *pp_graph_string(struct pp_graph *graph, const char *text);
/*
 * These two find or add one, and give its number.  The frame's two names are copied; its other
 * strings must be the graph's already.
 */
uint32_t pp_graph_frame(struct pp_graph *graph, struct pp_frame frame);
uint32_t pp_graph_child(struct pp_graph *graph, uint32_t parent, uint32_t frame);
void pp_graph_sort(struct pp_graph *graph);

static inline const struct pp_frame *pp_node_frame(const struct pp_graph *graph,
						   const struct pp_node *node)
{
	return &graph->frames.items[node->frame];
}

static inline bool pp_frame_is_code(const struct pp_frame *frame)
{
	return frame->kind >= PP_FRAME_USER && frame->kind <= PP_FRAME_XEN;
}

/* Half the width of the range that holds the truth 19 times in 20, for a part of a lane's time. */
double pp_margin(const struct pp_lane *lane, struct pp_amount part);
/* A change that is no larger may be only noise. */
double pp_change_margin(struct pp_amount before, struct pp_amount after);

/* Appends a line for each loss and each note of a domain. */
void pp_domain_caveats(const struct pp_domain *domain, struct op_strings *lines);
