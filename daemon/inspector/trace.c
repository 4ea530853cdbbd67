#include "daemon/inspector/trace.h"

#include "daemon/inspector/code.h"
#include "libop/limits.h"
#include "libop/unwind/linux.h"
#include "libutil/clock.h"

#define EFFORT 4000
#define UNNAMED_LIFE_NS (4 * OP_SECOND) /* for which what was learnt of code in no image holds */
#define ENTRY_WORDS 16 /* that Xen and entry code put below what the CPU pushes */
#define SYSCALL_RETURN 2 /* %rcx */
#define END_MARGIN 512 /* that is copied past a stack's first frame */
#define MOST_WRONG_ENDS 2

struct traced {
	struct op_thread thread;
	struct opd_tracer *tracer;
	struct opd_view *view;
	uint64_t furthest; /* address of the stack that was asked for */
};

static struct traced *traced_of(struct op_thread *thread)
{
	return op_container_of(thread, struct traced, thread);
}

/* A thread that waits has no copy, and needs none. */
static bool read_stack(struct op_thread *thread, uint64_t address, uint64_t *ret)
{
	const struct opd_view *view = traced_of(thread)->view;
	size_t size = thread->text.arch->word;
	uint64_t word = 0;
	bool found = view->stack ?
			     opd_look_read_stack(view->look, view->stack, address, &word, size) :
			     opd_view_copy(view, address, &word, size) == size;

	*ret = le64toh(word);
	if (address - view->look->sp < OPD_LOOK_STACK_BYTES)
		traced_of(thread)->furthest = OP_MAX(traced_of(thread)->furthest, address);
	return found;
}

static size_t read_code(struct op_text *text, uint64_t address, void *to, size_t size)
{
	return opd_view_code(op_container_of(text, struct traced, thread.text)->view, address, to,
			     size);
}

static bool place(struct op_thread *thread, uint64_t address, struct op_code_place *ret)
{
	struct opd_view *view = traced_of(thread)->view;
	struct opd_place found;
	uint8_t byte;

	if (!opd_view_locate(view, address, &found))
		return false;
	if (found.serial) {
		*ret = (struct op_code_place){ found.serial, found.offset, .owner = found.listed };
		return true;
	}
	*ret = (struct op_code_place){ ~(view->look->root << 12 ^
					 view->look->time_ns / UNNAMED_LIFE_NS),
				       address, .generated = view->has_task };
	return opd_view_code(view, address, &byte, 1);
}

static bool is_interrupt_frame(struct op_thread *thread, uint64_t address)
{
	static const uint16_t selectors[][2] = {
		{ 0x33, 0x2b },	  { 0x23, 0x2b },     { 0x10, 0x18 },	  { 0x10, 0 },
		{ 0xe033, 0x2b }, { 0xe033, 0xe02b }, { 0xe030, 0xe02b }, { 0xe030, 0x18 },
	};
	uint64_t code, stack;

	if (!read_stack(thread, address + 8, &code) || !read_stack(thread, address + 32, &stack))
		return false;
	for (size_t i = 0; i < OP_COUNT(selectors); i++) {
		if ((uint16_t)code == selectors[i][0] && stack == selectors[i][1])
			return true;
	}
	return false;
}

/*
 * ORC is silent on the first and last instructions of an entry to the kernel, where all the time
 * that Xen spends on the entry shows.  The registers are still those of the code that was left.
 */
static bool entry_rule(struct op_thread *thread, struct op_rule *ret)
{
	unsigned sp = thread->text.arch->sp;

	if (!opd_is_kernel_address(thread->registers[sp])) {
		*ret = opd_orc_interrupt(OP_VALUE(sp, 0));
		ret->sp = ret->frame;
		ret->pc = OP_VALUE(SYSCALL_RETURN, 0);
		return true;
	}
	for (int32_t at = 0; at <= 8 * ENTRY_WORDS; at += 8) {
		*ret = opd_orc_interrupt(OP_VALUE(sp, at));
		if (is_interrupt_frame(thread, thread->registers[sp] + at))
			return true;
	}
	return false;
}

static bool find_rule(struct op_thread *thread, uint64_t address, const struct op_code_place *at,
		      bool returns, struct op_rule *ret)
{
	const struct opd_orc_format *orc = traced_of(thread)->tracer->orc;
	struct opd_view *view = traced_of(thread)->view;

	if (opd_is_kernel_address(address) &&
	    op_linux_exception_rule(&thread->text, address + returns, ret))
		return true;
	if (!orc || !opd_is_kernel_address(address)) {
		struct op_tables *tables = at->owner ? opd_listed_tables(at->owner) : NULL;

		return tables && op_tables_rule(tables, thread->text.arch, at->offset, ret);
	}
	return opd_orc_rule(view->kernel, orc, address, returns, ret) ||
	       (!returns && address == view->look->pc &&
		opd_linux_has_code(view->kernel, address) && entry_rule(thread, ret));
}

static void meet_kernel(struct opd_tracer *tracer, struct opd_view *view)
{
	op_auto(error) struct op_error *err = opd_orc_format(view->kernel, &tracer->orc);

	tracer->knows_kernel = true;
	op_unwinder_deinit(&tracer->unwinder);
	opd_answers_note(
		&view->guest->answers, OPD_ABOUT_STACKS,
		err ? op_format("its kernel's stacks are cut at interrupts and system calls: %s",
				err->message) :
		      NULL);
}

/*
 * Copying is most of what a look at a unikernel costs, so the sampler is told where whole stacks
 * have ended.  If one is then cut for want of more, all is taken back.
 */
static void learn_end(const struct traced *traced, bool whole)
{
	struct opd_tracer *tracer = traced->tracer;
	const struct opd_look *look = traced->view->look;
	uint64_t root = traced->thread.registers[traced->thread.text.arch->sp];
	uint64_t end = root + END_MARGIN, copy_end = look->sp + look->stack_bytes;
	struct opd_probe probe = { 0 };

	if (!whole && look->flags & OPD_LOOK_KNOWN_END && traced->furthest + 8 > copy_end) {
		tracer->wrong_ends += tracer->end_count > 0;
		tracer->end_count = 0;
	} else if (!whole || root < look->sp || end + END_MARGIN >= copy_end ||
		   tracer->wrong_ends >= MOST_WRONG_ENDS || tracer->end_count == OPD_PROBE_STACKS) {
		return;
	} else {
		for (unsigned i = 0; i < tracer->end_count; i++) {
			if (tracer->stack_ends[i] - look->sp <= end + END_MARGIN - look->sp)
				return;
		}
		tracer->stack_ends[tracer->end_count++] = end;
	}
	memcpy(probe.stack_ends, tracer->stack_ends, tracer->end_count * sizeof(end));
	opd_message_add(&traced->view->guest->answers.out, OPD_INSPECT_PROBE, &probe,
			sizeof(probe));
}

static unsigned unwind(struct opd_tracer *tracer, struct opd_view *view,
		       struct op_unwind_frame *frames, unsigned limit)
{
	const struct opd_look *look = view->look;
	const struct op_arch *arch = opd_code_arch(look);
	struct traced traced = {
		.thread = { { arch, .read = read_code },
			    read_stack,
			    place,
			    find_rule,
			    .moved = look->flags & OPD_LOOK_MOVED,
			    .effort = EFFORT },
		.tracer = tracer,
		.view = view,
	};

	if (!arch) {
		*frames = (struct op_unwind_frame){ .address = look->pc, .cut = true };
		return 1;
	}
	if (view->kernel && !tracer->knows_kernel)
		meet_kernel(tracer, view);
	for (unsigned i = 0; i < OP_MIN(arch->pc, OPD_LOOK_REGISTERS); i++)
		op_thread_set(&traced.thread, i, look->registers[i]);
	op_thread_set(&traced.thread, arch->sp, look->sp);
	op_thread_set(&traced.thread, arch->pc, look->pc);
	if (arch->links) {
		op_thread_set(&traced.thread, OP_REG_OTHER_PC, look->other_pc);
		op_thread_set(&traced.thread, OP_REG_OTHER_SP,
			      opd_is_kernel_address(look->other_pc) ? look->sp : look->other_sp);
		traced.thread.address_bits[0] = opd_paging_address_bits(&view->paging, 0);
		traced.thread.address_bits[1] = opd_paging_address_bits(&view->paging, UINT64_MAX);
	}

	unsigned count = op_unwind(&tracer->unwinder, &traced.thread, frames, limit);

	if (!view->kernel && !opd_look_may_have_process(look) && !traced.thread.moved)
		learn_end(&traced, !frames[count - 1].cut);
	return count;
}

unsigned opd_trace(struct opd_tracer *tracer, struct opd_view *view, struct opd_place leaf,
		   unsigned limit, struct opd_wire_frame *frames, enum op_xen_entry *entry)
{
	struct op_unwind_frame found[OP_MAX_DEPTH];
	unsigned count = limit > 1 ? unwind(tracer, view, found, limit) : 0, depth = 0;
	struct opd_place at = leaf;

	frames[0] = (struct opd_wire_frame){ leaf.image, 0, leaf.offset };
	for (const struct op_unwind_frame *frame = found; frame < found + count; frame++) {
		/* The guest may have unmapped it just now. */
		if (depth && !opd_view_place(view, frame->address - frame->returns, &at)) {
			frames[depth - 1].flags |= OPD_FRAME_CUT;
			break;
		}
		frames[depth++] = (struct opd_wire_frame){ at.image,
							   (frame->returns ? OPD_FRAME_RETURN : 0) |
								   (frame->cut ? OPD_FRAME_CUT : 0),
							   at.offset + frame->returns };
	}
	*entry = opd_code_entry(view, depth > 1 && !found[0].cut ? found[1].address : 0);
	return depth ?: 1;
}

void opd_tracer_deinit(struct opd_tracer *tracer)
{
	op_unwinder_deinit(&tracer->unwinder);
	tracer->orc = NULL;
	tracer->knows_kernel = false;
}
