/* Any event table and any specification are refused or understood; a normal form stays as it is. */
#include "libop/event/list.h"
#include "libutil/text.h"
#include "testsuite/fuzz/fuzz.h"

/* An input is the unit masks, the events and the specifications, with a "~" between them. */
bool fuzz_seed(unsigned index, struct op_buffer *input)
{
	static const char *const seeds[] = {
		"include:i386/core_2~include:i386/core_2~L2_RQSTS:500:0x49,CYCLES:100000::0,default",
		"name:a type:bitmask default:0x3\n\t0x1 One\n\t0x2 extra:cmask=1,inv two Two\n"
		"name:b type:bitmask default:four\n\t0x4 extra: four Four\n"
		"~event:0x2a counters:0,1 um:a,b minimum:5 name:A : An event\n"
		"event:0x1 ext:ibs um:b minimum:1 filter:3 perf:0,1 name:B : Another\n"
		"~A:500:two:0:1,B:0x10,A:6:7",
		"name:a type:bitmask default:0x3\n1 One\n2 Two~um:a,a,(joined) name:A~A:500",
	};

	if (index >= OP_COUNT(seeds))
		return false;
	op_buffer_puts(input, seeds[index]);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	op_auto(free) char *text = op_strndup((const char *)data, size);
	op_auto(catalog) struct op_catalog catalog = { .use = OP_FOR_TYPE,
						       .cpu = op_cpu_type_by_name("i386/core_2"),
						       .counters = 4,
						       .pmu = OP_PMU_PRESENT,
						       .pfm_loaded = true };
	op_auto(strings) struct op_strings specs = { 0 };
	char *rest = text, *masks = strsep(&rest, "~"), *events = strsep(&rest, "~");

	if (!rest)
		return 0;

	op_auto(error) struct op_error *bad_table =
		op_event_table_parse(&catalog.tables[OP_FROM_CPU], masks, events);
	op_auto(file) FILE *sink = fopen("/dev/null", "we");

	if (bad_table)
		return 0;
	op_catalog_print(&catalog, sink);
	op_strings_add(&specs, rest);

	op_auto(error) struct op_error *bad_spec = op_catalog_normalise(&catalog, &specs, false);

	if (bad_spec || !specs.count)
		return 0;

	op_auto(free) char *first = op_strdup(specs.items[0]);
	op_auto(error) struct op_error *again = op_catalog_normalise(&catalog, &specs, false);

	fuzz_require(again || !strcmp(first, specs.items[0]));
	return 0;
}
