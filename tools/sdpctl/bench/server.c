// SPDX-License-Identifier: GPL-2.0
/*
 * sdpctl bench --server.
 *
 * Clients are not trusted. One at a time is served, by a child that is killed
 * when its client leaves or a measurement overruns.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "../common/cli.h"
#include "../common/json.h"
#include "local.h"
#include "qperf.h"
#include "server.h"

enum { LISTENER, CLIENT, CHILD, WATCHED };

struct server {
	struct bench_greeting greeting;
	/* The child shows its end by closing a pipe. Both are -1 when idle. */
	struct pollfd fds[WATCHED];
	pid_t child;
	struct text client;
};

static void log_event(const char *event, const char *address, const char *text)
{
	if (cli_json) {
		json_object *line = json_new();

		json_add_string(line, "event", event);
		json_add_string(line, "address", address);
		json_add_string(line, "message", text);
		json_flush(line);
	} else {
		printf("[%s] %s\n", address, text);
	}
	fflush(stdout);
}

static bool is_allowed(const struct bench_greeting *bounds,
		       const struct bench_request *request)
{
	/* qperf counts whole seconds, and takes none to mean no end. */
	if (request->transport == BENCH_VERBS && request->ms < 1000)
		return false;
	return request->transport <= BENCH_ECHO &&
	       request->pattern <= TRAFFIC_PINGPONG &&
	       request->size && request->size <= bounds->max_size &&
	       request->ms <= bounds->max_ms;
}

static int send_offer(int client, int error, const struct traffic_run *run)
{
	struct bench_offer offer = {
		-error, error ? 0 : ntohs(run->address.v4.sin_port)
	};

	return bench_send(client, &offer, sizeof(offer)) ?: error;
}

static int send_outcome(int client, int error, struct usage start)
{
	struct usage used = usage_since(start);
	struct bench_outcome outcome = {
		-error, lround(used.cpu * 1000), lround(used.elapsed * 1000)
	};

	return bench_send(client, &outcome, sizeof(outcome)) ?: error;
}

static int serve_sockets(int client, struct traffic_run *run)
{
	int listener = traffic_listen(run);
	int error = send_offer(client, listener < 0 ? listener : 0, run);
	struct usage start = usage_now();

	if (error)
		return error;
	error = send_outcome(client, traffic_server(run, listener), start);
	traffic_close(run, listener);
	return error;
}

/* qperf goes only to the client's own address, and to no system service. */
static int serve_verbs(int client, const struct bench_request *request)
{
	struct traffic_run run = { .transport = traffic_find_transport("tcp") };
	struct bench_offer offer;
	struct text report;
	int error = send_offer(client, qperf_is_installed() ? 0 : -ENOPKG,
			       &run) ?:
		    bench_receive(client, &offer, sizeof(offer));

	if (error)
		return error == -ENOPKG ? 0 : error;
	if (offer.port < IPPORT_RESERVED || offer.port > UINT16_MAX)
		return -ERANGE;
	report = qperf_measure(request,
			       bench_with_port(bench_peer_address(client),
					       offer.port));
	return traffic_send(&run, client, &report, sizeof(report));
}

static int serve_echo(int client, size_t size)
{
	struct traffic_run run = { .transport = traffic_find_transport("tcp") };
	void *data = malloc(size);
	int error = send_offer(client, data ? 0 : -ENOMEM, &run) ?:
		    traffic_receive(&run, client, data, size) ?:
		    traffic_send(&run, client, data, size);

	free(data);
	return error;
}

static int serve_request(const struct server *server, int client,
			 const struct bench_request *request)
{
	struct traffic_run run;

	if (!is_allowed(&server->greeting, request))
		return send_offer(client, -ERANGE, NULL);
	if (request->transport == BENCH_ECHO)
		return serve_echo(client, request->size);
	run = bench_requested_run(request, bench_local_address(client));
	/* The client decides when traffic ends, so it is held to its word. */
	alarm(run.seconds * (1 + TRAFFIC_WARM_UP_SHARE) + BENCH_TIMEOUT);
	if (request->transport == BENCH_VERBS)
		return serve_verbs(client, request);
	return serve_sockets(client, &run);
}

/* In the child, whose exit frees whatever an error has left open. */
static int serve_client(struct server *server, int client)
{
	struct bench_request request;
	int error;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGALRM, SIG_DFL);
	close(server->fds[LISTENER].fd);
	server->greeting.port = local_port_of(client).rates;
	error = bench_send(client, &server->greeting, sizeof(server->greeting));
	while (!error) {
		alarm(BENCH_TIMEOUT);
		if (bench_receive(client, &request, sizeof(request)))
			break;
		error = serve_request(server, client, &request);
	}
	return -error;
}

static void end_session(struct server *server)
{
	int status = 0;

	/* A child that has ended by itself keeps its status. */
	kill(server->child, SIGKILL);
	waitpid(server->child, &status, 0);
	for (int i = CLIENT; i <= CHILD; i++) {
		close(server->fds[i].fd);
		server->fds[i].fd = -1;
	}

	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		log_event("failed", server->client.s, "took too long");
	else if (WIFEXITED(status) && WEXITSTATUS(status) == ERANGE)
		log_event("failed", server->client.s, "asked for too much");
	else if (WIFEXITED(status) && WEXITSTATUS(status))
		log_event("failed", server->client.s,
			  strerror(WEXITSTATUS(status)));
	else
		log_event("left", server->client.s, "left");
}

static void start_session(struct server *server, int client)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		err(EXIT_FAILURE, "cannot serve a client");
	server->child = fork();
	if (server->child < 0)
		err(EXIT_FAILURE, "cannot serve a client");
	if (!server->child)
		_exit(serve_client(server, client));
	close(ends[1]);
	server->fds[CLIENT] = (struct pollfd){ client, POLLRDHUP, 0 };
	server->fds[CHILD] = (struct pollfd){ ends[0], POLLIN, 0 };
	server->client = bench_address_text(bench_peer_address(client));
	log_event("connected", server->client.s, "connected");
}

static void admit(struct server *server, const struct traffic_run *run)
{
	int client = traffic_accept(run, server->fds[LISTENER].fd);
	struct bench_greeting refusal = server->greeting;

	if (client < 0)
		return;
	if (server->fds[CLIENT].fd < 0) {
		start_session(server, client);
		return;
	}
	refusal.busy = true;
	bench_send(client, &refusal, sizeof(refusal));
	close(client);
}

static int listen_at(const struct server_options *options, const char *host,
		     struct traffic_run *run)
{
	union traffic_address address;
	const char *fault = bench_resolve(host, &address);

	if (fault)
		errx(EXIT_FAILURE, "%s: %s; give an address of this host", host,
		     fault);
	*run = bench_plain_run("both", bench_with_port(address, options->port));
	return traffic_listen(run);
}

static int open_listener(const struct server_options *options,
			 struct traffic_run *run)
{
	int fd = listen_at(options, options->address ?: "::", run);

	if (fd == -EAFNOSUPPORT && !options->address)
		fd = listen_at(options, "0.0.0.0", run);
	if (fd < 0)
		errx(EXIT_FAILURE, "cannot listen on port %d: %s; %s",
		     options->port, strerror(-fd),
		     fd == -EADDRNOTAVAIL ? "give an address of this host" :
					    "choose another with --port");
	/* A client that gives up early must not leave accept() waiting. */
	fcntl(fd, F_SETFL, O_NONBLOCK);
	log_event("listening", bench_address_text(run->address).s,
		  text_format("listening on TCP port %d", options->port).s);
	return fd;
}

void server_run(const struct server_options *options)
{
	struct traffic_run run;
	struct server server = {
		.greeting = {
			.magic = BENCH_MAGIC,
			.version = BENCH_VERSION,
			.max_size = options->max_size,
			.max_ms = lround(options->max_seconds * 1000),
		},
		.fds[LISTENER] = { open_listener(options, &run), POLLIN, 0 },
		.fds[CLIENT].fd = -1,
		.fds[CHILD].fd = -1,
	};

	signal(SIGCHLD, SIG_DFL);
	for (;;) {
		if (TEMP_FAILURE_RETRY(poll(server.fds, WATCHED, -1)) < 0)
			err(EXIT_FAILURE, "poll");
		if (server.fds[CLIENT].revents || server.fds[CHILD].revents)
			end_session(&server);
		if (server.fds[LISTENER].revents)
			admit(&server, &run);
	}
}
