// SPDX-License-Identifier: GPL-2.0
/* Whether SDP really connects to another host. */
#include <errno.h>

#include "../bench/client.h"
#include "../common/fabric.h"
#include "../common/host.h"
#include "../common/reasons.h"
#include "check.h"

/* More than one packet, so that a path with too small an MTU shows. */
#define ECHO_SIZE	16384
#define ECHO_MS		10
/* A TCP server that says nothing for so long is not the benchmark's. */
#define GREETING_WAIT	5

static void report_connection(struct report *report, int fd, int port)
{
	struct sdp_info info = { 0 };
	socklen_t length = sizeof(info);

	getsockopt(fd, SOL_SDP, SDP_INFO, &info, &length);
	report_add(report, OK, "SDP connects to port %d, by %s through %s",
		   port, fabric_title(fabric_name(info.transport) ?: "RDMA"),
		   info.device);
}

/* Returns false, having sent nothing, unless the server is the benchmark's. */
static bool try_bench_server(struct report *report, int fd,
			     union traffic_address address)
{
	const struct bench_request request = {
		BENCH_BCOPY, TRAFFIC_PINGPONG, ECHO_SIZE, ECHO_MS
	};
	struct timeval wait = { .tv_sec = GREETING_WAIT };
	struct figures figures;
	struct client client;
	bool greeted;

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
	greeted = client_greet(&client, fd, address);
	if (client.server.magic != BENCH_MAGIC)
		return false;
	wait.tv_sec = BENCH_TIMEOUT;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));

	if (greeted && client_measure(&client, &request, &figures)) {
		report_add(report, OK, "SDP connects, and %s come back in %s",
			   text_bytes(ECHO_SIZE).s,
			   text_duration(figures.seconds_each).s);
		return true;
	}
	report_add(report, greeted ? FAIL : WARN, "%s", client.cause.s);
	report_fix(report, "%s", client.cure);
	return true;
}

/* A refusal shows that the host is reached, but not that it has SDP. */
static void explain_refusal(struct report *report,
			    union traffic_address address, bool chosen)
{
	struct traffic_run tcp = bench_plain_run("tcp", address);
	int port = ntohs(address.v4.sin_port), fd;

	tcp.timeout = GREETING_WAIT;
	fd = traffic_connect(&tcp);
	if (fd < 0) {
		report_add(report, chosen ? FAIL : WARN,
			   "the host answers, but no SDP server is on port %d",
			   port);
		report_fix(report, "%s", chosen ?
			   "start the server there with \"sdpctl run\"" :
			   "to prove SDP, run \"sdpctl bench --server\" there");
		return;
	}
	if (!try_bench_server(report, fd, address)) {
		report_add(report, FAIL, "port %d takes TCP, but refuses SDP",
			   port);
		report_fix(report,
			   "start its server with \"sdpctl run\"; see also net.sdp.allowed_subnets on both hosts");
	}
	close(fd);
}

void check_peer(struct report *report, const char *host, int port)
{
	union traffic_address address;
	struct traffic_run sdp;
	const char *fault;
	int fd;

	report->subject = text_format("%s", host);
	report->check = "peer";
	if (report_failure(report, 0)) {
		report_add(report, WARN, "not tried");
		report_fix(report, "mend this host first");
		return;
	}
	fault = bench_resolve(host, &address);
	if (fault) {
		report_add(report, FAIL, "%s: %s", host, fault);
		report_fix(report, HOST_CURE);
		return;
	}

	sdp = bench_plain_run("sdp", bench_with_port(address,
						     port ?: BENCH_PORT));
	fd = traffic_connect(&sdp);
	if (fd >= 0) {
		report_connection(report, fd, port ?: BENCH_PORT);
		close(fd);
	} else if (fd == -ECONNREFUSED) {
		explain_refusal(report, sdp.address, port);
	} else {
		report_add(report, FAIL, "%s: %s",
			   bench_address_text(address).s,
			   reason_for_error(-fd).cause);
		report_fix(report, "%s", reason_for_error(-fd).cure);
	}
}
