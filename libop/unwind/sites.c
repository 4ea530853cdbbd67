#include "libop/unwind/sites.h"

#include "libop/unwind/linux.h"

#define MAX_BYTES (12 << 20)
#define MAX_CREDIT 400000 /* instructions that may be decoded ahead of their being earned */
#define FIRST_RETRY 8

void op_unwinder_deinit(struct op_unwinder *unwinder)
{
	op_intmap_deinit(&unwinder->sites);
	free(op_take(unwinder->recent));
	op_keymap_deinit(&unwinder->rules);
	op_arena_deinit(&unwinder->arena);
}

void op_unwinder_begin(struct op_unwinder *unwinder, struct op_thread *thread)
{
	if (unwinder->arena.total + unwinder->rules.arena.total > MAX_BYTES)
		op_unwinder_deinit(unwinder);
	thread->placed = (struct op_code_place){ 0 };
	if (thread->hasty && !unwinder->recent)
		unwinder->recent = op_new(struct op_recent);
	thread->text.credit = OP_MIN(MAX_CREDIT - unwinder->spent + thread->effort, MAX_CREDIT);
}

void op_unwinder_end(struct op_unwinder *unwinder, const struct op_thread *thread)
{
	unwinder->spent = MAX_CREDIT - thread->text.credit;
}

static const struct op_rule *keep(struct op_unwinder *unwinder, const struct op_rule *rule)
{
	return (const void *)op_keymap_insert(&unwinder->rules, rule, sizeof(*rule))->key;
}

bool op_site_is_gone(struct op_thread *thread, const struct op_site *site, uint64_t address)
{
	return !thread->text.read(&thread->text, address - site->returns, (char[1]){ 0 }, 1);
}

static struct op_site *find_site(struct op_unwinder *unwinder, struct op_thread *thread,
				 uint64_t address, bool returns)
{
	const struct op_code_place place = thread->placed;
	struct op_rule rule;
	struct op_intmap_slot *slot = op_intmap_insert(
		&unwinder->sites, place.serial * OP_HASH_FACTOR + place.offset * 2 + returns);
	struct op_site *site = slot->pointer;

	if (site && site->serial == place.serial && site->offset == place.offset &&
	    site->returns == returns) {
		bool is_current = !site->generated || site->edition == thread->edition;

		site->edition = thread->edition;
		if (is_current || op_site_is_gone(thread, site, address))
			return site;
	}
	site = slot->pointer = op_arena_new(&unwinder->arena, struct op_site);
	*site = (struct op_site){ place.serial, place.offset, .edition = thread->edition,
				  .returns = returns, .generated = place.generated };
	if (thread->rule(thread, address - returns, &place, returns, &rule))
		site->table = keep(unwinder, &rule);
	return site;
}

struct op_site *op_site_at(struct op_unwinder *unwinder, struct op_thread *thread, uint64_t address,
			   bool returns)
{
	/* The last instruction of a function may be a call. */
	if (!op_thread_place(thread, address - returns))
		return NULL;

	const struct op_recent_site *recent =
		thread->hasty ? op_site_recent(unwinder, thread, returns) : NULL;
	struct op_site *site = recent ? recent->site :
					find_site(unwinder, thread, address, returns);

	if (recent || !thread->hasty || site->generated)
		return site;
	*op_recent_slot(unwinder, thread) =
		(struct op_recent_site){ site->offset, site->serial * 2 + returns, site,
					 op_site_easy_rule(thread->text.arch, site) };
	return site;
}

enum op_arrival op_site_arrival(struct op_unwinder *unwinder, struct op_thread *thread,
				struct op_site *site, uint64_t address)
{
	struct op_rule rule;
	uint64_t target;

	if (site->arrival_known)
		return site->arrival;
	site->arrival = op_infer_arrival(&thread->text, address, &target);
	site->arrival_known = site->arrival != OP_ARRIVAL_UNREADABLE || site->generated;
	site->callee = target ? (int64_t)(target - address) : 0;
	if (!op_linux_signal_rule(&thread->text, address, &rule))
		return site->arrival;
	site->table = keep(unwinder, &rule);
	if (unwinder->recent)
		memset(unwinder->recent, 0, sizeof(*unwinder->recent));
	return site->arrival;
}

static int by_trust(const void *a, const void *b)
{
	const struct op_site_guess *first = a, *second = b;

	return OP_COMPARE(second->trust, first->trust);
}

bool op_site_study(struct op_unwinder *unwinder, struct op_thread *thread, struct op_site *site,
		   uint64_t address, enum op_site_stage stage)
{
	struct op_text *text = &thread->text;
	struct op_guesses found = { 0 };

	if (site->stage >= stage)
		return true;
	/* Waiting for a good sum keeps one dear function from using up every small one. */
	if (text->credit < MAX_CREDIT / (stage == OP_STAGE_ALL ? 8 : 32))
		return false;
	text->had_hole = false;
	op_infer_forward(text, address, site->returns, stage == OP_STAGE_ALL, &found);
	if (stage == OP_STAGE_ALL) {
		site->is_root = site->returns && !op_guesses_likely(&found) &&
				op_infer_root(text, address);
		op_infer_prologue(text, address, site->returns, &found);
	}
	site->stage = stage;
	site->unsettled = site->generated || text->had_hole || text->credit <= 0;
	site->guess_count = found.count;
	site->guesses = op_arena_alloc(&unwinder->arena, found.count, sizeof(*site->guesses));
	for (unsigned i = 0; i < found.count; i++) {
		site->guesses[i] = (struct op_site_guess){ keep(unwinder, &found.items[i].rule),
							   found.items[i].trust };
	}
	qsort(site->guesses, found.count, sizeof(*site->guesses), by_trust);
	return true;
}

void op_site_miss(struct op_site *site)
{
	if (site->unsettled && ++site->misses >= FIRST_RETRY &&
	    !(site->misses & (site->misses - 1)))
		site->stage = OP_STAGE_NONE;
}

static const struct op_reach *reach_of(struct op_unwinder *unwinder, struct op_thread *thread,
				       struct op_site *start, uint64_t function)
{
	struct op_reach reach;

	if (start->reach || thread->text.credit < MAX_CREDIT / 16)
		return start->reach;
	op_infer_reach(&thread->text, function, &reach);

	op_auto(free) struct op_stretch *stretches = reach.stretches.items;

	if (stretches)
		reach.stretches.items = op_arena_copy(&unwinder->arena, stretches,
						      reach.stretches.count * sizeof(*stretches));
	return start->reach = op_arena_copy(&unwinder->arena, &reach, sizeof(reach));
}

enum op_lead op_site_leads(struct op_unwinder *unwinder, struct op_thread *thread,
			   const struct op_site *site, uint64_t address, uint64_t inner)
{
	uint64_t function = address + site->callee;
	struct op_site *start = site->callee ? op_site_at(unwinder, thread, function, false) : NULL;
	const struct op_reach *reach = start ? reach_of(unwinder, thread, start, function) : NULL;
	int64_t at = (int64_t)(inner - function);

	if (!reach)
		return OP_LEADS_PERHAPS;
	op_vector_each(stretch, &reach->stretches) {
		if (at >= stretch->first && at <= stretch->last)
			return OP_LEADS_THERE;
	}
	return reach->open ? OP_LEADS_PERHAPS : OP_LEADS_ELSEWHERE;
}
