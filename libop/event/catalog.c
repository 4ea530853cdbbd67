#include "libop/event/catalog.h"

#include "libop/event/driver.h"
#include "libop/event/pfm.h"
#include "libop/session/samplefile.h"
#include "libutil/text.h"

struct op_error *op_catalog_open(enum op_catalog_use use, const struct op_cpu_type *cpu,
				 struct op_catalog *ret)
{
	bool perf = use == OP_FOR_SAMPLING || use == OP_FOR_COUNTING;

	*ret = (struct op_catalog){ .use = use, .pfm_loaded = use == OP_FOR_TYPE };
	if (perf) {
		cpu = op_cpu_detect();
		ret->pmu = op_pmu_probe(use == OP_FOR_SAMPLING);
	} else {
		ret->pmu = op_cpu_type_is_timer(cpu) ? OP_PMU_ABSENT : OP_PMU_PRESENT;
	}
	ret->cpu = ret->pmu == OP_PMU_PRESENT ? cpu : op_cpu_type_by_name("timer");
	ret->counters = ret->cpu->counters;
	if (use != OP_FOR_TYPE && ret->pmu == OP_PMU_PRESENT) {
		ret->counters = op_cpu_counters(cpu);
		ret->hidden = op_cpu_missing_events();
	}

	/* Hardware events are loaded even without counters, so that a refusal has the true reason.
	 */
	if (strcmp(cpu->name, "generic") != 0)
		op_try(op_event_table_load(&ret->tables[OP_FROM_CPU], cpu->name));
	if (use != OP_FOR_TYPE || ret->pmu != OP_PMU_PRESENT)
		op_try(op_event_table_load(&ret->tables[OP_FROM_SOFTWARE], "software"));
	if (perf || ret->pmu != OP_PMU_PRESENT)
		op_try(op_event_table_load(&ret->tables[OP_FROM_GENERIC], "generic"));
	return NULL;
}

struct op_error *op_catalog_open_here(bool allow_driver, struct op_catalog *ret)
{
	enum op_driver_counters counters = allow_driver ? op_driver_counters() :
							  OP_DRIVER_NO_COUNTERS;

	if (counters == OP_DRIVER_THE_COUNTERS)
		return op_catalog_open(OP_FOR_DRIVER, op_driver_cpu(), ret);
	op_try(op_catalog_open(OP_FOR_SAMPLING, NULL, ret));
	if (counters == OP_DRIVER_SPARE_COUNTERS && ret->pmu != OP_PMU_PRESENT)
		ret->spare = op_driver_cpu();
	return NULL;
}

void op_catalog_deinit(struct op_catalog *catalog)
{
	for (int origin = 0; origin < OP_ORIGINS; origin++)
		op_event_table_deinit(&catalog->tables[origin]);
}

const struct op_event_table *op_catalog_table(struct op_catalog *catalog, enum op_origin origin)
{
	if (origin == OP_FROM_PFM && !catalog->pfm_loaded) {
		op_pfm_load(&catalog->tables[origin]);
		catalog->pfm_loaded = true;
	}
	return &catalog->tables[origin];
}

const struct op_event_def *op_catalog_cycles(const struct op_catalog *catalog)
{
	static const char *const names[] = { "CPU_CLK_UNHALTED", "GLOBAL_POWER_EVENTS",
					     "CPU_CYCLES", "CYCLES" };
	const struct op_event_def *event = NULL;

	for (size_t i = 0; !event && i < OP_COUNT(names); i++)
		event = op_event_table_find(&catalog->tables[OP_FROM_CPU], names[i]);
	return event;
}

char *op_catalog_default(const struct op_catalog *catalog)
{
	const struct op_event_def *cycles = op_catalog_cycles(catalog);

	if (catalog->pmu != OP_PMU_PRESENT)
		return op_format(OP_TIMER_SPEC);
	return op_format("%s:%s:%u:1:1", cycles ? cycles->name : "CPU_CYCLES",
			 op_after(catalog->cpu->name, "ia64/") ? "1000000" : "100000",
			 cycles ? cycles->masks->default_value : 0);
}

struct op_error *op_catalog_refuse(const struct op_catalog *catalog, const char *name)
{
	bool counting = catalog->use == OP_FOR_COUNTING;
	struct op_error *err = op_pmu_explain(catalog->pmu);
	op_auto(buffer) struct op_buffer remedy = { 0 };

	op_buffer_printf(&remedy, "%s, or %s\navailable events:", err->remedy,
			 counting ? "count TIMER, which is CPU time" :
				    "use --event=default to sample on the timer");
	op_vector_each(event, &catalog->tables[OP_FROM_SOFTWARE].events)
		op_buffer_printf(&remedy, " %s", event->name);
	op_error_remedy(err, "%s", remedy.data);
	return op_error_context(err, "cannot %s %s", counting ? "count" : "sample", name);
}

const struct op_event_def *op_choice_portable(const struct op_catalog *catalog,
					      const struct op_event_choice *choice)
{
	if (choice->def->has_perf)
		return choice->def;
	if (choice->origin != OP_FROM_CPU || op_choice_full_mask(choice) != choice->mask)
		return NULL;
	op_vector_each(event, &catalog->tables[OP_FROM_GENERIC].events) {
		if (event->has_perf && !strcmp(event->name, choice->def->name) &&
		    event->masks->default_value == choice->mask)
			return event;
	}
	return NULL;
}

bool op_choice_is_cycles(const struct op_catalog *catalog, const struct op_event_choice *choice)
{
	const struct op_event_def *event = op_choice_portable(catalog, choice);

	return event && event->perf_type == PERF_TYPE_HARDWARE &&
	       event->perf_config == PERF_COUNT_HW_CPU_CYCLES;
}

bool op_choice_is_timer(const struct op_event_choice *choice)
{
	return choice->origin == OP_FROM_SOFTWARE && !strcmp(choice->name, OP_TIMER_NAME);
}

uint32_t op_choice_full_mask(const struct op_event_choice *choice)
{
	return choice->mask | (choice->named_mask ? choice->named_mask->extra : 0);
}

void op_choice_describe(const struct op_catalog *catalog, const struct op_event_choice *choice,
			struct op_event_info *ret)
{
	const struct op_cpu_type *cpu =
		choice->origin == OP_FROM_SOFTWARE ? op_cpu_type_by_name("timer") : catalog->cpu;

	*ret = (struct op_event_info){
		.name = op_strdup(choice->name),
		.count = choice->count,
		.unit_mask = op_choice_full_mask(choice),
		.kernel = choice->kernel,
		.user = choice->user,
		.is_time = op_choice_is_timer(choice),
		.cpu_type = cpu->number == OP_NO_NUMBER ? OP_CPU_TYPE_TIMER : cpu->number,
		.number = choice->def->code,
		.cpu_name = op_strdup(cpu->display),
		.description = op_strdup(choice->def->description),
		.mask_description = op_strdup(
			choice->named_mask ? choice->named_mask->description :
					     op_mask_description(choice->def->masks, choice->mask)),
	};
}
