/* Running oprofiled with a setup that need not have been saved. */
#pragma once

#include <sys/types.h>

#include "libop/setup/setup.h"

/* Where oprofiled finds the descriptor that its starter passes. */
#define OP_LAUNCH_FD 3

enum op_launch_mode {
	OP_LAUNCH_DAEMON, /* the process ends once its daemon is ready */
	OP_LAUNCH_PRIVATE, /* it records for operf until OP_LAUNCH_FD is shut down */
	OP_LAUNCH_CHECK, /* it prints what can be profiled here */
};

/* Opens /dev/null for any standard stream that is closed, so that no file takes its number. */
void op_fill_standard_streams(void);

/* `arguments` are further options, and `fd` may be -1.  The process shares our output streams. */
struct op_error *op_launch(enum op_launch_mode mode, const struct op_setup *setup,
			   const struct op_strings *arguments, int fd, pid_t *ret);
/* Waits for its end.  False if it failed, which it has explained. */
bool op_launch_wait(pid_t pid);
