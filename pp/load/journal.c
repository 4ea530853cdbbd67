/* From the entries of a journal to the samples that are selected. */
#include "pp/load/parts.h"
#include "pp/select/filter.h"

#define FEWEST_RECENT 4096
#define RECENT_CPUS 64
#define BATCH 128
#define REFUSED UINT32_MAX

/* Reports cannot tell most processes of one program apart, so the first stands for them all. */
static uint32_t first_alike(struct pp_domain *domain, uint32_t number)
{
	const struct op_task *thread = &domain->journal.threads.items[number];
	const uintptr_t key[] = { (uintptr_t)thread->process, (uintptr_t)thread->name, thread->app,
				  thread->flags, thread->flags & OP_SEPARATE_THREAD ? number : 0 };
	struct op_keymap_entry *first = op_keymap_insert(&domain->alike, key, sizeof(key));

	first->number = first->number ?: number + 1;
	return first->number - 1;
}

static bool admits(struct pp_selection *selection, const struct pp_domain *domain,
		   const struct op_entry *entry)
{
	const struct op_task *thread = &domain->journal.threads.items[entry->thread];
	const struct op_event_info *event = &domain->record->events.items[entry->event];
	const struct op_sample_name name = { .event = event->name,
					     .count = event->count,
					     .unit_mask = event->unit_mask,
					     .tgid = thread->tgid,
					     .tid = thread->tid,
					     .cpu = entry->cpu };

	selection->has_pooled |= thread->flags & OP_THREAD_POOLED;
	return pp_admits_name(selection, domain, &name) &&
	       pp_admits_thread(selection, domain, thread);
}

/* The thread under which an entry counts, or REFUSED.  A wait is judged by its own thread. */
static uint32_t thread_of(struct pp_selection *selection, struct pp_domain *domain,
			  const struct op_entry *entry)
{
	uint16_t cpu = selection->spec.lists[PP_TAG_CPU].count ? entry->cpu : 0;
	struct op_intmap_slot *known =
		op_intmap_insert(&domain->counted_as, (uint64_t)entry->thread << 32 |
							      (uint32_t)entry->event << 16 | cpu);

	if (!known->number && !admits(selection, domain, entry))
		known->number = REFUSED + UINT64_C(1);
	else if (!known->number)
		known->number =
			1 + (entry->reason ? entry->thread : first_alike(domain, entry->thread));
	return known->number - 1;
}

bool pp_entry_is_selected(struct pp_selection *selection, struct pp_domain *domain,
			  const struct op_slice *slice, const struct op_entry *entry)
{
	const struct op_journal *journal = &domain->journal;

	return pp_slice_is_selected(selection, slice) &&
	       thread_of(selection, domain, entry) != REFUSED &&
	       pp_journal_place(selection, domain, &journal->threads.items[entry->thread],
				journal->nodes.items[entry->node].image, OP_NO_IMAGE);
}

/* Samples of one step are added up.  Those of a slice that is in several steps stay apart. */
static uint64_t time_key(const struct pp_selection *selection, const struct pp_domain *domain,
			 const struct op_slice *slice)
{
	uint32_t step = pp_step_at(selection, slice->start_ns);

	if (step == pp_step_at(selection, slice->end_ns - 1))
		return step;
	return (uint64_t)selection->step_count + (slice - domain->journal.slices.items);
}

static double squares_of(const struct op_entry *entry)
{
	return (double)(entry->looks ? entry->squares : entry->count);
}

/* Finds most samples that an entry can be added to.  A miss costs only one more sample. */
struct recent {
	uint32_t *numbers; /* of samples, plus one */
	size_t mask;
	size_t first; /* the samples before it are of another time */
};

/* Entries are added a batch at a time, so that their misses in the CPU's caches overlap. */
struct batch {
	struct op_entry entries[BATCH];
	uint32_t *numbers[BATCH];
	size_t count;
};

static void add_sample(struct pp_domain *domain, const struct recent *recent,
		       const struct op_slice *slice, const struct op_entry *entry, uint32_t *number)
{
	struct pp_sample *known = *number > recent->first ? &domain->samples.items[*number - 1] :
							    NULL;

	if (!known || known->node != entry->node || known->thread != entry->thread ||
	    known->cpu != entry->cpu || known->event != entry->event ||
	    known->reason != entry->reason || known->arcs_only != entry->arcs_only) {
		known = op_vector_add(&domain->samples);
		*known = (struct pp_sample){ .thread = entry->thread,
					     .node = entry->node,
					     .cpu = entry->cpu,
					     .slice = slice,
					     .event = entry->event,
					     .reason = entry->reason,
					     .arcs_only = entry->arcs_only };
		*number = domain->samples.count;
	}
	known->count += entry->count;
	known->squares += squares_of(entry);
}

static void add_to_batch(struct batch *batch, const struct pp_domain *domain,
			 const struct recent *recent, const struct op_entry *entry, uint32_t thread)
{
	uint32_t cpu = domain->journal.threads.items[thread].flags & OP_SEPARATE_CPU ? entry->cpu :
										       OP_ALL;
	uint64_t rest = ((uint64_t)thread << 32 | cpu << 16 | entry->event << 4 | entry->reason) *
			OP_HASH_FACTOR;

	batch->entries[batch->count] =
		(struct op_entry){ thread,	 entry->node,	cpu,
				   entry->event, entry->reason, entry->arcs_only,
				   entry->count, entry->looks,	entry->squares };
	batch->numbers[batch->count] =
		&recent->numbers[(entry->node + (rest >> 32)) & recent->mask];
	op_prefetch(batch->numbers[batch->count++]);
}

static void add_batch(struct batch *batch, struct pp_domain *domain, const struct recent *recent,
		      const struct op_slice *slice)
{
	for (size_t i = 0; i < batch->count; i++) {
		if (*batch->numbers[i])
			op_prefetch(&domain->samples.items[*batch->numbers[i] - 1]);
	}
	for (size_t i = 0; i < batch->count; i++)
		add_sample(domain, recent, slice, &batch->entries[i], batch->numbers[i]);
	batch->count = 0;
}

static void account(struct pp_domain *domain, const struct op_entry *entry, struct pp_usage *usage)
{
	const struct op_task *thread = &domain->journal.threads.items[entry->thread];
	const struct pp_event *event = &domain->events.items[entry->event];
	double seconds = (double)entry->count * event->seconds;

	if (entry->arcs_only || event->is_wait)
		return;
	if (thread->app == OP_NO_IMAGE && !*thread->process)
		domain->unowned += entry->count;
	else
		domain->owned += entry->count;
	if (!event->is_clock)
		return;
	usage->sampled += seconds;
	usage->squares += squares_of(entry) * event->seconds * event->seconds;
	usage->in_idle_task += thread->tgid ? 0 : seconds;
}

static bool is_inside(uint64_t time_ns, const struct op_slice *slice)
{
	return time_ns > slice->start_ns && time_ns < slice->end_ns;
}

/* Room for each node and thread; or less, if only a little of a long journal is selected. */
static size_t recent_mask(const struct pp_selection *selection, const struct op_journal *journal)
{
	size_t mask = FEWEST_RECENT - 1, bytes = 0;

	op_vector_each(slice, &journal->slices)
		bytes += pp_slice_is_selected(selection, slice) ? slice->entry_bytes : 0;
	while (mask < OP_MIN(2 * (journal->nodes.count + journal->threads.count), bytes))
		mask += mask + 1;
	return mask;
}

/* A CPU's next entry is mostly of the thread of its last. */
struct last_thread {
	uint32_t thread, cpu, event, counted_as; /* the first is plus one */
};

static uint32_t thread_after(struct last_thread *last, struct pp_selection *selection,
			     struct pp_domain *domain, const struct op_entry *entry)
{
	if (last->thread != entry->thread + 1 || last->cpu != entry->cpu ||
	    last->event != entry->event)
		*last = (struct last_thread){ entry->thread + 1, entry->cpu, entry->event,
					      thread_of(selection, domain, entry) };
	return last->counted_as;
}

void pp_gather_journal(struct pp_selection *selection, struct pp_domain *domain, bool arcs)
{
	const struct op_journal *journal = &domain->journal;
	struct recent recent = { .mask = recent_mask(selection, journal) };
	struct batch batch = { .count = 0 };
	struct last_thread last[RECENT_CPUS] = { 0 };
	uint64_t last_time = 0;

	recent.numbers = op_calloc(recent.mask + 1, sizeof(*recent.numbers));
	op_vector_each(slice, &journal->slices) {
		struct op_slice_figures figures = { 0 };
		struct pp_usage usage = { 0 };

		if (is_inside(selection->wanted.start, slice) ||
		    is_inside(selection->wanted.end, slice))
			selection->blur_ns =
				OP_MAX(selection->blur_ns, slice->end_ns - slice->start_ns);
		if (!pp_slice_is_selected(selection, slice)) {
			selection->turned_away[PP_TAG_SINCE] += slice->weight > 0;
			continue;
		}
		if (time_key(selection, domain, slice) != last_time)
			recent.first = domain->samples.count;
		last_time = time_key(selection, domain, slice);
		for (struct op_entries in = op_slice_entries(journal, slice);
		     op_entries_next(&in);) {
			uint32_t thread = arcs || !in.entry.arcs_only ?
						  thread_after(&last[in.entry.cpu % RECENT_CPUS],
							       selection, domain, &in.entry) :
						  REFUSED;

			account(domain, &in.entry, &usage);
			if (thread != REFUSED)
				add_to_batch(&batch, domain, &recent, &in.entry, thread);
			if (batch.count == BATCH)
				add_batch(&batch, domain, &recent, slice);
		}
		add_batch(&batch, domain, &recent, slice);
		op_slice_add_figures(journal, slice, &figures);
		pp_add_usage(selection, domain, slice, &figures, usage);
	}
	free(recent.numbers);
}
