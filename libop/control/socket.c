#include "libop/control/socket.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "libutil/file.h"

/* Going through the descriptor keeps a directory of any depth within the 108 bytes. */
static struct sockaddr_un address_in(int dir)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" OP_SOCKET_FILE,
		 dir);
	return address;
}

struct op_error *op_control_listen(int dir, int *ret)
{
	op_auto(fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = address_in(dir);

	unlinkat(dir, OP_SOCKET_FILE, 0);
	/* Linux gives the file the mode that the socket has when it is bound. */
	if (fd < 0 || fchmod(fd, 0600) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
		return op_error_errno("cannot make the socket " OP_SOCKET_FILE);
	*ret = op_take_fd(&fd);
	return NULL;
}

struct op_error *op_control_connect(int dir, int *ret, pid_t *daemon)
{
	op_auto(fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const struct timeval patience = { .tv_sec = OP_COMMAND_TIMEOUT_S };
	struct sockaddr_un address = address_in(dir);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	*ret = -1;
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return errno == ENOENT || errno == ECONNREFUSED ?
			       NULL :
			       op_error_errno("cannot reach oprofiled");
	if (peer.uid && peer.uid != geteuid())
		return op_error_new("the socket " OP_SOCKET_FILE " belongs to user %u", peer.uid);
	*daemon = peer.pid;
	*ret = op_take_fd(&fd);
	return NULL;
}

bool op_control_send(int fd, const struct op_buffer *text)
{
	for (size_t done = 0; done < text->size;) {
		ssize_t sent = TEMP_FAILURE_RETRY(
			send(fd, text->data + done, text->size - done, MSG_NOSIGNAL));

		if (sent < 0)
			return false;
		done += sent;
	}
	return true;
}

struct op_error *op_control_call(int fd, const struct op_request *request, struct op_reply *reply)
{
	op_auto(buffer) struct op_buffer text = { 0 };

	op_request_format(request, &text);
	/* If the daemon hung up, what it said before that, or its silence, explains it best. */
	if (op_control_send(fd, &text))
		shutdown(fd, SHUT_WR);
	return op_reply_receive(fd, reply);
}
