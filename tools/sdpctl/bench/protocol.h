/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the two ends of a benchmark say on their TCP connection.
 *
 * The server sends a greeting. Then, for each measurement, the client sends a
 * request, the server an offer, the traffic runs on a connection of its own,
 * and the server sends an outcome. Every field is 32 bits, big-endian.
 * For raw verbs the client answers the offer with its own, of a port where
 * qperf listens. The outcome is then a struct text: what qperf has printed.
 *
 * The server's policy is "both", so that "sdpctl check" can come by SDP and ask
 * for an echo on that same connection. It then needs no other port opened.
 */
#ifndef SDPCTL_PROTOCOL_H
#define SDPCTL_PROTOCOL_H

#include <stdbool.h>

#include "../../traffic/traffic.h"
#include "../common/text.h"

#define BENCH_PORT		18527
#define BENCH_MAGIC		0x53445042	/* "SDPB" */
#define BENCH_VERSION		2
#define BENCH_MIN_SECONDS	0.01
#define BENCH_MAX_SECONDS	60
#define BENCH_MAX_SIZE		(16 * 1024 * 1024)
/* Seconds that either end waits for the other. */
#define BENCH_TIMEOUT		30

enum bench_transport {
	BENCH_BCOPY,
	BENCH_ZCOPY,
	BENCH_TCP,
	BENCH_VERBS,
	BENCH_TRANSPORTS,
	/* No measurement: after the offer, @size bytes are sent and echoed. */
	BENCH_ECHO = BENCH_TRANSPORTS
};

/* The RDMA port at one end. Rates are in Mb/s, and 0 if unknown. */
struct bench_port {
	uint32_t link_rate;
	uint32_t pcie_rate;
	uint32_t software;
};

struct bench_greeting {
	uint32_t magic;
	uint32_t version;
	uint32_t busy;
	uint32_t max_size;
	uint32_t max_ms;
	struct bench_port port;
};

struct bench_request {
	uint32_t transport;	/* enum bench_transport */
	uint32_t pattern;	/* TRAFFIC_STREAM or TRAFFIC_PINGPONG */
	uint32_t size;
	uint32_t ms;
};

struct bench_offer {
	uint32_t error;		/* an errno; ERANGE past the server's bounds */
	uint32_t port;
};

struct bench_outcome {
	uint32_t error;
	uint32_t cpu_ms;	/* of all processors */
	uint32_t elapsed_ms;
};

struct bench_names {
	const char *name;
	const char *title;
};

extern const struct bench_names bench_names[BENCH_TRANSPORTS];

/* These return 0 or a negative errno. */
int bench_send(int fd, const void *message, size_t size);
int bench_receive(int fd, void *message, size_t size);

struct traffic_run bench_plain_run(const char *transport,
				   union traffic_address address);
struct traffic_run bench_requested_run(const struct bench_request *request,
				       union traffic_address address);

union traffic_address bench_local_address(int fd);
union traffic_address bench_peer_address(int fd);
union traffic_address bench_with_port(union traffic_address address, int port);
struct text bench_address_text(union traffic_address address);
const char *bench_resolve(const char *host, union traffic_address *address);

#endif /* SDPCTL_PROTOCOL_H */
