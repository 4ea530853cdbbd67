/* OProfile's CPU types, and which of them this machine has. */
#pragma once

#include "libutil/memory.h"

#define OP_NO_NUMBER (-1)

struct op_cpu_type {
	const char *name; /* as in /dev/oprofile/cpu_type, and the folder of its event table */
	const char *display;
	int old_number; /* in sample files up to version 0x12, or OP_NO_NUMBER */
	int number; /* from version 0x13 */
	unsigned counters;
};

/* These two return NULL for an unknown type. */
const struct op_cpu_type *op_cpu_type_by_number(uint32_t version, uint32_t number);
const struct op_cpu_type *op_cpu_type_by_name(const char *name);
bool op_cpu_type_is_timer(const struct op_cpu_type *cpu);

/* The processor at hand, whether or not its counters can be used.  "generic" if it has no table. */
OP_NONNULL const struct op_cpu_type *op_cpu_detect(void);
/* How many general counters it has, given that type. */
unsigned op_cpu_counters(const struct op_cpu_type *cpu);
/* The architectural events that an Intel processor says it lacks, as bits. */
uint32_t op_cpu_missing_events(void);
/* Its clock speed, or 0 if the kernel does not say. */
double op_cpu_mhz(void);
