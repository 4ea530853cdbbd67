/* Whole files, and paths that others may have tampered with.  `dir` may be AT_FDCWD. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "libutil/buffer.h"
#include "libutil/error.h"
#include "libutil/vector.h"

/* Opens a regular file to read; a FIFO or a device is refused unopened.  `st` may be NULL. */
struct op_error *op_open_regular(int dir, const char *path, struct stat *st, int *ret);

/* Whether two files, or one at two times, have the same size and time of last change. */
bool op_same_stamp(const struct stat *a, const struct stat *b);
/* Whether an open file has not been written to since.  A server's word is not waited for. */
bool op_is_intact(int fd, const struct stat *was);

/* Appends all that `fd` gives.  More than `limit` bytes is an error, with code EFBIG. */
struct op_error *op_read_fd(int fd, const char *name, size_t limit, struct op_buffer *buffer);
/* The two together.  Works in /proc and /sys too. */
struct op_error *op_read_file(int dir, const char *path, size_t limit, struct op_buffer *buffer);
/* Appends the `size` bytes at `offset`, or as many of them as the file has. */
struct op_error *op_read_part(int fd, const char *name, off_t offset, size_t size,
			      struct op_buffer *buffer);
/* A small file's text without the white space round it, or NULL if it cannot be read. */
char *op_read_value(const char *path);

/* These two write everything or return false with errno set. */
bool op_write_all(int fd, const void *bytes, size_t size);
bool op_pwrite_all(int fd, const void *bytes, size_t size, off_t offset);

/*
 * Replaces the file `name`, directly in `dir`, so that a reader or a kill finds all of the old
 * contents or all of the new.  Goes through ".NAME.new", so writers of one name take turns.
 * With `durable`, that holds after a power cut too.
 */
struct op_error *op_replace_file(int dir, const char *name, const void *bytes, size_t size,
				 mode_t mode, bool durable);

/*
 * Opens the directory `path` below `dir`, following no link and no "..".  If `mode` is not 0,
 * missing directories are made.  Returns a descriptor, or -1 with errno set.
 */
int op_open_beneath(int dir, const char *path, mode_t mode);

/* mkdir -p, for a path that the user chose: links are followed. */
struct op_error *op_make_directories(const char *path, mode_t mode);
/* Appends the names in the open directory `dir`, sorted, without "." and "..". */
struct op_error *op_list_directory(int dir, struct op_strings *names);
/* rm -rf, following no link.  A name that does not exist is fine. */
struct op_error *op_remove_tree(int dir, const char *name);
