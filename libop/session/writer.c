#include "libop/session/writer.h"

#include "libop/limits.h"
#include "libop/session/journal-format.h"
#include "libop/session/lines.h"

/* A slice with more is written in parts. */
#define MOST_ENTRIES (1 << 19)

void op_journal_heading(struct op_buffer *out)
{
	op_buffer_add(out, OP_JOURNAL_MAGIC, OP_JOURNAL_MAGIC_BYTES);
	op_buffer_add(out, &(uint32_t){ htole32(OP_SESSION_FORMAT) }, 4);
	op_buffer_add(out, &(uint64_t){ htole64(op_clock_ns(CLOCK_REALTIME)) }, 8);
}

void op_writer_nodes(struct op_journal_writer *writer, const struct op_node *nodes, size_t from,
		     size_t to)
{
	if (from >= to)
		return;
	op_buffer_putc(&writer->items, OP_ITEM_NODES);
	op_buffer_uleb(&writer->items, to - from);
	for (size_t i = from; i < to; i++) {
		op_buffer_uleb(&writer->items, nodes[i].parent ? i - nodes[i].parent : 0);
		op_buffer_uleb(&writer->items,
			       (uint64_t)nodes[i].image << OP_FRAME_FLAG_BITS | nodes[i].flags);
		op_buffer_uleb(&writer->items, nodes[i].offset);
	}
}

uint32_t op_writer_thread(struct op_journal_writer *writer, const struct op_task *thread)
{
	struct op_buffer *item = &writer->thread;
	size_t known = writer->threads.count;

	op_buffer_truncate(item, 0);
	op_buffer_putc(item, OP_ITEM_THREAD);
	op_buffer_uleb(item, (uint32_t)(thread->tgid + 1));
	op_buffer_uleb(item, (uint32_t)(thread->tid + 1));
	op_buffer_uleb(item, (thread->app + 1) & OP_NO_IMAGE);
	op_buffer_uleb(item, thread->flags);
	op_buffer_string(item, thread->process, OP_MAX_TASK_NAME);
	op_buffer_string(item, thread->name, OP_MAX_TASK_NAME);

	struct op_keymap_entry *entry = op_keymap_insert(&writer->threads, item->data, item->size);

	if (writer->threads.count == known)
		return entry->number;
	if (!known)
		op_buffer_putc(&writer->items, OP_ITEM_NEW_THREADS);
	op_buffer_add(&writer->items, item->data, item->size);
	return entry->number = known;
}

static uint32_t kind_of(const struct op_entry *entry)
{
	return entry->event << 4 | entry->reason << 1 | entry->arcs_only;
}

static void put_entry(struct op_buffer *out, const struct op_entry *entry,
		      const struct op_entry *before)
{
	unsigned fields = (entry->thread != before->thread) * OP_HAS_THREAD |
			  (entry->cpu != before->cpu) * OP_HAS_CPU |
			  (kind_of(entry) != kind_of(before)) * OP_HAS_KIND |
			  (entry->count != 1) * OP_HAS_COUNT | (entry->looks != 0) * OP_HAS_LOOKS;

	op_buffer_uleb(out, fields);
	if (fields & OP_HAS_THREAD)
		op_buffer_uleb(out, entry->thread);
	if (fields & OP_HAS_CPU)
		op_buffer_uleb(out, (uint32_t)(entry->cpu + 1));
	if (fields & OP_HAS_KIND)
		op_buffer_uleb(out, kind_of(entry));
	op_buffer_uleb(out, entry->node);
	if (fields & OP_HAS_COUNT)
		op_buffer_uleb(out, entry->count);
	if (fields & OP_HAS_LOOKS) {
		op_buffer_uleb(out, entry->looks);
		op_buffer_uleb(out, entry->squares);
	}
}

static void put_figures(struct op_buffer *out, struct op_slice_figures *sums)
{
	for (unsigned code = 0; code < OP_LOSS_CODE + OP_LOSSES; code++) {
		uint64_t *figure = op_slice_figure(sums, code);

		if (figure && *figure) {
			op_buffer_putc(out, code);
			op_buffer_uleb(out, *figure);
			*figure = 0;
		}
	}
}

static void close_slice(struct op_journal_writer *writer)
{
	op_auto(buffer) struct op_buffer data = { 0 };
	const struct op_entry first = { 0 }, *before = &first;
	uint64_t weight = 0;

	put_figures(&data, &writer->sums);

	size_t figure_bytes = data.size;

	op_vector_each(entry, &writer->entries) {
		put_entry(&data, entry, before);
		weight += entry->count;
		before = entry;
	}
	if (writer->index.size > 1024 + 16 * writer->entries.count)
		op_index_deinit(&writer->index);
	else if (writer->entries.count)
		op_index_clear(&writer->index);
	writer->entries.count = 0;
	if (!data.size)
		return;

	const uint64_t head[] = { OP_ITEM_SLICE, writer->start_tick, writer->ticks,
				  weight,	 figure_bytes,	     data.size - figure_bytes };

	for (size_t i = 0; i < OP_COUNT(head); i++)
		op_buffer_uleb(&writer->items, head[i]);
	op_buffer_add(&writer->items, data.data, data.size);
	writer->weight += weight;
}

void op_writer_slice(struct op_journal_writer *writer, uint64_t start_tick, uint64_t ticks)
{
	if (start_tick != writer->start_tick || ticks != writer->ticks)
		close_slice(writer);
	writer->start_tick = start_tick;
	writer->ticks = ticks;
}

static uint32_t hash_of(const struct op_entry *entry)
{
	return op_hash_words((uint64_t)entry->thread << 32 | entry->node,
			     (uint64_t)kind_of(entry) << 32 | entry->cpu, 0);
}

void op_writer_entry(struct op_journal_writer *writer, const struct op_entry *entry)
{
	uint32_t hash = hash_of(entry);

	if (writer->entries.count == MOST_ENTRIES)
		close_slice(writer);
	if (op_index_reserve(&writer->index, writer->entries.count + 1)) {
		for (size_t i = 0; i < writer->entries.count; i++)
			op_index_add(&writer->index, hash_of(&writer->entries.items[i]), i + 1);
	}
	for (uint32_t at = hash, number; (number = op_index_next(&writer->index, hash, &at));) {
		struct op_entry *old = &writer->entries.items[number - 1];

		if (old->node == entry->node && old->thread == entry->thread &&
		    old->cpu == entry->cpu && kind_of(old) == kind_of(entry)) {
			old->count += entry->count;
			old->looks += entry->looks;
			old->squares += entry->squares;
			return;
		}
	}
	op_vector_push(&writer->entries, *entry);
	op_index_add(&writer->index, hash, writer->entries.count);
}

uint64_t op_writer_block(struct op_journal_writer *writer, struct op_buffer *out)
{
	close_slice(writer);

	struct op_buffer *items = &writer->items;
	uint64_t weight = writer->weight;

	if (!items->size)
		return 0;

	uint32_t heading[] = { htole32(items->size),
			       htole32(op_stable_hash(items->data, items->size)) };

	op_buffer_add(out, heading, sizeof(heading));
	op_buffer_add(out, items->data, items->size);
	op_buffer_deinit(items);
	writer->weight = 0;
	return weight;
}

void op_writer_deinit(struct op_journal_writer *writer)
{
	op_buffer_deinit(&writer->items);
	op_keymap_deinit(&writer->threads);
	op_buffer_deinit(&writer->thread);
	free(writer->entries.items);
	op_index_deinit(&writer->index);
	*writer = (struct op_journal_writer){ 0 };
}
