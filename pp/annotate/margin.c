#include "pp/annotate/margin.h"

#include "pp/base/number.h"
#include "pp/format/format.h"

#define COUNT_WIDTH 6
#define COUNTS_WIDTH 14 /* of one class */

static void print_words(struct pp_output *out, char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		pp_put_name(out, words[i]);
		pp_putc(out, ' ');
	}
}

void pp_print_banner(struct pp_output *out, const struct pp_annotation *annotation)
{
	const struct pp_options *options = &annotation->options;
	const struct op_strings *params = &annotation->objdump_params;

	pp_puts(out, "/* \n * Command line: ");
	print_words(out, options->argv, options->argc);
	pp_puts(out, "\n * \n * Interpretation of command line:\n");
	pp_printf(out, " * Output annotated %s with samples\n",
		  annotation->assembly ? "assembly listing" : "source file");
	if (params->count) {
		pp_puts(out, " * Passing the following additional arguments to objdump ; \"");
		print_words(out, params->items, params->count);
		pp_puts(out, "\"\n");
	} else if (!annotation->assembly && options->threshold == 0) {
		pp_puts(out, " * Output all files\n");
	} else if (!annotation->assembly) {
		pp_printf(out, " * Output files where samples count reach %g%% of the samples\n",
			  options->threshold);
	}
	pp_puts(out, " * \n");
	pp_print_heading(out, &annotation->profile.classes, " * ");
	pp_puts(out, " */\n");
}

void pp_add_sums(struct op_buffer *text, const struct pp_profile *profile, uint64_t *sums)
{
	for (size_t i = 0; i < profile->classes.count; i++) {
		char cell[2 * PP_NUMBER_BYTES];
		char *at = pp_decimal_right(cell, sums[i], COUNT_WIDTH);

		*at++ = ' ';
		op_buffer_add(text, cell, pp_share(at, sums[i], profile->totals[i]) - cell);
		sums[i] = 0;
	}
}

void pp_add_margin(struct op_buffer *text, const struct pp_profile *profile, uint64_t *sums)
{
	size_t classes = profile->classes.count;
	size_t blanks = 2 * (classes - 1) + 1 + (sums ? 0 : classes * COUNTS_WIDTH);

	if (sums)
		pp_add_sums(text, profile, sums);

	char *rest = op_buffer_extend(text, blanks + 1);

	memset(rest, ' ', blanks);
	rest[blanks] = ':';
}

void pp_add_symbol_totals(struct op_buffer *text, const struct pp_profile *profile,
			  struct pp_row *const *rows, size_t count, uint64_t *sums)
{
	op_buffer_puts(text, " /* ");
	for (size_t i = 0; i < count; i++) {
		op_buffer_puts(text, rows[i]->symbol->shown);
		op_buffer_putc(text, ' ');
		if (count > 1) {
			pp_counts_add_to(rows[i]->counts, sums);
			pp_add_sums(text, profile, sums);
			op_buffer_puts(text, ", ");
		}
	}
	for (size_t i = 0; i < count; i++)
		pp_counts_add_to(rows[i]->counts, sums);
	op_buffer_puts(text, "total: ");
	pp_add_sums(text, profile, sums);
	op_buffer_puts(text, " */");
}
