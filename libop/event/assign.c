/* Giving events counters: a bipartite matching, in which earlier events get lower counters. */
#include "libop/event/catalog.h"

#define COUNTERS 32

struct matching {
	const struct op_event_choices *choices;
	uint32_t usable, taken, visited;
	size_t holders[COUNTERS];
};

/* Finds the event a free counter, or else one whose holder can move to another. */
static bool place(struct matching *matching, size_t event)
{
	uint32_t allowed = matching->choices->items[event].def->counters & matching->usable;
	uint32_t candidates = (allowed & ~matching->taken) ?: allowed;

	for (unsigned counter = 0; counter < COUNTERS; counter++) {
		uint32_t bit = 1U << counter;

		if (!(candidates & bit & ~matching->visited))
			continue;
		matching->visited |= bit;
		if (!(matching->taken & bit) || place(matching, matching->holders[counter])) {
			matching->taken |= bit;
			matching->holders[counter] = event;
			return true;
		}
	}
	return false;
}

struct op_error *op_choices_assign(const struct op_event_choices *choices, uint32_t usable,
				   unsigned *ret)
{
	struct matching matching = { .choices = choices, .usable = usable };

	for (size_t event = 0; event < choices->count; event++) {
		ret[event] = 0;
		matching.visited = 0;
		if (choices->items[event].origin != OP_FROM_SOFTWARE && !place(&matching, event))
			return op_error_new(
				"Couldn't allocate hardware counters for the selected events.");
	}
	for (unsigned counter = 0; counter < COUNTERS; counter++) {
		if (matching.taken & 1U << counter)
			ret[matching.holders[counter]] = counter;
	}
	return NULL;
}
