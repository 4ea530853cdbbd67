/* The parts of ocount, which counts events instead of sampling them. */
#pragma once

#include "libop/event/plan.h"

enum ocount_mode { OCOUNT_COMMAND, OCOUNT_PROCESSES, OCOUNT_THREADS, OCOUNT_CPUS, OCOUNT_SYSTEM };

struct ocount_options {
	enum ocount_mode mode;
	char *list; /* the ids or CPUs that the mode was given */
	struct op_strings command; /* ends with NULL */
	struct op_strings events;
	char *output;
	uint64_t interval_ms, intervals; /* 0: no intervals, and no limit on them */
	bool separate, brief, verbose;
	bool done; /* the help or the version was all that was asked for */
};

/* Deinit the result either way. */
struct op_error *ocount_options_parse(int argc, const char **argv, struct ocount_options *ret);
void ocount_options_deinit(struct ocount_options *options);
#define op_cleanup_ocount_options ocount_options_deinit

static inline bool ocount_counts_cpus(const struct ocount_options *options)
{
	return options->mode == OCOUNT_CPUS || options->mode == OCOUNT_SYSTEM;
}

/* CPU time by the scheduler's account, in clock ticks. */
struct ocount_ticks {
	uint64_t user, kernel, idle;
};

/* False if the task or CPU is gone. */
bool ocount_ticks_read(enum ocount_mode mode, int id, struct ocount_ticks *ret);

/* As perf_event gives it: nanoseconds for which the counter was wanted, and had a register. */
struct ocount_reading {
	uint64_t count, enabled, running;
};

struct ocount_counter {
	int fd;
	size_t event; /* in the plan */
	struct ocount_reading last;
};

/* A thread or a CPU. */
struct ocount_target {
	int id;
	OP_VECTOR(struct ocount_counter) counters;
	struct ocount_ticks ticks; /* at the last reading */
	struct ocount_reading *readings; /* for each event, in the last interval */
};

struct ocount_targets {
	struct ocount_target *items;
	size_t count;
	size_t capacity;
};

/* Lists, in order and once each, what a mode other than the command's names. */
struct op_error *ocount_targets_find(const struct ocount_options *options,
				     struct ocount_targets *targets);
void ocount_targets_deinit(struct ocount_targets *targets);
#define op_cleanup_ocount_targets ocount_targets_deinit

struct ocount_run {
	const struct ocount_options *options;
	const struct op_event_plan *plan;
	struct ocount_targets *targets;
	const char *program; /* of the command, or NULL */
	FILE *out;
};

/* Starts counting: at once, or for a command when it runs its program. */
struct op_error *ocount_open(const struct ocount_run *run);
/* Ends an interval, and fills each target's readings. */
struct op_error *ocount_read(const struct ocount_run *run);
void ocount_print(const struct ocount_run *run, uint64_t elapsed_ns);
