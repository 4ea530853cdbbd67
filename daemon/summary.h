/* What has been recorded so far, in words: for the log and for `opcontrol --status`. */
#pragma once

#include "daemon/store/store.h"

/* Appends a line for each domain that is being profiled, or should be. */
void opd_summarise_domains(struct opd_store *store, struct op_buffer *text);

/* These write to a log: "oprofiled WHAT DATE", and the totals under OProfile's heading. */
void opd_log_event(int log, const char *what);
void opd_log_statistics(int log, struct opd_store *store);
