/* Writes below samples/current, keeps clear of a full disk, and knows what is not yet durable. */
#pragma once

#include "libop/session/samplefile.h"
#include "libutil/map.h"

struct opd_disk {
	int current;
	int64_t room; /* bytes that may be written before the reserve is reached */
	bool promised; /* the session holds data that must survive a power cut */
	struct op_keymap
		unsynced; /* paths; not kept up past a number that is quicker to sync whole */
};

/* A directory of the session: the top one (""), or a guest's. */
struct opd_folder {
	struct opd_disk *disk;
	int fd;
	const char *name;
	uint64_t *bytes; /* grows by what is written there */
};

static inline void op_cleanup_folder(struct opd_folder *folder)
{
	op_cleanup_fd(&folder->fd);
}

void opd_disk_measure_room(struct opd_disk *disk);
struct op_error *opd_disk_sync(struct opd_disk *disk);
void opd_disk_close(struct opd_disk *disk);

/* Notes that a file in the folder changed, and took `bytes` more of the disk. */
void opd_folder_changed(const struct opd_folder *folder, const char *path, uint64_t bytes);
/* Adds `text` to a file after its first *length bytes, and then empties `text`. */
struct op_error *opd_folder_append(const struct opd_folder *folder, const char *name,
				   size_t *length, struct op_buffer *text);
/* Adds counts to a sample file, making it if need be.  They are changed. */
struct op_error *opd_folder_add_counts(const struct opd_folder *folder, const char *directory,
				       const char *leaf, const struct op_sample_header *header,
				       struct op_count *counts, size_t count);
