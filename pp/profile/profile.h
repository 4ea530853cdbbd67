/* Samples by symbol: a row for each application and symbol, with a count in each class. */
#pragma once

#include "pp/image/symbols.h"
#include "pp/profile/classes.h"

/* The counts that are not zero, with the class's index as the key, ascending. */
struct pp_counts {
	const struct op_count *items;
	size_t count;
};

struct pp_detail {
	uint64_t offset;
	struct pp_counts counts;
};

struct pp_arc {
	struct pp_row *row; /* the other end */
	struct pp_counts counts;
	bool self; /* a symbol's own samples, among its callees */
};

struct pp_arcs {
	struct pp_arc *items;
	size_t count;
};

struct pp_row {
	struct pp_image *app;
	struct pp_symbol *symbol;
	struct pp_counts counts;
	union {
		struct {
			struct pp_detail *items; /* by offset */
			size_t count;
		} details;
		struct pp_calls *calls; /* in a call graph */
		const struct pp_row *before; /* in a difference: the first side's, or NULL */
	};
};

struct pp_rows {
	struct pp_row **items;
	size_t count;
	size_t capacity;
};

/* The sample files of one image, by application and then by class. */
struct pp_image_files {
	struct pp_image *image;
	const struct pp_file **items;
	size_t count;
	struct pp_rows rows;
};

struct pp_profile {
	struct pp_selection *selection;
	struct pp_classes classes;
	uint64_t *totals; /* for each class */
	struct pp_rows rows;
	OP_VECTOR(struct pp_image_files) images;
	struct op_arena arena;
};

struct pp_profile_request {
	enum pp_layout layout;
	bool arcs; /* read call-graph files too */
	bool details; /* keep the counts of each address */
	bool own_images; /* as for pp_load() */
};

/* Reads the selection's samples, and makes the rows.  Deinit the profile either way. */
struct op_error *pp_profile_build(struct pp_selection *selection,
				  const struct pp_profile_request *request,
				  struct pp_profile *profile);
void pp_profile_deinit(struct pp_profile *profile);
#define op_cleanup_profile pp_profile_deinit

/* Drops the rows that reach --threshold in no class. */
void pp_profile_apply_threshold(struct pp_profile *profile);

/*
 * For a loop over sorted rows, which lie all over memory: starts to fetch what the next turns
 * will need.  A row leads to its symbol, and that to its name.
 */
static inline void pp_rows_prefetch(const struct pp_rows *rows, struct pp_row *const *at)
{
	if (at + 12 >= rows->items + rows->count)
		return;
	op_prefetch(at[12]);
	op_prefetch(at[8]->symbol);
	op_prefetch(at[8]->counts.items);
	op_prefetch(at[4]->symbol->shown ?: at[4]->symbol->name);
}

static inline uint64_t pp_count(struct pp_counts counts, size_t column)
{
	op_vector_each(cell, &counts) {
		if (cell->key >= column)
			return cell->key == column ? cell->count : 0;
	}
	return 0;
}

static inline void pp_counts_add_to(struct pp_counts counts, uint64_t *sums)
{
	op_vector_each(cell, &counts)
		sums[cell->key] += cell->count;
}
