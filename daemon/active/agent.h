/* In a guest: lends the recording to dom0 when it asks, and sends it the samples. */
#pragma once

#include "daemon/recorder.h"

struct opd_agent;

/* In a guest: NULL if dom0 can be reached; otherwise why not, and the remedy. */
struct op_error *opd_agent_probe(void);

/*
 * NULL unless this is such a guest.  Runs the loop for a moment, so that the
 * orders of a dom0 that is already sampling are in force when it returns.
 */
struct opd_agent *opd_agent_create(struct opd_recorder *recorder);
/* Sends what is left, so it comes after the last stop.  Safe for NULL. */
void opd_agent_destroy(struct opd_agent *agent);

/* A line that tells the guest's user what dom0 is doing, or NULL.  Safe for NULL. */
const char *opd_agent_status(const struct opd_agent *agent);
