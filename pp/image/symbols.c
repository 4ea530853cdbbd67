#include "pp/image/symbols.h"

#include "libop/symbol/demangle.h"
#include "libop/symbol/listing.h"
#include "libop/symbol/plt.h"
#include "libop/symbol/sort.h"
#include "libutil/file.h"
#include "libutil/text.h"

#define LOOK_AHEAD 15 /* bytes in which a line is sought for code that has none */
#define KALLSYMS "/proc/kallsyms"
#define MAX_KALLSYMS_BYTES (256 << 20)

uint64_t pp_image_bias(const struct pp_image *image, bool is_kernel, uint64_t anon_start)
{
	if (!image->file.elf)
		return 0;
	if (image->jit)
		return anon_start;
	if (image->info)
		is_kernel = op_image_role_is_kernel(image->info->role);
	return is_kernel ? image->file.elf->text_offset : 0;
}

static void sort_functions(struct op_functions *functions)
{
	op_auto(free) struct op_count *order = op_calloc(functions->count, sizeof(*order));
	op_auto(free) struct op_function *before =
		op_memdup(functions->items, functions->count * sizeof(*before));

	for (size_t i = 0; i < functions->count; i++)
		order[i] = (struct op_count){ before[i].offset, i };
	op_sort_counts(order, functions->count);
	for (size_t i = 0; i < functions->count; i++)
		functions->items[i] = before[order[i].count];
}

static void read_file_symbols(struct pp_image *image)
{
	struct op_functions *functions = &image->table.functions;

	op_functions_read(image->file.elf, image->debug.elf, functions);
	if (!functions->count)
		return;

	struct op_function *last = &functions->items[functions->count - 1];

	/* The last symbol of a whole table has no end, but must not swallow a PLT or wild offsets.
	 */
	image->table.in_file = true;
	image->table.complete = last->size > image->file.size;
	if (image->table.complete)
		last->size = OP_MAX(image->file.size, image->file.elf->text_size);
	op_vector_each(section, &image->file.elf->sections) {
		if (op_plt_section(section) && section->header.sh_offset > last->offset)
			last->size = OP_MIN(last->size, section->header.sh_offset - last->offset);
	}
	if (image->jit) {
		op_vector_each(function, functions)
			function->offset = function->address;
		sort_functions(functions);
	}
}

uint64_t pp_image_address(const struct pp_image *image, uint64_t offset)
{
	const struct op_elf *elf = image->file.elf;

	if (!elf || image->jit)
		return offset + (image->info ? image->info->start : 0);

	const struct op_elf_section *section = op_elf_code_at(elf, offset);

	if (section)
		return offset + section->header.sh_addr - section->header.sh_offset;
	return offset + elf->text_address - elf->text_offset;
}

/* The session's symbols replace those of the file that start inside them. */
static void add_kept_symbols(struct pp_image *image)
{
	struct op_functions *functions = &image->table.functions;
	op_auto(vector)
		OP_VECTOR(struct op_function) from_file = { functions->items, functions->count, 0 };
	uint64_t bias = pp_image_bias(image, false, 0);
	size_t count = 0;

	functions->items = NULL;
	functions->count = functions->capacity = 0;
	op_vector_each(table, &image->kept) {
		op_vector_each(symbol, *table) {
			uint64_t offset = symbol->offset + bias;

			op_vector_push(functions,
				       (struct op_function){ offset, symbol->size,
							     pp_image_address(image, offset),
							     symbol->name, NULL });
		}
	}

	size_t kept = functions->count;

	op_vector_each(function, &from_file)
		op_vector_push(functions, *function);
	if (kept < functions->count || image->kept.count > 1)
		sort_functions(functions);
	op_vector_each(function, functions) {
		struct op_function *last = count ? &functions->items[count - 1] : NULL;

		if (last && function->offset == last->offset)
			continue;
		if (last)
			last->size = OP_MIN(last->size, function->offset - last->offset);
		functions->items[count++] = *function;
	}
	functions->count = count;
}

/* operf names the running kernel so when it has no vmlinux, and keeps no symbols. */
static struct op_error *read_live_kallsyms(struct pp_image *image)
{
	op_auto(buffer) struct op_buffer text = { 0 };
	op_auto(symtab) struct op_symtab table = { 0 };
	struct op_listing_entry entry;
	uint64_t start = 0, end = 0;

	op_try(op_read_file(AT_FDCWD, KALLSYMS, MAX_KALLSYMS_BYTES, &text));
	for (char *rest = text.data, *line; !end && (line = op_next_line(&rest));) {
		if (!op_listing_parse_line(line, &entry))
			continue;
		if (!start && (!strcmp(entry.name, "_text") || !strcmp(entry.name, "_stext")))
			start = entry.address;
		if (start && !strcmp(entry.name, "_etext"))
			end = entry.address;
		else if (start)
			op_listing_add(&table, entry.address - start, entry.name);
	}
	if (!start)
		return op_error_remedy(op_error_new(KALLSYMS " hides the kernel's addresses"),
				       "run as root, or lower kernel.kptr_restrict");
	op_symtab_sort(&table, end - start);
	op_vector_each(symbol, &table) {
		op_vector_push(&image->table.functions,
			       (struct op_function){ symbol->offset, symbol->size, symbol->offset,
						     pp_arena_strdup(&image->arena, symbol->name),
						     NULL });
	}
	return NULL;
}

/* About two runs for each function, so that a search is mostly a step or none. */
static void build_index(struct pp_symbol_table *table)
{
	const struct op_function *functions = table->functions.items;
	size_t count = table->functions.count;
	uint64_t span = functions[count - 1].offset - functions[0].offset;
	uint32_t at = 0;

	table->base = functions[0].offset;
	while (span >> table->shift >= 2 * count)
		table->shift++;
	table->runs = (span >> table->shift) + 1;
	table->index = op_realloc(NULL, table->runs + 1, sizeof(*table->index));
	for (uint64_t run = 0; run < table->runs; run++) {
		while (at + 1 < count &&
		       functions[at + 1].offset - table->base <= run << table->shift)
			at++;
		table->index[run] = at;
	}
	table->index[table->runs] = count - 1;
}

void pp_image_load(struct pp_image *image, struct pp_finder *finder)
{
	bool keeps_symbols = false;

	if (image->loaded)
		return;
	image->loaded = true;
	pthread_mutex_init(&image->table.plt_lock, NULL);
	if (!image->info && !strcmp(image->name, KALLSYMS))
		image->problem = read_live_kallsyms(image);
	else
		pp_image_open(image, finder);
	if (image->file.elf)
		read_file_symbols(image);
	op_vector_each(table, &image->kept)
		keeps_symbols |= (*table)->count > 0;
	if (keeps_symbols) {
		add_kept_symbols(image);
		op_error_free(op_take(image->problem));
	}
	if (image->table.functions.count)
		build_index(&image->table);
}

static uint32_t find_in_plt(struct pp_image *image, uint64_t offset)
{
	struct pp_symbol_table *table = &image->table;

	if (!table->plt_read) {
		const struct op_elf_section *section = op_elf_code_at(image->file.elf, offset);

		if (!section || !op_plt_section(section))
			return PP_NO_SYMBOL;
		pthread_mutex_lock(&table->plt_lock);
		if (!table->plt_read) {
			op_plt_add(image->file.elf, &table->plt);
			op_symtab_sort(&table->plt, 0);
			table->plt_read = true;
		}
		pthread_mutex_unlock(&table->plt_lock);
	}

	const struct op_symbol *entry = op_symtab_find(&table->plt, offset);

	return entry ? 1 + table->functions.count + (entry - table->plt.items) : PP_NO_SYMBOL;
}

uint32_t pp_image_find(struct pp_image *image, uint64_t offset)
{
	const struct pp_symbol_table *table = &image->table;
	const struct op_function *functions = table->functions.items;

	if (table->runs && offset >= table->base) {
		uint64_t run = OP_MIN((offset - table->base) >> table->shift, table->runs - 1);
		uint32_t low = table->index[run], high = table->index[run + 1];

		while (low < high) {
			uint32_t middle = high - (high - low) / 2;

			if (functions[middle].offset <= offset)
				low = middle;
			else
				high = middle - 1;
		}
		if (offset - functions[low].offset < functions[low].size)
			return 1 + low;
	}
	return image->file.elf ? find_in_plt(image, offset) : PP_NO_SYMBOL;
}

static struct op_function function_numbered(const struct pp_image *image, uint32_t number)
{
	const struct pp_symbol_table *table = &image->table;

	if (number == PP_NO_SYMBOL) {
		bool has_address = image->info && !image->file.elf &&
				   image->info->role != OP_IMAGE_ANON;

		return (struct op_function){ .address = has_address ? image->info->start : 0,
					     .name = image->name };
	}
	if (number <= table->functions.count)
		return table->functions.items[number - 1];

	const struct op_symbol *entry = &table->plt.items[number - 1 - table->functions.count];

	return (struct op_function){ entry->offset, entry->size,
				     pp_image_address(image, entry->offset), entry->name, NULL };
}

struct pp_symbol *pp_image_symbol(struct pp_image *image, uint32_t number)
{
	struct pp_symbol_table *table = &image->table;

	if (number >= table->made.count) {
		size_t count = OP_MAX(number, table->functions.count) + 1;

		op_vector_reserve(&table->made, count);
		while (table->made.count < count)
			table->made.items[table->made.count++] = NULL;
	}
	if (!table->made.items[number]) {
		struct op_function function = function_numbered(image, number);
		struct pp_symbol symbol = { .image = image,
					    .name = function.name,
					    .unit = function.unit,
					    .offset = function.offset,
					    .size = function.size,
					    .address = function.address,
					    .number = number };

		table->made.items[number] = pp_arena_copy(&image->arena, &symbol, sizeof(symbol));
	}
	return table->made.items[number];
}

const char *pp_symbol_demangle(struct pp_symbol *symbol, enum pp_demangle style)
{
	struct pp_arena *arena = &symbol->image->arena;
	const char *name = symbol->name;

	if (symbol->shown)
		return symbol->shown;
	if (style != PP_DEMANGLE_NONE)
		name = pp_arena_adopt(arena, op_demangle(name, style == PP_DEMANGLE_SMART)) ?: name;
	if (name[op_printable_length(name)])
		name = pp_arena_adopt(arena, op_printable(name));
	return symbol->shown = name;
}

static const struct op_elf_section *section_of(const struct pp_symbol *symbol)
{
	const struct op_elf *elf = symbol->image->file.elf;

	if (!elf || symbol->number == PP_NO_SYMBOL)
		return NULL;
	if (!symbol->image->jit)
		return op_elf_code_at(elf, symbol->offset);
	op_vector_each(section, &elf->sections) {
		if (symbol->address - section->header.sh_addr < section->header.sh_size &&
		    (section->header.sh_flags & SHF_EXECINSTR))
			return section;
	}
	return NULL;
}

struct op_cursor pp_symbol_code(const struct pp_symbol *symbol)
{
	const struct op_elf_section *section = section_of(symbol);

	if (!section)
		return op_cursor_over(NULL, 0);

	struct op_cursor bytes = op_elf_bytes(symbol->image->file.elf, section);
	uint64_t at = symbol->address - section->header.sh_addr;

	if (at >= bytes.size || symbol->size > bytes.size - at)
		return op_cursor_over(NULL, 0);
	return op_cursor_over(bytes.start + at, symbol->size);
}

bool pp_symbol_file_address(const struct pp_symbol *symbol, uint64_t offset, uint64_t *ret)
{
	*ret = pp_symbol_address_of(symbol, offset);
	return symbol->image->file.elf && symbol->number != PP_NO_SYMBOL;
}

struct pp_location pp_symbol_locate(const struct pp_symbol *symbol, uint64_t offset)
{
	const struct op_lines *lines = &symbol->image->lines;
	struct pp_location location = { 0 };
	uint64_t address;

	if (!lines->read || !pp_symbol_file_address(symbol, offset, &address))
		return location;

	const struct op_line *row = op_lines_find(lines, address);
	uint64_t rest = symbol->size - 1 - (offset - symbol->offset);

	/* Only a symbol without any line data falls back on the symbol table. */
	if (!row && !op_lines_find_after(lines, address, rest))
		location.file = symbol->unit;
	if (row && !row->line)
		row = op_lines_find_after(lines, address, OP_MIN(rest, LOOK_AHEAD)) ?: row;
	return row ? (struct pp_location){ row->file, row->line } : location;
}
