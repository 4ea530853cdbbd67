#include "libop/session/abi.h"

#include "libop/session/samplefile.h"
#include "libutil/text.h"

#define LARGEST_VALUE 4096
#define FIELD(member) offsetof(struct op_abi, member), 0
#define FIXED(value) 0, value

/* The lines of an abi file, in order.  The sizes that never varied are not read. */
static const struct {
	const char *name;
	size_t field;
	unsigned fixed;
} lines[] = {
	{ "sizeof_double", FIXED(8) },
	{ "sizeof_u64", FIELD(mtime_size) },
	{ "sizeof_u8", FIXED(1) },
	{ "sizeof_u32", FIXED(4) },
	{ "sizeof_int", FIXED(4) },
	{ "sizeof_unsigned_int", FIXED(4) },
	{ "sizeof_odb_key_t", FIXED(8) },
	{ "sizeof_odb_index_t", FIXED(4) },
	{ "sizeof_odb_value_t", FIXED(4) },
	{ "sizeof_odb_node_nr_t", FIXED(4) },
	{ "sizeof_odb_descr_t", FIELD(descriptor_size) },
	{ "sizeof_odb_node_t", FIELD(node_size) },
	{ "sizeof_struct_opd_header", FIELD(header_size) },
	{ "offsetof_node_key", FIELD(key_at) },
	{ "offsetof_node_value", FIELD(value_at) },
	{ "offsetof_node_next", FIELD(next_at) },
	{ "offsetof_descr_size", FIELD(size_at) },
	{ "offsetof_descr_current_size", FIELD(used_at) },
	{ "offsetof_header_magic", FIELD(magic_at) },
	{ "offsetof_header_version", FIELD(version_at) },
	{ "offsetof_header_cpu_type", FIELD(cpu_type_at) },
	{ "offsetof_header_ctr_event", FIELD(event_at) },
	{ "offsetof_header_ctr_um", FIELD(unit_mask_at) },
	{ "offsetof_header_ctr_count", FIELD(count_at) },
	{ "offsetof_header_is_kernel", FIELD(is_kernel_at) },
	{ "offsetof_header_cpu_speed", FIELD(speed_at) },
	{ "offsetof_header_mtime", FIELD(mtime_at) },
	{ "offsetof_header_cg_to_is_kernel", FIELD(callee_is_kernel_at) },
	{ "offsetof_header_anon_start", FIELD(anon_start_at) },
	{ "offsetof_header_cg_to_anon_start", FIELD(callee_anon_start_at) },
	{ "little_endian", FIELD(little_endian) },
};

static unsigned *field_of(struct op_abi *abi, size_t line)
{
	return (unsigned *)((char *)abi + lines[line].field);
}

struct op_abi op_abi_of(unsigned version, bool packed)
{
	struct op_abi abi = {
		.node_size = 16,
		.value_at = 8,
		.next_at = 12,
		.descriptor_size = 32,
		.used_at = 4,
		.version_at = 4,
		.cpu_type_at = 8,
		.event_at = 12,
		.unit_mask_at = 16,
		.count_at = 20,
		.is_kernel_at = 24,
		.speed_at = packed ? 28 : 32,
		.mtime_size = packed && version == 0x11 ? 4 : 8,
		.little_endian = BYTE_ORDER == LITTLE_ENDIAN,
	};
	/* Before 0x13 there were two fields for the Cell processor, and a reserve at the end. */
	bool old = version < 0x13;

	abi.mtime_at = abi.speed_at + 8;
	abi.callee_is_kernel_at = abi.mtime_at + abi.mtime_size;
	abi.anon_start_at = abi.callee_is_kernel_at + (old ? 16 : packed ? 4 : 8);
	abi.callee_anon_start_at = abi.anon_start_at + 8;
	abi.header_size = abi.callee_anon_start_at + 8 + (!old ? 0 : packed ? 4 : 8);
	return abi;
}

struct op_abi op_abi_native(void)
{
	struct alignment {
		uint32_t before;
		uint64_t wide;
	};

	return op_abi_of(OP_SAMPLE_VERSION, offsetof(struct alignment, wide) == 4);
}

char *op_sample_abi_text(void)
{
	struct op_abi abi = op_abi_native();
	struct op_buffer text = { 0 };

	for (size_t i = 0; i < OP_COUNT(lines); i++)
		op_buffer_printf(&text, "%s %u\n", lines[i].name,
				 lines[i].fixed ?: *field_of(&abi, i));
	return op_buffer_take(&text);
}

static bool is_consistent(const struct op_abi *abi)
{
	return abi->key_at + 8 <= abi->node_size && abi->value_at + 4 <= abi->node_size &&
	       abi->size_at + 4 <= abi->descriptor_size &&
	       abi->used_at + 4 <= abi->descriptor_size &&
	       (abi->mtime_size == 4 || abi->mtime_size == 8) && abi->little_endian <= 1;
}

struct op_error *op_abi_parse(const char *text, struct op_abi *ret)
{
	op_auto(free) char *copy = op_strdup(text);
	bool seen[OP_COUNT(lines)] = { false };
	struct op_abi abi = { 0 };

	for (char *rest = copy, *line; (line = op_next_line(&rest));) {
		char *value = op_trim(line);
		const char *name = strsep(&value, " \t");
		uint64_t number;

		if (!*name || *name == '#')
			continue;
		if (!value || !op_parse_u64(op_trim(value), 10, &number) || number > LARGEST_VALUE)
			return op_error_new("the abi file gives no size or offset for %.64s", name);
		if (!strcasecmp(name, "sizeof_time_t"))
			name = "sizeof_u64";
		for (size_t i = 0; i < OP_COUNT(lines); i++) {
			if (strcasecmp(name, lines[i].name) != 0)
				continue;
			if (lines[i].fixed && number != lines[i].fixed)
				return op_error_new("the abi file's %s is not %u", name,
						    lines[i].fixed);
			if (!lines[i].fixed)
				*field_of(&abi, i) = number;
			seen[i] = true;
		}
	}
	for (size_t i = 0; i < OP_COUNT(lines); i++) {
		if (!seen[i] && !lines[i].fixed)
			return op_error_new("the abi file has no line for %s", lines[i].name);
	}
	if (!is_consistent(&abi))
		return op_error_new("the abi file's sizes and offsets contradict each other");
	*ret = abi;
	return NULL;
}
