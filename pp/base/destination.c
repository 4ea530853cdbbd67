#include "pp/base/destination.h"

#include <errno.h>

#include "libutil/text.h"

static bool same_file(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

struct op_error *pp_destination_open(const char *path, struct pp_destination *ret)
{
	struct stat own, root;

	op_try(op_make_directories(path, 0777));

	op_auto(fd) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &own) < 0)
		return op_error_errno("cannot open the output directory %s", path);
	if (!stat("/", &root) && same_file(&own, &root))
		return op_error_new(
			"the output directory cannot be /, where it would replace the originals");
	*ret = (struct pp_destination){ path, op_take_fd(&fd), NULL, -1, 0777 };
	return NULL;
}

void pp_destination_rest(struct pp_destination *destination)
{
	free(op_take(destination->last_path));
	op_cleanup_fd(&destination->last);
}

void pp_destination_deinit(struct pp_destination *destination)
{
	pp_destination_rest(destination);
	op_cleanup_fd(&destination->root);
}

char *pp_confine(const char *path)
{
	op_auto(free) char *copy = op_strdup(path);
	struct op_buffer inside = { 0 };

	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		if (!strcmp(name, "..")) {
			const char *slash = strrchr(op_buffer_text(&inside), '/');

			op_buffer_truncate(&inside, slash ? slash - inside.data : 0);
		} else if (*name && strcmp(name, ".") != 0) {
			op_buffer_printf(&inside, "%s%s", inside.size ? "/" : "", name);
		}
	}
	return op_buffer_take(&inside);
}

static bool enter(struct pp_destination *destination, const char *path, size_t length)
{
	const char *last = destination->last_path;

	if (last && destination->last >= 0 && !strncmp(last, path, length) && !last[length])
		return true;
	pp_destination_rest(destination);
	destination->last_path = op_strndup(path, length);
	destination->last = op_open_beneath(destination->root, destination->last_path,
					    destination->directory_mode);
	return destination->last >= 0;
}

struct op_error *pp_destination_create(struct pp_destination *destination, const char *path,
				       const struct stat *source, mode_t mode, int *ret)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	const char *name = op_basename(path);
	struct stat old;

	if (!enter(destination, path, name - path))
		return op_error_errno("cannot make the directory for %s/%s", destination->path,
				      path);
	*ret = openat(destination->last, name, flags, mode);
	if (*ret < 0 && errno == EEXIST) {
		if (!fstatat(destination->last, name, &old, AT_SYMLINK_NOFOLLOW) &&
		    same_file(&old, source))
			return op_error_remedy(
				op_error_errno("will not replace %s/%s with its own copy",
					       destination->path, path),
				"choose another output directory");
		if (!unlinkat(destination->last, name, 0))
			*ret = openat(destination->last, name, flags, mode);
	}
	return *ret < 0 ? op_error_errno("cannot write %s/%s", destination->path, path) : NULL;
}
