#include "daemon/local/process.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>

#include "daemon/host/vdso.h"
#include "daemon/local/jit.h"
#include "libutil/clock.h"
#include "libutil/sort.h"
#include "libutil/text.h"

#define LONGEST_COMM 15
/* Samples can follow the news of a thread's end. */
#define AFTERLIFE_NS OP_SECOND

static const char vdso_kind[] = "[vdso]";

static struct opd_mapped_file *hold(struct opd_mapped_file *file)
{
	if (file)
		file->references++;
	return file;
}

static void release(struct opd_mapped_file *file)
{
	if (file)
		file->references--;
}

static void rename_process(struct opd_process *process, const char *name)
{
	snprintf(process->name, sizeof(process->name), "%s", name);
	opd_image_put(op_take(process->task));
}

void opd_process_exec(struct opd_process *process, const char *name)
{
	opd_jit_end(op_take(process->jit));
	op_vector_each(mapping, &process->mappings)
		release(mapping->file);
	op_vector_each(region, &process->regions)
		opd_image_put(*region);
	op_vector_deinit(&process->mappings);
	process->layout = 0;
	op_vector_deinit(&process->regions);
	release(op_take(process->program));
	rename_process(process, name);
	process->exited = process->gone = false;
}

static void destroy_process(struct opd_process *process)
{
	opd_process_exec(process, "");
	free(process);
}

void opd_process_forget(struct opd_processes *all, uint32_t pid)
{
	struct opd_process *process = op_intmap_pointer(&all->by_pid, pid);

	if (!process)
		return;
	op_intmap_remove(&all->by_pid, pid);
	destroy_process(process);
	all->last_found = NULL;
}

void opd_processes_deinit(struct opd_processes *all)
{
	op_intmap_each(slot, &all->by_pid)
		destroy_process(slot->pointer);
	op_intmap_each(slot, &all->threads)
		free(slot->pointer);
	op_intmap_deinit(&all->by_pid);
	op_intmap_deinit(&all->threads);
	op_unwinder_deinit(&all->unwinder);
	opd_files_deinit(&all->files);
	for (size_t i = 0; i < OP_COUNT(all->vdsos); i++)
		opd_vdso_destroy(op_take(all->vdsos[i]));
	all->last_found = NULL;
}

struct opd_process *opd_process_find(struct opd_processes *all, uint32_t pid)
{
	if (all->last_found && all->last_found->pid == pid)
		return all->last_found;

	struct op_intmap_slot *slot = op_intmap_insert(&all->by_pid, pid);

	/* Nothing is known of a new one, so the next sweep asks whether it lives. */
	if (!slot->pointer)
		slot->pointer = op_memdup(&(struct opd_process){ .pid = pid, .exited = true },
					  sizeof(struct opd_process));
	return all->last_found = slot->pointer;
}

void opd_process_fork(struct opd_processes *all, uint32_t parent_pid, uint32_t pid)
{
	const struct opd_process *parent = opd_process_find(all, parent_pid);
	struct opd_process *child = opd_process_find(all, pid);

	opd_process_exec(child, parent->name);
	child->jit = parent->jit ? opd_jit_fork(parent->jit, pid, all->time_ns) : NULL;
	child->program = hold(parent->program);
	op_vector_reserve(&child->mappings, parent->mappings.count);
	op_vector_each(mapping, &parent->mappings) {
		struct opd_mapping copy = *mapping;

		/* Anonymous images belong to one process. */
		if (!hold(copy.file))
			copy.image = NULL;
		op_vector_push(&child->mappings, copy);
	}
}

struct opd_thread *opd_thread_name(struct opd_processes *all, uint32_t pid, uint32_t tid,
				   const char *name)
{
	struct opd_process *process = opd_process_find(all, pid);
	struct op_intmap_slot *slot = op_intmap_insert(&all->threads, tid);
	struct opd_thread *thread = slot->pointer = slot->pointer ?: op_new(struct opd_thread);

	thread->tid = tid;
	thread->pid = pid;
	thread->ended_ns = 0;
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	/* A kernel thread is named only after its start. */
	if (pid == tid && !process->mappings.count)
		rename_process(process, name);
	return thread;
}

/* The index of the first mapping that ends after `address`. */
static size_t first_after(const struct opd_process *process, uint64_t address)
{
	return op_index_after(process->mappings.items, process->mappings.count, end, address);
}

struct opd_mapping *opd_process_mapping_slowly(struct opd_process *process, uint64_t address)
{
	size_t i = first_after(process, address);

	if (i == process->mappings.count || address < process->mappings.items[i].start)
		return NULL;
	process->last_found[1] = process->last_found[0];
	process->last_found[0] = i;
	return &process->mappings.items[i];
}

/* Puts a mapping in, in place of whatever was in its range. */
static void insert(struct opd_process *process, struct opd_mapping added)
{
	size_t first = first_after(process, added.start), last = first, count = 0;
	struct opd_mapping *old = process->mappings.items, pieces[3];

	while (last < process->mappings.count && old[last].start < added.end)
		last++;
	if (first < last && old[first].start < added.start) {
		pieces[count] = old[first];
		pieces[count].end = added.start;
		hold(pieces[count++].file);
	}
	pieces[count++] = added;
	if (first < last && old[last - 1].end > added.end) {
		pieces[count] = old[last - 1];
		pieces[count].file_offset += added.end - old[last - 1].start;
		pieces[count].start = added.end;
		hold(pieces[count++].file);
	}
	for (size_t i = first; i < last; i++)
		release(old[i].file);

	size_t after = process->mappings.count - last;

	op_vector_reserve(&process->mappings, first + count + after);
	old = process->mappings.items;
	memmove(old + first + count, old + last, after * sizeof(*old));
	memcpy(old + first, pieces, count * sizeof(*old));
	process->mappings.count = first + count + after;
	process->layout = 0;
}

/* NULL for a file. */
static const char *anonymous_kind(const char *path)
{
	static const char *const named[] = { vdso_kind, "[heap]", "[stack]", "[vsyscall]" };
	static const char *const fileless[] = { "//", "/dev/zero", "/anon_hugepage", "/SYSV" };

	for (size_t i = 0; i < OP_COUNT(named); i++) {
		if (!strcmp(path, named[i]))
			return named[i];
	}
	for (size_t i = 0; i < OP_COUNT(fileless); i++) {
		if (op_after(path, fileless[i]))
			return "anon";
	}
	return *path == '/' ? NULL : "anon";
}

static bool may_be_generated(const struct opd_mapping *mapping)
{
	return !mapping->file &&
	       (!strcmp(mapping->kind, "anon") || !strcmp(mapping->kind, "[heap]"));
}

size_t opd_process_read(struct opd_processes *all, const struct opd_process *process,
			uint64_t address, void *bytes, size_t size)
{
	return opd_memory_read(all->files.worker, process->pid, address, bytes, size);
}

/* The kernel cuts a name short, and names a program that is run by descriptor after that. */
static void set_program(struct opd_process *process, struct opd_mapped_file *file)
{
	const char *whole = op_basename(file->info.name), *name = process->name;

	process->program = hold(file);
	if ((strlen(name) == LONGEST_COMM && op_after(whole, name)) || !strcmp(name, "exe") ||
	    !name[strspn(name, "0123456789")])
		rename_process(process, whole);
}

static bool holds_copy(struct opd_processes *all, const struct opd_process *process,
		       const struct opd_mapping *mapping)
{
	char in_memory[256], in_file[sizeof(in_memory)];

	return opd_process_read(all, process, mapping->start, in_memory, sizeof(in_memory)) ==
		       sizeof(in_memory) &&
	       opd_read_aside(all->files.worker, mapping->file->fd, mapping->file_offset, in_file,
			      sizeof(in_file)) == sizeof(in_file) &&
	       !memcmp(in_memory, in_file, sizeof(in_file));
}

/*
 * Programs move their code to huge pages by mapping a copy over it.  No news tells of a library
 * that is unloaded, so there the bytes must show that it is a copy.
 */
static bool find_original(struct opd_processes *all, struct opd_process *process,
			  const struct opd_mapped *before, struct opd_mapping *mapping)
{
	const struct opd_mapping *old = opd_process_mapping(process, mapping->start);
	struct opd_mapping copy = { .start = mapping->start, .end = mapping->end };
	bool was_there = old && old->file && old->end >= copy.end;

	if (!was_there && !before)
		return false;
	copy.file = was_there ? hold(old->file) : opd_files_get(&all->files, before);
	copy.file_offset = was_there ? old->file_offset + (copy.start - old->start) :
				       before->file_offset + (copy.start - before->start);
	if (!(was_there && copy.file == process->program) && !holds_copy(all, process, &copy)) {
		release(copy.file);
		return false;
	}
	*mapping = copy;
	return true;
}

static struct opd_jit *jit_of(struct opd_processes *all, struct opd_process *process)
{
	return process->jit = process->jit ?:
				      opd_jit_create(all->files.worker, process->pid, all->time_ns);
}

/* The file, if it is one of code. */
static struct opd_mapped_file *code_file(struct opd_processes *all, struct opd_process *process,
					 const struct opd_mapped *mapped)
{
	struct opd_mapped_file *file = opd_files_get(&all->files, mapped);

	if (file->is_code)
		return file;
	/* A runtime maps its jitdump just so that profilers hear of it. */
	if (!fnmatch("jit-*.dump", op_basename(file->info.name), 0))
		opd_jit_set_dump(jit_of(all, process), fcntl(file->fd, F_DUPFD_CLOEXEC, 0));
	release(file);
	return NULL;
}

static struct opd_vdso **vdso_slot(struct opd_processes *all, uint64_t start)
{
	return &all->vdsos[start > UINT32_MAX];
}

void opd_process_map(struct opd_processes *all, const struct opd_mapped *mapped,
		     const struct opd_mapped *before)
{
	struct opd_process *process = opd_process_find(all, mapped->pid);
	const char *kind = anonymous_kind(mapped->path);
	struct opd_mapping mapping = { .start = mapped->start, .end = mapped->end };

	if (mapped->start >= mapped->end)
		return;
	if (!kind && (mapping.file = code_file(all, process, mapped))) {
		mapping.file_offset = mapped->file_offset;
		if (!process->program)
			set_program(process, mapping.file);
	} else if (kind == vdso_kind || !find_original(all, process, before, &mapping)) {
		const struct opd_mapping *old = opd_process_mapping(process, mapped->start);
		struct opd_vdso **vdso = vdso_slot(all, mapped->start);

		mapping.kind = kind ?: "anon";
		mapping.region_size = mapped->end - mapped->start;
		/* Runtimes turn parts of their code space writable and back, many times over. */
		if (old && !old->file && old->kind == mapping.kind && old->end >= mapped->end)
			return;
		if (kind == vdso_kind && !*vdso)
			*vdso = opd_vdso_create(all->files.worker, mapped);
		if (may_be_generated(&mapping))
			jit_of(all, process);
	}
	insert(process, mapping);
}

static void sweep_threads(struct opd_processes *all)
{
	op_auto(vector) OP_VECTOR(struct opd_thread *) gone = { 0 };
	uint64_t now = op_now_ns();

	op_intmap_each(slot, &all->threads) {
		struct opd_thread *thread = slot->pointer;

		if (!op_intmap_find(&all->by_pid, thread->pid) ||
		    (thread->ended_ns && thread->ended_ns + AFTERLIFE_NS < now))
			op_vector_push(&gone, thread);
	}
	op_vector_each(thread, &gone) {
		op_intmap_remove(&all->threads, (*thread)->tid);
		free(*thread);
	}
}

void opd_processes_sweep(struct opd_processes *all)
{
	op_auto(vector) OP_VECTOR(uint32_t) gone = { 0 };

	op_intmap_each(slot, &all->by_pid) {
		struct opd_process *process = slot->pointer;

		if (process->gone)
			op_vector_push(&gone, process->pid);
		else if (process->jit)
			opd_jit_retry(process->jit);
		/* Threads can outlive the first, and samples can follow the news of an exit. */
		if (process->exited && (pid_t)process->pid > 0)
			process->gone = kill(process->pid, 0) < 0 && errno == ESRCH;
	}
	op_vector_each(pid, &gone)
		opd_process_forget(all, *pid);
	sweep_threads(all);
	opd_files_sweep(&all->files);
}

/* NULL unless the mapping is a vDSO that we could read. */
static struct opd_vdso *vdso_of(struct opd_processes *all, const struct opd_mapping *mapping)
{
	return mapping->kind == vdso_kind ? *vdso_slot(all, mapping->start) : NULL;
}

static struct opd_image *anonymous_image(struct opd_processes *all, struct opd_process *process,
					 const struct opd_mapping *mapping)
{
	struct op_image_info info = {
		.role = OP_IMAGE_ANON,
		.name = mapping->kind,
		.tgid = process->pid,
		.start = mapping->start - mapping->file_offset,
		.end = mapping->start - mapping->file_offset + mapping->region_size,
	};
	struct opd_image *image = opd_domain_image(all->files.domain, &info);

	op_vector_push(&process->regions, image);
	return image;
}

void opd_process_place_slowly(struct opd_processes *all, struct opd_process *process,
			      struct opd_mapping *mapping, uint64_t address, uint32_t flags,
			      struct opd_frame *frame)
{
	if (!mapping) {
		*frame = (struct opd_frame){ opd_domain_unknown(all->files.domain, false), address,
					     flags };
		return;
	}
	if (!mapping->image)
		mapping->image = mapping->file ? opd_file_image(&all->files, mapping->file) :
						 anonymous_image(all, process, mapping);
	*frame = (struct opd_frame){ mapping->image,
				     address - mapping->start + mapping->file_offset, flags };
	if (mapping->file)
		return;

	struct opd_vdso *vdso = vdso_of(all, mapping);
	unsigned back = flags & OPD_FRAME_RETURN ? 1 : 0;

	if (vdso) {
		opd_vdso_name(vdso, frame->image, frame->offset - back);
	} else if (may_be_generated(mapping)) {
		opd_jit_hit(jit_of(all, process), frame->image, address - back, all->time_ns);
		all->reads_jit_maps |= opd_jit_has_map(process->jit);
	}
}

struct op_tables *opd_mapping_tables(struct opd_processes *all, const struct opd_mapping *mapping)
{
	struct opd_vdso *vdso = vdso_of(all, mapping);

	if (mapping->file)
		return opd_file_tables(&all->files, mapping->file);
	return vdso ? opd_vdso_tables(vdso) : NULL;
}

static struct opd_image *app_of(struct opd_processes *all, struct opd_process *process)
{
	if (process->program)
		return opd_file_image(&all->files, process->program);
	if (!process->task && *process->name) {
		/* "kworker/3:1" and its like are one kind of thread. */
		op_auto(free) char *name =
			op_format("[%.*s]", (int)strcspn(process->name, "/"), process->name);

		process->task = opd_domain_image(
			all->files.domain,
			&(struct op_image_info){ .role = OP_IMAGE_TASK, .name = name });
	}
	return process->task;
}

void opd_process_identify(struct opd_processes *all, struct opd_process *process, uint32_t tid,
			  struct opd_sample *sample)
{
	const struct opd_thread *thread = op_intmap_pointer(&all->threads, tid);

	sample->tgid = process->pid;
	sample->tid = tid;
	sample->app = app_of(all, process);
	sample->process = process->program ? process->name :
			  sample->app	   ? opd_image_info(sample->app)->name :
					     NULL;
	sample->thread = thread && thread->pid == process->pid ? thread->name : NULL;
}
