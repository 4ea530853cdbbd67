/* A program, library, kernel or region that samples were taken in, and the files that describe it.
 */
#pragma once

#include "libop/object/extents.h"
#include "libop/object/find.h"
#include "libop/object/lines.h"
#include "libop/object/listing.h"
#include "libop/session/images.h"
#include "libutil/arena.h"
#include "pp/image/finder.h"

/* Where an image's debug files are sought. */
struct pp_search {
	struct op_search public;
	struct pp_finder *finder;
	bool by_content; /* any file in the image paths is tried, whatever its name */
};

/* What maps offsets to symbols.  See symbols.h. */
struct pp_symbol_table {
	struct op_extents extents;
	OP_VECTOR(const char *) kept_names; /* by a foreign origin */
	struct op_symtab kept_bounds; /* the session's functions that have no name */
	struct op_listing live; /* the running kernel's */
	bool complete; /* by OProfile's rules every function is there, so a gap holds none */
	/* For each run of 1 << `shift` offsets from `base`, the last extent at or before it. */
	uint32_t *index;
	uint64_t base, runs;
	unsigned shift;
	uint64_t plt_start;
	pthread_mutex_t plt_lock; /* for reading the object's PLT, which is done on demand */
	struct pp_symbol **made; /* by number, up to the last extent */
	struct op_intmap stubs; /* the same for the numbers after that */
	/* For pp_image_functions(): the last with a name and with only bounds; inlined ones. */
	struct pp_symbol *last_functions[2];
	struct op_keymap inlined;
};

struct pp_image {
	const char *name; /* as recorded: "/" and its components, or the text of a region */
	size_t number; /* its index in the selection */
	/* The guest that it belongs to, in a report over several domains; else NULL. */
	const struct pp_domain *guest;
	/* What the session knows of it.  NULL in a session that OProfile wrote. */
	const struct op_image_info *info;
	/* The kept symbols of each boot that it was seen in. */
	OP_VECTOR(const struct op_symtab *) kept;
	bool fileless; /* a region, or a name such as domain2-apps: no file is looked for */
	bool jit; /* a .jo file, whose symbols go by address */
	uint64_t recorded_mtime; /* or 0 */

	bool located, ambiguous, loaded;
	bool wanted; /* pp_images_load() is to load it */
	char *path; /* where it was found, or NULL */
	struct op_object *object; /* the build that ran, or its debug file; or NULL */
	struct op_error *problem; /* why it has no symbols, or may have wrong ones */
	struct op_error *absence; /* why it has no file, though the session has its names */
	struct pp_search search;
	struct pp_symbol_table table;
	struct op_lines lines, inlined;
	struct op_arena arena; /* for the thread that is working on this image */
};

/* Sets `path`, once.  An image with a build id is found only if the file's is the same. */
void pp_image_locate(struct pp_image *image, struct pp_finder *finder);
/* Opens `object` and its debug file, as far as they exist. */
void pp_image_open(struct pp_image *image, struct pp_finder *finder);
void pp_image_deinit(struct pp_image *image);

/* A session that OProfile wrote gives OProfile's reports, to the byte. */
static inline enum op_extent_rules pp_image_rules(const struct pp_image *image)
{
	return image->info ? OP_RULES_PLAIN : OP_RULES_OPROFILE;
}

/* The name in a symbol report.  For OProfile's sessions that is where it was found. */
const char *pp_image_shown(const struct pp_image *image);

/* The file that has its line tables, or NULL. */
const struct op_object *pp_image_dwarf(const struct pp_image *image);
