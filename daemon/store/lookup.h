/*
 * Has opd-symbols name the functions that were hit in this machine's files.  Any user can make a
 * program run, so the daemon itself never reads their symbols.
 */
#pragma once

#include "daemon/loop.h"
#include "daemon/store/disk.h"
#include "daemon/store/store.h"

/* Numbers are LEB128. */
enum opd_lookup_message {
	/* With a descriptor: a number for the file, its mtime, build id, variant and path; offsets.
	 */
	OPD_LOOKUP_ASK,
	OPD_LOOKUP_FORGET, /* a file's number */
	OPD_LOOKUP_SYMBOL, /* from the helper: offset, size and name */
	OPD_LOOKUP_DONE, /* from the helper: that is all for this question */
};

struct opd_lookup;

/* The helper starts with the first question. */
struct opd_lookup *opd_lookup_create(struct opd_loop *loop);
/* Safe for NULL. */
void opd_lookup_destroy(struct opd_lookup *lookup);

/* Takes the descriptor.  It is closed at once if too many are held. */
void opd_lookup_hold(struct opd_lookup *lookup, struct opd_image *image, int fd);
void opd_lookup_release(struct opd_lookup *lookup, struct opd_image *image);
/* Takes the hits of an image whose file is held.  Their symbols are added when they come. */
void opd_lookup_ask(struct opd_lookup *lookup, struct opd_image *image);
/* Runs the loop until every question is answered, or for some seconds. */
void opd_lookup_wait(struct opd_lookup *lookup);

/*
 * A session that is being saved is owed the answers to the questions that are out.  The first
 * comes before the store leaves it; the second waits for those, and writes them to its `disk`.
 */
void opd_lookup_detach(struct opd_lookup *lookup, size_t symbols_length);
struct op_error *opd_lookup_settle(struct opd_lookup *lookup, struct opd_disk *disk);
