/* What a graph calls the things in a selection. */
#pragma once

#include "pp/image/symbols.h"
#include "pp/profile/graph.h"

/* "NAME:COUNT", with the unit mask if it has one.  The caller frees it. */
OP_NONNULL char *pp_event_title(const struct pp_event *event);
/* The two sides of a difference meet in one frame, named for both.  Takes both strings. */
OP_NONNULL char *pp_joint_name(char *first, char *second);

uint32_t pp_frames_host(struct pp_graph *graph, const struct pp_domain *domain);
/* `id` is the domain's own, unless Xenoprof's names give another. */
uint32_t pp_frames_domain(struct pp_graph *graph, const struct pp_domain *domain, unsigned id);
/* For a process or an image.  `name` may be NULL, for the image's own. */
uint32_t pp_frames_image(struct pp_graph *graph, enum pp_frame_kind kind, const char *name,
			 const struct pp_image *image);
/*
 * A program's code, and not the kernel's or the C library's.  Here and below, `is_kernel` matters
 * only for an image that OProfile recorded.
 */
bool pp_is_own_code(const struct pp_image *image, bool is_kernel);
/* What the frames of an image's functions have in common. */
struct pp_frame pp_frames_code(struct pp_graph *graph, const struct pp_image *image,
			       bool is_kernel);
uint32_t pp_frames_function(struct pp_graph *graph, struct pp_symbol *symbol,
			    const struct pp_frame *code);
/* A word in brackets. */
uint32_t pp_frames_mark(struct pp_graph *graph, enum pp_frame_kind kind, const char *word);
