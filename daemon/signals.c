#include "daemon/signals.h"

#include <signal.h>
#include <sys/signalfd.h>

static void note_signals(void *context, uint32_t events OP_UNUSED)
{
	struct opd_signals *signals = context;
	struct signalfd_siginfo info;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		signals->terminate |= info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT;
		signals->hang_up |= info.ssi_signo == SIGHUP;
		signals->alarm |= info.ssi_signo == SIGALRM;
	}
}

struct op_error *opd_signals_init(struct opd_signals *signals, struct opd_loop *loop)
{
	static const int caught[] = { SIGTERM, SIGINT,	SIGHUP,	 SIGALRM,
				      SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < OP_COUNT(caught); i++)
		sigaddset(&set, caught[i]);
	sigprocmask(SIG_SETMASK, &set, NULL);
	*signals = (struct opd_signals){ .fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC) };
	if (signals->fd < 0)
		return op_error_errno("cannot wait for signals");
	return opd_watch_fd(loop, signals->fd, EPOLLIN, note_signals, signals, &signals->watch);
}

void opd_signals_deinit(struct opd_signals *signals)
{
	if (!signals->watch)
		return;
	opd_watch_destroy(op_take(signals->watch));
	op_cleanup_fd(&signals->fd);
}
