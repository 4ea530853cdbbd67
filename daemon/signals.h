/* Signals, noted by the loop and acted on outside it. */
#pragma once

#include "daemon/loop.h"

struct opd_signals {
	int fd;
	struct opd_watch *watch;
	bool terminate; /* TERM or INT */
	bool hang_up;
	bool alarm;
};

/* Also makes harmless USR1 and USR2, which old scripts send, and PIPE and XFSZ. */
struct op_error *opd_signals_init(struct opd_signals *signals, struct opd_loop *loop);
/* Safe for all zeros. */
void opd_signals_deinit(struct opd_signals *signals);
