/*
 * Preloaded, this stands in for performance counters at perf_event_open: cache misses become page
 * faults, and every other hardware event becomes the CPU clock.  $FAKE_PMU picks their character:
 *
 *   none          there are no counters, whatever this machine has
 *   works         they count
 *   dead          they open, and stay at zero
 *   held          another user has them all
 *   single        there is one, and a pinned event that finds it taken reads as end of file
 *   no-exclusion  they reject every flag that excludes a mode
 *
 * What was asked for is appended to $FAKE_PMU_LOG.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef long syscall_function(long number, ...);

syscall_function fake_syscall __asm__("syscall");

static bool is(const char *character)
{
	return !strcmp(getenv("FAKE_PMU") ?: "works", character);
}

static long fail(int code)
{
	errno = code;
	return -1;
}

static void log_request(const struct perf_event_attr *attr, int cpu)
{
	const char *path = getenv("FAKE_PMU_LOG");
	FILE *log = path ? fopen(path, "ae") : NULL;

	if (!log)
		return;
	fprintf(log, "type=%u config=%#llx config1=%#llx period=%llu kernel=%d user=%d cpu=%d\n",
		attr->type, attr->config, attr->config1, attr->sample_period, !attr->exclude_kernel,
		!attr->exclude_user, cpu);
	fclose(log);
}

static long open_counter(syscall_function *real, struct perf_event_attr attr, const long *args)
{
	static long holder = -1;
	bool misses = attr.type == PERF_TYPE_HARDWARE &&
		      (__u32)attr.config == PERF_COUNT_HW_CACHE_MISSES;
	bool taken = is("single") && attr.pinned && fcntl((int)holder, F_GETFD) >= 0;

	log_request(&attr, (int)args[2]);
	if (is("none"))
		return fail(ENOENT);
	if (is("held"))
		return fail(EBUSY);
	if (is("no-exclusion") &&
	    (attr.exclude_kernel || attr.exclude_user || attr.exclude_hv || attr.exclude_idle))
		return fail(EINVAL);
	if (taken)
		return open("/dev/null", O_RDONLY | O_CLOEXEC);

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = misses ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_CPU_CLOCK;
	attr.config1 = attr.config2 = 0;
	attr.exclude_idle = 1;
	if (is("dead"))
		attr.config = PERF_COUNT_SW_DUMMY;
	holder = real(SYS_perf_event_open, &attr, args[1], args[2], args[3], args[4]);
	return holder;
}

/* Like the C library's own, this takes six words whatever the call. */
__attribute__((no_sanitize("address"))) long fake_syscall(long number, ...)
{
	syscall_function *real = (syscall_function *)dlsym(RTLD_NEXT, "syscall");
	long args[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);

	const struct perf_event_attr *attr = (const void *)args[0];

	if (number == SYS_perf_event_open && attr->type != PERF_TYPE_SOFTWARE)
		return open_counter(real, *attr, args);
	return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
