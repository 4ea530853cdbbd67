#include "libutil/buffer.h"

#include "libutil/vector.h"

void *op_buffer_extend(struct op_buffer *buffer, size_t size)
{
	size_t old = buffer->size;

	if (!buffer->data || size >= buffer->capacity - old)
		buffer->data = op_vector_grow(buffer->data, &buffer->capacity,
					      OP_MAX(old + size + 1, 64), 1);
	buffer->size = old + size;
	buffer->data[buffer->size] = '\0';
	return buffer->data + old;
}

void op_buffer_add(struct op_buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(op_buffer_extend(buffer, size), bytes, size);
}

void op_buffer_puts(struct op_buffer *buffer, const char *text)
{
	op_buffer_add(buffer, text, strlen(text));
}

void op_buffer_string(struct op_buffer *buffer, const char *text, size_t limit)
{
	size_t length = text ? strnlen(text, limit) : 0;

	*(char *)mempcpy(op_buffer_extend(buffer, length + 1), text ?: "", length) = '\0';
}

void op_buffer_putc(struct op_buffer *buffer, char c)
{
	*(char *)op_buffer_extend(buffer, 1) = c;
}

void op_buffer_printf(struct op_buffer *buffer, const char *format, ...)
{
	char small[256];
	va_list args;

	va_start(args, format);
	int length = vsnprintf(small, sizeof(small), format, args);
	va_end(args);
	if (length < (int)sizeof(small)) {
		op_buffer_add(buffer, small, OP_MAX(length, 0));
		return;
	}
	va_start(args, format);
	vsnprintf(op_buffer_extend(buffer, length), (size_t)length + 1, format, args);
	va_end(args);
}

void op_buffer_truncate(struct op_buffer *buffer, size_t size)
{
	if (size < buffer->size) {
		buffer->size = size;
		buffer->data[size] = '\0';
	}
}

void op_buffer_consume(struct op_buffer *buffer, size_t size)
{
	size_t left = buffer->size - OP_MIN(size, buffer->size);

	if (left && size)
		memmove(buffer->data, buffer->data + size, left);
	op_buffer_truncate(buffer, left);
}

char *op_buffer_take(struct op_buffer *buffer)
{
	char *text = buffer->data ?: op_strndup("", 0);

	*buffer = (struct op_buffer){ 0 };
	return text;
}

void op_buffer_deinit(struct op_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct op_buffer){ 0 };
}
