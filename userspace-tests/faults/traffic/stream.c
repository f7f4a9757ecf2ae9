// SPDX-License-Identifier: GPL-2.0
/* One end of a stream: its socket, and its calls of random sizes. */
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "traffic.h"

/* The default would take a slow guest long to empty. */
#define SNDBUF		(128 * KIB)
#define MEDDLE_ONE_IN	3
#define REST_MS		100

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
	int fd = socket(AF_INET_SDP, SOCK_STREAM, 0);

	if (fd >= 0 && (set_int(fd, SOL_SDP, SDP_POLICY, policy) ||
			configure(fd, path)))
		return give_up(fd);
	return fd;
}

/* Fills in the port, if that is 0. Like the next, it returns -1 on errors. */
int open_listener(struct sockaddr_in *address, enum sdp_policy policy,
		  enum path path)
{
	int fd = open_socket(policy, path);
	socklen_t len = sizeof(*address);

	if (fd >= 0 && (bind(fd, address, len) || listen(fd, SOMAXCONN) ||
			getsockname(fd, address, &len)))
		return give_up(fd);
	return fd;
}

int open_client(const struct sockaddr_in *address, enum sdp_policy policy,
		enum path path)
{
	int fd = open_socket(policy, path);

	if (fd >= 0 && connect(fd, address, sizeof(*address)))
		return give_up(fd);
	return fd;
}

/* Both ends of a stream need the same @seed. A buffer is kept for reuse. */
void init_end(struct end *end, enum path path, bool sends, unsigned int seed)
{
	char *buffer = end->buffer ?: new_buffer(MAX_CALL + PAGE);

	seed = seed * PATHS + path;
	*end = (struct end) {
		.path = path,
		.sends = sends,
		.fd = -1,
		.origin = rand_r(&seed),
		.buffer = buffer,
		.limit = SIZE_MAX,
	};
	end->random = seed + sends;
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

	if (getsockopt(end->fd, SOL_SDP, SDP_INFO, &info, &len))
		return;
	if (end->path == PATH_BCOPY)
		end->on_path = info.bcopy_tx_bytes + info.bcopy_rx_bytes;
	else if (end->path == PATH_READ)
		end->on_path = info.zcopy_read_tx_bytes +
			       info.zcopy_read_rx_bytes;
	else
		end->on_path = info.zcopy_write_tx_bytes +
			       info.zcopy_write_rx_bytes;
}

static bool should_meddle(struct end *end)
{
	if (options.meddling == MEDDLE_CLOSE)
		return finishing;
	return options.meddling && !(rand_r(&end->random) % MEDDLE_ONE_IN);
}

/* One send() or recv(), of any size and alignment. */
static void step(struct end *end)
{
	size_t len = MIN_CALL + rand_r(&end->random) % (MAX_CALL - MIN_CALL);
	char *at = end->buffer + rand_r(&end->random) % PAGE;
	size_t pos = end->origin + end->bytes;
	bool unmapped = false;
	ssize_t moved;

	len = MIN(len, end->limit - end->bytes);
	if (end->sends)
		fill_pattern(at, pos, len);
	moved = should_meddle(end) ? meddled_call(end, at, len, &unmapped) :
				     plain_call(end, at, len);
	if (moved < 0) {
		if (errno != EINTR && !(unmapped && errno == EFAULT))
			end->error = errno;
		return;
	}

	/* The buffer is ours again, so the peer must never see this. */
	if (end->sends)
		memset(at, 0, len);
	else if (!unmapped)
		check_pattern(at, pos, moved);
	end->eof = !moved;
	end->bytes += moved;
	count_path(end);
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
			step(end);
			if (end->sends && end->limit == SIZE_MAX)
				sleep_ms(options.pause_ms);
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
