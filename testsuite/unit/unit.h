/* What every cmocka test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "libutil/error.h"

#define TEST(name) static void name(void **state OP_UNUSED)

#define assert_ok(call)                                    \
	do {                                               \
		struct op_error *failure_ = (call);        \
		if (failure_) {                            \
			fail_msg("%s", failure_->message); \
			abort();                           \
		}                                          \
	} while (0)

/* The call fails, and its message or its remedy has these words. */
#define assert_refused(call, words)                                                \
	do {                                                                       \
		op_auto(error) struct op_error *failure_ = (call);                 \
		if (!failure_)                                                     \
			fail_msg("no error from %s", #call);                       \
		else if (!strstr(failure_->message, words) &&                      \
			 !strstr(failure_->remedy ?: "", words))                   \
			fail_msg("no \"%s\" in \"%s\"", words, failure_->message); \
	} while (0)
