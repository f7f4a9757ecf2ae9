// SPDX-License-Identifier: GPL-2.0
/* Allocation that ends the program when it fails. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "memory.h"

void *must(void *allocated)
{
	if (!allocated)
		errx(EXIT_FAILURE, "out of memory");
	return allocated;
}

char *must_vformat(const char *format, va_list args)
{
	char *text;

	return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *must_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = must_vformat(format, args);
	va_end(args);
	return text;
}

/* The capacity is implied: it doubles as @count reaches a power of two. */
void *must_extend(void *array, size_t count, size_t size)
{
	if (!(count & (count - 1)))
		array = must(reallocarray(array, count ? 2 * count : 1, size));
	memset(array + count * size, 0, size);
	return array;
}
