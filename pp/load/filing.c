/* Sorts a journal's samples into the files that OProfile's layouts go by. */
#include "libutil/sort.h"
#include "pp/load/parts.h"
#include "pp/select/filter.h"
#include "pp/select/images.h"

#define AHEAD 16 /* samples, by which their nodes are fetched early */

struct node {
	uint64_t key;
	uint32_t count;
};

struct draft {
	struct pp_file file;
	OP_VECTOR(struct node) nodes;
};

struct filing {
	struct pp_selection *selection;
	struct pp_domain *domain;
	bool addresses;
	struct op_keymap leaves, numbers; /* of the drafts, plus one */
	OP_VECTOR(struct draft) drafts;
	/* Most samples go where one of the last few went. */
	struct lately {
		uint32_t key[4];
		size_t draft;
	} lately[256];
};

const struct pp_place *pp_journal_place(struct pp_selection *selection, struct pp_domain *domain,
					const struct op_task *thread, uint32_t image,
					uint32_t callee)
{
	const uint32_t key[] = { op_journal_owner(&domain->journal, thread, image), image, callee };
	size_t known = domain->places.count;
	struct op_keymap_entry *entry = op_keymap_insert(&domain->places, key, sizeof(key));

	if (domain->places.count == known)
		return entry->pointer;

	struct pp_place place = { .domain = domain,
				  .image = pp_domain_image(selection, domain, image),
				  .callee = pp_domain_image(selection, domain, callee) };
	const struct op_session_image *images = domain->journal.images.items;

	place.owner = pp_domain_image(selection, domain, key[0]) ?: place.image;
	return entry->pointer = (void *)pp_admit_place(
		       selection, place, op_image_role_is_kernel(images[image].info.role),
		       place.callee && op_image_role_is_kernel(images[callee].info.role));
}

static const struct pp_leaf *leaf_of(struct filing *filing, const struct pp_sample *sample)
{
	const struct op_task *thread = &filing->domain->journal.threads.items[sample->thread];
	bool by_thread = thread->flags & OP_SEPARATE_THREAD;
	const uint32_t key[] = { sample->event, by_thread ? thread->tgid : OP_ALL,
				 by_thread ? thread->tid : OP_ALL, sample->cpu };
	struct op_keymap_entry *entry = op_keymap_insert(&filing->leaves, key, sizeof(key));
	const struct op_event_info *event = &filing->domain->record->events.items[sample->event];

	if (!entry->pointer) {
		struct pp_leaf *leaf = op_arena_new(&filing->selection->arena, struct pp_leaf);

		leaf->name = (struct op_sample_name){ .event = event->name,
						      .count = event->count,
						      .unit_mask = event->unit_mask,
						      .tgid = key[1],
						      .tid = key[2],
						      .cpu = key[3] };
		entry->pointer = leaf;
	}
	return entry->pointer;
}

static struct pp_file new_file(const struct pp_place *place, const struct pp_leaf *leaf)
{
	const struct op_record *record = place->domain->record;
	const struct op_event_info *event = pp_domain_event(place->domain, &leaf->name);

	return (struct pp_file){
		.place = place,
		.leaf = leaf,
		.data = { .header = { .version = OP_SAMPLE_VERSION,
				      .cpu_type = event->cpu_type,
				      .event_number = event->number,
				      .unit_mask = event->unit_mask,
				      .count = OP_MIN(event->count, UINT32_MAX),
				      .is_kernel = place->part != PP_PART_APPS,
				      .cpu_mhz =
					      (double)record->figures[OP_FIGURE_CPU_KHZ] / 1000 },
			  .node_size = sizeof(struct node),
			  .value_at = offsetof(struct node, count),
			  .big_endian = __BYTE_ORDER == __BIG_ENDIAN },
	};
}

/* Its number, plus one. */
static size_t draft_of(struct filing *filing, const struct pp_place *place,
		       const struct pp_leaf *leaf)
{
	const void *both[] = { place, leaf };
	struct op_keymap_entry *entry = op_keymap_insert(&filing->numbers, both, sizeof(both));

	if (!entry->number) {
		op_vector_add(&filing->drafts)->file = new_file(place, leaf);
		entry->number = filing->drafts.count;
	}
	return entry->number;
}

/* As draft_of(), or 0 if the sample is not selected. */
static size_t draft_of_sample(struct filing *filing, const struct pp_sample *sample)
{
	const struct op_journal *journal = &filing->domain->journal;
	uint32_t image = journal->nodes.items[sample->node].image;
	const uint32_t key[] = { sample->thread + 1, image, sample->event, sample->cpu };
	struct lately *lately = &filing->lately[(sample->thread * 17 + image + sample->cpu * 5) %
						OP_COUNT(filing->lately)];

	if (memcmp(lately->key, key, sizeof(key)) != 0) {
		const struct pp_place *place = pp_journal_place(
			filing->selection, filing->domain, &journal->threads.items[sample->thread],
			image, OP_NO_IMAGE);

		memcpy(lately->key, key, sizeof(key));
		lately->draft = place ? draft_of(filing, place, leaf_of(filing, sample)) : 0;
	}
	return lately->draft;
}

static void count_in(struct filing *filing, size_t number, uint64_t key, uint64_t count)
{
	struct draft *draft = &filing->drafts.items[number - 1];

	draft->file.total += count;
	/* No real count needs more nodes; a forged one might need billions. */
	count = OP_MIN(count, UINT64_C(1) << 44);
	for (uint32_t part; filing->addresses && count; count -= part) {
		part = OP_MIN(count, UINT32_MAX);
		op_vector_push(&draft->nodes, (struct node){ key, part });
	}
}

/* `ends` have a node below a group's number, and `through` is a zero for each node. */
static void count_arcs(struct filing *filing, const struct pp_sample *group,
		       const struct op_count *ends, size_t count, uint64_t *through)
{
	const struct op_journal *journal = &filing->domain->journal;
	const struct op_task *thread = &journal->threads.items[group->thread];
	const struct pp_leaf *leaf = leaf_of(filing, group);
	const struct op_node *nodes = journal->nodes.items;
	op_auto(vector) OP_VECTOR(struct op_count) passed = { 0 };

	/* Each node that is passed gets a one, besides its samples. */
	for (size_t i = 0; i < count; i++) {
		for (uint32_t at = ends[i].key; at && !through[at]; at = nodes[at].parent) {
			through[at] = 1;
			op_vector_push(&passed, (struct op_count){ at, 0 });
		}
		through[(uint32_t)ends[i].key] += ends[i].count;
	}
	op_sort_counts(passed.items, passed.count);
	for (size_t i = passed.count; i--;) {
		uint32_t at = passed.items[i].key;
		const struct op_node *node = &nodes[at];
		const struct pp_place *place =
			op_node_has_arc(journal, node) ?
				pp_journal_place(filing->selection, filing->domain, thread,
						 nodes[node->parent].image, node->image) :
				NULL;

		if (place)
			count_in(filing, draft_of(filing, place, leaf), at, through[at] - 1);
		through[node->parent] += through[at] - 1;
		through[at] = 0;
	}
}

/* Stacks that go to the same files are followed together, so that each node is met once. */
static void file_arcs(struct filing *filing)
{
	const struct pp_domain *domain = filing->domain;
	op_auto(keymap) struct op_keymap groups = { 0 };
	op_auto(vector) OP_VECTOR(struct op_count) ends = { 0 };
	op_auto(free) uint64_t *through = op_calloc(domain->journal.nodes.count, sizeof(*through));

	op_vector_each(sample, &domain->samples) {
		const struct op_task *thread = &domain->journal.threads.items[sample->thread];
		const uintptr_t key[] = { (uintptr_t)leaf_of(filing, sample), thread->app,
					  thread->flags };
		struct op_keymap_entry *group = op_keymap_insert(&groups, key, sizeof(key));

		group->number = group->number ?: (uint64_t)(sample - domain->samples.items) + 1;
		op_vector_push(&ends, (struct op_count){ (group->number - 1) << 32 | sample->node,
							 sample->count });
	}
	ends.count = op_merge_counts(ends.items, ends.count);
	for (size_t first = 0, end = 0; ends.items && first < ends.count; first = end) {
		uint64_t group = ends.items[first].key >> 32;

		while (end < ends.count && ends.items[end].key >> 32 == group)
			end++;
		count_arcs(filing, &domain->samples.items[group], ends.items + first, end - first,
			   through);
	}
}

/* As the paths of sample files would be, for that settles ties. */
static int compare_drafts(const void *a, const void *b)
{
	const struct pp_place *one = ((const struct draft *)a)->file.place;
	const struct pp_place *other = ((const struct draft *)b)->file.place;

	if (one == other)
		return 0;
	return OP_COMPARE(one->part == PP_PART_APPS, other->part == PP_PART_APPS) ?:
		       strcmp(one->owner->name, other->owner->name)		  ?:
		       strcmp(one->image->name, other->image->name);
}

void pp_file_samples(struct pp_selection *selection, struct pp_domain *domain,
		     const struct pp_load_request *request)
{
	struct filing filing = { .selection = selection,
				 .domain = domain,
				 .addresses = request->addresses };
	const struct op_journal *journal = &domain->journal;
	size_t kept = 0;

	if (request->arcs)
		file_arcs(&filing);
	op_vector_each(sample, &domain->samples) {
		if (sample + AHEAD < domain->samples.items + domain->samples.count)
			op_prefetch(&journal->nodes.items[sample[AHEAD].node]);

		size_t draft = sample->arcs_only ? 0 : draft_of_sample(&filing, sample);

		if (!draft)
			continue;
		count_in(&filing, draft, journal->nodes.items[sample->node].offset, sample->count);
		domain->samples.items[kept++] = *sample;
	}
	domain->samples.count = kept;
	op_vector_sort(&filing.drafts, compare_drafts);
	op_vector_each(draft, &filing.drafts) {
		draft->file.data.nodes = (const uint8_t *)draft->nodes.items;
		draft->file.data.node_count = draft->nodes.count;
		op_arena_hold(&selection->arena, draft->nodes.items);
		op_vector_push(&selection->files, draft->file);
	}
	op_vector_deinit(&filing.drafts);
	op_keymap_deinit(&filing.leaves);
	op_keymap_deinit(&filing.numbers);
}
