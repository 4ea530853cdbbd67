/*
 * The only code that pauses a guest.  Xen counts pauses and does not know whose they are, so each
 * of ours must be undone exactly once, whatever becomes of this process.
 */
#pragma once

#include "daemon/xen/helper/control.h"

struct opd_pauser;

/*
 * Forks, and returns in the child.  The parent stays only to release the guest that the child
 * holds if it is killed.  Call this with every signal blocked, and unblock none during a pause.
 */
struct op_error *opd_pauser_create(struct opd_pauser **ret);

bool opd_pause(struct opd_pauser *pauser, xc_interface *xen, unsigned id);
void opd_unpause(struct opd_pauser *pauser, xc_interface *xen);
