/* What a graph calls the things in a selection. */
#pragma once

#include "pp/image/symbols.h"
#include "pp/stacks/graph.h"

/* The node of the domain that a sample file belongs to, below those of its event and host. */
uint32_t pp_frames_domain_node(struct pp_graph *graph, const struct pp_graph_side *side,
			       const struct pp_file *file);
/* For a process or an image. */
uint32_t pp_frames_image(struct pp_graph *graph, enum pp_frame_kind kind,
			 const struct pp_image *image);
/* `is_kernel` matters only for an image that OProfile recorded. */
uint32_t pp_frames_function(struct pp_graph *graph, struct pp_symbol *symbol, bool is_kernel);

/* "NAME:COUNT", with the unit mask if it has one.  The caller frees it. */
OP_NONNULL char *pp_frames_event_name(const struct pp_file *file);
