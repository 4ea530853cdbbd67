/* The sessions, domains, images and samples that a specification selects. */
#pragma once

#include <stdatomic.h>

#include "libop/session/journal.h"
#include "libop/session/samplefile.h"
#include "pp/image/image.h"
#include "pp/select/spec.h"

struct pp_session {
	const char *name;
	const char *path;
	bool live; /* a daemon is recording into it */
	const struct pp_domain *host; /* the domain of its top directory */
};

/* What a guest was doing: the four applications domainN-kernel, -modules, -apps and -xen. */
enum pp_part { PP_PART_KERNEL, PP_PART_MODULES, PP_PART_APPS, PP_PART_XEN, PP_PARTS };

/* One of a domain's events.  Its name is borrowed. */
struct pp_event {
	const char *name;
	uint64_t count, unit_mask;
	double seconds; /* that a sample stands for; 0 unless it is of time or of cycles */
	bool is_time, is_wait;
	bool is_clock; /* it is what measures the domain's CPU time */
	bool has_samples; /* for a graph */
};

/* What a domain did in some time, whichever of its samples are selected.  Times are in seconds. */
struct pp_usage {
	double cpu; /* by Xen's or the kernel's account, or else by its samples and losses */
	double sampled, lost; /* the parts of that which samples and losses stand for */
	double squares; /* the sum of the squared weights of the looks, or samples, behind `sampled`
			 */
	double in_idle_task; /* of `sampled` */
	double waiting; /* for a CPU */
	double disk_requests, disk_bytes;
};

/* Equal samples of one step of time.  The numbers are those of the domain's journal. */
struct pp_sample {
	uint32_t thread, node;
	uint32_t cpu; /* OP_ALL unless it was separated */
	uint16_t event;
	uint8_t reason;
	bool arcs_only : 1, asleep : 1;
	const struct op_slice *slice; /* the first that they are from; NULL if there are no times */
	uint64_t count;
	double squares; /* as in a journal's entry, but never 0 */
};

/* The image that nodes mean by a number.  For OProfile's files the rest comes from the header. */
struct pp_numbered {
	struct pp_image *image;
	bool is_kernel;
	uint64_t anon_start;
};

/* One boot of one domain: a session's directory, a guest's below it, or a mere record. */
struct pp_domain {
	const struct pp_session *session;
	const char *directory; /* below the session: "" or "domain2.1".  NULL if it has none */
	const char *path; /* likewise */
	const struct op_record *record; /* NULL if OProfile wrote the session */
	size_t number; /* its index in the selection */
	unsigned id;
	const char *name; /* the same in all its boots, or NULL */
	struct pp_domain *guest; /* the first of those boots in the selection */
	struct pp_domain *boot; /* the first directory of this boot, which saved intervals divide */
	bool is_guest; /* of the machine that recorded the session */
	bool selected;
	bool labelled; /* shown as domainN-..., for the report covers other domains too */

	struct op_records records;
	bool images_read, symbols_read;
	struct pp_image *labels[PP_PARTS];
	OP_VECTOR(struct pp_numbered) numbered;

	/* The rest is set by pp_load().  Sample files fill a journal's threads and nodes too. */
	struct op_journal journal;
	bool damaged;
	OP_VECTOR(struct pp_event) events; /* first those of the record */
	OP_VECTOR(struct pp_sample) samples;
	struct op_slice_figures figures; /* in the selected time, like all that follows */
	struct pp_usage usage;
	struct pp_usage
		*steps; /* in a guest's first boot: the usage of all, in each step; or NULL */
	uint64_t owned, unowned; /* samples that have a process, and that have none */
	size_t sleepers; /* the threads whose samples are `asleep` */
	struct op_intmap counted_as; /* from a thread, an event and a CPU: see pp/load/journal.c */
	struct op_keymap alike;
	struct op_keymap places;
};

/* A directory of sample files, or what would be one. */
struct pp_place {
	struct pp_domain *domain;
	const char *path; /* below the domain's directory; NULL for a journal's samples */
	struct pp_image *owner; /* the application, as it was recorded */
	struct pp_image *app, *image; /* as shown: after --merge=lib and a guest's labels */
	struct pp_image *callee; /* NULL unless it holds call-graph files */
	struct pp_image *callee_label; /* the label of a guest's callee, which may not be `app` */
	enum pp_part part;
	bool dependent;
};

/* A file name that sample files share. */
struct pp_leaf {
	const char *text; /* NULL for a journal's samples */
	struct op_sample_name name; /* the leaf's fields alone */
};

/*
 * A sample file, or the samples of a journal that would be in one.  The key of an arc of a journal
 * is the callee's node.
 */
struct pp_file {
	const struct pp_place *place;
	const struct pp_leaf *leaf;
	uint32_t column; /* set by pp_classes_form() */
	struct op_sample_file data; /* with nodes only if they were asked for */
	uint64_t total; /* for OProfile's files only if they were not */
	void *mapping;
	size_t mapped_size;
	struct op_error *fault;
};

enum pp_name_list { PP_INCLUDED, PP_EXCLUDED, PP_PROCESSES, PP_THREADS, PP_NAME_LISTS };

struct pp_name_filter {
	const struct op_strings *words;
	atomic_bool *met; /* for each word */
};

struct pp_selection {
	const struct pp_options *options;
	struct pp_spec spec;
	struct pp_finder finder;
	const char *session_dir;
	OP_VECTOR(struct pp_domain *) domains; /* selected or not, by session and then by id */
	OP_VECTOR(struct pp_image *) images;
	OP_VECTOR(struct pp_file) files; /* by domain, then by path */
	struct pp_name_filter name_filters[PP_NAME_LISTS];
	struct op_keymap inner_offsets; /* see symbols.h */
	bool with_waits; /* the event WAIT is selected, though event: does not name it */
	bool has_guests; /* a domain is labelled */

	struct pp_span recording; /* of all its sessions; zeros if that is not known */
	/* Set by pp_load(): the time that is asked for, and the part of it that was recorded. */
	struct pp_span wanted, shown;
	uint64_t step_ns; /* step N starts N steps into `shown` */
	uint32_t step_count;
	uint64_t blur_ns; /* the longest slice that an end of `wanted` falls inside */

	/* For the message if nothing is selected. */
	size_t files_damaged, files_denied;
	size_t turned_away[PP_TAGS];
	bool has_pooled; /* some processes have lost their ids */

	struct op_keymap image_keys, leaves;
	struct op_intmap troubled; /* the numbers of the images that a warning has named */
	OP_VECTOR(struct op_arena) contents;
	struct op_arena arena;
};

/* Finds the sessions and their domains.  `options` must outlive the result. */
struct op_error *pp_selection_open(const struct pp_options *options, const struct op_strings *words,
				   struct pp_selection **ret);
/* The same for the words of a command that takes no difference. */
struct op_error *pp_selection_open_one(const struct pp_options *options, struct pp_selection **ret);
void pp_selection_close(struct pp_selection *selection);

OP_DEFINE_AUTO(selection, struct pp_selection, pp_selection_close)

static inline bool pp_domain_has_journal(const struct pp_domain *domain)
{
	return domain->path && domain->record && domain->record->format > 1;
}

/* A selected domain that has a directory and no journal, or NULL. */
const struct pp_domain *pp_untimed_domain(const struct pp_selection *selection);
bool pp_session_is_live(const char *path);

void pp_usage_add(struct pp_usage *sum, const struct pp_usage *more, double share);
/* The seconds of a loaded domain's CPU time that have neither samples nor losses, if notable. */
double pp_unsampled(const struct pp_domain *domain);

OP_NONNULL char *pp_file_path(const struct pp_file *file);
/* "domain 2 (web)". */
OP_NONNULL char *pp_domain_title(const struct pp_domain *domain);
/* Whether it is of a guest that was sampled by looking at it, and not by Xenoprof's interrupts. */
bool pp_record_has_looks(const struct op_record *record);
/* The record's event that a leaf names, or NULL. */
const struct op_event_info *pp_domain_event(const struct pp_domain *domain,
					    const struct op_sample_name *name);
