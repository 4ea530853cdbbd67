#include "pp/base/number.h"

#include <string.h>

#define ZERO "      0"
#define LEAST_FIXED 0.001

static size_t decimal_length(uint64_t value)
{
	size_t length = 1;

	for (; value >= 10000; value /= 10000)
		length += 4;
	return length + (value >= 10) + (value >= 100) + (value >= 1000);
}

static char *put_digits(char *to, uint64_t value, size_t length)
{
	for (size_t i = length; i--; value /= 10)
		to[i] = (char)('0' + value % 10);
	return to + length;
}

char *pp_decimal(char *to, uint64_t value)
{
	return put_digits(to, value, decimal_length(value));
}

char *pp_decimal_right(char *to, uint64_t value, size_t width)
{
	size_t length = decimal_length(value);

	for (; width > length; width--)
		*to++ = ' ';
	return put_digits(to, value, length);
}

char *pp_hex(char *to, uint64_t value, unsigned digits)
{
	while (digits < 16 && value >> 4 * digits)
		digits++;
	for (unsigned i = digits; i--; value >>= 4)
		to[i] = "0123456789abcdef"[value & 15];
	return to + digits;
}

/* Rounds to the nearest, unless it is so near a tie that only printf's exact arithmetic knows. */
static bool round_surely(double value, uint32_t *ret)
{
	*ret = (uint32_t)(value + 0.5);

	double rest = value + 0.5 - *ret;

	return rest > 1e-6 && rest < 1 - 1e-6;
}

static char *by_printf(char *to, double percent, bool sign)
{
	int length;

	if (percent > LEAST_FIXED || percent < -LEAST_FIXED)
		length = snprintf(to, PP_NUMBER_BYTES, sign ? "%+7.4f" : "%7.4f", percent);
	else
		length = snprintf(to, PP_NUMBER_BYTES, sign ? "%+7.1e" : "%7.1e", percent);
	return to + OP_MIN(length, PP_NUMBER_BYTES - 1) - !strncmp(to, "100.", 4);
}

static char *in_exponent_form(char *to, double percent)
{
	double scaled = percent * 1e4;
	unsigned exponent = 3;
	uint32_t digits;

	for (; scaled < 10 && exponent < 99; exponent++)
		scaled *= 10;
	if (!round_surely(scaled, &digits) || digits < 10 || digits > 99)
		return by_printf(to, percent, false);
	to = put_digits(to, digits / 10, 1);
	*to++ = '.';
	to = put_digits(to, digits % 10, 1);
	return put_digits(mempcpy(to, "e-", 2), exponent, 2);
}

char *pp_percent(char *to, double percent)
{
	uint32_t digits;

	if (percent == 0)
		return mempcpy(to, ZERO, strlen(ZERO));
	if (percent == 100)
		return mempcpy(to, "100.000", 7);
	if (percent <= LEAST_FIXED)
		return in_exponent_form(to, percent);
	if (percent > 99.9999 || !round_surely(percent * 1e4, &digits))
		return by_printf(to, percent, false);
	to = pp_decimal_right(to, digits / 10000, 2);
	*to++ = '.';
	return put_digits(to, digits % 10000, 4);
}

char *pp_signed_percent(char *to, double percent)
{
	return percent == 0 ? pp_percent(to, 0) : by_printf(to, percent, true);
}
