/* The store's session as a whole: its domains, images, limits and sample files. */
#include "testsuite/unit/store.h"

TEST(counts_pass_two_to_the_32_without_wrapping)
{
	for (int i = 0; i < 5; i++) {
		add(local, "/bin/x", NULL, 16, UINT32_MAX - 7);
		assert_ok(opd_store_flush(store));
	}
	assert_int_equal(count_at("current", PROGRAM, 16), 5 * (UINT32_MAX - UINT64_C(7)));
}

TEST(a_growing_file_keeps_every_count)
{
	for (uint64_t round = 1; round <= 6; round++) {
		for (uint64_t key = 0; key < round * round * 100; key++)
			add(local, "/bin/x", NULL, key, 1);
		assert_ok(opd_store_flush(store));
	}
	assert_int_equal(count_at("current", PROGRAM, 0), 6);
	assert_int_equal(count_at("current", PROGRAM, 1000), 3);
	assert_int_equal(count_at("current", PROGRAM, 3599), 1);
	assert_int_equal(figure("current", OP_FIGURE_TAKEN, NULL), 9100);
}

TEST(a_rebuilt_program_gets_a_name_of_its_own_across_restarts)
{
	add(local, "/bin/x", "aa", 1, 1);
	add(local, "/bin/x", "bb", 1, 20);
	assert_ok(opd_store_flush(store));
	reopen_store();
	add(local, "/bin/x", "cc", 1, 300);
	add(local, "/bin/x", "bb", 1, 20);
	assert_ok(opd_store_flush(store));
	assert_int_equal(count_at("current", PROGRAM, 1), 1);
	assert_int_equal(count_at("current", "{root}/bin/x#2/{dep}/{root}/bin/x#2" LEAF, 1), 40);
	assert_int_equal(count_at("current", "{root}/bin/x#3/{dep}/{root}/bin/x#3" LEAF, 1), 300);
}

TEST(a_hostile_name_stays_inside_the_session)
{
	add(local, "/../{dep}/\033x", NULL, 1, 3);
	assert_ok(opd_store_flush(store));
	assert_int_equal(
		count_at("current", "{root}/%../%{dep}/%1Bx/{dep}/{root}/%../%{dep}/%1Bx" LEAF, 1),
		3);
}

TEST(a_link_in_the_session_is_not_followed_and_its_samples_count_as_lost)
{
	op_auto(fd) int current = open_session("current");
	uint64_t lost;

	assert_int_equal(symlinkat("../elsewhere", current, "journal"), 0);
	add(local, "/bin/x", NULL, 1, 7);
	assert_refused(opd_store_flush(store), "cannot write journal");
	assert_int_equal(figure("current", OP_FIGURE_TAKEN, &lost), 7);
	assert_int_equal(lost, 7);
}

TEST(each_boot_of_a_guest_has_a_directory)
{
	for (int boot = 1; boot <= 3; boot++) {
		struct op_domain_identity identity = { 2, "web", "u",
						       boot == 2 ? "second" : "first",
						       .mode = OP_MODE_PASSIVE };
		struct opd_domain *guest = opd_store_guest(store, &identity);

		add(guest, "/bin/x", NULL, 1, boot);
		opd_domain_put(guest);
		assert_ok(opd_store_flush(store));
	}
	assert_int_equal(count_at("current/domain2", PROGRAM, 1), 1 + 3);
	assert_int_equal(count_at("current/domain2.1", PROGRAM, 1), 2);
}

TEST(a_save_neither_loses_nor_repeats_a_sample_or_a_symbol)
{
	struct opd_image *image =
		opd_domain_image(local, &(struct op_image_info){ .name = "/bin/x" });
	op_auto(session_images) struct op_session_images images = { 0 };

	opd_image_add_symbol(image, &(struct op_symbol){ 0, 8, "hit" });
	opd_image_add_symbol(image, &(struct op_symbol){ 8, 8, "missed" });
	add(local, "/bin/x", NULL, 1, 5);
	assert_ok(opd_store_save(store, "one"));
	add(local, "/bin/x", NULL, 1, 7);
	assert_ok(opd_store_flush(store));
	assert_int_equal(count_at("one", PROGRAM, 1), 5);
	assert_int_equal(count_at("current", PROGRAM, 1), 7);

	op_auto(fd) int current = open_session("current");

	assert_ok(op_session_images_read(current, &images));
	assert_ok(op_session_symbols_read(current, &images));
	assert_int_equal(images.items[0].symbols.count, 1);
	assert_string_equal(images.items[0].symbols.items[0].name, "hit");
}

TEST(a_reset_keeps_the_users_own_files)
{
	op_auto(fd) int before = open_session("current");

	add(local, "/bin/x", NULL, 1, 5);
	assert_ok(opd_store_flush(store));
	assert_ok(op_replace_file(before, "notes", "x", 1, 0600, false));
	assert_ok(opd_store_reset(store));
	assert_int_equal(faccessat(session_dir, "samples/current/notes", F_OK, 0), 0);
	assert_int_equal(faccessat(session_dir, "samples/current/{root}", F_OK, 0), -1);
	assert_int_equal(figure("current", OP_FIGURE_TAKEN, NULL), 0);
}

TEST(the_next_daemon_records_that_one_was_killed)
{
	opd_store_set_sampling(store, true);
	assert_ok(opd_store_flush(store));
	reopen_store();
	assert_ok(opd_store_flush(store));
	assert_int_equal(figure("current", OP_FIGURE_KILLS, NULL), 1);
}

TEST(an_acknowledged_record_outlasts_a_later_one_that_a_power_cut_empties)
{
	add(local, "/bin/x", NULL, 1, 5);
	assert_ok(opd_store_sync(store));
	add(local, "/bin/x", NULL, 1, 1);
	assert_ok(opd_store_flush(store));
	close(openat(session_dir, "samples/current/record", O_WRONLY | O_TRUNC));
	assert_int_equal(figure("current", OP_FIGURE_TAKEN, NULL), 5);
}

TEST(past_the_limit_on_stacks_the_leaf_still_counts)
{
	struct opd_domain *guest =
		opd_store_guest(store, &(struct op_domain_identity){ 5, .mode = OP_MODE_ACTIVE });
	struct opd_image *image =
		opd_domain_image(guest, &(struct op_image_info){ .name = "/bin/x" });
	op_auto(journal) struct op_journal journal = { 0 };
	struct opd_frame frames[100];

	setup.callgraph = OP_COUNT(frames);
	for (size_t i = 0; i < OP_COUNT(frames); i++)
		frames[i] = (struct opd_frame){ image, 1, i ? OPD_FRAME_RETURN : 0 };
	for (int i = 0; i < 10000; i++) {
		frames[OP_COUNT(frames) - 1].offset = i;
		add_stack(guest, frames, OP_COUNT(frames), 1);
	}
	assert_ok(opd_store_flush(store));
	read_journal("current/domain5", &journal);
	assert_in_range(journal.nodes.count, 300000, 1 << 19);
	assert_int_equal(journal.weight, 10000);
	assert_int_equal(count_at("current/domain5", PROGRAM, 1), 10000);
	assert_in_range(figure("current/domain5", OP_FIGURE_CUT_STACKS, NULL), 6000, 6100);
}

TEST(deep_stacks_that_differ_in_one_frame_stay_apart_in_each_session)
{
	struct opd_image *images[] = {
		opd_domain_image(local, &(struct op_image_info){ .name = "/bin/x" }),
		opd_domain_image(local, &(struct op_image_info){ .name = "/bin/y" }),
	};
	enum { DEPTH = 20, KINDS = 3 * DEPTH, TIMES = 5 };

	setup.callgraph = DEPTH;
	for (unsigned session = 0; session < 2; session++) {
		op_auto(journal) struct op_journal journal = { 0 };
		op_auto(intmap) struct op_intmap counts = { 0 };

		for (unsigned n = 0; n < TIMES * KINDS; n++) {
			unsigned kind = session ? KINDS - 1 - n % KINDS : n % KINDS;
			struct opd_frame frames[DEPTH], *odd = &frames[kind / 3];

			for (size_t i = 0; i < DEPTH; i++)
				frames[i] = (struct opd_frame){ images[0], 1, 0 };
			*odd = (struct opd_frame){ images[kind % 3 == 0], 1 + (kind % 3 == 1),
						   kind % 3 == 2 ? OPD_FRAME_CUT : 0 };
			add_stack(local, frames, DEPTH, 1);
		}
		assert_ok(opd_store_flush(store));
		read_journal("current", &journal);
		op_vector_each(slice, &journal.slices) {
			for (struct op_entries in = op_slice_entries(&journal, slice);
			     op_entries_next(&in);)
				op_intmap_insert(&counts, in.entry.node)->number += in.entry.count;
		}
		assert_int_equal(counts.count, KINDS);
		op_intmap_each(count, &counts)
			assert_int_equal(count->number, TIMES);
		assert_int_equal(figure("current", OP_FIGURE_CUT_STACKS, NULL), TIMES * DEPTH);
		assert_ok(opd_store_reset(store));
	}
}

/* Gives a process's anonymous memory a sample, in a function that starts at `offset`. */
static void add_anonymous(uint32_t tgid, uint64_t offset, const char *function)
{
	struct opd_image *image = opd_domain_image(
		local, &(struct op_image_info){ OP_IMAGE_ANON, "anon", .tgid = tgid, .end = 4096 });

	opd_image_add_symbol(image, &(struct op_symbol){ offset, 8, function });
	add_stack(local, &(struct opd_frame){ .image = image, .offset = offset }, 1, 1);
	opd_image_put(image);
}

TEST(anonymous_memory_that_was_forgotten_and_comes_back_keeps_its_file_and_its_names)
{
	op_auto(session_images) struct op_session_images images = { 0 };
	op_auto(fd) int current = open_session("current");

	for (uint64_t round = 0; round < 3; round++) {
		add_anonymous(7, 0, "always");
		add_anonymous(7, 8 * (round + 1), "once");
		assert_ok(opd_store_flush(store));
		if (round != 1)
			continue;
		reopen_store();
	}
	assert_int_equal(
		count_at("current", "{root}/[unknown]/{dep}/{anon:anon}/7.0x0.0x1000" LEAF, 0), 3);
	assert_ok(op_session_images_read(current, &images));
	assert_ok(op_session_symbols_read(current, &images));
	assert_int_equal(images.by_stored.count, 2);
	assert_in_range(images.count, 3, 4);
	assert_int_equal(images.items[images.items[images.count - 1].first].symbols.count, 4);
}

TEST(the_memory_of_processes_that_have_ended_is_given_back)
{
	size_t after_first = 0;

	for (uint32_t tgid = 1; tgid <= 2000; tgid++) {
		add_anonymous(tgid, 0, "f");
		if (tgid % 200)
			continue;
		assert_ok(opd_store_flush(store));
		after_first = after_first ?: local->catalog.bytes;
	}
	assert_int_equal(local->catalog.bytes, after_first);
	assert_in_range(local->catalog.stored_names.count, 1, 2);
}

TEST(a_saved_session_that_is_moved_back_is_added_to)
{
	struct op_domain_identity identity = { 2, "web", "u", "1", .mode = OP_MODE_PASSIVE };
	struct opd_domain *guest = opd_store_guest(store, &identity);

	add(local, "/bin/x", NULL, 1, 5);
	add(guest, "/bin/x", NULL, 1, 50);
	assert_ok(opd_store_save(store, "kept"));
	add(local, "/bin/other", NULL, 1, 1000);
	assert_ok(opd_store_flush(store));
	assert_ok(op_remove_tree(session_dir, "samples/current"));
	assert_int_equal(renameat(session_dir, "samples/kept", session_dir, "samples/current"), 0);
	add(local, "/bin/other", NULL, 1, 2);
	add(local, "/bin/x", NULL, 1, 7);
	add(guest, "/bin/x", NULL, 1, 70);
	assert_ok(opd_store_flush(store));
	assert_int_equal(count_at("current", PROGRAM, 1), 12);
	assert_int_equal(count_at("current/domain2", PROGRAM, 1), 120);
	assert_int_equal(figure("current", OP_FIGURE_TAKEN, NULL), 14);
}

TEST(a_saved_session_whose_files_are_moved_in_is_added_to)
{
	static const char *const names[] = { OP_RECORD_FILE, OP_IMAGES_FILE, OP_JOURNAL_FILE };

	add(local, "/bin/other", NULL, 1, 3);
	add(local, "/bin/x", NULL, 1, 5);
	assert_ok(opd_store_save(store, "kept"));

	op_auto(fd) int kept = open_session("kept");
	op_auto(fd) int current = open_session("current");

	for (size_t i = 0; i < OP_COUNT(names); i++)
		assert_int_equal(renameat(kept, names[i], current, names[i]), 0);
	add(local, "/bin/x", NULL, 1, 7);
	assert_ok(opd_store_flush(store));
	assert_int_equal(count_at("current", PROGRAM, 1), 12);
	assert_int_equal(figure("current", OP_FIGURE_TAKEN, NULL), 15);
}

TEST(a_session_that_has_lost_its_images_or_its_journal_is_saved_aside)
{
	add(local, "/bin/x", NULL, 1, 5);
	assert_ok(opd_store_flush(store));
	assert_int_equal(unlinkat(session_dir, "samples/current/images", 0), 0);
	add(local, "/bin/x", NULL, 1, 7);
	assert_ok(opd_store_flush(store));
	assert_int_equal(unlinkat(session_dir, "samples/current/journal", 0), 0);
	add(local, "/bin/x", NULL, 1, 9);
	assert_ok(opd_store_flush(store));
	assert_int_equal(count_at("earlier-1", PROGRAM, 1), 5);
	assert_int_equal(count_at("earlier-2", PROGRAM, 1), 7);
	assert_int_equal(count_at("current", PROGRAM, 1), 9);
}

TEST(sample_files_that_a_kill_left_behind_are_written_by_the_next_daemon)
{
	opd_store_set_sampling(store, true);
	add(local, "/bin/x", NULL, 1, 5);
	assert_ok(opd_store_sync(store));
	add(local, "/bin/x", NULL, 1, 7);
	assert_ok(opd_store_flush(store));
	reopen_store();
	opd_store_set_sampling(store, true);
	assert_ok(opd_store_flush(store));
	opd_upkeep_wait(store);
	assert_int_equal(count_at("current", PROGRAM, 1), 12);
}

TEST(warnings_past_the_limit_are_said_to_be_there)
{
	for (int i = 0; i < 70; i++)
		opd_domain_note(local, "warning %d", i);
	assert_int_equal(local->record.notes.count, 65);
	assert_non_null(strstr(local->record.notes.items[64], "more than 64 warnings"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(counts_pass_two_to_the_32_without_wrapping),
		STORE_TEST(a_growing_file_keeps_every_count),
		STORE_TEST(a_rebuilt_program_gets_a_name_of_its_own_across_restarts),
		STORE_TEST(a_hostile_name_stays_inside_the_session),
		STORE_TEST(a_link_in_the_session_is_not_followed_and_its_samples_count_as_lost),
		STORE_TEST(each_boot_of_a_guest_has_a_directory),
		STORE_TEST(a_save_neither_loses_nor_repeats_a_sample_or_a_symbol),
		STORE_TEST(a_reset_keeps_the_users_own_files),
		STORE_TEST(the_next_daemon_records_that_one_was_killed),
		STORE_TEST(an_acknowledged_record_outlasts_a_later_one_that_a_power_cut_empties),
		STORE_TEST(past_the_limit_on_stacks_the_leaf_still_counts),
		STORE_TEST(deep_stacks_that_differ_in_one_frame_stay_apart_in_each_session),
		STORE_TEST(
			anonymous_memory_that_was_forgotten_and_comes_back_keeps_its_file_and_its_names),
		STORE_TEST(the_memory_of_processes_that_have_ended_is_given_back),
		STORE_TEST(a_saved_session_that_is_moved_back_is_added_to),
		STORE_TEST(a_saved_session_whose_files_are_moved_in_is_added_to),
		STORE_TEST(a_session_that_has_lost_its_images_or_its_journal_is_saved_aside),
		STORE_TEST(sample_files_that_a_kill_left_behind_are_written_by_the_next_daemon),
		STORE_TEST(warnings_past_the_limit_are_said_to_be_there),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
