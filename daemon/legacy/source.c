/* The legacy driver as a source of samples. */
#include "daemon/source.h"

#include <errno.h>

#include "daemon/legacy/domains.h"
#include "daemon/legacy/live.h"
#include "daemon/legacy/oprofilefs.h"
#include "libop/event/driver.h"
#include "libutil/clock.h"
#include "libutil/program.h"

/* The driver moves samples to its buffer this often, and offers no way to poll() for them. */
#define READ_INTERVAL (100 * OP_MILLISECOND)

struct legacy {
	struct opd_source source;
	struct opd_loop *loop;
	struct opd_legacy_live live;
	struct opd_legacy_feed *feed;
	struct opd_watch *timer;
	int buffer;
	void *bytes;
	size_t size; /* a read must ask for exactly the whole buffer */
	bool sampling, undrained;
};

static struct legacy *legacy_of(struct opd_source *source)
{
	return op_container_of(source, struct legacy, source);
}

/* After a write to `dump`, a read does not block. */
static struct op_error *read_buffer(struct legacy *legacy)
{
	op_try(opd_oprofilefs_write("dump", "1"));

	ssize_t size = TEMP_FAILURE_RETRY(read(legacy->buffer, legacy->bytes, legacy->size));

	if (size < 0)
		return op_error_errno("cannot read " OP_DRIVER_DIR "/buffer");
	opd_legacy_feed_read(legacy->feed, legacy->bytes, size);
	return NULL;
}

static void take_samples(struct legacy *legacy)
{
	op_auto(error) struct op_error *err = read_buffer(legacy);

	if (err)
		opd_domain_note(legacy->live.files.domain, "samples are missing: %s", err->message);
}

static void on_timer(void *context, uint32_t events OP_UNUSED)
{
	struct legacy *legacy = context;

	if (!opd_worker_is_awaited(legacy->live.files.worker))
		take_samples(legacy);
	opd_timer_arm(legacy->timer, READ_INTERVAL);
}

static void legacy_destroy(struct opd_source *source)
{
	struct legacy *legacy = legacy_of(source);

	opd_watch_destroy(legacy->timer);
	op_cleanup_fd(&legacy->buffer);
	if (legacy->feed)
		opd_legacy_feed_destroy(legacy->feed);
	opd_legacy_live_deinit(&legacy->live);
	free(legacy->bytes);
	free(legacy);
}

static struct op_error *prepare(struct legacy *legacy, const struct opd_context *context)
{
	op_try(opd_legacy_live_init(&legacy->live, context->loop, opd_store_local(context->store),
				    context->setup));
	legacy->feed = opd_legacy_feed_create(context->store, &legacy->live.system);
	op_try(opd_oprofilefs_set_sizes(context->setup));
	op_try(opd_oprofilefs_set_events(context->setup, legacy->feed));
	op_try(opd_legacy_set_domains(context, legacy->feed));
	op_try(opd_oprofilefs_open_buffer(&legacy->buffer));
	legacy->size = opd_oprofilefs_number("buffer_size") * legacy->live.system.word_size;
	legacy->bytes = op_calloc(1, legacy->size);
	legacy->timer = opd_watch_timer(context->loop, on_timer, legacy);
	return NULL;
}

static struct op_error *legacy_create(const struct opd_context *context, struct opd_source **ret)
{
	struct legacy *legacy = op_new(struct legacy);

	*legacy = (struct legacy){ .source = { &opd_legacy_source },
				   .loop = context->loop,
				   .buffer = -1 };

	struct op_error *err = prepare(legacy, context);

	if (err)
		legacy_destroy(&legacy->source);
	else
		*ret = &legacy->source;
	return err;
}

static struct op_error *legacy_start(struct opd_source *source)
{
	struct legacy *legacy = legacy_of(source);

	op_try(opd_oprofilefs_enable(true));
	opd_legacy_feed_restart(legacy->feed);
	opd_timer_arm(legacy->timer, READ_INTERVAL);
	legacy->undrained = true;
	legacy->sampling = true;
	return NULL;
}

static void legacy_stop(struct opd_source *source)
{
	struct legacy *legacy = legacy_of(source);

	op_warn_error(opd_oprofilefs_enable(false));
	opd_timer_disarm(legacy->timer);
	legacy->sampling = false;
}

static bool never(void *context OP_UNUSED)
{
	return false;
}

static void catch_up(struct legacy *legacy, bool may_wait)
{
	struct opd_legacy_stats stats = opd_legacy_stats_read(OP_DRIVER_DIR "/stats");

	take_samples(legacy);
	if (!opd_oprofilefs_collect()) {
		if (!may_wait)
			return;
		opd_loop_run(legacy->loop, never, NULL, READ_INTERVAL * 3 / 2);
	}
	take_samples(legacy);
	opd_legacy_feed_account(legacy->feed, stats);
}

static void legacy_drain(struct opd_source *source)
{
	struct legacy *legacy = legacy_of(source);

	/* Until the first start, the driver's figures are those of an earlier daemon. */
	if (!legacy->undrained)
		return;
	catch_up(legacy, true);
	legacy->undrained = legacy->sampling;
	if (!legacy->sampling && !opd_legacy_feed_seen(legacy->feed))
		op_warn("the legacy driver took no samples; if this machine was busy, its counters do not "
			"count, and --event=TIMER:1000000 would do better");
}

static void legacy_tick(struct opd_source *source)
{
	if (legacy_of(source)->sampling)
		catch_up(legacy_of(source), false);
}

static void legacy_check(const struct opd_context *context, struct op_buffer *report)
{
	const struct op_cpu_type *cpu = op_driver_cpu();

	if (cpu)
		op_buffer_printf(report, "Legacy driver: %s, %s xenoprof; this setup %s it\n",
				 cpu->display, op_driver_has_xenoprof() ? "with" : "without",
				 op_driver_wanted(context->setup) ? "uses" : "does not need");
}

const struct opd_source_ops opd_legacy_source = {
	.name = "legacy",
	.create = legacy_create,
	.start = legacy_start,
	.stop = legacy_stop,
	.drain = legacy_drain,
	.tick = legacy_tick,
	.top_up = legacy_tick,
	.check = legacy_check,
	.destroy = legacy_destroy,
};
