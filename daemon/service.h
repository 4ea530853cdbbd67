/* The two ways in which oprofiled records: as the daemon, and for one run of operf. */
#pragma once

#include "daemon/options.h"

/*
 * Serves commands until it is told to end.  Once it is ready, or has failed to get so, it sends a
 * reply to `starter`, and closes it.  Only later failures are returned.
 */
struct op_error *opd_serve(const struct opd_options *options, int starter);

/* Writes a byte to OP_LAUNCH_FD once it is sampling, and ends at the end of that stream. */
struct op_error *opd_record_for_operf(const struct opd_options *options);
