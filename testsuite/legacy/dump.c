/* dump FILE...: prints sample files as "TOTAL FILE", then a line for each offset or arc. */
#include <inttypes.h>

#include "libop/limits.h"
#include "libop/session/samplefile.h"
#include "libutil/file.h"
#include "libutil/program.h"

static int compare_counts(const void *a, const void *b)
{
	const struct op_count *left = a, *right = b;

	return OP_COMPARE(left->key, right->key);
}

static struct op_error *dump(const char *path)
{
	op_auto(buffer) struct op_buffer bytes = { 0 };
	op_auto(vector) OP_VECTOR(struct op_count) counts = { 0 };
	struct op_sample_file file;
	uint64_t total = 0;

	op_try(op_read_file(AT_FDCWD, path, OP_MAX_FILE_BYTES, &bytes));
	op_try(op_sample_file_parse(bytes.data, bytes.size, &file));
	for (size_t i = 0; i < file.node_count; i++) {
		op_vector_push(&counts, op_sample_file_node(&file, i));
		total += counts.items[i].count;
	}
	op_vector_sort(&counts, compare_counts);
	printf("%" PRIu64 " %s\n", total, path);
	op_vector_each(node, &counts) {
		if (strstr(path, "/{cg}/"))
			printf("\t%" PRIx64 ">%" PRIx32, node->key >> 32, (uint32_t)node->key);
		else
			printf("\t%" PRIx64, node->key);
		printf(" %" PRIu64 "\n", node->count);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	struct op_error *err = NULL;

	for (int i = 1; !err && i < argc; i++)
		err = dump(argv[i]);
	return op_exit_status(err);
}
