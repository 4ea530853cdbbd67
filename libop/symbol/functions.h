/* The symbols of an object file's code, chosen and sized by OProfile's rules. */
#pragma once

#include "libop/symbol/elf.h"

struct op_function {
	uint64_t offset; /* in the file */
	uint64_t size;
	uint64_t address;
	const char *name;
	const char *unit; /* for a local symbol, the source file that the table names, or NULL */
};

/* Sorted by offset, without overlaps.  Names point into the files, which must stay open. */
struct op_functions {
	struct op_function *items;
	size_t count;
	size_t capacity;
	struct op_keymap made_up_names;
};

/*
 * Reads .symtab, of `debug` too if that is not NULL.  Such a symbol reaches to the next one or
 * to the end of its section, and the last has no end.  If there are none it reads .dynsym,
 * whose symbols keep their sizes because others are missing between them.
 */
void op_functions_read(const struct op_elf *elf, const struct op_elf *debug,
		       struct op_functions *functions);
void op_functions_deinit(struct op_functions *functions);
#define op_cleanup_functions op_functions_deinit
