/* opreport: samples by application, image, symbol, address, caller, domain, process or time. */
#include "libutil/program.h"
#include "pp/format/format.h"
#include "pp/format/stacks.h"
#include "pp/format/tables.h"
#include "pp/load/load.h"
#include "pp/profile/calls.h"
#include "pp/profile/difference.h"
#include "pp/profile/order.h"

/* Ten minutes then have steps of two seconds, of which a burst of three fills at least one. */
#define TIMELINE_STEPS 400

enum table {
	PROCESSES,
	FUNCTIONS,
	TIMELINE,
	COMPARISON,
	WAITS,
	DOMAINS,
	TABLES,
	NO_TABLE = TABLES
};

static const struct {
	void (*tabulate)(struct pp_graph *graph, struct pp_table *table);
	struct pp_graph_request request;
} tables[TABLES] = {
	[PROCESSES] = { pp_tabulate_processes,
			{ .with_rest = true,
			  .leaves_only = true,
			  .images_only = true,
			  .most_steps = 1 } },
	[FUNCTIONS] = { pp_tabulate_functions, { .with_rest = true, .most_steps = 1 } },
	[TIMELINE] = { pp_tabulate_timeline,
		       { .leaves_only = true,
			 .most_steps = TIMELINE_STEPS,
			 .needs_journal = "--timeline" } },
	[COMPARISON] = { pp_tabulate_comparison,
			 { .with_rest = true, .leaves_only = true, .most_steps = 1 } },
	[WAITS] = { pp_tabulate_waits,
		    { .leaves_only = true, .most_steps = 1, .needs_journal = "--waits" } },
};

struct report {
	struct pp_options options;
	struct pp_style style;
	struct pp_order order;
	struct op_strings sort_words;
	const char *output_file, *format, *step;
	bool symbols, xml, wanted[TABLES];
	enum table table;
	uint64_t step_ns;

	/* A difference has two of each. */
	size_t sides;
	struct op_strings words[2];
	struct pp_selection *selections[2];
	struct pp_profile profiles[2];
};

static void report_deinit(struct report *report)
{
	for (size_t i = 0; i < OP_COUNT(report->words); i++) {
		pp_profile_deinit(&report->profiles[i]);
		op_cleanup_selection(&report->selections[i]);
		op_strings_deinit(&report->words[i]);
	}
	op_strings_deinit(&report->sort_words);
	pp_options_deinit(&report->options);
}
#define op_cleanup_report report_deinit

static size_t count_tables(const struct report *report)
{
	size_t count = 0;

	for (enum table table = 0; table < TABLES; table++)
		count += report->wanted[table];
	return count;
}

static struct op_error *check_table_options(const struct report *report)
{
	const struct pp_options *options = &report->options;
	const struct pp_style *style = &report->style;
	const struct pp_rule rules[] = {
		{ count_tables(report) > 1 || report->symbols,
		  "--domains, --processes, --functions, --timeline, --compare and --waits are each a "
		  "report of its own: they go with no other, nor with --symbols or --format" },
		{ report->table == COMPARISON && report->sides != 2,
		  "--compare needs two selections: { BEFORE } { AFTER }" },
		{ report->table != COMPARISON && report->sides == 2,
		  "a difference needs --compare, --symbols or --format" },
		{ style->addresses || style->locations || style->accumulated ||
			  style->global_percent || style->reverse || report->order.count,
		  "this report has its own columns and order" },
		{ report->table == DOMAINS &&
			  (options->include_symbols.count || options->exclude_symbols.count),
		  "--domains has no symbols to include or exclude" },
		{ 0 }
	};

	return pp_check_rules(rules);
}

static struct op_error *check_options(const struct report *report)
{
	const struct pp_options *options = &report->options;
	const struct pp_style *style = &report->style;
	bool difference = report->sides == 2;
	const struct pp_rule rules[] = {
		{ report->format && (report->xml || style->details || options->threshold > 0),
		  "--format does not go with --xml, --details or --threshold" },
		{ style->details && style->call_graph, "--details does not go with --callgraph" },
		{ difference && (style->details || style->call_graph || report->xml),
		  "a difference does not go with --details, --callgraph or --xml" },
		{ difference && !report->symbols,
		  "a difference needs --compare, --symbols or --format" },
		{ !report->symbols && (style->addresses || style->locations || style->accumulated),
		  "--show-address, --debug-info and --accumulated need --symbols" },
		{ !report->symbols &&
			  (options->include_symbols.count || options->exclude_symbols.count),
		  "--include-symbols and --exclude-symbols need --symbols" },
		{ !report->symbols && !report->xml && pp_order_has(&report->order, PP_BY_ADDRESS),
		  "--sort=vma needs --symbols" },
		{ report->xml && (style->accumulated || style->global_percent),
		  "--xml does not go with --accumulated or --global-percent" },
		{ style->global_percent && report->symbols && !style->details && !style->call_graph,
		  "--global-percent goes with the summary, --details or --callgraph" },
		{ 0 }
	};

	return pp_check_rules(rules);
}

static struct op_error *parse_command(int argc, char **argv, struct report *report)
{
	struct pp_style *style = &report->style;
	const struct pp_option own[] = {
		{ "symbols", 'l', NULL, "list symbols, not just images", .flag = &report->symbols },
		{ "details", 'd', NULL, "list each symbol's addresses", .flag = &style->details },
		{ "callgraph", 'c', NULL, "list each symbol's callers and callees",
		  .flag = &style->call_graph },
		{ "domains", 0, NULL, "list the Xen domains", .flag = &report->wanted[DOMAINS] },
		{ "processes", 0, NULL, "list CPU seconds by process and thread",
		  .flag = &report->wanted[PROCESSES] },
		{ "functions", 0, NULL, "list each function's own and total CPU seconds",
		  .flag = &report->wanted[FUNCTIONS] },
		{ "timeline", 0, NULL, "list what each domain did, step by step",
		  .flag = &report->wanted[TIMELINE] },
		{ "step", 0, "TIME", "make the timeline's steps this long", .text = &report->step },
		{ "compare", 0, NULL, "list the change in seconds from { A } to { B }",
		  .flag = &report->wanted[COMPARISON] },
		{ "waits", 0, NULL, "list what threads waited for",
		  .flag = &report->wanted[WAITS] },
		{ "xml", 'X', NULL, "write XML", .flag = &report->xml },
		{ "format", 0, "FORMAT", "write whole stacks: folded, flamegraph or pprof",
		  .text = &report->format },
		{ "output-file", 'o', "FILE", "write the report there",
		  .text = &report->output_file },
		{ "debug-info", 'g', NULL, "show source files and lines",
		  .flag = &style->locations },
		{ "show-address", 'w', NULL, "show each symbol's address",
		  .flag = &style->addresses },
		{ "accumulated", 'a', NULL, "show running sums", .flag = &style->accumulated },
		{ "global-percent", '%', NULL, "make inner lines shares of the whole",
		  .flag = &style->global_percent },
		{ "long-filenames", 'f', NULL, "show whole paths", .flag = &style->long_names },
		{ "no-header", 'n', NULL, "leave out the heading and the titles",
		  .flag = &style->no_header },
		{ "sort", 's', "LIST", "sort by sample, image, app-name, symbol, debug or vma",
		  .list = &report->sort_words },
		{ "reverse-sort", 'r', NULL, "reverse the order", .flag = &style->reverse },
		{ 0 }
	};

	op_try(pp_options_parse(argc, argv, "[OPTION...] [SPECIFICATION...]",
				PP_SESSION_OPTIONS | PP_THRESHOLD_OPTION | PP_DEPENDENT_OPTION |
					PP_SYMBOL_OPTIONS,
				own, &report->options));
	op_try(pp_order_parse(&report->sort_words, &report->order));
	op_try(pp_spec_sides(&report->options.words, report->words, &report->sides));
	report->symbols |= style->details || style->call_graph || report->format;
	style->addresses |= style->details;
	while (report->table < TABLES && !report->wanted[report->table])
		report->table++;
	if (report->step &&
	    (report->table != TIMELINE || !pp_parse_duration(report->step, &report->step_ns) ||
	     !report->step_ns || report->step_ns % OP_TICK_NS))
		return pp_usage_error(
			"--step goes with --timeline, and takes a multiple of 100ms, such as 0.5s or 1m");
	if (report->table != NO_TABLE)
		return check_table_options(report);
	op_try(check_options(report));
	if (report->xml && report->order.count)
		op_warn("--sort has no effect on XML");
	if (report->xml)
		report->order =
			(struct pp_order){ { PP_BY_APP, PP_BY_IMAGE }, 2, .namesakes_apart = true };
	report->order.reverse = style->reverse;
	report->order.long_names = style->long_names;
	return NULL;
}

static struct op_error *prepare_symbols(struct report *report)
{
	const struct pp_style *style = &report->style;
	const struct pp_profile_request request = { .layout = report->xml ? PP_LAYOUT_XML :
									    PP_LAYOUT_TEXT,
						    .arcs = style->call_graph,
						    .details = style->details };
	struct pp_profile *profile = &report->profiles[report->sides - 1];
	enum pp_description what = PP_DESCRIBE_NAMES;

	if (style->locations)
		what = style->details ? PP_DESCRIBE_DETAILS : PP_DESCRIBE_LOCATIONS;
	for (size_t i = 0; i < report->sides; i++)
		op_try(pp_profile_build(report->selections[i], &request, &report->profiles[i]));
	if (report->sides == 2) {
		op_try(pp_classes_compare(&report->profiles[0].classes, &profile->classes));
		pp_difference_pair(&report->profiles[0], profile);
	} else if (!style->call_graph) {
		pp_profile_apply_threshold(profile);
	}
	if (style->call_graph)
		pp_calls_build(profile, what);
	else
		pp_rows_describe(&profile->rows, what, report->options.demangle);
	pp_rows_sort(&profile->rows, &report->order);
	return NULL;
}

static struct op_error *prepare(struct report *report)
{
	for (size_t i = 0; i < report->sides; i++)
		op_try(pp_selection_open(&report->options, &report->words[i],
					 &report->selections[i]));

	struct pp_selection *selection = report->selections[0];

	if (report->symbols || report->xml)
		return prepare_symbols(report);
	op_try(pp_load(selection, &(struct pp_load_request){ 0 }));
	return pp_classes_form(selection, PP_LAYOUT_TEXT, &report->profiles[0].classes);
}

static struct op_error *print(struct pp_output *out, const struct report *report)
{
	const struct pp_profile *first = &report->profiles[0];

	if (report->xml)
		return pp_print_xml(out, first, &report->style);
	if (report->sides == 2)
		pp_print_symbols(out, &report->profiles[1], first, &report->style);
	else if (report->symbols)
		pp_print_symbols(out, first, NULL, &report->style);
	else
		pp_print_summary(out, report->selections[0], &first->classes, &report->style);
	return NULL;
}

static struct op_error *fill_table(struct report *report, struct pp_graph *graph,
				   struct pp_table *table)
{
	if (report->table == DOMAINS) {
		op_try(pp_selection_open(&report->options, report->words, report->selections));
		op_try(pp_load(
			report->selections[0],
			&(struct pp_load_request){ .may_be_empty = true, .rest_is_shown = true }));
		pp_tabulate_domains(report->selections[0], table);
		return NULL;
	}
	if (report->table == WAITS &&
	    !op_strings_contain(&report->options.words, "event:" OP_WAIT_EVENT))
		op_strings_add(&report->options.words, "event:" OP_WAIT_EVENT);
	graph->request = tables[report->table].request;
	graph->request.one_unit = true;
	graph->request.step_ns = report->step_ns;
	op_try(pp_graph_load(&report->options, graph));
	table->event = graph->events.items->in_seconds ? NULL : graph->events.items->name;
	tables[report->table].tabulate(graph, table);
	return NULL;
}

static struct op_error *report_table(struct report *report)
{
	op_auto(graph) struct pp_graph graph = { 0 };
	op_auto(table) struct pp_table table = { .long_names = report->style.long_names };
	struct op_error *err = NULL;
	struct pp_output *out;

	op_try(fill_table(report, &graph, &table));
	op_try(pp_output_open(report->output_file, &out));
	if (report->xml)
		err = pp_table_print_xml(out, &table);
	else
		pp_table_print(out, &table, !report->style.no_header);
	return op_error_first(err, pp_output_close(out));
}

static struct op_error *opreport(int argc, char **argv)
{
	op_auto(report) struct report report = { 0 };
	struct pp_output *out;

	op_try(parse_command(argc, argv, &report));
	if (report.table != NO_TABLE)
		return report_table(&report);
	if (report.format)
		return pp_stacks_report(&report.options, report.format, report.output_file);
	op_try(prepare(&report));
	op_try(pp_output_open(report.output_file, &out));

	struct op_error *err = print(out, &report);

	return op_error_first(err, pp_output_close(out));
}

int main(int argc, char **argv)
{
	return pp_main(opreport, argc, argv);
}
