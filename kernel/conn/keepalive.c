// SPDX-License-Identifier: GPL-2.0
/*
 * Is the link still there? A queue pair that waits for credits never tells. So
 * a sender that has heard nothing for too long sends a probe, which the peer's
 * kernel answers whatever its program is doing. An idle connection is left to
 * TCP's keepalive.
 */

#include <net/inet_connection_sock.h>

#include "internal.h"

/* The silence that a sender bears before it probes. */
#define SDP_SENDER_IDLE		(5 * HZ)

/* Messages in a row that achieve nothing. Timers send 20 a second at most. */
#define SDP_FLOOD_MAX		1024
#define SDP_FLOOD_TIME		(20 * HZ)

static unsigned long sdp_later(unsigned long a, unsigned long b)
{
	return time_after(a, b) ? a : b;
}

/* Has the stream bytes that are not known to have arrived? */
static bool sdp_keepalive_sending(const struct sdp_conn *conn)
{
	if (conn->tx.mem || conn->tx.zcopy_wait)
		return true;
	/* Elsewhere the queue pair itself fails if a message goes astray. */
	if (!conn->path.infinite_retry && !conn->keepalive.user_timeout &&
	    !(conn->shutdown & SEND_SHUTDOWN))
		return false;
	return sdp_engine_unacked(&conn->engine);
}

/* Return: false if no silence matters. Else @due is when to probe or end. */
static bool sdp_keepalive_due(const struct sdp_conn *conn, unsigned long *due)
{
	const struct sdp_keepalive *ka = &conn->keepalive;
	unsigned long since = sdp_later(ka->heard_at, ka->sending_since);
	unsigned long idle = SDP_SENDER_IDLE, answer = SDP_PEER_TIMEOUT;

	if (!ka->sending)
		return false;
	if (ka->user_timeout) {
		idle = min(idle, ka->user_timeout / 2);
		answer = ka->user_timeout - idle;
	}
	*due = ka->probing ? ka->probed_at + answer : since + idle;
	return true;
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
	unsigned long due, stall_due, now = jiffies;

	if (!sdp_keepalive_due(conn, &due)) {
		conn->keepalive.probing = false;
		sdp_timer_clear(conn, SDP_TIMER_PROBE);
		return;
	}
	if (sdp_keepalive_stall_due(conn, &stall_due) &&
	    time_in_range(stall_due, now, due))
		due = stall_due;
	sdp_timer_set(conn, SDP_TIMER_PROBE, sdp_later(due, now) - now);
}

void sdp_keepalive_timeout(struct sdp_conn *conn)
{
	struct sdp_keepalive *ka = &conn->keepalive;
	unsigned long due;

	if (conn->state != SDP_CONN_OPEN)
		return;
	if (sdp_keepalive_stall_due(conn, &due) &&
	    time_is_before_jiffies(due) && conn->tx.stalled &&
	    sdp_tx_pending(conn)) {
		sdp_conn_end(conn, SDP_END_USER_TIMEOUT);
		return;
	}
	if (sdp_keepalive_due(conn, &due) && time_is_before_jiffies(due)) {
		if (ka->probing) {
			sdp_conn_lose_link(conn, -ETIMEDOUT);
			return;
		}
		ka->probing = true;
		ka->probed_at = jiffies;
		sdp_engine_probe(&conn->engine);
	}
	sdp_keepalive_schedule(conn);
}

/* Call this whenever the send queue may have changed. */
void sdp_keepalive_watch(struct sdp_conn *conn)
{
	struct sdp_keepalive *ka = &conn->keepalive;
	bool was_sending = ka->sending;

	ka->sending = sdp_keepalive_sending(conn);
	if (ka->sending != was_sending) {
		ka->sending_since = jiffies;
		sdp_keepalive_schedule(conn);
	}

	if (!conn->path.infinite_retry || !sdp_link_busy(conn->link)) {
		sdp_timer_clear(conn, SDP_TIMER_QUEUE);
		return;
	}
	if (sdp_link_retired(conn->link) != ka->retired)
		sdp_timer_clear(conn, SDP_TIMER_QUEUE);
	ka->retired = sdp_link_retired(conn->link);
	sdp_timer_start(conn, SDP_TIMER_QUEUE, SDP_PEER_TIMEOUT);
}

/* The socket's options may have changed. */
void sdp_keepalive_configure(struct sdp_conn *conn)
{
	u32 ms;

	if (!sdp_conn_flows(conn))
		return;
	ms = READ_ONCE(inet_csk(conn->sk)->icsk_user_timeout);
	conn->keepalive.user_timeout = msecs_to_jiffies(ms);
	sdp_keepalive_schedule(conn);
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
