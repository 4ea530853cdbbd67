#include "daemon/legacy/trace.h"

void opd_legacy_trace_end(struct opd_legacy_trace *trace)
{
	if (trace->sample.depth)
		opd_domain_add(trace->domain, &trace->sample);
	trace->sample.depth = 0;
}

void opd_legacy_trace_cut(struct opd_legacy_trace *trace)
{
	if (trace->sample.depth)
		trace->frames[trace->sample.depth - 1].flags |= OPD_FRAME_CUT;
}

static void begin(struct opd_legacy_trace *trace, struct opd_domain *domain,
		  const struct opd_sample *context, struct opd_frame frame)
{
	opd_legacy_trace_end(trace);
	trace->domain = domain;
	trace->sample = *context;
	trace->sample.frames = trace->frames;
	trace->sample.depth = 1;
	trace->sample.weight = 1;
	trace->frames[0] = frame;
}

static bool same_task(const struct opd_sample *a, const struct opd_sample *b)
{
	return a->cpu == b->cpu && a->tgid == b->tgid && a->tid == b->tid && a->app == b->app;
}

/* Linux starts a kernel trace with the sampled address again: an arc, but no frame of the stack. */
static bool add_echo(struct opd_legacy_trace *trace, struct opd_frame frame)
{
	struct opd_frame arc[] = { frame, frame };
	struct opd_sample echo = trace->sample;

	if (echo.depth != 1 || trace->frames[0].flags != OPD_FRAME_VERBATIM ||
	    trace->frames[0].image != frame.image || trace->frames[0].offset != frame.offset)
		return false;
	echo.frames = arc;
	echo.depth = OP_COUNT(arc);
	opd_domain_add(trace->domain, &echo);
	return true;
}

void opd_legacy_trace_add(struct opd_legacy_trace *trace, struct opd_domain *domain,
			  const struct opd_sample *context, struct opd_frame frame)
{
	struct opd_sample *sample = &trace->sample;

	if (!(frame.flags & OPD_FRAME_RETURN) || !sample->depth || domain != trace->domain) {
		begin(trace, domain, context, frame);
		return;
	}
	if (!same_task(sample, context) || sample->depth == OP_MAX_DEPTH) {
		struct opd_frame callee = trace->frames[sample->depth - 1];

		callee.flags |= OPD_FRAME_RETURN;
		opd_legacy_trace_cut(trace);
		begin(trace, domain, context, callee);
	}
	if (!add_echo(trace, frame))
		trace->frames[sample->depth++] = frame;
}
