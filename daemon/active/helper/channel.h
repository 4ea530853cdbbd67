/*
 * opd-channel: the end of an active guest's channel that needs Xen's libraries.  It moves
 * bytes and parses none of a guest's.  It ends when its socket to the daemon closes.
 */
#pragma once

#include <libxenvchan.h>
#include <xenstore.h>

#include "daemon/active/protocol.h"

/* Below the guest's own directory.  Dom0 owns the first three, and the guest the last. */
#define KEY_DIRECTORY "oprofile"
#define KEY_RING KEY_DIRECTORY "/ring"
#define KEY_ORDERS KEY_DIRECTORY "/orders"
#define KEY_PRESENT "data/oprofile"

/* With its control page a guest takes 9 of the 1024 pages that xen-gntalloc has by default. */
#define RING_BYTES (32 << 10)

/* Dom0's end, for one guest, which may send so many bytes a second. */
struct op_error *channel_serve(struct xs_handle *xenstore, unsigned domain, uint64_t rate);
/* A guest's end, for one stream. */
struct op_error *channel_join(struct xs_handle *xenstore);

/* Sends the daemon one message, and waits until it is taken.  False if the daemon has gone. */
bool channel_tell(unsigned type, const void *body, size_t size);
/* Appends what the daemon has sent.  False if it has gone. */
bool channel_hear(struct op_buffer *pending);

/* Loads `module` and the event channels' one, where their devices are missing. */
struct op_error *channel_need_device(const char *device, const char *module);
