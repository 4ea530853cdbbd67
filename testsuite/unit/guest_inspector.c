/* What an inspector makes of a guest whose memory the test lays out, and then changes. */
#include "libutil/clock.h"
#include "testsuite/unit/staged/guest.h"
#include "testsuite/unit/staged/hearing.h"
#include "testsuite/unit/unit.h"

#define WORD(structure, member) (*staged_word(guest, (structure) + guest->layout.member))

static bool old_kernel;
static struct staged_guest *guest;
static struct hearing *hearing;

static int start(unsigned callers)
{
	guest = stage_guest(old_kernel);
	hearing = hearing_open(&guest->memory, NULL, callers);
	return 0;
}

static int start_flat(void **state OP_UNUSED)
{
	return start(0);
}

static int start_with_stacks(void **state OP_UNUSED)
{
	return start(8);
}

static int stop(void **state OP_UNUSED)
{
	hearing_close(hearing);
	free(guest);
	return 0;
}

static const char *ask(enum staged_task task, uint64_t pc)
{
	struct opd_look look = staged_look(guest, task, pc);

	return hearing_ask(hearing, &look, NULL);
}

/* The frame pointer is given as a word of the stack, or -1 for none. */
static const char *unwind(enum staged_task task, uint64_t pc, int fp, const uint64_t *stack,
			  size_t words)
{
	struct opd_look look = staged_look(guest, task, pc);

	look.fp = fp < 0 ? 0 : look.sp + 8 * (uint64_t)fp;
	look.stack_bytes = 8 * words;
	return strchr(hearing_ask(hearing, &look, stack), ':') + 2;
}

#define STACK(...) (uint64_t[]){ __VA_ARGS__ }, OP_COUNT(((uint64_t[]){ __VA_ARGS__ }))
#define AT(word) (0x7ffc0000 + 8 * (word)) /* in a program's stack */
#define FROM(function) ((function) + STAGED_RETURN)

TEST(kernel_modules_and_programs_are_named)
{
	assert_string_equal(ask(STAGED_FIRST, STAGED_MAIN + 4), "100/100 /usr/app: main");
	assert_string_equal(ask(STAGED_THREAD, STAGED_READ + 4), "100/101 /usr/app: vfs_read");
	assert_string_equal(ask(STAGED_KTHREAD, STAGED_MODULE_READ), "7/7 kswapd0: disk_read");
	assert_string_equal(ask(STAGED_SECOND, STAGED_LOAD + 0x2000), "200/200 /usr/app: [anon]");
	assert_string_equal(hearing_notes(hearing), "");
}

TEST(time_after_a_trapping_instruction_is_xens)
{
	assert_string_equal(ask(STAGED_KTHREAD, STAGED_CPUID_END),
			    "trap:cpuid 7/7 kswapd0: vfs_read");
}

TEST(a_look_goes_to_the_task_it_saw_though_another_runs_by_now)
{
	*staged_word(guest, guest->current) = guest->tasks[STAGED_SECOND];
	assert_string_equal(ask(STAGED_THREAD, STAGED_WORK), "100/101 /usr/app: work");
	assert_string_equal(ask(STAGED_FIRST, STAGED_READ), "100/100 /usr/app: vfs_read");
}

TEST(a_look_at_a_process_that_has_ended_goes_to_no_other)
{
	assert_string_equal(ask(STAGED_SECOND, STAGED_WORK), "200/200 /usr/app: work");
	*staged_word(guest, guest->current) = guest->tasks[STAGED_FIRST];
	WORD(guest->tasks[STAGED_SECOND], task.mm) = 0;
	assert_string_equal(ask(STAGED_SECOND, STAGED_WORK), "-1/-1 -: [user]");
}

TEST(a_younger_process_does_not_inherit_looks_with_its_page_tables)
{
	*staged_word(guest, guest->current) = guest->tasks[STAGED_SECOND];
	WORD(guest->tasks[STAGED_SECOND], task.start_time) = STAGED_NOW_NS + 3600 * OP_SECOND;
	assert_string_equal(ask(STAGED_SECOND, STAGED_WORK), "-1/-1 -: [user]");
	assert_string_equal(ask(STAGED_SECOND, STAGED_READ), "-1/-1 -: vfs_read");
}

static void tick_in_two_minutes(struct opd_memory *memory OP_UNUSED,
				unsigned milliseconds OP_UNUSED)
{
	*staged_word(guest, guest->last_tick) = STAGED_NOW_NS + 120 * OP_SECOND;
}

TEST(a_guest_that_has_long_been_idle_does_not_make_its_processes_seem_younger)
{
	guest->memory.wait = tick_in_two_minutes;
	WORD(guest->tasks[STAGED_SECOND], task.start_time) = STAGED_NOW_NS + 60 * OP_SECOND;
	assert_string_equal(ask(STAGED_SECOND, STAGED_WORK), "200/200 /usr/app: work");
	WORD(guest->tasks[STAGED_SECOND], task.start_time) = STAGED_NOW_NS + 3600 * OP_SECOND;
	assert_string_equal(ask(STAGED_SECOND, STAGED_WORK), "-1/-1 -: [user]");
}

TEST(a_process_that_lacks_the_address_is_not_given_the_look)
{
	assert_string_equal(ask(STAGED_FIRST, 0x500000), "-1/-1 -: [user]");
}

TEST(a_program_whose_symbol_table_is_not_cached_has_its_exports_alone)
{
	*staged_word(guest, guest->cached[2]) = 0;
	assert_string_equal(ask(STAGED_FIRST, STAGED_WORK), "100/100 /usr/app: work");
	assert_string_equal(ask(STAGED_FIRST, STAGED_FRAMED), "100/100 /usr/app: [/usr/app]");
}

TEST(symbols_that_are_not_cached_are_said_to_be_missing_and_sought_again)
{
	uint64_t page = *staged_word(guest, guest->cached[2]);

	*staged_word(guest, guest->cached[2]) = 0;
	assert_string_equal(ask(STAGED_FIRST, STAGED_MAIN), "100/100 /usr/app: [/usr/app]");
	assert_non_null(strstr(hearing_notes(hearing), "/usr/app are not all in its page cache"));
	*staged_word(guest, guest->cached[2]) = page;
	op_keymap_each(entry, &hearing->inspector.answers.images)
		((struct opd_listed *)entry->pointer)->next_read_ns = 0; /* time passes */
	assert_string_equal(ask(STAGED_FIRST, STAGED_MAIN), "100/100 /usr/app: main");
	assert_string_equal(hearing_notes(hearing), "");
}

TEST(a_page_that_the_cache_has_given_to_another_file_is_not_read)
{
	WORD(*staged_word(guest, guest->cached[2]), page.mapping) += 256;
	assert_string_equal(ask(STAGED_FIRST, STAGED_FRAMED), "100/100 /usr/app: [/usr/app]");
}

TEST(an_unloaded_module_keeps_no_looks)
{
	assert_string_equal(ask(STAGED_KTHREAD, STAGED_MODULE_READ), "7/7 kswapd0: disk_read");
	WORD(guest->module, module.text) = 0;
	assert_string_equal(ask(STAGED_KTHREAD, STAGED_MODULE_READ), "7/7 kswapd0: [kernel]");
}

TEST(a_guest_first_met_in_its_firmware_is_tried_again)
{
	struct opd_look firmware = { .flags = OPD_LOOK_KERNEL, .pc = 0xc0123 };

	assert_string_equal(hearing_ask(hearing, &firmware, NULL), "-1/-1 -: [kernel]");
	assert_non_null(strstr(hearing_notes(hearing), "not running a 64-bit Linux"));
	assert_string_equal(ask(STAGED_KTHREAD, STAGED_READ), "7/7 kswapd0: vfs_read");
	assert_string_equal(hearing_notes(hearing), "");
}

TEST(symbols_that_disagree_with_the_cpu_are_refused_aloud)
{
	struct opd_look look = staged_look(guest, STAGED_KTHREAD, STAGED_READ);

	look.syscall_entry += 16;
	assert_string_equal(hearing_ask(hearing, &look, NULL), "-1/-1 -: [kernel]");
	assert_non_null(strstr(hearing_notes(hearing), "do not agree with its system call entry"));
}

TEST(x8_lists_and_directories_that_loop_come_to_an_end)
{
	uint64_t link = guest->tasks[STAGED_SECOND] + guest->layout.task.list;
	uint64_t directory = WORD(guest->dentry, dentry.parent);

	staged_word(guest, link)[1] = link;
	assert_string_equal(ask(STAGED_FIRST, STAGED_WORK), "-1/-1 -: [user]");
	WORD(guest->dentry, dentry.parent) = guest->inode;
	WORD(guest->inode, dentry.parent) = guest->dentry;
	WORD(guest->inode, dentry.name) = WORD(directory, dentry.name);
	assert_string_equal(ask(STAGED_SECOND, STAGED_WORK), "-1/-1 -: [user]");
}

/* The frames of work and main, at that word of the stack. */
#define CALLERS(word) AT((word) + 2), FROM(STAGED_MAIN), 0, FROM(STAGED_START)

TEST(x10_frame_pointers_give_the_whole_stack_at_every_point_of_a_function)
{
	const char *whole = "framed work main start";

	assert_string_equal(
		unwind(STAGED_FIRST, STAGED_FRAMED, 1, STACK(FROM(STAGED_WORK), CALLERS(1))),
		whole);
	assert_string_equal(unwind(STAGED_FIRST, STAGED_FRAMED + 1, 2,
				   STACK(AT(2), FROM(STAGED_WORK), CALLERS(2))),
			    whole);
	assert_string_equal(unwind(STAGED_FIRST, STAGED_FRAMED + STAGED_BODY, 1,
				   STACK(9, AT(3), FROM(STAGED_WORK), CALLERS(3))),
			    whole);
	assert_string_equal(unwind(STAGED_FIRST, STAGED_FRAMED + STAGED_LEAVE, 1,
				   STACK(FROM(STAGED_WORK), CALLERS(1))),
			    whole);
}

TEST(a_function_without_a_frame_keeps_its_caller_or_is_marked)
{
	uint64_t pc = STAGED_BARE + 0x80, from = STAGED_WORK + STAGED_SECOND_RETURN;

	assert_string_equal(unwind(STAGED_FIRST, pc, 1, STACK(from, CALLERS(1))),
			    "bare work main start");
	assert_string_equal(unwind(STAGED_FIRST, pc, 2, STACK(9, from, CALLERS(2))),
			    "bare ... main start");
}

TEST(x8_frame_pointers_that_loop_or_lead_nowhere_keep_the_leaf)
{
	uint64_t pc = STAGED_FRAMED + STAGED_BODY;

	assert_string_equal(unwind(STAGED_FIRST, pc, 0, STACK(AT(0), FROM(STAGED_WORK))),
			    "framed work ...");
	assert_string_equal(unwind(STAGED_FIRST, pc, 4000, STACK(0, 0)), "framed ...");
	/* An address in the code that follows no call is a pointer to a function, not a caller. */
	assert_string_equal(unwind(STAGED_FIRST, pc, 0, STACK(0, STAGED_MAIN)), "framed ...");
}

TEST(a_stack_deeper_than_was_asked_for_is_marked)
{
	hearing->inspector.callers = 1;
	assert_string_equal(unwind(STAGED_FIRST, STAGED_WORK + STAGED_BODY, 0, STACK(CALLERS(0))),
			    "work main ...");
}

TEST(orc_leads_from_a_module_to_the_start_of_a_kernel_thread)
{
	/* The stale return address in the second frame must not be taken. */
	assert_string_equal(unwind(STAGED_KTHREAD, STAGED_MODULE_READ + 4, -1,
				   STACK(0, FROM(STAGED_READ), FROM(STAGED_ENTRY), 0,
					 FROM(STAGED_THREAD_START))),
			    "disk_read vfs_read thread_start");
	assert_string_equal(
		unwind(STAGED_KTHREAD, STAGED_MODULE_READ + 4, -1, STACK(0, STAGED_READ + 4)),
		"disk_read ...");
}

TEST(orc_leads_through_a_system_call_to_the_function_that_made_it)
{
	uint64_t stack[3 + 21] = { [2] = FROM(STAGED_ENTRY), [3 + 16] = STAGED_WORK + STAGED_BODY };

	assert_string_equal(unwind(STAGED_FIRST, STAGED_READ + 4, -1, stack, OP_COUNT(stack)),
			    "vfs_read entry_SYSCALL_64 work ...");
}

#define FLAT(test) cmocka_unit_test_setup_teardown(test, start_flat, stop)
#define STACKED(test) cmocka_unit_test_setup_teardown(test, start_with_stacks, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		FLAT(kernel_modules_and_programs_are_named),
		FLAT(time_after_a_trapping_instruction_is_xens),
		FLAT(a_look_goes_to_the_task_it_saw_though_another_runs_by_now),
		FLAT(a_look_at_a_process_that_has_ended_goes_to_no_other),
		FLAT(a_younger_process_does_not_inherit_looks_with_its_page_tables),
		FLAT(a_guest_that_has_long_been_idle_does_not_make_its_processes_seem_younger),
		FLAT(a_process_that_lacks_the_address_is_not_given_the_look),
		FLAT(a_program_whose_symbol_table_is_not_cached_has_its_exports_alone),
		FLAT(symbols_that_are_not_cached_are_said_to_be_missing_and_sought_again),
		FLAT(a_page_that_the_cache_has_given_to_another_file_is_not_read),
		FLAT(an_unloaded_module_keeps_no_looks),
		FLAT(a_guest_first_met_in_its_firmware_is_tried_again),
		FLAT(symbols_that_disagree_with_the_cpu_are_refused_aloud),
		FLAT(x8_lists_and_directories_that_loop_come_to_an_end),
		STACKED(x10_frame_pointers_give_the_whole_stack_at_every_point_of_a_function),
		STACKED(a_function_without_a_frame_keeps_its_caller_or_is_marked),
		STACKED(x8_frame_pointers_that_loop_or_lead_nowhere_keep_the_leaf),
		STACKED(a_stack_deeper_than_was_asked_for_is_marked),
		STACKED(orc_leads_from_a_module_to_the_start_of_a_kernel_thread),
		STACKED(orc_leads_through_a_system_call_to_the_function_that_made_it),
	};
	int failed = cmocka_run_group_tests_name("a recent kernel", tests, NULL, NULL);

	old_kernel = true;
	return failed + cmocka_run_group_tests_name("an old kernel", tests, NULL, NULL);
}
