/* Requests and replies survive any bytes, and a text arrives as it was sent. */
#include "libop/control/message.h"
#include "testsuite/fuzz/fuzz.h"

bool fuzz_seed(unsigned index, struct op_buffer *input)
{
	op_auto(reply) struct op_reply reply = { .daemonrc = op_strdup("A=1\nB=2\n"),
						 .report = op_strdup("none"),
						 .error = op_error_new("no") };

	op_strings_add(&reply.warnings, "beware");
	if (index == 0)
		op_request_format(&(struct op_request){ OP_VERB_SAVE, 1000, "a\tname" }, input);
	if (index == 1)
		op_reply_format(&reply, input);
	return index < 2;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	op_auto(free) char *text = op_strndup(size ? (const char *)data : "", size);
	op_auto(free) char *as_request = op_strdup(text);
	op_auto(free) char *as_reply = op_strdup(text);
	op_auto(buffer) struct op_buffer sent = { 0 };
	op_auto(reply) struct op_reply reply = { 0 };
	struct op_request request;
	op_auto(error) struct op_error *err = op_request_parse(as_request, &request);

	fuzz_require(err || request.verb < OP_VERBS);
	op_error_free(op_reply_parse(as_reply, &reply));

	op_request_format(&(struct op_request){ OP_VERB_START, OP_NO_READER, text }, &sent);
	fuzz_require(!op_request_parse(sent.data, &request));
	fuzz_require(request.verb == OP_VERB_START && !strcmp(request.argument, text));
	return 0;
}
