/* What the reader of a profile must be told about how far it can be trusted. */
#pragma once

#include "pp/select/selection.h"

/* On standard error.  A clean run says nothing. */
void pp_warn_of_losses(const struct pp_selection *selection);

/* Appends the paths, below a session, of the statistics that those warnings rest on. */
void pp_list_statistics(const struct pp_session *session, struct op_strings *paths);
