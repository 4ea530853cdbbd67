/* Builders of the tables that a Linux image holds. */
#pragma once

#include "libutil/buffer.h"

struct staged_symbol {
	uint64_t address;
	const char *name; /* after its type letter */
};

enum staged_kallsyms {
	STAGED_5_10,
	STAGED_6_1, /* adds the order of the names */
	STAGED_6_12, /* moves the offsets to the end */
	STAGED_6_15, /* has no absolute addresses */
	STAGED_KALLSYMS_KINDS
};

/* `symbols` rise.  Enough data symbols follow them to need a second marker. */
void stage_kallsyms(const struct staged_symbol *symbols, size_t count, enum staged_kallsyms kind,
		    struct op_buffer *out);

/* Describes the structures that an inspector follows; `old` gives those of Linux 5.10. */
void stage_btf(bool old, struct op_buffer *out);
