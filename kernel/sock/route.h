/* SPDX-License-Identifier: GPL-2.0 */
/* What the IP stack knows: this host's addresses, and which leads where. */
#ifndef _SDP_SOCK_ROUTE_H
#define _SDP_SOCK_ROUTE_H

#include "core/addr.h"

struct sdp_local {
	union sdp_addr addr;
	int ifindex;
};

struct sdp_locals {
	unsigned int count;
	unsigned int candidates;	/* only these first may have RDMA */
	bool tentative;			/* more will be usable shortly */
	struct sdp_local entries[];
};

struct sdp_locals *sdp_locals_get(struct net *net);
struct sdp_locals *sdp_locals_probe(struct net *net);
int sdp_route(struct sock *sk, union sdp_addr *local, union sdp_addr *peer);

#endif /* _SDP_SOCK_ROUTE_H */
