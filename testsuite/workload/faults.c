/* faults PAGES: takes that many page faults in touch_pages, and little time. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void touch_pages(volatile char *memory, size_t size, size_t step);

__attribute__((noinline)) void touch_pages(volatile char *memory, size_t size, size_t step)
{
	for (size_t at = 0; at < size; at += step)
		memory[at] = 1;
}

int main(int argc, char **argv)
{
	size_t page = sysconf(_SC_PAGESIZE);
	size_t size = page * (argc > 1 ? strtoul(argv[1], NULL, 10) : 1);
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return EXIT_FAILURE;
	madvise(memory, size, MADV_NOHUGEPAGE);
	touch_pages(memory, size, page);
	return EXIT_SUCCESS;
}
