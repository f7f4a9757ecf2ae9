// SPDX-License-Identifier: GPL-2.0
/*
 * Getting a link for a socket: asking the pool, and answering the peer.
 *
 * The pool's calls come under its own locks, for a socket in any state. So they
 * take sdp_sock.state_lock alone, and never lock the anchor.
 */

#include <net/inet_ecn.h>

#include "sock.h"

/* After `later`, for as long as TCP would resend its SYN if it is strict. */
#define SDP_RETRY_FIRST		(HZ / 100)
#define SDP_RETRY_DOUBLINGS	6
#define SDP_RETRY_TIMEOUT	(127 * HZ)

/* Before a lenient end asks again, for want of resources or another cause. */
#define SDP_PAUSE_SHORT		HZ
#define SDP_PAUSE_LONG		(10 * HZ)

#define SDP_DIAL_BACK_GAP	(HZ / 10)

/* An honest peer misses once at most, with a connection that has been before. */
#define SDP_MISSES_MAX		4

static enum sdp_fallback sdp_reason_for_refusal(const struct sdp_sock *ssk,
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
	case SDP_REFUSAL_LATER:
	case SDP_REFUSAL_SUPERSEDED:
	case SDP_REFUSAL_CLOSED:
	case SDP_REFUSAL_IDLE:
		return SDP_FALLBACK_IDLE;
	default:
		return SDP_FALLBACK_HANDSHAKE;
	}
}

static enum sdp_fallback sdp_reason_for_error(const struct sdp_sock *ssk,
					      int error)
{
	switch (error) {
	case -ECONNREFUSED:
		return sdp_reason_for_refusal(ssk, SDP_REFUSAL_PLAIN);
	case -ETIMEDOUT:
		return SDP_FALLBACK_TIMEOUT;
	case -EHOSTDOWN:
		return SDP_FALLBACK_CACHED;
	case -EPROTO:
	case -ECONNRESET:
	case -ECONNABORTED:
		return SDP_FALLBACK_HANDSHAKE;
	case -EAGAIN:
	case -ENOMEM:
	case -ENOBUFS:
	case -EADDRINUSE:
		return SDP_FALLBACK_NO_RESOURCES;
	case -EPROTOTYPE:
		return SDP_FALLBACK_IWARP;
	case -EXDEV:
		return SDP_FALLBACK_NAMESPACE;
	default:
		return sdp_device_present() ? SDP_FALLBACK_NO_ROUTE :
					      SDP_FALLBACK_NO_DEVICE;
	}
}

/* The error of a strict end that has given up, by @error if not refused. */
static int sdp_attach_errno(enum sdp_refusal why, int error)
{
	if (why == SDP_REFUSAL_LATER || why == SDP_REFUSAL_SUPERSEDED)
		return -ETIMEDOUT;

	switch (error) {
	case 0:
	case -ECONNREFUSED:
	case -ECONNRESET:
	case -ECONNABORTED:
		return -ECONNREFUSED;
	case -EPROTO:
	case -ETIMEDOUT:
	case -EHOSTUNREACH:
		return error;
	case -EAGAIN:
	case -ENOMEM:
	case -ENOBUFS:
	case -EADDRINUSE:
		return -ENOBUFS;
	default:
		return -ENETUNREACH;
	}
}

/* A lenient end stays on TCP, and may ask again if it is still busy later. */
static void sdp_attach_fall_back(struct sdp_sock *ssk, enum sdp_fallback reason)
{
	struct sdp_ask *ask = &ssk->ask;

	sdp_sock_note_fallback(ssk, reason);
	ask->wanted = false;
	ask->hopeless = reason == SDP_FALLBACK_NO_LISTENER ||
			reason == SDP_FALLBACK_TCP_PEER ||
			reason == SDP_FALLBACK_NAT;
	ask->not_before = jiffies;
	if (reason == SDP_FALLBACK_NO_RESOURCES ||
	    reason == SDP_FALLBACK_LINK_LOST)
		ask->not_before += SDP_PAUSE_SHORT;
	else if (reason != SDP_FALLBACK_IDLE)
		ask->not_before += SDP_PAUSE_LONG;
}

/* A strict end is connected, as far as its program can tell. */
static void sdp_attach_open(struct sdp_sock *ssk)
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
	ssk->ask.not_before = jiffies;
	WRITE_ONCE(ssk->fallback, SDP_FALLBACK_NONE);
	spin_unlock_bh(&ssk->state_lock);
	if (opens)
		sdp_attach_open(ssk);
	/* Either TCP's callback sees a strict peer's fence, or we see its FIN. */
	smp_mb();
	if (sock_flag(ssk->sk, SOCK_DONE) || sdp_tcp_unread(ssk->sk))
		sdp_sock_schedule(ssk, 0);
}

static void sdp_attach_detached(void *ctx, enum sdp_refusal why, int error)
{
	unsigned long delay = sdp_switch_delay();
	struct sdp_sock *ssk = ctx;

	if (!sdp_sock_is_strict(ssk) && why != SDP_REFUSAL_CLOSED) {
		spin_lock_bh(&ssk->state_lock);
		sdp_attach_fall_back(ssk, why || !error ?
				     sdp_reason_for_refusal(ssk, why) :
				     SDP_FALLBACK_LINK_LOST);
		ssk->ask.not_before += delay;
		ssk->ask.wanted = delay;
		spin_unlock_bh(&ssk->state_lock);
	}
	if (delay || READ_ONCE(ssk->sk->sk_rcvlowat) > 1)
		sdp_sock_schedule(ssk, 0);
}

static const struct sdp_conn_ops sdp_attach_conn_ops = {
	.needs		= sdp_attach_needs,
	.attached	= sdp_attach_attached,
	.detached	= sdp_attach_detached,
};

/* Return: why @ssk has no open connection, if it has none. */
static enum sdp_refusal sdp_attach_is_open(const struct sdp_sock *ssk)
{
	lockdep_assert_held(&ssk->state_lock);
	if (ssk->named && !ssk->dead)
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
static struct sdp_conn *sdp_attach_conn(struct sdp_sock *ssk, u32 peer_seq,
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

/* Return: true if the next try has been given its time. */
static bool sdp_attach_retry(struct sdp_sock *ssk, enum sdp_refusal why,
			     int error)
{
	int idle_ms = READ_ONCE(sdp_sock_net(ssk)->idle_ms);
	unsigned long limit = SDP_RETRY_TIMEOUT;
	struct sdp_ask *ask = &ssk->ask;

	if (why ? why != SDP_REFUSAL_LATER && why != SDP_REFUSAL_SUPERSEDED :
		  error && error != -EAGAIN)
		return false;
	if (!sdp_sock_is_strict(ssk))
		limit = clamp_t(unsigned long, msecs_to_jiffies(idle_ms), HZ,
				limit);
	if (!ask->tries)
		ask->since = jiffies;
	if (jiffies - ask->since > limit)
		return false;
	ask->not_before = jiffies + (SDP_RETRY_FIRST << ask->tries);
	ask->tries = min(ask->tries + 1, SDP_RETRY_DOUBLINGS);
	return true;
}

/*
 * A try has failed: it was refused for @why, or met @error, or both if the
 * refusal is this end's own. Return: true if a strict end is now connected.
 */
static bool sdp_attach_failed(struct sdp_sock *ssk, enum sdp_refusal why,
			      int error)
{
	enum sdp_fallback reason = why ? sdp_reason_for_refusal(ssk, why) :
					 sdp_reason_for_error(ssk, error);
	bool opens = ssk->awaits_link && why == SDP_REFUSAL_CLOSED;

	lockdep_assert_held(&ssk->state_lock);
	if (sdp_attach_retry(ssk, why, error))
		return false;
	ssk->ask.tries = 0;

	if (!sdp_sock_is_strict(ssk)) {
		/* A peer that has closed looks like one that is not SDP. */
		if ((why == SDP_REFUSAL_PLAIN || why == SDP_REFUSAL_UNKNOWN) &&
		    (READ_ONCE(ssk->sk->sk_shutdown) & RCV_SHUTDOWN))
			reason = SDP_FALLBACK_IDLE;
		sdp_attach_fall_back(ssk, reason);
		ssk->ask.hopeless |= reason == SDP_FALLBACK_IDLE &&
				     why != SDP_REFUSAL_LATER &&
				     why != SDP_REFUSAL_SUPERSEDED;
		return false;
	}
	if (ssk->awaits_link)
		sdp_sock_note_fallback(ssk, reason);
	if (opens)
		sdp_sock_stop_waiting(ssk);
	else if (why != SDP_REFUSAL_CLOSED)
		ssk->ask.error = sdp_attach_errno(why, error);
	return opens;
}

static bool sdp_attach_prepare(void *ctx, struct sdp_attach *attach)
{
	struct sdp_sock *ssk = ctx;

	attach->name = ssk->ask.name;
	return sdp_conn_ask(ssk->ask.conn, attach);
}

static bool sdp_attach_answered(void *ctx, struct sdp_link *link,
				const struct sdp_attach *reply, int error)
{
	struct sdp_sock *ssk = ctx;
	struct sdp_conn *conn = ssk->ask.conn;
	enum sdp_refusal why = reply ? reply->refusal : SDP_REFUSAL_NONE;
	bool taken = false, opens = false;

	if (link && reply->name.seq != READ_ONCE(ssk->peer_seq))
		why = SDP_REFUSAL_UNKNOWN;
	else if (reply)
		taken = sdp_conn_answered(conn, link, reply);

	spin_lock_bh(&ssk->state_lock);
	ssk->ask.conn = NULL;
	/* The peer's own Attach may have succeeded meanwhile. */
	if (!taken && rcu_access_pointer(ssk->conn) == conn &&
	    !READ_ONCE(conn->view.linked))
		opens = sdp_attach_failed(ssk, why, why ? 0 : error);
	spin_unlock_bh(&ssk->state_lock);

	if (opens)
		sdp_attach_open(ssk);
	if (!taken || !READ_ONCE(conn->view.linked) ||
	    rcu_access_pointer(ssk->conn) != conn)
		sdp_sock_schedule(ssk, 0);
	sdp_conn_put(conn);
	sdp_sock_put(ssk);
	return taken;
}

static const struct sdp_ask_ops sdp_attach_ask_ops = {
	.prepare	= sdp_attach_prepare,
	.answered	= sdp_attach_answered,
};

static u8 sdp_attach_tos(const struct sock *sk, const struct sdp_ends *ends)
{
	u8 tos = sdp_addr_is_v4(&ends->peer) ? READ_ONCE(inet_sk(sk)->tos) :
					       inet6_sk(sk)->tclass;

	return tos & ~INET_ECN_MASK;
}

/* A server whose accept queue was full has dropped the handshake's ACK. */
static void sdp_attach_nudge(struct sock *sk)
{
	lock_sock(sk);
	inet_csk_schedule_ack(sk);
	release_sock(sk);
	tcp_sock_set_quickack(sk, 1);
}

static void sdp_attach_ask(struct sdp_sock *ssk)
{
	struct sdp_wish wish = { .strict = sdp_sock_is_strict(ssk) };
	enum sdp_refusal why = SDP_REFUSAL_NONE;
	struct sdp_conn *conn = NULL;
	int err;

	wish.name = sdp_sock_name(ssk);
	sdp_sock_ends(ssk->sk, &wish.ends);
	err = sdp_service_find(&wish.ends);
	if (!err)
		why = sdp_eligible(ssk, &wish.ends, &wish.mtu);
	if (!err && !why && READ_ONCE(ssk->urgent))
		why = SDP_REFUSAL_OPTION;
	if (!err && !why)
		conn = sdp_attach_conn(ssk, ssk->peer_seq, &why);
	if (why)
		err = why == SDP_REFUSAL_RESOURCES ? -ENOBUFS : -ENETUNREACH;

	spin_lock_bh(&ssk->state_lock);
	ssk->ask.conn = conn;
	ssk->ask.name = wish.name;
	if (!conn)
		sdp_attach_failed(ssk, why, err);
	spin_unlock_bh(&ssk->state_lock);
	if (!conn) {
		sdp_sock_schedule(ssk, 0);
		return;
	}

	kref_get(&ssk->ref);
	wish.memcg = conn->memcg;
	wish.tos = sdp_attach_tos(ssk->sk, &wish.ends);
	err = sdp_pool_ask(&wish, &sdp_attach_ask_ops, ssk);
	if (err)
		sdp_attach_answered(ssk, NULL, NULL, err);
}

static bool sdp_attach_is_due(const struct sdp_sock *ssk,
			      const struct sdp_conn *conn)
{
	const struct sdp_ask *ask = &ssk->ask;

	if (!ssk->named || ask->conn || ask->error ||
	    READ_ONCE(ssk->sk->sk_state) == TCP_CLOSE ||
	    (conn && READ_ONCE(conn->view.linked)))
		return false;
	if (!sdp_sock_is_strict(ssk))
		return ask->wanted && ssk->shutdown != SHUTDOWN_MASK;
	return ssk->awaits_link ||
	       (conn && (sdp_conn_needs(conn) & SDP_NEED_LINK));
}

static void sdp_attach_check(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	struct sdp_ends ends;
	u32 mtu;

	sdp_sock_ends(ssk->sk, &ends);
	ends.ifindex = READ_ONCE(conn->ifindex);
	sdp_conn_checked(conn, sdp_eligible(ssk, &ends, &mtu));
}

/*
 * Ask for a link if it is time to, or check that @conn may keep its own.
 * Return: when to do it again in any case, or 0.
 */
unsigned long sdp_attach_step(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	bool due, again;
	long wait;

	lockdep_assert_held(&ssk->lock);
	if (conn && (sdp_conn_needs(conn) & SDP_NEED_CHECK))
		sdp_attach_check(ssk, conn);

	spin_lock_bh(&ssk->state_lock);
	due = sdp_attach_is_due(ssk, conn);
	wait = ssk->ask.not_before - jiffies;
	again = ssk->ask.tries && ssk->awaits_link && ssk->client;
	spin_unlock_bh(&ssk->state_lock);
	if (!due)
		return 0;
	if (wait > 0)
		return wait;
	if (again)
		sdp_attach_nudge(ssk->sk);
	sdp_attach_ask(ssk);
	return 0;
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
		spin_lock_bh(&ssk->state_lock);
		if (ssk->fallback || ssk->awaits_link)
			sdp_sock_note_fallback(ssk,
					       sdp_reason_for_refusal(ssk, why));
		spin_unlock_bh(&ssk->state_lock);
	}
	return why;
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
	if (!why)
		wish->memcg = sdp_sock_memcg(ssk);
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
	/* Before accept(), only a strict end is worth a link. */
	if (!why && !READ_ONCE(ssk->sock) && !theirs->strict &&
	    !sdp_sock_is_strict(ssk))
		why = SDP_REFUSAL_LATER;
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
