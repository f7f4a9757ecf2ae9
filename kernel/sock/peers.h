/* SPDX-License-Identifier: GPL-2.0 */
/* Which hosts have lately answered a connection request, and which have not. */
#ifndef _SDP_SOCK_PEERS_H
#define _SDP_SOCK_PEERS_H

#include "addr.h"

void sdp_peer_note(struct net *net, const union sdp_addr *addr, bool answered);
bool sdp_peer_is_silent(struct net *net, const union sdp_addr *addr);
unsigned long sdp_peer_last_answer(struct net *net, const union sdp_addr *addr,
				   unsigned long since);

#endif /* _SDP_SOCK_PEERS_H */
