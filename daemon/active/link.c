#include "daemon/active/link.h"

#include <errno.h>
#include <poll.h>

#include "daemon/child.h"
#include "libutil/clock.h"

#define READ_BYTES (64 << 10) /* at a time, so that one guest cannot hold up the loop */
#define GRACE_NS (3 * OP_SECOND)

struct opd_link {
	const struct opd_link_ops *ops;
	void *context;
	struct opd_child child;
	struct opd_watch *watch;
	struct op_buffer input, output;
	size_t sent; /* of the output */
};

/* If the helper has gone, reading finds that out, and its last words too. */
static void send_some(struct opd_link *link)
{
	ssize_t size = send(link->child.socket, link->output.data + link->sent,
			    link->output.size - link->sent, MSG_NOSIGNAL);

	if (size >= 0)
		link->sent += size;
	else if (errno != EAGAIN && errno != EINTR)
		link->sent = link->output.size;
	if (link->sent > link->output.size / 2) {
		op_buffer_consume(&link->output, link->sent);
		link->sent = 0;
	}
}

static struct op_error *take_message(void *context, unsigned type, struct op_cursor *body)
{
	struct opd_link *link = context;

	if (type != OPD_HELPER_FAILED)
		return link->ops->message(link->context, type, body);

	struct op_error *err = op_error_new("%s", op_cursor_string(body));
	const char *remedy = op_cursor_string(body);

	return *remedy ? op_error_remedy(err, "%s", remedy) : err;
}

static void serve_socket(void *context, uint32_t events)
{
	struct opd_link *link = context;
	char bytes[READ_BYTES];

	if (link->output.size)
		send_some(link);
	if (events & EPOLLOUT && !link->output.size)
		opd_watch_events(link->watch, EPOLLIN);
	if (!(events & ~EPOLLOUT))
		return;

	ssize_t size = read(link->child.socket, bytes, sizeof(bytes));
	struct op_error *err = NULL;

	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (size > 0) {
		op_buffer_add(&link->input, bytes, size);
		err = opd_wire_split(&link->input, take_message, link);
	}
	if (size <= 0 || err)
		link->ops->ended(link->context, err);
}

struct op_error *opd_link_create(struct opd_loop *loop, const char *const *argv,
				 const struct opd_link_ops *ops, void *context,
				 struct opd_link **ret)
{
	struct opd_link *link = op_new(struct opd_link);
	struct op_error *err = opd_child_start(argv, SOCK_STREAM, &link->child);

	link->ops = ops;
	link->context = context;
	if (!err)
		err = opd_watch_fd(loop, link->child.socket, EPOLLIN, serve_socket, link,
				   &link->watch);
	if (err)
		opd_link_destroy(link);
	else
		*ret = link;
	return err;
}

void opd_link_destroy(struct opd_link *link)
{
	if (!link)
		return;

	struct pollfd room = { .fd = link->child.socket, .events = POLLOUT };
	uint64_t until_ns = op_now_ns() + GRACE_NS;

	while (link->output.size && op_now_ns() < until_ns &&
	       poll(&room, 1, GRACE_NS / OP_MILLISECOND) > 0)
		send_some(link);
	opd_watch_destroy(link->watch);
	opd_child_stop(&link->child, GRACE_NS);
	op_buffer_deinit(&link->input);
	op_buffer_deinit(&link->output);
	free(link);
}

struct op_buffer *opd_link_output(struct opd_link *link)
{
	if (!link->output.size)
		opd_watch_events(link->watch, EPOLLIN | EPOLLOUT);
	return &link->output;
}
