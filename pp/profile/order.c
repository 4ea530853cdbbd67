#include "pp/profile/order.h"

#include "libutil/sort.h"
#include "libutil/text.h"

/*
 * Rows are sorted by one 64-bit number at a time, and each run of ties by the next.  A string
 * gives a number for every eight bytes.
 */
enum step { STEP_LINE = PP_SORT_KEYS, STEP_END };

/* Longer names than this tie, which bounds the recursion. */
#define MAX_COMPARED 8192

struct sorting {
	const struct pp_order *order;
	struct pp_row **unsorted;
	unsigned steps[PP_SORT_KEYS + 2];
	struct op_intmap ranks; /* from an image to its place among the images' names */
};

struct op_error *pp_order_parse(const struct op_strings *words, struct pp_order *order)
{
	static const char *const names[] = { "sample", "image", "app-name", "symbol",
					     "debug",  "vma",	NULL };

	op_vector_each(word, words) {
		unsigned key;

		op_try(pp_choose("--sort", *word, names, &key));
		if (!pp_order_has(order, key))
			order->keys[order->count++] = key;
	}
	return NULL;
}

bool pp_order_has(const struct pp_order *order, enum pp_sort_key key)
{
	for (size_t i = 0; i < order->count; i++) {
		if (order->keys[i] == key)
			return true;
	}
	return false;
}

static const char *as_compared(const struct pp_order *order, const char *path)
{
	return order->long_names ? path : op_basename(path);
}

static int compare_images(const void *a, const void *b, void *context)
{
	const struct pp_image *one = *(struct pp_image *const *)a;
	const struct pp_image *other = *(struct pp_image *const *)b;
	const struct pp_order *order = context;
	int result = strcmp(as_compared(order, one->name), as_compared(order, other->name));

	if (result || !order->namesakes_apart)
		return result;
	return strcmp(one->name, other->name) ?: OP_COMPARE(one->number, other->number);
}

static void rank_images(struct sorting *sorting, const struct pp_rows *rows)
{
	op_auto(vector) OP_VECTOR(struct pp_image *) images = { 0 };
	const struct pp_row *last = NULL;
	uint64_t rank = 0;

	op_vector_each(item, rows) {
		const struct pp_row *row = *item;

		if (!last || row->app != last->app || row->symbol->image != last->symbol->image) {
			op_intmap_insert(&sorting->ranks, (uintptr_t)row->app);
			op_intmap_insert(&sorting->ranks, (uintptr_t)row->symbol->image);
		}
		last = row;
	}
	op_vector_reserve(&images, sorting->ranks.count);
	op_intmap_each(slot, &sorting->ranks)
		op_vector_push(&images, (struct pp_image *)(uintptr_t)slot->key);
	qsort_r(images.items, images.count, sizeof(*images.items), compare_images,
		(void *)sorting->order);
	op_vector_each(image, &images) {
		rank += image > images.items &&
			compare_images(image - 1, image, (void *)sorting->order);
		op_intmap_find(&sorting->ranks, (uintptr_t)*image)->number = rank;
	}
}

static uint64_t key_of(const struct sorting *sorting, const struct pp_row *row, unsigned step,
		       size_t depth)
{
	const struct pp_symbol *symbol = row->symbol;

	switch (step) {
	case PP_BY_SAMPLES:
		return ~pp_count(row->counts, 0);
	case PP_BY_IMAGE:
		return op_intmap_find(&sorting->ranks, (uintptr_t)symbol->image)->number;
	case PP_BY_APP:
		return op_intmap_find(&sorting->ranks, (uintptr_t)row->app)->number;
	case PP_BY_SYMBOL:
		return op_text_key(symbol->shown + depth);
	case PP_BY_LOCATION:
		return op_text_key(as_compared(sorting->order, symbol->location.file ?: "") +
				   depth);
	case STEP_LINE:
		return symbol->location.line;
	default:
		return symbol->address;
	}
}

/* Each item's `count` is the index of its row. */
static void sort_range(const struct sorting *sorting, struct op_count *items, size_t count,
		       const unsigned *step, size_t depth)
{
	uint64_t flip = sorting->order->reverse ? UINT64_MAX : 0;
	bool is_text = *step == PP_BY_SYMBOL || *step == PP_BY_LOCATION;

	if (*step == STEP_END)
		return;
	for (size_t i = 0; i < count; i++)
		items[i].key = flip ^
			       key_of(sorting, sorting->unsorted[items[i].count], *step, depth);
	op_sort_counts(items, count);
	for (size_t first = 0, end; first < count; first = end) {
		uint64_t key = items[first].key;
		bool goes_on = is_text && ((key ^ flip) & 0xff) && depth < MAX_COMPARED;

		for (end = first + 1; end < count && items[end].key == key;)
			end++;
		if (end - first > 1)
			sort_range(sorting, items + first, end - first, goes_on ? step : step + 1,
				   goes_on ? depth + sizeof(key) : 0);
	}
}

static void plan_steps(struct sorting *sorting)
{
	struct pp_order whole = *sorting->order;
	unsigned *step = sorting->steps;

	for (enum pp_sort_key key = 0; key < PP_SORT_KEYS; key++) {
		if (!pp_order_has(&whole, key))
			whole.keys[whole.count++] = key;
	}
	for (size_t i = 0; i < whole.count; i++) {
		*step++ = whole.keys[i];
		if (whole.keys[i] == PP_BY_LOCATION)
			*step++ = STEP_LINE;
	}
	*step = STEP_END;
}

void pp_rows_sort(struct pp_rows *rows, const struct pp_order *order)
{
	op_auto(free) struct op_count *items = op_realloc(NULL, rows->count, sizeof(*items));

	if (rows->count < 2)
		return;

	op_auto(free) struct pp_row **unsorted =
		op_memdup(rows->items, rows->count * sizeof(void *));
	struct sorting sorting = { .order = order, .unsorted = unsorted };

	plan_steps(&sorting);
	rank_images(&sorting, rows);
	for (size_t i = 0; i < rows->count; i++)
		items[i].count = i;
	sort_range(&sorting, items, rows->count, sorting.steps, 0);
	for (size_t i = 0; i < rows->count; i++)
		rows->items[i] = unsorted[items[i].count];
	op_intmap_deinit(&sorting.ranks);
}
