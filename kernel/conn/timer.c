// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's deadlines share one delayed work item. It is only ever moved
 * forward, so pushing a deadline back or clearing it costs a store.
 */

#include "internal.h"

static void (*const sdp_timer_handlers[])(struct sdp_conn *conn) = {
	[SDP_TIMER_CLOSE]	= sdp_close_timeout,
	[SDP_TIMER_NUDGE]	= sdp_conn_nudge,
	[SDP_TIMER_CREDIT]	= sdp_rx_credit_timeout,
	[SDP_TIMER_CORK]	= sdp_tx_cork_timeout,
	[SDP_TIMER_SOURCE]	= sdp_zcopy_tx_timeout,
	[SDP_TIMER_SINK]	= sdp_zcopy_rx_timeout,
	[SDP_TIMER_POOL]	= sdp_pool_drain,
	[SDP_TIMER_PROBE]	= sdp_liveness_timeout,
	[SDP_TIMER_QUEUE]	= sdp_liveness_queue_timeout,
};

static void sdp_timer_schedule(struct sdp_conn *conn, unsigned long when)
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

void sdp_timer_work(struct work_struct *work)
{
	struct sdp_conn *conn = container_of(to_delayed_work(work),
					     struct sdp_conn, timer_work);
	struct mem_cgroup *old = set_active_memcg(conn->memcg);
	int timer;

	BUILD_BUG_ON(ARRAY_SIZE(sdp_timer_handlers) != SDP_TIMER_COUNT);
	sdp_conn_lock(conn);
	for (timer = 0; timer < SDP_TIMER_COUNT; timer++) {
		if (!sdp_timer_is_set(conn, timer) ||
		    conn->state == SDP_CONN_CLOSED)
			continue;
		if (time_before(jiffies, conn->deadlines[timer])) {
			sdp_timer_schedule(conn, conn->deadlines[timer]);
			continue;
		}
		sdp_timer_clear(conn, timer);
		sdp_timer_handlers[timer](conn);
	}
	sdp_conn_unlock(conn);
	set_active_memcg(old);
}
