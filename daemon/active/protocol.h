/* What dom0 and an active guest tell each other, beyond wire.h: see doc/protocol.md. */
#pragma once

#include "daemon/wire/wire.h"
#include "libop/setup/setup.h"

#define OPD_CHANNEL_HELPER "opd-channel"

enum opd_active_type {
	/* From a guest to dom0, through the ring. */
	OPD_ACTIVE_SESSION = OPD_WIRE_CUSTOM, /* the session that the next samples belong to */
	OPD_ACTIVE_DONE, /* the serial of the orders that it has carried out */
	OPD_ACTIVE_BYE, /* its daemon is shutting down, and nothing is left to send */

	/* Between a daemon and its own helper. */
	OPD_HELPER_ORDERS = 128, /* text: to dom0's helper, and from a guest's */
	OPD_HELPER_FAILED, /* text: a message, then a remedy */
	OPD_HELPER_READY, /* one byte: whether the other end seems to have a daemon */
	OPD_HELPER_DATA, /* bytes from the guest */
	OPD_HELPER_CLOSED, /* the guest ended its stream, and may start another */
};

/* The error in an OPD_HELPER_FAILED.  The helper ends after sending it. */
struct op_error *opd_helper_failure(struct op_cursor *body);

/* All that dom0 wants of a guest at present.  Only the latest orders matter. */
struct opd_orders {
	uint64_t serial; /* goes up whenever dom0 wants an answer */
	uint64_t session; /* goes up when dom0's session is reset or saved */
	bool sampling;
	char *refusal; /* why dom0 has stopped listening to this stream, or NULL */
	struct op_setup settings; /* only its events, call graphs and separation */
};

void opd_orders_init(struct opd_orders *orders);
void opd_orders_deinit(struct opd_orders *orders);
#define op_cleanup_orders opd_orders_deinit

void opd_orders_format(const struct opd_orders *orders, struct op_buffer *text);
/* Fills in initialised orders, and consumes the text. */
struct op_error *opd_orders_parse(char *text, struct opd_orders *ret);
