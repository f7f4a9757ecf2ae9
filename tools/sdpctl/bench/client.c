// SPDX-License-Identifier: GPL-2.0
/* Measuring against a server. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "../common/fabric.h"
#include "../common/host.h"
#include "../common/memory.h"
#include "../common/reasons.h"
#include "client.h"
#include "qperf.h"

#define GIB		(1024. * 1024 * 1024)
#define ECHO_PERIOD	251
#define START_SERVER	"run \"sdpctl bench --server\" there"
#define INSTALL_QPERF	"install it on both hosts"
#define QPERF_ATTEMPTS	3

static bool fail(struct client *client, struct text cause, const char *cure)
{
	client->cause = cause;
	client->cure = cure;
	return false;
}

/* Takes over @fd, a connection. A stranger's server is sent nothing. */
bool client_greet(struct client *client, int fd, union traffic_address address)
{
	struct bench_greeting *server = &client->server;

	*client = (struct client){ .fd = fd, .address = address };
	if (bench_receive(fd, server, sizeof(*server)) ||
	    server->magic != BENCH_MAGIC) {
		*server = (struct bench_greeting){ 0 };
		return fail(client, text_format("another program has the port"),
			    START_SERVER ", with the same --port as here");
	}
	if (server->version != BENCH_VERSION)
		return fail(client, text_format("the server is too different"),
			    "install the same sdpctl on both hosts");
	if (server->busy)
		return fail(client, text_format("the server is busy"),
			    "try again when its other client has finished");
	client->local = local_port_of(fd);
	return true;
}

static bool fail_run(struct client *client, enum bench_transport transport,
		     const char *where, int error)
{
	struct reason reason = { .cause = strerror(error) };

	if (error == EBADMSG)
		reason = (struct reason){ .cause = "the wrong bytes arrived",
					  .cure = "please report this" };
	else if (transport == BENCH_TCP)
		reason.cure = "let TCP through to the server's ephemeral ports";
	else
		reason = reason_for_error(error);
	return fail(client, text_format("%s failed%s: %s",
					bench_names[transport].title, where,
					reason.cause), reason.cure);
}

static bool fail_gone(struct client *client)
{
	return fail(client, text_format("the server has gone"),
		    "see its output for the reason");
}

/* Every answer of the server's starts with an error. */
static bool hear(struct client *client, const struct bench_request *request,
		 void *answer, size_t size)
{
	const uint32_t *error = answer;

	if (bench_receive(client->fd, answer, size))
		return fail_gone(client);
	if (*error == ERANGE)
		return fail(client,
			    text_format("the server allows at most %s and %g s",
					text_size(client->server.max_size).s,
					client->server.max_ms / 1000.0),
			    "ask for less, or raise its --size and --time");
	if (*error == ENOPKG)
		return fail(client, text_format("the server has no qperf"),
			    INSTALL_QPERF);
	if (*error && request->transport == BENCH_ECHO)
		return fail(client, text_format("the server lacks memory"),
			    "try again");
	return !*error || fail_run(client, request->transport, " at the server",
				   (int)*error);
}

static void summarize(const struct traffic_run *run,
		      const struct traffic_result *result, struct usage here,
		      const struct bench_outcome *there,
		      struct figures *figures)
{
	const struct sdp_info *info = &result->info;
	double zcopy = info->zcopy_read_tx_bytes + info->zcopy_write_tx_bytes;
	double each = (result->end - result->start) / result->messages;

	*figures = (struct figures){
		.bandwidth = run->size / each,
		.seconds_each = each,
		.cores_here = here.cpu / here.elapsed,
		.cores_there = (double)there->cpu_ms / (there->elapsed_ms ?: 1),
		.cpu_per_gib = (here.cpu + there->cpu_ms / 1000.0) * GIB /
			       result->bytes,
		.zcopy_share = zcopy / result->bytes,
	};
}

/* Returns a TCP port that is free just now, or 0. */
static int free_port(void)
{
	union traffic_address any = { .v4.sin_family = AF_INET };
	struct traffic_run run = bench_plain_run("tcp", any);
	int fd = traffic_listen(&run);

	if (fd >= 0)
		close(fd);
	return ntohs(run.address.v4.sin_port);
}

static bool run_qperf(struct client *client,
		      const struct bench_request *request, struct text *report)
{
	struct traffic_run run = bench_plain_run("tcp", client->address);
	struct pollfd answer = { client->fd, POLLIN, 0 };
	struct bench_offer offer;
	struct qperf listener;
	int error;

	bench_send(client->fd, request, sizeof(*request));
	if (!hear(client, request, &offer, sizeof(offer)))
		return false;
	offer.port = free_port();
	listener = qperf_listen(request, offer.port);
	bench_send(client->fd, &offer, sizeof(offer));
	/* The socket's time-out is to start when the measurement should end. */
	poll(&answer, 1, request->ms);
	error = traffic_receive(&run, client->fd, report, sizeof(*report));
	qperf_stop(listener);
	report->s[sizeof(report->s) - 1] = '\0';
	return !error || fail_gone(client);
}

static bool fail_qperf(struct client *client, struct text report)
{
	const char *cure = "both hosts need ibverbs-providers and rdma_ucm";
	bool here = text_starts_with(report.s, QPERF_LISTENER);

	if (strstr(report.s, "memory"))
		cure = "choose a smaller --size, or " MEMLOCK_CURE;
	else if (strstr(report.s, "failed to connect"))
		cure = "let TCP through to this host's ephemeral ports";
	else if (!*report.s || strchr(report.s, '='))
		return fail(client, text_format("qperf measured nothing"),
			    "choose a smaller --size, or a longer --time");
	/* The fault is on the first line: unlike the rest, it is unbuffered. */
	report.s[strcspn(report.s, "\n")] = '\0';
	report = text_escape(report.s + (here ? strlen(QPERF_LISTENER) : 0));
	return fail(client, text_format("qperf failed %s: %s",
					here ? "here" : "at the server",
					report.s), cure);
}

/* Returns false if @report has no result. */
static bool summarize_qperf(const struct text *report, struct figures *figures)
{
	double here = qperf_figure(report, "rem_cpus_used") / 100;
	double there = qperf_figure(report, "loc_cpus_used") / 100;
	double bandwidth = qperf_figure(report, "bw");

	*figures = (struct figures){
		.bandwidth = bandwidth,
		/* Its latency is half a round trip, in nanoseconds. */
		.seconds_each = 2 * qperf_figure(report, "latency") / 1e9,
		.cores_here = here,
		.cores_there = there,
		.cpu_per_gib = bandwidth ? (here + there) * GIB / bandwidth : 0,
	};
	return bandwidth > 0 || figures->seconds_each > 0;
}

static bool measure_verbs(struct client *client, struct bench_request request,
			  struct figures *figures)
{
	int attempts = QPERF_ATTEMPTS;
	struct text report;

	if (!qperf_is_installed())
		return fail(client, text_format("this host has no qperf"),
			    INSTALL_QPERF);
	if (bench_local_address(client->fd).any.sa_family != AF_INET)
		return fail(client, text_format("qperf has no RDMA over IPv6"),
			    "give the server's IPv4 address");
	request.ms = (request.ms / 1000 ?: 1) * 1000;
	/*
	 * qperf names its RDMA port just before it listens there, and on a busy
	 * host its time can pass with no message done.
	 */
	do {
		if (!run_qperf(client, &request, &report))
			return false;
		if (summarize_qperf(&report, figures))
			return true;
		attempts--;
	} while (attempts &&
		 (strstr(report.s, "rejected") || strchr(report.s, '=')));
	return fail_qperf(client, report);
}

/* After a failure, the client can measure no more. */
bool client_measure(struct client *client, const struct bench_request *request,
		    struct figures *figures)
{
	struct bench_outcome outcome;
	struct traffic_result result;
	struct bench_offer offer;
	struct traffic_run run;
	struct usage used;
	int error;

	if (request->transport == BENCH_VERBS)
		return measure_verbs(client, *request, figures);

	/* If this fails, so does the wait for the answer. */
	bench_send(client->fd, request, sizeof(*request));
	if (!hear(client, request, &offer, sizeof(offer)))
		return false;

	run = bench_requested_run(request, bench_with_port(client->address,
							   offer.port));
	used = usage_now();
	error = traffic_client(&run, &result);
	used = usage_since(used);
	if (error)
		return fail_run(client, request->transport, "", -error);
	if (!hear(client, request, &outcome, sizeof(outcome)))
		return false;
	summarize(&run, &result, used, &outcome, figures);
	return true;
}

/* Returns 0 or a negative errno. */
static int echo(int fd, size_t size)
{
	struct traffic_run run = { .transport = traffic_find_transport("sdp") };
	unsigned char *sent = must(calloc(2, size)), *received = sent + size;
	int error;

	for (size_t i = 0; i < size; i++)
		sent[i] = i % ECHO_PERIOD;
	error = traffic_send(&run, fd, sent, size) ?:
		traffic_receive(&run, fd, received, size);
	if (!error && memcmp(sent, received, size) != 0)
		error = -EBADMSG;
	free(sent);
	return error;
}

/* Has @size bytes echoed on the client's own connection. */
bool client_echo(struct client *client, size_t size, double *seconds)
{
	const struct bench_request request = { BENCH_ECHO, .size = size };
	struct bench_offer offer;
	int error;

	bench_send(client->fd, &request, sizeof(request));
	if (!hear(client, &request, &offer, sizeof(offer)))
		return false;
	*seconds = -traffic_now();
	error = echo(client->fd, size);
	*seconds += traffic_now();
	if (!error)
		return true;
	return fail(client, text_format("SDP connects, but the echo fails: %s",
					strerror(-error)),
		    "see that the switches on the way take the hosts' MTU");
}

void client_give_up(const struct client *client)
{
	text_progress_end();
	errx(EXIT_FAILURE, "%s: %s; %s", bench_address_text(client->address).s,
	     client->cause.s, client->cure);
}

/* Then the row of TCP would be SDP's. */
static bool is_under_libsdp(int fd)
{
	socklen_t length = sizeof(int);
	int policy;

	return !getsockopt(fd, SOL_SDP, SDP_POLICY, &policy, &length) &&
	       policy != SDP_POLICY_TCP;
}

void client_open(struct client *client, const char *host, int port)
{
	union traffic_address address;
	struct traffic_run run;
	const char *fault;
	int fd;

	host_need_module();
	fault = bench_resolve(host, &address);
	if (fault)
		errx(EXIT_FAILURE, "%s: %s; " HOST_CURE, host, fault);
	run = bench_plain_run("tcp", bench_with_port(address, port));
	fd = traffic_connect(&run);
	if (fd < 0)
		errx(EXIT_FAILURE, "%s, TCP port %d: %s; %s", host, port,
		     strerror(-fd), fd == -ECONNREFUSED ? START_SERVER :
		     "see that the address is right, and the port open");
	if (is_under_libsdp(fd))
		errx(EXIT_FAILURE,
		     "libsdp.so turns TCP into SDP; set LIBSDP_POLICY=tcp");
	if (!client_greet(client, fd, address))
		client_give_up(client);
}

void client_print_heading(const struct client *client)
{
	const struct local_port *local = &client->local;
	const char *name = fabric_name(local->transport);

	text_print(BOLD, "To %s", bench_address_text(client->address).s);
	if (name)
		printf(" by %s: %s%s", text_escape(local->device.s).s,
		       fabric_title(name),
		       local->rates.software ? " in software" : "");
	if (local->rates.link_rate)
		printf(", %s",
		       text_bandwidth(local->rates.link_rate * MEGABIT).s);
	puts("\n");
}

json_object *client_new_json(const struct client *client)
{
	const struct local_port *local = &client->local;
	json_object *root = json_new();

	json_add_string(root, "peer_address",
			bench_address_text(client->address).s);
	json_add_string(root, "device",
			*local->device.s ? local->device.s : NULL);
	json_add_string(root, "transport", fabric_name(local->transport));
	return root;
}

void figures_add_json(json_object *item, const struct figures *figures)
{
	json_add_real(item, "bytes_per_second", figures->bandwidth);
	json_add_real(item, "client_cores", figures->cores_here);
	json_add_real(item, "server_cores", figures->cores_there);
	json_add_real(item, "cpu_seconds_per_gib", figures->cpu_per_gib);
	json_add_real(item, "zcopy_share", figures->zcopy_share);
}
