/*
 * replay [-v] <RECORDING: unwinds each stack of a recording twice, with its files' tables and with
 * those withheld, and prints how the second compares with the first.  -v also says where they part.
 * The recording is from `perf record -o - -e cpu-clock:u --call-graph dwarf`, on one CPU.
 */
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/auxv.h>

#include "libop/limits.h"
#include "libop/unwind/tables.h"
#include "libop/unwind/unwind.h"
#include "libutil/clock.h"

#define HEADER_BYTES 16
#define RECORD_ATTRIBUTES 64
#define VDSO_BYTES 8192

struct file {
	const char *path;
	struct op_object *object;
	struct op_tables *tables;
};

struct mapping {
	uint64_t start, size, offset;
	struct file *file;
};

struct process {
	OP_VECTOR(struct mapping) mappings;
};

struct sample {
	struct op_thread thread;
	const struct process *process;
	struct op_cursor stack;
	uint64_t sp;
	bool withheld;
};

static struct op_keymap files, processes;
static struct perf_event_attr attributes;
static struct op_unwinder unwinders[2];
static struct {
	unsigned all, known, whole, wrong;
	uint64_t cpu_ns;
} totals;
static bool verbose;

static const struct mapping *mapping_at(const struct process *process, uint64_t address)
{
	for (size_t i = process->mappings.count; i--;) {
		if (address - process->mappings.items[i].start < process->mappings.items[i].size)
			return &process->mappings.items[i];
	}
	return NULL;
}

static bool place(struct op_thread *thread, uint64_t address, struct op_code_place *ret)
{
	const struct mapping *mapping = mapping_at(((struct sample *)thread)->process, address);

	if (mapping)
		*ret = (struct op_code_place){ (uintptr_t)mapping->file,
					       address - mapping->start + mapping->offset,
					       !mapping->file->object, .owner = mapping->file };
	return mapping;
}

static size_t read_code(struct op_text *text, uint64_t address, void *to, size_t size)
{
	struct op_code_place at;

	if (!place((struct op_thread *)text, address, &at))
		return 0;
	return op_tables_code(((struct file *)at.owner)->tables, at.offset, to, size);
}

static bool read_stack(struct op_thread *thread, uint64_t address, uint64_t *ret)
{
	struct op_cursor stack = ((struct sample *)thread)->stack;

	op_cursor_seek(&stack, address - ((struct sample *)thread)->sp);
	*ret = op_cursor_u64(&stack);
	return !stack.failed;
}

static bool find_rule(struct op_thread *thread, uint64_t address OP_UNUSED,
		      const struct op_code_place *at, bool returns OP_UNUSED, struct op_rule *ret)
{
	return !((struct sample *)thread)->withheld &&
	       op_tables_rule(((struct file *)at->owner)->tables, thread->text.arch, at->offset,
			      ret);
}

static void print_place(const struct process *process, const char *what, uint64_t address)
{
	const struct mapping *mapping = mapping_at(process, address);

	if (mapping)
		printf("%s %s+%#" PRIx64 "\n", what, mapping->file->path,
		       address - mapping->start + mapping->offset);
}

static void compare(struct sample *sample)
{
	struct op_unwind_frame truth[OP_MAX_DEPTH], found[OP_MAX_DEPTH];
	struct sample again = *sample;
	unsigned depth = op_unwind(&unwinders[0], &sample->thread, truth, OP_MAX_DEPTH), same = 0;
	uint64_t began = op_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	bool known = true, whole = true;

	again.withheld = true;

	unsigned count = op_unwind(&unwinders[1], &again.thread, found, OP_MAX_DEPTH);

	totals.cpu_ns += op_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began;
	for (unsigned i = 0; i < depth; i++) {
		if (verbose && known && truth[i].cut)
			print_place(sample->process, "unknown", truth[i].address);
		known &= !truth[i].cut;
	}
	for (unsigned i = 0; i < count; i++)
		whole &= !found[i].cut;
	while (same < OP_MIN(depth, count) && truth[same].address == found[same].address &&
	       !(same && found[same - 1].cut))
		same++;

	bool right = whole && same == depth && same == count;

	totals.all++;
	totals.known += known;
	totals.whole += whole;
	totals.wrong += whole && !right && (known || !truth[same - 1].cut);
	if (verbose && known && !right)
		print_place(sample->process, whole ? "wrong" : "cut", truth[same - 1].address);
}

static struct process *process_of(uint32_t pid)
{
	struct op_keymap_entry *entry = op_keymap_insert(&processes, &pid, sizeof(pid));

	return entry->pointer = entry->pointer ?: op_new(struct process);
}

static void take_sample(struct op_cursor *in)
{
	/* DWARF's number for each of perf's registers. */
	static const uint8_t numbers[] = {
		0, 3, 2, 1, 4, 5, 6, 7, 16, [16] = 8, 9, 10, 11, 12, 13, 14, 15
	};
	const uint64_t skipped = PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
				 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	struct sample sample = { .thread = { { &op_arch_x86_64, .read = read_code },
					     read_stack,
					     place,
					     find_rule,
					     .effort = 4000 } };

	op_cursor_bytes(in, attributes.sample_type & PERF_SAMPLE_IDENTIFIER ? 16 : 8);
	sample.process = process_of(op_cursor_u64(in));
	op_cursor_bytes(in,
			sizeof(uint64_t) * __builtin_popcountll(attributes.sample_type & skipped));
	op_cursor_bytes(in, sizeof(uint64_t) * op_cursor_u64(in));
	if (op_cursor_u64(in) != PERF_SAMPLE_REGS_ABI_64)
		return;
	for (size_t i = 0; i < OP_COUNT(numbers); i++) {
		uint64_t value = attributes.sample_regs_user >> i & 1 ? op_cursor_u64(in) : 0;

		if (!i || numbers[i])
			op_thread_set(&sample.thread, numbers[i], value);
	}
	sample.sp = sample.thread.registers[op_arch_x86_64.sp];
	sample.stack.start = op_cursor_bytes(in, op_cursor_u64(in));
	sample.stack.size = op_cursor_u64(in);
	if (!in->failed)
		compare(&sample);
}

static struct file *open_file(const char *path)
{
	struct op_keymap_entry *entry = op_keymap_insert(&files, path, strlen(path));
	static char vdso[VDSO_BYTES];

	if (entry->pointer)
		return entry->pointer;

	struct file *file = entry->pointer = op_new(struct file);

	file->path = entry->key;
	memcpy(vdso, (const void *)getauxval(AT_SYSINFO_EHDR), sizeof(vdso));
	op_error_free(strcmp(path, "[vdso]") ?
			      op_object_open(path, OP_OBJECT_MAP, &file->object) :
			      op_object_from_memory(vdso, sizeof(vdso), &file->object));
	file->tables = op_tables_open(file->object, SIZE_MAX);
	return file;
}

static void take_news(unsigned type, struct op_cursor *in)
{
	struct process *process = process_of(op_cursor_u32(in));
	const struct process *parent = process_of(op_cursor_u32(in));
	struct mapping mapping;

	if (type == PERF_RECORD_FORK && parent != process) {
		op_vector_each(inherited, &parent->mappings)
			op_vector_push(&process->mappings, *inherited);
	} else if (type == PERF_RECORD_MMAP2) {
		mapping.start = op_cursor_u64(in);
		mapping.size = op_cursor_u64(in);
		mapping.offset = op_cursor_u64(in);
		op_cursor_bytes(in, 24);
		if (!(op_cursor_u64(in) & 4)) /* PROT_EXEC */
			return;
		mapping.file = open_file(op_cursor_string(in));
		op_vector_push(&process->mappings, mapping);
	}
}

int main(int argc, char **argv OP_UNUSED)
{
	static uint64_t body[UINT16_MAX / 8 + 1];
	struct perf_event_header header;

	verbose = argc > 1;
	if (!fread(body, HEADER_BYTES, 1, stdin))
		return 1;
	while (fread(&header, sizeof(header), 1, stdin) && header.size >= sizeof(header)) {
		struct op_cursor in =
			op_cursor_over(body, fread(body, 1, header.size - sizeof(header), stdin));

		if (header.type == RECORD_ATTRIBUTES && !attributes.size)
			memcpy(&attributes, body, sizeof(attributes));
		else if (header.type == PERF_RECORD_SAMPLE)
			take_sample(&in);
		else if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_MMAP2)
			take_news(header.type, &in);
	}
	if (!totals.whole)
		return 1;
	printf("%7u %10.1f %10.1f %7.2f %9.1f\n", totals.all, 100.0 * totals.known / totals.all,
	       100.0 * totals.whole / totals.all, 100.0 * totals.wrong / totals.whole,
	       (double)totals.cpu_ns / 1e3 / totals.all);
	return 0;
}
