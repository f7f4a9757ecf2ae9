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

struct workqueue_struct *sdp_wq;

static const struct sdp_ending {
	const char *name;
	int error;			/* with which the anchor is reset */
	bool flushes;			/* what can still be sent goes first */
} sdp_endings[] = {
	/* FIN has gone both ways, or TCP has been left to see to that. */
	[SDP_END_FINISHED]	= { "finished",		0 },
	/* Zero linger, or bytes that nobody will read. */
	[SDP_END_RESET]		= { "reset",		-ECONNRESET, true },
	/* The peer took nothing for TCP_USER_TIMEOUT. */
	[SDP_END_USER_TIMEOUT]	= { "user_timeout",	-ETIMEDOUT },
	/* The anchor has been reset or has timed out, and TCP reports that. */
	[SDP_END_PEER_RESET]	= { "peer_reset",	0 },
	/* The peer broke the protocol. */
	[SDP_END_FAULT]		= { "fault",		-ECONNRESET },
	/* An abort, an orphan or the wait for a link took too long. */
	[SDP_END_TIMEOUT]	= { "timeout",		-ETIMEDOUT },
	/* With its own error: a strict sender can have no link any more. */
	[SDP_END_LINK]		= { "link",		-ECONNRESET },
};

static void sdp_conn_release(struct kref *ref)
{
	struct sdp_conn *conn = container_of(ref, struct sdp_conn, ref);

	sdp_buf_free_list(&conn->rx.queue);
	if (conn->tx.returning)
		sdp_buf_free(conn->tx.returning);
	sdp_count_connections(-1);
	mem_cgroup_put(conn->memcg);
	sock_put(conn->sk);
	kfree_rcu(conn, rcu);
}

/**
 * sdp_conn_put() - drop a reference to a connection
 * @conn: the connection
 *
 * Its view lasts for an RCU grace period more.
 *
 * Context: Process context, unless it is not the last.
 */
void sdp_conn_put(struct sdp_conn *conn)
{
	kref_put(&conn->ref, sdp_conn_release);
}

/*
 * All deadlines share one delayed work item. It is only ever moved forward, so
 * pushing a deadline back or clearing it costs a store.
 */
void sdp_timer_schedule(struct sdp_conn *conn, unsigned long when)
{
	unsigned long now = jiffies;

	if (delayed_work_pending(&conn->timer_work) &&
	    !time_before(when, conn->timer_due))
		return;
	conn->timer_due = when;
	/* The work cannot drop this before it has had the lock. */
	if (!mod_delayed_work(sdp_wq, &conn->timer_work,
			      time_after(when, now) ? when - now : 0))
		sdp_conn_get(conn);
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

static void sdp_conn_set_state(struct sdp_conn *conn, enum sdp_conn_state state)
{
	static const char *const names[] = {
		[SDP_CONN_OPEN]		= "open",
		[SDP_CONN_ABORTING]	= "aborting",
		[SDP_CONN_CLOSED]	= "closed",
	};

	lockdep_assert_held(&conn->lock);
	trace_sdp_conn_state(conn->number, names[state], conn->error);
	conn->state = state;
}

/* Some of the stream has left, which buys an orphan more time. */
void sdp_conn_stream_moved(struct sdp_conn *conn)
{
	conn->tx.moved_at = jiffies;
	if (conn->orphan_charged && conn->state == SDP_CONN_OPEN)
		sdp_timer_set(conn, SDP_TIMER_CLOSE, SDP_ORPHAN_TIMEOUT);
}

void __sdp_conn_end(struct sdp_conn *conn, enum sdp_end why, int error)
{
	const struct sdp_ending *ending = &sdp_endings[why];
	bool aborting = conn->state == SDP_CONN_ABORTING;

	lockdep_assert_held(&conn->lock);
	if (conn->state == SDP_CONN_CLOSED || (aborting && ending->flushes))
		return;

	/* An abort has given its reason already. */
	if (!aborting) {
		trace_sdp_conn_end(conn->number, ending->name, error);
		if (why == SDP_END_PEER_RESET)
			sdp_stat_inc(conn->sn, SDP_STAT_RESETS_RX);
		if (why == SDP_END_RESET || why == SDP_END_USER_TIMEOUT)
			sdp_stat_inc(conn->sn, SDP_STAT_RESETS_TX);
		if (error == -ETIMEDOUT && why != SDP_END_LINK)
			sdp_stat_inc(conn->sn, SDP_STAT_TIMEOUTS);
		conn->error = error;
	}

	/* TCP would send the last writes ahead of its RST, so they go first. */
	if (ending->flushes) {
		conn->fin_first = conn->shutdown & SEND_SHUTDOWN;
		sdp_conn_set_state(conn, SDP_CONN_ABORTING);
		sdp_timer_set(conn, SDP_TIMER_CLOSE, SDP_ABORT_TIMEOUT);
		return;
	}
	conn->fin_first &= sdp_tx_delivered(conn);
	sdp_conn_set_state(conn, SDP_CONN_CLOSED);
	sdp_timer_clear(conn, SDP_TIMER_CLOSE);
	if (conn->orphan_charged)
		sdp_quota_return(SDP_QUOTA_ORPHANS, 1);
	conn->orphan_charged = false;
}

/* What has been received stays readable. */
void sdp_conn_end(struct sdp_conn *conn, enum sdp_end why)
{
	__sdp_conn_end(conn, why, sdp_endings[why].error);
}

/**
 * sdp_conn_leave_link() - start to give the link back, if there is one
 * @conn: the connection
 * @why: the reason, which the peer is told
 *
 * Context: sdp_conn.lock. The caller has to make progress.
 */
void sdp_conn_leave_link(struct sdp_conn *conn, enum sdp_refusal why)
{
	if (!sdp_conn_live(conn) || conn->engine.detach)
		return;
	conn->refusal = why;
	sdp_engine_detach(&conn->engine, why);
	sdp_timer_set(conn, SDP_TIMER_DETACH, SDP_PEER_TIMEOUT);
}

/**
 * sdp_conn_lose_link() - use the link no more, if there is one
 * @conn: the connection
 * @why: the cause; SDP_LOSS_NONE if the stream has no more need of a link
 *
 * Nothing more that it brings is counted. What is in doubt is queued again when
 * the device has let go of it, which takes no help from the peer.
 *
 * Context: sdp_conn.lock. The caller has to make progress.
 */
void sdp_conn_lose_link(struct sdp_conn *conn, enum sdp_loss why)
{
	if (!sdp_conn_live(conn))
		return;
	if (why == SDP_LOSS_SILENCE)
		sdp_stat_inc(conn->sn, SDP_STAT_TIMEOUTS);
	if (why == SDP_LOSS_SILENCE || why == SDP_LOSS_STALL)
		sdp_link_note_slow(conn->link);
	conn->attachment = SDP_LOST;
	conn->loss = why;
	conn->timers &= SDP_TIMERS_WITHOUT_LINK;
}

void sdp_conn_fault(struct sdp_conn *conn, enum sdp_fault fault)
{
	sdp_note_fault(conn->sn, conn->number, fault);
	sdp_conn_end(conn, SDP_END_FAULT);
	sdp_conn_lose_link(conn, SDP_LOSS_NONE);
}
