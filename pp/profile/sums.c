#include "pp/profile/sums.h"

#include "libutil/sort.h"

struct summing {
	struct pp_graph *graph;
	unsigned grouping;
	struct pp_sums *sums;
	struct op_keymap numbers; /* of the sums, plus one */
	uint64_t *firsts; /* the same for the first sum of each frame, which is not in `numbers` */
	const char **places; /* for each node, once it is needed */
};

/* What lies below a node. */
struct branch {
	struct pp_amount amounts[2];
	const struct pp_lane *lanes[2];
	const char *process;
};

static struct pp_sum *sum_of(struct summing *summing, const struct pp_group *group)
{
	struct pp_sums *sums = summing->sums;
	uint64_t *number = &summing->firsts[group->function];

	if (*number && memcmp(&sums->items[*number - 1].of, group, sizeof(*group)) != 0)
		number = &op_keymap_insert(&summing->numbers, group, sizeof(*group))->number;
	if (!*number) {
		const struct pp_frame *function = &summing->graph->frames.items[group->function];

		op_vector_push(sums, (struct pp_sum){ *group, .rank = function->rank });
		*number = sums->count;
	}
	return &sums->items[*number - 1];
}

/* The program's own function, the C library's that it called, and the kernel's that waits. */
static const char *place_of(struct summing *summing, uint32_t leaf)
{
	struct pp_graph *graph = summing->graph;
	const char *own = NULL, *library = NULL, *kernel = NULL;
	op_auto(buffer) struct op_buffer text = { 0 };

	if (summing->places[leaf])
		return summing->places[leaf];
	for (const struct pp_node *node = &graph->nodes.items[leaf];
	     !own && node->depth > PP_DOMAIN_DEPTH; node = &graph->nodes.items[node->parent]) {
		const struct pp_frame *frame = pp_node_frame(graph, node);

		if (frame->is_own)
			own = frame->name;
		else if (frame->kind == PP_FRAME_USER)
			library = frame->name;
		else if (frame->kind == PP_FRAME_KERNEL && !kernel && !library)
			kernel = frame->name;
	}

	const char *const parts[] = { own, library, kernel };

	for (size_t i = 0; i < OP_COUNT(parts); i++) {
		if (parts[i])
			op_buffer_printf(&text, "%s%s", text.size ? ";" : "", parts[i]);
	}
	return summing->places[leaf] = pp_graph_string(graph, op_buffer_text(&text));
}

static void add_cell(struct summing *summing, size_t side, const struct pp_cell *cell)
{
	const struct pp_graph *graph = summing->graph;
	const struct pp_frame *frame = pp_node_frame(graph, &graph->nodes.items[cell->node]);
	const struct pp_lane *lane = &graph->sides[side].lanes.items[cell->lane];
	unsigned per = summing->grouping;
	const struct pp_group group = {
		.domain = lane->frame,
		.function = per & PP_PER_FUNCTION ? frame->function : 0,
		.step = per & PP_PER_STEP ? cell->step : 0,
		.reason = per & PP_PER_PLACE ? cell->reason : 0,
		.asleep = per & (PP_PER_PLACE | PP_PER_STEP) && cell->asleep,
		.process = per & PP_PER_PROCESS ? cell->process : NULL,
		.thread = per & PP_PER_THREAD ? cell->thread : NULL,
		.place = per & PP_PER_PLACE ? place_of(summing, cell->node) : NULL,
	};
	struct pp_sum *sum = sum_of(summing, &group);

	sum->lanes[side] = lane;
	pp_amount_add(&sum->self[side], cell->amount);
	*(frame->inlined ? &sum->inlined : &sum->called) = true;
	sum->user += frame->kind == PP_FRAME_USER ? cell->amount.value : 0;
	sum->kernel += frame->kind == PP_FRAME_KERNEL ? cell->amount.value : 0;
	sum->xen += frame->kind == PP_FRAME_XEN ? cell->amount.value : 0;
}

static void join_branch(struct branch *to, const struct branch *from)
{
	for (size_t side = 0; side < OP_COUNT(to->amounts); side++) {
		pp_amount_add(&to->amounts[side], from->amounts[side]);
		to->lanes[side] = to->lanes[side] ?: from->lanes[side];
	}
	to->process = to->process ?: from->process;
}

static struct branch *measure_branches(const struct pp_graph *graph)
{
	struct branch *branches = op_calloc(graph->nodes.count, sizeof(*branches));

	for (size_t side = 0; side < graph->side_count; side++) {
		op_vector_each(cell, &graph->sides[side].cells) {
			struct branch own = { .process = cell->process };

			own.amounts[side] = cell->amount;
			own.lanes[side] = &graph->sides[side].lanes.items[cell->lane];
			join_branch(&branches[cell->node], &own);
		}
	}
	for (size_t node = graph->nodes.count; --node;)
		join_branch(&branches[graph->nodes.items[node].parent], &branches[node]);
	return branches;
}

/* Sums of the same samples in another order may differ in their last bits. */
static uint64_t nanoseconds(const struct pp_amount amounts[2])
{
	return (uint64_t)OP_MIN((amounts[0].value + amounts[1].value) * 1e9 + 0.5, 9e18);
}

/* A function that calls itself counts once in each stack. */
static void add_callers(struct summing *summing)
{
	const struct pp_graph *graph = summing->graph;
	op_auto(free) struct branch *branches = measure_branches(graph);
	op_auto(free) uint32_t *open = op_calloc(graph->frames.count, sizeof(*open));
	op_auto(vector) OP_VECTOR(uint32_t) path = { 0 };
	size_t with_self = 0;

	op_vector_each(sum, summing->sums)
		with_self += nanoseconds(sum->self) > 0;

	/* Those that only call others would come after the last that is wanted. */
	bool is_full = summing->sums->most && with_self >= summing->sums->most;

	op_vector_each(number, &graph->order) {
		const struct pp_node *node = &graph->nodes.items[*number];
		const struct pp_frame *frame = pp_node_frame(graph, node);
		const struct branch *branch = &branches[*number];

		while (path.count && path.count >= node->depth)
			open[path.items[--path.count]]--;
		op_vector_push(&path, frame->function);
		if (open[frame->function]++ || (is_full && !summing->firsts[frame->function]) ||
		    !branch->process || !(pp_frame_is_code(frame) || frame->kind == PP_FRAME_REST))
			continue;

		const struct pp_group group = {
			.domain = (branch->lanes[0] ?: branch->lanes[1])->frame,
			.function = frame->function,
			.process = summing->grouping & PP_PER_PROCESS ? branch->process : NULL,
		};
		struct pp_sum *sum = sum_of(summing, &group);

		*(frame->inlined ? &sum->inlined : &sum->called) = true;
		for (size_t side = 0; side < graph->side_count; side++) {
			pp_amount_add(&sum->total[side], branch->amounts[side]);
			sum->lanes[side] = sum->lanes[side] ?: branch->lanes[side];
		}
	}
}

static int compare_names(const char *one, const char *other)
{
	return one == other ? 0 : strcmp(one, other);
}

static int compare_owners(const void *a, const void *b)
{
	const struct pp_sum *one = a, *other = b;

	return compare_names(one->of.process, other->of.process)       ?:
		       compare_names(one->of.thread, other->of.thread) ?:
		       OP_COMPARE(one->rank, other->rank);
}

/* By one key after another, from the least telling on. */
static void sort_sums(struct pp_sums *sums, bool by_owner)
{
	op_auto(free) struct op_count *order = op_realloc(NULL, sums->count, sizeof(*order));

	if (by_owner)
		op_vector_sort(sums, compare_owners);

	op_auto(free) struct pp_sum *unsorted = sums->items;
	op_auto(free) uint64_t(*keys)[4] = op_realloc(NULL, sums->count, sizeof(*keys));

	for (size_t i = 0; i < sums->count; i++) {
		const struct pp_sum *sum = &unsorted[i];

		keys[i][0] = by_owner ? i : sum->rank;
		keys[i][1] = (uint64_t)sum->of.domain << 16 | sum->of.reason;
		keys[i][2] = ~nanoseconds(sum->total);
		keys[i][3] = ~nanoseconds(sum->self);
		order[i].count = i;
	}
	for (size_t key = 0; key < OP_COUNT(*keys); key++) {
		for (size_t i = 0; i < sums->count; i++)
			order[i].key = keys[order[i].count][key];
		op_sort_counts(order, sums->count);
	}
	sums->count = OP_MIN(sums->count, sums->most ?: SIZE_MAX);
	sums->items = op_realloc(NULL, sums->capacity = sums->count, sizeof(*unsorted));
	for (size_t i = 0; i < sums->count; i++)
		sums->items[i] = unsorted[order[i].count];
}

void pp_sums_make(struct pp_graph *graph, unsigned grouping, struct pp_sums *sums)
{
	op_auto(free) const char **places = op_calloc(graph->nodes.count, sizeof(*places));
	op_auto(free) uint64_t *firsts = op_calloc(graph->frames.count, sizeof(*firsts));
	struct summing summing = { graph, grouping, sums, .firsts = firsts, .places = places };

	for (size_t side = 0; side < graph->side_count; side++) {
		op_vector_each(cell, &graph->sides[side].cells)
			add_cell(&summing, side, cell);
	}
	if (grouping & PP_PER_CALLER)
		add_callers(&summing);
	op_keymap_deinit(&summing.numbers);
	sort_sums(sums, grouping & (PP_PER_PROCESS | PP_PER_THREAD));
}

double pp_side_total(const struct pp_graph_side *side)
{
	double total = 0;

	op_vector_each(cell, &side->cells)
		total += cell->amount.value;
	return total;
}
