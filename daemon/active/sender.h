/* In a guest: copies the local domain's samples to dom0, with the names of what they hit. */
#pragma once

#include "daemon/helper/helper.h"
#include "daemon/store/store.h"

struct opd_sender;

/* Sends what the domain flushes from now on, to an empty session.  Both outlive the sender. */
struct opd_sender *opd_sender_create(struct opd_domain *domain, struct opd_helper *helper);
/* Safe for NULL. */
void opd_sender_destroy(struct opd_sender *sender);

/* Sends the losses that were held back while dom0 was behind. */
void opd_sender_catch_up(struct opd_sender *sender);
