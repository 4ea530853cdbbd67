#include "pp/profile/aside.h"

#include "pp/profile/descent.h"

#define AT_ONCE 64

static bool is(const char *wanted, const char *name)
{
	return !wanted || !strcmp(wanted, name);
}

bool pp_owner_has(const struct pp_owner *owner, const struct pp_graph *graph,
		  const struct pp_cell *cell)
{
	return is(owner->domain, graph->sides->lanes.items[cell->lane].name) &&
	       is(owner->process, cell->process) && is(owner->thread, cell->thread);
}

/* Functions of one name and image are one, though only some of them may have samples. */
static bool may_have_samples(const struct pp_graph *graph, const struct pp_symbol *symbol)
{
	return symbol->mark || symbol->number == PP_NO_SYMBOL ||
	       op_keymap_find(&graph->strings, symbol->shown, strlen(symbol->shown));
}

static uint32_t add_links(struct pp_aside *aside, struct pp_graph *graph,
			  const struct pp_stack_call *call)
{
	uint32_t link = aside->innermost[call->parent];

	for (struct pp_function *function = pp_names_at(&aside->names, call);; function++) {
		if (function->is_sought) {
			uint32_t frame = pp_descent_frame(&aside->names, graph, call, function);

			op_vector_push(&aside->links, (struct pp_link){ link, frame });
			link = aside->links.count - 1;
		}
		if (function->is_last)
			return link;
	}
}

void pp_aside_finish(struct pp_aside *aside, struct pp_graph *graph, struct pp_names *names)
{
	aside->names = *names;
	*names = (struct pp_names){ 0 };
	names = &aside->names;
	for (size_t i = 0; i < names->image_count; i++) {
		op_vector_each(function, &names->images[i].functions)
			function->is_sought = function->frame ||
					      may_have_samples(graph, function->symbol);
	}
	aside->innermost = op_calloc(names->calls.count, sizeof(*aside->innermost));
	op_vector_reserve(&aside->links, names->calls.count);
	op_vector_add(&aside->links);
	for (size_t i = 1; i < names->calls.count; i++)
		aside->innermost[i] = add_links(aside, graph, &names->calls.items[i]);
}

void pp_aside_deinit(struct pp_aside *aside)
{
	pp_names_deinit(&aside->names);
	free(aside->stacks.items);
	free(aside->links.items);
	free(aside->innermost);
	*aside = (struct pp_aside){ 0 };
}

/* Each sum is a bit, so a function that calls itself counts once in a stack. */
static void total_some(const struct pp_aside *aside, const struct pp_graph *graph,
		       const struct pp_owner *owner, struct pp_sum *sums, size_t count)
{
	const struct pp_graph_side *side = graph->sides;
	const struct pp_link *links = aside->links.items;
	op_auto(free) uint64_t *of_frames = op_calloc(graph->frames.count, sizeof(*of_frames));
	op_auto(free) uint64_t *of_lanes = op_calloc(side->lanes.count, sizeof(*of_lanes));
	op_auto(free) uint64_t *of_links = op_calloc(aside->links.count, sizeof(*of_links));

	for (size_t i = 0; i < count; i++) {
		of_frames[sums[i].of.function] |= UINT64_C(1) << i;
		of_lanes[sums[i].lanes[0] - side->lanes.items] |= UINT64_C(1) << i;
		if (!pp_frame_is_code(&graph->frames.items[sums[i].of.function]))
			*sums[i].total = *sums[i].self;
	}
	for (size_t i = 0; i < graph->frames.count; i++)
		of_frames[i] = of_frames[graph->frames.items[i].function];
	for (size_t i = 1; i < aside->links.count; i++)
		of_links[i] = of_links[links[i].parent] | of_frames[links[i].frame];
	op_vector_each(stack, &aside->stacks) {
		uint64_t left = of_links[aside->innermost[stack->call]] &
				of_lanes[stack->cell.lane];

		if (!left || !pp_owner_has(owner, graph, &stack->cell))
			continue;
		for (; left; left &= left - 1)
			pp_amount_add(sums[__builtin_ctzll(left)].total, stack->cell.amount);
	}
}

void pp_aside_total(const struct pp_aside *aside, const struct pp_graph *graph,
		    const struct pp_owner *owner, struct pp_sums *sums)
{
	for (size_t first = 0; first < sums->count; first += AT_ONCE)
		total_some(aside, graph, owner, sums->items + first,
			   OP_MIN(sums->count - first, AT_ONCE));
}

/* For each call, whether it or a caller may be in a function of that name. */
static bool *calls_through(struct pp_names *names, const char *name)
{
	bool *through = op_calloc(names->calls.count, sizeof(*through));

	for (size_t i = 0; i < names->image_count; i++) {
		op_vector_each(function, &names->images[i].functions)
			function->is_sought = function->symbol->number == PP_NO_SYMBOL ?
						      *name == '[' :
						      !strcmp(function->symbol->shown, name);
	}
	for (size_t i = 1; i < names->calls.count; i++) {
		const struct pp_function *function = pp_names_at(names, &names->calls.items[i]);

		while (!function->is_sought && !function->is_last)
			function++;
		through[i] = function->is_sought || through[names->calls.items[i].parent];
	}
	return through;
}

struct pp_cells pp_aside_place(struct pp_aside *aside, struct pp_graph *graph,
			       const struct pp_owner *owner, const char *function)
{
	op_auto(free) bool *through = function ? calls_through(&aside->names, function) : NULL;
	struct pp_cells cells = { 0 };

	op_vector_each(stack, &aside->stacks) {
		struct pp_cell cell = stack->cell;

		if ((through && !through[stack->call]) || !pp_owner_has(owner, graph, &cell))
			continue;
		if (stack->base)
			cell.node =
				pp_descent_stack(&aside->names, graph, stack->base, stack->call);
		op_vector_push(&cells, cell);
	}
	pp_graph_sort(graph);
	return cells;
}
