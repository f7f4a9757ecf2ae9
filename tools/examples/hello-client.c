// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Greets hello-server over SDP, and prints the answer and the path it took. */
#include <err.h>
#include <stdlib.h>

#include "common.h"

int main(int argc, char **argv)
{
	int fd;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: hello-client HOST PORT");

	fd = connect_to(argv[1], argv[2]);
	send_last(fd, "Hello, server!\n");
	print_received(fd);
	print_path(fd);
	return EXIT_SUCCESS;
}
