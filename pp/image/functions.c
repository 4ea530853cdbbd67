/* The functions at an offset, for the reports that are not OProfile's. */
#include "libop/object/symbols.h"
#include "libutil/text.h"
#include "pp/image/symbols.h"

#define UNNUMBERED UINT32_MAX

/* Offsets come in order, so most are in the function of the last. */
static struct pp_symbol *intern(struct pp_image *image, struct op_symbol found)
{
	bool nameless = op_name_is_bounds(found.name);
	struct pp_symbol **last = &image->table.last_functions[nameless];

	if (*last && (*last)->offset == found.offset)
		return *last;

	struct pp_symbol symbol = { .image = image,
				    .name = found.name,
				    .offset = found.offset,
				    .size = found.size,
				    .address = pp_image_address(image, found.offset),
				    .number = UNNUMBERED,
				    .nameless = nameless };
	const char *path = image->info ? image->info->name : image->name;

	if (symbol.nameless)
		symbol.name = op_arena_adopt(&image->arena,
					     op_format("%s%s", op_basename(path), found.name));
	return *last = op_arena_copy(&image->arena, &symbol, sizeof(symbol));
}

/* For an image that was not loaded, so that the time does not depend on how many names it has. */
static struct pp_symbol *kept_function_at(struct pp_image *image, uint64_t offset)
{
	const struct op_symbol *best = NULL;

	op_vector_each(boot, &image->kept) {
		if (!best || op_name_is_bounds(best->name))
			best = op_symtab_find(*boot, offset) ?: best;
	}
	return best ? intern(image, *best) : pp_image_symbol(image, PP_NO_SYMBOL);
}

/* The bounds that the session kept come last, as a guest may have had only some of the file. */
static struct pp_symbol *function_at(struct pp_image *image, uint64_t offset)
{
	const struct pp_symbol_table *table = &image->table;
	uint32_t number = pp_table_find(table, offset);
	struct op_symbol found;

	if (!image->loaded)
		return kept_function_at(image, offset);
	/* OProfile's own sessions have tables by its rules, in which a symbol reaches to the next.
	 */
	if (number != PP_NO_SYMBOL && (image->jit || !table->complete))
		return pp_image_symbol(image, number);
	if (image->object && !image->jit && op_object_function(image->object, offset, &found))
		return intern(image, found);

	const struct op_symbol *bounds = op_symtab_find(&table->kept_bounds, offset);

	return bounds ? intern(image, *bounds) : pp_image_symbol(image, PP_NO_SYMBOL);
}

/* The names that a session kept lie all over memory, and their cache misses should overlap. */
static void expect_kept(const struct pp_image *image, const struct op_count *offsets, size_t count)
{
	const struct op_symbol *symbol = NULL;

	for (size_t i = 0; image->kept.count && i < count; i++) {
		if (symbol && offsets[i].key - symbol->offset < symbol->size)
			continue;
		symbol = op_symtab_find(image->kept.items[0], offsets[i].key);
		if (symbol)
			op_prefetch(symbol->name);
	}
}

void pp_image_prepare(struct pp_image *image, const struct op_count *offsets, size_t count)
{
	const struct op_object *dwarf = pp_image_dwarf(image);

	if (!image->loaded)
		expect_kept(image, offsets, count);
	if (!dwarf)
		return;

	op_auto(free) uint64_t *addresses = op_realloc(NULL, count, sizeof(*addresses));
	size_t kept = 0;

	/* Wild offsets, which are in no section, may come out of order. */
	for (size_t i = 0; i < count; i++) {
		addresses[kept] = pp_image_address(image, offsets[i].key);
		kept += (image->jit || op_object_code_at(image->object, offsets[i].key)) &&
			(!kept || addresses[kept] > addresses[kept - 1]);
	}
	op_lines_read_inlined(dwarf, addresses, kept, &image->inlined);
}

/* The copies of one function are one, as a copy has no place that would be the same in another
 * build. */
static struct pp_symbol *inlined_function(struct pp_image *image, const char *name)
{
	struct op_keymap_entry *entry = op_keymap_insert(&image->table.inlined, name, strlen(name));
	struct pp_symbol symbol = {
		.image = image, .name = entry->key, .number = UNNUMBERED, .inlined = true
	};

	return entry->pointer = entry->pointer ?:
					op_arena_copy(&image->arena, &symbol, sizeof(symbol));
}

size_t pp_image_functions(struct pp_image *image, uint64_t offset, struct pp_symbol **ret,
			  size_t room)
{
	const struct op_line *line =
		image->inlined.count ?
			op_lines_find(&image->inlined, pp_image_address(image, offset)) :
			NULL;
	const char *names[OP_MAX_INLINED];
	size_t depth = 0, count = 1;

	ret[0] = function_at(image, offset);
	for (const struct op_inlined *call = line ? line->inlined : NULL; call; call = call->outer)
		names[depth++] = call->name;
	while (depth && count < room)
		ret[count++] = inlined_function(image, names[--depth]);
	return count;
}
