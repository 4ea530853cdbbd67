/* From a domain's pending samples and figures to a block of its journal. */
#include <math.h>

#include "daemon/store/private.h"
#include "libop/event/cpu.h"
#include "libutil/sort.h"

struct flush {
	struct opd_domain *domain;
	const struct op_setup *setup;
	struct op_strings filter;
	uint32_t thread_flags;
	struct recent {
		const struct opd_sample *sample;
		uint32_t thread;
	} recent[OPD_RECENT_CPUS];
	OP_VECTOR(struct op_entry) entries;
	OP_VECTOR(struct op_count) order; /* for each entry its tick, above its index */
	uint64_t samples; /* in the entries */
	bool refused; /* nothing may be written, for this reason: */
	enum op_loss refusal;
};

#define INDEX_BITS 24
#define BATCH 32

static bool is_kept(const struct flush *flush, const struct opd_image *app,
		    const struct opd_image *image)
{
	return !flush->filter.count || op_strings_contain(&flush->filter, image->info.name) ||
	       (app && op_image_role_owns(app->info.role) &&
		op_image_role_is_dependent(image->info.role, flush->setup->separate_lib,
					   flush->setup->separate_kernel) &&
		op_strings_contain(&flush->filter, app->info.name));
}

static uint32_t thread_of(struct flush *flush, const struct opd_sample *sample)
{
	struct recent *recent = &flush->recent[sample->cpu % OPD_RECENT_CPUS];
	const struct opd_sample *last = recent->sample;

	if (!last || last->tid != sample->tid || last->tgid != sample->tgid ||
	    last->app != sample->app || last->process != sample->process ||
	    last->thread != sample->thread)
		recent->thread = op_writer_thread(
			&flush->domain->writer,
			&(struct op_task){ sample->tgid, sample->tid,
					   sample->app ? opd_image_enrol(sample->app) : OP_NO_IMAGE,
					   flush->thread_flags, sample->process ?: "",
					   sample->thread ?: "" });
	recent->sample = sample;
	return recent->thread;
}

/*
 * Whole stacks may fill three quarters of the tree; the rest is for innermost frames alone.
 * Gives 0 when even that is full.
 */
static uint32_t add_stack(struct flush *flush, const struct opd_sample *sample, bool *cut)
{
	struct opd_tree *tree = &flush->domain->tree;
	size_t limit = flush->domain->limits->stack_nodes, known = tree->nodes.count ?: 1;
	struct op_node frames[OP_MAX_DEPTH], *leaf = &frames[sample->depth - 1];

	uint32_t all_flags = 0;

	for (unsigned i = 0, depth = sample->depth; i < depth; i++) {
		const struct opd_frame *frame = &sample->frames[i];

		*(leaf - i) = (struct op_node){ 0, opd_image_enrol(frame->image), frame->flags,
						frame->offset };
		all_flags |= frame->flags;
	}
	for (unsigned i = 0; flush->filter.count && i < sample->depth; i++) {
		if (!is_kept(flush, sample->app, sample->frames[i].image))
			(leaf - i)->flags |= OP_FRAME_FILTERED;
	}
	*cut = all_flags & OP_FRAME_CUT;

	uint32_t node = opd_tree_add(tree, frames, sample->depth,
				     sample->depth > 1 ? limit / 4 * 3 : limit);

	if (!node && sample->depth > 1) {
		leaf->flags |= OP_FRAME_CUT;
		node = opd_tree_add(tree, leaf, 1, limit);
		*cut = true;
	}
	/* The new nodes are the innermost ones. */
	for (size_t i = 0; i < tree->nodes.count - known; i++) {
		const struct opd_frame *frame = &sample->frames[i];

		if (!(frame->flags & OP_FRAME_RETURN) || (frame->flags & OP_FRAME_VERBATIM))
			opd_image_hit(frame->image, frame->offset);
		if (frame->flags & OP_FRAME_RETURN)
			opd_image_hit(frame->image, frame->offset - 1);
	}
	return node;
}

/* 0 for a stack that is not worth knowing again, or whose frames do not tell its node. */
static uint64_t hash_stack(const struct flush *flush, const struct opd_sample *sample)
{
	uint64_t hash = op_hash_seed;

	if (sample->depth <= OPD_SHALLOW || flush->filter.count)
		return 0;
	for (const struct opd_frame *at = sample->frames; at < sample->frames + sample->depth;
	     at++) {
		uint64_t image = at->image->number;

		if (image == OP_NO_IMAGE)
			return 0;
		hash = (hash + at->offset + (image << 16 | at->flags) * OP_HASH_FACTOR) *
		       OP_HASH_FACTOR;
		hash ^= hash >> 32;
	}
	return hash;
}

static uint32_t node_of(struct flush *flush, const struct opd_sample *sample, uint64_t hash,
			bool *cut)
{
	struct opd_tree *tree = &flush->domain->tree;

	if (!hash)
		return add_stack(flush, sample, cut);
	if (opd_tree_known(tree, hash)->hash != hash) {
		uint32_t node = add_stack(flush, sample, cut);

		*opd_tree_known(tree, hash) = (struct opd_known_stack){ hash, node, *cut };
	}
	*cut = opd_tree_known(tree, hash)->cut;
	return opd_tree_known(tree, hash)->node;
}

static void count_sample(struct flush *flush, const struct opd_sample *sample, uint64_t hash)
{
	struct opd_domain *domain = flush->domain;
	uint64_t *figures = domain->record.figures;
	bool is_tail = sample->frames->flags & OP_FRAME_RETURN && !sample->reason, cut = false;
	bool counts = !is_tail &&
		      (is_kept(flush, sample->app, sample->frames->image) ||
		       (sample->reason && sample->app && is_kept(flush, NULL, sample->app)));
	uint64_t samples = counts && !sample->reason ? sample->weight : 0;

	figures[OP_FIGURE_TAKEN] += samples;
	if (!counts && !is_tail && !sample->reason) {
		domain->record_first |= !figures[OP_FIGURE_FILTERED];
		figures[OP_FIGURE_FILTERED] += sample->weight;
	}
	if (counts && domain->tap)
		domain->tap->sample(domain->tap, sample);
	if (!counts && (sample->depth == 1 || sample->reason))
		return;

	struct op_entry entry = {
		.node = node_of(flush, sample, hash, &cut),
		.cpu = sample->cpu,
		.event = domain->events.items[sample->event]->in_record,
		.reason = sample->reason,
		.arcs_only = !counts,
		.count = sample->weight,
		.looks = sample->looks,
		.squares = sample->looks ? sample->weight * sample->weight / sample->looks : 0,
	};

	/* Its stack was still looked at, since a tap wants the names in it. */
	if (flush->refused) {
		opd_domain_count_lost(domain, flush->refusal, samples, sample->time_ns);
		return;
	}
	if (!entry.node) {
		opd_domain_count_lost(domain, OP_LOSS_GUEST_LIMIT, samples, sample->time_ns);
		if (sample->reason)
			opd_domain_note(
				domain,
				"domain %u has more stacks than the limit, so some waits are left out",
				domain->record.domain.id);
		return;
	}
	entry.thread = thread_of(flush, sample);
	figures[OP_FIGURE_CUT_STACKS] += cut ? samples : 0;
	flush->samples += samples;
	op_vector_push(
		&flush->order,
		(struct op_count){ opd_store_tick(domain->store, sample->time_ns) << INDEX_BITS |
					   flush->entries.count,
				   1 });
	op_vector_push(&flush->entries, entry);
}

static void write_slices(struct flush *flush)
{
	struct opd_domain *domain = flush->domain;
	struct op_journal_writer *writer = &domain->writer;
	const struct op_count *entries = flush->order.items, *figures = domain->timed.items;

	op_sort_counts(flush->order.items, flush->order.count);
	domain->timed.count = op_merge_counts(domain->timed.items, domain->timed.count);
	for (size_t e = 0, f = 0; e < flush->order.count || f < domain->timed.count;) {
		uint64_t entry_tick = e < flush->order.count ? entries[e].key >> INDEX_BITS :
							       UINT64_MAX;
		uint64_t figure_tick = f < domain->timed.count ? figures[f].key >> 8 : UINT64_MAX;

		op_writer_slice(writer, OP_MIN(entry_tick, figure_tick), 1);
		if (entry_tick < figure_tick) {
			op_writer_entry(
				writer,
				&flush->entries.items[entries[e++].key % (1 << INDEX_BITS)]);
		} else {
			*op_slice_figure(&writer->sums, figures[f].key & 0xff) += figures[f].count;
			f++;
		}
	}
}

static struct op_error *write_names(struct opd_domain *domain, const struct opd_folder *folder)
{
	op_try(opd_catalog_write(&domain->catalog, folder));
	domain->record_due |= domain->record.files.symbols_bytes != domain->catalog.symbols_length;
	domain->record.files.symbols_bytes = domain->catalog.symbols_length;
	return NULL;
}

void opd_domain_flush_names(struct opd_domain *domain)
{
	op_auto(folder) struct opd_folder folder = { .fd = -1 };

	if (domain->store->disk.room > 0 && !domain->record_first)
		op_error_free(opd_domain_follow(domain)		       ?:
				      opd_domain_open(domain, &folder) ?:
				      write_names(domain, &folder));
}

static struct op_error *write_block(struct flush *flush, const struct opd_folder *folder)
{
	struct opd_domain *domain = flush->domain;
	struct opd_tree *tree = &domain->tree;
	op_auto(buffer) struct op_buffer bytes = { 0 };

	/* What describes the samples goes first, so that whatever a reader finds makes sense. */
	op_try(write_names(domain, folder));
	if (domain->record_first) {
		domain->record.figures[OP_FIGURE_TAKEN] -= flush->samples;

		struct op_error *err = opd_domain_write_record(domain);

		domain->record.figures[OP_FIGURE_TAKEN] += flush->samples;
		op_try(err);
	}
	if (!domain->journal_length)
		op_journal_heading(&bytes);
	op_writer_nodes(&domain->writer, tree->nodes.items, tree->written ?: 1, tree->nodes.count);

	size_t node_bytes = domain->writer.items.size;

	write_slices(flush);

	uint64_t weight = op_writer_block(&domain->writer, &bytes);
	size_t size = bytes.size;

	op_try(opd_folder_append(folder, OP_JOURNAL_FILE, &domain->journal_length, &bytes));
	domain->record.files.journal_weight += weight;
	domain->slice_bytes += size - node_bytes;
	domain->timed.count = 0;
	tree->written = tree->nodes.count;
	return NULL;
}

static void refuse(struct flush *flush, bool condition, enum op_loss cause)
{
	if (condition && !flush->refused) {
		flush->refused = true;
		flush->refusal = cause;
	}
}

static void follow_setup(struct flush *flush)
{
	const struct op_setup *setup = flush->setup;

	flush->thread_flags = setup->separate_lib * OP_SEPARATE_LIB |
			      setup->separate_kernel * OP_SEPARATE_KERNEL |
			      setup->separate_thread * OP_SEPARATE_THREAD |
			      setup->separate_cpu * OP_SEPARATE_CPU |
			      (setup->callgraph != 0) * OP_THREAD_STACKS;
	op_vector_each(path, &setup->image_filter) {
		op_auto(free) char *real = realpath(*path, NULL);

		op_strings_add(&flush->filter, *path);
		if (real)
			op_strings_add(&flush->filter, real);
	}
}

/* The profiled programs have pushed the tree out of the caches, so its misses should overlap. */
static void count_batch(struct flush *flush, const struct opd_sample *samples, size_t count)
{
	struct opd_tree *tree = &flush->domain->tree;
	uint32_t hashes[BATCH * OPD_SHALLOW];
	uint64_t stack_hashes[BATCH];
	size_t expected = 0;

	for (size_t i = 0; i < count; i++) {
		const struct opd_frame *frames = samples[i].frames;
		uint32_t hash = 0;

		op_prefetch(samples + i + 2 * BATCH);
		op_prefetch(frames + 4 * BATCH);
		stack_hashes[i] = hash_stack(flush, &samples[i]);
		for (unsigned at = samples[i].depth > OPD_SHALLOW ? 0 : samples[i].depth; at--;)
			hashes[expected++] = hash = opd_tree_hash(hash, frames[at].image->number,
								  frames[at].flags,
								  frames[at].offset);
	}
	opd_tree_expect(tree, hashes, expected);
	for (size_t i = 0; i < count; i++) {
		if (stack_hashes[i])
			op_prefetch(opd_tree_known(tree, stack_hashes[i]));
	}
	for (size_t i = 0; i < count; i++)
		count_sample(flush, &samples[i], stack_hashes[i]);
}

static void count_samples(struct flush *flush, struct opd_pending *pending)
{
	const struct opd_frame *frames = pending->frames.items;
	size_t count = pending->samples.count;

	for (size_t first = 0; first < count; first += BATCH) {
		struct opd_sample *samples = &pending->samples.items[first];
		size_t size = OP_MIN(BATCH, count - first);

		for (size_t i = 0; i < size; frames += samples[i++].depth)
			samples[i].frames = frames;
		count_batch(flush, samples, size);
	}
}

static void count_pending(struct flush *flush)
{
	struct opd_domain *domain = flush->domain;

	if (!domain->pending.samples.count)
		return;
	domain->store->cpu_mhz = domain->store->cpu_mhz ?: op_cpu_mhz();
	domain->record.figures[OP_FIGURE_CPU_KHZ] = lround(domain->store->cpu_mhz * 1000);
	domain->record_due = true;
	follow_setup(flush);
	op_vector_reserve(&flush->entries, domain->pending.samples.count);
	op_vector_reserve(&flush->order, domain->pending.samples.count);
	count_samples(flush, &domain->pending);
	opd_pending_clear(&domain->pending);
	op_strings_deinit(&flush->filter);
}

struct op_error *opd_domain_flush(struct opd_domain *domain)
{
	struct flush flush = { .domain = domain, .setup = domain->store->setup };
	op_auto(folder) struct opd_folder folder = { .fd = -1 };
	uint64_t lost_to_reserve = domain->record.lost[OP_LOSS_DISK_RESERVE];
	struct op_error *err = opd_domain_open(domain, &folder);

	refuse(&flush, domain->store->disk.room <= 0, OP_LOSS_DISK_RESERVE);
	refuse(&flush, err, OP_LOSS_WRITE);
	refuse(&flush, !opd_domain_disk_left(domain), OP_LOSS_GUEST_LIMIT);
	count_pending(&flush);
	opd_catalog_name_hits(&domain->catalog);
	if (!flush.refused && (err = write_block(&flush, &folder))) {
		op_writer_deinit(&domain->writer);
		opd_domain_count_lost(domain, OP_LOSS_WRITE, flush.samples, 0);
	}
	free(flush.entries.items);
	free(flush.order.items);

	const struct op_loss_kind *full = &op_loss_kinds[OP_LOSS_DISK_RESERVE];

	if (!err && domain->record.lost[OP_LOSS_DISK_RESERVE] > lost_to_reserve)
		err = op_error_remedy(op_error_new("samples were lost: %s", full->cause), "%s",
				      full->remedy);
	return err;
}

void opd_domain_flush_early(struct opd_domain *domain)
{
	struct opd_store *store = domain->store;

	store->early_error = op_error_first(store->early_error, opd_domain_follow(domain));
	opd_disk_measure_room(&store->disk);
	store->early_error = op_error_first(store->early_error, opd_domain_flush(domain));
}
