/*
 * Allocation and scope-bound ownership.
 *
 * Every size that comes from input is bounded before it gets here, so running
 * out of memory is not an error that callers handle: it aborts with a message.
 */
#pragma once

#include <dirent.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "libutil/libc.h"

#define OP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define OP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define OP_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for comparison functions. */
#define OP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define OP_PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))
#define OP_UNUSED __attribute__((unused))
#define OP_NONNULL __attribute__((returns_nonnull))
#define op_container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Zeroed memory for `count` items. */
OP_NONNULL void *op_calloc(size_t count, size_t size);
OP_NONNULL void *op_realloc(void *memory, size_t count, size_t size);
OP_NONNULL void *op_memdup(const void *bytes, size_t size);
/* NULL for NULL. */
char *op_strdup(const char *text);
OP_NONNULL char *op_strndup(const char *text, size_t length);
OP_NONNULL char *op_format(const char *format, ...) OP_PRINTF(1, 2);
OP_NONNULL char *op_vformat(const char *format, va_list args) OP_PRINTF(1, 0);
/* Frees *slot and stores a copy of `text`, which may be NULL. */
void op_set_string(char **slot, const char *text);
/* Gives freed memory back to the system, now and from now on.  For programs that run long. */
void op_give_back_memory(void);
/* The opposite, for a program that does the same work again and again. */
void op_keep_memory(void);

#define op_new(type) ((type *)op_calloc(1, sizeof(type)))

/* `op_auto(free) char *name = ...` calls op_cleanup_free(&name) when the scope ends. */
#define op_auto(kind) __attribute__((cleanup(op_cleanup_##kind), unused))

/* Defines op_auto(kind) for pointers that `destroy` releases. */
#define OP_DEFINE_AUTO(kind, type, destroy)                  \
	static inline void op_cleanup_##kind(type **pointer) \
	{                                                    \
		if (*pointer)                                \
			destroy(*pointer);                   \
	}

/* Moves a pointer out of its op_auto variable. */
#define op_take(pointer)                                \
	({                                              \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL;                       \
		taken_;                                 \
	})

static inline int op_take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void op_cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes *fd, if it is open, and sets it to -1.  Keeps errno. */
void op_cleanup_fd(int *fd);

OP_DEFINE_AUTO(file, FILE, fclose)
OP_DEFINE_AUTO(dir, DIR, closedir)

/* Has the CPU fetch memory early.  GCC would drop any call of a function that does only that. */
static inline void op_prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile("");
}
