/* Independent jobs on all the CPUs that this process may use. */
#pragma once

#include "libutil/memory.h"

unsigned op_usable_cpus(void);

/*
 * Calls `job` once for each index below `count`, starting them in order, and returns when all are
 * done.  A job may call this too.
 */
void op_parallel(size_t count, void (*job)(void *context, size_t index), void *context);
