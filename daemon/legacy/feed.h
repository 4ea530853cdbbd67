/* From what the driver's buffer gives to samples in the store. */
#pragma once

#include "daemon/legacy/losses.h"
#include "daemon/legacy/places.h"

#define OPD_LEGACY_COUNTERS 32

struct opd_legacy_feed;

/* `system` must outlive it. */
struct opd_legacy_feed *opd_legacy_feed_create(struct opd_store *store,
					       struct opd_legacy_system *system);
void opd_legacy_feed_destroy(struct opd_legacy_feed *feed);

/* Says what a counter counts.  All of these come before any guest. */
struct op_error *opd_legacy_feed_add_event(struct opd_legacy_feed *feed, unsigned counter,
					   const struct op_event_info *event);
/* Takes the references to a passive guest and to its kernel, which may have no image. */
void opd_legacy_feed_add_guest(struct opd_legacy_feed *feed, unsigned id, struct opd_domain *domain,
			       struct opd_legacy_range kernel);

/* Counts the samples of one read(). */
void opd_legacy_feed_read(struct opd_legacy_feed *feed, const void *bytes, size_t size);

/* Counts as lost what the driver's figures, taken before the last read, show to be missing. */
void opd_legacy_feed_account(struct opd_legacy_feed *feed, struct opd_legacy_stats stats);
/* How many samples there have been since the last restart. */
uint64_t opd_legacy_feed_seen(const struct opd_legacy_feed *feed);
/* The driver zeroes its figures when sampling goes on. */
void opd_legacy_feed_restart(struct opd_legacy_feed *feed);
