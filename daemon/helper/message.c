#include "daemon/helper/message.h"

#include <errno.h>
#include <sys/socket.h>

#define READ_BYTES (64 << 10)
/* The type in one byte, then the length of the body in three. */
#define HEADER_BYTES 4

size_t opd_message_begin(struct op_buffer *out, unsigned type)
{
	const uint8_t header[HEADER_BYTES] = { type };

	op_buffer_add(out, header, sizeof(header));
	return out->size;
}

void opd_message_end(struct op_buffer *out, size_t begun)
{
	uint32_t length = htole32(out->size - begun);

	memcpy(out->data + begun - (HEADER_BYTES - 1), &length, HEADER_BYTES - 1);
}

struct op_error *opd_message_split(struct op_buffer *pending, opd_message_handler *handler,
				   void *context)
{
	struct op_cursor stream = op_cursor_over(pending->data, pending->size);
	struct op_error *err = NULL;
	size_t used = 0;

	while (!err && op_cursor_left(&stream) >= HEADER_BYTES) {
		unsigned type = op_cursor_u8(&stream);
		size_t length = op_cursor_uint(&stream, HEADER_BYTES - 1);

		if (length > OPD_MESSAGE_MAX_BODY)
			return op_error_new("a message of %zu bytes passes the limit of %u", length,
					    OPD_MESSAGE_MAX_BODY);
		if (length > op_cursor_left(&stream))
			break;

		struct op_cursor body = op_cursor_over(op_cursor_bytes(&stream, length), length);

		err = handler(context, type, &body);
		used = err && err->code == EINPROGRESS ? used : stream.position;
	}
	if (used)
		op_buffer_consume(pending, used);
	return err;
}

struct op_error *opd_message_put_off(void)
{
	errno = EINPROGRESS;
	return op_error_errno("cannot take a message yet");
}

void opd_message_add(struct op_buffer *out, unsigned type, const void *body, size_t size)
{
	size_t begun = opd_message_begin(out, type);

	op_buffer_add(out, body, size);
	opd_message_end(out, begun);
}

void opd_message_number(struct op_buffer *out, unsigned type, uint64_t number)
{
	size_t begun = opd_message_begin(out, type);

	op_buffer_uleb(out, number);
	opd_message_end(out, begun);
}

bool opd_message_read(int fd, struct op_buffer *pending)
{
	size_t had = pending->size;
	ssize_t got = read(fd, op_buffer_extend(pending, READ_BYTES), READ_BYTES);

	op_buffer_truncate(pending, had + OP_MAX(got, 0));
	return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

bool opd_message_send(int socket, struct op_buffer *out)
{
	ssize_t sent = out->size ? send(socket, out->data, out->size, MSG_DONTWAIT | MSG_NOSIGNAL) :
				   0;

	if (sent > 0)
		op_buffer_consume(out, sent);
	return sent >= 0 || errno == EAGAIN;
}

bool opd_packet_send(int socket, const void *bytes, size_t size, const int *fds, size_t count)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(OPD_PACKET_FDS * sizeof(*fds))] = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = count ? CMSG_SPACE(count * sizeof(*fds)) : 0 };
	struct cmsghdr *header = (struct cmsghdr *)control;

	header->cmsg_len = CMSG_LEN(count * sizeof(*fds));
	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(header), fds, count * sizeof(*fds));
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

size_t opd_packet_receive(int socket, void *bytes, size_t size, int *fds, size_t count)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(OPD_PACKET_FDS * sizeof(*fds))];
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = CMSG_LEN(count * sizeof(*fds)) };
	ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
	const struct cmsghdr *header = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;

	memset(fds, -1, count * sizeof(*fds));
	if (header)
		memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
	return OP_MAX(got, 0);
}
