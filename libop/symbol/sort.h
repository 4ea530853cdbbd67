/* Sorting by a 64-bit key in linear time. */
#pragma once

#include "libop/session/samplefile.h"

/* Sorts by key, stably.  `count` may hold any value that is to travel with the key. */
void op_sort_counts(struct op_count *items, size_t count);
