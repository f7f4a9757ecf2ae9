// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Write ZCopy. A recv() that blocks offers its buffer, and the sender writes
 * straight into it. It is used only on request, as it trusts the sender: one
 * that claims more than it wrote passes the buffer's old content off as data.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include <linux/sdp.h>

#include "common.h"

static char block[BLOCK_SIZE];

static size_t receive(int fd)
{
	const int mode = SDP_ZCOPY_WRITE;
	size_t total = 0;
	ssize_t len;

	/* Without this, every block is fetched by Read. */
	if (setsockopt(fd, SOL_SDP, SDP_ZCOPY_MODE, &mode, sizeof(mode)))
		err(EXIT_FAILURE, "SDP_ZCOPY_MODE");

	while ((len = recv(fd, block, BLOCK_SIZE, MSG_WAITALL)) > 0) {
		check_pattern(block, len, total);
		total += len;
	}
	if (len < 0)
		err(EXIT_FAILURE, "recv");
	return total;
}

int main(int argc, char **argv)
{
	int fd;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: write-zcopy-server ADDRESS PORT");

	fd = accept_one(argv[1], argv[2]);
	printf("%zu bytes, all correct\n", receive(fd));
	print_path(fd);
	return EXIT_SUCCESS;
}
