/* The event list as XML, which doc/ophelp.xsd describes. */
#pragma once

#include "libop/event/catalog.h"

void ophelp_print_xml(struct op_catalog *catalog, FILE *out);
