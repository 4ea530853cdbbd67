#include "pp/base/options.h"

#include <errno.h>
#include <popt.h>

#include "libutil/buffer.h"
#include "libutil/program.h"
#include "pp/base/progress.h"

struct table {
	const struct pp_option **items;
	size_t count;
	size_t capacity;
};

/* The shared options that are stored only after a check. */
struct unchecked {
	const char *threshold, *demangle;
	struct op_strings verbose;
	bool version;
};

void pp_split_list(const char *text, struct op_strings *list)
{
	op_auto(buffer) struct op_buffer item = { 0 };

	op_strings_deinit(list);
	for (;; text++) {
		if (text[0] == '\\' && text[1] == ',') {
			op_buffer_putc(&item, *++text);
		} else if (*text && *text != ',') {
			op_buffer_putc(&item, *text);
		} else {
			if (item.size)
				op_vector_push(list, op_buffer_take(&item));
			if (!*text)
				return;
		}
	}
}

char *pp_join(const struct op_strings *list, const char *between)
{
	struct op_buffer text = { 0 };

	op_vector_each(item, list)
		op_buffer_printf(&text, "%s%s", item == list->items ? "" : between, *item);
	return op_buffer_take(&text);
}

struct op_error *pp_usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	op_auto(free) char *message = op_vformat(format, args);
	va_end(args);
	return op_error_remedy(op_error_new("%s", message), "see %s --help",
			       program_invocation_short_name);
}

struct op_error *pp_check_rules(const struct pp_rule *rules)
{
	for (; rules->message; rules++) {
		if (rules->broken)
			return pp_usage_error("%s", rules->message);
	}
	return NULL;
}

struct op_error *pp_choose(const char *option, const char *word, const char *const *choices,
			   unsigned *ret)
{
	op_auto(buffer) struct op_buffer all = { 0 };

	for (unsigned i = 0; choices[i]; i++) {
		if (!strcmp(word, choices[i])) {
			*ret = i;
			return NULL;
		}
		op_buffer_printf(&all, "%s%s", i ? ", " : "", choices[i]);
	}
	return op_error_remedy(op_error_new("%s does not take \"%s\"", option, word),
			       "choose from: %s", op_buffer_text(&all));
}

static void store(const struct pp_option *option, char *argument, struct pp_options *options)
{
	if (option->flag) {
		*option->flag = true;
		return;
	}
	op_vector_push(&options->texts, argument);
	if (option->text)
		*option->text = argument;
	else
		pp_split_list(argument, option->list);
}

static struct op_error *run_popt(int argc, char **argv, const char *operands,
				 const struct table *table, struct pp_options *options)
{
	const struct poptOption ending[] = { POPT_AUTOHELP POPT_TABLEEND };
	op_auto(free) struct poptOption *rows = op_calloc(table->count + 2, sizeof(*rows));
	struct op_error *err = NULL;
	int found;

	for (size_t i = 0; i < table->count; i++) {
		const struct pp_option *option = table->items[i];

		rows[i] = (struct poptOption){ .longName = option->name,
					       .shortName = option->letter,
					       .argInfo = option->flag ? POPT_ARG_NONE :
									 POPT_ARG_STRING,
					       .val = (int)i + 1,
					       .descrip = option->help,
					       .argDescrip = option->value };
	}
	memcpy(rows + table->count, ending, sizeof(ending));

	poptContext context = poptGetContext(NULL, argc, (const char **)argv, rows, 0);

	poptSetOtherOptionHelp(context, operands);
	while ((found = poptGetNextOpt(context)) > 0)
		store(table->items[found - 1], poptGetOptArg(context), options);
	if (found < -1)
		err = pp_usage_error("%s: %s", poptBadOption(context, 0), poptStrerror(found));
	for (const char *word; (word = poptGetArg(context));)
		op_strings_add(&options->words, word);
	poptFreeContext(context);
	return err;
}

static struct op_error *check_merge(struct pp_options *options)
{
	static const char *const words[] = { "cpu",  "lib",	 "library", "tid",
					     "tgid", "unitmask", "all",	    NULL };
	static const unsigned bits[] = { PP_MERGE_CPU,
					 PP_MERGE_LIB,
					 PP_MERGE_LIB,
					 PP_MERGE_TID,
					 PP_MERGE_TGID | PP_MERGE_TID,
					 PP_MERGE_MASK,
					 PP_MERGE_ALL };

	op_vector_each(word, &options->merge_words) {
		unsigned choice;

		op_try(pp_choose("--merge", *word, words, &choice));
		if (bits[choice] == PP_MERGE_LIB && options->exclude_dependent)
			return pp_usage_error("--merge=lib does not go with --exclude-dependent");
		options->merge |= bits[choice];
	}
	return NULL;
}

static struct op_error *check(const struct unchecked *given, struct pp_options *options)
{
	static const char *const styles[] = { "normal", "none", "smart", NULL };
	static const char *const topics[] = { "all",   "debug", "bfd", "level1",
					      "sfile", "stats", "xml", NULL };
	unsigned choice;
	char *end;

	op_vector_each(topic, &given->verbose) {
		op_try(pp_choose("--verbose", *topic, topics, &choice));
		options->verbose = true;
	}
	if (given->demangle) {
		op_try(pp_choose("--demangle", given->demangle, styles, &choice));
		options->demangle = choice;
	}
	if (given->threshold) {
		options->threshold = strtod(given->threshold, &end);
		if (end == given->threshold ||
		    !(options->threshold >= 0 && options->threshold <= 100))
			return pp_usage_error(
				"--threshold takes a percentage from 0 to 100, not \"%s\"",
				given->threshold);
	}
	return check_merge(options);
}

struct op_error *pp_options_parse(int argc, char **argv, const char *operands, unsigned groups,
				  const struct pp_option *own, struct pp_options *options)
{
	struct unchecked given = { 0 };
	const struct {
		unsigned group;
		struct pp_option option;
	} shared[] = {
		{ PP_THRESHOLD_OPTION,
		  { "threshold", 't', "PERCENT", "leave out what has a smaller share",
		    .text = &given.threshold } },
		{ PP_DEPENDENT_OPTION,
		  { "exclude-dependent", 'x', NULL,
		    "leave out the libraries and kernel that a program used",
		    .flag = &options->exclude_dependent } },
		{ PP_SYMBOL_OPTIONS,
		  { "merge", 'm', "LIST", "add up over cpu, lib, tid, tgid, unitmask or all",
		    .list = &options->merge_words } },
		{ PP_SYMBOL_OPTIONS,
		  { "include-symbols", 'i', "LIST", "count only these symbols",
		    .list = &options->include_symbols } },
		{ PP_SYMBOL_OPTIONS,
		  { "exclude-symbols", 'e', "LIST", "leave these symbols out",
		    .list = &options->exclude_symbols } },
		{ PP_SYMBOL_OPTIONS,
		  { "demangle", 'D', "STYLE", "none, normal (the default) or smart",
		    .text = &given.demangle } },
		{ PP_SESSION_OPTIONS,
		  { "session-dir", 0, "DIR",
		    "where the samples are (./oprofile_data, or else /var/lib/oprofile)",
		    .text = &options->session_dir } },
		{ PP_SESSION_OPTIONS,
		  { "image-path", 'p', "DIRS", "search these for modules and missing images",
		    .list = &options->image_path } },
		{ PP_SESSION_OPTIONS,
		  { "root", 'R', "DIR", "look for images below this directory",
		    .text = &options->root } },
		{ PP_SESSION_OPTIONS,
		  { "debuginfod", 0, NULL,
		    "fetch missing files from the servers in $DEBUGINFOD_URLS",
		    .flag = &options->debuginfod } },
		{ PP_SESSION_OPTIONS,
		  { "verbose", 'V', "all", "name the files that are read",
		    .list = &given.verbose } },
		{ 0, { "version", 'v', NULL, "show the version", .flag = &given.version } },
	};
	op_auto(vector) struct table table = { 0 };

	for (; own->name; own++)
		op_vector_push(&table, own);
	for (size_t i = 0; i < OP_COUNT(shared); i++) {
		if (!(shared[i].group & ~groups))
			op_vector_push(&table, &shared[i].option);
	}
	options->argc = argc;
	options->argv = argv;

	struct op_error *err = run_popt(argc, argv, operands, &table, options);

	if (!err && given.version) {
		op_print_version(argv[0]);
		exit(op_exit_status(NULL));
	}
	err = err ?: check(&given, options);
	op_strings_deinit(&given.verbose);
	return err;
}

void pp_options_deinit(struct pp_options *options)
{
	op_strings_deinit(&options->words);
	op_strings_deinit(&options->texts);
	op_strings_deinit(&options->image_path);
	op_strings_deinit(&options->merge_words);
	op_strings_deinit(&options->include_symbols);
	op_strings_deinit(&options->exclude_symbols);
}

int pp_main(struct op_error *(*tool)(int argc, char **argv), int argc, char **argv)
{
	pp_progress_start();

	struct op_error *err = tool(argc, argv);

	pp_progress_stop();
	return op_exit_status(err);
}
