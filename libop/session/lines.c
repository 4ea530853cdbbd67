#include "libop/session/lines.h"

#include <errno.h>

#include "libop/limits.h"
#include "libutil/fields.h"
#include "libutil/file.h"
#include "libutil/text.h"

struct op_error *op_session_file_read(int dir, const char *name, struct op_buffer *text)
{
	struct stat st;

	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? NULL : op_error_errno("cannot open %s", name);
	if (!S_ISREG(st.st_mode))
		return op_error_new("%s is not a regular file", name);
	return op_read_file(dir, name, OP_MAX_FILE_BYTES, text);
}

void op_session_heading(const char *name, struct op_buffer *text)
{
	op_fields_write(text, "ssi", PACKAGE, name, OP_SESSION_FORMAT);
}

struct op_error *op_session_check_version(const char *name, unsigned version)
{
	if (version == OP_SESSION_FORMAT)
		return NULL;
	return op_error_remedy(op_error_new("the file %s is in format %u, and this is format %u",
					    name, version, OP_SESSION_FORMAT),
			       "use a release of " PACKAGE " as new as the one that wrote it");
}

static struct op_error *check_heading(const char *name, char *line)
{
	char *package, *kind;
	unsigned version;

	if (!op_fields_read(&line, "ssi", &package, &kind, &version) ||
	    strcmp(package, PACKAGE) != 0 || strcmp(kind, name) != 0)
		return op_error_new("the file %s does not start as it should", name);
	return op_session_check_version(name, version);
}

struct op_error *op_session_lines(const char *name, char *text, size_t *whole_bytes,
				  bool (*parse)(void *context, char *line), void *context)
{
	char *last = text ? strrchr(text, '\n') : NULL;

	if (whole_bytes)
		*whole_bytes = last ? last + 1 - text : 0;
	if (!last)
		return NULL;
	last[1] = '\0';
	op_try(check_heading(name, op_next_line(&text)));

	char *line;

	for (size_t number = 2; (line = op_next_line(&text)); number++) {
		if (*line && !parse(context, line))
			return op_error_new("line %zu of the file %s is damaged", number, name);
	}
	return NULL;
}

int op_session_word(const char *word, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!strcmp(word, names[i]))
			return i;
	}
	return -1;
}
