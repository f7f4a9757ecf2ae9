// SPDX-License-Identifier: GPL-2.0
/* sdpnetstat: netstat's table, for the scripts that were written for OFED. */
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../common/cli.h"
#include "../common/host.h"
#include "../sdpctl.h"
#include "show.h"

static const struct cli cli = {
	.name = "sdpnetstat",
	.help =
	"Usage: sdpnetstat [-Stalnp]\n"
	"\n"
	"Lists SDP and TCP connections as netstat does.\n"
	"\n"
	"  -S, --sdp               only those over RDMA\n"
	"  -t, --tcp               only those over TCP\n"
	"  -a, --all               listeners as well\n"
	"  -l, --listening         listeners alone\n"
	"  -n, --numeric           no names of hosts or ports; always so\n"
	"  -p, --programs          the process that holds each\n"
	"  -h, --help              show this text\n"
	"\n"
	"\"sdpctl sockets\" tells more, and has --json.\n",
	.letters = "Stalnp",
	.options = {
		{ "sdp", no_argument, NULL, 'S' },
		{ "tcp", no_argument, NULL, 't' },
		{ "all", no_argument, NULL, 'a' },
		{ "listening", no_argument, NULL, 'l' },
		{ "numeric", no_argument, NULL, 'n' },
		{ "programs", no_argument, NULL, 'p' },
	},
};

struct view {
	bool sdp, tcp;
	bool all, listening;
	bool programs;
};

static bool uses_rdma(const struct socket_row *row)
{
	return !strcmp(row->policy, "sdp") ||
	       (*row->transport && strcmp(row->transport, "tcp") != 0);
}

/* A listener with the policy "both" is on both sides. */
static bool is_on_its_side(const struct socket_row *row)
{
	return !*row->policy || uses_rdma(row) ||
	       (row->state == TCP_LISTEN && !strcmp(row->policy, "both"));
}

static bool is_shown(struct socket_row *row, const void *context)
{
	const struct view *view = context;

	if (!is_on_its_side(row) ||
	    (view->sdp != view->tcp && view->sdp == !*row->policy))
		return false;
	return view->all || view->listening == (row->state == TCP_LISTEN);
}

static struct text end_text(const struct socket_row *row,
			    const struct endpoint *end)
{
	return text_format("%s:%s", show_address(row, end).text,
			   show_port(end).s);
}

static void print_row(const struct view *view, const struct socket_row *row)
{
	const char *tcp = row->ipv6 ? "tcp6" : "tcp";

	printf("%-5s %6" PRIu64 " %6" PRIu64 " %-23s %-23s %-*s",
	       *row->policy ? "sdp" : tcp, row->rx_queue, row->tx_queue,
	       end_text(row, &row->local).s, end_text(row, &row->peer).s,
	       view->programs ? 12 : 0, show_state(row->state).netstat);
	if (view->programs && row->nr_owners)
		printf("%d/%s", row->owners->process->pid,
		       text_escape(row->owners->process->name).s);
	else if (view->programs)
		putchar('-');
	putchar('\n');
}

static void print_titles(const struct view *view)
{
	printf("Active Internet connections (%s)\n",
	       view->all ? "servers and established" :
	       view->listening ? "only servers" : "w/o servers");
	printf("Proto Recv-Q Send-Q %-23s %-23s State%s\n", "Local Address",
	       "Foreign Address",
	       view->programs ? "       PID/Program name" : "");
}

int netstat_main(int argc, char **argv)
{
	struct socket_list list = { 0 };
	struct view view = { 0 };
	int key;

	while ((key = cli_option(&cli, argc, argv))) {
		view.sdp |= key == 'S';
		view.tcp |= key == 't';
		view.all |= key == 'a';
		view.listening |= key == 'l';
		view.programs |= key == 'p';
	}
	cli_end(argc, argv);
	if (cli_json)
		cli_fail("for JSON, use \"sdpctl sockets --json\"");

	if (view.tcp || !view.sdp)
		sockets_read_tcp(&list);
	if (view.sdp || !view.tcp || host_has("/proc/net", "sdp"))
		sockets_read_sdp(&list);
	sockets_drop_twins(&list, uses_rdma);
	sockets_keep(&list, is_shown, &view);
	if (view.programs)
		sockets_find_owners(&list);

	print_titles(&view);
	for (size_t i = 0; i < list.count; i++)
		print_row(&view, &list.rows[i]);
	if (view.programs && geteuid())
		show_hidden_owners();
	sockets_free(&list);
	return EXIT_SUCCESS;
}
