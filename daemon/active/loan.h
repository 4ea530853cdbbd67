/*
 * In a guest: lends the recording to dom0.  Meanwhile the current session holds just what dom0 is
 * sent.  What the guest had recorded for itself is saved first, out of reach of a reset.
 */
#pragma once

#include "daemon/recorder.h"

/* How the notes that say where such a session went begin.  They are of no use to dom0. */
#define OPD_LOAN_NOTE "what this guest recorded"

/* Tells whether a session has been added to. */
struct opd_session_mark {
	uint64_t start_ns, taken;
};

/* At first, zeros but for the recorder. */
struct opd_loan {
	struct opd_recorder *recorder;
	bool lent;
	unsigned own_classes;
	struct opd_session_mark dom0_left; /* the session as the last loan left it */
};

/*
 * Leaves sampling off.  If the timer must stand in for dom0's events, it replaces them in
 * `settings`, and *ret says why; the caller frees that.  On failure the guest records as before.
 */
struct op_error *opd_loan_begin(struct opd_loan *loan, struct op_setup *settings, char **ret);
/* Brings back the guest's own settings, and its own sampling if its user wants that. */
void opd_loan_end(struct opd_loan *loan);
