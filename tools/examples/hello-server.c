// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Answers one hello-client over SDP, and prints the path that was taken. */
#include <err.h>
#include <stdlib.h>

#include "common.h"

int main(int argc, char **argv)
{
	int fd;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: hello-server ADDRESS PORT");

	fd = accept_one(argv[1], argv[2]);
	print_received(fd);
	print_path(fd);
	send_last(fd, "Hello, client!\n");
	return EXIT_SUCCESS;
}
