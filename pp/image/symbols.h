/*
 * From offsets to symbols.  An image's symbols have numbers; number 0 stands for whatever lies in
 * no other, and is named after the image.
 */
#pragma once

#include "libutil/sort.h"
#include "pp/image/image.h"

#define PP_NO_SYMBOL 0
#define PP_MAX_NESTING (1 + OP_MAX_INLINED)

struct pp_location {
	const char *file; /* NULL if it is not known */
	uint32_t line;
};

struct pp_symbol {
	struct pp_image *image;
	const char *name; /* mangled */
	const char *shown; /* set by pp_symbol_demangle() */
	const char *unit; /* the source file that the symbol table gives, or NULL */
	uint64_t offset, size, address;
	struct pp_location location; /* set by pp_rows_describe() */
	uint32_t mark; /* zero at first, for the use of one format */
	uint32_t number;
	bool nameless; /* only its bounds are known, and it is called IMAGE+0xSTART */
	bool plain; /* `shown` is the same as `name` */
	bool inlined; /* and so has no place of its own */
};

/* Opens its files and reads its symbols, once. */
void pp_image_load(struct pp_image *image, struct pp_finder *finder);

/*
 * What to add to a key of a sample file, or to a value in `stacks`, to get an offset.  The last
 * two arguments come from the sample file's header, and matter only if `info` is NULL.
 */
uint64_t pp_image_bias(const struct pp_image *image, bool is_kernel, uint64_t anon_start);

/* The entry of a PLT at an offset.  After the extents, each byte of those has a number. */
bool pp_image_stub(struct pp_image *image, uint64_t offset, struct op_symbol *ret);

static inline uint32_t pp_table_find(const struct pp_symbol_table *table, uint64_t offset)
{
	const struct op_extent *extents = table->extents.items;

	if (table->runs && offset >= table->base) {
		uint64_t run = OP_MIN((offset - table->base) >> table->shift, table->runs - 1);
		uint32_t at = table->index[run], span = table->index[run + 1] - at;

		for (; span > 1; span /= 2)
			at += extents[at + (span + 1) / 2].offset <= offset ? (span + 1) / 2 : 0;
		at += extents[at + span].offset <= offset ? span : 0;
		if (offset - extents[at].offset < extents[at].size)
			return 1 + at;
	}
	return PP_NO_SYMBOL;
}

/* The number of the symbol at an offset.  Several threads may call this at once. */
static inline uint32_t pp_image_find(struct pp_image *image, uint64_t offset)
{
	uint32_t number = pp_table_find(&image->table, offset);
	struct op_symbol stub;

	if (number == PP_NO_SYMBOL && image->object && pp_image_stub(image, offset, &stub))
		return 1 + image->table.extents.count + (stub.offset - image->table.plt_start);
	return number;
}

/* The same object each time.  For one thread at a time in each image. */
struct pp_symbol *pp_image_symbol(struct pp_image *image, uint32_t number);

/*
 * Beyond OProfile's layouts, stripped code is split up and inlined calls show.  Give an image all
 * its offsets first, in order.  Then, for each in turn, the second call puts the function there in
 * ret[0], and what is inlined there after it, outermost first.  It returns their count.  One thread
 * works on each image.
 */
void pp_image_prepare(struct pp_image *image, const struct op_count *offsets, size_t count);
size_t pp_image_functions(struct pp_image *image, uint64_t offset, struct pp_symbol **ret,
			  size_t room);

/* Whether `name` is its mangled name, with or without a version such as @@GLIBC_2.14. */
bool pp_symbol_is_called(const struct pp_symbol *symbol, const char *name);

/* The address of an offset by the image's file or, without one, by the session. */
uint64_t pp_image_address(const struct pp_image *image, uint64_t offset);

/* The address to show for an offset in a symbol.  An image without symbols shows offsets. */
static inline uint64_t pp_symbol_address_of(const struct pp_symbol *symbol, uint64_t offset)
{
	if (symbol->number == PP_NO_SYMBOL && symbol->image->table.extents.count)
		return pp_image_address(symbol->image, offset);
	return symbol->address + (offset - symbol->offset);
}

/* Sets `shown`, once, and returns it.  It is printable.  The image's arena holds it. */
const char *pp_symbol_demangle(struct pp_symbol *symbol, enum pp_demangle style);
/* The symbol's machine code, or none if the file does not have it all. */
struct op_cursor pp_symbol_code(const struct pp_symbol *symbol);

/* The address that line tables and objdump know an offset by.  False if the file has no such code.
 */
bool pp_symbol_file_address(const struct pp_symbol *symbol, uint64_t offset, uint64_t *ret);
/* The source line at an offset, whose file address was given to op_lines_read(). */
struct pp_location pp_symbol_locate(const struct pp_symbol *symbol, uint64_t offset);
