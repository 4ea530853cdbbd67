/*
 * let-run SECONDS DOMAIN...: unpauses the domains for that long.  In counted time, xl takes seconds
 * to start beside a busy guest.
 */
#include <stdlib.h>
#include <unistd.h>
#include <xenctrl.h>

int main(int argc, char **argv)
{
	xc_interface *xen = argc > 2 ? xc_interface_open(NULL, NULL, 0) : NULL;
	int failed = 0;

	if (!xen)
		return EXIT_FAILURE;
	for (int i = 2; i < argc; i++)
		failed |= xc_domain_unpause(xen, strtoul(argv[i], NULL, 10));
	sleep(strtoul(argv[1], NULL, 10));
	for (int i = 2; i < argc; i++)
		failed |= xc_domain_pause(xen, strtoul(argv[i], NULL, 10));
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
