#include "pp/image/debuginfod.h"

#include <dlfcn.h>

#define LIBRARY "libdebuginfod.so.1"

typedef int find_function(void *client, const char *build_id, int binary_size, char **path);

static struct {
	void *(*begin)(void);
	void (*end)(void *client);
	find_function *find_image, *find_debug_file;
} library;

struct op_error *pp_debuginfod_start(void)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	if (!servers || !*servers)
		return op_error_remedy(op_error_new("--debuginfod has no server to ask"),
				       "set DEBUGINFOD_URLS to the servers' addresses");

	void *handle = dlopen(LIBRARY, RTLD_NOW);

	if (!handle)
		return op_error_remedy(op_error_new("cannot use --debuginfod: %s", dlerror()),
				       "install " LIBRARY " (Debian: libdebuginfod1)");
	library.begin = dlsym(handle, "debuginfod_begin");
	library.end = dlsym(handle, "debuginfod_end");
	library.find_image = dlsym(handle, "debuginfod_find_executable");
	library.find_debug_file = dlsym(handle, "debuginfod_find_debuginfo");
	return NULL;
}

char *pp_debuginfod_fetch(const char *build_id, bool debug_file)
{
	find_function *find = debug_file ? library.find_debug_file : library.find_image;
	void *client = library.begin();
	char *path = NULL;

	if (!client)
		return NULL;

	/* A size of 0 means that the build id is in hex. */
	op_auto(fd) int fd = find(client, build_id, 0, &path);

	library.end(client);
	return fd >= 0 ? path : NULL;
}
