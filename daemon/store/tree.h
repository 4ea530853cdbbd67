/* A domain's whole stacks, in memory: the nodes of the file `stacks`, and an index to them. */
#pragma once

#include "daemon/store/disk.h"
#include "libop/session/stacks.h"

struct opd_tree {
	struct op_stacks nodes;
	uint32_t *slots; /* node numbers, by hash; 0 is empty */
	size_t slot_count;
	size_t written; /* nodes in the file */
	OP_VECTOR(bool) changed; /* as op_stacks_write() takes it */
	bool dirty;
};

struct op_error *opd_tree_load(struct opd_tree *tree, int dir);
void opd_tree_deinit(struct opd_tree *tree);

/* The child of `parent` that is so described.  It is added unless there are `limit` nodes: then 0.
 */
uint32_t opd_tree_child(struct opd_tree *tree, uint32_t parent, enum op_stack_kind kind,
			uint32_t image, uint64_t value, size_t limit);
void opd_tree_count(struct opd_tree *tree, uint32_t node, uint64_t weight);
struct op_error *opd_tree_write(struct opd_tree *tree, const struct opd_folder *folder);
