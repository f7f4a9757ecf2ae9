// SPDX-License-Identifier: GPL-2.0
/* Reads /proc/net/sdplinks. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "../common/host.h"
#include "../common/memory.h"
#include "links.h"

#define TABLE "/proc/net/sdplinks"

/* These two take the next column, and return false if it is missing or bad. */
static bool word(char **rest, char *to, size_t size)
{
	const char *field = strtok_r(*rest, "\n ", rest);

	if (field)
		snprintf(to, size, "%s", strcmp(field, "-") ? field : "");
	return field;
}

#define WORD(rest, array) word(rest, array, sizeof(array))

static bool number(char **rest, uint64_t *to)
{
	char digits[24], *end;

	if (!WORD(rest, digits))
		return false;
	*to = strtoull(digits, &end, 10);
	return *digits && !*end;
}

/* Columns that a newer module adds stay unread. */
static bool parse(char *line, struct link_row *row)
{
	return number(&line, &row->number) &&
	       WORD(&line, row->local.address) &&
	       WORD(&line, row->peer.address) &&
	       number(&line, &row->local.port) &&
	       number(&line, &row->peer.port) && WORD(&line, row->state) &&
	       WORD(&line, row->owner) && WORD(&line, row->transport) &&
	       WORD(&line, row->device) && number(&line, &row->port) &&
	       number(&line, &row->depth) && number(&line, &row->age_ms) &&
	       number(&line, &row->idle_ms) && WORD(&line, row->peer_version);
}

/* Returns false if there is no such table. It never loads the module. */
bool links_read(struct link_list *list)
{
	FILE *file = fopen(host_path(TABLE).s, "re");
	char *line = NULL;
	size_t size;

	*list = (struct link_list){ 0 };
	if (!file)
		return false;
	for (int at = 1; getline(&line, &size, file) > 0; at++)
		if (at > 1 && !parse(line, APPEND(list->rows, list->count)))
			errx(EXIT_FAILURE, TABLE ":%d: " UNKNOWN_FORMAT, at);
	if (ferror(file))
		err(EXIT_FAILURE, "cannot read " TABLE);
	free(line);
	fclose(file);
	return true;
}
