#include "libop/session/images.h"

#include <errno.h>

#include "libop/limits.h"
#include "libop/session/lines.h"
#include "libutil/fields.h"
#include "libutil/file.h"

static const char *const role_names[OP_IMAGE_ROLES] = {
	"user", "kernel", "module", "xen", "anon", "unknown-user", "unknown-kernel", "task",
};

struct op_name_part op_session_image_part(const struct op_session_image *image, bool kernel_mode)
{
	const struct op_image_info *info = &image->info;
	const char *stored = image->stored;
	const char *range = info->role == OP_IMAGE_ANON ? strrchr(stored, '(') : NULL;

	return (struct op_name_part){
		.name = op_strndup(stored,
				   range > stored ? (size_t)(range - stored - 1) : OP_MAX_NAME),
		.kern = kernel_mode && !strchr(info->name, '/') && *stored &&
			!strchr(stored + 1, '/'),
		.anon = info->role == OP_IMAGE_ANON,
		.tgid = info->tgid,
		.start = info->start,
		.end = info->end,
	};
}

void op_session_image_format(const struct op_image_info *info, const char *stored, bool first,
			     struct op_buffer *text)
{
	if (first)
		op_session_heading(OP_IMAGES_FILE, text);
	op_fields_write(text, "ssssssuixx", stored, role_names[info->role], info->name,
			info->build_id, info->variant, info->file, info->mtime, info->tgid,
			info->start, info->end);
}

void op_session_symbol_format(unsigned image, const struct op_symbol *symbol, bool first,
			      struct op_buffer *text)
{
	op_auto(free) char *name = op_strndup(symbol->name, OP_MAX_NAME);

	if (first)
		op_session_heading(OP_SYMBOLS_FILE, text);
	op_fields_write(text, "ixxs", image, symbol->offset, symbol->size, name);
}

static bool parse_image(void *context, char *line)
{
	struct op_session_images *images = context;
	struct op_image_info info = { 0 };
	char *stored, *role_name, *name, *build_id, *variant, *file;

	if (!op_fields_read(&line, "ssssssuixx", &stored, &role_name, &name, &build_id, &variant,
			    &file, &info.mtime, &info.tgid, &info.start, &info.end))
		return false;

	int role = op_session_word(role_name, role_names, OP_IMAGE_ROLES);

	/* Build ids go into paths and addresses. */
	if (role < 0 || build_id[strspn(build_id, "0123456789abcdef")])
		return false;
	info.role = role;
	info.name = name;
	info.build_id = *build_id ? build_id : NULL;
	info.variant = *variant ? variant : NULL;
	info.file = *file ? file : NULL;

	size_t names = images->by_stored.count;
	struct op_keymap_entry *entry =
		op_keymap_insert(&images->by_stored, stored, strlen(stored));

	if (images->by_stored.count > names)
		entry->number = images->count;
	op_vector_push(images, (struct op_session_image){ info, stored, .first = entry->number });
	if (role == OP_IMAGE_UNKNOWN_USER && !images->unknown_user)
		images->unknown_user = images->count;
	return true;
}

struct op_error *op_session_images_parse(char *text, struct op_session_images *images)
{
	struct op_error *err =
		op_session_lines(OP_IMAGES_FILE, text, &images->images_bytes, parse_image, images);

	op_vector_push(&images->texts, text);
	if (err)
		op_session_images_deinit(images);
	return err;
}

struct symbol_reading {
	struct op_session_images *images;
	struct op_intmap grown; /* the numbers of the images that have new symbols */
};

static bool parse_symbol(void *context, char *line)
{
	struct symbol_reading *reading = context;
	struct op_session_images *images = reading->images;
	uint64_t offset, size;
	unsigned image;
	char *name;

	if (!op_fields_read(&line, "ixxs", &image, &offset, &size, &name))
		return false;
	/* A daemon may have added images since they were read. */
	if (image >= images->count) {
		images->has_gaps = true;
	} else if (size) {
		image = images->items[image].first;
		op_symtab_add(&images->items[image].symbols, offset, size, name);
		op_intmap_insert(&reading->grown, image);
	}
	return true;
}

/* A name, even one that came later, outranks the bounds of a function that had none. */
static void sort_symbols(struct op_symtab *table)
{
	op_auto(vector) OP_VECTOR(struct op_symbol) bounds = { 0 };
	size_t count = table->count, named = 0;

	for (size_t i = 0; i < count; i++) {
		if (op_name_is_bounds(table->items[i].name))
			op_vector_push(&bounds, table->items[i]);
		else
			table->items[named++] = table->items[i];
	}
	table->count = named;
	op_symtab_sort(table, 0);
	count = table->count;
	op_vector_each(symbol, &bounds) {
		if (!op_symtab_find(table, symbol->offset))
			table->items[count++] = *symbol;
	}
	if (count > table->count) {
		table->count = count;
		op_symtab_sort(table, 0);
	}
}

struct op_error *op_session_symbols_parse(char *text, struct op_session_images *images)
{
	struct symbol_reading reading = { .images = images };
	struct op_error *err = op_session_lines(OP_SYMBOLS_FILE, text, &images->symbols_bytes,
						parse_symbol, &reading);

	op_intmap_each(slot, &reading.grown)
		sort_symbols(&images->items[slot->key].symbols);
	op_intmap_deinit(&reading.grown);
	return err;
}

/* What follows the `known` bytes of a file, below a heading.  `skipped` is what that text lacks. */
static struct op_error *read_more(int dir, const char *name, size_t known, struct op_buffer *text,
				  size_t *skipped)
{
	op_auto(fd) int fd = -1;
	size_t size = 0;

	op_try(op_session_file_open(dir, name, &size, &fd));
	if (size <= known)
		return NULL;
	if (known)
		op_session_heading(name, text);
	*skipped = known - text->size;
	return op_read_part(fd, name, known, size - known, text);
}

struct op_error *op_session_images_read(int dir, struct op_session_images *images)
{
	op_auto(buffer) struct op_buffer text = { 0 };
	size_t skipped = 0;

	if (images->has_gaps)
		op_session_images_deinit(images);
	op_try(read_more(dir, OP_IMAGES_FILE, images->images_bytes, &text, &skipped));
	if (text.size) {
		op_try(op_session_images_parse(op_buffer_take(&text), images));
		images->images_bytes += skipped;
	}
	return NULL;
}

struct op_error *op_session_symbols_read(int dir, struct op_session_images *images)
{
	op_auto(buffer) struct op_buffer text = { 0 };
	size_t skipped = 0;

	op_try(read_more(dir, OP_SYMBOLS_FILE, images->symbols_bytes, &text, &skipped));
	if (text.size) {
		op_try(op_session_symbols_parse(text.data, images));
		images->symbols_bytes += skipped;
	}
	if (images->symbols_bytes >= images->promised_symbols_bytes)
		return NULL;

	struct op_error *err = op_error_new("the file " OP_SYMBOLS_FILE " is missing or cut short");

	err->code = ENODATA;
	return err;
}

void op_session_images_deinit(struct op_session_images *images)
{
	op_vector_each(image, images)
		op_symtab_deinit(&image->symbols);
	op_keymap_deinit(&images->by_stored);
	free(images->items);
	op_strings_deinit(&images->texts);
	*images = (struct op_session_images){ 0 };
}
