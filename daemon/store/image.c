/* A domain's images: their identities, their names in the session, and their kept symbols. */
#include "daemon/store/private.h"

enum { SYMBOL_ADDED = 1, SYMBOL_WRITTEN = 2 };

#define SYMBOL_OVERHEAD 128
/* So that with those that wait in memory their numbers stay below OP_NO_IMAGE. */
#define MOST_NUMBERED (8 << 20)

static void charge(struct opd_image *image, size_t bytes)
{
	image->bytes += bytes;
	image->domain->catalog.bytes += bytes;
}

static bool has_room(const struct opd_domain *domain)
{
	return domain->catalog.bytes < domain->limits->image_bytes &&
	       domain->catalog.numbered < MOST_NUMBERED;
}

static char *bounded_copy(const char *text)
{
	return text && *text ? op_strndup(text, OP_MAX_NAME) : NULL;
}

static void free_info(struct op_image_info *info)
{
	free((char *)info->name);
	free((char *)info->build_id);
	free((char *)info->variant);
	free((char *)info->file);
}

static void describe(const struct op_image_info *info, struct op_buffer *key)
{
	const uint64_t numbers[] = { info->role, info->tgid, info->start, info->end };
	const char *const texts[] = { info->name, info->build_id, info->variant, info->file };

	op_buffer_add(key, numbers, sizeof(numbers));
	for (size_t i = 0; i < OP_COUNT(texts); i++)
		op_buffer_string(key, texts[i], OP_MAX_NAME);
}

/* Finds the image, or with `add` makes it. */
static struct opd_image *intern(struct opd_domain *domain, const struct op_image_info *info,
				bool add)
{
	struct opd_catalog *catalog = &domain->catalog;
	op_auto(buffer) struct op_buffer key = { 0 };

	describe(info, &key);

	struct op_keymap_entry *entry = op_keymap_find(&catalog->by_identity, key.data, key.size);

	if (entry || !add)
		return entry ? entry->pointer : NULL;

	struct opd_image *image = op_new(struct opd_image);

	*image = (struct opd_image){ .domain = domain, .info = *info, .number = OP_NO_IMAGE };
	image->info.name = op_strndup(info->name ?: "", OP_MAX_NAME);
	image->info.build_id = bounded_copy(info->build_id);
	image->info.variant = bounded_copy(info->variant);
	image->info.file = bounded_copy(info->file);
	op_keymap_insert(&catalog->by_identity, key.data, key.size)->pointer = image;
	op_vector_push(&catalog->images, image);
	charge(image, sizeof(*image) + 4 * key.size);
	return image;
}

/* Lets go of where its names come from. */
static void drop_sources(struct opd_image *image)
{
	opd_image_set_namer(image, NULL);
	opd_lookup_release(image->domain->store->lookup, image);
}

static void destroy_image(struct opd_image *image)
{
	image->domain->catalog.bytes -= image->bytes;
	drop_sources(image);
	free_info(&image->info);
	free(image->stored);
	free(image->hits.items);
	opd_layers_deinit(&image->layers);
	for (size_t i = 0; i < OP_COUNT(image->symbols); i++) {
		op_symtab_deinit(&image->symbols[i]);
		op_intmap_deinit(&image->symbol_flags[i]);
	}
	free(image);
}

struct opd_image *opd_domain_unknown(struct opd_domain *domain, bool kernel)
{
	static const struct op_image_info infos[] = {
		{ .role = OP_IMAGE_UNKNOWN_USER, .name = "[unknown]" },
		{ .role = OP_IMAGE_UNKNOWN_KERNEL, .name = "[unknown-kernel]" },
	};
	struct opd_image **image = &domain->catalog.unknown[kernel];

	if (!*image)
		*image = opd_image_get(intern(domain, &infos[kernel], true));
	return *image;
}

struct opd_image *opd_domain_image(struct opd_domain *domain, const struct op_image_info *info)
{
	struct opd_image *image = intern(domain, info, has_room(domain));

	if (!image)
		opd_domain_note(
			domain,
			"domain %u has more images than the limit; the rest count as unknown",
			domain->record.domain.id);
	return opd_image_get(
		image ?: opd_domain_unknown(domain, op_image_role_is_kernel(info->role)));
}

struct opd_image *opd_image_get(struct opd_image *image)
{
	image->references++;
	return image;
}

void opd_image_put(struct opd_image *image)
{
	if (image)
		image->references--;
}

const struct op_image_info *opd_image_info(const struct opd_image *image)
{
	return &image->info;
}

static char *escaped_name(const struct op_image_info *info)
{
	op_auto(free) char *name = op_strdup(info->name);

	if (info->role != OP_IMAGE_ANON)
		return op_name_escape(name);
	/* A kind is one component, inside braces. */
	for (char *odd = name; (odd = strpbrk(odd, "/{}"));)
		*odd = '_';

	op_auto(free) char *path = op_name_escape(name);

	return op_strdup(path + 1);
}

/* The first has no suffix. */
static char *stored_name(const struct op_image_info *info, unsigned suffix)
{
	op_auto(free) char *plain = escaped_name(info);
	op_auto(free) char *name = suffix > 1 ? op_format("%s#%u", plain, suffix) : op_take(plain);

	return op_name_part_text(&(struct op_name_part){ name, .anon = info->role == OP_IMAGE_ANON,
							 .tgid = info->tgid, .start = info->start,
							 .end = info->end });
}

static struct op_keymap_entry *claim_name(struct opd_image *image, char *stored)
{
	free(image->stored);
	image->stored = stored;
	return op_keymap_insert(&image->domain->catalog.stored_names, stored, strlen(stored));
}

void opd_image_give_number(struct opd_image *image)
{
	struct opd_catalog *catalog = &image->domain->catalog;
	struct op_keymap_entry *first = claim_name(image, stored_name(&image->info, 1));

	/* It stands for the application of anonymous memory that has none. */
	if (image->info.role == OP_IMAGE_ANON)
		opd_image_enrol(opd_domain_unknown(image->domain, false));
	for (struct op_keymap_entry *entry = first; entry->number++;) {
		first->number += entry != first;
		entry = claim_name(image, stored_name(&image->info, first->number));
	}
	op_session_image_format(&image->info, image->stored,
				!catalog->images_length && !catalog->new_images.size,
				&catalog->new_images);
	image->number = catalog->numbered++;
}

static bool is_unknown(const struct opd_image *image)
{
	return image->info.role == OP_IMAGE_UNKNOWN_USER ||
	       image->info.role == OP_IMAGE_UNKNOWN_KERNEL;
}

static void list_to_name(struct opd_image *image)
{
	if (!image->listed && image->hits.count > image->hits_tried) {
		op_vector_push(&image->domain->catalog.to_name, image);
		image->listed = true;
	}
}

static void try_hits_again(struct opd_image *image)
{
	image->hits_tried = 0;
	list_to_name(image);
}

/* Bounds are kept apart, so that a name can come later for the same offset. */
static uint64_t *flags_of(struct opd_image *image, const struct op_symbol *symbol)
{
	return &op_intmap_insert(&image->symbol_flags[op_name_is_bounds(symbol->name)],
				 symbol->offset)
			->number;
}

static void write_symbol(struct opd_image *image, const struct op_symbol *symbol)
{
	struct opd_catalog *catalog = &image->domain->catalog;
	uint64_t *flags = flags_of(image, symbol);

	if (*flags & SYMBOL_WRITTEN)
		return;
	*flags |= SYMBOL_WRITTEN;
	if (image->domain->tap && image->domain->tap->symbol)
		image->domain->tap->symbol(image->domain->tap, image, symbol);
	op_session_symbol_format(image->number, symbol,
				 !catalog->symbols_length && !catalog->new_symbols.size,
				 &catalog->new_symbols);
}

/* False unless it is new, and there is room. */
static bool keep_symbol(struct opd_image *image, const struct op_symbol *symbol)
{
	bool bounds = op_name_is_bounds(symbol->name);
	struct op_symtab *table = &image->symbols[bounds];

	if (is_unknown(image) || !has_room(image->domain) ||
	    (*flags_of(image, symbol) & SYMBOL_ADDED))
		return false;
	*flags_of(image, symbol) |= SYMBOL_ADDED;
	op_symtab_add(table, symbol->offset, symbol->size ?: 1, symbol->name);
	image->sorted[bounds] = false;
	charge(image, SYMBOL_OVERHEAD + 2 * strlen(symbol->name));
	return true;
}

void opd_image_add_symbol(struct opd_image *image, const struct op_symbol *symbol)
{
	/* An image that is not enrolled has no samples yet, and later ones will hit the symbol. */
	if (!keep_symbol(image, symbol))
		return;
	if (image->number == OP_NO_IMAGE)
		image->has_unwritten = true;
	else
		write_symbol(image, &(struct op_symbol){ symbol->offset, symbol->size ?: 1,
							 symbol->name });
}

void opd_image_add_symbol_since(struct opd_image *image, const struct op_symbol *symbol,
				uint64_t since_ns)
{
	struct op_symbol layered = *symbol;
	size_t before = image->layers.arena.total;

	if (is_unknown(image) || !has_room(image->domain))
		return;

	int layer = opd_layers_add(&image->layers, symbol, since_ns);

	charge(image, 2 * (image->layers.arena.total - before));
	layered.offset |= (uint64_t)layer << OP_LAYER_SHIFT;
	/* The last layer would hold several names for an address, so it gets none. */
	if (layer < 0 || layer >= OP_LAST_LAYER || !keep_symbol(image, &layered))
		return;
	image->has_unwritten = true;
	try_hits_again(image);
}

void opd_image_set_file(struct opd_image *image, int fd)
{
	opd_lookup_hold(image->domain->store->lookup, image, fd);
	try_hits_again(image);
}

bool opd_image_has_file(const struct opd_image *image)
{
	return image->file_number;
}

void opd_image_set_namer(struct opd_image *image, struct opd_namer *namer)
{
	if (image->namer)
		image->namer->destroy(image->namer);
	image->namer = namer;
	if (namer)
		try_hits_again(image);
}

static const struct op_symbol *find_kept(struct opd_image *image, bool bounds, uint64_t offset)
{
	if (image->symbols[bounds].count && !image->sorted[bounds])
		op_symtab_sort(&image->symbols[bounds], 0);
	image->sorted[bounds] = true;
	return op_symtab_find(&image->symbols[bounds], offset);
}

const struct op_symbol *opd_image_symbol(struct opd_image *image, uint64_t offset)
{
	const struct op_symbol *symbol = find_kept(image, false, offset);

	if (!symbol && image->namer && image->namer->find(image->namer, offset, &image->named))
		return &image->named;
	return symbol ?: find_kept(image, true, offset);
}

void opd_image_hit(struct opd_image *image, uint64_t offset)
{
	if (is_unknown(image))
		return;
	op_vector_push(&image->hits, (struct op_count){ offset, 1 });
	list_to_name(image);
}

/* In order, since most hits lie in the function of another. */
static void name_hits(struct opd_image *image)
{
	struct op_count *hits = image->hits.items;
	size_t kept = image->hits_tried;
	size_t end = kept + op_merge_counts(hits + kept, image->hits.count - kept);
	struct op_symbol last = { 0 };

	for (size_t i = kept; i < end; i++) {
		if (hits[i].key - last.offset < last.size)
			continue;

		const struct op_symbol *symbol = opd_image_symbol(image, hits[i].key);

		if (!symbol)
			hits[kept++] = hits[i];
		else if (symbol == &image->named || image->has_unwritten)
			write_symbol(image, symbol);
		/* A name may lie within mere bounds. */
		last = symbol && !op_name_is_bounds(symbol->name) ? *symbol : last;
	}
	image->hits.count = image->hits_tried = kept;
	image->listed = false;
	if (kept && image->file_number)
		opd_lookup_ask(image->domain->store->lookup, image);
}

void opd_catalog_name_hits(struct opd_catalog *catalog)
{
	op_vector_each(image, &catalog->to_name)
		name_hits(*image);
	catalog->to_name.count = 0;
}

struct op_error *opd_catalog_load(struct opd_domain *domain, const struct op_session_images *images)
{
	struct opd_catalog *catalog = &domain->catalog;

	op_vector_each(old, images) {
		struct opd_image *image = intern(domain, &old->info, true);

		if (!*old->stored)
			return op_error_new("the file " OP_IMAGES_FILE
					    " has an image with no name");
		claim_name(image, op_strdup(old->stored))->number = 1;
		image->number = catalog->numbered++;
		op_vector_each(symbol, &old->symbols)
			*flags_of(image, symbol) |= SYMBOL_WRITTEN;
	}
	catalog->images_length = images->images_bytes;
	catalog->symbols_length = images->symbols_bytes;
	return NULL;
}

struct op_error *opd_catalog_write(struct opd_catalog *catalog, const struct opd_folder *folder)
{
	op_try(opd_folder_append(folder, OP_IMAGES_FILE, &catalog->images_length,
				 &catalog->new_images));
	return opd_folder_append(folder, OP_SYMBOLS_FILE, &catalog->symbols_length,
				 &catalog->new_symbols);
}

void opd_catalog_restart(struct opd_catalog *catalog)
{
	op_vector_each(image, &catalog->images) {
		(*image)->number = OP_NO_IMAGE;
		(*image)->hits.count = (*image)->hits_tried = 0;
		(*image)->listed = false;
		(*image)->has_unwritten = (*image)->symbols[0].count || (*image)->symbols[1].count;
		for (size_t i = 0; i < OP_COUNT((*image)->symbol_flags); i++) {
			op_intmap_each(flags, &(*image)->symbol_flags[i])
				flags->number &= ~SYMBOL_WRITTEN;
		}
	}
	op_vector_deinit(&catalog->to_name);
	op_keymap_deinit(&catalog->stored_names);
	op_buffer_deinit(&catalog->new_images);
	op_buffer_deinit(&catalog->new_symbols);
	catalog->numbered = catalog->images_length = catalog->symbols_length = 0;
}

/*
 * Each process has anonymous images of its own, so those would pile up.  Their names tell them
 * apart without a suffix, so one that does come back can be listed again.
 */
static bool is_garbage(const struct opd_image *image)
{
	return !image->references && !image->listed &&
	       (image->number == OP_NO_IMAGE || image->info.role == OP_IMAGE_ANON);
}

static void free_stored_name(struct opd_image *image)
{
	claim_name(image, op_strdup(image->stored))->number = 0;
}

static void drop_free_names(struct op_keymap *names)
{
	op_auto(keymap) struct op_keymap old = *names;

	*names = (struct op_keymap){ 0 };
	op_keymap_each(entry, &old) {
		if (entry->number)
			op_keymap_insert(names, entry->key, entry->size)->number = entry->number;
	}
}

void opd_catalog_collect(struct opd_catalog *catalog)
{
	size_t garbage_bytes = 0;

	op_vector_each(image, &catalog->images) {
		if (!(*image)->references)
			drop_sources(*image);
		garbage_bytes += is_garbage(*image) ? (*image)->bytes : 0;
	}
	/* The index is built anew, so wait until that is worth it. */
	if (garbage_bytes * 4 <= catalog->bytes)
		return;

	struct op_keymap old = catalog->by_identity;

	catalog->by_identity = (struct op_keymap){ 0 };
	catalog->images.count = 0;
	op_keymap_each(entry, &old) {
		struct opd_image *image = entry->pointer;

		if (!is_garbage(image)) {
			op_keymap_insert(&catalog->by_identity, entry->key, entry->size)->pointer =
				image;
			op_vector_push(&catalog->images, image);
			continue;
		}
		if (image->number != OP_NO_IMAGE)
			free_stored_name(image);
		destroy_image(image);
	}
	op_keymap_deinit(&old);
	drop_free_names(&catalog->stored_names);
}

void opd_catalog_deinit(struct opd_catalog *catalog)
{
	opd_catalog_restart(catalog);
	op_vector_each(image, &catalog->images)
		destroy_image(*image);
	free(catalog->images.items);
	op_keymap_deinit(&catalog->by_identity);
	*catalog = (struct opd_catalog){ 0 };
}
