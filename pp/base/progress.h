/* A line on standard error that says how far a slow report has come, if that is a terminal. */
#pragma once

#include "libutil/parallel.h"

/* Shows nothing for the first two seconds. */
void pp_progress_start(void);
/* Erases the line for good.  Output does this when it starts. */
void pp_progress_stop(void);

/* `doing` must be a constant. */
void pp_progress_stage(const char *doing, size_t steps);
/* op_parallel() as a stage, with a step for each job. */
void pp_parallel(const char *doing, size_t count, void (*job)(void *context, size_t index),
		 void *context);
