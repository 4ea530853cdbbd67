/* Paths of sample files: any name, once escaped, comes back whole and names nothing outside. */
#include <limits.h>

#include "libop/session/name.h"
#include "libutil/text.h"
#include "testsuite/fuzz/fuzz.h"

bool fuzz_seed(unsigned index, struct op_buffer *input)
{
	static const char *const seeds[] = {
		"{root}/bin/x/{dep}/{anon:[vdso]}/7.0x10.0x20/{cg}/{kern}/m/TIMER.1.0.7.8.all",
		"/usr/../{dep}/{cg}/./E.1.0.all.all.all/\033[2J",
	};

	if (index < OP_COUNT(seeds))
		op_buffer_puts(input, seeds[index]);
	for (int i = 0; index == OP_COUNT(seeds) && i < 900; i++)
		op_buffer_puts(input, i % 150 ? "\xc3\xa9" : "/");
	return index <= OP_COUNT(seeds);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	op_auto(free) char *text = op_strndup((const char *)data, size);
	op_auto(sample_name) struct op_sample_name raw = { 0 };
	op_auto(sample_name) struct op_sample_name parsed = { 0 };
	op_auto(free) char *safe = op_name_escape(text);
	struct op_sample_name name = {
		{ .name = safe }, { .name = safe }, { .name = safe }, .event = "E"
	};
	op_auto(free) char *directory = op_sample_name_directory(&name);
	op_auto(free) char *leaf = op_sample_name_leaf(&name);
	op_auto(free) char *path = op_format("%s/%s", directory, leaf);

	op_error_free(op_sample_name_parse_directory(text, &raw));
	op_error_free(op_sample_name_parse_leaf(op_basename(text), &raw));
	fuzz_require(!op_sample_name_parse_directory(directory, &parsed) &&
		     !op_sample_name_parse_leaf(leaf, &parsed));
	fuzz_require(!strcmp(parsed.app.name, safe) && !strcmp(parsed.image.name, safe) &&
		     !strcmp(parsed.callee.name, safe));
	fuzz_require(!path[op_printable_length(path)] && strlen(path) < PATH_MAX - 500);
	for (char *rest = path, *component; (component = strsep(&rest, "/"));)
		fuzz_require(*component && strlen(component) < NAME_MAX - 20 &&
			     strcmp(component, "..") != 0 && strcmp(component, ".") != 0);
	return 0;
}
