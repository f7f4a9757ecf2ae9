// SPDX-License-Identifier: GPL-2.0
/*
 * A socket's connection gaining and losing links, and the answer to a peer that
 * offers one.
 *
 * The pool's calls come under its own locks, for a socket in any state. So they
 * take sdp_sock.state_lock alone, and never lock the anchor.
 */

#include "sock.h"

/* Before a lenient end asks again, for want of resources or another cause. */
#define SDP_PAUSE_SHORT		HZ
#define SDP_PAUSE_LONG		(10 * HZ)

/* A link that has lasted this long is no sign of a path that keeps failing. */
#define SDP_LINK_STEADY		(60 * HZ)
#define SDP_LOSSES_MAX		4

#define SDP_DIAL_BACK_GAP	(HZ / 10)

/* An honest peer misses only for an earlier connection on the same ports. */
#define SDP_MISSES_MAX		4

enum sdp_fallback sdp_reason_for_refusal(const struct sdp_sock *ssk,
					 enum sdp_refusal why)
{
	switch (why) {
	case SDP_REFUSAL_RESOURCES:
		return SDP_FALLBACK_NO_RESOURCES;
	case SDP_REFUSAL_PLAIN:
		return ssk->client ? SDP_FALLBACK_NO_LISTENER :
				     SDP_FALLBACK_TCP_PEER;
	case SDP_REFUSAL_DENIED:
		return SDP_FALLBACK_DENIED;
	case SDP_REFUSAL_UNKNOWN:
		return SDP_FALLBACK_NAT;
	case SDP_REFUSAL_ROUTE:
		return SDP_FALLBACK_NO_ROUTE;
	case SDP_REFUSAL_IPSEC:
		return SDP_FALLBACK_IPSEC;
	case SDP_REFUSAL_OPTION:
		return READ_ONCE(ssk->urgent) ? SDP_FALLBACK_URGENT :
						SDP_FALLBACK_OPTION;
	case SDP_REFUSAL_BLOCKED:
		return SDP_FALLBACK_BLOCKED;
	case SDP_REFUSAL_LATER:
	case SDP_REFUSAL_SUPERSEDED:
	case SDP_REFUSAL_CLOSED:
	case SDP_REFUSAL_IDLE:
		return SDP_FALLBACK_IDLE;
	default:
		return SDP_FALLBACK_HANDSHAKE;
	}
}

/* A lenient end stays on TCP, and may ask again if it is still busy later. */
void sdp_attach_fall_back(struct sdp_sock *ssk, enum sdp_fallback reason)
{
	struct sdp_ask *ask = &ssk->ask;

	sdp_sock_note_fallback(ssk, reason);
	ask->wanted = false;
	ask->hopeless = reason == SDP_FALLBACK_NO_LISTENER ||
			reason == SDP_FALLBACK_TCP_PEER ||
			reason == SDP_FALLBACK_NAT;
	ask->not_before = jiffies;
	if (reason == SDP_FALLBACK_NO_RESOURCES ||
	    reason == SDP_FALLBACK_CACHED || reason == SDP_FALLBACK_BLOCKED)
		ask->not_before += SDP_PAUSE_SHORT;
	else if (reason != SDP_FALLBACK_IDLE)
		ask->not_before += SDP_PAUSE_LONG;
}

/* A strict end is connected, as far as its program can tell. */
void sdp_attach_open(struct sdp_sock *ssk)
{
	struct sock *sk = ssk->sk;

	if (!ssk->client) {
		sdp_backlog_ready(ssk);
		return;
	}
	sk->sk_state_change(sk);
	sk_wake_async(sk, SOCK_WAKE_IO, POLL_OUT);
}

static void sdp_attach_needs(void *ctx)
{
	sdp_sock_schedule(ctx, 0);
}

static void sdp_attach_attached(void *ctx)
{
	struct sdp_sock *ssk = ctx;
	bool opens;

	spin_lock_bh(&ssk->state_lock);
	/* Without a name, it is already being disconnected. */
	opens = ssk->awaits_link && ssk->named;
	if (opens)
		sdp_sock_stop_waiting(ssk);
	ssk->had_link |= ssk->named;
	ssk->ask.wanted = false;
	ssk->ask.error = 0;
	ssk->ask.tries = 0;
	ssk->ask.broken = 0;
	ssk->ask.not_before = jiffies;
	ssk->ask.attached_at = jiffies;
	WRITE_ONCE(ssk->fallback, SDP_FALLBACK_NONE);
	spin_unlock_bh(&ssk->state_lock);
	if (opens)
		sdp_attach_open(ssk);
	/* TCP's callback sees a strict peer's fence, or we see its end. */
	smp_mb();
	if (sock_flag(ssk->sk, SOCK_DONE) || sdp_tcp_unread(ssk->sk) ||
	    READ_ONCE(ssk->sk->sk_state) == TCP_CLOSE)
		sdp_sock_schedule(ssk, 0);
}

/*
 * Each loss can stall the stream, so a lenient end waits 1, 4, 16 and then 64
 * seconds for its next link. A strict one has nothing to gain by waiting.
 */
static void sdp_attach_back_off(struct sdp_sock *ssk)
{
	int most_ms = READ_ONCE(sdp_sock_net(ssk)->fallback_cache_ms);
	struct sdp_ask *ask = &ssk->ask;
	unsigned long pause;

	if (jiffies - ask->attached_at > SDP_LINK_STEADY)
		ask->losses = 0;
	pause = SDP_PAUSE_SHORT << (2 * ask->losses);
	if (sdp_sock_is_strict(ssk))
		pause /= 128;
	ask->losses = min(ask->losses + 1, SDP_LOSSES_MAX - 1);

	sdp_attach_fall_back(ssk, SDP_FALLBACK_LINK_LOST);
	ask->not_before = jiffies + min(pause, msecs_to_jiffies(most_ms));
}

static void sdp_attach_detached(void *ctx, enum sdp_refusal why,
				enum sdp_loss loss)
{
	unsigned long delay = sdp_switch_delay();
	struct sdp_sock *ssk = ctx;
	bool lenient = !sdp_sock_is_strict(ssk);

	spin_lock_bh(&ssk->state_lock);
	if (loss)
		sdp_attach_back_off(ssk);
	else if (lenient ? why != SDP_REFUSAL_CLOSED :
			   why == SDP_REFUSAL_BLOCKED)
		sdp_attach_fall_back(ssk, sdp_reason_for_refusal(ssk, why));
	if (lenient && why != SDP_REFUSAL_CLOSED) {
		ssk->ask.not_before += delay;
		ssk->ask.wanted = delay;
	}
	spin_unlock_bh(&ssk->state_lock);
	if (delay)
		sdp_sock_schedule(ssk, 0);
}

static void sdp_attach_probed(void *ctx)
{
	const struct sdp_sock *ssk = ctx;

	sdp_tcp_nudge(ssk->sk);
}

static const struct sdp_conn_ops sdp_attach_conn_ops = {
	.needs		= sdp_attach_needs,
	.attached	= sdp_attach_attached,
	.detached	= sdp_attach_detached,
	.probed		= sdp_attach_probed,
};

/* Return: why @ssk has no open connection, if it has none. */
static enum sdp_refusal sdp_attach_is_open(const struct sdp_sock *ssk)
{
	lockdep_assert_held(&ssk->state_lock);
	if (ssk->named && !ssk->dead && ssk->policy != SDP_POLICY_TCP)
		return SDP_REFUSAL_NONE;
	return !ssk->dead && READ_ONCE(ssk->sk->sk_state) == TCP_SYN_SENT ?
	       SDP_REFUSAL_LATER : SDP_REFUSAL_PLAIN;
}

/*
 * Does @seq show that a link leads to the other end of the anchor? On a host
 * without RDMA any user can play the service, and he must not get to guess.
 */
static bool sdp_attach_is_peer(struct sdp_sock *ssk, u32 seq)
{
	lockdep_assert_held(&ssk->state_lock);
	if (ssk->ask.misses >= SDP_MISSES_MAX)
		return false;
	ssk->ask.misses += seq != ssk->peer_seq;
	return seq == ssk->peer_seq;
}

/*
 * Return: a reference to the connection of @ssk whose peer began at @peer_seq,
 * which is made now if need be; or NULL, with the reason in @why.
 */
struct sdp_conn *sdp_attach_conn(struct sdp_sock *ssk, u32 peer_seq,
				 enum sdp_refusal *why)
{
	struct sdp_conn *conn, *spare = NULL;

	if (!rcu_access_pointer(ssk->conn)) {
		struct mem_cgroup *memcg = sdp_sock_memcg(ssk);

		spare = sdp_conn_create(ssk->sk, memcg, ssk->client,
					sdp_sock_is_strict(ssk));
		mem_cgroup_put(memcg);
	}

	spin_lock_bh(&ssk->state_lock);
	*why = sdp_attach_is_open(ssk);
	if (!*why && !sdp_attach_is_peer(ssk, peer_seq))
		*why = SDP_REFUSAL_UNKNOWN;
	conn = rcu_dereference_protected(ssk->conn,
					 lockdep_is_held(&ssk->state_lock));
	if (!*why && !conn && spare) {
		swap(conn, spare);
		sdp_conn_bind(conn, &sdp_attach_conn_ops, ssk, ssk->seq,
			      ssk->shutdown);
		rcu_assign_pointer(ssk->conn, conn);
	}
	if (!*why && !conn)
		*why = SDP_REFUSAL_RESOURCES;
	if (!*why)
		sdp_conn_get(conn);
	spin_unlock_bh(&ssk->state_lock);

	if (spare)
		sdp_conn_put(spare);
	return *why ? NULL : conn;
}

/* Whatever else the peer is told, a name that has closed may still be read. */
static enum sdp_refusal sdp_attach_refusal(const struct sdp_ends *ends,
					   const struct sdp_name *name,
					   enum sdp_refusal why)
{
	return why && sdp_closed_has(ends, name) ? SDP_REFUSAL_CLOSED : why;
}

/* Return: why @ssk may not have a link that the peer is offering. */
static enum sdp_refusal sdp_attach_judge(struct sdp_sock *ssk,
					 const struct sdp_ends *ends, u32 *mtu)
{
	enum sdp_refusal why;

	spin_lock_bh(&ssk->state_lock);
	why = sdp_attach_is_open(ssk);
	spin_unlock_bh(&ssk->state_lock);
	if (why)
		return why;

	why = sdp_eligible(ssk, ends, mtu);
	/* This end's program may want to know too. */
	if (why && why != SDP_REFUSAL_PLAIN && why != SDP_REFUSAL_LATER) {
		enum sdp_fallback reason = sdp_reason_for_refusal(ssk, why);

		spin_lock_bh(&ssk->state_lock);
		if (ssk->fallback || ssk->awaits_link)
			sdp_sock_note_fallback(ssk, reason);
		spin_unlock_bh(&ssk->state_lock);
	}
	return why;
}

/* Return: why a link that neither end needs is not worth its memory now. */
static enum sdp_refusal sdp_attach_weigh(const struct sdp_sock *ssk)
{
	if (!READ_ONCE(ssk->sock) || sdp_sock_is_stalled(ssk))
		return SDP_REFUSAL_LATER;
	return sdp_sock_is_cramped(ssk) ? SDP_REFUSAL_RESOURCES :
					  SDP_REFUSAL_NONE;
}

/* The peer has dialled for @ssk, which is eligible. */
static void sdp_attach_dialled(struct sdp_sock *ssk, struct sdp_wish *wish)
{
	struct sdp_ask *ask = &ssk->ask;

	spin_lock_bh(&ssk->state_lock);
	wish->may_dial_back = jiffies - ask->dialled_at >= SDP_DIAL_BACK_GAP;
	if (wish->may_dial_back)
		ask->dialled_at = jiffies;
	/* The client is making a link, and one is enough. */
	if (!ssk->client && ssk->awaits_link)
		ask->not_before = jiffies + SDP_PAUSE_SHORT;
	spin_unlock_bh(&ssk->state_lock);
}

/* Anybody can dial, so the answer must not tell if the number was right. */
static enum sdp_refusal sdp_attach_admit(struct sdp_wish *wish, bool back)
{
	struct sdp_sock *ssk;
	enum sdp_refusal why;

	ssk = sdp_tcp_find(&wish->ends, &wish->name, &why);
	if (ssk)
		why = sdp_attach_judge(ssk, &wish->ends, &wish->mtu);
	/* A Dial does not say so, but a peer that sends by TCP is lenient. */
	if (!why && !back && !sdp_sock_is_strict(ssk) &&
	    (sdp_tcp_inq(ssk->sk) || atomic64_read(&ssk->tcp_rx_bytes)))
		why = sdp_attach_weigh(ssk);
	if (!why) {
		wish->memcg = sdp_sock_memcg(ssk);
		sdp_sock_place(ssk, wish);
	}
	if (!why && !back)
		sdp_attach_dialled(ssk, wish);
	if (ssk)
		sdp_sock_put(ssk);
	return sdp_attach_refusal(&wish->ends, &wish->name, why);
}

static void sdp_attach_offered(struct sdp_link *link,
			       const struct sdp_attach *theirs,
			       struct sdp_attach *reply)
{
	struct sdp_name name = sdp_name_reverse(&theirs->name);
	struct sdp_conn *conn = NULL;
	struct sdp_sock *ssk;
	enum sdp_refusal why;
	u32 mtu;

	ssk = sdp_tcp_find(&link->ends, &name, &why);
	if (ssk)
		why = sdp_attach_judge(ssk, &link->ends, &mtu);
	if (!why && !theirs->strict && !sdp_sock_is_strict(ssk))
		why = sdp_attach_weigh(ssk);
	/* Its sender cannot switch, and only a strict peer needs to. */
	if (!why && READ_ONCE(ssk->urgent) && !theirs->strict)
		why = SDP_REFUSAL_OPTION;
	if (!why)
		conn = sdp_attach_conn(ssk, name.seq, &why);
	if (conn) {
		sdp_conn_offered(conn, link, theirs, reply);
		sdp_conn_put(conn);
	} else {
		reply->refusal = sdp_attach_refusal(&link->ends, &name, why);
	}
	if (ssk)
		sdp_sock_put(ssk);
}

const struct sdp_service_ops sdp_attach_service_ops = {
	.admit	= sdp_attach_admit,
	.attach	= sdp_attach_offered,
};
