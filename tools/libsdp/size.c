// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sizes as people write them. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "size.h"

/* Takes 65536, 64K, 64kB or 64KiB, and likewise M and G: powers of 1024. */
bool size_parse(const char *text, unsigned long long *size)
{
	static const char units[] = "KMG";
	unsigned long long number, scale = 1;
	const char *unit;
	char *end;

	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	number = strtoull(text, &end, 10);
	if (errno)
		return false;

	unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	if (unit) {
		scale <<= 10 * (unit - units + 1);
		end += strcasecmp(end + 1, "iB") ? 1 : 2;
	}
	if (*end && strcasecmp(end, "B") != 0)
		return false;
	return !__builtin_mul_overflow(number, scale, size);
}
