#include "daemon/active/names.h"

#include "libop/symbol/elf.h"
#include "libutil/file.h"

static bool is_what_ran(const struct op_image_info *info, const struct op_elf *elf,
			const struct stat *st)
{
	if (info->build_id)
		return elf->build_id && !strcmp(info->build_id, elf->build_id);
	return !info->mtime || info->mtime == (uint64_t)st->st_mtime;
}

static struct op_error *load(struct opd_names *names, const struct op_image_info *info)
{
	op_auto(fd) int fd = -1;
	op_auto(elf) struct op_elf *elf = NULL;
	struct stat st;

	op_try(op_open_regular(AT_FDCWD, info->file, &st, &fd));
	op_try(op_elf_open(fd, &elf));
	if (!is_what_ran(info, elf, &st))
		return op_error_new("%s has changed since it ran", info->file);
	op_elf_symtab(elf, NULL, &names->table);
	names->origin = info->role == OP_IMAGE_USER ? 0 : elf->text_offset;
	return NULL;
}

bool opd_names_find(struct opd_names *names, struct opd_image *image, uint64_t offset,
		    struct op_symbol *ret)
{
	const struct op_symbol *symbol = opd_image_symbol(image, offset);
	const struct op_image_info *info = opd_image_info(image);

	if (symbol) {
		*ret = *symbol;
		return true;
	}
	/* Reports show an image that could not be read as having no symbols. */
	if (!names->loaded && info->file)
		op_error_free(load(names, info));
	names->loaded = true;
	symbol = op_symtab_find(&names->table, names->origin + offset);
	if (!symbol || symbol->offset < names->origin)
		return false;
	*ret = (struct op_symbol){ symbol->offset - names->origin, symbol->size, symbol->name };
	return true;
}

void opd_names_deinit(struct opd_names *names)
{
	op_symtab_deinit(&names->table);
}
