/* Loads each side of a graph, and decides which events it has. */
#include "pp/load/load.h"
#include "pp/profile/frames.h"
#include "pp/profile/place.h"
#include "pp/select/explain.h"
#include "pp/select/symbols.h"

static bool has_clock(const struct pp_selection *selection)
{
	op_vector_each(domain, &selection->domains) {
		op_vector_each(event, &(*domain)->events) {
			if (event->has_samples && event->is_clock)
				return true;
		}
	}
	return false;
}

/* The one event of a side that can have no other, or NULL if it has no samples. */
static const struct pp_event *first_event(const struct pp_selection *selection)
{
	op_vector_each(domain, &selection->domains) {
		op_vector_each(event, &(*domain)->events) {
			if (event->has_samples)
				return event;
		}
	}
	return NULL;
}

/* Where CPU time is wanted and measured, other events are left out. */
static void choose_events(const struct pp_graph *graph, struct pp_selection *selection)
{
	op_vector_each(domain, &selection->domains) {
		op_vector_each(sample, &(*domain)->samples)
			(*domain)->events.items[sample->event].has_samples = true;
	}
	if (!graph->request.one_unit || !has_clock(selection))
		return;
	op_vector_each(domain, &selection->domains) {
		op_vector_each(event, &(*domain)->events)
			event->has_samples &= event->is_clock;
	}
}

static struct op_error *require_one_event(const struct pp_selection *selection, const char *what)
{
	op_auto(strings) struct op_strings titles = { 0 };

	op_vector_each(domain, &selection->domains) {
		op_vector_each(event, &(*domain)->events) {
			op_auto(free) char *title = pp_event_title(event);

			if (event->has_samples && !op_strings_contain(&titles, title))
				op_strings_add(&titles, title);
		}
	}
	if (titles.count < 2)
		return NULL;

	op_auto(free) char *list = pp_join(&titles, ", ");

	return op_error_remedy(
		op_error_new("%s can hold only one event, and these are selected: %s", what, list),
		"choose one with event:NAME, count:N or unit-mask:N");
}

static uint32_t event_node(struct pp_graph *graph, size_t side, const struct pp_event *event)
{
	const struct pp_event *both[2] = { event, event };

	if ((graph->request.one_unit || graph->side_count > 1) && graph->events.count)
		return graph->events.items->node;
	if (graph->side_count > 1)
		both[!side] = first_event(graph->sides[!side].selection) ?: event;

	op_auto(free) char *title = pp_joint_name(pp_event_title(both[0]), pp_event_title(both[1]));
	size_t known = graph->nodes.count;
	struct pp_graph_event added = {
		.node = pp_graph_child(
			graph, PP_GRAPH_ROOT,
			pp_graph_frame(graph,
				       (struct pp_frame){ .kind = PP_FRAME_EVENT, .name = title })),
		.name = pp_graph_string(graph, event->name),
		/* The legacy driver's tick has the count 0. */
		.counts = { both[0]->count ?: 1, both[1]->count ?: 1 },
		.is_time = both[0]->is_time && both[1]->is_time,
		.in_seconds = both[0]->seconds > 0 && both[1]->seconds > 0,
		.is_wait = event->is_wait,
	};

	if (added.node == known)
		op_vector_push(&graph->events, added);
	return added.node;
}

static void note_builds(struct pp_graph *graph, const struct pp_graph_side *side)
{
	op_vector_each(domain, &side->selection->domains) {
		op_vector_each(image, &(*domain)->journal.images) {
			const char *build = image->info.build_id ?: image->info.variant;

			if (build)
				op_keymap_insert(&graph->builds, build, strlen(build))->number |=
					1U << (side - graph->sides);
		}
	}
}

static struct op_error *load_side(const struct pp_options *options, struct pp_graph *graph,
				  struct pp_graph_side *side)
{
	const struct pp_graph_request *request = &graph->request;
	const char *one_event = request->one_unit     ? "this report" :
				graph->side_count > 1 ? "each side of a difference" :
				request->by_name      ? "folded stacks" :
							NULL;

	op_try(pp_selection_open(options, &side->words, &side->selection));

	struct pp_selection *selection = side->selection;

	if (request->needs_journal)
		op_try(pp_require_journals(selection, request->needs_journal));
	selection->with_waits = request->with_waits && graph->side_count == 1;
	graph->request.images_only &= !pp_filters_symbols(options);
	op_try(pp_load(selection,
		       &(struct pp_load_request){ .stacks = true,
						  .addresses = pp_filters_symbols(options),
						  .may_be_empty = request->may_be_empty,
						  .rest_is_shown = request->with_rest,
						  .step_ns = request->step_ns,
						  .most_steps = request->most_steps }));
	side->start_ns = selection->shown.start;
	side->end_ns = selection->shown.end;
	side->step_ns = selection->step_ns;
	side->step_count = selection->step_count;
	choose_events(graph, selection);
	if (graph->side_count > 1)
		note_builds(graph, side);
	if (!one_event || (request->one_unit && has_clock(selection)))
		return NULL;
	return require_one_event(selection, one_event);
}

static struct op_error *check_units(const struct pp_graph *graph)
{
	const struct pp_event *one = first_event(graph->sides[0].selection);
	const struct pp_event *other = first_event(graph->sides[1].selection);

	if (!one || !other || !strcmp(one->name, other->name) ||
	    (one->is_clock && other->is_clock && !graph->request.same_event))
		return NULL;
	return op_error_remedy(op_error_new("that would subtract one event from another: %s and %s",
					    one->name, other->name),
			       "compare their shares with --format=flamegraph");
}

static int compare_events(const void *a, const void *b)
{
	const struct pp_graph_event *one = a, *other = b;

	return OP_COMPARE(one->is_wait, other->is_wait) ?: OP_COMPARE(one->node, other->node);
}

struct op_error *pp_graph_load(const struct pp_options *options, struct pp_graph *graph)
{
	struct op_strings words[2] = { 0 };
	struct op_error *err = pp_spec_sides(&options->words, words, &graph->side_count);
	struct pp_nameless nameless = { 0 };
	bool has_samples = graph->request.may_be_empty;

	graph->sides[0].words = words[0];
	graph->sides[1].words = words[1];
	op_try(err);
	for (size_t i = 0; i < graph->side_count; i++)
		op_try(load_side(options, graph, &graph->sides[i]));
	if (graph->side_count > 1 && (graph->request.one_unit || graph->request.same_event))
		op_try(check_units(graph));
	op_vector_add(&graph->nodes);
	for (size_t i = 0; i < graph->side_count; i++)
		pp_place_side(graph, i, &nameless, event_node);
	pp_warn_of_nameless(&nameless);
	op_vector_each(node, &graph->nodes)
		has_samples |= node->samples[0] || node->samples[1];
	if (!has_samples)
		return op_error_new(
			"no samples are left: check --include-symbols and --exclude-symbols");
	op_vector_sort(&graph->events, compare_events);
	pp_graph_sort(graph);
	return NULL;
}
