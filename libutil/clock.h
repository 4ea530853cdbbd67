/* Time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define OP_MICROSECOND UINT64_C(1000)
#define OP_MILLISECOND UINT64_C(1000000)
#define OP_SECOND UINT64_C(1000000000)

static inline uint64_t op_clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return now.tv_sec * OP_SECOND + now.tv_nsec;
}

/* For every interval and deadline: it never steps. */
static inline uint64_t op_now_ns(void)
{
	return op_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec op_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / OP_SECOND),
				  .tv_nsec = (long)(ns % OP_SECOND) };
}
