#include "libop/event/list.h"

#include <inttypes.h>

#include "libutil/text.h"

#define LINE_WIDTH 99
#define EVENT_INDENT 8
#define MASK_INDENT 14

/* Whether an earlier table already offers all that this definition does. */
static bool is_repeat(struct op_catalog *catalog, enum op_origin origin,
		      const struct op_event_def *event)
{
	for (enum op_origin earlier = 0; earlier < origin; earlier++) {
		if (op_event_table_find(op_catalog_table(catalog, earlier), event->name))
			return origin != OP_FROM_PFM || event->masks->type == OP_MASK_MANDATORY;
	}
	return origin == OP_FROM_GENERIC &&
	       op_event_table_find(op_catalog_table(catalog, origin), event->name) != event;
}

void op_catalog_each(struct op_catalog *catalog,
		     void (*visit)(void *context, const struct op_event_def *event), void *context)
{
	static const enum op_origin order[] = { OP_FROM_CPU, OP_FROM_GENERIC, OP_FROM_PFM,
						OP_FROM_SOFTWARE };

	for (size_t i = 0; i < OP_COUNT(order); i++) {
		if (order[i] != OP_FROM_SOFTWARE && catalog->pmu != OP_PMU_PRESENT)
			continue;
		op_vector_each(event, &op_catalog_table(catalog, order[i])->events) {
			if (!(event->filter & catalog->hidden) &&
			    !is_repeat(catalog, order[i], event))
				visit(context, event);
		}
	}
}

char *op_catalog_title(const struct op_catalog *catalog)
{
	return op_format("oprofile: available events for CPU type \"%s\"", catalog->cpu->display);
}

char *op_catalog_note(const struct op_catalog *catalog)
{
	if (catalog->pmu == OP_PMU_PRESENT)
		return op_format("An event is NAME:count[:unitmask[:kernel[:user]]].\n"
				 "A unit mask is a number, or the name shown beside it.");

	op_auto(error) struct op_error *why = op_pmu_explain(catalog->pmu);

	return op_format("Using timer interrupt.\nHardware events are left out: %s.\n"
			 "To have them, %s.\n"
			 "The timer stands in for cycles: CPU_CLK_UNHALTED, CPU_CYCLES and CYCLES.",
			 why->message, why->remedy);
}

uint32_t op_catalog_counter_bits(const struct op_catalog *catalog)
{
	return catalog->counters < 32 ? (1U << catalog->counters) - 1 : UINT32_MAX;
}

struct printer {
	FILE *out;
	uint32_t all_counters;
};

/* Prints a line that starts with a tab, broken at spaces. */
static void print_wrapped(FILE *out, const char *raw, int indent)
{
	op_auto(free) char *text = op_printable(raw);
	size_t column = EVENT_INDENT;
	char *rest = text;

	fputc('\t', out);
	for (const char *word; (word = strtok_r(rest, " ", &rest));) {
		if (word != text && column + 1 + strlen(word) > LINE_WIDTH)
			column = fprintf(out, "\n%*s", indent, "") - 1;
		else if (word != text)
			column += fprintf(out, " ");
		column += fprintf(out, "%s", word);
	}
	fputc('\n', out);
}

static void print_masks(FILE *out, const struct op_mask_set *set)
{
	op_auto(free) char *usual =
		set->default_name ? op_format("Unit masks (default %s)", set->default_name) :
				    op_format("Unit masks (default 0x%x)", set->default_value);

	print_wrapped(out, usual, EVENT_INDENT);
	fputs("\t----------\n", out);
	op_vector_each(mask, &set->masks) {
		op_auto(free) char *line =
			mask->name ? op_format("0x%02x: (name=%s) %s", mask->value, mask->name,
					       mask->description) :
				     op_format("0x%02x: %s", mask->value, mask->description);

		print_wrapped(out, line, MASK_INDENT);
	}
}

static void print_event(void *context, const struct op_event_def *event)
{
	const struct printer *printer = context;
	op_auto(buffer) struct op_buffer title = { 0 };
	op_auto(free) char *text =
		op_format("%s (min count: %" PRIu64 ")", event->description, event->minimum);

	op_buffer_printable(&title, event->name);
	if (event->ext) {
		op_buffer_puts(&title, ": (ext: ");
		op_buffer_printable(&title, event->ext);
	} else if ((event->counters & printer->all_counters) == printer->all_counters) {
		op_buffer_puts(&title, ": (counter: all");
	} else {
		op_buffer_puts(&title, ": (counter: ");
		for (uint32_t left = event->counters; left; left &= left - 1)
			op_buffer_printf(&title, "%d%s", __builtin_ctz(left),
					 left & (left - 1) ? ", " : "");
	}
	fprintf(printer->out, "%s)\n", title.data);
	print_wrapped(printer->out, text, EVENT_INDENT);
	if (strcmp(event->masks->name, "zero") != 0)
		print_masks(printer->out, event->masks);
}

void op_catalog_print(struct op_catalog *catalog, FILE *out)
{
	op_auto(free) char *title = op_catalog_title(catalog);
	op_auto(free) char *note = op_catalog_note(catalog);

	fprintf(out, "%s\n\n%s\n\n", title, note);
	op_catalog_each(catalog, print_event,
			&(struct printer){ out, op_catalog_counter_bits(catalog) });
}
