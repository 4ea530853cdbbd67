/* Whole stacks, as pictures and for other tools. */
#pragma once

#include "pp/base/options.h"

/* `format` is folded, flamegraph or pprof.  A NULL `path` is standard output. */
struct op_error *pp_stacks_report(const struct pp_options *options, const char *format,
				  const char *path);
