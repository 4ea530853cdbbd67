#include "daemon/xen/ledger.h"

/* A vCPU that can be seen at all escapes this many polls at work once in 20,000 times. */
#define PATIENCE_SPANS 10

void opd_ledger_add(struct opd_ledger *ledger, const struct opd_sighting *sighting,
		    const void *stack)
{
	if (ledger->paid) {
		ledger->paid = false;
		ledger->sightings.count = 0;
		op_buffer_truncate(&ledger->stacks, 0);
	}
	op_vector_push(&ledger->sightings, *sighting);
	if (sighting->look.stack_bytes)
		op_buffer_add(&ledger->stacks, stack, sighting->look.stack_bytes);
}

/* Rounds the running total, not each share, so that the shares add up. */
static void share_out(struct opd_ledger *ledger, uint64_t samples, struct opd_payee *payee)
{
	const char *stack = op_buffer_text(&ledger->stacks);
	uint64_t all_ns = 0, so_far_ns = 0, given = 0;

	op_vector_each(sighting, &ledger->sightings)
		all_ns += sighting->span_ns;
	op_vector_each(sighting, &ledger->sightings) {
		so_far_ns += sighting->span_ns;

		uint64_t due =
			(uint64_t)((double)so_far_ns / (double)all_ns * (double)samples + 0.5);

		if (due > given)
			payee->place(payee, &sighting->look, stack, due - given);
		given = due;
		stack += sighting->look.stack_bytes;
	}
	ledger->paid = true;
}

/* Takes the whole periods out of what is owed beyond `keep_ns`. */
static uint64_t take_samples(struct opd_ledger *ledger, uint64_t keep_ns, uint64_t period_ns)
{
	uint64_t samples = ledger->owed_ns > keep_ns ? (ledger->owed_ns - keep_ns) / period_ns : 0;

	ledger->owed_ns -= samples * period_ns;
	return samples;
}

void opd_ledger_pay(struct opd_ledger *ledger, const struct opd_account *account,
		    struct opd_payee *payee)
{
	ledger->owed_ns += account->cpu_ns;
	if (ledger->sightings.count && !ledger->paid) {
		share_out(ledger, take_samples(ledger, 0, payee->period_ns), payee);
		ledger->patience_ns = 0;
		return;
	}
	ledger->patience_ns =
		OP_MAX(ledger->patience_ns, PATIENCE_SPANS * account->longest_span_ns);

	uint64_t unseen = take_samples(ledger, ledger->patience_ns, payee->period_ns);

	if (unseen) {
		/* Whatever it is doing now, it is not what was last seen. */
		ledger->sightings.count = 0;
		payee->lose(payee, unseen);
	}
}

void opd_ledger_close(struct opd_ledger *ledger, struct opd_payee *payee)
{
	uint64_t samples = take_samples(ledger, 0, payee->period_ns);

	if (samples && ledger->sightings.count)
		share_out(ledger, samples, payee);
	else if (samples)
		payee->lose(payee, samples);
	opd_ledger_deinit(ledger);
}

void opd_ledger_deinit(struct opd_ledger *ledger)
{
	op_vector_deinit(&ledger->sightings);
	op_buffer_deinit(&ledger->stacks);
	*ledger = (struct opd_ledger){ 0 };
}
