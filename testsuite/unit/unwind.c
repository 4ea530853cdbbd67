/* The unwinder, on code that has no tables.  The code is only read, never run. */
#include "libop/unwind/unwind.h"

#include "libop/unwind/linux.h"
#include "libutil/buffer.h"
#include "testsuite/unit/unit.h"

#ifdef __x86_64__
__asm__(".pushsection .rodata; .p2align 4,0x90; text: int3; .p2align 4,0x90\n"
	"thread:  xor %ebp,%ebp; call *%rdx; in_thread: mov $60,%eax; syscall; .p2align 4,0x90\n"
	"forever: push %rbx; sub $16,%rsp; 1: call plain; in_forever: jmp 1b; .p2align 4,0x90\n"
	"plain:   push %rbx; pushed: sub $16,%rsp; call leaf; in_plain: call fatal\n"
	"after_fatal: call *%rax; in_plain_too: add $16,%rsp; pop %rbx; leaving: ret; .p2align 4,0x90\n"
	"fatal:   sub $24,%rsp; call leaf; in_fatal: .p2align 4,0x90\n"
	"leaf:    kmovd %ecx,%k2; vpcmpnequb (%rdi),%ymm18,%k1{%k2}; ret; .p2align 4,0x90\n"
	"grown:   push %rbp; mov %rsp,%rbp; sub %rax,%rsp; call leaf; in_grown: leave; ret\n"
	".p2align 4,0x90\n"
	"framed:  push %rbp; mov %rsp,%rbp; sub $16,%rsp; call leaf; in_framed: leave; ret\n"
	".p2align 4,0x90\n"
	"aligned: mov %rsp,%rax; and $-64,%rsp; push %rax; call leaf\n"
	"in_aligned: mov (%rsp),%rsi; lea (%rsi),%rsp; ret; .p2align 4,0x90\n"
	"cases:   sub $8,%rsp; in_cases: jmp *(%rdx,%rax,8); jmp in_cases; add $8,%rsp; ret\n"
	".p2align 4,0x90\n"
	"stub:    jmp *text(%rip); .p2align 4,0x90\n"
	"restorer: mov $15,%rax; syscall; .p2align 4,0x90\n"
	"finish:  mov %rbx,%rsp; ud2; .p2align 4,0x90\n"
	"unknown: ud2; .p2align 4,0x90\n"
	/* arm64 */
	"a_thread: .long 0xd280001d\n" /* mov x29, #0 */
	".long 0xd63f0140\n" /* blr x10 */
	"a_in_thread: .long 0xd2800ba8\n" /* mov x8, #93 */
	".long 0xd4000001\n" /* svc #0 */
	".long 0xd4200000\n" /* brk #0 */
	"a_forever: .long 0xa9be7bfd\n" /* stp x29, x30, [sp, #-32]! */
	".long 0x910003fd\n" /* mov x29, sp */
	".long 0xd63f0020\n" /* blr x1 */
	"a_in_forever: .long 0x17ffffff\n" /* b .-4 */
	"a_signed: .long 0xd503233f\n" /* paciasp */
	"a_entered: .long 0xa9be7bfd\n" /* stp x29, x30, [sp, #-32]! */
	".long 0x910003fd\n" /* mov x29, sp */
	".long 0xd63f0040\n" /* blr x2 */
	"a_in_signed: .long 0xa8c27bfd\n" /* ldp x29, x30, [sp], #32 */
	"a_popped: .long 0xd65f0bff\n" /* retaa */
	"a_large: .long 0xd280040c\n" /* mov x12, #32 */
	".long 0xcb2c63ff\n" /* sub sp, sp, x12 */
	".long 0xf90007fe\n" /* str x30, [sp, #8] */
	".long 0x94000005\n" /* bl .+20 */
	"a_in_large: .long 0xf94007fe\n" /* ldr x30, [sp, #8] */
	".long 0xd280040c\n" /* mov x12, #32 */
	".long 0x8b2c63ff\n" /* add sp, sp, x12 */
	".long 0xd65f03c0\n" /* ret */
	"a_leaf: .long 0xf8200041\n" /* ldadd x0, x1, [x2] */
	".long 0xd65f03c0\n" /* ret */
	"a_plt: .long 0xa9bf7bf0\n" /* stp x16, x30, [sp, #-16]! */
	".long 0xd61f0220\n" /* br x17 */
	".long 0xf9400211\n" /* ldr x17, [x16] */
	"a_stub: .long 0xd61f0220\n" /* br x17 */
	"a_restorer: .long 0xd2801168\n" /* mov x8, #139 */
	".long 0xd4000001\n" /* svc #0 */
	"a_unknown: .long 0x00000000\n" /* udf #0 */
	"a_vector: .long 0xd10543ff\n" /* sub sp, sp, #336 */
	".long 0xa90e77fc\n" /* stp x28, x29, [sp, #224] */
	".long 0xd5384115\n" /* mrs x21, sp_el0 */
	".long 0xd5384036\n" /* mrs x22, elr_el1 */
	".long 0xa90f57fe\n" /* stp x30, x21, [sp, #240] */
	".long 0xa9105ff6\n" /* stp x22, x23, [sp, #256] */
	".long 0xd63f0060\n" /* blr x3 */
	"a_in_vector: .long 0xd5184035\n" /* msr elr_el1, x21 */
	".long 0x910543ff\n" /* add sp, sp, #336 */
	"a_resuming: .long 0xd69f03e0\n" /* eret */
	"generated: sub $8,%rsp; call *%rcx; in_generated: add $8,%rsp; ret\n"
	"interpreter: jmp *%rax; .p2align 4,0x90; .skip 8,0x90; in_interpreter: leave; ret\n"
	"compiled: sub $24,%rsp; mov %rbp,16(%rsp); in_compiled: add $16,%rsp; pop %rbp; ret\n"
	".skip 8,0x90; unreadable: ud2\n"
	"text_end: .popsection");
/* clang-format off */
#define LABELS(X) X(text) X(in_thread) X(in_forever) X(plain) X(pushed) X(in_plain) X(after_fatal) \
	X(in_plain_too) X(leaving) X(in_fatal) X(leaf) X(in_grown) X(in_framed) X(in_aligned) \
	X(in_cases) X(stub) X(restorer) X(finish) X(unknown) X(generated) X(in_generated) X(text_end) \
	X(in_interpreter) X(in_compiled) X(unreadable) \
	X(a_in_thread) X(a_in_forever) X(a_entered) X(a_in_signed) X(a_popped) X(a_in_large) \
	X(a_leaf) X(a_stub) X(a_restorer) X(a_unknown) X(a_vector) X(a_in_vector) X(a_resuming)
/* clang-format on */
#define DECLARE(name) extern const char name[] __attribute__((visibility("hidden")));
LABELS(DECLARE)
#define ROW(name) { #name, name },
static const struct {
	const char *name, *address;
} labels[] = { LABELS(ROW) };

#define A(label) ((uint64_t)(label))
#define BASE UINT64_C(0x7ffc00000000)
#define AT(word) (BASE + UINT64_C(8) * (word))
#define STACK(...) (uint64_t[]){ __VA_ARGS__ }, OP_COUNT(((uint64_t[]){ __VA_ARGS__ }))
#define NO_FP UINT64_MAX
/* What lies above a call that `plain` has made. */
#define FOREVER_UP 1, 2, 3, A(in_forever), 4, 5, 6, A(in_thread)
#define TO_ROOT " in_forever in_thread"

static const uint64_t *stack;
static size_t stack_words;
static const struct op_arch *arch = &op_arch_x86_64;
static uint64_t spare;
static bool moved;
static unsigned limit = 16;

static bool read_stack(struct op_thread *thread OP_UNUSED, uint64_t address, uint64_t *ret)
{
	if ((address - BASE) / 8 >= stack_words)
		return false;
	*ret = stack[(address - BASE) / 8];
	return true;
}

static bool place(struct op_thread *thread OP_UNUSED, uint64_t address, struct op_code_place *ret)
{
	*ret = (struct op_code_place){ 1, address, .generated = address >= A(generated) };
	return address >= A(text) && address < A(text_end);
}

static size_t read_code(struct op_text *code OP_UNUSED, uint64_t address, void *to, size_t size)
{
	size_t count = 0;

	for (; count < size && address + count < A(text_end); count++)
		((char *)to)[count] =
			(char)(address + count < A(text) ? 0xcc : text[address + count - A(text)]);
	return count;
}

static bool no_table(struct op_thread *thread, uint64_t address,
		     const struct op_code_place *at OP_UNUSED, bool returns, struct op_rule *ret)
{
	return address >= A(a_vector) &&
	       op_linux_exception_rule(&thread->text, address + returns, ret);
}

/* The frames by their labels, with "..." after one that is cut. */
static const char *unwind(const char *pc, uint64_t fp, const uint64_t *words, size_t count)
{
	static struct op_buffer said;
	struct op_thread thread = {
		{ arch, .read = read_code }, read_stack, place, no_table, .moved = moved
	};
	struct op_unwinder unwinder = { 0 };
	struct op_unwind_frame frames[16];

	stack = words;
	stack_words = count;
	op_thread_set(&thread, arch->pc, A(pc));
	op_thread_set(&thread, arch->sp, BASE);
	op_thread_set(&thread, arch->spare, spare);
	op_thread_set(&thread, OP_REG_OTHER_PC, A(a_leaf));
	op_thread_set(&thread, OP_REG_OTHER_SP, BASE);
	if (fp != NO_FP)
		op_thread_set(&thread, arch->fp, fp);
	op_buffer_truncate(&said, 0);
	for (unsigned i = 0, depth = op_unwind(&unwinder, &thread, frames, limit); i < depth; i++) {
		const char *name = "?";

		for (size_t j = 0; j < OP_COUNT(labels); j++)
			name = A(labels[j].address) == frames[i].address ? labels[j].name : name;
		op_buffer_printf(&said, " %s%s", name, frames[i].cut ? " ..." : "");
	}
	op_unwinder_deinit(&unwinder);
	return said.data + 1;
}

TEST(a_function_is_unwound_at_every_point)
{
	assert_string_equal(unwind(plain, 0, STACK(A(in_forever), 4, 5, 6, A(in_thread))),
			    "plain" TO_ROOT);
	assert_string_equal(unwind(pushed, 0, STACK(3, A(in_forever), 4, 5, 6, A(in_thread))),
			    "pushed" TO_ROOT);
	assert_string_equal(unwind(leaf, 0, STACK(A(in_plain), FOREVER_UP)),
			    "leaf in_plain" TO_ROOT);
	assert_string_equal(unwind(leaving, 0, STACK(A(in_forever), 4, 5, 6, A(in_thread))),
			    "leaving" TO_ROOT);
}

TEST(a_call_that_does_not_return_leads_to_no_stale_address)
{
	assert_string_equal(unwind(leaf, 0,
				   STACK(A(in_fatal), A(in_plain), A(in_thread), 0, A(after_fatal),
					 FOREVER_UP)),
			    "leaf in_fatal after_fatal" TO_ROOT);
}

TEST(switches_stubs_and_odd_frames_are_crossed)
{
	assert_string_equal(unwind(in_cases, 0, STACK(A(in_thread), A(in_plain_too), FOREVER_UP)),
			    "in_cases in_plain_too" TO_ROOT);
	assert_string_equal(unwind(stub, 0, STACK(A(in_plain_too), FOREVER_UP)),
			    "stub in_plain_too" TO_ROOT);
	assert_string_equal(
		unwind(leaf, AT(2),
		       STACK(A(in_grown), A(in_thread), 0, A(in_plain_too), FOREVER_UP)),
		"leaf in_grown in_plain_too" TO_ROOT);
	assert_string_equal(
		unwind(leaf, 0,
		       STACK(A(in_aligned), AT(3), A(in_thread), A(in_plain_too), FOREVER_UP)),
		"leaf in_aligned in_plain_too" TO_ROOT);
}

TEST(a_frame_pointer_that_is_not_known_is_done_without)
{
	assert_string_equal(
		unwind(leaf, NO_FP, STACK(A(in_framed), 7, 8, 0, A(in_plain_too), FOREVER_UP)),
		"leaf in_framed in_plain_too" TO_ROOT);
}

TEST(a_stale_word_in_a_compiled_method_does_not_hide_the_interpreter)
{
#define METHOD \
	STACK(1, A(in_generated), AT(5), A(in_interpreter), 2, 0, A(in_plain_too), FOREVER_UP)
	assert_string_equal(unwind(in_compiled, AT(2), METHOD),
			    "in_compiled in_interpreter in_plain_too" TO_ROOT);
	assert_string_equal(unwind(in_compiled, AT(5), METHOD),
			    "in_compiled in_interpreter in_plain_too" TO_ROOT);
	assert_string_equal(unwind(unreadable, AT(2), METHOD),
			    "unreadable ... in_interpreter in_plain_too" TO_ROOT);
}

TEST(generated_code_without_a_frame_pointer_hides_no_caller)
{
	assert_string_equal(
		unwind(leaf, AT(9), STACK(A(in_generated), 0, A(in_plain_too), FOREVER_UP)),
		"leaf in_generated in_plain_too" TO_ROOT);
}

TEST(a_signal_leads_to_the_code_that_it_stopped)
{
	uint64_t words[] = { A(restorer), [21] = AT(24), A(leaf), [24] = A(in_plain), FOREVER_UP };

	assert_string_equal(unwind(leaf, 0, words, OP_COUNT(words)),
			    "leaf restorer leaf in_plain" TO_ROOT);
	assert_string_equal(unwind(leaf, 0, words, 24), "leaf restorer leaf ...");
}

TEST(coroutines_and_processes_have_roots)
{
	assert_string_equal(unwind(leaf, 0, STACK(A(in_plain), 1, 2, 3, A(finish), 0)),
			    "leaf in_plain finish");
	assert_string_equal(unwind(leaf, 0, STACK(A(in_plain), 1, 2, 3, 0)), "leaf in_plain");
	assert_string_equal(unwind(unknown, 0, STACK(1, AT(20), 0, AT(21), 0, 33, 0, 6, 4096)),
			    "unknown");
}

TEST(what_is_not_known_is_marked_and_never_made_up)
{
	assert_string_equal(unwind(leaf, 0, STACK(A(in_plain), 1, 2)), "leaf in_plain ...");
	assert_string_equal(unwind(leaf, 0, STACK(A(in_plain), 1, 2, 3, 77)), "leaf in_plain ...");
	assert_string_equal(unwind(unknown, 0, STACK(1, A(plain), A(in_forever))), "unknown ...");
	/* The frame pointer passes over a function that keeps none. */
	assert_string_equal(unwind(unknown, AT(2),
				   STACK(1, A(in_generated), AT(9), A(in_plain_too), FOREVER_UP)),
			    "unknown ... in_plain_too" TO_ROOT);
	limit = 2;
	assert_string_equal(unwind(leaf, 0, STACK(A(in_plain), FOREVER_UP)), "leaf in_plain ...");
	limit = 16;
}

TEST(on_a_stack_that_has_moved_a_call_must_lead_to_the_frame_below)
{
	moved = true;
	assert_string_equal(unwind(leaf, 0, STACK(A(in_plain), FOREVER_UP)),
			    "leaf in_plain" TO_ROOT);
	assert_string_equal(unwind(leaf, 0, STACK(A(in_forever), 4, 5, 6, 7)), "leaf ...");
	moved = false;
}

/* The frame of `a_forever`, with a stale return address in it. */
#define ARM_FOREVER 0, A(a_in_thread), A(a_in_signed), 0
#define ARM_ROOT " a_in_forever a_in_thread"
#define SIGNED(label) (A(label) | UINT64_C(0x5a) << 48)

static const char *unwind_arm64(const char *pc, uint64_t link, uint64_t fp, const uint64_t *words,
				size_t count)
{
	arch = &op_arch_arm64;
	spare = link;

	const char *said = unwind(pc, fp, words, count);

	arch = &op_arch_x86_64;
	spare = 0;
	return said;
}

TEST(arm64_returns_by_the_link_register_or_by_its_saved_copy)
{
	assert_string_equal(
		unwind_arm64(a_entered, SIGNED(a_in_forever), AT(0), STACK(ARM_FOREVER)),
		"a_entered" ARM_ROOT);
	assert_string_equal(unwind_arm64(a_popped, SIGNED(a_in_forever), AT(0), STACK(ARM_FOREVER)),
			    "a_popped" ARM_ROOT);
	assert_string_equal(unwind_arm64(a_leaf, A(a_in_signed), AT(0),
					 STACK(AT(4), SIGNED(a_in_forever), 0, 0, ARM_FOREVER)),
			    "a_leaf a_in_signed" ARM_ROOT);
	assert_string_equal(unwind_arm64(a_in_signed, A(a_in_large), AT(0),
					 STACK(AT(4), SIGNED(a_in_forever), 0, 0, ARM_FOREVER)),
			    "a_in_signed" ARM_ROOT);
	assert_string_equal(unwind_arm64(a_leaf, A(a_in_large), AT(4),
					 STACK(0, A(a_in_forever), 0, 0, ARM_FOREVER)),
			    "a_leaf a_in_large" ARM_ROOT);
	assert_string_equal(unwind_arm64(a_stub, A(a_in_forever), AT(0), STACK(ARM_FOREVER)),
			    "a_stub" ARM_ROOT);
}

TEST(arm64_records_lead_on_where_instructions_do_not)
{
	assert_string_equal(unwind_arm64(a_unknown, A(a_in_forever), AT(0),
					 STACK(AT(4), A(a_in_forever), 0, 0, ARM_FOREVER)),
			    "a_unknown" ARM_ROOT);
	/* It may be a leaf, and the record that of its caller. */
	assert_string_equal(unwind_arm64(a_unknown, A(a_in_signed), AT(0),
					 STACK(AT(4), A(a_in_forever), 0, 0, ARM_FOREVER)),
			    "a_unknown ..." ARM_ROOT);
}

TEST(arm64_signals_and_exceptions_lead_to_a_leaf_and_its_caller)
{
	uint64_t signal[] = { [68] = AT(72), A(a_in_forever), AT(72), A(a_leaf), ARM_FOREVER };
	uint64_t saved[] = {
		[29] = AT(42), A(a_in_forever), AT(42), A(a_leaf), [42] = ARM_FOREVER
	};

	assert_string_equal(unwind_arm64(a_leaf, A(a_restorer), 0, signal, OP_COUNT(signal)),
			    "a_leaf a_restorer a_leaf" ARM_ROOT);
	assert_string_equal(unwind_arm64(a_leaf, A(a_in_vector), 0, saved, OP_COUNT(saved)),
			    "a_leaf a_in_vector a_leaf" ARM_ROOT);
	assert_string_equal(unwind_arm64(a_vector, A(a_in_forever), AT(0), STACK(ARM_FOREVER)),
			    "a_vector a_leaf" ARM_ROOT);
	assert_string_equal(unwind_arm64(a_resuming, A(a_in_forever), AT(0), STACK(ARM_FOREVER)),
			    "a_resuming a_leaf" ARM_ROOT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_is_unwound_at_every_point),
		cmocka_unit_test(a_call_that_does_not_return_leads_to_no_stale_address),
		cmocka_unit_test(switches_stubs_and_odd_frames_are_crossed),
		cmocka_unit_test(a_frame_pointer_that_is_not_known_is_done_without),
		cmocka_unit_test(a_stale_word_in_a_compiled_method_does_not_hide_the_interpreter),
		cmocka_unit_test(generated_code_without_a_frame_pointer_hides_no_caller),
		cmocka_unit_test(a_signal_leads_to_the_code_that_it_stopped),
		cmocka_unit_test(coroutines_and_processes_have_roots),
		cmocka_unit_test(what_is_not_known_is_marked_and_never_made_up),
		cmocka_unit_test(on_a_stack_that_has_moved_a_call_must_lead_to_the_frame_below),
		cmocka_unit_test(arm64_returns_by_the_link_register_or_by_its_saved_copy),
		cmocka_unit_test(arm64_records_lead_on_where_instructions_do_not),
		cmocka_unit_test(arm64_signals_and_exceptions_lead_to_a_leaf_and_its_caller),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void)
{
	return 77; /* there is no assembler for x86-64 */
}
#endif
