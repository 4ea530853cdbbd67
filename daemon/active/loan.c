#include "daemon/active/loan.h"

#include <errno.h>

#include "libutil/clock.h"
#include "libutil/program.h"
#include "libutil/text.h"

static void visit_mark(void *context, const struct op_record *record)
{
	if (record->domain.mode == OP_MODE_LOCAL)
		*(struct opd_session_mark *)context =
			(struct opd_session_mark){ record->start_ns,
						   record->figures[OP_FIGURE_TAKEN] };
}

static struct opd_session_mark mark_session(struct opd_loan *loan)
{
	struct opd_session_mark mark = { 0 };

	opd_store_each_record(opd_recorder_context(loan->recorder)->store, visit_mark, &mark);
	return mark;
}

/* Saves the session as STEM-DATE-TIME, and says so in what follows it. */
static struct op_error *set_aside(struct opd_loan *loan, const char *stem, const char *whose)
{
	struct opd_domain *local = opd_store_local(opd_recorder_context(loan->recorder)->store);
	struct timespec now = op_timespec(op_clock_ns(CLOCK_REALTIME));
	struct tm fields;
	char date[sizeof("YYYYMMDD-HHMMSS")];

	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime_r(&now.tv_sec, &fields));

	op_auto(free) char *name =
		op_format("%s-%s.%03d", stem, date, (int)(now.tv_nsec / OP_MILLISECOND));

	opd_domain_retract(local, OPD_LOAN_NOTE);

	op_auto(error) struct op_error *err = opd_recorder_save(loan->recorder, name);

	if (!err)
		opd_domain_note(local, OPD_LOAN_NOTE " %s is in session:%s", whose, name);
	return !err || err->code == ENOENT ? NULL : op_take(err);
}

static struct op_error *clear_session(struct opd_loan *loan)
{
	struct opd_session_mark mark = mark_session(loan);

	if (mark.taken && mark.taken == loan->dom0_left.taken &&
	    mark.start_ns == loan->dom0_left.start_ns)
		return opd_recorder_reset(loan->recorder);
	return set_aside(loan, "own", "before dom0 asked");
}

/* Samples that differ in this are hard to report together. */
static unsigned classes_in_force(const struct opd_loan *loan)
{
	const struct op_setup *setup = opd_recorder_context(loan->recorder)->setup;

	return setup->separate_thread << 1 | setup->separate_cpu;
}

/* A guest that lacks one of the events still has the timer. */
static struct op_error *apply(struct opd_loan *loan, struct op_setup *settings, char **ret)
{
	op_auto(error) struct op_error *err = opd_recorder_borrow(loan->recorder, settings);
	const char *timer = "TIMER:1000000";

	if (!err)
		return NULL;

	op_auto(strings) struct op_strings asked = settings->events;

	op_vector_each(event, &asked)
		if (op_after(*event, "TIMER:"))
			timer = *event;
	settings->events = (struct op_strings){ 0 };
	op_strings_add(&settings->events, timer);
	op_try(opd_recorder_borrow(loan->recorder, settings));
	*ret = op_format("%s, so only the timer is sampled", err->message);
	return NULL;
}

struct op_error *opd_loan_begin(struct opd_loan *loan, struct op_setup *settings, char **ret)
{
	bool was_sampling = opd_recorder_sampling(loan->recorder);

	op_warn_error(opd_recorder_set_sampling(loan->recorder, false));
	loan->own_classes = classes_in_force(loan);

	struct op_error *err = clear_session(loan) ?: apply(loan, settings, ret);

	if (err)
		return op_error_first(err, opd_recorder_set_sampling(loan->recorder, was_sampling));
	loan->lent = true;
	return NULL;
}

void opd_loan_end(struct opd_loan *loan)
{
	op_warn_error(opd_recorder_set_sampling(loan->recorder, false));
	if (classes_in_force(loan) != loan->own_classes &&
	    opd_recorder_user_wants_sampling(loan->recorder))
		op_warn_error(set_aside(loan, "dom0", "for dom0"));
	loan->dom0_left = mark_session(loan);
	op_warn_error(opd_recorder_give_back(loan->recorder));
	loan->lent = false;
}
