/* The daemon's control sockets: one in its session directory, one beside daemonrc. */
#pragma once

#include "libop/control/message.h"

#define OP_SOCKET_FILE "opd_socket"
/* How long the daemon may take over one command before it counts as stuck. */
#define OP_COMMAND_TIMEOUT_S 60

/* Replaces any socket in the open directory with one that only its owner may use. */
struct op_error *op_control_listen(int dir, int *ret);
/* Stores -1 if no daemon listens there.  A user who may not connect gets the code EACCES. */
struct op_error *op_control_connect(int dir, int *ret, pid_t *daemon);

/* Sends the request, then acts as op_reply_receive().  A timeout has the code EAGAIN. */
struct op_error *op_control_call(int fd, const struct op_request *request, struct op_reply *reply);

/* Writes it all, as op_write_all() does, but never raises SIGPIPE. */
bool op_control_send(int fd, const struct op_buffer *text);
