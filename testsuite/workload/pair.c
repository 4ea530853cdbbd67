/*
 * Two threads that take turns quickly: one spins in in_left(), the other asks the vDSO the time.
 * Prints the process id, which is also the first thread's, and the second thread's id.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

void in_left(void);
void in_right(void);

__attribute__((noinline)) void in_left(void)
{
	for (volatile int i = 0; i < 20000; i++)
		;
}

__attribute__((noinline)) void in_right(void)
{
	for (volatile int i = 0; i < 5000; i++)
		time(NULL);
}

static void *right(void *argument)
{
	printf("%d %d\n", getpid(), gettid());
	fflush(stdout);
	while (!sched_yield())
		in_right();
	return argument;
}

int main(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, right, NULL))
		return 1;
	while (!sched_yield())
		in_left();
	return 1;
}
