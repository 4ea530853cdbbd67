/* The buffer through which the kernel delivers one perf_event's records. */
#pragma once

#include <linux/perf_event.h>

#include "libutil/buffer.h"

/* Another CPU has written the records, so they are fetched this many bytes, or one record, early.
 */
#define OPD_RING_AHEAD 512
#define OPD_RING_START 1536 /* of a long record: its registers, and the frames of most stacks */

struct opd_ring {
	struct perf_event_mmap_page *page;
	const char *data;
	size_t size; /* a power of two */
	uint64_t head, tail;
	uint64_t expected; /* the tail at which opd_ring_expect() is next due */
	struct op_buffer joined; /* a record that wraps round, in one piece */
};

/* False with errno set. */
bool opd_ring_map(struct opd_ring *ring, int fd, size_t size);
void opd_ring_unmap(struct opd_ring *ring);

/* Takes in what the kernel has written so far. */
void opd_ring_refill(struct opd_ring *ring);
/* Gives the kernel back the room of the records that were passed.  Returns the room it had. */
size_t opd_ring_release(struct opd_ring *ring);
const struct perf_event_header *opd_ring_join(struct opd_ring *ring, size_t at, size_t size);
void opd_ring_expect(struct opd_ring *ring, size_t record_size);

/* Has the CPU fetch so many bytes, and the line that comes before them. */
static inline void opd_ring_fetch(const struct opd_ring *ring, size_t at, ptrdiff_t size)
{
	for (ptrdiff_t line = -64; line <= size; line += 64)
		op_prefetch(ring->data + ((at + line) & (ring->size - 1)));
}

/* A word so many bytes past the tail.  Beyond the head it is good only for a guess. */
static inline uint64_t opd_ring_word(const struct opd_ring *ring, size_t distance)
{
	return *(const uint64_t *)(ring->data + ((ring->tail + distance) & (ring->size - 1)));
}

/* The next record, or NULL. */
static inline const struct perf_event_header *opd_ring_peek(struct opd_ring *ring)
{
	size_t at = ring->tail & (ring->size - 1);
	const struct perf_event_header *record = (const void *)(ring->data + at);

	if (ring->tail == ring->head)
		return NULL;
	if (record->size <= OPD_RING_AHEAD) {
		opd_ring_fetch(ring, at + OPD_RING_AHEAD, 0);
	} else {
		if (ring->tail >= ring->expected)
			opd_ring_expect(ring, record->size);
		opd_ring_fetch(ring, at + record->size, OPD_RING_START);
	}
	return at + record->size <= ring->size ? record : opd_ring_join(ring, at, record->size);
}
