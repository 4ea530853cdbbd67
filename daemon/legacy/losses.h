/* Samples that the driver took and never delivered. */
#pragma once

#include "daemon/store/store.h"

/* Since the driver last zeroed its figures. */
struct opd_legacy_losses {
	uint64_t seen; /* samples in the stream */
	uint64_t overflowed, unplaced; /* already counted as lost */
};

/* The sums of the driver's `stats` directory; zeros if there is none. */
struct opd_legacy_stats {
	uint64_t received, overflowed, unplaced;
};

struct opd_legacy_stats opd_legacy_stats_read(const char *directory);

/* Counts what is newly missing.  Every sample that `stats` knows of must have been read by now. */
void opd_legacy_losses_account(struct opd_legacy_losses *losses, struct opd_legacy_stats stats,
			       struct opd_domain *domain);
