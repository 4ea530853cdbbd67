/* Spells a journal, a block at a time. */
#pragma once

#include "libop/session/index.h"
#include "libop/session/journal.h"

/* All zeros is a fresh one. */
struct op_journal_writer {
	struct op_buffer items; /* of the next block */
	uint64_t weight; /* of its slices */
	struct op_keymap threads; /* to their numbers */
	struct op_buffer thread; /* the item of the last that was asked for */

	/* The open slice. */
	uint64_t start_tick, ticks;
	struct op_slice_figures sums;
	OP_VECTOR(struct op_entry) entries;
	struct op_index index;
};

/* Starts a file, which no reader will take for an earlier one. */
void op_journal_heading(struct op_buffer *out);

/* Adds the nodes from number `from` to before `to`. */
void op_writer_nodes(struct op_journal_writer *writer, const struct op_node *nodes, size_t from,
		     size_t to);
/* Finds or adds a thread, and gives its number in entries. */
uint32_t op_writer_thread(struct op_journal_writer *writer, const struct op_task *thread);
/* Opens a slice, unless it is open.  Its figures are added to `sums`. */
void op_writer_slice(struct op_journal_writer *writer, uint64_t start_tick, uint64_t ticks);
void op_writer_entry(struct op_journal_writer *writer, const struct op_entry *entry);
/* Appends all that to `out`, as one block, and returns its weight. */
uint64_t op_writer_block(struct op_journal_writer *writer, struct op_buffer *out);

/* Leaves a fresh one, whose blocks refer to no thread of earlier ones. */
void op_writer_deinit(struct op_journal_writer *writer);
#define op_cleanup_journal_writer op_writer_deinit
