#include "pp/image/symbols.h"

#include "libop/object/demangle.h"
#include "libutil/text.h"

uint64_t pp_image_bias(const struct pp_image *image, bool is_kernel, uint64_t anon_start)
{
	if (!image->object)
		return 0;
	if (image->jit)
		return anon_start;
	if (image->info)
		is_kernel = op_image_role_is_kernel(image->info->role);
	return is_kernel ? image->object->text_offset : 0;
}

uint64_t pp_image_address(const struct pp_image *image, uint64_t offset)
{
	const struct op_object *object = image->object;

	if (!object || image->jit)
		return image->info ?
			       op_image_plain_offset(image->info, offset) + image->info->start :
			       offset;

	const struct op_object_section *section = op_object_code_at(object, offset);

	if (section)
		return offset + section->header.sh_addr - section->header.sh_offset;
	return offset + object->text_address - object->text_offset;
}

static struct op_function function_named(const struct pp_image *image, uint64_t offset,
					 uint64_t size, const char *name)
{
	return (struct op_function){ offset, size, pp_image_address(image, offset), name, NULL };
}

static struct op_function function_numbered(struct pp_image *image, uint32_t number)
{
	struct pp_symbol_table *table = &image->table;

	if (number == PP_NO_SYMBOL) {
		bool has_address = image->info && !image->object &&
				   image->info->role != OP_IMAGE_ANON;

		return (struct op_function){ .address = has_address ? image->info->start : 0,
					     .name = image->name };
	}
	if (number > table->extents.count) {
		struct op_symbol stub = { .name = "" };

		pp_image_stub(image, table->plt_start + (number - 1 - table->extents.count), &stub);
		return function_named(image, stub.offset, stub.size, stub.name);
	}

	const struct op_extent *extent = &table->extents.items[number - 1];

	if (extent->origin & OP_FOREIGN_ORIGIN)
		return function_named(image, extent->offset, extent->size,
				      table->kept_names.items[extent->origin - OP_FOREIGN_ORIGIN]);
	return op_extent_describe(&table->extents, extent);
}

static struct pp_symbol *create(struct pp_image *image, uint32_t number)
{
	struct op_function function = function_numbered(image, number);
	struct pp_symbol symbol = { .image = image,
				    .name = function.name,
				    .unit = function.unit,
				    .offset = function.offset,
				    .size = function.size,
				    .address = function.address,
				    .number = number };

	return op_arena_copy(&image->arena, &symbol, sizeof(symbol));
}

struct pp_symbol *pp_image_symbol(struct pp_image *image, uint32_t number)
{
	struct pp_symbol_table *table = &image->table;

	if (number > table->extents.count) {
		struct op_intmap_slot *stub = op_intmap_insert(&table->stubs, number);

		return stub->pointer = stub->pointer ?: create(image, number);
	}
	if (!table->made)
		table->made = op_calloc(table->extents.count + 1, sizeof(*table->made));
	return table->made[number] = table->made[number] ?: create(image, number);
}

static size_t length_without_version(const char *name)
{
	return op_ends_with(name, "@plt") ? strlen(name) : strcspn(name, "@");
}

bool pp_symbol_is_called(const struct pp_symbol *symbol, const char *name)
{
	size_t length = length_without_version(name);

	return length == length_without_version(symbol->name) &&
	       !strncmp(symbol->name, name, length) &&
	       (!name[length] || !symbol->name[length] || !strcmp(symbol->name, name));
}

const char *pp_symbol_demangle(struct pp_symbol *symbol, enum pp_demangle style)
{
	struct op_arena *arena = &symbol->image->arena;
	const char *name = symbol->name;

	if (symbol->shown)
		return symbol->shown;
	if (style != PP_DEMANGLE_NONE)
		name = op_arena_adopt(arena, op_demangle(name, style == PP_DEMANGLE_SMART)) ?: name;
	if (name[op_printable_length(name)])
		name = op_arena_adopt(arena, op_printable(name));
	symbol->plain = name == symbol->name;
	/* Beside the others that are shown, it is found faster than in the file. */
	return symbol->shown = symbol->plain ? op_arena_strdup(arena, name) : name;
}

static const struct op_object_section *section_of(const struct pp_symbol *symbol)
{
	const struct op_object *object = symbol->image->object;

	if (!object || symbol->number == PP_NO_SYMBOL)
		return NULL;
	if (!symbol->image->jit)
		return op_object_code_at(object, symbol->offset);
	op_vector_each(section, &object->sections) {
		if (symbol->address - section->header.sh_addr < section->header.sh_size &&
		    (section->header.sh_flags & SHF_EXECINSTR))
			return section;
	}
	return NULL;
}

struct op_cursor pp_symbol_code(const struct pp_symbol *symbol)
{
	const struct op_object_section *section = section_of(symbol);

	if (!section)
		return op_cursor_over(NULL, 0);

	struct op_cursor bytes = op_object_bytes(symbol->image->object, section);
	uint64_t at = symbol->address - section->header.sh_addr;

	if (at >= bytes.size || symbol->size > bytes.size - at)
		return op_cursor_over(NULL, 0);
	return op_cursor_over(bytes.start + at, symbol->size);
}

bool pp_symbol_file_address(const struct pp_symbol *symbol, uint64_t offset, uint64_t *ret)
{
	*ret = pp_symbol_address_of(symbol, offset);
	return symbol->image->object && symbol->number != PP_NO_SYMBOL;
}

struct pp_location pp_symbol_locate(const struct pp_symbol *symbol, uint64_t offset)
{
	const struct op_line *row = NULL;
	uint64_t address;

	if (pp_symbol_file_address(symbol, offset, &address))
		row = op_lines_find(&symbol->image->lines, address);
	if (!row)
		return (struct pp_location){ 0 };
	/* Code without any line data falls back on the symbol table. */
	return (struct pp_location){ row->file ?: symbol->unit, row->line };
}
