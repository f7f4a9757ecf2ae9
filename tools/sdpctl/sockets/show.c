// SPDX-License-Identifier: GPL-2.0
/* What the two views of the sockets share. */
#include <err.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

#include "../sdpctl.h"
#include "show.h"

struct state_names show_state(const struct socket_row *row)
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

	return names[row->state < ARRAY_SIZE(names) ? row->state : 0];
}

struct text show_port(const struct socket_end *end)
{
	return end->port ? text_format("%u", end->port) : text_format("*");
}

void show_hidden_owners(const struct socket_list *list)
{
	uid_t self = geteuid();

	for (size_t i = 0; self && i < list->count; i++) {
		const struct socket_row *row = &list->rows[i];

		if (row->inode && row->uid != self && !row->nr_owners) {
			fflush(stdout);
			warnx("only root sees the processes of other users");
			return;
		}
	}
}
