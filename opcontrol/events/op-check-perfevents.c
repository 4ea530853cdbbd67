/* op-check-perfevents: whether perf_event can sample here, as an exit status. */
#include <errno.h>
#include <popt.h>
#include <sched.h>

#include "libop/event/pmu.h"
#include "libutil/program.h"

/* The errno of opening the timer in user mode, which is the least that profiling needs. */
static int try_timer(void)
{
	struct op_event_counter timer = { .attr = { .type = PERF_TYPE_SOFTWARE,
						    .size = sizeof(timer.attr),
						    .config = PERF_COUNT_SW_CPU_CLOCK,
						    .exclude_kernel = 1 } };
	op_auto(fd) int fd = op_trial_open(&timer, sched_getcpu());

	return fd < 0 ? errno : 0;
}

static void explain(int code)
{
	fprintf(stderr, "perf_event_open syscall returned %s\n", strerror(code));
	if (code) {
		errno = code;
		op_warn_error(
			op_perf_event_error(&(struct op_event_info){ .name = "TIMER" }, false));
		return;
	}

	enum op_pmu_state state = op_pmu_probe(true);

	if (state != OP_PMU_PRESENT)
		op_warn_error(op_error_context(op_pmu_explain(state),
					       "only the timer and software events work"));
}

int main(int argc, const char **argv)
{
	int verbose = 0, help = 0;
	const struct poptOption options[] = { { "verbose", 'v', POPT_ARG_NONE, &verbose, 0,
						"say what perf_event_open returned", NULL },
					      { "help", 'h', POPT_ARG_NONE, &help, 0,
						"show this help", NULL },
					      POPT_TABLEEND };
	poptContext context = poptGetContext(NULL, argc, argv, options, 0);
	bool understood = poptGetNextOpt(context) == -1 && !poptPeekArg(context);

	if (help || !understood)
		poptPrintHelp(context, stderr, 0);
	poptFreeContext(context);
	if (help || !understood)
		return understood ? EXIT_SUCCESS : EXIT_FAILURE;

	int code = try_timer();

	if (verbose)
		explain(code);
	return code;
}
