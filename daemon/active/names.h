/* In a guest: the names of an image's addresses.  Dom0 has none of the files to find them in. */
#pragma once

#include "daemon/store/store.h"

/* All zeros before the first look-up.  The file is read then, and only if the store has no name. */
struct opd_names {
	bool loaded;
	uint64_t origin; /* the file offset of the image's offset 0 */
	struct op_symtab table;
};

/* The name is good until the next call. */
bool opd_names_find(struct opd_names *names, struct opd_image *image, uint64_t offset,
		    struct op_symbol *ret);
void opd_names_deinit(struct opd_names *names);
