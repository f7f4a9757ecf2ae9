// SPDX-License-Identifier: GPL-2.0
/* Reads /proc/net/sdp, tcp and tcp6. */
#include <arpa/inet.h>
#include <err.h>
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

static void take_word(struct fields *fields, char *word, size_t size)
{
	const char *field = take(fields, "\n ");

	snprintf(word, size, "%s", strcmp(field, "-") ? field : "");
}

/* Each 32 bits of an address stand in host order. Returns true for IPv6. */
static bool take_end(struct fields *fields, struct socket_end *end)
{
	const char *hex = take(fields, " :");
	size_t words = strlen(hex) / WORD_DIGITS;
	uint32_t address[4];

	if (words != 1 && words != 4) {
		fields->bad = true;
		return false;
	}
	for (size_t i = 0; i < words; i++) {
		char digits[WORD_DIGITS + 1] = "";

		memcpy(digits, hex + i * WORD_DIGITS, WORD_DIGITS);
		address[i] = to_number(fields, digits, 16);
	}
	inet_ntop(words == 1 ? AF_INET : AF_INET6, address, end->address,
		  sizeof(end->address));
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
	take_word(fields, row->policy, sizeof(row->policy));
	take_word(fields, row->transport, sizeof(row->transport));
	take_word(fields, row->device, sizeof(row->device));
	take_word(fields, row->fallback, sizeof(row->fallback));
	row->bcopy_tx = take_number(fields, 10);
	row->bcopy_rx = take_number(fields, 10);
	row->zcopy_tx = take_number(fields, 10);
	row->zcopy_rx = take_number(fields, 10);
	row->tcp_tx = take_number(fields, 10);
	row->tcp_rx = take_number(fields, 10);
	row->losses = take_number(fields, 10);
	row->returns = take_number(fields, 10);
	take_word(fields, row->last_loss, sizeof(row->last_loss));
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
		row = APPEND(list->rows, list->count);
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

void sockets_free(struct socket_list *list)
{
	while (list->count)
		free(list->rows[--list->count].owners);
	free(list->rows);
}
