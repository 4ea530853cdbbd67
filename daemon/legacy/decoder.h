/* The legacy driver's stream of words, in both the mainline and the xenoprof dialect. */
#pragma once

#include "libutil/cursor.h"

#define OPD_LEGACY_OWN_DOMAIN UINT32_MAX
#define OPD_LEGACY_NO_COOKIE 0 /* anonymous memory, or a task without a program */
#define OPD_LEGACY_UNKNOWN_COOKIE UINT64_MAX

enum opd_legacy_mode { OPD_LEGACY_NO_MODE, OPD_LEGACY_USER, OPD_LEGACY_KERNEL, OPD_LEGACY_XEN };

/* What the records of this read have said so far. */
struct opd_legacy_state {
	enum opd_legacy_mode mode;
	uint32_t domain;
	uint32_t cpu, tgid, tid; /* OP_ALL until they are stated */
	uint64_t app_cookie, cookie;
};

enum opd_legacy_item {
	OPD_LEGACY_END,
	OPD_LEGACY_SAMPLE, /* `pc` and `counter` are set */
	OPD_LEGACY_CALLER, /* `pc` is the next return address of the last sample */
	OPD_LEGACY_GAP, /* the next caller, if any, did not call the last entry */
	OPD_LEGACY_MODULES, /* a gap too, and a module has been loaded */
	OPD_LEGACY_CUT_SAMPLE, /* the driver's buffer ran out in the middle of a sample */
	OPD_LEGACY_BAD_CODE, /* `code` is not known, so the rest of this read cannot be parsed */
};

struct opd_legacy_decoder {
	struct op_cursor words;
	unsigned word_size;
	struct opd_legacy_state state;
	enum { OPD_LEGACY_FLAT, OPD_LEGACY_AWAITS_SAMPLE, OPD_LEGACY_IN_TRACE } trace;
	uint64_t pc, counter, code;
};

/* Decodes the bytes of one read(): no record and no state carries over to the next. */
void opd_legacy_decoder_init(struct opd_legacy_decoder *decoder, const void *bytes, size_t size,
			     unsigned word_size);
enum opd_legacy_item opd_legacy_decoder_next(struct opd_legacy_decoder *decoder);
