/* What the unwinder knows of the addresses that it has met.  Each fact is learnt when first needed.
 */
#pragma once

#include "libop/unwind/infer.h"
#include "libop/unwind/thread.h"
#include "libutil/arena.h"

/* An address and its offset agree in their place in a page.  Each place has a few recent sites. */
#define OP_RECENT_PLACES 4096
#define OP_RECENT_WAYS 4

struct op_recent_site {
	uint64_t offset, serial; /* the second doubled, and plus 1 for a return address */
	struct op_site *site;
	const struct op_rule *table; /* see op_site_easy_rule() */
};

/* What was last returned to from a depth of a stack.  It is found before that word is read. */
struct op_step {
	uint64_t pc, layout;
	struct op_site *site;
	const struct op_rule *table; /* as in op_recent_site */
};

#define OP_STEPS 1024

/* All zeros is a fresh one. */
struct op_unwinder {
	struct op_intmap sites;
	struct op_recent {
		struct op_recent_site sites[OP_RECENT_PLACES * OP_RECENT_WAYS];
		struct op_step steps[OP_STEPS];
	} * recent; /* for hasty threads */
	struct op_keymap rules; /* the few that differ */
	struct op_arena arena;
	int64_t spent; /* instructions that were decoded, less those that stacks have earned */
};

void op_unwinder_deinit(struct op_unwinder *unwinder);

/* Brackets the unwinding of one stack, for which sites stay where they are. */
void op_unwinder_begin(struct op_unwinder *unwinder, struct op_thread *thread);
void op_unwinder_end(struct op_unwinder *unwinder, const struct op_thread *thread);

enum op_site_stage { OP_STAGE_NONE, OP_STAGE_LIKELIEST, OP_STAGE_ALL };

struct op_site_guess {
	const struct op_rule *rule;
	enum op_trust trust;
};

/* An instruction that was stopped at, or one that is returned to. */
struct op_site {
	uint64_t serial, offset;
	const struct op_rule *table; /* or NULL */
	struct op_site_guess *guesses;
	struct op_reach *reach; /* of a function that starts here */
	int64_t callee; /* from this address to the target of the direct call before it, or 0 */
	uint32_t edition, misses;
	uint8_t guess_count, stage, arrival;
	bool returns, generated, arrival_known;
	bool unsettled; /* its code may change, or was not all there */
	bool is_root; /* by its instructions, at OP_STAGE_ALL */
};

/* Its table's rule, if that is plain or a root's. */
static inline const struct op_rule *op_site_easy_rule(const struct op_arch *arch,
						      const struct op_site *site)
{
	const struct op_rule *rule = site->table;

	return rule && (rule->kind == OP_RULE_ROOT || op_rule_is_plain(arch, rule)) ? rule : NULL;
}

/* NULL if the thread has no code there. */
struct op_site *op_site_at(struct op_unwinder *unwinder, struct op_thread *thread, uint64_t address,
			   bool returns);

/* Has the CPU fetch what a hasty thread that is stopped at that address will need first. */
static inline void op_site_expect(const struct op_unwinder *unwinder, uint64_t address)
{
	for (unsigned way = 0; unwinder->recent && way < OP_RECENT_WAYS; way++)
		op_prefetch(&unwinder->recent
				     ->sites[address % OP_RECENT_PLACES * OP_RECENT_WAYS + way]);
}

/* These two are for a hasty thread, and the code that it has just placed. */
static inline struct op_recent_site *op_recent_slot(const struct op_unwinder *unwinder,
						    const struct op_thread *thread)
{
	uint64_t offset = thread->placed.offset;
	uint32_t hash = (offset + (thread->placed.serial << 32)) * OP_HASH_FACTOR >> 56;
	/* Where instructions are aligned, they have the ways of the places between them too. */
	uint32_t way = hash & (OP_RECENT_WAYS * thread->text.arch->alignment - 1);

	return &unwinder->recent->sites[(offset * OP_RECENT_WAYS + way) %
					OP_COUNT(unwinder->recent->sites)];
}

/* What op_site_at() gave there lately, in any process, or NULL. */
static inline const struct op_recent_site *op_site_recent(const struct op_unwinder *unwinder,
							  const struct op_thread *thread,
							  bool returns)
{
	const struct op_recent_site *recent = op_recent_slot(unwinder, thread);

	return recent->offset == thread->placed.offset &&
			       recent->serial == thread->placed.serial * 2 + returns &&
			       recent->site ?
		       recent :
		       NULL;
}

/* Whether its code can no longer be read, as when its process has ended. */
bool op_site_is_gone(struct op_thread *thread, const struct op_site *site, uint64_t address);

/* Whether a call returns to it.  Also finds the rule of a signal's trampoline that has no table. */
enum op_arrival op_site_arrival(struct op_unwinder *unwinder, struct op_thread *thread,
				struct op_site *site, uint64_t address);

/* Reads its function as far as `stage`.  False if that is more than can be afforded just now. */
bool op_site_study(struct op_unwinder *unwinder, struct op_thread *thread, struct op_site *site,
		   uint64_t address, enum op_site_stage stage);
/* Notes that nothing held up there.  Code that is unsettled is then read anew, now and again. */
void op_site_miss(struct op_site *site);

enum op_lead { OP_LEADS_ELSEWHERE, OP_LEADS_PERHAPS, OP_LEADS_THERE };

/* Whether the call that returns to `address` can have led, by jumps alone, to the code at `inner`.
 */
enum op_lead op_site_leads(struct op_unwinder *unwinder, struct op_thread *thread,
			   const struct op_site *site, uint64_t address, uint64_t inner);
