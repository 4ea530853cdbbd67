/* opannotate: source or assembly, with the samples of each line. */
#include "pp/annotate/annotate.h"

static void annotation_deinit(struct pp_annotation *annotation)
{
	struct pp_selection *selection = annotation->profile.selection;

	pp_profile_deinit(&annotation->profile);
	op_cleanup_selection(&selection);
	op_strings_deinit(&annotation->search_dirs);
	op_strings_deinit(&annotation->base_dirs);
	op_strings_deinit(&annotation->include_files);
	op_strings_deinit(&annotation->exclude_files);
	op_strings_deinit(&annotation->objdump_params);
	pp_options_deinit(&annotation->options);
}
#define op_cleanup_annotation annotation_deinit

static void split_at_blanks(struct op_strings *list)
{
	op_auto(strings) struct op_strings items = *list;

	*list = (struct op_strings){ 0 };
	op_vector_each(item, &items) {
		for (char *rest = *item, *word; (word = strsep(&rest, " \t"));) {
			if (*word)
				op_strings_add(list, word);
		}
	}
}

static struct op_error *check_options(const struct pp_annotation *annotation)
{
	const struct op_strings *merged = &annotation->options.merge_words;
	bool filters_files = annotation->include_files.count || annotation->exclude_files.count;
	const struct pp_rule rules[] = {
		{ !annotation->source && !annotation->assembly,
		  "give --source, --assembly or both" },
		{ annotation->assembly && annotation->output_dir,
		  "--output-dir does not go with --assembly" },
		{ annotation->assembly && filters_files,
		  "--include-file and --exclude-file do not go with --assembly" },
		{ !annotation->assembly && annotation->objdump_params.count,
		  "--objdump-params needs --assembly" },
		{ annotation->base_dirs.count && !annotation->search_dirs.count,
		  "--base-dirs needs --search-dirs" },
		{ op_strings_contain(merged, "lib") || op_strings_contain(merged, "library"),
		  "libraries are always merged here; leave out --merge=lib" },
		{ 0 }
	};

	return pp_check_rules(rules);
}

static struct op_error *parse_command(int argc, char **argv, struct pp_annotation *annotation)
{
	const struct pp_option own[] = {
		{ "source", 's', NULL, "annotate the source files", .flag = &annotation->source },
		{ "assembly", 'a', NULL, "annotate the machine code; with --source, mix the two",
		  .flag = &annotation->assembly },
		{ "output-dir", 'o', "DIR", "write a file for each source there",
		  .text = &annotation->output_dir },
		{ "search-dirs", 'd', "DIRS", "look for sources below these",
		  .list = &annotation->search_dirs },
		{ "base-dirs", 'b', "DIRS", "strip these prefixes from sources' paths first",
		  .list = &annotation->base_dirs },
		{ "include-file", 0, "GLOBS", "annotate only these sources",
		  .list = &annotation->include_files },
		{ "exclude-file", 0, "GLOBS", "leave these sources out",
		  .list = &annotation->exclude_files },
		{ "objdump-params", 0, "OPTIONS", "pass these to objdump",
		  .list = &annotation->objdump_params },
		{ 0 }
	};

	op_try(pp_options_parse(argc, argv, "[OPTION...] [SPECIFICATION...]",
				PP_SESSION_OPTIONS | PP_THRESHOLD_OPTION | PP_DEPENDENT_OPTION |
					PP_SYMBOL_OPTIONS,
				own, &annotation->options));
	split_at_blanks(&annotation->objdump_params);
	annotation->options.merge |= PP_MERGE_LIB;
	/* Some builds of objdump would ask the servers unbidden. */
	if (!annotation->options.debuginfod)
		unsetenv("DEBUGINFOD_URLS");
	return check_options(annotation);
}

static struct op_error *opannotate(int argc, char **argv)
{
	op_auto(annotation) struct pp_annotation annotation = { 0 };
	const struct pp_profile_request request = { .details = true };
	struct pp_selection *selection;
	struct pp_output *out;

	op_try(parse_command(argc, argv, &annotation));
	op_try(pp_selection_open_one(&annotation.options, &selection));
	op_try(pp_profile_build(selection, &request, &annotation.profile));
	op_try(pp_output_open(NULL, &out));

	struct op_error *err = annotation.assembly ? pp_annotate_assembly(&annotation, out) :
						     pp_annotate_source(&annotation, out);

	return op_error_first(err, pp_output_close(out));
}

int main(int argc, char **argv)
{
	return pp_main(opannotate, argc, argv);
}
