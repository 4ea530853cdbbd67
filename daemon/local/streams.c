/* Opens the perf_events: what to ask the kernel for, and how much room to give it. */
#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <time.h>

#include "daemon/local/private.h"
#include "daemon/local/unwind.h"
#include "libop/budget.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/text.h"

#define KIB ((size_t)1024)
#define STACK_COPY_BYTES (32 * KIB)
#define NEWS_RING_BYTES (512 * KIB)
#define FLAT_RING_BYTES (512 * KIB)
#define CHAIN_RING_BYTES (2048 * KIB)
/* The kernel never throttles its own events, and a CPU can have a million faults a second. */
#define FLOOD_COUNT 16
#define FLOOD_RING_BYTES (8192 * KIB)
#define COPY_RING_BYTES (32768 * KIB)
#define ALL_RINGS_BYTES (512 * KIB * KIB)
#define ENOUGH_NS (4 * OP_SECOND) /* longer than a file that hangs is waited for */
/* Where that leaves each CPU less, it has this: 128 copies of a stack, and its news. */
#define CPU_RINGS_BYTES (128 * STACK_COPY_BYTES + NEWS_RING_BYTES)
/* A faster timer would slow all that runs beside a target, and a thread's own then misses little.
 */
#define SHORTEST_CPU_PERIOD_NS 100000
#define FORMAT_LOST (1 << 4) /* PERF_FORMAT_LOST, for headers before Linux 6.0 */

/* Features that older kernels refuse, newest first. */
enum { LACKS_LOST_COUNT = 1, LACKS_BUILD_ID, LACKS_KSYMBOL, LACKS_MAX_STACK };

static uint64_t sysctl_number(const char *path, uint64_t otherwise)
{
	op_auto(free) char *text = op_read_value(path);
	uint64_t number;

	return text && op_parse_u64(text, 10, &number) ? number : otherwise;
}

static struct perf_event_attr news_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.size = sizeof(struct perf_event_attr),
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.ksymbol = 1,
	};
}

static struct perf_event_attr sample_attr(const struct opd_perf *perf, struct perf_event_attr attr)
{
	const struct op_setup *setup = perf->context->setup;

	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	attr.read_format = FORMAT_LOST;
	/* An idle CPU also serves interrupts, which the kernel's symbols tell from its idle loop.
	 */
	if (!perf->context->target_pid && opd_kernel_has_symbols(perf->kernel))
		attr.exclude_idle = 0;
	/* A counter of user mode may interrupt only in the kernel: the chain tells what entered it.
	 */
	if (setup->callgraph || perf->dom0 ||
	    (attr.exclude_kernel && attr.type != PERF_TYPE_SOFTWARE)) {
		/* In dom0 the callers tell which hypercall it was. */
		uint64_t most = sysctl_number("/proc/sys/kernel/perf_event_max_stack",
					      PERF_MAX_STACK_DEPTH);

		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr.sample_max_stack = OP_MIN(setup->callgraph + 2 + OPD_DELIVERY_FRAMES, most);
		attr.exclude_callchain_kernel = attr.exclude_kernel;
		attr.exclude_callchain_user = !setup->callgraph && !attr.exclude_kernel;
	}
	if (setup->callgraph && setup->unwind == OP_UNWIND_AUTO && opd_user_registers()) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.sample_regs_user = opd_user_registers();
		attr.sample_stack_user = STACK_COPY_BYTES;
	}
	return attr;
}

bool opd_streams_suit_cpus(const struct opd_perf *perf)
{
	struct perf_event_attr attr = news_attr();

	op_vector_each(event, perf->context->plan) {
		if (!event->info.is_time || event->info.count < SHORTEST_CPU_PERIOD_NS)
			return false;
	}
	attr.ksymbol = 0;
	attr.disabled = 1;

	op_auto(fd) int fd = op_perf_event_open(&attr, -1, sched_getcpu(), -1);

	return fd >= 0;
}

/* The most that one ring may have, so that those of every CPU fit.  News gets a quarter. */
static size_t ring_allowance(const struct opd_stream *stream, uint64_t cpus)
{
	uint64_t total = op_memory_for(OP_MEMORY_RINGS);
	struct rlimit locked = { RLIM_INFINITY, RLIM_INFINITY };

	total = OP_MIN(total, OP_MAX(ALL_RINGS_BYTES, cpus * CPU_RINGS_BYTES));
	/* The sysctl's allowance is shared with the user's other recordings, so it comes second. */
	if (geteuid() && !getrlimit(RLIMIT_MEMLOCK, &locked) && locked.rlim_cur < total) {
		uint64_t each = KIB * sysctl_number("/proc/sys/kernel/perf_event_mlock_kb", 0);

		total = OP_MIN(total, OP_MAX(locked.rlim_cur, cpus * each));
	}

	uint64_t news = OP_MIN(total / cpus / 4, NEWS_RING_BYTES);

	return stream->event ? (total / cpus - news) / stream->perf->context->plan->count : news;
}

size_t opd_stream_ring_size(const struct opd_stream *stream, unsigned cpus)
{
	const struct op_setup *setup = stream->perf->context->setup;
	bool copies = stream->attr.sample_stack_user;
	size_t least = copies ? 4 * STACK_COPY_BYTES : (size_t)getpagesize(), size = least;
	uint64_t wanted = copies	   ? COPY_RING_BYTES :
			  setup->callgraph ? CHAIN_RING_BYTES :
					     FLAT_RING_BYTES;

	/* A slow timer needs less, and a ring's first lap may cost a page fault for each sample. */
	if (copies && stream->event->info.is_time)
		wanted = OP_MIN(wanted,
				STACK_COPY_BYTES * (ENOUGH_NS / stream->event->info.count + 1));
	if (stream->attr.type == PERF_TYPE_SOFTWARE && stream->attr.sample_period < FLOOD_COUNT)
		wanted = OP_MAX(wanted, FLOOD_RING_BYTES);
	/* --cpu-buffer-size counts samples. */
	if (setup->cpu_buffer_size)
		wanted = OP_MIN(setup->cpu_buffer_size, KIB * KIB * KIB) *
			 (copies ? STACK_COPY_BYTES : 32 + 8 * setup->callgraph);
	if (!stream->event)
		wanted = NEWS_RING_BYTES;
	for (size_t most = ring_allowance(stream, cpus); size < wanted && size * 2 <= most;)
		size *= 2;
	return size;
}

/* The headers of Linux 5.9 to 5.11 call this flag the first of the reserved ones. */
static void want_build_ids(struct perf_event_attr *attr, bool wanted)
{
#ifdef PERF_RECORD_MISC_MMAP_BUILD_ID
	attr->build_id = wanted;
#else
	attr->__reserved_1 = wanted;
#endif
}

static int open_counter(struct opd_stream *stream, pid_t thread)
{
	struct perf_event_attr *attr = &stream->attr;

	for (unsigned lacks = stream->perf->shortcomings;; lacks++) {
		attr->read_format = lacks >= LACKS_LOST_COUNT ? 0 : attr->read_format;
		want_build_ids(attr, attr->mmap2 && lacks < LACKS_BUILD_ID);
		attr->ksymbol = lacks >= LACKS_KSYMBOL ? 0 : attr->ksymbol;
		attr->sample_max_stack = lacks >= LACKS_MAX_STACK ? 0 : attr->sample_max_stack;

		int fd = op_perf_event_open(attr, thread, stream->cpu, -1);

		if (fd >= 0)
			stream->perf->shortcomings = lacks;
		if (fd >= 0 || errno != EINVAL || lacks == LACKS_MAX_STACK)
			return fd;
	}
}

static struct op_error *add_counter(struct opd_stream *stream, pid_t thread, size_t size,
				    opd_handler *on_ready)
{
	const struct opd_context *context = stream->perf->context;
	int fd = open_counter(stream, thread);

	/* The CPU is off line, or the thread has ended. */
	if (fd < 0 && (errno == ENODEV || errno == ESRCH))
		return NULL;
	if (fd < 0)
		return op_perf_event_error(&(stream->event ?: context->plan->items)->info,
					   !stream->perf->per_task);

	struct opd_counter *counter = op_new(struct opd_counter);

	*counter = (struct opd_counter){ .stream = stream, .fd = fd };
	op_vector_push(&stream->counters, counter);
	if (stream->ring.page ?
		    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, stream->counters.items[0]->fd) < 0 :
		    !opd_ring_map(&stream->ring, fd, size))
		return op_error_remedy(
			op_error_errno("cannot map a sample buffer of %zu KiB", size / KIB),
			"raise ulimit -l or the sysctl kernel.perf_event_mlock_kb, "
			"or lower --cpu-buffer-size");
	return opd_watch_fd(context->loop, fd, EPOLLIN, on_ready, counter, &counter->watch);
}

static void destroy_stream(struct opd_stream *stream)
{
	opd_ring_unmap(&stream->ring);
	op_vector_each(counter, &stream->counters) {
		opd_watch_destroy((*counter)->watch);
		close((*counter)->fd);
		free(*counter);
	}
	free(stream->counters.items);
	free(stream);
}

/* Each wake-up finds the CPU's caches cold, so a ring that has room to spare fills further. */
static size_t wakeup_bytes(size_t size)
{
	return size >= COPY_RING_BYTES ? size / 2 : size / 4;
}

static struct op_error *add_counters(struct opd_stream *stream, opd_handler *on_ready)
{
	op_auto(strings) struct op_strings threads = { 0 };
	size_t size = opd_stream_ring_size(stream, sysconf(_SC_NPROCESSORS_CONF));

	/* News is wanted at once, while the files that it names can still be found. */
	stream->attr.wakeup_watermark = stream->event ? wakeup_bytes(size) : 1;
	if (!stream->perf->per_task)
		return add_counter(stream, -1, size, on_ready);
	op_try(opd_list_threads(stream->perf->context->target_pid, &threads));
	op_vector_each(thread, &threads)
		op_try(add_counter(stream, (pid_t)strtol(*thread, NULL, 10), size, on_ready));
	return NULL;
}

static struct op_error *open_stream(struct opd_stream model, opd_handler *on_ready)
{
	const struct opd_context *context = model.perf->context;
	struct opd_stream *stream = op_memdup(&model, sizeof(model));
	struct perf_event_attr *attr = &stream->attr;

	attr->sample_type |= PERF_SAMPLE_TIME;
	attr->sample_id_all = attr->disabled = attr->watermark = attr->use_clockid = 1;
	if (stream->event && stream->event->info.is_time && !model.perf->per_task) {
		stream->drift_ns = opd_timer_drift(attr->sample_period, op_hash_seed, stream->cpu,
						   stream->event_index);
		attr->sample_period -= stream->drift_ns;
	}
	attr->clockid = CLOCK_MONOTONIC;
	attr->inherit = model.perf->per_task;
	attr->enable_on_exec = model.perf->per_task && context->target_awaits_exec;

	struct op_error *err = add_counters(stream, on_ready);

	if (err || !stream->counters.count)
		destroy_stream(stream);
	else
		op_vector_push(&model.perf->streams, stream);
	return err;
}

struct op_error *opd_streams_open(struct opd_perf *perf, unsigned cpu, opd_handler *on_ready)
{
	const struct op_event_plan *plan = perf->context->plan;

	op_try(open_stream((struct opd_stream){ perf, cpu, .attr = news_attr() }, on_ready));
	op_vector_each(event, plan) {
		op_vector_each(counter, &event->counters) {
			struct opd_stream model = { perf,
						    cpu,
						    event,
						    event - plan->items,
						    perf->event_numbers[event - plan->items],
						    .attr = sample_attr(perf, counter->attr) };

			if (op_cpu_list_has(counter->cpus, cpu))
				op_try(open_stream(model, on_ready));
		}
	}
	return NULL;
}

void opd_streams_close(struct opd_perf *perf, unsigned cpu)
{
	for (size_t i = perf->streams.count; i--;) {
		if (cpu == OP_ALL || perf->streams.items[i]->cpu == cpu) {
			destroy_stream(perf->streams.items[i]);
			perf->streams.items[i] = perf->streams.items[--perf->streams.count];
		}
	}
}

void opd_streams_enable(struct opd_perf *perf, bool news, bool enable)
{
	op_vector_each(stream, &perf->streams) {
		if (!(*stream)->event != news || (enable && (*stream)->attr.enable_on_exec))
			continue;
		op_vector_each(counter, &(*stream)->counters)
			ioctl((*counter)->fd,
			      enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
}
