/* Reading event tables. */
#include <errno.h>

#include "libop/event/table.h"
#include "libutil/file.h"
#include "libutil/text.h"

#define MAX_FILE_BYTES (4 << 20)
#define MAX_INCLUDES 32 /* for one file, however they nest */
#define MAX_MASKS 256 /* for one event */

struct reader {
	struct op_event_table *table;
	const char *file; /* "events" or "unit_masks" */
	struct op_error *(*parse_line)(struct reader *reader, char *line);
	struct op_mask_set *set; /* the one that takes the entries that follow */
	unsigned includes;
};

/* Cuts the next word out of *rest.  NULL at the end. */
static char *next_word(char **rest)
{
	char *word = *rest + strspn(*rest, " \t");
	char *end = word + strcspn(word, " \t");

	*rest = *end ? end + 1 : end;
	*end = '\0';
	return *word ? word : NULL;
}

static struct op_error *parse_number(const char *text, int base, uint32_t *ret)
{
	uint64_t value;

	if (!text || !op_parse_u64(text, base, &value) || value > UINT32_MAX)
		return op_error_new("\"%s\" is not a valid number", text ?: "");
	*ret = value;
	return NULL;
}

static struct op_error *parse_extra(char *list, uint32_t *ret)
{
	static const struct {
		const char *name;
		unsigned bit;
	} flags[] = { { "edge", 18 }, { "pebs", 19 }, { "any", 21 }, { "inv", 23 } };

	for (char *word; (word = strsep(&list, ","));) {
		const char *cmask = op_after(word, "cmask=");
		uint32_t bits = 0;

		if (cmask) {
			op_try(parse_number(cmask, 16, &bits));
			bits <<= 24;
		}
		for (size_t i = 0; i < OP_COUNT(flags); i++) {
			if (!strcmp(word, flags[i].name))
				bits = 1U << flags[i].bit;
		}
		if (!bits && !cmask && *word)
			return op_error_new("unknown extra flag \"%s\"", word);
		*ret |= bits;
	}
	return NULL;
}

static struct op_error *add_mask(struct op_mask_set *set, const struct op_unit_mask *mask)
{
	if (set->masks.count == MAX_MASKS)
		return op_error_new("more than %d unit masks", MAX_MASKS);
	op_vector_push(&set->masks, *mask);
	return NULL;
}

static struct op_error *parse_mask(struct reader *reader, char *line)
{
	struct op_unit_mask mask = { 0 };

	if (!reader->set)
		return op_error_new("a unit mask comes before any \"name:\" line");
	op_try(parse_number(next_word(&line), 0, &mask.value));
	line = op_trim(line);
	if (op_after(line, "extra:")) {
		op_try(parse_extra(next_word(&line) + strlen("extra:"), &mask.extra));
		mask.name = op_event_table_string(reader->table, next_word(&line) ?: "");
	}
	mask.description = op_event_table_string(reader->table, op_trim(line));
	return add_mask(reader->set, &mask);
}

static struct op_error *parse_set_tag(struct reader *reader, const char *tag, const char *value)
{
	struct op_mask_set *set = reader->set;

	if (!strcmp(tag, "name")) {
		set->name = op_event_table_string(reader->table, value);
	} else if (!strcmp(tag, "default")) {
		if (op_after(value, "0x"))
			return parse_number(value, 0, &set->default_value);
		set->default_name = op_event_table_string(reader->table, value);
	} else if (!strcmp(tag, "type")) {
		for (set->type = 0; set->type < OP_MASK_TYPES; set->type++) {
			if (!strcmp(value, op_mask_type_names[set->type]))
				return NULL;
		}
		return op_error_new("unknown type of unit mask \"%s\"", value);
	} else {
		return op_error_new("unknown tag \"%s\"", tag);
	}
	return NULL;
}

static struct op_error *parse_masks_line(struct reader *reader, char *line)
{
	/* Entries are known by their number, since editors turn their tabs into spaces. */
	if (*line >= '0' && *line <= '9')
		return parse_mask(reader, line);

	reader->set = op_event_table_add_set(reader->table, "");
	for (char *value; (value = next_word(&line));) {
		const char *tag = strsep(&value, ":");

		op_try(parse_set_tag(reader, tag, value ?: ""));
	}
	return NULL;
}

static struct op_error *find_set(const struct op_event_table *table, const char *name,
				 const struct op_mask_set **ret)
{
	for (size_t i = table->sets.count; i--;) {
		const struct op_mask_set *set = table->sets.items[i];

		if (strcmp(set->name, name) != 0)
			continue;
		if (set->default_name ? !op_mask_by_name(set, set->default_name) :
					!op_mask_set_allows(set, set->default_value))
			return op_error_new(
				"the default of the unit masks \"%s\" is not among them", name);
		*ret = set;
		return NULL;
	}
	return op_error_new("there are no unit masks named \"%s\"", name);
}

/* Several sets are joined into one, which has the default of the first. */
static struct op_error *parse_sets(struct op_event_table *table, char *list,
				   const struct op_mask_set **ret)
{
	op_try(find_set(table, strsep(&list, ","), ret));
	if (!list)
		return NULL;

	/* No list can name it, and so join it to itself. */
	struct op_mask_set *joined = op_event_table_add_set(table, ",");

	joined->type = (*ret)->type;
	joined->default_value = (*ret)->default_value;
	joined->default_name = (*ret)->default_name;
	for (;;) {
		op_vector_each(mask, &(*ret)->masks)
			op_try(add_mask(joined, mask));
		if (!list)
			break;
		op_try(find_set(table, strsep(&list, ","), ret));
	}
	*ret = joined;
	return NULL;
}

static struct op_error *parse_bits(char *list, uint32_t *ret)
{
	for (char *word; (word = strsep(&list, ","));) {
		uint32_t bit = 0;

		op_try(parse_number(word, 10, &bit));
		if (bit > 31)
			return op_error_new("%s is above 31", word);
		*ret |= 1U << bit;
	}
	return NULL;
}

static struct op_error *parse_event_tag(struct op_event_table *table, const char *tag, char *value,
					struct op_event_def *event)
{
	uint32_t number = 0;

	if (!strcmp(tag, "event"))
		return parse_number(value, 0, &event->code);
	if (!strcmp(tag, "um"))
		return parse_sets(table, value, &event->masks);
	if (!strcmp(tag, "filter"))
		return parse_bits(value, &event->filter);
	if (!strcmp(tag, "counters")) {
		if (strcmp(value, "cpuid") != 0)
			return parse_bits(value, &event->counters);
		event->counters = OP_ANY_COUNTER;
	} else if (!strcmp(tag, "minimum")) {
		op_try(parse_number(value, 10, &number));
		event->minimum = number;
	} else if (!strcmp(tag, "perf")) {
		op_try(parse_number(strsep(&value, ","), 0, &event->perf_type));
		op_try(parse_number(value, 0, &number));
		event->perf_config = number;
		event->has_perf = true;
	} else if (!strcmp(tag, "name")) {
		if (!*value || strpbrk(value, "/.:"))
			return op_error_new("\"%s\" cannot be an event's name", value);
		event->name = op_event_table_string(table, value);
	} else if (!strcmp(tag, "ext")) {
		event->ext = op_event_table_string(table, value);
	} else {
		return op_error_new("unknown tag \"%s\"", tag);
	}
	return NULL;
}

static struct op_error *parse_events_line(struct reader *reader, char *line)
{
	struct op_event_def event = { 0 };

	for (char *value; (value = next_word(&line)) && strcmp(value, ":") != 0;) {
		const char *tag = strsep(&value, ":");

		if (!value)
			return op_error_new("\"%s\" has no value", tag);
		op_try(parse_event_tag(reader->table, tag, value, &event));
	}
	if (!event.name || !event.masks)
		return op_error_new("an event needs the tags \"name:\" and \"um:\"");
	event.description = op_event_table_string(reader->table, op_trim(line));
	op_vector_push(&reader->table->events, event);
	return NULL;
}

static struct op_error *read_type(struct reader *reader, const char *type, bool required);

static struct op_error *parse_text(struct reader *reader, char *text)
{
	unsigned number = 0;

	if (op_after(text, "\xef\xbb\xbf"))
		text += 3;
	for (char *line; (line = op_next_line(&text));) {
		number++;
		line = op_trim(line);
		if (!*line || *line == '#')
			continue;

		const char *included = op_after(line, "include:");
		struct op_error *err = included ? read_type(reader, included, true) :
						  reader->parse_line(reader, line);
		if (err)
			return op_error_context(err, "line %u", number);
	}
	return NULL;
}

/* Leaves `text` empty if the type has no such file. */
static struct op_error *find_text(const char *type, const char *file, char **path,
				  struct op_buffer *text)
{
	const char *directory = secure_getenv("OPROFILE_EVENTS_DIR");

	if (directory && *directory) {
		*path = op_format("%s/%s/%s", directory, type, file);

		op_auto(error) struct op_error *err =
			op_read_file(AT_FDCWD, *path, MAX_FILE_BYTES, text);
		if (!err || err->code != ENOENT)
			return op_take(err);
		free(*path);
	}
	*path = op_format("%s/%s", type, file);
	for (const struct op_table_file *own = op_table_files; own->path; own++) {
		if (!strcmp(own->path, *path))
			op_buffer_puts(text, own->text);
	}
	return NULL;
}

static struct op_error *read_type(struct reader *reader, const char *type, bool required)
{
	op_auto(buffer) struct op_buffer text = { 0 };
	op_auto(free) char *path = NULL;

	if (reader->includes++ > MAX_INCLUDES)
		return op_error_new("more than %d includes: does a file include itself?",
				    MAX_INCLUDES);
	op_try(find_text(type, reader->file, &path, &text));
	if (!text.size)
		return required ? op_error_new("cannot include %s: it is missing or empty", path) :
				  NULL;
	if (strlen(text.data) != text.size)
		return op_error_new("%s is not plain text: save it as UTF-8", path);

	struct op_error *err = parse_text(reader, text.data);

	return err ? op_error_context(err, "%s", path) : NULL;
}

static struct reader masks_reader(struct op_event_table *table)
{
	return (struct reader){ .table = table,
				.file = "unit_masks",
				.parse_line = parse_masks_line };
}

static struct reader events_reader(struct op_event_table *table)
{
	return (struct reader){ .table = table, .file = "events", .parse_line = parse_events_line };
}

struct op_error *op_event_table_load(struct op_event_table *table, const char *type)
{
	struct reader first = masks_reader(table), second = events_reader(table);

	return read_type(&first, type, false) ?: read_type(&second, type, false);
}

struct op_error *op_event_table_parse(struct op_event_table *table, char *unit_masks, char *events)
{
	struct reader first = masks_reader(table), second = events_reader(table);

	return parse_text(&first, unit_masks) ?: parse_text(&second, events);
}
