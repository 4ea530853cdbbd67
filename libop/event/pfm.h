/* The events of the processor at hand, from libpfm4. */
#pragma once

#include "libop/event/table.h"

/* libpfm4 has a perf_event_attr of its own, so only plain numbers cross this header. */
struct op_encoding {
	uint32_t type;
	uint64_t config, config1, config2;
};

struct op_encodings {
	struct op_encoding *items;
	size_t count;
	size_t capacity;
};

/* Adds them all.  A processor that libpfm4 does not know adds none. */
void op_pfm_load(struct op_event_table *table);

/* Appends the encoding of one of those, "EVENT" or "EVENT:MASK", for each kind of core that has it.
 */
struct op_error *op_pfm_encode(const char *event, struct op_encodings *encodings);
