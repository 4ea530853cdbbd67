#include "daemon/recorder.h"

#include "libop/event/driver.h"
#include "libop/setup/options.h"
#include "libop/xen/guests.h"
#include "libutil/clock.h"
#include "libutil/program.h"

static const struct source_kind {
	const struct opd_source_ops *ops;
	bool is_driver; /* the legacy driver samples everything, or nothing */
	bool for_guests;
	bool sends_unasked; /* its samples arrive by themselves, and a drain waits on others */
} kinds[] = {
	{ .ops = &opd_legacy_source, .is_driver = true },
	{ .ops = &opd_perf_source },
	{ .ops = &opd_passive_source, .for_guests = true },
	{ .ops = &opd_active_source, .for_guests = true, .sends_unasked = true },
};

struct opd_recorder {
	struct opd_context context;
	struct op_setup setup; /* in force */
	struct op_setup users; /* the same, but for what a borrower has replaced */
	struct op_event_plan plan;
	struct opd_source *sources[OP_COUNT(kinds)]; /* NULL where there is nothing to do */
	bool local_only;
	bool has_sources;
	bool sampling;
	bool user_wants_sampling;
	bool borrowed;
	unsigned busy;
};

/* This machine's go last, so that its samples end where dom0's account of CPU time does. */
static void drain_sources(struct opd_recorder *recorder)
{
	for (size_t i = OP_COUNT(kinds); i--;)
		if (recorder->sources[i])
			kinds[i].ops->drain(recorder->sources[i]);
}

static void drain(struct opd_recorder *recorder)
{
	recorder->busy++;
	drain_sources(recorder);
	opd_store_await_names(recorder->context.store);
	recorder->busy--;
}

/*
 * Samples come in during any wait, and the CPU time that they stand for only later.  So that the
 * next session does not get that time without them, the sources top up after the waits.
 */
static void drain_for_new_session(struct opd_recorder *recorder)
{
	recorder->busy++;
	drain_sources(recorder);
	opd_store_await_upkeep(recorder->context.store);
	for (size_t i = OP_COUNT(kinds); recorder->sampling && i--;)
		if (recorder->sources[i] && kinds[i].ops->top_up)
			kinds[i].ops->top_up(recorder->sources[i]);
	recorder->busy--;
}

/* Like a drain, but it waits for no guest. */
static void tick(struct opd_recorder *recorder)
{
	recorder->busy++;
	for (size_t i = 0; i < OP_COUNT(kinds); i++)
		if (recorder->sources[i] && !kinds[i].sends_unasked)
			(kinds[i].ops->tick ?: kinds[i].ops->drain)(recorder->sources[i]);
	recorder->busy--;
}

/* Stops the first `count` sources, all of them before any is drained. */
static void stop_sources(struct opd_recorder *recorder, size_t count)
{
	recorder->busy++;
	for (size_t i = 0; i < count; i++)
		if (recorder->sources[i])
			kinds[i].ops->stop(recorder->sources[i]);
	drain(recorder);
	opd_store_set_sampling(recorder->context.store, false);
	recorder->sampling = false;
	recorder->busy--;
}

static void destroy_sources(struct opd_recorder *recorder)
{
	recorder->busy++;
	for (size_t i = OP_COUNT(kinds); i--;)
		if (recorder->sources[i])
			kinds[i].ops->destroy(op_take(recorder->sources[i]));
	op_event_plan_deinit(&recorder->plan);
	recorder->plan = (struct op_event_plan){ 0 };
	recorder->has_sources = false;
	recorder->busy--;
}

static struct op_error *make_plan(struct opd_recorder *recorder)
{
	const struct op_setup *setup = &recorder->setup;
	const struct op_event_request request = {
		.specs = &setup->events,
		.callgraph = setup->callgraph,
		.guests_by_time = !op_domain_list_empty(&setup->passive),
	};

	/* Without Xen it would be no help to hear which events suit guests. */
	if (request.guests_by_time)
		op_try(op_machine_require_dom0("--passive-domains"));
	return op_event_plan_make(&request, &recorder->plan);
}

static struct op_error *create_sources(struct opd_recorder *recorder)
{
	bool use_driver = !recorder->local_only && op_driver_wanted(&recorder->setup);
	struct op_error *err = use_driver ? NULL : make_plan(recorder);

	recorder->busy++;
	for (size_t i = 0; !err && i < OP_COUNT(kinds); i++)
		if (kinds[i].is_driver == use_driver &&
		    !(kinds[i].for_guests && recorder->local_only))
			err = kinds[i].ops->create(&recorder->context, &recorder->sources[i]);
	recorder->busy--;
	recorder->has_sources = true;
	if (err)
		destroy_sources(recorder);
	return err;
}

static struct op_error *turn_on(struct opd_recorder *recorder)
{
	if (recorder->sampling)
		return NULL;
	if (!recorder->has_sources)
		op_try(create_sources(recorder));
	opd_store_set_sampling(recorder->context.store, true);
	for (size_t i = 0; i < OP_COUNT(kinds); i++) {
		recorder->busy++;

		struct op_error *err =
			recorder->sources[i] ? kinds[i].ops->start(recorder->sources[i]) : NULL;

		recorder->busy--;
		if (err) {
			stop_sources(recorder, i);
			return err;
		}
	}
	recorder->sampling = true;
	return NULL;
}

static void turn_off(struct opd_recorder *recorder)
{
	if (recorder->sampling)
		stop_sources(recorder, OP_COUNT(kinds));
}

/* The store and the sources point at the setup, so it changes in place. */
static void replace_setup(struct op_setup *to, const struct op_setup *from)
{
	op_setup_deinit(to);
	op_setup_copy(to, from);
}

static struct op_error *restart_with(struct opd_recorder *recorder, const struct op_setup *setup,
				     bool sampling)
{
	turn_off(recorder);
	op_warn_error(opd_store_flush(recorder->context.store));
	destroy_sources(recorder);
	replace_setup(&recorder->setup, setup);
	return sampling ? turn_on(recorder) : create_sources(recorder);
}

/* On failure the recording goes on as it was. */
static struct op_error *reconfigure(struct opd_recorder *recorder, const struct op_setup *setup)
{
	op_auto(setup) struct op_setup before;
	bool sampling = recorder->sampling;

	op_setup_copy(&before, &recorder->setup);

	struct op_error *err = restart_with(recorder, setup, sampling);

	if (err)
		op_warn_error(restart_with(recorder, &before, sampling));
	return err;
}

static void resolve_links(char **path)
{
	char *real = *path ? realpath(*path, NULL) : NULL;

	if (real) {
		free(*path);
		*path = real;
	}
}

/* Samples name files by their real paths. */
static void settle_files(struct op_setup *setup)
{
	resolve_links(&setup->vmlinux);
	resolve_links(&setup->xen_image);
	op_vector_each(path, &setup->image_filter) {
		if (access(*path, F_OK) < 0)
			op_warn("--image names %s, which does not exist now", *path);
		resolve_links(path);
	}
}

struct op_error *opd_recorder_create(struct opd_loop *loop, const struct op_setup *setup,
				     const struct opd_recorder_options *options,
				     struct opd_recorder **ret)
{
	struct opd_recorder *recorder = op_new(struct opd_recorder);

	op_setup_copy(&recorder->users, setup);
	settle_files(&recorder->users);
	op_setup_copy(&recorder->setup, &recorder->users);
	recorder->local_only = options->local_only;
	recorder->context = (struct opd_context){
		.loop = loop,
		.setup = &recorder->setup,
		.plan = &recorder->plan,
		.target_pid = options->target_pid,
		.target_awaits_exec = options->target_awaits_exec,
	};

	struct op_error *err = opd_store_create(options->session_dir, &recorder->setup,
						options->reader, &recorder->context.store);

	if (!err) {
		opd_store_set_loop(recorder->context.store, loop);
		err = create_sources(recorder);
	}
	if (err)
		opd_recorder_destroy(recorder);
	else
		*ret = recorder;
	return err;
}

void opd_recorder_destroy(struct opd_recorder *recorder)
{
	if (!recorder)
		return;
	destroy_sources(recorder);
	if (recorder->context.store)
		opd_store_destroy(recorder->context.store);
	op_setup_deinit(&recorder->setup);
	op_setup_deinit(&recorder->users);
	free(recorder);
}

const struct opd_context *opd_recorder_context(const struct opd_recorder *recorder)
{
	return &recorder->context;
}

bool opd_recorder_busy(const struct opd_recorder *recorder)
{
	return recorder->busy || opd_loop_is_nested(recorder->context.loop);
}

bool opd_recorder_sampling(const struct opd_recorder *recorder)
{
	return recorder->sampling;
}

bool opd_recorder_user_wants_sampling(const struct opd_recorder *recorder)
{
	return recorder->user_wants_sampling;
}

struct op_error *opd_recorder_start(struct opd_recorder *recorder)
{
	if (!recorder->borrowed)
		op_try(turn_on(recorder));
	recorder->user_wants_sampling = true;
	return NULL;
}

static struct op_error *sync_store(struct opd_recorder *recorder)
{
	recorder->busy++;

	struct op_error *err = opd_store_sync(recorder->context.store);

	recorder->busy--;
	return err;
}

struct op_error *opd_recorder_stop(struct opd_recorder *recorder)
{
	recorder->user_wants_sampling = false;
	if (recorder->borrowed || !recorder->sampling)
		return opd_recorder_dump(recorder);
	turn_off(recorder);
	return sync_store(recorder);
}

struct op_error *opd_recorder_dump(struct opd_recorder *recorder)
{
	drain(recorder);
	return sync_store(recorder);
}

struct op_error *opd_recorder_flush(struct opd_recorder *recorder)
{
	if (recorder->sampling)
		tick(recorder);
	return opd_store_flush(recorder->context.store);
}

uint64_t opd_recorder_tick_ns(const struct opd_recorder *recorder)
{
	/* An active guest's counts wait for two flushes: its own, and then dom0's. */
	bool relayed = recorder->borrowed || !op_domain_list_empty(&recorder->setup.active);

	return relayed ? OP_SECOND : 1500 * OP_MILLISECOND;
}

static void announce_new_session(struct opd_recorder *recorder, bool reset)
{
	recorder->busy++;
	for (size_t i = 0; i < OP_COUNT(kinds); i++)
		if (recorder->sources[i] && kinds[i].ops->session_changed)
			kinds[i].ops->session_changed(recorder->sources[i], reset);
	recorder->busy--;
}

struct op_error *opd_recorder_reset(struct opd_recorder *recorder)
{
	drain_for_new_session(recorder);
	/* A borrower still wants these samples, and gets them at a flush, written or not. */
	if (recorder->borrowed)
		op_error_free(opd_store_flush(recorder->context.store));
	recorder->busy++;

	struct op_error *err = opd_store_reset(recorder->context.store);

	recorder->busy--;
	announce_new_session(recorder, true);
	return err;
}

struct op_error *opd_recorder_save(struct opd_recorder *recorder, const char *name)
{
	drain_for_new_session(recorder);
	recorder->busy++;

	struct op_error *err = opd_store_save(recorder->context.store, name);

	recorder->busy--;
	op_try(err);
	announce_new_session(recorder, false);
	return NULL;
}

/* Whether the sources can follow the change as they are.  The first guest alters the plan. */
static bool only_guests_differ(const struct opd_recorder *recorder, const struct op_setup *next)
{
	const struct op_setup *now = &recorder->setup;

	return recorder->plan.count && !op_option_differs(op_option_named("xen"), now, next) &&
	       now->xen_start == next->xen_start && now->xen_end == next->xen_end &&
	       now->passive_overhead_percent == next->passive_overhead_percent &&
	       now->no_guest_memory == next->no_guest_memory &&
	       op_domain_list_empty(&now->passive) == op_domain_list_empty(&next->passive) &&
	       op_domain_list_empty(&now->active) == op_domain_list_empty(&next->active);
}

static struct op_error *change_guests(struct opd_recorder *recorder, const struct op_setup *setup)
{
	struct op_error *err = NULL;

	drain(recorder);
	op_setup_copy_xen(&recorder->setup, setup);
	recorder->busy++;
	for (size_t i = 0; i < OP_COUNT(kinds); i++)
		if (recorder->sources[i] && kinds[i].ops->domains_changed)
			err = op_error_first(err,
					     kinds[i].ops->domains_changed(recorder->sources[i]));
	recorder->busy--;
	return err;
}

struct op_error *opd_recorder_set_xen(struct opd_recorder *recorder, const struct op_setup *setup)
{
	op_auto(setup) struct op_setup next;

	op_setup_copy(&next, &recorder->setup);
	op_setup_copy_xen(&next, setup);
	resolve_links(&next.xen_image);
	if (only_guests_differ(recorder, &next)) {
		struct op_error *err = change_guests(recorder, &next);

		if (err) {
			op_warn_error(change_guests(recorder, &recorder->users));
			return err;
		}
	} else {
		op_try(reconfigure(recorder, &next));
	}
	op_setup_copy_xen(&recorder->users, &next);
	return NULL;
}

struct op_error *opd_recorder_borrow(struct opd_recorder *recorder, const struct op_setup *settings)
{
	op_auto(setup) struct op_setup next;

	op_setup_copy(&next, &recorder->users);
	op_strings_deinit(&next.image_filter);
	op_strings_deinit(&next.events);
	op_vector_each(spec, &settings->events)
		op_strings_add(&next.events, *spec);
	next.callgraph = settings->callgraph;
	next.unwind = settings->unwind;
	next.waits = settings->waits;
	next.separate_lib = settings->separate_lib;
	next.separate_kernel = settings->separate_kernel;
	next.separate_thread = settings->separate_thread;
	next.separate_cpu = settings->separate_cpu;
	op_try(reconfigure(recorder, &next));
	recorder->borrowed = true;
	return NULL;
}

struct op_error *opd_recorder_set_sampling(struct opd_recorder *recorder, bool on)
{
	if (on)
		return turn_on(recorder);
	turn_off(recorder);
	return opd_store_flush(recorder->context.store);
}

struct op_error *opd_recorder_give_back(struct opd_recorder *recorder)
{
	if (!recorder->borrowed)
		return NULL;
	recorder->borrowed = false;
	return restart_with(recorder, &recorder->users, recorder->user_wants_sampling);
}

void opd_recorder_check(struct opd_loop *loop, const struct op_setup *setup,
			struct op_buffer *report)
{
	const struct opd_context context = { .loop = loop, .setup = setup };

	for (size_t i = 0; i < OP_COUNT(kinds); i++)
		if (kinds[i].ops->check)
			kinds[i].ops->check(&context, report);
}
