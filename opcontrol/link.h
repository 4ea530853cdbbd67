/* Finding the daemon, starting it, and asking things of it. */
#pragma once

#include "libop/control/message.h"
#include "libop/setup/setup.h"

struct link {
	int dir; /* holds the daemon's socket; -1 if no daemon lives */
	pid_t pid;
	bool sampling; /* before the last command */
	bool stuck; /* it gave no answer in time */
	struct op_setup setup; /* the one in force */
};

void link_init(struct link *link);
void link_deinit(struct link *link);
#define op_cleanup_link link_deinit

static inline bool link_lives(const struct link *link)
{
	return link->dir >= 0;
}

/* Unless a daemon has been found already, looks for one that listens in `dir`, which may be -1. */
struct op_error *link_find(struct link *link, int dir);
/* Starts one that listens in `dir` as well as in its session directory. */
struct op_error *link_start(struct link *link, int dir, const struct op_setup *setup, bool verbose);

/* `report` may be NULL; otherwise it gets the daemon's lines for --status. */
struct op_error *link_call(struct link *link, enum op_verb verb, const char *argument,
			   char **report);
/* Ends the daemon, by force if it is stuck. */
struct op_error *link_shut_down(struct link *link);

/* Gives a process that is on its way out the time to let go of its files. */
void await_exit(pid_t pid);
