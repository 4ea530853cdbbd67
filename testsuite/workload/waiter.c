/*
 * waiter flock|mutex|crowd|sleepers|storm SECONDS: waits in a known way, and prints for how many
 * seconds in all, by its own clocks.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define WORKERS 4
#define SLEEPERS 2000

static double seconds, *waited;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static double read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The time in which this thread has not run. */
static double time_off(void)
{
	return read_clock(CLOCK_MONOTONIC) - read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static KEEP void take_file_lock(void)
{
	int fd = open("lock", O_RDONLY | O_CLOEXEC);

	waited[0] -= time_off();
	flock(fd, LOCK_EX);
	waited[0] += time_off();
}

static void block_in_flock(void)
{
	int fd = open("lock", O_RDWR | O_CREAT | O_CLOEXEC, 0666);

	flock(fd, LOCK_EX);
	if (!fork()) {
		take_file_lock();
		_exit(0);
	}
	usleep((useconds_t)(seconds * 1e6));
	flock(fd, LOCK_UN);
}

static KEEP void take_mutex(double *sum)
{
	*sum -= time_off();
	pthread_mutex_lock(&mutex);
	*sum += time_off();
}

static void *contend(void *sum)
{
	pthread_setname_np(pthread_self(), "contender");
	for (int i = 0; i < seconds / WORKERS / 0.005; i++) {
		take_mutex(sum);
		usleep(5000);
		pthread_mutex_unlock(&mutex);
		usleep(100);
	}
	return NULL;
}

static void contend_for_mutex(void)
{
	pthread_t threads[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		pthread_create(&threads[i], NULL, contend, &waited[i]);
	for (int i = 0; i < WORKERS; i++)
		pthread_join(threads[i], NULL);
}

static KEEP void crunch(double *sum)
{
	*sum -= time_off();
	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < seconds / WORKERS) {
		for (volatile int i = 0; i < 1000000; i++)
			continue;
	}
	*sum += time_off();
}

static void crowd_one_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (int i = 0; i < WORKERS; i++) {
		if (!fork()) {
			crunch(&waited[i]);
			_exit(0);
		}
	}
}

static void *never_wake(void *unused)
{
	pause();
	return unused;
}

static void start_many(void *(*run)(void *))
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	for (int i = 0; i < SLEEPERS; i++)
		pthread_create(&thread, &small, run, NULL);
}

static void keep_sleepers(void)
{
	start_many(never_wake);
	puts("asleep");
	fflush(stdout);
	usleep((useconds_t)(seconds * 1e6));
}

static void *toss(void *unused)
{
	while (!usleep(50000))
		continue;
	return unused;
}

static KEEP void nap(void)
{
	waited[0] -= time_off();
	usleep((useconds_t)(seconds * 1e6));
	waited[0] += time_off();
}

/* One process naps.  Meanwhile the threads of another come to be many, and to keep moving. */
static void nap_through_storm(void)
{
	if (!fork()) {
		nap();
		_exit(0);
	}
	usleep((useconds_t)(seconds * 1e6 / 4));
	start_many(toss);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { { "flock", block_in_flock },
		     { "mutex", contend_for_mutex },
		     { "crowd", crowd_one_cpu },
		     { "sleepers", keep_sleepers },
		     { "storm", nap_through_storm } };
	double sum = 0;

	waited = mmap(NULL, WORKERS * sizeof(*waited), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (argc != 3 || waited == MAP_FAILED)
		return 2;
	seconds = strtod(argv[2], NULL);
	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++) {
		if (!strcmp(argv[1], ways[i].name))
			ways[i].run();
	}
	while (wait(NULL) > 0)
		continue;
	for (int i = 0; i < WORKERS; i++)
		sum += waited[i];
	printf("%.3f\n", sum);
	return 0;
}
