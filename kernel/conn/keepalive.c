// SPDX-License-Identifier: GPL-2.0
/*
 * Are the link and the anchor still there, and how long may the stream wait?
 *
 * A queue pair that waits for credits never tells of a peer that has gone. So a
 * sender that has heard nothing for too long sends a probe, which the peer's
 * kernel answers whatever its program is doing. It also answers by a bare ACK
 * on the anchor, and so a probe shows whether a firewall still lets that pass.
 * An idle connection is left to TCP's keepalive.
 */

#include <net/tcp.h>

#include "internal.h"

/* Probes that bring nothing by the anchor before it counts as blocked. */
#define SDP_CHALLENGES_MAX	8
#define SDP_CHALLENGE_GAP	HZ

/* Messages in a row that achieve nothing. Timers send 20 a second at most. */
#define SDP_FLOOD_MAX		1024
#define SDP_FLOOD_TIME		(20 * HZ)

static unsigned long sdp_later(unsigned long a, unsigned long b)
{
	return time_after(a, b) ? a : b;
}

static unsigned long sdp_until(unsigned long when)
{
	return max_t(long, when - jiffies, 0);
}

/* It counts what has passed netfilter, IPsec and the socket's filters. */
static u32 sdp_anchor_segments(const struct sdp_conn *conn)
{
	return READ_ONCE(tcp_sk(conn->sk)->segs_in);
}

/* SO_RCVLOWAT would hide the few bytes that a peer sent by TCP after a loss. */
static bool sdp_keepalive_muted(const struct sdp_conn *conn)
{
	return sdp_rx_below_lowat(conn) && !conn->anchor.peer_strict;
}

/* Return: false if no silence matters. Else @due is when to probe or end. */
static bool sdp_keepalive_due(const struct sdp_conn *conn, unsigned long *due)
{
	const struct sdp_keepalive *ka = &conn->keepalive;
	unsigned long limit = SDP_PEER_TIMEOUT, idle;

	/* Another path has to get its chance within TCP_USER_TIMEOUT. */
	if (ka->user_timeout)
		limit = clamp_t(unsigned long, ka->user_timeout / 2,
				TCP_RTO_MIN, limit);
	idle = limit * 2 / 5;

	/* On a slow wire the probe waits behind the stream. */
	if (ka->probing)
		*due = sdp_later(ka->probed_at, ka->retired_at) + limit - idle;
	else
		*due = sdp_later(ka->heard_at, ka->sending_since) + idle;
	return ka->probing || ka->sending || sdp_keepalive_muted(conn);
}

/* TCP_USER_TIMEOUT also ends the wait for a reader that takes nothing. */
static bool sdp_keepalive_stall_due(const struct sdp_conn *conn,
				    unsigned long *due)
{
	const struct sdp_keepalive *ka = &conn->keepalive;

	*due = sdp_later(conn->tx.moved_at, ka->sending_since) +
	       ka->user_timeout;
	return ka->user_timeout && ka->sending;
}

static void sdp_keepalive_schedule(struct sdp_conn *conn)
{
	unsigned long due, stall_due;

	if (!sdp_conn_live(conn) || !sdp_keepalive_due(conn, &due)) {
		sdp_timer_clear(conn, SDP_TIMER_PROBE);
		return;
	}
	if (sdp_keepalive_stall_due(conn, &stall_due) &&
	    time_in_range(stall_due, jiffies, due))
		due = stall_due;
	sdp_timer_set(conn, SDP_TIMER_PROBE, sdp_until(due));
}

static void sdp_keepalive_probe(struct sdp_conn *conn)
{
	struct sdp_keepalive *ka = &conn->keepalive;

	if (!ka->probing)
		ka->probed_at = jiffies;
	ka->probing = true;
	sdp_engine_probe(&conn->engine);
	sdp_keepalive_schedule(conn);
}

void sdp_keepalive_timeout(struct sdp_conn *conn)
{
	const struct tcp_sock *tp = tcp_sk(conn->sk);
	unsigned long due;

	if (conn->state != SDP_CONN_OPEN)
		return;
	/* Those of an earlier link can come late. The check fetches them. */
	if (sdp_keepalive_muted(conn) &&
	    READ_ONCE(tp->rcv_nxt) != READ_ONCE(tp->copied_seq))
		conn->check_due = true;
	/* While TCP has bytes ahead of ours, its own timer judges the peer. */
	if (READ_ONCE(tp->snd_una) != READ_ONCE(tp->write_seq))
		conn->tx.moved_at = jiffies;
	if (sdp_keepalive_stall_due(conn, &due) &&
	    time_is_before_jiffies(due) && conn->tx.stalled &&
	    sdp_tx_pending(conn) && !conn->keepalive.probing)
		sdp_conn_end(conn, SDP_END_USER_TIMEOUT);
	else if (!sdp_keepalive_due(conn, &due) || !time_is_before_jiffies(due))
		sdp_keepalive_schedule(conn);
	else if (conn->keepalive.probing)
		sdp_conn_lose_link(conn, SDP_LOSS_SILENCE);
	else
		sdp_keepalive_probe(conn);
}

/* Bytes have moved a while ago, or the last challenge has had its time. */
void sdp_keepalive_check(struct sdp_conn *conn)
{
	struct sdp_keepalive *ka = &conn->keepalive;

	if (!ka->challenges) {
		ka->segments = sdp_anchor_segments(conn);
		conn->check_due = true;
	} else if (ka->segments != sdp_anchor_segments(conn)) {
		ka->challenges = 0;
		ka->blocked = false;
		return;
	} else if (ka->challenges == SDP_CHALLENGES_MAX) {
		ka->blocked = true;
		sdp_conn_leave_link(conn, SDP_REFUSAL_BLOCKED);
		return;
	}
	ka->challenges++;
	sdp_keepalive_probe(conn);
	sdp_timer_set(conn, SDP_TIMER_CHECK, SDP_CHALLENGE_GAP);
}

/* How long TCP would go on resending, with tcp_retries2 and its least RTO. */
static unsigned long sdp_tcp_patience(const struct sock *sk)
{
	u32 tries = READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_retries2);
	u32 doublings = min_t(u32, tries, ilog2(TCP_RTO_MAX / TCP_RTO_MIN));

	return ((2UL << doublings) - 1) * TCP_RTO_MIN +
	       (unsigned long)(tries - doublings) * TCP_RTO_MAX;
}

/* Return: when a sender that has got nowhere since has to give up. */
static unsigned long sdp_keepalive_last_chance(const struct sdp_conn *conn)
{
	const struct sdp_keepalive *ka = &conn->keepalive;

	return sdp_later(ka->served_at, ka->sending_since) +
	       (ka->user_timeout ? max_t(unsigned long, ka->user_timeout,
					 2 * TCP_RTO_MIN) :
				   sdp_tcp_patience(conn->sk));
}

/* Has a strict sender bytes, and no way for them? */
static bool sdp_keepalive_stranded(const struct sdp_conn *conn)
{
	return conn->anchor.strict && conn->keepalive.sending &&
	       (!sdp_conn_live(conn) || conn->keepalive.blocked);
}

void sdp_keepalive_give_up(struct sdp_conn *conn)
{
	const struct sdp_keepalive *ka = &conn->keepalive;

	if (conn->anchor.strict ?
	    sdp_keepalive_stranded(conn) &&
	    !time_is_after_jiffies(sdp_keepalive_last_chance(conn)) :
	    ka->user_timeout && ka->lost_segments == sdp_anchor_segments(conn))
		sdp_conn_end(conn, ka->user_timeout ? SDP_END_USER_TIMEOUT :
						      SDP_END_TIMEOUT);
}

/* A lenient sender goes on by TCP, which would start TCP_USER_TIMEOUT anew. */
void sdp_keepalive_hand_over(struct sdp_conn *conn)
{
	struct sdp_keepalive *ka = &conn->keepalive;
	unsigned long left = sdp_until(sdp_keepalive_last_chance(conn));

	if (conn->anchor.strict || !ka->user_timeout)
		return;
	ka->lost_segments = sdp_anchor_segments(conn);
	sdp_timer_set(conn, SDP_TIMER_GIVE_UP,
		      max_t(unsigned long, left, TCP_RTO_MIN));
}

/* A peer can answer probes, and yet hold our requests up. */
static void sdp_keepalive_watch_queue(struct sdp_conn *conn)
{
	struct sdp_keepalive *ka = &conn->keepalive;

	if (ka->retired != sdp_link_retired(conn->link)) {
		ka->retired = sdp_link_retired(conn->link);
		ka->retired_at = jiffies;
		sdp_timer_clear(conn, SDP_TIMER_QUEUE);
	}
	if (conn->path.infinite_retry && sdp_link_busy(conn->link))
		sdp_timer_start(conn, SDP_TIMER_QUEUE, SDP_PEER_TIMEOUT);
}

/* Call this whenever the send queue or the link may have changed. */
void sdp_keepalive_watch(struct sdp_conn *conn)
{
	struct sdp_keepalive *ka = &conn->keepalive;
	bool sending = conn->tx.mem || conn->tx.zcopy_wait;

	if (sending != ka->sending) {
		ka->sending = sending;
		ka->sending_since = jiffies;
		sdp_keepalive_schedule(conn);
	} else if (unlikely(sdp_keepalive_muted(conn)) &&
		   !sdp_timer_is_set(conn, SDP_TIMER_PROBE)) {
		sdp_keepalive_schedule(conn);
	}
	if (likely(sdp_conn_live(conn)))
		sdp_keepalive_watch_queue(conn);
	if (unlikely(sdp_keepalive_stranded(conn)))
		sdp_timer_start(conn, SDP_TIMER_GIVE_UP,
				sdp_until(sdp_keepalive_last_chance(conn)));
}

/* The socket's options may have changed. */
void sdp_keepalive_configure(struct sdp_conn *conn)
{
	u32 ms = READ_ONCE(inet_csk(conn->sk)->icsk_user_timeout);

	conn->keepalive.user_timeout = msecs_to_jiffies(ms);
	if (conn->anchor.strict)
		sdp_timer_clear(conn, SDP_TIMER_GIVE_UP);
	sdp_keepalive_schedule(conn);
}

/* A link has been attached. It takes no bytes while the anchor is blocked. */
void sdp_keepalive_start(struct sdp_conn *conn)
{
	struct sdp_keepalive *ka = &conn->keepalive;
	unsigned long due;

	ka->heard_at = jiffies;
	ka->retired_at = jiffies;
	ka->retired = sdp_link_retired(conn->link);
	ka->flood_count = 0;
	ka->probing = false;
	sdp_timer_clear(conn, SDP_TIMER_GIVE_UP);
	sdp_keepalive_configure(conn);
	if (ka->blocked) {
		ka->challenges = 1;
		sdp_keepalive_check(conn);
	} else if (sdp_timer_is_set(conn, SDP_TIMER_CHECK)) {
		due = conn->deadlines[SDP_TIMER_CHECK];
		sdp_timer_set(conn, SDP_TIMER_CHECK,
			      min_t(long, sdp_until(due), SDP_CHECK_INTERVAL));
	}
}

enum sdp_fault sdp_keepalive_heard(struct sdp_conn *conn,
				   const struct sdp_msg *msg)
{
	struct sdp_keepalive *ka = &conn->keepalive;

	ka->heard_at = jiffies;
	if (unlikely(ka->probing)) {
		ka->probing = false;
		sdp_keepalive_schedule(conn);
	}
	/* Then it is only the reader that keeps the stream waiting. */
	if (unlikely(msg->mid == SDP_MID_CH_RCV_BUF_ACK) && !ka->blocked)
		ka->served_at = jiffies;

	if (sdp_msg_moves_bytes(msg)) {
		ka->flood_count = 0;
	} else if (!ka->flood_count++) {
		ka->flood_since = jiffies;
	} else if (ka->flood_count > SDP_FLOOD_MAX) {
		ka->flood_count = 0;
		if (ka->heard_at - ka->flood_since < SDP_FLOOD_TIME)
			return SDP_FAULT_FLOOD;
	}
	return SDP_FAULT_NONE;
}
