#include "libop/unwind/linux.h"

#include <elf.h>

#define MOST_ARGUMENTS 4096
#define ENTRY_INSTRUCTIONS 400 /* from a vector to the return from its exception */
#define MOST_AUXILIARY 16 /* entries before the page size */

#define CODE(bytes) bytes, sizeof(bytes) - 1

/* DWARF's first `count` registers are sampled, in the order of the list if there is one. */
static const struct sampling {
	const struct op_arch *kernel, *program;
	uint64_t mask;
	uint8_t count;
	const uint8_t *numbers;
} samplings[] = {
	{ &op_arch_x86_64, &op_arch_x86_64, 0xff01ff, 17,
	  (const uint8_t[]){ 0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15 } },
	{ &op_arch_x86_64, &op_arch_i386, 0xff01ff, 9,
	  (const uint8_t[]){ 0, 3, 1, 2, 6, 7, 5, 4, 8 } },
	{ &op_arch_arm64, &op_arch_arm64, 0x1ffffffff, 33, NULL },
};

uint64_t op_linux_perf_registers(const struct op_arch *kernel)
{
	for (size_t i = 0; i < OP_COUNT(samplings); i++) {
		if (samplings[i].kernel == kernel)
			return samplings[i].mask;
	}
	return 0;
}

void op_linux_take_registers(struct op_thread *thread, const struct op_arch *kernel,
			     const uint64_t *sampled)
{
	for (const struct sampling *it = samplings; it < samplings + OP_COUNT(samplings); it++) {
		if (it->kernel != kernel || it->program != thread->text.arch)
			continue;
		for (unsigned i = 0; i < it->count; i++)
			thread->registers[it->numbers ? it->numbers[i] : i] = sampled[i];
		thread->known |= (UINT64_C(1) << it->count) - 1;
	}
}

/* Each loads the number of sigreturn and makes that call.  Offsets are from the stack pointer. */
static const struct {
	const struct op_arch *arch;
	const char *code;
	size_t size;
	int32_t sp, pc, fp, spare;
} trampolines[] = {
	{ &op_arch_x86_64, CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), 160, 168, 120, 128 },
	{ &op_arch_x86_64, CODE("\xb8\x0f\x00\x00\x00\x0f\x05"), 160, 168, 120, 128 },
	{ &op_arch_i386, CODE("\x58\xb8\x77\x00\x00\x00\xcd\x80"), 32, 60, 28, 36 },
	{ &op_arch_i386, CODE("\xb8\xad\x00\x00\x00\xcd\x80"), 188, 216, 184, 192 },
	{ &op_arch_arm64, CODE("\x68\x11\x80\xd2\x01\x00\x00\xd4"), 560, 568, 544, 552 },
};

bool op_linux_signal_rule(struct op_text *text, uint64_t address, struct op_rule *ret)
{
	uint8_t code[16];
	size_t size = text->read(text, address, code, sizeof(code));

	for (__auto_type it = trampolines; it < trampolines + OP_COUNT(trampolines); it++) {
		if (it->arch != text->arch || it->size > size ||
		    memcmp(code, it->code, it->size) != 0)
			continue;
		*ret = (struct op_rule){ OP_VALUE(it->arch->sp, 0),
					 OP_VALUE_AT(OP_REG_FRAME, it->sp),
					 OP_VALUE_AT(OP_REG_FRAME, it->pc),
					 OP_VALUE_AT(OP_REG_FRAME, it->fp),
					 OP_VALUE_AT(OP_REG_FRAME, it->spare),
					 .kind = OP_RULE_SIGNAL };
		return true;
	}
	return false;
}

/* The last four of the registers that arm64's entry code saves, at the stack pointer. */
enum { SAVED_FP, SAVED_LINK, SAVED_SP, SAVED_PC, SAVED_WORDS };
#define SAVED_FIRST 232
#define SAVED_RECORD 304 /* where the frame pointer points, in a Linux that moves `sp` away */

/* If the next instruction saves one of those words, its value comes from a register instead. */
static void note_store(const struct op_paths *paths, struct op_value values[SAVED_WORDS])
{
	const struct op_instruction *step = &paths->next;
	const uint8_t stored[] = { step->reg, step->second };

	for (size_t i = 0; i < OP_COUNT(stored); i++) {
		uint64_t word = (step->offset - SAVED_FIRST) / 8 + i;
		struct op_term term = paths->path.registers[stored[i]];

		if (word >= SAVED_WORDS || !values[word].load)
			continue;
		if (term.symbol < OP_SYMBOL_ZERO)
			values[word] = OP_VALUE(term.symbol, term.offset);
		else
			values[word] = OP_VALUE(word == SAVED_PC ? OP_REG_OTHER_PC :
						word == SAVED_SP ? OP_REG_OTHER_SP :
								   OP_REG_NONE,
						0);
	}
}

static bool find_resumption(struct op_paths *paths, struct op_rule *ret)
{
	const struct op_arch *arch = paths->text->arch;
	const struct op_instruction *step = &paths->next;
	struct op_value frame = OP_VALUE(arch->sp, 0), values[SAVED_WORDS];

	for (int i = 0; i < SAVED_WORDS; i++)
		values[i] = OP_VALUE_AT(OP_REG_FRAME, SAVED_FIRST + 8 * i);
	while (op_paths_next(paths) && step->flow != OP_FLOW_RETURN) {
		struct op_term sp = paths->path.registers[arch->sp];

		if (step->move == OP_MOVE_STORE && step->base == arch->sp)
			note_store(paths, values);
		if (step->kind != OP_CODE_RESUME)
			continue;
		if (sp.symbol < OP_SYMBOL_ZERO && sp.symbol != arch->sp)
			frame = OP_VALUE(arch->fp, -SAVED_RECORD);
		*ret = (struct op_rule){ frame,
					 values[SAVED_SP],
					 values[SAVED_PC],
					 values[SAVED_FP],
					 values[SAVED_LINK],
					 .kind = OP_RULE_INTERRUPT };
		/* All has been restored and popped. */
		if (step->flow == OP_FLOW_STOP &&
		    op_term_equal(sp, (struct op_term){ arch->sp, 0 }))
			*ret = (struct op_rule){ frame,
						 OP_VALUE(OP_REG_OTHER_SP, 0),
						 OP_VALUE(OP_REG_OTHER_PC, 0),
						 OP_VALUE(arch->fp, 0),
						 OP_VALUE(arch->spare, 0),
						 .kind = OP_RULE_INTERRUPT };
		return true;
	}
	return false;
}

bool op_linux_exception_rule(struct op_text *text, uint64_t address, struct op_rule *ret)
{
	if (text->arch != &op_arch_arm64)
		return false;

	op_auto(paths) struct op_paths paths;
	int64_t credit = text->credit;

	/* The answer is kept, so it must not depend on what can be afforded just now. */
	text->credit = ENTRY_INSTRUCTIONS;
	op_paths_init(&paths, text, address);

	bool found = find_resumption(&paths, ret);

	text->credit += credit - ENTRY_INSTRUCTIONS;
	return found;
}

/* Their count; the arguments and the environment, each ending with a null; the auxiliary vector. */
bool op_linux_is_first_stack(struct op_thread *thread, uint64_t address)
{
	uint64_t word = thread->text.arch->word, count, value, size;

	if (!thread->read(thread, address, &count) || !count || count > MOST_ARGUMENTS ||
	    !thread->read(thread, address + word, &value) || value <= address ||
	    !thread->read(thread, address + (count + 1) * word, &value) || value)
		return false;
	address += (count + 2) * word;
	for (count = 0;
	     count < MOST_ARGUMENTS && thread->read(thread, address, &value) && value > address;
	     count++)
		address += word;
	/* unsetenv() leaves more nulls. */
	for (count = 0; count < 2 * MOST_AUXILIARY; count++, address += word) {
		if (thread->read(thread, address, &value) && value == AT_PAGESZ &&
		    thread->read(thread, address + word, &size))
			return size >= 4096 && !(size & (size - 1));
	}
	return false;
}
