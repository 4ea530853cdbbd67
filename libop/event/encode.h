/* From a chosen event to the numbers that perf_event takes. */
#pragma once

#include "libop/event/catalog.h"

/* Appends to `event->counters` the type and config of each way to open it. */
struct op_error *op_choice_encode(const struct op_catalog *catalog,
				  const struct op_event_choice *choice,
				  struct op_planned_event *event);
