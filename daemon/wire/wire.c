#include "daemon/wire/wire.h"

/* One more than the number, so that OPD_WIRE_NONE is a zero and takes one byte. */
static void put_optional(struct op_buffer *out, uint32_t number)
{
	op_buffer_uleb(out, (uint32_t)(number + 1));
}

void opd_wire_hello(struct op_buffer *out)
{
	size_t begun = opd_message_begin(out, OPD_WIRE_HELLO);

	op_buffer_string(out, OPD_WIRE_MAGIC, OPD_WIRE_MAX_TEXT);
	op_buffer_uleb(out, OPD_WIRE_VERSION);
	opd_message_end(out, begun);
}

void opd_wire_event(struct op_buffer *out, uint32_t number, const struct op_event_info *event)
{
	size_t begun = opd_message_begin(out, OPD_WIRE_EVENT);

	op_buffer_uleb(out, number);
	op_buffer_uleb(out, event->count);
	op_buffer_uleb(out, event->unit_mask);
	op_buffer_uleb(out, (event->kernel ? OPD_WIRE_EVENT_KERNEL : 0) |
				    (event->user ? OPD_WIRE_EVENT_USER : 0) |
				    (event->is_time ? OPD_WIRE_EVENT_TIME : 0));
	op_buffer_uleb(out, event->cpu_type);
	op_buffer_uleb(out, event->number);
	op_buffer_string(out, event->name, OPD_WIRE_MAX_TEXT);
	op_buffer_string(out, event->asked_as, OPD_WIRE_MAX_TEXT);
	op_buffer_string(out, event->cpu_name, OPD_WIRE_MAX_TEXT);
	op_buffer_string(out, event->description, OPD_WIRE_MAX_TEXT);
	op_buffer_string(out, event->mask_description, OPD_WIRE_MAX_TEXT);
	opd_message_end(out, begun);
}

void opd_wire_image(struct op_buffer *out, uint32_t number, const struct op_image_info *info)
{
	size_t begun = opd_message_begin(out, OPD_WIRE_IMAGE);

	op_buffer_uleb(out, number);
	op_buffer_uleb(out, info->role);
	op_buffer_uleb(out, info->tgid);
	op_buffer_uleb(out, info->start);
	op_buffer_uleb(out, info->end);
	op_buffer_string(out, info->name, OP_MAX_NAME);
	op_buffer_string(out, info->build_id, 2 * OP_MAX_BUILD_ID);
	op_buffer_string(out, info->variant, OPD_WIRE_MAX_TEXT);
	opd_message_end(out, begun);
}

void opd_wire_symbol(struct op_buffer *out, uint32_t image, const struct op_symbol *symbol)
{
	opd_wire_symbol_since(out, image, symbol, 0);
}

void opd_wire_symbol_since(struct op_buffer *out, uint32_t image, const struct op_symbol *symbol,
			   uint64_t since_ns)
{
	size_t begun = opd_message_begin(out, OPD_WIRE_SYMBOL);

	op_buffer_uleb(out, image);
	op_buffer_uleb(out, symbol->offset);
	op_buffer_uleb(out, symbol->size);
	op_buffer_string(out, symbol->name, OP_MAX_NAME);
	op_buffer_uleb(out, since_ns);
	opd_message_end(out, begun);
}

void opd_wire_sample(struct op_buffer *out, const struct opd_wire_sample *sample)
{
	size_t begun = opd_message_begin(out, OPD_WIRE_SAMPLE);

	op_buffer_uleb(out, sample->tag);
	op_buffer_uleb(out, sample->event);
	op_buffer_uleb(out, sample->reason);
	op_buffer_uleb(out, sample->time_ns);
	op_buffer_uleb(out, sample->weight);
	put_optional(out, sample->cpu);
	put_optional(out, sample->tgid);
	put_optional(out, sample->tid);
	op_buffer_string(out, sample->process, OPD_WIRE_MAX_TASK_NAME);
	op_buffer_string(out, sample->thread, OPD_WIRE_MAX_TASK_NAME);
	put_optional(out, sample->app);
	op_buffer_uleb(out, sample->depth);
	op_buffer_uleb(out, sample->shared);
	for (unsigned i = 0; i < sample->depth - sample->shared; i++) {
		const struct opd_wire_frame *frame = &sample->frames[i];
		uint32_t flags = frame->flags & ((1 << OPD_WIRE_FLAG_BITS) - 1);

		op_buffer_uleb(out, (uint64_t)frame->image << OPD_WIRE_FLAG_BITS | flags);
		op_buffer_uleb(out, frame->offset);
	}
	opd_message_end(out, begun);
}

void opd_wire_loss(struct op_buffer *out, enum op_loss cause, uint64_t samples)
{
	size_t begun = opd_message_begin(out, OPD_WIRE_LOSS);

	op_buffer_uleb(out, samples);
	op_buffer_string(out, op_loss_kinds[cause].key, OPD_WIRE_MAX_TEXT);
	opd_message_end(out, begun);
}

static void put_text_message(struct op_buffer *out, unsigned type, const char *text)
{
	size_t begun = opd_message_begin(out, type);

	op_buffer_string(out, text, OPD_WIRE_MAX_TEXT);
	opd_message_end(out, begun);
}

void opd_wire_note(struct op_buffer *out, const char *text)
{
	put_text_message(out, OPD_WIRE_NOTE, text);
}

void opd_wire_retract(struct op_buffer *out, const char *prefix)
{
	put_text_message(out, OPD_WIRE_RETRACT, prefix);
}
