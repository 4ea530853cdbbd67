#include <popt.h>

#include "libutil/program.h"
#include "libutil/text.h"
#include "opcontrol/events/ocount/ocount.h"

#define USAGE \
	"[ options ] [ --system-wide | -p <pids> | -r <tids> | -C <cpus> | [ command [ args ] ] ]"
#define INTERVAL_STEP_MS 100
#define MAX_INTERVAL_MS UINT32_MAX

static const struct poptOption table[] = {
	{ "process-list", 'p', POPT_ARG_STRING, NULL, 'p',
	  "count these processes and their children", "PIDS" },
	{ "thread-list", 'r', POPT_ARG_STRING, NULL, 'r', "count these threads alone", "TIDS" },
	{ "cpu-list", 'C', POPT_ARG_STRING, NULL, 'C', "count these CPUs, such as 2,4-7", "CPUS" },
	{ "system-wide", 's', POPT_ARG_NONE, NULL, 's', "count every CPU", NULL },
	{ "events", 'e', POPT_ARG_STRING, NULL, 'e', "NAME[:unitmask[:kernel[:user]]],...",
	  "EVENTS" },
	{ "separate-thread", 't', POPT_ARG_NONE, NULL, 't', "show each thread", NULL },
	{ "separate-cpu", 'c', POPT_ARG_NONE, NULL, 'c', "show each CPU", NULL },
	{ "time-interval", 'i', POPT_ARG_STRING, NULL, 'i',
	  "print every MS milliseconds, at most N times", "MS[:N]" },
	{ "brief-format", 'b', POPT_ARG_NONE, NULL, 'b', "print comma-separated values", NULL },
	{ "output-file", 'f', POPT_ARG_STRING, NULL, 'f', "write the counts to a file", "FILE" },
	{ "verbose", 'V', POPT_ARG_NONE, NULL, 'V', "say what is opened", NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, 'v', "show the version", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, 'h', "show this help", NULL },
	{ "usage", 'u', POPT_ARG_NONE, NULL, 'h', "show this help", NULL },
	POPT_TABLEEND
};

static const char *const mode_names[] = {
	[OCOUNT_COMMAND] = "a command",	    [OCOUNT_PROCESSES] = "--process-list",
	[OCOUNT_THREADS] = "--thread-list", [OCOUNT_CPUS] = "--cpu-list",
	[OCOUNT_SYSTEM] = "--system-wide",
};

struct parser {
	struct ocount_options *options;
	bool has_mode, by_thread, by_cpu;
};

static struct op_error *set_mode(struct parser *parser, enum ocount_mode mode, const char *list)
{
	struct ocount_options *options = parser->options;

	if (parser->has_mode && options->mode != mode)
		return op_error_new("%s does not go with %s", mode_names[mode],
				    mode_names[options->mode]);
	parser->has_mode = true;
	options->mode = mode;
	if (list) {
		op_auto(free) char *earlier = options->list;

		options->list = op_format("%s,%s", earlier ?: "", list);
	}
	return NULL;
}

static struct op_error *set_interval(struct ocount_options *options, const char *value)
{
	op_auto(free) char *copy = op_strdup(value);
	char *count = copy;
	uint64_t ms;

	if (!op_parse_u64(strsep(&count, ":"), 10, &ms) || !ms || ms > MAX_INTERVAL_MS ||
	    (count && (!op_parse_u64(count, 10, &options->intervals) || !options->intervals)))
		return op_error_new(
			"--time-interval takes milliseconds[:intervals], each above 0, not \"%s\"",
			value);
	options->interval_ms =
		(((ms + INTERVAL_STEP_MS / 2) / INTERVAL_STEP_MS) ?: 1) * INTERVAL_STEP_MS;
	return NULL;
}

static struct op_error *take_option(struct parser *parser, poptContext context, int letter)
{
	struct ocount_options *options = parser->options;
	op_auto(free) char *value = poptGetOptArg(context);

	switch (letter) {
	case 'p':
		return set_mode(parser, OCOUNT_PROCESSES, value);
	case 'r':
		return set_mode(parser, OCOUNT_THREADS, value);
	case 'C':
		return set_mode(parser, OCOUNT_CPUS, value);
	case 's':
		return set_mode(parser, OCOUNT_SYSTEM, NULL);
	case 'i':
		return set_interval(options, value);
	case 'e':
		op_strings_add(&options->events, value);
		break;
	case 'f':
		op_set_string(&options->output, value);
		break;
	case 't':
		options->separate = parser->by_thread = true;
		break;
	case 'c':
		options->separate = parser->by_cpu = true;
		break;
	case 'b':
		options->brief = true;
		break;
	case 'V':
		options->verbose = true;
		break;
	case 'v':
		op_print_version("ocount");
		options->done = true;
		break;
	case 'h':
		poptPrintHelp(context, stdout, 0);
		options->done = true;
		break;
	default:
		return op_error_new("%s: %s", poptBadOption(context, 0), poptStrerror(letter));
	}
	return NULL;
}

static struct op_error *parse(poptContext context, struct ocount_options *options)
{
	struct parser parser = { .options = options };

	for (int letter; (letter = poptGetNextOpt(context)) != -1;) {
		op_try(take_option(&parser, context, letter));
		if (options->done)
			return NULL;
	}
	for (const char *word; (word = poptGetArg(context));) {
		op_try(set_mode(&parser, OCOUNT_COMMAND, NULL));
		op_strings_add(&options->command, word);
	}
	op_vector_push(&options->command, NULL);

	if (!parser.has_mode)
		return op_error_new("nothing to count: give a command, or a run mode");
	if (parser.by_thread && options->mode != OCOUNT_PROCESSES &&
	    options->mode != OCOUNT_THREADS)
		return op_error_new("--separate-thread needs --process-list or --thread-list");
	if (parser.by_cpu && !ocount_counts_cpus(options))
		return op_error_new("--separate-cpu needs --system-wide or --cpu-list");
	return NULL;
}

struct op_error *ocount_options_parse(int argc, const char **argv, struct ocount_options *ret)
{
	poptContext context = poptGetContext(NULL, argc, argv, table, POPT_CONTEXT_POSIXMEHARDER);

	*ret = (struct ocount_options){ 0 };
	poptSetOtherOptionHelp(context, USAGE);

	struct op_error *err = parse(context, ret);

	poptFreeContext(context);
	return err ? op_error_remedy(err, "usage: ocount " USAGE) : NULL;
}

void ocount_options_deinit(struct ocount_options *options)
{
	op_strings_deinit(&options->command);
	op_strings_deinit(&options->events);
	free(options->list);
	free(options->output);
}
