#include "daemon/active/member.h"

#include <inttypes.h>

#include "daemon/active/intake.h"
#include "daemon/active/link.h"
#include "libutil/clock.h"
#include "libutil/program.h"
#include "libutil/text.h"

/* Bytes a second that a guest may send. */
#define RATE_PER_VCPU (UINT64_C(1) << 20)
#define MAX_RATE (16 * RATE_PER_VCPU)

#define RETRY_NS (5 * OP_SECOND) /* before a helper that failed is run again */
#define NOTABLE_GAP_NS (2 * OP_SECOND)

/* What a reader of the guest's profile may need to know.  Each follows the guest's label. */
enum remark { ABSENT, GAP, LATE, CUT_OFF, REFUSED, UNREACHABLE, REMARKS };

static const char *const remark_starts[REMARKS] = {
	[ABSENT] = "has not joined", [GAP] = "was not recording",
	[LATE] = "is late",	     [CUT_OFF] = "was cut off",
	[REFUSED] = "was refused",   [UNREACHABLE] = "cannot be profiled",
};

struct opd_member {
	const struct opd_context *context;
	const struct opd_orders *orders;
	struct op_domain_identity identity;
	unsigned vcpus;
	char *label;
	struct opd_domain *domain;
	struct opd_intake intake;
	struct opd_link *link; /* NULL while the helper is not running */
	struct opd_watch *retry;

	bool expected; /* it has not joined, but may be about to */
	bool joined; /* a stream is under way */
	bool late;
	char *refusal; /* what was wrong with this stream */
	bool remarked[REMARKS];

	bool sampling; /* as last ordered */
	uint64_t settled_ns; /* when time was last accounted for */
	uint64_t gap_ns, remarked_gap_ns; /* time in which dom0 sampled and the guest did not */
};

/* Once until it is withdrawn, since every note also goes to the log. */
static void remark(struct opd_member *member, enum remark kind, const char *rest)
{
	if (!member->remarked[kind])
		opd_domain_note(member->domain, "%s %s%s", member->label, remark_starts[kind],
				rest);
	member->remarked[kind] = true;
}

static void withdraw(struct opd_member *member, enum remark kind)
{
	op_auto(free) char *prefix = op_format("%s %s", member->label, remark_starts[kind]);

	opd_domain_retract(member->domain, prefix);
	member->remarked[kind] = false;
}

static bool is_heard(const struct opd_member *member)
{
	return member->joined && !member->refusal;
}

/* Call this before anything that it tests changes. */
static void settle_time(struct opd_member *member)
{
	uint64_t now_ns = op_now_ns(), passed_ns = now_ns - member->settled_ns;

	member->settled_ns = now_ns;
	if (member->sampling && !is_heard(member))
		member->gap_ns += passed_ns;
	/* A guest that is late to stop samples for longer than dom0 does. */
	if (member->sampling || opd_member_awaited(member))
		opd_intake_credit(&member->intake, passed_ns * member->vcpus);
}

void opd_member_order(struct opd_member *member)
{
	settle_time(member);
	member->sampling = member->orders->sampling;
	if (!member->link)
		return;

	struct opd_orders orders = *member->orders;
	struct op_buffer *out = opd_link_output(member->link);
	size_t begun = opd_wire_begin(out, OPD_HELPER_ORDERS);

	orders.refusal = member->refusal;
	opd_orders_format(&orders, out);
	opd_wire_end(out, begun);
}

static void begin_stream(struct opd_member *member)
{
	unsigned number;

	member->joined = true;
	member->expected = false;
	member->identity.mode = OP_MODE_ACTIVE;
	opd_domain_put(opd_store_guest(member->context->store, &member->identity));
	opd_domain_set_source(member->domain, "active");
	withdraw(member, ABSENT);
	/* The guest is asked for the timer, and cannot know which event that stands in for. */
	op_vector_each(event, member->context->plan)
		if (event->info.is_time)
			op_warn_error(opd_domain_event(member->domain, &event->info, &number));
}

static void end_stream(struct opd_member *member)
{
	settle_time(member);
	if (is_heard(member) && member->sampling && !member->intake.said_goodbye)
		remark(member, CUT_OFF, " while sampling: its last second or two may be missing");
	if (member->late)
		withdraw(member, LATE);
	member->joined = member->expected = member->late = false;
	op_set_string(&member->refusal, NULL);
	opd_intake_end_stream(&member->intake);
}

static void take_data(struct opd_member *member, const struct op_cursor *body)
{
	if (member->refusal)
		return;
	settle_time(member);
	if (!member->joined)
		begin_stream(member);

	op_auto(error) struct op_error *err =
		opd_intake_feed(&member->intake, body->start, body->size);

	if (err) {
		op_auto(free) char *why = op_format(": %s; restart its oprofiled", err->message);

		remark(member, REFUSED, why);
		member->refusal = op_strndup(err->message, OPD_WIRE_MAX_TEXT / 4);
		opd_member_order(member);
	}
	if (member->late && !opd_member_awaited(member)) {
		member->late = false;
		withdraw(member, LATE);
	}
}

static struct op_error *take_message(void *context, unsigned type, struct op_cursor *body)
{
	struct opd_member *member = context;

	switch (type) {
	case OPD_HELPER_READY:
		member->expected &= op_cursor_u8(body) != 0;
		withdraw(member, UNREACHABLE);
		break;
	case OPD_HELPER_DATA:
		take_data(member, body);
		break;
	case OPD_HELPER_CLOSED:
		end_stream(member);
		opd_member_order(member); /* wakes a daemon that found the ring still in use */
		break;
	default:
		break;
	}
	return NULL;
}

static void helper_ended(void *context, struct op_error *err)
{
	struct opd_member *member = context;

	opd_link_destroy(op_take(member->link));
	end_stream(member);
	if (err) {
		op_auto(free) char *why = op_format(": %s%s%s", err->message,
						    err->remedy ? "; " : "", err->remedy ?: "");

		remark(member, UNREACHABLE, why);
		op_error_free(err);
	}
	opd_timer_arm(member->retry, RETRY_NS);
}

static void run_helper(void *context, uint32_t events OP_UNUSED)
{
	static const struct opd_link_ops ops = { take_message, helper_ended };
	struct opd_member *member = context;
	op_auto(free) char *id = op_format("%u", member->identity.id);
	op_auto(free) char *rate =
		op_format("%" PRIu64, OP_MIN(member->vcpus * RATE_PER_VCPU, MAX_RATE));
	struct op_error *err =
		opd_link_create(member->context->loop,
				(const char *[]){ OPD_CHANNEL_HELPER, "serve", id, rate, NULL },
				&ops, member, &member->link);

	member->expected = true;
	if (err)
		helper_ended(member, err);
	opd_member_order(member);
}

bool opd_member_awaited(const struct opd_member *member)
{
	return member->expected ||
	       (is_heard(member) && member->intake.done < member->orders->serial);
}

bool opd_member_late(const struct opd_member *member)
{
	return member->late;
}

static void review_gap(struct opd_member *member)
{
	if (member->remarked[ABSENT] || member->remarked[UNREACHABLE] ||
	    member->gap_ns < member->remarked_gap_ns + NOTABLE_GAP_NS)
		return;

	op_auto(free) char *rest = op_format(" for %" PRIu64 " s of the time that dom0 was",
					     member->gap_ns / OP_SECOND);

	withdraw(member, GAP);
	remark(member, GAP, rest);
	member->remarked_gap_ns = member->gap_ns;
}

void opd_member_review(struct opd_member *member)
{
	settle_time(member);
	member->expected = false;
	member->late = opd_member_awaited(member);
	if (member->late) {
		/* Anew, so that each command that it holds up names it. */
		withdraw(member, LATE);
		remark(member, LATE, ": it does not answer, and its latest samples are missing");
	}
	if (member->sampling && member->link && member->identity.mode == OP_MODE_ABSENT)
		remark(member, ABSENT, ": run opcontrol --start in it");
	review_gap(member);
}

void opd_member_new_session(struct opd_member *member, bool reset)
{
	settle_time(member);
	if (reset)
		member->intake.first_session = member->orders->session;
	member->gap_ns = member->remarked_gap_ns = 0;
	withdraw(member, GAP);
	withdraw(member, CUT_OFF);
	if (!member->refusal)
		withdraw(member, REFUSED);
}

const struct op_domain_identity *opd_member_identity(const struct opd_member *member)
{
	return &member->identity;
}

struct opd_member *opd_member_create(const struct opd_context *context,
				     const struct op_domain_identity *identity, unsigned vcpus,
				     const struct opd_orders *orders)
{
	struct opd_member *member = op_new(struct opd_member);
	op_auto(free) char *name = op_printable(identity->name ?: "no name");

	member->context = context;
	member->orders = orders;
	member->identity = (struct op_domain_identity){
		.id = identity->id,
		.name = op_strdup(identity->name),
		.uuid = op_strdup(identity->uuid),
		.boot = op_strdup(identity->boot),
		.type = identity->type,
		.mode = OP_MODE_ABSENT,
	};
	member->vcpus = OP_MAX(vcpus, 1);
	member->label = op_format("domain %u (%s)", identity->id, name);
	member->domain = opd_store_guest(context->store, &member->identity);
	member->settled_ns = op_now_ns();
	member->retry = opd_watch_timer(context->loop, run_helper, member);
	opd_intake_init(&member->intake, member->domain, member->label, context->plan);
	opd_intake_credit(&member->intake, OP_SECOND * member->vcpus);
	run_helper(member, 0);
	return member;
}

void opd_member_destroy(struct opd_member *member, bool vanished)
{
	opd_link_destroy(member->link);
	member->intake.said_goodbye |= !vanished;
	end_stream(member);
	review_gap(member);
	opd_watch_destroy(member->retry);
	opd_intake_deinit(&member->intake);
	opd_domain_put(member->domain);
	free(member->identity.name);
	free(member->identity.uuid);
	free(member->identity.boot);
	free(member->label);
	free(member);
}
