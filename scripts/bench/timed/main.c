// SPDX-License-Identifier: GPL-2.0
/*
 * Measures one kind of traffic on one kind of socket. The server prints its
 * port, and the client prints a line of JSON.
 */
#include <arpa/inet.h>
#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <rdma/rsocket.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

#define MAX_CONNECTIONS	10000
#define MAX_SECONDS	86400

static const char usage[] =
	"usage: traffic TRANSPORT TEST SIZE CONNECTIONS IPV4 [PORT SECONDS]\n"
	"The server is started first, without PORT and SECONDS.\n"
	"TRANSPORT: tcp sdp both bcopy zcopy read write rsockets smc\n"
	"TEST: stream pingpong connect idle\n";

static const struct traffic_calls rsockets = TRAFFIC_CALLS(r);

static const struct traffic_transport rivals[] = {
	{ .name = "rsockets",	.calls = &rsockets },
	{ .name = "smc",	.family = AF_SMC },
	{}
};

static const char * const patterns[] = {
	[TRAFFIC_STREAM]	= "stream",
	[TRAFFIC_PINGPONG]	= "pingpong",
	[TRAFFIC_CONNECT]	= "connect",
	NULL
};

int check(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, strerror(-result));
	return result;
}

static _Noreturn void bad_arguments(void)
{
	fputs(usage, stderr);
	exit(2);
}

static const struct traffic_transport *parse_transport(const char *name)
{
	const struct traffic_transport *t;

	for (t = rivals; t->name; t++)
		if (!strcmp(t->name, name))
			return t;
	t = traffic_find_transport(name);
	if (!t)
		bad_arguments();
	return t;
}

static enum traffic_pattern parse_pattern(const char *name)
{
	for (int i = 0; patterns[i]; i++)
		if (!strcmp(patterns[i], name))
			return i;
	bad_arguments();
}

static double parse_number(const char *text, double least, double most)
{
	char *end;
	double value = strtod(text, &end);

	if (*end || !(value >= least && value <= most))
		errx(2, "not a number from %g to %g: %s", least, most, text);
	return value;
}

static void timed_client(const struct traffic_run *run)
{
	struct traffic_result result;

	check(traffic_client(run, &result), "client");
	printf("{\"start\": %.9f, \"end\": %.9f, ", result.start, result.end);
	printf("\"least_share\": %.3f, \"most_share\": %.3f, ",
	       result.least_share, result.most_share);
	printf("\"tcp_bytes\": %" PRIu64 ", ", result.tcp_bytes);
	printf("\"messages\": %" PRIu64 ", \"bytes\": %" PRIu64 "}\n",
	       result.messages, result.bytes);
}

static void serve(struct traffic_run *run, bool idle)
{
	int listener = check(traffic_listen(run), "listen");

	printf("%d is the port\n", ntohs(run->address.v4.sin_port));
	fflush(stdout);
	if (idle)
		idle_server(run, listener);
	else
		check(traffic_server(run, listener), "server");
	traffic_close(run, listener);
}

int main(int argc, char **argv)
{
	struct traffic_run run = { .address.v4.sin_family = AF_INET };
	bool idle;

	if ((argc != 6 && argc != 8) ||
	    !inet_aton(argv[5], &run.address.v4.sin_addr))
		bad_arguments();
	run.transport = parse_transport(argv[1]);
	idle = !strcmp(argv[2], "idle");
	if (!idle)
		run.pattern = parse_pattern(argv[2]);
	run.size = parse_number(argv[3], 1, INT_MAX);
	run.connections = parse_number(argv[4], 1, MAX_CONNECTIONS);
	if (argc == 6) {
		serve(&run, idle);
		return 0;
	}

	run.address.v4.sin_port = htons(parse_number(argv[6], 1, 65535));
	run.seconds = parse_number(argv[7], 0.001, MAX_SECONDS);
	if (idle)
		idle_client(&run);
	else
		timed_client(&run);
	return 0;
}
