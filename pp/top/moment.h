/* The last few seconds of a recording, loaded as the reports load it. */
#pragma once

#include "pp/profile/aside.h"

/* All zeros, but for `options.session_dir`, is one that has not been loaded. */
struct top_moment {
	struct pp_options options;
	struct pp_graph cpu; /* has only leaves */
	struct pp_aside callers; /* empty unless they were asked for */
	struct pp_graph waits; /* has no sides unless waits are recorded, and were asked for */
	double seconds; /* how long it is; 0 until enough has been recorded */
	bool sampling, has_waits;
	bool waits_came_last; /* so the journals have been read again since `cpu` was loaded */
	bool wants_callers, wants_waits; /* since the last load */
	struct pp_span span; /* from the start of the recording */
	uint64_t lag_ns;
	struct op_keymap journals; /* by path, so that only what is new needs reading */
};

/* Replaces the graphs.  Callers and waits are most of the work, so it loads them only if wanted. */
struct op_error *top_moment_load(struct top_moment *moment, uint64_t length_ns);
/*
 * These load what is missing, for the same time.  If that fails, `seconds` becomes 0.  With
 * `to_place`, the callers are fit for pp_aside_place().
 */
struct pp_graph *top_moment_callers(struct top_moment *moment, bool to_place);
struct pp_graph *top_moment_waits(struct top_moment *moment);
void top_moment_deinit(struct top_moment *moment);
