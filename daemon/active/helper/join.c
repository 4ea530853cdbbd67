/* A guest's end: sleeps on a xenstore watch until dom0 offers a ring, then carries one stream. */
#include <errno.h>
#include <poll.h>

#include "daemon/active/helper/channel.h"

struct client {
	struct xs_handle *xenstore;
	struct libxenvchan *ring; /* NULL until it has joined */
	struct op_buffer pending; /* from the daemon, and not yet in the ring */
	bool dismissed; /* dom0 has withdrawn its orders */
};

/* Leaves no ring if the keys are a dead daemon's, or dom0 is still reading the last stream. */
static struct op_error *attach(struct client *client)
{
	op_try(channel_need_device("/dev/xen/gntdev", "xen-gntdev"));

	struct libxenvchan *ring = libxenvchan_client_init(NULL, 0, KEY_RING);

	if (ring && __atomic_load_n(&ring->write.shr->prod, __ATOMIC_SEQ_CST) == 0) {
		ring->blocking = 0;
		client->ring = ring;
	} else {
		libxenvchan_close(ring);
	}
	return NULL;
}

static struct op_error *read_orders(struct client *client)
{
	char **change;

	while ((change = xs_check_watch(client->xenstore)))
		free(change);

	op_auto(free) char *orders = xs_read(client->xenstore, XBT_NULL, KEY_ORDERS, NULL);

	client->dismissed = client->ring && !orders;
	if (orders && !client->ring)
		op_try(attach(client));
	if (orders && client->ring)
		channel_tell(OPD_HELPER_ORDERS, orders, strlen(orders) + 1);
	return NULL;
}

/* Writes until the ring is full, which also asks for a wake-up when it has room. */
static void fill_ring(struct client *client)
{
	int size;

	while (client->pending.size && (size = libxenvchan_write(client->ring, client->pending.data,
								 client->pending.size)) > 0)
		op_buffer_consume(&client->pending, size);
}

/* Sets *daemon_left, unless it is dom0 that ended the stream. */
static struct op_error *carry(struct client *client, bool *daemon_left)
{
	while (!client->ring || (libxenvchan_is_open(client->ring) && !client->dismissed)) {
		struct pollfd fds[] = {
			{ .fd = client->pending.size ? -1 : STDIN_FILENO, .events = POLLIN },
			{ .fd = xs_fileno(client->xenstore), .events = POLLIN },
			{ .fd = client->ring ? libxenvchan_fd_for_select(client->ring) : -1,
			  .events = POLLIN },
		};

		if (poll(fds, OP_COUNT(fds), -1) < 0 && errno != EINTR)
			return op_error_errno("cannot wait for dom0");
		*daemon_left = fds[0].revents && !channel_hear(&client->pending);
		if (*daemon_left)
			break;
		if (fds[1].revents)
			op_try(read_orders(client));
		if (fds[2].revents && libxenvchan_wait(client->ring) != 0)
			return op_error_errno("cannot read the event channel to dom0");
		if (client->ring)
			fill_ring(client);
	}
	return NULL;
}

struct op_error *channel_join(struct xs_handle *xenstore)
{
	struct client client = { .xenstore = xenstore };
	bool daemon_left = false;

	/* Only a hint, which makes dom0's first command wait for this guest. */
	xs_write(xenstore, XBT_NULL, KEY_PRESENT, "1", 1);
	if (!xs_watch(xenstore, KEY_ORDERS, "orders") || xs_fileno(xenstore) < 0)
		return op_error_errno("cannot watch %s in xenstore", KEY_ORDERS);

	struct op_error *err = read_orders(&client);
	uint8_t joined = client.ring != NULL;

	if (!err) {
		channel_tell(OPD_HELPER_READY, &joined, sizeof(joined));
		err = carry(&client, &daemon_left);
	}
	if (err || daemon_left)
		xs_rm(xenstore, XBT_NULL, KEY_PRESENT);
	libxenvchan_close(client.ring);
	op_buffer_deinit(&client.pending);
	return err;
}
