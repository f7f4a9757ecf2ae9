// SPDX-License-Identifier: GPL-2.0
/*
 * Lenient connections that have closed before a strict peer could attach a
 * link. That peer may read what they sent, which it would not take from plain
 * TCP. So their names are kept for as long as it may ask.
 */

#include <linux/hashtable.h>

#include "sock.h"

#define SDP_CLOSED_MAX	16384

struct sdp_closed {
	struct hlist_node hash_node;
	struct list_head node;
	unsigned long expires;
	u64 net_cookie;			/* never used again */
	struct in6_addr local;
	struct in6_addr peer;
	struct sdp_name name;		/* with the peer's sequence number */
};

static DEFINE_SPINLOCK(sdp_closed_lock);
static DEFINE_HASHTABLE(sdp_closed_names, 10);
static LIST_HEAD(sdp_closed_list);	/* oldest first */
static unsigned int sdp_closed_count;

/* Keyed, since the peer chooses the name. */
static u32 sdp_closed_hash(const struct net *net, const struct sdp_name *name)
{
	return jhash_3words(name->seq, name->port, name->peer_port,
			    net_hash_mix(net));
}

/* Forget those that have expired, and all but the newest @keep. */
static void sdp_closed_trim(unsigned int keep)
{
	struct sdp_closed *entry, *next;

	list_for_each_entry_safe(entry, next, &sdp_closed_list, node) {
		if (sdp_closed_count <= keep &&
		    time_is_after_jiffies(entry->expires))
			break;
		hash_del(&entry->hash_node);
		list_del(&entry->node);
		sdp_closed_count--;
		kfree(entry);
	}
}

void sdp_closed_add(const struct sdp_sock *ssk)
{
	int life_ms = READ_ONCE(sdp_sock_net(ssk)->connect_timeout_ms);
	struct sdp_closed *entry = kmalloc(sizeof(*entry), GFP_KERNEL);
	struct sdp_ends ends;

	if (!entry)
		return;
	sdp_sock_ends(ssk->sk, &ends);
	entry->expires = jiffies + msecs_to_jiffies(life_ms);
	entry->net_cookie = ends.net->net_cookie;
	entry->local = sdp_addr_ip6(&ends.local);
	entry->peer = sdp_addr_ip6(&ends.peer);
	entry->name = sdp_sock_name(ssk);
	entry->name.seq = ssk->peer_seq;

	spin_lock(&sdp_closed_lock);
	sdp_closed_trim(SDP_CLOSED_MAX - 1);
	hash_add(sdp_closed_names, &entry->hash_node,
		 sdp_closed_hash(ends.net, &entry->name));
	list_add_tail(&entry->node, &sdp_closed_list);
	sdp_closed_count++;
	spin_unlock(&sdp_closed_lock);
}

bool sdp_closed_has(const struct sdp_ends *ends, const struct sdp_name *name)
{
	struct in6_addr local = sdp_addr_ip6(&ends->local);
	struct in6_addr peer = sdp_addr_ip6(&ends->peer);
	const struct sdp_closed *entry;

	spin_lock(&sdp_closed_lock);
	sdp_closed_trim(SDP_CLOSED_MAX);
	hash_for_each_possible(sdp_closed_names, entry, hash_node,
			       sdp_closed_hash(ends->net, name))
		if (entry->net_cookie == ends->net->net_cookie &&
		    !memcmp(&entry->name, name, sizeof(*name)) &&
		    ipv6_addr_equal(&entry->local, &local) &&
		    ipv6_addr_equal(&entry->peer, &peer))
			break;
	spin_unlock(&sdp_closed_lock);
	return entry;
}

void sdp_closed_exit(void)
{
	sdp_closed_trim(0);
}
