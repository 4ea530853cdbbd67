#include "libop/event/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>

#include "libop/event/encode.h"
#include "libutil/clock.h"
#include "libutil/program.h"

#define SHORTEST_STAND_IN OP_MILLISECOND
#define USUAL_MHZ 2000.0 /* where the kernel does not say */

struct planner {
	const struct op_event_request *request;
	struct op_catalog catalog;
	struct op_event_plan plan;
	OP_VECTOR(int) trials; /* held open, so that the events are seen to fit together */
	int cpu; /* where they run */
	bool said_user_only;
};

static void planner_deinit(struct planner *planner)
{
	op_vector_each(fd, &planner->trials)
		close(*fd);
	op_vector_deinit(&planner->trials);
	op_event_plan_deinit(&planner->plan);
	op_catalog_deinit(&planner->catalog);
}
#define op_cleanup_planner planner_deinit

void op_event_plan_deinit(struct op_event_plan *plan)
{
	op_vector_each(event, plan) {
		op_event_info_deinit(&event->info);
		op_vector_each(counter, &event->counters)
			free(counter->cpus);
		op_vector_deinit(&event->counters);
	}
	op_vector_deinit(plan);
}

/* To three digits, so that a clock speed calibrated afresh at each boot gives the same name. */
static uint64_t period_of_cycles(uint64_t cycles)
{
	double ns = (double)cycles * 1000 / (op_cpu_mhz() ?: USUAL_MHZ);
	uint64_t unit = 1;

	ns = OP_MIN(OP_MAX(ns, (double)SHORTEST_STAND_IN), 4.0 * OP_SECOND);
	while (ns / (double)unit >= 1000)
		unit *= 10;
	return (uint64_t)(ns / (double)unit + 0.5) * unit;
}

/* Turns a choice of cycles into one of the timer, and says so. */
static struct op_error *stand_in(struct planner *planner, struct op_event_choice *choice)
{
	op_auto(vector) struct op_event_choices timer = { 0 };
	op_auto(free) char *spec = op_format(OP_TIMER_NAME ":%" PRIu64 ":0:%d:%d",
					     period_of_cycles(choice->count), choice->kernel,
					     choice->user);
	op_auto(error) struct op_error *why =
		planner->catalog.pmu == OP_PMU_PRESENT ?
			op_error_new(
				"guests are sampled by time, and every domain needs the same unit") :
			op_pmu_explain(planner->catalog.pmu);

	op_try(op_catalog_choose_one(&planner->catalog, spec, 0, &timer));
	op_warn("%s, so the timer stands in for %s:%" PRIu64 " as " OP_TIMER_NAME ":%" PRIu64,
		why->message, choice->name, choice->count, timer.items->count);
	*choice = *timer.items;
	return NULL;
}

static void set_modes(struct op_planned_event *event, bool counting)
{
	/* A clock counts both modes whatever it is told, and this way any user may open it. */
	bool kernel = event->info.kernel && !(counting && event->info.is_time);

	op_vector_each(counter, &event->counters) {
		counter->attr.exclude_kernel = !event->filter_modes && !kernel;
		counter->attr.exclude_hv = counter->attr.exclude_kernel;
		counter->attr.exclude_user = !event->filter_modes && !event->info.user;
	}
}

/* Opens each of the event's counters.  Returns 0 or the errno. */
static int open_trials(struct planner *planner, struct op_planned_event *event)
{
	set_modes(event, planner->request->counting);
	op_vector_each(counter, &event->counters) {
		int fd = op_trial_open(counter, planner->cpu);
		uint64_t count;

		if (fd < 0)
			return errno;

		/* Counts are scaled if they must share a register, but samples cannot be. */
		bool placed = planner->request->counting || op_trial_read(fd, &count);

		op_vector_push(&planner->trials, fd);
		if (!placed)
			return EBUSY;
	}
	return 0;
}

static struct op_error *try_event(struct planner *planner, struct op_planned_event *event)
{
	struct op_event_info *info = &event->info;
	int code = open_trials(planner, event);

	if ((code == EACCES || code == EPERM) && info->kernel && info->user) {
		errno = code;

		op_auto(error) struct op_error *denial = op_perf_event_error(info, false);

		info->kernel = false;
		code = open_trials(planner, event);
		if (!code && !planner->said_user_only)
			op_warn("kernel mode is left out; to include it, %s", denial->remedy);
		planner->said_user_only = true;
	}
	if ((code == EINVAL || code == EOPNOTSUPP) && !(info->kernel && info->user)) {
		event->filter_modes = true;
		code = open_trials(planner, event);
		if (!code && planner->request->counting)
			return op_error_remedy(
				op_error_new("this CPU cannot count %s in one mode alone",
					     info->name),
				"leave out the event's kernel and user parts");
	}
	errno = code;
	return code ? op_perf_event_error(info, false) : NULL;
}

static struct op_planned_event *find_timer(struct op_event_plan *plan, uint64_t period_ns)
{
	op_vector_each(event, plan) {
		if (event->info.is_time && (!period_ns || event->info.count == period_ns))
			return event;
	}
	return NULL;
}

static struct op_error *add_event(struct planner *planner, struct op_event_choice choice,
				  bool by_time)
{
	const char *asked_as = NULL;

	if (by_time && op_choice_is_cycles(&planner->catalog, &choice)) {
		asked_as = choice.name;
		op_try(stand_in(planner, &choice));
	}
	if (!planner->request->counting && op_choice_is_timer(&choice) &&
	    find_timer(&planner->plan, choice.count))
		return op_error_remedy(op_error_new("All events must be distinct."),
				       "two of them come to " OP_TIMER_NAME ":%" PRIu64
				       " here; leave one out",
				       choice.count);

	struct op_planned_event *event = op_vector_add(&planner->plan);

	op_choice_describe(&planner->catalog, &choice, &event->info);
	event->info.asked_as = op_strdup(asked_as);
	event->mask_given = choice.mask_given;
	event->modes_given = choice.modes_given;
	op_try(op_choice_encode(&planner->catalog, &choice, event));
	op_vector_each(counter, &event->counters) {
		counter->attr.sample_period = planner->request->counting ? 0 : choice.count;
		counter->attr.exclude_idle = event->info.is_time;
	}
	return try_event(planner, event);
}

/* Passive guests take the first event, which must be time; any others are this domain's alone. */
static struct op_error *put_timer_first(struct op_event_plan *plan)
{
	struct op_planned_event *timer = find_timer(plan, 0);

	if (!timer)
		return op_error_remedy(
			op_error_new(
				"cannot sample %s in passive domains: without xenoprof they are sampled by time",
				plan->items->info.name),
			"add --event=" OP_TIMER_NAME
			":1000000 for them, or run opcontrol in each guest "
			"and list it in --active-domains");

	struct op_planned_event moved = *timer;

	memmove(plan->items + 1, plan->items, (timer - plan->items) * sizeof(moved));
	plan->items[0] = moved;
	for (size_t i = 1; i < plan->count; i++)
		op_warn("passive domains are sampled by time alone, not by %s:%" PRIu64,
			plan->items[i].info.name, plan->items[i].info.count);
	return NULL;
}

static struct op_error *choose(struct planner *planner, struct op_event_choices *choices)
{
	const struct op_event_request *request = planner->request;
	unsigned flags = (request->counting ? OP_CHOOSE_NO_COUNT : 0) |
			 (request->callgraph ? OP_CHOOSE_CALLGRAPH : 0);

	if (request->specs)
		op_try(op_catalog_choose(&planner->catalog, request->specs, flags, choices));
	if (choices->count)
		return NULL;
	return op_catalog_choose_one(&planner->catalog,
				     request->guests_by_time ? OP_TIMER_SPEC : "default", flags,
				     choices);
}

struct op_error *op_event_plan_make(const struct op_event_request *request,
				    struct op_event_plan *ret)
{
	op_auto(planner) struct planner planner = { .request = request, .cpu = sched_getcpu() };
	op_auto(vector) struct op_event_choices choices = { 0 };
	bool guests_need_timer = request->guests_by_time;

	op_try(op_catalog_open(request->counting ? OP_FOR_COUNTING : OP_FOR_SAMPLING, NULL,
			       &planner.catalog));
	op_try(choose(&planner, &choices));
	op_vector_each(choice, &choices)
		guests_need_timer &= !op_choice_is_timer(choice);
	op_vector_each(choice, &choices) {
		op_try(add_event(&planner, *choice,
				 guests_need_timer || planner.catalog.pmu != OP_PMU_PRESENT));
		guests_need_timer &= !find_timer(&planner.plan, 0);
	}
	if (request->guests_by_time)
		op_try(put_timer_first(&planner.plan));
	*ret = planner.plan;
	planner.plan = (struct op_event_plan){ 0 };
	return NULL;
}
