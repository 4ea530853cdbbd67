/*
 * A bounded reader of bytes.  A read past the end yields zeros, consumes nothing and sets
 * `failed`, which stays set: parse a whole record, then test once.
 */
#pragma once

#include <endian.h>
#include <string.h>

#include "libutil/buffer.h"
#include "libutil/memory.h"

struct op_cursor {
	const uint8_t *start;
	size_t size;
	size_t position; /* where the fault lies, once `failed` is set */
	bool big_endian;
	bool failed;
};

/* Little-endian, unless `big_endian` is set afterwards. */
static inline struct op_cursor op_cursor_over(const void *bytes, size_t size)
{
	return (struct op_cursor){ .start = bytes, .size = size };
}

static inline size_t op_cursor_left(const struct op_cursor *cursor)
{
	return cursor->failed ? 0 : cursor->size - cursor->position;
}

/* The next `size` bytes, or NULL. */
static inline const void *op_cursor_bytes(struct op_cursor *cursor, size_t size)
{
	if (cursor->failed || size > cursor->size - cursor->position) {
		cursor->failed = true;
		return NULL;
	}
	cursor->position += size;
	return cursor->start + cursor->position - size;
}

static inline void op_cursor_seek(struct op_cursor *cursor, size_t position)
{
	if (position > cursor->size)
		cursor->failed = true;
	if (!cursor->failed)
		cursor->position = position;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t op_cursor_uint(struct op_cursor *cursor, size_t size)
{
	const void *bytes = op_cursor_bytes(cursor, size);
	uint64_t value = 0;

	if (!bytes)
		return 0;
	memcpy(&value, bytes, size);
	return cursor->big_endian ? be64toh(value) >> (64 - 8 * size) : le64toh(value);
}

#define op_cursor_u8(cursor) ((uint8_t)op_cursor_uint(cursor, 1))
#define op_cursor_u16(cursor) ((uint16_t)op_cursor_uint(cursor, 2))
#define op_cursor_u32(cursor) ((uint32_t)op_cursor_uint(cursor, 4))
#define op_cursor_u64(cursor) op_cursor_uint(cursor, 8)

/* An unsigned LEB128 number.  Every sample takes several. */
static inline uint64_t op_cursor_uleb(struct op_cursor *cursor)
{
	size_t most = OP_MIN(op_cursor_left(cursor), OP_LONGEST_ULEB);
	uint64_t value = 0;

	for (size_t i = 0; i < most; i++) {
		uint8_t byte = cursor->start[cursor->position + i];

		value |= (uint64_t)(byte & 0x7f) << 7 * i;
		if (byte < 0x80) {
			cursor->position += i + 1;
			return value;
		}
	}
	cursor->failed = true;
	return 0;
}

/* A NUL-terminated string within the bytes, or "". */
const char *op_cursor_string(struct op_cursor *cursor);
