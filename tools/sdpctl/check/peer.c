// SPDX-License-Identifier: GPL-2.0
/*
 * The path to another host: TCP first, and then the link.
 *
 * One connect under the policy sdp tries both, so a server that accepts only
 * once is judged rightly. The module tells which of the two has failed.
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

#include "../../libsdp/address.h"
#include "../bench/client.h"
#include "../common/fabric.h"
#include "../common/host.h"
#include "../common/reasons.h"
#include "check.h"

/* More than one packet, so that a path with too small an MTU shows. */
#define ECHO_SIZE	16384
#define ROCE_V2_PORT	4791
/* Long enough for TCP to send four SYNs. */
#define TCP_WAIT_MS	8000
/* A server that says nothing for so long is not the benchmark's. */
#define GREETING_WAIT	5

struct path {
	union traffic_address address;
	int port;
	bool chosen;		/* by the user; else it is the benchmark's */
	enum sdp_transport transport;	/* of the device on TCP's route */
	int fd;
	int error;
	struct sdp_info info;
};

/* Connecting a datagram socket looks the route up, and sends nothing. */
static enum sdp_transport transport_to(const union traffic_address *address)
{
	int fd = socket(address->any.sa_family, SOCK_DGRAM, 0);
	enum sdp_transport transport = SDP_TRANSPORT_NONE;

	if (fd < 0)
		return transport;
	if (!connect(fd, &address->any, sizeof(*address)))
		transport = local_port_of(fd).transport;
	close(fd);
	return transport;
}

static struct text link_port(const struct path *path)
{
	if (path->transport == SDP_TRANSPORT_ROCE)
		return text_format("UDP port %d both ways, for RoCE v2",
				   ROCE_V2_PORT);
	if (path->transport == SDP_TRANSPORT_IWARP)
		return text_format("TCP port %d both ways, for iWARP",
				   service_port());
	return (struct text){ "" };
}

static void name_ports(struct report *report, const struct path *path)
{
	struct text link = link_port(path);

	report->check = "firewall";
	report_add(report, NOTE, "a firewall must admit TCP port %d%s%s",
		   path->port, *link.s ? ", and " : "", link.s);
	report_fix(report,
		   "rules for TCP decide who may connect, but shaping and their counters miss the bytes that go by RDMA");
}

static bool awaits_syn_ack(int fd)
{
	struct tcp_info info;
	socklen_t length = sizeof(info);

	return !getsockopt(fd, SOL_TCP, TCP_INFO, &info, &length) &&
	       info.tcpi_state == TCP_SYN_SENT;
}

/* Returns 0 or -errno. The module bounds the wait for a link. */
static int try_connect(int fd, const union traffic_address *address)
{
	struct pollfd done = { .fd = fd, .events = POLLOUT };
	socklen_t length = sizeof(int);
	int error = 0;

	fcntl(fd, F_SETFL, O_NONBLOCK);
	if (connect(fd, &address->any, sizeof(*address)) &&
	    errno != EINPROGRESS)
		return -errno;
	while (!poll(&done, 1, TCP_WAIT_MS))
		if (awaits_syn_ack(fd))
			return -ETIMEDOUT;
	fcntl(fd, F_SETFL, 0);
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &length);
	return -error;
}

static void try_path(struct path *path)
{
	struct traffic_run run = bench_plain_run("sdp", path->address);
	socklen_t length = sizeof(path->info);

	path->fd = traffic_socket(&run);
	if (path->fd < 0) {
		path->error = -path->fd;
		return;
	}
	path->error = -try_connect(path->fd, &path->address);
	getsockopt(path->fd, SOL_SDP, SDP_INFO, &path->info, &length);
}

/* Without a server, the benchmark's port proves nothing either way. */
static void explain_tcp(struct report *report, const struct path *path)
{
	bool refused = path->error == ECONNREFUSED;
	enum status status = refused && !path->chosen ? WARN : FAIL;

	report->check = "tcp";
	if (refused) {
		report_add(report, status, "TCP port %d refuses connections",
			   path->port);
		report_fix(report, "%s; a firewall may also be rejecting it",
			   path->chosen ?
			   "start the server there with \"sdpctl run\"" :
			   "to prove SDP, run \"sdpctl bench --server\" there");
	} else {
		report_add(report, status, "TCP port %d: %s", path->port,
			   path->error == ETIMEDOUT ? "no answer came" :
			   strerror(path->error));
		report_fix(report,
			   "see that the host is up, and that the firewalls admit that port");
	}
	report->check = "peer";
	report_add(report, status, "no link was tried, as SDP needs TCP");
	report_fix(report, "mend TCP first");
}

static void explain_link(struct report *report, const struct path *path)
{
	struct reason reason = reason_for_number(path->info.fallback);
	struct text link = link_port(path);

	report_add(report, FAIL, "there is no RDMA link, as %s", reason.cause);
	if (path->info.fallback == SDP_FALLBACK_TIMEOUT)
		report_fix(report, "run \"sdpctl check\" there%s%s",
			   *link.s ? ", and have the firewalls admit " : "",
			   link.s);
	else if (path->info.fallback == SDP_FALLBACK_NO_LISTENER)
		report_fix(report,
			   "%s. Or its host has ib_sdp 0.1, which shares no link with later versions: upgrade it. Or its net.sdp.service_port is not %d",
			   reason.cure, service_port());
	else
		report_fix(report, "%s", reason.cure ?: HOST_CURE);
}

/* Returns false, having sent nothing, unless the server is the benchmark's. */
static bool try_echo(struct report *report, const struct path *path)
{
	struct timeval wait = { .tv_sec = GREETING_WAIT };
	struct client client;
	double seconds;
	bool greeted;

	setsockopt(path->fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
	greeted = client_greet(&client, path->fd, path->address);
	if (client.server.magic != BENCH_MAGIC)
		return false;
	wait.tv_sec = BENCH_TIMEOUT;
	setsockopt(path->fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));

	if (greeted && client_echo(&client, ECHO_SIZE, &seconds)) {
		report_add(report, OK, "SDP connects, and %s come back in %s",
			   text_bytes(ECHO_SIZE).s, text_duration(seconds).s);
		return true;
	}
	report_add(report, greeted ? FAIL : WARN, "%s", client.cause.s);
	report_fix(report, "%s", client.cure);
	return true;
}

static void report_link(struct report *report, const struct path *path)
{
	const struct sdp_info *info = &path->info;

	report->check = "peer";
	if (path->error) {
		explain_link(report, path);
	} else if (!*info->device) {
		report_add(report, WARN,
			   "the server closed before a link was attached");
		report_fix(report,
			   "to prove SDP, run \"sdpctl bench --server\" there");
	} else if (path->chosen || !try_echo(report, path)) {
		report_add(report, OK,
			   "SDP connects to port %d, by %s through %s",
			   path->port,
			   fabric_title(fabric_name(info->transport) ?: "RDMA"),
			   info->device);
	}
}

static void report_path(struct report *report, const struct path *path)
{
	struct endpoint peer;

	if (path->error && !path->info.fallback) {
		explain_tcp(report, path);
		return;
	}
	/* This host's own objections may come before TCP is tried. */
	if (path->error != ENETUNREACH) {
		report->check = "tcp";
		report_add(report, OK, "TCP connects to port %d", path->port);
	}
	report_link(report, path);
	if (!path->error && endpoint_from_sockaddr(&peer, &path->address.any,
						   sizeof(path->address)))
		check_peer_version(report, &peer.address);
}

void check_peer(struct report *report, const char *host, int port)
{
	struct path path = { .port = port ?: BENCH_PORT, .chosen = port };
	const char *fault;

	report->subject = text_format("%s", host);
	report->check = "peer";
	if (report_failure(report, 0)) {
		report_add(report, WARN, "not tried");
		report_fix(report, "mend this host first");
		return;
	}
	fault = bench_resolve(host, &path.address);
	if (fault) {
		report_add(report, FAIL, "%s: %s", host, fault);
		report_fix(report, HOST_CURE);
		return;
	}
	path.address = bench_with_port(path.address, path.port);
	path.transport = transport_to(&path.address);

	name_ports(report, &path);
	try_path(&path);
	report_path(report, &path);
	if (path.fd >= 0)
		close(path.fd);
}
