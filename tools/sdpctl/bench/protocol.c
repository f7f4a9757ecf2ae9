// SPDX-License-Identifier: GPL-2.0
/* The messages of a benchmark, and the addresses that they go between. */
#include <netdb.h>
#include <string.h>

#include "protocol.h"

const struct bench_names bench_names[] = {
	[BENCH_BCOPY]	= { "bcopy", "SDP BCopy" },
	[BENCH_ZCOPY]	= { "zcopy", "SDP ZCopy" },
	[BENCH_TCP]	= { "tcp", "TCP" },
	[BENCH_VERBS]	= { "verbs", "Raw verbs" },
};

struct traffic_run bench_plain_run(const char *transport,
				   union traffic_address address)
{
	return (struct traffic_run){
		.transport = traffic_find_transport(transport),
		.address = address,
		.connections = 1,
		.timeout = BENCH_TIMEOUT,
	};
}

struct traffic_run bench_requested_run(const struct bench_request *request,
				       union traffic_address address)
{
	struct traffic_run run =
		bench_plain_run(bench_names[request->transport].name, address);

	run.pattern = request->pattern;
	run.size = request->size;
	run.seconds = request->ms / 1000.0;
	return run;
}

static void swap_words(uint32_t *words, size_t size)
{
	for (size_t i = 0; i < size / sizeof(*words); i++)
		words[i] = htonl(words[i]);
}

int bench_send(int fd, const void *message, size_t size)
{
	struct traffic_run run = { .transport = traffic_find_transport("tcp") };
	/* The greeting is the longest message. */
	uint32_t words[sizeof(struct bench_greeting) / sizeof(uint32_t)];

	memcpy(words, message, size);
	swap_words(words, size);
	return traffic_send(&run, fd, words, size);
}

int bench_receive(int fd, void *message, size_t size)
{
	struct traffic_run run = { .transport = traffic_find_transport("tcp") };
	int error = traffic_receive(&run, fd, message, size);

	if (!error)
		swap_words(message, size);
	return error;
}

/* With port 0, and as IPv4 if that is what a dual-stack socket carries. */
static union traffic_address address_by(typeof(getsockname) *call, int fd)
{
	union traffic_address address = { 0 };
	socklen_t length = sizeof(address);

	call(fd, &address.any, &length);
	if (address.any.sa_family != AF_INET6 ||
	    !IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr))
		return bench_with_port(address, 0);
	return (union traffic_address){
		.v4.sin_family = AF_INET,
		.v4.sin_addr.s_addr = address.v6.sin6_addr.s6_addr32[3],
	};
}

union traffic_address bench_local_address(int fd)
{
	return address_by(getsockname, fd);
}

union traffic_address bench_peer_address(int fd)
{
	return address_by(getpeername, fd);
}

/* IPv6 has its port in the same place. */
union traffic_address bench_with_port(union traffic_address address, int port)
{
	address.v4.sin_port = htons(port);
	return address;
}

struct text bench_address_text(union traffic_address address)
{
	struct text text = { "" };

	getnameinfo(&address.any, sizeof(address), text.s, sizeof(text.s),
		    NULL, 0, NI_NUMERICHOST);
	return text;
}

/* Returns NULL, or why @host has no address. */
const char *bench_resolve(const char *host, union traffic_address *address)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	int error = getaddrinfo(host, NULL, &hints, &found);

	if (error)
		return gai_strerror(error);
	*address = (union traffic_address){ 0 };
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return NULL;
}
