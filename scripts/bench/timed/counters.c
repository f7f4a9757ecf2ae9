// SPDX-License-Identifier: GPL-2.0
/* Counters in files, read here so that connecting and warming up stay out. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

#define MAX_COUNTERS	16

static struct {
	const char *path;
	long long value;
} counters[MAX_COUNTERS];
static int count;

void counters_add(const char *path)
{
	if (count == MAX_COUNTERS)
		errx(2, "more than %d counters", MAX_COUNTERS);
	counters[count++].path = path;
}

static long long read_number(const char *path)
{
	FILE *file = fopen(path, "r");
	char text[32];

	if (!file)
		err(1, "%s", path);
	if (!fgets(text, sizeof(text), file))
		errx(1, "%s holds no number", path);
	fclose(file);
	return strtoll(text, NULL, 10);
}

/* The first call leaves each reading, and the second each difference. */
void counters_mark(void)
{
	for (int i = 0; i < count; i++)
		counters[i].value = read_number(counters[i].path) -
				    counters[i].value;
}

void counters_print(void)
{
	printf("\"counters\": {");
	for (int i = 0; i < count; i++)
		printf("%s\"%s\": %lld", i ? ", " : "",
		       basename(counters[i].path), counters[i].value);
	printf("}, ");
}
