#include "daemon/wire/wire.h"

/* The type in one byte, then the length of the body in three. */
#define HEADER_BYTES 4

size_t opd_wire_begin(struct op_buffer *out, unsigned type)
{
	const uint8_t header[HEADER_BYTES] = { type };

	op_buffer_add(out, header, sizeof(header));
	return out->size;
}

void opd_wire_end(struct op_buffer *out, size_t begun)
{
	uint32_t length = htole32(out->size - begun);

	memcpy(out->data + begun - (HEADER_BYTES - 1), &length, HEADER_BYTES - 1);
}

void opd_wire_text(struct op_buffer *out, const char *text, size_t limit)
{
	if (text)
		op_buffer_add(out, text, strnlen(text, limit));
	op_buffer_putc(out, '\0');
}

struct op_error *opd_wire_split(struct op_buffer *pending, opd_wire_handler *handler, void *context)
{
	struct op_cursor stream = op_cursor_over(pending->data, pending->size);
	struct op_error *err = NULL;
	size_t used = 0;

	while (!err && op_cursor_left(&stream) >= HEADER_BYTES) {
		unsigned type = op_cursor_u8(&stream);
		size_t length = op_cursor_uint(&stream, HEADER_BYTES - 1);

		if (length > OPD_WIRE_MAX_BODY)
			return op_error_new("a message of %zu bytes passes the limit of %u", length,
					    OPD_WIRE_MAX_BODY);
		if (length > op_cursor_left(&stream))
			break;

		struct op_cursor body = op_cursor_over(op_cursor_bytes(&stream, length), length);

		err = handler(context, type, &body);
		used = stream.position;
	}
	if (used)
		op_buffer_consume(pending, used);
	return err;
}

/* One more than the number, so that OPD_WIRE_NONE is a zero and takes one byte. */
static void put_optional(struct op_buffer *out, uint32_t number)
{
	op_buffer_uleb(out, (uint32_t)(number + 1));
}

void opd_wire_hello(struct op_buffer *out)
{
	size_t begun = opd_wire_begin(out, OPD_WIRE_HELLO);

	opd_wire_text(out, OPD_WIRE_MAGIC, OPD_WIRE_MAX_TEXT);
	op_buffer_uleb(out, OPD_WIRE_VERSION);
	opd_wire_end(out, begun);
}

void opd_wire_event(struct op_buffer *out, uint32_t number, const struct op_event_info *event)
{
	size_t begun = opd_wire_begin(out, OPD_WIRE_EVENT);

	op_buffer_uleb(out, number);
	op_buffer_uleb(out, event->count);
	op_buffer_uleb(out, event->unit_mask);
	op_buffer_uleb(out, (event->kernel ? OPD_WIRE_EVENT_KERNEL : 0) |
				    (event->user ? OPD_WIRE_EVENT_USER : 0) |
				    (event->is_time ? OPD_WIRE_EVENT_TIME : 0));
	op_buffer_uleb(out, event->cpu_type);
	op_buffer_uleb(out, event->number);
	opd_wire_text(out, event->name, OPD_WIRE_MAX_TEXT);
	opd_wire_text(out, event->asked_as, OPD_WIRE_MAX_TEXT);
	opd_wire_text(out, event->cpu_name, OPD_WIRE_MAX_TEXT);
	opd_wire_text(out, event->description, OPD_WIRE_MAX_TEXT);
	opd_wire_text(out, event->mask_description, OPD_WIRE_MAX_TEXT);
	opd_wire_end(out, begun);
}

void opd_wire_image(struct op_buffer *out, uint32_t number, const struct op_image_info *info)
{
	size_t begun = opd_wire_begin(out, OPD_WIRE_IMAGE);

	op_buffer_uleb(out, number);
	op_buffer_uleb(out, info->role);
	op_buffer_uleb(out, info->tgid);
	op_buffer_uleb(out, info->start);
	op_buffer_uleb(out, info->end);
	opd_wire_text(out, info->name, OP_MAX_NAME);
	opd_wire_text(out, info->build_id, 2 * OP_MAX_BUILD_ID);
	opd_wire_text(out, info->variant, OPD_WIRE_MAX_TEXT);
	opd_wire_end(out, begun);
}

void opd_wire_symbol(struct op_buffer *out, uint32_t image, const struct op_symbol *symbol)
{
	size_t begun = opd_wire_begin(out, OPD_WIRE_SYMBOL);

	op_buffer_uleb(out, image);
	op_buffer_uleb(out, symbol->offset);
	op_buffer_uleb(out, symbol->size);
	opd_wire_text(out, symbol->name, OP_MAX_NAME);
	opd_wire_end(out, begun);
}

void opd_wire_sample(struct op_buffer *out, const struct opd_wire_sample *sample)
{
	size_t begun = opd_wire_begin(out, OPD_WIRE_SAMPLE);

	op_buffer_uleb(out, sample->tag);
	op_buffer_uleb(out, sample->event);
	op_buffer_uleb(out, sample->weight);
	put_optional(out, sample->cpu);
	put_optional(out, sample->tgid);
	put_optional(out, sample->tid);
	put_optional(out, sample->app);
	op_buffer_uleb(out, sample->depth);
	for (unsigned i = 0; i < sample->depth; i++) {
		const struct opd_wire_frame *frame = &sample->frames[i];

		op_buffer_uleb(out, (uint64_t)frame->image << OPD_WIRE_FLAG_BITS | frame->flags);
		op_buffer_uleb(out, frame->offset);
	}
	opd_wire_end(out, begun);
}

void opd_wire_loss(struct op_buffer *out, enum op_loss cause, uint64_t samples)
{
	size_t begun = opd_wire_begin(out, OPD_WIRE_LOSS);

	op_buffer_uleb(out, samples);
	opd_wire_text(out, op_loss_kinds[cause].key, OPD_WIRE_MAX_TEXT);
	opd_wire_end(out, begun);
}

void opd_wire_number(struct op_buffer *out, unsigned type, uint64_t number)
{
	size_t begun = opd_wire_begin(out, type);

	op_buffer_uleb(out, number);
	opd_wire_end(out, begun);
}

static void put_text_message(struct op_buffer *out, unsigned type, const char *text)
{
	size_t begun = opd_wire_begin(out, type);

	opd_wire_text(out, text, OPD_WIRE_MAX_TEXT);
	opd_wire_end(out, begun);
}

void opd_wire_note(struct op_buffer *out, const char *text)
{
	put_text_message(out, OPD_WIRE_NOTE, text);
}

void opd_wire_retract(struct op_buffer *out, const char *prefix)
{
	put_text_message(out, OPD_WIRE_RETRACT, prefix);
}
