// SPDX-License-Identifier: GPL-2.0
/* The peer's end of the TCP connection: a plain socket. */
#include <netinet/tcp.h>
#include <unistd.h>

#include "anchor.h"
#include "check.h"
#include "end.h"

static uint32_t queue_seq(int fd, int queue)
{
	socklen_t len = sizeof(uint32_t);
	uint32_t seq;

	set_option(fd, SOL_TCP, TCP_REPAIR_QUEUE, queue);
	check_call(!getsockopt(fd, SOL_TCP, TCP_QUEUE_SEQ, &seq, &len));
	return seq;
}

/* @fd is connected, and has carried nothing yet. */
void anchor_start(struct anchor *anchor, int fd)
{
	struct timeval timeout = { .tv_sec = MAX_WAIT_SECONDS };
	struct sockaddr_in local = {}, remote = {};
	socklen_t len = sizeof(local);

	check_call(fd >= 0);
	anchor->fd = fd;
	check_call(!getsockname(fd, (struct sockaddr *)&local, &len));
	check_call(!getpeername(fd, (struct sockaddr *)&remote, &len));
	check_call(!setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout,
			       sizeof(timeout)));
	set_option(fd, SOL_TCP, TCP_NODELAY, 1);

	set_option(fd, SOL_TCP, TCP_REPAIR, TCP_REPAIR_ON);
	anchor->tx_seq = queue_seq(fd, TCP_SEND_QUEUE);
	anchor->rx_seq = queue_seq(fd, TCP_RECV_QUEUE);
	set_option(fd, SOL_TCP, TCP_REPAIR, TCP_REPAIR_OFF_NO_WP);
	anchor->name.seq = anchor->tx_seq;
	anchor->name.port = ntohs(local.sin_port);
	anchor->name.peer_port = ntohs(remote.sin_port);
	anchor->their_name = (struct name){
		anchor->rx_seq, anchor->name.peer_port, anchor->name.port,
	};
}

void anchor_write(struct anchor *anchor, const uint8_t *bytes, size_t len,
		  int flags)
{
	check_call(send(anchor->fd, bytes, len, flags | MSG_NOSIGNAL) ==
		   (ssize_t)len);
	anchor->tx_seq += len;
}

void anchor_read(struct anchor *anchor, uint8_t *bytes, size_t len)
{
	check_equal(recv(anchor->fd, bytes, len, MSG_WAITALL), len);
	anchor->rx_seq += len;
}

/* Sends a bare ACK, as leaving repair mode does, if it is still connected. */
void anchor_nudge(const struct anchor *anchor)
{
	int on = TCP_REPAIR_ON;

	if (!setsockopt(anchor->fd, SOL_TCP, TCP_REPAIR, &on, sizeof(on)))
		set_option(anchor->fd, SOL_TCP, TCP_REPAIR, TCP_REPAIR_OFF);
}

/* TCP brings no further byte, but @error, or with 0 the end of file. */
void anchor_expect_end(struct anchor *anchor, int error)
{
	uint8_t byte;
	ssize_t got = recv(anchor->fd, &byte, 1, 0);

	require(got <= 0, "TCP brought the stray byte %#x", byte);
	check_equal(got ? errno : 0, error);
}

/* The other end has sent its FIN. It acknowledges ours, and does not reset. */
void anchor_finish(struct anchor *anchor)
{
	socklen_t len = sizeof(struct tcp_info);
	struct tcp_info info;

	check_call(!shutdown(anchor->fd, SHUT_WR));
	for (int us = 0; ; us += POLL_US) {
		check_call(!getsockopt(anchor->fd, SOL_TCP, TCP_INFO, &info,
				       &len));
		if (info.tcpi_state == TCP_CLOSE)
			break;
		require(us < MAX_WAIT_MS * 1000, "FIN was not acknowledged");
		usleep(POLL_US);
	}
	check_equal(socket_error(anchor->fd), 0);
}

void anchor_reset(struct anchor *anchor)
{
	struct linger linger = { .l_onoff = 1 };

	if (anchor->fd >= 0)
		check_call(!setsockopt(anchor->fd, SOL_SOCKET, SO_LINGER,
				       &linger, sizeof(linger)));
	close_socket(&anchor->fd);
}
