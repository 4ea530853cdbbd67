#include "daemon/legacy/decoder.h"

#include "libop/session/name.h"

enum code {
	CONTEXT_SWITCH = 1,
	CPU_SWITCH,
	COOKIE_SWITCH,
	KERNEL_ENTER,
	USER_ENTER,
	MODULE_LOADED,
	CONTEXT_TGID,
	TRACE_BEGIN,
	TRACE_END,
	XEN_ENTER,
	DOMAIN_SWITCH,
};

void opd_legacy_decoder_init(struct opd_legacy_decoder *decoder, const void *bytes, size_t size,
			     unsigned word_size)
{
	*decoder = (struct opd_legacy_decoder){
		.words = op_cursor_over(bytes, size),
		.word_size = word_size,
		.state = { .domain = OPD_LEGACY_OWN_DOMAIN,
			   .cpu = OP_ALL,
			   .tgid = OP_ALL,
			   .tid = OP_ALL,
			   .app_cookie = OPD_LEGACY_UNKNOWN_COOKIE,
			   .cookie = OPD_LEGACY_UNKNOWN_COOKIE },
	};
	decoder->words.big_endian = BYTE_ORDER == BIG_ENDIAN;
}

static uint64_t next_word(struct opd_legacy_decoder *decoder)
{
	return op_cursor_uint(&decoder->words, decoder->word_size);
}

static enum opd_legacy_item read_entry(struct opd_legacy_decoder *decoder, uint64_t pc)
{
	uint64_t counter = next_word(decoder);

	decoder->pc = pc;
	if (decoder->trace == OPD_LEGACY_IN_TRACE)
		return decoder->words.failed ? OPD_LEGACY_END : OPD_LEGACY_CALLER;
	if (decoder->trace == OPD_LEGACY_AWAITS_SAMPLE)
		decoder->trace = OPD_LEGACY_IN_TRACE;
	decoder->counter = counter;
	return decoder->words.failed ? OPD_LEGACY_CUT_SAMPLE : OPD_LEGACY_SAMPLE;
}

/* Applies a record.  Returns OPD_LEGACY_END for one that only changes the state. */
static enum opd_legacy_item read_record(struct opd_legacy_decoder *decoder)
{
	struct opd_legacy_state *state = &decoder->state;

	switch (decoder->code = next_word(decoder)) {
	case CONTEXT_SWITCH:
		state->tid = next_word(decoder);
		state->app_cookie = next_word(decoder);
		break;
	case CONTEXT_TGID:
		state->tgid = next_word(decoder);
		break;
	case CPU_SWITCH:
		/* Every batch starts in our own domain, though not every kernel says so. */
		state->cpu = next_word(decoder);
		state->domain = OPD_LEGACY_OWN_DOMAIN;
		break;
	case COOKIE_SWITCH:
		state->cookie = next_word(decoder);
		break;
	case DOMAIN_SWITCH:
		state->domain = next_word(decoder);
		break;
	case KERNEL_ENTER:
		state->mode = OPD_LEGACY_KERNEL;
		break;
	case XEN_ENTER:
		state->mode = OPD_LEGACY_XEN;
		break;
	case USER_ENTER:
		state->mode = OPD_LEGACY_USER;
		return OPD_LEGACY_GAP;
	case MODULE_LOADED:
		return OPD_LEGACY_MODULES;
	case TRACE_BEGIN:
		decoder->trace = OPD_LEGACY_AWAITS_SAMPLE;
		break;
	case TRACE_END:
		decoder->trace = OPD_LEGACY_FLAT;
		break;
	default:
		if (decoder->words.failed)
			break;
		decoder->words.failed = true;
		return OPD_LEGACY_BAD_CODE;
	}
	return OPD_LEGACY_END;
}

enum opd_legacy_item opd_legacy_decoder_next(struct opd_legacy_decoder *decoder)
{
	const uint64_t escape = UINT64_MAX >> (64 - 8 * decoder->word_size);
	enum opd_legacy_item item = OPD_LEGACY_END;

	while (item == OPD_LEGACY_END && op_cursor_left(&decoder->words) >= decoder->word_size) {
		uint64_t word = next_word(decoder);

		item = word == escape ? read_record(decoder) : read_entry(decoder, word);
	}
	return item;
}
