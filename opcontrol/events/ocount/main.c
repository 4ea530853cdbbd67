/* ocount: counts events for a command, for tasks or for CPUs. */
#include <sys/wait.h>

#include "libutil/clock.h"
#include "libutil/command.h"
#include "libutil/program.h"
#include "opcontrol/events/ocount/ocount.h"

#define NO_DEADLINE UINT64_MAX

static sigset_t awaited_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	return signals;
}

/* Leaves it unreaped, so that /proc still has its times. */
static bool has_ended(pid_t child)
{
	siginfo_t info = { 0 };

	return child && !waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) && info.si_pid;
}

/* Returns false at the deadline, and true if counting is over before it. */
static bool wait_for_end(pid_t child, uint64_t deadline)
{
	sigset_t signals = awaited_signals();

	for (uint64_t now; (now = op_now_ns()) < deadline;) {
		struct timespec left = op_timespec(OP_MIN(deadline - now, 3600 * OP_SECOND));
		siginfo_t info = { 0 };
		int signal = sigtimedwait(&signals, &info, &left);
		/* The terminal interrupts the command too, which may need time to clean up. */
		bool is_for_command = child && info.si_code == SI_KERNEL;

		if ((signal == SIGINT && !is_for_command) || signal == SIGTERM || has_ended(child))
			return true;
	}
	return false;
}

static struct op_error *count(const struct ocount_run *run, pid_t child, uint64_t start)
{
	const struct ocount_options *options = run->options;

	for (uint64_t interval = 1;; interval++) {
		bool over = wait_for_end(child, options->interval_ms ?
							start + interval * options->interval_ms *
									OP_MILLISECOND :
							NO_DEADLINE);

		op_try(ocount_read(run));
		ocount_print(run, op_now_ns() - start);
		if (fflush(run->out))
			return op_error_errno("cannot write to %s",
					      options->output ?: "standard output");
		if (over || interval == options->intervals)
			return NULL;
	}
}

static void finish_command(pid_t child)
{
	int status;

	if (waitpid(child, &status, WNOHANG) == child)
		op_command_warn_of_status(status);
	else
		kill(child, SIGTERM);
}

static struct op_error *make_plan(const struct ocount_options *options, struct op_event_plan *ret)
{
	op_try(op_event_plan_make(
		&(struct op_event_request){ .specs = &options->events, .counting = true }, ret));
	if (!options->events.count && ret->items->info.is_time)
		op_warn("there is no cycle counter here, so this counts TIMER: CPU time, in nanoseconds");
	return NULL;
}

static struct op_error *run_ocount(const struct ocount_options *options)
{
	op_auto(event_plan) struct op_event_plan plan = { 0 };
	op_auto(ocount_targets) struct ocount_targets targets = { 0 };
	op_auto(command) struct op_command command = { 0 };
	sigset_t signals = awaited_signals(), usual;

	op_try(make_plan(options, &plan));
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &usual);
	if (options->mode == OCOUNT_COMMAND) {
		op_try(op_command_hold((const char *const *)options->command.items, &usual,
				       &command));
		op_vector_add(&targets)->id = command.pid;
	} else {
		op_try(ocount_targets_find(options, &targets));
	}

	struct ocount_run run = { options, &plan, &targets, command.path, stdout };

	op_try(ocount_open(&run));

	op_auto(file) FILE *file = options->output ? fopen(options->output, "we") : NULL;
	uint64_t start = op_now_ns();

	if (options->output && !file)
		return op_error_errno("cannot write to %s", options->output);
	run.out = file ?: stdout;
	if (!command.pid) {
		op_warn("Press Ctl-c or 'kill -SIGINT %d' to stop counting", getpid());
		return count(&run, 0, start);
	}
	op_try(op_command_release(&command));

	struct op_error *err = count(&run, command.pid, start);

	finish_command(command.pid);
	return err;
}

int main(int argc, const char **argv)
{
	op_auto(ocount_options) struct ocount_options options;
	struct op_error *err = ocount_options_parse(argc, argv, &options);

	if (!err && !options.done)
		err = run_ocount(&options);
	return op_exit_status(err);
}
