/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* IP addresses in one form: IPv6, with IPv4 as v4-mapped. */
#ifndef LIBSDP_ADDRESS_H
#define LIBSDP_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

#define ADDRESS_BITS		128
#define ADDRESS_IPV4_BITS	32

struct endpoint {
	struct in6_addr address;
	unsigned int port;
};

struct address_text {
	char text[INET6_ADDRSTRLEN];
};

struct in6_addr address_from_ipv4(struct in_addr ipv4);
bool address_is_ipv4(const struct in6_addr *address);
bool address_is_wildcard(const struct in6_addr *address);
bool address_in_subnet(const struct in6_addr *address,
		       const struct in6_addr *subnet, unsigned int prefix);
struct address_text address_format(const struct in6_addr *address);

bool endpoint_from_sockaddr(struct endpoint *endpoint,
			    const struct sockaddr *sa, socklen_t len);

#endif /* LIBSDP_ADDRESS_H */
