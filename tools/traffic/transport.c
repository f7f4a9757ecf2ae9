// SPDX-License-Identifier: GPL-2.0
/* Every kind of socket behind the same blocking calls. */
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/time.h>

#include "traffic.h"

#define BACKLOG		128
#define LEAST_THRESHOLD	4096

static const struct traffic_calls kernel = TRAFFIC_CALLS();

static const struct traffic_zcopy never = { 0, SDP_ZCOPY_AUTO };
static const struct traffic_zcopy always = { LEAST_THRESHOLD, SDP_ZCOPY_AUTO };
static const struct traffic_zcopy reads = { LEAST_THRESHOLD, SDP_ZCOPY_READ };
static const struct traffic_zcopy writes = { LEAST_THRESHOLD, SDP_ZCOPY_WRITE };

static const struct traffic_transport transports[] = {
	{ .name = "tcp" },
	{ .name = "sdp",	.family = AF_SDP },
	{ .name = "both",	.family = AF_SDP, .policy = SDP_POLICY_BOTH },
	{ .name = "bcopy",	.family = AF_SDP,	.zcopy = &never },
	{ .name = "zcopy",	.family = AF_SDP,	.zcopy = &always },
	{ .name = "read",	.family = AF_SDP,	.zcopy = &reads },
	{ .name = "write",	.family = AF_SDP,	.zcopy = &writes },
	{}
};

const struct traffic_transport *traffic_find_transport(const char *name)
{
	for (const struct traffic_transport *t = transports; t->name; t++)
		if (!strcmp(t->name, name))
			return t;
	return NULL;
}

static const struct traffic_calls *calls(const struct traffic_run *run)
{
	return run->transport->calls ?: &kernel;
}

/* These two are how blocking calls report SO_RCVTIMEO and SO_SNDTIMEO. */
static int failure(void)
{
	return errno == EAGAIN || errno == EINPROGRESS ? -ETIMEDOUT : -errno;
}

static int close_and_fail(const struct traffic_run *run, int fd)
{
	int error = failure();

	traffic_close(run, fd);
	return error;
}

static int set_int(const struct traffic_run *run, int fd, int level, int name,
		   int value)
{
	return calls(run)->setsockopt(fd, level, name, &value, sizeof(value));
}

static int set_timeout(const struct traffic_run *run, int fd, int name)
{
	struct timeval time = { .tv_sec = run->timeout };

	return calls(run)->setsockopt(fd, SOL_SOCKET, name, &time,
				      sizeof(time));
}

/* Not every transport lets an accepted socket inherit these. */
static int configure(const struct traffic_run *run, int fd)
{
	const struct traffic_zcopy *zcopy = run->transport->zcopy;

	if (fd < 0)
		return failure();
	if (set_int(run, fd, SOL_TCP, TCP_NODELAY, 1))
		return close_and_fail(run, fd);
	if (run->timeout && (set_timeout(run, fd, SO_RCVTIMEO) ||
			     set_timeout(run, fd, SO_SNDTIMEO)))
		return close_and_fail(run, fd);
	if (zcopy &&
	    (set_int(run, fd, SOL_TCP, SDP_ZCOPY_THRESH, zcopy->threshold) ||
	     set_int(run, fd, SOL_SDP, SDP_ZCOPY_MODE, zcopy->mode)))
		return close_and_fail(run, fd);
	return fd;
}

int traffic_socket(const struct traffic_run *run)
{
	int family = run->transport->family ?: run->address.any.sa_family;
	enum sdp_policy policy = run->transport->policy;
	int fd;

	if (family == AF_SDP && run->address.any.sa_family == AF_INET6)
		family = AF_INET6_SDP;
	fd = configure(run, calls(run)->socket(family, SOCK_STREAM, 0));
	if (fd >= 0 && policy != SDP_POLICY_SDP &&
	    set_int(run, fd, SOL_SDP, SDP_POLICY, policy))
		return close_and_fail(run, fd);
	return fd;
}

static socklen_t address_length(const union traffic_address *address)
{
	return address->any.sa_family == AF_INET6 ? sizeof(address->v6) :
						    sizeof(address->v4);
}

int traffic_listen(struct traffic_run *run)
{
	socklen_t length = address_length(&run->address);
	int fd = traffic_socket(run);

	if (fd < 0)
		return fd;
	if (set_int(run, fd, SOL_SOCKET, SO_REUSEADDR, 1) ||
	    calls(run)->bind(fd, &run->address.any, length) ||
	    calls(run)->listen(fd, BACKLOG) ||
	    calls(run)->getsockname(fd, &run->address.any, &length))
		return close_and_fail(run, fd);
	return fd;
}

int traffic_accept(const struct traffic_run *run, int listener)
{
	return configure(run, calls(run)->accept(listener, NULL, NULL));
}

int traffic_connect(const struct traffic_run *run)
{
	int fd = traffic_socket(run);

	if (fd >= 0 && calls(run)->connect(fd, &run->address.any,
					   address_length(&run->address)))
		return close_and_fail(run, fd);
	return fd;
}

int traffic_send(const struct traffic_run *run, int fd, const void *data,
		 size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t sent = calls(run)->send(fd, data + done, size - done,
						MSG_NOSIGNAL);

		if (sent >= 0)
			done += sent;
		else if (errno != EINTR)
			return errno == EPIPE ? -ECONNRESET : failure();
	}
	return 0;
}

static ssize_t receive(const struct traffic_run *run, int fd, void *data,
		       size_t size)
{
	ssize_t got = TEMP_FAILURE_RETRY(calls(run)->recv(fd, data, size, 0));

	return got < 0 ? failure() : got;
}

ssize_t traffic_receive_some(const struct traffic_run *run, int fd, void *data,
			     size_t size)
{
	return receive(run, fd, data, size) ?: -ECONNRESET;
}

int traffic_receive(const struct traffic_run *run, int fd, void *data,
		    size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = traffic_receive_some(run, fd, data + done,
						   size - done);

		if (got < 0)
			return got;
		done += got;
	}
	return 0;
}

int traffic_await_close(const struct traffic_run *run, int fd)
{
	char byte;
	ssize_t got = receive(run, fd, &byte, 1);

	return got > 0 ? -EBADMSG : got;
}

void traffic_shutdown(const struct traffic_run *run, int fd)
{
	calls(run)->shutdown(fd, SHUT_RDWR);
}

void traffic_close(const struct traffic_run *run, int fd)
{
	calls(run)->close(fd);
}
