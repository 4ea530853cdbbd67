/*
 * A hash index to numbered items that are kept elsewhere.  A slot has only four bytes, since
 * the profiled programs push whatever the daemon owns out of the CPU's caches.  For the same reason
 * users work in batches: they expect every hash of a batch before they look for any.
 */
#pragma once

#include <string.h>

#include "libutil/memory.h"

/* Items are numbered from 1 to this.  The rest of a slot is part of the item's hash. */
#define OP_INDEX_MOST ((UINT32_C(1) << 23) - 1)

struct op_index {
	uint32_t *slots;
	size_t size; /* a power of two, or 0 */
};

static inline void op_index_deinit(struct op_index *index)
{
	free(index->slots);
	*index = (struct op_index){ 0 };
}

static inline void op_index_clear(struct op_index *index)
{
	memset(index->slots, 0, index->size * sizeof(*index->slots));
}

/* Makes room for `count` items in all.  True if that has emptied the index. */
static inline bool op_index_reserve(struct op_index *index, size_t count)
{
	if (count * 2 < index->size)
		return false;
	while (count * 2 >= index->size)
		index->size = index->size * (index->size < (1 << 20) ? 4 : 2) ?: 256;
	free(index->slots);
	index->slots = op_calloc(index->size, sizeof(*index->slots));
	return true;
}

static inline uint32_t *op_index_slot(const struct op_index *index, uint32_t at)
{
	return &index->slots[at & (index->size - 1)];
}

static inline void op_index_expect(const struct op_index *index, uint32_t hash)
{
	op_prefetch(op_index_slot(index, hash));
}

/* Goes through the items that may have this hash, and then gives 0.  *at starts as the hash. */
static inline uint32_t op_index_next(const struct op_index *index, uint32_t hash, uint32_t *at)
{
	for (uint32_t slot; (slot = *op_index_slot(index, *at));) {
		++*at;
		if ((slot ^ hash) <= OP_INDEX_MOST)
			return slot & OP_INDEX_MOST;
	}
	return 0;
}

static inline uint32_t op_index_first(const struct op_index *index, uint32_t hash)
{
	return op_index_next(index, hash, &(uint32_t){ hash });
}

/* Adds an item that is not there. */
static inline void op_index_add(struct op_index *index, uint32_t hash, uint32_t number)
{
	uint32_t at = hash;

	while (*op_index_slot(index, at))
		at++;
	*op_index_slot(index, at) = (hash & ~OP_INDEX_MOST) | number;
}
