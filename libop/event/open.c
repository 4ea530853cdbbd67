/* Alone in its file, so that a test can link its own in this one's place. */
#include <sys/syscall.h>

#include "libop/event/plan.h"

int op_perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
}
