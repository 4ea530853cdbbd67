/* The session as a whole: its domains, their records, and its resets and saves. */
#include <errno.h>
#include <sys/utsname.h>

#include "daemon/store/private.h"
#include "libop/session/layout.h"
#include "libop/xen/guests.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/program.h"

#define FIGURES_INTERVAL_NS (10 * OP_SECOND)

static void name_local(struct op_record *record)
{
	struct utsname system = { 0 };

	uname(&system);
	op_set_string(&record->host, system.nodename);
	op_set_string(&record->domain.name,
		      op_machine_kind() == OP_MACHINE_DOM0 ? "Domain-0" : system.nodename);
	record->domain.type = op_machine_type();
}

/* Brings the times of the domains in use up to date. */
static void advance_clock(struct opd_store *store)
{
	uint64_t now = op_now_ns(), date = op_clock_ns(CLOCK_REALTIME);
	uint64_t before = store->clock_ns;

	store->clock_ns = store->seen_ns = now;
	store->date_offset_ns = date - now;
	op_vector_each(domain, &store->domains) {
		struct op_record *record = &(*domain)->record;
		bool sampling = store->sampling && (*domain)->references;

		if (record->unfinished)
			opd_domain_spread_figure(*domain, OP_FIGURE_SAMPLING_NS, now - before,
						 before, now);
		if (record->unfinished || sampling) {
			record->start_ns = record->start_ns ?: date;
			record->end_ns = OP_MAX(date, record->start_ns);
		}
		(*domain)->record_due |= record->unfinished != sampling;
		record->unfinished = sampling;
	}
}

struct op_error *opd_store_create(int session_dir, const struct op_setup *setup, uid_t reader,
				  struct opd_store **ret)
{
	struct opd_store *store = op_new(struct opd_store);
	struct opd_domain *local = opd_domain_create(store, true);

	store->session_dir = session_dir;
	store->setup = setup;
	store->disk.current = -1;
	op_vector_push(&store->readers, reader);
	local->references = 1;
	local->directory = op_strdup("");
	name_local(&local->record);
	advance_clock(store);

	struct op_error *err = opd_store_open(store);

	if (err) {
		opd_store_destroy(store);
		return err;
	}
	/* A killed daemon's record says that sampling is on. */
	if (local->record.figures[OP_FIGURE_KILLS])
		op_warn_error(opd_domain_write_record(local));
	*ret = store;
	return NULL;
}

void opd_store_destroy(struct opd_store *store)
{
	if (!store)
		return;
	opd_upkeep_wait(store);
	opd_lookup_destroy(op_take(store->lookup));
	op_vector_each(domain, &store->domains)
		opd_domain_destroy(*domain);
	free(store->domains.items);
	free(store->readers.items);
	opd_disk_close(&store->disk);
	op_error_free(store->early_error);
	free(store);
}

struct opd_domain *opd_store_local(struct opd_store *store)
{
	return store->domains.items[0];
}

static struct opd_domain *find_guest(struct opd_store *store,
				     const struct op_domain_identity *identity)
{
	for (size_t i = store->domains.count; --i;) {
		struct opd_domain *guest = store->domains.items[i];

		if (!opd_domain_is(guest, identity))
			continue;

		op_auto(error) struct op_error *unreadable = opd_domain_load(guest);

		if (!unreadable)
			return guest;
		opd_domain_unload(guest);
	}
	return NULL;
}

struct opd_domain *opd_store_guest(struct opd_store *store,
				   const struct op_domain_identity *identity)
{
	struct opd_domain *guest = find_guest(store, identity);

	if (!guest) {
		guest = opd_domain_create(store, false);
		guest->loaded = guest->record_first = true;
		guest->record.host = op_strdup(opd_store_local(store)->record.host);
		guest->record.domain = (struct op_domain_identity){
			.id = identity->id,
			.uuid = op_strdup(identity->uuid),
			.boot = op_strdup(identity->boot),
			.mode = OP_MODE_UNPROFILED,
		};
	}

	struct op_domain_identity *known = &guest->record.domain;

	if (identity->name)
		op_set_string(&known->name, identity->name);
	known->type = identity->type;
	if (opd_mode_is_profiled(identity->mode) || known->mode == OP_MODE_UNPROFILED)
		known->mode = identity->mode;
	/* The passive source names every guest, and calls an active one unprofiled. */
	if (identity->mode != OP_MODE_UNPROFILED || !guest->references ||
	    guest->next_mode == OP_MODE_PASSIVE)
		guest->next_mode = identity->mode;
	guest->references++;
	guest->record_due = true;
	advance_clock(store);
	return guest;
}

void opd_domain_put(struct opd_domain *domain)
{
	if (domain && !--domain->references) {
		domain->tap = NULL;
		advance_clock(domain->store);
	}
}

void opd_store_omit_sample_files(struct opd_store *store)
{
	store->omits_sample_files = true;
}

struct op_error *opd_store_admit(struct opd_store *store, uid_t reader)
{
	op_vector_each(known, &store->readers) {
		if (*known == reader)
			return NULL;
	}
	op_vector_push(&store->readers, reader);
	return op_session_admit(store->disk.current, reader);
}

/* The local domain goes last, as its file also holds the guests that have no directory. */
static struct op_error *write_records(struct opd_store *store, bool with_figures)
{
	struct op_error *first = NULL;

	for (size_t i = store->domains.count; i--;) {
		struct opd_domain *domain = store->domains.items[i];
		struct op_error *err = NULL;

		if (!domain->record_due && !(with_figures && domain->figures_changed))
			continue;
		if (opd_domain_wants_directory(domain))
			err = opd_domain_write_record(domain);
		else
			opd_store_local(store)->record_due = true;
		domain->record_due = err;
		domain->figures_changed = false;
		first = op_error_first(first, err);
	}
	if (with_figures)
		store->figures_written_ns = store->clock_ns;
	return first;
}

void opd_store_set_sampling(struct opd_store *store, bool sampling)
{
	if (sampling)
		store->early_error = op_error_first(store->early_error, opd_store_follow(store));
	store->sampling = sampling;
	advance_clock(store);
	/* Readers learn of a start at once.  If this fails, so will the next flush. */
	if (sampling)
		op_error_free(write_records(store, false));
}

static bool has_news(const struct opd_domain *domain)
{
	return domain->pending.samples.count || domain->timed.count ||
	       domain->catalog.to_name.count || domain->catalog.new_symbols.size;
}

uint64_t opd_domain_take_cpu_ns(struct opd_domain *domain)
{
	uint64_t cpu_ns = domain->writing_ns;

	domain->writing_ns = 0;
	return cpu_ns;
}

static struct op_error *flush_domains(struct opd_store *store)
{
	struct op_error *err = op_take(store->early_error);

	err = op_error_first(err, opd_store_follow(store));
	advance_clock(store);
	opd_disk_measure_room(&store->disk);
	op_vector_each(domain, &store->domains) {
		if (has_news(*domain)) {
			uint64_t began_ns = op_clock_ns(CLOCK_THREAD_CPUTIME_ID);

			err = op_error_first(err, opd_domain_flush(*domain));
			(*domain)->writing_ns += op_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
		}
		if ((*domain)->references)
			opd_catalog_collect(&(*domain)->catalog);
		else if ((*domain)->loaded)
			opd_domain_unload(*domain);
	}
	return err;
}

struct op_error *opd_store_flush(struct opd_store *store)
{
	struct op_error *err = flush_domains(store);

	if (!store->sampling)
		err = op_error_first(err, opd_upkeep_catch_up(store));
	opd_upkeep_tend(store);
	return op_error_first(
		err, write_records(store,
				   !store->sampling || store->clock_ns - store->figures_written_ns >
							       FIGURES_INTERVAL_NS));
}

void opd_store_set_loop(struct opd_store *store, struct opd_loop *loop)
{
	store->loop = loop;
	store->lookup = opd_lookup_create(loop);
}

void opd_store_await_names(struct opd_store *store)
{
	if (!store->lookup)
		return;
	store->early_error = flush_domains(store);
	opd_lookup_wait(store->lookup);
}

static void keep_synced_record(struct opd_domain *domain)
{
	op_auto(folder) struct opd_folder folder = { .fd = -1 };
	op_auto(error) struct op_error *err = opd_domain_open(domain, &folder);

	domain->record_unsynced = false;
	unlinkat(folder.fd, OP_SYNCED_RECORD_FILE, 0);
	/* A file system without links keeps only its own promises. */
	if (!err && !linkat(folder.fd, OP_RECORD_FILE, folder.fd, OP_SYNCED_RECORD_FILE, 0))
		opd_folder_changed(&folder, OP_SYNCED_RECORD_FILE, 0);
}

static struct op_error *settle_records(struct opd_store *store)
{
	struct op_error *err = write_records(store, true);

	op_vector_each(domain, &store->domains) {
		if ((*domain)->record_file.st_nlink && (*domain)->record_unsynced)
			keep_synced_record(*domain);
	}
	return err;
}

static struct op_error *sync_disk(struct opd_store *store, struct opd_disk *disk)
{
	struct opd_syncing syncing = { disk->current, disk->unsynced, disk->sync_failed, NULL };

	disk->unsynced = (struct op_keymap){ 0 };
	opd_store_off_loop(store, opd_disk_sync, &syncing);
	disk->sync_failed = syncing.error;
	op_keymap_deinit(&syncing.paths);
	return syncing.error;
}

struct op_error *opd_store_sync(struct opd_store *store)
{
	opd_store_await_upkeep(store);

	struct op_error *err = flush_domains(store);

	err = op_error_first(err, opd_export_run(store, opd_export_plan(store)));
	err = op_error_first(err, settle_records(store));
	return op_error_first(err, sync_disk(store, &store->disk));
}

struct op_error *opd_store_reset(struct opd_store *store)
{
	opd_store_await_upkeep(store);
	op_try(op_session_reset(store->session_dir));
	op_error_free(op_take(store->early_error));
	op_vector_each(domain, &store->domains)
		opd_pending_clear(&(*domain)->pending);
	op_try(opd_store_open(store));
	return opd_store_flush(store);
}

/* The slow part comes last, so that whatever arrives meanwhile goes to the new session. */
struct op_error *opd_store_save(struct opd_store *store, const char *name)
{
	bool sampling = store->sampling;

	op_try(op_session_check_name(store->session_dir, name));
	opd_store_await_upkeep(store);
	store->sampling = false;
	/* What could not be written is in the record as lost, and is no reason to keep the rest
	 * back. */
	op_warn_error(flush_domains(store));
	op_warn_error(settle_records(store));
	store->sampling = sampling;

	struct op_error *err = op_session_save(store->session_dir, name);

	if (err)
		return op_error_first(err, opd_store_flush(store));

	struct opd_upkeep *export = opd_export_plan(store);
	struct opd_disk saved = store->disk;

	store->disk = (struct opd_disk){ .current = -1 };
	opd_export_detach(export, &saved);
	if (store->lookup)
		opd_lookup_detach(store->lookup, opd_store_local(store)->catalog.symbols_length);
	err = opd_store_open(store);
	err = op_error_first(err, opd_store_flush(store));
	op_warn_error(opd_export_run(store, export));
	if (store->lookup)
		op_warn_error(opd_lookup_settle(store->lookup, &saved));
	op_warn_error(sync_disk(store, &saved));
	opd_disk_close(&saved);
	return err;
}

void opd_store_each_record(struct opd_store *store,
			   void (*visit)(void *context, const struct op_record *record),
			   void *context)
{
	op_vector_each(domain, &store->domains)
		visit(context, &(*domain)->record);
}
