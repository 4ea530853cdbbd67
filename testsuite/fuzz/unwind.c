/*
 * Whatever code, rules and stack a guest has, its stack is unwound with a bounded effort, into
 * frames that are all in its code and, unless a register may hold them, all on its stack.
 */
#include "libop/unwind/unwind.h"

#include "libop/unwind/linux.h"
#include "testsuite/fuzz/fuzz.h"

#define CODE 0x400000
#define STACK 0x7000
#define STACK_WORDS 32
#define LIMIT 24

enum { NARROW = 1, MOVED = 2, GENERATED = 4, TABLES = 8, ARM64 = 16 };

/* Then the code.  Stack words are short, so that changes often hit the code or the stack. */
struct head {
	uint8_t options, pc, fp;
	uint8_t stack[STACK_WORDS][2];
};

struct guest {
	struct op_thread thread;
	struct head head;
	const uint8_t *code;
	size_t size;
};

bool fuzz_seed(unsigned index, struct op_buffer *input)
{
	static const char code[] =
		"\x31\xed\xe8\x01\x00\x00\x00\xf4" /* a root */
		"\x55\x48\x89\xe5\x48\x83\xec\x10\xe8\x04\x00\x00\x00\xc9\xc3\x90\x90"
		"\x53\xff\xd0\x75\x03\xff\x24\xc2\xeb\xf7\x5b\xc3"
		"\x48\x89\xe0\x48\x83\xe4\xc0\x50\x62\xf3\x6d\x22\x3e\x0f\x04\x5c\xc3"
		"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
	static const uint32_t arm64[] = {
		0xd280001d, 0x94000002, 0xd4200000, /* a root */
		0xa9be7bfd, 0x910003fd, 0x94000003, 0xa8c27bfd, 0xd65f0bff, /* a record */
		0xd280040c, 0xcb2c63ff, 0xb4000040, 0xd61f0020, 0x8b2c63ff, 0xd65f03c0, /* a leaf */
		0xd2801168, 0xd4000001, 0xa90f57fe, 0xd5184035, 0xd69f03e0, /* signals, exceptions
									     */
	};
	struct head head = {
		index, 28, 4 * 8, { [1] = { 1, 21 }, [4] = { 2, 0 }, [5] = { 1, 7 } }
	};

	if (index & ARM64)
		head = (struct head){ index, 40, 0, { [0] = { 1, 24 }, [5] = { 1, 8 } } };
	op_buffer_add(input, &head, sizeof(head));
	op_buffer_add(input, index & ARM64 ? (const void *)arm64 : code,
		      index & ARM64 ? sizeof(arm64) : sizeof(code) - 1);
	return index < 2 * ARM64;
}

static bool read_stack(struct op_thread *thread, uint64_t address, uint64_t *ret)
{
	static const uint64_t bases[] = { 0, CODE, STACK, UINT64_MAX - 128 };
	uint64_t index = (address - STACK) / thread->text.arch->word;

	if (index >= STACK_WORDS)
		return false;

	const uint8_t *word = ((struct guest *)thread)->head.stack[index];

	*ret = bases[word[0] % OP_COUNT(bases)] + word[1];
	return true;
}

static bool place(struct op_thread *thread, uint64_t address, struct op_code_place *ret)
{
	const struct guest *guest = (const void *)thread;

	*ret = (struct op_code_place){ 1, address - CODE,
				       .generated = guest->head.options & GENERATED };
	return ret->offset < guest->size;
}

static size_t read_code(struct op_text *text, uint64_t address, void *to, size_t size)
{
	const struct guest *guest = (const void *)text;

	if (address - CODE >= guest->size)
		return 0;
	size = OP_MIN(size, guest->size - (address - CODE));
	memcpy(to, guest->code + (address - CODE), size);
	return size;
}

static bool find_rule(struct op_thread *thread, uint64_t address, const struct op_code_place *at,
		      bool returns, struct op_rule *ret)
{
	const struct guest *guest = (const void *)thread;
	const struct op_arch *arch = thread->text.arch;
	uint8_t bits = guest->code[at->offset];

	if (op_linux_exception_rule(&thread->text, address + returns, ret))
		return true;
	*ret = op_rule_of_call(arch,
			       (struct op_value){ (int8_t)(bits & 0xf8), 0,
						  bits & 1 ? arch->fp : arch->sp, bits == 0x90 });
	ret->kind = bits >> 1 & 3;
	return (guest->head.options & TABLES) && bits % 3;
}

static bool is_on_stack(struct guest *guest, uint64_t address)
{
	uint64_t word;

	for (uint64_t at = STACK; read_stack(&guest->thread, at, &word); at += 4) {
		if (word == address)
			return true;
	}
	return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct guest guest = {
		.thread = { { NULL, .read = read_code }, read_stack, place, find_rule }
	};
	struct op_unwinder unwinder = { 0 };
	struct op_unwind_frame frames[LIMIT];

	if (size < sizeof(guest.head))
		return 0;
	memcpy(&guest.head, data, sizeof(guest.head));
	guest.code = data + sizeof(guest.head);
	guest.size = size - sizeof(guest.head);
	guest.thread.moved = guest.head.options & MOVED;

	const struct op_arch *arch = guest.head.options & ARM64	 ? &op_arch_arm64 :
				     guest.head.options & NARROW ? &op_arch_i386 :
								   &op_arch_x86_64;
	uint64_t link = 0;

	guest.thread.text.arch = arch;
	op_thread_set(&guest.thread, arch->pc, CODE + guest.head.pc);
	op_thread_set(&guest.thread, arch->sp, STACK);
	op_thread_set(&guest.thread, arch->fp, STACK + guest.head.fp);
	if (arch->links && read_stack(&guest.thread, STACK, &link))
		op_thread_set(&guest.thread, arch->spare, link);

	unsigned depth = op_unwind(&unwinder, &guest.thread, frames, LIMIT);

	fuzz_require(depth >= 1 && depth <= LIMIT && guest.thread.text.credit > -1000);
	for (unsigned i = 1; i < depth; i++)
		fuzz_require(frames[i].address - CODE <= guest.size &&
			     (arch->links || is_on_stack(&guest, frames[i].address)));
	op_unwinder_deinit(&unwinder);
	return 0;
}
