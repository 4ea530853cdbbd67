#include <errno.h>
#include <sys/sendfile.h>

#include "libop/limits.h"
#include "libop/session/layout.h"
#include "libutil/program.h"
#include "pp/archive/archive.h"
#include "pp/base/destination.h"
#include "pp/base/progress.h"

#define COPIES_PER_JOB 32

struct writing {
	struct pp_copies *copies;
	const struct pp_destination *destination;
	struct op_error **failures; /* one for each job */
};

static bool copy_contents(int from, int to, const struct stat *source)
{
	const struct timespec times[] = { source->st_atim, source->st_mtim };
	op_auto(buffer) struct op_buffer generated = { 0 };
	/* A program in an archive is there to be read, so it loses any set-id bits. */
	mode_t mode = source->st_mode & ACCESSPERMS;
	ssize_t sent = 0;

	/* /proc/kallsyms says that it is empty, and shows its addresses only to some readers. */
	if (!source->st_size) {
		op_auto(error) struct op_error *err =
			op_read_fd(from, "", OP_MAX_FILE_BYTES, &generated);

		if (err || !op_write_all(to, generated.data, generated.size))
			return false;
		mode = generated.size ? OP_SESSION_FILE_MODE : mode;
	}
	while (source->st_size && (sent = sendfile(to, from, NULL, 1 << 30)) > 0)
		continue;
	return !sent && !fchmod(to, mode) && !futimens(to, times);
}

static struct op_error *copy_one(struct pp_copy *copy, struct pp_destination *destination)
{
	op_auto(fd) int from = -1;
	op_auto(fd) int to = -1;
	struct stat source;

	copy->fault = op_open_regular(AT_FDCWD, copy->source, &source, &from);
	if (copy->fault)
		return NULL;
	destination->directory_mode = copy->private ? OP_SESSION_DIR_MODE : ACCESSPERMS;
	op_try(pp_destination_create(destination, copy->target, &source, S_IRUSR | S_IWUSR, &to));
	if (!copy_contents(from, to, &source) || close(op_take_fd(&to)) < 0)
		return op_error_errno("cannot write %s/%s", destination->path, copy->target);
	return NULL;
}

static struct op_error *copy_range(const struct writing *writing, size_t first, size_t end)
{
	struct pp_destination destination = *writing->destination;
	struct op_error *err = NULL;

	for (size_t i = first; i < end && !err; i++) {
		if (writing->copies->items[i].target)
			err = copy_one(&writing->copies->items[i], &destination);
	}
	pp_destination_rest(&destination);
	return err;
}

static void run_job(void *context, size_t index)
{
	const struct writing *writing = context;
	size_t first = index * COPIES_PER_JOB;

	writing->failures[index] = copy_range(
		writing, first, OP_MIN(first + COPIES_PER_JOB, writing->copies->growing));
}

/* Several images may be one file. */
static void drop_repeats(struct pp_copies *copies)
{
	op_auto(keymap) struct op_keymap targets = { 0 };

	op_vector_each(copy, copies) {
		if (op_keymap_insert(&targets, copy->target, strlen(copy->target))->number++)
			free(op_take(copy->target));
	}
}

static struct op_error *copy_all(struct pp_copies *copies, const struct pp_destination *destination)
{
	size_t jobs = (copies->growing + COPIES_PER_JOB - 1) / COPIES_PER_JOB;
	op_auto(free) struct op_error **failures = op_calloc(jobs, sizeof(*failures));
	struct writing writing = { copies, destination, failures };
	struct op_error *err = NULL;

	/* Made first, so that these directories are open to all whatever comes below them. */
	op_auto(fd) int samples = op_open_beneath(
		destination->root, &(OP_DEFAULT_SESSION_DIR "/" OP_SAMPLES_DIR)[1], ACCESSPERMS);

	if (samples < 0)
		return op_error_errno("cannot make the directories of %s", destination->path);
	pp_parallel("copying", jobs, run_job, &writing);
	for (size_t i = 0; i < jobs; i++)
		err = op_error_first(err, failures[i]);
	return err ?: copy_range(&writing, copies->growing, copies->count);
}

struct op_error *pp_archive_write(struct pp_copies *copies, const char *directory)
{
	struct pp_destination destination;

	op_try(pp_destination_open(directory, &destination));
	drop_repeats(copies);

	struct op_error *err = copy_all(copies, &destination);

	pp_destination_deinit(&destination);
	op_vector_each(copy, copies) {
		if (copy->fault && !(copy->optional && copy->fault->code == ENOENT))
			op_warn_error(op_error_context(op_take(copy->fault), "not archived"));
	}
	return err;
}
