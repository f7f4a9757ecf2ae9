// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Read ZCopy, as an event loop gets it. The sender's offer makes the socket
 * readable, and recv() fetches the bytes straight into the buffer.
 */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common.h"

static char block[BLOCK_SIZE];

static size_t receive(int fd)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	size_t total = 0;
	ssize_t len;

	while ((len = recv(fd, block, BLOCK_SIZE, MSG_DONTWAIT))) {
		if (len > 0) {
			check_pattern(block, len, total);
			total += len;
		} else if (errno != EAGAIN || poll(&readable, 1, -1) < 0) {
			err(EXIT_FAILURE, "receive");
		}
	}
	return total;
}

int main(int argc, char **argv)
{
	int fd;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: read-zcopy-server ADDRESS PORT");

	fd = accept_one(argv[1], argv[2]);
	printf("%zu bytes, all correct\n", receive(fd));
	print_path(fd);
	return EXIT_SUCCESS;
}
