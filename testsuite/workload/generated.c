/*
 * Spends half a second in generated x86-64 code, waits until its samples have been written, and
 * only then names the code in a perf map, as a Java VM does when it exits.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* 1: dec %rdi; jnz 1b; ret */
static const unsigned char count_down[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };

int main(void)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	if (code == MAP_FAILED)
		return 1;
	memcpy(code, count_down, sizeof(count_down));
	while (clock() < CLOCKS_PER_SEC / 2)
		((void (*)(unsigned long))code)(1000000);
	sleep(2);

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	if (!map)
		return 1;
	fprintf(map, "%lx %zx count_down\n", (unsigned long)code, sizeof(count_down));
	return fclose(map) != 0;
}
