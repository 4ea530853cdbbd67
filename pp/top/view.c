#include "pp/top/view.h"

#include "libutil/text.h"
#include "pp/format/tables.h"

#define MOST_TOTALS 512 /* rows.  For more, it is quicker to put the stacks in the graph */

const char *const top_list_names[TOP_LISTS] = { "domains", "processes", "functions", "callers",
						"waits" };

struct making {
	struct pp_graph *graph;
	double seconds;
	const struct top_scope *scope;
	const struct pp_owner *owner;
	bool has_stacks, threads;
	struct top_view *view;
	struct pp_table *table;
};

static const char *or_unknown(const char *name)
{
	return *name ? name : "[unknown]";
}

static void add_row(struct making *making, struct top_scope scope)
{
	op_vector_add(&making->view->rows)->scope = scope;
}

/* As a percentage of one CPU. */
static void add_load(struct making *making, bool known, double seconds)
{
	pp_table_share(making->table, seconds, known ? making->seconds : 0);
}

static void add_margin(struct making *making, const struct pp_lane *lane, struct pp_amount amount)
{
	bool polled = lane->polled && amount.squares > 0;

	add_load(making, polled, polled ? pp_margin(lane, amount) : 0);
}

static const struct pp_sum *first_of(const struct pp_sums *sums, const struct pp_lane *lane)
{
	op_vector_each(sum, sums) {
		if (sum->lanes[0] == lane && sum->self->squares > 0)
			return sum;
	}
	return NULL;
}

static int compare_lanes(const void *a, const void *b)
{
	const struct pp_lane *one = *(const struct pp_lane *const *)a;
	const struct pp_lane *other = *(const struct pp_lane *const *)b;

	return OP_COMPARE(other->total.cpu, one->total.cpu) ?: OP_COMPARE(one, other);
}

static void list_domains(struct making *making)
{
	static const struct pp_column columns[] = { { "cpu%", .numeric = true },
						    { "wait%", .numeric = true },
						    { "disk/s", .numeric = true },
						    { "KB/s", .numeric = true },
						    { .title = "state" },
						    { .title = "domain" },
						    { .title = "process" },
						    { .title = "function" },
						    { 0 } };
	struct pp_graph_side *side = making->graph->sides;
	struct pp_table *table = making->table;
	op_auto(vector) OP_VECTOR(const struct pp_lane *) lanes = { 0 };
	op_auto(vector) struct pp_sums processes = { 0 };
	op_auto(vector) struct pp_sums functions = { 0 };

	table->columns = columns;
	pp_sums_make(making->graph, PP_PER_PROCESS, &processes);
	pp_sums_make(making->graph, PP_PER_FUNCTION, &functions);
	/* A session still has the guests that have gone. */
	op_vector_each(lane, &side->lanes) {
		if (lane->recorded.end > side->start_ns || lane->total.cpu > 0)
			op_vector_push(&lanes, lane);
	}
	op_vector_sort(&lanes, compare_lanes);
	op_vector_each(item, &lanes) {
		const struct pp_lane *lane = *item;
		const struct pp_usage *usage = &lane->total;
		const struct pp_sum *process = first_of(&processes, lane);
		const struct pp_sum *function = first_of(&functions, lane);
		bool is_guest = lane->domain->is_guest;

		add_row(making, (struct top_scope){ .domain = lane->name });
		add_load(making, true, usage->cpu);
		add_load(making, is_guest || usage->waiting > 0, usage->waiting);
		pp_table_number(table, is_guest, usage->disk_requests / making->seconds, 0);
		pp_table_number(table, is_guest, usage->disk_bytes / 1024 / making->seconds, 0);
		pp_table_text(table, pp_state_of(lane->domain, usage, making->seconds));
		pp_table_text(table, lane->name);
		pp_table_text(table, process ? process->of.process : NULL);
		pp_table_text(table,
			      function ? making->graph->frames.items[function->of.function].name :
					 NULL);
	}
}

static void list_processes(struct making *making)
{
#define PROCESS_COLUMNS                                                                           \
	{ "cpu%", .numeric = true }, { "margin", .numeric = true }, { "user%", .numeric = true }, \
		{ "kernel%", .numeric = true }, { "xen%", .numeric = true },                      \
		{ .title = "domain" },                                                            \
	{                                                                                         \
		.title = "process"                                                                \
	}
	static const struct pp_column processes[] = { PROCESS_COLUMNS, { 0 } };
	static const struct pp_column threads[] = { PROCESS_COLUMNS, { .title = "thread" }, { 0 } };
	op_auto(vector) struct pp_sums sums = { 0 };

	making->table->columns = making->threads ? threads : processes;
	pp_sums_make(making->graph, PP_PER_PROCESS | (making->threads ? PP_PER_THREAD : 0), &sums);
	op_vector_each(sum, &sums) {
		bool sampled = sum->self->squares > 0;

		add_row(making, (struct top_scope){ sum->lanes[0]->name, sum->of.process,
						    .thread = sum->of.thread });
		add_load(making, true, sum->self->value);
		add_margin(making, sum->lanes[0], *sum->self);
		add_load(making, sampled, sum->user);
		add_load(making, sampled, sum->kernel);
		add_load(making, sampled, sum->xen);
		pp_table_text(making->table, sum->lanes[0]->name);
		pp_table_text(making->table, or_unknown(sum->of.process));
		if (making->threads)
			pp_table_text(making->table, or_unknown(sum->of.thread));
	}
}

/* Ends a row, and has it open the function's callers. */
static void add_function(struct making *making, const struct pp_lane *lane,
			 const struct pp_frame *frame)
{
	struct top_scope scope = *making->scope;
	bool is_code = pp_frame_is_code(frame);

	scope.domain = lane->name;
	scope.function = is_code ? frame->name : NULL;
	scope.image = frame->detail;
	add_row(making, scope);
	pp_table_text(making->table, lane->name);
	pp_table_text(making->table, is_code ? op_basename(frame->detail) : NULL);
	pp_table_text(making->table, frame->name);
}

static void list_functions(struct making *making)
{
	static const struct pp_column columns[] = { { "self%", .numeric = true },
						    { "margin", .numeric = true },
						    { "total%", .numeric = true },
						    { .title = "domain" },
						    { .title = "image" },
						    { .title = "function" },
						    { 0 } };
	op_auto(vector) struct pp_sums sums = { .most = making->view->most_rows };

	making->table->columns = columns;
	pp_sums_make(making->graph, PP_PER_FUNCTION | (making->has_stacks ? PP_PER_CALLER : 0),
		     &sums);
	if (!making->has_stacks)
		pp_aside_total(making->graph->request.aside, making->graph, making->owner, &sums);
	op_vector_each(sum, &sums) {
		add_load(making, true, sum->self->value);
		add_margin(making, sum->lanes[0], *sum->self);
		add_load(making, true, sum->total->value);
		add_function(making, sum->lanes[0], &making->graph->frames.items[sum->of.function]);
	}
}

/* The node above the innermost call of the scope's function on the way to `node`, or 0. */
static uint32_t caller_in(const struct making *making, uint32_t node)
{
	const struct pp_graph *graph = making->graph;

	for (const struct pp_node *at; (at = &graph->nodes.items[node])->depth > PP_DOMAIN_DEPTH;
	     node = at->parent) {
		const struct pp_frame *frame = pp_node_frame(graph, at);

		if (pp_frame_is_code(frame) && !strcmp(making->scope->function, frame->name) &&
		    !strcmp(making->scope->image, frame->detail))
			return at->parent;
	}
	return 0;
}

static void list_callers(struct making *making)
{
	static const struct pp_column columns[] = { { "cpu%", .numeric = true },
						    { "margin", .numeric = true },
						    { "share%", .numeric = true },
						    { .title = "domain" },
						    { .title = "image" },
						    { .title = "caller" },
						    { 0 } };
	struct pp_graph_side *side = making->graph->sides;
	op_auto(vector) struct pp_sums sums = { 0 };
	size_t count = side->cells.count;

	/* Each sample is made to end in the caller, and then counted as for any function. */
	side->cells.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct pp_cell cell = side->cells.items[i];

		cell.node = caller_in(making, cell.node);
		if (cell.node)
			side->cells.items[side->cells.count++] = cell;
	}
	making->table->columns = columns;
	pp_sums_make(making->graph, PP_PER_FUNCTION, &sums);

	double total = pp_side_total(side);

	op_vector_each(sum, &sums) {
		struct pp_frame frame = making->graph->frames.items[sum->of.function];

		if (frame.kind == PP_FRAME_IMAGE)
			frame.name = "[no stacks: record with --callgraph]";
		else if (frame.kind != PP_FRAME_CUT && !pp_frame_is_code(&frame))
			frame.name = "[none]";
		add_load(making, true, sum->self->value);
		add_margin(making, sum->lanes[0], *sum->self);
		pp_table_share(making->table, sum->self->value, total);
		add_function(making, sum->lanes[0], &frame);
	}
}

static void list_waits(struct making *making)
{
	pp_tabulate_waits(making->graph, making->table);
}

static void index_cells(struct top_view *view)
{
	struct op_buffer *cells = &view->table.cells;

	while (view->table.columns[view->column_count].title)
		view->column_count++;
	for (size_t at = 0, number = 0; at < cells->size;
	     at += strlen(cells->data + at) + 1, number++) {
		if (number == view->rows.count * view->column_count)
			op_vector_add(&view->rows);
		view->rows.items[number / view->column_count].cells[number % view->column_count] =
			cells->data + at;
	}
	if (view->most_rows && view->rows.count > view->most_rows) {
		view->rows.count = view->most_rows;
		op_buffer_truncate(cells, view->rows.items[view->most_rows].cells[0] - cells->data);
	}
}

static struct pp_cells cells_of(const struct pp_graph *graph, const struct pp_owner *owner)
{
	struct pp_cells kept = { 0 };

	op_vector_reserve(&kept, graph->sides->cells.count);
	op_vector_each(cell, &graph->sides->cells) {
		if (pp_owner_has(owner, graph, cell))
			op_vector_push(&kept, *cell);
	}
	return kept;
}

/* Functions that only call others come after those with samples, so mostly no row is theirs. */
static bool leaves_fill(const struct pp_graph *graph, const struct pp_owner *owner, size_t rows)
{
	op_auto(intmap) struct op_intmap functions = { 0 };

	if (!rows || rows > MOST_TOTALS)
		return false;
	op_vector_each(cell, &graph->sides->cells) {
		const struct pp_node *node = &graph->nodes.items[cell->node];

		if (functions.count < rows && pp_owner_has(owner, graph, cell))
			op_intmap_insert(&functions, pp_node_frame(graph, node)->function);
	}
	return functions.count == rows;
}

void top_view_make(struct top_moment *moment, enum top_list list, const struct top_scope *scope,
		   bool threads, struct top_view *view)
{
	static void (*const makers[TOP_LISTS])(struct making *) = {
		list_domains, list_processes, list_functions, list_callers, list_waits,
	};
	const struct pp_owner owner = { scope->domain, scope->process, scope->thread };
	bool needs_stacks =
		list == TOP_CALLERS ||
		(list == TOP_FUNCTIONS && !leaves_fill(&moment->cpu, &owner, view->most_rows));
	struct pp_graph *graph = list == TOP_WAITS     ? top_moment_waits(moment) :
				 list >= TOP_FUNCTIONS ? top_moment_callers(moment, needs_stacks) :
							 &moment->cpu;
	struct pp_graph_side *side = graph->sides;
	const struct pp_cells all = side->cells;

	if (!graph->side_count || moment->seconds <= 0)
		return;
	/* For as long as this takes, the graph has only the samples in the scope. */
	side->cells = needs_stacks ?
			      pp_aside_place(&moment->callers, graph, &owner, scope->function) :
			      cells_of(graph, &owner);
	makers[list](&(struct making){ graph, moment->seconds, scope, &owner, needs_stacks, threads,
				       view, &view->table });
	free(side->cells.items);
	side->cells = all;
	index_cells(view);
}

void top_view_deinit(struct top_view *view)
{
	op_cleanup_table(&view->table);
	free(view->rows.items);
	*view = (struct top_view){ 0 };
}

char *top_heading(const struct top_moment *moment)
{
	const struct pp_graph_side *side = moment->cpu.sides;
	char clock[PP_CLOCK_BYTES];
	double cpu = 0, lost = 0;

	if (moment->seconds <= 0)
		return op_strdup("optop - waiting for the first samples");
	op_vector_each(lane, &side->lanes) {
		cpu += lane->total.cpu;
		lost += lane->total.lost;
	}
	return op_format("optop - the %.1f s up to %s: %.1f%% of a CPU used, %.1f%% of it lost%s",
			 moment->seconds, pp_clock_text(clock, "%H:%M:%S", side->end_ns),
			 100 * cpu / moment->seconds, cpu > 0 ? 100 * lost / cpu : 0,
			 moment->sampling ? "" : "; STOPPED");
}
