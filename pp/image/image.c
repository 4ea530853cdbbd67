#include "pp/image/image.h"

#include <errno.h>

#include "pp/image/debuginfod.h"

static void add_path(struct op_strings *paths, char *path)
{
	if (path)
		op_vector_push(paths, path);
}

/* Opens the first of `paths` that is the image's build, and empties the list. */
static bool open_first(struct pp_image *image, struct op_strings *paths)
{
	struct op_build build = { .id = image->info->build_id };

	for (size_t i = 0; i < paths->count && !image->object; i++)
		op_error_free(op_object_open_build(paths->items[i], build, OP_OBJECT_MAP,
						   &image->object));
	op_strings_deinit(paths);
	return image->object;
}

static void add_places(const struct op_search *public, enum op_search_step step, const char *name,
		       struct op_strings *paths)
{
	const struct pp_search *search = op_container_of(public, struct pp_search, public);
	struct pp_finder *finder = search->finder;

	if (step == OP_SEARCH_BUILD_ID_PATH)
		pp_find_everywhere(finder, name, paths);
	else if (step == OP_SEARCH_LINK)
		add_path(paths, pp_find(finder, name, NULL));
	else if (step == OP_SEARCH_ANYWHERE && search->by_content)
		pp_find_in_image_paths(finder, name, paths);
	else if (step == OP_SEARCH_SERVERS && finder->debuginfod)
		add_path(paths, pp_debuginfod_fetch(name, true));
}

/* A debug file alone still gives names and lines, so it is the last resort. */
static bool search_by_build_id(struct pp_image *image, struct pp_finder *finder)
{
	const char *id = image->info->build_id;
	op_auto(free) char *installed = op_build_id_path(id, "");
	struct op_strings paths = { 0 };

	pp_find_namesakes(finder, image->info->name, &paths);
	pp_find_everywhere(finder, installed, &paths);
	if (open_first(image, &paths))
		return true;
	pp_find_in_image_paths(finder, id, &paths);
	if (open_first(image, &paths))
		return true;
	add_path(&paths, finder->debuginfod ? pp_debuginfod_fetch(id, false) : NULL);
	if (!open_first(image, &paths))
		image->object = op_debug_file_open(id, &image->search.public);
	return image->object;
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

	struct op_build build = { info->build_id, info->variant, info->mtime };
	struct op_error *err = op_object_open_build(path, build, OP_OBJECT_MAP_ANY, &image->object);

	if (!err || err->code != ESTALE)
		return err;
	op_error_free(err);
	return op_error_remedy(
		op_error_new("%s has changed since it was profiled, so it is not used", path),
		info->build_id ? "give --image-path a directory that holds the build with id %s, "
				 "or try --debuginfod" :
				 "put the old file back, with its modification time%s",
		info->build_id ?: "");
}

static void locate_recorded(struct pp_image *image, struct pp_finder *finder)
{
	struct op_error *err = image->info->file ? open_recorded(image, finder) : NULL;

	if (!image->object && image->info->build_id && search_by_build_id(image, finder))
		op_error_free(op_take(err));
	image->problem = err;
	image->path = op_strdup(image->object ? image->object->path : NULL);
}

void pp_image_locate(struct pp_image *image, struct pp_finder *finder)
{
	image->search = (struct pp_search){ { .places = add_places }, finder, image->info };
	if (image->located || image->fileless)
		return;
	image->located = true;
	if (image->info)
		locate_recorded(image, finder);
	else
		image->path = pp_find(finder, image->name, &image->ambiguous);
}

/* Nothing but the time tells whether a file is the one that OProfile profiled. */
static struct op_error *open_unrecorded(struct pp_image *image)
{
	if (!image->path)
		return not_found(image->name, image->ambiguous);
	op_try(op_object_open(image->path, OP_OBJECT_MAP_ANY, &image->object));
	if (image->recorded_mtime &&
	    image->recorded_mtime != (uint64_t)image->object->status.st_mtime && !image->jit)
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
	if (!image->object)
		return;
	image->search.public.path = image->info ? pp_finder_strip(finder, image->path) :
						  image->name;
	op_object_find_debug(image->object, &image->search.public);
}

void pp_image_deinit(struct pp_image *image)
{
	op_lines_deinit(&image->lines);
	op_lines_deinit(&image->inlined);
	op_extents_deinit(&image->table.extents);
	op_vector_deinit(&image->table.kept_names);
	op_listing_deinit(&image->table.live);
	op_symtab_deinit(&image->table.kept_bounds);
	op_intmap_deinit(&image->table.stubs);
	op_keymap_deinit(&image->table.inlined);
	free(image->table.made);
	free(image->table.index);
	op_object_close(image->object);
	op_error_free(image->absence);
	op_error_free(image->problem);
	op_vector_deinit(&image->kept);
	free(image->path);
	op_arena_deinit(&image->arena);
}

const char *pp_image_shown(const struct pp_image *image)
{
	return image->path && !image->info ? image->path : image->name;
}

const struct op_object *pp_image_dwarf(const struct pp_image *image)
{
	const struct op_object *object = image->object;

	if (!object || object->debug)
		return object ? object->debug : NULL;
	return op_object_has_debug_data(object) ? object : NULL;
}
