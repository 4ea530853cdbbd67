/* Tells idle workers from threads that are held up. */
#include "pp/load/parts.h"

/* A sleeper waited for nearly all of the time, and did next to nothing else. */
#define LEAST_SLEEP 0.9
#define MOST_ELSE 0.01

struct doings {
	double seconds[OP_WAIT_REASONS]; /* those of OP_WAIT_NONE are CPU time */
	bool counted;
};

static bool slept(const struct doings *doings, double least_sleep, double most_else)
{
	double all = 0, sleep = 0;

	for (enum op_wait_reason reason = 0; reason < OP_WAIT_REASONS; reason++) {
		all += doings->seconds[reason];
		if (reason >= OP_WAIT_FUTEX)
			sleep = OP_MAX(sleep, doings->seconds[reason]);
	}
	return sleep >= least_sleep && all - sleep <= most_else;
}

static struct doings *doings_of(struct op_intmap *threads, struct op_arena *arena,
				const struct pp_domain *domain, uint32_t thread)
{
	struct op_intmap_slot *slot =
		op_intmap_insert(threads, domain->journal.threads.items[thread].tid);

	return slot->pointer ?: (slot->pointer = op_arena_new(arena, struct doings));
}

static bool has_waits(const struct pp_domain *domain)
{
	op_vector_each(sample, &domain->samples) {
		if (sample->reason)
			return true;
	}
	return false;
}

void pp_mark_sleepers(const struct pp_selection *selection, struct pp_domain *domain)
{
	op_auto(intmap) struct op_intmap threads = { 0 };
	struct op_arena arena = { 0 };
	struct pp_span watched = { 0 };

	if (!has_waits(domain))
		return;
	op_vector_each(slice, &domain->journal.slices) {
		for (struct op_entries in = op_slice_entries(&domain->journal, slice);
		     pp_slice_is_selected(selection, slice) && op_entries_next(&in);) {
			doings_of(&threads, &arena, domain, in.entry.thread)
				->seconds[in.entry.reason] +=
				(double)in.entry.count *
				domain->events.items[in.entry.event].seconds;
			if (in.entry.reason)
				pp_span_widen(&watched,
					      (struct pp_span){ slice->start_ns, slice->end_ns });
		}
	}

	double length = (double)(watched.end - watched.start) / OP_SECOND;
	/* The watch began and ended somewhere within a tick. */
	double least_length = OP_MAX(length - 2.0 * OP_TICK_NS / OP_SECOND, length / 2);

	op_vector_each(sample, &domain->samples) {
		struct doings *doings = doings_of(&threads, &arena, domain, sample->thread);

		sample->asleep = sample->reason &&
				 domain->journal.threads.items[sample->thread].tid != OP_ALL &&
				 slept(doings, LEAST_SLEEP * least_length, MOST_ELSE * length);
		domain->sleepers += sample->asleep && !doings->counted;
		doings->counted |= sample->asleep;
	}
	op_arena_deinit(&arena);
}
