/* opd-symbols: reads the names of functions for daemon/store/lookup.h, without privileges. */
#include <sys/resource.h>

#include "daemon/helper/inside.h"
#include "daemon/store/lookup.h"
#include "libop/object/find.h"
#include "libop/object/symbols.h"
#include "libutil/sort.h"

#define MOST_FILES 128
#define MOST_DATA_BYTES (768 << 20)
/* Past this much, the files that have waited longest are closed. */
#define KEPT_PAGES 16384

struct file {
	uint64_t number;
	struct op_object *object; /* NULL if it is no object, or another build */
};

/* The one that was used last comes last. */
static OP_VECTOR(struct file *) files;

static struct file *take_file(size_t index)
{
	struct file *file = files.items[index];

	memmove(files.items + index, files.items + index + 1,
		(--files.count - index) * sizeof(void *));
	return file;
}

static struct file *find_file(uint64_t number)
{
	for (size_t i = 0; i < files.count; i++) {
		if (files.items[i]->number == number)
			return take_file(i);
	}
	return NULL;
}

static void close_file(struct file *file)
{
	if (!file)
		return;
	op_cleanup_object(&file->object);
	free(file);
}

static void make_room(void)
{
	size_t pages = 0, kept = 0;

	for (; kept < OP_MIN(files.count, MOST_FILES) && pages < KEPT_PAGES; kept++) {
		const struct op_object *object = files.items[files.count - 1 - kept]->object;

		for (; object; object = object->debug)
			pages += object->bytes->pages.count;
	}
	while (files.count > kept)
		close_file(take_file(0));
}

static struct file *open_file(uint64_t number, int fd, struct op_build build, const char *path)
{
	struct file *file = op_new(struct file);
	op_auto(object) struct op_object *object = NULL;
	op_auto(error) struct op_error *err = op_object_from_fd(fd, OP_OBJECT_READ, &object);

	file->number = number;
	if (err)
		return file;
	object->path = op_strdup(path);
	if (op_object_is_build(object, build)) {
		op_object_find_debug(object, NULL);
		file->object = op_take(object);
	}
	return file;
}

static const char *text_in(struct op_cursor *body)
{
	const char *text = op_cursor_string(body);

	return *text ? text : NULL;
}

static void name_offsets(struct op_object *object, struct op_cursor *body, struct op_buffer *out)
{
	op_auto(vector) OP_VECTOR(struct op_count) offsets = { 0 };
	struct op_symbol symbol = { 0 };

	while (op_cursor_left(body))
		op_vector_push(&offsets, (struct op_count){ op_cursor_uleb(body), 1 });
	offsets.count = op_merge_counts(offsets.items, offsets.count);
	op_vector_each(offset, &offsets) {
		if (offset->key - symbol.offset < symbol.size)
			continue;
		if (!op_object_function(object, offset->key, &symbol)) {
			symbol.size = 0;
			continue;
		}

		size_t begun = opd_message_begin(out, OPD_LOOKUP_SYMBOL);

		op_buffer_uleb(out, symbol.offset);
		op_buffer_uleb(out, symbol.size);
		op_buffer_string(out, symbol.name, OP_MAX_NAME);
		opd_message_end(out, begun);
	}
}

static struct op_error *answer(void *context, unsigned type, struct op_cursor *body)
{
	uint64_t number = op_cursor_uleb(body);
	struct file *file = find_file(number);

	if (type == OPD_LOOKUP_FORGET) {
		close_file(file);
		return NULL;
	}

	op_auto(fd) int fd = opd_helper_receive_fd();
	struct op_build build = { .mtime = op_cursor_uleb(body) };

	build.id = text_in(body);
	build.variant = text_in(body);

	const char *path = text_in(body);

	file = file ?: open_file(number, fd, build, path);
	if (file->object)
		name_offsets(file->object, body, context);
	op_vector_push(&files, file);
	make_room();
	opd_message_add(context, OPD_LOOKUP_DONE, NULL, 0);
	return NULL;
}

static struct op_error *serve(void)
{
	op_auto(buffer) struct op_buffer in = { 0 };
	op_auto(buffer) struct op_buffer out = { 0 };

	op_try(opd_helper_drop_root());
#ifndef __SANITIZE_ADDRESS__
	setrlimit(RLIMIT_DATA, &(struct rlimit){ MOST_DATA_BYTES, MOST_DATA_BYTES });
#endif
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	while (opd_helper_tell(&out) && opd_message_read(STDIN_FILENO, &in))
		op_try(opd_message_split(&in, answer, &out));
	return NULL;
}

int main(void)
{
	return opd_helper_exit(serve());
}
