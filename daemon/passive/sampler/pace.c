/*
 * When each vCPU is polled: as often as the overhead allows, in the guest and in dom0.
 *
 * A look hands the vCPU's CPU to whoever waits for it, so what runs depends on when the last look
 * was.  The next must not: the intervals are exponential, and only slowly pulled towards the pace.
 */
#include <math.h>

#include "daemon/passive/overhead.h"
#include "daemon/passive/sampler/state.h"

#define MOST_OF_DOM0 0.5 /* or a real-time process could starve the daemon */
#define FIRST_LOOK_NS (50.0 * OP_MICROSECOND)
#define SMOOTHING 8
/* Polls that are so many behind come twice as fast. */
#define SLACK 16
/* A vCPU that stays off its CPU for more than this many times a look has some other reason. */
#define SLOWEST_RETURN 16

/*
 * A round usually costs no more than these multiples of the fastest poll, for waking up and for
 * each poll, and of the time that its looks took from guests.  Beyond that it was held up, by a
 * lock or by a vCPU that was slow to stop, and that is paid for over many rounds.
 */
#define DELAY_SMOOTHING 64
#define WAKING_POLLS 40
#define SLOWEST_POLL 4
#define SLOWEST_LOOK 3

/* A span is at least so many times as long as rounds have lately been late. */
#define LATE_SPANS 1.5
#define LATENESS_MEMORY_NS (500.0 * OP_MILLISECOND)
#define MOST_LATENESS_NS (40.0 * OP_MILLISECOND)

/* A vCPU that works less than this part of the time is polled less often, in proportion. */
#define IDLE_DUTY 0.01
#define DUTY_MEMORY_NS (500.0 * OP_MILLISECOND)
#define IDLE_SPAN_NS (100.0 * OP_MILLISECOND)
/* For so long a new guest that has yet to run does not count as idle. */
#define BIRTH_NS (60 * OP_SECOND)

/* The shortest that keeps the sampler within its part of a dom0 CPU, and that it can keep. */
static double shortest_interval(const struct opd_poller *poller)
{
	return OP_MAX((poller->round_ns + poller->delay_ns) / poller->part,
		      LATE_SPANS * poller->late_ns);
}

static bool is_busy(const struct vcpu *vcpu)
{
	return vcpu->duty >= IDLE_DUTY;
}

/* The busy vCPUs of a domain have their looks in different rounds. */
static unsigned rounds_per_span(const struct vcpu *vcpu, unsigned busy_count)
{
	return is_busy(vcpu) ? busy_count : 1;
}

/* The vCPU stays as many polls behind as it was. */
static void set_span(struct vcpu *vcpu, double span_ns)
{
	vcpu->unpolled_ns *= vcpu->span_ns ? span_ns / (double)vcpu->span_ns : 0;
	vcpu->span_ns = (uint64_t)span_ns;
}

static void plan_span(struct opd_poller *poller, const struct domain *domain, struct vcpu *vcpu)
{
	double span = OP_MAX(domain->look_ns / (OPD_OVERHEAD_MARGIN * poller->settings.overhead),
			     (double)poller->settings.period_ns);

	if (!is_busy(vcpu) && span < IDLE_SPAN_NS)
		span = vcpu->duty * IDLE_SPAN_NS > span * IDLE_DUTY ?
			       span * IDLE_DUTY / vcpu->duty :
			       IDLE_SPAN_NS;
	span = fmax(span,
		    fmax(domain->gap_ns * domain->duty,
			 shortest_interval(poller) * rounds_per_span(vcpu, domain->busy_count)));
	set_span(vcpu, span);
}

static void set_duty(struct domain *domain, struct vcpu *vcpu, double duty)
{
	domain->duty += duty - vcpu->duty;
	domain->busy_count -= is_busy(vcpu);
	vcpu->duty = duty;
	domain->busy_count += is_busy(vcpu);
}

void opd_poller_limit(struct opd_poller *poller, double part)
{
	poller->part = fmin(part, OPD_OVERHEAD_MARGIN * MOST_OF_DOM0);
}

void opd_poller_set_gap(struct opd_poller *poller, unsigned id, uint64_t gap_ns)
{
	op_vector_each(item, &poller->domains) {
		struct domain *domain = *item;
		bool sooner = 2 * (double)gap_ns < domain->gap_ns;

		if (domain->target.id != id)
			continue;
		domain->gap_ns = (double)gap_ns;
		/* A long span that was planned for a dear look is not waited out. */
		for (unsigned i = 0; sooner && i < domain->vcpu_count; i++) {
			plan_span(poller, domain, &domain->vcpus[i]);
			poller->round_at_ns = 0;
		}
	}
}

void opd_pace_begin(struct opd_poller *poller, struct domain *domain)
{
	uint64_t now = now_ns(poller);

	domain->look_ns = FIRST_LOOK_NS;
	for (struct vcpu *vcpu = domain->vcpus; vcpu < domain->vcpus + domain->vcpu_count; vcpu++) {
		vcpu->polled_at_ns = now;
		vcpu->polled_cpu_ns = vcpu->cpu_ns;
		set_duty(domain, vcpu, IDLE_DUTY);
		vcpu->look_ns = 0;
	}
	for (unsigned i = 0; i < domain->vcpu_count; i++)
		plan_span(poller, domain, &domain->vcpus[i]);
	poller->round_at_ns = 0;
	poller->rounds_until_ns = (double)now;
}

void opd_pace_accounted(struct opd_poller *poller, struct domain *domain, struct vcpu *vcpu)
{
	const struct opd_account *account = &vcpu->account;

	if (is_busy(vcpu) ||
	    (double)account->cpu_ns <= IDLE_DUTY * (double)(account->to_ns - account->from_ns))
		return;
	set_duty(domain, vcpu, IDLE_DUTY);
	plan_span(poller, domain, vcpu);
	poller->round_at_ns = 0;
}

static double haste(double behind_ns, double interval_ns)
{
	return exp2(fmax(-1, fmin(behind_ns / (SLACK * interval_ns), 1)));
}

/* A vCPU may have kept the sampler off its CPU, so a late round stands for the wait too. */
void opd_pace_begin_round(struct opd_poller *poller)
{
	uint64_t late_ns = poller->began_ns - poller->round_at_ns + poller->last_length_ns;

	poller->draw = erand48(poller->random);
	poller->stretch = fmin(1 + (double)late_ns / poller->interval_ns, OPD_MOST_SPANS);
	poller->rounds_until_ns += poller->stretch * poller->interval_ns;

	double recent_ns = fmin((double)late_ns, MOST_LATENESS_NS);

	poller->late_ns += (recent_ns - poller->late_ns) *
			   fmin((recent_ns + poller->interval_ns) / LATENESS_MEMORY_NS, 1);
}

/*
 * While a look stops one vCPU, the others may spin for a lock that it holds.  So a round looks at
 * one at most of a domain's busy vCPUs: the one in whose chance the domain's lot runs out.  But
 * those that wait for a CPU are polled all in the same rounds, to tell which the sampler displaced.
 */
struct poll opd_pace_choose(struct opd_poller *poller, struct domain *domain, unsigned index,
			    struct lot *lot)
{
	struct vcpu *vcpu = &domain->vcpus[index];
	struct poll poll = { domain, index, 0, 0 };
	double interval_ns = poller->interval_ns;
	double span_ns =
		fmax((double)vcpu->span_ns, interval_ns * rounds_per_span(vcpu, lot->busy_count));
	double chance = interval_ns / span_ns;
	uint64_t weight_ns = (uint64_t)(poller->stretch * span_ns);

	set_span(vcpu, span_ns);
	if (is_busy(vcpu)) {
		poll.ready_ns = poller->draw < chance ? weight_ns : 0;
		if (lot->left >= 0) {
			lot->left -= chance * haste(vcpu->unpolled_ns, span_ns);
			poll.running_ns = lot->left < 0 ? weight_ns : 0;
		}
	} else if (erand48(poller->random) < chance * haste(vcpu->unpolled_ns, span_ns)) {
		poll.running_ns = poll.ready_ns = weight_ns;
	}
	vcpu->unpolled_ns += poller->stretch * interval_ns - (double)poll.running_ns;
	return poll;
}

/* A vCPU is slow to get back on its CPU, and only its next poll shows the whole of that. */
static void settle_look(struct domain *domain, struct vcpu *vcpu, uint64_t off_cpu_ns)
{
	if (off_cpu_ns > vcpu->look_ns && off_cpu_ns < SLOWEST_RETURN * vcpu->look_ns) {
		vcpu->account.stolen_ns += off_cpu_ns - vcpu->look_ns;
		vcpu->look_ns = off_cpu_ns;
	}
	domain->look_ns += ((double)vcpu->look_ns - domain->look_ns) / SMOOTHING;
	vcpu->look_ns = 0;
}

void opd_pace_polled(struct opd_poller *poller, struct domain *domain, struct vcpu *vcpu,
		     bool running)
{
	uint64_t now = now_ns(poller);
	uint64_t elapsed = now - vcpu->polled_at_ns, ran = vcpu->cpu_ns - vcpu->polled_cpu_ns;
	bool unborn = vcpu == domain->vcpus && !vcpu->cpu_ns &&
		      now - domain->followed_at_ns < BIRTH_NS;

	poller->polls++;
	poller->fastest_poll_ns = OP_MIN(poller->fastest_poll_ns, now - poller->began_ns);
	if (!unborn)
		set_duty(domain, vcpu,
			 (vcpu->duty * DUTY_MEMORY_NS + (double)ran) /
				 (DUTY_MEMORY_NS + (double)elapsed));
	if (vcpu->look_ns)
		settle_look(domain, vcpu, running ? elapsed - OP_MIN(ran, elapsed) : 0);
	vcpu->polled_at_ns = now;
	vcpu->polled_cpu_ns = vcpu->cpu_ns;
	plan_span(poller, domain, vcpu);
}

/* A look took from the vCPU as much of its own length as the vCPU did not run for. */
void opd_pace_looked(struct opd_poller *poller, struct domain *domain, struct vcpu *vcpu,
		     uint64_t began_ns)
{
	uint64_t now = now_ns(poller), since_poll = now - vcpu->polled_at_ns;
	uint64_t off_cpu_ns = since_poll - OP_MIN(since_poll, vcpu->cpu_ns - vcpu->polled_cpu_ns);
	uint64_t cost = OP_MAX(OP_MIN(now - began_ns, off_cpu_ns), poller->fastest_poll_ns);

	/* Past this, Xen ran something else meanwhile, or the vCPU blocked. */
	vcpu->look_ns = OP_MIN(cost, (uint64_t)(2 * domain->look_ns));
	vcpu->account.stolen_ns += vcpu->look_ns;
	poller->looks_ns += vcpu->look_ns;
}

void opd_pace_end_round(struct opd_poller *poller)
{
	uint64_t now = now_ns(poller);
	uint64_t outside_ns = WAKING_POLLS * poller->fastest_poll_ns + poller->accounting_ns;
	uint64_t usual_ns = outside_ns + SLOWEST_POLL * poller->polls * poller->fastest_poll_ns +
			    SLOWEST_LOOK * poller->looks_ns;
	/* Dom0's clocks run on if Xen gives its CPU away just as the sampler goes to sleep. */
	uint64_t longest_ns = outside_ns + now - poller->began_ns;
	uint64_t own_cpu_ns = poller->xen->own_cpu_ns(poller->xen);
	uint64_t cost_ns = OP_MIN(own_cpu_ns - poller->own_cpu_ns, longest_ns);

	usual_ns = OP_MIN(usual_ns, cost_ns);
	poller->round_ns +=
		((double)usual_ns - poller->round_ns) / (double)OP_MIN(poller->round, SMOOTHING);
	poller->delay_ns += ((double)(cost_ns - usual_ns) - poller->delay_ns) / DELAY_SMOOTHING;
	poller->last_length_ns = now - poller->began_ns;
	poller->rest_until_ns = 0;
	if (poller->displaced.domain) {
		poller->rest_until_ns = now + TURN_NS;
		poller->last_length_ns += TURN_NS / 2;
		poller->rounds_until_ns += TURN_NS / 2.0;
	}
	poller->own_cpu_ns = own_cpu_ns;
	poller->accounting_ns = 0;
	poller->round_at_ns = 0;
}

uint64_t opd_pace_plan_round(struct opd_poller *poller)
{
	uint64_t shortest_ns = OPD_POLLER_NEVER,
		 now = OP_MAX(now_ns(poller), poller->rest_until_ns);

	op_vector_each(item, &poller->domains) {
		const struct domain *domain = *item;

		for (unsigned i = 0; domain->target.look && !domain->gone && i < domain->vcpu_count;
		     i++)
			shortest_ns =
				OP_MIN(shortest_ns, domain->vcpus[i].span_ns /
							    rounds_per_span(&domain->vcpus[i],
									    domain->busy_count));
	}
	if (shortest_ns == OPD_POLLER_NEVER)
		return OPD_POLLER_NEVER;

	double interval_ns = fmax((double)shortest_ns, shortest_interval(poller));
	double behind_ns = (double)now - poller->rounds_until_ns;

	/* What a stall or a change of pace has left is not made up for. */
	if (fabs(behind_ns) > SLACK * interval_ns) {
		poller->rounds_until_ns = (double)now;
		behind_ns = 0;
	}
	poller->interval_ns = interval_ns;
	return now + (uint64_t)(-log1p(-erand48(poller->random)) * interval_ns /
				haste(behind_ns, interval_ns));
}
