/* What dom0 makes of an active guest's stream, with a real store. */
#include "daemon/active/intake.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "testsuite/unit/unit.h"

static struct op_planned_event timer = {
	.info = { .name = "TIMER", .count = 1000000, .kernel = true, .user = true, .is_time = true }
};
static const struct op_event_plan plan = { &timer, 1, 1 };

static char directory[] = "/tmp/oprofile-intake-XXXXXX";
static struct op_setup setup;
static int session_dir;
static struct opd_store *store;
static struct opd_intake intake;
static struct op_buffer stream;

static void begin_stream(void)
{
	opd_wire_hello(&stream);
	opd_wire_event(&stream, 0, &timer.info);
	opd_wire_image(&stream, 0, &(struct op_image_info){ .name = "/bin/server" });
}

/* A guest that has had one second of CPU time, and has begun a stream. */
static int join(void **state OP_UNUSED)
{
	const struct op_domain_identity identity = { .id = 2, .mode = OP_MODE_ACTIVE };

	assert_ok(opd_store_create(session_dir, &setup, (uid_t)-1, &store));
	opd_intake_init(&intake, opd_store_guest(store, &identity), "domain 2", &plan);
	opd_intake_credit(&intake, OP_SECOND);
	begin_stream();
	return 0;
}

static int leave(void **state OP_UNUSED)
{
	opd_intake_deinit(&intake);
	opd_domain_put(intake.domain);
	assert_ok(opd_store_reset(store));
	opd_store_destroy(store);
	op_buffer_deinit(&stream);
	return 0;
}

static void put_samples(uint32_t event, uint32_t image, uint64_t weight)
{
	opd_wire_sample(&stream, &(struct opd_wire_sample){
					 .event = event,
					 .app = OPD_WIRE_NONE,
					 .frames = &(struct opd_wire_frame){ image, 0, 0x1000 },
					 .depth = 1,
					 .weight = weight,
				 });
}

static void put_session(uint64_t session)
{
	opd_wire_number(&stream, OPD_ACTIVE_SESSION, session);
}

static struct op_error *deliver(void)
{
	op_auto(buffer) struct op_buffer bytes = stream;

	stream = (struct op_buffer){ 0 };
	return opd_intake_feed(&intake, bytes.data, bytes.size);
}

static void find_guest(void *context, const struct op_record *record)
{
	if (record->domain.id == 2)
		*(const struct op_record **)context = record;
}

static const struct op_record *guest_record(void)
{
	const struct op_record *record = NULL;

	assert_ok(opd_store_flush(store));
	opd_store_each_record(store, find_guest, &record);
	assert_non_null(record);
	return record;
}

#define assert_taken(samples) assert_int_equal(guest_record()->figures[OP_FIGURE_TAKEN], samples)

TEST(samples_and_losses_add_up_to_what_was_taken)
{
	put_samples(0, 0, 700);
	opd_wire_loss(&stream, OP_LOSS_CHANNEL, 300);
	assert_ok(deliver());
	assert_taken(1000);
	assert_int_equal(guest_record()->lost[OP_LOSS_CHANNEL], 300);
}

TEST(samples_from_before_a_reset_never_arrive_after_it)
{
	intake.first_session = 1;
	put_samples(0, 0, 500);
	opd_wire_loss(&stream, OP_LOSS_OVERFLOW, 20);
	put_session(1);
	put_samples(0, 0, 7);
	assert_ok(deliver());
	assert_taken(7);
}

TEST(x4_a_guest_with_another_event_gets_a_column_of_its_own)
{
	opd_wire_event(&stream, 1,
		       &(struct op_event_info){ .name = "CPU_CLK_UNHALTED", .count = 9 });
	put_samples(0, 0, 5);
	put_samples(1, 0, 6);
	assert_ok(deliver());
	assert_int_equal(guest_record()->events.count, 2);

	opd_wire_event(&stream, 2, &(struct op_event_info){ .name = "A_THIRD", .count = 9 });
	assert_refused(deliver(), "more events than it was asked");
	assert_int_equal(guest_record()->events.count, 2);
}

TEST(x5_a_stream_cut_inside_a_message_does_not_spoil_the_next)
{
	put_samples(0, 0, 10);
	put_samples(0, 0, 20);
	op_buffer_truncate(&stream, stream.size - 2);
	assert_ok(deliver());
	opd_intake_end_stream(&intake);

	begin_stream();
	put_samples(0, 0, 3);
	assert_ok(deliver());
	assert_taken(13);
}

TEST(x8_a_guest_cannot_claim_more_time_than_it_had)
{
	put_samples(0, 0, 1500);
	put_samples(0, 0, 1500);
	assert_refused(deliver(), "more samples than its CPUs");
	assert_taken(1500);
}

TEST(x8_nor_more_losses)
{
	opd_wire_loss(&stream, OP_LOSS_OVERFLOW, 3000);
	assert_refused(deliver(), "more samples than its CPUs");
}

TEST(x8_numbers_must_be_defined_in_the_same_stream)
{
	assert_ok(deliver());
	opd_intake_end_stream(&intake);
	opd_wire_hello(&stream);
	opd_wire_event(&stream, 0, &timer.info);
	put_samples(0, 0, 1);
	assert_refused(deliver(), "malformed sample");
}

TEST(x8_a_huge_length_is_refused_from_its_header)
{
	op_buffer_add(&stream, "\5\xff\xff\xff", 4);
	assert_refused(deliver(), "passes the limit");
}

TEST(x8_notes_are_few_harmless_and_marked_as_the_guests)
{
	opd_domain_note(intake.domain, "domain 2 is late");
	opd_wire_retract(&stream, "");
	for (int i = 0; i < 100; i++) {
		op_auto(free) char *note = op_format("\033[2J%d", i);

		opd_wire_note(&stream, note);
	}
	assert_ok(deliver());
	assert_int_equal(guest_record()->notes.count, 1 + OPD_WIRE_MAX_NOTES);
	assert_string_equal(guest_record()->notes.items[0], "domain 2 is late");
	assert_string_equal(guest_record()->notes.items[1], "domain 2 says: \\x1b[2J0");
}

TEST(another_version_is_refused_by_number)
{
	char later_dom0[] = "oprofile-orders\t2\n";
	op_auto(orders) struct opd_orders orders;

	op_buffer_truncate(&stream, 0);
	op_buffer_add(&stream, "\1\12\0\0oprofile\0\2", 14);
	assert_refused(deliver(), "version 2");
	opd_orders_init(&orders);
	assert_refused(opd_orders_parse(later_dom0, &orders), "version 2");
}

#define GUEST_TEST(name) cmocka_unit_test_setup_teardown(name, join, leave)

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUEST_TEST(samples_and_losses_add_up_to_what_was_taken),
		GUEST_TEST(samples_from_before_a_reset_never_arrive_after_it),
		GUEST_TEST(x4_a_guest_with_another_event_gets_a_column_of_its_own),
		GUEST_TEST(x5_a_stream_cut_inside_a_message_does_not_spoil_the_next),
		GUEST_TEST(x8_a_guest_cannot_claim_more_time_than_it_had),
		GUEST_TEST(x8_nor_more_losses),
		GUEST_TEST(x8_numbers_must_be_defined_in_the_same_stream),
		GUEST_TEST(x8_a_huge_length_is_refused_from_its_header),
		GUEST_TEST(x8_notes_are_few_harmless_and_marked_as_the_guests),
		GUEST_TEST(another_version_is_refused_by_number),
	};

	op_setup_init(&setup);
	if (!mkdtemp(directory))
		return EXIT_FAILURE;
	session_dir = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	op_error_free(op_remove_tree(AT_FDCWD, directory));
	op_setup_deinit(&setup);
	return failures;
}
