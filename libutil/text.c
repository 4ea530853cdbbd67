#include "libutil/text.h"

#include <ctype.h>
#include <errno.h>

bool op_parse_u64(const char *text, int base, uint64_t *ret)
{
	char *end;

	if (!isxdigit((unsigned char)*text))
		return false;
	errno = 0;
	uint64_t value = strtoull(text, &end, base);

	if (errno || *end)
		return false;
	*ret = value;
	return true;
}

bool op_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && !strcmp(text + length - tail, suffix);
}

const char *op_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *op_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (size_t n = strlen(text); n && isspace((unsigned char)text[n - 1]); n--)
		text[n - 1] = '\0';
	return text;
}

char *op_next_line(char **rest)
{
	char *line = *rest;

	if (!line || !*line)
		return NULL;

	char *end = strchrnul(line, '\n');

	*rest = *end ? end + 1 : end;
	*end = '\0';
	if (end > line && end[-1] == '\r')
		end[-1] = '\0';
	return line;
}

/* The length of the printable character beyond ASCII at `s`, or 0. */
static size_t wide_character(const unsigned char *s)
{
	static const uint32_t least[] = { 0, 0, 0xa0, 0x800, 0x10000 };
	size_t length = s[0] >= 0xf8 ? 0 :
			s[0] >= 0xf0 ? 4 :
			s[0] >= 0xe0 ? 3 :
			s[0] >= 0xc0 ? 2 :
				       0;
	uint32_t code = s[0] & (0x7f >> length);

	for (size_t i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}

	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	if (code < least[length] || code > 0x10ffff || surrogate || reorders ||
	    (code | 1) == 0xffff)
		return 0;
	return length;
}

size_t op_printable_length(const char *text)
{
	const unsigned char *s = (const unsigned char *)text;

	for (;;) {
		while (*s >= ' ' && *s < 0x7f)
			s++;

		size_t length = wide_character(s);

		if (!length)
			return (const char *)s - text;
		s += length;
	}
}

void op_buffer_printable(struct op_buffer *buffer, const char *text)
{
	while (*text) {
		size_t length = op_printable_length(text);

		op_buffer_add(buffer, text, length);
		text += length;
		if (*text)
			op_buffer_printf(buffer, "\\x%02x", (unsigned char)*text++);
	}
}

char *op_printable(const char *text)
{
	struct op_buffer buffer = { 0 };

	op_buffer_printable(&buffer, text);
	return op_buffer_take(&buffer);
}

char *op_hex(const void *bytes, size_t size)
{
	char *text = op_calloc(size + 1, 2);

	for (size_t i = 0; i < size; i++) {
		uint8_t byte = ((const uint8_t *)bytes)[i];

		text[2 * i] = "0123456789abcdef"[byte >> 4];
		text[2 * i + 1] = "0123456789abcdef"[byte & 15];
	}
	return text;
}
