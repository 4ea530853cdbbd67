/* What the store's files share. */
#pragma once

#include "daemon/store/disk.h"
#include "daemon/store/layers.h"
#include "daemon/store/lookup.h"
#include "daemon/store/pending.h"
#include "daemon/store/tree.h"
#include "libop/session/samplefile.h"
#include "libop/session/writer.h"

struct opd_limits {
	size_t image_bytes; /* memory for names and symbols */
	size_t pending_bytes; /* memory for samples; a flush comes early to keep to it */
	size_t stack_nodes;
	size_t slice_bytes; /* in the journal; past this, old slices are merged */
	uint64_t disk_bytes; /* over all boots of one guest in the session */
};

struct opd_image {
	struct opd_domain *domain;
	struct op_image_info info;
	unsigned references;
	uint32_t number; /* in this session, or OP_NO_IMAGE until it has samples */
	char *stored; /* once numbered: its name in paths */
	struct opd_namer *namer;
	struct op_symbol named; /* its last answer */
	struct op_symtab symbols[2]; /* those that were added: with names, and with only bounds */
	bool sorted[2];
	struct op_intmap symbol_flags[2]; /* by offset */
	bool has_unwritten; /* some of those may not be in the session */
	struct opd_layers layers;
	OP_VECTOR(struct op_count) hits; /* offsets that have no name in the session yet */
	size_t hits_tried; /* so many of them are in none of the symbols */
	bool listed; /* in the catalog's `to_name` */
	uint64_t file_number; /* 0 unless `fd` is open on its file */
	int fd;
	bool unreadable; /* the helper cannot cope with it */
	size_t bytes; /* charged to the domain */
};

/* A domain's images, and the files `images` and `symbols`. */
struct opd_catalog {
	OP_VECTOR(struct opd_image *) images;
	OP_VECTOR(struct opd_image *) to_name; /* those that have new hits or symbols */
	struct op_keymap by_identity;
	struct op_keymap stored_names; /* to the last suffix that was tried */
	struct opd_image *unknown[2]; /* user, kernel */
	uint32_t numbered;
	size_t bytes;
	struct op_buffer new_images, new_symbols; /* lines that are yet to be written */
	size_t images_length, symbols_length; /* of the files */
};

struct opd_event {
	struct op_event_info info;
	unsigned in_record;
};

struct opd_domain {
	struct opd_store *store;
	const struct opd_limits *limits;
	unsigned references;
	struct op_record record;
	enum op_domain_mode next_mode; /* for the next session */
	/* The record is written at the next flush, or else, for mere figures, now and then. */
	bool record_due, figures_changed;
	bool record_first; /* it is written before any more samples */
	bool record_unsynced;
	struct stat record_file; /* as it was written or read; zeros if it was not */
	OP_VECTOR(struct opd_event *) events; /* those that sources have named */
	struct op_strings notes; /* those that still hold */

	char *directory; /* "" for the local domain; NULL while a guest has none */
	bool loaded; /* `catalog` and `tree` continue what is in the directory */
	struct opd_catalog catalog;
	struct opd_tree tree;
	struct op_journal_writer writer;
	size_t journal_length;
	size_t slice_bytes, merged_slice_bytes; /* of that: now, and after the last merging */
	uint64_t tried_weight; /* of the journal, when sample files were last written or could not
				  be */
	struct opd_pending pending;
	OP_VECTOR(struct op_count) timed; /* figures: the key is a tick, above 8 bits of code */
	struct opd_tap *tap;
	uint64_t writing_ns; /* see opd_domain_take_cpu_ns() */
};

struct opd_store {
	int session_dir;
	const struct op_setup *setup;
	struct opd_disk disk;
	OP_VECTOR(uid_t) readers;
	OP_VECTOR(struct opd_domain *) domains; /* the local one first */
	bool sampling, omits_sample_files;
	uint64_t clock_ns; /* when the records' times were last brought up to date */
	uint64_t seen_ns; /* the latest reading of that clock */
	uint64_t date_offset_ns; /* from that clock to the date */
	uint64_t figures_written_ns, exported_ns;
	struct opd_loop *loop; /* or NULL, and then so is the next */
	struct opd_lookup *lookup;
	bool waiting; /* for a thread, which needs the session to stay the same one */
	struct opd_upkeep *upkeep; /* while its thread is at work */
	double cpu_mhz; /* 0 until it is needed */
	struct op_error *early_error; /* of a flush that came early, for the next one to return */
};

/* The tick of the journal in which a time of op_now_ns() lies. */
static inline uint64_t opd_store_tick(const struct opd_store *store, uint64_t time_ns)
{
	return (time_ns + store->date_offset_ns) / OP_TICK_NS;
}

static inline bool opd_mode_is_profiled(enum op_domain_mode mode)
{
	return mode == OP_MODE_PASSIVE || mode == OP_MODE_ACTIVE;
}

/* image.c */
struct op_error *opd_catalog_load(struct opd_domain *domain,
				  const struct op_session_images *images);
void opd_image_give_number(struct opd_image *image);

/* Gives the image a number and a name in this session, if it has none. */
static inline uint32_t opd_image_enrol(struct opd_image *image)
{
	if (image->number == OP_NO_IMAGE)
		opd_image_give_number(image);
	return image->number;
}

/* Has the session keep the symbol at `offset`, as soon as there is one.  The image is enrolled. */
void opd_image_hit(struct opd_image *image, uint64_t offset);
void opd_catalog_name_hits(struct opd_catalog *catalog);
struct op_error *opd_catalog_write(struct opd_catalog *catalog, const struct opd_folder *folder);
/* For a new session: no image is enrolled in it. */
void opd_catalog_restart(struct opd_catalog *catalog);
/* Frees what nothing needs any more.  No sample may be pending. */
void opd_catalog_collect(struct opd_catalog *catalog);
void opd_catalog_deinit(struct opd_catalog *catalog);

/* domain.c */
struct opd_domain *opd_domain_create(struct opd_store *store, bool local);
void opd_domain_destroy(struct opd_domain *domain);
/*
 * For another session: forgets all but the pending samples and what sources refer to.  It takes
 * over `record`, which was read from there, unless that is NULL.
 */
void opd_domain_restart(struct opd_domain *domain, struct op_record *record);
void opd_domain_unload(struct opd_domain *domain);
bool opd_domain_is(const struct opd_domain *domain, const struct op_domain_identity *identity);
/* Whether it has a directory, or will have at the next flush. */
bool opd_domain_wants_directory(const struct opd_domain *domain);
/* Opens the domain's directory, choosing and making it if need be. */
struct op_error *opd_domain_open(struct opd_domain *domain, struct opd_folder *ret);
struct op_error *opd_domain_write_record(struct opd_domain *domain);
/* How many more bytes it may take. */
uint64_t opd_domain_disk_left(const struct opd_domain *domain);
/* For samples that are among the taken already. */
void opd_domain_count_lost(struct opd_domain *domain, enum op_loss cause, uint64_t samples,
			   uint64_t time_ns);

/* flush.c: writes the pending samples, or counts them as lost. */
struct op_error *opd_domain_flush(struct opd_domain *domain);
/* The same for a domain in use, between the store's flushes.  The next of those returns any error.
 */
void opd_domain_flush_early(struct opd_domain *domain);
/* Writes only its new symbols.  If that fails, the next flush tries again. */
void opd_domain_flush_names(struct opd_domain *domain);

/* open.c: carries on in whatever samples/current is now, without the guests that are gone. */
struct op_error *opd_store_open(struct opd_store *store);
/* Does that if somebody has deleted, moved or replaced the session, or any domain's files. */
struct op_error *opd_store_follow(struct opd_store *store);
/* The same, for a write to one domain's. */
struct op_error *opd_domain_follow(struct opd_domain *domain);
struct op_error *opd_domain_load(struct opd_domain *domain);

/* upkeep.c: starts whatever is due, and takes in what is done.  It never waits. */
void opd_upkeep_tend(struct opd_store *store);
/* Unlike opd_store_await_upkeep(), this holds up the loop. */
void opd_upkeep_wait(struct opd_store *store);
/* Brings the sample files up to date, for a time in which nothing is sampled. */
struct op_error *opd_upkeep_catch_up(struct opd_store *store);

/*
 * The same for a user who asked: failures are tried again, and the loop runs meanwhile.  This comes
 * after opd_store_await_upkeep().
 */
struct opd_upkeep *opd_export_plan(struct opd_store *store);
/* For a session that the store is leaving.  `disk` learns which files are to be synced. */
void opd_export_detach(struct opd_upkeep *export, struct opd_disk *disk);
struct op_error *opd_export_run(struct opd_store *store, struct opd_upkeep *export);
/* Has a thread do the work, and runs the loop meanwhile so that no source overflows. */
void opd_store_off_loop(struct opd_store *store, void (*work)(void *context), void *context);
