/*
 * cpu-time SECONDS DOMAIN...: prints the part of those seconds for which the domains' first vCPUs
 * ran, added up.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <xenctrl.h>

int main(int argc, char **argv)
{
	xc_interface *xen = argc > 2 ? xc_interface_open(NULL, NULL, 0) : NULL;
	double cpu_ns[2] = { 0 }, now_ns[2];

	for (int round = 0; round < 2; round++) {
		struct timespec now;
		xc_vcpuinfo_t vcpu;

		if (!xen)
			return EXIT_FAILURE;
		sleep(round ? strtoul(argv[1], NULL, 10) : 1);
		for (int i = 2; i < argc; i++) {
			if (xc_vcpu_getinfo(xen, strtoul(argv[i], NULL, 10), 0, &vcpu))
				return EXIT_FAILURE;
			cpu_ns[round] += (double)vcpu.cpu_time;
		}
		clock_gettime(CLOCK_MONOTONIC, &now);
		now_ns[round] = (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
	}
	printf("%f\n", (cpu_ns[1] - cpu_ns[0]) / (now_ns[1] - now_ns[0]));
	return EXIT_SUCCESS;
}
