#include "opcontrol/events/xml.h"

#include <inttypes.h>
#include <libxml/xmlwriter.h>

#include "libop/event/list.h"
#include "libutil/text.h"

struct writer {
	xmlTextWriterPtr xml;
	uint32_t all_counters;
};

static void start(struct writer *writer, const char *element)
{
	xmlTextWriterStartElement(writer->xml, BAD_CAST element);
}

/* OProfile puts two spaces before an element's first attribute, so those names start with one. */
static void put_text(struct writer *writer, const char *name, const char *value)
{
	op_auto(free) char *text = op_printable(value);

	xmlTextWriterWriteAttribute(writer->xml, BAD_CAST name, BAD_CAST text);
}

static void put_number(struct writer *writer, const char *name, uint64_t value)
{
	xmlTextWriterWriteFormatAttribute(writer->xml, BAD_CAST name, "%" PRIu64, value);
}

static void put_masks(struct writer *writer, const struct op_mask_set *set)
{
	start(writer, "unit_masks");
	put_number(writer, " default",
		   set->default_name ? op_mask_by_name(set, set->default_name)->value :
				       set->default_value);
	put_text(writer, "category", op_mask_type_names[set->type]);
	op_vector_each(mask, &set->masks) {
		start(writer, "unit_mask");
		if (mask->name)
			put_text(writer, " name", mask->name);
		put_number(writer, mask->name ? "mask" : " mask", mask->value);
		put_text(writer, "desc", mask->description);
		xmlTextWriterEndElement(writer->xml);
	}
	xmlTextWriterEndElement(writer->xml);
}

static void put_event(void *context, const struct op_event_def *event)
{
	struct writer *writer = context;

	start(writer, "event");
	put_text(writer, " event_name", event->name);
	put_text(writer, "desc", event->description);
	put_number(writer, "counter_mask", event->counters & writer->all_counters);
	if (event->ext)
		put_text(writer, "ext", event->ext);
	put_number(writer, "min_count", event->minimum);
	if (strcmp(event->masks->name, "zero") != 0)
		put_masks(writer, event->masks);
	xmlTextWriterEndElement(writer->xml);
}

void ophelp_print_xml(struct op_catalog *catalog, FILE *out)
{
	struct writer writer = { xmlNewTextWriter(xmlOutputBufferCreateFile(out, NULL)),
				 op_catalog_counter_bits(catalog) };
	op_auto(free) char *title = op_catalog_title(catalog);
	op_auto(free) char *note = op_catalog_note(catalog);

	for (char *newline; (newline = strchr(note, '\n'));)
		*newline = ' ';
	xmlTextWriterSetIndent(writer.xml, 1);
	xmlTextWriterSetIndentString(writer.xml, BAD_CAST "");
	start(&writer, "help_events");
	put_text(&writer, " schemaversion", "2.0");
	start(&writer, "header");
	put_text(&writer, " title", title);
	put_text(&writer, "doc", note);
	xmlTextWriterEndElement(writer.xml);
	op_catalog_each(catalog, put_event, &writer);
	xmlTextWriterEndElement(writer.xml);
	xmlFreeTextWriter(writer.xml);
}
