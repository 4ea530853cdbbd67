/* The directory that holds daemonrc: /root/.oprofile, or $OPROFILE_SETUP_DIR. */
#pragma once

#include "libop/setup/setup.h"

struct saved {
	const char *path;
	int dir; /* -1 if there is none */
	int lock;
};

enum saved_use {
	SAVED_READ,
	SAVED_IN_TURN, /* waits for other commands, if there is a directory to wait in */
	SAVED_WRITE, /* makes it if need be, and waits */
};

struct op_error *saved_open(enum saved_use use, struct saved *ret);
void saved_close(struct saved *saved);
#define op_cleanup_saved saved_close

/* Applies daemonrc, if there is one, to a newly initialised setup. */
struct op_error *saved_load(const struct saved *saved, struct op_setup *setup);
struct op_error *saved_store(const struct saved *saved, const struct op_setup *setup);
