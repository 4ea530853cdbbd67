#include "libutil/fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

#include "libutil/text.h"

static void write_text(struct op_buffer *buffer, const char *text)
{
	while (*text) {
		size_t plain = 0;

		while ((unsigned char)text[plain] >= ' ' && text[plain] != '\\' &&
		       text[plain] != 0x7f)
			plain++;
		op_buffer_add(buffer, text, plain);
		text += plain;
		if (*text)
			op_buffer_printf(buffer, "\\x%02x", (unsigned char)*text++);
	}
}

void op_fields_write(struct op_buffer *buffer, const char *types, ...)
{
	va_list args;

	va_start(args, types);
	for (; *types; types++) {
		if (*types == 's')
			write_text(buffer, va_arg(args, const char *) ?: "");
		else if (*types == 'i')
			op_buffer_printf(buffer, "%u", va_arg(args, unsigned));
		else
			op_buffer_printf(buffer, *types == 'x' ? "%" PRIx64 : "%" PRIu64,
					 va_arg(args, uint64_t));
		op_buffer_putc(buffer, types[1] ? '\t' : '\n');
	}
	va_end(args);
}

char *op_fields_next(char **rest)
{
	char *field = strsep(rest, "\t");
	char *to = field ? strchr(field, '\\') : NULL;

	if (!to)
		return field;
	for (const char *from = to; *from;) {
		if (from[0] == '\\' && from[1] == 'x' && isxdigit((unsigned char)from[2]) &&
		    isxdigit((unsigned char)from[3])) {
			*to++ = (char)strtoul((char[]){ from[2], from[3], '\0' }, NULL, 16);
			from += 4;
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
	return field;
}

bool op_fields_read(char **rest, const char *types, ...)
{
	va_list args;

	va_start(args, types);
	for (; *types; types++) {
		char *field = op_fields_next(rest);
		uint64_t number;

		if (!field)
			break;
		if (*types == 's') {
			*va_arg(args, char **) = field;
			continue;
		}
		if (!op_parse_u64(field, *types == 'x' ? 16 : 10, &number) ||
		    (*types == 'i' && number > UINT_MAX))
			break;
		if (*types == 'i')
			*va_arg(args, unsigned *) = number;
		else
			*va_arg(args, uint64_t *) = number;
	}
	va_end(args);
	return !*types;
}
