/*
 * A host of any size behind the poller's seam.  Its CPUs are scheduled much as by credit2: a vCPU
 * that wakes gets the CPU once the one that has it has run for a millisecond.  If dom0's wakes
 * before that, it waits for the whole turn of ten.
 */
#pragma once

#include "daemon/passive/overhead.h"
#include "daemon/passive/sampler/poller.h"
#include "daemon/passive/shares.h"
#include "libop/xen/margin.h"
#include "libutil/clock.h"

#define PERIOD_NS OP_MILLISECOND
#define SAMPLER_CPU 0

struct costs {
	uint64_t poll_ns;
	uint64_t look_ns; /* in the call */
	uint64_t return_ns; /* and after it, until the vCPU runs again */
	uint64_t wake_ns; /* of the sampler */
};

/* What the lab measures, and an estimate for hardware: a hypercall, an IPI, a deep sleep's end. */
extern const struct costs emulated_costs, real_costs;

enum place { HOT_A, HOT_B, BLOCKING_CALL, SPINNING, PLACES, ASLEEP, AT_DEVICE };

/* Each time, it lasts from half to one and a half times `ns`. */
struct phase {
	enum place place;
	uint64_t ns; /* 0 ends a list */
};

/* Each of its vCPUs goes round the same phases. */
struct guest {
	const struct phase *phases;
	unsigned vcpus; /* 0 is 1 */
	unsigned cpu_plus_one; /* 1 or 2; with 0, each vCPU has a CPU to itself */
	bool unlisted, paused, destroyed;
	bool has_lock; /* while a look stops one of its vCPUs, the others spin */
	uint64_t naming_ns; /* what each look costs dom0 after the sampler */
	double waits_wish;

	/* What really happened to it. */
	uint64_t true_ns[PLACES], waited_ns, at_device_ns, stopped_ns, polls, stops;
	/* What was reported. */
	struct op_weights samples[PLACES];
	uint64_t lost, looks, same_cpu_looks, idle_looks;
	uint64_t first_sample_ns, last_sample_ns;
	struct opd_account total;

	struct opd_sample_sink sink;
	struct opd_guest_costs costs;
	struct simulated_vcpu *state;
	uint64_t locked_until_ns;
};

struct host {
	/* The test sets these. */
	struct guest *guests; /* the first has id 1 */
	unsigned count;
	uint64_t seed;
	const struct costs *costs;
	struct opd_poller_settings settings;

	struct opd_xen_host seam;
	struct opd_poller_sink sink;
	struct opd_poller *poller;
	struct simulated_cpu *cpus;
	size_t cpu_count;
	struct opd_host_costs spent;
	uint64_t now_ns, sampler_ns;
	double others_ns; /* of dom0's CPU time: for naming and waits */
};

/* Left at zero, the costs are the real ones, and the settings are the defaults. */
void host_start(struct host *host);
/* Lets time pass, and shares it out as often as the daemon does. */
void host_run(struct host *host, uint64_t ns);
void host_set_paused(struct host *host, struct guest *guest, bool paused);
void host_stop(struct host *host);
