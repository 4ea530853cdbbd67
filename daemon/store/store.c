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

static bool same_text(const char *a, const char *b)
{
	return !strcmp(a ?: "", b ?: "");
}

static bool is_profiled(enum op_domain_mode mode)
{
	return mode == OP_MODE_PASSIVE || mode == OP_MODE_ACTIVE;
}

static struct op_error *open_current(struct opd_store *store)
{
	int current;

	op_try(op_session_open_current(store->session_dir, store->readers.items[0], &current));
	opd_disk_close(&store->disk);
	store->disk.current = current;
	op_vector_each(reader, &store->readers)
		op_try(op_session_admit(current, *reader));
	return NULL;
}

static void adopt_guest(struct opd_store *store, const char *directory)
{
	op_auto(fd) int dir = op_open_beneath(store->disk.current, directory, 0);
	op_auto(records) struct op_records records = { 0 };
	/* A directory that cannot be continued is left as it is, and its guest gets another. */
	op_auto(error) struct op_error *unreadable = op_records_read(dir, &records);

	if (unreadable || !records.count)
		return;

	struct opd_domain *guest = opd_domain_create(store, false);

	opd_domain_adopt(guest, records.items);
	guest->directory = op_strdup(directory);
}

static struct op_error *load_session(struct opd_store *store)
{
	struct opd_domain *local = opd_store_local(store);
	op_auto(records) struct op_records records = { 0 };
	op_auto(strings) struct op_strings names = { 0 };
	unsigned id;

	op_try(op_records_read(store->disk.current, &records));
	op_vector_each(record, &records)
		opd_domain_adopt(record == records.items ? local : opd_domain_create(store, false),
				 record);
	op_try(opd_domain_load(local));
	op_try(op_list_directory(store->disk.current, &names));
	op_vector_each(name, &names) {
		if (op_guest_directory_id(*name, &id))
			adopt_guest(store, *name);
	}
	store->disk.promised = names.count;
	return NULL;
}

static void name_local(struct op_record *record)
{
	struct utsname system = { 0 };

	uname(&system);
	op_set_string(&record->host, system.nodename);
	op_set_string(&record->domain.name,
		      op_machine_kind() == OP_MACHINE_DOM0 ? "Domain-0" : system.nodename);
	record->domain.type = op_machine_type();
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

	struct op_error *err = open_current(store);

	if (!err && (err = load_session(store)) && !err->remedy)
		op_error_remedy(
			op_error_context(err, "cannot add to the current session"),
			"keep it with opcontrol --save=NAME, or discard it with opcontrol --reset");
	if (err) {
		opd_store_destroy(store);
		return err;
	}
	name_local(&local->record);
	local->record_due = true;
	opd_disk_measure_room(&store->disk);
	*ret = store;
	return NULL;
}

void opd_store_destroy(struct opd_store *store)
{
	if (!store)
		return;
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
		const struct op_domain_identity *known = &guest->record.domain;

		if (known->id != identity->id || !same_text(known->uuid, identity->uuid) ||
		    !same_text(known->boot, identity->boot) ||
		    (!known->uuid && known->name && identity->name &&
		     !same_text(known->name, identity->name)))
			continue;

		op_auto(error) struct op_error *unreadable = opd_domain_load(guest);

		if (!unreadable)
			return guest;
		opd_domain_unload(guest);
	}
	return NULL;
}

/* Brings the times of the domains in use up to date. */
static void advance_clock(struct opd_store *store)
{
	uint64_t now = op_now_ns(), date = op_clock_ns(CLOCK_REALTIME);
	uint64_t elapsed = now - store->clock_ns;

	store->clock_ns = now;
	op_vector_each(domain, &store->domains) {
		struct op_record *record = &(*domain)->record;
		bool sampling = store->sampling && (*domain)->references;

		if (record->unfinished)
			opd_domain_add_figure(*domain, OP_FIGURE_SAMPLING_NS, elapsed);
		if (record->unfinished || sampling) {
			record->start_ns = record->start_ns ?: date;
			record->end_ns = OP_MAX(date, record->start_ns);
		}
		(*domain)->record_due |= record->unfinished != sampling;
		record->unfinished = sampling;
	}
}

struct opd_domain *opd_store_guest(struct opd_store *store,
				   const struct op_domain_identity *identity)
{
	struct opd_domain *guest = find_guest(store, identity);

	if (!guest) {
		guest = opd_domain_create(store, false);
		guest->loaded = true;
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
	if (is_profiled(identity->mode) || known->mode == OP_MODE_UNPROFILED)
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

void opd_store_set_sampling(struct opd_store *store, bool sampling)
{
	store->sampling = sampling;
	advance_clock(store);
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

static bool wants_directory(const struct opd_domain *domain)
{
	return domain->directory || is_profiled(domain->record.domain.mode);
}

static struct op_error *write_record(struct opd_domain *domain)
{
	op_auto(folder) struct opd_folder folder = { .fd = -1 };
	op_auto(buffer) struct op_buffer text = { 0 };

	op_try(opd_domain_open(domain, &folder));
	op_record_format(&domain->record, &text);
	if (!*domain->directory) {
		op_vector_each(guest, &domain->store->domains) {
			if (!(*guest)->directory)
				op_record_format(&(*guest)->record, &text);
		}
	}
	op_try(op_replace_file(folder.fd, OP_RECORD_FILE, text.data, text.size,
			       OP_SESSION_FILE_MODE, false));
	opd_folder_changed(&folder, OP_RECORD_FILE, 0);
	domain->record_written = domain->record_unsynced = true;
	return NULL;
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
		if (wants_directory(domain))
			err = write_record(domain);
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

/* Carries on in an empty samples/current, without the guests that are gone. */
static struct op_error *restart(struct opd_store *store)
{
	size_t count = store->domains.count;

	store->domains.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct opd_domain *domain = store->domains.items[i];

		if (!domain->references && !domain->pending.count) {
			opd_domain_destroy(domain);
			continue;
		}
		opd_domain_restart(domain);
		store->domains.items[store->domains.count++] = domain;
	}
	advance_clock(store);
	/* Until there is a new directory nothing may be written, least of all to the old one. */
	opd_disk_close(&store->disk);
	return open_current(store);
}

static bool is_missing(int dir, const char *path)
{
	return faccessat(dir, path, F_OK, 0) < 0 && errno == ENOENT;
}

/* Users and their scripts delete or move sessions behind our back. */
static struct op_error *follow_deletions(struct opd_store *store)
{
	struct stat named, open;

	if (fstatat(store->session_dir, OP_SAMPLES_DIR "/" OP_CURRENT_SESSION, &named, 0) < 0 ?
		    errno == ENOENT :
		    fstat(store->disk.current, &open) < 0 || named.st_ino != open.st_ino)
		return restart(store);
	op_vector_each(domain, &store->domains) {
		if (!(*domain)->record_written ||
		    !((*domain)->pending.count || (*domain)->record_due))
			continue;

		op_auto(free) char *path = op_format("./%s/" OP_RECORD_FILE, (*domain)->directory);

		if (is_missing(store->disk.current, path))
			opd_domain_restart(*domain);
	}
	return NULL;
}

static struct op_error *flush(struct opd_store *store, bool with_figures)
{
	struct op_error *err = op_take(store->early_error);

	err = op_error_first(err, follow_deletions(store));
	advance_clock(store);
	opd_disk_measure_room(&store->disk);
	/* A guest's directory is of no use to a reader until its record is there. */
	op_vector_each(domain, &store->domains) {
		if ((*domain)->pending.count && !(*domain)->record_written)
			op_error_free(write_record(*domain));
		err = op_error_first(err, opd_domain_flush(*domain));
		if ((*domain)->references)
			opd_catalog_collect(&(*domain)->catalog);
		else if ((*domain)->loaded)
			opd_domain_unload(*domain);
	}
	return op_error_first(err, write_records(store, with_figures));
}

struct op_error *opd_store_flush(struct opd_store *store)
{
	return flush(store, !store->sampling ||
				    op_now_ns() - store->figures_written_ns > FIGURES_INTERVAL_NS);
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

struct op_error *opd_store_sync(struct opd_store *store)
{
	struct op_error *err = flush(store, true);

	op_vector_each(domain, &store->domains) {
		if ((*domain)->record_written && (*domain)->record_unsynced)
			keep_synced_record(*domain);
	}
	return op_error_first(err, opd_disk_sync(&store->disk));
}

struct op_error *opd_store_reset(struct opd_store *store)
{
	op_try(op_session_reset(store->session_dir));
	op_error_free(op_take(store->early_error));
	op_vector_each(domain, &store->domains)
		opd_pending_clear(&(*domain)->pending);
	op_try(restart(store));
	return flush(store, true);
}

struct op_error *opd_store_save(struct opd_store *store, const char *name)
{
	bool sampling = store->sampling;

	op_try(op_session_check_name(store->session_dir, name));
	store->sampling = false;
	/* What could not be written is in the record as lost, and is no reason to keep the rest
	 * back. */
	op_warn_error(opd_store_sync(store));
	store->sampling = sampling;

	struct op_error *err = op_session_save(store->session_dir, name);

	if (!err)
		err = restart(store);
	return op_error_first(err, flush(store, true));
}

void opd_store_each_record(struct opd_store *store,
			   void (*visit)(void *context, const struct op_record *record),
			   void *context)
{
	op_vector_each(domain, &store->domains)
		visit(context, &(*domain)->record);
}
