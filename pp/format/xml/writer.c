#include "pp/format/xml/writer.h"

#include "libutil/text.h"

static void start_attribute(struct pp_output *out, const char *name)
{
	pp_putc(out, ' ');
	pp_puts(out, name);
	pp_puts(out, "=\"");
}

void pp_xml_text(struct pp_output *out, const char *name, const char *value)
{
	static const char special[] = "<>&\"";
	static const char *const entities[] = { "&lt;", "&gt;", "&amp;", "&quot;" };
	op_auto(free) char *printable = value[op_printable_length(value)] ? op_printable(value) :
									    NULL;

	start_attribute(out, name);
	for (const char *rest = printable ?: value; *rest;) {
		size_t length = strcspn(rest, special);

		pp_write(out, rest, length);
		rest += length;
		if (*rest)
			pp_puts(out, entities[strchr(special, *rest++) - special]);
	}
	pp_putc(out, '"');
}

void pp_xml_address(struct pp_output *out, const char *name, uint64_t address, unsigned digits)
{
	start_attribute(out, name);
	pp_commit(out, pp_hex(pp_reserve(out, PP_NUMBER_BYTES), address, digits));
	pp_putc(out, '"');
}
