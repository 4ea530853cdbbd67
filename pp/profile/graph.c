#include "pp/profile/graph.h"

#include <inttypes.h>

#include "libop/limits.h"
#include "libop/xen/margin.h"
#include "libutil/sort.h"
#include "libutil/text.h"

/* Each frame may have a mark of a cut above it, and inlined calls below. */
#define MAX_DEPTH (16 * OP_MAX_DEPTH)

void pp_graph_deinit(struct pp_graph *graph)
{
	for (size_t i = 0; i < OP_COUNT(graph->sides); i++) {
		if (graph->sides[i].selection)
			pp_selection_close(graph->sides[i].selection);
		op_strings_deinit(&graph->sides[i].words);
		op_vector_deinit(&graph->sides[i].lanes);
		op_vector_deinit(&graph->sides[i].cells);
	}
	op_vector_deinit(&graph->events);
	op_vector_deinit(&graph->frames);
	op_vector_deinit(&graph->nodes);
	op_vector_deinit(&graph->order);
	op_keymap_deinit(&graph->frame_keys);
	op_keymap_deinit(&graph->strings);
	op_keymap_deinit(&graph->builds);
	op_intmap_deinit(&graph->children);
}

static struct op_keymap_entry *intern(struct pp_graph *graph, const char *text)
{
	size_t length = op_printable_length(text);
	op_auto(free) char *printable = text[length] ? op_printable(text) : NULL;

	return op_keymap_insert(&graph->strings, printable ?: text,
				printable ? strlen(printable) : length);
}

const char *pp_graph_string(struct pp_graph *graph, const char *text)
{
	return text ? intern(graph, text)->key : NULL;
}

/*
 * Where the numbers of a frame are kept.  Most names have one frame, so those of the first are kept
 * with the name.  Each half has a number plus one, or 0: that of the inlined frame is above.
 */
static uint64_t *numbers_of(struct pp_graph *graph, struct op_keymap_entry *name,
			    const struct pp_frame *frame)
{
	if (!name->number || graph->request.by_name)
		return &name->number;

	const struct pp_frame *first =
		&graph->frames.items[((uint32_t)name->number ?: name->number >> 32) - 1];
	const uintptr_t key[] = { (uintptr_t)name, frame->kind, (uintptr_t)frame->image };

	if (first->kind == frame->kind && first->image == frame->image)
		return &name->number;
	return &op_keymap_insert(&graph->frame_keys, key, sizeof(key))->number;
}

uint32_t pp_graph_frame(struct pp_graph *graph, struct pp_frame frame)
{
	bool is_plain = frame.mangled && !strcmp(frame.mangled, frame.name);
	struct op_keymap_entry *name = intern(graph, frame.name);
	unsigned shift = frame.inlined ? 32 : 0;

	frame.name = name->key;
	frame.detail = frame.detail ?: pp_graph_string(graph, "");
	frame.image = frame.image ?: frame.detail;

	uint64_t *numbers = numbers_of(graph, name, &frame);

	if (!(uint32_t)(*numbers >> shift)) {
		frame.function = *numbers ? (*numbers >> (32 - shift)) - 1 : graph->frames.count;
		frame.mangled = is_plain ? frame.name : pp_graph_string(graph, frame.mangled);
		op_vector_push(&graph->frames, frame);
		*numbers |= (uint64_t)graph->frames.count << shift;
	}
	return (uint32_t)(*numbers >> shift) - 1;
}

static uint32_t add_node(struct pp_graph *graph, uint32_t parent, uint32_t frame)
{
	uint32_t depth = graph->nodes.items[parent].depth + 1;

	op_vector_push(&graph->nodes,
		       (struct pp_node){ .parent = parent, .frame = frame, .depth = depth });
	return graph->nodes.count - 1;
}

uint32_t pp_graph_child(struct pp_graph *graph, uint32_t parent, uint32_t frame)
{
	uint32_t first = graph->nodes.items[parent].first_child;

	if (graph->nodes.items[parent].depth == MAX_DEPTH)
		return parent;
	if (!first) {
		first = add_node(graph, parent, frame);
		graph->nodes.items[parent].first_child = first;
	}
	if (graph->nodes.items[first].frame == frame)
		return first;

	struct op_intmap_slot *slot =
		op_intmap_insert(&graph->children, (uint64_t)parent << 32 | frame);

	if (!slot->number)
		slot->number = add_node(graph, parent, frame);
	return slot->number;
}

static int compare_frames(const void *a, const void *b)
{
	const struct pp_frame *left = *(const struct pp_frame *const *)a;
	const struct pp_frame *right = *(const struct pp_frame *const *)b;

	if (left->kind == PP_FRAME_DOMAIN && right->kind == PP_FRAME_DOMAIN)
		return strverscmp(left->name, right->name);
	return OP_COMPARE(right->kind == PP_FRAME_DOMAIN, left->kind == PP_FRAME_DOMAIN) ?:
		       strcmp(left->name, right->name)					 ?:
		       OP_COMPARE(left->inlined, right->inlined)			 ?:
		       OP_COMPARE(left->kind, right->kind)				 ?:
		       strcmp(left->detail, right->detail);
}

/* The names lie all over memory, so their first bytes settle most of the order beforehand. */
static void rank_frames(struct pp_graph *graph)
{
	struct pp_frame *frames = graph->frames.items;
	size_t count = graph->frames.count;
	op_auto(free) struct op_count *order = op_realloc(NULL, count, sizeof(*order));
	op_auto(free) struct pp_frame **sorted = op_realloc(NULL, count, sizeof(*sorted));

	for (size_t i = 0; i < count; i++)
		order[i] = (struct op_count){
			frames[i].kind == PP_FRAME_DOMAIN ? 0 : op_text_key(frames[i].name), i
		};
	op_sort_counts(order, count);
	for (size_t first = 0, end = 0; first < count; first = end) {
		for (; end < count && order[end].key == order[first].key; end++)
			sorted[end] = &frames[order[end].count];
		qsort(sorted + first, end - first, sizeof(*sorted), compare_frames);
	}
	for (size_t i = 0; i < count; i++)
		sorted[i]->rank = i;
}

void pp_graph_sort(struct pp_graph *graph)
{
	const struct pp_node *nodes = graph->nodes.items;
	size_t count = graph->nodes.count - 1;
	op_auto(free) struct op_count *siblings = op_calloc(count, sizeof(*siblings));
	op_auto(free) uint32_t *below = op_calloc(count + 1, sizeof(*below));
	op_auto(free) uint32_t *next_place = op_calloc(count + 1, sizeof(*next_place));

	if (!graph->request.aside)
		op_intmap_deinit(&graph->children);
	rank_frames(graph);
	for (size_t node = count; node > PP_GRAPH_ROOT; node--) {
		below[nodes[node].parent] += below[node] + 1;
		siblings[node - 1] =
			(struct op_count){ (uint64_t)nodes[node].parent << 32 |
						   pp_node_frame(graph, &nodes[node])->rank,
					   node };
	}
	if (!graph->request.one_unit)
		op_sort_counts(siblings, count);

	/* A parent's number is below its children's, so it has its place before they need it. */
	op_vector_reserve(&graph->order, count);
	graph->order.count = count;
	for (size_t i = 0; i < count; i++) {
		uint32_t node = siblings[i].count;
		uint32_t *place = &next_place[nodes[node].parent];

		graph->order.items[*place] = node;
		next_place[node] = *place + 1;
		*place += below[node] + 1;
	}
}

double pp_margin(const struct pp_lane *lane, struct pp_amount part)
{
	struct op_weights all = { OP_MAX(lane->total.sampled, part.value),
				  OP_MAX(lane->total.squares, part.squares) };

	return op_margin((struct op_weights){ part.value, part.squares }, all);
}

double pp_change_margin(struct pp_amount before, struct pp_amount after)
{
	return 1.96 * sqrt(before.squares + after.squares);
}

void pp_domain_caveats(const struct pp_domain *domain, struct op_strings *lines)
{
	if (!domain->record)
		return;
	for (int cause = 0; cause < OP_LOSSES; cause++) {
		if (domain->record->lost[cause])
			op_vector_push(lines, op_format("%" PRIu64 " samples lost: %s",
							domain->record->lost[cause],
							op_loss_kinds[cause].cause));
	}
	op_vector_each(note, &domain->record->notes)
		op_strings_add(lines, *note);
}
