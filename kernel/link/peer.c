// SPDX-License-Identifier: GPL-2.0
/*
 * What we know of the host at the other end of a pair of addresses: the tokens
 * that prove a Dial to be its kernel's, and whether it answers.
 *
 * Any user can send a connection request, but only root can listen on a port
 * below 1024. So our token goes nowhere but to the peer's service, and a Dial
 * that brings it back comes from there.
 */

#include <crypto/algapi.h>
#include <linux/hashtable.h>
#include <linux/random.h>

#include "internal.h"

/* How long the tokens outlive the last link. */
#define SDP_PEER_LIFE		(60 * HZ)

/* A host can have any number of addresses, and each would leave an entry. */
#define SDP_PEERS_MAX	SZ_128K

static void sdp_peers_sweep(struct work_struct *work);

static DEFINE_HASHTABLE(sdp_peers, 10);
static unsigned int sdp_peer_count;
static DECLARE_DELAYED_WORK(sdp_peers_work, sdp_peers_sweep);

static void sdp_peers_sweep(struct work_struct *work)
{
	struct hlist_node *next;
	struct sdp_peer *peer;
	bool left = false;
	int i;

	spin_lock(&sdp_pool_lock);
	hash_for_each_safe(sdp_peers, i, next, peer, node) {
		if (peer->users)
			continue;
		if (time_is_after_jiffies(peer->expires)) {
			left = true;
			continue;
		}
		hash_del(&peer->node);
		sdp_peer_count--;
		kfree(peer);
	}
	spin_unlock(&sdp_pool_lock);
	if (left)
		queue_delayed_work(system_dfl_wq, &sdp_peers_work,
				   SDP_PEER_LIFE);
}

/* Return: the peer of @ends with one more user; @spare if there was none. */
static struct sdp_peer *sdp_peer_find(const struct sdp_ends *ends,
				      struct sdp_peer *spare)
{
	struct in6_addr local = sdp_addr_ip6(&ends->local);
	struct in6_addr addr = sdp_addr_ip6(&ends->peer);
	u32 hash = __ipv6_addr_jhash(&addr, net_hash_mix(ends->net));
	struct sdp_peer *peer;

	spin_lock(&sdp_pool_lock);
	hash_for_each_possible(sdp_peers, peer, node, hash)
		if (peer->net_cookie == ends->net->net_cookie &&
		    peer->ifindex == ends->ifindex &&
		    ipv6_addr_equal(&peer->addr, &addr) &&
		    ipv6_addr_equal(&peer->local, &local))
			break;
	if (!peer && spare && sdp_peer_count < SDP_PEERS_MAX) {
		sdp_peer_count++;
		peer = spare;
		peer->net_cookie = ends->net->net_cookie;
		peer->ifindex = ends->ifindex;
		peer->local = local;
		peer->addr = addr;
		hash_add(sdp_peers, &peer->node, hash);
	}
	if (peer)
		peer->users++;
	spin_unlock(&sdp_pool_lock);
	return peer;
}

/* Return: the peer, for sdp_peer_put(); or NULL without room for it. */
struct sdp_peer *sdp_peer_get(const struct sdp_ends *ends)
{
	struct sdp_peer *peer = sdp_peer_find(ends, NULL), *spare;

	if (peer)
		return peer;
	spare = kzalloc(sizeof(*spare), GFP_KERNEL);
	if (!spare)
		return NULL;
	get_random_bytes(&spare->token, sizeof(spare->token));
	INIT_LIST_HEAD(&spare->free);
	spare->answered_at = jiffies;
	spare->silent_until = jiffies;
	spare->slow_epoch = -1;

	peer = sdp_peer_find(ends, spare);
	if (peer != spare)
		kfree(spare);
	return peer;
}

void sdp_peer_put(struct sdp_peer *peer)
{
	spin_lock(&sdp_pool_lock);
	if (!--peer->users) {
		peer->expires = jiffies + SDP_PEER_LIFE;
		if (time_after(peer->silent_until, peer->expires))
			peer->expires = peer->silent_until;
		queue_delayed_work(system_dfl_wq, &sdp_peers_work,
				   SDP_PEER_LIFE);
	}
	spin_unlock(&sdp_pool_lock);
}

/* The host has answered something, or has left a Dial unanswered. */
void sdp_peer_note(struct sdp_peer *peer, struct net *net, bool answered)
{
	const struct sdp_net *sn = sdp_net(net);
	int ms = answered ? 0 : READ_ONCE(sn->fallback_cache_ms);

	spin_lock(&sdp_pool_lock);
	if (answered)
		WRITE_ONCE(peer->answered_at, jiffies);
	peer->silent_until = jiffies + msecs_to_jiffies(ms);
	peer->silent_epoch = atomic_read(&sn->fallback_cache_epoch);
	spin_unlock(&sdp_pool_lock);
}

bool sdp_peer_is_silent(struct sdp_peer *peer, struct net *net)
{
	int epoch = atomic_read(&sdp_net(net)->fallback_cache_epoch);
	bool silent;

	spin_lock(&sdp_pool_lock);
	silent = peer->silent_epoch == epoch &&
		 time_is_after_jiffies(peer->silent_until);
	spin_unlock(&sdp_pool_lock);
	return silent;
}

/**
 * sdp_link_note_slow() - record that a link has kept a call waiting too long
 * @link: the link
 *
 * Context: The user's lock.
 */
void sdp_link_note_slow(const struct sdp_link *link)
{
	const struct sdp_net *sn = sdp_net(link->ends.net);

	WRITE_ONCE(link->peer->slow_at, jiffies);
	WRITE_ONCE(link->peer->slow_epoch,
		   atomic_read(&sn->fallback_cache_epoch));
}

/**
 * sdp_link_is_slow() - ask whether a call had better not wait for a link
 * @link: the link
 *
 * A host that has gone can have thousands of links, yet must cost one wait.
 *
 * Context: The user's lock.
 * Return: true if any to the same peer was slow within fallback_cache_ms.
 */
bool sdp_link_is_slow(const struct sdp_link *link)
{
	const struct sdp_net *sn = sdp_net(link->ends.net);

	return READ_ONCE(link->peer->slow_epoch) ==
	       atomic_read(&sn->fallback_cache_epoch) &&
	       jiffies - READ_ONCE(link->peer->slow_at) <
	       msecs_to_jiffies(READ_ONCE(sn->fallback_cache_ms));
}

/* Return: true if @dial is from the peer's kernel, whose token is then kept. */
bool sdp_peer_verify(struct sdp_peer *peer, const struct sdp_dial *dial)
{
	if (crypto_memneq(&dial->peer_token, &peer->token, sizeof(peer->token)))
		return false;
	spin_lock(&sdp_pool_lock);
	peer->peer_token = dial->token;
	spin_unlock(&sdp_pool_lock);
	return true;
}

/* Every link has gone. */
void sdp_peer_exit(void)
{
	struct hlist_node *next;
	struct sdp_peer *peer;
	int i;

	cancel_delayed_work_sync(&sdp_peers_work);
	hash_for_each_safe(sdp_peers, i, next, peer, node)
		kfree(peer);
}
