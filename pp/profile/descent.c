#include "pp/profile/descent.h"

#include "pp/profile/frames.h"

uint32_t pp_descent_frame(struct pp_names *names, struct pp_graph *graph,
			  const struct pp_stack_call *call, struct pp_function *function)
{
	if (function->frame)
		return function->frame - 1;

	struct pp_image_names *image = &names->images[call->image];
	struct pp_frame *code = &image->code[call->is_kernel];

	if (!code->detail)
		*code = pp_frames_code(graph, image->image, call->is_kernel);
	function->frame = 1 + pp_frames_function(graph, function->symbol, code);
	return function->frame - 1;
}

uint32_t pp_descent_call(struct pp_names *names, struct pp_graph *graph, uint32_t parent,
			 const struct pp_stack_call *call)
{
	for (struct pp_function *function = pp_names_at(names, call);; function++) {
		parent = pp_graph_child(graph, parent,
					pp_descent_frame(names, graph, call, function));
		if (function->is_last)
			return parent;
	}
}

uint32_t pp_descent_stack(struct pp_names *names, struct pp_graph *graph, uint32_t base,
			  uint32_t leaf)
{
	struct pp_stack_call *calls = names->calls.items;
	uint32_t at = leaf;

	for (names->path.count = 0; at && calls[at].base != base; at = calls[at].parent)
		op_vector_push(&names->path, at);
	op_vector_each(number, &names->path)
		pp_descent_expect(pp_names_at(names, &calls[*number]));

	uint32_t parent = at ? calls[at].node : base;

	while (names->path.count) {
		struct pp_stack_call *call = &calls[names->path.items[--names->path.count]];

		if (call->cut) {
			names->cut = names->cut ?: 1 + pp_frames_mark(graph, PP_FRAME_CUT, "cut");
			parent = pp_graph_child(graph, parent, names->cut - 1);
		}
		call->base = base;
		call->node = parent = pp_descent_call(names, graph, parent, call);
	}
	return parent;
}
