/*
 * A workload whose profile is known: main -> work -> hot_a (75%) and hot_b (25%).
 *
 * spin [IDLE_PERCENT [SECONDS]] sleeps for that share of each 20 ms.  One that never sleeps
 * counts its seconds in CPU time, so that it gives the same samples on a busy machine.
 */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, aligned(256)))
/* A chain of multiplications takes the same time wherever it lies, on any CPU. */
#define BURN(rounds)                                          \
	for (unsigned long i = 0, x = 3; i < (rounds); i++) { \
		x *= x;                                       \
		__asm__ volatile("" : "+r"(x));               \
	}

void hot_a(unsigned long rounds);
void hot_b(unsigned long rounds);
void work(void);

FUNCTION void hot_a(unsigned long rounds){ BURN(3 * rounds) }

FUNCTION void hot_b(unsigned long rounds){ BURN(rounds) }

FUNCTION void work(void)
{
	static unsigned seed = 1;

	/* Rounds vary, so that no sampling period can lock on to them. */
	seed = seed * 1103515245 + 12345;

	unsigned long rounds = 50000 + (seed >> 16);

	hot_a(rounds);
	hot_b(rounds);
	__asm__ volatile("");
}

static double seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	int idle = argc > 1 ? atoi(argv[1]) : 0;
	clockid_t clock = idle ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
	double end = seconds(clock) + (argc > 2 ? atof(argv[2]) : 1e9);

	while (seconds(clock) < end) {
		double busy_until = seconds(CLOCK_MONOTONIC) + (100 - idle) * 2e-4;

		while (seconds(CLOCK_MONOTONIC) < busy_until)
			work();
		if (idle)
			usleep(idle * 200);
	}
	return 0;
}
