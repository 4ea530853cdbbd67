#include "libutil/cursor.h"

uint64_t op_cursor_uleb(struct op_cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = op_cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return cursor->failed ? 0 : value;
	}
	cursor->failed = true;
	return 0;
}

const char *op_cursor_string(struct op_cursor *cursor)
{
	size_t left = op_cursor_left(cursor);
	size_t length = left ? strnlen((const char *)cursor->start + cursor->position, left) : 0;

	return op_cursor_bytes(cursor, length + 1) ?: "";
}
