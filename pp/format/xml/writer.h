/* Attributes of XML.  libxml2's writer would take longer to load than most reports take. */
#pragma once

#include "pp/base/number.h"
#include "pp/base/output.h"

/* Writes ` NAME="VALUE"`, with bytes that XML cannot hold spelt \xHH. */
void pp_xml_text(struct pp_output *out, const char *name, const char *value);

/* Writes `before`, a number and `after`. */
static inline void pp_xml_number(struct pp_output *out, const char *before, uint64_t value,
				 const char *after)
{
	size_t lengths[] = { strlen(before), strlen(after) };
	char *at = pp_reserve(out, lengths[0] + PP_NUMBER_BYTES + lengths[1]);

	at = pp_decimal(mempcpy(at, before, lengths[0]), value);
	pp_commit(out, mempcpy(at, after, lengths[1]));
}

void pp_xml_address(struct pp_output *out, const char *name, uint64_t address, unsigned digits);
