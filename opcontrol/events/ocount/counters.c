/* Opening and reading the counters. */
#include <errno.h>
#include <sys/resource.h>

#include "libutil/clock.h"
#include "libutil/program.h"
#include "opcontrol/events/ocount/ocount.h"

static bool is_one_mode(const struct op_event_info *event)
{
	return event->kernel != event->user;
}

static bool needs_ticks(const struct ocount_run *run)
{
	op_vector_each(event, run->plan) {
		if (event->info.is_time &&
		    (is_one_mode(&event->info) || ocount_counts_cpus(run->options)))
			return true;
	}
	return false;
}

static int open_counter(const struct ocount_options *options, const struct op_planned_event *event,
			struct perf_event_attr attr, int id)
{
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (options->verbose)
		op_warn("%s on %s %d: type %u, config %#llx", event->info.name,
			ocount_counts_cpus(options) ? "CPU" : "task", id, attr.type, attr.config);
	if (ocount_counts_cpus(options))
		return op_perf_event_open(&attr, -1, id, -1);

	if (event->info.is_time)
		attr.config = PERF_COUNT_SW_TASK_CLOCK;
	attr.inherit = options->mode != OCOUNT_THREADS;
	attr.disabled = attr.enable_on_exec = options->mode == OCOUNT_COMMAND;
	return op_perf_event_open(&attr, id, -1, -1);
}

static struct op_error *open_target(const struct ocount_run *run, struct ocount_target *target)
{
	bool on_cpu = ocount_counts_cpus(run->options);

	if (needs_ticks(run))
		ocount_ticks_read(run->options->mode, target->id, &target->ticks);
	op_vector_each(event, run->plan) {
		op_vector_each(counter, &event->counters) {
			if (on_cpu && !op_cpu_list_has(counter->cpus, target->id))
				continue;

			int fd = open_counter(run->options, event, counter->attr, target->id);

			if (fd < 0)
				return op_perf_event_error(&event->info, on_cpu);
			op_vector_push(&target->counters,
				       (struct ocount_counter){
					       .fd = fd, .event = event - run->plan->items });
		}
	}
	return NULL;
}

struct op_error *ocount_open(const struct ocount_run *run)
{
	struct rlimit files;
	bool any = false;

	/* Each thread takes a descriptor for each event. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	op_vector_each(target, run->targets) {
		target->readings = op_calloc(run->plan->count, sizeof(*target->readings));

		op_auto(error) struct op_error *err = open_target(run, target);

		/* A thread may have ended since it was listed. */
		if (err && err->code != ESRCH)
			return op_error_context(op_take(err), "%s %d",
						ocount_counts_cpus(run->options) ? "CPU" : "task",
						target->id);
		any |= !err;
	}
	return any ? NULL : op_error_new("nothing to count: those tasks have ended");
}

/* Turns a clock's reading into CPU time in the event's modes. */
static void apportion(struct ocount_reading *reading, const struct op_event_info *event,
		      const struct ocount_ticks *spent)
{
	uint64_t busy = spent->user + spent->kernel;
	uint64_t idle_ns = spent->idle * (OP_SECOND / sysconf(_SC_CLK_TCK));

	reading->count -= OP_MIN(reading->count, idle_ns);
	if (!is_one_mode(event))
		return;
	if (busy)
		reading->count =
			(double)reading->count * (event->user ? spent->user : spent->kernel) / busy;
	else if (reading->count)
		reading->count = reading->running = 0;
}

static void apportion_times(const struct ocount_run *run, struct ocount_target *target)
{
	const struct ocount_ticks before = target->ticks;

	ocount_ticks_read(run->options->mode, target->id, &target->ticks);

	/* The idle figure can step back, since time waiting for I/O is a guess. */
	struct ocount_ticks spent = { target->ticks.user - before.user,
				      target->ticks.kernel - before.kernel,
				      target->ticks.idle -
					      OP_MIN(target->ticks.idle, before.idle) };

	for (size_t i = 0; i < run->plan->count; i++) {
		if (run->plan->items[i].info.is_time)
			apportion(&target->readings[i], &run->plan->items[i].info, &spent);
	}
}

struct op_error *ocount_read(const struct ocount_run *run)
{
	op_vector_each(target, run->targets) {
		memset(target->readings, 0, run->plan->count * sizeof(*target->readings));
		op_vector_each(counter, &target->counters) {
			struct ocount_reading now, *sum = &target->readings[counter->event];

			if (read(counter->fd, &now, sizeof(now)) != sizeof(now))
				return op_error_errno("cannot read the counter of %s",
						      run->plan->items[counter->event].info.name);
			/* On a hybrid CPU a task's counters are all wanted, and take turns to run.
			 */
			sum->enabled = OP_MAX(sum->enabled, now.enabled - counter->last.enabled);
			sum->running += now.running - counter->last.running;
			sum->count += now.count - counter->last.count;
			counter->last = now;
		}
		if (needs_ticks(run))
			apportion_times(run, target);
	}
	return NULL;
}
