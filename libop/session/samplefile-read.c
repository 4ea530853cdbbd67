#include "libop/session/abi.h"
#include "libop/session/samplefile.h"

#define BUCKET_SIZE 4

static uint64_t field(struct op_cursor *in, size_t position, size_t size)
{
	op_cursor_seek(in, position);
	return op_cursor_uint(in, size);
}

static struct op_error *check_start(struct op_cursor *in, const struct op_abi *abi)
{
	op_cursor_seek(in, abi->magic_at);

	const void *magic = op_cursor_bytes(in, 4);
	unsigned version = field(in, abi->version_at, 4);

	if (in->failed)
		return op_error_new("it is cut short, at %zu bytes", in->size);
	if (memcmp(magic, "DAE\n", 4) != 0)
		return op_error_new("it is not a sample file");
	if (version < 0x11 || version > OP_SAMPLE_VERSION) {
		struct op_error *err =
			op_error_new("its format, %#x, is not one of 0x11 to 0x13", version);

		if (version > 0xffff)
			op_error_remedy(err,
					"if it has another byte order, convert it with opimport");
		return err;
	}
	return NULL;
}

/* How many nodes a file of this length has room for, or 0 if no table has that length. */
static size_t table_size(const struct op_abi *abi, size_t file_size)
{
	size_t before = abi->header_size + abi->descriptor_size,
	       each = abi->node_size + BUCKET_SIZE;
	size_t nodes = file_size > before ? (file_size - before) / each : 0;

	return before + nodes * each == file_size && !(nodes & (nodes - 1)) ? nodes : 0;
}

static struct op_error *parse(struct op_cursor *in, const struct op_abi *abi,
			      struct op_sample_file *ret)
{
	size_t size = table_size(abi, in->size);
	uint64_t speed = field(in, abi->speed_at, 8);
	struct op_sample_header header = {
		.version = field(in, abi->version_at, 4),
		.cpu_type = field(in, abi->cpu_type_at, 4),
		.event_number = field(in, abi->event_at, 4),
		.unit_mask = field(in, abi->unit_mask_at, 4),
		.count = field(in, abi->count_at, 4),
		.is_kernel = field(in, abi->is_kernel_at, 4),
		.callee_is_kernel = field(in, abi->callee_is_kernel_at, 4),
		.mtime = field(in, abi->mtime_at, abi->mtime_size),
		.anon_start = field(in, abi->anon_start_at, 8),
		.callee_anon_start = field(in, abi->callee_anon_start_at, 8),
	};
	size_t used = field(in, abi->header_size + abi->used_at, 4);

	if (field(in, abi->header_size + abi->size_at, 4) != size || !size || in->failed)
		return op_error_new("its length, %zu bytes, does not fit its table", in->size);
	if (used > size)
		return op_error_new("it claims %zu nodes, in a table of %zu", used, size);
	memcpy(&header.cpu_mhz, &speed, sizeof(speed));
	*ret = (struct op_sample_file){
		.header = header,
		.nodes = in->start + abi->header_size + abi->descriptor_size + abi->node_size,
		.node_count = used ? used - 1 : 0,
		.node_size = abi->node_size,
		.key_at = abi->key_at,
		.value_at = abi->value_at,
		.big_endian = in->big_endian,
	};
	return NULL;
}

struct op_error *op_sample_file_parse(const void *bytes, size_t size, struct op_sample_file *ret)
{
	struct op_cursor in = op_cursor_over(bytes, size);
	struct op_abi abi = op_abi_native();

	in.big_endian = !abi.little_endian;
	op_try(check_start(&in, &abi));

	unsigned version = field(&in, abi.version_at, 4);

	abi = op_abi_of(version, false);
	if (!table_size(&abi, size))
		abi = op_abi_of(version, true);
	return parse(&in, &abi, ret);
}

struct op_error *op_sample_file_parse_abi(const void *bytes, size_t size, const char *abi,
					  struct op_sample_file *ret)
{
	struct op_cursor in = op_cursor_over(bytes, size);
	struct op_abi layout;

	op_try(op_abi_parse(abi, &layout));
	in.big_endian = !layout.little_endian;
	op_try(check_start(&in, &layout));
	return parse(&in, &layout, ret);
}
