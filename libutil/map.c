#include "libutil/map.h"

#include <string.h>
#include <sys/auxv.h>

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

#define FIRST_CAPACITY 16

uint64_t op_hash_seed;

__attribute__((constructor)) static void choose_seed(void)
{
	/* The kernel's random bytes also make the stack canary, so only their hash is used. */
	op_hash_seed = XXH3_64bits((const void *)getauxval(AT_RANDOM), 16);
}

uint64_t op_hash(const void *bytes, size_t size)
{
	return XXH3_64bits_withSeed(bytes, size, op_hash_seed);
}

uint64_t op_stable_hash(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

static size_t intmap_home(const struct op_intmap *map, uint64_t key)
{
	/* The capacity is mixed in, or copying one map to a smaller one would cluster. */
	uint64_t hash = (key ^ op_hash_seed) * OP_HASH_FACTOR + map->capacity;

	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return (hash >> 32) & (map->capacity - 1);
}

static struct op_intmap_slot *intmap_probe(const struct op_intmap *map, uint64_t key)
{
	size_t i = intmap_home(map, key);

	while (map->slots[i].used && map->slots[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

struct op_intmap_slot *op_intmap_find(const struct op_intmap *map, uint64_t key)
{
	struct op_intmap_slot *slot = map->count ? intmap_probe(map, key) : NULL;

	return slot && slot->used ? slot : NULL;
}

static void intmap_grow(struct op_intmap *map)
{
	struct op_intmap old = *map;

	map->capacity = map->capacity * 2 ?: FIRST_CAPACITY;
	map->slots = op_calloc(map->capacity, sizeof(*map->slots));
	op_intmap_each(slot, &old)
		*intmap_probe(map, slot->key) = *slot;
	free(old.slots);
}

struct op_intmap_slot *op_intmap_insert(struct op_intmap *map, uint64_t key)
{
	if ((map->count + 1) * 3 > map->capacity * 2)
		intmap_grow(map);

	struct op_intmap_slot *slot = intmap_probe(map, key);

	if (!slot->used) {
		*slot = (struct op_intmap_slot){ .key = key, .used = true };
		map->count++;
	}
	return slot;
}

void op_intmap_remove(struct op_intmap *map, uint64_t key)
{
	struct op_intmap_slot *hole = op_intmap_find(map, key);
	size_t mask = map->capacity - 1;

	if (!hole)
		return;
	/* Pull back each later entry whose probe passed through the hole. */
	for (size_t i = (hole - map->slots + 1) & mask; map->slots[i].used; i = (i + 1) & mask) {
		size_t from_home = (i - intmap_home(map, map->slots[i].key)) & mask;

		if (from_home >= ((i - (hole - map->slots)) & mask)) {
			*hole = map->slots[i];
			hole = &map->slots[i];
		}
	}
	hole->used = false;
	map->count--;
}

void op_intmap_deinit(struct op_intmap *map)
{
	free(map->slots);
	*map = (struct op_intmap){ 0 };
}

struct op_keymap_slot {
	uint64_t hash;
	struct op_keymap_entry *entry;
};

static struct op_keymap_slot *keymap_probe(const struct op_keymap *map, uint64_t hash,
					   const void *key, size_t size)
{
	for (size_t i = hash;; i++) {
		struct op_keymap_slot *slot = &map->slots[i & (map->capacity - 1)];

		if (!slot->entry || (slot->hash == hash && slot->entry->size == size &&
				     !memcmp(slot->entry->key, key, size)))
			return slot;
	}
}

struct op_keymap_entry *op_keymap_find(const struct op_keymap *map, const void *key, size_t size)
{
	return map->count ? keymap_probe(map, op_hash(key, size), key, size)->entry : NULL;
}

static void keymap_grow(struct op_keymap *map)
{
	size_t capacity = map->capacity * 2 ?: FIRST_CAPACITY;
	struct op_keymap_slot *slots = op_calloc(capacity, sizeof(*slots));

	for (size_t old = 0; old < map->capacity; old++) {
		size_t i = map->slots[old].hash & (capacity - 1);

		if (!map->slots[old].entry)
			continue;
		while (slots[i].entry)
			i = (i + 1) & (capacity - 1);
		slots[i] = map->slots[old];
	}
	free(map->slots);
	map->slots = slots;
	map->capacity = capacity;
}

struct op_keymap_entry *op_keymap_insert(struct op_keymap *map, const void *key, size_t size)
{
	if (map->count * 3 >= map->capacity * 2)
		keymap_grow(map);

	uint64_t hash = op_hash(key, size);
	struct op_keymap_slot *slot = keymap_probe(map, hash, key, size);

	if (slot->entry)
		return slot->entry;

	size_t bytes = (sizeof(struct op_keymap_entry) + size + 8) & ~(size_t)7;
	struct op_keymap_entry *entry = op_arena_take(&map->arena, bytes);

	*entry = (struct op_keymap_entry){ .size = size };
	memcpy(entry->key, key, size);
	entry->key[size] = '\0';
	*(map->last ? &map->last->next : &map->first) = entry;
	map->last = entry;
	map->count++;
	map->bytes += bytes;
	*slot = (struct op_keymap_slot){ hash, entry };
	return entry;
}

void op_keymap_clear(struct op_keymap *map)
{
	if (!map->count)
		return;
	op_arena_deinit(&map->arena);
	memset(map->slots, 0, map->capacity * sizeof(*map->slots));
	map->first = map->last = NULL;
	map->count = map->bytes = 0;
}

void op_keymap_deinit(struct op_keymap *map)
{
	op_arena_deinit(&map->arena);
	free(map->slots);
	*map = (struct op_keymap){ 0 };
}
