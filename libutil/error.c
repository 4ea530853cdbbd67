#include "libutil/error.h"

#include <errno.h>
#include <string.h>

#define FORMAT_ARGUMENTS(format)                        \
	({                                              \
		va_list args;                           \
		va_start(args, format);                 \
		char *text_ = op_vformat(format, args); \
		va_end(args);                           \
		text_;                                  \
	})

struct op_error *op_error_new(const char *format, ...)
{
	struct op_error *err = op_new(struct op_error);

	err->message = FORMAT_ARGUMENTS(format);
	return err;
}

struct op_error *op_error_errno(const char *format, ...)
{
	int code = errno;
	op_auto(free) char *what = FORMAT_ARGUMENTS(format);
	struct op_error *err = op_error_new("%s: %s", what, strerror(code));

	err->code = code;
	return err;
}

struct op_error *op_error_context(struct op_error *err, const char *format, ...)
{
	op_auto(free) char *context = FORMAT_ARGUMENTS(format);
	op_auto(free) char *inner = err->message;

	err->message = op_format("%s: %s", context, inner);
	return err;
}

struct op_error *op_error_remedy(struct op_error *err, const char *format, ...)
{
	char *remedy = FORMAT_ARGUMENTS(format);

	free(err->remedy);
	err->remedy = remedy;
	return err;
}

struct op_error *op_error_first(struct op_error *first, struct op_error *second)
{
	if (!first)
		return second;
	op_error_free(second);
	return first;
}

void op_error_free(struct op_error *err)
{
	if (!err)
		return;
	free(err->message);
	free(err->remedy);
	free(err);
}
