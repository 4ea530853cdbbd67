#include "pp/annotate/objdump.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/wait.h>

#define READ_BYTES (64 * 1024)

static void make_command(const struct pp_annotation *annotation, const struct pp_image *image,
			 uint64_t start, uint64_t end, struct op_strings *words)
{
	const char *path = image->file.path;

	op_strings_add(words, "objdump");
	op_strings_add(words, "-d");
	op_strings_add(words, "--no-show-raw-insn");
	if (annotation->source)
		op_strings_add(words, "-S");
	/* All the sections of a module start at 0, and we keep samples for only one. */
	if (image->info && image->file.elf->header.e_type == ET_REL)
		op_strings_add(words, "--section=.text");
	if (end) {
		op_vector_push(words, op_format("--start-address=0x%" PRIx64, start));
		op_vector_push(words, op_format("--stop-address=0x%" PRIx64, end));
	}
	op_vector_each(param, &annotation->objdump_params)
		op_strings_add(words, *param);
	/* A name that starts with a dash or an at sign would be taken for options. */
	op_vector_push(words, op_format("%s%s", *path == '/' ? "" : "./", path));
	op_vector_push(words, NULL);
}

static struct op_error *start_child(char **words, pid_t *child, int *ret)
{
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return op_error_errno("cannot run objdump");
	*ret = ends[0];
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);

	int failure = posix_spawnp(child, words[0], &actions, NULL, words, environ);

	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	errno = failure;
	return failure ? op_error_remedy(op_error_errno("cannot run objdump"), "install binutils") :
			 NULL;
}

static void read_lines(int fd, pp_line_handler *handle, void *context)
{
	op_auto(buffer) struct op_buffer text = { 0 };

	for (ssize_t got = 1; got > 0;) {
		size_t had = text.size, done = 0;

		got = TEMP_FAILURE_RETRY(read(fd, op_buffer_extend(&text, READ_BYTES), READ_BYTES));
		op_buffer_truncate(&text, had + OP_MAX(got, 0));
		for (const char *end; (end = memchr(text.data + done, '\n', text.size - done));) {
			size_t length = end + 1 - (text.data + done);

			handle(context, text.data + done, length);
			done += length;
		}
		op_buffer_consume(&text, done);
	}
}

struct op_error *pp_objdump(const struct pp_annotation *annotation, const struct pp_image *image,
			    uint64_t start, uint64_t end, pp_line_handler *handle, void *context)
{
	op_auto(strings) struct op_strings words = { 0 };
	op_auto(fd) int fd = -1;
	pid_t child = 0;
	int status = 0;

	make_command(annotation, image, start, end, &words);
	op_try(start_child(words.items, &child, &fd));
	read_lines(fd, handle, context);
	op_cleanup_fd(&fd);
	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status)
		return op_error_new("objdump failed on %s", image->file.path);
	return NULL;
}
