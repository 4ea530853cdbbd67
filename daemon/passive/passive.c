/* The source for passive guests.  In dom0 it also records every other domain's CPU time. */
#include "daemon/guests.h"
#include "daemon/inspector/client.h"
#include "daemon/passive/advice.h"
#include "daemon/passive/check.h"
#include "daemon/passive/sampling.h"
#include "libop/xen/image.h"
#include "libutil/program.h"

struct passive {
	struct opd_source source;
	const struct opd_context *context;
	struct opd_guests *guests;
	struct opd_sampling *sampling;
	OP_VECTOR(struct opd_domain *) absent;
	bool on;
};

static struct passive *passive_of(struct opd_source *source)
{
	return op_container_of(source, struct passive, source);
}

static void forget_absent(struct passive *passive)
{
	op_vector_each(domain, &passive->absent)
		opd_domain_put(*domain);
	op_vector_deinit(&passive->absent);
}

static bool is_present(const struct passive *passive, struct op_domain_choice *choice)
{
	const struct op_domain_list only = { .choices = { choice, 1, 1 } };

	op_vector_each(guest, opd_guests_list(passive->guests)) {
		struct op_guest key = op_xen_guest_key(guest);

		if (op_domain_list_has(&only, &key))
			return true;
	}
	return choice->uuid && opd_sampling_has_sampled(passive->sampling, choice->uuid);
}

/* Gives each listed guest that does not exist a row in the reports. */
static void record_absent(struct passive *passive)
{
	forget_absent(passive);
	if (!passive->on)
		return;
	op_vector_each(choice, &passive->context->setup->passive.choices) {
		const struct op_domain_identity identity = { .id = choice->id,
							     .name = choice->name,
							     .uuid = choice->uuid,
							     .type = OP_DOMAIN_UNKNOWN,
							     .mode = OP_MODE_ABSENT };

		if (choice->id && !choice->excluded && !is_present(passive, choice))
			op_vector_push(&passive->absent,
				       opd_store_guest(passive->context->store, &identity));
	}
}

static void add_usage(void *context, const struct op_xen_usage *usage)
{
	struct opd_domain *domain =
		opd_sampling_domain(((struct passive *)context)->sampling, usage->id);

	if (domain)
		opd_domain_spread_figure(domain, usage->figure, usage->amount, usage->from_ns,
					 usage->to_ns);
}

static void guests_changed(void *context)
{
	struct passive *passive = context;

	if (passive->sampling)
		opd_sampling_update(passive->sampling);
}

static struct op_error *check_lists(const struct opd_context *context)
{
	const struct op_domain_list *list = &context->setup->passive;

	if (op_domain_list_empty(list))
		return NULL;
	op_try(opd_xen_require_passive());
	op_vector_each(choice, &list->choices)
		if (choice->image)
			op_try(opd_given_check(context->loop, choice->image));
	return NULL;
}

static struct op_error *check_xen_image(const char *path)
{
	op_auto(free) char *mismatch = NULL;

	if (!path)
		return NULL;
	/* An active guest's setup may name it too. */
	if (op_machine_kind() == OP_MACHINE_NATIVE)
		return op_machine_require_dom0("--xen");
	op_try(op_xen_image_check(path, &mismatch));
	if (mismatch)
		op_warn("%s; it is set aside, and time in Xen is named by hypercall", mismatch);
	return NULL;
}

/* Xen's settings matter only to a hardware event. */
static void tell_blind_spots(const struct passive *passive)
{
	op_auto(strings) struct op_strings reasons = { 0 };
	bool wants_counters = false;

	op_vector_each(event, passive->context->plan)
		wants_counters |= !event->info.is_time;
	if (wants_counters)
		opd_xen_blind_spots_here(opd_guests_list(passive->guests), &reasons);
	else
		op_strings_add(&reasons, "those need a hardware event: see opcontrol --check");
	if (reasons.count)
		op_warn("time in Xen is shown by the handler that was entered, not by the functions "
			"inside it, because:");
	op_vector_each(reason, &reasons)
		op_warn("  %s", *reason);
}

static void destroy(struct opd_source *source)
{
	struct passive *passive = passive_of(source);

	forget_absent(passive);
	if (passive->sampling)
		opd_sampling_destroy(passive->sampling);
	opd_guests_destroy(passive->guests);
	free(passive);
}

static struct op_error *create(const struct opd_context *context, struct opd_source **ret)
{
	const struct op_setup *setup = context->setup;

	*ret = NULL;
	op_try(check_lists(context));
	op_try(check_xen_image(setup->xen_image));
	if (op_machine_kind() != OP_MACHINE_DOM0)
		return NULL;

	struct passive *passive = op_new(struct passive);

	passive->source.ops = &opd_passive_source;
	passive->context = context;

	struct op_error *err =
		opd_guests_create(context->loop, guests_changed, passive, &passive->guests) ?:
			opd_sampling_create(context, opd_guests_list(passive->guests),
					    &passive->sampling);

	if (err) {
		destroy(&passive->source);
		if (!op_domain_list_empty(&setup->passive))
			return err;
		op_warn_error(op_error_context(err, "the domains' CPU time is not recorded"));
		return NULL;
	}
	if (setup->xen_image)
		tell_blind_spots(passive);
	*ret = &passive->source;
	return NULL;
}

static struct op_error *start(struct opd_source *source)
{
	struct passive *passive = passive_of(source);

	passive->on = true;
	opd_guests_take_cpu_ns(passive->guests); /* that was not for this recording */
	opd_guests_measure(passive->guests, OP_XEN_MEASURE_FROM_NOW, add_usage);
	opd_sampling_set(passive->sampling, true);
	record_absent(passive);
	return NULL;
}

static void stop(struct opd_source *source)
{
	struct passive *passive = passive_of(source);

	opd_sampling_set(passive->sampling, false);
	if (passive->on)
		opd_guests_measure(passive->guests, OP_XEN_MEASURE_ALL, add_usage);
	passive->on = false;
}

static void tick(struct opd_source *source)
{
	struct passive *passive = passive_of(source);

	opd_guests_measure(passive->guests, OP_XEN_MEASURE_KNOWN, add_usage);
	opd_sampling_tick(passive->sampling, opd_guests_take_cpu_ns(passive->guests));
}

static void drain(struct opd_source *source)
{
	struct passive *passive = passive_of(source);

	if (passive->on)
		opd_guests_measure(passive->guests, OP_XEN_MEASURE_ALL, add_usage);
	opd_guests_await_measures(passive->guests);
	opd_sampling_drain(passive->sampling);
}

static void top_up(struct opd_source *source)
{
	opd_sampling_drain(passive_of(source)->sampling);
}

static void session_changed(struct opd_source *source, bool reset OP_UNUSED)
{
	struct passive *passive = passive_of(source);

	opd_sampling_new_session(passive->sampling);
	record_absent(passive);
}

static struct op_error *domains_changed(struct opd_source *source)
{
	struct passive *passive = passive_of(source);

	op_try(check_lists(passive->context));
	opd_sampling_update(passive->sampling);
	opd_sampling_drain(passive->sampling);
	record_absent(passive);
	return NULL;
}

const struct opd_source_ops opd_passive_source = {
	.name = "passive",
	.create = create,
	.start = start,
	.stop = stop,
	.drain = drain,
	.tick = tick,
	.top_up = top_up,
	.session_changed = session_changed,
	.domains_changed = domains_changed,
	.check = opd_xen_check,
	.destroy = destroy,
};
