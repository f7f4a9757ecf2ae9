// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Feeds read-zcopy-server or write-zcopy-server. ZCopy asks nothing of a sender
 * but large calls: each pins its pages, and returns when the peer has them.
 */
#include <err.h>
#include <stdlib.h>

#include "common.h"

static char block[BLOCK_SIZE];

int main(int argc, char **argv)
{
	int fd;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: zcopy-client HOST PORT");

	fd = connect_to(argv[1], argv[2]);
	for (size_t i = 0; i < BLOCKS; i++) {
		fill_pattern(block, BLOCK_SIZE, i * BLOCK_SIZE);
		send_all(fd, block, BLOCK_SIZE);
	}
	send_last(fd, "");
	print_received(fd);
	print_path(fd);
	return EXIT_SUCCESS;
}
