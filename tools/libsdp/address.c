// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* IP addresses in one form: IPv6, with IPv4 as v4-mapped. */
#include <arpa/inet.h>
#include <stddef.h>
#include <string.h>

#include "address.h"

struct in6_addr address_from_ipv4(struct in_addr ipv4)
{
	return (struct in6_addr){
		.s6_addr32 = { 0, 0, htonl(0xffff), ipv4.s_addr },
	};
}

bool address_is_ipv4(const struct in6_addr *address)
{
	return IN6_IS_ADDR_V4MAPPED(address);
}

bool address_is_wildcard(const struct in6_addr *address)
{
	if (address_is_ipv4(address))
		return !address->s6_addr32[3];
	return IN6_IS_ADDR_UNSPECIFIED(address);
}

/* Host bits in @subnet are ignored. An IPv6 subnet holds no IPv4 address. */
bool address_in_subnet(const struct in6_addr *address,
		       const struct in6_addr *subnet, unsigned int prefix)
{
	unsigned int bytes = prefix / 8, bits = prefix % 8;

	if (address_is_ipv4(address) != address_is_ipv4(subnet) ||
	    memcmp(address->s6_addr, subnet->s6_addr, bytes) != 0)
		return false;
	return !bits || address->s6_addr[bytes] >> (8 - bits) ==
			subnet->s6_addr[bytes] >> (8 - bits);
}

struct address_text address_format(const struct in6_addr *address)
{
	struct address_text out;

	if (address_is_ipv4(address))
		inet_ntop(AF_INET, &address->s6_addr32[3], out.text,
			  sizeof(out.text));
	else
		inet_ntop(AF_INET6, address, out.text, sizeof(out.text));
	return out;
}

/* Returns false for anything but a whole IPv4 or IPv6 address. */
bool endpoint_from_sockaddr(struct endpoint *endpoint,
			    const struct sockaddr *sa, socklen_t len)
{
	const struct sockaddr_in6 *sin6 = (const void *)sa;
	const struct sockaddr_in *sin = (const void *)sa;

	if (!sa || len < sizeof(*sin))
		return false;

	if (sa->sa_family == AF_INET) {
		endpoint->address = address_from_ipv4(sin->sin_addr);
		endpoint->port = ntohs(sin->sin_port);
		return true;
	}
	/* The kernel, too, does without the scope. */
	if (sa->sa_family == AF_INET6 &&
	    len >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
		endpoint->address = sin6->sin6_addr;
		endpoint->port = ntohs(sin6->sin6_port);
		return true;
	}
	return false;
}
