#include "daemon/store/tree.h"

#define LOOK_AHEAD 16

static uint32_t hash_after(uint32_t hash, const struct op_node *node)
{
	return opd_tree_hash(hash, node->image, node->flags, node->offset);
}

static bool same_frame(const struct op_node *one, const struct op_node *other)
{
	return one->offset == other->offset && one->image == other->image &&
	       one->flags == other->flags;
}

static void make_room(struct opd_tree *tree, unsigned more)
{
	if (!tree->nodes.count)
		op_vector_push(&tree->nodes, (struct op_node){ .image = OP_NO_IMAGE });
	if (!op_index_reserve(&tree->index, tree->nodes.count + more))
		return;
	free(op_take(tree->known));

	size_t count = tree->nodes.count;
	op_auto(free) uint32_t *hashes = op_calloc(count, sizeof(*hashes));

	for (size_t i = 1; i < count; i++)
		hashes[i] = hash_after(hashes[tree->nodes.items[i].parent], &tree->nodes.items[i]);
	for (size_t i = 1; i < count; i++) {
		op_index_expect(&tree->index, hashes[OP_MIN(i + LOOK_AHEAD, count - 1)]);
		op_index_add(&tree->index, hashes[i], i);
	}
}

struct op_error *opd_tree_load(struct opd_tree *tree, struct op_journal *journal)
{
	if (journal->nodes.count > OP_INDEX_MOST)
		return op_error_new("the file " OP_JOURNAL_FILE " has more frames than the limit");
	opd_tree_deinit(tree);
	tree->nodes.items = op_take(journal->nodes.items);
	tree->nodes.count = tree->nodes.capacity = tree->written = journal->nodes.count;
	return NULL;
}

void opd_tree_deinit(struct opd_tree *tree)
{
	free(tree->nodes.items);
	free(tree->known);
	op_index_deinit(&tree->index);
	*tree = (struct opd_tree){ 0 };
}

static uint32_t find_child(const struct opd_tree *tree, uint32_t parent,
			   const struct op_node *frame, uint32_t hash)
{
	for (uint32_t at = hash, number; (number = op_index_next(&tree->index, hash, &at));) {
		const struct op_node *node = &tree->nodes.items[number];

		if (node->parent == parent && same_frame(node, frame))
			return number;
	}
	return 0;
}

void opd_tree_expect(struct opd_tree *tree, const uint32_t *hashes, size_t count)
{
	make_room(tree, 0);
	for (size_t i = 0; i < count; i++)
		op_index_expect(&tree->index, hashes[i]);
	for (size_t i = 0; i < count; i++)
		op_prefetch(&tree->nodes.items[op_index_first(&tree->index, hashes[i])]);
}

uint32_t opd_tree_add(struct opd_tree *tree, const struct op_node *frames, unsigned depth,
		      size_t limit)
{
	unsigned at = 0;

	make_room(tree, depth);
	while (at < OP_MIN(depth, tree->path_length) &&
	       same_frame(&tree->nodes.items[tree->path[at]], &frames[at]))
		at++;
	for (unsigned i = at; i < depth; i++)
		tree->hashes[i] = hash_after(i ? tree->hashes[i - 1] : 0, &frames[i]);
	if (depth > OPD_SHALLOW)
		opd_tree_expect(tree, tree->hashes + at, depth - at);

	uint32_t node = at ? tree->path[at - 1] : 0;

	for (uint32_t child;
	     at < depth && (child = find_child(tree, node, &frames[at], tree->hashes[at]));)
		tree->path[at++] = node = child;
	tree->path_length = at;
	if (at < depth && tree->nodes.count + depth - at > limit)
		return 0;
	for (; at < depth; at++) {
		op_vector_push(&tree->nodes, frames[at]);
		tree->nodes.items[tree->nodes.count - 1].parent = node;
		tree->path[at] = node = tree->nodes.count - 1;
		op_index_add(&tree->index, tree->hashes[at], node);
	}
	tree->path_length = depth;
	return node;
}
