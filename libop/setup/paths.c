/* The settings that name files. */
#include <limits.h>

#include "libop/setup/values.h"
#include "libutil/text.h"

struct op_error *op_absolute_path(const char *path, char **ret)
{
	op_auto(free) char *here = *path == '/' ? NULL : get_current_dir_name();

	if (*path != '/' && !here)
		return op_error_errno("cannot find the current directory, for %s", path);

	op_auto(free) char *whole =
		here ? op_format("%s/%s", here[1] ? here : "", op_after(path, "./") ?: path) :
		       op_strdup(path);

	if (strlen(whole) >= PATH_MAX)
		return op_error_new("a path is longer than the limit of %d bytes", PATH_MAX - 1);
	if (strpbrk(whole, "\r\n"))
		return op_error_new("a path with a line break cannot be saved");
	free(*ret);
	*ret = op_take(whole);
	return NULL;
}

struct op_error *op_absolute_entry(const char *path, char **ret)
{
	op_try(op_absolute_path(path, ret));
	if (strchr(*ret, ',') || op_ends_with(*ret, " ") || op_ends_with(*ret, "\t"))
		return op_error_remedy(op_error_new("%s cannot be an entry of a comma list", *ret),
				       "name it through a symbolic link with a plainer path");
	return NULL;
}

static struct op_error *parse_session_dir(const struct op_edit *edit, char *value)
{
	if (!edit->typed && *value != '/')
		return op_error_new("SESSION_DIR is \"%s\", which does not start with /", value);
	for (size_t end = strlen(value); end > 1 && value[end - 1] == '/'; end--)
		value[end - 1] = '\0';
	return op_absolute_path(value, &edit->setup->session_dir);
}

static void format_session_dir(const struct op_option *option OP_UNUSED,
			       const struct op_setup *setup, struct op_strings *values)
{
	op_strings_add(values, setup->session_dir);
}

const struct op_value_type op_value_session_dir = { parse_session_dir, format_session_dir, NULL };

/* A range belongs to the image it was given with, so a new image clears it. */
static struct op_error *parse_vmlinux(const struct op_edit *edit, char *value)
{
	struct op_setup *setup = edit->setup;

	setup->kernel_start = setup->kernel_end = 0;
	op_set_string(&setup->vmlinux, NULL);
	setup->no_vmlinux = !strcasecmp(value, "none");
	if (setup->no_vmlinux || !*value || !strcasecmp(value, "auto"))
		return NULL;
	if (edit->typed && access(value, F_OK) < 0)
		return op_error_remedy(
			op_error_new("The specified vmlinux file \"%s\" doesn't exist.", value),
			"--vmlinux=auto names kernel functions without a file");
	return op_absolute_path(value, &setup->vmlinux);
}

static void format_vmlinux(const struct op_option *option OP_UNUSED, const struct op_setup *setup,
			   struct op_strings *values)
{
	op_strings_add(values, setup->vmlinux ?: (setup->no_vmlinux ? "none" : "auto"));
}

const struct op_value_type op_value_vmlinux = { parse_vmlinux, format_vmlinux, NULL };

static struct op_error *parse_xen_image(const struct op_edit *edit, char *value)
{
	struct op_setup *setup = edit->setup;

	setup->xen_start = setup->xen_end = 0;
	op_set_string(&setup->xen_image, NULL);
	if (!*value || !strcasecmp(value, "none"))
		return NULL;
	if (edit->typed && access(value, F_OK) < 0)
		return op_error_remedy(
			op_error_new("The specified XenImage file \"%s\" does not exist.", value),
			"name the xen-syms file of the running Xen, or leave --xen out");
	return op_absolute_path(value, &setup->xen_image);
}

static void format_xen_image(const struct op_option *option OP_UNUSED, const struct op_setup *setup,
			     struct op_strings *values)
{
	op_strings_add(values, setup->xen_image ?: "none");
}

const struct op_value_type op_value_xen_image = { parse_xen_image, format_xen_image, NULL };

static struct op_error *parse_image_filter(const struct op_edit *edit, char *value)
{
	struct op_strings *filter = &edit->setup->image_filter;

	op_strings_deinit(filter);
	if (!strcasecmp(value, "all"))
		return NULL;
	for (char *entry; (entry = op_next_entry(&value));)
		if (*entry)
			op_try(op_absolute_entry(entry, op_vector_add(filter)));
	return NULL;
}

static char *join_image_filter(const struct op_setup *setup, const char *if_empty)
{
	struct op_buffer list = { 0 };

	op_vector_each(path, &setup->image_filter)
		op_buffer_printf(&list, "%s%s", list.size ? "," : "", *path);
	if (!list.size)
		op_buffer_puts(&list, if_empty);
	return op_buffer_take(&list);
}

static void format_image_filter(const struct op_option *option OP_UNUSED,
				const struct op_setup *setup, struct op_strings *values)
{
	op_vector_push(values, join_image_filter(setup, ""));
}

static char *show_image_filter(const struct op_option *option OP_UNUSED,
			       const struct op_setup *setup)
{
	return join_image_filter(setup, "none");
}

const struct op_value_type op_value_image_filter = { parse_image_filter, format_image_filter,
						     show_image_filter };
