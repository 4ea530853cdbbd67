/* The table of counts, and its brief form. */
#include <inttypes.h>

#include "libutil/clock.h"
#include "libutil/text.h"
#include "opcontrol/events/ocount/ocount.h"

#define COLUMN_WIDTH 25
#define ID_WIDTH 10
#define NAME_GAP 7

static char *label_of(const struct op_planned_event *event)
{
	const struct op_event_info *info = &event->info;

	if (event->modes_given || info->kernel != info->user)
		return op_format("%s:0x%" PRIx64 ":%d:%d", info->name, info->unit_mask,
				 info->kernel, info->user);
	if (event->mask_given)
		return op_format("%s:0x%" PRIx64, info->name, info->unit_mask);
	return op_format("%s", info->name);
}

static int label_width(const struct op_event_plan *plan)
{
	size_t width = COLUMN_WIDTH;

	op_vector_each(event, plan) {
		op_auto(free) char *label = label_of(event);

		width = OP_MAX(width, strlen(label) + NAME_GAP);
	}
	return (int)width;
}

static char *with_commas(uint64_t number)
{
	if (number < 1000)
		return op_format("%" PRIu64, number);

	op_auto(free) char *thousands = with_commas(number / 1000);

	return op_format("%s,%03" PRIu64, thousands, number % 1000);
}

/* An event's reading over `count` targets. */
static struct ocount_reading total_of(const struct ocount_target *targets, size_t count,
				      size_t event)
{
	struct ocount_reading total = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct ocount_reading *reading = &targets[i].readings[event];

		total.count += reading->count;
		total.enabled += reading->enabled;
		total.running += reading->running;
	}
	return total;
}

/* A hair under the whole is the time between reading two counters, and not worth an estimate. */
static double share_counted(const struct ocount_reading *reading)
{
	double share = reading->enabled ? (double)reading->running / reading->enabled : 1;

	return share > 0.99995 ? 1 : share;
}

static void print_row(const struct ocount_run *run, const struct ocount_target *targets,
		      size_t count, size_t event)
{
	struct ocount_reading total = total_of(targets, count, event);
	double share = share_counted(&total);
	uint64_t estimate = share > 0 && share < 1 ? (uint64_t)(total.count / share) : total.count;
	op_auto(free) char *label = label_of(&run->plan->items[event]);
	op_auto(free) char *figure = with_commas(estimate);

	if (run->options->brief) {
		if (run->options->separate)
			fprintf(run->out, "%d,", targets->id);
		fprintf(run->out, "%s,%" PRIu64 ",%.2f\n", label, estimate, 100 * share);
		return;
	}
	fprintf(run->out, "\t%-*s", label_width(run->plan), label);
	if (run->options->separate)
		fprintf(run->out, "%-*d", ID_WIDTH, targets->id);
	fprintf(run->out, "%-*s ", COLUMN_WIDTH - 1, figure);
	if (share > 0)
		fprintf(run->out, "%.2f\n", 100 * share);
	else
		fputs("Event not counted\n", run->out);
}

static void print_heading(const struct ocount_run *run)
{
	static const char *const subjects[] = {
		[OCOUNT_PROCESSES] = "the specified process(es)",
		[OCOUNT_THREADS] = "the specified thread(s)",
		[OCOUNT_CPUS] = "the specified CPU(s)",
		[OCOUNT_SYSTEM] = "the whole system",
	};
	op_auto(free) char *subject = op_printable(run->program ?: subjects[run->options->mode]);
	bool scaled = false;

	for (size_t event = 0; event < run->plan->count; event++) {
		struct ocount_reading total =
			total_of(run->targets->items, run->targets->count, event);

		scaled |= share_counted(&total) < 1;
	}
	fprintf(run->out, "Event counts (%s) for %s:\n", scaled ? "scaled" : "actual", subject);
	fprintf(run->out, "\t%-*s", label_width(run->plan), "Event");
	if (run->options->separate)
		fprintf(run->out, "%-*s", ID_WIDTH,
			ocount_counts_cpus(run->options) ? "CPU" : "Task ID");
	fprintf(run->out, "%-*s%% time counted\n", COLUMN_WIDTH, "Count");
}

static void print_time(const struct ocount_run *run)
{
	uint64_t tenths = op_clock_ns(CLOCK_REALTIME) / (OP_SECOND / 10);

	fprintf(run->out, "%s%" PRIu64,
		run->options->brief ? "timestamp," : "Current time (seconds since epoch): ",
		tenths / 10);
	if (run->options->interval_ms % 1000)
		fprintf(run->out, ".%" PRIu64, tenths % 10);
	fputc('\n', run->out);
}

void ocount_print(const struct ocount_run *run, uint64_t elapsed_ns)
{
	size_t together = run->options->separate ? 1 : run->targets->count;

	fputc('\n', run->out);
	if (run->options->interval_ms)
		print_time(run);
	else if (!run->options->brief)
		fprintf(run->out, "Events were actively counted for %" PRIu64 " nanoseconds.\n",
			elapsed_ns);
	if (!run->options->brief)
		print_heading(run);
	for (size_t first = 0; first < run->targets->count; first += together) {
		for (size_t event = 0; event < run->plan->count; event++)
			print_row(run, &run->targets->items[first], together, event);
	}
}
