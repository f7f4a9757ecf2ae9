// SPDX-License-Identifier: GPL-2.0
/* The module's end of a connection, as a program uses it. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "end.h"
#include "stream.h"

int sdp_socket(void)
{
	int fd = socket(AF_INET_SDP, SOCK_STREAM, 0);

	check_call(fd >= 0);
	return fd;
}

int sdp_listen(const struct sockaddr_in *at)
{
	int fd = sdp_socket();

	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	check_call(!bind(fd, (const struct sockaddr *)at, sizeof(*at)));
	check_call(!listen(fd, 1));
	return fd;
}

void set_option(int fd, int level, int name, int value)
{
	check_call(!setsockopt(fd, level, name, &value, sizeof(value)));
}

bool is_ready(int fd, short events, int seconds)
{
	struct pollfd entry = { .fd = fd, .events = events };

	return poll(&entry, 1, seconds * 1000) == 1;
}

long long read_counter(const char *name)
{
	FILE *file = fopen("/proc/net/sdpstats", "re");
	char found[64], value[32];

	check_call(file);
	do {
		require(fscanf(file, "%63s : %31s", found, value) == 2,
			"there is no counter called %s", name);
	} while (strcmp(found, name) != 0);
	fclose(file);
	return strtoll(value, NULL, 10);
}

void end_accept(struct end *end, int listener)
{
	check(is_ready(listener, POLLIN, MAX_WAIT_SECONDS));
	end->fd = accept(listener, NULL, NULL);
	check_call(end->fd >= 0);
}

/* Only starts to connect. */
void end_connect(struct end *end, const struct sockaddr_in *to)
{
	end->fd = sdp_socket();
	check_call(!fcntl(end->fd, F_SETFL, O_NONBLOCK));
	check(connect(end->fd, (const struct sockaddr *)to, sizeof(*to)));
	check_equal(errno, EINPROGRESS);
	check_call(!fcntl(end->fd, F_SETFL, 0));
}

int end_await_connect(struct end *end)
{
	check(is_ready(end->fd, POLLOUT, MAX_WAIT_SECONDS));
	return end_error(end);
}

int end_error(struct end *end)
{
	socklen_t len = sizeof(int);
	int error;

	check_call(!getsockopt(end->fd, SOL_SOCKET, SO_ERROR, &error, &len));
	return error;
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
