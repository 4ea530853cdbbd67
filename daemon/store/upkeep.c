/*
 * The slow work on journals: writing sample files from them, and merging their old slices.  A
 * thread does it from the files alone, while the loop goes on appending.
 */
#include <errno.h>
#include <pthread.h>

#include "daemon/store/private.h"
#include "daemon/worker.h"
#include "libop/session/export.h"
#include "libop/session/layout.h"
#include "libop/session/rewrite.h"
#include "libutil/file.h"
#include "libutil/program.h"

#define EXPORT_INTERVAL_NS (60 * OP_SECOND)
#define MOST_THREADS 20000 /* new ones, before short processes are pooled */
#define DRAFT "." OP_JOURNAL_FILE ".new"

struct task {
	struct opd_domain
		*domain; /* not for the thread to touch; NULL once it has left the session */
	char *directory;
	unsigned id;
	struct opd_folder folder;
	size_t length; /* of the journal, when the task began */
	uint64_t weight;
	size_t merge_to; /* how many bytes its slices should take, or 0 to leave them */
	bool exports;
	struct op_export export;

	struct op_error *export_error, *merge_error;
	size_t merged_length, merged_slice_bytes;
	uint64_t cpu_ns;
};

struct opd_upkeep {
	OP_VECTOR(struct task) tasks;
	int64_t room;
	uint64_t detached_bytes;
	pthread_t thread;
};

static struct op_error *merge(struct task *task, struct op_journal *journal)
{
	op_auto(buffer) struct op_buffer merged = { 0 };

	if (journal->bytes.size != task->length)
		return op_error_new("the file " OP_JOURNAL_FILE " is damaged");
	journal->event_count = SIZE_MAX;
	task->merged_slice_bytes = op_journal_merge(journal, task->merge_to, &merged);
	task->merged_length = merged.size;
	return op_replace_file(task->folder.fd, DRAFT, merged.data, merged.size,
			       OP_SESSION_FILE_MODE, true);
}

static void do_task(struct task *task)
{
	op_auto(records) struct op_records records = { 0 };
	op_auto(journal) struct op_journal journal = { .limit = task->length };
	struct op_error *err = op_records_read(task->folder.fd, &records);

	if (!err && !records.count)
		err = op_error_new("the file " OP_RECORD_FILE " is missing");
	err = err ?: op_journal_read(task->folder.fd, records.items, &journal);
	if (err) {
		task->export_error = err;
		task->merge_to = 0;
		return;
	}
	if (task->exports)
		task->export_error =
			op_journal_export(&journal, records.items, task->folder.fd, &task->export);
	if (task->merge_to)
		task->merge_error = merge(task, &journal);
}

static void do_tasks(void *context)
{
	struct opd_upkeep *upkeep = context;

	op_vector_each(task, &upkeep->tasks) {
		uint64_t began_ns = op_clock_ns(CLOCK_THREAD_CPUTIME_ID);

		task->export.room = OP_MIN(task->export.room, upkeep->room);
		do_task(task);
		task->cpu_ns = op_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
		upkeep->room -= task->export.grown;
	}
	/* A journal takes many small blocks, which malloc would keep until the next time. */
	if (upkeep->tasks.count)
		op_give_back_memory();
}

static void *start_tasks(void *upkeep)
{
	do_tasks(upkeep);
	return NULL;
}

/* Adds what was appended meanwhile, and only then lets the draft take the journal's place. */
static struct op_error *install_merged(struct task *task)
{
	struct opd_domain *domain = task->domain;
	op_auto(buffer) struct op_buffer tail = { 0 };
	op_auto(fd) int old = -1;
	size_t length = task->merged_length, size = domain->journal_length - task->length;
	uint64_t *bytes = task->folder.bytes;

	op_try(op_open_regular(task->folder.fd, OP_JOURNAL_FILE, NULL, &old));
	if (pread(old, op_buffer_extend(&tail, size), size, task->length) != (ssize_t)size)
		return op_error_new("cannot read the end of " OP_JOURNAL_FILE);
	op_try(opd_folder_append(&task->folder, DRAFT, &length, &tail));
	if (renameat(task->folder.fd, DRAFT, task->folder.fd, OP_JOURNAL_FILE) < 0)
		return op_error_errno("cannot replace " OP_JOURNAL_FILE);
	opd_folder_changed(&task->folder, OP_JOURNAL_FILE, task->merged_length);
	*bytes -= OP_MIN(*bytes, domain->journal_length);
	domain->journal_length = length;
	domain->slice_bytes = task->merged_slice_bytes + size;
	/* The slices have a new order, so there is no telling which of them are in the files. */
	if (task->export_error)
		domain->record.files.exported_weight = 0;
	return NULL;
}

static struct op_error *finish_task(struct task *task)
{
	struct opd_domain *domain = task->domain;
	struct op_error *err = task->export_error;

	op_vector_each(path, &task->export.paths)
		opd_folder_changed(&task->folder, *path,
				   path == task->export.paths.items ? task->export.grown : 0);
	op_strings_deinit(&task->export.paths);
	if (domain)
		domain->writing_ns += task->cpu_ns;
	if (domain && !err && task->exports) {
		domain->record.files.exported_weight = task->weight;
		domain->record_due = true;
	}
	if (domain && task->merge_to) {
		op_warn_error(task->merge_error ?: install_merged(task));
		unlinkat(task->folder.fd, DRAFT, 0);
		domain->merged_slice_bytes = domain->slice_bytes;
	}
	op_cleanup_folder(&task->folder);
	free(task->directory);
	if (!err)
		return NULL;
	op_error_context(err, "domain %u", task->id);
	if (err->code != EDQUOT)
		return err;
	op_warn_error(
		op_error_remedy(err, "opreport needs none of them, and oparchive writes them"));
	return NULL;
}

static struct op_error *finish(struct opd_upkeep *upkeep)
{
	struct op_error *err = NULL;

	op_vector_each(task, &upkeep->tasks)
		err = op_error_first(err, finish_task(task));
	free(upkeep->tasks.items);
	free(upkeep);
	return err;
}

static bool needs_merging(const struct opd_domain *domain)
{
	return domain->slice_bytes >
		       OP_MAX(domain->limits->slice_bytes, 2 * domain->merged_slice_bytes) ||
	       domain->writer.threads.count > MOST_THREADS;
}

static struct opd_upkeep *plan(struct opd_store *store, bool export, bool may_merge)
{
	struct opd_upkeep *upkeep = op_new(struct opd_upkeep);

	/* Sample files leave room for the journals. */
	upkeep->room = store->disk.room - store->disk.reserve / 4;
	op_vector_each(item, &store->domains) {
		struct opd_domain *domain = *item;
		const struct op_record_files *files = &domain->record.files;
		bool merging = may_merge && store->disk.room > 0 && needs_merging(domain);
		uint64_t left = OP_MIN(opd_domain_disk_left(domain), INT64_MAX);
		struct task task = {
			.domain = domain,
			.id = domain->record.domain.id,
			.length = domain->journal_length,
			.weight = files->journal_weight,
			.merge_to = merging ? domain->limits->slice_bytes / 2 : 0,
			.exports = !store->omits_sample_files,
			.export = { .done_weight = files->exported_weight,
				    .room = left - OP_MIN(left, domain->limits->disk_bytes / 4) },
		};

		if (!merging &&
		    (!export || !task.exports || files->journal_weight == files->exported_weight ||
		     files->journal_weight == domain->tried_weight))
			continue;

		op_auto(error) struct op_error *err = opd_domain_open(domain, &task.folder);

		if (err)
			continue;
		/* Merging numbers the threads anew, so later blocks must name their own. */
		if (merging)
			op_writer_deinit(&domain->writer);
		domain->tried_weight = task.weight;
		op_vector_push(&upkeep->tasks, task);
	}
	if (export)
		store->exported_ns = op_now_ns();
	return upkeep;
}

void opd_store_off_loop(struct opd_store *store, void (*work)(void *context), void *context)
{
	struct opd_worker *worker = store->loop ? opd_worker_create(store->loop) : NULL;

	store->waiting = true;
	opd_worker_do(worker, work, NULL, context);
	store->waiting = false;
	opd_worker_destroy(worker);
}

static void join(void *upkeep)
{
	pthread_join(((struct opd_upkeep *)upkeep)->thread, NULL);
}

void opd_upkeep_wait(struct opd_store *store)
{
	if (!store->upkeep)
		return;
	join(store->upkeep);
	op_warn_error(finish(op_take(store->upkeep)));
}

void opd_upkeep_tend(struct opd_store *store)
{
	if (store->upkeep && pthread_tryjoin_np(store->upkeep->thread, NULL))
		return;
	if (store->upkeep)
		op_warn_error(finish(op_take(store->upkeep)));

	struct opd_upkeep *upkeep =
		plan(store,
		     !store->exported_ns || op_now_ns() - store->exported_ns >= EXPORT_INTERVAL_NS,
		     true);

	if (upkeep->tasks.count && !pthread_create(&upkeep->thread, NULL, start_tasks, upkeep)) {
		store->upkeep = upkeep;
		return;
	}
	do_tasks(upkeep);
	op_warn_error(finish(upkeep));
}

void opd_store_await_upkeep(struct opd_store *store)
{
	if (!store->upkeep)
		return;
	opd_store_off_loop(store, join, store->upkeep);
	op_warn_error(finish(op_take(store->upkeep)));
}

struct op_error *opd_upkeep_catch_up(struct opd_store *store)
{
	opd_upkeep_wait(store);

	struct opd_upkeep *upkeep = plan(store, true, false);

	do_tasks(upkeep);
	return finish(upkeep);
}

struct opd_upkeep *opd_export_plan(struct opd_store *store)
{
	op_vector_each(domain, &store->domains)
		(*domain)->tried_weight = 0;
	return plan(store, true, false);
}

void opd_export_detach(struct opd_upkeep *export, struct opd_disk *disk)
{
	op_vector_each(task, &export->tasks) {
		task->domain = NULL;
		task->folder.disk = disk;
		task->folder.name = task->directory = op_strdup(task->folder.name);
		task->folder.bytes = &export->detached_bytes;
	}
}

struct op_error *opd_export_run(struct opd_store *store, struct opd_upkeep *export)
{
	if (export->tasks.count)
		opd_store_off_loop(store, do_tasks, export);
	return finish(export);
}
