/* SPDX-License-Identifier: GPL-2.0 */
/* What the views of the sockets share. */
#ifndef SDPCTL_SHOW_H
#define SDPCTL_SHOW_H

#include "../common/json.h"
#include "sockets.h"

struct state_names {
	const char *ss;
	const char *netstat;
};

#define HIDDEN_OWNERS "only root sees the processes of other users"

/* The JSON keys of a row's bytes. */
extern const char *const show_byte_keys[CARRIERS][DIRECTIONS];

struct state_names show_state(unsigned int state);
struct address_text show_address(const struct socket_row *row,
				 const struct endpoint *end);
struct text show_port(const struct endpoint *end);
struct text show_end(const struct socket_row *row, const struct endpoint *end);
struct text show_process(const struct socket_row *row);
const char *show_fallback(const char *fallback);
const char *show_loss(const struct socket_row *row);
enum style show_tcp_style(const char *fallback);
bool show_awaits_link(const struct socket_row *row);
void show_json_fallback(json_object *item, const char *fallback);
void show_json(json_object *item, const struct socket_row *row);
void show_hidden_owners(void);

#endif /* SDPCTL_SHOW_H */
