/* optop: the last few seconds of a host, live.  See optop(1). */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

#include "libop/control/launch.h"
#include "libutil/file.h"
#include "libutil/program.h"
#include "libutil/text.h"
#include "pp/base/progress.h"
#include "pp/top/top.h"

#define DEFAULT_DELAY_NS (3 * OP_SECOND)
#define LONGEST_DELAY_NS (3600 * OP_SECOND)
#define FIRST_POLL_NS (100 * OP_MILLISECOND)
#define MOST_WARNING_BYTES (64 << 10)
#define MOST_REMEMBERED 10000
#define MOST_FAILURES 30
#define BATCH_ROWS 20

bool top_parse_delay(const char *text, uint64_t *ret)
{
	uint64_t ns;

	if (!pp_parse_duration(text, &ns) || ns < OP_TICK_NS || ns > LONGEST_DELAY_NS)
		return false;
	*ret = ns;
	return true;
}

static void collect_warnings(struct top *top)
{
	op_auto(free) char *text = op_calloc(MOST_WARNING_BYTES + 1, 1);

	op_strings_deinit(&top->warnings);
	if (pread(top->caught, text, MOST_WARNING_BYTES, 0) <= 0 || ftruncate(top->caught, 0) < 0)
		return;
	for (char *rest = text, *line; (line = op_next_line(&rest));) {
		/* A private recorder calls itself operf. */
		const char *warning = op_after(line, "optop: ")		?:
					      op_after(line, "operf: ") ?:
									  line;

		if (*warning && !op_strings_contain(&top->warnings, warning))
			op_strings_add(&top->warnings, warning);
	}
}

struct op_error *top_refresh(struct top *top)
{
	op_try(top_recording_check(&top->recording));

	struct op_error *err = top_moment_load(&top->moment, OP_MAX(top->delay_ns, OP_SECOND));

	/* A session is gone for an instant when it is saved or reset, and at first has no record.
	 */
	if (err && (err->code == EACCES || ++top->failures > MOST_FAILURES))
		return err;
	top->failures = err ? top->failures : 0;
	op_error_free(err);

	bool ready = top->moment.seconds > 0;

	if (!err && !ready && !top->moment.sampling && !top->recording.recorder)
		return op_error_remedy(op_error_new("the daemon has no samples, and takes none"),
				       "run opcontrol --start");
	top->due_ns = op_now_ns() + (ready ? top->delay_ns : FIRST_POLL_NS);
	top->rounds -= ready;
	top->moment.options.names_from_session |= ready;
	if (ready)
		collect_warnings(top);
	return NULL;
}

bool top_wait(struct top *top, int fd)
{
	struct pollfd waits[] = { { top->signals, POLLIN, 0 }, { fd, POLLIN, 0 } };
	uint64_t left_ns = top->due_ns - OP_MIN(op_now_ns(), top->due_ns);

	poll(waits, OP_COUNT(waits), (int)((left_ns + OP_MILLISECOND - 1) / OP_MILLISECOND));
	return !waits[0].revents && !(waits[1].revents & (POLLHUP | POLLERR));
}

static void print_list(struct top *top, struct pp_output *out, enum top_list list)
{
	op_auto(top_view) struct top_view view = { .most_rows = list == TOP_DOMAINS ? 0 :
										      BATCH_ROWS };

	top_view_make(&top->moment, list, &(struct top_scope){ 0 }, false, &view);
	if (!view.column_count)
		return;
	pp_table_print(out, &view.table, true);
	pp_putc(out, '\n');
}

static void print_moment(struct top *top, struct pp_output *out, struct op_keymap *said)
{
	op_auto(free) char *heading = top_heading(&top->moment);

	if (said->count > MOST_REMEMBERED)
		op_keymap_clear(said);
	op_vector_each(warning, &top->warnings) {
		if (!op_keymap_insert(said, *warning, strlen(*warning))->number++)
			dprintf(top->real_errors, "optop: %s\n", *warning);
	}
	pp_printf(out, "%s\n\n", heading);
	for (enum top_list list = 0; list < TOP_LISTS; list++) {
		if (list != TOP_CALLERS)
			print_list(top, out, list);
	}
	pp_output_flush(out);
}

static struct op_error *print_batch(struct top *top)
{
	op_auto(keymap) struct op_keymap said = { 0 };
	struct op_error *err = NULL;
	struct pp_output *out;

	op_try(pp_output_open(NULL, &out));
	top->moment.wants_callers = top->moment.wants_waits = true;
	while (top->rounds && !out->failure && top_wait(top, -1) && !(err = top_refresh(top))) {
		if (top->moment.seconds > 0)
			print_moment(top, out, &said);
	}
	return op_error_first(err, pp_output_close(out));
}

static struct op_error *catch_streams(struct top *top)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < OP_COUNT(endings); i++) {
		struct sigaction action;

		if (!sigaction(endings[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&set, endings[i]);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
	top->signals = signalfd(-1, &set, SFD_CLOEXEC);
	top->real_errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	top->caught = memfd_create("warnings", MFD_CLOEXEC);
	if (top->signals < 0 || top->real_errors < 0 || fcntl(top->caught, F_SETFL, O_APPEND) < 0 ||
	    dup2(top->caught, STDERR_FILENO) < 0)
		return op_error_errno("cannot set up");
	return NULL;
}

static struct op_error *run(struct top *top, const char *session_dir, struct op_changes *changes,
			    bool batch)
{
	op_try(catch_streams(top));

	struct op_error *err = top_recording_open(session_dir, changes, &top->recording);

	top->moment.options.session_dir = top->recording.session_dir;
	/* The session's names come a little after its first samples, and a script may look only
	 * once. */
	top->moment.options.names_from_session = !batch;
	if (!err)
		err = batch ? print_batch(top) : top_show(top);
	top_moment_deinit(&top->moment);
	top_recording_close(&top->recording);
	collect_warnings(top);
	dup2(top->real_errors, STDERR_FILENO);
	op_vector_each(warning, &top->warnings)
		op_warn("%s", *warning);
	op_strings_deinit(&top->warnings);
	return err;
}

static struct op_error *optop(int argc, char **argv)
{
	op_auto(options) struct pp_options options = { 0 };
	op_auto(changes) struct op_changes changes = { 0 };
	struct top top = { .delay_ns = DEFAULT_DELAY_NS, .rounds = UINT64_MAX };
	const char *delay = NULL, *rounds = NULL, *session_dir = NULL, *passive = NULL,
		   *waits = NULL;
	bool batch = false;
	const struct pp_option own[] = {
		{ "delay", 'd', "SECONDS", "show this much time, this often (3)", .text = &delay },
		{ "batch", 'b', NULL, "print tables, for a script", .flag = &batch },
		{ "iterations", 'n', "N", "quit after so many", .text = &rounds },
		{ "passive-domains", 0, "LIST", "with no daemon, the guests to look into (all)",
		  .text = &passive },
		{ "waits", 0, "yes|no", "with no daemon, record threads that are not running (yes)",
		  .text = &waits },
		{ "session-dir", 0, "DIR", "show the daemon or the operf that records there",
		  .text = &session_dir },
		{ 0 }
	};

	pp_progress_stop();
	op_keep_memory();
	op_fill_standard_streams();
	op_try(pp_options_parse(argc, argv, "[OPTION...]", 0, own, &options));
	op_try(pp_check_rules((const struct pp_rule[]){
		{ options.words.count, "optop takes no specification; opreport since:-10s does" },
		{ delay && !top_parse_delay(delay, &top.delay_ns),
		  "--delay takes from 0.1 to 3600 seconds" },
		{ rounds && (!op_parse_u64(rounds, 10, &top.rounds) || !top.rounds),
		  "--iterations takes a number from 1 up" },
		{ !batch && !(isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)),
		  "this is no terminal, so give --batch" },
		{ 0 } }));
	if (passive)
		op_changes_add_typed(&changes, op_option_named("passive-domains"), passive);
	if (waits)
		op_changes_add_typed(&changes, op_option_named("waits"), waits);
	return run(&top, session_dir, &changes, batch);
}

int main(int argc, char **argv)
{
	return pp_main(optop, argc, argv);
}
