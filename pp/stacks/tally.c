#include "pp/stacks/tally.h"

#include "pp/image/symbols.h"
#include "pp/select/images.h"

void pp_tally_deinit(struct pp_tally *tally)
{
	op_vector_deinit(&tally->files);
	op_vector_deinit(&tally->entries);
	op_keymap_deinit(&tally->file_numbers);
	op_intmap_deinit(&tally->entry_numbers);
}

static struct pp_image *recorded_app(struct pp_selection *selection, const struct pp_place *place)
{
	op_auto(sample_name) struct op_sample_name name = { 0 };
	op_auto(error) struct op_error *err = op_sample_name_parse_directory(place->path, &name);

	return err ? place->image :
		     pp_domain_image_named(selection, place->domain, &name.app, place->path);
}

static uint32_t file_number(struct pp_tally *tally, const struct pp_file *file,
			    struct pp_image *app)
{
	const struct pp_domain *domain = file->place->domain;
	const struct op_sample_name *name = &file->leaf->name;
	const struct op_event_info *event = pp_domain_event(domain, name);
	struct pp_tally_key key = { domain,
				    app,
				    file->place->image,
				    event ? (uint32_t)(event - domain->record->events.items) :
					    OP_ALL,
				    name->cpu,
				    name->tgid,
				    name->tid };
	/* Without a record there are no stacks, and only the file's name knows its event. */
	struct op_keymap_entry *known =
		event ? op_keymap_insert(&tally->file_numbers, &key, sizeof(key)) : NULL;

	if (known && known->number)
		return known->number - 1;
	op_vector_push(&tally->files, (struct pp_tally_file){ key, file });
	if (known)
		known->number = tally->files.count;
	return tally->files.count - 1;
}

static void add_file(struct pp_tally *tally, const struct pp_file *file, uint32_t number)
{
	struct pp_image *image = file->place->image;
	uint64_t bias =
		pp_image_bias(image, file->data.header.is_kernel, file->data.header.anon_start);

	for (size_t i = 0; i < file->data.node_count; i++) {
		struct op_count node = op_sample_file_node(&file->data, i);
		uint32_t symbol = pp_image_find(image, node.key + bias);
		struct op_intmap_slot *slot =
			op_intmap_insert(&tally->entry_numbers, (uint64_t)number << 32 | symbol);

		if (!slot->number) {
			op_vector_push(&tally->entries,
				       (struct pp_tally_entry){ number, symbol, 0 });
			slot->number = tally->entries.count;
		}
		tally->entries.items[slot->number - 1].samples += node.count;
	}
}

static bool is_wanted(const struct pp_options *options, struct pp_symbol *symbol)
{
	const char *name = pp_symbol_demangle(symbol, options->demangle);

	if (op_strings_contain(&options->exclude_symbols, name) ||
	    op_strings_contain(&options->exclude_symbols, symbol->name))
		return false;
	return !options->include_symbols.count ||
	       op_strings_contain(&options->include_symbols, name) ||
	       op_strings_contain(&options->include_symbols, symbol->name);
}

void pp_tally_fill(struct pp_tally *tally, struct pp_selection *selection)
{
	const struct pp_place *place = NULL;
	struct pp_image *app = NULL;

	op_vector_each(file, &selection->files)
		file->place->image->wanted = true;
	pp_images_load(selection);
	op_vector_each(file, &selection->files) {
		if (file->place != place)
			app = recorded_app(selection, file->place);
		place = file->place;
		add_file(tally, file, file_number(tally, file, app));
	}
	op_vector_each(entry, &tally->entries) {
		struct pp_image *image = tally->files.items[entry->file].key.image;

		if (!is_wanted(selection->options, pp_image_symbol(image, entry->symbol)))
			entry->samples = 0;
	}
}

static uint64_t claim_from(struct pp_tally *tally, const struct pp_tally_key *key, uint32_t symbol,
			   uint64_t samples)
{
	const struct op_keymap_entry *file =
		op_keymap_find(&tally->file_numbers, key, sizeof(*key));
	const struct op_intmap_slot *slot =
		file ? op_intmap_find(&tally->entry_numbers, (file->number - 1) << 32 | symbol) :
		       NULL;

	if (!slot)
		return 0;

	struct pp_tally_entry *entry = &tally->entries.items[slot->number - 1];

	samples = OP_MIN(samples, entry->samples);
	entry->samples -= samples;
	return samples;
}

uint64_t pp_tally_claim(struct pp_tally *tally, struct pp_tally_key key, uint64_t offset,
			uint64_t samples)
{
	if (!key.image->loaded)
		return 0;

	uint32_t symbol = pp_image_find(key.image, offset + pp_image_bias(key.image, false, 0));
	uint64_t claimed = key.app ? claim_from(tally, &key, symbol, samples) : 0;

	/* Unless --separate said otherwise, an image's samples are filed under the image itself. */
	key.app = key.image;
	return claimed < samples ? claimed + claim_from(tally, &key, symbol, samples - claimed) :
				   claimed;
}
