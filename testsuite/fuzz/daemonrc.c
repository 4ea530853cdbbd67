/* Whatever loads as a daemonrc is saved as text that loads again, and then to the same text. */
#include "libop/setup/daemonrc.h"
#include "libop/setup/options.h"
#include "testsuite/fuzz/fuzz.h"

bool fuzz_seed(unsigned index, struct op_buffer *input)
{
	static const char *const seeds[] = {
		"SESSION_DIR=/var/lib/oprofile\nCHOSEN_EVENTS_0=TIMER:1000000:0:1:1\n"
		"CHOSEN_EVENTS[1]=B:2\nNR_CHOSEN=2\nSEPARATE_KERNEL=1\nVMLINUX=none\n"
		"IMAGE_FILTER=/a,/b\nBUF_SIZE=0x100\nCALLGRAPH=3\nKERNEL_RANGE=10,20\n",
		"# note\r\nexport XENIMAGE=\"/a \\\"b\" # c\r\nACTIVE_DOMAINS=all,-db\r\n"
		"PASSIVE_DOMAINS=2,web\r\nDOMAIN_IDENTITY_0='2,2,u,it'\\''s'\r\n"
		"PASSIVE_IMAGES=,/k\r\nPASSIVE_OVERHEAD=0.5%\r\nGUEST_MEMORY=no\r\nUNWIND=fp",
		"PASSIVE_DOMAINS=all,3\nPASSIVE_IMAGES=web=/k,3=/l\nDOMAIN_IDENTITY_0=3,3,,db\n",
		"PASSIVE_DOMAINS=all\nPASSIVE_IMAGES=all=/k\n",
	};

	if (index >= OP_COUNT(seeds))
		return false;
	op_buffer_puts(input, seeds[index]);
	return true;
}

static bool reload(const char *text, size_t size, struct op_buffer *saved)
{
	op_auto(buffer) struct op_buffer status = { 0 };
	op_auto(setup) struct op_setup setup;

	op_setup_init(&setup);

	op_auto(error) struct op_error *err = op_daemonrc_parse(text, size, &setup);

	if (err)
		return false;
	op_setup_describe(&setup, &status);
	op_daemonrc_format(&setup, saved);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	op_auto(buffer) struct op_buffer first = { 0 };
	op_auto(buffer) struct op_buffer second = { 0 };
	FILE *real_stderr = stderr;
	op_auto(file) FILE *warnings = fopen("/dev/null", "we");

	stderr = warnings;

	bool loaded = reload(size ? (const char *)data : "", size, &first);
	bool reloaded = loaded && reload(first.data, first.size, &second);

	stderr = real_stderr;
	fuzz_require(loaded == reloaded);
	fuzz_require(!strcmp(op_buffer_text(&first), op_buffer_text(&second)));
	return 0;
}
