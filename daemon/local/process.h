/* The machine's processes and what they have mapped, kept up to date by the kernel's news. */
#pragma once

#include "daemon/host/file.h"
#include "libop/unwind/unwind.h"

struct opd_mapping {
	uint64_t start, end;
	uint64_t file_offset; /* for anonymous memory: how far into its region this starts */
	struct opd_mapped_file *file; /* NULL for anonymous memory */
	const char *kind; /* of anonymous memory */
	uint64_t region_size;
	struct opd_image *image; /* once it has samples */
};

struct opd_process {
	uint32_t pid;
	char name[OPD_TASK_NAME_SIZE]; /* what it was started as */
	OP_VECTOR(struct opd_mapping) mappings; /* executable ones, by address */
	uint64_t layout; /* for the unwinder; 0 after each change of those */
	size_t last_found[2]; /* a stack goes back and forth between a program and its library */
	struct opd_mapped_file *program;
	struct opd_image *task; /* stands for the program where there is none */
	OP_VECTOR(struct opd_image *) regions; /* its anonymous images */
	struct opd_jit *jit;
	uint64_t stack_hole; /* where a copy of a stack last fell short */
	bool exited, gone;
};

struct opd_thread {
	uint32_t tid, pid;
	char name[OPD_TASK_NAME_SIZE];
	uint64_t born_ns, ended_ns; /* 0 unless the news told of it */
};

/* All zeros but for `files` is an empty one. */
struct opd_processes {
	struct opd_files files;
	struct op_intmap by_pid, threads;
	struct opd_process *last_found;
	struct opd_vdso *vdsos[2]; /* of 32-bit programs, and of the others */
	struct op_unwinder unwinder;
	uint64_t time_ns; /* of the sample or the news in hand; 0 in a scan */
	bool reads_jit_maps; /* set whenever a sample is named from one */
};

void opd_processes_deinit(struct opd_processes *all);

/* Finds the process, or adds one that has nothing mapped. */
OP_NONNULL struct opd_process *opd_process_find(struct opd_processes *all, uint32_t pid);
void opd_process_fork(struct opd_processes *all, uint32_t parent_pid, uint32_t pid);
/* Forgets its mappings and its program. */
void opd_process_exec(struct opd_process *process, const char *name);
void opd_process_forget(struct opd_processes *all, uint32_t pid);
/*
 * The first file that a process maps is its program.  `before` is the mapping of a file that ends
 * where this one starts, if that is known.
 */
void opd_process_map(struct opd_processes *all, const struct opd_mapped *mapped,
		     const struct opd_mapped *before);

/* Finds or adds a living thread, and gives it this name. */
OP_NONNULL struct opd_thread *opd_thread_name(struct opd_processes *all, uint32_t pid, uint32_t tid,
					      const char *name);

/* Reads from /proc what one process has mapped now, and its threads. */
void opd_process_scan(struct opd_processes *all, uint32_t pid);
/* The same for each process or, with `only_known`, for those that are known and their children. */
void opd_processes_scan(struct opd_processes *all, bool only_known);
/* Names generated code, and forgets processes that had ended by the previous call. */
void opd_processes_sweep(struct opd_processes *all);

struct opd_mapping *opd_process_mapping_slowly(struct opd_process *process, uint64_t address);

/* The mapping that holds `address`, or NULL. */
static inline struct opd_mapping *opd_process_mapping(struct opd_process *process, uint64_t address)
{
	struct opd_mapping *mappings = process->mappings.items;

	for (size_t turn = 0; turn < OP_COUNT(process->last_found); turn++) {
		size_t i = process->last_found[turn];

		if (i < process->mappings.count && address >= mappings[i].start &&
		    address < mappings[i].end)
			return &mappings[i];
	}
	return opd_process_mapping_slowly(process, address);
}

void opd_process_place_slowly(struct opd_processes *all, struct opd_process *process,
			      struct opd_mapping *mapping, uint64_t address, uint32_t flags,
			      struct opd_frame *frame);

/* Fills in a frame.  With no mapping it uses the unknown image. */
static inline void opd_process_place(struct opd_processes *all, struct opd_process *process,
				     struct opd_mapping *mapping, uint64_t address, uint32_t flags,
				     struct opd_frame *frame)
{
	if (mapping && mapping->file && mapping->image)
		*frame = (struct opd_frame){ mapping->image,
					     address - mapping->start + mapping->file_offset,
					     flags };
	else
		opd_process_place_slowly(all, process, mapping, address, flags, frame);
}

/* Its code and its unwinding rules, or NULL for generated code. */
struct op_tables *opd_mapping_tables(struct opd_processes *all, const struct opd_mapping *mapping);
/* Reads its memory as it is now.  Returns how many bytes it got. */
size_t opd_process_read(struct opd_processes *all, const struct opd_process *process,
			uint64_t address, void *bytes, size_t size);
/* Fills in who a sample is of: the numbers, the names and the program. */
void opd_process_identify(struct opd_processes *all, struct opd_process *process, uint32_t tid,
			  struct opd_sample *sample);
