/*
 * relay ROUNDS: two processes, each on a CPU of its own, take turns of a few microseconds.  One
 * spends as long in first_turn as the other does in second_turn.  Fails without two CPUs.
 */
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TURN(name, seed)                                             \
	void name(void);                                             \
	__attribute__((noinline, aligned(256))) void name(void)      \
	{                                                            \
		for (unsigned long i = 0, x = seed; i < 4000; i++) { \
			x *= x;                                      \
			__asm__ volatile("" : "+r"(x));              \
		}                                                    \
	}

TURN(first_turn, 3)
TURN(second_turn, 5)

static void keep_to(const cpu_set_t *allowed, int nth)
{
	cpu_set_t one;
	int cpu = 0;

	while (!CPU_ISSET(cpu, allowed) || nth--)
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

int main(int argc, char **argv)
{
	atomic_long *turn = mmap(NULL, sizeof(*turn), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	cpu_set_t allowed;

	if (argc != 2 || sched_getaffinity(0, sizeof(allowed), &allowed) || CPU_COUNT(&allowed) < 2)
		return 1;

	long turns = 2 * strtol(argv[1], NULL, 10);
	int second = !fork();

	keep_to(&allowed, second);
	for (long mine = second; mine < turns; mine += 2) {
		while (*turn != mine)
			;
		(second ? second_turn : first_turn)();
		++*turn;
	}
	wait(NULL);
	return 0;
}
