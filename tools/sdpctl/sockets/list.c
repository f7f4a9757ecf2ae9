// SPDX-License-Identifier: GPL-2.0
/* Reads /proc/net/sdp, tcp and tcp6. */
#include <err.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../common/host.h"
#include "../common/memory.h"
#include "sockets.h"

#define WORD_DIGITS 8

/* The unread part of a line. Columns that a newer kernel adds stay unread. */
struct fields {
	char *rest;
	bool bad;
};

static const char *take(struct fields *fields, const char *separators)
{
	const char *field = strtok_r(fields->rest, separators, &fields->rest);

	fields->bad |= !field;
	return field ?: "";
}

static uint64_t to_number(struct fields *fields, const char *text, int base)
{
	char *end;
	uint64_t value = strtoull(text, &end, base);

	fields->bad |= *end != '\0';
	return value;
}

static uint64_t take_number(struct fields *fields, int base)
{
	return to_number(fields, take(fields, "\n :"), base);
}

static int by_spelling(const void *left, const void *right)
{
	return strcmp(left, right);
}

/* Many rows have few words, so each word is kept once, and for good. */
static const char *take_word(struct fields *fields)
{
	static void *words;
	const char *field = take(fields, "\n ");
	const char **kept;

	if (!strcmp(field, "-"))
		return "";
	kept = must(tsearch(field, &words, by_spelling));
	if (*kept == field)
		*kept = must(strdup(field));
	return *kept;
}

/* Each 32 bits of an address stand in host order. Returns true for IPv6. */
static bool take_end(struct fields *fields, struct endpoint *end)
{
	const char *hex = take(fields, " :");
	size_t words = strlen(hex) / WORD_DIGITS;
	uint32_t *address = end->address.s6_addr32;

	if (words != 1 && words != 4) {
		fields->bad = true;
		return false;
	}
	for (size_t i = 0; i < words; i++) {
		char digits[WORD_DIGITS + 1] = "";

		memcpy(digits, hex + i * WORD_DIGITS, WORD_DIGITS);
		address[i] = to_number(fields, digits, 16);
	}
	if (words == 1)
		end->address = address_from_ipv4((struct in_addr){ *address });
	end->port = take_number(fields, 16);
	return words == 4;
}

static void parse_sdp(struct fields *fields, struct socket_row *row)
{
	row->uid = take_number(fields, 10);
	row->inode = take_number(fields, 10);
	row->rx_queue = take_number(fields, 16);
	row->tx_queue = take_number(fields, 16);
	row->state = take_number(fields, 16);
	row->policy = take_word(fields);
	row->transport = take_word(fields);
	row->device = take_word(fields);
	row->fallback = take_word(fields);
	for (int by = 0; by < CARRIERS; by++) {
		/* 0.1 stops here, and stays loaded during an upgrade. */
		if (by == BY_TCP && !*fields->rest)
			return;
		row->bytes[by][SENT] = take_number(fields, 10);
		row->bytes[by][RECEIVED] = take_number(fields, 10);
	}
	row->losses = take_number(fields, 10);
	row->returns = take_number(fields, 10);
	row->last_loss = take_word(fields);
	row->kind = take_word(fields);
}

static void parse_tcp(struct fields *fields, struct socket_row *row)
{
	row->state = take_number(fields, 16);
	row->tx_queue = take_number(fields, 16);
	row->rx_queue = take_number(fields, 16);
	take(fields, " ");	/* timer */
	take(fields, " ");	/* retransmissions */
	row->uid = take_number(fields, 10);
	take(fields, " ");	/* probes */
	row->inode = take_number(fields, 10);
}

/* Adds the row of a plain socket. */
struct socket_row *sockets_add(struct socket_list *list)
{
	struct socket_row *row = APPEND(list->rows, list->count);

	*row = (struct socket_row){
		.policy = "", .transport = "", .device = "", .fallback = "",
		.last_loss = "", .kind = "open",
	};
	return row;
}

bool sockets_is_sdp(const struct socket_row *row)
{
	return *row->policy;
}

static void read_table(struct socket_list *list, FILE *file, const char *path,
		       void (*parse)(struct fields *, struct socket_row *))
{
	char *line = NULL;
	size_t size;

	for (int number = 1; getline(&line, &size, file) > 0; number++) {
		struct fields fields = { .rest = line };
		struct socket_row *row;

		if (number == 1)
			continue;
		row = sockets_add(list);
		take_number(&fields, 10);
		row->ipv6 = take_end(&fields, &row->local);
		take_end(&fields, &row->peer);
		parse(&fields, row);
		if (fields.bad)
			errx(EXIT_FAILURE, "%s:%d: " UNKNOWN_FORMAT, path,
			     number);
	}
	if (ferror(file))
		err(EXIT_FAILURE, "cannot read %s", path);
	free(line);
	fclose(file);
}

void sockets_read_sdp(struct socket_list *list)
{
	static const char path[] = "/proc/net/sdp";

	read_table(list, host_open_module_file(path), path, parse_sdp);
}

/* A kernel may lack IPv6. */
void sockets_read_tcp(struct socket_list *list)
{
	static const char *const paths[] = {
		"/proc/net/tcp", "/proc/net/tcp6", NULL
	};

	for (const char *const *path = paths; *path; path++) {
		FILE *file = fopen(host_path(*path).s, "re");

		if (file)
			read_table(list, file, *path, parse_tcp);
	}
}

/* Drops the rows that are not @wanted. The others stay in their order. */
void sockets_keep(struct socket_list *list,
		  bool (*wanted)(struct socket_row *row, const void *context),
		  const void *context)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (wanted(&list->rows[i], context))
			list->rows[kept++] = list->rows[i];
		else
			free(list->rows[i].owners);
	}
	list->count = kept;
}

void sockets_free(struct socket_list *list)
{
	while (list->count)
		free(list->rows[--list->count].owners);
	free(list->rows);
	while (list->processes) {
		struct process *process = list->processes;

		list->processes = process->next;
		free(process);
	}
}
