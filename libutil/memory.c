#include "libutil/memory.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

/* Larger blocks go back to the system as they are freed. */
#define LARGE_BLOCK_BYTES (128 << 10)
#define KEPT_BYTES (64 << 20)

static void *checked(void *memory)
{
	if (!memory) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		abort();
	}
	return memory;
}

void *op_calloc(size_t count, size_t size)
{
	return checked(calloc(count ?: 1, size ?: 1));
}

void *op_realloc(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, count ?: 1, size ?: 1));
}

void *op_memdup(const void *bytes, size_t size)
{
	void *copy = checked(malloc(size ?: 1));

	return size ? memcpy(copy, bytes, size) : copy;
}

char *op_strdup(const char *text)
{
	return text ? checked(strdup(text)) : NULL;
}

char *op_strndup(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *op_vformat(const char *format, va_list args)
{
	char *text;

	return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *op_format(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = op_vformat(format, args);
	va_end(args);
	return text;
}

void op_set_string(char **slot, const char *text)
{
	char *copy = op_strdup(text);

	free(*slot);
	*slot = copy;
}

/*
 * glibc raises both bounds to fit the largest block that was freed, and malloc_trim() leaves the
 * end of another thread's heap alone.  musl gives memory back unasked.
 */
void op_give_back_memory(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	mallopt(M_TRIM_THRESHOLD, LARGE_BLOCK_BYTES);
	malloc_trim(0);
#endif
}

void op_keep_memory(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, KEPT_BYTES / 4);
	mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
#endif
}

void op_cleanup_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(op_take_fd(fd));
	errno = saved;
}
