// SPDX-License-Identifier: GPL-2.0
/* A stream's sockets, and the life of one of its ends. */
#include <stdio.h>
#include <stdlib.h>

#include "checked.h"

/* The default would take a slow guest long to empty. */
#define SNDBUF		(128 * KIB)
#define MEDDLE_ONE_IN	3
#define REST_MS		100
/* Long enough for a link to go back, with the tests' net.sdp.idle_ms. */
#define LULL_MS		150
#define LULL_ONE_IN	8

static int set_int(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static int keep_alive(int fd)
{
	return set_int(fd, SOL_TCP, TCP_KEEPIDLE, options.keep_idle) ?:
	       set_int(fd, SOL_TCP, TCP_KEEPINTVL, options.keep_interval) ?:
	       set_int(fd, SOL_TCP, TCP_KEEPCNT, options.keep_count) ?:
	       set_int(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

/* Forces @path. An accepted socket inherits all of this. */
static int configure(int fd, enum path path)
{
	if (options.rcvbuf &&
	    set_int(fd, SOL_SOCKET, SO_RCVBUF, options.rcvbuf))
		return -1;
	if (options.keep_idle && keep_alive(fd))
		return -1;
	return set_int(fd, SOL_SOCKET, SO_SNDBUF, SNDBUF) ?:
	       set_int(fd, SOL_TCP, SDP_ZCOPY_THRESH,
		       path == PATH_BCOPY ? 0 : MIN_CALL) ?:
	       set_int(fd, SOL_SDP, SDP_ZCOPY_MODE,
		       path == PATH_WRITE ? SDP_ZCOPY_WRITE : SDP_ZCOPY_READ) ?:
	       set_int(fd, SOL_TCP, TCP_USER_TIMEOUT, options.user_timeout_ms);
}

static int give_up(int fd)
{
	int error = errno;

	close(fd);
	errno = error;
	return -1;
}

static int open_socket(enum sdp_policy policy, enum path path)
{
	int fd = socket(socket_family(options.address.sa.sa_family, policy),
			SOCK_STREAM, 0);

	if (fd >= 0 && (set_int(fd, SOL_SDP, SDP_POLICY, policy) ||
			configure(fd, path)))
		return give_up(fd);
	return fd;
}

/* Fills in the port, if that is 0. Like the next, it returns -1 on errors. */
int open_listener(struct address *at, enum sdp_policy policy, enum path path)
{
	int fd = open_socket(policy, path);

	if (fd >= 0 && (bind(fd, &at->sa, at->len) || listen(fd, SOMAXCONN) ||
			getsockname(fd, &at->sa, &at->len)))
		return give_up(fd);
	return fd;
}

int open_client(struct address to, enum sdp_policy policy, enum path path)
{
	int fd = open_socket(policy, path);

	if (fd >= 0 && try_connect(fd, to))
		return give_up(fd);
	return fd;
}

/* These two force no path, and may not fail. */
int plain_socket(struct address to)
{
	return socket_with_policy(to.sa.sa_family, options.policy);
}

int plain_listener(void)
{
	int fd = plain_socket(options.address);

	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(fd, SOL_SDP, SDP_ZCOPY_MODE, options.mode);
	OK(bind(fd, &options.address.sa, options.address.len));
	OK(listen(fd, SOMAXCONN));
	fputs("listening\n", stderr);
	return fd;
}

/* If the socket asks for a link at once, waits for the outcome. */
void await_answer(int fd)
{
	if (!get_sysctl("attach_bytes"))
		WAIT_UNTIL(sdp_info(fd).fallback != SDP_FALLBACK_IDLE);
}

void close_end(struct end *end)
{
	if (end->fd >= 0)
		OK(close(end->fd));
	end->fd = -1;
}

static void count_path(struct end *end)
{
	struct sdp_info info;
	socklen_t len = sizeof(info);
	size_t bytes = 0;

	if (getsockopt(end->fd, SOL_SDP, SDP_INFO, &info, &len))
		return;
	for (enum path path = 0; path < PATHS; path++)
		if (path == end->path || end->switches)
			bytes += bytes_on_path(&info, path);
	end->on_path = bytes;
}

/* A stream that switches would never reach RDMA if it always paused. */
static void pace(struct end *end)
{
	if (!end->switches || end->on_path)
		sleep_ms(options.pause_ms);
	if (end->switches && !(rand_r(&end->random) % LULL_ONE_IN))
		sleep_ms(LULL_MS);
}

static bool should_meddle(struct end *end)
{
	if (options.meddling == MEDDLE_CLOSE)
		return finishing;
	return options.meddling && !(rand_r(&end->random) % MEDDLE_ONE_IN);
}

/* The peer never sends, so this returns with its close or with an error. */
static void await_peer(struct end *end)
{
	ssize_t got;
	char byte;

	do {
		got = recv(end->fd, &byte, 1, 0);
	} while (got < 0 && errno == EINTR);
	CHECK_LE(got, 0);
	end->eof = !got;
	end->error = got ? errno : 0;
}

static void rest(struct end *end)
{
	struct pollfd watch = { .fd = end->fd, .events = POLLIN };

	while (end->resting) {
		if (poll(&watch, 1, REST_MS) > 0) {
			await_peer(end);
			return;
		}
	}
}

/* Sends or receives until the stream ends, and closes the socket. */
void run_end(struct end *end)
{
	while (end->fd >= 0 && !end->error && !end->eof) {
		if (end->resting) {
			rest(end);
		} else if (end->bytes < end->limit) {
			if (step(end, should_meddle(end) ? meddled_call :
							   plain_call))
				count_path(end);
			if (end->sends && end->limit == SIZE_MAX)
				pace(end);
		} else if (end->hasty) {
			close_end(end);
		} else {
			/* If this fails, the wait will tell why. */
			shutdown(end->fd, SHUT_WR);
			await_peer(end);
		}
	}
	close_end(end);
	end->ended = true;
}
