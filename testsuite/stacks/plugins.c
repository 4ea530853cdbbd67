/*
 * plugins FIRST SECOND: loads each library in the other's place, and is called back by it at the
 * same depth of the stack.  With ROOM, this file is such a library, and has a frame of that size.
 */
#include <dlfcn.h>
#include <stddef.h>

typedef int plugin(int (*work)(void));

#ifdef ROOM
plugin run;

int run(int (*work)(void))
{
	volatile char room[ROOM];

	/* What the last library left here would lead to the right caller by the wrong rule. */
	for (int i = 0; i < ROOM; i++)
		room[i] = 0;
	return work() + room[0];
}
#else
static int leaf(void)
{
	for (volatile int i = 0; i < 400000000; i++)
		continue;
	return 0;
}

static __attribute__((noinline)) int use(const char *path, size_t size, plugin **ret)
{
	volatile char room[size];
	void *library = dlopen(path, RTLD_NOW);

	*ret = (plugin *)dlsym(library, "run");
	room[0] = 0;
	return (*ret)(leaf) + dlclose(library) + room[0];
}

int main(int argc, char **argv)
{
	plugin *first, *second;

	return argc != 3 || use(argv[1], 2048, &first) || use(argv[2], 1024, &second) ||
	       first != second;
}
#endif
