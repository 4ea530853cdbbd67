/* Sample files, and the abi files that describe foreign ones. */
#include "libop/session/samplefile.h"
#include "testsuite/fuzz/fuzz.h"

static const struct op_count counts[] = { { 1, 2 }, { UINT64_C(3) << 32, UINT64_C(1) << 33 } };

static uint64_t total(const struct op_sample_file *file)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < file->node_count; i++)
		sum += op_sample_file_node(file, i).count;
	return sum;
}

bool fuzz_seed(unsigned index, struct op_buffer *input)
{
	op_auto(free) char *abi = op_sample_abi_text();

	if (index == 0)
		op_sample_file_build(&(struct op_sample_header){ .mtime = 7 }, counts,
				     OP_COUNT(counts), input);
	else if (index == 1)
		op_buffer_puts(input, abi);
	return index < 2;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	op_auto(free) char *text = op_strndup((const char *)data, size);
	op_auto(free) char *abi = op_sample_abi_text();
	op_auto(buffer) struct op_buffer valid = { 0 };
	struct op_sample_file guessed, described;
	op_auto(error) struct op_error *unguessed = op_sample_file_parse(data, size, &guessed);
	op_auto(error) struct op_error *undescribed =
		op_sample_file_parse_abi(data, size, abi, &described);

	if (!unguessed)
		fuzz_require(guessed.nodes + guessed.node_count * guessed.node_size <= data + size);
	if (!unguessed && !undescribed && guessed.header.version == OP_SAMPLE_VERSION)
		fuzz_require(total(&guessed) == total(&described));

	fuzz_seed(0, &valid);

	op_auto(error) struct op_error *err =
		op_sample_file_parse_abi(valid.data, valid.size, text, &described);

	fuzz_require(err || total(&described) <= (uint64_t)described.node_count * UINT32_MAX);
	return 0;
}
