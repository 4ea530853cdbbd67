/* Orders that parse are written back as orders that say the same. */
#include "daemon/active/protocol.h"
#include "testsuite/fuzz/fuzz.h"

/* Takes `text`.  NULL if it does not parse. */
static char *rewrite(char *text)
{
	op_auto(orders) struct opd_orders orders;
	struct op_buffer again = { 0 };

	opd_orders_init(&orders);

	op_auto(error) struct op_error *err = opd_orders_parse(text, &orders);

	free(text);
	if (err)
		return NULL;
	fuzz_require(orders.settings.events.count <= OP_MAX_EVENTS);
	fuzz_require(orders.settings.callgraph <= OP_MAX_DEPTH);
	opd_orders_format(&orders, &again);
	return op_buffer_take(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	op_auto(free) char *once = rewrite(op_strndup(size ? (const char *)data : "", size));
	op_auto(free) char *twice = once ? rewrite(op_strdup(once)) : NULL;

	fuzz_require(!once || (twice && !strcmp(once, twice)));
	return 0;
}

bool fuzz_seed(unsigned index, struct op_buffer *input)
{
	op_auto(orders) struct opd_orders orders;

	opd_orders_init(&orders);
	orders.serial = 7;
	orders.sampling = true;
	orders.settings.callgraph = 16;
	orders.refusal = op_strdup("it sent\ta tab");
	op_strings_add(&orders.settings.events, "TIMER:1000000:0:1:1");
	if (index == 0)
		opd_orders_format(&orders, input);
	return index == 0;
}
