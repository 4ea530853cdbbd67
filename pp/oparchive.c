/* oparchive: copies a session, and the files that explain it, for use on another machine. */
#include "pp/archive/archive.h"
#include "pp/base/output.h"
#include "pp/select/explain.h"
#include "pp/select/warnings.h"

static struct op_error *list_sources(const struct pp_copies *copies)
{
	struct pp_output *out;

	op_try(pp_output_open(NULL, &out));
	op_vector_each(copy, copies) {
		if (access(copy->source, R_OK))
			continue;
		pp_put_name(out, copy->source);
		pp_putc(out, '\n');
	}
	return pp_output_close(out);
}

static struct op_error *oparchive(int argc, char **argv)
{
	op_auto(options) struct pp_options options = { 0 };
	op_auto(selection) struct pp_selection *selection = NULL;
	op_auto(copies) struct pp_copies copies = { 0 };
	const char *directory = NULL;
	bool list = false;
	const struct pp_option own[] = {
		{ "output-directory", 'o', "DIR", "make the archive there", .text = &directory },
		{ "list-files", 'l', NULL, "only list the files that it would hold",
		  .flag = &list },
		{ 0 }
	};

	op_try(pp_options_parse(argc, argv, "[OPTION...] [SPECIFICATION...]",
				PP_SESSION_OPTIONS | PP_DEPENDENT_OPTION, own, &options));
	if (!directory && !list)
		return pp_usage_error("give --output-directory, or --list-files");
	op_try(pp_selection_open_one(&options, &selection));
	op_try(pp_selection_scan(selection, true));
	pp_warn_of_losses(selection);
	if (!selection->files.count)
		return pp_explain_no_files(selection);
	pp_archive_plan(selection, &copies);
	return list ? list_sources(&copies) : pp_archive_write(&copies, directory);
}

int main(int argc, char **argv)
{
	return pp_main(oparchive, argc, argv);
}
