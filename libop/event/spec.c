/* Event specifications: NAME:count[:unitmask[:kernel[:user]]]. */
#include <inttypes.h>

#include "libop/event/catalog.h"
#include "libop/limits.h"
#include "libutil/text.h"

#define CALLGRAPH_FACTOR 15
#define MAX_COUNT UINT32_MAX /* what a sample file's header holds */

/* A field that was left out is empty. */
struct fields {
	const char *name, *count, *mask, *kernel, *user;
};

static const char *next_field(char **rest)
{
	return *rest ? op_trim(strsep(rest, ":")) : "";
}

static struct op_error *split(char *text, unsigned flags, struct fields *ret)
{
	ret->name = next_field(&text);
	ret->count = flags & OP_CHOOSE_NO_COUNT ? "" : next_field(&text);
	ret->mask = next_field(&text);
	ret->kernel = next_field(&text);
	ret->user = next_field(&text);
	if (!text)
		return NULL;
	return op_error_remedy(op_error_new("Invalid event part %s", text),
			       "an event is NAME%s[:unitmask[:kernel[:user]]]",
			       flags & OP_CHOOSE_NO_COUNT ? "" : ":count");
}

/* Takes the mask if the event allows it. */
static bool take_mask(const struct op_event_def *event, const char *text,
		      struct op_event_choice *choice)
{
	const struct op_mask_set *set = event->masks;
	uint64_t value = set->default_value;

	if (!*text && set->default_name)
		text = set->default_name;
	choice->named_mask = NULL;
	if (*text && !op_parse_u64(text, 0, &value)) {
		choice->named_mask = op_mask_by_name(set, text);
		if (!choice->named_mask)
			return false;
		value = choice->named_mask->value;
	}
	choice->mask = value;
	return value <= UINT32_MAX && op_mask_set_allows(set, value);
}

static bool means_cycles(const char *name)
{
	return !strcmp(name, "CYCLES") || !strcmp(name, "CPU_CYCLES");
}

/* Looks in one table.  Sets *named if the name is there, whether or not the mask fits. */
static bool find_in(struct op_catalog *catalog, enum op_origin origin, const struct fields *fields,
		    struct op_event_choice *choice, bool *named)
{
	const struct op_event_def *cycles = origin == OP_FROM_CPU && means_cycles(fields->name) ?
						    op_catalog_cycles(catalog) :
						    NULL;

	op_vector_each(event, &op_catalog_table(catalog, origin)->events) {
		if ((event != cycles && strcmp(event->name, fields->name) != 0) ||
		    (event->filter & catalog->hidden))
			continue;
		*named = true;
		if (!take_mask(event, fields->mask, choice))
			continue;
		choice->def = event;
		choice->origin = origin;
		choice->name = op_event_table_string(&catalog->tables[origin], fields->name);
		return true;
	}
	return false;
}

static struct op_error *refuse_name(struct op_catalog *catalog, const char *name)
{
	struct op_error *err = op_error_new("No such event \"%s\"", name);

	for (int origin = 0; origin < OP_ORIGINS; origin++) {
		op_vector_each(event, &op_catalog_table(catalog, origin)->events) {
			if (!strcasecmp(event->name, name) && !(event->filter & catalog->hidden))
				return op_error_remedy(err, "it is spelt %s", event->name);
		}
	}
	if (catalog->pmu == OP_PMU_PRESENT)
		return op_error_remedy(err, "ophelp lists the events of this CPU");

	op_auto(error) struct op_error *why = op_catalog_refuse(catalog, "hardware events");

	return op_error_remedy(err, "%s\n%s", why->message, why->remedy);
}

static struct op_error *find(struct op_catalog *catalog, const struct fields *fields,
			     struct op_event_choice *choice)
{
	bool named = false;
	uint64_t mask;

	/* The timer will stand in, so the limits of this CPU's own counters do not apply. */
	if (catalog->pmu != OP_PMU_PRESENT &&
	    find_in(catalog, OP_FROM_GENERIC, fields, choice, &named))
		return NULL;
	for (int origin = 0; origin < OP_ORIGINS; origin++) {
		if (find_in(catalog, origin, fields, choice, &named))
			return NULL;
	}
	if (!named)
		return refuse_name(catalog, fields->name);
	return op_error_remedy(
		op_parse_u64(fields->mask, 0, &mask) ?
			op_error_new("Invalid unit mask %" PRIx64 " for event %s", mask,
				     fields->name) :
			op_error_new("Cannot find unit mask %s for %s", fields->mask, fields->name),
		"ophelp lists each event's unit masks");
}

/* A number cannot choose among entries that differ only in their extra bits. */
static struct op_error *check_ambiguity(const struct op_event_choice *choice)
{
	unsigned matches = 0;

	if (choice->named_mask || !choice->mask_given || choice->origin == OP_FROM_PFM)
		return NULL;
	op_vector_each(mask, &choice->def->masks->masks)
		matches += mask->value == choice->mask && mask->name;
	if (matches < 2)
		return NULL;
	return op_error_remedy(op_error_new("Unit mask 0x%x is not unique for event %s",
					    choice->mask, choice->name),
			       "choose it by the name that ophelp shows");
}

static struct op_error *take_count(const struct op_catalog *catalog, const struct fields *fields,
				   unsigned flags, bool is_default, struct op_event_choice *choice)
{
	uint64_t minimum = choice->def->minimum;
	bool raised = flags & OP_CHOOSE_CALLGRAPH && choice->origin != OP_FROM_SOFTWARE &&
		      catalog->pmu == OP_PMU_PRESENT;

	if (raised)
		minimum *= CALLGRAPH_FACTOR;
	if (strlen(fields->count) >= sizeof(choice->count_text) ||
	    !op_parse_u64(fields->count, 0, &choice->count) || !choice->count ||
	    choice->count > MAX_COUNT)
		return op_error_remedy(
			op_error_new("Invalid count for event %s:%s", fields->name, fields->count),
			"give the events per sample, from %" PRIu64 " to %" PRIu32
			", as in %s:%" PRIu64,
			minimum, MAX_COUNT, fields->name, OP_MAX(minimum, UINT64_C(1000000)));
	snprintf(choice->count_text, sizeof(choice->count_text), "%s", fields->count);
	if (choice->count >= minimum)
		return NULL;
	/* The default event must go with every setup. */
	if (is_default) {
		choice->count = minimum;
		return NULL;
	}

	struct op_error *err = op_error_new("Count %" PRIu64
					    " for event %s is below the minimum %" PRIu64,
					    choice->count, choice->name, minimum);

	return raised ? op_error_remedy(err, "a call graph raises the minimum %d times",
					CALLGRAPH_FACTOR) :
			err;
}

static struct op_error *take_mode(const char *text, bool *ret)
{
	uint64_t value = 1;

	if (*text && (!op_parse_u64(text, 0, &value) || value > 1))
		return op_error_remedy(op_error_new("Invalid event part %s", text),
				       "the kernel and user parts are 0 or 1");
	*ret = value;
	return NULL;
}

struct op_error *op_catalog_choose_one(struct op_catalog *catalog, const char *spec, unsigned flags,
				       struct op_event_choices *choices)
{
	op_auto(free) char *usual = op_catalog_default(catalog);
	bool is_default = !strcmp(spec, "default") ||
			  (!strcmp(spec, usual) && !(flags & OP_CHOOSE_NO_COUNT));
	op_auto(free) char *text = op_strdup(is_default ? usual : spec);
	struct op_event_choice choice = { 0 };
	struct fields fields;

	op_try(split(text, is_default ? 0 : flags, &fields));
	choice.mask_given = !is_default && *fields.mask;
	choice.modes_given = !is_default && (*fields.kernel || *fields.user);
	op_try(find(catalog, &fields, &choice));
	op_try(check_ambiguity(&choice));
	if (catalog->pmu != OP_PMU_PRESENT && choice.origin != OP_FROM_SOFTWARE &&
	    (catalog->use == OP_FOR_COUNTING || !op_choice_is_cycles(catalog, &choice)))
		return op_catalog_refuse(catalog, choice.name);
	if (!(flags & OP_CHOOSE_NO_COUNT))
		op_try(take_count(catalog, &fields, flags, is_default, &choice));
	op_try(take_mode(fields.kernel, &choice.kernel));
	op_try(take_mode(fields.user, &choice.user));
	if (!choice.kernel && !choice.user)
		return op_error_remedy(
			op_error_new("Event %s excludes both kernel and user mode", spec),
			"set one of its last two parts to 1");
	op_vector_push(choices, choice);
	return NULL;
}

/* Modes are not in a sample file's name, so events that differ only in them would share one. */
static bool collide(const struct op_event_choice *a, const struct op_event_choice *b,
		    unsigned flags)
{
	if (flags & OP_CHOOSE_NO_COUNT &&
	    (a->kernel != b->kernel || a->user != b->user || a->named_mask != b->named_mask))
		return false;
	return !strcmp(a->name, b->name) && a->count == b->count &&
	       op_choice_full_mask(a) == op_choice_full_mask(b);
}

static struct op_error *check_together(const struct op_catalog *catalog,
				       const struct op_event_choices *choices, unsigned flags)
{
	unsigned needed = 0;

	op_vector_each(choice, choices) {
		for (const struct op_event_choice *other = choices->items; other < choice;
		     other++) {
			if (collide(choice, other, flags))
				return op_error_remedy(
					op_error_new("All events must be distinct."),
					"name %s once, or give each %s", choice->name,
					flags & OP_CHOOSE_NO_COUNT ? "other modes" :
								     "another count");
		}
		needed += choice->origin != OP_FROM_SOFTWARE;
	}
	if (catalog->use == OP_FOR_DRIVER && needed && needed < choices->count)
		return op_error_remedy(
			op_error_new(
				"the legacy driver cannot sample software events beside its counters"),
			"choose only hardware events, or only software ones");
	/* perf_event may have fixed counters too, so there only a trial can tell. */
	if ((catalog->use == OP_FOR_TYPE || catalog->use == OP_FOR_DRIVER) &&
	    needed > catalog->counters)
		return op_error_new(
			"Not enough hardware counters. Need %u counters but only has %u.", needed,
			catalog->counters);
	return NULL;
}

struct op_error *op_catalog_choose(struct op_catalog *catalog, const struct op_strings *specs,
				   unsigned flags, struct op_event_choices *choices)
{
	op_vector_each(spec, specs) {
		op_auto(free) char *list = op_strdup(*spec);

		for (char *rest = list; rest;) {
			const char *one = op_trim(strsep(&rest, ","));

			if (*one)
				op_try(op_catalog_choose_one(catalog, one, flags, choices));
			if (choices->count > OP_MAX_EVENTS)
				return op_error_new("Too many events: the limit is %d.",
						    OP_MAX_EVENTS);
		}
	}
	return check_together(catalog, choices, flags);
}

struct op_error *op_catalog_normalise(struct op_catalog *catalog, struct op_strings *specs,
				      bool callgraph)
{
	op_auto(vector) struct op_event_choices choices = { 0 };
	op_auto(error) struct op_error *err =
		op_catalog_choose(catalog, specs, callgraph ? OP_CHOOSE_CALLGRAPH : 0, &choices);

	if (err && catalog->spare) {
		op_auto(catalog) struct op_catalog driver = { 0 };

		return op_catalog_open(OP_FOR_DRIVER, catalog->spare, &driver) ?:
			       op_catalog_normalise(&driver, specs, callgraph);
	}
	op_try(op_take(err));
	op_strings_deinit(specs);
	op_vector_each(choice, &choices) {
		op_auto(free) char *mask = choice->named_mask ?
						   op_strdup(choice->named_mask->name) :
						   op_format("%u", choice->mask);

		op_vector_push(specs, op_format("%s:%s:%s:%d:%d", choice->name, choice->count_text,
						mask, choice->kernel, choice->user));
	}
	return NULL;
}
