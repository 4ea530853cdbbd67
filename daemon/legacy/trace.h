/*
 * Gathers a sample and the return addresses that follow it.  The stream may lose any of them, or
 * change task in their midst; what then belongs to no sample still makes its arcs.
 */
#pragma once

#include "daemon/store/store.h"

/* All zeros is an empty one. */
struct opd_legacy_trace {
	struct opd_domain *domain;
	struct opd_sample sample;
	struct opd_frame frames[OP_MAX_DEPTH];
};

/*
 * `context` gives the event, CPU, task and program.  A frame with OPD_FRAME_RETURN is the caller
 * of the last one; any other is a new sample.  Its image must last until the trace is ended.
 */
void opd_legacy_trace_add(struct opd_legacy_trace *trace, struct opd_domain *domain,
			  const struct opd_sample *context, struct opd_frame frame);
/* The last frame's caller is missing. */
void opd_legacy_trace_cut(struct opd_legacy_trace *trace);
/* Hands what it has to the store. */
void opd_legacy_trace_end(struct opd_legacy_trace *trace);
