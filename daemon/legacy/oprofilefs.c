#include "daemon/legacy/oprofilefs.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "libop/event/catalog.h"
#include "libop/event/driver.h"
#include "libop/session/samplefile.h"
#include "libutil/file.h"
#include "libutil/program.h"

/* The driver's default suits four CPUs. */
#define WORDS_PER_CPU UINT64_C(32768)

struct op_error *opd_oprofilefs_write(const char *name, const char *format, ...)
{
	op_auto(free) char *path = op_format(OP_DRIVER_DIR "/%s", name);
	va_list args;

	va_start(args, format);
	op_auto(free) char *text = op_vformat(format, args);
	va_end(args);

	op_auto(fd) int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		return op_error_errno("cannot write %s to %s", text, path);
	return NULL;
}

uint64_t opd_oprofilefs_number(const char *name)
{
	op_auto(free) char *path = op_format(OP_DRIVER_DIR "/%s", name);
	op_auto(free) char *text = op_read_value(path);

	return text ? strtoull(text, NULL, 10) : 0;
}

static struct op_error *set_size(const char *name, uint64_t size)
{
	return size ? opd_oprofilefs_write(name, "%" PRIu64, size) : NULL;
}

struct op_error *opd_oprofilefs_set_sizes(const struct op_setup *setup)
{
	uint64_t enough = WORDS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t words = setup->buffer_size ?: OP_MAX(enough, opd_oprofilefs_number("buffer_size"));
	uint64_t watershed = setup->buffer_watershed;

	if (watershed >= words)
		return op_error_remedy(
			op_error_new("the buffer watershed is not below the buffer size, %" PRIu64,
				     words),
			"lower --buffer-watershed, or raise --buffer-size");
	if (!watershed && opd_oprofilefs_number("buffer_watershed") >= words)
		watershed = words / 4;
	op_try(set_size("buffer_size", words));
	op_try(set_size("buffer_watershed", watershed));
	op_try(set_size("cpu_buffer_size", setup->cpu_buffer_size));
	return opd_oprofilefs_write("backtrace_depth", "%u", setup->callgraph);
}

static struct op_error *set_field(unsigned counter, const char *field, uint64_t value)
{
	op_auto(free) char *name = op_format("%u/%s", counter, field);
	op_auto(error) struct op_error *err = opd_oprofilefs_write(name, "%" PRIu64, value);

	/* Older kernels have no `extra`, which matters only if it is needed. */
	return err && err->code == ENOENT && !value ? NULL : op_take(err);
}

/* Turns off every counter, and gives a bit for each that there is. */
static struct op_error *clear_counters(uint32_t *ret)
{
	static const char *const fields[] = { "enabled", "event", "count", "extra" };

	*ret = 0;
	for (unsigned counter = 0; counter < OPD_LEGACY_COUNTERS; counter++) {
		op_auto(free) char *path = op_format(OP_DRIVER_DIR "/%u", counter);

		if (access(path, F_OK) < 0)
			continue;
		*ret |= 1U << counter;
		for (size_t i = 0; i < OP_COUNT(fields); i++)
			op_try(set_field(counter, fields[i], 0));
	}
	return NULL;
}

static struct op_error *set_counter(unsigned counter, const struct op_event_choice *choice)
{
	op_try(set_field(counter, "enabled", 1));
	op_try(set_field(counter, "event", choice->def->code));
	op_try(set_field(counter, "count", choice->count));
	op_try(set_field(counter, "kernel", choice->kernel));
	op_try(set_field(counter, "user", choice->user));
	op_try(set_field(counter, "unit_mask", choice->mask));
	return set_field(counter, "extra", op_choice_full_mask(choice) & OP_EXTRA_BITS);
}

static struct op_error *set_counters(const struct op_catalog *catalog,
				     const struct op_event_choices *choices,
				     struct opd_legacy_feed *feed)
{
	unsigned counters[OP_MAX_EVENTS];
	uint32_t usable;

	if (choices->items->origin == OP_FROM_SOFTWARE)
		return op_error_remedy(
			op_error_new("the legacy driver cannot sample %s", choices->items->name),
			"for its timer, load it with \"modprobe oprofile timer=1\"");
	op_try(clear_counters(&usable));

	struct op_error *err = op_choices_assign(choices, usable, counters);

	if (err && (unsigned)__builtin_popcount(usable) < catalog->counters)
		return op_error_remedy(err,
				       "the NMI watchdog or another profiler holds a counter: set "
				       "kernel.nmi_watchdog=0, then run opcontrol --deinit");
	for (size_t i = 0; !err && i < choices->count; i++) {
		struct op_event_info event;

		op_choice_describe(catalog, &choices->items[i], &event);
		err = set_counter(counters[i], &choices->items[i]) ?:
			      opd_legacy_feed_add_event(feed, counters[i], &event);
		op_event_info_deinit(&event);
	}
	return err;
}

/* In timer mode the driver samples both modes at each tick of the kernel, whatever is asked. */
static struct op_error *use_tick(const struct op_catalog *catalog,
				 const struct op_event_choices *choices, bool asked,
				 struct opd_legacy_feed *feed)
{
	const struct op_event_choice *choice = choices->items;
	bool cycles = op_choice_is_cycles(catalog, choice);

	if (choices->count > 1 || !(cycles || op_choice_is_timer(choice)) || !choice->kernel ||
	    !choice->user)
		return op_error_remedy(
			op_error_new("You cannot specify any performance counter events "
				     "because OProfile is in timer mode."),
			"use --event=default");
	if (asked)
		op_warn("the legacy driver is in timer mode, so the kernel's tick stands in for %s:%" PRIu64,
			choice->name, choice->count);
	return opd_legacy_feed_add_event(
		feed, 0,
		&(struct op_event_info){ .name = OP_TIMER_NAME,
					 .kernel = true,
					 .user = true,
					 .cpu_type = OP_CPU_TYPE_TIMER,
					 .asked_as = cycles ? (char *)choice->name : NULL });
}

struct op_error *opd_oprofilefs_set_events(const struct op_setup *setup,
					   struct opd_legacy_feed *feed)
{
	const struct op_cpu_type *cpu = op_driver_cpu();
	unsigned flags = setup->callgraph ? OP_CHOOSE_CALLGRAPH : 0;
	op_auto(catalog) struct op_catalog catalog = { 0 };
	op_auto(vector) struct op_event_choices choices = { 0 };

	if (!cpu)
		return op_error_new("cannot read " OP_DRIVER_DIR "/cpu_type");
	op_try(op_catalog_open(OP_FOR_DRIVER, cpu, &catalog));
	op_try(op_catalog_choose(&catalog, &setup->events, flags, &choices));
	if (!choices.count)
		op_try(op_catalog_choose_one(&catalog, "default", flags, &choices));
	if (op_cpu_type_is_timer(cpu))
		return use_tick(&catalog, &choices, setup->events.count, feed);
	return set_counters(&catalog, &choices, feed);
}

struct op_error *opd_oprofilefs_open_buffer(int *ret)
{
	*ret = open(OP_DRIVER_DIR "/buffer", O_RDONLY | O_CLOEXEC);
	if (*ret >= 0)
		return NULL;

	struct op_error *err = op_error_errno("Failed to open profile device");

	if (err->code == EBUSY)
		return op_error_remedy(
			err, "stop whatever holds it or the counters: another oprofiled, perf, "
			     "the nmi_watchdog, or a guest's virtual PMU");
	if (err->code == EPERM && op_driver_has_xenoprof())
		return op_error_remedy(
			err,
			"first run opcontrol --start-daemon in dom0, with this guest in --active-domains");
	return err;
}

struct op_error *opd_oprofilefs_enable(bool on)
{
	struct op_error *err = opd_oprofilefs_write("enable", "%d", on);

	if (err && err->code == EPERM && op_driver_has_xenoprof())
		return op_error_remedy(
			err,
			"Xen waits for every active domain: run opcontrol --start in each, then here");
	return err;
}

/* The driver empties a CPU's buffer when code is unmapped there, as well as every 100 ms. */
bool opd_oprofilefs_collect(void)
{
	op_auto(fd) int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	long reached = 0, online = sysconf(_SC_NPROCESSORS_ONLN);
	cpu_set_t before, one;

	if (sched_getaffinity(0, sizeof(before), &before) < 0)
		return false;
	for (int cpu = 0; reached < online && cpu < CPU_SETSIZE; cpu++) {
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (sched_setaffinity(0, sizeof(one), &one) < 0)
			continue;

		void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, program, 0);

		reached += code != MAP_FAILED && !munmap(code, 1);
	}
	sched_setaffinity(0, sizeof(before), &before);
	return reached == online;
}

static long look_up_cookie(uint64_t cookie, char *path, size_t size)
{
#if UINTPTR_MAX == UINT32_MAX
	/* The cookie takes two registers, except in 32-bit x86 builds of Linux 5.10. */
	long length = syscall(SYS_lookup_dcookie, cookie, path, size);

	if (length >= 0 || errno != EFAULT)
		return length;
#endif
	return syscall(SYS_lookup_dcookie, (unsigned long)cookie, path, size);
}

char *opd_oprofilefs_cookie_path(uint64_t cookie)
{
	char path[PATH_MAX];
	long length = look_up_cookie(cookie, path, sizeof(path));

	return length > 0 ? op_strndup(path, strnlen(path, length)) : NULL;
}
