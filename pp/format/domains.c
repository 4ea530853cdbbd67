/* opreport --domains: what each domain did, and what profiling it cost. */
#include <inttypes.h>

#include "libutil/clock.h"
#include "libutil/text.h"
#include "pp/base/number.h"
#include "pp/format/format.h"
#include "pp/select/images.h"

#define NONE "-"
/* A domain that used less of one CPU than this was idle. */
#define IDLE_SHARE 0.01

static const struct column {
	const char *title;
	bool numeric;
} columns[] = {
	{ "domain", false }, { "name", false },	 { "type", false },   { "mode", false },
	{ "state", false },  { "cpu-s", true },	 { "samples", true }, { "kernel%", true },
	{ "user%", true },   { "xen%", true },	 { "looks", true },   { "taken%", true },
	{ "lost", true },    { "wait-s", true }, { "busiest", true }, { "cap%", true },
	{ "dom0-s", true },  { "event", false },
};

/* The samples of one event in one domain. */
struct tally {
	const struct pp_domain *domain;
	unsigned id;
	const struct op_sample_name *event; /* NULL if the domain has no samples */
	uint64_t parts[PP_PARTS];
};

struct tallies {
	struct tally *items;
	size_t count;
	size_t capacity;
};

static bool is_for(const struct tally *tally, unsigned id, const struct op_sample_name *name)
{
	return tally->id == id && tally->event->count == name->count &&
	       tally->event->unit_mask == name->unit_mask &&
	       !strcmp(tally->event->event, name->event);
}

static void add_file(struct tallies *tallies, const struct pp_file *file)
{
	const struct pp_domain *domain = file->place->domain;
	const char *rest;
	unsigned id = domain->record || domain->is_guest ?
			      domain->id :
			      pp_xenoprof_domain(file->place->app, &rest);
	enum pp_part part = pp_image_part(file->place->image, file->data.header.is_kernel);

	op_vector_each(tally, tallies) {
		if (is_for(tally, id, &file->leaf->name)) {
			tally->parts[part] += file->total;
			return;
		}
	}
	op_vector_push(tallies, (struct tally){ domain, id, &file->leaf->name, { 0 } });
	tallies->items[tallies->count - 1].parts[part] = file->total;
}

static int compare_tallies(const void *a, const void *b)
{
	const struct tally *one = a, *other = b;

	return OP_COMPARE(one->id, other->id) ?: strcmp(one->event->event, other->event->event);
}

static void add_cell(struct op_strings *cells, const char *format, ...) OP_PRINTF(2, 3);

static void add_cell(struct op_strings *cells, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	op_auto(free) char *text = op_vformat(format, args);
	va_end(args);

	char *cell = op_printable(text);

	/* Scripts split the rows at blanks. */
	for (char *blank = cell; (blank = strchr(blank, ' '));)
		*blank = '_';
	op_vector_push(cells, cell);
}

static void add_seconds(struct op_strings *cells, bool known, uint64_t ns)
{
	if (known)
		add_cell(cells, "%.3f", (double)ns / OP_SECOND);
	else
		add_cell(cells, NONE);
}

static void add_share(struct op_strings *cells, uint64_t part, uint64_t whole, int decimals)
{
	if (whole)
		add_cell(cells, "%.*f", decimals, 100 * pp_fraction(part, whole));
	else
		add_cell(cells, NONE);
}

static void add_count(struct op_strings *cells, bool known, uint64_t count)
{
	if (known)
		add_cell(cells, "%" PRIu64, count);
	else
		add_cell(cells, NONE);
}

/* Where Xen does not say, samples of the timer measure it. */
static uint64_t cpu_time_ns(const struct tally *tally, uint64_t samples)
{
	const struct op_record *record = tally->domain->record;
	const struct op_event_info *event =
		tally->event ? pp_domain_event(tally->domain, tally->event) : NULL;

	if (record && record->figures[OP_FIGURE_CPU_NS])
		return record->figures[OP_FIGURE_CPU_NS];
	return event && event->is_time ? samples * event->count : 0;
}

static void add_identity(struct op_strings *cells, const struct tally *tally, uint64_t cpu_ns,
			 uint64_t samples, uint64_t sampling_ns)
{
	const struct pp_domain *domain = tally->domain;
	const struct op_record *record = domain->record;
	bool idle = cpu_ns ? sampling_ns && pp_fraction(cpu_ns, sampling_ns) < IDLE_SHARE :
			     !samples;

	add_cell(cells, "%u%s", tally->id, strchrnul(domain->directory ?: "", '.'));
	add_cell(cells, "%s", domain->name ?: NONE);
	add_cell(cells, "%s", record ? op_domain_type_names[record->domain.type] : NONE);
	add_cell(cells, "%s", record ? op_domain_mode_names[record->domain.mode] : NONE);
	add_cell(cells, "%s",
		 record && record->domain.mode == OP_MODE_ABSENT && !cpu_ns ? NONE :
		 idle							    ? "idle" :
									      "busy");
}

static void add_row(struct op_strings *cells, const struct tally *tally, uint64_t host_sampling_ns)
{
	static const struct op_record unknown;
	const struct op_record *record = tally->domain->record ?: &unknown;
	const uint64_t *figures = record->figures, *parts = tally->parts;
	uint64_t kernel = parts[PP_PART_KERNEL] + parts[PP_PART_MODULES];
	uint64_t samples = kernel + parts[PP_PART_APPS] + parts[PP_PART_XEN];
	uint64_t cpu_ns = cpu_time_ns(tally, samples);
	uint64_t sampling_ns = figures[OP_FIGURE_SAMPLING_NS] ?: host_sampling_ns;
	bool passive = pp_record_has_looks(record);

	add_identity(cells, tally, cpu_ns, samples, sampling_ns);
	add_seconds(cells, cpu_ns || (record != &unknown && !samples), cpu_ns);
	add_count(cells, true, samples);
	add_share(cells, kernel, samples, 1);
	add_share(cells, parts[PP_PART_APPS], samples, 1);
	add_share(cells, parts[PP_PART_XEN], samples, 1);
	add_count(cells, passive, figures[OP_FIGURE_LOOKS]);
	add_share(cells, figures[OP_FIGURE_STOLEN_NS], passive ? cpu_ns : 0, 2);
	add_count(cells, record != &unknown, op_record_lost(record));
	add_seconds(cells, passive || figures[OP_FIGURE_WAITING_NS], figures[OP_FIGURE_WAITING_NS]);
	if (figures[OP_FIGURE_BUSIEST_VCPU_NS] && sampling_ns)
		add_cell(cells, "%" PRIu64 ":%.0f%%", figures[OP_FIGURE_BUSIEST_VCPU],
			 100 * pp_fraction(figures[OP_FIGURE_BUSIEST_VCPU_NS], sampling_ns));
	else
		add_cell(cells, NONE);
	add_count(cells, figures[OP_FIGURE_CAP_PERCENT], figures[OP_FIGURE_CAP_PERCENT]);
	add_seconds(cells, tally->domain->is_guest && record != &unknown,
		    figures[OP_FIGURE_SERVICE_NS]);
	if (tally->event)
		add_cell(cells, "%s:%" PRIu64, tally->event->event, tally->event->count);
	else
		add_cell(cells, NONE);
}

static void print_cells(struct pp_output *out, const struct op_strings *cells)
{
	int widths[OP_COUNT(columns)] = { 0 };

	for (size_t i = 0; i < cells->count; i++) {
		int *width = &widths[i % OP_COUNT(columns)];

		*width = OP_MAX(*width, (int)strlen(cells->items[i]));
	}
	for (size_t i = 0; i < cells->count; i++) {
		size_t column = i % OP_COUNT(columns);

		if (column + 1 == OP_COUNT(columns))
			pp_printf(out, "%s\n", cells->items[i]);
		else
			pp_printf(out, "%*s ",
				  columns[column].numeric ? widths[column] : -widths[column],
				  cells->items[i]);
	}
}

void pp_print_domains(struct pp_output *out, const struct pp_selection *selection,
		      const struct pp_style *style)
{
	const struct op_record *host = selection->domains.items[0]->record;
	op_auto(strings) struct op_strings cells = { 0 };
	size_t next = 0;

	for (size_t i = 0; !style->no_header && i < OP_COUNT(columns); i++)
		add_cell(&cells, "%s", columns[i].title);
	op_vector_each(domain, &selection->domains) {
		op_auto(vector) struct tallies tallies = { 0 };

		while (next < selection->files.count &&
		       selection->files.items[next].place->domain == *domain)
			add_file(&tallies, &selection->files.items[next++]);
		op_vector_sort(&tallies, compare_tallies);
		if (!tallies.count && (*domain)->selected)
			op_vector_push(&tallies,
				       (struct tally){ .domain = *domain, .id = (*domain)->id });
		op_vector_each(tally, &tallies)
			add_row(&cells, tally, host ? host->figures[OP_FIGURE_SAMPLING_NS] : 0);
	}
	print_cells(out, &cells);
}
