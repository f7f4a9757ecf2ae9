// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the examples share. Only sdp_socket() and print_path() know of SDP. */
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/sdp.h>

#include "common.h"

static struct addrinfo *resolve(const char *host, const char *port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *ai;
	int error = getaddrinfo(host, port, &hints, &ai);

	if (error)
		errx(EXIT_FAILURE, "%s port %s: %s", host, port,
		     gai_strerror(error));
	return ai;
}

/* The family given to socket() is all that differs from TCP. */
static int sdp_socket(int family)
{
	int fd = socket(family == AF_INET6 ? AF_INET6_SDP : AF_INET_SDP,
			SOCK_STREAM, 0);

	if (fd < 0 && errno == EAFNOSUPPORT)
		errx(EXIT_FAILURE, "no SDP here; try \"modprobe ib_sdp\"");
	if (fd < 0)
		err(EXIT_FAILURE, "socket");
	return fd;
}

int connect_to(const char *host, const char *port)
{
	struct addrinfo *server = resolve(host, port);
	int fd = sdp_socket(server->ai_family);

	if (connect(fd, server->ai_addr, server->ai_addrlen))
		err(EXIT_FAILURE, "connect to %s port %s", host, port);
	freeaddrinfo(server);
	return fd;
}

int accept_one(const char *address, const char *port)
{
	struct addrinfo *local = resolve(address, port);
	int listener = sdp_socket(local->ai_family), fd;
	const int on = 1;

	if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(listener, local->ai_addr, local->ai_addrlen) ||
	    listen(listener, 1))
		err(EXIT_FAILURE, "listen on %s port %s", address, port);
	freeaddrinfo(local);

	warnx("waiting for a client");
	fd = accept(listener, NULL, NULL);
	if (fd < 0)
		err(EXIT_FAILURE, "accept");
	close(listener);
	return fd;
}

void send_all(int fd, const char *data, size_t len)
{
	while (len) {
		ssize_t sent = send(fd, data, len, MSG_NOSIGNAL);

		if (sent < 0)
			err(EXIT_FAILURE, "send");
		data += sent;
		len -= sent;
	}
}

/* Sends the text, then the end of the stream. */
void send_last(int fd, const char *text)
{
	send_all(fd, text, strlen(text));
	if (shutdown(fd, SHUT_WR))
		err(EXIT_FAILURE, "shutdown");
}

/* Prints what arrives, up to the end of the stream. */
void print_received(int fd)
{
	char buf[256];
	ssize_t len;

	while ((len = recv(fd, buf, sizeof(buf), 0)) > 0)
		printf("%.*s", (int)len, buf);
	if (len < 0)
		err(EXIT_FAILURE, "recv");
}

/* The period is a prime, so that no two blocks are alike. */
static char pattern(size_t offset)
{
	return (char)(offset % 251);
}

void fill_pattern(char *data, size_t len, size_t offset)
{
	for (size_t i = 0; i < len; i++)
		data[i] = pattern(offset + i);
}

void check_pattern(const char *data, size_t len, size_t offset)
{
	for (size_t i = 0; i < len; i++)
		if (data[i] != pattern(offset + i))
			errx(EXIT_FAILURE, "byte %zu is wrong", offset + i);
}

static const char *transport_name(enum sdp_transport transport)
{
	switch (transport) {
	case SDP_TRANSPORT_TCP:
		return "TCP";
	case SDP_TRANSPORT_IB:
		return "InfiniBand";
	case SDP_TRANSPORT_ROCE:
		return "RoCE";
	case SDP_TRANSPORT_IWARP:
		return "iWARP";
	default:
		return "none";
	}
}

/* A peer with the policy "both" may send its first bytes by TCP. */
static void print_bytes(const char *verb, unsigned long long bcopy,
			unsigned long long read, unsigned long long write,
			unsigned long long tcp)
{
	printf("bytes %s: BCopy %llu, Read ZCopy %llu, Write ZCopy %llu",
	       verb, bcopy, read, write);
	if (tcp)
		printf(", TCP %llu", tcp);
	putchar('\n');
}

void print_path(int fd)
{
	struct sdp_info info = { 0 };
	socklen_t len = sizeof(info);

	if (getsockopt(fd, SOL_SDP, SDP_INFO, &info, &len))
		err(EXIT_FAILURE, "SDP_INFO");

	printf("path: %s, device %s, port %u\n",
	       transport_name(info.transport), info.device, info.port);
	print_bytes("sent", info.bcopy_tx_bytes, info.zcopy_read_tx_bytes,
		    info.zcopy_write_tx_bytes, info.tcp_tx_bytes);
	print_bytes("received", info.bcopy_rx_bytes, info.zcopy_read_rx_bytes,
		    info.zcopy_write_rx_bytes, info.tcp_rx_bytes);
}
