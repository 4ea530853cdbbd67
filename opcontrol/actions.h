/* The commands that concern the setup, the daemon or its session. */
#pragma once

#include "opcontrol/command.h"

struct op_error *act_as_root(const struct command *command);
/* A dump for a user who has been admitted to the session. */
struct op_error *dump_as_user(void);
