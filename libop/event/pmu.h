/* The performance counters as the kernel offers them: what there is, and whether it works. */
#pragma once

#include "libop/event/plan.h"

enum op_pmu_state {
	OP_PMU_ABSENT,
	OP_PMU_DEAD, /* a counter opens, and stays at zero */
	OP_PMU_PRESENT, /* it counts, or is held by another, or is denied to this user */
};

/* Counts cycles for a moment.  With `sampling`, a counter that cannot interrupt is absent. */
enum op_pmu_state op_pmu_probe(bool sampling);
/* Why an event that needs a counter cannot be had in that state, and the remedy. */
struct op_error *op_pmu_explain(enum op_pmu_state state);
/* Whether the kernel has perf_event at all. */
bool op_perf_event_exists(void);

/* A hybrid CPU has one of these for each kind of core; any other has none. */
struct op_core_kind {
	uint32_t type; /* for perf_event_attr */
	char *cpus;
};

struct op_core_kinds {
	struct op_core_kind *items;
	size_t count;
	size_t capacity;
};

void op_core_kinds_read(struct op_core_kinds *ret);
void op_core_kinds_deinit(struct op_core_kinds *kinds);
#define op_cleanup_core_kinds op_core_kinds_deinit

/*
 * Opens a counter on trial, running and sharing its register with no other: on `cpu` if it works
 * there, else on one where it does.  A descriptor, or -1 with errno set.
 */
int op_trial_open(const struct op_event_counter *counter, int cpu);
/* False if the kernel found no register for it. */
bool op_trial_read(int fd, uint64_t *count);
