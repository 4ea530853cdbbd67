#include "daemon/store/tree.h"

#define IDENTITY_BYTES offsetof(struct op_stack_node, count)

/* A slot is a node's number and, above it, enough of its hash to spare most looks at other nodes.
 */
#define NUMBER_BITS 23
#define NUMBER_MASK ((UINT32_C(1) << NUMBER_BITS) - 1)

/* The node's slot, or an empty one.  *tag gets its share of the hash. */
static uint32_t *probe(const struct opd_tree *tree, const struct op_stack_node *node, uint32_t *tag)
{
	uint64_t hash = op_hash(node, IDENTITY_BYTES);

	*tag = (hash >> 32) & ~NUMBER_MASK;
	for (size_t i = hash;; i++) {
		uint32_t *slot = &tree->slots[i & (tree->slot_count - 1)];

		if (!*slot ||
		    ((*slot & ~NUMBER_MASK) == *tag &&
		     !memcmp(&tree->nodes.items[*slot & NUMBER_MASK], node, IDENTITY_BYTES)))
			return slot;
	}
}

static void make_room(struct opd_tree *tree)
{
	if (!tree->nodes.count)
		op_vector_push(&tree->nodes, (struct op_stack_node){ .image = OP_NO_IMAGE });
	if (tree->nodes.count * 2 < tree->slot_count)
		return;
	while (tree->nodes.count * 2 >= tree->slot_count)
		tree->slot_count = tree->slot_count * (tree->slot_count < (1 << 20) ? 4 : 2) ?: 256;
	free(tree->slots);
	tree->slots = op_calloc(tree->slot_count, sizeof(*tree->slots));
	for (uint32_t i = 1, tag; i < tree->nodes.count; i++) {
		uint32_t *slot = probe(tree, &tree->nodes.items[i], &tag);

		*slot = tag | i;
	}
	while (tree->changed.count <= tree->slot_count / OP_STACK_BLOCK)
		op_vector_push(&tree->changed, false);
}

struct op_error *opd_tree_load(struct opd_tree *tree, int dir)
{
	op_try(op_stacks_read(dir, &tree->nodes));
	if (tree->nodes.count > NUMBER_MASK - OP_STACK_BLOCK)
		return op_error_new("the file " OP_STACKS_FILE " has more nodes than the limit");
	tree->written = tree->nodes.count;
	return NULL;
}

void opd_tree_deinit(struct opd_tree *tree)
{
	free(tree->nodes.items);
	free(tree->slots);
	free(tree->changed.items);
	*tree = (struct opd_tree){ 0 };
}

uint32_t opd_tree_child(struct opd_tree *tree, uint32_t parent, enum op_stack_kind kind,
			uint32_t image, uint64_t value, size_t limit)
{
	struct op_stack_node node = {
		.parent = parent, .image = image, .kind = kind, .value = value
	};

	make_room(tree);

	uint32_t tag, *slot = probe(tree, &node, &tag);

	if (!*slot && tree->nodes.count < limit) {
		*slot = tag | tree->nodes.count;
		op_vector_push(&tree->nodes, node);
	}
	return *slot & NUMBER_MASK;
}

void opd_tree_count(struct opd_tree *tree, uint32_t node, uint64_t weight)
{
	tree->nodes.items[node].count += weight;
	tree->changed.items[node / OP_STACK_BLOCK] = true;
	tree->dirty = true;
}

struct op_error *opd_tree_write(struct opd_tree *tree, const struct opd_folder *folder)
{
	if (!tree->dirty)
		return NULL;
	op_try(op_stacks_write(folder->fd, &tree->nodes, tree->written, tree->changed.items));
	opd_folder_changed(folder, OP_STACKS_FILE,
			   (tree->nodes.count - tree->written) * sizeof(struct op_stack_node));
	memset(tree->changed.items, 0, tree->changed.count * sizeof(bool));
	tree->written = tree->nodes.count;
	tree->dirty = false;
	return NULL;
}
