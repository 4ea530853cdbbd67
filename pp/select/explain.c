#include "pp/select/explain.h"

#include <errno.h>
#include <inttypes.h>

#include "libop/session/layout.h"
#include "libutil/file.h"

#define MOST_LISTED 40
#define WHO_MAY_READ \
	"run this as root; samples are readable by whoever recorded them and the group oprofile"

static void offer(struct op_strings *choices, char *choice)
{
	if (choices->count < MOST_LISTED && !op_strings_contain(choices, choice))
		op_strings_add(choices, choice);
	else if (choices->count == MOST_LISTED && !op_strings_contain(choices, choice))
		op_strings_add(choices, "...");
	free(choice);
}

static struct op_error *with_choices(struct op_error *err, const char *introduction,
				     const struct op_strings *choices)
{
	op_auto(free) char *list = pp_join(choices, ", ");

	return op_error_remedy(err, "%s: %s", introduction, list);
}

static void list_sessions(const char *samples, struct op_strings *sessions)
{
	op_auto(fd) int dir = open(samples, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	op_auto(strings) struct op_strings names = { 0 };
	struct stat st;

	op_error_free(op_list_directory(dir, &names));
	op_vector_each(name, &names) {
		if (**name != '.' && !fstatat(dir, *name, &st, 0) && S_ISDIR(st.st_mode))
			offer(sessions, op_strdup(*name));
	}
}

struct op_error *pp_explain_no_session(const struct pp_selection *selection, const char *name,
				       const char *path)
{
	if (errno == EACCES)
		return op_error_remedy(op_error_errno("cannot read the session %s", path),
				       WHO_MAY_READ);
	if (errno != ENOENT || *name == '/' || *name == '.')
		return op_error_errno("cannot open the session %s", path);

	op_auto(free) char *samples = op_format("%s/" OP_SAMPLES_DIR, selection->session_dir);
	op_auto(strings) struct op_strings sessions = { 0 };

	list_sessions(samples, &sessions);
	if (sessions.count)
		return with_choices(op_error_new("there is no session \"%s\" in %s", name, samples),
				    "choose one with session:NAME", &sessions);
	return op_error_remedy(
		op_error_new("nothing has been recorded in %s", selection->session_dir),
		"record with opcontrol --start or operf, or give --session-dir");
}

struct op_error *pp_explain_no_domain(const struct pp_selection *selection, const char *word)
{
	op_auto(strings) struct op_strings domains = { 0 };

	op_vector_each(domain, &selection->domains)
		offer(&domains, pp_domain_title(*domain));
	return with_choices(op_error_new("the session has no domain %s", word), "it has", &domains);
}

static char *field_text(const struct op_sample_name *name, enum pp_tag tag)
{
	const uint64_t values[] = { name->count, name->unit_mask, name->tgid, name->tid,
				    name->cpu };

	if (tag == PP_TAG_EVENT)
		return op_strdup(name->event);
	if (tag >= PP_TAG_TGID && values[tag - PP_TAG_COUNT] == OP_ALL)
		return op_strdup("all (not separated)");
	return op_format("%" PRIu64, values[tag - PP_TAG_COUNT]);
}

static struct op_error *explain_field(const struct pp_selection *selection, enum pp_tag tag)
{
	op_auto(free) char *wanted = pp_join(&selection->spec.lists[tag], ",");
	op_auto(strings) struct op_strings values = { 0 };

	op_keymap_each(entry, &selection->leaves) {
		const struct pp_leaf *leaf = entry->pointer;

		if (leaf)
			offer(&values, field_text(&leaf->name, tag));
	}
	return with_choices(
		op_error_new("no samples were recorded with %s%s", pp_tag_names[tag], wanted),
		"the session has", &values);
}

static struct op_error *explain_images(const struct pp_selection *selection)
{
	op_auto(strings) struct op_strings images = { 0 };

	op_vector_each(image, &selection->images)
		offer(&images, op_strdup((*image)->name));
	return with_choices(op_error_new("no image with samples matches the specification%s",
					 selection->options->exclude_dependent ?
						 " and --exclude-dependent" :
						 ""),
			    "the session has", &images);
}

static struct op_error *explain_empty(const struct pp_selection *selection)
{
	const struct pp_domain *first = selection->domains.items[0];

	op_vector_each(item, &selection->domains) {
		const struct pp_domain *domain = *item;

		if (!domain->selected || !selection->spec.lists[PP_TAG_DOMAIN].count)
			continue;

		op_auto(free) char *title = pp_domain_title(domain);

		return op_error_remedy(op_error_new("%s has no samples: it was %s", title,
						    domain->directory ? "idle" : "not profiled"),
				       "opreport --domains shows what each domain did");
	}

	op_auto(free) char *samples = op_format("%s/" OP_SAMPLES_DIR, selection->session_dir);
	op_auto(strings) struct op_strings sessions = { 0 };

	list_sessions(samples, &sessions);

	op_auto(free) char *names = pp_join(&sessions, ", ");
	bool others = sessions.count > 1;

	return op_error_remedy(op_error_new("the session %s has no samples", first->path),
			       "the run was too short or the machine was idle: profile for longer, "
			       "or with a smaller count in the event%s%s",
			       others ? "; or choose another with session:NAME: " : "",
			       others ? names : "");
}

struct op_error *pp_explain_no_files(const struct pp_selection *selection)
{
	if (selection->files_denied)
		return op_error_remedy(op_error_new("the sample files cannot be read"),
				       WHO_MAY_READ);
	if (selection->files_damaged)
		return op_error_new("no usable sample file is selected");
	if (selection->turned_away[PP_TAG_IMAGE])
		return explain_images(selection);
	for (enum pp_tag tag = PP_TAG_CPU; tag >= PP_TAG_EVENT; tag--) {
		if (selection->turned_away[tag] && !selection->turned_away[PP_TAG_DOMAIN])
			return explain_field(selection, tag);
	}
	if (selection->turned_away[PP_TAG_DOMAIN])
		return op_error_new("no samples were recorded in that domain");
	return explain_empty(selection);
}
