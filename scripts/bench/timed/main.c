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
#include <sys/prctl.h>

#include "bench.h"
#include "verbs.h"

#define MAX_CONNECTIONS	10000
#define MAX_SECONDS	86400

static const char usage[] =
	"usage: traffic [OPTION]... TRANSPORT TEST SIZE CONNECTIONS IPV4\n"
	"               [PORT SECONDS]\n"
	"The server is started first, without PORT and SECONDS.\n"
	"TRANSPORT: tcp sdp both bcopy zcopy read write rsockets smc verbs\n"
	"TEST: stream pingpong connect idle; verbs has only the first two\n"
	"-c FILE     report what the number in FILE gains in the timed part\n"
	"-H          ask for huge pages\n"
	"-r SIZE     read a stream in calls of this size\n"
	"-w SECONDS  warm up for this long\n";

static const struct traffic_calls rsockets = TRAFFIC_CALLS(r);

static const struct traffic_transport rivals[] = {
	{ .name = "rsockets",	.calls = &rsockets },
	{ .name = "smc",	.family = AF_SMC },
	{}
};

/* It is no socket, and has functions of its own. */
static const struct traffic_transport verbs = { .name = "verbs" };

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

	if (!strcmp(verbs.name, name))
		return &verbs;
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

static void parse_options(int argc, char **argv, struct traffic_run *run)
{
	for (;;) {
		switch (getopt(argc, argv, "+c:Hr:w:")) {
		case -1:
			return;
		case 'c':
			counters_add(optarg);
			run->mark = counters_mark;
			break;
		case 'H':
			run->huge_pages = true;
			break;
		case 'r':
			run->read_size = parse_number(optarg, 1, INT_MAX);
			break;
		case 'w':
			run->warm_up = parse_number(optarg, 0.001, MAX_SECONDS);
			break;
		default:
			bad_arguments();
		}
	}
}

static bool suits_verbs(const struct traffic_run *run)
{
	return run->pattern != TRAFFIC_CONNECT && run->connections == 1 &&
	       !run->mark && !run->huge_pages && !run->read_size;
}

static void timed_client(const struct traffic_run *run)
{
	struct traffic_result result;

	check(run->transport == &verbs ? traffic_verbs_client(run, &result) :
	      traffic_client(run, &result), "client");
	printf("{\"start\": %.9f, \"end\": %.9f, ", result.start, result.end);
	printf("\"least_share\": %.3f, \"most_share\": %.3f, ",
	       result.least_share, result.most_share);
	printf("\"pid\": %d, ", getpid());
	counters_print();
	printf("\"tcp_bytes\": %" PRIu64 ", ", result.tcp_bytes);
	printf("\"messages\": %" PRIu64 ", \"bytes\": %" PRIu64 "}\n",
	       result.messages, result.bytes);
}

static void announce(const struct traffic_run *run)
{
	printf("%d is the port, and %d the process\n",
	       ntohs(run->address.v4.sin_port), getpid());
	fflush(stdout);
}

static void serve_verbs(struct traffic_run *run)
{
	struct rdma_cm_id *listener;

	check(traffic_verbs_listen(run, &listener), "listen");
	announce(run);
	check(traffic_verbs_server(run, listener), "server");
}

static void serve(struct traffic_run *run, bool idle)
{
	int listener = check(traffic_listen(run), "listen");

	announce(run);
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

	parse_options(argc, argv, &run);
	/* Otherwise buffers that happen to adjoin get a huge page. */
	prctl(PR_SET_THP_DISABLE, !run.huge_pages, 0, 0, 0);
	argc -= optind - 1;
	argv += optind - 1;
	if ((argc != 6 && argc != 8) ||
	    !inet_aton(argv[5], &run.address.v4.sin_addr))
		bad_arguments();
	run.transport = parse_transport(argv[1]);
	idle = !strcmp(argv[2], "idle");
	if (!idle)
		run.pattern = parse_pattern(argv[2]);
	run.size = parse_number(argv[3], 1, INT_MAX);
	run.connections = parse_number(argv[4], 1, MAX_CONNECTIONS);
	if (run.transport == &verbs && (idle || !suits_verbs(&run)))
		bad_arguments();
	if (argc == 6) {
		if (run.transport == &verbs)
			serve_verbs(&run);
		else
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
