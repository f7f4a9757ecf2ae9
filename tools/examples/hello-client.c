// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Greets hello-server over SDP, and prints the answer and the path it took. */
#include <err.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common.h"

int main(int argc, char **argv)
{
	struct addrinfo *server;
	int fd;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: hello-client HOST PORT");

	server = resolve(argv[1], argv[2]);
	fd = sdp_socket(server->ai_family);
	if (connect(fd, server->ai_addr, server->ai_addrlen))
		err(EXIT_FAILURE, "connect to %s port %s", argv[1], argv[2]);
	freeaddrinfo(server);

	send_text(fd, "Hello, server!\n");
	print_received(fd);
	print_path(fd);
	close(fd);
	return EXIT_SUCCESS;
}
