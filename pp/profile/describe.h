/* The costly facts about rows, found only for those that are shown. */
#pragma once

#include "pp/profile/profile.h"

enum pp_description {
	PP_DESCRIBE_NAMES = 0, /* each symbol's `shown` */
	PP_DESCRIBE_LOCATIONS = 1, /* and its `location` */
	PP_DESCRIBE_DETAILS = 2, /* and what pp_symbol_locate() needs for the rows' details */
};

/* Once for each image, with all its rows. */
void pp_rows_describe(const struct pp_rows *rows, enum pp_description what, enum pp_demangle style);
