/*
 * forks COUNT ROUNDS [exec]: short-lived workers, four at a time, that hop between CPUs and spend
 * 75% of their time in worker_a and 25% in worker_b.  With "exec", every other one starts afresh.
 */
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define BURN(rounds)                                          \
	for (unsigned long i = 0, x = 3; i < (rounds); i++) { \
		x *= x;                                       \
		__asm__ volatile("" : "+r"(x));               \
	}

void worker_a(unsigned long rounds);
void worker_b(unsigned long rounds);

__attribute__((noinline, aligned(256))) void worker_a(unsigned long rounds)
{
	BURN(3 * rounds)
}

__attribute__((noinline, aligned(256))) void worker_b(unsigned long rounds)
{
	BURN(rounds)
}

static void hop(long step)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(step % sysconf(_SC_NPROCESSORS_ONLN), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static int work(unsigned long rounds)
{
	for (int step = 0; step < 4; step++) {
		unsigned long share =
			rounds / 8 + (getpid() * 2654435761UL + step * 40503UL) % (rounds / 4 + 1);

		hop(getpid() + step);
		worker_a(share);
		worker_b(share);
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 1;

	long count = atol(argv[1]);

	for (long i = 0; i < count; i++) {
		if (i >= 4)
			wait(NULL);
		if (fork())
			continue;
		if (argc > 3 && i % 2)
			execl("/proc/self/exe", argv[0], "0", argv[2], NULL);
		count = 0;
	}
	while (wait(NULL) > 0)
		continue;
	return count ? 0 : work(atol(argv[2]));
}
