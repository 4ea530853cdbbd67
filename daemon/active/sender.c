#include "daemon/active/sender.h"

#include "daemon/wire/wire.h"

/* Past this much that dom0 has not taken, samples are counted as lost. */
#define MAX_BACKLOG_BYTES (32 << 20)
/* Past this many images the numbers start again, so that short-lived ones are not kept for ever. */
#define MAX_IMAGES 8192

struct opd_sender {
	struct opd_tap tap;
	struct opd_domain *domain;
	struct opd_helper *helper;
	struct op_intmap events; /* the domain's number, to one more than the stream's */
	struct op_intmap images; /* the same from each address, which holds a reference */
	uint64_t lost[OP_LOSSES]; /* and not yet reported */
	struct opd_frame stack[OP_MAX_DEPTH]; /* the last that was sent, outermost first */
	unsigned last_depth;
};

static void forget_images(struct opd_sender *sender)
{
	op_intmap_each(slot, &sender->images)
		opd_image_put((struct opd_image *)(uintptr_t)slot->key);
	op_intmap_deinit(&sender->images);
	sender->last_depth = 0;
}

static uint32_t send_event(struct opd_sender *sender, unsigned event)
{
	struct op_intmap_slot *slot = op_intmap_insert(&sender->events, event);

	if (!slot->number) {
		slot->number = sender->events.count;
		opd_wire_event(opd_helper_output(sender->helper), slot->number - 1,
			       opd_domain_event_info(sender->domain, event));
	}
	return slot->number - 1;
}

static uint32_t send_image(struct opd_sender *sender, struct opd_image *image)
{
	struct op_intmap_slot *slot = op_intmap_insert(&sender->images, (uintptr_t)image);

	if (!slot->number) {
		slot->number = sender->images.count;
		opd_wire_image(opd_helper_output(sender->helper), slot->number - 1,
			       opd_image_info(opd_image_get(image)));
	}
	return slot->number - 1;
}

static bool is_backed_up(struct opd_sender *sender)
{
	return opd_helper_output(sender->helper)->size > MAX_BACKLOG_BYTES;
}

void opd_sender_catch_up(struct opd_sender *sender)
{
	for (enum op_loss cause = 0; cause < OP_LOSSES; cause++) {
		while (sender->lost[cause]) {
			uint64_t samples = OP_MIN(sender->lost[cause], OPD_WIRE_MAX_WEIGHT);

			opd_wire_loss(opd_helper_output(sender->helper), cause, samples);
			sender->lost[cause] -= samples;
		}
	}
}

/* Makes this the last stack, and returns how many outer frames it has from the one before. */
static unsigned share_frames(struct opd_sender *sender, const struct opd_sample *sample)
{
	unsigned shared = 0;

	for (unsigned i = 0; i < sample->depth; i++) {
		const struct opd_frame *frame = &sample->frames[sample->depth - 1 - i];
		struct opd_frame *last = &sender->stack[i];

		shared += shared == i && i < sender->last_depth && last->image == frame->image &&
			  last->offset == frame->offset && last->flags == frame->flags;
		*last = *frame;
	}
	sender->last_depth = sample->depth;
	return shared;
}

static void send_sample(struct opd_tap *tap, const struct opd_sample *sample)
{
	struct opd_sender *sender = op_container_of(tap, struct opd_sender, tap);
	struct opd_wire_frame frames[OP_MAX_DEPTH];

	if (is_backed_up(sender)) {
		sender->lost[OP_LOSS_CHANNEL] += sample->reason ? 0 : sample->weight;
		return;
	}
	opd_sender_catch_up(sender);
	if (sender->images.count >= MAX_IMAGES)
		forget_images(sender);

	struct opd_wire_sample message = {
		.event = sample->reason ? 0 : send_event(sender, sample->event),
		.reason = sample->reason,
		.time_ns = sample->time_ns,
		.process = sample->process,
		.thread = sample->thread,
		.cpu = sample->cpu,
		.tgid = sample->tgid,
		.tid = sample->tid,
		.app = sample->app ? send_image(sender, sample->app) : OPD_WIRE_NONE,
		.frames = frames,
		.depth = sample->depth,
		.shared = share_frames(sender, sample),
	};

	for (unsigned i = 0; i < message.depth - message.shared; i++) {
		const struct opd_frame *frame = &sample->frames[i];

		frames[i] = (struct opd_wire_frame){ i && frame->image == frame[-1].image ?
							     frames[i - 1].image :
							     send_image(sender, frame->image),
						     frame->flags, frame->offset };
	}
	for (uint64_t left = sample->weight; left; left -= message.weight) {
		message.weight = OP_MIN(left, OPD_WIRE_MAX_WEIGHT);
		opd_wire_sample(opd_helper_output(sender->helper), &message);
	}
}

static void send_loss(struct opd_tap *tap, enum op_loss cause, uint64_t samples)
{
	struct opd_sender *sender = op_container_of(tap, struct opd_sender, tap);

	/* What the guest could not write to its own disk has still been sent. */
	if (cause == OP_LOSS_WRITE || cause == OP_LOSS_DISK_RESERVE)
		return;
	sender->lost[cause] += samples;
	if (!is_backed_up(sender))
		opd_sender_catch_up(sender);
}

static void send_symbol(struct opd_tap *tap, struct opd_image *image,
			const struct op_symbol *symbol)
{
	struct opd_sender *sender = op_container_of(tap, struct opd_sender, tap);

	if (sender->images.count >= MAX_IMAGES)
		forget_images(sender);

	uint32_t number = send_image(sender, image);

	opd_wire_symbol(opd_helper_output(sender->helper), number, symbol);
}

struct opd_sender *opd_sender_create(struct opd_domain *domain, struct opd_helper *helper)
{
	struct opd_sender *sender = op_new(struct opd_sender);

	sender->tap =
		(struct opd_tap){ .sample = send_sample, .loss = send_loss, .symbol = send_symbol };
	sender->domain = domain;
	sender->helper = helper;
	opd_domain_set_tap(domain, &sender->tap);
	return sender;
}

void opd_sender_destroy(struct opd_sender *sender)
{
	if (!sender)
		return;
	opd_domain_set_tap(sender->domain, NULL);
	forget_images(sender);
	op_intmap_deinit(&sender->events);
	free(sender);
}
