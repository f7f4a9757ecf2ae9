// SPDX-License-Identifier: GPL-2.0
/*
 * Prints sdpctl's verdict on figures that software devices cannot produce.
 *
 *   verdict limit SDP VERBS LINK PCIE SOFTWARE
 *   verdict threshold [SIZE SPEED CPU SHARE]...
 *
 * ZCopy's SPEED and CPU are relative to BCopy's.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../../tools/sdpctl/bench/verdict.h"

#define MAX_CONTESTS 16

static double take(char ***words)
{
	if (!**words)
		abort();
	return strtod(*(*words)++, NULL);
}

static void print_limit(char **words)
{
	struct evidence evidence;
	struct verdict verdict;

	evidence.sdp = take(&words);
	evidence.verbs = take(&words);
	evidence.link = take(&words);
	evidence.pcie = take(&words);
	evidence.software = take(&words);
	verdict = verdict_on_limit(&evidence);
	printf("%s: %s\n", verdict.limit, verdict.words.s);
}

static void print_threshold(char **words)
{
	struct contest contests[MAX_CONTESTS] = { 0 };
	size_t count;

	for (count = 0; *words && count < MAX_CONTESTS; count++) {
		struct contest *contest = &contests[count];

		contest->size = take(&words);
		contest->bcopy.bandwidth = 1;
		contest->bcopy.cpu_per_gib = 1;
		contest->zcopy.bandwidth = take(&words);
		contest->zcopy.cpu_per_gib = take(&words);
		contest->zcopy.zcopy_share = take(&words);
	}
	printf("%zu\n", verdict_on_threshold(contests, count));
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return EXIT_FAILURE;
	if (!strcmp(argv[1], "limit"))
		print_limit(argv + 2);
	else
		print_threshold(argv + 2);
	return EXIT_SUCCESS;
}
