// SPDX-License-Identifier: GPL-2.0
/* The module's end of a connection, as a program uses it. */
#include <fcntl.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

#include "end.h"
#include "stream.h"

/* Returns a socket on a port of its own, which it stores in @at. */
int bound_socket(int family, struct sockaddr_in *at)
{
	int fd = socket(family, SOCK_STREAM, 0);
	socklen_t len = sizeof(*at);

	at->sin_family = AF_INET;
	at->sin_port = 0;
	check_call(fd >= 0);
	check_call(!bind(fd, (struct sockaddr *)at, len));
	check_call(!getsockname(fd, (struct sockaddr *)at, &len));
	return fd;
}

static int end_socket(int policy, struct sockaddr_in *at)
{
	int fd = bound_socket(policy == NOT_SDP ? AF_INET : AF_INET_SDP, at);

	if (policy != NOT_SDP)
		set_option(fd, SOL_SDP, SDP_POLICY, policy);
	return fd;
}

int end_listen(int policy, struct sockaddr_in *at)
{
	int fd = end_socket(policy, at);

	check_call(!listen(fd, 1));
	return fd;
}

void close_socket(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void set_option(int fd, int level, int name, int value)
{
	check_call(!setsockopt(fd, level, name, &value, sizeof(value)));
}

int socket_error(int fd)
{
	socklen_t len = sizeof(int);
	int error;

	check_call(!getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &len));
	return error;
}

bool is_ready(int fd, short events, int seconds)
{
	struct pollfd entry = { .fd = fd, .events = events };

	return poll(&entry, 1, seconds * 1000) == 1;
}

void end_accept(struct end *end, int listener)
{
	check(is_ready(listener, POLLIN, MAX_WAIT_SECONDS));
	end->fd = accept(listener, NULL, NULL);
	check_call(end->fd >= 0);
}

/* Only starts to connect. */
void end_connect(struct end *end, int policy, struct in_addr from,
		 const struct sockaddr_in *to)
{
	end->fd = end_socket(policy, &(struct sockaddr_in){ .sin_addr = from });
	check_call(!fcntl(end->fd, F_SETFL, O_NONBLOCK));
	check(connect(end->fd, (const struct sockaddr *)to, sizeof(*to)));
	check_equal(errno, EINPROGRESS);
	check_call(!fcntl(end->fd, F_SETFL, 0));
}

int end_await_connect(struct end *end)
{
	check(is_ready(end->fd, POLLOUT, MAX_WAIT_SECONDS));
	return socket_error(end->fd);
}

struct sdp_info end_info(struct end *end)
{
	struct sdp_info info;
	socklen_t len = sizeof(info);

	check_call(!getsockopt(end->fd, SOL_SDP, SDP_INFO, &info, &len));
	return info;
}

static void *make_call(void *arg)
{
	struct end *end = arg;
	struct call *call = &end->call;

	if (call->sending)
		call->result = send(end->fd, call->bytes, call->len,
				    MSG_NOSIGNAL);
	else
		call->result = recv(end->fd, call->bytes, call->len,
				    MSG_WAITALL);
	if (call->result < 0)
		call->result = -errno;
	return NULL;
}

static void start_call(struct end *end, size_t len, bool sending)
{
	struct call *call = &end->call;

	check(!call->running && len <= CALL_BYTES);
	memset(call->before, UNTOUCHED, CALL_MARGIN);
	memset(call->bytes, UNTOUCHED, CALL_BYTES);
	memset(call->after, UNTOUCHED, CALL_MARGIN);
	if (sending)
		stream_fill(call->bytes, end->sent, len);
	call->len = len;
	call->sending = sending;
	call->running = true;
	check(!pthread_create(&call->thread, NULL, make_call, end));
}

void end_start_send(struct end *end, size_t len)
{
	start_call(end, len, true);
}

void end_start_recv(struct end *end, size_t len)
{
	start_call(end, len, false);
}

/* Waits for the call, and checks its memory. Returns a count, or -errno. */
ssize_t end_finish(struct end *end)
{
	struct timespec limit = { .tv_sec = time(NULL) + MAX_WAIT_SECONDS };
	struct call *call = &end->call;
	size_t position = end->sent;

	require(!pthread_timedjoin_np(call->thread, NULL, &limit),
		"a socket call hangs");
	call->running = false;
	check(is_untouched(call->before, CALL_MARGIN));
	check(is_untouched(call->after, CALL_MARGIN));
	if (call->sending)
		stream_take(&position, call->bytes, call->len);

	if (call->result > 0 && call->sending)
		end->sent += call->result;
	else if (call->result > 0)
		stream_take(&end->received, call->bytes, call->result);
	return call->result;
}

ssize_t end_recv(struct end *end, size_t len)
{
	end_start_recv(end, len);
	return end_finish(end);
}

/* For as little as fits into the socket's buffer. */
void end_send(struct end *end, size_t len)
{
	end_start_send(end, len);
	check_equal(end_finish(end), len);
}

/* Waits until SDP_INFO says that it is on TCP, and for the reason @why. */
void end_await_fallback(struct end *end, enum sdp_fallback why)
{
	time_t limit = time(NULL) + MAX_WAIT_SECONDS;

	while (end_info(end).fallback != why && time(NULL) < limit)
		usleep(POLL_US);
	check_equal(end_info(end).fallback, why);
	check_equal(end_info(end).transport, SDP_TRANSPORT_TCP);
}
