// SPDX-License-Identifier: GPL-2.0
/* Putting a failed check into words. */
#include <stdarg.h>
#include <stdio.h>

#include "check.h"

void fail(const char *file, int line, const char *format, ...)
{
	char cause[256];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	report_failure(file, line, cause);
}
