/* How a writer lays out a sample file.  Private to the code that reads and writes them. */
#pragma once

#include "libutil/error.h"

struct op_abi {
	unsigned header_size, node_size, descriptor_size, mtime_size;
	unsigned key_at, value_at, next_at; /* in a node */
	unsigned size_at, used_at; /* in the descriptor */
	unsigned magic_at, version_at, cpu_type_at, event_at, unit_mask_at, count_at, is_kernel_at;
	unsigned speed_at, mtime_at, callee_is_kernel_at, anon_start_at, callee_anon_start_at;
	unsigned little_endian;
};

/* The layout of a version from 0x11 to 0x13; `packed` is i386's, with no padding. */
struct op_abi op_abi_of(unsigned version, bool packed);
/* The one we write. */
struct op_abi op_abi_native(void);
struct op_error *op_abi_parse(const char *text, struct op_abi *ret);
