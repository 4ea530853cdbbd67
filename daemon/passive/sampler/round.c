/* One round of polls, and the looks that they lead to. */
#include "daemon/passive/sampler/state.h"

static unsigned own_cpu(struct opd_poller *poller)
{
	if (poller->own_cpu_round != poller->round) {
		poller->own_cpu = poller->xen->own_cpu(poller->xen);
		poller->own_cpu_round = poller->round;
	}
	return poller->own_cpu;
}

static bool is_resting(const struct vcpu *vcpu, const struct opd_look *look)
{
	for (size_t i = 0; i < RESTING_PLACES; i++)
		if (vcpu->resting_places[i].pc == look->pc &&
		    vcpu->resting_places[i].sp == look->sp)
			return true;
	return false;
}

/*
 * On the sampler's own CPU, a vCPU that has woken and not yet run looks like one that the sampler
 * displaced, except that it is still at its blocking call.  Reading a blocked vCPU's registers
 * tells where that is, and neither wakes it nor takes any of its time.
 */
static void learn_resting_place(struct opd_poller *poller, struct domain *domain, unsigned index)
{
	struct vcpu *vcpu = &domain->vcpus[index];
	struct opd_look look = { .domain_id = domain->target.id,
				 .vcpu = index,
				 .time_ns = vcpu->polled_at_ns };
	struct opd_vcpu_state after;

	if (!poller->xen->look(poller->xen, &look, NULL, &after) || after.cpu_ns != vcpu->cpu_ns)
		return;
	vcpu->wants_place = false;
	if (is_resting(vcpu, &look))
		return;

	unsigned place = vcpu->next_place++ % RESTING_PLACES;

	vcpu->resting_places[place].pc = look.pc;
	vcpu->resting_places[place].sp = look.sp;
}

static bool is_halted(struct opd_poller *poller, struct domain *domain)
{
	struct opd_domain_state state;

	if (!domain->halted)
		domain->halted = !poller->xen->domain(poller->xen, domain->target.id, &state) ||
				 state.halted;
	return domain->halted;
}

/* One from another CPU may yet be scaled up. */
static uint64_t span_of_look(const struct opd_poller *poller, const struct poll *poll,
			     bool same_cpu)
{
	uint64_t span_ns = same_cpu ? poll->ready_ns : poll->running_ns;
	uint64_t most_ns = (uint64_t)((double)span_ns / poller->stretch * OPD_MOST_SPANS);

	return same_cpu ? OP_MIN(span_ns + TURN_NS / 2, most_ns) :
			  OP_MIN(span_ns, most_ns / OPD_MOST_SCALE);
}

static void look_at(struct opd_poller *poller, const struct poll *poll, bool same_cpu)
{
	struct domain *domain = poll->domain;
	struct vcpu *vcpu = &domain->vcpus[poll->index];
	struct opd_look look = { .domain_id = domain->target.id,
				 .vcpu = poll->index,
				 .time_ns = now_ns(poller),
				 .span_ns = span_of_look(poller, poll, same_cpu) };
	void *stack = poller->settings.stacks ? poller->stack : NULL;
	struct opd_vcpu_state after;

	vcpu->displaced_in = same_cpu ? poller->round : 0;
	if (!poller->xen->look(poller->xen, &look, stack, &after))
		return;
	opd_poller_count(domain, vcpu, &after);
	opd_pace_looked(poller, domain, vcpu, look.time_ns);
	/* It may have blocked between the poll and the look. */
	if (after.activity < OPD_VCPU_RUNNABLE || is_resting(vcpu, &look))
		return;
	vcpu->wants_place |= same_cpu;
	look.flags |= same_cpu ? OPD_LOOK_SAME_CPU : 0;
	domain->looked_at_ns = look.time_ns;
	poller->sink->look(poller->sink, &look, stack);
}

static void count_waiting(const struct poll *poll)
{
	if (poll->domain)
		poll->domain->vcpus[poll->index].account.waiting_ns += poll->ready_ns;
}

/*
 * Xen does not tell which of those that have run on our CPU we took it from.  Not the one that we
 * took it from last time, which had it back first; of the others, likely one that has run more.
 */
static void offer_as_displaced(struct opd_poller *poller, const struct poll *poll, uint64_t ran_ns)
{
	if (poll->domain->vcpus[poll->index].displaced_in + 1 == poller->round)
		ran_ns = 1;
	poller->displaced_ran_ns += ran_ns;
	if (random_below(poller, poller->displaced_ran_ns) >= ran_ns) {
		count_waiting(poll);
		return;
	}
	count_waiting(&poller->displaced);
	poller->displaced = *poll;
}

/*
 * A CPU was running one vCPU when the round began.  Any that seems to be on it later in the round
 * is there because of our own look, at the start of its turn, and would bias the shares.
 */
static bool claim(struct opd_poller *poller, unsigned cpu)
{
	struct op_intmap_slot *last = op_intmap_insert(&poller->claims, cpu);
	bool is_free = last->number != poller->round;

	last->number = poller->round;
	return is_free;
}

/* Reads a vCPU's state without disturbing it, and looks at it if it is at work. */
static void poll_vcpu(struct opd_poller *poller, struct domain *domain, unsigned index,
		      struct lot *lot)
{
	struct vcpu *vcpu = &domain->vcpus[index];
	const struct poll poll = opd_pace_choose(poller, domain, index, lot);
	struct opd_vcpu_state state;

	if (!(poll.running_ns || poll.ready_ns) || !opd_poller_read(poller, domain, index, &state))
		return;

	bool running = state.activity == OPD_VCPU_RUNNING;
	uint64_t ran_ns = vcpu->cpu_ns - vcpu->polled_cpu_ns;

	opd_pace_polled(poller, domain, vcpu, running);
	if (ran_ns)
		domain->halted = false;
	if (state.activity == OPD_VCPU_BLOCKED && vcpu->wants_place)
		learn_resting_place(poller, domain, index);
	if (state.activity < OPD_VCPU_RUNNABLE)
		return;
	if (running) {
		if (!claim(poller, state.cpu))
			count_waiting(&poll);
		else if (poll.running_ns)
			look_at(poller, &poll, false);
		return;
	}
	if (!poll.ready_ns)
		return;

	bool near = ran_ns && state.cpu == own_cpu(poller);

	if (!vcpu->cpu_ns || ((near || !ran_ns) && is_halted(poller, domain)))
		return;
	if (poller->xen->awaits_device(poller->xen, domain->target.id, index))
		vcpu->account.emulation_ns += poll.ready_ns;
	else if (near)
		offer_as_displaced(poller, &poll, ran_ns);
	else
		count_waiting(&poll);
}

static void visit(struct opd_poller *poller, struct domain *domain)
{
	unsigned first = random_below(poller, domain->vcpu_count);
	struct lot lot = { erand48(poller->random), domain->busy_count };

	for (unsigned turn = 0; turn < domain->vcpu_count; turn++)
		poll_vcpu(poller, domain, (first + turn) % domain->vcpu_count, &lot);
}

void opd_poller_round(struct opd_poller *poller)
{
	struct domain **domains = poller->domains.items;

	poller->round++;
	poller->began_ns = now_ns(poller);
	poller->polls = poller->looks_ns = poller->displaced_ran_ns = 0;
	poller->displaced.domain = NULL;
	opd_pace_begin_round(poller);
	/* Whoever comes first may claim a CPU, so the order is a new shuffle each time. */
	for (size_t left = poller->domains.count; left; left--) {
		size_t chosen = random_below(poller, left);
		struct domain *domain = domains[chosen];

		domains[chosen] = domains[left - 1];
		domains[left - 1] = domain;
		if (domain->target.look && !domain->gone)
			visit(poller, domain);
	}
	if (poller->displaced.domain)
		look_at(poller, &poller->displaced, true);
	opd_pace_end_round(poller);
}
