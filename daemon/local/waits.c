#include "daemon/local/waits.h"

#include "daemon/host/reason.h"
#include "daemon/local/sighting.h"
#include "daemon/local/unwind.h"
#include "libutil/clock.h"
#include "libutil/text.h"

#define LEAST_PAUSE_NS (20 * OP_MILLISECOND)
#define PAUSE_PER_COST 50 /* so rounds take about 2% of a CPU */
#define STEP_NS (4 * OP_MILLISECOND)
/* A wait is counted in parts this long, and after a while in longer ones. */
#define PART_NS (200 * OP_MILLISECOND)
#define LONG_WAIT_NS (10 * OP_SECOND)
/* Blocked time is kept this many rounds for a sighting, and is otherwise less than the noise. */
#define PATIENT_ROUNDS 5
#define NOISE_NS (2 * OP_MILLISECOND)
#define SHORT_TURN_NS (500 * OP_MICROSECOND)

struct place {
	enum op_wait_reason reason; /* OP_WAIT_NONE where time is not counted */
	OP_VECTOR(struct opd_frame) frames; /* they hold their images */
};

struct waiter {
	uint32_t pid, tid;
	uint64_t born_ns;
	uint64_t counted_ns; /* the time of `times`, or of the last part since then */
	uint64_t pause_ns; /* before the round that first saw it */
	struct opd_thread_times times;
	uint64_t blocks;
	int64_t owed_ns; /* blocked time that has no place yet; below 0, counted too soon */
	uint64_t advance_ns; /* time in the queue that was counted before the scheduler did */
	uint64_t unplaced_ns; /* time in the queue, until the thread is seen somewhere */

	bool blocked, has_run, is_gone;
	uint64_t blocked_since_ns, still_blocked_ns;
	struct place blocked_at, ran_at;
};

/* One call tells that none of a process's threads has run. */
struct process_clock {
	clockid_t id;
	uint64_t ran_ns, round;
	bool moved;
};

struct opd_waits {
	struct opd_processes *all;
	struct opd_kernel *kernel;
	unsigned event, callgraph;
	uint64_t started_ns;
	struct op_intmap waiters; /* by tid */
	struct op_intmap clocks; /* by pid */

	uint64_t round, pause_ns;
	OP_VECTOR(uint32_t) to_visit;
	uint64_t cost_ns, last_cost_ns; /* in CPU time, of this round and the one before */
};

static void keep_place(struct place *place, enum op_wait_reason reason,
		       const struct opd_frame *frames, unsigned depth)
{
	for (unsigned i = 0; i < depth; i++)
		opd_image_get(frames[i].image);
	op_vector_each(frame, &place->frames)
		opd_image_put(frame->image);
	place->frames.count = 0;
	for (unsigned i = 0; i < depth; i++)
		op_vector_push(&place->frames, frames[i]);
	place->reason = reason;
}

/* Counts a wait that ended at `end_ns`. */
static void count(struct opd_waits *waits, const struct waiter *waiter, const struct place *place,
		  enum op_wait_reason reason, uint64_t length_ns, uint64_t end_ns)
{
	struct opd_domain *domain = waits->all->files.domain;
	struct opd_sample sample = { .event = waits->event,
				     .time_ns = end_ns - length_ns / 2,
				     .cpu = OP_ALL,
				     .frames = place->frames.items,
				     .depth = place->frames.count,
				     .weight = (length_ns + OP_MICROSECOND / 2) / OP_MICROSECOND,
				     .reason = reason };
	struct opd_frame unknown = { .flags = OPD_FRAME_CUT };

	if (!reason || !sample.weight)
		return;
	if (!sample.depth) {
		unknown.image = opd_domain_unknown(domain, reason != OP_WAIT_CPU);
		sample.frames = &unknown;
		sample.depth = 1;
	}
	opd_process_identify(waits->all, opd_process_find(waits->all, waiter->pid), waiter->tid,
			     &sample);
	opd_domain_add(domain, &sample);
}

static void pay(struct opd_waits *waits, struct waiter *waiter)
{
	if (waiter->owed_ns <= 0)
		return;
	count(waits, waiter, &waiter->blocked_at, waiter->blocked_at.reason, waiter->owed_ns,
	      waiter->counted_ns);
	waiter->owed_ns = 0;
}

/* Counts the time for which it is known to have stayed where it was. */
static void pay_for_staying(struct opd_waits *waits, struct waiter *waiter)
{
	if (!waiter->blocked || waiter->still_blocked_ns <= waiter->counted_ns)
		return;
	waiter->owed_ns += (int64_t)(waiter->still_blocked_ns - waiter->counted_ns);
	waiter->counted_ns = waiter->still_blocked_ns;
	pay(waits, waiter);
}

static void stay(struct opd_waits *waits, struct waiter *waiter, uint64_t now)
{
	enum op_wait_reason reason = waiter->blocked_at.reason;

	waiter->still_blocked_ns = now;
	/* Idle threads are many, and each flush counts them anyway. */
	if (now >= waiter->counted_ns + PART_NS &&
	    (now < waiter->blocked_since_ns + LONG_WAIT_NS || reason == OP_WAIT_DISK ||
	     reason == OP_WAIT_LOCK))
		pay_for_staying(waits, waiter);
}

/* Splits the time since the last count three ways, and counts the queue's part. */
static void settle(struct opd_waits *waits, struct waiter *waiter,
		   const struct opd_thread_times *times, uint64_t now, bool is_ready)
{
	uint64_t elapsed = now - OP_MIN(waiter->counted_ns, now);
	uint64_t ran = times->ran_ns - OP_MIN(waiter->times.ran_ns, times->ran_ns);
	uint64_t queued = times->queued_ns - OP_MIN(waiter->times.queued_ns, times->queued_ns);

	if (is_ready && !ran && !waiter->blocked && times->turns == waiter->times.turns) {
		queued = elapsed;
		waiter->advance_ns += elapsed;
	} else {
		queued -= OP_MIN(waiter->advance_ns, queued);
		waiter->advance_ns = 0;
	}

	/* With short turns it is not being preempted, but is queued whenever it wakes. */
	bool on_waking = waiter->blocked_at.frames.count &&
			 (ran < (times->turns - waiter->times.turns) * SHORT_TURN_NS ||
			  !waiter->ran_at.frames.count);
	const struct place *place = on_waking ? &waiter->blocked_at : &waiter->ran_at;

	waiter->unplaced_ns += queued;
	if (place->frames.count || waiter->unplaced_ns > OP_SECOND) {
		count(waits, waiter, place, OP_WAIT_CPU, waiter->unplaced_ns, now);
		waiter->unplaced_ns = 0;
	}
	waiter->owed_ns += (int64_t)elapsed - (int64_t)(ran + queued);
	waiter->times = *times;
	waiter->counted_ns = now;
	waiter->has_run = waiter->blocked = false;
}

static enum op_wait_reason add_kernel_frames(struct opd_waits *waits, struct opd_sighting *sighting,
					     struct opd_stack *stack)
{
	op_auto(strings) struct op_strings names = { 0 };

	for (char *rest = sighting->kernel_stack.data, *line; (line = op_next_line(&rest));) {
		const char *text = *line == '[' ? op_trim(strchrnul(line, ' ')) : line;
		struct opd_frame *frame = *text && *text != '0' ? opd_stack_push(stack) : NULL;

		if (!frame)
			continue;
		opd_kernel_place_spelt(waits->kernel, text, frame);
		op_vector_push(&names, op_strndup(text, strcspn(text, "+")));
		if (!strchr(text, '+'))
			opd_stack_cut(stack);
	}
	return opd_wait_reason((const char *const *)names.items, names.count,
			       sighting->state == 'D');
}

static void place_blocked(struct opd_waits *waits, struct waiter *waiter,
			  struct opd_sighting *sighting)
{
	struct opd_stack stack;

	stack.depth = 0;
	stack.limit = OP_MAX_DEPTH;

	enum op_wait_reason reason = add_kernel_frames(waits, sighting, &stack);
	struct opd_process *process = opd_process_find(waits->all, waiter->pid);
	struct opd_user_state state = {
		.pc = sighting->user_pc,
		.sp = sighting->user_sp,
		.word_size = sighting->user_sp > UINT32_MAX ? 8 : 4,
		.stack = (const uint8_t *)sighting->user_stack.data,
		.stack_size = sighting->user_stack.size,
	};

	stack.limit = OP_MIN(stack.depth + waits->callgraph + 1, OP_MAX_DEPTH);
	waits->all->time_ns = sighting->time_ns;
	if (sighting->user_sp && process->program)
		opd_unwind_copy(waits->all, process, &state, &stack);
	else if (waits->callgraph && process->program)
		opd_stack_cut(&stack);
	/* A kernel thread without work waits for nothing, and neither does a dead one. */
	keep_place(&waiter->blocked_at, strchr("IPZX", sighting->state) ? OP_WAIT_NONE : reason,
		   stack.frames, stack.depth);
}

static void sight(struct opd_waits *waits, struct waiter *waiter)
{
	op_auto(sighting) struct opd_sighting *sighting = opd_sighting_take(
		waits->all->files.worker, waiter->pid, waiter->tid, waits->callgraph);
	int64_t most_owed = (int64_t)(PATIENT_ROUNDS * waits->pause_ns);

	/* Its memory is locked by a thread that is stuck.  It is left alone until it moves. */
	if (!sighting) {
		keep_place(&waiter->blocked_at, OP_WAIT_OTHER, NULL, 0);
		opd_thread_times_read(waiter->pid, waiter->tid, &waiter->times);
		waiter->blocked = true;
	}
	if (!sighting || !sighting->found)
		return;

	bool was_blocked = waiter->blocked;

	settle(waits, waiter, &sighting->times, sighting->time_ns, sighting->state == 'R');
	/* It left its last place at some time between the two rounds. */
	if (was_blocked && waiter->owed_ns > 0) {
		int64_t rest_ns = waiter->owed_ns / 2;

		waiter->owed_ns -= rest_ns;
		pay(waits, waiter);
		waiter->owed_ns = rest_ns;
	}
	if (sighting->state != 'R') {
		place_blocked(waits, waiter, sighting);
		waiter->blocked = true;
		waiter->blocked_since_ns = waiter->still_blocked_ns = sighting->time_ns;
		pay(waits, waiter);
	} else if (waiter->owed_ns > most_owed && sighting->blocks != waiter->blocks) {
		pay(waits, waiter);
	} else {
		/* It has not blocked, so the rest went to interrupts or to the hypervisor. */
		waiter->owed_ns = OP_MIN(waiter->owed_ns, most_owed);
	}
	waiter->blocks = sighting->blocks;
}

static bool process_has_run(struct opd_waits *waits, uint32_t pid)
{
	struct op_intmap_slot *slot = op_intmap_insert(&waits->clocks, pid);

	if (!slot->pointer) {
		struct process_clock *added = slot->pointer = op_new(struct process_clock);

		if (clock_getcpuclockid(pid, &added->id))
			added->id = CLOCK_MONOTONIC;
	}

	struct process_clock *clock = slot->pointer;

	if (clock->round != waits->round) {
		uint64_t ran_ns = op_clock_ns(clock->id);

		*clock = (struct process_clock){ clock->id, ran_ns, waits->round,
						 !ran_ns || ran_ns != clock->ran_ns };
	}
	return clock->moved;
}

static void visit(struct opd_waits *waits, struct waiter *waiter)
{
	struct opd_thread_times times;
	uint64_t now = op_now_ns();

	if (!process_has_run(waits, waiter->pid) && waiter->blocked) {
		stay(waits, waiter, now);
		return;
	}
	/* It has ended, and the news of that is on its way or was lost. */
	if (!opd_thread_times_read(waiter->pid, waiter->tid, &times)) {
		waiter->is_gone = true;
		return;
	}
	if (!waiter->counted_ns) {
		waiter->times = times;
		waiter->counted_ns = waits->round == 1 ? waits->started_ns : now;
	}
	if (waiter->blocked && times.turns == waiter->times.turns) {
		stay(waits, waiter, now);
		return;
	}
	pay_for_staying(waits, waiter);

	bool has_run = times.ran_ns != waiter->times.ran_ns;
	uint64_t busy_ns =
		times.ran_ns + times.queued_ns - (waiter->times.ran_ns + waiter->times.queued_ns);
	int64_t owed_ns = waiter->owed_ns + (int64_t)(now - waiter->counted_ns - busy_ns);

	if (has_run && owed_ns < (int64_t)NOISE_NS)
		settle(waits, waiter, &times, now, true);
	else
		sight(waits, waiter);
}

static void retire(struct opd_waits *waits, struct waiter *waiter, uint64_t ended_ns)
{
	/* One that lived for less than a round stands for those like it that no round saw. */
	if (ended_ns && waiter->born_ns)
		ended_ns = OP_MAX(ended_ns, waiter->born_ns + waiter->pause_ns);
	waiter->still_blocked_ns = OP_MAX(waiter->still_blocked_ns, ended_ns);
	pay_for_staying(waits, waiter);
	if (waiter->blocked_at.frames.count)
		pay(waits, waiter);
	count(waits, waiter, waiter->ran_at.frames.count ? &waiter->ran_at : &waiter->blocked_at,
	      OP_WAIT_CPU, waiter->unplaced_ns, waiter->counted_ns);
	keep_place(&waiter->blocked_at, OP_WAIT_NONE, NULL, 0);
	keep_place(&waiter->ran_at, OP_WAIT_NONE, NULL, 0);
	op_vector_deinit(&waiter->blocked_at.frames);
	op_vector_deinit(&waiter->ran_at.frames);
	op_intmap_remove(&waits->waiters, waiter->tid);
	free(waiter);
}

static void retire_ended(struct opd_waits *waits, bool all)
{
	op_auto(vector) OP_VECTOR(struct waiter *) ended = { 0 };

	op_intmap_each(slot, &waits->waiters) {
		struct waiter *waiter = slot->pointer;
		const struct opd_thread *thread =
			op_intmap_pointer(&waits->all->threads, slot->key);

		if (all || !thread || thread->ended_ns || thread->born_ns != waiter->born_ns)
			op_vector_push(&ended, waiter);
	}
	op_vector_each(waiter, &ended) {
		const struct opd_thread *thread =
			op_intmap_pointer(&waits->all->threads, (*waiter)->tid);

		retire(waits, *waiter, thread ? thread->ended_ns : 0);
	}
}

static void forget_clocks(struct opd_waits *waits)
{
	struct op_intmap kept = { 0 };

	op_intmap_each(slot, &waits->clocks) {
		if (((struct process_clock *)slot->pointer)->round + 1 >= waits->round)
			op_intmap_insert(&kept, slot->key)->pointer = slot->pointer;
		else
			free(slot->pointer);
	}
	op_intmap_deinit(&waits->clocks);
	waits->clocks = kept;
}

static void begin_round(struct opd_waits *waits)
{
	uint32_t self = getpid();

	retire_ended(waits, false);
	waits->round++;
	op_intmap_each(slot, &waits->all->threads) {
		const struct opd_thread *thread = slot->pointer;

		if (thread->ended_ns || !thread->pid || thread->pid == self)
			continue;

		struct op_intmap_slot *known = op_intmap_insert(&waits->waiters, thread->tid);
		struct waiter added = { thread->pid,	 thread->tid,
					thread->born_ns, thread->born_ns,
					waits->pause_ns, .blocked_at.reason = OP_WAIT_OTHER };

		known->pointer = known->pointer ?: op_memdup(&added, sizeof(added));
		op_vector_push(&waits->to_visit, thread->tid);
	}
}

static void go_on(struct opd_waits *waits, uint64_t until_ns)
{
	if (!waits->to_visit.count)
		begin_round(waits);
	while (waits->to_visit.count && op_now_ns() < until_ns) {
		uint32_t tid = waits->to_visit.items[--waits->to_visit.count];
		struct waiter *waiter = op_intmap_pointer(&waits->waiters, tid);

		if (waiter && !waiter->is_gone)
			visit(waits, waiter);
	}
}

uint64_t opd_waits_step(struct opd_waits *waits)
{
	uint64_t before_ns = op_clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	go_on(waits, op_now_ns() + STEP_NS);
	waits->cost_ns += op_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns;
	if (waits->to_visit.count)
		return 0;

	/* A single dear round has read symbols or unwinding tables, which it will not do again. */
	uint64_t cost_ns = OP_MIN(waits->cost_ns, waits->last_cost_ns);

	waits->pause_ns = OP_MAX(cost_ns * PAUSE_PER_COST, LEAST_PAUSE_NS);
	waits->last_cost_ns = waits->cost_ns;
	waits->cost_ns = 0;
	/* At random, so as not to keep step with a workload. */
	return waits->pause_ns / 2 + op_hash(&before_ns, sizeof(before_ns)) % waits->pause_ns;
}

void opd_waits_flush(struct opd_waits *waits)
{
	retire_ended(waits, false);
	op_intmap_each(slot, &waits->waiters)
		pay_for_staying(waits, slot->pointer);
	forget_clocks(waits);
}

void opd_waits_saw(struct opd_waits *waits, const struct opd_sample *sample)
{
	struct waiter *waiter = op_intmap_pointer(&waits->waiters, sample->tid);

	if (!waiter || waiter->has_run)
		return;
	waiter->has_run = true;
	keep_place(&waiter->ran_at, OP_WAIT_CPU, sample->frames, sample->depth);
}

struct op_error *opd_waits_create(struct opd_processes *all, struct opd_kernel *kernel,
				  struct opd_waits **ret)
{
	struct opd_thread_times own;

	if (!opd_thread_times_read(getpid(), getpid(), &own) || !own.turns)
		return op_error_remedy(
			op_error_new(
				"cannot record waits: this kernel keeps no /proc/PID/schedstat"),
			"leave out --waits, or use a kernel with CONFIG_SCHED_INFO");
	*ret = op_new(struct opd_waits);
	**ret = (struct opd_waits){ all,
				    kernel,
				    opd_domain_wait_event(all->files.domain),
				    opd_domain_setup(all->files.domain)->callgraph,
				    op_now_ns(),
				    .pause_ns = LEAST_PAUSE_NS };
	return NULL;
}

void opd_waits_finish(struct opd_waits *waits)
{
	if (!waits)
		return;
	waits->to_visit.count = 0;
	go_on(waits, UINT64_MAX);
	retire_ended(waits, true);
	op_intmap_each(slot, &waits->clocks)
		free(slot->pointer);
	op_intmap_deinit(&waits->clocks);
	op_intmap_deinit(&waits->waiters);
	op_vector_deinit(&waits->to_visit);
	free(waits);
}
