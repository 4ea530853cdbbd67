#include "libop/control/message.h"

#include <errno.h>

#include "libutil/fields.h"
#include "libutil/file.h"
#include "libutil/program.h"
#include "libutil/text.h"

#define PROTOCOL "oprofiled-control-1"

const char *const op_verb_names[OP_VERBS] = {
	[OP_VERB_HELLO] = "hello", [OP_VERB_STATUS] = "status", [OP_VERB_PREPARE] = "prepare",
	[OP_VERB_START] = "start", [OP_VERB_STOP] = "stop",	[OP_VERB_DUMP] = "dump",
	[OP_VERB_RESET] = "reset", [OP_VERB_SAVE] = "save",	[OP_VERB_SHUTDOWN] = "shutdown",
};

void op_request_format(const struct op_request *request, struct op_buffer *text)
{
	op_fields_write(text, "ssis", PROTOCOL, op_verb_names[request->verb], request->reader,
			request->argument);
}

struct op_error *op_request_parse(char *text, struct op_request *ret)
{
	char *protocol, *command, *argument;
	unsigned reader;

	/* Without its line end the request may have been cut, and a name with it. */
	if (!op_ends_with(text, "\n"))
		return op_error_new("the request was cut short");

	char *line = op_next_line(&text);

	if (op_fields_read(&line, "ssis", &protocol, &command, &reader, &argument) &&
	    !strcmp(protocol, PROTOCOL)) {
		for (enum op_verb known = 0; known < OP_VERBS; known++) {
			if (!strcmp(command, op_verb_names[known])) {
				*ret = (struct op_request){ known, reader, argument };
				return NULL;
			}
		}
	}
	return op_error_remedy(op_error_new("the daemon does not understand this request"),
			       "it may be of another version: end it with kill, and start anew");
}

void op_reply_format(const struct op_reply *reply, struct op_buffer *text)
{
	op_vector_each(warning, &reply->warnings)
		op_fields_write(text, "ss", "warning", *warning);
	if (reply->daemonrc)
		op_fields_write(text, "ss", "setup", reply->daemonrc);
	if (reply->report)
		op_fields_write(text, "ss", "report", reply->report);
	if (reply->error)
		op_fields_write(text, "ssis", "error", reply->error->message, reply->error->code,
				reply->error->remedy);
	op_fields_write(text, "si", "done", reply->was_sampling);
}

static struct op_error *error_from(const char *message, char *fields)
{
	struct op_error *err = op_error_new("%s", message);
	unsigned code;
	char *remedy;

	if (op_fields_read(&fields, "is", &code, &remedy)) {
		err->code = code;
		err->remedy = *remedy ? op_strdup(remedy) : NULL;
	}
	return err;
}

struct op_error *op_reply_parse(char *text, struct op_reply *reply)
{
	for (char *line; (line = op_next_line(&text));) {
		char *kind, *value;

		if (!op_fields_read(&line, "ss", &kind, &value))
			break;
		if (!strcmp(kind, "warning")) {
			op_strings_add(&reply->warnings, value);
		} else if (!strcmp(kind, "setup")) {
			op_set_string(&reply->daemonrc, value);
		} else if (!strcmp(kind, "report")) {
			op_set_string(&reply->report, value);
		} else if (!strcmp(kind, "error")) {
			reply->error = op_error_first(reply->error, error_from(value, line));
		} else if (!strcmp(kind, "done") && *value) {
			reply->was_sampling = *value == '1';
			return NULL;
		}
	}

	struct op_error *err = op_error_new("oprofiled ended before it answered");

	err->code = EPIPE;
	return op_error_remedy(err, "samples/oprofiled.log in the session directory may say why; "
				    "what it had written is kept");
}

struct op_error *op_reply_receive(int fd, struct op_reply *reply)
{
	op_auto(buffer) struct op_buffer text = { 0 };
	op_auto(error) struct op_error *err =
		op_read_fd(fd, "oprofiled's answer", OP_MESSAGE_MAX_BYTES, &text);

	/* A daemon that died with the request unread resets the connection. */
	if (err && err->code != ECONNRESET)
		return op_take(err);
	op_try(op_reply_parse(text.data, reply));
	op_vector_each(warning, &reply->warnings)
		op_warn("%s", *warning);
	return op_take(reply->error);
}

void op_reply_keep_warning(void *reply, const char *text)
{
	op_strings_add(&((struct op_reply *)reply)->warnings, text);
}

void op_reply_deinit(struct op_reply *reply)
{
	free(reply->daemonrc);
	free(reply->report);
	op_strings_deinit(&reply->warnings);
	op_error_free(reply->error);
	*reply = (struct op_reply){ 0 };
}
