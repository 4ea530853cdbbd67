/* peek DOMAIN ADDRESS...: prints the 64-bit words at these hex addresses in a guest. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <xenctrl.h>
#include <xenforeignmemory.h>

int main(int argc, char **argv)
{
	xc_interface *xen = xc_interface_open(NULL, NULL, 0);

	for (int i = 2; xen && i < argc; i++) {
		uint32_t domain = strtoul(argv[1], NULL, 10);
		uint64_t address = strtoull(argv[i], NULL, 16);
		xen_pfn_t frame = xc_translate_foreign_address(xen, domain, 0, address);
		const uint64_t *page = xenforeignmemory_map(xc_interface_fmem_handle(xen), domain,
							    PROT_READ, 1, &frame, NULL);

		if (!page) {
			perror("peek");
			return EXIT_FAILURE;
		}
		printf("%" PRIu64 "%c", page[address % XC_PAGE_SIZE / sizeof(*page)],
		       i + 1 < argc ? ' ' : '\n');
	}
	return xen ? EXIT_SUCCESS : EXIT_FAILURE;
}
