// SPDX-License-Identifier: GPL-2.0
/*
 * Is the peer still there? An idle queue pair never tells, and nor does one
 * that waits for credits. So a peer that has been silent for too long gets a
 * probe, which its kernel answers whatever its program is doing.
 */

#include <net/tcp.h>

#include "internal.h"

/* The silence that a sender bears before it probes. */
#define SDP_SENDER_IDLE		(5 * HZ)

/* Messages in a row that achieve nothing. Timers send 20 a second at most. */
#define SDP_CHATTER_MAX		1024
#define SDP_CHATTER_TIME	(20 * HZ)

static unsigned long sdp_later(unsigned long a, unsigned long b)
{
	return time_after(a, b) ? a : b;
}

/* Has the stream bytes that are not known to have arrived? */
static bool sdp_liveness_sending(const struct sdp_conn *conn)
{
	const struct sdp_engine *engine = &conn->engine;

	if (conn->tx.mem || conn->tx.lending)
		return true;
	/* Elsewhere the queue pair itself fails if a message goes astray. */
	if (!conn->link.path.tireless && !conn->liveness.user_timeout)
		return false;
	if (engine->disconn == SDP_STEP_SENT)
		return sdp_credit_tx_unacked(&engine->credit,
					     engine->disconn_seq);
	return sdp_tx_unacked(conn);
}

/* Return: false if no silence matters. Else @due is when to probe or end. */
static bool sdp_liveness_due(const struct sdp_conn *conn, unsigned long *due)
{
	const struct sdp_liveness *live = &conn->liveness;
	unsigned long since = live->heard_at, limit = live->user_timeout;
	unsigned long idle, answer;

	if (live->sending) {
		since = sdp_later(since, live->sending_since);
		idle = SDP_SENDER_IDLE;
		answer = SDP_PEER_PATIENCE;
		if (limit) {
			idle = min(idle, limit / 2);
			answer = limit - idle;
		}
	} else if (conn->sk && sock_flag(conn->sk, SOCK_KEEPOPEN)) {
		const struct tcp_sock *tp = tcp_sk(conn->sk);

		idle = keepalive_time_when(tp);
		answer = keepalive_intvl_when(tp);
		if (limit)
			answer = max(limit, idle + answer) - idle;
		else
			answer *= max(keepalive_probes(tp), 1);
	} else {
		return false;
	}
	*due = live->probing ? live->probed_at + answer : since + idle;
	return true;
}

/* TCP_USER_TIMEOUT also ends the wait for a reader that takes nothing. */
static bool sdp_liveness_stall_due(const struct sdp_conn *conn,
				   unsigned long *due)
{
	const struct sdp_liveness *live = &conn->liveness;

	*due = sdp_later(conn->tx.moved_at, live->sending_since) +
	       live->user_timeout;
	return live->user_timeout && live->sending;
}

static void sdp_liveness_schedule(struct sdp_conn *conn)
{
	unsigned long due, stall_due, now = jiffies;

	if (!sdp_liveness_due(conn, &due)) {
		conn->liveness.probing = false;
		sdp_timer_clear(conn, SDP_TIMER_PROBE);
		return;
	}
	if (sdp_liveness_stall_due(conn, &stall_due) &&
	    time_in_range(stall_due, now, due))
		due = stall_due;
	sdp_timer_set(conn, SDP_TIMER_PROBE, sdp_later(due, now) - now);
}

void sdp_liveness_timeout(struct sdp_conn *conn)
{
	struct sdp_liveness *live = &conn->liveness;
	unsigned long due;

	if (conn->state != SDP_CONN_OPEN)
		return;
	if (sdp_liveness_stall_due(conn, &due) && time_is_before_jiffies(due) &&
	    conn->tx.stalled && sdp_tx_pending(conn)) {
		sdp_conn_reset(conn, -ETIMEDOUT);
		return;
	}
	if (sdp_liveness_due(conn, &due) && time_is_before_jiffies(due)) {
		if (live->probing) {
			sdp_conn_end(conn, -ETIMEDOUT);
			return;
		}
		live->probing = true;
		live->probed_at = jiffies;
		sdp_engine_probe(&conn->engine);
	}
	sdp_liveness_schedule(conn);
}

/* A peer can answer probes, and yet hold our requests up for ever. */
void sdp_liveness_queue_timeout(struct sdp_conn *conn)
{
	if (sdp_link_retired(&conn->link) == conn->liveness.retired)
		sdp_conn_end(conn, -ETIMEDOUT);
}

/* Call this whenever the send queue may have changed. */
void sdp_liveness_watch(struct sdp_conn *conn)
{
	struct sdp_liveness *live = &conn->liveness;
	bool was_sending = live->sending;

	live->sending = sdp_liveness_sending(conn);
	if (live->sending != was_sending) {
		live->sending_since = jiffies;
		sdp_liveness_schedule(conn);
	}

	if (!conn->link.path.tireless || !sdp_link_busy(&conn->link)) {
		sdp_timer_clear(conn, SDP_TIMER_QUEUE);
		return;
	}
	if (sdp_link_retired(&conn->link) != live->retired)
		sdp_timer_clear(conn, SDP_TIMER_QUEUE);
	live->retired = sdp_link_retired(&conn->link);
	sdp_timer_start(conn, SDP_TIMER_QUEUE, SDP_PEER_PATIENCE);
}

/* The socket's options may have changed. */
void sdp_liveness_configure(struct sdp_conn *conn)
{
	u32 ms;

	if (!conn->sk || conn->state != SDP_CONN_OPEN)
		return;
	ms = READ_ONCE(inet_csk(conn->sk)->icsk_user_timeout);
	conn->liveness.user_timeout = msecs_to_jiffies(ms);
	sdp_liveness_schedule(conn);
}

static bool sdp_msg_moves_bytes(const struct sdp_msg *msg)
{
	return msg->payload || msg->mid == SDP_MID_RDMA_RD_COMPL ||
	       (msg->mid == SDP_MID_RDMA_WR_COMPL && msg->count);
}

/* What we do for the stream earns the peer its answers and credit updates. */
void sdp_liveness_sent(struct sdp_conn *conn, const struct sdp_msg *msg)
{
	if (sdp_msg_moves_bytes(msg) || msg->advert.len)
		conn->liveness.chatter = 0;
}

enum sdp_fault sdp_liveness_heard(struct sdp_conn *conn,
				  const struct sdp_msg *msg)
{
	struct sdp_liveness *live = &conn->liveness;

	live->heard_at = jiffies;
	if (unlikely(live->probing)) {
		live->probing = false;
		sdp_liveness_schedule(conn);
	}

	if (sdp_msg_moves_bytes(msg)) {
		live->chatter = 0;
	} else if (!live->chatter++) {
		live->chatter_since = jiffies;
	} else if (live->chatter > SDP_CHATTER_MAX) {
		live->chatter = 0;
		if (live->heard_at - live->chatter_since < SDP_CHATTER_TIME)
			return SDP_FAULT_FLOOD;
	}
	return SDP_FAULT_NONE;
}
