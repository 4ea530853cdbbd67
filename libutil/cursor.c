#include "libutil/cursor.h"

const char *op_cursor_string(struct op_cursor *cursor)
{
	size_t left = op_cursor_left(cursor);
	size_t length = left ? strnlen((const char *)cursor->start + cursor->position, left) : 0;

	return op_cursor_bytes(cursor, length + 1) ?: "";
}
