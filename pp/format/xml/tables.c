#include "pp/format/xml/document.h"
#include "pp/profile/graph.h"

/* The first symbol of each id, in the order of the table. */
struct symbols {
	const struct pp_symbol **items;
	size_t count;
	size_t capacity;
};

static void write_symbol(struct pp_xml *xml, const struct pp_symbol *symbol,
			 struct symbols *written)
{
	struct pp_output *out = xml->out;

	if (!symbol->mark || xml->ids.items[symbol->mark - 1].described)
		return;
	xml->ids.items[symbol->mark - 1].described = true;
	if (xml->style->details)
		op_vector_push(written, symbol);
	pp_xml_number(out, "<symboldata id=\"", symbol->mark - 1, "\"");
	pp_xml_text(out, "name", symbol->shown);
	if (symbol->location.file) {
		pp_xml_text(out, "file", symbol->location.file);
		pp_xml_number(out, " line=\"", symbol->location.line, "\"");
	}
	pp_xml_address(out, "startingaddr", symbol->address, xml->address_digits);
	pp_puts(out, "/>\n");
}

static void write_arc_ends(struct pp_xml *xml, struct pp_arcs arcs, struct symbols *written)
{
	op_vector_each(arc, &arcs)
		write_symbol(xml, arc->row->symbol, written);
}

static void write_symbol_table(struct pp_xml *xml, struct symbols *written)
{
	pp_puts(xml->out, "<symboltable>\n");
	op_vector_each(row, &xml->profile->rows) {
		pp_rows_prefetch(&xml->profile->rows, row);
		write_symbol(xml, (*row)->symbol, written);
		if (xml->style->call_graph) {
			write_arc_ends(xml, pp_graph_shown_callers(xml->profile, *row), written);
			write_arc_ends(xml, pp_graph_shown_callees(xml->profile, *row), written);
		}
	}
	pp_puts(xml->out, "</symboltable>\n");
}

static void write_location(struct pp_xml *xml, const struct pp_symbol *symbol,
			   struct pp_location at)
{
	const char *own = symbol->location.file;

	if (at.file && own && at.file != own && strcmp(at.file, own) != 0)
		pp_xml_text(xml->out, "file", at.file);
	if (at.file)
		pp_xml_number(xml->out, " line=\"", at.line, "\"");
}

static void write_details(struct pp_xml *xml, const struct pp_xml_use *use, size_t *next_id)
{
	const struct pp_symbol *symbol = use->row->symbol;
	struct pp_output *out = xml->out;

	op_vector_each(detail, &use->row->details) {
		struct pp_counts counts = pp_xml_counts_within(detail->counts, use);
		struct pp_location at = { 0 };

		if (counts.count && xml->style->locations)
			at = pp_symbol_locate(symbol, detail->offset);
		op_vector_each(cell, &counts) {
			pp_xml_number(out, "<detaildata id=\"", (*next_id)++, "\"");
			pp_xml_address(out, "vmaoffset",
				       pp_symbol_address_of(symbol, detail->offset),
				       xml->address_digits);
			write_location(xml, symbol, at);
			if (xml->class_names)
				pp_xml_number(out, "><count class=\"c", xml->class_names[cell->key],
					      "\">");
			else
				pp_puts(out, "><count class=\"\">");
			pp_xml_number(out, "", cell->count, "</count></detaildata>\n");
		}
	}
}

static void write_detail_table(struct pp_xml *xml)
{
	pp_puts(xml->out, "<detailtable>\n");
	for (size_t id = 0; id < xml->ids.count; id++) {
		size_t next_id = 0;

		pp_xml_number(xml->out, "<symboldetails id=\"", id, "\">\n");
		op_vector_each(use, &xml->ids.items[id].uses)
			write_details(xml, use, &next_id);
		pp_puts(xml->out, "</symboldetails>\n");
	}
	pp_puts(xml->out, "</detailtable>\n");
}

static void write_code(struct pp_output *out, struct op_cursor code)
{
	for (size_t done = 0, piece; done < code.size; done += piece) {
		piece = OP_MIN(code.size - done, PP_OUTPUT_BYTES / 8);

		char *at = pp_reserve(out, 2 * piece);

		for (size_t i = done; i < done + piece; i++) {
			*at++ = "0123456789ABCDEF"[code.start[i] >> 4];
			*at++ = "0123456789ABCDEF"[code.start[i] & 15];
		}
		pp_commit(out, at);
	}
}

static void write_bytes_table(struct pp_xml *xml, const struct symbols *symbols)
{
	/* The schema forbids an empty table, which OProfile writes all the same. */
	bool started = !xml->recorded;

	if (started)
		pp_puts(xml->out, "<bytestable>\n");
	op_vector_each(symbol, symbols) {
		struct op_cursor code = pp_symbol_code(*symbol);

		if (!code.size)
			continue;
		if (!started)
			pp_puts(xml->out, "<bytestable>\n");
		started = true;
		pp_xml_number(xml->out, "<bytes id=\"", (*symbol)->mark - 1, "\">");
		write_code(xml->out, code);
		pp_puts(xml->out, "</bytes>\n");
	}
	if (started)
		pp_puts(xml->out, "</bytestable>\n");
}

void pp_xml_tables(struct pp_xml *xml)
{
	op_auto(vector) struct symbols symbols = { 0 };

	write_symbol_table(xml, &symbols);
	if (xml->style->details) {
		write_detail_table(xml);
		write_bytes_table(xml, &symbols);
	}
}
