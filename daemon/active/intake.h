/* In dom0: takes one active guest's streams into its domain, as far as they can be true. */
#pragma once

#include "daemon/active/protocol.h"
#include "daemon/wire/decoder.h"
#include "libop/event/plan.h"

struct opd_intake {
	struct opd_domain *domain;
	struct opd_decoder *decoder;
	const struct op_event_plan *asked;
	struct op_strings events; /* those that the guest has defined */
	uint64_t credit_ns; /* time that its samples have not yet accounted for */
	uint64_t first_session; /* samples of earlier ones were reset before they came */

	/* What the present stream has said. */
	uint64_t session;
	uint64_t done; /* a serial, or 0 */
	bool said_goodbye;
};

/* `domain` and `asked` outlive the intake, which must not move.  `label` names the guest. */
void opd_intake_init(struct opd_intake *intake, struct opd_domain *domain, const char *label,
		     const struct op_event_plan *asked);
void opd_intake_deinit(struct opd_intake *intake);

/* Allows for the samples that so much more CPU time can give. */
void opd_intake_credit(struct opd_intake *intake, uint64_t cpu_ns);
/* After an error the rest of the stream must be dropped. */
struct op_error *opd_intake_feed(struct opd_intake *intake, const void *bytes, size_t size);
void opd_intake_end_stream(struct opd_intake *intake);
