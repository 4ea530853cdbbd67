#include "pp/profile/place.h"

#include "libutil/sort.h"
#include "pp/load/load.h"
#include "pp/profile/aside.h"
#include "pp/profile/descent.h"
#include "pp/profile/frames.h"
#include "pp/select/filter.h"
#include "pp/select/images.h"
#include "pp/select/symbols.h"

#define STAGE 4 /* samples */

/* What the graph calls a thread of a journal. */
struct thread_names {
	const char *process, *thread; /* NULL until it is met */
	uint32_t frame; /* of its process, plus one; 0 if that is not known */
	const struct pp_image *app;
	uint32_t base, node; /* where its process was last put in the graph; or zeros */
};

struct placer {
	struct pp_graph *graph;
	struct pp_graph_side *side;
	size_t side_number;
	struct pp_selection *selection;
	struct pp_names names;
	struct op_intmap lanes; /* from a guest's number above an id, to its lane plus one */
	uint32_t reasons[OP_WAIT_REASONS]; /* frames plus one, once they are needed */
	OP_VECTOR(uint32_t) last_cells; /* for each node, plus one */

	/* For the domain at hand: */
	struct pp_domain *domain;
	struct thread_names *threads;
};

static uint32_t lane_of(struct placer *placer, const struct pp_domain *guest, unsigned id)
{
	struct op_intmap_slot *slot =
		op_intmap_insert(&placer->lanes, (uint64_t)guest->number << 32 | id);

	if (!slot->number) {
		struct pp_lane lane = { .domain = guest,
					.frame = pp_frames_domain(placer->graph, guest, id),
					.steps = guest->steps };

		lane.name = placer->graph->frames.items[lane.frame].detail;
		op_vector_push(&placer->side->lanes, lane);
		slot->number = placer->side->lanes.count;
	}
	return slot->number - 1;
}

static void add_to_lane(struct placer *placer, const struct pp_domain *domain)
{
	uint32_t number = lane_of(placer, domain->guest, domain->guest->id);
	struct pp_lane *lane = &placer->side->lanes.items[number];

	if (!domain->record)
		return;
	lane->polled |= pp_record_has_looks(domain->record);
	pp_usage_add(&lane->total, &domain->usage, 1);
	lane->unsampled += pp_unsampled(domain);
	lane->sleepers = OP_MAX(lane->sleepers, domain->sleepers);
	pp_span_widen(&lane->recorded,
		      (struct pp_span){ domain->record->start_ns, domain->record->end_ns });
	pp_span_widen(&lane->recorded,
		      (struct pp_span){ domain->journal.start_ns, domain->journal.end_ns });
}

static uint32_t reason_frame(struct placer *placer, enum op_wait_reason reason)
{
	uint32_t *known = &placer->reasons[reason];

	*known = *known ?:
			  1 + pp_frames_mark(placer->graph, PP_FRAME_REASON,
					     op_wait_reason_names[reason]);
	return *known - 1;
}

static struct thread_names *names_of(struct placer *placer, uint32_t number)
{
	struct pp_domain *domain = placer->domain;
	const struct op_task *thread = &domain->journal.threads.items[number];
	struct thread_names *names = &placer->threads[number];

	if (names->process)
		return names;
	names->app = pp_domain_image(placer->selection, domain, thread->app);
	if (!names->app && thread->app < domain->numbered.count)
		names->app = domain->numbered.items[thread->app].image;
	if (names->app || *thread->process)
		names->frame = 1 + pp_frames_image(placer->graph, PP_FRAME_PROCESS,
						   *thread->process ? thread->process : NULL,
						   names->app);
	names->process = names->frame ? placer->graph->frames.items[names->frame - 1].name :
					pp_graph_string(placer->graph, "");
	names->thread = *thread->name ? pp_graph_string(placer->graph, thread->name) :
					names->process;
	return names;
}

/* Every wait ends in the scheduler, which says nothing of what it is for. */
static uint32_t before_scheduler(const struct pp_graph *graph, uint32_t leaf)
{
	const struct pp_node *nodes = graph->nodes.items;
	uint32_t found = leaf;

	for (uint32_t at = leaf; pp_node_frame(graph, &nodes[at])->kind == PP_FRAME_KERNEL;
	     at = nodes[at].parent) {
		const char *name = pp_node_frame(graph, &nodes[at])->name,
			   *word = strstr(name, "schedule");

		if (word && (word == name || word[-1] == '_') &&
		    pp_frame_is_code(pp_node_frame(graph, &nodes[nodes[at].parent])))
			found = nodes[at].parent;
	}
	return found;
}

/* Gives its node, and sets the base of its stack. */
static uint32_t add_sample(struct placer *placer, uint32_t base, const struct pp_sample *sample,
			   struct pp_stack_aside *stack)
{
	struct pp_graph *graph = placer->graph;
	struct pp_stack_call *call = &placer->names.calls.items[stack->call];
	struct pp_image_names *image = &placer->names.images[call->image];
	const struct op_journal *journal = &placer->domain->journal;
	struct thread_names *names = names_of(placer, sample->thread);
	bool has_stack = sample->reason ||
			 (journal->threads.items[sample->thread].flags & OP_THREAD_STACKS);
	bool has_process = names->frame &&
			   (has_stack || !(placer->selection->options->merge & PP_MERGE_LIB));

	if (has_process && names->base != base) {
		names->base = base;
		names->node = pp_graph_child(graph, base, names->frame - 1);
	}
	base = has_process ? names->node : base;
	if (sample->reason)
		base = pp_graph_child(graph, base, reason_frame(placer, sample->reason));
	stack->base = has_stack ? base : 0;
	if (sample->reason || (has_stack && !graph->request.leaves_only)) {
		uint32_t leaf = pp_descent_stack(&placer->names, graph, base, stack->call);

		return sample->reason && graph->request.one_unit ? before_scheduler(graph, leaf) :
								   leaf;
	}

	struct pp_function *function = pp_names_at(&placer->names, call);

	if (function->base != base) {
		function->base = base;
		if (!has_process || image->image != names->app) {
			if (!image->frame)
				image->frame = 1 + pp_frames_image(graph, PP_FRAME_IMAGE, NULL,
								   image->image);
			base = pp_graph_child(graph, base, image->frame - 1);
		}
		function->node = pp_descent_call(&placer->names, graph, base, call);
	}
	return function->node;
}

static bool are_alike(const struct pp_cell *one, const struct pp_cell *other)
{
	return one->node == other->node && one->step == other->step &&
	       one->thread == other->thread && one->process == other->process &&
	       one->lane == other->lane && one->asleep == other->asleep;
}

static void add_cell(struct placer *placer, const struct pp_cell *cell)
{
	struct pp_cells *cells = &placer->side->cells;

	while (placer->last_cells.count <= cell->node)
		op_vector_push(&placer->last_cells, 0);

	uint32_t *last = &placer->last_cells.items[cell->node];

	if (*last && are_alike(&cells->items[*last - 1], cell)) {
		pp_amount_add(&cells->items[*last - 1].amount, cell->amount);
	} else {
		op_vector_push(cells, *cell);
		*last = cells->count;
	}
}

static void add_cells(struct placer *placer, const struct pp_sample *sample, struct pp_cell cell,
		      struct pp_stack_aside *stack)
{
	const struct pp_event *event = &placer->domain->events.items[sample->event];
	const struct thread_names *names = names_of(placer, sample->thread);
	double unit = event->seconds > 0 ? event->seconds : (double)OP_MAX(event->count, 1);
	struct pp_amount amount = { (double)sample->count * unit, sample->squares * unit * unit };

	cell.process = names->process;
	cell.thread = names->thread;
	cell.reason = sample->reason;
	cell.asleep = sample->asleep;
	cell.amount = amount;
	if (placer->graph->request.aside) {
		stack->cell = cell;
		op_vector_push(&placer->graph->request.aside->stacks, *stack);
	}
	if (!sample->slice || placer->selection->step_count == 1) {
		add_cell(placer, &cell);
		return;
	}
	pp_slice_each_step(step, placer->selection, sample->slice)
	{
		double share = pp_slice_share(placer->selection, sample->slice, step);

		cell.step = step;
		cell.amount = (struct pp_amount){ amount.value * share, amount.squares * share };
		add_cell(placer, &cell);
	}
}

static uint32_t domain_node(struct placer *placer, uint32_t event, uint32_t host, uint32_t lane)
{
	return pp_graph_child(placer->graph, pp_graph_child(placer->graph, event, host),
			      placer->side->lanes.items[lane].frame);
}

/* Has the CPU fetch, in three stages, what the samples after this one will need. */
static void expect_samples(const struct pp_names *names, const uint32_t *numbers, bool callers)
{
	const struct pp_stack_call *calls[3];

	for (size_t i = 0; i < OP_COUNT(calls); i++)
		calls[i] = &names->calls.items[numbers[(i + 1) * STAGE]];
	op_prefetch(calls[2]);
	op_prefetch(pp_names_at(names, calls[1]));
	pp_descent_expect(pp_names_at(names, calls[0]));
	if (!callers)
		return;
	op_prefetch(&names->calls.items[calls[1]->parent]);
	op_prefetch(&names->calls.items[names->calls.items[calls[0]->parent].parent]);
}

static void place_domain(struct placer *placer, const uint32_t *event_nodes)
{
	struct pp_domain *domain = placer->domain;
	struct pp_graph *graph = placer->graph;
	uint32_t host = pp_frames_host(graph, domain);
	bool filters = pp_filters_symbols(placer->selection->options);
	uint32_t lane = 0, base = 0, last_event = 0, last_id = 0;
	op_auto(free) uint32_t *numbers = op_realloc(NULL, domain->samples.count, sizeof(*numbers));
	const char *rest;

	for (size_t i = 0; i < domain->samples.count; i++)
		numbers[i] = pp_names_call(&placer->names, domain, domain->samples.items[i].node);
	for (size_t i = 0; i < domain->samples.count; i++) {
		const struct pp_sample *sample = &domain->samples.items[i];
		uint32_t number = numbers[i];
		const struct pp_stack_call *call = &placer->names.calls.items[number];
		struct pp_image *image = placer->names.images[call->image].image;

		if (i + 3 * STAGE < domain->samples.count)
			expect_samples(&placer->names, numbers + i, !graph->request.leaves_only);
		if (!sample->count || !event_nodes[sample->event] ||
		    (filters &&
		     !pp_admits_offset(
			     placer->selection, image,
			     pp_node_offset(domain, &domain->journal.nodes.items[sample->node]))))
			continue;

		unsigned id = domain->record ? 0 : pp_xenoprof_domain(image, &rest);

		if (last_event != event_nodes[sample->event] || last_id != id) {
			last_event = event_nodes[sample->event];
			last_id = id;
			lane = lane_of(placer, domain->guest, id ?: domain->guest->id);
			base = domain_node(placer, last_event, host, lane);
		}

		struct pp_stack_aside stack = { .call = number };
		uint32_t node = add_sample(placer, base, sample, &stack);

		graph->nodes.items[node].samples[placer->side_number] += sample->count;
		if (graph->request.most_steps)
			add_cells(placer, sample, (struct pp_cell){ .node = node, .lane = lane },
				  &stack);
		if (!sample->reason)
			pp_names_at(&placer->names, call)->samples += sample->count;
	}
}

static void count_nameless(const struct placer *placer, struct pp_nameless *nameless)
{
	for (size_t i = 0; i < placer->names.image_count; i++) {
		op_vector_each(function, &placer->names.images[i].functions) {
			if (function->samples)
				pp_nameless_count(nameless, placer->selection, function->symbol,
						  function->samples);
		}
	}
}

static void add_rest(struct placer *placer, const struct pp_lane *lane, const char *word,
		     double seconds)
{
	struct pp_graph *graph = placer->graph;
	uint32_t number = lane - placer->side->lanes.items;

	if (seconds <= 0)
		return;

	uint32_t base = domain_node(placer, graph->events.items->node,
				    pp_frames_host(graph, lane->domain), number);
	uint32_t frame = pp_frames_mark(graph, PP_FRAME_REST, word);

	struct pp_cell cell = { .node = pp_graph_child(graph, base, frame),
				.lane = number,
				.process = graph->frames.items[frame].name,
				.thread = graph->frames.items[frame].name,
				.amount.value = seconds };

	add_cell(placer, &cell);
	if (graph->request.aside)
		op_vector_push(&graph->request.aside->stacks,
			       (struct pp_stack_aside){ .cell = cell });
}

/* Where threads or steps took turns in a node, each has had several cells. */
static void merge_cells(struct pp_graph_side *side)
{
	op_auto(free) struct op_count *order = op_calloc(side->cells.count, sizeof(*order));
	op_auto(free) struct pp_cell *cells = op_take(side->cells.items);
	size_t count = side->cells.count;
	struct pp_cell *last = NULL;

	side->cells.count = side->cells.capacity = 0;
	op_vector_reserve(&side->cells, count);
	for (size_t i = 0; i < count; i++)
		order[i] = (struct op_count){ (uint64_t)cells[i].step << 32 | cells[i].node, i };
	op_sort_counts(order, count);
	for (size_t i = 0; i < count; i++) {
		const struct pp_cell *cell = &cells[order[i].count];

		if (last && are_alike(last, cell)) {
			pp_amount_add(&last->amount, cell->amount);
		} else {
			last = op_vector_add(&side->cells);
			*last = *cell;
		}
	}
}

void pp_place_side(struct pp_graph *graph, size_t side, struct pp_nameless *nameless,
		   uint32_t (*event_node)(struct pp_graph *graph, size_t side,
					  const struct pp_event *event))
{
	struct pp_selection *selection = graph->sides[side].selection;
	struct pp_aside *aside = graph->request.aside;
	struct placer placer = { .graph = graph,
				 .side = &graph->sides[side],
				 .side_number = side,
				 .selection = selection };

	pp_names_find(&placer.names, selection, &graph->request);
	op_vector_reserve(&graph->nodes, placer.names.calls.count);
	op_vector_each(item, &selection->domains) {
		struct pp_domain *domain = placer.domain = *item;
		op_auto(free) uint32_t *event_nodes =
			op_calloc(domain->events.count, sizeof(*event_nodes));

		if (!domain->selected)
			continue;
		add_to_lane(&placer, domain);
		for (size_t i = 0; i < domain->events.count; i++) {
			if (domain->events.items[i].has_samples)
				event_nodes[i] = event_node(graph, side, &domain->events.items[i]);
		}
		if (aside)
			op_vector_reserve(&aside->stacks,
					  aside->stacks.count + domain->samples.count);
		if (graph->request.most_steps && !graph->request.leaves_only)
			op_vector_reserve(&placer.side->cells,
					  placer.side->cells.count + domain->samples.count);
		placer.threads = op_calloc(domain->journal.threads.count, sizeof(*placer.threads));
		place_domain(&placer, event_nodes);
		free(placer.threads);
		op_vector_deinit(&domain->samples);
	}
	if (graph->request.with_rest && pp_selects_whole_domains(selection) &&
	    graph->events.count && graph->events.items->in_seconds &&
	    !graph->events.items->is_wait) {
		op_vector_each(lane, &placer.side->lanes) {
			bool left_out = lane->total.sampled + lane->total.lost + lane->unsampled <=
					0;

			add_rest(&placer, lane, "lost", lane->total.lost);
			add_rest(&placer, lane, "unsampled", lane->unsampled);
			add_rest(&placer, lane, "unprofiled",
				 left_out && lane->domain->is_guest ? lane->total.cpu : 0);
		}
	}
	if (!graph->request.images_only)
		count_nameless(&placer, nameless);
	if (aside)
		pp_aside_finish(aside, graph, &placer.names);
	merge_cells(placer.side);
	pp_warn_of_idle_filters(selection);
	pp_names_deinit(&placer.names);
	op_intmap_deinit(&placer.lanes);
	op_vector_deinit(&placer.last_cells);
}
