#include "libop/control/launch.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "libop/control/message.h"
#include "libop/session/layout.h"
#include "libop/setup/daemonrc.h"
#include "libutil/file.h"
#include "libutil/program.h"

void op_fill_standard_streams(void)
{
	op_auto(fd) int fd = -1;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
}

static struct op_error *setup_in_memory(const struct op_setup *setup, int *ret)
{
	op_auto(buffer) struct op_buffer text = { 0 };
	op_auto(fd) int fd = memfd_create("daemonrc", MFD_CLOEXEC);

	op_daemonrc_format(setup, &text);
	if (fd < 0 || !op_pwrite_all(fd, text.data, text.size, 0))
		return op_error_errno("cannot pass the setup to oprofiled");
	*ret = op_take_fd(&fd);
	return NULL;
}

static int spawn(const char *program, char *const *argv, int input, int fd, bool detach, pid_t *ret)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	if (fd >= 0)
		posix_spawn_file_actions_adddup2(&actions, fd, OP_LAUNCH_FD);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, detach ? POSIX_SPAWN_SETSID : 0);

	int code = posix_spawn(ret, program, &actions, &attributes, argv, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return code;
}

struct op_error *op_launch(enum op_launch_mode mode, const struct op_setup *setup,
			   const struct op_strings *arguments, int fd, pid_t *ret)
{
	static const char *const mode_options[] = {
		[OP_LAUNCH_DAEMON] = "--for-opcontrol",
		[OP_LAUNCH_PRIVATE] = "--for-operf",
		[OP_LAUNCH_CHECK] = "--check",
	};
	op_auto(strings) struct op_strings argv = { 0 };
	op_auto(free) char *program = NULL;
	op_auto(fd) int input = -1;
	uid_t reader = op_invoking_user();

	op_try(op_find_program("oprofiled", &program));
	op_try(setup_in_memory(setup, &input));
	op_strings_add(&argv, program);
	op_vector_push(&argv, op_format("--session-dir=%s", setup->session_dir));
	op_strings_add(&argv, "--daemonrc=-");
	op_strings_add(&argv, mode_options[mode]);
	if (reader != OP_NO_READER)
		op_vector_push(&argv, op_format("--reader=%u", reader));
	op_vector_each(argument, arguments)
		op_strings_add(&argv, *argument);
	op_vector_push(&argv, NULL);

	/* Ctrl-C is for operf's command; the recording goes on until operf ends it. */
	errno = spawn(program, argv.items, input, fd, mode == OP_LAUNCH_PRIVATE, ret);
	return errno ? op_error_errno("cannot run %s", program) : NULL;
}

bool op_launch_wait(pid_t pid)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return false;
	if (WIFSIGNALED(status))
		op_warn("oprofiled was killed by signal %d", WTERMSIG(status));
	return !status;
}
