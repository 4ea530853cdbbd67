/* The perf_event source: this machine, or one process and its descendants. */
#include <linux/netlink.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "daemon/local/private.h"
#include "libop/xen/guests.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/program.h"
#include "libutil/text.h"

/* However busy the machine, news wakes us no more often than this. */
#define NEWS_INTERVAL_NS (20 * OP_MILLISECOND)
/* The lines of a JIT map are timed no better than this. */
#define JIT_INTERVAL_NS (100 * OP_MILLISECOND)

static struct opd_perf *perf_of(struct opd_source *source)
{
	return op_container_of(source, struct opd_perf, source);
}

static bool is_occupied(const struct opd_perf *perf)
{
	return opd_worker_is_awaited(perf->processes.files.worker);
}

static void read_streams(struct opd_perf *perf)
{
	perf->unread = false;
	opd_perf_read(perf);
	if (perf->news_was_lost) {
		perf->news_was_lost = false;
		opd_kernel_find_programs(perf->kernel);
		opd_processes_scan(&perf->processes, perf->context->target_pid);
	}
	if (perf->processes.reads_jit_maps && !perf->news_rests) {
		perf->processes.reads_jit_maps = false;
		perf->unread = true;
		opd_timer_arm(perf->chores, JIT_INTERVAL_NS);
	}
}

static void listen_for_news(struct opd_perf *perf, uint32_t events)
{
	perf->news_rests = !events;
	op_vector_each(stream, &perf->streams) {
		op_vector_each(counter, &(*stream)->counters) {
			if (!(*stream)->event && (*counter)->watch)
				opd_watch_events((*counter)->watch, events);
		}
	}
}

static void take_news(struct opd_perf *perf)
{
	listen_for_news(perf, 0);
	opd_timer_arm(perf->chores, NEWS_INTERVAL_NS);
	read_streams(perf);
}

static bool has_news(struct opd_perf *perf)
{
	op_vector_each(stream, &perf->streams) {
		struct opd_ring *ring = &(*stream)->ring;

		opd_ring_refill(ring);
		if (!(*stream)->event && ring->head != ring->tail)
			return true;
	}
	return false;
}

/* Every ring is read whenever one is, so most that wake us have just been emptied. */
static bool is_filling(struct opd_stream *stream)
{
	opd_ring_refill(&stream->ring);
	return stream->ring.head - stream->ring.tail >= stream->attr.wakeup_watermark / 2;
}

static void on_ready(void *context, uint32_t events)
{
	struct opd_counter *counter = context;
	struct opd_perf *perf = counter->stream->perf;

	/* Its thread and all that it started have ended. */
	if (events & EPOLLHUP) {
		opd_watch_destroy(op_take(counter->watch));
		perf->target_was_dropped = perf->per_task;
	}
	if (is_occupied(perf) || perf->target_was_dropped) {
		perf->unread = true;
		listen_for_news(perf, 0);
		opd_timer_arm(perf->chores, OP_MILLISECOND);
	} else if (!counter->stream->event) {
		take_news(perf);
	} else if (is_filling(counter->stream)) {
		read_streams(perf);
	}
}

/* A CPU's events die with it, and do not come back when it does. */
static void reopen(struct opd_perf *perf, unsigned cpu)
{
	read_streams(perf);
	opd_streams_close(perf, cpu);

	op_auto(error) struct op_error *err = opd_streams_open(perf, cpu, on_ready);

	if (err)
		opd_domain_note(perf->domain, "CPU %u came on line, but is not sampled: %s", cpu,
				err->message);
	opd_streams_enable(perf, true, true);
	opd_streams_enable(perf, false, true);
	perf->news_was_lost = true;
}

static void do_chores(void *context, uint32_t events OP_UNUSED)
{
	struct opd_perf *perf = context;

	if (is_occupied(perf)) {
		opd_timer_arm(perf->chores, NEWS_INTERVAL_NS);
		return;
	}
	while (perf->sampling && perf->new_cpus.count)
		reopen(perf, perf->new_cpus.items[--perf->new_cpus.count]);
	if (perf->target_was_dropped)
		opd_perf_explain_end(perf, perf->context->target_pid);
	perf->target_was_dropped = false;
	/* A perf_event is ready for one poll only, and epoll uses that up when it begins to listen.
	 */
	listen_for_news(perf, EPOLLIN);
	if (has_news(perf))
		take_news(perf);
	else if (perf->unread)
		read_streams(perf);
}

static void on_waits_timer(void *context, uint32_t events OP_UNUSED)
{
	struct opd_perf *perf = context;

	if (is_occupied(perf)) {
		opd_timer_arm(perf->waits_timer, OP_MILLISECOND);
		return;
	}
	read_streams(perf);
	opd_timer_arm(perf->waits_timer, opd_waits_step(perf->waits));
}

static void on_hotplug(void *context, uint32_t events OP_UNUSED)
{
	struct opd_perf *perf = context;
	char message[256] = "";
	struct sockaddr_nl sender = { 0 };
	socklen_t size = sizeof(sender);
	uint64_t cpu;

	if (recvfrom(perf->hotplug, message, sizeof(message) - 1, 0, (struct sockaddr *)&sender,
		     &size) <= 0 ||
	    sender.nl_pid ||
	    !op_parse_u64(op_after(message, "online@/devices/system/cpu/cpu") ?: "", 10, &cpu))
		return;
	op_vector_push(&perf->new_cpus, cpu);
	opd_timer_arm(perf->chores, 0);
}

static struct op_error *watch_hotplug(struct opd_perf *perf)
{
	struct sockaddr_nl kernel_events = { .nl_family = AF_NETLINK, .nl_groups = 1 };

	perf->hotplug = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
			       NETLINK_KOBJECT_UEVENT);
	if (perf->hotplug < 0 ||
	    bind(perf->hotplug, (struct sockaddr *)&kernel_events, sizeof(kernel_events)) < 0)
		return op_error_errno(
			"CPUs that come on line will not be sampled: cannot listen for them");
	return opd_watch_fd(perf->context->loop, perf->hotplug, EPOLLIN, on_hotplug, perf,
			    &perf->hotplug_watch);
}

static void close_all(struct opd_perf *perf)
{
	opd_timer_disarm(perf->waits_timer);
	opd_waits_finish(op_take(perf->waits));
	opd_streams_close(perf, OP_ALL);
	opd_watch_destroy(op_take(perf->hotplug_watch));
	op_cleanup_fd(&perf->hotplug);
	op_vector_deinit(&perf->new_cpus);
	op_intmap_deinit(&perf->idle_addresses);
	opd_local_account_close(&perf->account);
	opd_processes_deinit(&perf->processes);
}

static struct op_error *open_all(struct opd_perf *perf)
{
	/* Events that follow a task can be opened on a CPU that is off line. */
	if (!perf->per_task)
		op_warn_error(watch_hotplug(perf));

	op_auto(free) char *present = op_read_value("/sys/devices/system/cpu/present");
	const char *highest = present ? present + strlen(present) : NULL;

	while (highest > present && !strchr(",-", highest[-1]))
		highest--;
	for (long cpu = highest ? strtol(highest, NULL, 10) : sysconf(_SC_NPROCESSORS_CONF) - 1;
	     cpu >= 0; cpu--) {
		if (op_cpu_list_has(present, cpu))
			op_try(opd_streams_open(perf, cpu, on_ready));
	}
	if (!perf->streams.count)
		return op_error_new(
			"there is nothing to sample: the process has ended, or no CPU has the event");
	return perf->context->setup->waits ?
		       opd_waits_create(&perf->processes, perf->kernel, &perf->waits) :
		       NULL;
}

static struct op_error *start(struct opd_source *source)
{
	struct opd_perf *perf = perf_of(source);
	const struct opd_context *context = perf->context;

	if (perf->sampling)
		return NULL;
	close_all(perf);
	if (!context->target_pid || (context->setup->waits && !geteuid()))
		opd_kernel_load(perf->kernel);
	perf->per_task = context->target_pid && !opd_streams_suit_cpus(perf);

	struct op_error *err = open_all(perf);

	if (err) {
		close_all(perf);
		return err;
	}
	/* News begins before /proc is read, so that no change falls between the two. */
	opd_streams_enable(perf, true, true);
	opd_kernel_find_programs(perf->kernel);
	if (!context->target_pid)
		opd_processes_scan(&perf->processes, false);
	else if (!context->target_awaits_exec)
		opd_process_scan(&perf->processes, context->target_pid);
	opd_local_account_open(&perf->account, context);
	opd_streams_enable(perf, false, true);
	perf->sampling = true;
	if (perf->waits)
		opd_timer_arm(perf->waits_timer, 0);
	return NULL;
}

static void stop(struct opd_source *source)
{
	struct opd_perf *perf = perf_of(source);

	opd_streams_enable(perf, false, false);
	opd_streams_enable(perf, true, false);
	perf->sampling = false;
	if (!perf->waits)
		return;
	/* They would go on growing while the guests are drained. */
	opd_timer_disarm(perf->waits_timer);
	read_streams(perf);
	opd_waits_flush(perf->waits);
	opd_waits_finish(op_take(perf->waits));
}

static void drain(struct opd_source *source)
{
	struct opd_perf *perf = perf_of(source);

	read_streams(perf);
	if (perf->waits)
		opd_waits_flush(perf->waits);
	opd_local_account_settle(&perf->account);
	opd_kernel_age(perf->kernel);
	if (perf->sampling)
		opd_processes_sweep(&perf->processes);
	else
		close_all(perf);
}

static void destroy(struct opd_source *source)
{
	struct opd_perf *perf = perf_of(source);

	close_all(perf);
	opd_watch_destroy(perf->chores);
	opd_watch_destroy(perf->waits_timer);
	opd_kernel_destroy(perf->kernel);
	opd_dom0_destroy(perf->dom0);
	opd_worker_destroy(perf->processes.files.worker);
	free(perf->streams.items);
	free(perf);
}

/* A busy machine is the one that gets profiled, and its buffers must be emptied in time. */
static void ask_for_priority(void)
{
	if (!sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK,
				&(struct sched_param){ .sched_priority = 0 }))
		setpriority(PRIO_PROCESS, 0, -10);
}

static struct op_error *create(const struct opd_context *context, struct opd_source **ret)
{
	const struct op_event_plan *plan = context->plan;
	op_auto(free) struct opd_perf *perf = op_new(struct opd_perf);

	*ret = NULL;
	if (!plan->count)
		return NULL;
	*perf = (struct opd_perf){
		{ &opd_perf_source }, context, opd_store_local(context->store), .hotplug = -1
	};
	for (size_t i = 0; i < plan->count; i++)
		op_try(opd_domain_event(perf->domain, &plan->items[i].info,
					&perf->event_numbers[i]));
	opd_domain_set_source(perf->domain, opd_perf_source.name);
	perf->processes.files.domain = perf->domain;
	perf->processes.files.worker = opd_worker_create(context->loop);
	perf->kernel =
		opd_kernel_create(perf->domain, context->setup, perf->processes.files.worker);
	if (op_machine_kind() == OP_MACHINE_DOM0 && !geteuid())
		perf->dom0 = opd_dom0_create(perf->domain, context->setup->xen_image,
					     op_machine_type() == OP_DOMAIN_PV);
	perf->chores = opd_watch_timer(context->loop, do_chores, perf);
	perf->waits_timer = opd_watch_timer(context->loop, on_waits_timer, perf);
	ask_for_priority();
	*ret = &op_take(perf)->source;
	return NULL;
}

static void check(const struct opd_context *context OP_UNUSED, struct op_buffer *report)
{
	op_auto(free) char *paranoid = op_read_value("/proc/sys/kernel/perf_event_paranoid");
	op_auto(free) char *rate = op_read_value("/proc/sys/kernel/perf_event_max_sample_rate");
	op_auto(free) char *restricted = op_read_value("/proc/sys/kernel/kptr_restrict");

	if (!paranoid) {
		op_buffer_puts(report, "perf_event: no; the kernel needs CONFIG_PERF_EVENTS\n");
		return;
	}
	op_buffer_printf(report,
			 "perf_event: yes, up to %s samples a second on each CPU "
			 "(kernel.perf_event_max_sample_rate)\n",
			 rate ?: "any number of");
	op_buffer_printf(
		report, "Kernel symbols: %s\n",
		access("/proc/kallsyms", R_OK) < 0     ? "no; the kernel needs CONFIG_KALLSYMS" :
		restricted && !strcmp(restricted, "2") ? "no; set kernel.kptr_restrict to 1" :
							 "yes, from kallsyms");
}

const struct opd_source_ops opd_perf_source = {
	.name = "perf_event",
	.create = create,
	.start = start,
	.stop = stop,
	.drain = drain,
	.top_up = drain,
	.check = check,
	.destroy = destroy,
};
