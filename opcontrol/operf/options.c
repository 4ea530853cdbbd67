#include "opcontrol/operf/options.h"

#include <limits.h>

#include "libop/limits.h"
#include "libop/setup/options.h"
#include "libutil/program.h"
#include "libutil/text.h"

#define SYNOPSIS "[ options ] [ --system-wide | --pid <pid> | [ command [ args ] ] ]"

enum { UNWIND = 1 };

/* clang-format off */
static const struct poptOption table[] = {
	{ "pid", 'p', POPT_ARG_STRING, NULL, 'p', "profile a running process", "PID" },
	{ "system-wide", 's', 0, NULL, 's', "profile the whole machine", NULL },
	{ "events", 'e', POPT_ARG_STRING, NULL, 'e', "NAME:count[:mask[:kernel[:user]]],...", "LIST" },
	{ "callgraph", 'g', 0, NULL, 'g', "record whole call stacks", NULL },
	{ "unwind", 0, POPT_ARG_STRING, NULL, UNWIND, "find callers by fp, or auto (.eh_frame too)", "HOW" },
	{ "separate-thread", 't', 0, NULL, 't', "a profile for each thread", NULL },
	{ "separate-cpu", 'c', 0, NULL, 'c', "a profile for each CPU", NULL },
	{ "vmlinux", 'k', POPT_ARG_STRING, NULL, 'k', "the running kernel, uncompressed", "FILE" },
	{ "session-dir", 'd', POPT_ARG_STRING, NULL, 'd', "keep samples here (./oprofile_data)", "DIR" },
	{ "append", 'a', 0, NULL, 'a', "add to the last profile", NULL },
	{ "lazy-conversion", 'l', 0, NULL, 'l', "accepted, and has no effect", NULL },
	{ "verbose", 'V', POPT_ARG_STRING, NULL, 'V', "show statistics at the end", "LEVEL" },
	{ "version", 'v', 0, NULL, 'v', "show the version", NULL },
	{ "help", 'h', 0, NULL, 'h', "show this text", NULL },
	{ "usage", 'u', 0, NULL, 'h', "the same", NULL },
	POPT_TABLEEND
};
/* clang-format on */

static struct op_error *misuse(struct op_error *err)
{
	return op_error_remedy(err, "usage: operf " SYNOPSIS "\noperf --help lists the options");
}

static struct op_error *take_option(int letter, const char *value, struct operf_options *options,
				    struct op_changes *changes)
{
	static const struct {
		int letter;
		const char *name;
	} setup_options[] = {
		{ 'e', "event" }, { 'k', "vmlinux" }, { 'd', "session-dir" }, { UNWIND, "unwind" }
	};
	uint64_t pid;

	for (size_t i = 0; i < OP_COUNT(setup_options); i++)
		if (letter == setup_options[i].letter)
			op_changes_add_typed(changes, op_option_named(setup_options[i].name),
					     value);
	switch (letter) {
	case 'p':
		if (!op_parse_u64(value, 10, &pid) || !pid || pid > INT_MAX)
			return misuse(op_error_new("\"%s\" is not a process id", value));
		options->pid = pid;
		break;
	case 's':
		options->system_wide = true;
		break;
	case 'g':
		options->setup.callgraph = OP_MAX_DEPTH - 1;
		break;
	case 't':
		options->setup.separate_thread = true;
		break;
	case 'c':
		options->setup.separate_cpu = true;
		break;
	case 'a':
		options->append = true;
		break;
	case 'V':
		options->verbose = true;
		break;
	case 'v':
		op_print_version("operf");
		options->answered = true;
		break;
	case 'h':
		poptPrintHelp(options->context, stdout, 0);
		options->answered = true;
		break;
	}
	return NULL;
}

struct op_error *operf_options_parse(int argc, const char **argv, struct operf_options *options)
{
	op_auto(changes) struct op_changes changes = { 0 };

	op_setup_init(&options->setup);
	/* Everything that a program does counts as its own. */
	options->setup.separate_lib = options->setup.separate_kernel = true;
	op_changes_add_typed(&changes, op_option_named("session-dir"), "oprofile_data");
	options->context = poptGetContext("operf", argc, argv, table, POPT_CONTEXT_POSIXMEHARDER);
	poptSetOtherOptionHelp(options->context, SYNOPSIS);
	for (int letter; !options->answered && (letter = poptGetNextOpt(options->context)) != -1;) {
		op_auto(free) char *value = poptGetOptArg(options->context);

		if (letter < 0 || (value && !*value))
			return misuse(
				op_error_new("%s: %s", poptBadOption(options->context, 0),
					     poptStrerror(letter < 0 ? letter : POPT_ERROR_NOARG)));
		op_try(take_option(letter, value, options, &changes));
	}
	if (options->answered)
		return NULL;
	options->command = poptGetArgs(options->context);
	if (!!options->command + !!options->pid + options->system_wide != 1)
		return misuse(op_error_new("give one of a command, --pid and --system-wide"));
	return op_setup_apply(&options->setup, &changes, NULL);
}

void operf_options_deinit(struct operf_options *options)
{
	op_setup_deinit(&options->setup);
	poptFreeContext(options->context);
}
