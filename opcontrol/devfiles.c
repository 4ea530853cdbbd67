#include "opcontrol/devfiles.h"

#include <errno.h>

#include "libop/event/catalog.h"
#include "libop/event/driver.h"
#include "libutil/file.h"

#define CPU_TYPE "cpu_type"

/* Counters are numbered from 0, without gaps. */
static void remove_counters(int dir, unsigned first)
{
	for (unsigned counter = first;; counter++) {
		op_auto(free) char *name = op_format("%u", counter);

		if (unlinkat(dir, name, AT_REMOVEDIR) < 0)
			return;
	}
}

struct op_error *devfiles_create(void)
{
	if (op_driver_attach())
		return NULL;

	op_auto(catalog) struct op_catalog catalog = { 0 };

	op_try(op_catalog_open_here(false, &catalog));
	op_try(op_make_directories(OP_DRIVER_DIR, 0755));

	op_auto(fd) int dir = open(OP_DRIVER_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return op_error_errno("cannot open " OP_DRIVER_DIR);
	for (unsigned counter = 0; counter < catalog.counters; counter++) {
		op_auto(free) char *name = op_format("%u", counter);

		if (mkdirat(dir, name, 0755) < 0 && errno != EEXIST)
			return op_error_errno("cannot make " OP_DRIVER_DIR "/%s", name);
	}
	remove_counters(dir, catalog.counters);
	return op_replace_file(dir, CPU_TYPE, catalog.cpu->name, strlen(catalog.cpu->name), 0644,
			       false);
}

struct op_error *devfiles_remove(void)
{
	op_try(op_driver_detach());

	op_auto(fd) int dir = open(OP_DRIVER_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return NULL;
	if (unlinkat(dir, CPU_TYPE, 0) < 0 && errno != ENOENT)
		return op_error_errno("cannot remove " OP_DRIVER_DIR "/" CPU_TYPE);
	remove_counters(dir, 0);
	rmdir(OP_DRIVER_DIR);
	return NULL;
}
