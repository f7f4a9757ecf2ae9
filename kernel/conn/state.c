// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's state and deadlines, and the ways in which it ends.
 *
 * This is the bottom of the layer: anything may call it, and it only records.
 * What follows from an end is left to sdp_conn_progress(), which has to run
 * before the lock is dropped.
 */

#include "internal.h"

/* For the peer of an orphan to take any more of its data. */
#define SDP_ORPHAN_TIMEOUT	(300 * HZ)

static const struct sdp_ending {
	const char *name;
	int error;			/* for the program */
	bool sends_abort;		/* if the connection is open */
} sdp_endings[] = {
	/* Each end has the other's DisConn, or our AbortConn has left. */
	[SDP_END_FINISHED]	= { "finished",		0 },
	/* The peer's orphan has timed out with nothing lost. TCP is silent. */
	[SDP_END_PEER_EXPIRED]	= { "peer_expired",	0 },
	/* Zero linger, a disconnect, or bytes that nobody will read. */
	[SDP_END_RESET]		= { "reset",		-ECONNRESET, true },
	/* The peer's program took nothing for TCP_USER_TIMEOUT. */
	[SDP_END_USER_TIMEOUT]	= { "user_timeout",	-ETIMEDOUT, true },
	/* AbortConn, or a link that ends in mid-stream. */
	[SDP_END_PEER_RESET]	= { "peer_reset",	-ECONNRESET },
	/* The peer broke the protocol. */
	[SDP_END_FAULT]		= { "fault",		-ECONNRESET },
	/* A handshake, probe, cancel, Read, abort or orphan took too long. */
	[SDP_END_TIMEOUT]	= { "timeout",		-ETIMEDOUT },
	/* No device; with the link's own error, a refusal or no retry left. */
	[SDP_END_LINK]		= { "link",		-ENETDOWN },
};

/*
 * All deadlines share one delayed work item. It is only ever moved forward, so
 * pushing a deadline back or clearing it costs a store.
 */
void sdp_timer_schedule(struct sdp_conn *conn, unsigned long when)
{
	unsigned long now = jiffies;

	if (conn->state == SDP_CONN_CLOSED ||
	    (delayed_work_pending(&conn->timer_work) &&
	     !time_before(when, conn->timer_due)))
		return;
	conn->timer_due = when;
	mod_delayed_work(sdp_wq, &conn->timer_work,
			 time_after(when, now) ? when - now : 0);
}

void sdp_timer_set(struct sdp_conn *conn, enum sdp_timer timer,
		   unsigned long delay)
{
	lockdep_assert_held(&conn->lock);
	conn->timers |= BIT(timer);
	/* The present jiffy may be all but over. */
	conn->deadlines[timer] = jiffies + delay + 1;
	sdp_timer_schedule(conn, conn->deadlines[timer]);
}

void sdp_conn_set_state(struct sdp_conn *conn, enum sdp_conn_state state)
{
	static const char *const names[] = {
		[SDP_CONN_CONNECTING]	= "connecting",
		[SDP_CONN_ACCEPTED]	= "accepted",
		[SDP_CONN_OPEN]		= "open",
		[SDP_CONN_ABORTING]	= "aborting",
		[SDP_CONN_CLOSED]	= "closed",
	};

	lockdep_assert_held(&conn->lock);
	trace_sdp_conn_state(conn->link->number, names[state], conn->error);
	conn->state = state;
}

static void sdp_conn_handshake_done(struct sdp_conn *conn)
{
	if (conn->half_open)
		sdp_quota_return(SDP_QUOTA_HALF_OPEN, 1);
	conn->half_open = false;
	if (conn->ops)
		conn->ops->handshake_done(conn, conn->ctx);
	conn->ops = NULL;
}

void sdp_conn_open(struct sdp_conn *conn)
{
	conn->opened = true;
	conn->keepalive.heard_at = jiffies;
	conn->tx.moved_at = jiffies;
	sdp_conn_set_state(conn, SDP_CONN_OPEN);
	sdp_timer_clear(conn, SDP_TIMER_CLOSE);
	sdp_timer_clear(conn, SDP_TIMER_ZERO_WRITE);
	sdp_stat_inc(conn->sn, conn->requested ? SDP_STAT_ACTIVE_OPENS :
						 SDP_STAT_PASSIVE_OPENS);
	sdp_conn_handshake_done(conn);
}

/* Some of the stream has left, which buys an orphan more time. */
void sdp_conn_stream_moved(struct sdp_conn *conn)
{
	unsigned long timeout = SDP_ORPHAN_TIMEOUT;

	conn->tx.moved_at = jiffies;
	if (!conn->orphan_charged || conn->state != SDP_CONN_OPEN)
		return;
	if (conn->engine.disconn == SDP_STEP_SENT)
		timeout = READ_ONCE(conn->net->ipv4.sysctl_tcp_fin_timeout);
	sdp_timer_set(conn, SDP_TIMER_CLOSE, timeout);
}

void sdp_conn_report_error(struct sdp_conn *conn)
{
	if (conn->sk && conn->error) {
		WRITE_ONCE(conn->sk->sk_err, -conn->error);
		/* Pairs with the barrier in sdp_conn_poll_mask(). */
		smp_wmb();
		sk_error_report(conn->sk);
	}
}

static void __sdp_conn_end(struct sdp_conn *conn, enum sdp_end why, int error)
{
	const struct sdp_ending *ending = &sdp_endings[why];
	bool aborting = conn->state == SDP_CONN_ABORTING;
	bool open = conn->state == SDP_CONN_OPEN;

	lockdep_assert_held(&conn->lock);
	if (conn->state == SDP_CONN_CLOSED || (aborting && ending->sends_abort))
		return;

	if (open && why == SDP_END_PEER_RESET) {
		sdp_stat_inc(conn->sn, SDP_STAT_RESETS_RX);
		/* As TCP does in CLOSE_WAIT. */
		if (conn->rx.eof && !(conn->shutdown & SEND_SHUTDOWN))
			error = -EPIPE;
	}
	/* An abort has given its reason already. */
	if (!aborting) {
		trace_sdp_conn_end(conn->link->number, ending->name, error);
		if (error == -ETIMEDOUT)
			sdp_stat_inc(conn->sn, SDP_STAT_TIMEOUTS);
		conn->error = error;
		sdp_conn_report_error(conn);
	}

	/* TCP would send the last writes ahead of its RST, so they go first. */
	if (open && ending->sends_abort) {
		sdp_conn_set_state(conn, SDP_CONN_ABORTING);
		sdp_stat_inc(conn->sn, SDP_STAT_RESETS_TX);
		sdp_timer_set(conn, SDP_TIMER_CLOSE, SDP_ABORT_TIMEOUT);
	} else {
		sdp_conn_set_state(conn, SDP_CONN_CLOSED);
		sdp_conn_handshake_done(conn);
	}
}

/* What has been received stays readable. */
void sdp_conn_end(struct sdp_conn *conn, enum sdp_end why)
{
	__sdp_conn_end(conn, why, sdp_endings[why].error);
}

void sdp_conn_fault(struct sdp_conn *conn, enum sdp_fault fault)
{
	static const char *const names[] = {
		[SDP_FAULT_LENGTH]	= "length",
		[SDP_FAULT_MID]		= "mid",
		[SDP_FAULT_FLAGS]	= "flags",
		[SDP_FAULT_HELLO]	= "hello",
		[SDP_FAULT_SEQUENCE]	= "sequence",
		[SDP_FAULT_CREDIT]	= "credit",
		[SDP_FAULT_ADVERT]	= "advertisement",
		[SDP_FAULT_MODE]	= "mode",
		[SDP_FAULT_STATE]	= "state",
		[SDP_FAULT_FLOOD]	= "flood",
	};

	trace_sdp_fault(conn->link->number, names[fault], fault);
	sdp_stat_inc(conn->sn, SDP_STAT_PROTOCOL_ERRORS);
	if (conn->opened)
		sdp_conn_end(conn, SDP_END_FAULT);
	else
		__sdp_conn_end(conn, SDP_END_FAULT, -EPROTO);
}

/* The link is down, and all that it had received has been handled. */
void sdp_conn_link_lost(struct sdp_conn *conn, int error)
{
	/* A reject can come even on an open connection. */
	bool disconnect = conn->opened && (error == -ECONNRESET ||
					   error == -ECONNREFUSED ||
					   error == -EAGAIN);
	bool open = conn->state == SDP_CONN_OPEN;
	bool orderly = disconnect && conn->rx.eof;

	if (orderly && conn->engine.disconn == SDP_STEP_SENT) {
		sdp_conn_end(conn, SDP_END_FINISHED);
		return;
	}
	if (orderly && open && !conn->tx.mem && !conn->tx.zcopy_wait &&
	    !sdp_tx_unacked(conn)) {
		conn->peer_left = true;
		sdp_conn_end(conn, SDP_END_PEER_EXPIRED);
		return;
	}

	if (open && sdp_link_qp_failed(conn->link))
		sdp_stat_inc(conn->sn, SDP_STAT_LINK_ERRORS);
	if (disconnect)
		sdp_conn_end(conn, SDP_END_PEER_RESET);
	else
		__sdp_conn_end(conn, SDP_END_LINK, error);
}
