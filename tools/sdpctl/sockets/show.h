/* SPDX-License-Identifier: GPL-2.0 */
/* What the two views of the sockets share. */
#ifndef SDPCTL_SHOW_H
#define SDPCTL_SHOW_H

#include "sockets.h"

struct state_names {
	const char *ss;
	const char *netstat;
};

struct state_names show_state(const struct socket_row *row);
struct text show_port(const struct socket_end *end);
void show_hidden_owners(const struct socket_list *list);

#endif /* SDPCTL_SHOW_H */
