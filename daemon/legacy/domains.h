/* Xenoprof's lists of domains. */
#pragma once

#include "daemon/legacy/feed.h"

/* Writes the setup's lists to the driver, before its buffer is opened, and tells the feed. */
struct op_error *opd_legacy_set_domains(const struct op_setup *setup, struct opd_store *store,
					struct opd_legacy_feed *feed);
