// SPDX-License-Identifier: GPL-2.0
/*
 * What drives a connection: completions, deadlines, and tasks that wait.
 *
 * Whoever holds the lock polls the CQ. An interrupt wakes a task that is
 * blocked on the connection, which saves the switch to a worker, and queues
 * the worker only if there is none.
 */

#include <linux/sched/signal.h>

#include "internal.h"

#define SDP_POLL_BATCHES	8
#define SDP_SPARE_LIFE		HZ

/* Has the connection run its course? */
static bool sdp_conn_finished(const struct sdp_conn *conn)
{
	if (conn->state == SDP_CONN_ABORTING)
		return conn->engine.abort == SDP_STEP_SENT &&
		       !sdp_link_busy(conn->link);
	return sdp_engine_finished(&conn->engine);
}

/**
 * sdp_conn_progress() - act on whatever has changed
 * @conn: the connection
 *
 * This posts what is due, gives up the link of a closed connection, and wakes
 * the socket. Whoever changes a connection calls it before dropping the lock.
 *
 * Context: sdp_conn.lock. May sleep.
 */
void sdp_conn_progress(struct sdp_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	if (sdp_conn_live(conn)) {
		sdp_conn_note_pressure(conn);
		sdp_rx_progress(conn);
		sdp_tx_transmit(conn);
		/* Only now have the spares had their chance to be used. */
		if (sdp_link_has_spares(conn->link))
			sdp_timer_start(conn, SDP_TIMER_SPARES, SDP_SPARE_LIFE);
		sdp_keepalive_watch(conn);
		if (sdp_conn_finished(conn))
			sdp_conn_end(conn, SDP_END_FINISHED);
	}
	if (unlikely(conn->state == SDP_CONN_CLOSED)) {
		sdp_tx_purge(conn);
		sdp_link_detach(conn->link);
	}
	sdp_conn_publish(conn);
}

/* Any context; needs no lock. */
void sdp_conn_interrupt(void *ctx)
{
	struct sdp_conn *conn = ctx;

	set_bit(0, &conn->completions);
	/* A sleeper tests the bit after it has left the queue. */
	if (wq_has_sleeper(&conn->wait))
		wake_up(&conn->wait);
	else
		queue_work(sdp_wq, &conn->poll_work);
}

/**
 * sdp_conn_process_cq() - handle the completions that have been announced
 * @conn: the connection
 *
 * Call it on taking the lock, to see the connection as it is now. If there were
 * any, it also makes progress and wakes the sleepers.
 *
 * Context: sdp_conn.lock. May sleep.
 */
void sdp_conn_process_cq(struct sdp_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	if (!sdp_conn_live(conn) || !test_bit(0, &conn->completions) ||
	    !test_and_clear_bit(0, &conn->completions))
		return;

	if (!sdp_link_poll(conn->link, SDP_POLL_BATCHES)) {
		set_bit(0, &conn->completions);
		queue_work(sdp_wq, &conn->poll_work);
	}
	sdp_conn_progress_and_wake(conn);
}

void sdp_conn_poll_work(struct work_struct *work)
{
	struct sdp_conn *conn = container_of(work, struct sdp_conn, poll_work);
	struct mem_cgroup *old = set_active_memcg(conn->memcg);

	mutex_lock(&conn->lock);
	sdp_conn_process_cq(conn);
	mutex_unlock(&conn->lock);
	set_active_memcg(old);
}

static void sdp_timer_expired(struct sdp_conn *conn, enum sdp_timer timer)
{
	switch (timer) {
	case SDP_TIMER_CLOSE:
		sdp_conn_end(conn, SDP_END_TIMEOUT);
		break;
	case SDP_TIMER_ZERO_WRITE:
		sdp_link_zero_write(conn->link);
		sdp_timer_set(conn, timer,
			      min_t(ulong, jiffies - conn->requested_at, HZ));
		break;
	case SDP_TIMER_CREDIT:
		/* The progress that follows retries any failed allocation. */
		sdp_engine_timeout(&conn->engine);
		break;
	case SDP_TIMER_CORK:
		conn->tx.corked = false;
		break;
	case SDP_TIMER_SOURCE:
		sdp_zcopy_tx_timeout(conn);
		break;
	case SDP_TIMER_SINK:
		sdp_zcopy_rx_timeout(conn);
		break;
	case SDP_TIMER_SPARES:
		sdp_link_free_spares(conn->link);
		break;
	case SDP_TIMER_PROBE:
		sdp_keepalive_timeout(conn);
		break;
	case SDP_TIMER_QUEUE:
		/* A peer can answer probes, and yet hold our requests up. */
		if (sdp_link_retired(conn->link) == conn->keepalive.retired)
			sdp_conn_end(conn, SDP_END_TIMEOUT);
		break;
	case SDP_TIMER_COUNT:
		break;
	}
}

void sdp_conn_timer_work(struct work_struct *work)
{
	struct sdp_conn *conn = container_of(to_delayed_work(work),
					     struct sdp_conn, timer_work);
	struct mem_cgroup *old = set_active_memcg(conn->memcg);
	int timer;

	mutex_lock(&conn->lock);
	sdp_conn_process_cq(conn);
	for (timer = 0; timer < SDP_TIMER_COUNT; timer++) {
		if (!sdp_timer_is_set(conn, timer) ||
		    conn->state == SDP_CONN_CLOSED)
			continue;
		if (time_before(jiffies, conn->deadlines[timer])) {
			sdp_timer_schedule(conn, conn->deadlines[timer]);
			continue;
		}
		sdp_timer_clear(conn, timer);
		sdp_timer_expired(conn, timer);
	}
	sdp_conn_progress_and_wake(conn);
	mutex_unlock(&conn->lock);
	set_active_memcg(old);
}

/**
 * sdp_conn_sleep() - drop the lock until something happens
 * @conn: the connection, on which the caller has made progress
 * @state: the task state to sleep in
 * @timeo: the most jiffies to sleep
 *
 * Context: sdp_conn.lock, which it drops and takes again.
 * Return: what is left of @timeo.
 */
long sdp_conn_sleep(struct sdp_conn *conn, int state, long timeo)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	bool pending;

	lockdep_assert_held(&conn->lock);
	add_wait_queue(&conn->wait, &wait);
	pending = sdp_conn_live(conn) && test_bit(0, &conn->completions);
	mutex_unlock(&conn->lock);
	if (!pending)
		timeo = wait_woken(&wait, state, timeo);
	remove_wait_queue(&conn->wait, &wait);
	mutex_lock(&conn->lock);
	sdp_conn_process_cq(conn);
	return timeo;
}

/**
 * sdp_conn_wait() - sleep as a socket call does
 * @conn: the connection, on which the caller has made progress
 * @timeo: the jiffies that the call has left; updated
 *
 * Context: sdp_conn.lock, which it drops and takes again.
 * Return: 0 after a sleep, or the error for a call that may wait no longer.
 */
int sdp_conn_wait(struct sdp_conn *conn, long *timeo)
{
	if (!*timeo)
		return -EAGAIN;
	if (signal_pending(current))
		return sock_intr_errno(*timeo);
	*timeo = sdp_conn_sleep(conn, TASK_INTERRUPTIBLE, *timeo);
	return 0;
}
