#include "pp/select/warnings.h"

#include <inttypes.h>

#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/program.h"
#include "libutil/text.h"
#include "pp/base/number.h"

/* With fewer looks than this, a share of a half is uncertain by over ten points. */
#define ENOUGH_LOOKS 100
/* A guest with fewer samples was next to idle, and its shares interest nobody. */
#define NOTABLE_SAMPLES 20
#define LARGE_UNPROFILED_SHARE 0.1
#define NOTABLE_UNPROFILED_NS (100 * OP_MILLISECOND)
/* operf's losses below this are within its ordinary error. */
#define NOTABLE_OPERF_LOSS 0.0001

static void warn_of_lost(const struct op_record *record, const char *who)
{
	for (enum op_loss loss = 0; loss < OP_LOSSES; loss++) {
		if (!record->lost[loss])
			continue;
		op_warn("%s%" PRIu64 " of %" PRIu64 " samples (%.2f%%) were lost: %s", who,
			record->lost[loss], record->figures[OP_FIGURE_TAKEN],
			100 * pp_fraction(record->lost[loss], record->figures[OP_FIGURE_TAKEN]),
			op_loss_kinds[loss].cause);
		op_warn("%s", op_loss_kinds[loss].remedy);
	}
	if (record->figures[OP_FIGURE_THROTTLES] && !record->lost[OP_LOSS_THROTTLED]) {
		op_warn("%sthe kernel throttled sampling %" PRIu64 " times", who,
			record->figures[OP_FIGURE_THROTTLES]);
		op_warn("%s", op_loss_kinds[OP_LOSS_THROTTLED].remedy);
	}
}

static void warn_of_looks(const struct op_record *record, const char *who)
{
	uint64_t looks = record->figures[OP_FIGURE_LOOKS];

	if (!pp_record_has_looks(record) || record->figures[OP_FIGURE_TAKEN] < NOTABLE_SAMPLES)
		return;
	if (looks < ENOUGH_LOOKS)
		op_warn("%sits total is right, but its shares rest on only %" PRIu64 " looks; "
			"profile for longer, or raise --passive-overhead",
			who, looks);
	if (record->figures[OP_FIGURE_SAME_CPU_LOOKS] > looks / 2)
		op_warn("%smost looks came from the CPU that it runs on, which skews its shares; "
			"give dom0 a CPU of its own (xl vcpu-pin)",
			who);
}

static void warn_of_record(const struct pp_selection *selection, const struct pp_domain *domain)
{
	const struct op_record *record = domain->record;
	op_auto(free) char *title = pp_domain_title(domain);
	op_auto(free) char *who = selection->domains.count > 1 ? op_format("%s: ", title) :
								 op_strdup("");

	warn_of_lost(record, who);
	warn_of_looks(record, who);
	if (record->domain.mode == OP_MODE_ABSENT)
		op_warn("%s was to be profiled, but it was not running or never joined", title);
	op_vector_each(note, &record->notes)
		op_warn("%s", *note);
}

static bool was_killed(const struct pp_domain *domain)
{
	return domain->record->figures[OP_FIGURE_KILLS] ||
	       (domain->record->unfinished && !domain->session->live);
}

static void warn_of_unprofiled(const struct pp_selection *selection)
{
	op_auto(strings) struct op_strings names = { 0 };
	uint64_t total_ns = 0, unprofiled_ns = 0;

	op_vector_each(item, &selection->domains) {
		const struct op_record *record = (*item)->record;
		uint64_t cpu_ns = record ? record->figures[OP_FIGURE_CPU_NS] : 0;

		total_ns += cpu_ns;
		if (cpu_ns && record->domain.mode == OP_MODE_UNPROFILED) {
			unprofiled_ns += cpu_ns;
			op_vector_push(&names, pp_domain_title(*item));
		}
	}
	if (unprofiled_ns < NOTABLE_UNPROFILED_NS ||
	    pp_fraction(unprofiled_ns, total_ns) < LARGE_UNPROFILED_SHARE)
		return;

	op_auto(free) char *who = names.count > 4 ? op_format("%zu guests", names.count) :
						    pp_join(&names, ", ");

	op_warn("%.0f%% of the host's CPU time is not in this profile: it went to %s",
		100 * pp_fraction(unprofiled_ns, total_ns), who);
	op_warn("see opreport --domains; opcontrol --passive-domains=all profiles every guest");
}

static void add_statistics(const struct pp_session *session, const char *directory,
			   struct op_strings *paths)
{
	op_auto(free) char *path = op_format("%s/%s", session->path, directory);
	op_auto(fd) int dir = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	op_auto(strings) struct op_strings names = { 0 };

	if (dir >= 0)
		op_error_free(op_list_directory(dir, &names));
	op_vector_each(name, &names) {
		op_auto(free) char *inner = op_format("%s/%s", directory, *name);
		bool top = !strchr(directory, '/');

		if (top && (op_after(*name, "cpu") || !strcmp(*name, "throttled")))
			add_statistics(session, inner, paths);
		else if (op_ends_with(*name, "_lost_overflow") || op_after(*name, "lost_") ||
			 op_after(inner, "stats/throttled/") || !strcmp(*name, "total_samples"))
			op_vector_push(paths, op_take(inner));
	}
}

void pp_list_statistics(const struct pp_session *session, struct op_strings *paths)
{
	add_statistics(session, "stats", paths);
}

/* For sessions that OProfile wrote, which have no record. */
static void warn_of_statistics(const struct pp_session *session)
{
	op_auto(strings) struct op_strings paths = { 0 };
	uint64_t overflows = 0, lost = 0, total = 0;

	pp_list_statistics(session, &paths);
	op_vector_each(name, &paths) {
		op_auto(free) char *path = op_format("%s/%s", session->path, *name);
		op_auto(free) char *text = op_read_value(path);
		uint64_t value = text ? strtoull(text, NULL, 10) : 0;

		if (op_after(*name, "stats/throttled/"))
			op_warn("the kernel throttled %s, so samples were lost; use a larger count",
				op_basename(*name));
		else if (op_ends_with(*name, "_overflow"))
			overflows += value;
		else if (op_after(*name, "stats/lost_"))
			lost += value;
		else
			total = value;
	}
	if (overflows)
		op_warn("%" PRIu64 " samples were lost because the driver's buffers overflowed; "
			"use a larger count or larger buffers",
			overflows);
	if (lost && (!total || pp_fraction(lost, total) > NOTABLE_OPERF_LOSS))
		op_warn("%" PRIu64 " of %" PRIu64 " samples were lost, for the causes in %s/stats; "
			"use a larger count",
			lost, total, session->path);
}

void pp_warn_of_losses(const struct pp_selection *selection)
{
	bool killed = false;

	op_vector_each(item, &selection->domains) {
		const struct pp_domain *domain = *item;

		if (domain->selected && domain->record) {
			warn_of_record(selection, domain);
			killed |= was_killed(domain);
		} else if (domain->selected && !domain->is_guest) {
			warn_of_statistics(domain->session);
		}
	}
	if (killed)
		op_warn("the daemon was killed while sampling, or was still at work when this was "
			"copied; up to 2 seconds of samples before that are missing");
	if (!selection->spec.lists[PP_TAG_DOMAIN].count)
		warn_of_unprofiled(selection);
}
