#include "pp/profile/frames.h"

#include <inttypes.h>

#include "libutil/text.h"
#include "pp/profile/pairing.h"
#include "pp/select/images.h"

#define BOTH_SIDES 3

char *pp_event_title(const struct pp_event *event)
{
	if (event->unit_mask)
		return op_format("%s:%" PRIu64 ":0x%" PRIx64, event->name, event->count,
				 event->unit_mask);
	return op_format("%s:%" PRIu64, event->name, event->count);
}

char *pp_joint_name(char *first, char *second)
{
	char *joint = strcmp(first, second) != 0 ? op_format("%s→%s", first, second) :
						   op_strdup(first);

	free(first);
	free(second);
	return joint;
}

/* Linux calls a machine "(none)" until it is named. */
static char *host_name(const struct pp_domain *domain)
{
	const struct op_record *record = domain->session->host->record ?: domain->record;
	bool named = record && record->host && *record->host && strcmp(record->host, "(none)") != 0;

	return op_strdup(named ? record->host : "host");
}

uint32_t pp_frames_host(struct pp_graph *graph, const struct pp_domain *domain)
{
	op_auto(free) char *name =
		graph->side_count == 1 ?
			host_name(domain) :
			pp_joint_name(host_name(graph->sides[0].selection->domains.items[0]),
				      host_name(graph->sides[1].selection->domains.items[0]));

	return pp_graph_frame(graph, (struct pp_frame){ .kind = PP_FRAME_HOST, .name = name });
}

/* A guest's name outlasts its id. */
static char *plain_name(const struct pp_domain *domain, unsigned id)
{
	return op_strdup(domain->name) ?: op_format("domain%u", id);
}

static char *numbered_name(const struct pp_domain *domain, unsigned id)
{
	if (domain->is_guest && domain->name)
		return op_format("domain%u:%s", id, domain->name);
	return op_format("domain%u", id);
}

/* The domain of a side that has only one, or NULL. */
static const struct pp_domain *only_domain(const struct pp_selection *selection, unsigned *id)
{
	const char *rest;

	if (selection->has_guests || !selection->files.count)
		return NULL;

	const struct pp_place *place = selection->files.items->place;
	unsigned xenoprof_id = pp_xenoprof_domain(place->image, &rest);

	*id = xenoprof_id ?: place->domain->guest->id;
	return !xenoprof_id || selection->spec.lists[PP_TAG_DOMAIN].count == 1 ?
		       place->domain->guest :
		       NULL;
}

/* In a difference two single domains meet, and so do two hosts.  Guests meet by name. */
uint32_t pp_frames_domain(struct pp_graph *graph, const struct pp_domain *domain, unsigned id)
{
	const struct pp_domain *both[2] = { domain, domain };
	unsigned ids[2] = { id, id }, only_ids[2];

	if (graph->side_count > 1) {
		const struct pp_domain *only[2] = {
			only_domain(graph->sides[0].selection, &only_ids[0]),
			only_domain(graph->sides[1].selection, &only_ids[1])
		};

		for (size_t i = 0; i < 2; i++) {
			if (only[0] && only[1] && (domain == only[0] || domain == only[1])) {
				both[i] = only[i];
				ids[i] = only_ids[i];
			} else if (!domain->is_guest && id == domain->id) {
				both[i] = graph->sides[i].selection->domains.items[0];
			}
		}
	}

	op_auto(free) char *plain =
		pp_joint_name(plain_name(both[0], ids[0]), plain_name(both[1], ids[1]));
	bool by_name = graph->side_count > 1 && domain->is_guest &&
		       !strcmp(plain, domain->name ?: "");
	op_auto(free) char *name = by_name ? op_strdup(plain) :
					     pp_joint_name(numbered_name(both[0], ids[0]),
							   numbered_name(both[1], ids[1]));

	return pp_graph_frame(graph, (struct pp_frame){ .kind = PP_FRAME_DOMAIN,
							.name = name,
							.detail = pp_graph_string(graph, plain) });
}

/* As the domain knew it: without the suffix that keeps namesakes apart, or a region's range. */
static char *image_path(const struct pp_image *image)
{
	const char *range = image->info ? NULL : strstr(image->name, " (tgid:");

	if (image->info)
		return op_strdup(image->info->role == OP_IMAGE_XEN && !image->info->file ?
					 "xen" :
					 image->info->name);
	return range ? op_strndup(image->name, range - image->name) : op_strdup(image->name);
}

static const char *short_name(const char *path)
{
	/* A kernel thread's name may have a slash in it. */
	return *path == '/' ? op_basename(path) : path;
}

static struct pp_frame frame_in(struct pp_graph *graph, enum pp_frame_kind kind,
				const struct pp_image *image)
{
	op_auto(free) char *path = image ? image_path(image) : op_strdup("");
	op_auto(free) char *paired = image && graph->side_count > 1 ?
					     pp_paired_image(image, PP_PAIR_BY_FILE_NAME) :
					     NULL;

	return (struct pp_frame){ .kind = kind,
				  .detail = pp_graph_string(graph, path),
				  .image = pp_graph_string(graph, paired) };
}

uint32_t pp_frames_image(struct pp_graph *graph, enum pp_frame_kind kind, const char *name,
			 const struct pp_image *image)
{
	struct pp_frame frame = frame_in(graph, kind, image);

	frame.name = name ?: short_name(frame.detail);
	return pp_graph_frame(graph, frame);
}

static enum pp_frame_kind kind_of(const struct pp_image *image, bool is_kernel)
{
	enum pp_part part = pp_image_part(image, is_kernel);

	for (enum pp_part label = 0; image->guest && label < PP_PARTS; label++) {
		if (image->guest->labels[label] == image)
			part = label;
	}
	if (part == PP_PART_XEN ||
	    (is_kernel && !image->info && op_after(op_basename(image->name), "xen-")))
		return PP_FRAME_XEN;
	return part == PP_PART_APPS ? PP_FRAME_USER : PP_FRAME_KERNEL;
}

bool pp_is_own_code(const struct pp_image *image, bool is_kernel)
{
	static const char *const starts[] = { "libc.so", "libc-", "libpthread", "ld-", "[vdso" };

	if (kind_of(image, is_kernel) != PP_FRAME_USER)
		return false;

	const char *name = op_basename(image->info ? image->info->name : image->name);

	for (size_t i = 0; i < OP_COUNT(starts); i++) {
		if (op_after(name, starts[i]))
			return false;
	}
	return true;
}

/* Where a function starts says nothing of it in another build. */
static bool is_comparable(const struct pp_graph *graph, const struct pp_symbol *symbol)
{
	const struct op_image_info *info = symbol->image->info;
	const char *build = info ? info->build_id ?: info->variant : NULL;

	if (graph->side_count == 1 || !symbol->nameless || !build)
		return true;
	return op_keymap_find(&graph->builds, build, strlen(build))->number == BOTH_SIDES;
}

struct pp_frame pp_frames_code(struct pp_graph *graph, const struct pp_image *image, bool is_kernel)
{
	struct pp_frame frame = frame_in(graph, kind_of(image, is_kernel), image);

	frame.is_own = pp_is_own_code(image, is_kernel);
	frame.build_id = pp_graph_string(graph, image->info ? image->info->build_id : NULL);
	return frame;
}

uint32_t pp_frames_function(struct pp_graph *graph, struct pp_symbol *symbol,
			    const struct pp_frame *code)
{
	if (symbol->mark)
		return symbol->mark - 1;

	struct pp_frame frame = *code;
	op_auto(free) char *made = NULL;

	/* A label has the id of one boot in it. */
	if (symbol->number == PP_NO_SYMBOL && symbol->image->guest && !symbol->image->info) {
		frame.name = frame.detail = frame.image = pp_graph_string(
			graph, frame.kind == PP_FRAME_USER ? "[unknown]" : "[unknown-kernel]");
	} else if (symbol->number == PP_NO_SYMBOL || !is_comparable(graph, symbol)) {
		const char *where = short_name(frame.detail);

		frame.name = made = op_format(*where == '[' ? "%s" : "[%s]", where);
	} else {
		frame.name =
			pp_symbol_demangle(symbol, graph->sides[0].selection->options->demangle);
		if (graph->side_count > 1 && !symbol->nameless) {
			frame.name = made = op_strdup(frame.name);
			pp_drop_clone_marks(made);
		}
	}
	frame.inlined = symbol->inlined;
	if (!graph->request.one_unit)
		frame.mangled = *frame.name == '[' ? frame.name :
				symbol->plain	   ? symbol->shown :
						     symbol->name;
	symbol->mark = 1 + pp_graph_frame(graph, frame);
	return symbol->mark - 1;
}

uint32_t pp_frames_mark(struct pp_graph *graph, enum pp_frame_kind kind, const char *word)
{
	op_auto(free) char *name = op_format("[%s]", word);

	return pp_graph_frame(graph, (struct pp_frame){ .kind = kind, .name = name });
}
