#include "libop/session/name.h"

#include <inttypes.h>

#include "libutil/map.h"
#include "libutil/text.h"

/* Three names and a session's own path must fit in PATH_MAX, and each component in NAME_MAX. */
#define LONGEST_NAME 1000
#define LONGEST_COMPONENT 200

static bool parse_range(char *text, struct op_name_part *part)
{
	uint64_t tgid;
	const char *process = strsep(&text, ".");
	const char *start = op_after(strsep(&text, ".") ?: "", "0x");
	const char *end = op_after(text ?: "", "0x");

	if (!start || !end || !op_parse_u64(process, 10, &tgid) || tgid > UINT32_MAX)
		return false;
	part->tgid = tgid;
	return op_parse_u64(start, 16, &part->start) && op_parse_u64(end, 16, &part->end);
}

static bool parse_part(char *text, struct op_name_part *part)
{
	const char *kind = op_after(text, "{anon:");
	char *last = strrchr(text, '/');

	if (!last || !last[1])
		return false;
	if (kind) {
		if (last <= kind || last[-1] != '}')
			return false;
		part->anon = true;
		part->name = op_strndup(kind, last - 1 - kind);
		return parse_range(last + 1, part);
	}
	part->kern = op_after(text, "{kern}/");
	if (!part->kern && !op_after(text, "{root}/"))
		return false;
	part->name = op_strdup(text + strlen("{root}"));
	return true;
}

/* Ends `text` at `separator`, and returns what follows it, or NULL. */
static char *split(char *text, const char *separator)
{
	char *at = strstr(text, separator);

	if (!at)
		return NULL;
	*at = '\0';
	return at + strlen(separator);
}

struct op_error *op_sample_name_parse_directory(const char *path, struct op_sample_name *name)
{
	op_auto(free) char *app = op_strdup(path);
	char *image = split(app, "/{dep}/");
	char *callee = image ? split(image, "/{cg}/") : NULL;

	if (!image || !parse_part(app, &name->app) || name->app.anon ||
	    !parse_part(image, &name->image) || (callee && !parse_part(callee, &name->callee)))
		return op_error_new("its path is not APPLICATION/{dep}/IMAGE");
	return NULL;
}

static bool parse_separated(const char *text, uint32_t *ret)
{
	uint64_t number = OP_ALL;

	if (strcmp(text, "all") != 0 && (!op_parse_u64(text, 10, &number) || number > UINT32_MAX))
		return false;
	*ret = number;
	return true;
}

struct op_error *op_sample_name_parse_leaf(const char *leaf, struct op_sample_name *name)
{
	op_auto(free) char *copy = op_strdup(leaf);
	char *rest = copy, *fields[6];

	for (size_t i = 0; i < OP_COUNT(fields); i++)
		fields[i] = strsep(&rest, ".");
	if (rest || !fields[5] || !*copy || !op_parse_u64(fields[1], 10, &name->count) ||
	    !op_parse_u64(fields[2], 10, &name->unit_mask) ||
	    !parse_separated(fields[3], &name->tgid) || !parse_separated(fields[4], &name->tid) ||
	    !parse_separated(fields[5], &name->cpu))
		return op_error_new("its name is not EVENT.COUNT.MASK.TGID.TID.CPU");
	name->event = op_take(copy);
	return NULL;
}

void op_sample_name_deinit(struct op_sample_name *name)
{
	free(name->app.name);
	free(name->image.name);
	free(name->callee.name);
	free(name->event);
	*name = (struct op_sample_name){ 0 };
}

static void format_part(struct op_buffer *path, const char *before, const struct op_name_part *part)
{
	op_buffer_puts(path, before);
	if (part->anon) {
		op_buffer_printf(path, "{anon:%s}/%u.0x%" PRIx64 ".0x%" PRIx64, part->name,
				 part->tgid, part->start, part->end);
	} else {
		op_buffer_puts(path, part->kern ? "{kern}" : "{root}");
		op_buffer_puts(path, part->name);
	}
}

char *op_sample_name_directory(const struct op_sample_name *name)
{
	struct op_buffer path = { 0 };

	format_part(&path, "", &name->app);
	format_part(&path, "/{dep}/", &name->image);
	if (name->callee.name)
		format_part(&path, "/{cg}/", &name->callee);
	return op_buffer_take(&path);
}

char *op_sample_name_leaf(const struct op_sample_name *name)
{
	const uint32_t separated[] = { name->tgid, name->tid, name->cpu };
	struct op_buffer leaf = { 0 };

	op_buffer_printf(&leaf, "%s.%" PRIu64 ".%" PRIu64, name->event, name->count,
			 name->unit_mask);
	for (size_t i = 0; i < OP_COUNT(separated); i++) {
		if (separated[i] == OP_ALL)
			op_buffer_puts(&leaf, ".all");
		else
			op_buffer_printf(&leaf, ".%u", separated[i]);
	}
	return op_buffer_take(&leaf);
}

char *op_name_part_text(const struct op_name_part *part)
{
	if (!part->anon)
		return op_strdup(part->name);
	return op_format("%s (tgid:%u range:0x%" PRIx64 "-0x%" PRIx64 ")", part->name, part->tgid,
			 part->start, part->end);
}

/* Whether a reader could take this component for a piece of the grammar, or the system for a step.
 */
static bool is_reserved(const char *component)
{
	op_auto(sample_name) struct op_sample_name name = { 0 };
	op_auto(error) struct op_error *not_a_leaf = op_sample_name_parse_leaf(component, &name);

	return !not_a_leaf || *component == '{' || !strcmp(component, ".") ||
	       !strcmp(component, "..");
}

static void escape_component(struct op_buffer *out, const char *component)
{
	size_t start = out->size;

	op_buffer_putc(out, '/');
	if (is_reserved(component))
		op_buffer_putc(out, '%');
	for (const char *rest = component; *rest;) {
		size_t length = op_printable_length(rest);

		op_buffer_add(out, rest, length);
		rest += length;
		if (*rest)
			op_buffer_printf(out, "%%%02X", (unsigned char)*rest++);
	}
	if (out->size - start > LONGEST_COMPONENT) {
		size_t end = start + LONGEST_COMPONENT - 20;

		while ((out->data[end] & 0xc0) == 0x80)
			end--;
		op_buffer_truncate(out, end);
		op_buffer_printf(out, "%%%016" PRIx64,
				 op_stable_hash(component, strlen(component)));
	}
}

char *op_name_escape(const char *name)
{
	op_auto(free) char *copy = op_strdup(name);
	struct op_buffer out = { 0 };

	for (char *rest = copy, *component; (component = strsep(&rest, "/"));) {
		if (*component)
			escape_component(&out, component);
	}
	if (out.size > LONGEST_NAME) {
		/* The end of a path says most. */
		op_auto(free) char *whole = op_buffer_take(&out);

		op_buffer_printf(&out, "/%%%016" PRIx64 "%s", op_stable_hash(name, strlen(name)),
				 strchr(whole + strlen(whole) - LONGEST_NAME / 2, '/'));
	}
	if (!out.size)
		op_buffer_puts(&out, "/%");
	return op_buffer_take(&out);
}
