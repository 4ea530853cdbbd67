#include "libop/event/encode.h"

#include "libop/event/pfm.h"
#include "libutil/program.h"
#include "libutil/text.h"

static void add(struct op_planned_event *event, struct op_encoding encoding, const char *cpus)
{
	struct op_event_counter *counter = op_vector_add(&event->counters);

	counter->attr.size = sizeof(counter->attr);
	counter->attr.type = encoding.type;
	counter->attr.config = encoding.config;
	counter->attr.config1 = encoding.config1;
	counter->attr.config2 = encoding.config2;
	counter->cpus = op_strdup(cpus);
}

/* For an encoding that every kind of core understands. */
static void add_everywhere(struct op_planned_event *event, struct op_encoding encoding,
			   const struct op_core_kinds *kinds)
{
	if (!kinds->count)
		add(event, encoding, NULL);
	op_vector_each(kind, kinds) {
		struct op_encoding own = encoding;

		if (encoding.type == PERF_TYPE_RAW)
			own.type = kind->type;
		else
			own.config |= (uint64_t)kind->type << PERF_PMU_TYPE_SHIFT;
		add(event, own, kind->cpus);
	}
}

static struct op_error *add_from_pfm(struct op_planned_event *event,
				     const struct op_event_choice *choice,
				     const struct op_core_kinds *kinds)
{
	op_auto(vector) struct op_encodings encodings = { 0 };
	op_auto(buffer) struct op_buffer name = { 0 };

	op_buffer_puts(&name, choice->name);
	if (choice->named_mask)
		op_buffer_printf(&name, ":%s", choice->named_mask->name);
	else if (choice->def->masks->type != OP_MASK_MANDATORY)
		op_buffer_printf(&name, ":0x%x", choice->mask);
	op_try(op_pfm_encode(name.data, &encodings));
	if (!kinds->count)
		add(event, encodings.items[0], NULL);
	op_vector_each(kind, kinds) {
		size_t before = event->counters.count;

		op_vector_each(encoding, &encodings) {
			if (encoding->type == kind->type)
				add(event, *encoding, kind->cpus);
		}
		if (event->counters.count == before)
			op_warn("CPUs %s have no event %s; what runs there is left out", kind->cpus,
				name.data);
	}
	return event->counters.count ? NULL : op_error_new("no CPU has the event %s", name.data);
}

/* An x86 event selector.  AMD keeps the high bits of the code apart. */
static uint64_t raw_config(const struct op_event_choice *choice)
{
	uint64_t code = choice->def->code;

	return (code & 0xff) | (code & 0xf00) << 24 | (uint64_t)choice->mask << 8 |
	       (op_choice_full_mask(choice) & OP_EXTRA_BITS);
}

struct op_error *op_choice_encode(const struct op_catalog *catalog,
				  const struct op_event_choice *choice,
				  struct op_planned_event *event)
{
	const struct op_event_def *portable = op_choice_portable(catalog, choice);
	op_auto(core_kinds) struct op_core_kinds kinds = { 0 };

	if (choice->origin != OP_FROM_SOFTWARE)
		op_core_kinds_read(&kinds);
	if (choice->origin == OP_FROM_PFM)
		return add_from_pfm(event, choice, &kinds);
	if (!portable && (choice->def->ext || op_after(catalog->cpu->name, "i386/p4")))
		return op_error_new("only the legacy driver can count %s with the unit mask 0x%x",
				    choice->name, choice->mask);
	add_everywhere(event,
		       portable ? (struct op_encoding){ .type = portable->perf_type,
							.config = portable->perf_config } :
				  (struct op_encoding){ .type = PERF_TYPE_RAW,
							.config = raw_config(choice) },
		       &kinds);
	return NULL;
}
