/*
 * The control sockets.  Clients are heard one at a time, in handlers, but their requests are taken
 * up outside any handler, so a command never runs inside another one's wait.
 */
#pragma once

#include "daemon/loop.h"
#include "libop/control/message.h"

struct opd_server;

/* Takes `inherited`, a listening socket or -1. */
struct op_error *opd_server_create(struct opd_loop *loop, int inherited, struct opd_server **ret);
/* A client that is still waiting sees the end of the stream when the process ends. */
void opd_server_destroy(struct opd_server *server);

/* Listens in the open session directory too, in place of any earlier socket there. */
struct op_error *opd_server_listen(struct opd_server *server, int session_dir);

bool opd_server_has_request(const struct opd_server *server);
/* The request, which lasts until the reply, or the reason to refuse it: other users may only dump.
 */
struct op_error *opd_server_request(struct opd_server *server, struct op_request *ret);
/* With `last`, the client is left waiting for the process to end. */
void opd_server_reply(struct opd_server *server, const struct op_reply *reply, bool last);
