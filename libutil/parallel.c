#include "libutil/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define MAX_THREADS 16

struct batch {
	void (*job)(void *context, size_t index);
	void *context;
	size_t count;
	atomic_size_t next;
};

/* Over all batches, so that nested ones cannot multiply the threads. */
static atomic_uint helpers;

unsigned op_usable_cpus(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return MAX_THREADS;
	return OP_MIN(CPU_COUNT(&cpus), MAX_THREADS);
}

static void work(struct batch *batch)
{
	for (size_t index; (index = batch->next++) < batch->count;)
		batch->job(batch->context, index);
}

static void *help(void *batch)
{
	work(batch);
	helpers--;
	return NULL;
}

void op_parallel(size_t count, void (*job)(void *context, size_t index), void *context)
{
	struct batch batch = { .job = job, .context = context, .count = count };
	unsigned cpus = count > 1 ? op_usable_cpus() : 1;
	pthread_t threads[MAX_THREADS];
	size_t started = 0;

	while (started + 1 < OP_MIN(count, cpus)) {
		if (helpers++ >= 2 * cpus ||
		    pthread_create(&threads[started], NULL, help, &batch)) {
			helpers--;
			break;
		}
		started++;
	}
	work(&batch);
	while (started)
		pthread_join(threads[--started], NULL);
}
