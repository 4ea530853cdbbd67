/* The order of a report's rows. */
#pragma once

#include "pp/profile/profile.h"

enum pp_sort_key {
	PP_BY_SAMPLES,
	PP_BY_IMAGE,
	PP_BY_APP,
	PP_BY_SYMBOL,
	PP_BY_LOCATION,
	PP_BY_ADDRESS,
	PP_SORT_KEYS
};

struct pp_order {
	/* The keys that come first.  The others follow, in the order of the enum. */
	enum pp_sort_key keys[PP_SORT_KEYS];
	size_t count;
	bool reverse;
	bool long_names; /* compare paths, not base names */
	bool namesakes_apart; /* different images never tie */
};

/* Adds the keys that --sort names. */
struct op_error *pp_order_parse(const struct op_strings *words, struct pp_order *order);
bool pp_order_has(const struct pp_order *order, enum pp_sort_key key);

/* The rows' symbols must have been described. */
void pp_rows_sort(struct pp_rows *rows, const struct pp_order *order);
