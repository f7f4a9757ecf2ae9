/* SPDX-License-Identifier: GPL-2.0 */
/* IP addresses as all layers pass them: IPv4 is never v4-mapped. */
#ifndef _SDP_CORE_ADDR_H
#define _SDP_CORE_ADDR_H

#include <linux/in.h>
#include <net/ipv6.h>

union sdp_addr {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static inline bool sdp_addr_is_v4(const union sdp_addr *addr)
{
	return addr->sa.sa_family == AF_INET;
}

static inline int sdp_addr_len(const union sdp_addr *addr)
{
	return sdp_addr_is_v4(addr) ? sizeof(addr->v4) : sizeof(addr->v6);
}

/* Both families keep the port in the same place. */
static inline __be16 sdp_addr_port(const union sdp_addr *addr)
{
	return addr->v4.sin_port;
}

static inline void sdp_addr_set_port(union sdp_addr *addr, __be16 port)
{
	addr->v4.sin_port = port;
}

static inline void sdp_addr_set_v4(union sdp_addr *addr, __be32 ip, __be16 port)
{
	memset(addr, 0, sizeof(*addr));
	addr->v4.sin_family = AF_INET;
	addr->v4.sin_port = port;
	addr->v4.sin_addr.s_addr = ip;
}

/* @ifindex is kept only where it is the address's scope. */
static inline void sdp_addr_set_v6(union sdp_addr *addr, struct in6_addr ip,
				   __be16 port, int ifindex)
{
	if (ipv6_addr_v4mapped(&ip)) {
		sdp_addr_set_v4(addr, ip.s6_addr32[3], port);
		return;
	}
	memset(addr, 0, sizeof(*addr));
	addr->v6.sin6_family = AF_INET6;
	addr->v6.sin6_port = port;
	addr->v6.sin6_addr = ip;
	addr->v6.sin6_scope_id = ipv6_iface_scope_id(&ip, ifindex);
}

/* The address in 128 bits, v4-mapped if need be. */
static inline struct in6_addr sdp_addr_ip6(const union sdp_addr *addr)
{
	struct in6_addr ip = addr->v6.sin6_addr;

	if (sdp_addr_is_v4(addr))
		ipv6_addr_set_v4mapped(addr->v4.sin_addr.s_addr, &ip);
	return ip;
}

static inline bool sdp_addr_is_any(const union sdp_addr *addr)
{
	return sdp_addr_is_v4(addr) ? !addr->v4.sin_addr.s_addr :
				      ipv6_addr_any(&addr->v6.sin6_addr);
}

static inline bool sdp_addr_is_loopback(const union sdp_addr *addr)
{
	return sdp_addr_is_v4(addr) ?
	       ipv4_is_loopback(addr->v4.sin_addr.s_addr) :
	       ipv6_addr_loopback(&addr->v6.sin6_addr);
}

static inline bool sdp_addr_is_link_local(const union sdp_addr *addr)
{
	return !sdp_addr_is_v4(addr) &&
	       (ipv6_addr_type(&addr->v6.sin6_addr) & IPV6_ADDR_LINKLOCAL);
}

static inline bool sdp_addr_same_ip(const union sdp_addr *a,
				    const union sdp_addr *b)
{
	struct in6_addr ip_a = sdp_addr_ip6(a), ip_b = sdp_addr_ip6(b);

	return ipv6_addr_equal(&ip_a, &ip_b);
}

#endif /* _SDP_CORE_ADDR_H */
