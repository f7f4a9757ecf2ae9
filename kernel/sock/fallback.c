// SPDX-License-Identifier: GPL-2.0
/*
 * Falling back to TCP: counting why, and remembering which hosts have lately
 * answered a connection request and which have not. That table is
 * direct-mapped: a collision costs one more wait, and no memory.
 */

#include <linux/hash.h>

#include "sock.h"
#include "trace.h"

#define SDP_PEER_BITS	10

struct sdp_peer {
	struct in6_addr ip;
	u64 net_cookie;			/* never 0, and never used again */
	u64 at;				/* in jiffies */
	int epoch;
	bool answered;
};

static struct sdp_peer sdp_peers[1 << SDP_PEER_BITS];
static DEFINE_SPINLOCK(sdp_peers_lock);

static struct sdp_peer sdp_peer_key(struct net *net, const union sdp_addr *addr)
{
	return (struct sdp_peer) {
		.ip = sdp_addr_ip6(addr),
		.net_cookie = net->net_cookie,
		.epoch = atomic_read(&sdp_net(net)->fallback_cache_epoch),
	};
}

static struct sdp_peer *sdp_peer_slot(const struct sdp_peer *key)
{
	u32 hash = __ipv6_addr_jhash(&key->ip, key->net_cookie);

	return &sdp_peers[hash_32(hash, SDP_PEER_BITS)];
}

void sdp_peer_note(struct net *net, const union sdp_addr *addr, bool answered)
{
	struct sdp_peer peer = sdp_peer_key(net, addr);

	peer.at = get_jiffies_64();
	peer.answered = answered;
	spin_lock(&sdp_peers_lock);
	*sdp_peer_slot(&peer) = peer;
	spin_unlock(&sdp_peers_lock);
}

static bool sdp_peer_find(struct net *net, const union sdp_addr *addr,
			  struct sdp_peer *peer)
{
	struct sdp_peer key = sdp_peer_key(net, addr);

	spin_lock(&sdp_peers_lock);
	*peer = *sdp_peer_slot(&key);
	spin_unlock(&sdp_peers_lock);
	return peer->net_cookie == key.net_cookie && peer->epoch == key.epoch &&
	       ipv6_addr_equal(&peer->ip, &key.ip);
}

bool sdp_peer_is_silent(struct net *net, const union sdp_addr *addr)
{
	int life_ms = READ_ONCE(sdp_net(net)->fallback_cache_ms);
	struct sdp_peer peer;

	return sdp_peer_find(net, addr, &peer) && !peer.answered &&
	       get_jiffies_64() - peer.at < msecs_to_jiffies(life_ms);
}

/* Return: when the host last answered anybody, but no earlier than @since. */
unsigned long sdp_peer_last_answer(struct net *net, const union sdp_addr *addr,
				   unsigned long since)
{
	struct sdp_peer peer;

	if (sdp_peer_find(net, addr, &peer) && peer.answered &&
	    time_after((unsigned long)peer.at, since))
		return peer.at;
	return since;
}

void sdp_sock_note_fallback(struct sdp_sock *ssk, enum sdp_fallback why)
{
	WRITE_ONCE(ssk->fallback, why);
	sdp_stat_inc(sdp_net(sock_net(ssk->sk)), SDP_STAT_FALLBACK + why);
	trace_sdp_fallback(0, sdp_fallback_name(why), why);
}
