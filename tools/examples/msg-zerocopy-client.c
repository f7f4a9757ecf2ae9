// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * zcopy-client with MSG_ZEROCOPY: send() returns at once, so one block is
 * filled while the other travels. The error queue tells when a block is free.
 */
#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

#include <linux/errqueue.h>

#include "common.h"

static char blocks[2][BLOCK_SIZE];

/* Sends are numbered from 0. Returns how many of them are now complete. */
static size_t await_completion(int fd)
{
	union {
		struct cmsghdr header;
		char room[128];
	} control = { 0 };
	struct msghdr msg = { .msg_control = &control,
			      .msg_controllen = sizeof(control) };
	struct sock_extended_err *notice = (void *)CMSG_DATA(&control.header);
	/* POLLERR is reported unasked. */
	struct pollfd error = { .fd = fd };

	if (poll(&error, 1, -1) < 0 || recvmsg(fd, &msg, MSG_ERRQUEUE) < 0 ||
	    notice->ee_origin != SO_EE_ORIGIN_ZEROCOPY)
		errx(EXIT_FAILURE, "the connection has failed");
	return (size_t)notice->ee_data + 1;
}

static void send_blocks(int fd)
{
	size_t complete = 0;
	const int on = 1;

	if (setsockopt(fd, SOL_SOCKET, SO_ZEROCOPY, &on, sizeof(on)))
		err(EXIT_FAILURE, "SO_ZEROCOPY");

	for (size_t i = 0; i < BLOCKS; i++) {
		char *block = blocks[i % 2];

		while (complete + 2 <= i)
			complete = await_completion(fd);
		fill_pattern(block, BLOCK_SIZE, i * BLOCK_SIZE);
		if (send(fd, block, BLOCK_SIZE, MSG_ZEROCOPY | MSG_NOSIGNAL) !=
		    (ssize_t)BLOCK_SIZE)
			err(EXIT_FAILURE, "send");
	}
	while (complete < BLOCKS)
		complete = await_completion(fd);
}

int main(int argc, char **argv)
{
	int fd;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: msg-zerocopy-client HOST PORT");

	fd = connect_to(argv[1], argv[2]);
	send_blocks(fd);
	send_last(fd, "");
	print_received(fd);
	print_path(fd);
	return EXIT_SUCCESS;
}
