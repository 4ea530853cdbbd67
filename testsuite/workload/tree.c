/*
 * A workload whose stacks are known, built with -O2 and no frame pointers.
 *
 * tree SECONDS [MODE].  Below main > outer, the modes have:
 *   (none)   sort_them > qsort... > compare, and deep (20 times) > leaf
 *   threads  the same from a thread, which outlives the first one
 *   signal   raise... > handler > leaf
 *   clock    clock_gettime, which is in the vDSO
 *   wander   left and right, 60 deep in any order, so that no stack comes twice
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Keeps each call a call, and each function under its own name. */
#ifdef __clang__
#define FUNCTION static __attribute__((noinline))
#else
#define FUNCTION static __attribute__((noipa))
#endif
#define NO_TAIL_CALL() __asm__ volatile("")

static const char *mode = "";
static double limit;

FUNCTION void leaf(int rounds)
{
	for (unsigned long x = 3; rounds--;) {
		x *= x;
		__asm__ volatile("" : "+r"(x));
	}
}

FUNCTION void deep(int levels)
{
	volatile char frame[levels * 8 + 1];

	frame[0] = 1;
	if (levels > 1)
		deep(levels - 1);
	else
		leaf(100000 * frame[0]);
	NO_TAIL_CALL();
}

FUNCTION void right(int levels);

FUNCTION void left(int levels)
{
	(!levels ? leaf : random() % 2 ? left : right)(levels ? levels - 1 : 20000);
	NO_TAIL_CALL();
}

FUNCTION void right(int levels)
{
	(random() % 2 || !levels ? left : right)(levels ? levels - 1 : 0);
	NO_TAIL_CALL();
}

FUNCTION int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

FUNCTION void sort_them(void)
{
	static char words[2000][8];

	for (size_t i = 0; i < 2000; i++)
		words[i][i % 7] = (char)('a' + random() % 26);
	qsort(words, 2000, sizeof(words[0]), compare);
	NO_TAIL_CALL();
}

FUNCTION void handler(int signal_number)
{
	leaf(20000 * signal_number);
	NO_TAIL_CALL();
}

FUNCTION void *outer(void *unused)
{
	struct timespec now;

	do {
		if (!strcmp(mode, "signal")) {
			raise(SIGUSR1);
		} else if (!strcmp(mode, "clock")) {
			for (int i = 0; i < 10000; i++)
				clock_gettime(CLOCK_MONOTONIC, &now);
		} else if (!strcmp(mode, "wander")) {
			left(60);
		} else {
			sort_them();
			deep(20);
		}
		clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	} while ((double)now.tv_sec + (double)now.tv_nsec / 1e9 < limit);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	limit = argc > 1 ? atof(argv[1]) : 1;
	mode = argc > 2 ? argv[2] : mode;
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	if (!strcmp(mode, "threads") && !pthread_create(&thread, NULL, outer, NULL))
		pthread_exit(NULL);
	outer(NULL);
	return 0;
}
