/* The files `images` and `symbols`: what each name in a session stands for. */
#pragma once

#include <sys/stat.h>

#include "libop/object/symtab.h"
#include "libop/session/name.h"
#include "libutil/buffer.h"
#include "libutil/error.h"

#define OP_IMAGES_FILE "images"
#define OP_SYMBOLS_FILE "symbols"
#define OP_NO_IMAGE 0xffffff /* for an image's number */

/* The role also says what an offset in the image is. */
enum op_image_role {
	OP_IMAGE_USER, /* a program or library: the offset in its file */
	OP_IMAGE_KERNEL, /* from the start of .text, or from `start` if there is no file */
	OP_IMAGE_MODULE, /* from the start of its .text */
	OP_IMAGE_XEN, /* as for a kernel */
	OP_IMAGE_ANON, /* memory of one process that has no file: from `start` */
	OP_IMAGE_UNKNOWN_USER, /* addresses that could not be placed, as they are */
	OP_IMAGE_UNKNOWN_KERNEL,
	OP_IMAGE_TASK, /* no code: only names a task that has no program, in stacks */
	OP_IMAGE_ROLES
};

static inline bool op_image_role_is_kernel(enum op_image_role role)
{
	return role == OP_IMAGE_KERNEL || role == OP_IMAGE_MODULE || role == OP_IMAGE_XEN ||
	       role == OP_IMAGE_UNKNOWN_KERNEL;
}

/* Whether OProfile would call such an image an application. */
static inline bool op_image_role_owns(enum op_image_role role)
{
	return role != OP_IMAGE_TASK && role != OP_IMAGE_ANON;
}

/* Whether samples in such an image count under their application, given --separate. */
static inline bool op_image_role_is_dependent(enum op_image_role role, bool lib, bool kernel)
{
	return role == OP_IMAGE_ANON || kernel || (lib && !op_image_role_is_kernel(role));
}

/* An image's identity: two that differ in any field but `mtime` never share a sample file. */
struct op_image_info {
	enum op_image_role role;
	/* As the domain knows it: a path, a bare name such as a module's, or an anon's kind. */
	const char *name;
	const char *build_id; /* lower-case hex, or NULL */
	/* Tells namesakes apart where there is no build id, or is NULL.  Never shown. */
	const char *variant;
	/*
	 * The file on the recording host that has its symbols and lines, or NULL if there is
	 * none and `name` must not be looked up there.  The build id is still to be checked.
	 */
	const char *file;
	uint64_t mtime; /* of `file`, or 0 */
	uint32_t tgid; /* anon */
	uint64_t start,
		end; /* anon: its range.  Otherwise the address to show for offset 0, or 0 */
};

/*
 * Generated code that replaces other code lies in a later layer, whose number is in the high bits
 * of its offsets, in stacks and in symbols alike.  So an offset has one name for good.
 */
#define OP_LAYER_SHIFT 48
#define OP_LAST_LAYER 0x7fff

static inline uint64_t op_image_plain_offset(const struct op_image_info *info, uint64_t offset)
{
	bool as_it_is = offset >> OP_LAYER_SHIFT > OP_LAST_LAYER ||
			info->role == OP_IMAGE_UNKNOWN_USER ||
			info->role == OP_IMAGE_UNKNOWN_KERNEL;

	return as_it_is ? offset : offset & ((UINT64_C(1) << OP_LAYER_SHIFT) - 1);
}

struct op_session_image {
	struct op_image_info info;
	/* What op_name_part_text() gives for it in paths: escaped, and perhaps with a suffix. */
	const char *stored;
	/* Of the images that are stored under that name, which are one.  It has the symbols of all.
	 */
	size_t first;
	/* Those that were hit, by the image's offsets.  Sorted.  They outrank any file. */
	struct op_symtab symbols;
};

/* How it is spelt in the path of a file of kernel or of user samples.  Free its `name`. */
struct op_name_part op_session_image_part(const struct op_session_image *image, bool kernel_mode);

/* An image's index here is its number in `symbols` and `journal`. */
struct op_session_images {
	struct op_session_image *items;
	size_t count;
	size_t capacity;
	struct op_keymap by_stored; /* to the first's index */
	struct op_strings texts; /* hold the strings */
	size_t images_bytes, symbols_bytes; /* of each file, less a line that a kill cut short */
	size_t promised_symbols_bytes; /* by the record */
	size_t unknown_user; /* that image's number plus one, or 0 */
	bool has_gaps; /* an image was needed before it was read, so both files are read anew */
};

/*
 * No file gives no images.  Symbols are read by a call of their own, as summaries need none; if it
 * fails, those before the fault are there all the same.  A file that is merely short gives ENODATA.
 * Called again, each reads what has been added.
 */
struct op_error *op_session_images_read(int dir, struct op_session_images *images);
struct op_error *op_session_symbols_read(int dir, struct op_session_images *images);
/* The first of these takes `text`, which was allocated; the second only changes it. */
struct op_error *op_session_images_parse(char *text, struct op_session_images *images);
struct op_error *op_session_symbols_parse(char *text, struct op_session_images *images);
void op_session_images_deinit(struct op_session_images *images);
#define op_cleanup_session_images op_session_images_deinit

/* Both files only grow.  These append a line; `first` puts the file's heading before it. */
void op_session_image_format(const struct op_image_info *info, const char *stored, bool first,
			     struct op_buffer *text);
void op_session_symbol_format(unsigned image, const struct op_symbol *symbol, bool first,
			      struct op_buffer *text);
