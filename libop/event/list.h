/* Listing a catalog's events. */
#pragma once

#include "libop/event/catalog.h"

/* Calls `visit` with each event that can be asked for. */
void op_catalog_each(struct op_catalog *catalog,
		     void (*visit)(void *context, const struct op_event_def *event), void *context);

/* The list's title, which the caller frees, and the note that follows it. */
OP_NONNULL char *op_catalog_title(const struct op_catalog *catalog);
OP_NONNULL char *op_catalog_note(const struct op_catalog *catalog);
/* The bits of the counters that this CPU has. */
uint32_t op_catalog_counter_bits(const struct op_catalog *catalog);

/* The list as ophelp and opcontrol --list-events print it. */
void op_catalog_print(struct op_catalog *catalog, FILE *out);
