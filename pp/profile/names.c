#include "pp/profile/names.h"

#include "libutil/sort.h"
#include "pp/base/progress.h"
#include "pp/profile/frames.h"
#include "pp/select/images.h"
#include "pp/select/symbols.h"

#define AHEAD 8 /* runs, by which their nodes are fetched early */

struct naming {
	struct pp_names *names;
	OP_VECTOR(struct pp_image_names *) images;
	enum pp_demangle style;
};

uint64_t pp_node_offset(const struct pp_domain *domain, const struct op_node *node)
{
	const struct pp_numbered *numbered = &domain->numbered.items[node->image];
	/* A call that never returns may be the last thing in its function. */
	uint64_t offset = node->offset - ((node->flags & OP_FRAME_RETURN) && node->offset);

	return offset + pp_image_bias(numbered->image, numbered->is_kernel, numbered->anon_start);
}

static size_t run_count(const struct pp_domain *domain)
{
	return domain->journal.nodes.count / 64 + 1;
}

static void want_node(struct pp_node_run *runs, uint32_t node)
{
	runs[node / 64].bits |= (uint64_t)(node != 0) << node % 64;
}

static bool is_wanted(const struct pp_node_run *runs, uint32_t node)
{
	return runs[node / 64].bits >> node % 64 & 1;
}

/* `run` may be out of range. */
static void expect_run(const struct pp_domain *domain, const struct pp_node_run *runs, size_t run)
{
	for (uint64_t left = run < run_count(domain) ? runs[run].bits : 0; left; left &= left - 1)
		op_prefetch(&domain->journal.nodes.items[64 * run + __builtin_ctzll(left)]);
}

static const struct pp_numbered *want_image(struct pp_selection *selection,
					    struct pp_domain *domain, uint32_t number)
{
	if (number < domain->journal.images.count &&
	    (number >= domain->numbered.count || !domain->numbered.items[number].image))
		pp_domain_image(selection, domain, number);
	domain->numbered.items[number].image->wanted = true;
	return &domain->numbered.items[number];
}

/*
 * Marks the nodes that are needed, and asks for their images.  A parent comes before its children,
 * so one pass from the end finds them all, with no jumping about in a long journal.
 */
static struct pp_node_run *want_nodes(struct pp_selection *selection, struct pp_domain *domain,
				      bool leaves_only)
{
	struct pp_node_run *runs = op_calloc(run_count(domain), sizeof(*runs));
	bool has_waits = false;

	op_vector_each(sample, &domain->samples) {
		want_node(runs, sample->node);
		has_waits |= sample->reason;
	}
	for (size_t run = run_count(domain); run--;) {
		expect_run(domain, runs, run - AHEAD);
		for (uint64_t done = 0; runs[run].bits != done;) {
			unsigned bit = 63 - __builtin_clzll(runs[run].bits ^ done);
			const struct op_node *node = &domain->journal.nodes.items[64 * run + bit];
			const struct pp_numbered *in = want_image(selection, domain, node->image);

			done |= UINT64_C(1) << bit;
			if (!leaves_only ||
			    (has_waits && !pp_is_own_code(in->image, in->is_kernel)))
				want_node(runs, node->parent);
		}
	}
	return runs;
}

static void add_call(struct naming *naming, const struct pp_domain *domain,
		     const struct op_node *node)
{
	struct pp_names *names = naming->names;
	const struct pp_numbered *numbered = &domain->numbered.items[node->image];
	struct pp_image_names *image = &names->images[numbered->image->number];

	if (!image->image)
		op_vector_push(&naming->images, image);
	image->image = numbered->image;
	op_vector_push(&image->offsets,
		       (struct op_count){ pp_node_offset(domain, node), names->calls.count });
	op_vector_push(&names->calls,
		       (struct pp_stack_call){
			       .parent = is_wanted(names->runs[domain->number], node->parent) ?
						 pp_names_call(names, domain, node->parent) :
						 0,
			       .image = numbered->image->number,
			       .is_kernel = numbered->is_kernel,
			       .cut = (node->flags & OP_FRAME_CUT) != 0 });
}

static void add_calls(struct naming *naming, const struct pp_domain *domain)
{
	struct pp_node_run *runs = naming->names->runs[domain->number];
	size_t count = naming->names->calls.count;

	for (size_t run = 0; run < run_count(domain); run++) {
		runs[run].first = count;
		count += __builtin_popcountll(runs[run].bits);
	}
	op_vector_reserve(&naming->names->calls, count);
	for (size_t run = 0; run < run_count(domain); run++) {
		expect_run(domain, runs, run + AHEAD);
		for (uint64_t left = runs[run].bits; left; left &= left - 1)
			add_call(naming, domain,
				 &domain->journal.nodes.items[64 * run + __builtin_ctzll(left)]);
	}
}

/* Gives where the functions at an offset begin in the list.  Those of the last began at `last`. */
static uint32_t add_functions(struct pp_image_names *names, uint64_t offset, uint32_t last,
			      enum pp_demangle style)
{
	struct pp_symbol *found[PP_MAX_NESTING];
	size_t depth = pp_image_functions(names->image, offset, found, OP_COUNT(found));
	size_t count = names->functions.count;

	if (depth == 1 && last + 1 == count && names->functions.items[last].symbol == *found)
		return last;
	for (size_t i = 0; i < depth; i++) {
		pp_symbol_demangle(found[i], style);
		op_vector_push(&names->functions,
			       (struct pp_function){ found[i], .is_last = i + 1 == depth });
	}
	return count;
}

static void name_image(void *context, size_t index)
{
	const struct naming *naming = context;
	struct pp_image_names *names = naming->images.items[index];
	uint32_t start = 0;

	op_sort_counts(names->offsets.items, names->offsets.count);
	pp_image_prepare(names->image, names->offsets.items, names->offsets.count);
	op_vector_each(offset, &names->offsets) {
		if (offset == names->offsets.items || offset->key != offset[-1].key)
			start = add_functions(names, offset->key, start, naming->style);
		naming->names->calls.items[offset->count].function = start;
	}
	op_vector_deinit(&names->offsets);
}

void pp_names_find(struct pp_names *names, struct pp_selection *selection,
		   const struct pp_graph_request *request)
{
	struct naming naming = { names, .style = selection->options->demangle };

	names->domain_count = selection->domains.count;
	names->runs = op_calloc(names->domain_count, sizeof(*names->runs));
	op_vector_each(domain, &selection->domains)
		names->runs[(*domain)->number] =
			want_nodes(selection, *domain, request->leaves_only && !request->aside);
	if (!request->images_only)
		pp_images_load(selection);
	pp_find_inner_functions(selection);
	names->image_count = selection->images.count;
	names->images = op_calloc(names->image_count, sizeof(*names->images));
	op_vector_add(&names->calls);
	op_vector_each(domain, &selection->domains)
		add_calls(&naming, *domain);
	pp_parallel("naming functions", naming.images.count, name_image, &naming);
	op_vector_deinit(&naming.images);
}

void pp_names_deinit(struct pp_names *names)
{
	for (size_t i = 0; i < names->image_count; i++)
		op_vector_deinit(&names->images[i].functions);
	for (size_t i = 0; i < names->domain_count; i++)
		free(names->runs[i]);
	free(names->runs);
	free(names->images);
	op_vector_deinit(&names->calls);
	op_vector_deinit(&names->path);
}
