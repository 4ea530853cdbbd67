#include "daemon/helper/inside.h"

#include <grp.h>
#include <sys/prctl.h>

#include "libutil/command.h"
#include "libutil/file.h"

#define NOBODY 65534

bool opd_helper_tell(struct op_buffer *out)
{
	bool sent = op_write_all(STDOUT_FILENO, out->data, out->size);

	op_buffer_truncate(out, 0);
	return sent;
}

int opd_helper_receive_fd(void)
{
	char byte;
	int fd;

	opd_packet_receive(OP_EXTRA_FD, &byte, 1, &fd, 1);
	return fd;
}

/* Not being dumpable keeps nobody's other processes from reading root's data through this one. */
struct op_error *opd_helper_drop_root(void)
{
	if ((!geteuid() && (setgroups(0, NULL) || setresgid(NOBODY, NOBODY, NOBODY) ||
			    setresuid(NOBODY, NOBODY, NOBODY))) ||
	    prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return op_error_errno("cannot give up root");
	return NULL;
}

int opd_helper_exit(struct op_error *err)
{
	op_auto(buffer) struct op_buffer out = { 0 };

	if (!err)
		return EXIT_SUCCESS;

	size_t begun = opd_message_begin(&out, OPD_MESSAGE_FAILED);

	op_buffer_string(&out, err->message, OPD_MESSAGE_MAX_BODY / 4);
	op_buffer_string(&out, err->remedy, OPD_MESSAGE_MAX_BODY / 4);
	opd_message_end(&out, begun);
	opd_helper_tell(&out);
	op_error_free(err);
	return EXIT_FAILURE;
}
