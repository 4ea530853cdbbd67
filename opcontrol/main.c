/* opcontrol: see opcontrol(1). */
#include <signal.h>
#include <sys/stat.h>

#include "libop/control/launch.h"
#include "libop/event/driver.h"
#include "libop/event/list.h"
#include "libutil/program.h"
#include "opcontrol/actions.h"

static struct op_error *list_events(void)
{
	op_auto(catalog) struct op_catalog catalog = { 0 };

	if (!geteuid())
		op_driver_attach();
	op_try(op_catalog_open_here(true, &catalog));
	op_catalog_print(&catalog, stdout);
	return NULL;
}

static struct op_error *run(const struct command *command)
{
	switch (command->action) {
	case ACTION_HELP:
		print_usage(stderr);
		return NULL;
	case ACTION_VERSION:
		op_print_version("opcontrol");
		return NULL;
	case ACTION_LIST_EVENTS:
		return list_events();
	default:
		break;
	}
	/* Messages keep their order among the warnings, and a closed pipe cuts no command short. */
	setlinebuf(stdout);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	umask(022);
	if (!geteuid())
		return act_as_root(command);
	if (command->action == ACTION_DUMP)
		return dump_as_user();
	return op_error_remedy(
		op_error_new("Normal users are limited to either '--dump' or '--list-events'."),
		"use sudo; operf profiles your own programs without it");
}

int main(int argc, const char **argv)
{
	op_auto(command) struct command command = { 0 };

	op_fill_standard_streams();
	return op_exit_status(command_parse(argc, argv, &command) ?: run(&command));
}
