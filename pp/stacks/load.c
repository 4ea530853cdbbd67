/* Builds a graph from sessions' stacks, and from their sample files where there are none. */
#include "libop/session/stacks.h"
#include "libutil/file.h"
#include "libutil/program.h"
#include "pp/select/images.h"
#include "pp/stacks/frames.h"
#include "pp/stacks/tally.h"

/* One domain's file `stacks`. */
struct source {
	struct pp_domain *domain;
	struct op_stacks stacks;
	OP_VECTOR(struct pp_image *) images; /* by their numbers there */
	/* For each node: first whether it leads to a claimed sample, and then its node in the
	 * graph. */
	uint32_t *places;
};

struct loader {
	struct pp_graph *graph;
	size_t side;
	struct pp_selection *selection;
	OP_VECTOR(struct source) sources;
	struct pp_tally tally;
};

static void op_cleanup_loader(struct loader *loader)
{
	op_vector_each(source, &loader->sources) {
		op_vector_deinit(&source->stacks);
		op_vector_deinit(&source->images);
		free(source->places);
	}
	op_vector_deinit(&loader->sources);
	pp_tally_deinit(&loader->tally);
}

static void read_stacks(struct loader *loader, struct pp_domain *domain)
{
	op_auto(fd) int dir = open(domain->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct source source = { .domain = domain };
	struct op_error *err = op_stacks_read(dir, &source.stacks);

	if (err)
		op_warn_error(op_error_remedy(op_error_context(err, "%s", domain->path),
					      "its samples are shown without their callers"));
	else
		op_vector_push(&loader->sources, source);
}

/* NULL for a number that `images` does not have. */
static struct pp_image *image_of(struct loader *loader, struct source *source, size_t number)
{
	if (number >= source->domain->images.count)
		return NULL;
	while (source->images.count <= number)
		op_vector_push(&source->images, NULL);
	if (!source->images.items[number])
		source->images.items[number] =
			pp_domain_image(loader->selection, source->domain, number);
	return source->images.items[number];
}

static uint64_t offset_of(const struct op_stack_node *node)
{
	return node->value - (node->kind == OP_STACK_RETURN && node->value);
}

static struct pp_tally_key key_of(struct loader *loader, struct source *source,
				  const struct op_stack_node *process)
{
	const struct op_stack_node *cpu = &source->stacks.items[process->parent];

	return (struct pp_tally_key){ .domain = source->domain,
				      .app = image_of(loader, source, process->image),
				      .event = source->stacks.items[cpu->parent].value,
				      .cpu = cpu->value,
				      .tgid = process->value >> 32,
				      .tid = (uint32_t)process->value };
}

/* Lowers each count to what the selected files have for it, and marks the nodes that lead to any.
 */
static void claim_samples(struct loader *loader, struct source *source)
{
	struct op_stack_node *nodes = source->stacks.items;
	op_auto(free) uint32_t *processes = op_calloc(source->stacks.count, sizeof(*processes));

	source->places = op_calloc(source->stacks.count, sizeof(*source->places));
	for (size_t i = 1; i < source->stacks.count; i++) {
		struct op_stack_node *node = &nodes[i];
		bool is_code = node->kind == OP_STACK_PC || node->kind == OP_STACK_RETURN;
		struct pp_image *image =
			node->count && is_code ? image_of(loader, source, node->image) : NULL;

		processes[i] = node->kind == OP_STACK_PROCESS ? i : processes[node->parent];
		if (!image) {
			node->count = 0;
			continue;
		}

		struct pp_tally_key key = key_of(loader, source, &nodes[processes[i]]);

		key.image = image;
		node->count = pp_tally_claim(&loader->tally, key, node->value, node->count);
	}
	for (size_t i = source->stacks.count; i-- > 1;) {
		if (!nodes[i].count && !source->places[i])
			continue;
		source->places[i] = source->places[nodes[i].parent] = true;

		bool is_code = nodes[i].kind == OP_STACK_PC || nodes[i].kind == OP_STACK_RETURN;
		struct pp_image *image = is_code ? image_of(loader, source, nodes[i].image) : NULL;

		if (image)
			image->wanted = true;
	}
}

static uint32_t domain_node(struct loader *loader, const struct pp_file *file)
{
	return pp_frames_domain_node(loader->graph, &loader->graph->sides[loader->side], file);
}

/* An event that has claimed samples has a file. */
static uint32_t place_event(struct loader *loader, const struct source *source, uint32_t event)
{
	const struct pp_tally_file *file = loader->tally.files.items;

	while (file->key.domain != source->domain || file->key.event != event)
		file++;
	return domain_node(loader, file->file);
}

static uint32_t place_node(struct loader *loader, struct source *source,
			   const struct op_stack_node *node)
{
	struct pp_graph *graph = loader->graph;
	uint32_t parent = source->places[node->parent], frame;

	if (node->kind == OP_STACK_EVENT)
		return place_event(loader, source, node->value);
	if (node->kind == OP_STACK_CPU)
		return parent;

	struct pp_image *image = node->kind == OP_STACK_CUT ? NULL :
							      image_of(loader, source, node->image);

	if (node->kind == OP_STACK_PROCESS && !image)
		return parent;
	if (node->kind == OP_STACK_PROCESS) {
		frame = pp_frames_image(graph, PP_FRAME_PROCESS, image);
	} else if (image) {
		uint32_t number =
			pp_image_find(image, offset_of(node) + pp_image_bias(image, false, 0));

		frame = pp_frames_function(graph, pp_image_symbol(image, number), false);
	} else {
		frame = pp_graph_frame(graph,
				       (struct pp_frame){ .kind = PP_FRAME_CUT, .name = "[cut]" });
	}
	return pp_graph_child(graph, parent, frame);
}

static void add_samples(struct loader *loader, const struct pp_domain *domain, uint32_t node,
			uint64_t samples)
{
	loader->graph->nodes.items[node].samples[loader->side] += samples;
	op_intmap_insert(&loader->graph->sides[loader->side].samples, (uintptr_t)domain)->number +=
		samples;
}

static void add_stacks(struct loader *loader, struct source *source)
{
	for (size_t i = 1; i < source->stacks.count; i++) {
		const struct op_stack_node *node = &source->stacks.items[i];

		if (!source->places[i])
			continue;
		source->places[i] = place_node(loader, source, node);
		if (node->count)
			add_samples(loader, source->domain, source->places[i], node->count);
	}
}

/* The node below which a file's functions go: its program, if it names one, and its image. */
static uint32_t place_file(struct loader *loader, const struct pp_tally_file *file)
{
	struct pp_graph *graph = loader->graph;
	uint32_t node = domain_node(loader, file->file);
	bool merged = loader->selection->options->merge & PP_MERGE_LIB;

	if (file->key.app != file->key.image && !merged)
		node = pp_graph_child(graph, node,
				      pp_frames_image(graph, PP_FRAME_PROCESS, file->key.app));
	return pp_graph_child(graph, node, pp_frames_image(graph, PP_FRAME_IMAGE, file->key.image));
}

static void add_unclaimed(struct loader *loader)
{
	op_auto(free) uint32_t *places = op_calloc(loader->tally.files.count, sizeof(*places));

	op_vector_each(entry, &loader->tally.entries) {
		const struct pp_tally_file *file = &loader->tally.files.items[entry->file];

		if (!entry->samples)
			continue;
		if (!places[entry->file])
			places[entry->file] = place_file(loader, file);

		uint32_t frame = pp_frames_function(loader->graph,
						    pp_image_symbol(file->key.image, entry->symbol),
						    file->file->data.header.is_kernel);

		add_samples(loader, file->key.domain,
			    pp_graph_child(loader->graph, places[entry->file], frame),
			    entry->samples);
	}
}

static struct op_error *read_side(struct loader *loader, const struct pp_options *options)
{
	struct pp_graph_side *side = &loader->graph->sides[loader->side];

	op_try(pp_selection_open(options, &side->words, &side->selection));
	loader->selection = side->selection;
	/* These come first, since a daemon at work adds to the files that they refer to. */
	op_vector_each(domain, &side->selection->domains) {
		if ((*domain)->selected && (*domain)->path && (*domain)->record)
			read_stacks(loader, *domain);
	}
	return pp_selection_load(side->selection, false, PP_READ_NODES);
}

static void build_side(struct loader *loader)
{
	pp_tally_fill(&loader->tally, loader->selection);
	op_vector_each(source, &loader->sources)
		claim_samples(loader, source);
	pp_images_load(loader->selection);
	op_vector_each(source, &loader->sources)
		add_stacks(loader, source);
	add_unclaimed(loader);
}

static struct op_error *require_one_event(const struct pp_selection *selection, const char *what)
{
	op_auto(strings) struct op_strings events = { 0 };

	op_vector_each(file, &selection->files) {
		op_auto(free) char *name = pp_frames_event_name(file);

		if (!op_strings_contain(&events, name))
			op_strings_add(&events, name);
	}
	if (events.count < 2)
		return NULL;

	op_auto(free) char *list = pp_join(&events, ", ");

	return op_error_remedy(
		op_error_new("%s can hold only one event, and these are selected: %s", what, list),
		"choose one with event:NAME, count:N or unit-mask:N");
}

struct op_error *pp_graph_load(const struct pp_options *options, struct pp_graph *graph)
{
	op_auto(loader) struct loader first = { .graph = graph, .side = 0 };
	op_auto(loader) struct loader second = { .graph = graph, .side = 1 };
	struct loader *loaders[] = { &first, &second };
	struct op_strings words[2] = { 0 };
	struct op_error *err = pp_spec_sides(&options->words, words, &graph->side_count);
	const char *one_event = graph->side_count > 1 ? "each side of a difference" :
				graph->by_name	      ? "folded stacks" :
							NULL;

	graph->sides[0].words = words[0];
	graph->sides[1].words = words[1];
	op_try(err);
	for (size_t i = 0; i < OP_COUNT(loaders) && i < graph->side_count; i++) {
		op_try(read_side(loaders[i], options));
		if (one_event)
			op_try(require_one_event(loaders[i]->selection, one_event));
	}
	op_vector_add(&graph->nodes);
	for (size_t i = 0; i < OP_COUNT(loaders) && i < graph->side_count; i++)
		build_side(loaders[i]);
	if (!graph->events.count)
		return op_error_new(
			"no samples are left: check --include-symbols and --exclude-symbols");
	pp_graph_sort(graph);
	return NULL;
}
