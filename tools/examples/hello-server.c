// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Answers one hello-client over SDP, and prints the path that was taken. */
#include <err.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common.h"

static int listen_on(const char *address, const char *port)
{
	struct addrinfo *local = resolve(address, port);
	int fd = sdp_socket(local->ai_family);
	const int on = 1;

	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(fd, local->ai_addr, local->ai_addrlen) || listen(fd, 1))
		err(EXIT_FAILURE, "listen on %s port %s", address, port);
	freeaddrinfo(local);
	return fd;
}

int main(int argc, char **argv)
{
	int listener, fd;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: hello-server ADDRESS PORT");

	listener = listen_on(argv[1], argv[2]);
	warnx("waiting for a client");
	fd = accept(listener, NULL, NULL);
	if (fd < 0)
		err(EXIT_FAILURE, "accept");
	close(listener);

	print_received(fd);
	print_path(fd);
	send_text(fd, "Hello, client!\n");
	close(fd);
	return EXIT_SUCCESS;
}
