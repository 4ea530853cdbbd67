#include "pp/image/image.h"

#include <libdeflate.h>

#include "libutil/file.h"
#include "libutil/text.h"
#include "pp/image/debuginfod.h"

static void close_object(struct pp_object *object)
{
	op_elf_close(object->elf);
	free(object->path);
	*object = (struct pp_object){ 0 };
}

static struct op_error *open_object(const char *path, struct pp_object *object)
{
	op_auto(fd) int fd = -1;
	struct stat st;

	op_try(op_open_regular(AT_FDCWD, path, &st, &fd));

	struct op_error *err = op_elf_map(fd, &object->elf);

	if (err)
		return op_error_context(err, "%s", path);
	object->path = op_strdup(path);
	object->status = st;
	return NULL;
}

static bool has_build_id(const struct pp_object *object, const char *build_id)
{
	return object->elf->build_id && !strcmp(object->elf->build_id, build_id);
}

static bool has_debug_data(const struct op_elf *elf)
{
	op_vector_each(section, &elf->sections) {
		if (op_after(section->name, ".debug") || op_after(section->name, ".zdebug"))
			return true;
	}
	return false;
}

/* Opens the first of `paths` that has the build id, and empties the list. */
static bool open_by_build_id(struct op_strings *paths, const char *build_id, bool for_debug_data,
			     struct pp_object *object)
{
	op_vector_each(path, paths) {
		op_auto(error) struct op_error *err = open_object(*path, object);

		if (!err && has_build_id(object, build_id) &&
		    (!for_debug_data || has_debug_data(object->elf)))
			break;
		close_object(object);
	}
	op_strings_deinit(paths);
	return object->elf;
}

static bool fetch(const struct pp_finder *finder, const char *build_id, bool debug_file,
		  struct pp_object *object)
{
	char *path = finder->debuginfod ? pp_debuginfod_fetch(build_id, debug_file) : NULL;
	struct op_strings paths = { 0 };

	if (path)
		op_vector_push(&paths, path);
	return open_by_build_id(&paths, build_id, false, object);
}

/* A debug file alone still gives names and lines, so it is the last resort. */
static bool search_by_build_id(struct pp_image *image, struct pp_finder *finder)
{
	const char *id = image->info->build_id;
	struct op_strings paths = { 0 };

	pp_find_namesakes(finder, image->info->name, &paths);
	pp_find_in_debug_directories(finder, id, "", &paths);
	if (open_by_build_id(&paths, id, false, &image->file))
		return true;
	pp_find_in_image_paths(finder, id, &paths);
	if (open_by_build_id(&paths, id, false, &image->file) ||
	    fetch(finder, id, false, &image->file))
		return true;
	pp_find_in_debug_directories(finder, id, ".debug", &paths);
	return open_by_build_id(&paths, id, false, &image->file) ||
	       fetch(finder, id, true, &image->file);
}

static struct op_error *not_found(const char *name, bool ambiguous)
{
	if (ambiguous)
		return op_error_new("several files in the image path could be %s, so none is used",
				    name);
	return op_error_new("%s could not be found, so its symbols are missing; try --image-path",
			    name);
}

/* Opens the file that the session names, if it still is what ran. */
static struct op_error *open_recorded(struct pp_image *image, struct pp_finder *finder)
{
	const struct op_image_info *info = image->info;
	op_auto(free) char *path = info->build_id ? pp_find_in_place(finder, info->file) :
						    pp_find(finder, info->file, &image->ambiguous);

	if (!path)
		return not_found(info->file, image->ambiguous);
	op_try(open_object(path, &image->file));
	if (info->build_id ? has_build_id(&image->file, info->build_id) :
			     op_image_is_unchanged(info, &image->file.status))
		return NULL;
	close_object(&image->file);
	return op_error_remedy(
		op_error_new("%s has changed since it was profiled, so its symbols are not shown",
			     path),
		info->build_id ? "give --image-path a directory that holds the build with id %s, "
				 "or try --debuginfod" :
				 "put the old file back, with its modification time%s",
		info->build_id ?: "");
}

static void locate_recorded(struct pp_image *image, struct pp_finder *finder)
{
	struct op_error *err = image->info->file ? open_recorded(image, finder) : NULL;

	if (!image->file.elf && image->info->build_id && search_by_build_id(image, finder))
		op_error_free(op_take(err));
	image->problem = err;
	image->path = op_strdup(image->file.path);
}

void pp_image_locate(struct pp_image *image, struct pp_finder *finder)
{
	if (image->located || image->fileless)
		return;
	image->located = true;
	if (image->info)
		locate_recorded(image, finder);
	else
		image->path = pp_find(finder, image->name, &image->ambiguous);
}

const char *pp_image_debug_link(const struct pp_image *image, uint32_t *crc)
{
	const struct op_elf *elf = image->file.elf;
	struct op_cursor link = op_elf_bytes(elf, op_elf_section(elf, ".gnu_debuglink"));
	const char *name = op_cursor_string(&link);

	op_cursor_seek(&link, (link.position + 3) & ~(size_t)3);
	*crc = op_cursor_u32(&link);
	return link.failed || !*name ? NULL : op_basename(name);
}

static uint32_t checksum(const struct op_elf *elf)
{
	size_t size = 0;
	const char *bytes = elf_rawfile(elf->handle, &size);

	return libdeflate_crc32(0, bytes, size);
}

static bool open_debug_link(struct pp_image *image, struct pp_finder *finder)
{
	const char *name = image->info ? pp_finder_strip(finder, image->path) : image->name;
	static const char *const places[][2] = { { "", ".debug/" },
						 { OP_DEBUG_DIR, "" },
						 { "", "" } };
	int directory = (int)(op_basename(name) - name);
	uint32_t crc;
	const char *link = pp_image_debug_link(image, &crc);

	for (size_t i = 0; link && i < OP_COUNT(places); i++) {
		op_auto(free) char *place =
			op_format("%s%.*s%s%s", places[i][0], directory, name, places[i][1], link);
		op_auto(free) char *path = pp_find(finder, place, NULL);

		if (path)
			op_error_free(open_object(path, &image->debug));
		if (image->debug.elf && checksum(image->debug.elf) == crc)
			return true;
		close_object(&image->debug);
	}
	return false;
}

static void open_debug_file(struct pp_image *image, struct pp_finder *finder)
{
	const char *id = image->file.elf->build_id;
	struct op_strings paths = { 0 };

	if (id)
		pp_find_in_debug_directories(finder, id, ".debug", &paths);
	if (open_by_build_id(&paths, id, false, &image->debug) || open_debug_link(image, finder) ||
	    !id)
		return;
	if (image->info)
		pp_find_in_image_paths(finder, id, &paths);
	if (!open_by_build_id(&paths, id, true, &image->debug))
		fetch(finder, id, true, &image->debug);
}

/* Nothing but the time tells whether a file is the one that OProfile profiled. */
static struct op_error *open_unrecorded(struct pp_image *image)
{
	if (!image->path)
		return not_found(image->name, image->ambiguous);
	op_try(open_object(image->path, &image->file));
	if (image->recorded_mtime &&
	    image->recorded_mtime != (uint64_t)image->file.status.st_mtime && !image->jit)
		return op_error_new(
			"%s was modified after it was profiled, so its symbols may be wrong",
			image->path);
	return NULL;
}

void pp_image_open(struct pp_image *image, struct pp_finder *finder)
{
	pp_image_locate(image, finder);
	if (!image->info && !image->fileless)
		image->problem = open_unrecorded(image);
	if (image->file.elf && !has_debug_data(image->file.elf))
		open_debug_file(image, finder);
}

void pp_image_deinit(struct pp_image *image)
{
	op_lines_deinit(&image->lines);
	op_extents_deinit(&image->table.extents);
	op_vector_deinit(&image->table.kept_names);
	op_symtab_deinit(&image->table.live);
	op_symtab_deinit(&image->table.plt);
	op_vector_deinit(&image->table.made);
	free(image->table.index);
	close_object(&image->file);
	close_object(&image->debug);
	op_error_free(image->problem);
	op_vector_deinit(&image->kept);
	free(image->path);
	pp_arena_deinit(&image->arena);
}

const char *pp_image_shown(const struct pp_image *image)
{
	return image->path && !image->info ? image->path : image->name;
}

const struct op_elf *pp_image_dwarf(const struct pp_image *image)
{
	if (image->debug.elf)
		return image->debug.elf;
	return image->file.elf && has_debug_data(image->file.elf) ? image->file.elf : NULL;
}
