#include "libutil/command.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "libutil/program.h"
#include "libutil/text.h"

static char *find_in_path(const char *name)
{
	op_auto(free) char *directories = op_strdup(getenv("PATH") ?: "/usr/bin:/bin");

	if (strchr(name, '/'))
		return op_strdup(name);
	for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
		op_auto(free) char *path = op_format("%s/%s", *directory ? directory : ".", name);
		struct stat st;

		if (!stat(path, &st) && S_ISREG(st.st_mode) && !access(path, X_OK))
			return op_take(path);
	}
	return NULL;
}

/* The channel closes at a successful exec, and carries the errno of a failed one. */
static __attribute__((noreturn)) void run_child(const char *path, const char *const *argv,
						const sigset_t *mask, int channel)
{
	char go;

	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvp(path, (char *const *)argv);

		int code = errno;

		send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(127);
}

struct op_error *op_command_hold(const char *const *argv, const sigset_t *mask,
				 struct op_command *ret)
{
	op_auto(free) char *path = find_in_path(argv[0]);
	int ends[2];

	if (!path)
		return op_error_new("cannot run %s: it is not in any directory of $PATH", argv[0]);
	if (access(path, X_OK) < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return op_error_errno("cannot run %s", path);

	op_auto(fd) int ours = ends[0];
	op_auto(fd) int theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return op_error_errno("cannot run %s", path);
	if (!pid) {
		close(ours);
		run_child(path, argv, mask, theirs);
	}
	*ret = (struct op_command){ pid, op_take(path), op_take_fd(&ours) };
	return NULL;
}

struct op_error *op_command_release(struct op_command *command)
{
	int code = 0;

	if (send(command->channel, "", 1, MSG_NOSIGNAL) != 1)
		return op_error_errno("cannot run %s", command->path);
	if (TEMP_FAILURE_RETRY(read(command->channel, &code, sizeof(code))) > 0) {
		errno = code;
		return op_error_errno("cannot run %s", command->path);
	}
	op_cleanup_fd(&command->channel);
	return NULL;
}

void op_command_deinit(struct op_command *command)
{
	if (command->pid && command->channel >= 0) {
		/* Other children may have inherited this end, so closing it would not be enough. */
		shutdown(command->channel, SHUT_RDWR);
		op_cleanup_fd(&command->channel);
		TEMP_FAILURE_RETRY(waitpid(command->pid, NULL, 0));
	}
	free(command->path);
	*command = (struct op_command){ 0 };
}

void op_command_warn_of_status(int status)
{
	if (WIFSIGNALED(status))
		op_warn("the command was ended by signal %d (%s)", WTERMSIG(status),
			strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status))
		op_warn("the command exited with status %d", WEXITSTATUS(status));
}
