/* The daemon's side of the socket to oprofile-channel.  Nothing here waits, except to close. */
#pragma once

#include "daemon/active/protocol.h"
#include "daemon/loop.h"

struct opd_link;

struct opd_link_ops {
	/* A message from the helper.  An error ends the link. */
	opd_wire_handler *message;
	/* The helper has gone.  Owns `err`, which is NULL for an orderly end.  Destroys the link.
	 */
	void (*ended)(void *context, struct op_error *err);
};

/* `argv` is as for opd_child_start(). */
struct op_error *opd_link_create(struct opd_loop *loop, const char *const *argv,
				 const struct opd_link_ops *ops, void *context,
				 struct opd_link **ret);
/* Gives the helper a moment to take what is still queued, and to end.  Safe for NULL. */
void opd_link_destroy(struct opd_link *link);

/* What is appended here before the loop next runs is sent as soon as the helper will take it. */
struct op_buffer *opd_link_output(struct opd_link *link);
