/* SPDX-License-Identifier: GPL-2.0 */
/* The options that choose sockets. */
#ifndef SDPCTL_SELECTION_H
#define SDPCTL_SELECTION_H

#include "sockets.h"

/* The last four have no letters: -a, -p and -s mean other things to ss. */
enum {
	SELECT_FALLBACK = 'f',
	SELECT_PORT = 256,
	SELECT_ADDRESS,
	SELECT_PROCESS,
	SELECT_STATE,
};

/* They come first among a command's options. */
#define SELECTION_OPTIONS						\
	[0] = { "fallback", no_argument, NULL, SELECT_FALLBACK },	\
	{ "port", required_argument, NULL, SELECT_PORT },		\
	{ "address", required_argument, NULL, SELECT_ADDRESS },		\
	{ "process", required_argument, NULL, SELECT_PROCESS },		\
	{ "state", required_argument, NULL, SELECT_STATE }

#define SELECTION_HELP							\
	"  -f, --fallback          only sockets that use TCP now\n"	\
	"      --port PORT         at either end: 80, or 8000-8099\n"	\
	"      --address ADDRESS   at either end: 192.0.2.1, or fd00::/64\n" \
	"      --process PROCESS   a holder's pid, or its name\n"	\
	"      --state STATE       as in ss; or open, unaccepted or orphan\n"

#define SELECTION_NOTE							\
	"A socket must pass every filter. Each takes a list, such as\n"	\
	"--port 80,443, of which one must fit.\n"

struct selection {
	bool only_listeners;
	bool only_fallbacks;
	struct term *terms;
	size_t count;
};

/* The caller frees @selection->terms. */
void selection_option(struct selection *selection, int key);

/* For sockets_keep(). */
bool selection_fits(struct socket_row *row, const void *selection);
bool selection_fits_owners(struct socket_row *row, const void *selection);

#endif /* SDPCTL_SELECTION_H */
