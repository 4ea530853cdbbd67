#include "libop/event/cpu.h"

#include "libop/session/samplefile.h"
#include "libutil/text.h"

static const struct op_cpu_type types[] = {
	{ "i386/ppro", "Pentium Pro", 0, 0, 2 },
	{ "i386/pii", "PII", 1, 1, 2 },
	{ "i386/piii", "PIII", 2, 2, 2 },
	{ "i386/athlon", "Athlon", 3, 3, 4 },
	{ "timer", "CPU with timer interrupt", 4, 4, 1 },
	{ "rtc", "CPU with RTC device", 5, OP_NO_NUMBER, 1 },
	{ "i386/p4", "P4 / Xeon", 6, 5, 8 },
	{ "ia64/ia64", "IA64", 7, OP_NO_NUMBER, 4 },
	{ "ia64/itanium", "Itanium", 8, OP_NO_NUMBER, 4 },
	{ "ia64/itanium2", "Itanium 2", 9, OP_NO_NUMBER, 4 },
	{ "x86-64/hammer", "AMD64 processors", 10, 6, 4 },
	{ "i386/p4-ht", "P4 / Xeon with 2 hyper-threads", 11, 7, 4 },
	{ "i386/p6_mobile", "Pentium M (P6 core)", 17, 9, 2 },
	{ "i386/core", "Core Solo / Duo", 38, 30, 2 },
	{ "i386/core_2", "Core 2", 40, 32, 2 },
	{ "x86-64/family10", "AMD64 family10", 44, 35, 4 },
	{ "i386/arch_perfmon", "Intel Architectural Perfmon", 52, 41, 2 },
	{ "x86-64/family11h", "AMD64 family11h", 53, 42, 4 },
	{ "i386/core_i7", "Intel Core/i7", 56, 44, 4 },
	{ "i386/atom", "Intel Atom", 57, 45, 2 },
	{ "i386/nehalem", "Intel Nehalem microarchitecture", 59, 47, 4 },
	{ "x86-64/family12h", "AMD64 family12h", 63, 51, 4 },
	{ "x86-64/family14h", "AMD64 family14h", 64, 52, 4 },
	{ "x86-64/family15h", "AMD64 family15h", 65, 53, 6 },
	{ "i386/westmere", "Intel Westmere microarchitecture", 66, 54, 4 },
	{ "i386/sandybridge", "Intel Sandy Bridge microarchitecture", 69, 57, 8 },
	{ "i386/ivybridge", "Intel Ivy Bridge microarchitecture", 75, 63, 8 },
	{ "i386/haswell", "Intel Haswell microarchitecture", 79, 67, 4 },
	{ "x86-64/generic", "AMD64 generic", 81, 69, 4 },
	{ "i386/silvermont", "Intel Silvermont microarchitecture", OP_NO_NUMBER, 74, 2 },
	{ "i386/broadwell", "Intel Broadwell microarchitecture", OP_NO_NUMBER, 77, 4 },
	{ "i386/skylake", "Intel Skylake microarchitecture", OP_NO_NUMBER, 80, 4 },
	{ "i386/goldmont", "Intel Goldmont microarchitecture", OP_NO_NUMBER, 81, 4 },
	{ "i386/goldmontplus", "Intel Goldmont Plus microarchitecture", OP_NO_NUMBER, 82, 4 },
	{ "i386/knightslanding", "Intel Knights Landing", OP_NO_NUMBER, 86, 2 },
	{ "arm/xscale1", "ARM/XScale PMU1", 18, 10, 3 },
	{ "arm/xscale2", "ARM/XScale PMU2", 19, 11, 5 },
	{ "arm/mpcore", "ARM 11MPCore", 46, 36, 2 },
	{ "arm/armv6", "ARM V6 PMU", 47, 37, 3 },
	{ "arm/armv7", "ARM Cortex-A8", 51, 40, 5 },
	{ "arm/armv7-ca9", "ARM Cortex-A9", 60, 48, 7 },
	{ "arm/armv7-ca5", "ARM Cortex-A5", 76, 64, 3 },
	{ "arm/armv7-ca7", "ARM Cortex-A7", 77, 65, 5 },
	{ "arm/armv7-ca15", "ARM Cortex-A15", 78, 66, 7 },
	{ "arm/armv7-krait", "ARMv7 Krait", OP_NO_NUMBER, 75, 5 },
	{ "arm/armv7-ca17", "ARM Cortex-A17", OP_NO_NUMBER, 84, 7 },
	{ "arm/armv8-xgene", "APM X-Gene", OP_NO_NUMBER, 76, 6 },
	{ "arm/armv8-ca57", "ARM Cortex-A57", OP_NO_NUMBER, 78, 6 },
	{ "arm/armv8-ca53", "ARM Cortex-A53", OP_NO_NUMBER, 79, 6 },
	{ "arm/armv8-thunderx2", "Cavium ThunderX2", OP_NO_NUMBER, 87, 6 },
	{ "ppc64/power6", "ppc64 POWER6", 41, 33, 4 },
	{ "ppc64/power7", "ppc64 POWER7", 54, 43, 6 },
	{ "ppc64/power8", "ppc64 POWER8", 83, 71, 6 },
	{ "ppc64/power9", "ppc64 POWER9", OP_NO_NUMBER, 85, 6 },
	/* Any other processor.  OProfile has no number for it, so its files carry the timer's. */
	{ "generic", "CPU with generic counters", OP_NO_NUMBER, OP_CPU_TYPE_TIMER, 4 },
};

/* The highest number that any release gave out. */
#define LAST_NUMBER 87

const struct op_cpu_type *op_cpu_type_by_number(uint32_t version, uint32_t number)
{
	static const struct op_cpu_type other = { "other/other", "Other processor", OP_NO_NUMBER,
						  OP_NO_NUMBER, 4 };

	if (number > LAST_NUMBER)
		return NULL;
	for (size_t i = 0; i < OP_COUNT(types); i++) {
		if ((int)number ==
		    (version < OP_SAMPLE_VERSION ? types[i].old_number : types[i].number))
			return &types[i];
	}
	return &other;
}

const struct op_cpu_type *op_cpu_type_by_name(const char *name)
{
	for (size_t i = 0; i < OP_COUNT(types); i++) {
		if (!strcmp(types[i].name, name))
			return &types[i];
	}
	/* Xen 4.1 spells AMD's families without the "h". */
	if (op_after(name, "x86-64/family") && !op_ends_with(name, "h")) {
		op_auto(free) char *usual = op_format("%sh", name);

		return op_cpu_type_by_name(usual);
	}
	return NULL;
}

bool op_cpu_type_is_timer(const struct op_cpu_type *cpu)
{
	return !strcmp(cpu->name, "timer") || !strcmp(cpu->name, "rtc");
}
