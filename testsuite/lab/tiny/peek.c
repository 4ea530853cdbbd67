/*
 * peek DOMAIN ADDRESS...: prints the 64-bit words at these hex addresses in a guest.  With
 * $PEEK_SECONDS it prints them twice, that far apart, and leaves dom0 quiet just then.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xenctrl.h>
#include <xenforeignmemory.h>

#define MOST_WORDS 16

static const volatile uint64_t *map_word(xc_interface *xen, uint32_t domain, uint64_t address)
{
	xen_pfn_t frame = xc_translate_foreign_address(xen, domain, 0, address);
	const uint64_t *page = xenforeignmemory_map(xc_interface_fmem_handle(xen), domain,
						    PROT_READ, 1, &frame, NULL);

	return page ? page + address % XC_PAGE_SIZE / sizeof(*page) : NULL;
}

int main(int argc, char **argv)
{
	xc_interface *xen = xc_interface_open(NULL, NULL, 0);
	const char *seconds = getenv("PEEK_SECONDS");
	const volatile uint64_t *words[MOST_WORDS];
	uint64_t values[2 * MOST_WORDS];
	int count = argc - 2, read = 0;

	if (!xen || count > MOST_WORDS)
		return EXIT_FAILURE;
	for (int i = 0; i < count; i++) {
		words[i] =
			map_word(xen, strtoul(argv[1], NULL, 10), strtoull(argv[i + 2], NULL, 16));
		if (!words[i]) {
			perror("peek");
			return EXIT_FAILURE;
		}
	}
	for (int round = 0; round < (seconds ? 2 : 1); round++) {
		if (seconds)
			sleep(round ? strtoul(seconds, NULL, 10) : 1);
		for (int i = 0; i < count; i++)
			values[read++] = *words[i];
	}
	if (seconds)
		sleep(1);
	for (int i = 0; i < read; i++)
		printf("%" PRIu64 "%c", values[i], i + 1 < read ? ' ' : '\n');
	return EXIT_SUCCESS;
}
