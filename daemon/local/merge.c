/*
 * Reads all streams as one.  A task may map a file on one CPU and be sampled in it on another,
 * so order matters.  Whatever a record depends on was written before that record's time; so once
 * the clock has been read, and then every ring, all up to that time is safe to handle.
 */
#include "daemon/local/private.h"
#include "libutil/clock.h"

#define LARGEST_RECORD 65536
/* The kernel lifts a throttle at its next tick, which on an idle CPU may be far off. */
#define LONGEST_THROTTLE_NS (10 * OP_MILLISECOND)

struct lost_record {
	struct perf_event_header header;
	uint64_t id, count;
};

/* Supposes that samples would have gone on coming as they did before the throttle. */
static void count_throttled(struct opd_stream *stream)
{
	const struct op_event_info *event = &stream->event->info;
	uint64_t pause_ns = OP_MIN(stream->next_ns - stream->throttled_ns, LONGEST_THROTTLE_NS);
	uint64_t before_ns = OP_MAX(stream->throttled_ns - stream->unthrottled_ns, 1);

	if (stream->throttled_ns && event->is_time)
		stream->throttled_samples += (double)pause_ns / (double)event->count;
	else if (stream->throttled_ns && stream->unthrottled_ns)
		stream->throttled_samples += (double)pause_ns *
					     (double)stream->samples_since_unthrottled /
					     (double)before_ns;
	stream->throttled_ns = stream->samples_since_unthrottled = 0;
	stream->unthrottled_ns = stream->next_ns;
}

static void handle(struct opd_stream *stream, const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_SAMPLE) {
		stream->samples_since_unthrottled++;
		stream->ahead_ns += stream->drift_ns;
		if (stream->ahead_ns < stream->event->info.count)
			opd_perf_sample(stream, record);
		else
			stream->ahead_ns -= stream->event->info.count;
		/* By now the next record's start is at hand: most likely a header and an address.
		 */
		op_site_expect(&stream->perf->processes.unwinder,
			       opd_ring_word(&stream->ring, record->size + sizeof(*record)));
	} else if (!stream->event) {
		opd_perf_news(stream->perf, record, stream->next_ns);
	} else if (record->type == PERF_RECORD_LOST) {
		stream->lost_told += ((const struct lost_record *)record)->count;
	} else if (record->type == PERF_RECORD_THROTTLE) {
		stream->throttled_ns = stream->next_ns;
		opd_domain_add_figure(stream->perf->domain, OP_FIGURE_THROTTLES, 1);
	} else if (record->type == PERF_RECORD_UNTHROTTLE) {
		count_throttled(stream);
	}
}

/* The kernel tells of a loss only with the next record, which after a stop never comes. */
static uint64_t ask_for_overflow(const struct opd_stream *stream)
{
	uint64_t total = 0, values[2];

	op_vector_each(counter, &stream->counters) {
		if (stream->attr.read_format &&
		    read((*counter)->fd, values, sizeof(values)) == sizeof(values))
			total += values[1];
	}
	return total;
}

static void count_losses(struct opd_stream *stream, bool was_full)
{
	struct opd_local_account *account = &stream->perf->account;
	size_t event = stream->event_index;
	uint64_t overflowed = was_full ? ask_for_overflow(stream) : 0;
	uint64_t throttled = (uint64_t)stream->throttled_samples;

	overflowed = OP_MAX(overflowed, stream->lost_told);
	if (overflowed > stream->lost_counted) {
		opd_local_account_lose(account, event, OP_LOSS_OVERFLOW,
				       overflowed - stream->lost_counted);
		stream->lost_counted = overflowed;
	}
	if (throttled)
		opd_local_account_lose(account, event, OP_LOSS_THROTTLED, throttled);
	stream->throttled_samples -= (double)throttled;
}

/* Looks at the stream's next record.  False if there is none up to that time. */
static bool advance(struct opd_stream *stream, uint64_t horizon_ns)
{
	const struct perf_event_header *record = stream->next = opd_ring_peek(&stream->ring);

	if (!record)
		return false;
	/* In a sample the time follows the address and the task; in other records it comes last. */
	stream->next_ns =
		((const uint64_t *)
			 record)[record->type == PERF_RECORD_SAMPLE ? 3 : record->size / 8 - 1];
	return stream->next_ns <= horizon_ns;
}

static void sift_down(struct opd_stream **heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		struct opd_stream *parent = heap[at];

		child += child + 1 < count && heap[child + 1]->next_ns < heap[child]->next_ns;
		if (parent->next_ns <= heap[child]->next_ns)
			return;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

void opd_perf_read(struct opd_perf *perf)
{
	op_auto(free) struct opd_stream **heap = op_calloc(perf->streams.count, sizeof(*heap));
	uint64_t horizon_ns = perf->sampling ? op_now_ns() : UINT64_MAX;
	size_t count = 0;

	op_vector_each(stream, &perf->streams) {
		opd_ring_refill(&(*stream)->ring);
		if (advance(*stream, horizon_ns))
			heap[count++] = *stream;
	}
	for (size_t i = count / 2; i--;)
		sift_down(heap, count, i);
	while (count) {
		struct opd_stream *stream = heap[0];

		handle(stream, stream->next);
		stream->ring.tail += stream->next->size;
		if (!advance(stream, horizon_ns))
			heap[0] = heap[--count];
		sift_down(heap, count, 0);
	}
	op_vector_each(stream, &perf->streams) {
		bool was_full = opd_ring_release(&(*stream)->ring) < LARGEST_RECORD;

		if ((*stream)->event)
			count_losses(*stream, was_full);
	}
}
