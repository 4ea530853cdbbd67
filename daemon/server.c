#include "daemon/server.h"

#include <errno.h>
#include <sys/socket.h>

#include "libop/control/socket.h"
#include "libutil/clock.h"
#include "libutil/file.h"

/* How long a client may keep the others waiting, as it writes its request or reads the reply. */
#define OWNER_PATIENCE_S 10
#define READER_PATIENCE_S 1
#define READER_REQUEST_BYTES 256
#define RETRY_NS (100 * OP_MILLISECOND)

struct listener {
	struct opd_server *server;
	int fd;
	struct opd_watch *watch;
};

struct opd_server {
	struct opd_loop *loop;
	struct listener listeners[2]; /* opcontrol's, and the one in the session directory */
	struct opd_watch *timer;
	int spare; /* closed to make room for a client when descriptors have run out */

	int client;
	struct opd_watch *client_watch;
	bool client_is_owner;
	struct op_buffer request;
	bool complete;
};

static void set_listening(struct opd_server *server, bool on)
{
	for (size_t i = 0; i < OP_COUNT(server->listeners); i++)
		if (server->listeners[i].watch)
			opd_watch_events(server->listeners[i].watch, on ? EPOLLIN : 0);
}

static void stop_hearing(struct opd_server *server)
{
	opd_watch_destroy(op_take(server->client_watch));
	opd_timer_disarm(server->timer);
}

static void next_client(void *context, uint32_t events OP_UNUSED)
{
	struct opd_server *server = context;

	stop_hearing(server);
	op_cleanup_fd(&server->client);
	op_buffer_deinit(&server->request);
	server->request = (struct op_buffer){ 0 };
	server->complete = false;
	if (server->spare < 0)
		server->spare = open("/", O_PATH | O_CLOEXEC);
	set_listening(server, true);
}

static void hear(void *context, uint32_t events OP_UNUSED)
{
	struct opd_server *server = context;
	size_t limit = server->client_is_owner ? OP_MESSAGE_MAX_BYTES : READER_REQUEST_BYTES;
	char bytes[16384];
	ssize_t got = recv(server->client, bytes, sizeof(bytes), MSG_DONTWAIT);

	if (got > 0 && server->request.size + got <= limit) {
		op_buffer_add(&server->request, bytes, got);
	} else if (!got && server->request.size) {
		stop_hearing(server);
		server->complete = true;
	} else if (got >= 0 || (errno != EAGAIN && errno != EINTR)) {
		next_client(server, 0);
	}
}

static void accept_client(void *context, uint32_t events OP_UNUSED)
{
	struct listener *listener = context;
	struct opd_server *server = listener->server;
	struct ucred peer;
	socklen_t size = sizeof(peer);

	set_listening(server, false);
	op_cleanup_fd(&server->spare);
	server->client = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
	opd_timer_arm(server->timer, RETRY_NS);
	if (server->client < 0 ||
	    getsockopt(server->client, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return;
	server->client_is_owner = !peer.uid || peer.uid == geteuid();

	const struct timeval patience = { .tv_sec = server->client_is_owner ? OWNER_PATIENCE_S :
									      READER_PATIENCE_S };
	op_auto(error) struct op_error *err = opd_watch_fd(server->loop, server->client, EPOLLIN,
							   hear, server, &server->client_watch);

	setsockopt(server->client, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (!err)
		opd_timer_arm(server->timer, patience.tv_sec * OP_SECOND);
}

static void close_listener(struct listener *listener)
{
	opd_watch_destroy(op_take(listener->watch));
	op_cleanup_fd(&listener->fd);
}

static struct op_error *watch_listener(struct listener *listener, int fd)
{
	struct opd_server *server = listener->server;

	close_listener(listener);
	listener->fd = fd;
	op_try(opd_watch_fd(server->loop, fd, EPOLLIN, accept_client, listener, &listener->watch));
	set_listening(server, server->client < 0);
	return NULL;
}

struct op_error *opd_server_create(struct opd_loop *loop, int inherited, struct opd_server **ret)
{
	/* Clients take the daemon's pid from whoever called listen() last. */
	if (inherited >= 0 && listen(inherited, SOMAXCONN) < 0)
		return op_error_errno("cannot take over opcontrol's socket");

	struct opd_server *server = op_new(struct opd_server);

	server->loop = loop;
	server->client = server->spare = -1;
	for (size_t i = 0; i < OP_COUNT(server->listeners); i++)
		server->listeners[i] = (struct listener){ .server = server, .fd = -1 };
	server->timer = opd_watch_timer(loop, next_client, server);
	next_client(server, 0);

	struct op_error *err = inherited >= 0 ? watch_listener(&server->listeners[0], inherited) :
						NULL;

	if (err)
		opd_server_destroy(server);
	else
		*ret = server;
	return err;
}

void opd_server_destroy(struct opd_server *server)
{
	if (!server)
		return;
	stop_hearing(server);
	for (size_t i = 0; i < OP_COUNT(server->listeners); i++)
		close_listener(&server->listeners[i]);
	opd_watch_destroy(server->timer);
	op_cleanup_fd(&server->spare);
	op_buffer_deinit(&server->request);
	free(server);
}

struct op_error *opd_server_listen(struct opd_server *server, int session_dir)
{
	int fd;

	op_try(op_control_listen(session_dir, &fd));
	return watch_listener(&server->listeners[1], fd);
}

bool opd_server_has_request(const struct opd_server *server)
{
	return server->complete;
}

struct op_error *opd_server_request(struct opd_server *server, struct op_request *ret)
{
	op_try(op_request_parse(server->request.data, ret));
	if (!server->client_is_owner && (ret->verb != OP_VERB_DUMP || ret->reader != OP_NO_READER))
		return op_error_new(
			"Normal users are limited to either '--dump' or '--list-events'.");
	return NULL;
}

void opd_server_reply(struct opd_server *server, const struct op_reply *reply, bool last)
{
	op_auto(buffer) struct op_buffer text = { 0 };

	op_reply_format(reply, &text);
	op_control_send(server->client, &text);
	if (!last)
		next_client(server, 0);
}
