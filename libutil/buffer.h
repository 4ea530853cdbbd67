/* A growable run of bytes.  All zeros is an empty one; a NUL always follows the data. */
#pragma once

#include "libutil/memory.h"

struct op_buffer {
	char *data;
	size_t size;
	size_t capacity;
};

/* Lengthens the buffer by `size` bytes, left for the caller to fill, and returns them. */
OP_NONNULL void *op_buffer_extend(struct op_buffer *buffer, size_t size);
void op_buffer_add(struct op_buffer *buffer, const void *bytes, size_t size);
void op_buffer_puts(struct op_buffer *buffer, const char *text);
/* Appends at most `limit` bytes and a NUL, for op_cursor_string().  NULL is "". */
void op_buffer_string(struct op_buffer *buffer, const char *text, size_t limit);
void op_buffer_putc(struct op_buffer *buffer, char c);
void op_buffer_printf(struct op_buffer *buffer, const char *format, ...) OP_PRINTF(2, 3);
/* Keeps the first `size` bytes. */
void op_buffer_truncate(struct op_buffer *buffer, size_t size);
/* Drops the first `size` bytes. */
void op_buffer_consume(struct op_buffer *buffer, size_t size);
/* Hands the contents over as a string and leaves the buffer empty. */
OP_NONNULL char *op_buffer_take(struct op_buffer *buffer);
void op_buffer_deinit(struct op_buffer *buffer);
#define op_cleanup_buffer op_buffer_deinit

#define OP_LONGEST_ULEB 10

/* Appends an unsigned LEB128 number.  Every sample takes several. */
static inline void op_buffer_uleb(struct op_buffer *buffer, uint64_t value)
{
	size_t size = buffer->size;

	if (buffer->capacity - size <= OP_LONGEST_ULEB)
		op_buffer_extend(buffer, OP_LONGEST_ULEB);

	char *data = buffer->data;

	for (; value > 0x7f; value >>= 7)
		data[size++] = (char)(value | 0x80);
	data[size++] = (char)value;
	data[size] = '\0';
	buffer->size = size;
}

static inline const char *op_buffer_text(const struct op_buffer *buffer)
{
	return buffer->data ?: "";
}
