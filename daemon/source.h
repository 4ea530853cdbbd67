/* A source of samples.  Nothing after it knows which kind it was. */
#pragma once

#include "daemon/loop.h"
#include "daemon/store/store.h"
#include "libop/event/plan.h"
#include "libop/setup/setup.h"

/* What the daemon lends its sources.  All of it outlives them. */
struct opd_context {
	struct opd_loop *loop;
	struct opd_store *store;
	const struct op_setup *setup;
	/* Empty if the legacy driver does the sampling.  Passive guests use the first event. */
	const struct op_event_plan *plan;
	pid_t target_pid; /* operf: this process and its descendants.  0 is the whole machine */
	bool target_awaits_exec; /* it is yet to run its command; sampling begins when it does */
};

/* The first member of each source's own state. */
struct opd_source {
	const struct opd_source_ops *ops;
};

/*
 * Whatever a source says with op_warn() during one of these calls reaches the user who ran the
 * command; at other times it goes to the log.  Those marked optional may be NULL.
 */
struct opd_source_ops {
	const char *name;
	/*
	 * Gets ready, with sampling off.  Stores NULL if it has nothing to do on this machine;
	 * fails, with the remedy, if the setup needs what the machine lacks.
	 */
	struct op_error *(*create)(const struct opd_context *context, struct opd_source **ret);
	struct op_error *(*start)(struct opd_source *source);
	/* Turns sampling off.  A drain follows. */
	void (*stop)(struct opd_source *source);
	/* Returns once every sample taken so far is in the store, or names whoever is late. */
	void (*drain)(struct opd_source *source);
	/* Optional.  Called for the regular flush in place of `drain`; it hardly waits. */
	void (*tick)(struct opd_source *source);
	/*
	 * Optional.  After a drain, and just before a reset or a save: hands over what has come in
	 * since, along with the CPU time that it stands for.
	 */
	void (*top_up)(struct opd_source *source);
	/* Optional.  The session was reset or saved. */
	void (*session_changed)(struct opd_source *source, bool reset);
	/* Optional.  The setup's domain lists or images changed. */
	struct op_error *(*domains_changed)(struct opd_source *source);
	/* Optional.  Appends lines for `opcontrol --check`: what works here, and what would help.
	 */
	void (*check)(const struct opd_context *context, struct op_buffer *report);
	void (*destroy)(struct opd_source *source);
};

extern const struct opd_source_ops opd_perf_source;
extern const struct opd_source_ops opd_legacy_source;
extern const struct opd_source_ops opd_passive_source;
extern const struct opd_source_ops opd_active_source;
