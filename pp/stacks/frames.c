#include "pp/stacks/frames.h"

#include <inttypes.h>

#include "libutil/text.h"
#include "pp/select/images.h"

char *pp_frames_event_name(const struct pp_file *file)
{
	const struct op_sample_name *name = &file->leaf->name;

	if (name->unit_mask)
		return op_format("%s:%" PRIu64 ":0x%" PRIx64, name->event, name->count,
				 name->unit_mask);
	return op_format("%s:%" PRIu64, name->event, name->count);
}

/* Linux calls a machine "(none)" until it is named. */
static char *host_name(const struct pp_graph_side *side, const struct pp_file *file)
{
	op_vector_each(domain, &side->selection->domains) {
		const struct op_record *record = (*domain)->record;

		if ((*domain)->session == file->place->domain->session && record && record->host &&
		    *record->host && strcmp(record->host, "(none)") != 0)
			return op_strdup(record->host);
	}
	return op_strdup("host");
}

static unsigned domain_id(const struct pp_file *file)
{
	const char *rest;

	return pp_xenoprof_domain(file->place->image, &rest) ?: file->place->domain->id;
}

/* A guest's name outlasts its id. */
static char *domain_label(const struct pp_file *file)
{
	return op_strdup(file->place->domain->name) ?: op_format("domain%u", domain_id(file));
}

static char *domain_name(const struct pp_graph_side *side OP_UNUSED, const struct pp_file *file)
{
	const struct pp_domain *domain = file->place->domain;

	if (domain->is_guest && domain->name)
		return op_format("domain%u:%s", domain->id, domain->name);
	return op_format("domain%u", domain_id(file));
}

static char *event_name(const struct pp_graph_side *side OP_UNUSED, const struct pp_file *file)
{
	return pp_frames_event_name(file);
}

typedef char *namer(const struct pp_graph_side *side, const struct pp_file *file);

/* The two sides of a difference meet in one frame, named for both. */
static char *joint_name(const struct pp_graph *graph, namer *name_of)
{
	op_auto(free) char *first =
		name_of(&graph->sides[0], graph->sides[0].selection->files.items);
	op_auto(free) char *second =
		name_of(&graph->sides[1], graph->sides[1].selection->files.items);

	return strcmp(first, second) != 0 ? op_format("%s→%s", first, second) : op_take(first);
}

static bool has_one_domain(const struct pp_graph_side *side)
{
	const struct pp_selection *selection = side->selection;

	return !selection->has_guests && (selection->spec.lists[PP_TAG_DOMAIN].count == 1 ||
					  !domain_id(selection->files.items));
}

static uint32_t event_node(struct pp_graph *graph, const struct pp_file *file)
{
	op_auto(free) char *name = graph->side_count > 1 ? joint_name(graph, event_name) :
							   pp_frames_event_name(file);
	const struct op_event_info *info = pp_domain_event(file->place->domain, &file->leaf->name);
	size_t known = graph->nodes.count;
	uint32_t node = pp_graph_child(
		graph, PP_GRAPH_ROOT,
		pp_graph_frame(graph, (struct pp_frame){ .kind = PP_FRAME_EVENT, .name = name }));

	if (node != known)
		return node;

	struct pp_graph_event event = { .node = node,
					.name = pp_graph_string(graph, file->leaf->name.event),
					.is_time = info && info->is_time };

	for (size_t side = 0; side < graph->side_count; side++) {
		uint64_t count = graph->side_count > 1 ? pp_side_event(&graph->sides[side])->count :
							 file->leaf->name.count;

		/* The legacy driver's tick has the count 0. */
		event.counts[side] = count ?: 1;
	}
	op_vector_push(&graph->events, event);
	return node;
}

uint32_t pp_frames_domain_node(struct pp_graph *graph, const struct pp_graph_side *side,
			       const struct pp_file *file)
{
	bool difference = graph->side_count > 1;
	op_auto(free) char *host = difference ? joint_name(graph, host_name) :
						host_name(side, file);
	op_auto(free) char *label = domain_label(file);
	op_auto(free) char *domain = NULL;

	if (!difference)
		domain = domain_name(side, file);
	else if (has_one_domain(&graph->sides[0]) && has_one_domain(&graph->sides[1]))
		domain = joint_name(graph, domain_name);
	else
		domain = op_strdup(label);

	uint32_t node = event_node(graph, file);

	node = pp_graph_child(
		graph, node,
		pp_graph_frame(graph, (struct pp_frame){ .kind = PP_FRAME_HOST, .name = host }));
	return pp_graph_child(
		graph, node,
		pp_graph_frame(graph, (struct pp_frame){ .kind = PP_FRAME_DOMAIN,
							 .name = domain,
							 .detail = difference ? domain : label }));
}

/* As the domain knew it: without the suffix that keeps namesakes' files apart, or a region's range.
 */
static const char *image_path(const struct pp_image *image)
{
	return image->info ? image->info->name : image->name;
}

static const char *image_name(const struct pp_image *image)
{
	const char *path = image_path(image);

	/* A kernel thread's name may have a slash in it. */
	return *path == '/' ? op_basename(path) : path;
}

uint32_t pp_frames_image(struct pp_graph *graph, enum pp_frame_kind kind,
			 const struct pp_image *image)
{
	return pp_graph_frame(graph, (struct pp_frame){ .kind = kind,
							.name = image_name(image),
							.detail = image_path(image) });
}

static enum pp_frame_kind kind_of(const struct pp_image *image, bool is_kernel)
{
	enum pp_part part = pp_image_part(image, is_kernel);

	for (enum pp_part label = 0; image->guest && label < PP_PARTS; label++) {
		if (image->guest->labels[label] == image)
			part = label;
	}
	if (part == PP_PART_XEN ||
	    (is_kernel && !image->info && op_after(image_name(image), "xen-")))
		return PP_FRAME_XEN;
	return part == PP_PART_APPS ? PP_FRAME_USER : PP_FRAME_KERNEL;
}

/* Without the version that a library's symbol may carry, as in memcpy@@GLIBC_2.14. */
static char *function_name(struct pp_symbol *symbol, enum pp_demangle style)
{
	const char *where = image_name(symbol->image);

	if (symbol->number == PP_NO_SYMBOL)
		return op_format(*where == '[' ? "%s" : "[%s]", where);

	const char *name = pp_symbol_demangle(symbol, style);
	bool may_have_version = symbol->image->file.elf && !op_ends_with(name, "@plt");

	return op_strndup(name, may_have_version ? strcspn(name, "@") : strlen(name));
}

uint32_t pp_frames_function(struct pp_graph *graph, struct pp_symbol *symbol, bool is_kernel)
{
	if (symbol->mark)
		return symbol->mark - 1;

	const struct pp_image *image = symbol->image;
	op_auto(free) char *name =
		function_name(symbol, graph->sides[0].selection->options->demangle);
	struct pp_frame frame = { .kind = kind_of(image, is_kernel),
				  .name = name,
				  .detail = image_path(image),
				  .mangled = symbol->number == PP_NO_SYMBOL ? name : symbol->name,
				  .build_id = image->info ? image->info->build_id : NULL };

	symbol->mark = 1 + pp_graph_frame(graph, frame);
	return symbol->mark - 1;
}
