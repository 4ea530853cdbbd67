/* From the saved setup and a command's options to the setup that the command works with. */
#pragma once

#include "opcontrol/command.h"

/*
 * Applies the options, and checks them against this machine's guests and events.  For a start it
 * also brings saved domains up to date, and says which saved Xen settings are in use.
 */
struct op_error *apply_command(const struct command *command, struct op_setup *setup);

/* Checks the events, and spells each in full.  On failure they stay as they were. */
struct op_error *normalise_events(struct op_setup *setup);

/* " --OPTION=VALUE" for each Xen setting, or each other one, in which `wanted` differs. */
OP_NONNULL char *spell_differences(const struct op_setup *wanted, const struct op_setup *in_force,
				   bool xen);
