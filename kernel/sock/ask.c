// SPDX-License-Identifier: GPL-2.0
/*
 * Asking the pool for a link, trying again, and giving up. The socket's work
 * asks, and the answer comes as the pool's calls in attach.c do.
 */

#include <net/inet_ecn.h>

#include "sock.h"

/* After `later`, for as long as TCP would resend its SYN if it is strict. */
#define SDP_RETRY_FIRST		(HZ / 100)
#define SDP_RETRY_DOUBLINGS	6
#define SDP_RETRY_TIMEOUT	(127 * HZ)

/* Up to 5 s between the tries of a strict sender that has lost its link. */
#define SDP_OUTAGE_DOUBLINGS	9

static enum sdp_fallback sdp_reason_for_error(const struct sdp_sock *ssk,
					      int error)
{
	switch (error) {
	case -ECONNREFUSED:
		/* A service that has been there is only without its device. */
		return ssk->had_link ? SDP_FALLBACK_LINK_LOST :
		       sdp_reason_for_refusal(ssk, SDP_REFUSAL_PLAIN);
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
static int sdp_ask_errno(enum sdp_refusal why, int error)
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

/* Could another try succeed? A new link, too, may simply have failed. */
static bool sdp_ask_may_pass(const struct sdp_sock *ssk, enum sdp_refusal why,
			     int error)
{
	if (why)
		return why == SDP_REFUSAL_LATER ||
		       why == SDP_REFUSAL_SUPERSEDED;
	if (error == -ECONNRESET)
		return sdp_sock_is_strict(ssk) &&
		       ssk->ask.broken < SDP_RETRY_DOUBLINGS;
	return !error || error == -EAGAIN;
}

/* Return: true if the next try has been given its time. */
static bool sdp_ask_retry(struct sdp_sock *ssk, enum sdp_refusal why,
			  int error)
{
	int idle_ms = READ_ONCE(sdp_sock_net(ssk)->idle_ms);
	unsigned long limit = SDP_RETRY_TIMEOUT;
	struct sdp_ask *ask = &ssk->ask;

	if (!sdp_ask_may_pass(ssk, why, error))
		return false;
	if (!sdp_sock_is_strict(ssk))
		limit = clamp_t(unsigned long, msecs_to_jiffies(idle_ms), HZ,
				limit);
	if (!ask->tries)
		ask->since = jiffies;
	ask->broken += error == -ECONNRESET;
	if (jiffies - ask->since > limit)
		return false;
	ask->not_before = jiffies + (SDP_RETRY_FIRST << ask->tries);
	ask->tries = min(ask->tries + 1, SDP_RETRY_DOUBLINGS);
	return true;
}

/*
 * A strict end that is connected goes on asking until its connection gives up,
 * unless it is forbidden a link, or the peer has closed.
 */
static void sdp_ask_persist(struct sdp_sock *ssk, enum sdp_refusal why)
{
	struct sdp_ask *ask = &ssk->ask;

	if (why == SDP_REFUSAL_DENIED || why == SDP_REFUSAL_IPSEC ||
	    why == SDP_REFUSAL_OPTION)
		ask->error = -ECONNRESET;
	if ((why == SDP_REFUSAL_PLAIN || why == SDP_REFUSAL_UNKNOWN) &&
	    sock_flag(ssk->sk, SOCK_DONE))
		ask->error = -EPIPE;
	ask->not_before = jiffies + (SDP_RETRY_FIRST << ask->tries);
	ask->tries = min(ask->tries + 1, SDP_OUTAGE_DOUBLINGS);
}

/*
 * A try has failed: it was refused for @why, or met @error, or both if the
 * refusal is this end's own. Return: true if a strict end is now connected.
 */
static bool sdp_ask_failed(struct sdp_sock *ssk, enum sdp_refusal why,
			   int error)
{
	enum sdp_fallback reason = why ? sdp_reason_for_refusal(ssk, why) :
					 sdp_reason_for_error(ssk, error);

	lockdep_assert_held(&ssk->state_lock);
	if (sdp_sock_is_strict(ssk) && !ssk->awaits_link) {
		sdp_ask_persist(ssk, why);
		return false;
	}
	if (sdp_ask_retry(ssk, why, error))
		return false;
	ssk->ask.tries = 0;
	ssk->ask.broken = 0;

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
	sdp_sock_note_fallback(ssk, reason);
	if (why == SDP_REFUSAL_CLOSED)
		sdp_sock_stop_waiting(ssk);
	else
		ssk->ask.error = sdp_ask_errno(why, error);
	return why == SDP_REFUSAL_CLOSED;
}

static bool sdp_ask_prepare(void *ctx, struct sdp_attach *attach)
{
	struct sdp_sock *ssk = ctx;

	attach->name = ssk->asked_name;
	return sdp_conn_ask(ssk->asking, attach);
}

static bool sdp_ask_answered(void *ctx, struct sdp_link *link,
			     const struct sdp_attach *reply, int error)
{
	struct sdp_sock *ssk = ctx;
	struct sdp_conn *conn = ssk->asking;
	enum sdp_refusal why = reply ? reply->refusal : SDP_REFUSAL_NONE;
	bool taken = false, opens = false;

	if (link && reply->name.seq != READ_ONCE(ssk->peer_seq))
		why = SDP_REFUSAL_UNKNOWN;
	else if (reply)
		taken = sdp_conn_answered(conn, link, reply);

	spin_lock_bh(&ssk->state_lock);
	ssk->asking = NULL;
	/* The peer's own Attach may have succeeded meanwhile. */
	if (!taken && rcu_access_pointer(ssk->conn) == conn &&
	    !READ_ONCE(conn->view.linked))
		opens = sdp_ask_failed(ssk, why, why ? 0 : error);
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

static const struct sdp_ask_ops sdp_ask_ops = {
	.prepare	= sdp_ask_prepare,
	.answered	= sdp_ask_answered,
};

static u8 sdp_ask_tos(const struct sock *sk, const struct sdp_ends *ends)
{
	u8 tos = sdp_addr_is_v4(&ends->peer) ? READ_ONCE(inet_sk(sk)->tos) :
					       inet6_sk(sk)->tclass;

	return tos & ~INET_ECN_MASK;
}

static void sdp_ask(struct sdp_sock *ssk)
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
	if (!err && !why && !wish.strict && sdp_sock_is_cramped(ssk))
		why = SDP_REFUSAL_RESOURCES;
	if (!err && !why)
		conn = sdp_attach_conn(ssk, ssk->peer_seq, &why);
	if (why)
		err = why == SDP_REFUSAL_RESOURCES ? -ENOBUFS : -ENETUNREACH;

	spin_lock_bh(&ssk->state_lock);
	ssk->asking = conn;
	ssk->asked_name = wish.name;
	if (!conn)
		sdp_ask_failed(ssk, why, err);
	spin_unlock_bh(&ssk->state_lock);
	if (!conn) {
		sdp_sock_schedule(ssk, 0);
		return;
	}

	kref_get(&ssk->ref);
	wish.memcg = conn->memcg;
	sdp_sock_place(ssk, &wish);
	wish.tos = sdp_ask_tos(ssk->sk, &wish.ends);
	err = sdp_pool_ask(&wish, &sdp_ask_ops, ssk);
	if (err)
		sdp_ask_answered(ssk, NULL, NULL, err);
}

static bool sdp_ask_is_due(const struct sdp_sock *ssk,
			   const struct sdp_conn *conn)
{
	const struct sdp_ask *ask = &ssk->ask;

	if (!ssk->named || ssk->asking || ask->error ||
	    READ_ONCE(ssk->sk->sk_state) == TCP_CLOSE ||
	    (conn && READ_ONCE(conn->view.linked)))
		return false;
	if (!sdp_sock_is_strict(ssk))
		return ask->wanted && ssk->shutdown != SHUTDOWN_MASK;
	return ssk->awaits_link ||
	       (conn && (sdp_conn_needs(conn) & SDP_NEED_LINK));
}

static void sdp_ask_check(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	struct sdp_ends ends;
	u32 mtu;

	sdp_follow_options(ssk, conn);
	sdp_sock_ends(ssk->sk, &ends);
	ends.ifindex = READ_ONCE(conn->ifindex);
	sdp_conn_checked(conn, sdp_eligible(ssk, &ends, &mtu));
}

/*
 * Ask for a link if it is time to, or check that @conn may keep its own.
 * Return: when to do it again in any case, or 0.
 */
unsigned long sdp_ask_step(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	bool due, again;
	long wait;

	lockdep_assert_held(&ssk->lock);
	if (conn && (sdp_conn_needs(conn) & SDP_NEED_CHECK))
		sdp_ask_check(ssk, conn);

	spin_lock_bh(&ssk->state_lock);
	due = sdp_ask_is_due(ssk, conn);
	wait = ssk->ask.not_before - jiffies;
	again = ssk->ask.tries && sdp_sock_is_strict(ssk);
	spin_unlock_bh(&ssk->state_lock);
	if (!due)
		return 0;
	if (wait > 0)
		return wait;
	/*
	 * A server whose accept queue was full has dropped the handshake's ACK,
	 * and a peer that has forgotten the connection answers by a reset.
	 */
	if (again)
		sdp_tcp_nudge(ssk->sk);
	sdp_ask(ssk);
	return 0;
}
