#include "libop/symbol/functions.h"

#include "libop/symbol/sort.h"

/* Past the end of any file, but far from making an offset plus a size wrap. */
#define ENDLESS (UINT64_C(1) << 48)

/* One symbol table, with the image's section for each of its own that holds code. */
struct table {
	Elf_Data *symbols;
	size_t count;
	bool is_64, is_relocatable, has_thumb_bit;
	struct op_cursor names;
	const struct op_elf *file;
	const struct op_elf_section **code;
};

/* Candidates are sorted as offsets, each with this: where its symbol is to be found again. */
union origin {
	uint64_t packed;
	struct {
		uint32_t index : 31;
		uint32_t table : 1;
		uint32_t unit_name; /* in the string table, or 0 */
	};
};

struct reader {
	struct table tables[2];
	OP_VECTOR(struct op_count) candidates;
};

static const struct op_elf_section *section_of_type(const struct op_elf *elf, unsigned type)
{
	op_vector_each(section, &elf->sections) {
		if (section->header.sh_type == type)
			return section;
	}
	return NULL;
}

/* A module's sections all start at 0, and offsets are kept for its .text alone. */
static bool holds_code(const struct op_elf_section *section)
{
	return (section->header.sh_flags & SHF_EXECINSTR) &&
	       (section->header.sh_addr || !strcmp(section->name, ".text"));
}

static bool open_table(struct table *table, const struct op_elf *image, const struct op_elf *file,
		       unsigned type)
{
	const struct op_elf_section *section = file ? section_of_type(file, type) : NULL;

	if (!section || section->header.sh_link >= file->sections.count)
		return false;
	table->symbols = elf_getdata(section->handle, NULL);
	table->names = op_elf_bytes(file, &file->sections.items[section->header.sh_link]);
	if (!table->symbols || table->symbols->d_type != ELF_T_SYM || !table->names.size ||
	    table->names.start[table->names.size - 1])
		return false;
	table->is_64 = op_elf_word_size(file) == 8;
	table->is_relocatable = file->header.e_type == ET_REL;
	table->has_thumb_bit = file->header.e_machine == EM_ARM;
	table->count =
		table->symbols->d_size / (table->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	table->file = file;
	table->code = op_realloc(table->code, file->sections.count, sizeof(*table->code));
	for (size_t i = 0; i < file->sections.count; i++) {
		const struct op_elf_section *own = &file->sections.items[i];

		if (!holds_code(own))
			table->code[i] = NULL;
		else
			table->code[i] = file == image ? own : op_elf_section(image, own->name);
	}
	return true;
}

static inline GElf_Sym symbol_at(const struct table *table, size_t index)
{
	GElf_Sym symbol = { 0 };

	if (table->is_64)
		memcpy(&symbol, (const char *)table->symbols->d_buf + index * sizeof(symbol),
		       sizeof(symbol));
	else
		gelf_getsym(table->symbols, (int)index, &symbol);
	return symbol;
}

static const char *name_at(const struct table *table, size_t at)
{
	return at < table->names.size ? (const char *)table->names.start + at : "";
}

/* Local labels, Arm's mapping symbols, and an old compiler's mark. */
static bool is_label(const char *name)
{
	if (name[0] == '$')
		return name[1] && strchr("atdx", name[1]) && (!name[2] || name[2] == '.');
	if (name[0] == '.')
		return name[1] == 'L';
	return name[0] == 'g' && !strcmp(name, "gcc2_compiled.");
}

static void collect(struct reader *reader, unsigned which)
{
	const struct table *table = &reader->tables[which];
	union origin origin = { .table = which };

	op_vector_reserve(&reader->candidates, reader->candidates.count + table->count);
	for (size_t i = 1; i < table->count; i++) {
		GElf_Sym symbol = symbol_at(table, i);
		unsigned type = GELF_ST_TYPE(symbol.st_info);

		if (type == STT_FILE)
			origin.unit_name = symbol.st_name;
		if (type == STT_SECTION || symbol.st_shndx >= table->file->sections.count ||
		    !table->code[symbol.st_shndx] || is_label(name_at(table, symbol.st_name)))
			continue;

		uint64_t offset = table->code[symbol.st_shndx]->header.sh_offset + symbol.st_value;

		if (!table->is_relocatable)
			offset -= table->file->sections.items[symbol.st_shndx].header.sh_addr;
		if (table->has_thumb_bit && type == STT_FUNC)
			offset &= ~UINT64_C(1);
		origin.index = i;
		if (offset < ENDLESS)
			op_vector_push(&reader->candidates,
				       (struct op_count){ offset, origin.packed });
	}
}

/* Of the symbols at one place, the first with the highest merit is kept. */
static unsigned merit(const struct reader *reader, const struct op_count *candidate)
{
	union origin origin = { candidate->count };
	const struct table *table = &reader->tables[origin.table];
	GElf_Sym symbol = symbol_at(table, origin.index);
	const char *name = name_at(table, symbol.st_name);
	unsigned binding = GELF_ST_BIND(symbol.st_info);

	return (*name != '\0') << 3 | (binding != STB_LOCAL) << 2 | (*name != '_') << 1 |
	       (binding != STB_WEAK);
}

static const char *made_up_name(struct op_functions *functions, const char *section)
{
	op_auto(free) char *name = op_format("anonymous symbol from section %s", section);

	return op_keymap_insert(&functions->made_up_names, name, strlen(name))->key;
}

/* Adds a candidate with its ELF size, and returns its section. */
static const struct op_elf_section *keep(const struct reader *reader,
					 const struct op_count *candidate,
					 struct op_functions *functions)
{
	union origin origin = { candidate->count };
	const struct table *table = &reader->tables[origin.table];
	GElf_Sym symbol = symbol_at(table, origin.index);
	const struct op_elf_section *section = table->code[symbol.st_shndx];
	const char *name = name_at(table, symbol.st_name);
	bool has_unit = origin.unit_name && GELF_ST_BIND(symbol.st_info) == STB_LOCAL;

	functions->items[functions->count++] = (struct op_function){
		.offset = candidate->key,
		.size = OP_MIN(symbol.st_size, ENDLESS),
		.address = candidate->key - section->header.sh_offset + section->header.sh_addr,
		.name = *name ? name : made_up_name(functions, section->name),
		.unit = has_unit ? name_at(table, origin.unit_name) : NULL,
	};
	return section;
}

static void choose(const struct reader *reader, bool keep_sizes, struct op_functions *functions)
{
	const struct op_count *next = reader->candidates.items;
	const struct op_count *end = next + reader->candidates.count;
	const struct op_elf_section *last_section = NULL;

	op_vector_reserve(functions, reader->candidates.count);
	while (next < end) {
		const struct op_count *best = next++;

		for (; next < end && next->key == best->key; next++) {
			if (merit(reader, next) > merit(reader, best))
				best = next;
		}

		const struct op_elf_section *section = keep(reader, best, functions);

		if (last_section) {
			struct op_function *last = &functions->items[functions->count - 2];
			uint64_t limit = best->key;

			if (section != last_section)
				limit = OP_MIN(limit, last_section->header.sh_offset +
							      last_section->header.sh_size);

			uint64_t room = limit > last->offset ? limit - last->offset : 0;

			last->size = keep_sizes ? OP_MIN(last->size, room) : room;
		}
		last_section = section;
	}
	if (!keep_sizes)
		functions->items[functions->count - 1].size = ENDLESS;
}

void op_functions_read(const struct op_elf *elf, const struct op_elf *debug,
		       struct op_functions *functions)
{
	struct reader reader = { 0 };

	if (open_table(&reader.tables[0], elf, elf, SHT_SYMTAB))
		collect(&reader, 0);
	if (open_table(&reader.tables[1], elf, debug, SHT_SYMTAB))
		collect(&reader, 1);

	bool dynamic = !reader.candidates.count;

	if (dynamic && open_table(&reader.tables[0], elf, elf, SHT_DYNSYM))
		collect(&reader, 0);
	if (reader.candidates.count) {
		op_sort_counts(reader.candidates.items, reader.candidates.count);
		choose(&reader, dynamic, functions);
	}
	op_vector_deinit(&reader.candidates);
	free(reader.tables[0].code);
	free(reader.tables[1].code);
}

void op_functions_deinit(struct op_functions *functions)
{
	op_keymap_deinit(&functions->made_up_names);
	op_vector_deinit(functions);
}
