#include "libop/event/driver.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "libop/event/catalog.h"
#include "libutil/file.h"
#include "libutil/text.h"

#define OPROFILEFS_MAGIC 0x6f70726f

static bool forced(const char *driver)
{
	return !strcmp(getenv("OPROFILE_DRIVER") ?: "", driver);
}

bool op_driver_mounted(void)
{
	struct statfs fs;

	return !statfs(OP_DRIVER_DIR, &fs) && fs.f_type == OPROFILEFS_MAGIC;
}

static bool kernel_has_oprofilefs(void)
{
	op_auto(free) char *list = op_read_value("/proc/filesystems");

	return list && strstr(list, "oprofilefs");
}

static bool kernel_may_have_module(void)
{
	struct utsname kernel;
	char *rest;

	if (uname(&kernel) < 0)
		return false;

	unsigned long major = strtoul(kernel.release, &rest, 10);

	return major < 5 || (major == 5 && *rest && strtoul(rest + 1, NULL, 10) < 12);
}

static void load_module(void)
{
	char *arguments[] = { "modprobe", "-q", "oprofile", NULL };
	pid_t pid;

	if (!posix_spawn(&pid, "/sbin/modprobe", NULL, NULL, arguments, environ))
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

bool op_driver_attach(void)
{
	if (op_driver_mounted())
		return true;
	if (forced("perf"))
		return false;
	if (kernel_may_have_module() && !kernel_has_oprofilefs())
		load_module();
	return kernel_has_oprofilefs() && (!mkdir(OP_DRIVER_DIR, 0755) || errno == EEXIST) &&
	       !mount("nodev", OP_DRIVER_DIR, "oprofilefs", 0, NULL);
}

struct op_error *op_driver_detach(void)
{
	if (!op_driver_mounted())
		return NULL;
	if (umount(OP_DRIVER_DIR) < 0)
		return op_error_errno("cannot unmount " OP_DRIVER_DIR);
	/* The driver may be built in, or mounted elsewhere too; then it stays. */
	syscall(SYS_delete_module, "oprofile", O_NONBLOCK);
	return NULL;
}

const struct op_cpu_type *op_driver_cpu(void)
{
	op_auto(free) char *name = op_driver_mounted() ? op_read_value(OP_DRIVER_DIR "/cpu_type") :
							 NULL;

	if (!name)
		return NULL;
	if (!strcmp(name, "i386/arch_perfmon") && op_after(op_cpu_detect()->name, "i386/"))
		return op_cpu_detect();
	return op_cpu_type_by_name(name) ?: op_cpu_type_by_name("generic");
}

bool op_driver_has_xenoprof(void)
{
	return op_driver_mounted() && !access(OP_DRIVER_DIR "/passive_domains", F_OK);
}

bool op_driver_has_the_counters(void)
{
	const struct op_cpu_type *cpu = op_driver_cpu();

	if (!cpu || op_cpu_type_is_timer(cpu) || forced("perf"))
		return false;
	return forced("legacy") || op_driver_has_xenoprof() || op_pmu_probe(true) != OP_PMU_PRESENT;
}

/* No event at all is the default one, which is cycles where there are counters. */
static bool wants_counters(const struct op_strings *specs)
{
	op_auto(event_table) struct op_event_table software = { 0 };

	op_error_free(op_event_table_load(&software, "software"));
	op_vector_each(spec, specs) {
		op_auto(free) char *name = op_strndup(*spec, strcspn(*spec, ":"));

		if (!op_event_table_find(&software, name))
			return true;
	}
	return !specs->count;
}

bool op_driver_wanted(const struct op_setup *setup)
{
	if (!op_driver_mounted() || forced("perf"))
		return false;
	return forced("legacy") || !op_perf_event_exists() ||
	       (wants_counters(&setup->events) && op_driver_has_the_counters());
}
