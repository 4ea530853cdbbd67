/* The threads or CPUs that a run mode names. */
#include <limits.h>

#include "libutil/file.h"
#include "libutil/text.h"
#include "opcontrol/events/ocount/ocount.h"

#define ONLINE_CPUS "/sys/devices/system/cpu/online"

static bool parse_id(const char *text, int *ret)
{
	uint64_t value = 0;
	bool valid = op_parse_u64(text, 10, &value) && value <= INT_MAX;

	*ret = (int)value;
	return valid;
}

static struct op_error *add_cpus(char *range, const char *online, struct ocount_targets *targets)
{
	op_auto(free) char *typed = op_strdup(range);
	const char *start = strsep(&range, "-");
	int first, last;

	if (!parse_id(start, &first) || !parse_id(range ?: start, &last) || first > last)
		return op_error_new("\"%s\" is not a CPU or a range of CPUs", typed);
	for (int cpu = first; cpu <= last; cpu++) {
		if (!op_cpu_list_has(online, cpu))
			return op_error_new("CPU %d is not on line; these are: %s", cpu, online);
		op_vector_add(targets)->id = cpu;
	}
	return NULL;
}

static struct op_error *add_tasks(const char *word, enum ocount_mode mode,
				  struct ocount_targets *targets)
{
	const char *kind = mode == OCOUNT_THREADS ? "thread" : "process";
	op_auto(strings) struct op_strings threads = { 0 };
	int id;

	if (!parse_id(word, &id))
		return op_error_new("\"%s\" is not a %s id", word, kind);

	op_auto(free) char *path = op_format("/proc/%d/task", id);
	op_auto(fd) int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return op_error_new("there is no %s %d", kind, id);
	if (mode == OCOUNT_THREADS) {
		op_vector_add(targets)->id = id;
		return NULL;
	}
	op_try(op_list_directory(dir, &threads));
	op_vector_each(thread, &threads) {
		if (parse_id(*thread, &id))
			op_vector_add(targets)->id = id;
	}
	return NULL;
}

static int compare_targets(const void *a, const void *b)
{
	const struct ocount_target *left = a, *right = b;

	return OP_COMPARE(left->id, right->id);
}

struct op_error *ocount_targets_find(const struct ocount_options *options,
				     struct ocount_targets *targets)
{
	op_auto(free) char *online = op_read_value(ONLINE_CPUS);
	op_auto(free) char *list = op_strdup(options->list ?: online);
	size_t kept = 0;

	if (!online && ocount_counts_cpus(options))
		return op_error_new("cannot read " ONLINE_CPUS);
	for (char *rest = list, *word; (word = strtok_r(rest, ", \t\r\n", &rest));)
		op_try(ocount_counts_cpus(options) ? add_cpus(word, online, targets) :
						     add_tasks(word, options->mode, targets));
	op_vector_sort(targets, compare_targets);
	op_vector_each(target, targets) {
		if (!kept || targets->items[kept - 1].id != target->id)
			targets->items[kept++] = *target;
	}
	targets->count = kept;
	return kept ? NULL : op_error_new("nothing to count: the list is empty");
}

void ocount_targets_deinit(struct ocount_targets *targets)
{
	op_vector_each(target, targets) {
		op_vector_each(counter, &target->counters)
			close(counter->fd);
		op_vector_deinit(&target->counters);
		free(target->readings);
	}
	op_vector_deinit(targets);
}
