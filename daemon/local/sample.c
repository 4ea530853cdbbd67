/* Places one of the kernel's samples, with its stack. */
#include "daemon/local/private.h"
#include "daemon/local/unwind.h"

struct sample_record {
	struct perf_event_header header;
	uint64_t address;
	uint32_t pid, tid;
	uint64_t time_ns;
	uint64_t rest[];
};

/* Part of a call chain. */
struct addresses {
	const uint64_t *items;
	size_t count;
};

struct extras {
	struct addresses kernel, user;
	bool chain_is_full;
	struct opd_user_state state; /* its word size is 0 if there is none */
};

static const uint64_t *parse_chain(const struct opd_stream *stream, const uint64_t *words,
				   struct extras *extras)
{
	size_t count = *words++, frames = 0;

	for (size_t i = 0; i < count;) {
		uint64_t context = words[i++];
		struct addresses part = { words + i, 0 };

		for (; i < count && words[i] < (uint64_t)PERF_CONTEXT_MAX; i++)
			part.count++;
		frames += part.count;
		if (context == (uint64_t)PERF_CONTEXT_KERNEL)
			extras->kernel = part;
		else if (context == (uint64_t)PERF_CONTEXT_USER)
			extras->user = part;
	}
	extras->chain_is_full = frames >=
				(size_t)(stream->attr.sample_max_stack ?: PERF_MAX_STACK_DEPTH);
	return words + count;
}

static void place_kernel_address(struct opd_perf *perf, uint64_t address, struct opd_frame *frame)
{
	if (!perf->dom0 || !opd_dom0_place(perf->dom0, address, frame))
		opd_kernel_place(perf->kernel, address, frame);
}

/*
 * In dom0: adds Xen's frame if the time was Xen's, and places the kernel's innermost frame.
 * Returns how many of the chain's entries that has used.
 */
static size_t start_in_dom0(struct opd_perf *perf, const struct addresses *chain,
			    struct opd_frame *innermost, struct opd_stack *stack)
{
	uint64_t caller = chain->count > 1 ? chain->items[1] : 0;
	size_t used = 1;

	if (chain->count &&
	    opd_dom0_place_entry(perf->dom0, chain->items[0], caller, stack->frames)) {
		stack->depth++;
		return used;
	}
	while (used < chain->count && used <= OPD_DELIVERY_FRAMES &&
	       opd_dom0_is_delivery(innermost))
		place_kernel_address(perf, chain->items[used++] - 1, innermost);
	if (used > 1 && opd_dom0_place_batch(perf->dom0, innermost, stack->frames))
		stack->depth++;
	return used;
}

/* False if the stack can go no further. */
static bool add_kernel_frames(struct opd_perf *perf, uint64_t address, const struct extras *extras,
			      struct opd_stack *stack)
{
	/* The chain starts with the interrupted address, which precise sampling may have corrected.
	 */
	const struct addresses *chain = &extras->kernel;
	struct opd_frame innermost, *frame;

	place_kernel_address(perf, address, &innermost);

	size_t used = perf->dom0 ? start_in_dom0(perf, chain, &innermost, stack) : 1;

	if (!(frame = opd_stack_push(stack)))
		return false;
	*frame = innermost;
	for (size_t i = used; i < chain->count; i++) {
		if (!(frame = opd_stack_push(stack)))
			return false;
		place_kernel_address(perf, chain->items[i], frame);
		frame->flags = OPD_FRAME_RETURN;
	}
	if (!chain->count || (extras->chain_is_full && !extras->user.count))
		opd_stack_cut(stack);
	return true;
}

static void build_stack(struct opd_stream *stream, const struct sample_record *record, bool user,
			struct opd_process *process, struct opd_stack *stack)
{
	struct opd_perf *perf = stream->perf;
	struct opd_processes *all = &perf->processes;
	struct extras extras = { 0 };
	const uint64_t *words = parse_chain(stream, record->rest, &extras);

	extras.state.chain = extras.user.items;
	extras.state.chain_count = extras.user.count;
	if (stream->attr.sample_type & PERF_SAMPLE_REGS_USER)
		opd_user_state_parse(words, &extras.state);
	if (!user && !add_kernel_frames(perf, record->address, &extras, stack))
		return;
	if (extras.state.word_size)
		opd_unwind_copy(all, process, &extras.state, stack);
	else if (extras.user.count)
		opd_unwind_chain(all, process, extras.user.items, extras.user.count, stack);
	else if (user)
		opd_unwind_chain(all, process, &record->address, 1, stack);
}

/*
 * A counter's interrupt comes a little late, and in the kernel not while interrupts are masked.  So
 * it may find the CPU in the other mode than the one that was counted.
 */
static void place_late(struct opd_stream *stream, const struct sample_record *record, bool user,
		       struct opd_process *process, struct opd_stack *stack)
{
	struct opd_perf *perf = stream->perf;
	struct extras extras = { 0 };

	if (user) {
		opd_kernel_place_spelt(perf->kernel, "[return to user mode]", stack->frames);
	} else if (stack->limit > 1) {
		stack->depth = 0;
	} else {
		if (stream->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
			parse_chain(stream, record->rest, &extras);

		uint64_t address = extras.user.count ? extras.user.items[0] : 0;

		opd_process_place(&perf->processes, process, opd_process_mapping(process, address),
				  address, 0, stack->frames);
	}
	if (stack->limit > 1)
		build_stack(stream, record, true, process, stack);
}

enum idleness { AT_WORK, IDLE, EITHER };

static enum idleness judge_address(struct opd_perf *perf, uint64_t address)
{
	static const char *const idle[] = { "idle", "halt", "mwait", "cpu_relax", NULL };
	/* The loop polls clocks, and a paravirtual one halts by a hypercall. */
	static const char *const either[] = { "sched_clock", "local_clock", "pvclock",
					      "read_tsc",    "rdtsc",	    "need_resched",
					      "irq_enable",  NULL };
	struct opd_frame frame;

	place_kernel_address(perf, address, &frame);
	if (opd_frame_is_named(&frame, idle))
		return IDLE;
	return opd_frame_is_named(&frame, either) || opd_dom0_is_delivery(&frame) ? EITHER :
										    AT_WORK;
}

/* For the idle task: whether it was in its loop, and not serving an interrupt. */
static bool is_idle(struct opd_stream *stream, const struct sample_record *record)
{
	struct opd_perf *perf = stream->perf;
	struct extras extras = { .kernel = { &record->address, 1 } };
	enum idleness found = EITHER;

	if (stream->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		parse_chain(stream, record->rest, &extras);
	for (size_t i = 0; found == EITHER && i < extras.kernel.count; i++) {
		uint64_t address = extras.kernel.items[i] - (i > 0);
		struct op_intmap_slot *known = op_intmap_insert(&perf->idle_addresses, address);

		known->number = known->number ?: judge_address(perf, address) + 1;
		found = known->number - 1;
	}
	return found != AT_WORK;
}

void opd_perf_sample(struct opd_stream *stream, const struct perf_event_header *record)
{
	const struct sample_record *taken = (const void *)record;
	struct opd_perf *perf = stream->perf;
	const struct op_event_info *event = &stream->event->info;
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool user = mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_GUEST_USER;
	bool in_other_mode = !(user ? event->user : event->kernel);
	struct opd_stack stack;

	if (!opd_perf_follows(perf, taken->pid) || (stream->event->filter_modes && in_other_mode) ||
	    (!taken->pid && !user && event->is_time && is_idle(stream, taken)))
		return;

	struct opd_process *process = opd_process_find(&perf->processes, taken->pid);

	perf->processes.time_ns = taken->time_ns;
	stack.depth = 1;
	stack.limit = OP_MIN(perf->context->setup->callgraph + 1, OP_MAX_DEPTH);
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER) {
		/* Xen's vPMU marks Xen's own addresses so too, while it works for another domain.
		 */
		if (!perf->dom0 || !opd_dom0_place(perf->dom0, taken->address, stack.frames)) {
			opd_domain_note(
				perf->domain,
				"some samples fell in guests that perf_event cannot tell apart; "
				"they count as unknown");
			stack.frames[0] =
				(struct opd_frame){ opd_domain_unknown(perf->domain, !user),
						    taken->address, 0 };
		}
		opd_stack_cut(&stack);
	} else if (in_other_mode) {
		place_late(stream, taken, user, process, &stack);
	} else if (user && stack.limit == 1) {
		opd_process_place(&perf->processes, process,
				  opd_process_mapping(process, taken->address), taken->address, 0,
				  stack.frames);
	} else if (stream->attr.sample_type & PERF_SAMPLE_CALLCHAIN) {
		stack.depth = 0;
		build_stack(stream, taken, user, process, &stack);
	} else {
		opd_kernel_place(perf->kernel, taken->address, stack.frames);
	}

	struct opd_sample sample = { .event = stream->event_number,
				     .time_ns = taken->time_ns,
				     .cpu = stream->cpu,
				     .frames = stack.frames,
				     .depth = stack.depth,
				     .weight = 1 };

	opd_process_identify(&perf->processes, process, taken->tid, &sample);
	opd_domain_add(perf->domain, &sample);
	if (perf->waits)
		opd_waits_saw(perf->waits, &sample);
	perf->account.counted[stream->event_index]++;
}
