/* Puts calls that have been named in a graph, each below its caller. */
#pragma once

#include "pp/profile/names.h"

/* The frame of one of a call's functions. */
uint32_t pp_descent_frame(struct pp_names *names, struct pp_graph *graph,
			  const struct pp_stack_call *call, struct pp_function *function);
/* These give the innermost node: of one call's functions, and of all the calls up to `leaf`. */
uint32_t pp_descent_call(struct pp_names *names, struct pp_graph *graph, uint32_t parent,
			 const struct pp_stack_call *call);
uint32_t pp_descent_stack(struct pp_names *names, struct pp_graph *graph, uint32_t base,
			  uint32_t leaf);

/* Symbols lie all over memory, each before its name.  Their cache misses should overlap. */
static inline void pp_descent_expect(const struct pp_function *function)
{
	if (!function->frame) {
		op_prefetch(function->symbol);
		op_prefetch(function->symbol + 1);
	}
}
