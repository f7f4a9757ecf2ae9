// SPDX-License-Identifier: GPL-2.0
/* sdpctl sockets: what each listener and connection uses, and why. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../common/cli.h"
#include "../common/fabric.h"
#include "../common/table.h"
#include "../sdpctl.h"
#include "selection.h"
#include "show.h"

static const struct cli cli = {
	.name = "sdpctl sockets",
	.help =
	"Usage: sdpctl sockets [OPTION...]\n"
	"\n"
	"Lists SDP's listeners and connections, with what carries each one,\n"
	"and the plain TCP sockets of programs under \"sdpctl run\".\n"
	"\n"
	"  -l, --listening         only listeners\n"
	SELECTION_HELP
	"  -H, --no-header         leave out the titles\n"
	CLI_HELP
	"\n"
	SELECTION_NOTE
	"\n"
	"BCopy, ZCopy and TCP count the bytes of both directions. Lost links\n"
	"has the losses, the returns to RDMA, and the last loss's cause.\n",
	/* Fingers that know ss type -anp, which is what happens anyway. */
	.letters = "lfHanp",
	.options = {
		SELECTION_OPTIONS,
		{ "listening", no_argument, NULL, 'l' },
		{ "no-header", no_argument, NULL, 'H' },
	},
};

/* Nobody counts the bytes of a plain socket. */
static void add_json_bytes(json_object *item, const struct socket_row *row)
{
	for (int by = 0; by < CARRIERS; by++) {
		for (int way = 0; way < DIRECTIONS; way++) {
			const char *key = show_byte_keys[by][way];

			if (by == BY_TCP && !sockets_is_sdp(row))
				json_add_string(item, key, NULL);
			else
				json_add_count(item, key, row->bytes[by][way]);
		}
	}
}

/* A row at a time: as one tree, 100,000 would take most of a gigabyte. */
static void print_json(const struct socket_list *list)
{
	fputs("{\"sockets\":[", stdout);
	for (size_t i = 0; i < list->count; i++) {
		json_object *item = json_new();

		if (i)
			putchar(',');
		show_json(item, &list->rows[i]);
		add_json_bytes(item, &list->rows[i]);
		json_print(item);
	}
	puts("]}");
}

/* Until it is connected, a socket has only the choice that its policy gives. */
static void add_transport(struct table *table, const struct socket_row *row)
{
	if (!strcmp(row->transport, "tcp") || !strcmp(row->policy, "tcp"))
		table_cell(table, show_tcp_style(row->fallback), "TCP");
	else if (*row->transport)
		table_cell(table, GREEN, "%s", fabric_title(row->transport));
	else if (show_awaits_link(row))
		table_cell(table, YELLOW, "waiting");
	else
		table_cell(table, PLAIN, "%s",
			   strcmp(row->policy, "both") ? "RDMA" : "RDMA,TCP");
}

static void add_bytes(struct table *table, bool in_use, const uint64_t *counts)
{
	uint64_t bytes = counts[SENT] + counts[RECEIVED];

	table_cell(table, PLAIN, "%s",
		   in_use || bytes ? text_bytes(bytes).s : "-");
}

static void add_losses(struct table *table, const struct socket_row *row)
{
	if (!row->losses)
		table_cell(table, PLAIN, "%s", "");
	else
		table_cell(table, row->returns < row->losses ? YELLOW : PLAIN,
			   "%" PRIu64 " lost, %" PRIu64 " regained: %s",
			   row->losses, row->returns, show_loss(row));
}

static void add_row(struct table *table, const struct socket_row *row)
{
	table_cell(table, PLAIN, "%s", show_state(row->state).ss);
	table_cell(table, PLAIN, "%" PRIu64, row->rx_queue);
	table_cell(table, PLAIN, "%" PRIu64, row->tx_queue);
	table_cell(table, PLAIN, "%s", show_end(row, &row->local).s);
	table_cell(table, PLAIN, "%s", show_end(row, &row->peer).s);
	add_transport(table, row);
	table_cell(table, PLAIN, "%s",
		   *row->device ? text_escape(row->device).s : "-");
	add_bytes(table, *row->device, row->bytes[BY_BCOPY]);
	add_bytes(table, *row->device, row->bytes[BY_ZCOPY]);
	add_bytes(table, *row->policy && !strcmp(row->transport, "tcp"),
		  row->bytes[BY_TCP]);
	table_cell(table, PLAIN, "%s", show_process(row).s);
	table_cell(table, show_tcp_style(row->fallback), "%s",
		   show_fallback(row->fallback));
	add_losses(table, row);
}

static void print_table(const struct socket_list *list, bool titled)
{
	static const char *const titles[] = {
		"State", "Recv-Q", "Send-Q", "Local", "Peer", "Transport",
		"Device", "BCopy", "ZCopy", "TCP", "Process", "Why TCP",
		"Lost links",
	};
	struct table table = { .layout = "lrrllllrrrlll" };

	if (titled)
		table_titles(&table, titles);
	for (size_t i = 0; i < list->count; i++)
		add_row(&table, &list->rows[i]);
	table_flush(&table);
	if (list->owners_hidden)
		show_hidden_owners();
}

int sockets_main(int argc, char **argv)
{
	struct selection selection = { 0 };
	struct socket_list list = { 0 };
	bool titled = true;
	int key;

	while ((key = cli_option(&cli, argc, argv))) {
		selection.only_listeners |= key == 'l';
		titled &= key != 'H';
		selection_option(&selection, key);
	}
	cli_end(argc, argv);

	/* In this order, a new SDP socket cannot be taken for a plain one. */
	sockets_read_tcp(&list);
	sockets_read_sdp(&list);
	sockets_drop_twins(&list, sockets_is_sdp);
	sockets_select(&list, &selection);
	if (cli_json)
		print_json(&list);
	else
		print_table(&list, titled);
	sockets_free(&list);
	free(selection.terms);
	return EXIT_SUCCESS;
}
