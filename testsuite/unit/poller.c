/* The sampler's pace and estimates, on a simulated host whose truth is known. */
#include <inttypes.h>

#include "testsuite/unit/simulated_xen.h"
#include "testsuite/unit/unit.h"

#define MS OP_MILLISECOND
#define US OP_MICROSECOND
#define CROWDED_CPU 2 /* as `cpu_plus_one`, like the next */
#define DOM0_CPU (SAMPLER_CPU + 1)
#define TWICE(...) __VA_ARGS__, __VA_ARGS__
#define EIGHT_TIMES(...) TWICE(TWICE(TWICE(__VA_ARGS__)))

static const struct phase busy[] = { { HOT_A, 3 * MS }, { HOT_B, MS }, { 0 } };
static const struct phase sleepy[] = {
	{ HOT_A, 4500 * US }, { HOT_B, 1500 * US }, { ASLEEP, 14 * MS }, { 0 }
};
/* hot_b's bursts are shorter than the turn that Xen guarantees. */
static const struct phase bursty[] = { { HOT_A, 12 * MS },
				       EIGHT_TIMES({ ASLEEP, 2 * MS }, { HOT_B, 500 * US }),
				       { ASLEEP, 2 * MS },
				       { 0 } };
static const struct phase idle[] = { { ASLEEP, 100000 * OP_SECOND }, { 0 } };

static struct op_weights placed(const struct guest *guest)
{
	struct op_weights all = { 0 };

	for (size_t i = 0; i < PLACES; i++) {
		all.sum += guest->samples[i].sum;
		all.squares += guest->samples[i].squares;
	}
	return all;
}

static double percent(uint64_t part, uint64_t whole)
{
	return 100.0 * (double)part / (double)whole;
}

static double true_share(const struct guest *guest, enum place place)
{
	const uint64_t *ns = guest->true_ns;

	return percent(ns[place], ns[HOT_A] + ns[HOT_B] + ns[BLOCKING_CALL]);
}

/* Of all its CPU time, as is the next. */
static double share(const struct guest *guest, enum place place)
{
	return percent((uint64_t)guest->samples[place].sum * PERIOD_NS, guest->total.cpu_ns);
}

static double unseen(const struct guest *guest)
{
	return percent(guest->lost * PERIOD_NS, guest->total.cpu_ns);
}

static struct host profile(struct host host, uint64_t seconds)
{
	host_start(&host);
	host_run(&host, seconds * OP_SECOND);
	host_stop(&host);
	return host;
}

static void assert_adds_up(const struct guest *guest)
{
	uint64_t owed = guest->total.cpu_ns / PERIOD_NS;

	assert_in_range((uint64_t)placed(guest).sum + guest->lost, owed - 2 * guest->vcpus, owed);
}

static double worst_error(const struct guest *guest)
{
	double worst = 0;

	assert_adds_up(guest);
	for (enum place place = 0; place < PLACES; place++)
		worst = fmax(worst, fabs(share(guest, place) - true_share(guest, place)));
	return worst;
}

TEST(three_guests_on_one_cpu_have_true_shares_whatever_the_seed)
{
	double worst = 0, most_unseen = 0;

	for (uint64_t seed = 1; seed <= 200; seed++) {
		struct guest guests[] = { { busy, .cpu_plus_one = CROWDED_CPU },
					  { sleepy, .cpu_plus_one = CROWDED_CPU },
					  { bursty, .cpu_plus_one = CROWDED_CPU } };

		profile((struct host){ guests, OP_COUNT(guests), .seed = seed }, 30);
		for (size_t i = 0; i < OP_COUNT(guests); i++) {
			worst = fmax(worst, worst_error(&guests[i]));
			most_unseen = fmax(most_unseen, unseen(&guests[i]));
		}
	}
	print_message("worst error %.2f points, most unseen %.2f%%\n", worst, most_unseen);
	assert_true(worst < 2);
	assert_true(most_unseen < 1);
}

TEST(the_margin_covers_the_truth_about_nineteen_times_in_twenty)
{
	/* Functions that take turns faster than the polls come, as most do. */
	static const struct phase quick[] = { { HOT_A, 600 * US }, { HOT_B, 200 * US }, { 0 } };
	static const struct phase lopsided[] = { { HOT_A, 970 * US }, { HOT_B, 30 * US }, { 0 } };
	const struct phase *const kinds[] = { quick, lopsided, sleepy, bursty };
	const unsigned seeds = 400;

	for (size_t kind = 0; kind < OP_COUNT(kinds); kind++) {
		unsigned covered = 0;

		for (uint64_t seed = 1; seed <= seeds; seed++) {
			struct guest guest = { .phases = kinds[kind] };

			profile((struct host){ &guest, 1, seed, .settings.overhead = 0.001 },
				1 + seed % 8);
			covered += fabs(guest.samples[HOT_B].sum -
					(double)guest.true_ns[HOT_B] / PERIOD_NS) <=
				   op_margin(guest.samples[HOT_B], placed(&guest));
		}
		print_message("covered %.1f%%\n", percent(covered, seeds));
		assert_in_range(covered, seeds * 93 / 100, seeds * 99 / 100);
	}
}

TEST(a_look_does_not_find_the_spinning_that_the_last_one_caused)
{
	for (unsigned vcpus = 2; vcpus <= 64; vcpus *= 2) {
		struct guest guest = { busy, vcpus, .has_lock = true };

		profile((struct host){ &guest, 1, .seed = vcpus }, 30);
		print_message("%u vCPUs: %.2f%% spinning, %" PRIu64 " looks\n", vcpus,
			      share(&guest, SPINNING), guest.looks);
		assert_true(worst_error(&guest) < 2);
	}
}

static void assert_none_has_too_much(const struct guest *guest)
{
	assert_adds_up(guest);
	for (enum place place = 0; place < PLACES; place++)
		assert_true(share(guest, place) < true_share(guest, place) + 2);
}

TEST(bursts_that_xen_hides_on_the_samplers_cpu_are_unseen_and_not_given_to_others)
{
	static const struct phase long_and_short[] = {
		{ HOT_A, 120 * MS },
		EIGHT_TIMES(TWICE(TWICE({ ASLEEP, 2 * MS }, { HOT_B, 600 * US }))),
		{ ASLEEP, 2 * MS },
		{ 0 }
	};

	for (uint64_t seed = 1; seed <= 20; seed++) {
		struct guest guest = { long_and_short, .cpu_plus_one = DOM0_CPU };

		profile((struct host){ &guest, 1, .seed = seed }, 60);
		assert_none_has_too_much(&guest);
		assert_true(share(&guest, HOT_A) > true_share(&guest, HOT_A) - 4);
		assert_int_equal(guest.same_cpu_looks, guest.looks);
	}
}

TEST(guests_that_share_the_samplers_cpu_get_no_time_that_was_not_theirs)
{
	struct guest guests[] = { TWICE({ busy, .cpu_plus_one = DOM0_CPU }),
				  { sleepy, .cpu_plus_one = DOM0_CPU },
				  { bursty, .cpu_plus_one = DOM0_CPU } };

	profile((struct host){ guests, OP_COUNT(guests), .seed = 1 }, 200);
	for (size_t i = 0; i < OP_COUNT(guests); i++)
		assert_none_has_too_much(&guests[i]);
	assert_true(unseen(&guests[0]) < 3 && unseen(&guests[1]) < 3);
}

TEST(guests_of_several_vcpus_have_true_shares_and_waiting_times)
{
	struct guest guests[] = { { sleepy, .vcpus = 16 },
				  { bursty, .vcpus = 3 },
				  { busy, .vcpus = 4, .cpu_plus_one = CROWDED_CPU },
				  { busy, .vcpus = 2, .cpu_plus_one = DOM0_CPU } };

	for (size_t i = 0; i < OP_COUNT(guests); i++) {
		struct guest *guest = &guests[i];

		profile((struct host){ guest, 1, .seed = 1 }, 60);
		assert_none_has_too_much(guest);
		assert_true(unseen(guest) < (guest->cpu_plus_one == DOM0_CPU ? 5 : 1));
		if (guest->cpu_plus_one)
			assert_float_equal(percent(guest->total.waiting_ns, guest->waited_ns), 100,
					   10);
	}
}

TEST(the_start_of_a_burst_after_a_long_sleep_gets_its_share)
{
	static const struct phase seldom[] = {
		{ ASLEEP, 4000 * MS }, { HOT_B, 100 * MS }, { HOT_A, 300 * MS }, { 0 }
	};
	struct guest guest = { .phases = seldom };

	profile((struct host){ &guest, 1, .seed = 1 }, 2000);
	assert_true(worst_error(&guest) < 3);
}

TEST(samples_have_the_time_of_the_work)
{
	for (uint64_t seed = 1; seed <= 50; seed++) {
		struct guest guest = { busy, .paused = true };
		struct host host = { &guest, 1, .seed = seed };

		host_start(&host);
		host_run(&host, 70 * OP_SECOND);

		uint64_t began_ns = host.now_ns;

		host_set_paused(&host, &guest, false);
		host_run(&host, 3 * OP_SECOND);
		host_set_paused(&host, &guest, true);
		host_run(&host, 3 * OP_SECOND);
		host_stop(&host);
		assert_in_range(guest.first_sample_ns - began_ns, 0, 200 * MS);
		assert_in_range(guest.last_sample_ns - began_ns, 2990 * MS, 3010 * MS);
		assert_true(unseen(&guest) < 1);
	}
}

TEST(a_new_guest_is_seen_as_soon_as_it_runs)
{
	struct guest guest = { busy, .paused = true };
	struct host host = { &guest, 1, .seed = 1 };

	host_start(&host);
	host_run(&host, 10 * OP_SECOND);

	uint64_t began_ns = host.now_ns;

	host_set_paused(&host, &guest, false);
	host_run(&host, OP_SECOND);
	host_stop(&host);
	assert_in_range(guest.first_sample_ns - began_ns, 0, 15 * MS);
}

TEST(time_in_which_the_sampler_was_held_up_is_unseen)
{
	struct guest guest = { .phases = busy };
	struct host host = { &guest, 1, .seed = 1 };

	host_start(&host);
	host_run(&host, 2 * OP_SECOND);
	host.now_ns += 650 * MS;
	host_run(&host, 2 * OP_SECOND);
	host_stop(&host);
	assert_adds_up(&guest);
	assert_in_range(guest.lost, 620, 660);
	for (size_t i = 0; i < PLACES; i++)
		assert_true(guest.samples[i].squares < 4 * guest.samples[i].sum + 1);
}

TEST(work_that_no_look_can_see_is_lost_not_guessed)
{
	static const struct phase fleeting[] = { { HOT_A, 2 * US }, { ASLEEP, MS }, { 0 } };
	struct guest guest = { .phases = fleeting };

	profile((struct host){ &guest, 1, 1, .costs = &emulated_costs }, 20);
	assert_int_equal(placed(&guest).sum, 0);
	assert_int_equal(guest.lost, guest.total.cpu_ns / PERIOD_NS);
}

TEST(waiting_for_a_cpu_is_told_from_a_pause_and_from_waiting_for_qemu)
{
	static const struct phase emulated[] = { { HOT_A, MS }, { AT_DEVICE, 2 * MS }, { 0 } };
	struct guest guests[] = { TWICE({ busy, .cpu_plus_one = CROWDED_CPU }),
				  { busy, .vcpus = 2 },
				  { busy, .paused = true },
				  { .phases = emulated } };

	profile((struct host){ guests, OP_COUNT(guests), .seed = 1 }, 30);
	assert_float_equal(percent(guests[0].total.waiting_ns, guests[0].waited_ns), 100, 3);
	assert_true(percent(guests[2].total.waiting_ns, guests[2].total.cpu_ns) < 0.1);
	assert_int_equal(guests[3].total.waiting_ns + guests[3].stops + guests[3].lost, 0);
	assert_float_equal(percent(guests[4].total.emulation_ns, guests[4].at_device_ns), 100, 3);
	assert_true(percent(guests[4].total.waiting_ns, guests[4].at_device_ns) < 0.1);
}

TEST(idle_and_unlisted_guests_are_seldom_polled_and_never_stopped)
{
	static const struct phase done[] = { { HOT_A, US }, { ASLEEP, 100000 * OP_SECOND }, { 0 } };
	struct guest guests[] = { { .phases = done },
				  { busy, .unlisted = true },
				  { .phases = busy } };

	profile((struct host){ guests, OP_COUNT(guests), 1, .settings.idle_looks = true }, 60);
	assert_int_equal(guests[0].stops + guests[1].stops, 0);
	assert_int_equal((uint64_t)placed(&guests[0]).sum + guests[0].lost, 0);
	assert_in_range(guests[0].polls, 60 * 15, 60 * 20);
	assert_in_range(guests[0].idle_looks, 45, 60);
	assert_in_range(guests[1].idle_looks + guests[2].idle_looks, 0, 1);
	assert_in_range(guests[1].polls, 60 * 5 - 2, 60 * 5 + 2);
	assert_float_equal(percent(guests[1].total.cpu_ns, 60 * OP_SECOND), 100, 0.1);
}

TEST(a_destroyed_guest_keeps_its_time_and_is_left_alone)
{
	struct guest guests[] = { { .phases = busy }, { .phases = busy }, { .phases = idle } };
	struct host host = { guests, OP_COUNT(guests), .seed = 1 };

	host_start(&host);
	host_run(&host, 5 * OP_SECOND);
	guests[0].destroyed = true;
	guests[0].polls = 0;
	host_run(&host, 5 * OP_SECOND);
	host_stop(&host);
	assert_in_range(placed(&guests[0]).sum, 4900, 5000);
	assert_in_range(placed(&guests[1]).sum, 9850, 10000);
	assert_int_equal(guests[0].polls, 1);
}

static void assert_overhead_holds(unsigned count, unsigned vcpus, double overhead,
				  const struct costs *costs)
{
	op_auto(free) struct guest *guests = op_calloc(count, sizeof(*guests));
	const uint64_t seconds = 30;

	for (unsigned i = 0; i < count; i++)
		guests[i] = (struct guest){ busy, .vcpus = vcpus };

	struct host host = profile(
		(struct host){ guests, count, 1, costs, .settings.overhead = overhead / 100 },
		seconds);
	double dom0 = percent(host.sampler_ns, seconds * OP_SECOND), most_taken = 0;

	for (const struct guest *guest = guests; guest < guests + count; guest++) {
		most_taken = OP_MAX(most_taken, percent(guest->stopped_ns, guest->total.cpu_ns));
		assert_float_equal(percent(guest->total.stolen_ns, guest->stopped_ns), 100, 15);
		assert_adds_up(guest);
		assert_true(unseen(guest) < 3);
	}
	assert_true(most_taken <= overhead);
	assert_true(dom0 <= 10 * overhead);
	/* It is not met by hardly looking. */
	assert_true(most_taken > overhead / 2 || dom0 > 5 * overhead);
}

TEST(the_overhead_holds_from_one_vcpu_to_four_hundred)
{
	const struct costs *const hosts[] = { &real_costs, &emulated_costs };

	for (size_t i = 0; i < OP_COUNT(hosts); i++) {
		assert_overhead_holds(1, 1, 1, hosts[i]);
		assert_overhead_holds(1, 1, 0.1, hosts[i]);
		assert_overhead_holds(100, 4, 1, hosts[i]);
		assert_overhead_holds(400, 1, 0.5, hosts[i]);
		assert_overhead_holds(4, 100, 2, hosts[i]);
	}
}

/* The percentage of a dom0 CPU that all of it takes, after the first costs have been seen. */
static double all_together(struct guest *guests, unsigned count)
{
	struct host host = { guests, count, .seed = 1 };
	const uint64_t ns = 30 * OP_SECOND;

	host_start(&host);
	host_run(&host, 3 * OP_SECOND);
	host.sampler_ns = 0;
	host.others_ns = 0;
	host_run(&host, ns);
	host_stop(&host);
	for (unsigned i = 0; i < count; i++) {
		assert_adds_up(&guests[i]);
		assert_true(unseen(&guests[i]) < 10);
	}
	return percent(host.sampler_ns + (uint64_t)host.others_ns, ns);
}

TEST(naming_and_waits_share_the_samplers_limit)
{
	static const struct {
		unsigned count, vcpus;
		uint64_t naming_ns;
		double waits_wish;
	} hosts[] = { { 1, 1, 500 * US, 0 },
		      { 1, 32, 100 * US, 0.01 },
		      { 8, 2, 30 * US, 0.01 },
		      { 100, 1, 30 * US, 0.01 },
		      { 100, 2, 100 * US, 0 } };

	for (size_t i = 0; i < OP_COUNT(hosts); i++) {
		op_auto(free) struct guest *guests = op_calloc(hosts[i].count, sizeof(*guests));

		for (unsigned guest = 0; guest < hosts[i].count; guest++)
			guests[guest] = (struct guest){ busy, hosts[i].vcpus,
							.naming_ns = hosts[i].naming_ns,
							.waits_wish = hosts[i].waits_wish };

		double dom0 = all_together(guests, hosts[i].count);

		print_message("%.1f%% of a CPU\n", dom0);
		assert_true(dom0 > 5 && dom0 <= 10);
	}
}

TEST(a_guest_that_is_dear_to_name_leaves_its_neighbour_its_looks)
{
	struct guest alone = { busy, .naming_ns = 10 * US };
	struct guest pair[] = { alone, { busy, .naming_ns = 5 * MS } };

	all_together(&alone, 1);
	assert_true(all_together(pair, OP_COUNT(pair)) <= 10);
	assert_true(pair[0].looks > alone.looks / 10 * 9);
	assert_true(worst_error(&pair[1]) < 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(three_guests_on_one_cpu_have_true_shares_whatever_the_seed),
		cmocka_unit_test(the_margin_covers_the_truth_about_nineteen_times_in_twenty),
		cmocka_unit_test(a_look_does_not_find_the_spinning_that_the_last_one_caused),
		cmocka_unit_test(guests_of_several_vcpus_have_true_shares_and_waiting_times),
		cmocka_unit_test(
			bursts_that_xen_hides_on_the_samplers_cpu_are_unseen_and_not_given_to_others),
		cmocka_unit_test(
			guests_that_share_the_samplers_cpu_get_no_time_that_was_not_theirs),
		cmocka_unit_test(the_start_of_a_burst_after_a_long_sleep_gets_its_share),
		cmocka_unit_test(samples_have_the_time_of_the_work),
		cmocka_unit_test(a_new_guest_is_seen_as_soon_as_it_runs),
		cmocka_unit_test(time_in_which_the_sampler_was_held_up_is_unseen),
		cmocka_unit_test(work_that_no_look_can_see_is_lost_not_guessed),
		cmocka_unit_test(waiting_for_a_cpu_is_told_from_a_pause_and_from_waiting_for_qemu),
		cmocka_unit_test(idle_and_unlisted_guests_are_seldom_polled_and_never_stopped),
		cmocka_unit_test(a_destroyed_guest_keeps_its_time_and_is_left_alone),
		cmocka_unit_test(the_overhead_holds_from_one_vcpu_to_four_hundred),
		cmocka_unit_test(naming_and_waits_share_the_samplers_limit),
		cmocka_unit_test(a_guest_that_is_dear_to_name_leaves_its_neighbour_its_looks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
