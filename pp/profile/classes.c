#include "pp/profile/classes.h"

#include <inttypes.h>

#include "libop/event/heading.h"

static struct op_sample_name merged_name(const struct pp_leaf *leaf, unsigned merge)
{
	struct op_sample_name name = leaf->name;

	if (merge & PP_MERGE_CPU)
		name.cpu = OP_ALL;
	if (merge & PP_MERGE_TID)
		name.tid = OP_ALL;
	if (merge & PP_MERGE_TGID)
		name.tgid = OP_ALL;
	if (merge & PP_MERGE_MASK)
		name.unit_mask = 0;
	return name;
}

/* OProfile orders counts by their digits. */
static int compare_as_text(uint64_t one, uint64_t other)
{
	char texts[2][24];

	if (one == other)
		return 0;
	snprintf(texts[0], sizeof(texts[0]), "%" PRIu64, one);
	snprintf(texts[1], sizeof(texts[1]), "%" PRIu64, other);
	return strcmp(texts[0], texts[1]);
}

static int compare_events(const struct op_sample_name *one, const struct op_sample_name *other)
{
	return OP_COMPARE(one->unit_mask, other->unit_mask) ?:
		       strcmp(one->event, other->event)	    ?:
		       compare_as_text(one->count, other->count);
}

static int compare_for_xml(const void *a, const void *b)
{
	const struct op_sample_name *one = &((const struct pp_class *)a)->name;
	const struct op_sample_name *other = &((const struct pp_class *)b)->name;
	int order = OP_COMPARE(one->tgid, other->tgid) ?: OP_COMPARE(one->tid, other->tid);

	order = order ?: compare_events(one, other);
	return order ?: OP_COMPARE(one->cpu, other->cpu);
}

static int compare_for_text(const void *a, const void *b)
{
	const struct pp_class *one = a, *other = b;

	return OP_COMPARE(one->name.cpu, other->name.cpu) ?: compare_for_xml(a, b);
}

static void add_file(struct pp_classes *classes, struct pp_class *class, const struct pp_file *file)
{
	const struct pp_place *place = file->place, *first = class->first->place;

	if (place->app != first->app) {
		classes->several_apps = true;
		return;
	}
	if (!place->callee &&
	    (first->callee || (place->image == place->app && first->image != first->app)))
		class->first = file;
	class->merged_mask |= file->data.header.unit_mask;
}

/* Gives each file the index of its class, in the order in which they are met. */
static void group(struct pp_selection *selection, struct pp_classes *classes)
{
	op_auto(intmap) struct op_intmap by_leaf = { 0 };
	op_auto(keymap) struct op_keymap by_name = { 0 };

	op_vector_each(file, &selection->files) {
		struct op_intmap_slot *known = op_intmap_insert(&by_leaf, (uintptr_t)file->leaf);

		if (!known->number) {
			struct op_sample_name name =
				merged_name(file->leaf, selection->options->merge);
			op_auto(free) char *text = op_sample_name_leaf(&name);
			struct op_keymap_entry *entry =
				op_keymap_insert(&by_name, text, strlen(text));

			if (!entry->number) {
				op_vector_push(classes,
					       (struct pp_class){ .name = name, .first = file });
				entry->number = classes->count;
			}
			known->number = entry->number;
		}
		file->column = known->number - 1;
		add_file(classes, &classes->items[file->column], file);
	}
}

static void put_in_order(struct pp_selection *selection, enum pp_layout layout,
			 struct pp_classes *classes)
{
	op_auto(free) uint32_t *moved_to = op_calloc(classes->count, sizeof(*moved_to));

	op_vector_sort(classes, layout == PP_LAYOUT_XML ? compare_for_xml : compare_for_text);
	for (size_t i = 0; i < classes->count; i++)
		moved_to[classes->items[i].first->column] = i;
	op_vector_each(file, &selection->files)
		file->column = moved_to[file->column];
}

static struct op_error *find_axis(struct pp_classes *classes)
{
	static const char *const words[] = { "event", "tgid", "tid", "cpu" };
	static const char *const cures[] = { "choose one with event:, count: or unit-mask:",
					     "add up processes with --merge=tgid",
					     "add up threads with --merge=tid",
					     "add up CPUs with --merge=cpu" };
	const struct op_sample_name *first = &classes->items[0].name;
	bool varies[OP_COUNT(words)] = { 0 }, single_threads = true, found = false;

	op_vector_each(class, classes) {
		varies[PP_AXIS_EVENT] |= compare_events(first, &class->name) != 0;
		varies[PP_AXIS_TGID] |= first->tgid != class->name.tgid;
		varies[PP_AXIS_TID] |= first->tid != class->name.tid;
		varies[PP_AXIS_CPU] |= first->cpu != class->name.cpu;
		single_threads &= class->name.tgid == class->name.tid;
	}
	varies[PP_AXIS_TGID] &= !single_threads;
	for (enum pp_axis axis = 0; axis < OP_COUNT(words); axis++) {
		if (varies[axis] && found)
			return op_error_remedy(
				op_error_new(
					"the samples differ by both %s and %s, and a text report "
					"has columns for only one",
					words[classes->axis], words[axis]),
				"%s, or %s", cures[classes->axis], cures[axis]);
		if (varies[axis])
			classes->axis = axis;
		found |= varies[axis];
	}
	return NULL;
}

/* The record outranks the header.  Tables are read once for classes that share an event. */
static struct op_error *describe(struct pp_classes *classes, struct pp_class *class, unsigned merge)
{
	const struct pp_file *file = class->first;
	const struct op_event_info *recorded =
		pp_domain_event(file->place->domain, &file->leaf->name);
	struct op_sample_header header = file->data.header;

	if (merge & PP_MERGE_MASK)
		header.unit_mask = class->merged_mask;
	if (recorded) {
		op_event_info_copy(&class->event, recorded);
		if (header.unit_mask != file->data.header.unit_mask) {
			class->event.unit_mask = header.unit_mask;
			op_set_string(&class->event.mask_description, "multiple flags");
		}
		return NULL;
	}
	op_vector_each(earlier, classes) {
		if (earlier < class && !compare_events(&earlier->name, &class->name) &&
		    earlier->event.unit_mask == header.unit_mask) {
			op_event_info_copy(&class->event, &earlier->event);
			return NULL;
		}
	}
	return op_event_describe(&header, class->name.event, &class->event);
}

struct op_error *pp_classes_form(struct pp_selection *selection, enum pp_layout layout,
				 struct pp_classes *classes)
{
	group(selection, classes);
	put_in_order(selection, layout, classes);
	if (layout == PP_LAYOUT_TEXT)
		op_try(find_axis(classes));
	op_vector_each(class, classes)
		op_try(describe(classes, class, selection->options->merge));

	const struct op_sample_header *header = &classes->items[0].first->data.header;

	classes->cpu = op_cpu_type_by_number(header->version, header->cpu_type) ?:
			       op_cpu_type_by_number(OP_SAMPLE_VERSION, OP_CPU_TYPE_TIMER);
	classes->cpu_mhz = header->cpu_mhz;
	return NULL;
}

void pp_classes_deinit(struct pp_classes *classes)
{
	op_vector_each(class, classes)
		op_event_info_deinit(&class->event);
	op_vector_deinit(classes);
}

static enum pp_axis coarse_axis(const struct pp_classes *classes)
{
	return classes->axis == PP_AXIS_TGID ? PP_AXIS_TID : classes->axis;
}

struct op_error *pp_classes_compare(const struct pp_classes *first, const struct pp_classes *second)
{
	bool same = first->count == second->count && coarse_axis(first) == coarse_axis(second);

	for (size_t i = 0; same && first->axis == PP_AXIS_EVENT && i < first->count; i++) {
		const struct op_sample_name *one = &first->items[i].name;
		const struct op_sample_name *other = &second->items[i].name;

		same = !strcmp(one->event, other->event) && one->count == other->count;
	}
	if (same)
		return NULL;
	return op_error_remedy(op_error_new("the two sides of the difference have unlike columns"),
			       "choose the same event: and count: for both, and --merge the rest");
}

bool pp_class_is_timer(const struct pp_class *class)
{
	return !strcmp(class->name.event, "TIMER") ||
	       (!class->event.description && class->event.cpu_type == OP_CPU_TYPE_TIMER);
}
