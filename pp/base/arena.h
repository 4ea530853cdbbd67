/* Many small objects that are freed together.  All zeros is an empty one.  For one thread. */
#pragma once

#include "libutil/memory.h"

struct pp_arena {
	struct pp_arena_block *blocks;
	char *next;
	size_t left, total;
};

/* Zeroed memory for `count` items, aligned to 8 bytes. */
OP_NONNULL void *pp_arena_alloc(struct pp_arena *arena, size_t count, size_t size);
OP_NONNULL void *pp_arena_copy(struct pp_arena *arena, const void *bytes, size_t size);
OP_NONNULL char *pp_arena_strdup(struct pp_arena *arena, const char *text);
/* Moves an allocated string, which may be NULL, into the arena. */
char *pp_arena_adopt(struct pp_arena *arena, char *text);
/* Frees a large allocation with the arena. */
void pp_arena_hold(struct pp_arena *arena, void *memory);
void pp_arena_deinit(struct pp_arena *arena);
#define op_cleanup_arena pp_arena_deinit

#define pp_arena_new(arena, type) ((type *)pp_arena_alloc(arena, 1, sizeof(type)))
