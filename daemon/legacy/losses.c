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

struct opd_legacy_stats opd_legacy_stats_read(const char *directory)
{
	op_auto(dir) DIR *dir = opendir(directory);
	struct opd_legacy_stats stats = {
		.overflowed = figure(directory, "event_lost_overflow"),
		.unplaced = figure(directory, "sample_lost_no_mm") +
			    figure(directory, "sample_lost_no_mapping"),
	};

	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		if (!op_after(entry->d_name, "cpu"))
			continue;

		op_auto(free) char *cpu = op_format("%s/%s", directory, entry->d_name);

		stats.received += figure(cpu, "sample_received");
		stats.overflowed += figure(cpu, "sample_lost_overflow");
		stats.unplaced += figure(cpu, "sample_invalid_eip");
	}
	return stats;
}

/* Gives a cause as many of the missing samples as its bound allows, and returns that number. */
static uint64_t blame(uint64_t *counted, uint64_t bound, uint64_t missing)
{
	uint64_t more = OP_MIN(missing, bound - OP_MIN(bound, *counted));

	*counted += more;
	return more;
}

/*
 * The driver's figures for its losses count words and return addresses as well as samples, so they
 * are only bounds.  How many samples are missing follows from how many it received.
 */
void opd_legacy_losses_account(struct opd_legacy_losses *losses, struct opd_legacy_stats stats,
			       struct opd_domain *domain)
{
	uint64_t known = losses->seen + losses->unplaced + losses->overflowed;
	uint64_t missing = stats.received - OP_MIN(stats.received, known);
	uint64_t unplaced = blame(&losses->unplaced, stats.unplaced, missing);

	opd_domain_lose(domain, OP_LOSS_UNPLACED, unplaced);
	opd_domain_lose(domain, OP_LOSS_OVERFLOW,
			blame(&losses->overflowed, stats.overflowed, missing - unplaced));
}
