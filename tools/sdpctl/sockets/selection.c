// SPDX-License-Identifier: GPL-2.0
/* The options that choose sockets. */
#include <arpa/inet.h>
#include <ctype.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "../common/cli.h"
#include "../common/memory.h"
#include "../sdpctl.h"
#include "selection.h"
#include "show.h"

/* The kernel cuts a program's name to this length. */
#define NAME_KEPT	15
#define PID_MAX		4194304
#define STATES								\
	"listen, established, syn-sent, syn-recv, fin-wait-1, fin-wait-2, " \
	"close-wait, closing, last-ack, open, unaccepted or orphan"

/* One value of an option. */
struct term {
	int key;
	long first, last;	/* ports; or a prefix, a pid or a state */
	struct in6_addr subnet;
	const char *word;	/* a process's name, or a kind */
};

/* Returns -1 unless @text is a number up to @max, and nothing else. */
static long to_number(const char *text, long max)
{
	char *end;
	long value = strtol(text, &end, 10);

	return isdigit((unsigned char)*text) && !*end && value <= max ? value :
									-1;
}

static void parse_ports(struct term *term, const char *value)
{
	struct text copy = text_format("%s", value);
	char *rest = copy.s;

	term->first = to_number(strsep(&rest, "-"), UINT16_MAX);
	term->last = rest ? to_number(rest, UINT16_MAX) : term->first;
	if (term->first < 1 || term->last < term->first)
		cli_fail("--port \"%s\": expected %s", value,
			 "a port from 1 to 65535, or a range such as 80-89");
}

static void parse_subnet(struct term *term, const char *value)
{
	struct text copy = text_format("%s", value);
	char *rest = copy.s, *address = strsep(&rest, "/");
	int bits = ADDRESS_BITS;
	struct in_addr ipv4;

	if (*address == '[' && address[strlen(address) - 1] == ']') {
		address[strlen(address) - 1] = '\0';
		address++;
	}
	if (inet_pton(AF_INET, address, &ipv4) == 1) {
		term->subnet = address_from_ipv4(ipv4);
		bits = ADDRESS_IPV4_BITS;
	} else if (inet_pton(AF_INET6, address, &term->subnet) != 1) {
		cli_fail("--address \"%s\": expected %s", value,
			 "a numeric address or subnet, with no port or zone");
	}
	term->first = rest ? to_number(rest, bits) : bits;
	if (term->first < 0)
		cli_fail("--address \"%s\": expected a prefix from 0 to %d",
			 value, bits);
	term->first += ADDRESS_BITS - bits;
}

static void parse_process(struct term *term, const char *value)
{
	if (value[strspn(value, "0123456789")])
		term->word = basename(value);
	else
		term->first = to_number(value, PID_MAX);
	if (term->word ? !*term->word : term->first < 1)
		cli_fail("--process \"%s\": expected a pid or a name", value);
}

/* Each tool has its own case, dashes and underscores. */
static bool spells(const char *text, const char *name)
{
	for (;; text++, name++) {
		text += strspn(text, "-_");
		name += strspn(name, "-_");
		if (strncasecmp(text, name, 1) != 0)
			return false;
		if (!*name)
			return true;
	}
}

static void parse_state(struct term *term, const char *value)
{
	static const char *const kinds[] = { "open", "unaccepted", "orphan" };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (spells(value, kinds[i]))
			term->word = kinds[i];
	for (int state = TCP_ESTABLISHED; state <= TCP_CLOSING; state++)
		if (spells(value, show_state(state).ss) ||
		    spells(value, show_state(state).netstat))
			term->first = state;
	if (spells(value, "listening"))
		term->first = TCP_LISTEN;
	if (!term->word && !term->first)
		cli_fail("--state \"%s\": expected " STATES, value);
}

/* Takes what cli_option() has just returned, if it is one of ours. */
void selection_option(struct selection *selection, int key)
{
	static void (*const parsers[])(struct term *, const char *) = {
		parse_ports, parse_subnet, parse_process, parse_state,
	};

	selection->only_fallbacks |= key == SELECT_FALLBACK;
	if (key < SELECT_PORT || key > SELECT_STATE)
		return;
	for (char *rest = optarg; rest;) {
		struct term *term = APPEND(selection->terms, selection->count);
		const char *value = strsep(&rest, ",");

		term->key = key;
		parsers[key - SELECT_PORT](term, value + strspn(value, " "));
	}
}

static bool end_fits(const struct term *term, const struct endpoint *end)
{
	if (term->key == SELECT_PORT)
		return end->port >= term->first && end->port <= term->last;
	/* A listener has no peer. */
	return end->port &&
	       address_in_subnet(&end->address, &term->subnet, term->first);
}

static bool process_fits(const struct term *term, const struct process *process)
{
	if (!term->word)
		return process->pid == term->first;
	return !strncmp(process->name, term->word, NAME_KEPT);
}

/* The holder that was asked for comes first, since tables name only one. */
static bool owner_fits(const struct term *term, struct socket_row *row)
{
	for (size_t i = 0; i < row->nr_owners; i++) {
		struct owner owner = row->owners[i];

		if (process_fits(term, owner.process)) {
			row->owners[i] = row->owners[0];
			row->owners[0] = owner;
			return true;
		}
	}
	return false;
}

static bool term_fits(const struct term *term, struct socket_row *row)
{
	if (term->key == SELECT_PROCESS)
		return owner_fits(term, row);
	if (term->key == SELECT_STATE)
		return term->word ? !strcmp(row->kind, term->word) :
				    row->state == term->first;
	return end_fits(term, &row->local) || end_fits(term, &row->peer);
}

static bool option_fits(const struct selection *selection, int key,
			struct socket_row *row)
{
	bool given = false;

	for (size_t i = 0; i < selection->count; i++) {
		if (selection->terms[i].key != key)
			continue;
		if (term_fits(&selection->terms[i], row))
			return true;
		given = true;
	}
	return !given;
}

/* Applies all options but --process. A plain socket is on TCP. */
bool selection_fits(struct socket_row *row, const void *selection)
{
	const struct selection *asked = selection;
	bool on_tcp = !sockets_is_sdp(row) ||
		      (*row->fallback && !show_awaits_link(row));

	return (!asked->only_listeners || row->state == TCP_LISTEN) &&
	       (!asked->only_fallbacks || on_tcp) &&
	       option_fits(asked, SELECT_PORT, row) &&
	       option_fits(asked, SELECT_ADDRESS, row) &&
	       option_fits(asked, SELECT_STATE, row);
}

/* Applies --process, to a row whose owners are known. */
bool selection_fits_owners(struct socket_row *row, const void *selection)
{
	return option_fits(selection, SELECT_PROCESS, row);
}
