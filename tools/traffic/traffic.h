/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Timed traffic on any kind of stream socket, for sdpctl and the benchmark.
 *
 * Nothing here prints or exits. A function that returns int fails with a
 * negative errno: -ECONNRESET if the peer left early, -EBADMSG if it sent the
 * wrong bytes, -ETIMEDOUT if it stayed silent, or the error of a call.
 */
#ifndef TRAFFIC_H
#define TRAFFIC_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/sdp.h>

/* Of a run's seconds, which by default the warm-up takes on top of them. */
#define TRAFFIC_WARM_UP_SHARE 0.25

/* For sockets that a library provides, as rsockets does. */
struct traffic_calls {
	typeof(socket) *socket;
	typeof(setsockopt) *setsockopt;
	typeof(bind) *bind;
	typeof(getsockname) *getsockname;
	typeof(listen) *listen;
	typeof(accept) *accept;
	typeof(connect) *connect;
	typeof(send) *send;
	typeof(recv) *recv;
	typeof(shutdown) *shutdown;
	typeof(close) *close;
};

#define TRAFFIC_CALLS(prefix) {			\
	.socket		= prefix##socket,	\
	.setsockopt	= prefix##setsockopt,	\
	.bind		= prefix##bind,		\
	.getsockname	= prefix##getsockname,	\
	.listen		= prefix##listen,	\
	.accept		= prefix##accept,	\
	.connect	= prefix##connect,	\
	.send		= prefix##send,		\
	.recv		= prefix##recv,		\
	.shutdown	= prefix##shutdown,	\
	.close		= prefix##close,	\
}

struct traffic_zcopy {
	int threshold;
	enum sdp_zcopy_mode mode;
};

struct traffic_transport {
	const char *name;
	int family;				/* 0: that of the address */
	enum sdp_policy policy;			/* if the family is SDP's */
	const struct traffic_calls *calls;	/* NULL: the kernel's */
	const struct traffic_zcopy *zcopy;	/* NULL: the host's settings */
};

enum traffic_pattern {
	TRAFFIC_STREAM,		/* the client writes, the server reads */
	TRAFFIC_PINGPONG,	/* the server echoes each message */
	TRAFFIC_CONNECT,	/* connect, echo and close; one at a time */
};

union traffic_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Both ends must agree on the pattern, the size and the connections. */
struct traffic_run {
	const struct traffic_transport *transport;
	union traffic_address address;		/* the server's */
	enum traffic_pattern pattern;
	size_t size;				/* of a message */
	int connections;
	double seconds;				/* the client's to choose */
	double warm_up;				/* seconds; 0: the default */
	int timeout;				/* seconds a call, or 0 */
	size_t read_size;			/* of a stream; 0: a message */
	bool huge_pages;			/* for the buffers */
	/* The client calls it just before and after the measured phase. */
	void (*mark)(void);
};

struct traffic_result {
	double start, end;	/* of the measured phase, by traffic_now() */
	uint64_t messages;	/* sent between the two, by all connections */
	uint64_t bytes;		/* sent in all, the warm-up's too */
	/* Of a stream's slowest and fastest connection; 1 is a fair share. */
	double least_share, most_share;
	/* Over SDP, what the first connection used; not for TRAFFIC_CONNECT. */
	struct sdp_info info;
	/* Its bytes that went by TCP between @start and @end, either way. */
	uint64_t tcp_bytes;
};

static inline double traffic_warm_up(const struct traffic_run *run)
{
	return run->warm_up ?: run->seconds * TRAFFIC_WARM_UP_SHARE;
}

/* One of tcp, sdp, both, bcopy, zcopy, read and write, or NULL. */
const struct traffic_transport *traffic_find_transport(const char *name);

/* These return a socket. Listening on port 0 fills in the port. */
int traffic_listen(struct traffic_run *run);
int traffic_accept(const struct traffic_run *run, int listener);
int traffic_connect(const struct traffic_run *run);
/* A socket for the caller to connect or bind. */
int traffic_socket(const struct traffic_run *run);

int traffic_send(const struct traffic_run *run, int fd, const void *data,
		 size_t size);
int traffic_receive(const struct traffic_run *run, int fd, void *data,
		    size_t size);
/* Returns the number of bytes, at least one. */
ssize_t traffic_receive_some(const struct traffic_run *run, int fd, void *data,
			     size_t size);
int traffic_await_close(const struct traffic_run *run, int fd);
/* Wakes every thread that waits on the socket. */
void traffic_shutdown(const struct traffic_run *run, int fd);
void traffic_close(const struct traffic_run *run, int fd);

/* The two ends of one measurement. The listener can serve another after it. */
int traffic_client(const struct traffic_run *run,
		   struct traffic_result *result);
int traffic_server(const struct traffic_run *run, int listener);

/* CLOCK_MONOTONIC in seconds. */
double traffic_now(void);
void traffic_sleep(double seconds);

#endif
