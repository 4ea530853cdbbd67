/* Small pieces of text: numbers, lines, and names that must stay harmless. */
#pragma once

#include <string.h>

#include "libutil/buffer.h"

/* All of `text` as an unsigned number, with no sign or blanks.  Base 0 is C's syntax. */
bool op_parse_u64(const char *text, int base, uint64_t *ret);

/* What follows `prefix` in `text`, or NULL if it does not start so. */
static inline const char *op_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) ? NULL : text + length;
}

bool op_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *op_basename(const char *path);
/* Cuts white space, a CR included, from both ends, in place. */
char *op_trim(char *text);
/* Cuts the next line out of *rest, in place and without its LF or CRLF.  NULL at the end. */
char *op_next_line(char **rest);

/* The first eight bytes, the first one highest, with zeros after the end: a key to sort by. */
static inline uint64_t op_text_key(const char *text)
{
	uint64_t key = 0;

	for (unsigned i = 0; i < sizeof(key) && text[i]; i++)
		key |= (uint64_t)(unsigned char)text[i] << (56 - 8 * i);
	return key;
}

/* How many leading bytes of `text` are printable, well-formed UTF-8. */
size_t op_printable_length(const char *text);
/* Appends `text` with every other byte spelt \xHH: fit for a terminal and for XML. */
void op_buffer_printable(struct op_buffer *buffer, const char *text);
OP_NONNULL char *op_printable(const char *text);
/* The bytes as lower-case hex digits. */
OP_NONNULL char *op_hex(const void *bytes, size_t size);
