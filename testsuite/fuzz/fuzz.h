/*
 * A property test is a libFuzzer target: testsuite/fuzz/NAME.c defines the function below, and
 * aborts if a property does not hold.  Linked with driver.c it makes a quick seeded run.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "libutil/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Also defined by each target: appends valid input number `index`, or returns false. */
bool fuzz_seed(unsigned index, struct op_buffer *input);

#define fuzz_require(condition)  \
	((condition) ? (void)0 : \
		       (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))
