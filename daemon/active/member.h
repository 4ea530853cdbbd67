/* In dom0: one boot of one guest that is listed as active, whether or not it has joined. */
#pragma once

#include "daemon/active/protocol.h"
#include "daemon/source.h"

struct opd_member;

/* `orders` are the same for every guest, and outlive the member. */
struct opd_member *opd_member_create(const struct opd_context *context,
				     const struct op_domain_identity *identity, unsigned vcpus,
				     const struct opd_orders *orders);
/* `vanished` says that the guest has gone, and was not just dismissed. */
void opd_member_destroy(struct opd_member *member, bool vanished);

const struct op_domain_identity *opd_member_identity(const struct opd_member *member);

/* Passes on the orders, which have changed. */
void opd_member_order(struct opd_member *member);
/* To be called when the orders have a new session.  After a reset, no earlier sample counts. */
void opd_member_new_session(struct opd_member *member, bool reset);

/* Whether an answer to the orders is to be expected, and has not come. */
bool opd_member_awaited(const struct opd_member *member);
/* Ends a wait: names the guest if it is late or absent, and records what its profile lacks. */
void opd_member_review(struct opd_member *member);
/* Whether it was late at the last review, and has not caught up since. */
bool opd_member_late(const struct opd_member *member);
