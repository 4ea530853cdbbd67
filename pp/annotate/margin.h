/* The text that source and assembly listings share. */
#pragma once

#include "pp/annotate/annotate.h"

void pp_print_banner(struct pp_output *out, const struct pp_annotation *annotation);

/* A count and a share for each class, from `sums`, which this sets back to zero. */
void pp_add_sums(struct op_buffer *text, const struct pp_profile *profile, uint64_t *sums);
/* The start of a line, up to its colon.  `sums` is NULL for a line without samples. */
void pp_add_margin(struct op_buffer *text, const struct pp_profile *profile, uint64_t *sums);
/* The comment with the totals of the symbols that begin on a line.  `sums` must be zero. */
void pp_add_symbol_totals(struct op_buffer *text, const struct pp_profile *profile,
			  struct pp_row *const *rows, size_t count, uint64_t *sums);
