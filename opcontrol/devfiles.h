/* /dev/oprofile, where clients look for the CPU type and the counters. */
#pragma once

#include "libutil/error.h"

/* Mounts the legacy driver there if the kernel has one, and otherwise supplies those files. */
struct op_error *devfiles_create(void);
struct op_error *devfiles_remove(void);
