#include "testsuite/unit/simulated_xen.h"

#define US OP_MICROSECOND
#define RATE_LIMIT_NS OP_MILLISECOND
#define SLICE_NS (10 * OP_MILLISECOND)
#define SWITCH_NS (2 * US) /* that a vCPU which wakes spends at its blocking call */
#define TICK_NS (1500 * OP_MILLISECOND)
/* One waking of the sampler in so many is held up, for up to so long. */
#define STALL_ODDS 2000
#define STALL_NS (10 * OP_MILLISECOND)
#define MOST_ON_A_CPU 8
#define NEVER UINT64_MAX

const struct costs emulated_costs = { 6 * US, 35 * US, 20 * US, 40 * US };
const struct costs real_costs = { 1 * US, 5 * US, 5 * US, 10 * US };

struct simulated_vcpu {
	struct guest *guest;
	struct simulated_cpu *cpu;
	const struct phase *phase;
	enum place place;
	uint64_t left_ns; /* of its work in that place */
	uint64_t ready_ns; /* when it wakes, or since when it has waited */
	bool urgent; /* it has just woken, or was displaced */
	uint64_t cpu_ns;
	struct opd_shares shares;
};

struct simulated_cpu {
	struct simulated_vcpu *vcpus[MOST_ON_A_CPU], *current;
	unsigned count;
	uint64_t now_ns, turn_began_ns;
	bool held; /* by the sampler */
};

static struct host *host_of(struct opd_xen_host *seam)
{
	return op_container_of(seam, struct host, seam);
}

static uint64_t below(struct host *host, uint64_t limit)
{
	host->seed = host->seed * 6364136223846793005 + 1442695040888963407;
	return (uint64_t)((double)(host->seed >> 11) * 0x1p-53 * (double)limit);
}

static void spend(struct host *host, uint64_t ns)
{
	host->now_ns += ns;
	host->sampler_ns += ns;
	host->spent.sampler_ns += (double)ns;
}

static void next_phase(struct host *host, struct simulated_vcpu *vcpu)
{
	struct simulated_cpu *cpu = vcpu->cpu;

	vcpu->phase = vcpu->phase && vcpu->phase[1].ns ? vcpu->phase + 1 : vcpu->guest->phases;
	vcpu->place = vcpu->phase->place;
	vcpu->left_ns = vcpu->phase->ns / 2 + below(host, vcpu->phase->ns);
	if (vcpu->place < PLACES)
		return;
	vcpu->guest->at_device_ns += vcpu->place == AT_DEVICE ? vcpu->left_ns : 0;
	vcpu->ready_ns = cpu->now_ns + vcpu->left_ns;
	vcpu->urgent = true;
	vcpu->place = BLOCKING_CALL;
	vcpu->left_ns = SWITCH_NS;
	cpu->current = NULL;
}

static void preempt(struct simulated_cpu *cpu, uint64_t ready_ns, bool urgent)
{
	if (!cpu->current)
		return;
	cpu->current->ready_ns = ready_ns;
	cpu->current->urgent = urgent;
	cpu->current = NULL;
}

static uint64_t place_in_queue(const struct simulated_vcpu *vcpu)
{
	return vcpu->ready_ns + (vcpu->urgent ? 0 : SLICE_NS);
}

/* Who is to have the CPU next, and when. */
static struct simulated_vcpu *successor(const struct simulated_cpu *cpu, uint64_t *at_ns)
{
	struct simulated_vcpu *best = NULL;

	*at_ns = NEVER;
	for (unsigned i = 0; i < cpu->count && !cpu->held; i++) {
		struct simulated_vcpu *vcpu = cpu->vcpus[i];
		uint64_t turn_ns = vcpu->urgent ? RATE_LIMIT_NS : SLICE_NS;
		uint64_t due_ns = OP_MAX(vcpu->ready_ns,
					 cpu->current ? cpu->turn_began_ns + turn_ns : cpu->now_ns);

		if (vcpu == cpu->current || vcpu->guest->paused || due_ns > *at_ns)
			continue;
		if (best && due_ns == *at_ns && place_in_queue(vcpu) > place_in_queue(best))
			continue;
		best = vcpu;
		*at_ns = due_ns;
	}
	return best;
}

/* Goes on to the CPU's next event, or to `until_ns`. */
static void step(struct host *host, struct simulated_cpu *cpu, uint64_t until_ns)
{
	struct simulated_vcpu *current = cpu->current;
	uint64_t switch_ns;
	struct simulated_vcpu *next = successor(cpu, &switch_ns);
	uint64_t ns = OP_MIN(OP_MAX(switch_ns, cpu->now_ns), until_ns) - cpu->now_ns;

	if (current) {
		ns = OP_MIN(ns, current->left_ns);
		current->left_ns -= ns;
		current->cpu_ns += ns;
		current->guest->true_ns[current->place] += ns;
	}
	cpu->now_ns += ns;
	if (current && !current->left_ns) {
		next_phase(host, current);
	} else if (next && cpu->now_ns >= switch_ns) {
		preempt(cpu, cpu->now_ns, false);
		next->guest->waited_ns += cpu->now_ns - next->ready_ns;
		cpu->current = next;
		cpu->turn_began_ns = cpu->now_ns;
	}
}

static void catch_up(struct host *host, struct simulated_cpu *cpu)
{
	while (cpu->now_ns < host->now_ns)
		step(host, cpu, host->now_ns);
}

static struct simulated_vcpu *vcpu_now(struct host *host, unsigned id, unsigned index)
{
	struct simulated_vcpu *vcpu = &host->guests[id - 1].state[index];

	catch_up(host, vcpu->cpu);
	return vcpu;
}

static uint64_t now_ns(struct opd_xen_host *seam)
{
	return host_of(seam)->now_ns;
}

static uint64_t own_cpu_ns(struct opd_xen_host *seam)
{
	return host_of(seam)->sampler_ns;
}

static unsigned own_cpu(struct opd_xen_host *seam)
{
	spend(host_of(seam), host_of(seam)->costs->poll_ns);
	return SAMPLER_CPU;
}

static bool read_domain(struct opd_xen_host *seam, unsigned id, struct opd_domain_state *ret)
{
	const struct guest *guest = &host_of(seam)->guests[id - 1];

	spend(host_of(seam), host_of(seam)->costs->poll_ns);
	*ret = (struct opd_domain_state){ guest->vcpus, guest->paused };
	return !guest->destroyed;
}

static unsigned cap_percent(struct opd_xen_host *seam, unsigned id OP_UNUSED)
{
	spend(host_of(seam), host_of(seam)->costs->poll_ns);
	return 0;
}

static bool is_waiting_in(const struct simulated_vcpu *vcpu, enum place place)
{
	return vcpu != vcpu->cpu->current && vcpu->phase->place == place &&
	       vcpu->ready_ns > vcpu->cpu->now_ns;
}

static bool read_vcpu(struct opd_xen_host *seam, unsigned id, unsigned index,
		      struct opd_vcpu_state *ret)
{
	struct host *host = host_of(seam);

	spend(host, host->costs->poll_ns);

	const struct simulated_vcpu *vcpu = vcpu_now(host, id, index);

	vcpu->guest->polls++;
	*ret = (struct opd_vcpu_state){ OPD_VCPU_RUNNABLE, vcpu->cpu - host->cpus, vcpu->cpu_ns };
	if (vcpu == vcpu->cpu->current)
		ret->activity = OPD_VCPU_RUNNING;
	else if (is_waiting_in(vcpu, ASLEEP))
		ret->activity = OPD_VCPU_BLOCKED;
	return !vcpu->guest->destroyed;
}

static bool awaits_device(struct opd_xen_host *seam, unsigned id, unsigned index)
{
	return is_waiting_in(vcpu_now(host_of(seam), id, index), AT_DEVICE);
}

static bool look(struct opd_xen_host *seam, struct opd_look *look, void *stack OP_UNUSED,
		 struct opd_vcpu_state *after)
{
	struct host *host = host_of(seam);
	const struct costs *costs = host->costs;

	spend(host, costs->poll_ns);

	struct simulated_vcpu *vcpu = vcpu_now(host, look->domain_id, look->vcpu);

	look->pc = vcpu->place;
	look->sp = 0x8000;
	if (vcpu == vcpu->cpu->current) {
		if (vcpu->guest->has_lock && host->now_ns < vcpu->guest->locked_until_ns)
			look->pc = SPINNING;
		vcpu->guest->locked_until_ns = host->now_ns + costs->look_ns + costs->return_ns;
		preempt(vcpu->cpu, vcpu->guest->locked_until_ns, false);
		vcpu->guest->stops++;
		vcpu->guest->stopped_ns += costs->look_ns + costs->return_ns;
	}
	spend(host, costs->look_ns);
	return read_vcpu(seam, look->domain_id, look->vcpu, after);
}

static void release(struct opd_xen_host *seam OP_UNUSED, unsigned id OP_UNUSED)
{
}

static void place(struct opd_sample_sink *sink, const struct opd_look *look, uint64_t samples)
{
	struct guest *guest = op_container_of(sink, struct guest, sink);
	double weight = (double)samples;

	guest->samples[look->pc].sum += weight;
	guest->samples[look->pc].squares += weight * weight;
	guest->first_sample_ns = guest->first_sample_ns ?: look->time_ns;
	guest->last_sample_ns = look->time_ns;
}

static void lose(struct opd_sample_sink *sink, uint64_t samples, uint64_t time_ns OP_UNUSED)
{
	op_container_of(sink, struct guest, sink)->lost += samples;
}

static void take_look(struct opd_poller_sink *sink, const struct opd_look *look,
		      const void *stack OP_UNUSED)
{
	struct host *host = op_container_of(sink, struct host, sink);
	struct guest *guest = &host->guests[look->domain_id - 1];

	guest->costs.looks++;
	guest->costs.naming_ns += (double)guest->naming_ns;
	host->others_ns += (double)guest->naming_ns;
	if (!look->span_ns) {
		guest->idle_looks++;
		return;
	}
	guest->looks++;
	guest->same_cpu_looks += (look->flags & OPD_LOOK_SAME_CPU) != 0;
	opd_shares_add_look(&guest->state[look->vcpu].shares, look);
}

static void take_account(struct opd_poller_sink *sink, const struct opd_account *account)
{
	struct host *host = op_container_of(sink, struct host, sink);
	struct guest *guest = &host->guests[account->domain_id - 1];

	guest->total.cpu_ns += account->cpu_ns;
	guest->total.waiting_ns += account->waiting_ns;
	guest->total.emulation_ns += account->emulation_ns;
	guest->total.stolen_ns += account->stolen_ns;
	if (!guest->unlisted)
		opd_shares_add_account(&guest->state[account->vcpu].shares, account);
}

static void add_guest(struct host *host, struct guest *guest)
{
	guest->sink = (struct opd_sample_sink){ PERIOD_NS, place, lose };
	guest->state = op_calloc(guest->vcpus, sizeof(*guest->state));
	for (unsigned i = 0; i < guest->vcpus; i++) {
		struct simulated_cpu *cpu =
			&host->cpus[guest->cpu_plus_one ? guest->cpu_plus_one - 1 :
							  host->cpu_count++];

		guest->state[i] = (struct simulated_vcpu){ guest, cpu, .ready_ns = host->now_ns };
		cpu->vcpus[cpu->count++] = &guest->state[i];
		cpu->now_ns = host->now_ns;
		next_phase(host, &guest->state[i]);
	}
}

void host_start(struct host *host)
{
	size_t cpus = host->cpu_count = 2; /* those that guests can ask for */

	host->seam = (struct opd_xen_host){ now_ns,	   own_cpu_ns,	own_cpu,
					    read_domain,   cap_percent, read_vcpu,
					    awaits_device, look,	release };
	host->sink = (struct opd_poller_sink){ take_look, take_account };
	host->costs = host->costs ?: &real_costs;
	host->settings.period_ns = host->settings.period_ns ?: PERIOD_NS;
	host->settings.overhead = host->settings.overhead > 0 ? host->settings.overhead : 0.01;
	host->poller = opd_poller_create(&host->seam, &host->sink, host->seed);
	host->now_ns = OP_SECOND;
	for (unsigned i = 0; i < host->count; i++)
		cpus += host->guests[i].vcpus = host->guests[i].vcpus ?: 1;
	host->cpus = op_calloc(cpus, sizeof(*host->cpus));
	for (unsigned i = 0; i < host->count; i++) {
		add_guest(host, &host->guests[i]);
		opd_poller_follow(
			host->poller,
			&(struct opd_target){ .id = i + 1, .look = !host->guests[i].unlisted });
	}
	opd_poller_start(host->poller, &host->settings);
}

static void run_sampler(struct host *host)
{
	struct simulated_cpu *cpu = &host->cpus[SAMPLER_CPU];

	host->now_ns += below(host, STALL_ODDS) ? below(host, 50 * US) : below(host, STALL_NS);
	catch_up(host, cpu);
	cpu->held = true;
	if (cpu->now_ns < cpu->turn_began_ns + RATE_LIMIT_NS)
		while (cpu->current && cpu->now_ns < cpu->turn_began_ns + SLICE_NS)
			step(host, cpu, cpu->turn_began_ns + SLICE_NS);
	host->now_ns = cpu->now_ns;
	preempt(cpu, cpu->now_ns, true);
	spend(host, host->costs->wake_ns);
	opd_poller_run(host->poller);
	catch_up(host, cpu);
	cpu->held = false;
}

static void give(struct host *host, bool all)
{
	for (struct guest *guest = host->guests; guest < host->guests + host->count; guest++)
		for (unsigned i = 0; i < guest->vcpus; i++)
			opd_shares_give(&guest->state[i].shares, all, &guest->sink);
}

static void set_pace(struct host *host, uint64_t elapsed_ns)
{
	op_auto(free) struct opd_guest_costs **all = op_calloc(host->count, sizeof(void *));

	for (unsigned i = 0; i < host->count; i++) {
		struct opd_guest_costs *costs = all[i] = &host->guests[i].costs;
		double wish = costs->waits_wish = host->guests[i].waits_wish;
		double waits_ns = OP_MIN(wish, costs->waits_part) * (double)elapsed_ns;

		costs->waits_ns += waits_ns;
		host->others_ns += waits_ns;
	}
	host->spent.elapsed_ns += (double)elapsed_ns;
	opd_overhead_divide(host->settings.overhead, &host->spent, all, host->count);
	opd_poller_limit(host->poller, host->spent.sampler_part);
	for (unsigned i = 0; i < host->count; i++)
		opd_poller_set_gap(host->poller, i + 1, all[i]->gap_ns);
}

void host_run(struct host *host, uint64_t ns)
{
	for (uint64_t end_ns = host->now_ns + ns; host->now_ns < end_ns;) {
		uint64_t began_ns = host->now_ns, tick_ns = OP_MIN(host->now_ns + TICK_NS, end_ns);

		for (uint64_t due; (due = opd_poller_due(host->poller)) < tick_ns;) {
			host->now_ns = OP_MAX(host->now_ns, due);
			run_sampler(host);
		}
		host->now_ns = OP_MAX(host->now_ns, tick_ns);
		give(host, false);
		set_pace(host, host->now_ns - began_ns);
	}
}

void host_set_paused(struct host *host, struct guest *guest, bool paused)
{
	for (struct simulated_vcpu *vcpu = guest->state; vcpu < guest->state + guest->vcpus;
	     vcpu++) {
		catch_up(host, vcpu->cpu);
		if (vcpu == vcpu->cpu->current)
			preempt(vcpu->cpu, host->now_ns, false);
	}
	guest->paused = paused;
}

void host_stop(struct host *host)
{
	opd_poller_stop(host->poller);
	opd_poller_destroy(host->poller);
	give(host, true);
	for (struct guest *guest = host->guests; guest < host->guests + host->count; guest++) {
		for (unsigned i = 0; i < guest->vcpus; i++)
			opd_shares_deinit(&guest->state[i].shares);
		free(guest->state);
	}
	free(host->cpus);
}
