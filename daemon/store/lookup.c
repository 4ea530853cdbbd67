#include "daemon/store/lookup.h"

#include <sys/resource.h>

#include "daemon/helper/helper.h"
#include "daemon/store/private.h"
#include "libop/session/layout.h"
#include "libutil/program.h"

#define MOST_OFFSETS 65536 /* in one question */
#define MOST_FILES 16384
#define ANSWER_NS (20 * OP_SECOND)
#define WAIT_NS (15 * OP_SECOND)
/* The helper may have run out of memory through no fault of the file's. */
#define TRIES 2

struct question {
	struct opd_image *image; /* with a reference */
	struct op_count *offsets;
	size_t count;
	unsigned tries;
	uint32_t saved_number; /* the image's in the session that is being saved, or OP_NO_IMAGE */
};

struct opd_lookup {
	struct opd_loop *loop;
	struct opd_helper *helper;
	/* One is out at a time, so that it is plain which file made the helper fail. */
	OP_VECTOR(struct question) questions;
	size_t first;
	bool started, asked, broken;
	size_t files, most_files;
	uint64_t last_number;
	struct op_buffer owed; /* lines for the symbols of the session that is being saved */
	size_t saved_length; /* of that file */
};

static void ask_next(struct opd_lookup *lookup)
{
	if (lookup->asked || lookup->first == lookup->questions.count ||
	    !opd_helper_running(lookup->helper))
		return;

	struct question *question = &lookup->questions.items[lookup->first];
	const struct op_image_info *info = &question->image->info;
	struct op_buffer *out = opd_helper_output(lookup->helper);

	lookup->asked = true;
	/* If this fails, so does the helper. */
	opd_helper_send_fd(lookup->helper, question->image->fd);
	opd_helper_deadline(lookup->helper, ANSWER_NS);

	size_t begun = opd_message_begin(out, OPD_LOOKUP_ASK);

	op_buffer_uleb(out, question->image->file_number);
	op_buffer_uleb(out, info->mtime);
	op_buffer_string(out, info->build_id, OP_MAX_NAME);
	op_buffer_string(out, info->variant, OP_MAX_NAME);
	op_buffer_string(out, info->file, OP_MAX_NAME);
	for (size_t i = 0; i < question->count; i++)
		op_buffer_uleb(out, question->offsets[i].key);
	opd_message_end(out, begun);
}

static void drop_question(struct opd_lookup *lookup)
{
	struct question *questions = lookup->questions.items;

	opd_image_put(questions[lookup->first].image);
	free(questions[lookup->first++].offsets);
	if (lookup->first * 2 < lookup->questions.count)
		return;
	lookup->questions.count -= lookup->first;
	memmove(questions, questions + lookup->first, lookup->questions.count * sizeof(*questions));
	lookup->first = 0;
}

static void on_started(void *context)
{
	struct opd_lookup *lookup = context;

	lookup->started = true;
	lookup->broken = false;
	ask_next(lookup);
}

static void take_answer(struct opd_lookup *lookup, const struct op_symbol *symbol)
{
	const struct question *question = &lookup->questions.items[lookup->first];
	struct opd_image *image = question->image;
	struct opd_tap *tap = image->domain->tap;

	opd_image_add_symbol(image, symbol);
	if (question->saved_number != OP_NO_IMAGE)
		op_session_symbol_format(question->saved_number, symbol,
					 !lookup->saved_length && !lookup->owed.size,
					 &lookup->owed);
	/* A tap had the samples, although they were in an earlier session. */
	if (image->number == OP_NO_IMAGE && tap && tap->symbol)
		tap->symbol(tap, image, symbol);
}

static struct op_error *on_message(void *context, unsigned type, struct op_cursor *body)
{
	struct opd_lookup *lookup = context;
	struct op_symbol symbol;

	if (!lookup->asked)
		return op_error_new("it answered a question that was not asked");
	if (type == OPD_LOOKUP_DONE) {
		struct opd_domain *domain = lookup->questions.items[lookup->first].image->domain;

		lookup->asked = false;
		opd_helper_deadline(lookup->helper, OPD_FOREVER);
		drop_question(lookup);
		ask_next(lookup);
		if (!lookup->asked)
			opd_domain_flush_names(domain);
		return NULL;
	}
	symbol.offset = op_cursor_uleb(body);
	symbol.size = op_cursor_uleb(body);
	symbol.name = op_cursor_string(body);
	if (type != OPD_LOOKUP_SYMBOL || body->failed)
		return op_error_new("its answer makes no sense");
	take_answer(lookup, &symbol);
	return NULL;
}

static void on_ended(void *context, struct op_error *why)
{
	struct opd_lookup *lookup = context;
	struct question *question = lookup->asked ? &lookup->questions.items[lookup->first] : NULL;

	/* Questions that came while an idle helper was ending wait for the next one. */
	if (!lookup->started && lookup->first < lookup->questions.count) {
		if (!lookup->broken)
			op_warn("the session cannot keep the names of functions: %s", why->message);
		lookup->broken = true;
		while (lookup->first < lookup->questions.count)
			drop_question(lookup);
	} else if (question && ++question->tries == TRIES) {
		op_warn("the session cannot keep the names of the functions of %s: %s",
			question->image->info.name, why->message);
		question->image->unreadable = true;
		drop_question(lookup);
	}
	lookup->started = lookup->asked = false;
	op_error_free(why);
}

struct opd_lookup *opd_lookup_create(struct opd_loop *loop)
{
	struct opd_lookup *lookup = op_new(struct opd_lookup);

	lookup->loop = loop;
	return lookup;
}

void opd_lookup_destroy(struct opd_lookup *lookup)
{
	if (!lookup)
		return;
	opd_helper_destroy(lookup->helper);
	while (lookup->first < lookup->questions.count)
		drop_question(lookup);
	free(lookup->questions.items);
	free(lookup);
}

void opd_lookup_hold(struct opd_lookup *lookup, struct opd_image *image, int fd)
{
	struct rlimit limit = { 0 };

	if (lookup && !lookup->most_files && !getrlimit(RLIMIT_NOFILE, &limit))
		lookup->most_files = OP_MIN(limit.rlim_cur / 3, MOST_FILES);
	if (!lookup || fd < 0 || image->file_number || lookup->files >= lookup->most_files) {
		op_cleanup_fd(&fd);
		return;
	}
	lookup->files++;
	image->fd = fd;
	image->file_number = ++lookup->last_number;
}

void opd_lookup_release(struct opd_lookup *lookup, struct opd_image *image)
{
	if (!image->file_number)
		return;
	if (lookup) {
		lookup->files--;
		if (lookup->helper)
			opd_message_number(opd_helper_output(lookup->helper), OPD_LOOKUP_FORGET,
					   image->file_number);
	}
	close(image->fd);
	image->file_number = 0;
}

void opd_lookup_ask(struct opd_lookup *lookup, struct opd_image *image)
{
	static const char *const argv[] = { "opd-symbols", NULL };
	static const struct opd_helper_ops ops = { on_started, on_message, on_ended,
						   .takes_files = true };

	for (size_t at = 0; !image->unreadable && at < image->hits.count; at += MOST_OFFSETS) {
		size_t count = OP_MIN(image->hits.count - at, MOST_OFFSETS);

		op_vector_push(&lookup->questions,
			       (struct question){ opd_image_get(image),
						  op_memdup(image->hits.items + at,
							    count * sizeof(struct op_count)),
						  count, .saved_number = OP_NO_IMAGE });
	}
	op_vector_deinit(&image->hits);
	image->hits_tried = 0;
	if (!lookup->helper)
		opd_helper_create(lookup->loop, argv, &ops, lookup, &lookup->helper);
	ask_next(lookup);
}

static bool is_answered(void *context)
{
	const struct opd_lookup *lookup = context;

	return lookup->first == lookup->questions.count || lookup->broken;
}

void opd_lookup_wait(struct opd_lookup *lookup)
{
	if (!opd_loop_run(lookup->loop, is_answered, lookup, WAIT_NS))
		op_warn("the session does not have the names of all functions yet, so keep the "
			"programs that ran");
}

void opd_lookup_detach(struct opd_lookup *lookup, size_t symbols_length)
{
	lookup->saved_length = symbols_length;
	for (size_t i = lookup->first; i < lookup->questions.count; i++)
		lookup->questions.items[i].saved_number = lookup->questions.items[i].image->number;
}

struct op_error *opd_lookup_settle(struct opd_lookup *lookup, struct opd_disk *disk)
{
	const struct opd_folder folder = { disk, disk->current, "", &(uint64_t){ 0 } };

	opd_lookup_wait(lookup);
	for (size_t i = lookup->first; i < lookup->questions.count; i++)
		lookup->questions.items[i].saved_number = OP_NO_IMAGE;

	struct op_error *err = disk->room > 0 ?
				       opd_folder_append(&folder, OP_SYMBOLS_FILE,
							 &lookup->saved_length, &lookup->owed) :
				       NULL;

	op_buffer_deinit(&lookup->owed);
	return err;
}
