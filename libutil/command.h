/* Running the user's command, held back until whatever measures it is in place. */
#pragma once

#include <signal.h>

#include "libutil/error.h"

struct op_command {
	pid_t pid; /* the caller waits for it, once it is released */
	char *path; /* the program, as found along $PATH */
	int channel; /* to the held child */
};

/* Forks a child that waits.  It will run `argv` with `mask` as its blocked signals. */
struct op_error *op_command_hold(const char *const *argv, const sigset_t *mask,
				 struct op_command *ret);
/* Lets it run, and returns once it does.  Fails if the program could not be started. */
struct op_error *op_command_release(struct op_command *command);
/* A child that is still held ends without running anything.  Safe for all zeros. */
void op_command_deinit(struct op_command *command);
#define op_cleanup_command op_command_deinit

/* Says how a command ended, given its wait status, unless it succeeded. */
void op_command_warn_of_status(int status);
