/* What the files of the perf_event source share. */
#pragma once

#include "daemon/host/kernel.h"
#include "daemon/local/account.h"
#include "daemon/local/dom0.h"
#include "daemon/local/process.h"
#include "daemon/local/ring.h"
#include "daemon/local/waits.h"
#include "daemon/source.h"

/*
 * By how much a CPU's timer has a shorter period than was asked; the surplus samples are skipped.
 * Else it would keep step with the scheduler's tick, and always miss what follows that; and with
 * the timers of other CPUs and recorders, and always find threads held up by their interrupts.
 */
static inline uint64_t opd_timer_drift(uint64_t period_ns, uint64_t seed, unsigned cpu,
				       unsigned event)
{
	/* Multiples of the golden ratio keep far apart. */
	double part = (double)(seed + (cpu + event * 4099) * OP_HASH_FACTOR) / 0x1p64;

	return (uint64_t)((double)period_ns * (0.005 + 0.011 * part));
}

/* One descriptor: on a CPU, for the whole machine or for one thread and its descendants. */
struct opd_counter {
	struct opd_stream *stream;
	int fd;
	struct opd_watch *watch;
};

/*
 * The records of one event on one CPU.  Each CPU also has a stream with no event, for news of
 * processes, so that a flood of samples cannot cost us the mappings.
 */
struct opd_stream {
	struct opd_perf *perf;
	unsigned cpu;
	const struct op_planned_event *event; /* NULL for news */
	unsigned event_index, event_number; /* in the plan, and in the store */
	struct perf_event_attr attr;
	OP_VECTOR(struct opd_counter *) counters; /* all write to the first one's ring */
	struct opd_ring ring;

	const struct perf_event_header *next; /* during a merge */
	uint64_t next_ns;
	uint64_t lost_told, lost_counted; /* totals: by the kernel's records, and in the store */
	uint64_t throttled_ns, unthrottled_ns, samples_since_unthrottled;
	uint64_t drift_ns, ahead_ns; /* of a timer: in each period, and since the last skip */
	double throttled_samples; /* the fraction that is not yet counted */
};

struct opd_perf {
	struct opd_source source;
	const struct opd_context *context;
	struct opd_domain *domain;
	struct opd_processes processes;
	struct opd_kernel *kernel;
	struct opd_dom0 *dom0; /* in dom0 */
	unsigned event_numbers[OP_MAX_EVENTS];

	OP_VECTOR(struct opd_stream *) streams;
	unsigned shortcomings; /* how many of the newer perf_event features this kernel lacks */
	bool sampling;
	bool news_was_lost;
	/* The events follow the target's threads.  Else they are the CPUs', and see all that runs.
	 */
	bool per_task;
	struct opd_local_account account;
	struct op_intmap idle_addresses; /* to what an address says of the idle task, plus 1 */

	struct opd_waits *waits; /* while they are recorded */
	struct opd_watch *waits_timer;

	struct opd_watch *chores; /* a timer */
	bool news_rests; /* until the chores */
	bool unread; /* the chores are to read the rings */
	bool target_was_dropped;
	OP_VECTOR(unsigned) new_cpus;
	int hotplug;
	struct opd_watch *hotplug_watch;
};

static inline bool opd_perf_follows(const struct opd_perf *perf, uint32_t pid)
{
	return !perf->context->target_pid || perf->per_task ||
	       op_intmap_find(&perf->processes.by_pid, pid);
}

/* streams.c.  Whether a target is better sampled by timers of the CPUs, and that is allowed. */
bool opd_streams_suit_cpus(const struct opd_perf *perf);
/* On a machine with so many CPUs. */
size_t opd_stream_ring_size(const struct opd_stream *stream, unsigned cpus);
/* Opens a CPU's streams, disabled; one that is off line gets none. */
struct op_error *opd_streams_open(struct opd_perf *perf, unsigned cpu, opd_handler *on_ready);
/* For one CPU, or for OP_ALL. */
void opd_streams_close(struct opd_perf *perf, unsigned cpu);
void opd_streams_enable(struct opd_perf *perf, bool news, bool enable);

/* merge.c.  Handles the records that have been written so far, in the order of their times. */
void opd_perf_read(struct opd_perf *perf);

/* news.c */
void opd_perf_news(struct opd_perf *perf, const struct perf_event_header *record, uint64_t time_ns);
/* The kernel has taken a process's events away: says so if that is for its privileges. */
void opd_perf_explain_end(struct opd_perf *perf, uint32_t pid);

/* sample.c */
void opd_perf_sample(struct opd_stream *stream, const struct perf_event_header *record);
