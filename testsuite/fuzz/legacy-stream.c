/* Any bytes from the legacy driver decode to their end, and a read cut short only loses its tail.
 */
#include "daemon/legacy/decoder.h"
#include "testsuite/fuzz/fuzz.h"

#define ESC UINT32_MAX

bool fuzz_seed(unsigned index, struct op_buffer *input)
{
	/* clang-format off */
	static const uint32_t words[] = {
		ESC, 2, 0,  ESC, 1, 7, 0xa,  ESC, 7, 7,  ESC, 8,  ESC, 5,  ESC, 3, 0xb,  0x20, 0,  0x30, 0,
		ESC, 6,  ESC, 11, 2,  ESC, 8,  ESC, 10,  0xf000, 1,  ESC, 11, ESC,  ESC, 9,  ESC, 4,  0xc000, 0,
	};
	/* clang-format on */

	for (size_t i = 0; index < 2 && i < OP_COUNT(words); i++) {
		uint64_t wide = words[i] == ESC ? UINT64_MAX : words[i];

		op_buffer_add(input, index ? (const void *)&wide : &words[i], index ? 8 : 4);
	}
	return index < 2;
}

static void check(const uint8_t *data, size_t size, unsigned word_size)
{
	struct opd_legacy_decoder whole, cut;
	size_t items = 0;

	opd_legacy_decoder_init(&whole, data, size, word_size);
	opd_legacy_decoder_init(&cut, data, size * 2 / 3, word_size);
	for (enum opd_legacy_item item; (item = opd_legacy_decoder_next(&whole));) {
		enum opd_legacy_item other = opd_legacy_decoder_next(&cut);

		fuzz_require(++items <= size / word_size);
		if (other != OPD_LEGACY_END && other != OPD_LEGACY_CUT_SAMPLE)
			fuzz_require(other == item && cut.pc == whole.pc &&
				     cut.state.mode == whole.state.mode &&
				     cut.state.domain == whole.state.domain);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check(data, size, 4);
	check(data, size, 8);
	return 0;
}
