#include "testsuite/unit/staged/tables.h"

#include <bpf/btf.h>

#include "libutil/text.h"

#define FILLERS 300

static void align(struct op_buffer *out)
{
	while (out->size % 8)
		op_buffer_putc(out, 0);
}

static void add_table(struct op_buffer *out, const struct op_buffer *table)
{
	op_buffer_add(out, table->data, table->size);
	align(out);
}

/* Each byte stands for itself. */
static void add_tokens(struct op_buffer *out)
{
	uint16_t index[256];

	for (unsigned token = 0; token < OP_COUNT(index); token++) {
		index[token] = 2 * token;
		op_buffer_add(out, (char[]){ (char)(token ?: '?'), 0 }, 2);
	}
	op_buffer_add(out, index, sizeof(index));
}

void stage_kallsyms(const struct staged_symbol *symbols, size_t count, enum staged_kallsyms kind,
		    struct op_buffer *out)
{
	op_auto(buffer) struct op_buffer offsets = { 0 };
	op_auto(buffer) struct op_buffer names = { 0 };
	op_auto(buffer) struct op_buffer markers = { 0 };
	uint64_t total = count + FILLERS, base = 0;

	for (size_t i = 0; i < total; i++) {
		uint64_t address = symbols[OP_MIN(i, count - 1)].address;
		const char *name = i < count ? symbols[i].name : "df";
		bool absolute = !(address >> 63);

		base = base ?: absolute ? 0 : address;

		uint32_t offset = absolute ? address : address - base;

		if (!absolute && kind != STAGED_6_15)
			offset = ~offset;
		op_buffer_add(&offsets, &offset, sizeof(offset));
		if (i % 256 == 0)
			op_buffer_add(&markers, &(uint32_t){ names.size }, sizeof(uint32_t));
		op_buffer_uleb(&names, strlen(name));
		op_buffer_puts(&names, name);
	}
	align(&offsets);
	op_buffer_add(&offsets, &base, sizeof(base));

	align(out);
	if (kind < STAGED_6_12)
		add_table(out, &offsets);
	op_buffer_add(out, &total, sizeof(total));
	add_table(out, &names);
	add_table(out, &markers);
	if (kind == STAGED_6_1)
		memset(op_buffer_extend(out, 3 * total), 1, 3 * total);
	align(out);
	add_tokens(out);
	if (kind >= STAGED_6_12)
		add_table(out, &offsets);
}

/*
 * A structure's name, then its members.  Each takes two words, unless "*WORDS" follows it or
 * ":STRUCTURE" does.  Those that start with - are in old kernels alone, and with + in new ones.
 */
static const char *const structures[] = {
	"thread_struct fsbase",
	"task_struct pid tgid comm stack start_time mm signal tasks thread_node thread:thread_struct",
	"signal_struct thread_head",
	"tree rb_node ma_root",
	"context vdso vdso_image",
	"common pgd exe_file start_code -mm_rb:tree +mm_mt:tree context:context",
	"mm_struct :common",
	"vm_area_struct vm_start vm_end vm_flags vm_file vm_pgoff vm_mm -vm_rb*3",
	"maple_range_64 parent*1 pivot*15 slot*16",
	"maple_arange_64 parent*1 pivot*9 slot*10",
	"vdso_image data size",
	"file f_path f_inode f_mapping",
	"qstr length name",
	"dentry d_parent d_name:qstr",
	"vfsmount mnt_root",
	"mount mnt_parent mnt_mountpoint mnt:vfsmount",
	"inode i_ino i_generation i_size i_mtime_sec i_mtime_nsec",
	"xarray lock xa_head",
	"address_space i_pages:xarray",
	"xa_node shift slots*64",
	"page flags mapping index",
	"layout base size text_size",
	"arch num_orcs orc_unwind_ip orc_unwind",
	"module state list name*7 -core_layout:layout +mem:layout kallsyms arch:arch",
	"mod_kallsyms symtab num_symtab strtab",
	"orc_entry -end +signal",
};

static void add_structure(struct btf *btf, int word, bool old, const char *description)
{
	op_auto(free) char *copy = op_strdup(description);
	char *rest = copy;
	int id = btf__add_struct(btf, strsep(&rest, " "), 0);
	unsigned size = 0;

	for (char *name; (name = strsep(&rest, " "));) {
		char *inner = strchr(name, ':'), *words = strchr(name, '*');
		int type = inner ? btf__find_by_name(btf, inner + 1) : word;

		if (*name == (old ? '+' : '-'))
			continue;
		name += *name == '+' || *name == '-';
		name[strcspn(name, ":*")] = '\0';
		btf__add_field(btf, name, type, 8 * size, 0);
		size += inner ? btf__type_by_id(btf, type)->size :
				8U * (words ? atoi(words + 1) : 2);
	}
	((struct btf_type *)btf__type_by_id(btf, id))->size = size;
}

void stage_btf(bool old, struct op_buffer *out)
{
	struct btf *btf = btf__new_empty();
	int word = btf__add_int(btf, "long", 8, 0);
	uint32_t size;

	for (size_t i = 0; i < OP_COUNT(structures); i++)
		add_structure(btf, word, old, structures[i]);
	btf__add_enum(btf, "pageflags", 4);
	btf__add_enum_value(btf, "PG_uptodate", 2);

	const void *bytes = btf__raw_data(btf, &size);

	op_buffer_add(out, bytes, size);
	btf__free(btf);
}
