#include "pp/stacks/stacks.h"

#include "pp/stacks/formats.h"

enum format { FOLDED, FLAMEGRAPH, PPROF };

static const char *const names[] = { "folded", "flamegraph", "pprof", NULL };
static void (*const writers[])(const struct pp_graph *, struct pp_output *) = {
	[FOLDED] = pp_write_folded,
	[FLAMEGRAPH] = pp_write_flamegraph,
	[PPROF] = pp_write_pprof,
};

struct op_error *pp_stacks_report(const struct pp_options *options, const char *format,
				  const char *path)
{
	op_auto(graph) struct pp_graph graph = { 0 };
	struct pp_output *out;
	unsigned chosen;

	op_try(pp_choose("--format", format, names, &chosen));
	if (chosen != FOLDED && !path && isatty(STDOUT_FILENO))
		return pp_usage_error("--format=%s is not for a terminal: add -o FILE", format);
	graph.by_name = chosen == FOLDED;
	op_try(pp_graph_load(options, &graph));
	if (chosen == PPROF && graph.side_count > 1 &&
	    strcmp(pp_side_event(&graph.sides[0])->event, pp_side_event(&graph.sides[1])->event) !=
		    0)
		return op_error_remedy(op_error_new("pprof would subtract one event from another"),
				       "compare their shares with --format=flamegraph");
	op_try(pp_output_open(path, &out));
	writers[chosen](&graph, out);
	return pp_output_close(out);
}
