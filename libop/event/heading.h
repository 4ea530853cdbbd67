/* What a sample file's header says of its event, for sessions that have no record. */
#pragma once

#include "libop/session/record.h"
#include "libop/session/samplefile.h"

/*
 * `name` is the event's name in the file's own name; it is used if our tables do not list that
 * event.  Sets every field but the modes.  The timer has no description, nor has a listed event
 * under a number that is not its own.  Fails for a CPU type that no release had.
 */
struct op_error *op_event_describe(const struct op_sample_header *header, const char *name,
				   struct op_event_info *ret);
