#include "libop/session/journal.h"

#include <errno.h>
#include <inttypes.h>

#include "libop/limits.h"
#include "libop/session/journal-format.h"
#include "libop/session/lines.h"
#include "libutil/file.h"

static bool parse_nodes(struct op_journal *journal, struct op_cursor *in)
{
	uint64_t count = op_cursor_uleb(in);

	if (count > op_cursor_left(in) / 3)
		return false;
	op_vector_reserve(&journal->nodes, journal->nodes.count + count);
	while (count--) {
		uint64_t back = op_cursor_uleb(in), both = op_cursor_uleb(in),
			 offset = op_cursor_uleb(in);
		uint64_t image = both >> OP_FRAME_FLAG_BITS;

		if (in->failed || back >= journal->nodes.count || image >= OP_NO_IMAGE)
			return false;
		journal->image_count = OP_MAX(journal->image_count, image + 1);
		journal->nodes.items[journal->nodes.count] =
			(struct op_node){ back ? journal->nodes.count - back : 0, image,
					  both & ((1 << OP_FRAME_FLAG_BITS) - 1), offset };
		journal->nodes.count++;
	}
	return true;
}

static const char *parse_name(struct op_journal *journal, struct op_cursor *in)
{
	const char *name = op_cursor_string(in);

	return op_keymap_insert(&journal->names, name, strlen(name))->key;
}

static bool parse_thread(struct op_journal *journal, struct op_cursor *in)
{
	struct op_task thread;

	thread.tgid = op_cursor_uleb(in) - 1;
	thread.tid = op_cursor_uleb(in) - 1;
	thread.app = (op_cursor_uleb(in) - 1) & OP_NO_IMAGE;
	thread.flags = op_cursor_uleb(in);
	thread.process = parse_name(journal, in);
	thread.name = parse_name(journal, in);
	if (thread.app != OP_NO_IMAGE)
		journal->image_count = OP_MAX(journal->image_count, thread.app + 1);
	op_vector_push(&journal->threads, thread);
	return !in->failed;
}

static bool parse_slice(struct op_journal *journal, struct op_cursor *in)
{
	uint64_t start = op_cursor_uleb(in), ticks = op_cursor_uleb(in),
		 weight = op_cursor_uleb(in);
	uint32_t figure_bytes = op_cursor_uleb(in), entry_bytes = op_cursor_uleb(in);
	const char *data = op_cursor_bytes(in, figure_bytes);

	if (!op_cursor_bytes(in, entry_bytes) || start > OP_LAST_TICK || ticks - 1 > OP_LAST_TICK)
		return false;

	struct op_slice slice = {
		.start_ns = start * OP_TICK_NS,
		.end_ns = (start + ticks) * OP_TICK_NS,
		.weight = weight,
		.first_thread = journal->first_thread,
		.figure_bytes = figure_bytes,
		.entry_bytes = entry_bytes,
		.at = data - journal->bytes.data,
	};

	if (!journal->slices.count || slice.start_ns < journal->start_ns)
		journal->start_ns = slice.start_ns;
	journal->end_ns = OP_MAX(journal->end_ns, slice.end_ns);
	journal->weight += weight;
	op_vector_push(&journal->slices, slice);
	return true;
}

static bool parse_item(struct op_journal *journal, struct op_cursor *in)
{
	switch (op_cursor_u8(in)) {
	case OP_ITEM_NODES:
		return parse_nodes(journal, in);
	case OP_ITEM_THREAD:
		return parse_thread(journal, in);
	case OP_ITEM_NEW_THREADS:
		journal->first_thread = journal->threads.count;
		return true;
	case OP_ITEM_SLICE:
		return parse_slice(journal, in);
	default:
		return false;
	}
}

static struct op_error *parse_heading(struct op_cursor *in)
{
	if (memcmp(op_cursor_bytes(in, OP_JOURNAL_MAGIC_BYTES), OP_JOURNAL_MAGIC,
		   OP_JOURNAL_MAGIC_BYTES) != 0)
		return op_error_new("the file " OP_JOURNAL_FILE " does not start as it should");

	unsigned version = op_cursor_u32(in);

	op_cursor_u64(in);
	return op_session_check_version(OP_JOURNAL_FILE, version);
}

struct op_error *op_journal_parse(struct op_journal *journal, size_t from)
{
	struct op_cursor in = op_cursor_over(journal->bytes.data, journal->bytes.size);

	if (!journal->nodes.count)
		op_vector_push(&journal->nodes, (struct op_node){ .image = OP_NO_IMAGE });
	if (!from && in.size >= OP_JOURNAL_HEADING_BYTES) {
		op_try(parse_heading(&in));
		from = in.position;
	}
	/* A kill leaves part of a block at the end, and a power cut may leave zeros. */
	for (op_cursor_seek(&in, from); from; from = in.position) {
		uint32_t size = op_cursor_u32(&in), hash = op_cursor_u32(&in);
		struct op_cursor block = op_cursor_over(op_cursor_bytes(&in, size), size);

		if (!size || in.failed)
			break;

		bool sound = hash == (uint32_t)op_stable_hash(block.start, size);

		journal->spoilt = !sound && op_cursor_left(&in);
		while (sound && op_cursor_left(&block)) {
			if (!parse_item(journal, &block))
				return op_error_new("byte %zu of the file " OP_JOURNAL_FILE
						    " is damaged",
						    from + OP_BLOCK_HEADING_BYTES + block.position);
		}
		if (!sound)
			break;
	}
	op_buffer_truncate(&journal->bytes, from);
	return NULL;
}

static bool is_continued(int fd, const struct op_journal *journal, size_t size)
{
	char heading[OP_JOURNAL_HEADING_BYTES];

	return journal->bytes.size && size >= journal->bytes.size &&
	       pread(fd, heading, sizeof(heading), 0) == sizeof(heading) &&
	       !memcmp(heading, journal->bytes.data, sizeof(heading));
}

static struct op_error *read_bytes(int dir, struct op_journal *journal)
{
	op_auto(fd) int fd = -1;
	size_t size = 0, limit = journal->limit;

	op_try(op_session_file_open(dir, OP_JOURNAL_FILE, &size, &fd));
	size = limit ? OP_MIN(size, limit) : size;
	if (!is_continued(fd, journal, size))
		op_journal_deinit(journal);

	size_t from = journal->bytes.size;

	op_try(op_read_part(fd, OP_JOURNAL_FILE, from, size - from, &journal->bytes));
	return op_journal_parse(journal, from);
}

/* Stands in for the images that the file lacks. */
static struct op_error *complete_images(struct op_journal *journal)
{
	struct op_session_images *images = &journal->images;
	size_t listed = images->count;

	/* Each has a node or a thread. */
	if (journal->image_count > listed + journal->nodes.count + journal->threads.count + 65536)
		return op_error_new("the file " OP_JOURNAL_FILE
				    " does not go with " OP_IMAGES_FILE);
	while (images->count < journal->image_count) {
		struct op_session_image *image = op_vector_add(images);

		image->info = (struct op_image_info){ OP_IMAGE_UNKNOWN_USER, .name = "[missing]" };
		image->stored = "/[missing]";
		image->first = listed;
	}
	if (images->count > listed) {
		journal->spoilt = images->has_gaps = true;
		journal->damage = op_error_new("the file " OP_IMAGES_FILE
					       " is missing or cut short, so some images are "
					       "shown as [missing]");
	}
	return NULL;
}

struct op_error *op_journal_read(int dir, const struct op_record *record,
				 struct op_journal *journal)
{
	op_try(read_bytes(dir, journal));
	op_error_free(op_take(journal->damage));
	op_try(op_session_images_read(dir, &journal->images));
	op_try(complete_images(journal));
	journal->images.promised_symbols_bytes = record->files.symbols_bytes;
	journal->event_count = record->events.count;
	if (journal->weight < record->files.journal_weight) {
		op_error_free(journal->damage);
		journal->damage =
			op_error_new("the file " OP_JOURNAL_FILE
				     " is %s: %.3g%% of what was recorded is not there",
				     journal->spoilt ? "damaged" : "missing or cut short",
				     100.0 * (record->files.journal_weight - journal->weight) /
					     record->files.journal_weight);
	}
	if (journal->damage)
		op_error_remedy(journal->damage, "copy the whole session again, if this is a copy");
	return NULL;
}

void op_journal_deinit(struct op_journal *journal)
{
	free(journal->nodes.items);
	free(journal->threads.items);
	free(journal->slices.items);
	op_session_images_deinit(&journal->images);
	op_error_free(journal->damage);
	op_buffer_deinit(&journal->bytes);
	op_keymap_deinit(&journal->names);
	*journal = (struct op_journal){ 0 };
}

void op_slice_add_figures(const struct op_journal *journal, const struct op_slice *slice,
			  struct op_slice_figures *sum)
{
	struct op_cursor in = op_cursor_over(journal->bytes.data + slice->at, slice->figure_bytes);

	while (op_cursor_left(&in)) {
		uint64_t *figure = op_slice_figure(sum, op_cursor_u8(&in));
		uint64_t amount = op_cursor_uleb(&in);

		if (figure)
			*figure += amount;
	}
}

struct op_entries op_slice_entries(const struct op_journal *journal, const struct op_slice *slice)
{
	return (struct op_entries){
		.entry.thread = slice->first_thread,
		.journal = journal,
		.cursor = op_cursor_over(journal->bytes.data + slice->at + slice->figure_bytes,
					 slice->entry_bytes),
		.first_thread = slice->first_thread,
	};
}

bool op_entries_next(struct op_entries *in)
{
	const struct op_journal *journal = in->journal;
	struct op_cursor *bytes = &in->cursor;
	struct op_entry *entry = &in->entry;

	while (op_cursor_left(bytes)) {
		unsigned fields = op_cursor_u8(bytes);

		if (fields & OP_HAS_THREAD)
			entry->thread = in->first_thread + op_cursor_uleb(bytes);
		if (fields & OP_HAS_CPU)
			entry->cpu = op_cursor_uleb(bytes) - 1;
		if (fields & OP_HAS_KIND) {
			uint64_t kind = op_cursor_uleb(bytes);

			entry->event = kind >> 4;
			entry->reason = kind >> 1 & 7;
			entry->arcs_only = kind & 1;
		}
		entry->node = op_cursor_uleb(bytes);
		entry->count = fields & OP_HAS_COUNT ? op_cursor_uleb(bytes) : 1;
		entry->looks = fields & OP_HAS_LOOKS ? op_cursor_uleb(bytes) : 0;
		entry->squares = fields & OP_HAS_LOOKS ? op_cursor_uleb(bytes) : 0;
		/* A daemon may have added an event since the record was read. */
		if (!bytes->failed && entry->node && entry->node < journal->nodes.count &&
		    entry->thread < journal->threads.count && entry->event < journal->event_count)
			return true;
	}
	return false;
}

uint32_t op_journal_owner(const struct op_journal *journal, const struct op_task *thread,
			  uint32_t image)
{
	const struct op_session_images *images = &journal->images;
	enum op_image_role role = images->items[image].info.role;
	bool has_app = thread->app != OP_NO_IMAGE &&
		       op_image_role_owns(images->items[thread->app].info.role);

	if (!op_image_role_is_dependent(role, thread->flags & OP_SEPARATE_LIB,
					thread->flags & OP_SEPARATE_KERNEL))
		return image;
	if (has_app)
		return thread->app;
	return role == OP_IMAGE_ANON && images->unknown_user ? images->unknown_user - 1 : image;
}
