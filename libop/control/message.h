/*
 * What opcontrol and oprofiled say to each other: one request and one reply on a connection, each
 * as lines of fields (libutil/fields.h) that run to the end of the stream.
 */
#pragma once

#include <sys/types.h>

#include "libutil/buffer.h"
#include "libutil/error.h"
#include "libutil/vector.h"

#define OP_MESSAGE_MAX_BYTES (16 << 20)
#define OP_NO_READER ((uid_t)-1)

enum op_verb {
	OP_VERB_HELLO, /* only asks for the reply */
	OP_VERB_STATUS,
	OP_VERB_PREPARE, /* the argument is a daemonrc whose Xen settings to take, or empty */
	OP_VERB_START, /* likewise, and then sampling is turned on */
	OP_VERB_STOP, /* this and those after it include a dump */
	OP_VERB_DUMP,
	OP_VERB_RESET,
	OP_VERB_SAVE, /* the argument is the name */
	OP_VERB_SHUTDOWN, /* the connection stays open until the daemon is gone */
	OP_VERBS
};

extern const char *const op_verb_names[OP_VERBS];

struct op_request {
	enum op_verb verb;
	uid_t reader; /* a user to admit to the session, or OP_NO_READER */
	const char *argument;
};

void op_request_format(const struct op_request *request, struct op_buffer *text);
/* The argument points into `text`. */
struct op_error *op_request_parse(char *text, struct op_request *ret);

struct op_reply {
	bool was_sampling; /* before the command */
	char *daemonrc; /* the daemon's setup after it, or NULL */
	char *report; /* lines for --status, or NULL */
	struct op_strings warnings;
	struct op_error *error; /* why the command failed, or NULL */
};

void op_reply_format(const struct op_reply *reply, struct op_buffer *text);
/* A reply that was cut short is an error, with the code EPIPE. */
struct op_error *op_reply_parse(char *text, struct op_reply *reply);
/* Reads one to the end of the stream, repeats its warnings, and returns its error, if any. */
struct op_error *op_reply_receive(int fd, struct op_reply *reply);
/* A listener for op_warn_listen() that keeps warnings in the reply that is its context. */
void op_reply_keep_warning(void *reply, const char *text);
void op_reply_deinit(struct op_reply *reply);
#define op_cleanup_reply op_reply_deinit
