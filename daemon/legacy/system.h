/* What the stream refers to outside itself.  The seam between a live kernel and a recording. */
#pragma once

#include "daemon/store/store.h"

struct opd_legacy_system {
	unsigned word_size;
	bool xenoprof;
	uint64_t kernel_start; /* or 0 */
	/* The hypervisor, with its addresses in `start` and `end`.  NULL without --xen. */
	const struct op_image_info *xen;

	/* Appends a file of /proc, such as "12/maps".  False if it cannot be read. */
	bool (*read_proc)(struct opd_legacy_system *system, const char *name,
			  struct op_buffer *text);
	/* A reference to the image of the local domain that a cookie stands for, or NULL. */
	struct opd_image *(*cookie_image)(struct opd_legacy_system *system, uint64_t cookie);
	/* Places an address in the local kernel or a module.  The frame has no image if it is in
	 * neither. */
	struct opd_frame (*place_kernel)(struct opd_legacy_system *system, uint64_t pc);
	/* After this, the images of earlier such frames may go. */
	void (*module_loaded)(struct opd_legacy_system *system);
};
