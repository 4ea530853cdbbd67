#include "pp/select/selection.h"

#include <errno.h>
#include <sys/mman.h>

#include "libop/session/layout.h"
#include "libutil/file.h"
#include "libutil/program.h"
#include "libutil/text.h"
#include "pp/image/debuginfod.h"
#include "pp/select/boots.h"
#include "pp/select/explain.h"
#include "pp/select/sessions.h"

/* A smaller gap is within the error of the two accounts. */
#define NOTABLE_UNSAMPLED_SHARE 0.03
#define NOTABLE_UNSAMPLED_SECONDS 0.05

static int open_directory(const char *path)
{
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static struct pp_domain *add_domain(struct pp_selection *selection,
				    const struct pp_session *session)
{
	struct pp_domain *domain = op_arena_new(&selection->arena, struct pp_domain);

	domain->session = session;
	op_vector_push(&selection->domains, domain);
	return domain;
}

static void set_record(struct pp_domain *domain, const struct op_record *record)
{
	domain->record = record;
	domain->id = record->domain.id;
	domain->name = record->domain.name && *record->domain.name ? record->domain.name : NULL;
	domain->is_guest |= record->domain.mode != OP_MODE_LOCAL;
}

/* Samples outlive their record, though they may lose their names with it. */
static void read_records(struct pp_domain *domain, int dir)
{
	struct op_error *err = op_records_read(dir, &domain->records);

	if (err)
		op_warn_error(op_error_context(err, "%s", domain->path));
	else if (domain->records.count)
		set_record(domain, &domain->records.items[0]);
}

static void add_guest(struct pp_selection *selection, const struct pp_session *session, int parent,
		      const char *name, unsigned id)
{
	op_auto(fd) int dir = op_open_beneath(parent, name, 0);

	if (dir < 0) {
		selection->files_denied += errno == EACCES;
		op_warn_error(op_error_errno("cannot open %s/%s", session->path, name));
		return;
	}

	struct pp_domain *guest = add_domain(selection, session);

	guest->directory = op_arena_strdup(&selection->arena, name);
	guest->path = op_arena_adopt(&selection->arena, op_format("%s/%s", session->path, name));
	guest->is_guest = true;
	read_records(guest, dir);
	guest->id = id;
}

static int compare_domains(const void *a, const void *b)
{
	const struct pp_domain *one = *(struct pp_domain *const *)a;
	const struct pp_domain *other = *(struct pp_domain *const *)b;

	return OP_COMPARE(one->id, other->id) ?:
		       strverscmp(one->directory ?: "", other->directory ?: "") ?:
		       strcmp(one->name ?: "", other->name ?: "");
}

static struct op_error *add_domains(struct pp_selection *selection, struct pp_session *session,
				    int dir)
{
	op_auto(strings) struct op_strings names = { 0 };
	struct pp_domain *host = add_domain(selection, session);
	size_t first_guest = selection->domains.count;
	unsigned id;

	session->host = host;
	host->directory = "";
	host->path = session->path;
	read_records(host, dir);
	for (size_t i = 1; host->record && i < host->records.count; i++)
		set_record(add_domain(selection, session), &host->records.items[i]);
	op_try(op_list_directory(dir, &names));
	op_vector_each(name, &names) {
		if (op_guest_directory_id(*name, &id))
			add_guest(selection, session, dir, *name, id);
	}
	qsort(selection->domains.items + first_guest, selection->domains.count - first_guest,
	      sizeof(*selection->domains.items), compare_domains);
	return NULL;
}

bool pp_session_is_live(const char *session_path)
{
	op_auto(free) char *top = op_format("%s/../..", session_path);

	if (strcmp(op_basename(session_path), OP_CURRENT_SESSION) != 0)
		return false;

	op_auto(fd) int dir = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return dir >= 0 && op_session_daemon_lives(dir);
}

static struct op_error *add_session(struct pp_selection *selection, const char *name)
{
	bool is_path = *name == '/' || *name == '.';
	op_auto(free) char *path =
		is_path ? op_strdup(name) :
			  op_format("%s/" OP_SAMPLES_DIR "/%s", selection->session_dir, name);
	op_auto(fd) int dir = open_directory(path);

	if (dir < 0)
		return pp_explain_no_session(selection, name, path);

	struct pp_session *session = op_arena_new(&selection->arena, struct pp_session);

	session->path = op_arena_adopt(&selection->arena, realpath(path, NULL) ?: op_take(path));
	session->name = op_basename(session->path);
	session->live = pp_session_is_live(session->path);
	if (selection->options->verbose)
		op_warn("reading the session %s", session->path);
	return add_domains(selection, session, dir);
}

static struct op_error *add_sessions(struct pp_selection *selection)
{
	struct op_strings *names = &selection->spec.lists[PP_TAG_SESSION];
	op_auto(error) struct op_error *err = NULL;
	op_auto(keymap) struct op_keymap seen = { 0 };

	if (!names->count)
		op_try(pp_default_sessions(selection, names));
	op_vector_each(name, names) {
		if (op_keymap_insert(&seen, *name, strlen(*name))->number++ ||
		    op_strings_contain(&selection->spec.lists[PP_TAG_SESSION_EXCLUDE], *name))
			continue;

		struct op_error *failure = add_session(selection, *name);

		if (failure) {
			op_warn_error(err);
			err = failure;
		}
	}
	if (!selection->domains.count)
		return op_take(err) ?: op_error_new("session-exclude: leaves no session");
	op_warn_error(op_take(err));
	return NULL;
}

/* In a session that Xenoprof wrote, only the images' names tell the domains apart. */
static bool select_by_word(struct pp_selection *selection, const char *word)
{
	bool found = false;
	uint64_t id;

	op_vector_each(item, &selection->domains) {
		struct pp_domain *domain = *item;
		bool matches =
			domain->record || domain->is_guest ?
				pp_domain_word_matches(word, domain->id, domain->name) ||
					(domain->record &&
					 pp_domain_word_matches(word, domain->id,
								domain->record->domain.name)) :
				op_parse_u64(word, 10, &id);

		domain->selected |= matches;
		found |= matches;
	}
	return found;
}

/* A guest that was not profiled may have a directory too, for its CPU time. */
static bool may_have_samples(const struct pp_domain *domain)
{
	return domain->directory &&
	       (!domain->record || domain->record->domain.mode != OP_MODE_UNPROFILED);
}

static struct op_error *select_domains(struct pp_selection *selection)
{
	const struct op_strings *words = &selection->spec.lists[PP_TAG_DOMAIN];
	const struct pp_domain *first = NULL;
	bool alone = words->count;

	op_vector_each(word, words) {
		if (!select_by_word(selection, *word))
			return pp_explain_no_domain(selection, *word);
	}
	op_vector_each(domain, &selection->domains) {
		(*domain)->selected |= !words->count;
		if ((*domain)->selected && may_have_samples(*domain)) {
			first = first ?: *domain;
			alone = alone && first->guest == (*domain)->guest;
		}
	}
	op_vector_each(item, &selection->domains) {
		struct pp_domain *domain = *item;

		domain->number = item - selection->domains.items;
		domain->labelled = domain->selected && !alone && may_have_samples(domain) &&
				   *domain->directory;
		selection->has_guests |= domain->labelled;
		if (domain->record)
			pp_span_widen(&selection->recording,
				      (struct pp_span){ domain->record->start_ns,
							domain->record->end_ns });
	}
	return NULL;
}

/* A glob that names an image also stands for the place where that image is found. */
static void resolve_globs(struct pp_selection *selection, enum pp_tag tag)
{
	struct op_strings *globs = &selection->spec.lists[tag];

	for (size_t i = 0, count = globs->count; i < count; i++) {
		char *path = *globs->items[i] ? pp_find(&selection->finder, globs->items[i], NULL) :
						NULL;

		if (path)
			op_vector_push(globs, path);
	}
}

const struct pp_domain *pp_untimed_domain(const struct pp_selection *selection)
{
	op_vector_each(domain, &selection->domains) {
		if ((*domain)->selected && (*domain)->path && !pp_domain_has_journal(*domain) &&
		    ((*domain)->record || !(*domain)->session->live))
			return *domain;
	}
	return NULL;
}

static struct op_error *check_journals(const struct pp_selection *selection)
{
	static const enum pp_tag tags[] = { PP_TAG_SINCE, PP_TAG_UNTIL, PP_TAG_PROCESS,
					    PP_TAG_THREAD };

	for (size_t i = 0; i < OP_COUNT(tags); i++) {
		if (selection->spec.lists[tags[i]].count)
			op_try(pp_require_journals(selection, pp_tag_names[tags[i]]));
	}
	return NULL;
}

static void start_filters(struct pp_selection *selection)
{
	const struct op_strings *const lists[PP_NAME_LISTS] = {
		[PP_INCLUDED] = &selection->options->include_symbols,
		[PP_EXCLUDED] = &selection->options->exclude_symbols,
		[PP_PROCESSES] = &selection->spec.lists[PP_TAG_PROCESS],
		[PP_THREADS] = &selection->spec.lists[PP_TAG_THREAD],
	};

	for (enum pp_name_list list = 0; list < PP_NAME_LISTS; list++)
		selection->name_filters[list] = (struct pp_name_filter){
			lists[list],
			op_arena_alloc(&selection->arena, lists[list]->count, sizeof(atomic_bool))
		};
}

struct op_error *pp_selection_open(const struct pp_options *options, const struct op_strings *words,
				   struct pp_selection **ret)
{
	op_auto(selection) struct pp_selection *selection = op_new(struct pp_selection);
	const struct op_strings *archive = &selection->spec.lists[PP_TAG_ARCHIVE];

	selection->options = options;
	op_try(pp_spec_parse(words, &selection->spec));
	op_try(pp_finder_init(&selection->finder, archive->count ? archive->items[0] : NULL,
			      options));
	if (options->debuginfod)
		op_try(pp_debuginfod_start());
	selection->session_dir =
		op_arena_adopt(&selection->arena, pp_choose_session_dir(selection));
	op_try(add_sessions(selection));
	pp_link_boots(selection);
	op_try(select_domains(selection));
	op_try(check_journals(selection));
	start_filters(selection);
	for (enum pp_tag tag = PP_TAG_IMAGE; tag <= PP_TAG_IMAGE_EXCLUDE; tag++)
		resolve_globs(selection, tag);
	resolve_globs(selection, PP_TAG_NONE);
	*ret = op_take(selection);
	return NULL;
}

struct op_error *pp_selection_open_one(const struct pp_options *options, struct pp_selection **ret)
{
	struct op_strings sides[2] = { 0 };
	size_t count;
	struct op_error *err = pp_spec_sides(&options->words, sides, &count);

	if (!err && count > 1)
		err = pp_usage_error("only opreport --symbols shows a difference");
	err = err ?: pp_selection_open(options, &sides[0], ret);
	op_strings_deinit(&sides[0]);
	op_strings_deinit(&sides[1]);
	return err;
}

void pp_selection_close(struct pp_selection *selection)
{
	op_vector_each(file, &selection->files) {
		if (file->mapping)
			munmap(file->mapping, file->mapped_size);
	}
	op_vector_each(image, &selection->images)
		pp_image_deinit(*image);
	op_vector_each(domain, &selection->domains) {
		op_records_deinit(&(*domain)->records);
		op_journal_deinit(&(*domain)->journal);
		op_vector_deinit(&(*domain)->numbered);
		op_vector_deinit(&(*domain)->events);
		op_vector_deinit(&(*domain)->samples);
		op_intmap_deinit(&(*domain)->counted_as);
		op_keymap_deinit(&(*domain)->alike);
		op_keymap_deinit(&(*domain)->places);
	}
	op_keymap_each(leaf, &selection->leaves) {
		if (leaf->pointer)
			op_sample_name_deinit(&((struct pp_leaf *)leaf->pointer)->name);
	}
	op_vector_each(arena, &selection->contents)
		op_arena_deinit(arena);
	op_vector_deinit(&selection->contents);
	op_vector_deinit(&selection->files);
	op_vector_deinit(&selection->images);
	op_vector_deinit(&selection->domains);
	op_keymap_deinit(&selection->leaves);
	op_keymap_deinit(&selection->image_keys);
	op_intmap_deinit(&selection->troubled);
	op_keymap_deinit(&selection->inner_offsets);
	pp_finder_deinit(&selection->finder);
	pp_spec_deinit(&selection->spec);
	op_arena_deinit(&selection->arena);
	free(selection);
}

char *pp_file_path(const struct pp_file *file)
{
	return op_format("%s/%s/%s", file->place->domain->path, file->place->path,
			 file->leaf->text);
}

char *pp_domain_title(const struct pp_domain *domain)
{
	if (domain->name)
		return op_format("domain %u (%s)", domain->id, domain->name);
	return op_format("domain %u", domain->id);
}

bool pp_record_has_looks(const struct op_record *record)
{
	return record->domain.mode == OP_MODE_PASSIVE &&
	       strcmp(record->source ?: "", "xenoprof") != 0;
}

const struct op_event_info *pp_domain_event(const struct pp_domain *domain,
					    const struct op_sample_name *name)
{
	if (!domain->record)
		return NULL;
	op_vector_each(event, &domain->record->events) {
		if (event->count == name->count && event->unit_mask == name->unit_mask &&
		    !strcmp(event->name, name->event))
			return event;
	}
	return NULL;
}

void pp_usage_add(struct pp_usage *sum, const struct pp_usage *more, double share)
{
	sum->cpu += more->cpu * share;
	sum->sampled += more->sampled * share;
	sum->squares += more->squares * share;
	sum->in_idle_task += more->in_idle_task * share;
	sum->lost += more->lost * share;
	sum->waiting += more->waiting * share;
	sum->disk_requests += more->disk_requests * share;
	sum->disk_bytes += more->disk_bytes * share;
}

double pp_unsampled(const struct pp_domain *domain)
{
	const struct pp_usage *usage = &domain->usage;
	double rest = usage->cpu - usage->sampled - usage->lost;
	bool complete = false;

	if (!domain->record || !may_have_samples(domain) || domain->damaged ||
	    domain->record->figures[OP_FIGURE_FILTERED])
		return 0;
	op_vector_each(event, &domain->record->events) {
		if (event->is_time && strcmp(event->name, OP_WAIT_EVENT) != 0)
			complete |= event->kernel && event->user;
	}
	return complete && rest > NOTABLE_UNSAMPLED_SECONDS &&
			       rest > NOTABLE_UNSAMPLED_SHARE * usage->cpu ?
		       rest :
		       0;
}
