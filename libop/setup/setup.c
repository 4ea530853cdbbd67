#include "libop/setup/setup.h"

#include "libop/session/layout.h"

/* What a domain has when its toolstack gave it no uuid: it tells nobody apart. */
#define NULL_UUID "00000000-0000-0000-0000-000000000000"

static bool both_are(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

bool op_domain_choice_is(const struct op_domain_choice *choice, const struct op_guest *guest)
{
	bool has_uuid = choice->uuid && strcmp(choice->uuid, NULL_UUID) != 0;

	/* xl makes up a new uuid each time it creates a guest, so the name counts as well. */
	if (choice->name || has_uuid)
		return both_are(choice->name, guest->name) ||
		       (has_uuid && both_are(choice->uuid, guest->uuid));
	return choice->id ? choice->id == guest->id : both_are(choice->word, guest->name);
}

static const struct op_domain_choice *find_choice(const struct op_domain_list *list,
						  const struct op_guest *guest)
{
	op_vector_each(choice, &list->choices)
		if (op_domain_choice_is(choice, guest))
			return choice;
	return NULL;
}

bool op_domain_list_has(const struct op_domain_list *list, const struct op_guest *guest)
{
	const struct op_domain_choice *choice = find_choice(list, guest);

	return choice ? !choice->excluded : list->all && guest->id;
}

/* A guest that one list names is left out of the other's `all`. */
static bool belongs_to(const struct op_domain_list *list, const struct op_domain_list *other,
		       const struct op_guest *guest)
{
	return op_domain_list_has(list, guest) &&
	       (find_choice(list, guest) || !op_domain_list_has(other, guest));
}

bool op_setup_is_passive(const struct op_setup *setup, const struct op_guest *guest)
{
	return belongs_to(&setup->passive, &setup->active, guest);
}

bool op_setup_is_active(const struct op_setup *setup, const struct op_guest *guest)
{
	return belongs_to(&setup->active, &setup->passive, guest);
}

const char *op_setup_guest_image(const struct op_setup *setup, const struct op_guest *guest)
{
	const struct op_domain_choice *choice = find_choice(&setup->passive, guest);

	return choice ? choice->image : NULL;
}

void op_domain_choice_deinit(struct op_domain_choice *choice)
{
	free(choice->word);
	free(choice->name);
	free(choice->uuid);
	free(choice->image);
}

void op_domain_list_deinit(struct op_domain_list *list)
{
	op_vector_each(choice, &list->choices)
		op_domain_choice_deinit(choice);
	op_vector_deinit(&list->choices);
	list->all = false;
}

static void replace_list(struct op_domain_list *to, const struct op_domain_list *from)
{
	op_domain_list_deinit(to);
	to->all = from->all;
	op_vector_each(choice, &from->choices) {
		struct op_domain_choice copy = *choice;

		copy.word = op_strdup(choice->word);
		copy.name = op_strdup(choice->name);
		copy.uuid = op_strdup(choice->uuid);
		copy.image = op_strdup(choice->image);
		op_vector_push(&to->choices, copy);
	}
}

static struct op_strings copy_strings(const struct op_strings *from)
{
	struct op_strings copy = { 0 };

	op_vector_each(text, from)
		op_strings_add(&copy, *text);
	return copy;
}

void op_setup_init(struct op_setup *setup)
{
	*setup = (struct op_setup){
		.session_dir = op_strdup(OP_DEFAULT_SESSION_DIR),
		.passive_overhead_percent = 1,
	};
}

void op_setup_copy_xen(struct op_setup *to, const struct op_setup *from)
{
	op_set_string(&to->xen_image, from->xen_image);
	to->xen_start = from->xen_start;
	to->xen_end = from->xen_end;
	replace_list(&to->passive, &from->passive);
	replace_list(&to->active, &from->active);
	to->passive_overhead_percent = from->passive_overhead_percent;
	to->no_guest_memory = from->no_guest_memory;
}

void op_setup_copy(struct op_setup *to, const struct op_setup *from)
{
	*to = *from;
	to->session_dir = op_strdup(from->session_dir);
	to->events = copy_strings(&from->events);
	to->image_filter = copy_strings(&from->image_filter);
	to->vmlinux = op_strdup(from->vmlinux);
	to->xen_image = NULL;
	to->passive = to->active = (struct op_domain_list){ 0 };
	op_setup_copy_xen(to, from);
}

void op_setup_deinit(struct op_setup *setup)
{
	free(setup->session_dir);
	op_strings_deinit(&setup->events);
	op_strings_deinit(&setup->image_filter);
	free(setup->vmlinux);
	free(setup->xen_image);
	op_domain_list_deinit(&setup->passive);
	op_domain_list_deinit(&setup->active);
	*setup = (struct op_setup){ 0 };
}
