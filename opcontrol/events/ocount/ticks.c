/* perf_event's clocks tell neither idle from busy nor user from kernel, but /proc does. */
#include "libutil/file.h"
#include "libutil/text.h"
#include "opcontrol/events/ocount/ocount.h"

#define MAX_STAT_BYTES (16 << 20)

/* Reads numbers that follow each other; those that are missing are 0. */
static void read_numbers(const char *text, uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char *end;

		numbers[i] = strtoull(text, &end, 10);
		text = end;
	}
}

static bool read_cpu(int cpu, struct ocount_ticks *ret)
{
	enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, FIELDS };
	op_auto(buffer) struct op_buffer text = { 0 };
	op_auto(error) struct op_error *err =
		op_read_file(AT_FDCWD, "/proc/stat", MAX_STAT_BYTES, &text);
	op_auto(free) char *label = op_format("\ncpu%d ", cpu);
	const char *line = strstr(op_buffer_text(&text), label);
	uint64_t field[FIELDS];

	if (err || !line)
		return false;
	read_numbers(line + strlen(label), field, FIELDS);
	*ret = (struct ocount_ticks){ .user = field[USER] + field[NICE],
				      .kernel = field[SYSTEM] + field[IRQ] + field[SOFTIRQ],
				      .idle = field[IDLE] + field[IOWAIT] };
	return true;
}

static bool read_task(enum ocount_mode mode, int id, struct ocount_ticks *ret)
{
	/* Counted from the field after the state. */
	enum { USER = 10, KERNEL, CHILDREN_USER, CHILDREN_KERNEL, FIELDS };
	op_auto(free) char *path = mode == OCOUNT_COMMAND ?
					   op_format("/proc/%d/stat", id) :
					   op_format("/proc/%d/task/%d/stat", id, id);
	op_auto(free) char *text = op_read_value(path);
	const char *name_end = text ? strrchr(text, ')') : NULL;
	uint64_t field[FIELDS];

	if (!name_end || strlen(name_end) < strlen(") S"))
		return false;
	read_numbers(name_end + strlen(") S"), field, FIELDS);
	*ret = (struct ocount_ticks){ .user = field[USER], .kernel = field[KERNEL] };
	if (mode != OCOUNT_THREADS) {
		ret->user += field[CHILDREN_USER];
		ret->kernel += field[CHILDREN_KERNEL];
	}
	return true;
}

bool ocount_ticks_read(enum ocount_mode mode, int id, struct ocount_ticks *ret)
{
	return mode == OCOUNT_CPUS || mode == OCOUNT_SYSTEM ? read_cpu(id, ret) :
							      read_task(mode, id, ret);
}
