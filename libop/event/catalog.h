/* The events that can be asked for, on this machine or on a CPU type, and specifications of them.
 */
#pragma once

#include "libop/event/cpu.h"
#include "libop/event/pmu.h"
#include "libop/event/table.h"

#define OP_TIMER_NAME "TIMER"
#define OP_TIMER_SPEC "TIMER:1000000:0:1:1"

/* Where an event is defined, in the order in which a name is looked for. */
enum op_origin { OP_FROM_SOFTWARE, OP_FROM_CPU, OP_FROM_GENERIC, OP_FROM_PFM, OP_ORIGINS };

enum op_catalog_use {
	OP_FOR_TYPE, /* a CPU type's table alone */
	OP_FOR_DRIVER, /* the legacy driver's counters */
	OP_FOR_SAMPLING, /* perf_event */
	OP_FOR_COUNTING, /* perf_event; specifications have no count, and nothing stands in */
};

struct op_catalog {
	enum op_catalog_use use;
	const struct op_cpu_type *cpu; /* "timer" where there are no counters to use */
	const struct op_cpu_type *spare; /* the legacy driver's, if only it claims any; or NULL */
	unsigned counters;
	enum op_pmu_state pmu;
	uint32_t hidden; /* events with one of these bits as their filter are missing */
	struct op_event_table tables[OP_ORIGINS]; /* use op_catalog_table() */
	bool pfm_loaded;
};

/* `cpu` is for the first two uses; the others try this machine's counters.  Deinit it either way.
 */
struct op_error *op_catalog_open(enum op_catalog_use use, const struct op_cpu_type *cpu,
				 struct op_catalog *ret);
/* For sampling here: through perf_event or, if that is allowed and called for, the legacy driver.
 */
struct op_error *op_catalog_open_here(bool allow_driver, struct op_catalog *ret);
void op_catalog_deinit(struct op_catalog *catalog);
#define op_cleanup_catalog op_catalog_deinit

/* Starts libpfm4 only when its table is asked for. */
const struct op_event_table *op_catalog_table(struct op_catalog *catalog, enum op_origin origin);
/* The event of the CPU type's table that counts cycles, or NULL. */
const struct op_event_def *op_catalog_cycles(const struct op_catalog *catalog);
/* The default event's whole specification, which the caller frees. */
OP_NONNULL char *op_catalog_default(const struct op_catalog *catalog);
/* Refuses a hardware event where there are no counters, and says what there is. */
struct op_error *op_catalog_refuse(const struct op_catalog *catalog, const char *name);

/* A specification that was understood.  It refers to the catalog. */
struct op_event_choice {
	const struct op_event_def *def;
	enum op_origin origin;
	const char *name; /* as asked for: it differs from the definition's for CYCLES */
	uint64_t count;
	char count_text[32]; /* as typed */
	uint32_t mask;
	const struct op_unit_mask *named_mask; /* or NULL */
	bool kernel, user;
	bool mask_given, modes_given;
};

struct op_event_choices {
	struct op_event_choice *items;
	size_t count;
	size_t capacity;
};

enum op_choose_flags {
	OP_CHOOSE_CALLGRAPH = 1, /* a counter's minimum count is 15 times higher */
	OP_CHOOSE_NO_COUNT = 2, /* NAME[:mask[:kernel[:user]]] */
};

/* Appends one NAME:count[:mask[:kernel[:user]]], or "default". */
struct op_error *op_catalog_choose_one(struct op_catalog *catalog, const char *spec, unsigned flags,
				       struct op_event_choices *choices);
/* Appends them all, and checks that they go together.  Each string may be a comma list. */
struct op_error *op_catalog_choose(struct op_catalog *catalog, const struct op_strings *specs,
				   unsigned flags, struct op_event_choices *choices);
/* Checks them so, if need be for the spare CPU type, and rewrites them as daemonrc holds them. */
struct op_error *op_catalog_normalise(struct op_catalog *catalog, struct op_strings *specs,
				      bool callgraph);

/* The kernel's own number for the event, as a definition with `has_perf`, or NULL. */
const struct op_event_def *op_choice_portable(const struct op_catalog *catalog,
					      const struct op_event_choice *choice);
bool op_choice_is_cycles(const struct op_catalog *catalog, const struct op_event_choice *choice);
bool op_choice_is_timer(const struct op_event_choice *choice);
/* The mask with a named mask's extra bits, as in the names of sample files. */
uint32_t op_choice_full_mask(const struct op_event_choice *choice);
void op_choice_describe(const struct op_catalog *catalog, const struct op_event_choice *choice,
			struct op_event_info *ret);

/* Gives each hardware event a counter of its own among the bits of `usable`, in `ret[]`. */
struct op_error *op_choices_assign(const struct op_event_choices *choices, uint32_t usable,
				   unsigned *ret);
