#include "libutil/file.h"

#include <errno.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "libutil/text.h"

#define DONT_SYNC 0x4000 /* AT_STATX_DONT_SYNC, which not every libc has */
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct op_error *op_open_regular(int dir, const char *path, struct stat *st, int *ret)
{
	struct stat own;

	st = st ?: &own;
	/* Opening a device can have effects, so look first; then check what was opened. */
	if (fstatat(dir, path, st, 0) < 0)
		return op_error_errno("cannot open %s", path);
	if (S_ISREG(st->st_mode)) {
		op_auto(fd) int fd =
			openat(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

		if (fd < 0 || fstat(fd, st) < 0)
			return op_error_errno("cannot open %s", path);
		if (S_ISREG(st->st_mode)) {
			*ret = op_take_fd(&fd);
			return NULL;
		}
	}
	return op_error_new("cannot open %s: it is not a regular file", path);
}

static struct op_error *too_large(const char *name, size_t limit)
{
	struct op_error *err =
		op_error_new("%s is larger than the limit of %zu bytes", name, limit);

	err->code = EFBIG;
	return err;
}

bool op_same_stamp(const struct stat *a, const struct stat *b)
{
	return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
	       a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool op_is_intact(int fd, const struct stat *was)
{
	struct stat now;

	/* Linux has had the flag since 4.11. */
	return (!fstatat(fd, "", &now, AT_EMPTY_PATH | DONT_SYNC) || !fstat(fd, &now)) &&
	       op_same_stamp(&now, was);
}

struct op_error *op_read_fd(int fd, const char *name, size_t limit, struct op_buffer *buffer)
{
	size_t start = buffer->size, want = 4096, known = 0;
	struct stat st;

	if (!fstat(fd, &st) && S_ISREG(st.st_mode) && st.st_size) {
		if ((uint64_t)st.st_size > limit)
			return too_large(name, limit);
		known = st.st_size;
		want = known + 1; /* so that one read shows whether it has grown */
	}
	for (;;) {
		size_t had = buffer->size;
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, op_buffer_extend(buffer, want), want));

		op_buffer_truncate(buffer, had + OP_MAX(got, 0));
		if (got < 0)
			return op_error_errno("cannot read %s", name);
		if (!got || (had == start && (size_t)got == known))
			return NULL;
		if (buffer->size - start > limit)
			return too_large(name, limit);
		want = buffer->capacity - buffer->size - 1 ?: buffer->size;
	}
}

struct op_error *op_read_part(int fd, const char *name, off_t offset, size_t size,
			      struct op_buffer *buffer)
{
	size_t had = buffer->size;
	ssize_t got = size ? pread(fd, op_buffer_extend(buffer, size), size, offset) : 0;

	op_buffer_truncate(buffer, had + OP_MAX(got, 0));
	return got < 0 ? op_error_errno("cannot read %s", name) : NULL;
}

struct op_error *op_read_file(int dir, const char *path, size_t limit, struct op_buffer *buffer)
{
	op_auto(fd) int fd = -1;

	op_try(op_open_regular(dir, path, NULL, &fd));
	return op_read_fd(fd, path, limit, buffer);
}

char *op_read_value(const char *path)
{
	op_auto(buffer) struct op_buffer text = { 0 };
	op_auto(error) struct op_error *err = op_read_file(AT_FDCWD, path, 1 << 16, &text);

	return err ? NULL : op_strdup(op_trim(text.data));
}

bool op_pwrite_all(int fd, const void *bytes, size_t size, off_t offset)
{
	for (size_t done = 0; done < size;) {
		const char *from = (const char *)bytes + done;
		ssize_t wrote = offset < 0 ? write(fd, from, size - done) :
					     pwrite(fd, from, size - done, offset + (off_t)done);

		if (wrote < 0 && errno != EINTR)
			return false;
		done += OP_MAX(wrote, 0);
	}
	return true;
}

bool op_write_all(int fd, const void *bytes, size_t size)
{
	return op_pwrite_all(fd, bytes, size, -1);
}

struct op_error *op_replace_file(int dir, const char *name, const void *bytes, size_t size,
				 mode_t mode, bool durable)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	op_auto(free) char *draft = op_format(".%s.new", name);
	op_auto(fd) int fd = openat(dir, draft, flags, mode);

	if (fd < 0 && errno == EEXIST && !unlinkat(dir, draft, 0))
		fd = openat(dir, draft, flags, mode);
	if (fd < 0 || !op_write_all(fd, bytes, size) || (durable && fsync(fd) < 0) ||
	    renameat(dir, draft, dir, name) < 0 || (durable && dir >= 0 && fsync(dir) < 0)) {
		struct op_error *err = op_error_errno("cannot write %s", name);

		unlinkat(dir, draft, 0);
		return err;
	}
	return NULL;
}

static int open_without_links(int dir, const char *path)
{
	struct open_how how = { DIRECTORY_FLAGS, 0, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };

	errno = EXDEV;
	return strstr(path, "..") ? -1 : (int)syscall(__NR_openat2, dir, path, &how, sizeof(how));
}

int op_open_beneath(int dir, const char *path, mode_t mode)
{
	op_auto(fd) int at = open_without_links(dir, path);

	if (at >= 0 || (errno == ENOENT && !mode))
		return op_take_fd(&at);

	op_auto(free) char *copy = op_strdup(path);
	char *rest = copy;

	/* What is missing is mostly the end, so start from the longest part that is there. */
	for (char *slash; at < 0 && errno == ENOENT && (slash = strrchr(copy, '/'));) {
		*slash = '\0';
		at = open_without_links(dir, copy);
		rest = at < 0 ? copy : slash + 1;
	}
	memcpy(copy, path, strlen(path) + 1);
	for (char *name; (name = strsep(&rest, "/"));) {
		int parent = at >= 0 ? at : dir;

		if (!strcmp(name, "..")) {
			errno = EXDEV;
			return -1;
		}

		int next = openat(parent, *name ? name : ".", DIRECTORY_FLAGS);

		if (next < 0 && errno == ENOENT && mode &&
		    (!mkdirat(parent, name, mode) || errno == EEXIST))
			next = openat(parent, name, DIRECTORY_FLAGS);
		if (next < 0)
			return -1;
		op_cleanup_fd(&at);
		at = next;
	}
	return op_take_fd(&at);
}

struct op_error *op_make_directories(const char *path, mode_t mode)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');

		op_auto(free) char *part = op_strndup(path, end - path);

		if (mkdir(part, mode) < 0 && errno != EEXIST)
			return op_error_errno("cannot make the directory %s", part);
	}
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

struct op_error *op_list_directory(int dir, struct op_strings *names)
{
	int fd = openat(dir, ".", DIRECTORY_FLAGS);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		return op_error_errno("cannot list a directory");
	for (struct dirent *entry; (errno = 0, entry = readdir(listing));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			op_strings_add(names, entry->d_name);

	struct op_error *err = errno ? op_error_errno("cannot list a directory") : NULL;

	closedir(listing);
	op_vector_sort(names, compare_names);
	return err;
}

struct op_error *op_remove_tree(int dir, const char *name)
{
	if (!unlinkat(dir, name, 0) || errno == ENOENT)
		return NULL;
	if (errno != EISDIR)
		return op_error_errno("cannot remove %s", name);

	op_auto(fd) int inner = openat(dir, name, DIRECTORY_FLAGS);
	op_auto(strings) struct op_strings names = { 0 };

	if (inner < 0)
		return op_error_errno("cannot remove %s", name);
	op_try(op_list_directory(inner, &names));
	op_vector_each(child, &names)
		op_try(op_remove_tree(inner, *child));
	if (unlinkat(dir, name, AT_REMOVEDIR) < 0)
		return op_error_errno("cannot remove %s", name);
	return NULL;
}
