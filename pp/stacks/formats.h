/* The ways to write a graph. */
#pragma once

#include "pp/base/output.h"
#include "pp/stacks/graph.h"

void pp_write_folded(const struct pp_graph *graph, struct pp_output *out);
void pp_write_flamegraph(const struct pp_graph *graph, struct pp_output *out);
void pp_write_pprof(const struct pp_graph *graph, struct pp_output *out);
