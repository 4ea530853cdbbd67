/* The one framing, between the daemon and its helpers or active guests: a type, a length, a body.
 */
#pragma once

#include "libutil/buffer.h"
#include "libutil/cursor.h"
#include "libutil/error.h"

#define OPD_MESSAGE_MAX_BODY (1u << 20)
/* A helper's last words: see opd_helper_exit().  Lower types belong to whoever uses the stream. */
#define OPD_MESSAGE_FAILED 255

/* These two append a whole message. */
void opd_message_add(struct op_buffer *out, unsigned type, const void *body, size_t size);
void opd_message_number(struct op_buffer *out, unsigned type, uint64_t number);
/* Any other: begin, append the body, and end with what begin returned. */
size_t opd_message_begin(struct op_buffer *out, unsigned type);
void opd_message_end(struct op_buffer *out, size_t begun);

/* `body` is good until this returns, and is not aligned.  An error ends the stream. */
typedef struct op_error *opd_message_handler(void *context, unsigned type, struct op_cursor *body);

/* For the handler of a helper's messages to return: it is given the same one again shortly. */
struct op_error *opd_message_put_off(void);

/* Hands over and removes each whole message in `pending`.  At most one unfinished one stays. */
struct op_error *opd_message_split(struct op_buffer *pending, opd_message_handler *handler,
				   void *context);

/* Appends what one read gives.  This and the next are false once the other end has gone. */
bool opd_message_read(int fd, struct op_buffer *pending);
/* Sends and removes as much as the socket takes without waiting. */
bool opd_message_send(int socket, struct op_buffer *out);

#define OPD_PACKET_FDS 3 /* at most */

/* For the socket that carries files: some bytes, with descriptors.  Sending never waits. */
bool opd_packet_send(int socket, const void *bytes, size_t size, const int *fds, size_t count);
/* Waits.  Returns the number of bytes, or 0 at the end.  Descriptors that did not come are -1. */
size_t opd_packet_receive(int socket, void *bytes, size_t size, int *fds, size_t count);
