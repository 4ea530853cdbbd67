#include "opcontrol/changes.h"

#include "libop/event/catalog.h"
#include "libop/event/driver.h"
#include "libop/xen/guests.h"
#include "libutil/program.h"

struct op_error *normalise_events(struct op_setup *setup)
{
	op_auto(catalog) struct op_catalog catalog = { 0 };

	if (!setup->events.count)
		return NULL;
	op_try(op_catalog_open_here(true, &catalog));
	return op_catalog_normalise(&catalog, &setup->events, setup->callgraph);
}

static bool lists_guests(const struct op_setup *setup)
{
	return !op_domain_list_empty(&setup->passive) || !op_domain_list_empty(&setup->active);
}

/* `guests` is NULL where Xen cannot be asked. */
static struct op_error *apply_among(const struct command *command, struct op_setup *setup,
				    const struct op_guest_view *guests)
{
	op_try(op_setup_apply(setup, &command->changes, guests));
	if (!guests || !command_starts(command))
		return NULL;
	if (!op_changes_have(&command->changes, "active-domains"))
		op_domain_list_follow(&setup->active, "active", guests);
	if (!op_changes_have(&command->changes, "passive-domains"))
		op_domain_list_follow(&setup->passive, "passive", guests);
	return NULL;
}

static struct op_error *apply_with_guests(const struct command *command, struct op_setup *setup)
{
	op_auto(xen_guests) struct op_xen_guests guests = { 0 };
	op_auto(vector) OP_VECTOR(struct op_guest) keys = { 0 };
	op_auto(error) struct op_error *unknown = op_machine_require_dom0("a list of domains") ?:
							  op_xen_guests_read(&guests);

	op_vector_each(guest, &guests)
		op_vector_push(&keys, op_xen_guest_key(guest));
	op_try(apply_among(command, setup,
			   unknown ? NULL : &(struct op_guest_view){ keys.items, keys.count }));
	/* A start fails for the same reason, and says so itself. */
	if (unknown && lists_guests(setup) && !command->action)
		op_warn("the domains are saved unchecked: %s", unknown->message);
	return NULL;
}

static void say_saved_xen_settings(const struct command *command, const struct op_setup *setup)
{
	op_auto(buffer) struct op_buffer text = { 0 };

	for (const struct op_option *option = op_options; option->type; option++)
		if (option->name && option->flags & OP_OPTION_XEN &&
		    !op_changes_have(&command->changes, option->name) &&
		    !op_option_is_default(option, setup))
			op_option_spell(option, setup, &text);
	if (text.size)
		op_warn("using the saved%s", text.data);
}

struct op_error *apply_command(const struct command *command, struct op_setup *setup)
{
	const struct op_changes *changes = &command->changes;
	bool needs_guests = command_changes_xen(command) ||
			    (command_starts(command) && lists_guests(setup));

	op_try(needs_guests ? apply_with_guests(command, setup) :
			      apply_among(command, setup, NULL));
	if (op_changes_have(changes, "event") || op_changes_have(changes, "callgraph")) {
		op_driver_attach();
		op_try(normalise_events(setup));
	}
	if (command_starts(command))
		say_saved_xen_settings(command, setup);
	return NULL;
}

char *spell_differences(const struct op_setup *wanted, const struct op_setup *in_force, bool xen)
{
	struct op_buffer text = { 0 };

	for (const struct op_option *option = op_options; option->type; option++)
		if (option->name && xen == !!(option->flags & OP_OPTION_XEN) &&
		    op_option_differs(option, wanted, in_force))
			op_option_spell(option, wanted, &text);
	return op_buffer_take(&text);
}
