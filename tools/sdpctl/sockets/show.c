// SPDX-License-Identifier: GPL-2.0
/* What the views of the sockets share. */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "../common/reasons.h"
#include "../sdpctl.h"
#include "show.h"

const char *const show_byte_keys[CARRIERS][DIRECTIONS] = {
	[BY_BCOPY]	= { "bcopy_tx_bytes", "bcopy_rx_bytes" },
	[BY_ZCOPY]	= { "zcopy_tx_bytes", "zcopy_rx_bytes" },
	[BY_TCP]	= { "tcp_tx_bytes", "tcp_rx_bytes" },
};

struct state_names show_state(unsigned int state)
{
	static const struct state_names names[] = {
		[0]			= { "UNKNOWN", "UNKNOWN" },
		[TCP_ESTABLISHED]	= { "ESTAB", "ESTABLISHED" },
		[TCP_SYN_SENT]		= { "SYN-SENT", "SYN_SENT" },
		[TCP_SYN_RECV]		= { "SYN-RECV", "SYN_RECV" },
		[TCP_FIN_WAIT1]		= { "FIN-WAIT-1", "FIN_WAIT1" },
		[TCP_FIN_WAIT2]		= { "FIN-WAIT-2", "FIN_WAIT2" },
		[TCP_TIME_WAIT]		= { "TIME-WAIT", "TIME_WAIT" },
		[TCP_CLOSE]		= { "UNCONN", "CLOSE" },
		[TCP_CLOSE_WAIT]	= { "CLOSE-WAIT", "CLOSE_WAIT" },
		[TCP_LAST_ACK]		= { "LAST-ACK", "LAST_ACK" },
		[TCP_LISTEN]		= { "LISTEN", "LISTEN" },
		[TCP_CLOSING]		= { "CLOSING", "CLOSING" },
	};

	return names[state < ARRAY_SIZE(names) ? state : 0];
}

/* An IPv6 socket's IPv4 peer stays v4-mapped, as in ss and netstat. */
struct address_text show_address(const struct socket_row *row,
				 const struct endpoint *end)
{
	struct address_text out;

	if (!row->ipv6)
		return address_format(&end->address);
	inet_ntop(AF_INET6, &end->address, out.text, sizeof(out.text));
	return out;
}

struct text show_port(const struct endpoint *end)
{
	return end->port ? text_format("%u", end->port) : text_format("*");
}

struct text show_end(const struct socket_row *row, const struct endpoint *end)
{
	return text_format(row->ipv6 ? "[%s]:%s" : "%s:%s",
			   show_address(row, end).text, show_port(end).s);
}

/* The first holder and the number of others, or why there is none. */
struct text show_process(const struct socket_row *row)
{
	size_t count = row->nr_owners;

	if (!count)
		return row->inode ? text_format("-") :
				    text_format("(%s)", row->kind);
	return text_format("%s[%d]%s",
			   text_escape(row->owners->process->name).s,
			   row->owners->process->pid,
			   count > 1 ? text_format("+%zu", count - 1).s : "");
}

const char *show_fallback(const char *fallback)
{
	return *fallback ? reason_for_fallback(fallback).cause : "";
}

const char *show_loss(const struct socket_row *row)
{
	return *row->last_loss ? reason_for_loss(row->last_loss).cause : "";
}

/* Nothing is amiss with a connection that has no need of a link. */
enum style show_tcp_style(const char *fallback)
{
	return strcmp(fallback, "idle") ? YELLOW : PLAIN;
}

/* Under the policy sdp, a connection without a link is carried by nothing. */
bool show_awaits_link(const struct socket_row *row)
{
	return *row->fallback && !*row->transport;
}

static void add_word(json_object *item, const char *key, const char *word)
{
	json_add_string(item, key, *word ? word : NULL);
}

void show_json_fallback(json_object *item, const char *fallback)
{
	add_word(item, "fallback", fallback);
	add_word(item, "fallback_cause", show_fallback(fallback));
}

/* All of a row but its bytes. */
void show_json(json_object *item, const struct socket_row *row)
{
	json_object *owners;

	add_word(item, "state", show_state(row->state).netstat);
	add_word(item, "kind", row->kind);
	add_word(item, "local_address", show_address(row, &row->local).text);
	json_add_count(item, "local_port", row->local.port);
	add_word(item, "peer_address", show_address(row, &row->peer).text);
	json_add_count(item, "peer_port", row->peer.port);
	json_add_count(item, "recv_queue", row->rx_queue);
	json_add_count(item, "send_queue", row->tx_queue);
	add_word(item, "policy", row->policy);
	add_word(item, "transport", row->transport);
	add_word(item, "device", row->device);
	show_json_fallback(item, row->fallback);
	json_add_count(item, "losses", row->losses);
	json_add_count(item, "returns", row->returns);
	add_word(item, "last_loss", row->last_loss);
	add_word(item, "last_loss_cause", show_loss(row));
	json_add_count(item, "uid", row->uid);
	json_add_count(item, "inode", row->inode);

	owners = json_add_array(item, "processes");
	for (size_t i = 0; i < row->nr_owners; i++) {
		json_object *owner = json_add_object(owners, NULL);

		json_add_count(owner, "pid", row->owners[i].process->pid);
		json_add_string(owner, "name", row->owners[i].process->name);
	}
}

void show_hidden_owners(void)
{
	fflush(stdout);
	warnx(HIDDEN_OWNERS);
}
