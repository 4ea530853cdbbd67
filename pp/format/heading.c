/* What several formats share. */
#include <inttypes.h>

#include "libop/event/cpu.h"
#include "libutil/text.h"
#include "pp/format/format.h"

static char *separated_value(const struct pp_class *class, enum pp_axis axis)
{
	uint32_t value = axis == PP_AXIS_CPU ? class->name.cpu :
			 axis == PP_AXIS_TID ? class->name.tid :
					       class->name.tgid;

	return value == OP_ALL ? op_strdup("all") : op_format("%u", value);
}

char *pp_class_title(const struct pp_classes *classes, const struct pp_class *class)
{
	static const char *const tags[] = {
		[PP_AXIS_TGID] = "tgid", [PP_AXIS_TID] = "tid", [PP_AXIS_CPU] = "cpu"
	};

	if (classes->axis == PP_AXIS_EVENT)
		return op_format("%s:%" PRIu64, class->name.event, class->name.count);

	op_auto(free) char *value = separated_value(class, classes->axis);

	return op_format("%s:%s", tags[classes->axis], value);
}

static char *event_line(const struct pp_class *class)
{
	const struct op_event_info *event = &class->event;

	if (pp_class_is_timer(class))
		return op_strdup("Profiling through timer interrupt");
	if (!event->description && !class->first->place->domain->record)
		return op_strdup("Unknown event");
	return op_format("Counted %s events (%s) with a unit mask of 0x%02" PRIx64
			 " (%s) count %" PRIu64,
			 event->name, event->description ?: event->name, event->unit_mask,
			 event->mask_description ?: "No unit mask", event->count);
}

static char *class_line(const struct pp_class *class, enum pp_axis axis)
{
	static const char *const phrases[] = { [PP_AXIS_TGID] =
						       "Processes with a thread group ID of",
					       [PP_AXIS_TID] = "Processes with a thread ID of",
					       [PP_AXIS_CPU] = "Samples on CPU" };

	if (axis == PP_AXIS_EVENT)
		return event_line(class);

	op_auto(free) char *value = separated_value(class, axis);

	return op_format("%s %s", phrases[axis], value);
}

static char *cpu_line(const struct pp_classes *classes)
{
	const char *name = classes->items[0].event.cpu_name ?: classes->cpu->display;

	if (classes->cpu_mhz > 0)
		return op_format("CPU: %s, speed %g MHz (estimated)", name, classes->cpu_mhz);
	return op_format("CPU: %s", name);
}

static void print_line(struct pp_output *out, const char *prefix, char *line)
{
	pp_puts(out, prefix);
	pp_put_name(out, line);
	pp_putc(out, '\n');
	free(line);
}

void pp_print_heading(struct pp_output *out, const struct pp_classes *classes, const char *prefix)
{
	print_line(out, prefix, cpu_line(classes));
	if (classes->axis != PP_AXIS_EVENT)
		print_line(out, prefix, event_line(&classes->items[0]));
	op_vector_each(class, classes)
		print_line(out, prefix, class_line(class, classes->axis));
}

unsigned pp_address_digits(const struct pp_rows *rows)
{
	op_vector_each(row, rows) {
		if ((*row)->symbol->address > UINT32_MAX)
			return 16;
	}
	return 8;
}

const char *pp_styled_name(const struct pp_style *style, const char *path)
{
	return style->long_names ? path : op_basename(path);
}
