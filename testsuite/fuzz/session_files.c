/* Our own files in a session: record, images, symbols and stacks. */
#include "libop/session/images.h"
#include "libop/session/record.h"
#include "libop/session/stacks.h"
#include "testsuite/fuzz/fuzz.h"

static const struct op_image_info image = { OP_IMAGE_USER, "/bin/\tx", "abc123", .file = "/bin/x" };

bool fuzz_seed(unsigned index, struct op_buffer *input)
{
	static const char stacks[] = "oprofile stacks\n\1\0\0\0\5\0\0\0"
				     "\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
				     "\1\0\0\0\0\0\0\2\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
				     "\2\0\0\0\0\0\0\3\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
				     "\3\0\0\0\0\0\0\4\7\0\0\0\0\0\0\0\11\0\0\0\0\0\0\0";
	struct op_event_info event = { "TIMER", 1000, .asked_as = "CYCLES" };
	struct op_record record = {
		.domain = { 2, "web", "uuid", "1", OP_DOMAIN_PV, OP_MODE_PASSIVE },
		.events = { &event, 1, 1 },
		.figures[OP_FIGURE_TAKEN] = 9,
		.lost[OP_LOSS_WRITE] = 1,
		.notes = { (char *[]){ "a\nnote" }, 1, 1 },
	};

	if (index == 0)
		op_record_format(&record, input);
	else if (index == 1)
		op_session_image_format(&image, "/bin/x", true, input);
	else if (index == 2)
		op_session_symbol_format(0, &(struct op_symbol){ 16, 32, "main" }, true, input);
	else if (index == 3)
		op_buffer_add(input, stacks, sizeof(stacks) - 1);
	return index < 4;
}

/* Returns the records of `text`, formatted again. */
static char *reformat(const char *text)
{
	op_auto(free) char *copy = op_strdup(text);
	op_auto(records) struct op_records records = { 0 };
	op_auto(error) struct op_error *err = op_records_parse(copy, &records);
	struct op_buffer again = { 0 };

	op_vector_each(record, &records)
		op_record_format(record, &again);
	return op_buffer_take(&again);
}

static void check_images(char *text)
{
	op_auto(session_images) struct op_session_images images = { 0 };
	op_auto(error) struct op_error *err = op_session_images_parse(op_strdup(text), &images);
	struct op_buffer valid = { 0 };

	if (err) {
		fuzz_seed(1, &valid);
		fuzz_require(!op_session_images_parse(op_buffer_take(&valid), &images));
	}
	op_error_free(op_session_symbols_parse(text, &images));
	op_vector_each(known, &images) {
		fuzz_require(!strchr(known->info.build_id ?: "", '/'));
		op_vector_each(symbol, &known->symbols)
			fuzz_require(op_symtab_find(&known->symbols, symbol->offset) == symbol);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	op_auto(free) char *text = op_strndup((const char *)data, size);
	op_auto(free) char *once = reformat(text);
	op_auto(free) char *twice = reformat(once);
	op_auto(vector) struct op_stacks stacks = { 0 };
	op_auto(error) struct op_error *err = op_stacks_parse(data, size, &stacks);

	fuzz_require(!strcmp(once, twice));
	check_images(text);
	for (size_t i = 1; i < stacks.count; i++)
		fuzz_require(stacks.items[i].parent < i && stacks.items[i].kind < OP_STACK_KINDS);
	return 0;
}
