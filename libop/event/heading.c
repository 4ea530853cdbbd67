#include "libop/event/heading.h"

#include "libop/event/cpu.h"
#include "libop/event/table.h"

/* Several events may share a number: the first that allows the mask is meant. */
static const struct op_event_def *by_number(const struct op_event_table *table,
					    const struct op_sample_header *header,
					    const struct op_event_def *named)
{
	op_vector_each(event, &table->events) {
		if (event->code == header->event_number &&
		    op_mask_set_allows(event->masks, header->unit_mask))
			return event;
	}
	return named->code == header->event_number ? named : NULL;
}

struct op_error *op_event_describe(const struct op_sample_header *header, const char *name,
				   struct op_event_info *ret)
{
	const struct op_cpu_type *cpu = op_cpu_type_by_number(header->version, header->cpu_type);
	op_auto(event_table) struct op_event_table table = { 0 };

	if (!cpu)
		return op_error_new("unknown CPU type %u", header->cpu_type);
	op_try(op_event_table_load(&table, cpu->name));

	/* The tables are not complete, so an unlisted event must not borrow a listed one's name. */
	const struct op_event_def *named = op_event_table_find(&table, name);
	const struct op_event_def *event = named ? by_number(&table, header, named) : NULL;

	*ret = (struct op_event_info){
		.name = op_strdup(event ? event->name : name),
		.count = header->count,
		.unit_mask = header->unit_mask,
		.cpu_type = cpu->number == OP_NO_NUMBER ? OP_CPU_TYPE_TIMER : cpu->number,
		.number = header->event_number,
		.cpu_name = op_strdup(cpu->display),
	};
	if (event) {
		ret->description = op_strdup(event->description);
		ret->mask_description =
			op_strdup(op_mask_description(event->masks, header->unit_mask));
	} else if (!named && !op_cpu_type_is_timer(cpu)) {
		ret->description = op_format("event number 0x%02x", header->event_number);
		ret->mask_description =
			op_strdup(header->unit_mask ? "not described" : "No unit mask");
	}
	return NULL;
}
