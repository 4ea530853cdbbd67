/* A domain's stacks, in memory: the nodes of its journal, and an index to them. */
#pragma once

#include "libop/limits.h"
#include "libop/session/index.h"
#include "libop/session/journal.h"

/* A deep stack that was added lately.  Its 64-bit hash saves a search for each frame. */
struct opd_known_stack {
	uint64_t hash;
	uint32_t node;
	bool cut;
};

/* All zeros is an empty one. */
struct opd_tree {
	OP_VECTOR(struct op_node) nodes;
	struct op_index index;
	struct opd_known_stack *known; /* NULL until there is a deep stack */
	size_t written; /* nodes in the file */

	/* The way to the last stack, as the next often starts like it. */
	uint32_t path[OP_MAX_DEPTH], hashes[OP_MAX_DEPTH];
	unsigned path_length;
};

/* Takes the nodes of a journal. */
struct op_error *opd_tree_load(struct opd_tree *tree, struct op_journal *journal);
void opd_tree_deinit(struct opd_tree *tree);

/* Of the whole way to a frame, so that it is known before its parent is found.  The root's is 0. */
static inline uint32_t opd_tree_hash(uint32_t parent, uint32_t image, uint32_t flags,
				     uint64_t offset)
{
	return op_hash_words(offset, image | flags << 24, parent);
}

/* Stacks up to this depth are to be expected, many at once.  A deeper one is a batch of its own. */
#define OPD_SHALLOW 8

#define OPD_MOST_KNOWN 32768

/* Where the stack with that hash would be.  It comes after an opd_tree_expect(). */
static inline struct opd_known_stack *opd_tree_known(struct opd_tree *tree, uint64_t hash)
{
	size_t count = OP_MIN(tree->index.size / 4, OPD_MOST_KNOWN);

	if (!tree->known)
		tree->known = op_calloc(count, sizeof(*tree->known));
	return &tree->known[hash & (count - 1)];
}

/* Has the CPU fetch what it will need for the frames with these hashes. */
void opd_tree_expect(struct opd_tree *tree, const uint32_t *hashes, size_t count);
/*
 * Finds or adds a stack, whose frames come outermost first and have no parents yet.  Gives its
 * innermost node, or 0 if it is new and there would be more than `limit`.
 */
uint32_t opd_tree_add(struct opd_tree *tree, const struct op_node *frames, unsigned depth,
		      size_t limit);
