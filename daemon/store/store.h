/*
 * The end of the recording pipeline: counts samples in memory and writes them to the session.
 * Domains, images and event numbers stay valid when the session is reset or saved.
 */
#pragma once

#include "libop/limits.h"
#include "libop/session/journal.h"
#include "libop/setup/setup.h"

struct opd_loop;
struct opd_store;
struct opd_domain; /* one boot of one domain */
struct opd_image;

/* The flags that a source may give a frame.  The caller of one that is cut is not the next frame.
 */
enum opd_frame_flags {
	OPD_FRAME_RETURN = OP_FRAME_RETURN,
	OPD_FRAME_CUT = OP_FRAME_CUT,
	OPD_FRAME_VERBATIM = OP_FRAME_VERBATIM,
};

struct opd_frame {
	struct opd_image *image; /* never NULL */
	uint64_t offset; /* as its image's role says */
	uint32_t flags;
};

/* A sample that has been placed.  The store applies --separate and --image. */
struct opd_sample {
	unsigned event; /* from opd_domain_event() */
	uint64_t time_ns; /* by this machine's op_now_ns(); 0 is now.  It may lie in the past */
	uint32_t cpu, tgid, tid; /* whatever --separate says; OP_ALL where not known */
	/* What the process was started as, and what the thread is called; NULL where not known. */
	const char *process, *thread;
	struct opd_image *app; /* the task's program, an OP_IMAGE_TASK, or NULL */
	const struct opd_frame *frames; /* the sampled address, then its callers */
	unsigned depth; /* 1 to OP_MAX_DEPTH */
	uint64_t weight; /* how many samples this is; for a wait, how many microseconds */
	uint32_t looks; /* how many looks a polled weight rests on: its margin follows.  Else 0 */
	enum op_wait_reason reason; /* OP_WAIT_NONE, unless the event is WAIT */
};

/*
 * `session_dir` stays the caller's, and `setup` must outlive the store.  Samples that are in the
 * session already are added to, or else saved aside, aloud.  `reader` is as for
 * op_session_open_current().
 */
struct op_error *opd_store_create(int session_dir, const struct op_setup *setup, uid_t reader,
				  struct opd_store **ret);
void opd_store_destroy(struct opd_store *store);

/* Without a loop there is no helper, and opd_image_set_file() does nothing. */
void opd_store_set_loop(struct opd_store *store, struct opd_loop *loop);
/* Runs the loop, for a bounded time, until the functions that were hit so far have their names. */
void opd_store_await_names(struct opd_store *store);
/* Runs the loop until the thread that writes sample files and merges slices is done. */
void opd_store_await_upkeep(struct opd_store *store);

/* For a session that only optop will read. */
void opd_store_omit_sample_files(struct opd_store *store);
/* Says whether sampling is on, for the record's times and its `unfinished` mark. */
void opd_store_set_sampling(struct opd_store *store, bool sampling);
/* Admits one more reader to the session. */
struct op_error *opd_store_admit(struct opd_store *store, uid_t reader);

/*
 * Appends to the journals.  What cannot be written is counted as lost, and is an error.  OProfile's
 * sample files follow once a minute, or at once while sampling is off.
 */
struct op_error *opd_store_flush(struct opd_store *store);
/* A flush that also brings OProfile's sample files up to date, and survives a power cut.  It runs
 * the loop meanwhile, as does a save. */
struct op_error *opd_store_sync(struct opd_store *store);
/* Forgets every count, and empties the session. */
struct op_error *opd_store_reset(struct opd_store *store);
/* Flushes, renames the session, and carries on in a new one.  It waits for the old one's names. */
struct op_error *opd_store_save(struct opd_store *store, const char *name);
/* Calls `visit` with the record of each domain in the session, the local one first. */
void opd_store_each_record(struct opd_store *store,
			   void (*visit)(void *context, const struct op_record *record),
			   void *context);

/* This machine, or dom0. */
struct opd_domain *opd_store_local(struct opd_store *store);
/*
 * Finds or adds a guest, and takes a reference.  It has a directory once its mode is passive or
 * active.  A known guest takes the identity's name, type and mode, except that those two modes
 * yield to no other and the unprofiled mode replaces none.
 */
struct opd_domain *opd_store_guest(struct opd_store *store,
				   const struct op_domain_identity *identity);
/* Drops a reference to a guest, after those to its images.  Its samples are kept. */
void opd_domain_put(struct opd_domain *domain);

/* Sets the name of the source that the record shows. */
void opd_domain_set_source(struct opd_domain *domain, const char *source);
/* Finds or adds an event.  Fails past 4 * OP_MAX_EVENTS, or for a name that cannot be a file's. */
struct op_error *opd_domain_event(struct opd_domain *domain, const struct op_event_info *event,
				  unsigned *ret);
/*
 * The event WAIT, for threads that are not running.  Its samples are not among the taken, and have
 * no sample files.  Each counts at its `time_ns` alone, so give a long wait in parts.
 */
unsigned opd_domain_wait_event(struct opd_domain *domain);
const struct op_event_info *opd_domain_event_info(const struct opd_domain *domain, unsigned event);
/* The setup's separation and depth, which a guest's domain shares. */
const struct op_setup *opd_domain_setup(const struct opd_domain *domain);

/*
 * Counts a sample as taken; nothing of `sample` is kept.  A stack deeper than --callgraph is cut.
 * One that starts with a return address is the tail of another's: only its arcs are counted.
 */
void opd_domain_add(struct opd_domain *domain, const struct opd_sample *sample);
/* Counts samples as taken and lost, now or at a time. */
void opd_domain_lose(struct opd_domain *domain, enum op_loss cause, uint64_t samples);
void opd_domain_lose_at(struct opd_domain *domain, enum op_loss cause, uint64_t samples,
			uint64_t time_ns);
/* Figures that are added to are also kept by time: now, or spread evenly over a span. */
void opd_domain_add_figure(struct opd_domain *domain, enum op_figure figure, uint64_t amount);
void opd_domain_spread_figure(struct opd_domain *domain, enum op_figure figure, uint64_t amount,
			      uint64_t from_ns, uint64_t to_ns);
void opd_domain_set_figure(struct opd_domain *domain, enum op_figure figure, uint64_t value);
/* The CPU time that writing its journal and sample files has taken since this was last called. */
uint64_t opd_domain_take_cpu_ns(struct opd_domain *domain);
/*
 * Warns once, now, and in every report of this domain; the text says which domain.  The note is
 * repeated after a reset or a save, so it should describe a state, not an incident.
 */
void opd_domain_note(struct opd_domain *domain, const char *format, ...) OP_PRINTF(2, 3);
/* Withdraws the notes that start so. */
void opd_domain_retract(struct opd_domain *domain, const char *prefix);

/*
 * Finds or adds an image, and takes a reference.  Names are cut to OP_MAX_NAME.  Past the domain's
 * limit on memory this gives its unknown image of that mode, so it never fails.
 */
struct opd_image *opd_domain_image(struct opd_domain *domain, const struct op_image_info *info);
/* The image for addresses that cannot be placed.  It lasts as long as the domain. */
struct opd_image *opd_domain_unknown(struct opd_domain *domain, bool kernel);
struct opd_image *opd_image_get(struct opd_image *image);
/* Safe for NULL. */
void opd_image_put(struct opd_image *image);
const struct op_image_info *opd_image_info(const struct opd_image *image);

/* Keeps a symbol in the session, for samples both past and to come.  Repeats are ignored, but a
 * name replaces mere bounds. */
void opd_image_add_symbol(struct opd_image *image, const struct op_symbol *symbol);
/*
 * The same for generated code, whose addresses are used again: from `since_ns` on it replaces the
 * symbols that it overlaps.  Add it before the samples of that time.  An earlier sample keeps the
 * name that held then or, if none did, takes the first that its address is given.
 */
void opd_image_add_symbol_since(struct opd_image *image, const struct op_symbol *symbol,
				uint64_t since_ns);
/*
 * Hands over a descriptor of a local image's file, open for reading.  A helper without privileges
 * reads from it the names of the functions that are hit, and the session keeps them.
 */
void opd_image_set_file(struct opd_image *image, int fd);
/* False again once nothing refers to the image and its names are kept. */
bool opd_image_has_file(const struct opd_image *image);

/* Names an image's addresses on demand, so that only symbols that were hit are kept. */
struct opd_namer {
	/* Called during a flush.  The name need last only until the next call. */
	bool (*find)(struct opd_namer *namer, uint64_t offset, struct op_symbol *ret);
	void (*destroy)(struct opd_namer *namer);
};

/* The image owns the namer from now on, and destroys any that it had. */
void opd_image_set_namer(struct opd_image *image, struct opd_namer *namer);
/* The symbol at `offset`, among those kept or from the namer; good until the image's next call. */
const struct op_symbol *opd_image_symbol(struct opd_image *image, uint64_t offset);

/*
 * Sees a domain's samples at each flush, with their times, and before --separate has chosen their
 * files.  Offsets in generated code are those that opd_image_symbol() takes.
 */
struct opd_tap {
	void (*sample)(struct opd_tap *tap, const struct opd_sample *sample);
	void (*loss)(struct opd_tap *tap, enum op_loss cause, uint64_t samples); /* optional */
	/* Optional.  The session has gained a symbol, perhaps long after the samples in it. */
	void (*symbol)(struct opd_tap *tap, struct opd_image *image,
		       const struct op_symbol *symbol);
};

/* A domain has one tap, or none (NULL). */
void opd_domain_set_tap(struct opd_domain *domain, struct opd_tap *tap);
