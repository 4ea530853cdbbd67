#include "pp/top/moment.h"

#include <inttypes.h>

/* A guest's samples reach the journal later than the host's, and an active one's later still. */
#define LAG_NS (3 * OP_TICK_NS)
#define ACTIVE_LAG_NS (13 * OP_TICK_NS)
#define SHORTEST_NS (8 * OP_TICK_NS)

static void forget_journals(struct top_moment *moment)
{
	op_keymap_each(entry, &moment->journals) {
		op_journal_deinit(entry->pointer);
		free(entry->pointer);
	}
	op_keymap_deinit(&moment->journals);
}

/* A graph that has been loaded needs them no more. */
static void take_journals(struct top_moment *moment, struct pp_selection *selection)
{
	forget_journals(moment);
	op_vector_each(item, &selection->domains) {
		struct pp_domain *domain = *item;

		if (!pp_domain_has_journal(domain))
			continue;
		op_keymap_insert(&moment->journals, domain->path, strlen(domain->path))->pointer =
			op_memdup(&domain->journal, sizeof(domain->journal));
		domain->journal = (struct op_journal){ 0 };
	}
}

/* The times count from the recording's start, or with the sign "-" from its end. */
static struct op_error *load(struct top_moment *moment, struct pp_graph *graph, const char *sign,
			     struct pp_span span)
{
	struct op_strings *words = &moment->options.words;
	bool waits = graph == &moment->waits;

	if (!waits)
		pp_aside_deinit(&moment->callers);
	moment->waits_came_last = waits;
	pp_graph_deinit(graph);
	*graph = (struct pp_graph){
		.request = { .one_unit = true,
			     .with_rest = !waits,
			     .leaves_only = true,
			     .may_be_empty = true,
			     .needs_journal = "optop",
			     .most_steps = 1,
			     .aside = !waits && moment->wants_callers ? &moment->callers : NULL }
	};
	op_strings_deinit(words);
	op_vector_push(words,
		       op_format("since:%s%" PRIu64 "ms", sign, span.start / OP_MILLISECOND));
	op_vector_push(words, op_format("until:%s%" PRIu64 "ms", sign, span.end / OP_MILLISECOND));
	if (waits)
		op_strings_add(words, "event:" OP_WAIT_EVENT);
	moment->options.journals = &moment->journals;
	op_try(pp_graph_load(&moment->options, graph));
	take_journals(moment, graph->sides[0].selection);
	return NULL;
}

static void load_more(struct top_moment *moment, struct pp_graph *graph)
{
	op_auto(error) struct op_error *err = load(moment, graph, "", moment->span);

	moment->seconds = err ? 0 : moment->seconds;
}

struct pp_graph *top_moment_callers(struct top_moment *moment, bool to_place)
{
	moment->wants_callers = true;
	if (moment->seconds > 0 &&
	    (!moment->cpu.request.aside || (to_place && moment->waits_came_last)))
		load_more(moment, &moment->cpu);
	return &moment->cpu;
}

struct pp_graph *top_moment_waits(struct top_moment *moment)
{
	moment->wants_waits = true;
	if (moment->seconds > 0 && moment->has_waits && !moment->waits.side_count)
		load_more(moment, &moment->waits);
	return &moment->waits;
}

static void forget_graphs(struct top_moment *moment)
{
	pp_aside_deinit(&moment->callers);
	pp_graph_deinit(&moment->cpu);
	pp_graph_deinit(&moment->waits);
	moment->cpu = moment->waits = (struct pp_graph){ 0 };
	op_strings_deinit(&moment->options.words);
	moment->seconds = 0;
}

struct op_error *top_moment_load(struct top_moment *moment, uint64_t length_ns)
{
	uint64_t lag_ns = moment->lag_ns ?: LAG_NS;

	forget_graphs(moment);
	op_try(load(moment, &moment->cpu, "-", (struct pp_span){ lag_ns + length_ns, lag_ns }));

	const struct pp_graph_side *side = moment->cpu.sides;
	uint64_t start_ns = side->selection->recording.start;

	moment->span = (struct pp_span){ side->start_ns - start_ns, side->end_ns - start_ns };
	moment->seconds = (double)(side->end_ns - side->start_ns) / OP_SECOND;
	moment->sampling = side->selection->domains.items[0]->record->unfinished;
	if (moment->sampling && side->end_ns - side->start_ns < SHORTEST_NS)
		moment->seconds = 0;
	moment->lag_ns = LAG_NS;
	moment->has_waits = false;
	op_vector_each(domain, &side->selection->domains) {
		const struct op_record *record = (*domain)->record;

		if (record && record->unfinished && record->domain.mode == OP_MODE_ACTIVE)
			moment->lag_ns = ACTIVE_LAG_NS;
		op_vector_each(event, &(*domain)->events)
			moment->has_waits |= event->is_wait;
	}
	if (moment->wants_waits)
		top_moment_waits(moment);
	if (moment->seconds > 0)
		moment->wants_callers = moment->wants_waits = false;
	return NULL;
}

void top_moment_deinit(struct top_moment *moment)
{
	forget_graphs(moment);
	forget_journals(moment);
}
