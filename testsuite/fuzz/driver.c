/*
 * Runs a target on its seeds and on seeded mutations of them.
 *
 * NAME [ROUNDS [SEED]], or NAME --seeds DIR to write the seeds out for libFuzzer.
 */
#include "libutil/file.h"
#include "libutil/program.h"
#include "testsuite/fuzz/fuzz.h"

typedef OP_VECTOR(struct op_buffer) inputs;

static size_t below(size_t limit)
{
	return limit ? (size_t)random() % limit : 0;
}

static void insert(struct op_buffer *input, size_t at, const char *bytes, size_t size)
{
	size_t tail = input->size - at;

	op_buffer_extend(input, size);
	memmove(input->data + at + size, input->data + at, tail);
	memcpy(input->data + at, bytes, size);
}

static void mutate(struct op_buffer *input, const struct op_buffer *other)
{
	static const char *const words[] = {
		"\n",
		"\r\n",
		"\t",
		" ",
		"/",
		"..",
		":",
		",",
		"=",
		"\\",
		"\"",
		"0",
		"-1",
		"0x",
		"\xff\xff\xff\xff",
		"\xff\xff\xff\x7f",
		"4294967296",
		"18446744073709551615",
	};
	size_t at = below(input->size), most = 1 + below(16), span = OP_MIN(most, input->size - at);
	size_t from = below(other->size), length = below(OP_MIN(other->size - from, 64) + 1);
	const char *word = words[below(OP_COUNT(words))];

	switch (below(input->size ? 8 : 2)) {
	case 0:
		insert(input, at, word, strlen(word));
		break;
	case 1:
		insert(input, at, op_buffer_text(other) + from, length);
		break;
	case 2:
		memmove(input->data + at, input->data + at + span, input->size - at - span);
		op_buffer_truncate(input, input->size - span);
		break;
	case 3:
		op_buffer_truncate(input, at);
		break;
	case 4:
		memset(input->data + at, below(2) ? 0xff : 0, span);
		break;
	case 5:
		input->data[at] ^= 1 << below(8);
		break;
	default:
		input->data[at] = (char)random();
	}
}

static void try_input(const struct op_buffer *input)
{
	/* An exact copy, so that a sanitizer sees any read past the end. */
	op_auto(free) uint8_t *copy = op_memdup(input->data, input->size);

	LLVMFuzzerTestOneInput(copy, input->size);
}

static struct op_error *write_seeds(const inputs *seeds, const char *path)
{
	op_auto(fd) int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return op_error_errno("cannot open %s", path);
	op_vector_each(seed, seeds) {
		op_auto(free) char *name = op_format("seed%td", seed - seeds->items);

		op_try(op_replace_file(dir, name, seed->data, seed->size, 0644, false));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static inputs seeds;
	op_auto(buffer) struct op_buffer input = { 0 };

	while (fuzz_seed(seeds.count, &input)) {
		op_vector_push(&seeds, input);
		input = (struct op_buffer){ 0 };
	}
	fuzz_require(seeds.count);
	if (argc == 3 && !strcmp(argv[1], "--seeds"))
		return op_exit_status(write_seeds(&seeds, argv[2]));

	srandom(argc > 2 ? atoi(argv[2]) : 1);
	op_vector_each(seed, &seeds)
		try_input(seed);
	for (long rounds = argc > 1 ? atol(argv[1]) : 3000; rounds > 0; rounds--) {
		const struct op_buffer *seed = &seeds.items[below(seeds.count)];

		op_buffer_truncate(&input, 0);
		op_buffer_add(&input, seed->data, seed->size);
		for (size_t changes = 1 + below(4); changes; changes--)
			mutate(&input, &seeds.items[below(seeds.count)]);
		try_input(&input);
	}
	return 0;
}
