#include "daemon/local/unwind.h"

#include <linux/perf_event.h>
#include <sys/auxv.h>

#include "libop/unwind/linux.h"
#include "libop/unwind/tables.h"
#include "libutil/clock.h"

/* The event loop waits for this, so it is far less than an inspector may spend. */
#define EFFORT 150
#define GENERATED_LIFE_NS OP_SECOND /* for which what was learnt of generated code is believed */
/* Where the frames of the kernel's chain are taken to lie, past the first that the copy lacks. */
#define CHAIN_BASE (UINT64_C(1) << 56)
#define CHAIN_STEP (UINT64_C(1) << 20)

struct task {
	struct op_thread thread;
	struct opd_processes *all;
	struct opd_process *process;
	const struct opd_user_state *state;
	uint64_t sp, fp; /* as they were sampled */
};

uint64_t opd_user_registers(void)
{
	return op_linux_perf_registers(op_arch_native());
}

void opd_user_state_parse(const uint64_t *words, struct opd_user_state *state)
{
	uint64_t abi = *words++;

	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	state->word_size = abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;
	state->registers = words;
	words += __builtin_popcountll(opd_user_registers());
	state->stack_room = *words++;
	state->stack = (const uint8_t *)words;
	state->stack_size = state->stack_room ? words[state->stack_room / 8] : 0;
}

static struct task *task_of(struct op_thread *thread)
{
	return op_container_of(thread, struct task, thread);
}

static bool read_copy(const struct task *task, uint64_t address, uint64_t *ret)
{
	const struct opd_user_state *state = task->state;
	struct op_cursor copy = op_cursor_over(state->stack, state->stack_size);

	op_cursor_seek(&copy, OP_MIN(address - task->sp, UINT32_MAX));
	*ret = state->word_size == 8 ? op_cursor_u64(&copy) : op_cursor_u32(&copy);
	return !copy.failed;
}

/*
 * The kernel followed the frame pointers further than it copied.  So the two words that each of
 * those points at are known, but for the next pointer's value, which is made up.
 */
static bool read_chain(const struct task *task, uint64_t address, uint64_t *ret)
{
	const struct opd_user_state *state = task->state;
	uint64_t fp = task->fp, word;
	size_t caller = 1;

	for (; caller < state->chain_count && read_copy(task, fp + state->word_size, &word) &&
	       read_copy(task, fp, &word);
	     caller++)
		fp = word;

	uint64_t further = address < CHAIN_BASE ? 0 : (address - CHAIN_BASE) / CHAIN_STEP;
	uint64_t within = further ? address % CHAIN_STEP : address - fp;

	if (caller + further >= state->chain_count || (within && within != state->word_size))
		return false;
	*ret = within ? state->chain[caller + further] : CHAIN_BASE + (further + 1) * CHAIN_STEP;
	return true;
}

static bool read_stack(struct op_thread *thread, uint64_t address, uint64_t *ret)
{
	struct task *task = task_of(thread);

	return read_copy(task, address, ret) || read_chain(task, address, ret);
}

/*
 * The kernel's copy stops at a page that the program has never touched, such as that of a buffer.
 * Reading it maps the page of zeros there, and later copies go on.
 */
static void fill_holes(const struct task *task)
{
	size_t lacking = task->state->stack_room - task->state->stack_size;
	uint64_t hole = task->sp + task->state->stack_size;

	if (task->state->stack_room <= task->state->stack_size || task->process->stack_hole == hole)
		return;

	op_auto(free) void *bytes = op_calloc(1, lacking);

	task->process->stack_hole = hole;
	opd_process_read(task->all, task->process, hole, bytes, lacking);
}

static bool place(struct op_thread *thread, uint64_t address, struct op_code_place *ret)
{
	struct task *task = task_of(thread);
	const struct opd_mapping *mapping = opd_process_mapping(task->process, address);
	struct op_tables *tables = mapping ? opd_mapping_tables(task->all, mapping) : NULL;

	if (tables)
		*ret = (struct op_code_place){ op_tables_serial(tables),
					       address - mapping->start + mapping->file_offset,
					       false,
					       tables,
					       mapping->start,
					       mapping->end - mapping->start };
	else
		*ret = (struct op_code_place){ ~(uint64_t)task->process->pid, address,
					       .generated = true };
	return mapping;
}

static size_t read_code(struct op_text *text, uint64_t address, void *to, size_t size)
{
	struct task *task = op_container_of(text, struct task, thread.text);
	struct op_code_place at;

	if (!place(&task->thread, address, &at))
		return 0;
	return at.owner ? op_tables_code(at.owner, at.offset, to, size) :
			  opd_process_read(task->all, task->process, address, to, size);
}

static bool find_rule(struct op_thread *thread, uint64_t address OP_UNUSED,
		      const struct op_code_place *at, bool returns OP_UNUSED, struct op_rule *ret)
{
	return at->owner && op_tables_rule(at->owner, thread->text.arch, at->offset, ret);
}

static void start(struct task *task, struct opd_processes *all, struct opd_process *process,
		  const struct op_arch *arch)
{
	static uint8_t address_bits;
	static uint64_t layouts;

	task->all = all;
	task->process = process;
	task->thread.text = (struct op_text){ arch, .read = read_code };
	task->thread.read = read_stack;
	task->thread.place = place;
	task->thread.rule = find_rule;
	task->thread.edition = task->all->time_ns / GENERATED_LIFE_NS;
	/* Linux puts a program's first stack at the end of its addresses. */
	address_bits = address_bits ?: 64 - __builtin_clzll(getauxval(AT_RANDOM));
	task->thread.address_bits[0] = address_bits;
	task->thread.hasty = true;
	task->thread.layout = process->layout = process->layout ?: ++layouts;
	task->thread.effort = EFFORT;
}

static void add_frames(const struct task *task, const struct op_unwind_frame *found, unsigned count,
		       struct opd_stack *stack)
{
	for (const struct op_unwind_frame *frame = found; frame < found + count; frame++) {
		struct opd_mapping *mapping =
			opd_process_mapping(task->process, frame->address - frame->returns);

		/* A sampled address counts wherever it is; a caller must be in code. */
		if (mapping || !stack->depth)
			opd_process_place(task->all, task->process, mapping, frame->address,
					  frame->returns ? OPD_FRAME_RETURN : 0,
					  &stack->frames[stack->depth++]);
		if (frame->cut)
			opd_stack_cut(stack);
	}
}

void opd_unwind_copy(struct opd_processes *all, struct opd_process *process,
		     const struct opd_user_state *state, struct opd_stack *stack)
{
	const struct op_arch *native = op_arch_native();
	const struct op_arch *arch = native && state->word_size < native->word ? native->narrow :
										 native;
	struct task task = { .state = state };
	struct op_thread *thread = &task.thread;
	struct op_unwind_frame found[OP_MAX_DEPTH];

	if (stack->depth == stack->limit || (!arch && !state->chain_count)) {
		opd_stack_cut(stack);
		return;
	}
	if (!arch) {
		opd_unwind_chain(all, process, state->chain, state->chain_count, stack);
		return;
	}
	start(&task, all, process, arch);
	op_thread_set(thread, arch->pc, state->pc);
	op_thread_set(thread, arch->sp, state->sp);
	if (state->registers)
		op_linux_take_registers(thread, native, state->registers);
	task.sp = thread->registers[arch->sp];
	task.fp = thread->registers[arch->fp];
	if (arch->word == 8)
		thread->copy = (struct op_stack_copy){ (const void *)state->stack, task.sp,
						       state->stack_size / 8 };

	unsigned count = op_unwind(&all->unwinder, thread, found, stack->limit - stack->depth);

	add_frames(&task, found, count, stack);
	if (found[count - 1].cut)
		fill_holes(&task);
}

void opd_unwind_chain(struct opd_processes *all, struct opd_process *process,
		      const uint64_t *addresses, size_t count, struct opd_stack *stack)
{
	struct task task; /* to clear its registers would take as long as the rest */
	struct op_unwind_frame found[OP_MAX_DEPTH];

	if (stack->depth == stack->limit) {
		opd_stack_cut(stack);
		return;
	}
	/* No code is decoded here, and the tables of another architecture give no rules. */
	start(&task, all, process, op_arch_native() ?: &op_arch_x86_64);
	add_frames(&task, found,
		   op_unwind_chain(&all->unwinder, &task.thread, addresses, count, found,
				   stack->limit - stack->depth),
		   stack);
}
