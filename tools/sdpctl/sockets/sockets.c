// SPDX-License-Identifier: GPL-2.0
/* sdpctl sockets: what each listener and connection uses, and why. */
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "../common/cli.h"
#include "../common/fabric.h"
#include "../common/json.h"
#include "../common/reasons.h"
#include "../common/table.h"
#include "../sdpctl.h"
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
	"  -f, --fallback          only sockets that use TCP now\n"
	"  -H, --no-header         leave out the titles\n"
	CLI_HELP
	"\n"
	"BCopy, ZCopy and TCP count the bytes of both directions. Lost links\n"
	"has the losses, the returns to RDMA, and the last loss's cause.\n",
	/* Fingers that know ss type -anp, which is what happens anyway. */
	.letters = "lfHanp",
	.options = {
		{ "listening", no_argument, NULL, 'l' },
		{ "fallback", no_argument, NULL, 'f' },
		{ "no-header", no_argument, NULL, 'H' },
	},
};

struct view {
	bool only_listeners;
	bool only_fallbacks;
	bool no_header;
};

/* Under the policy sdp, a connection without a link is carried by nothing. */
static bool awaits_link(const struct socket_row *row)
{
	return *row->fallback && !*row->transport;
}

static bool is_shown(const struct view *view, const struct socket_row *row)
{
	return (!view->only_listeners || row->state == TCP_LISTEN) &&
	       (!view->only_fallbacks || (*row->fallback && !awaits_link(row)));
}

static const char *or_null(const char *word)
{
	return *word ? word : NULL;
}

static const char *fallback_cause(const struct socket_row *row)
{
	return *row->fallback ? reason_for_fallback(row->fallback).cause : "";
}

static const char *loss_cause(const struct socket_row *row)
{
	return *row->last_loss ? reason_for_loss(row->last_loss).cause : "";
}

/* Nobody counts the bytes of a plain socket. */
static void add_tcp_count(json_object *item, const struct socket_row *row,
			  const char *key, uint64_t bytes)
{
	if (*row->policy)
		json_add_count(item, key, bytes);
	else
		json_add_string(item, key, NULL);
}

static void add_json(json_object *array, const struct socket_row *row)
{
	json_object *item = json_add_object(array, NULL), *owners;

	json_add_string(item, "state", show_state(row).netstat);
	json_add_string(item, "local_address", row->local.address);
	json_add_count(item, "local_port", row->local.port);
	json_add_string(item, "peer_address", row->peer.address);
	json_add_count(item, "peer_port", row->peer.port);
	json_add_count(item, "recv_queue", row->rx_queue);
	json_add_count(item, "send_queue", row->tx_queue);
	json_add_string(item, "policy", or_null(row->policy));
	json_add_string(item, "transport", or_null(row->transport));
	json_add_string(item, "device", or_null(row->device));
	json_add_string(item, "fallback", or_null(row->fallback));
	json_add_string(item, "fallback_cause", or_null(fallback_cause(row)));
	json_add_count(item, "bcopy_tx_bytes", row->bcopy_tx);
	json_add_count(item, "bcopy_rx_bytes", row->bcopy_rx);
	json_add_count(item, "zcopy_tx_bytes", row->zcopy_tx);
	json_add_count(item, "zcopy_rx_bytes", row->zcopy_rx);
	add_tcp_count(item, row, "tcp_tx_bytes", row->tcp_tx);
	add_tcp_count(item, row, "tcp_rx_bytes", row->tcp_rx);
	json_add_count(item, "losses", row->losses);
	json_add_count(item, "returns", row->returns);
	json_add_string(item, "last_loss", or_null(row->last_loss));
	json_add_string(item, "last_loss_cause", or_null(loss_cause(row)));
	json_add_count(item, "uid", row->uid);
	json_add_count(item, "inode", row->inode);

	owners = json_add_array(item, "processes");
	for (size_t i = 0; i < row->nr_owners; i++) {
		json_object *owner = json_add_object(owners, NULL);

		json_add_count(owner, "pid", row->owners[i].pid);
		json_add_string(owner, "name", row->owners[i].name);
	}
}

static void print_json(const struct view *view, const struct socket_list *list)
{
	json_object *root = json_new();
	json_object *array = json_add_array(root, "sockets");

	for (size_t i = 0; i < list->count; i++)
		if (is_shown(view, &list->rows[i]))
			add_json(array, &list->rows[i]);
	json_flush(root);
}

static void add_end(struct table *table, const struct socket_row *row,
		    const struct socket_end *end)
{
	table_cell(table, PLAIN, row->ipv6 ? "[%s]:%s" : "%s:%s", end->address,
		   show_port(end).s);
}

/* Nothing is amiss with a connection that has no need of a link. */
static enum style tcp_style(const struct socket_row *row)
{
	return strcmp(row->fallback, "idle") ? YELLOW : PLAIN;
}

/* Until it is connected, a socket has only the choice that its policy gives. */
static void add_transport(struct table *table, const struct socket_row *row)
{
	if (!strcmp(row->transport, "tcp") || !strcmp(row->policy, "tcp"))
		table_cell(table, tcp_style(row), "TCP");
	else if (*row->transport)
		table_cell(table, GREEN, "%s", fabric_title(row->transport));
	else if (awaits_link(row))
		table_cell(table, YELLOW, "waiting");
	else
		table_cell(table, PLAIN, "%s",
			   strcmp(row->policy, "both") ? "RDMA" : "RDMA,TCP");
}

static void add_bytes(struct table *table, bool in_use, uint64_t bytes)
{
	table_cell(table, PLAIN, "%s",
		   in_use || bytes ? text_bytes(bytes).s : "-");
}

static void add_process(struct table *table, const struct socket_row *row)
{
	size_t count = row->nr_owners;

	if (!count)
		table_cell(table, PLAIN, "-");
	else
		table_cell(table, PLAIN, "%s[%d]%s",
			   text_escape(row->owners->name).s, row->owners->pid,
			   count > 1 ? text_format("+%zu", count - 1).s : "");
}

static void add_losses(struct table *table, const struct socket_row *row)
{
	if (!row->losses)
		table_cell(table, PLAIN, "%s", "");
	else
		table_cell(table, row->returns < row->losses ? YELLOW : PLAIN,
			   "%" PRIu64 " lost, %" PRIu64 " regained: %s",
			   row->losses, row->returns, loss_cause(row));
}

static void add_row(struct table *table, const struct socket_row *row)
{
	table_cell(table, PLAIN, "%s", show_state(row).ss);
	table_cell(table, PLAIN, "%" PRIu64, row->rx_queue);
	table_cell(table, PLAIN, "%" PRIu64, row->tx_queue);
	add_end(table, row, &row->local);
	add_end(table, row, &row->peer);
	add_transport(table, row);
	table_cell(table, PLAIN, "%s",
		   *row->device ? text_escape(row->device).s : "-");
	add_bytes(table, *row->device, row->bcopy_tx + row->bcopy_rx);
	add_bytes(table, *row->device, row->zcopy_tx + row->zcopy_rx);
	add_bytes(table, *row->policy && !strcmp(row->transport, "tcp"),
		  row->tcp_tx + row->tcp_rx);
	add_process(table, row);
	table_cell(table, tcp_style(row), "%s", fallback_cause(row));
	add_losses(table, row);
}

static void print_table(const struct view *view, const struct socket_list *list)
{
	static const char *const titles[] = {
		"State", "Recv-Q", "Send-Q", "Local", "Peer", "Transport",
		"Device", "BCopy", "ZCopy", "TCP", "Process", "Why TCP",
		"Lost links",
	};
	struct table table = { .layout = "lrrllllrrrlll" };

	if (!view->no_header)
		table_titles(&table, titles);
	for (size_t i = 0; i < list->count; i++)
		if (is_shown(view, &list->rows[i]))
			add_row(&table, &list->rows[i]);
	table_flush(&table);
	show_hidden_owners(list);
}

int sockets_main(int argc, char **argv)
{
	struct socket_list list = { 0 };
	struct view view = { 0 };
	int key;

	while ((key = cli_option(&cli, argc, argv))) {
		view.only_listeners |= key == 'l';
		view.only_fallbacks |= key == 'f';
		view.no_header |= key == 'H';
	}
	cli_end(argc, argv);

	sockets_read_with_plain(&list);
	if (cli_json)
		print_json(&view, &list);
	else
		print_table(&view, &list);
	sockets_free(&list);
	return EXIT_SUCCESS;
}
