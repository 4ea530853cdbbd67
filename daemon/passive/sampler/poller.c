#include "daemon/passive/overhead.h"
#include "daemon/passive/sampler/state.h"

#define ACCOUNT_NS (200 * OP_MILLISECOND)
/* On a large host they come less often, so as to take one part in this many of a CPU. */
#define ACCOUNT_PARTS 200
#define CHECK_NS (2 * OP_SECOND)
#define IDLE_LOOK_NS OP_SECOND
/* Mapping a page costs several looks, so pages are kept; but a guest may give them back. */
#define MAPPING_LIFE_NS (10 * OP_SECOND)

struct opd_poller *opd_poller_create(struct opd_xen_host *xen, struct opd_poller_sink *sink,
				     uint64_t seed)
{
	struct opd_poller *poller = op_new(struct opd_poller);

	poller->xen = xen;
	poller->sink = sink;
	poller->fastest_poll_ns = OP_MILLISECOND;
	seed *= OP_HASH_FACTOR; /* or near seeds would start alike */
	for (size_t i = 0; i < OP_COUNT(poller->random); i++)
		poller->random[i] = (unsigned short)(seed >> (16 + 16 * i));
	return poller;
}

void opd_poller_destroy(struct opd_poller *poller)
{
	op_vector_each(domain, &poller->domains)
		free(*domain);
	op_vector_deinit(&poller->domains);
	op_intmap_deinit(&poller->claims);
	free(poller);
}

void opd_poller_count(const struct domain *domain, struct vcpu *vcpu,
		      const struct opd_vcpu_state *state)
{
	uint64_t ran_ns = state->cpu_ns - OP_MIN(state->cpu_ns, vcpu->cpu_ns);
	uint64_t covered_ns = OPD_MOST_SPANS * vcpu->span_ns;

	vcpu->cpu_ns += ran_ns;
	vcpu->account.cpu_ns += ran_ns;
	vcpu->account.online = state->activity != OPD_VCPU_OFFLINE;
	if (domain->target.look && ran_ns > covered_ns)
		vcpu->account.unpolled_ns += ran_ns - covered_ns;
}

bool opd_poller_read(struct opd_poller *poller, struct domain *domain, unsigned index,
		     struct opd_vcpu_state *ret)
{
	domain->gone = domain->gone ||
		       !poller->xen->vcpu(poller->xen, domain->target.id, index, ret);
	if (!domain->gone)
		opd_poller_count(domain, &domain->vcpus[index], ret);
	return !domain->gone;
}

static void read_all(struct opd_poller *poller, struct domain *domain)
{
	for (unsigned i = 0; i < domain->vcpu_count; i++)
		opd_poller_read(poller, domain, i, &(struct opd_vcpu_state){ 0 });
}

/* With `from_birth`, the CPU time that the domain has had so far counts. */
static void begin(struct opd_poller *poller, struct domain *domain, bool from_birth)
{
	uint64_t now = now_ns(poller);

	read_all(poller, domain);
	for (struct vcpu *vcpu = domain->vcpus; vcpu < domain->vcpus + domain->vcpu_count; vcpu++) {
		if (!from_birth)
			vcpu->account = (struct opd_account){ .online = vcpu->account.online };
		vcpu->account.from_ns = now;
		vcpu->accounted = false;
	}
	domain->followed_at_ns = domain->released_at_ns = now;
	domain->checked_at_ns = 0;
	if (domain->target.look)
		opd_pace_begin(poller, domain);
}

void opd_poller_start(struct opd_poller *poller, const struct opd_poller_settings *settings)
{
	if (poller->on)
		return;
	poller->on = true;
	poller->settings = *settings;
	opd_poller_limit(poller, opd_overhead_budget(settings->overhead));
	poller->delay_ns = poller->late_ns = 0;
	poller->own_cpu_ns = poller->xen->own_cpu_ns(poller->xen);
	poller->account_at_ns = now_ns(poller) + ACCOUNT_NS;
	op_vector_each(domain, &poller->domains)
		begin(poller, *domain, false);
}

void opd_poller_stop(struct opd_poller *poller)
{
	opd_poller_account(poller);
	poller->on = false;
	op_vector_each(domain, &poller->domains)
		poller->xen->release(poller->xen, (*domain)->target.id);
}

void opd_poller_follow(struct opd_poller *poller, const struct opd_target *target)
{
	struct opd_domain_state state;

	if (!poller->xen->domain(poller->xen, target->id, &state))
		return;

	struct domain *domain = op_calloc(1, sizeof(*domain) + state.vcpus * sizeof(struct vcpu));

	domain->target = *target;
	domain->vcpu_count = state.vcpus;
	op_vector_push(&poller->domains, domain);
	if (poller->on)
		begin(poller, domain, target->newborn);
}

/* What seldom changes.  A mapping would keep a destroyed guest in being, so that is let go. */
static void check(struct opd_poller *poller, struct domain *domain, uint64_t now)
{
	struct opd_xen_host *xen = poller->xen;
	struct opd_domain_state state;

	domain->checked_at_ns = now;
	domain->cap_percent = xen->cap_percent(xen, domain->target.id);
	if (!domain->target.look)
		return;
	domain->halted = !xen->domain(xen, domain->target.id, &state) || state.halted;
	if (domain->halted || now - domain->released_at_ns > MAPPING_LIFE_NS) {
		xen->release(xen, domain->target.id);
		domain->released_at_ns = now;
	}
}

static void look_at_idle(struct opd_poller *poller, struct domain *domain, uint64_t now)
{
	struct opd_look look = { .domain_id = domain->target.id, .time_ns = now };

	domain->looked_at_ns = now;
	if (poller->xen->look(poller->xen, &look, NULL, &(struct opd_vcpu_state){ 0 }))
		poller->sink->look(poller->sink, &look, NULL);
}

static void give_accounts(struct opd_poller *poller, struct domain *domain)
{
	uint64_t now = now_ns(poller);

	if (!domain->checked_at_ns || now - domain->checked_at_ns > CHECK_NS)
		check(poller, domain, now);
	if (poller->settings.idle_looks && domain->target.look && !domain->halted &&
	    now - domain->looked_at_ns > IDLE_LOOK_NS)
		look_at_idle(poller, domain, now);
	read_all(poller, domain);
	for (unsigned i = 0; i < domain->vcpu_count; i++) {
		struct vcpu *vcpu = &domain->vcpus[i];
		struct opd_account *account = &vcpu->account;

		account->domain_id = domain->target.id;
		account->vcpu = i;
		account->cap_percent = domain->cap_percent;
		account->to_ns = now;
		account->lifetime_cpu_ns = vcpu->cpu_ns;
		account->span_ns = vcpu->span_ns;
		if (domain->target.look)
			opd_pace_accounted(poller, domain, vcpu);
		/* Those of idle vCPUs come only now and then. */
		if (!vcpu->accounted || domain->checked_at_ns == now || account->cpu_ns ||
		    account->waiting_ns || account->emulation_ns || account->stolen_ns)
			poller->sink->account(poller->sink, account);
		vcpu->accounted = true;
		*account = (struct opd_account){ .online = account->online, .from_ns = now };
	}
}

void opd_poller_account(struct opd_poller *poller)
{
	uint64_t began_ns = now_ns(poller);

	if (!poller->on)
		return;
	op_vector_each(domain, &poller->domains)
		give_accounts(poller, *domain);

	uint64_t cost_ns = now_ns(poller) - began_ns;

	poller->accounting_ns += cost_ns;
	poller->account_at_ns =
		began_ns + OP_MIN(OP_MAX(ACCOUNT_NS, ACCOUNT_PARTS * cost_ns), OP_SECOND);
}

void opd_poller_forget(struct opd_poller *poller, unsigned id)
{
	op_vector_each(domain, &poller->domains) {
		if ((*domain)->target.id != id)
			continue;
		if (poller->on)
			give_accounts(poller, *domain);
		poller->xen->release(poller->xen, id);
		free(*domain);
		*domain = poller->domains.items[--poller->domains.count];
		return;
	}
}

uint64_t opd_poller_due(struct opd_poller *poller)
{
	if (!poller->on)
		return OPD_POLLER_NEVER;
	if (!poller->round_at_ns)
		poller->round_at_ns = opd_pace_plan_round(poller);
	return OP_MIN(poller->round_at_ns, poller->account_at_ns);
}

void opd_poller_run(struct opd_poller *poller)
{
	if (poller->round_at_ns && now_ns(poller) >= poller->round_at_ns)
		opd_poller_round(poller);
	if (now_ns(poller) >= poller->account_at_ns)
		opd_poller_account(poller);
}
