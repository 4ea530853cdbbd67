/* Errors as values.  A fallible function returns one, which the caller owns, or NULL. */
#pragma once

#include "libutil/memory.h"

struct op_error {
	char *message; /* what failed, and why */
	char *remedy; /* what to do about it, or NULL */
	int code; /* the errno behind it, or 0 */
};

#define OP_MUST_CHECK __attribute__((warn_unused_result))

OP_NONNULL OP_MUST_CHECK struct op_error *op_error_new(const char *format, ...) OP_PRINTF(1, 2);
/* The same, followed by ": " and the text of errno. */
OP_NONNULL OP_MUST_CHECK struct op_error *op_error_errno(const char *format, ...) OP_PRINTF(1, 2);
/* These two change `err` and return it: "CONTEXT: message", and a new remedy. */
OP_NONNULL struct op_error *op_error_context(struct op_error *err, const char *format, ...)
	OP_PRINTF(2, 3);
OP_NONNULL struct op_error *op_error_remedy(struct op_error *err, const char *format, ...)
	OP_PRINTF(2, 3);
/* Returns the first that is not NULL, and frees the other. */
struct op_error *op_error_first(struct op_error *first, struct op_error *second);
void op_error_free(struct op_error *err);

OP_DEFINE_AUTO(error, struct op_error, op_error_free)

/* Returns from the calling function if `call` fails. */
#define op_try(call)                                \
	do {                                        \
		struct op_error *failure_ = (call); \
		if (failure_)                       \
			return failure_;            \
	} while (0)
