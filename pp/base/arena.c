#include "pp/base/arena.h"

#include <string.h>

#define SMALLEST_BLOCK 1024
#define LARGEST_BLOCK (256 * 1024)

struct pp_arena_block {
	struct pp_arena_block *next;
	void *held;
	uint64_t bytes[];
};

static char *add_block(struct pp_arena *arena, size_t size)
{
	struct pp_arena_block *block = op_realloc(NULL, 1, sizeof(*block) + size);

	block->next = arena->blocks;
	block->held = NULL;
	arena->blocks = block;
	arena->total += size;
	return (char *)block->bytes;
}

static void *take(struct pp_arena *arena, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	if (size >= arena->left) {
		size_t block = OP_MIN(OP_MAX(arena->total, SMALLEST_BLOCK), LARGEST_BLOCK);

		if (size > block / 4)
			return add_block(arena, size);
		arena->next = add_block(arena, block);
		arena->left = block;
	}
	arena->next += size;
	arena->left -= size;
	return arena->next - size;
}

void *pp_arena_alloc(struct pp_arena *arena, size_t count, size_t size)
{
	return memset(take(arena, count * size), 0, count * size);
}

void *pp_arena_copy(struct pp_arena *arena, const void *bytes, size_t size)
{
	void *copy = take(arena, size);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *pp_arena_strdup(struct pp_arena *arena, const char *text)
{
	return pp_arena_copy(arena, text, strlen(text) + 1);
}

char *pp_arena_adopt(struct pp_arena *arena, char *text)
{
	op_auto(free) char *owned = text;

	return owned ? pp_arena_strdup(arena, owned) : NULL;
}

void pp_arena_hold(struct pp_arena *arena, void *memory)
{
	add_block(arena, 0);
	arena->blocks->held = memory;
}

void pp_arena_deinit(struct pp_arena *arena)
{
	while (arena->blocks) {
		struct pp_arena_block *block = arena->blocks;

		arena->blocks = block->next;
		free(block->held);
		free(block);
	}
	*arena = (struct pp_arena){ 0 };
}
