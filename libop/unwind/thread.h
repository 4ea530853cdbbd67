/* All that the unwinder is told of a thread at one moment.  Callers embed it in what they need. */
#pragma once

#include "libop/unwind/paths.h"
#include "libop/unwind/rule.h"

/* Where some code lies. */
struct op_code_place {
	uint64_t serial, offset; /* equal ones mean the same code, whatever its address */
	bool generated; /* at run time, so that it may do without calls */
	void *owner; /* for `rule` */
	uint64_t start, size; /* optional: the addresses around it that lie in the same way */
};

struct op_thread {
	struct op_text text; /* but for its credit */
	/* Reads a word of the stack, of text.arch's size. */
	bool (*read)(struct op_thread *thread, uint64_t address, uint64_t *ret);
	/* False if there is no code at that address, which may be any word of the stack. */
	bool (*place)(struct op_thread *thread, uint64_t address, struct op_code_place *ret);
	/* What the code's own table says at a place, which with `returns` is the end of a call. */
	bool (*rule)(struct op_thread *thread, uint64_t address, const struct op_code_place *place,
		     bool returns, struct op_rule *ret);

	/* Optional, and saves calls: a part of a 64-bit stack. */
	struct op_stack_copy {
		const uint64_t *words;
		uint64_t start, count;
	} copy;
	struct op_code_place placed; /* the unwinder's: what `place` last gave */
	uint64_t placed_at;

	uint64_t registers[OP_REGS]; /* by DWARF's numbers */
	uint64_t known; /* a bit for each */
	uint32_t edition; /* when this changes, generated code is read again if it is still there */
	/* In the lower half and in the upper.  Return addresses are signed above them; 0 means 48.
	 */
	uint8_t address_bits[2];
	uint64_t layout; /* if hasty: not 0, and equal ones have the same code at each address */
	bool moved; /* it ran on before its stack was read, so no rule is taken on trust */
	bool hasty; /* between two functions that have tables, the call is not looked for */
	unsigned effort; /* instructions that may be decoded for a stack, on average */
};

static inline void op_thread_set(struct op_thread *thread, unsigned reg, uint64_t value)
{
	thread->registers[reg] = value;
	thread->known |= UINT64_C(1) << reg;
}

/* Sets `placed`.  A caller mostly lies in the same file as its callee. */
static inline bool op_thread_place(struct op_thread *thread, uint64_t address)
{
	if (address - thread->placed.start < thread->placed.size)
		thread->placed.offset += address - thread->placed_at;
	else if (!thread->place(thread, address, &thread->placed))
		return false;
	thread->placed_at = address;
	return true;
}

/* False unless the copy has that very word. */
static inline bool op_stack_copy_read(const struct op_stack_copy *copy, uint64_t address,
				      uint64_t *ret)
{
	uint64_t distance = address - copy->start;
	uint64_t word = distance >> 3 | distance << 61; /* far too large unless it is aligned */

	if (word >= copy->count)
		return false;
	*ret = copy->words[word];
	return true;
}

static inline bool op_thread_read(struct op_thread *thread, uint64_t address, uint64_t *ret)
{
	return op_stack_copy_read(&thread->copy, address, ret) ||
	       thread->read(thread, address, ret);
}

static inline uint64_t op_thread_unsigned(const struct op_thread *thread, uint64_t address)
{
	if (!thread->text.arch->links)
		return address;

	bool upper = address >> 55 & 1;
	unsigned bits = OP_MIN(thread->address_bits[upper] ?: 48, 55);

	return upper ? address | UINT64_MAX << bits : address & ~(UINT64_MAX << bits);
}

static inline bool op_thread_knows(const struct op_thread *thread, unsigned reg)
{
	return thread->known >> reg & 1;
}
