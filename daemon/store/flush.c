/* From a domain's pending samples to its sample files, arcs and stacks. */
#include "daemon/store/private.h"
#include "libop/event/cpu.h"

/* Which sample file.  It has no padding, so it can be a key. */
struct file_key {
	struct opd_image *owner, *image, *callee;
	uint32_t event, tgid, tid, cpu;
};

typedef OP_VECTOR(struct op_count) count_list;

struct place {
	struct opd_image *image;
	uint64_t offset;
};

#define RECENT_HITS 1024

struct flush {
	struct opd_domain *domain;
	const struct op_setup *setup;
	struct op_strings filter;
	struct op_keymap files; /* from struct file_key to a count_list */
	struct op_keymap_entry *last_file[2]; /* of samples, and of arcs */
	struct place recent_hits[RECENT_HITS]; /* callers come again and again */
	bool refused; /* nothing may be written, for this reason: */
	enum op_loss refusal;
};

static bool is_kernel(const struct opd_image *image)
{
	return op_image_role_is_kernel(image->info.role);
}

static struct opd_image *owner_of(const struct flush *flush, struct opd_image *app,
				  struct opd_image *image)
{
	const struct op_setup *setup = flush->setup;

	if (app && (app->info.role == OP_IMAGE_TASK || app->info.role == OP_IMAGE_ANON))
		app = NULL;
	if (image->info.role == OP_IMAGE_ANON)
		return app ?: opd_domain_unknown(flush->domain, false);
	if (setup->separate_kernel || (setup->separate_lib && !is_kernel(image)))
		return app ?: image;
	return image;
}

static bool is_kept(const struct flush *flush, struct opd_image *app, struct opd_image *image)
{
	return !flush->filter.count || op_strings_contain(&flush->filter, image->info.name) ||
	       op_strings_contain(&flush->filter, owner_of(flush, app, image)->info.name);
}

/* False if that would make too many files. */
static bool count_in_file(struct flush *flush, const struct opd_sample *sample,
			  struct opd_image *image, struct opd_image *callee, uint64_t key)
{
	struct file_key file = { owner_of(flush, sample->app, image),
				 image,
				 callee,
				 sample->event,
				 sample->tgid,
				 sample->tid,
				 sample->cpu };
	struct op_keymap_entry *entry = flush->last_file[callee != NULL];

	if (!entry || memcmp(entry->key, &file, sizeof(file)) != 0)
		entry = op_keymap_find(&flush->files, &file, sizeof(file));
	if (!entry) {
		if (flush->files.count >= flush->domain->limits->files_per_flush)
			return false;
		entry = op_keymap_insert(&flush->files, &file, sizeof(file));
		entry->pointer = op_new(count_list);
		opd_image_enrol(file.owner);
	}

	count_list *counts = entry->pointer;

	op_vector_push(counts, (struct op_count){ key, sample->weight });
	flush->last_file[callee != NULL] = entry;
	return true;
}

/* A call that never returns may be the last thing in its function. */
static uint32_t arc_end(const struct opd_frame *frame)
{
	return frame->offset -
	       ((frame->flags & (OPD_FRAME_RETURN | OPD_FRAME_VERBATIM)) == OPD_FRAME_RETURN);
}

static void count_arcs(struct flush *flush, const struct opd_sample *sample)
{
	for (unsigned i = 1; i < sample->depth; i++) {
		const struct opd_frame *callee = &sample->frames[i - 1],
				       *caller = &sample->frames[i];

		if (!(callee->flags & OPD_FRAME_CUT) &&
		    is_kept(flush, sample->app, callee->image) &&
		    is_kept(flush, sample->app, caller->image))
			count_in_file(flush, sample, caller->image, callee->image,
				      (uint64_t)arc_end(caller) << 32 | arc_end(callee));
	}
}

static void hit(struct flush *flush, struct opd_image *image, uint64_t offset)
{
	struct place *recent = &flush->recent_hits[(offset ^ offset >> 10) % RECENT_HITS];

	if (recent->image == image && recent->offset == offset)
		return;
	*recent = (struct place){ image, offset };
	opd_image_hit(image, offset);
}

static void enrol_frames(struct flush *flush, const struct opd_sample *sample)
{
	for (unsigned i = 0; i < sample->depth; i++) {
		const struct opd_frame *frame = &sample->frames[i];

		opd_image_enrol(frame->image);
		if (!opd_image_has_symbols(frame->image))
			continue;
		if ((frame->flags & (OPD_FRAME_RETURN | OPD_FRAME_VERBATIM)) != OPD_FRAME_RETURN)
			hit(flush, frame->image, frame->offset);
		if (frame->flags & OPD_FRAME_RETURN)
			hit(flush, frame->image, frame->offset - 1);
	}
}

static void count_sample(void *context, const struct opd_sample *sample)
{
	struct flush *flush = context;
	struct opd_domain *domain = flush->domain;
	struct op_record *record = &domain->record;
	const struct opd_frame *leaf = sample->frames;
	bool is_tail = leaf->flags & OPD_FRAME_RETURN;
	bool counts = !is_tail && is_kept(flush, sample->app, leaf->image);

	if (!is_tail)
		record->figures[counts ? OP_FIGURE_TAKEN : OP_FIGURE_FILTERED] += sample->weight;
	if (counts && domain->tap)
		domain->tap->sample(domain->tap, sample);
	if (flush->refused) {
		record->lost[flush->refusal] += counts ? sample->weight : 0;
		return;
	}
	if (!counts && sample->depth == 1)
		return;
	enrol_frames(flush, sample);
	if (counts && !count_in_file(flush, sample, leaf->image, NULL, leaf->offset)) {
		record->lost[OP_LOSS_GUEST_LIMIT] += sample->weight;
		return;
	}
	count_arcs(flush, sample);
	if (!counts || !flush->setup->callgraph)
		return;
	if (sample->app)
		opd_image_enrol(sample->app);
	opd_tree_count(&domain->tree, domain->events.items[sample->event]->in_record, sample);
}

static uint64_t anon_start(const struct opd_image *image)
{
	return image && image->info.role == OP_IMAGE_ANON ? image->info.start : 0;
}

static struct op_error *write_file(struct opd_domain *domain, const struct opd_folder *folder,
				   const struct file_key *file, count_list *counts)
{
	const struct op_event_info *event = opd_domain_event_info(domain, file->event);
	bool kernel = is_kernel(file->image);
	struct opd_store *store = domain->store;

	store->cpu_mhz = store->cpu_mhz ?: op_cpu_mhz();

	struct op_sample_header header = {
		.cpu_type = event->cpu_type,
		.event_number = event->number,
		.unit_mask = event->unit_mask,
		.count = OP_MIN(event->count, UINT32_MAX),
		.is_kernel = kernel,
		.callee_is_kernel = file->callee && is_kernel(file->callee),
		.cpu_mhz = store->cpu_mhz,
		.mtime = file->image->info.mtime,
		.anon_start = anon_start(file->image),
		.callee_anon_start = anon_start(file->callee),
	};
	struct op_sample_name name = {
		.app = opd_image_part(file->owner, kernel),
		.image = opd_image_part(file->image, kernel),
		.callee = file->callee ? opd_image_part(file->callee, kernel) :
					 (struct op_name_part){ 0 },
		.event = event->name,
		.count = event->count,
		.unit_mask = event->unit_mask,
		.tgid = file->tgid,
		.tid = file->tid,
		.cpu = file->cpu,
	};
	op_auto(free) char *directory = op_sample_name_directory(&name);
	op_auto(free) char *leaf = op_sample_name_leaf(&name);

	return opd_folder_add_counts(folder, directory, leaf, &header, counts->items,
				     counts->count);
}

/* What the guest's other boots have written counts against this one. */
static uint64_t disk_allowance(const struct opd_domain *domain)
{
	const char *uuid = domain->record.domain.uuid;
	uint64_t left = domain->limits->disk_bytes;

	op_vector_each(other, &domain->store->domains) {
		const char *other_uuid = (*other)->record.domain.uuid;

		if (*other != domain && uuid && other_uuid && !strcmp(uuid, other_uuid))
			left -= OP_MIN(left, (*other)->record.figures[OP_FIGURE_DISK_BYTES]);
	}
	return left;
}

static void refuse(struct flush *flush, bool condition, enum op_loss cause)
{
	if (condition && !flush->refused) {
		flush->refused = true;
		flush->refusal = cause;
	}
}

static void check_space(struct flush *flush, uint64_t allowance)
{
	refuse(flush, flush->domain->store->disk.room <= 0, OP_LOSS_DISK_RESERVE);
	refuse(flush, flush->domain->record.figures[OP_FIGURE_DISK_BYTES] >= allowance,
	       OP_LOSS_GUEST_LIMIT);
}

static struct op_error *write_files(struct flush *flush, const struct opd_folder *folder,
				    uint64_t allowance)
{
	struct op_error *first = NULL;

	op_keymap_each(entry, &flush->files) {
		const struct file_key *file = (const struct file_key *)entry->key;
		op_auto(free) count_list *counts = entry->pointer;
		uint64_t samples = 0;

		op_vector_each(count, counts)
			samples += file->callee ? 0 : count->count;
		check_space(flush, allowance);

		struct op_error *err =
			flush->refused ? NULL : write_file(flush->domain, folder, file, counts);

		if (err || flush->refused)
			flush->domain->record.lost[err ? OP_LOSS_WRITE : flush->refusal] += samples;
		first = op_error_first(first, err);
		free(counts->items);
	}
	return first;
}

static void resolve_filter(struct flush *flush)
{
	op_vector_each(path, &flush->setup->image_filter) {
		op_auto(free) char *real = realpath(*path, NULL);

		op_strings_add(&flush->filter, *path);
		if (real)
			op_strings_add(&flush->filter, real);
	}
}

struct op_error *opd_domain_flush(struct opd_domain *domain)
{
	if (!domain->pending.count && !domain->catalog.new_symbols.size && !domain->tree.dirty)
		return NULL;

	struct flush flush = { .domain = domain, .setup = domain->store->setup };
	op_auto(folder) struct opd_folder folder = { .fd = -1 };
	uint64_t allowance = disk_allowance(domain);
	uint64_t lost_to_reserve = domain->record.lost[OP_LOSS_DISK_RESERVE];
	struct op_error *err = opd_domain_open(domain, &folder);

	refuse(&flush, err, OP_LOSS_WRITE);
	check_space(&flush, allowance);
	resolve_filter(&flush);
	opd_pending_each(&domain->pending, count_sample, &flush);
	opd_pending_clear(&domain->pending);
	domain->record.figures[OP_FIGURE_CUT_STACKS] += opd_tree_settle(&domain->tree);
	domain->record_due = true;

	/* Names go first, so that whatever a reader finds is already described. */
	if (!flush.refused) {
		err = opd_catalog_write(&domain->catalog, &folder);
		refuse(&flush, err, OP_LOSS_WRITE);
	}
	err = op_error_first(err, write_files(&flush, &folder, allowance));
	if (!flush.refused)
		err = op_error_first(err, opd_tree_write(&domain->tree, &folder));
	op_keymap_deinit(&flush.files);
	op_strings_deinit(&flush.filter);

	const struct op_loss_kind *full = &op_loss_kinds[OP_LOSS_DISK_RESERVE];

	if (!err && domain->record.lost[OP_LOSS_DISK_RESERVE] > lost_to_reserve)
		err = op_error_remedy(op_error_new("samples were lost: %s", full->cause), "%s",
				      full->remedy);
	return err;
}
