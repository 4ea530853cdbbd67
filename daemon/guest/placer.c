#include "daemon/guest/placer.h"

#include "daemon/guest/kernel/given.h"
#include "daemon/guest/plain.h"

struct opd_placer {
	struct opd_domain *domain;
	unsigned event;
	struct opd_plain *plain;
};

struct op_error *opd_placer_check_image(const char *path)
{
	return opd_given_check(path);
}

struct opd_placer *opd_placer_create(const struct opd_context *context OP_UNUSED,
				     struct opd_domain *domain,
				     const struct op_domain_identity *identity, unsigned event,
				     const char *image)
{
	struct opd_placer *placer = op_new(struct opd_placer);
	op_auto(free) char *prefix =
		op_format("domain %u (%s): ", identity->id, identity->name ?: "no name");

	placer->domain = domain;
	placer->event = event;
	placer->plain = opd_plain_create(domain, prefix, image);
	return placer;
}

void opd_placer_add(struct opd_placer *placer, const struct opd_look *look,
		    const void *stack OP_UNUSED, uint64_t weight)
{
	if (!weight)
		return;

	struct opd_frame frame = opd_plain_place(placer->plain, look, true);

	if (opd_domain_setup(placer->domain)->callgraph)
		frame.flags = OPD_FRAME_CUT;
	opd_domain_add(placer->domain, &(struct opd_sample){ placer->event, look->vcpu, OP_ALL,
							     OP_ALL, NULL, &frame, 1, weight });
}

bool opd_placer_idle(const struct opd_placer *placer OP_UNUSED)
{
	return true;
}

void opd_placer_settle(struct opd_placer *placer OP_UNUSED)
{
}

void opd_placer_destroy(struct opd_placer *placer)
{
	opd_plain_destroy(placer->plain);
	free(placer);
}
