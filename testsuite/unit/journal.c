/* The journal: what the store keeps in it, and what merging and selecting make of it. */
#include "daemon/host/namer.h"
#include "libop/session/rewrite.h"
#include "testsuite/unit/store.h"

#define ARCS "{root}/bin/x/{dep}/{root}/bin/x/{cg}/{root}/bin/x" LEAF

#define each_entry(in, slice, journal)            \
	op_vector_each(slice, &(journal)->slices) \
		for (struct op_entries in = op_slice_entries(journal, slice); op_entries_next(&in);)

static struct opd_image *program(void)
{
	return opd_domain_image(local, &(struct op_image_info){ .name = "/bin/x" });
}

static void add_sample(struct opd_sample sample)
{
	if (!sample.reason)
		assert_ok(opd_domain_event(local, &timer, &sample.event));
	sample.weight = sample.weight ?: 1;
	sample.depth = sample.depth ?: 1;
	opd_domain_add(local, &sample);
}

/* The middle of a tick that has passed. */
static uint64_t ticks_ago(unsigned ticks)
{
	uint64_t tick = opd_store_tick(store, op_now_ns()) - ticks;

	return tick * OP_TICK_NS + OP_TICK_NS / 2 - store->date_offset_ns;
}

#define DEPTH 4
#define STACKS (1 << 3 * DEPTH)
#define TICKS 8

/* A stack's number has an octal digit for each frame.  The innermost also names the thread. */
static void add_numbered(unsigned number, uint64_t time_ns, uint64_t weight)
{
	struct opd_frame frames[DEPTH];
	char name[] = { (char)('a' + number % 8), 0 };
	struct opd_sample sample = { .time_ns = time_ns,
				     .cpu = number % 3,
				     .tgid = 100,
				     .tid = number % 8,
				     .process = "x",
				     .thread = name,
				     .frames = frames,
				     .weight = weight };

	for (; number; number /= 8, sample.depth++)
		frames[sample.depth] = (struct opd_frame){ program(), number % 8 + 1,
							   sample.depth ? OPD_FRAME_RETURN : 0 };
	add_sample(sample);
}

static unsigned number_of(const struct op_journal *journal, uint32_t node)
{
	const struct op_node *frame = &journal->nodes.items[node];

	return node ? frame->offset - 1 + 8 * number_of(journal, frame->parent) : 0;
}

TEST(every_sample_keeps_its_time_cpu_thread_and_stack_across_flushes_and_restarts)
{
	op_auto(free) uint64_t(*expected)[TICKS] = op_calloc(STACKS, sizeof(*expected));
	op_auto(journal) struct op_journal journal = { 0 };
	uint64_t start = ticks_ago(TICKS), arcs = 0;
	unsigned short seed[3] = { 8 };

	setup.callgraph = DEPTH;
	for (unsigned round = 1; round <= 6; round++) {
		for (unsigned i = 0; i < round * round * 500; i++) {
			unsigned number = 1 + nrand48(seed) % ((STACKS >> i % 10) - 1);
			unsigned tick = nrand48(seed) % TICKS;

			add_numbered(number, start + tick * OP_TICK_NS, round);
			expected[number][tick] += round;
			/* From the return address 3 to the instruction or return address at 2. */
			arcs += round * (number % 64 == 021);
			for (unsigned outer = number / 8; outer; outer /= 8)
				arcs += round * (outer % 64 == 022);
		}
		assert_ok(opd_store_flush(store));
		read_journal("current", &journal);
		if (round % 3 == 0)
			reopen_store();
	}
	assert_null(journal.damage);
	assert_in_range(journal.nodes.count, STACKS / 2, STACKS + STACKS / 8);
	each_entry(in, slice, &journal)
	{
		const struct op_task *thread = &journal.threads.items[in.entry.thread];
		unsigned number = number_of(&journal, in.entry.node);
		uint64_t tick = slice->start_ns / OP_TICK_NS - opd_store_tick(store, start);

		assert_in_range(tick, 0, TICKS - 1);
		assert_int_equal(in.entry.cpu, number % 3);
		assert_int_equal(thread->tid, number % 8);
		assert_int_equal(*thread->name, 'a' + number % 8);
		assert_string_equal(thread->process, "x");
		expected[number][tick] -= in.entry.count;
	}
	for (unsigned i = 0; i < STACKS * TICKS; i++)
		assert_int_equal(expected[i / TICKS][i % TICKS], 0);
	assert_int_equal(count_at("current", ARCS, UINT64_C(2) << 32 | 2), arcs);
}

static struct op_buffer tapped;

static void ignore_sample(struct opd_tap *tap OP_UNUSED, const struct opd_sample *sample OP_UNUSED)
{
}

static void list_symbol(struct opd_tap *tap OP_UNUSED, struct opd_image *image OP_UNUSED,
			const struct op_symbol *symbol)
{
	op_buffer_printf(&tapped, "%s ", symbol->name);
}

TEST(a_tap_gets_the_name_of_each_function_that_is_hit_once_in_each_session)
{
	static struct opd_tap tap = { .sample = ignore_sample, .symbol = list_symbol };
	struct opd_image *image = program();
	struct op_symtab table = { 0 };

	op_symtab_add(&table, 100, 50, "asked");
	op_symtab_add(&table, 150, 50, "not_asked");
	opd_image_set_namer(image, opd_namer_of_table(&table));
	opd_image_add_symbol(image, &(struct op_symbol){ 0, 50, "kept" });
	opd_image_add_symbol(image, &(struct op_symbol){ 50, 50, "not_hit" });
	opd_domain_set_tap(local, &tap);
	for (unsigned round = 0; round < 4; round++) {
		for (uint64_t offset = round; offset < 40; offset += 4) {
			struct opd_frame frames[] = { { image, 100 + offset, 0 },
						      { image, offset, 0 } };

			add_sample((struct opd_sample){ .frames = &frames[0] });
			add_sample((struct opd_sample){ .frames = &frames[1] });
		}
		assert_ok(opd_store_flush(store));
		if (round == 1)
			assert_ok(opd_store_reset(store));
	}
	assert_string_equal(op_buffer_text(&tapped), "kept asked kept asked ");
	op_buffer_deinit(&tapped);
}

TEST(a_wait_keeps_its_reason_and_stack_and_is_no_sample)
{
	op_auto(journal) struct op_journal journal = { 0 };
	struct opd_frame frames[] = { { program(), 1, 0 }, { program(), 2, OPD_FRAME_RETURN } };

	add_sample((struct opd_sample){ opd_domain_wait_event(local), .frames = frames, .depth = 2,
					.weight = 2500, .reason = OP_WAIT_DISK });
	assert_ok(opd_store_flush(store));
	read_journal("current", &journal);
	assert_int_equal(journal.weight, 2500);
	each_entry(in, slice, &journal)
	{
		assert_int_equal(in.entry.reason, OP_WAIT_DISK);
		assert_int_equal(number_of(&journal, in.entry.node), 010);
	}
	assert_int_equal(figure("current", OP_FIGURE_TAKEN, NULL), 0);
	assert_int_equal(faccessat(session_dir, "samples/current/{root}", F_OK, 0), -1);
}

TEST(looks_that_are_added_up_keep_what_their_margin_needs)
{
	op_auto(journal) struct op_journal journal = { 0 };
	struct opd_frame frame = { program(), 1, 0 };
	uint64_t then = ticks_ago(1);

	for (uint64_t weight = 3; weight <= 4; weight++)
		add_sample((struct opd_sample){
			.time_ns = then, .frames = &frame, .weight = weight, .looks = 1 });
	assert_ok(opd_store_flush(store));
	read_journal("current", &journal);
	assert_int_equal(journal.weight, 7);
	each_entry(in, slice, &journal)
	{
		assert_int_equal(in.entry.looks, 2);
		assert_int_equal(in.entry.squares, 25);
	}
}

TEST(figures_and_losses_are_kept_by_time)
{
	op_auto(journal) struct op_journal journal = { 0 };
	uint64_t from = ticks_ago(9), total = 0;

	opd_domain_spread_figure(local, OP_FIGURE_CPU_NS, 4000, from, from + 4 * OP_TICK_NS);
	opd_domain_lose_at(local, OP_LOSS_UNSEEN, 6, from + OP_TICK_NS);
	assert_ok(opd_store_flush(store));
	read_journal("current", &journal);
	assert_int_equal(journal.slices.count, 5);
	for (size_t i = 0; i < 5; i++) {
		struct op_slice_figures sum = { 0 };

		op_slice_add_figures(&journal, &journal.slices.items[i], &sum);
		assert_in_range(sum.figures[OP_FIGURE_CPU_NS], i % 4 ? 998 : 495,
				i % 4 ? 1002 : 505);
		assert_int_equal(sum.lost[OP_LOSS_UNSEEN], i == 1 ? 6 : 0);
		total += sum.figures[OP_FIGURE_CPU_NS];
	}
	assert_int_equal(total, 4000);
}

static uint64_t samples_named(const struct op_journal *journal, const char *name)
{
	uint64_t sum = 0;

	each_entry(in, slice, journal)
	{
		const struct op_node *node = &journal->nodes.items[in.entry.node];
		const struct op_symbol *symbol =
			op_symtab_find(&journal->images.items[node->image].symbols, node->offset);

		sum += strcmp(symbol ? symbol->name : "", name) ? 0 : in.entry.count;
	}
	return sum;
}

TEST(generated_code_has_the_name_that_held_when_it_was_sampled)
{
	op_auto(journal) struct op_journal journal = { 0 };
	struct opd_frame frame = {
		opd_domain_image(local, &(struct op_image_info){ OP_IMAGE_ANON, "anon", .tgid = 7,
								 .end = 4096 }),
		20, 0
	};
	uint64_t start = ticks_ago(5);

	add_sample((struct opd_sample){ .time_ns = start, .frames = &frame, .weight = 1 });
	assert_ok(opd_store_flush(store));
	opd_image_add_symbol_since(frame.image, &(struct op_symbol){ 16, 8, "first" }, start + 10);
	opd_image_add_symbol_since(frame.image, &(struct op_symbol){ 8, 32, "second" }, start + 20);
	opd_image_add_symbol_since(frame.image, &(struct op_symbol){ 16, 8, "first" }, start + 30);
	opd_image_add_symbol_since(frame.image, &(struct op_symbol){ 64, 8, "idle" }, start + 30);
	for (uint64_t i = 1, weight = 10; i <= 3; i++, weight *= 10)
		add_sample((struct opd_sample){
			.time_ns = start + 10 * i + 5, .frames = &frame, .weight = weight });
	assert_ok(opd_store_flush(store));
	read_journal("current", &journal);
	assert_int_equal(samples_named(&journal, "first"), 1011);
	assert_int_equal(samples_named(&journal, "second"), 100);
	assert_int_equal(
		count_at("current", "{root}/[unknown]/{dep}/{anon:anon}/7.0x0.0x1000" LEAF, 20),
		1111);
}

TEST(a_name_that_comes_later_replaces_the_bounds_of_a_function)
{
	op_auto(journal) struct op_journal journal = { 0 };

	opd_image_add_symbol(program(), &(struct op_symbol){ 16, 8, "+0x10" });
	opd_image_add_symbol(program(), &(struct op_symbol){ 32, 8, "+0x20" });
	add(local, "/bin/x", NULL, 17, 3);
	add(local, "/bin/x", NULL, 33, 4);
	assert_ok(opd_store_flush(store));
	opd_image_add_symbol(program(), &(struct op_symbol){ 16, 8, "found" });
	assert_ok(opd_store_flush(store));
	read_journal("current", &journal);
	assert_int_equal(samples_named(&journal, "found"), 3);
	assert_int_equal(samples_named(&journal, "+0x20"), 4);
}

static void add_program(const char *name, uint64_t weight)
{
	struct opd_image *image = opd_domain_image(local, &(struct op_image_info){ .name = name });

	opd_image_add_symbol(image, &(struct op_symbol){ 16, 8, name });
	add(local, name, NULL, 17, weight);
	assert_ok(opd_store_flush(store));
}

TEST(a_journal_that_is_read_again_gains_the_new_images_and_names)
{
	op_auto(journal) struct op_journal journal = { 0 };
	op_auto(fd) int dir = open_session("current");

	add_program("/first", 1);
	read_journal("current", &journal);

	const char *read_once = journal.images.items->stored;

	add_program("/second", 2);
	read_journal("current", &journal);
	assert_ptr_equal(journal.images.items->stored, read_once);
	assert_int_equal(samples_named(&journal, "/second"), 2);

	/* The daemon writes while a report is between one file and the next. */
	add_program("/third", 3);
	assert_ok(op_session_symbols_read(dir, &journal.images));
	read_journal("current", &journal);
	assert_int_equal(samples_named(&journal, "/third"), 3);

	/* A copy gets its files in any order. */
	add_program("/fourth", 4);
	assert_int_equal(renameat(dir, OP_IMAGES_FILE, dir, "aside"), 0);
	read_journal("current", &journal);
	assert_refused(op_take(journal.damage), "shown as [missing]");
	assert_int_equal(renameat(dir, "aside", dir, OP_IMAGES_FILE), 0);
	read_journal("current", &journal);
	assert_null(journal.damage);
	assert_int_equal(samples_named(&journal, "/first"), 1);
	assert_int_equal(samples_named(&journal, "/fourth"), 4);
}

TEST(a_journal_that_is_cut_anywhere_says_so_and_is_carried_on_with_the_rest_as_lost)
{
	op_auto(fd) int dir = open_session("current");
	op_auto(buffer) struct op_buffer whole = { 0 };
	uint64_t lost;

	opd_store_set_sampling(store, true);
	for (int i = 1; i <= 3; i++) {
		add(local, "/bin/x", NULL, i, 10);
		assert_ok(opd_store_flush(store));
	}
	assert_ok(op_read_file(dir, OP_JOURNAL_FILE, 4096, &whole));
	for (size_t size = 0; size < whole.size; size++) {
		op_auto(journal) struct op_journal journal = { 0 };

		assert_ok(op_replace_file(dir, OP_JOURNAL_FILE, whole.data, size, 0600, false));
		read_journal("current", &journal);
		assert_in_range(journal.weight, 0, 20);
		assert_refused(op_take(journal.damage), "missing or cut short");
	}
	reopen_store();
	add(local, "/bin/x", NULL, 3, 1);
	assert_ok(opd_store_flush(store));
	assert_int_equal(figure("current", OP_FIGURE_TAKEN, &lost), 31);
	assert_int_equal(lost, 10);
	assert_int_equal(count_at("current", PROGRAM, 3), 1);
}

TEST(samples_that_come_while_a_journal_is_merged_keep_their_threads)
{
	op_auto(journal) struct op_journal journal = { 0 };
	struct opd_limits limits = *local->limits;
	struct opd_frame frame = { program(), 0, 0 };
	uint64_t total = 0;

	limits.slice_bytes = 1000;
	local->limits = &limits;
	opd_store_set_sampling(store, true);
	for (unsigned round = 0; round < 40; round++) {
		for (unsigned i = 0; i < 200; i++, total++) {
			frame.offset = (i * 7 + round * 13) % 300;
			add_sample((struct opd_sample){ .tid = frame.offset, .frames = &frame });
		}
		assert_ok(opd_store_flush(store));
		if (round % 4 == 3)
			opd_upkeep_wait(store);
	}
	assert_ok(opd_store_sync(store));
	assert_true(local->merged_slice_bytes);
	read_journal("current", &journal);
	assert_null(journal.damage);
	each_entry(in, slice, &journal)
	{
		assert_int_equal(journal.threads.items[in.entry.thread].tid,
				 journal.nodes.items[in.entry.node].offset);
		total -= in.entry.count;
	}
	assert_int_equal(total, 0);
}

#define HOUR_TICKS 36000
#define FIRST_TICK (UINT64_C(20000) * 24 * HOUR_TICKS)
#define SERVER 1

static void parse(struct op_journal *journal)
{
	journal->event_count = 1;
	assert_ok(op_journal_parse(journal, 0));
}

/* A server has a sample in every tick, in one of eight stacks, and each second a process forks. */
static void write_hours(unsigned hours, struct op_journal *journal)
{
	op_auto(journal_writer) struct op_journal_writer writer = { 0 };
	struct op_node nodes[10] = { 0 };

	for (uint32_t i = 1; i < OP_COUNT(nodes); i++)
		nodes[i] = (struct op_node){ .parent = i > 1, .offset = i };
	op_journal_heading(&journal->bytes);
	op_writer_nodes(&writer, nodes, 1, OP_COUNT(nodes));
	for (uint32_t tick = 0; tick < hours * HOUR_TICKS; tick++) {
		struct op_task task = { SERVER, SERVER, 0, 0, "server", "" };

		op_writer_slice(&writer, FIRST_TICK + tick, 1);
		writer.sums.figures[OP_FIGURE_CPU_NS] += 5;
		op_writer_entry(&writer, &(struct op_entry){ op_writer_thread(&writer, &task),
							     2 + tick % 8, .count = 1 });
		task = (struct op_task){ 10 + tick, 10 + tick, 0, 0, "true", "" };
		if (tick % 10 == 0)
			op_writer_entry(&writer,
					&(struct op_entry){ op_writer_thread(&writer, &task), 1,
							    .count = 2 });
	}
	op_writer_block(&writer, &journal->bytes);
	parse(journal);
}

TEST(merging_keeps_totals_and_recent_times_and_pools_short_processes)
{
	op_auto(journal) struct op_journal whole = { 0 };
	op_auto(journal) struct op_journal merged = { 0 };
	struct op_slice_figures sum = { 0 };
	uint64_t by_node[10] = { 0 }, pooled = 0;

	write_hours(6, &whole);
	assert_in_range(op_journal_merge(&whole, 150000, &merged.bytes), 50000, 150000);
	parse(&merged);
	assert_in_range(merged.threads.count, 60, 63);
	op_vector_each(slice, &merged.slices) {
		op_slice_add_figures(&merged, slice, &sum);
		if (slice->end_ns + 60 * OP_SECOND > whole.end_ns)
			assert_int_equal(slice->end_ns - slice->start_ns, OP_TICK_NS);
	}
	each_entry(in, slice, &merged)
	{
		const struct op_task *thread = &merged.threads.items[in.entry.thread];

		by_node[in.entry.node] += in.entry.count;
		pooled += thread->flags & OP_THREAD_POOLED ? in.entry.count : 0;
		assert_string_equal(thread->process, in.entry.node == 1 ? "true" : "server");
		assert_true(in.entry.node == 1 || thread->tgid == SERVER);
	}
	assert_int_equal(sum.figures[OP_FIGURE_CPU_NS], 5 * 6 * HOUR_TICKS);
	assert_int_equal(by_node[1], 2 * 6 * 3600);
	assert_int_equal(pooled, 2 * (6 * 3600 - 60));
	for (size_t node = 2; node < OP_COUNT(by_node); node++)
		assert_int_equal(by_node[node], 6 * HOUR_TICKS / 8);
}

static bool is_wanted(void *context OP_UNUSED, const struct op_slice *slice,
		      const struct op_entry *entry)
{
	return slice->start_ns < (FIRST_TICK + 80) * OP_TICK_NS && (!entry || entry->node == 5);
}

TEST(a_selection_has_only_its_own_times_stacks_and_threads)
{
	op_auto(journal) struct op_journal whole = { 0 };
	op_auto(journal) struct op_journal part = { 0 };

	write_hours(1, &whole);
	op_journal_select(&whole, is_wanted, NULL, &part.bytes);
	parse(&part);
	assert_int_equal(part.weight, 10);
	assert_int_equal(part.end_ns - part.start_ns, 8 * OP_SECOND);
	assert_int_equal(part.threads.count, 1);
	assert_int_equal(part.nodes.count, 3);
	assert_int_equal(part.nodes.items[2].offset, 5);
	assert_int_equal(part.nodes.items[2].parent, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(
			every_sample_keeps_its_time_cpu_thread_and_stack_across_flushes_and_restarts),
		STORE_TEST(a_tap_gets_the_name_of_each_function_that_is_hit_once_in_each_session),
		STORE_TEST(a_wait_keeps_its_reason_and_stack_and_is_no_sample),
		STORE_TEST(looks_that_are_added_up_keep_what_their_margin_needs),
		STORE_TEST(figures_and_losses_are_kept_by_time),
		STORE_TEST(generated_code_has_the_name_that_held_when_it_was_sampled),
		STORE_TEST(a_name_that_comes_later_replaces_the_bounds_of_a_function),
		STORE_TEST(a_journal_that_is_read_again_gains_the_new_images_and_names),
		STORE_TEST(
			a_journal_that_is_cut_anywhere_says_so_and_is_carried_on_with_the_rest_as_lost),
		STORE_TEST(samples_that_come_while_a_journal_is_merged_keep_their_threads),
		cmocka_unit_test(merging_keeps_totals_and_recent_times_and_pools_short_processes),
		cmocka_unit_test(a_selection_has_only_its_own_times_stacks_and_threads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
