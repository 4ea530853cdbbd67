/*
 * Samples that only a vPMU or a KVM host delivers, handed to the perf_event source as the kernel
 * would.  This program's own file stands in for xen-syms.
 */
#include "daemon/local/private.h"
#include "libop/session/layout.h"
#include "libop/xen/image.h"
#include "libutil/file.h"
#include "testsuite/unit/unit.h"

static const struct op_planned_event event = { .info = { "CYCLES", 1000, .kernel = true,
							 .user = true } };
static struct op_setup setup;
static struct opd_context context = { .setup = &setup };
static struct opd_perf perf = { .context = &context };
static char directory[] = "/tmp/perf-source-XXXXXX";
static int session_dir;
static struct opd_frame seen;
static unsigned seen_count;

static void see(struct opd_tap *tap OP_UNUSED, const struct opd_sample *sample)
{
	seen = sample->frames[0];
	seen_count++;
}

static int set_up(void **state OP_UNUSED)
{
	static struct opd_tap tap = { .sample = see };

	op_setup_init(&setup);
	setup.no_vmlinux = true;
	assert_ok(op_session_dir_open(mkdtemp(directory), false, &session_dir));
	assert_ok(opd_store_create(session_dir, &setup, (uid_t)-1, &context.store));
	perf.domain = opd_store_local(context.store);
	assert_ok(opd_domain_event(perf.domain, &event.info, perf.event_numbers));
	opd_domain_set_tap(perf.domain, &tap);
	perf.processes.files.domain = perf.domain;
	perf.kernel = opd_kernel_create(perf.domain, &setup, NULL);
	perf.dom0 = opd_dom0_create(perf.domain, "/proc/self/exe", true);
	return 0;
}

static int tear_down(void **state OP_UNUSED)
{
	opd_dom0_destroy(perf.dom0);
	opd_kernel_destroy(perf.kernel);
	opd_processes_deinit(&perf.processes);
	opd_store_destroy(context.store);
	op_setup_deinit(&setup);
	close(session_dir);
	assert_ok(op_remove_tree(AT_FDCWD, directory));
	return 0;
}

/* Returns whether the sample was counted, and leaves its frame in `seen`. */
static bool deliver(uint16_t mode, uint64_t address, struct op_planned_event planned)
{
	struct opd_stream stream = { &perf, .event = &planned,
				     .attr.sample_type = PERF_SAMPLE_CALLCHAIN };
	struct {
		struct perf_event_header header;
		uint64_t address, task, time, chain[3];
	} record = { { PERF_RECORD_SAMPLE, mode, sizeof(record) },
		     address,
		     .chain = { planned.info.kernel ? 0 : 2, PERF_CONTEXT_USER, 0x4321 } };

	seen_count = 0;
	opd_perf_sample(&stream, &record.header);
	assert_ok(opd_store_flush(context.store));
	return seen_count;
}

static enum op_image_role role(void)
{
	return opd_image_info(seen.image)->role;
}

TEST(a_sample_in_xen_gets_its_function_from_the_image)
{
	static const uint16_t modes[] = { PERF_RECORD_MISC_KERNEL, PERF_RECORD_MISC_HYPERVISOR,
					  PERF_RECORD_MISC_GUEST_KERNEL };
	op_auto(xen_image) struct op_xen_image *xen = op_xen_image_open("/proc/self/exe");
	uint64_t address = 0;

	op_vector_each(symbol, &xen->symbols) {
		if (!strcmp(symbol->name, "main"))
			address = xen->info.start + symbol->offset + 1;
	}
	for (size_t i = 0; i < OP_COUNT(modes); i++) {
		assert_true(deliver(modes[i], address, event));
		assert_int_equal(role(), OP_IMAGE_XEN);
		assert_string_equal(opd_image_symbol(seen.image, seen.offset)->name, "main");
	}
}

TEST(any_address_of_xen_stays_out_of_kernel_time)
{
	assert_true(deliver(PERF_RECORD_MISC_KERNEL, 0xffff830000001234, event));
	assert_int_equal(role(), OP_IMAGE_XEN);
	assert_true(deliver(PERF_RECORD_MISC_KERNEL, 0xffffffff81000000, event));
	assert_int_equal(role(), OP_IMAGE_KERNEL);
}

TEST(another_domain_is_not_taken_for_dom0)
{
	assert_true(deliver(PERF_RECORD_MISC_GUEST_KERNEL, 0xffffffff81000000, event));
	assert_int_equal(role(), OP_IMAGE_UNKNOWN_KERNEL);
}

TEST(an_address_in_no_mapping_is_counted_as_it_is)
{
	assert_true(deliver(PERF_RECORD_MISC_USER, 0x12345678, event));
	assert_int_equal(role(), OP_IMAGE_UNKNOWN_USER);
	assert_int_equal(seen.offset, 0x12345678);
}

TEST(a_mode_that_the_pmu_cannot_exclude_is_dropped)
{
	struct op_planned_event filtered = { .info.kernel = true, .filter_modes = true };

	assert_false(deliver(PERF_RECORD_MISC_USER, 0x12345678, filtered));
	assert_true(deliver(PERF_RECORD_MISC_KERNEL, 0xffffffff81000000, filtered));
}

TEST(a_late_interrupt_counts_in_the_mode_that_was_counted)
{
	assert_true(deliver(PERF_RECORD_MISC_USER, 0x12345678,
			    (struct op_planned_event){ .info.kernel = true }));
	assert_int_equal(role(), OP_IMAGE_KERNEL);
	assert_string_equal(opd_image_symbol(seen.image, seen.offset)->name,
			    "[return to user mode]");
	assert_true(deliver(PERF_RECORD_MISC_KERNEL, 0xffffffff81000000,
			    (struct op_planned_event){ .info.user = true }));
	assert_int_equal(role(), OP_IMAGE_UNKNOWN_USER);
	assert_int_equal(seen.offset, 0x4321);
}

/* Two timers with one period keep step for good, and either may then miss a fifth of the time. */
TEST(timers_of_two_recorders_seldom_have_one_period)
{
	unsigned short random[3] = { 1, 2, 3 };
	unsigned same = 0;

	for (unsigned pair = 0; pair < 100000; pair++) {
		uint64_t one = (uint64_t)jrand48(random) << 32;
		uint64_t other = (uint64_t)jrand48(random) << 32;

		same += opd_timer_drift(250000, one, 0, 0) == opd_timer_drift(250000, other, 1, 0);
	}
	assert_in_range(same, 0, 100);
}

TEST(timers_of_one_recorder_have_periods_of_their_own)
{
	op_auto(intmap) struct op_intmap drifts = { 0 };

	for (unsigned cpu = 0; cpu < 1024; cpu++) {
		uint64_t drift = opd_timer_drift(1000000, UINT64_MAX, cpu, 0);

		assert_in_range(drift, 5000, 16000);
		op_intmap_insert(&drifts, drift);
	}
	assert_int_equal(drifts.count, 1024);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_in_xen_gets_its_function_from_the_image),
		cmocka_unit_test(any_address_of_xen_stays_out_of_kernel_time),
		cmocka_unit_test(another_domain_is_not_taken_for_dom0),
		cmocka_unit_test(an_address_in_no_mapping_is_counted_as_it_is),
		cmocka_unit_test(a_mode_that_the_pmu_cannot_exclude_is_dropped),
		cmocka_unit_test(a_late_interrupt_counts_in_the_mode_that_was_counted),
		cmocka_unit_test(timers_of_two_recorders_seldom_have_one_period),
		cmocka_unit_test(timers_of_one_recorder_have_periods_of_their_own),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
