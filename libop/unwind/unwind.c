#include "libop/unwind/unwind.h"

#include "libop/unwind/linux.h"

#define SCAN_WORDS 512
#define NEAR_BYTES 8192
#define ENTRY_WORDS 5 /* that a program's entry may put below its arguments */
#define LARGEST_FRAME (UINT64_C(1) << 24)

/* A frame, as a rule has found it. */
struct caller {
	uint64_t pc, sp, fp, spare;
	bool has_fp, has_spare;
	bool interrupted;
	bool loose; /* `sp` is only the least that it can be */
	struct op_site *site; /* NULL if there is no code at `pc` */
};

struct walk {
	struct op_unwinder *unwinder;
	struct op_thread *thread;
	const struct op_arch *arch;
	struct op_site *site; /* of the thread's pc, in the outermost frame so far */
	uint64_t pc, sp;
	bool loose;
	bool planted; /* no call pushed that pc */
	bool beyond; /* a good rule led out of the stack or the code that is known */
	struct caller caller;
};

enum outcome {
	LOST,
	FOUND, /* `caller` is set, as for the next three */
	PRESUMED, /* it stands only if the stack goes on from there to a root */
	FURTHER_OUT, /* frames may lie between */
	PLANTED,
	ROOT,
};

static bool evaluate(struct walk *walk, struct op_value value, uint64_t *ret)
{
	struct op_thread *thread = walk->thread;

	if (!op_thread_knows(thread, value.base))
		return false;
	*ret = thread->registers[value.base] + value.offset;
	if (value.load && !op_thread_read(thread, *ret, ret))
		return false;
	*ret += value.addend;
	return true;
}

static bool restore(struct walk *walk, unsigned reg, struct op_value value, uint64_t *ret)
{
	if (evaluate(walk, value, ret))
		return true;
	/* An epilogue's rules still point at the slots that it has already popped. */
	return value.load && value.base == OP_REG_FRAME &&
	       walk->thread->registers[OP_REG_FRAME] + value.offset < walk->sp &&
	       evaluate(walk, OP_VALUE(reg, 0), ret);
}

static bool find_frame(struct walk *walk, struct op_value value)
{
	uint64_t frame;

	if (!evaluate(walk, value, &frame))
		return false;
	op_thread_set(walk->thread, OP_REG_FRAME, frame);
	return true;
}

static bool find_return(struct walk *walk, const struct op_rule *rule)
{
	struct caller *caller = &walk->caller;

	if (!evaluate(walk, rule->pc, &caller->pc))
		return false;
	caller->pc = op_thread_unsigned(walk->thread, caller->pc);
	return evaluate(walk, rule->sp, &caller->sp);
}

/* Sets `caller` by a rule, whatever is there.  False if registers or stack are lacking for that. */
static bool follow(struct walk *walk, const struct op_rule *rule, bool likely)
{
	struct caller *caller = &walk->caller;
	const struct op_arch *arch = walk->arch;
	bool has_record = op_rule_has_record(arch, rule);
	/* Where the stack pointer does not lead to a record, the frame pointer may. */
	struct op_value by_record = OP_VALUE(arch->fp, (int32_t) - (int64_t)rule->fp.offset);

	if (!find_frame(walk, has_record && walk->loose ? by_record : rule->frame))
		return false;
	if (!find_return(walk, rule) && !(has_record && walk->site->returns &&
					  find_frame(walk, by_record) && find_return(walk, rule))) {
		walk->beyond |= likely;
		return false;
	}
	caller->loose = false;
	caller->interrupted = rule->kind != OP_RULE_CALL;
	caller->has_fp = restore(walk, arch->fp, rule->fp, &caller->fp);
	caller->has_spare = (caller->interrupted || !arch->links) &&
			    restore(walk, arch->spare, rule->spare, &caller->spare);
	caller->site = op_site_at(walk->unwinder, walk->thread, caller->pc, !caller->interrupted);
	return true;
}

static bool is_signal(const struct op_site *site)
{
	return site->table && site->table->kind == OP_RULE_SIGNAL;
}

/* Whether a function may return there: just after a call, or to a signal's trampoline. */
static bool is_return(struct walk *walk, struct op_site *site, uint64_t address)
{
	return site && (op_site_arrival(walk->unwinder, walk->thread, site, address) !=
				OP_ARRIVAL_NO_CALL ||
			is_signal(site));
}

static enum op_lead leads(struct walk *walk)
{
	const struct caller *caller = &walk->caller;

	/* Interpreters push return addresses of their own. */
	if (caller->site && caller->site->generated)
		return OP_LEADS_PERHAPS;
	if (!is_return(walk, caller->site, caller->pc))
		return OP_LEADS_ELSEWHERE;
	return op_site_leads(walk->unwinder, walk->thread, caller->site, caller->pc,
			     walk->pc - walk->site->returns);
}

static bool is_first_frame(const struct walk *walk, uint64_t sp)
{
	for (size_t i = 0; i < ENTRY_WORDS; i++) {
		if (op_linux_is_first_stack(walk->thread, sp + i * walk->arch->word))
			return true;
	}
	return false;
}

static bool holds_up(struct walk *walk, enum op_trust trust)
{
	const struct caller *caller = &walk->caller;
	struct op_site *site = caller->site;

	if (!site || caller->interrupted || site->generated)
		return site;
	if (walk->thread->moved || walk->loose || !trust)
		return leads(walk) != OP_LEADS_ELSEWHERE;
	if (!is_return(walk, site, caller->pc))
		return false;
	/* Following a call is dear, and one to just before this code needs no more proof. */
	return trust == OP_TRUST_CERTAIN || walk->pc - (caller->pc + site->callee) < NEAR_BYTES ||
	       leads(walk) != OP_LEADS_ELSEWHERE;
}

static enum outcome by_table(struct walk *walk)
{
	const struct op_rule *rule = walk->site->table;
	const struct caller *caller = &walk->caller;

	if (rule && rule->kind == OP_RULE_ROOT)
		return ROOT;
	if (!rule || !follow(walk, rule, true))
		return LOST;
	if (caller->interrupted && !caller->pc) /* a kernel's own thread */
		return ROOT;
	walk->beyond = caller->interrupted;
	if (!caller->site || (caller->sp == walk->sp && caller->pc == walk->pc))
		return LOST;
	if (walk->thread->hasty && !walk->loose &&
	    (caller->site->table || is_first_frame(walk, caller->sp)))
		return FOUND;
	return holds_up(walk, OP_TRUST_CERTAIN) ? FOUND : LOST;
}

/* Whether that word of the stack, if there is one, could be where a function returns. */
static bool may_be_return(struct walk *walk, uint64_t slot)
{
	uint64_t word;

	if (!op_thread_read(walk->thread, slot, &word))
		return true;
	word = op_thread_unsigned(walk->thread, word);
	return is_return(walk, op_site_at(walk->unwinder, walk->thread, word, true), word);
}

/* A leaf that has made no frame returns by the link register. */
static enum op_lead by_link(struct walk *walk)
{
	const struct op_rule rule = op_rule_of_call(walk->arch, OP_VALUE(walk->arch->sp, 0));

	return walk->arch->links && follow(walk, &rule, false) ? leads(walk) : OP_LEADS_ELSEWHERE;
}

/* Whether the record that gave `caller` is the function's own, and not one from further out. */
static bool owns_record(struct walk *walk, uint64_t fp)
{
	const struct caller found = walk->caller;
	uint64_t slot = walk->sp;
	bool passes_link = by_link(walk) != OP_LEADS_ELSEWHERE && walk->caller.pc != found.pc;

	walk->caller = found;
	if (passes_link)
		return false;
	if (walk->loose)
		return !walk->site->table && !walk->site->guess_count;
	while (slot < fp && fp - slot < SCAN_WORDS * sizeof(slot) && !may_be_return(walk, slot))
		slot += walk->arch->word;
	return slot == fp;
}

/* A function that keeps no frame pointer is passed over by it, but has left its return address. */
static enum outcome by_frame_pointer(struct walk *walk)
{
	const struct op_rule rule = op_rule_of_frame_pointer(walk->arch);
	uint64_t fp = walk->thread->registers[walk->arch->fp];
	struct caller *caller = &walk->caller;

	if (!follow(walk, &rule, false) || !caller->site)
		return LOST;
	caller->loose = walk->arch->links;
	if (owns_record(walk, fp))
		return holds_up(walk, OP_TRUST_DOUBTFUL) ? FOUND : LOST;
	if (!caller->has_fp ||
	    !(caller->site->generated || is_return(walk, caller->site, caller->pc)))
		return LOST;
	if (caller->site->table && caller->site->table->framed)
		return FURTHER_OUT;
	return caller->fp > fp && caller->fp - fp <= LARGEST_FRAME ? FURTHER_OUT : LOST;
}

/* A leaf may have no frame where calls link, and a kernel's record may lie on another stack. */
static bool goes_outwards(const struct walk *walk, const struct op_rule *rule)
{
	if (walk->caller.sp > walk->sp || !walk->arch->links)
		return walk->caller.sp > walk->sp;
	return walk->caller.sp == walk->sp ? !walk->site->returns :
					     walk->sp >> 63 && rule->frame.base == walk->arch->fp;
}

/* No call shows an interpreter's return address, so the guess must be sure, or meet the record. */
static bool returns_to_generated(const struct walk *walk, const struct op_site_guess *guess)
{
	const struct op_thread *thread = walk->thread;
	const struct op_arch *arch = walk->arch;

	if (!walk->site->generated || !walk->caller.site || !walk->caller.site->generated)
		return false;
	return guess->trust == OP_TRUST_CERTAIN ||
	       (op_thread_knows(thread, arch->fp) &&
		walk->caller.sp == thread->registers[arch->fp] + 2 * arch->word);
}

static enum outcome by_guesses(struct walk *walk, bool likely)
{
	const struct op_site *site = walk->site;

	for (unsigned i = 0; i < site->guess_count; i++) {
		const struct op_site_guess *guess = &site->guesses[i];

		if (likely == !guess->trust || !follow(walk, guess->rule, likely))
			continue;
		walk->beyond |= guess->trust == OP_TRUST_CERTAIN && site->returns &&
				!walk->caller.site;
		if (goes_outwards(walk, guess->rule) &&
		    (is_return(walk, walk->caller.site, walk->caller.pc) ||
		     returns_to_generated(walk, guess)) &&
		    holds_up(walk, guess->trust))
			return FOUND;
	}
	return LOST;
}

/*
 * A coroutine's first function returns to nothing, or to code that never called it.  It takes two
 * rules that agree to show that.
 */
static enum outcome by_planted(struct walk *walk)
{
	const struct op_site *site = walk->site;
	const struct op_site_guess *best = site->guesses;
	struct caller *caller = &walk->caller;

	if (!site->guess_count || !best->trust || walk->thread->moved ||
	    !follow(walk, best->rule, true))
		return LOST;

	uint64_t sp = caller->sp;

	if (site->table ? !follow(walk, site->table, true) || caller->sp != sp :
			  best->trust != OP_TRUST_CERTAIN || !site->returns)
		return LOST;
	if (!goes_outwards(walk, best->rule) || is_return(walk, caller->site, caller->pc))
		return LOST;
	if (!caller->pc)
		return ROOT;
	caller->site = op_site_at(walk->unwinder, walk->thread, caller->pc, false);
	return caller->site ? PLANTED : LOST;
}

/* The nearest return from a direct call that leads here, where no rule says how far that is. */
static enum outcome by_search(struct walk *walk)
{
	struct op_rule rule = op_rule_of_call(walk->arch, OP_VALUE(walk->arch->sp, 0));
	enum outcome outcome = FOUND;

	rule.fp = rule.spare = OP_VALUE(OP_REG_NONE, 0);
	for (unsigned i = 0; i < SCAN_WORDS; i++) {
		rule.frame.offset += walk->arch->word;
		if (!follow(walk, &rule, false))
			break;

		enum op_lead lead = walk->caller.site ? leads(walk) : OP_LEADS_ELSEWHERE;

		if (lead == OP_LEADS_THERE)
			return outcome;
		/* That may be the true one, and the function may have been called twice. */
		if (lead == OP_LEADS_PERHAPS)
			outcome = FURTHER_OUT;
	}
	return LOST;
}

/* Generated code that is gone may have been a trampoline, which has the least frame there is. */
static bool by_least_frame(struct walk *walk)
{
	const struct op_arch *arch = walk->arch;
	struct op_rule rule = op_rule_of_call(
		arch, OP_VALUE(arch->sp, OP_FRAME_ALIGNMENT - walk->sp % OP_FRAME_ALIGNMENT));
	const struct caller *caller = &walk->caller;

	if (!walk->site->generated || walk->site->guess_count || !follow(walk, &rule, false) ||
	    !caller->site || caller->site->generated)
		return false;
	return op_site_arrival(walk->unwinder, walk->thread, caller->site, caller->pc) ==
		       OP_ARRIVAL_CALL &&
	       !caller->site->callee && op_site_is_gone(walk->thread, walk->site, walk->pc);
}

/* The records of a stack end with one that is empty. */
static bool has_last_record(struct walk *walk)
{
	const struct op_rule rule = op_rule_of_frame_pointer(walk->arch);

	return walk->site->returns && !walk->site->table && !walk->site->guess_count &&
	       walk->sp >> 63 && follow(walk, &rule, false) && !walk->caller.pc && !walk->caller.fp;
}

/* The last resorts where calls link. */
static enum outcome by_records(struct walk *walk)
{
	if (by_link(walk) == OP_LEADS_THERE) {
		walk->caller.loose = true;
		return FOUND;
	}
	return has_last_record(walk) ? ROOT : LOST;
}

static bool study(struct walk *walk, enum op_site_stage stage)
{
	return op_site_study(walk->unwinder, walk->thread, walk->site, walk->pc, stage);
}

static enum outcome by_instructions(struct walk *walk)
{
	if (by_guesses(walk, true))
		return FOUND;
	if (is_first_frame(walk, walk->sp))
		return ROOT;
	if (study(walk, OP_STAGE_LIKELIEST) && by_guesses(walk, true))
		return FOUND;
	if (!study(walk, OP_STAGE_ALL))
		return LOST;
	if (by_guesses(walk, true))
		return FOUND;

	enum outcome outcome = walk->site->is_root ? ROOT : by_planted(walk);

	if (outcome || walk->beyond || walk->planted)
		return outcome;
	if (by_guesses(walk, false) || by_frame_pointer(walk) == FOUND)
		return FOUND;
	op_site_miss(walk->site);
	if (walk->arch->links)
		return by_records(walk);
	return by_least_frame(walk) ? PRESUMED : by_search(walk);
}

static enum outcome find_caller(struct walk *walk)
{
	walk->beyond = false;

	enum outcome outcome = by_table(walk);

	/* Generated code is much, is dear to read, and mostly keeps a frame pointer. */
	if (!outcome && walk->site->generated && by_frame_pointer(walk) == FOUND)
		return FOUND;
	if (!outcome && !walk->beyond)
		outcome = by_instructions(walk);
	return outcome || walk->planted ? outcome : by_frame_pointer(walk);
}

/* A 64-bit kernel runs 32-bit programs too. */
static bool enters_narrow(const struct walk *walk)
{
	const struct caller *caller = &walk->caller;

	return walk->sp >> 63 && caller->interrupted && !((caller->pc | caller->sp) >> 32);
}

static void enter_caller(struct walk *walk)
{
	const struct caller *caller = &walk->caller;
	struct op_thread *thread = walk->thread;

	if (enters_narrow(walk))
		thread->text.arch = walk->arch = walk->arch->narrow;
	walk->loose = caller->loose;
	thread->known = 0;
	op_thread_set(thread, walk->arch->pc, walk->pc = caller->pc);
	op_thread_set(thread, walk->arch->sp, walk->sp = caller->sp);
	if (caller->has_fp)
		op_thread_set(thread, walk->arch->fp, caller->fp);
	if (caller->has_spare)
		op_thread_set(thread, walk->arch->spare, caller->spare);
	walk->site = caller->site;
}

static inline bool read_saved(const struct op_stack_copy *copy, uint64_t frame,
			      struct op_value value, uint64_t *ret)
{
	return !value.load || op_stack_copy_read(copy, frame + value.offset, ret);
}

/*
 * Most frames of a hasty thread go by a plain rule, within the copy, to a site that was met lately
 * and has one too.  This finds what by_table() would, at a tenth of the cost.  Returns the last.
 */
static struct op_unwind_frame *run_through(struct walk *walk, struct op_unwind_frame *frame,
					   const struct op_unwind_frame *last,
					   const struct op_rule *rule)
{
	struct op_thread *thread = walk->thread;
	const struct op_arch *arch = walk->arch;
	const struct op_stack_copy copy = thread->copy;
	struct op_step *steps = walk->unwinder->recent->steps;
	const uint64_t layout = thread->layout;
	struct caller now = { walk->pc,
			      walk->sp,
			      thread->registers[arch->fp],
			      thread->registers[arch->spare],
			      true,
			      .has_spare = op_thread_knows(thread, arch->spare) };

	if (!rule || !op_thread_knows(thread, arch->fp))
		return frame;
	for (; frame < last && rule->kind == OP_RULE_CALL;
	     *++frame = (struct op_unwind_frame){ now.pc, true, false }) {
		uint64_t sp = (rule->frame.base == arch->sp ? now.sp : now.fp) + rule->frame.offset;
		uint64_t pc = 0, fp = now.fp, spare = now.spare;

		if (sp == now.sp || !read_saved(&copy, sp, rule->pc, &pc) ||
		    !read_saved(&copy, sp, rule->fp, &fp) ||
		    !read_saved(&copy, sp, rule->spare, &spare))
			break;
		pc = op_thread_unsigned(thread, pc);

		struct op_step *at = &steps[((sp >> 4) + (sp >> 18)) % OP_STEPS];

		if (at->pc != pc || at->layout != layout) {
			const struct op_recent_site *recent;

			if (!op_thread_place(thread, pc - 1) ||
			    !(recent = op_site_recent(walk->unwinder, thread, true)) ||
			    !recent->table)
				break;
			*at = (struct op_step){ pc, layout, recent->site, recent->table };
		}
		now = (struct caller){ pc,
				       sp,
				       fp,
				       spare,
				       true,
				       !arch->links && (now.has_spare || rule->spare.load),
				       .site = at->site };
		rule = at->table;
	}
	if (now.site) {
		walk->caller = now;
		walk->planted = false;
		enter_caller(walk);
	}
	return frame;
}

unsigned op_unwind(struct op_unwinder *unwinder, struct op_thread *thread,
		   struct op_unwind_frame *frames, unsigned limit)
{
	const struct op_arch *arch = thread->text.arch;
	struct walk walk = { unwinder, thread, arch, .pc = thread->registers[arch->pc],
			     .sp = thread->registers[arch->sp] };
	struct op_unwind_frame *frame = frames, *presumed = NULL;

	op_unwinder_begin(unwinder, thread);
	walk.site = op_site_at(unwinder, thread, walk.pc, false);
	*frame = (struct op_unwind_frame){ walk.pc, .cut = !walk.site };

	/* The first site is seldom in the CPU's caches, unlike the slot in which it was found. */
	const struct op_recent_site *first =
		walk.site && thread->hasty ? op_site_recent(unwinder, thread, false) : NULL;

	for (; walk.site; first = NULL) {
		if (thread->hasty && !walk.loose)
			frame = run_through(&walk, frame, frames + limit - 1,
					    first ? first->table :
						    op_site_easy_rule(walk.arch, walk.site));

		enum outcome outcome = find_caller(&walk);

		/* Nothing lies beyond a frame that no call made, unless it was an interruption. */
		if (outcome == ROOT || (outcome == LOST && walk.planted))
			break;
		if (outcome != LOST && enters_narrow(&walk) && !walk.arch->narrow)
			outcome = LOST;
		frame->cut = outcome == LOST || outcome == FURTHER_OUT ||
			     frame + 1 == frames + limit;
		if (frame->cut && presumed) {
			frame = presumed;
			frame->cut = true;
			break;
		}
		if (outcome == LOST || frame + 1 == frames + limit)
			break;
		if (outcome == PRESUMED && !presumed)
			presumed = frame;
		enter_caller(&walk);
		walk.planted = outcome == PLANTED;
		*++frame = (struct op_unwind_frame){ walk.pc,
						     walk.site->returns && !is_signal(walk.site),
						     false };
	}
	op_unwinder_end(unwinder, thread);
	return frame - frames + 1;
}

unsigned op_unwind_chain(struct op_unwinder *unwinder, struct op_thread *thread,
			 const uint64_t *addresses, size_t count, struct op_unwind_frame *frames,
			 unsigned limit)
{
	const struct op_arch *arch = thread->text.arch;
	unsigned fp = arch->fp, depth = 0;

	op_unwinder_begin(unwinder, thread);
	for (bool last = false; !last; depth++) {
		last = depth + 1 == OP_MIN(count, limit) ||
		       !op_thread_place(thread, addresses[depth + 1] - 1);

		/* Sampled addresses are many, so their rules are read only when they matter. */
		const struct op_site *site =
			depth || !last ? op_site_at(unwinder, thread, addresses[depth], depth) :
					 NULL;
		const struct op_rule *rule = site ? site->table : NULL;
		bool root = rule && rule->kind == OP_RULE_ROOT;
		/*
		 * If a function has no frame of its own, the next address skips its caller; and if
		 * it uses the frame pointer for something else, that address means nothing.
		 */
		bool frameless = rule && (arch->links ? !op_rule_has_record(arch, rule) :
							rule->frame.base != fp);

		last |= !site || root || (frameless && rule->fp.base != fp);
		frames[depth] = (struct op_unwind_frame){ addresses[depth], depth,
							  !root && (last || frameless) };
	}
	return depth;
}
