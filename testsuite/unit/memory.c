/* What a program that runs long keeps of the memory that it has freed. */
#include <pthread.h>

#include "libutil/file.h"
#include "testsuite/unit/unit.h"

#define MIB (1L << 20)

static long resident_bytes(void)
{
	op_auto(free) char *sizes = op_read_value("/proc/self/statm");

	return strtol(strchrnul(sizes, ' '), NULL, 10) * getpagesize();
}

/* As a thread does that reads a journal. */
static void *use_small_blocks(void *unused)
{
	static const char block[4096];
	void *copies[16 * MIB / sizeof(block)];

	for (size_t i = 0; i < OP_COUNT(copies); i++)
		copies[i] = op_memdup(block, sizeof(block));
	for (size_t i = 0; i < OP_COUNT(copies); i++)
		free(copies[i]);
	return unused;
}

TEST(what_another_thread_frees_goes_back_even_after_a_large_block)
{
	pthread_t thread;

	if (getenv("SANITIZED"))
		skip(); /* ASan has a malloc of its own */
	free(op_calloc(24, MIB));
	op_give_back_memory();

	long before = resident_bytes();

	assert_int_equal(pthread_create(&thread, NULL, use_small_blocks, NULL), 0);
	pthread_join(thread, NULL);
	op_give_back_memory();
	assert_true(resident_bytes() - before < 2 * MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_another_thread_frees_goes_back_even_after_a_large_block),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
