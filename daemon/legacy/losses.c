#include "daemon/legacy/losses.h"

#include "libutil/file.h"
#include "libutil/text.h"

/* 0 if the file is missing, as some are on older kernels. */
static uint64_t figure(const char *directory, const char *name)
{
	op_auto(free) char *path = op_format("%s/%s", directory, name);
	op_auto(free) char *text = op_read_value(path);

	return text ? strtoull(text, NULL, 10) : 0;
}

static void raise_to(uint64_t *counted, uint64_t total, struct opd_domain *domain,
		     enum op_loss cause)
{
	if (total <= *counted)
		return;
	opd_domain_lose(domain, cause, total - *counted);
	*counted = total;
}

void opd_legacy_losses_account(struct opd_legacy_losses *losses, const char *stats,
			       struct opd_domain *domain)
{
	op_auto(dir) DIR *dir = opendir(stats);
	uint64_t received = 0;
	uint64_t unplaced =
		figure(stats, "sample_lost_no_mm") + figure(stats, "sample_lost_no_mapping");
	uint64_t overflowed = figure(stats, "event_lost_overflow");

	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		if (!op_after(entry->d_name, "cpu"))
			continue;

		op_auto(free) char *cpu = op_format("%s/%s", stats, entry->d_name);

		received += figure(cpu, "sample_received");
		overflowed += figure(cpu, "sample_lost_overflow");
		unplaced += figure(cpu, "sample_invalid_eip");
	}

	/*
	 * Those figures count words and return addresses as well as samples, so they only set
	 * bounds: how many samples are missing follows from how many were received.
	 */
	uint64_t missing = received - OP_MIN(received, losses->seen);

	unplaced = OP_MIN(unplaced, missing);
	raise_to(&losses->unplaced, unplaced, domain, OP_LOSS_UNPLACED);
	raise_to(&losses->overflowed, OP_MIN(overflowed, missing - unplaced), domain,
		 OP_LOSS_OVERFLOW);
}
