/* The driver's files: programming its counters and domains, and reading its buffer. */
#pragma once

#include "daemon/legacy/feed.h"

struct op_error *opd_oprofilefs_write(const char *name, const char *format, ...) OP_PRINTF(2, 3);
/* 0 if it cannot be read. */
uint64_t opd_oprofilefs_number(const char *name);

/* These two take effect when the buffer is opened.  The second tells the feed what it chose. */
struct op_error *opd_oprofilefs_set_sizes(const struct op_setup *setup);
struct op_error *opd_oprofilefs_set_events(const struct op_setup *setup,
					   struct opd_legacy_feed *feed);

struct op_error *opd_oprofilefs_open_buffer(int *ret);
struct op_error *opd_oprofilefs_enable(bool on);
/* Has the driver move each CPU's samples to its buffer.  False if some CPU could not be reached. */
bool opd_oprofilefs_collect(void);
/* The path that a cookie stands for, or NULL.  The caller frees it. */
char *opd_oprofilefs_cookie_path(uint64_t cookie);
