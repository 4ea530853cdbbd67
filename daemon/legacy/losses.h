/* Samples that the driver took and never delivered. */
#pragma once

#include "daemon/store/store.h"

/* Since the driver last zeroed its figures. */
struct opd_legacy_losses {
	uint64_t seen; /* samples in the stream */
	uint64_t overflowed, unplaced; /* already counted as lost */
};

/* Compares with the driver's `stats` directory, if there is one, and counts what is new. */
void opd_legacy_losses_account(struct opd_legacy_losses *losses, const char *stats,
			       struct opd_domain *domain);
