/*
 * The framing and the encoder of what an untrusted peer tells the daemon: see doc/protocol.md.
 * Nothing here needs a store.  A stream starts with a greeting, and defines each event and image
 * before it uses the number.  A number may be defined again, and then means the new thing.
 */
#pragma once

#include "libop/limits.h"
#include "libop/session/images.h"
#include "libop/session/record.h"
#include "libutil/cursor.h"

#define OPD_WIRE_MAGIC "oprofile"
#define OPD_WIRE_VERSION 1

/* The encoder cuts text to fit.  Its caller keeps numbers within these. */
#define OPD_WIRE_MAX_BODY (256u << 10) /* bytes in a message, after its header */
#define OPD_WIRE_MAX_TEXT 1024 /* bytes in text that is not an image's or a symbol's name */
#define OPD_WIRE_MAX_IMAGES 65536 /* numbers run from 0; those of events, to OP_MAX_EVENTS */
#define OPD_WIRE_MAX_WEIGHT UINT32_MAX /* samples in one message */
#define OPD_WIRE_MAX_CPUS 8192
#define OPD_WIRE_MAX_NOTES 16 /* in the life of a decoder; later ones are dropped */

#define OPD_WIRE_NONE UINT32_MAX /* no application; a CPU, tgid or tid that is not known */

enum opd_wire_type {
	OPD_WIRE_HELLO = 1,
	OPD_WIRE_EVENT,
	OPD_WIRE_IMAGE,
	OPD_WIRE_SYMBOL,
	OPD_WIRE_SAMPLE,
	OPD_WIRE_LOSS,
	OPD_WIRE_NOTE,
	OPD_WIRE_RETRACT,
	OPD_WIRE_CUSTOM = 64, /* from here to 255, types belong to whoever uses the stream */
};

enum opd_wire_event_flags {
	OPD_WIRE_EVENT_KERNEL = 1,
	OPD_WIRE_EVENT_USER = 2,
	OPD_WIRE_EVENT_TIME = 4,
};

/* A frame's flags share a number with its image's. */
#define OPD_WIRE_FLAG_BITS 2

struct opd_wire_frame {
	uint32_t image;
	uint32_t flags; /* enum opd_frame_flags */
	uint64_t offset;
};

struct opd_wire_sample {
	uint64_t tag; /* means nothing to the decoder, which passes it on */
	uint32_t event;
	uint32_t cpu, tgid, tid;
	uint32_t app; /* an image's number, or OPD_WIRE_NONE */
	const struct opd_wire_frame *frames;
	unsigned depth; /* 1 to OP_MAX_DEPTH */
	uint64_t weight;
};

/* Each of these appends one message. */
void opd_wire_hello(struct op_buffer *out);
void opd_wire_event(struct op_buffer *out, uint32_t number, const struct op_event_info *event);
/* `file` and `mtime` are not sent. */
void opd_wire_image(struct op_buffer *out, uint32_t number, const struct op_image_info *info);
void opd_wire_symbol(struct op_buffer *out, uint32_t image, const struct op_symbol *symbol);
void opd_wire_sample(struct op_buffer *out, const struct opd_wire_sample *sample);
void opd_wire_loss(struct op_buffer *out, enum op_loss cause, uint64_t samples);
void opd_wire_note(struct op_buffer *out, const char *text);
/* Withdraws the peer's own notes that start so. */
void opd_wire_retract(struct op_buffer *out, const char *prefix);

/* A message whose body is one number. */
void opd_wire_number(struct op_buffer *out, unsigned type, uint64_t number);
/* Any other message: begin, append the body, and end with what begin returned. */
size_t opd_wire_begin(struct op_buffer *out, unsigned type);
void opd_wire_end(struct op_buffer *out, size_t begun);
/* Appends at most `limit` bytes and a NUL, for op_cursor_string().  NULL is "". */
void opd_wire_text(struct op_buffer *out, const char *text, size_t limit);

/* `body` is good until this returns.  An error ends the stream. */
typedef struct op_error *opd_wire_handler(void *context, unsigned type, struct op_cursor *body);

/*
 * Hands over each whole message at the start of `pending`, and removes it.  Call this after
 * appending what has arrived: at most one unfinished message stays behind.
 */
struct op_error *opd_wire_split(struct op_buffer *pending, opd_wire_handler *handler,
				void *context);
