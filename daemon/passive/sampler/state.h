/* What the poller's parts share: poller.c keeps the accounts, pace.c plans, and round.c looks. */
#pragma once

#include "daemon/passive/sampler/poller.h"
#include "libutil/clock.h"
#include "libutil/map.h"
#include "libutil/vector.h"

#define RESTING_PLACES 4
/*
 * A vCPU that gets a CPU keeps it for a millisecond, and credit2 makes whoever wakes meanwhile wait
 * for ten.  So after a look on its own CPU the sampler rests, and half of that goes to the look.
 */
#define TURN_NS (1200 * OP_MICROSECOND)

struct vcpu {
	uint64_t cpu_ns; /* Xen's count, as last read */
	struct opd_account account; /* the next one */
	bool accounted; /* it has had one since sampling began */

	uint64_t span_ns; /* the mean time between its polls */
	double unpolled_ns; /* by how much the rounds have stood for more than its polls */
	uint64_t polled_at_ns, polled_cpu_ns;
	double duty; /* the part of recent time in which it ran */
	uint64_t look_ns; /* what it has been charged for a look since its last poll, or 0 */
	uint64_t displaced_in; /* the last round that took its CPU */

	/* Where it was seen to block. */
	struct {
		uint64_t pc, sp;
	} resting_places[RESTING_PLACES];
	unsigned next_place;
	bool wants_place;
};

struct domain {
	struct opd_target target;
	bool gone, halted;
	unsigned cap_percent;
	uint64_t followed_at_ns, checked_at_ns, released_at_ns, looked_at_ns;
	double look_ns; /* what a look has lately cost it */
	double gap_ns, duty; /* see struct opd_domain_gap; and the sum of its vCPUs' */
	unsigned vcpu_count, busy_count;
	struct vcpu vcpus[];
};

struct poll {
	struct domain *domain;
	unsigned index;
	uint64_t running_ns, ready_ns; /* what it stands for, if it finds the vCPU so; or 0 */
};

/* What is drawn for a domain in a round: see opd_pace_choose(). */
struct lot {
	double left;
	unsigned busy_count; /* when it was drawn */
};

struct opd_poller {
	struct opd_xen_host *xen;
	struct opd_poller_sink *sink;
	struct opd_poller_settings settings;
	double part; /* of a dom0 CPU, that it may take */
	bool on;
	OP_VECTOR(struct domain *) domains;
	unsigned short random[3];
	uint64_t account_at_ns;

	/* Polls are gathered into rounds. */
	double interval_ns; /* the mean time between two */
	double draw; /* this one's random number, below 1 */
	double stretch; /* how many of those this one stands for: more than 1, as it is late */
	double rounds_until_ns; /* the time up to which they have stood for */
	uint64_t last_length_ns; /* of the last one */
	uint64_t rest_until_ns;
	uint64_t round_at_ns; /* 0 until it is planned */
	uint64_t round; /* its number */
	struct op_intmap claims; /* for each physical CPU, the last round that saw who was on it */
	unsigned own_cpu;
	uint64_t own_cpu_round; /* in which that was asked */
	struct poll displaced; /* the one on that CPU which this round will look at */
	uint64_t displaced_ran_ns; /* by all those that it was chosen from */
	uint64_t began_ns, polls, looks_ns; /* of this round */
	uint64_t accounting_ns; /* since the last round */
	uint64_t own_cpu_ns, fastest_poll_ns;
	double round_ns, delay_ns; /* what a round has lately cost dom0: its work, and delays */
	double late_ns; /* how late they have been */

	uint8_t stack[OPD_LOOK_STACK_BYTES];
};

static inline uint64_t now_ns(struct opd_poller *poller)
{
	return poller->xen->now_ns(poller->xen);
}

static inline uint64_t random_below(struct opd_poller *poller, uint64_t limit)
{
	return (uint64_t)(erand48(poller->random) * (double)limit);
}

/* These two add the vCPU's new CPU time to its account. */
void opd_poller_count(const struct domain *domain, struct vcpu *vcpu,
		      const struct opd_vcpu_state *state);
bool opd_poller_read(struct opd_poller *poller, struct domain *domain, unsigned index,
		     struct opd_vcpu_state *ret);
void opd_poller_round(struct opd_poller *poller);

/* Gives each of the domain's vCPUs its first span. */
void opd_pace_begin(struct opd_poller *poller, struct domain *domain);
/* Quickens the polls of a vCPU whose account shows that it is no longer idle. */
void opd_pace_accounted(struct opd_poller *poller, struct domain *domain, struct vcpu *vcpu);
void opd_pace_begin_round(struct opd_poller *poller);
/* What the vCPU's poll in this round is to stand for.  Each of a domain's takes from one lot. */
struct poll opd_pace_choose(struct opd_poller *poller, struct domain *domain, unsigned index,
			    struct lot *lot);
void opd_pace_polled(struct opd_poller *poller, struct domain *domain, struct vcpu *vcpu,
		     bool running);
void opd_pace_looked(struct opd_poller *poller, struct domain *domain, struct vcpu *vcpu,
		     uint64_t began_ns);
/* Takes note of what the round has cost. */
void opd_pace_end_round(struct opd_poller *poller);
/* The instant of the next, or OPD_POLLER_NEVER. */
uint64_t opd_pace_plan_round(struct opd_poller *poller);
