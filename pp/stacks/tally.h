/*
 * The selected sample files' counts, by function.  A stack is shown only as far as it can claim
 * samples here, and what none claims is shown without a stack.  So the totals are those of every
 * other report, under any specification.
 */
#pragma once

#include "pp/select/selection.h"

/* What tells one domain's sample files apart. */
struct pp_tally_key {
	const struct pp_domain *domain;
	struct pp_image *app, *image; /* as recorded, whatever labels and merges are in force */
	uint32_t event; /* its index in the domain's record, or OP_ALL */
	uint32_t cpu, tgid, tid;
};

struct pp_tally_file {
	struct pp_tally_key key;
	const struct pp_file *file;
};

struct pp_tally_entry {
	uint32_t file; /* in `files` */
	uint32_t symbol;
	uint64_t samples; /* not yet claimed */
};

struct pp_tally {
	OP_VECTOR(struct pp_tally_file) files;
	OP_VECTOR(struct pp_tally_entry) entries;
	struct op_keymap file_numbers;
	struct op_intmap entry_numbers;
};

/* Loads the symbols of the images that have samples, and adds up a selection that was read. */
void pp_tally_fill(struct pp_tally *tally, struct pp_selection *selection);
/* Takes up to `samples` at an offset, as `stacks` has it, and says how many there were. */
uint64_t pp_tally_claim(struct pp_tally *tally, struct pp_tally_key key, uint64_t offset,
			uint64_t samples);
void pp_tally_deinit(struct pp_tally *tally);
#define op_cleanup_tally pp_tally_deinit
