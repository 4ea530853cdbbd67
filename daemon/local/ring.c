#include "daemon/local/ring.h"

#include <sys/mman.h>

#define EXPECTED_RECORDS 8
#define SMALLEST_PAGE 4096

/* i386 promises less alignment than the page has. */
typedef uint64_t shared_position __attribute__((aligned(8)));

static shared_position *aligned(void *position)
{
	return position;
}

bool opd_ring_map(struct opd_ring *ring, int fd, size_t size)
{
	char *memory = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return false;
	*ring = (struct opd_ring){ .page = (void *)memory,
				   .data = memory + getpagesize(),
				   .size = size };
	return true;
}

void opd_ring_unmap(struct opd_ring *ring)
{
	if (ring->page)
		munmap(op_take(ring->page), getpagesize() + ring->size);
	op_buffer_deinit(&ring->joined);
}

void opd_ring_refill(struct opd_ring *ring)
{
	ring->head = __atomic_load_n(aligned(&ring->page->data_head), __ATOMIC_ACQUIRE);
}

size_t opd_ring_release(struct opd_ring *ring)
{
	size_t used = __atomic_load_n(aligned(&ring->page->data_head), __ATOMIC_RELAXED) -
		      ring->page->data_tail;

	__atomic_store_n(aligned(&ring->page->data_tail), ring->tail, __ATOMIC_RELEASE);
	return ring->size - used;
}

const struct perf_event_header *opd_ring_join(struct opd_ring *ring, size_t at, size_t size)
{
	op_buffer_truncate(&ring->joined, 0);
	op_buffer_add(&ring->joined, ring->data + at, ring->size - at);
	op_buffer_add(&ring->joined, ring->data, size - (ring->size - at));
	return (const void *)ring->joined.data;
}

/*
 * Each record with a stack starts in a page of its own, which the CPU is slow to look up, above all
 * in a virtual machine.  So it is made to look up those of several at once.
 */
void opd_ring_expect(struct opd_ring *ring, size_t record_size)
{
	ring->expected = ring->tail + EXPECTED_RECORDS * record_size;
	for (uint64_t at = ring->tail + 2 * record_size;
	     at < OP_MIN(ring->expected + 2 * record_size, ring->head); at += record_size) {
		op_prefetch(ring->data + (at & (ring->size - 1)));
		op_prefetch(ring->data + ((at + SMALLEST_PAGE) & (ring->size - 1)));
	}
}
