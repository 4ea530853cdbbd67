/*
 * Hash tables.  All zeros is an empty one.  Hashes are seeded afresh in each process, so a
 * guest cannot choose colliding keys; for the same reason, never let output depend on a hash.
 */
#pragma once

#include "libutil/arena.h"

uint64_t op_hash(const void *bytes, size_t size);
/* Unseeded, for a hash that is stored. */
uint64_t op_stable_hash(const void *bytes, size_t size);

extern uint64_t op_hash_seed;

/* 2^64 over the golden ratio: near numbers, multiplied by it, differ in their upper bits. */
#define OP_HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)

/* Goes on from an earlier hash, or from 0. */
static inline uint32_t op_hash_words(uint64_t first, uint64_t second, uint32_t earlier)
{
	uint64_t hash = (first ^ (op_hash_seed + earlier)) * OP_HASH_FACTOR;

	hash = ((hash ^ hash >> 32) + second) * 0xd6e8feb86659fd93;
	return (hash ^ hash >> 32) * OP_HASH_FACTOR >> 32;
}

/* From a number to a number or a pointer.  Iteration is in no particular order. */
struct op_intmap_slot {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
	bool used;
};

struct op_intmap {
	struct op_intmap_slot *slots;
	size_t count;
	size_t capacity;
};

/* Slots stay where they are until the next insertion or removal. */
struct op_intmap_slot *op_intmap_find(const struct op_intmap *map, uint64_t key);
/* Finds the key, or adds it with the value zero. */
OP_NONNULL struct op_intmap_slot *op_intmap_insert(struct op_intmap *map, uint64_t key);
void op_intmap_remove(struct op_intmap *map, uint64_t key);
void op_intmap_deinit(struct op_intmap *map);
#define op_cleanup_intmap op_intmap_deinit

static inline void *op_intmap_pointer(const struct op_intmap *map, uint64_t key)
{
	const struct op_intmap_slot *slot = op_intmap_find(map, key);

	return slot ? slot->pointer : NULL;
}

#define op_intmap_each(slot, map)                                   \
	for (struct op_intmap_slot *slot = (map)->slots;            \
	     slot && slot < (map)->slots + (map)->capacity; slot++) \
		if (slot->used)

/*
 * From a run of bytes to a number or a pointer.  Keys are copied, and never removed singly.
 * Entries never move, so this also interns strings; iteration is in order of insertion.
 */
struct op_keymap_entry {
	struct op_keymap_entry *next;
	union {
		uint64_t number;
		void *pointer;
	};
	uint64_t size;
	char key[]; /* aligned to 8 bytes, and followed by a NUL */
};

struct op_keymap {
	struct op_keymap_slot *slots;
	size_t count;
	size_t capacity;
	struct op_keymap_entry *first, *last;
	struct op_arena arena; /* holds the entries, and whatever is to last as long */
	size_t bytes; /* memory held by entries */
};

struct op_keymap_entry *op_keymap_find(const struct op_keymap *map, const void *key, size_t size);
/* Finds the key, or adds it with the value zero. */
OP_NONNULL struct op_keymap_entry *op_keymap_insert(struct op_keymap *map, const void *key,
						    size_t size);
/* Empties the map but keeps its table for the next keys. */
void op_keymap_clear(struct op_keymap *map);
void op_keymap_deinit(struct op_keymap *map);
#define op_cleanup_keymap op_keymap_deinit

#define op_keymap_each(entry, map) \
	for (struct op_keymap_entry *entry = (map)->first; entry; entry = entry->next)
