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

static void sdp_conn_note_loss(struct sdp_conn *conn, u64 doubt)
{
	const struct sdp_ends *ends = &conn->link->ends;

	conn->losses++;
	conn->last_loss = conn->loss;
	sdp_stat_inc(conn->sn, SDP_STAT_LOSS + conn->loss);
	sdp_stat_add(conn->sn, SDP_STAT_RECALLED, doubt);
	net_info_ratelimited("%s: lost a link to %pISc (%s); %llu bytes are sent again\n",
			     conn->path.device, &ends->peer.sa,
			     sdp_loss_name(conn->loss), doubt);
}

/* The link is about to be given back, or has been lost and has let go. */
void sdp_conn_detached(struct sdp_conn *conn)
{
	bool open = conn->state == SDP_CONN_OPEN;
	u64 doubt;

	trace_sdp_conn_state(conn->number, "detached", conn->loss);
	conn->attachment = SDP_DETACHED;
	conn->timers &= SDP_TIMERS_WITHOUT_LINK;
	conn->check_due = false;
	conn->rx.zcopy_len = 0;
	conn->rx.owed = false;

	sdp_piece_forget_link(conn);
	doubt = sdp_tx_recall(conn);
	sdp_zcopy_tx_leave(conn);
	sdp_anchor_detached(&conn->anchor, &conn->engine, doubt);

	/* A link that was going anyway is missed only for what it has left. */
	if (!open || (conn->refusal && !doubt))
		conn->loss = SDP_LOSS_NONE;
	if (conn->loss)
		sdp_conn_note_loss(conn, doubt);
	if (doubt && open)
		sdp_keepalive_hand_over(conn);
	conn->link = NULL;
	if (conn->ops && open)
		conn->ops->detached(conn->ctx, conn->refusal, conn->loss);
}

/* The stream has ended. Only a link that has nothing under way is kept. */
static void sdp_conn_wind_up(struct sdp_conn *conn)
{
	sdp_tx_purge(conn);
	if (sdp_conn_has_pieces(conn) || conn->error == -ETIMEDOUT)
		sdp_conn_lose_link(conn, SDP_LOSS_NONE);
	else
		sdp_conn_leave_link(conn, SDP_REFUSAL_CLOSED);
}

static void sdp_conn_run_link(struct sdp_conn *conn)
{
	struct sdp_link *link = conn->link;
	bool unmapped;

	sdp_rx_progress(conn);
	if (unlikely(conn->state == SDP_CONN_ABORTING))
		sdp_zcopy_tx_leave(conn);
	unmapped = unlikely(conn->engine.detach) && sdp_zcopy_tx_leave(conn);
	sdp_tx_transmit(conn);
	/* Only now have the spares had their chance to be used. */
	if (sdp_link_has_surplus(link))
		sdp_timer_start(conn, SDP_TIMER_SURPLUS, SDP_SURPLUS_LIFE);

	if (!unmapped || !sdp_engine_finished(&conn->engine) ||
	    sdp_conn_has_pieces(conn) || sdp_link_busy(link))
		return;
	sdp_stat_inc(conn->sn, SDP_STAT_DETACHES);
	sdp_conn_detached(conn);
	sdp_link_return(link);
	/* The link's reference. Our caller has another. */
	sdp_conn_put(conn);
}

/* Has an abort sent all that it can? */
static bool sdp_conn_flushed(const struct sdp_conn *conn)
{
	return (conn->anchor.strict && !sdp_conn_live(conn)) ||
	       sdp_tx_delivered(conn);
}

/* What is left to do for a connection whose link does not take its bytes. */
static void sdp_conn_run_detached(struct sdp_conn *conn)
{
	if (conn->attachment == SDP_LOST) {
		conn->attachment = SDP_DYING;
		sdp_link_destroy(conn->link);
	}
	if (conn->attachment != SDP_DETACHED)
		return;
	if (conn->state == SDP_CONN_CLOSED) {
		conn->timers = 0;
		if (cancel_delayed_work(&conn->timer_work))
			sdp_conn_put(conn);
	} else if (sdp_tx_pending(conn)) {
		sdp_tx_resume(conn);
	}
}

/**
 * sdp_conn_progress() - act on whatever has changed
 * @conn: the connection
 *
 * This posts what is due, gives up a link that is no longer of use, and wakes
 * the socket. Whoever changes a connection calls it before dropping the lock.
 *
 * Context: sdp_conn.lock. May sleep.
 */
void sdp_conn_progress(struct sdp_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	sdp_conn_note_pressure(conn);
	if (likely(conn->state != SDP_CONN_CLOSED && sdp_conn_live(conn)))
		sdp_conn_run_link(conn);
	if (unlikely(conn->state == SDP_CONN_ABORTING) &&
	    sdp_conn_flushed(conn))
		sdp_conn_end(conn, SDP_END_FINISHED);
	if (unlikely(conn->state == SDP_CONN_CLOSED)) {
		sdp_conn_wind_up(conn);
		if (sdp_conn_live(conn))
			sdp_conn_run_link(conn);
	}
	if (unlikely(!sdp_conn_live(conn)))
		sdp_conn_run_detached(conn);
	if (likely(conn->state != SDP_CONN_CLOSED))
		sdp_keepalive_watch(conn);
	sdp_choice_watch(conn);
	sdp_conn_publish(conn);
}

/* The caller has a reference, or is the link. */
static void sdp_conn_queue_poll(struct sdp_conn *conn)
{
	sdp_conn_get(conn);
	if (!queue_work(sdp_wq, &conn->poll_work))
		sdp_conn_put(conn);
}

/* Any context; needs no lock. */
void sdp_conn_interrupt(void *ctx)
{
	struct sdp_conn *conn = ctx;

	/* A sleeper looks for an interrupt after it has left the queue. */
	if (wq_has_sleeper(&conn->wait))
		wake_up(&conn->wait);
	else
		sdp_conn_queue_poll(conn);
}

static enum sdp_loss sdp_link_loss(const struct sdp_link *link)
{
	if (sdp_link_error(link) == -ENETDOWN)
		return SDP_LOSS_DEVICE;
	if (sdp_link_error(link) == -ETIMEDOUT)
		return SDP_LOSS_SILENCE;
	return sdp_link_qp_failed(link) ? SDP_LOSS_ERROR : SDP_LOSS_PEER;
}

static void sdp_conn_poll(struct sdp_conn *conn, int batches)
{
	struct sdp_link *link = conn->link;
	/* The news can overtake the last messages, so judge it after them. */
	bool down = sdp_link_is_down(link);

	if (!sdp_link_poll(link, down ? INT_MAX : batches))
		sdp_conn_queue_poll(conn);
	sdp_rx_receive(conn);
	if (likely(!down) || !sdp_conn_live(conn))
		return;

	/* Its owner may drop a link as soon as it has come back. */
	if (sdp_engine_finished(&conn->engine))
		sdp_stat_inc(conn->sn, SDP_STAT_DETACHES);
	else if (conn->state == SDP_CONN_OPEN && sdp_link_qp_failed(link))
		sdp_stat_inc(conn->sn, SDP_STAT_LINK_ERRORS);
	sdp_conn_lose_link(conn, sdp_link_loss(link));
}

/* Take in all that the link has received, announced or not. */
void sdp_conn_drain(struct sdp_conn *conn)
{
	if (!sdp_conn_live(conn))
		return;
	sdp_conn_poll(conn, INT_MAX);
	if (sdp_conn_live(conn))
		sdp_rx_progress(conn);
}

/**
 * sdp_conn_poll_once() - look for completions that have not been announced
 * @conn: a connection that is live
 *
 * Context: sdp_conn.lock. May sleep.
 * Return: true if there were some, which have been acted on.
 */
bool sdp_conn_poll_once(struct sdp_conn *conn)
{
	if (!sdp_link_poll_batch(conn->link))
		return false;
	sdp_rx_receive(conn);
	sdp_conn_progress_and_wake(conn);
	return true;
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
	if (!sdp_conn_live(conn) || !sdp_link_take_interrupt(conn->link))
		return;
	sdp_conn_poll(conn, SDP_POLL_BATCHES);
	sdp_conn_progress_and_wake(conn);
}

void sdp_conn_poll_work(struct work_struct *work)
{
	struct sdp_conn *conn = container_of(work, struct sdp_conn, poll_work);
	struct mem_cgroup *old = set_active_memcg(conn->memcg);

	sdp_conn_lock(conn);
	mutex_unlock(&conn->lock);
	set_active_memcg(old);
	sdp_conn_put(conn);
}

static void sdp_conn_check_idle(struct sdp_conn *conn)
{
	long left = conn->active_at - jiffies +
		    msecs_to_jiffies(READ_ONCE(conn->sn->idle_ms));

	if (left > 0 && !sdp_switch_delay())
		sdp_timer_set(conn, SDP_TIMER_IDLE, left);
	else
		sdp_conn_leave_link(conn, SDP_REFUSAL_IDLE);
}

static void sdp_timer_expired(struct sdp_conn *conn, enum sdp_timer timer)
{
	switch (timer) {
	case SDP_TIMER_CLOSE:
		/* It may have waited only for what the peer might repeat. */
		sdp_conn_end(conn, sdp_tx_delivered(conn) ? SDP_END_FINISHED :
							    SDP_END_TIMEOUT);
		break;
	case SDP_TIMER_GIVE_UP:
		sdp_keepalive_give_up(conn);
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
	case SDP_TIMER_SURPLUS:
		sdp_rx_shed(conn);
		break;
	case SDP_TIMER_PROBE:
		sdp_keepalive_timeout(conn);
		break;
	case SDP_TIMER_ACK:
		sdp_engine_want_ack(&conn->engine);
		break;
	case SDP_TIMER_IDLE:
		sdp_conn_check_idle(conn);
		break;
	case SDP_TIMER_CHECK:
		sdp_keepalive_check(conn);
		break;
	case SDP_TIMER_QUEUE:
	case SDP_TIMER_DETACH:
		sdp_conn_lose_link(conn, SDP_LOSS_SILENCE);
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

	sdp_conn_lock(conn);
	for (timer = 0; timer < SDP_TIMER_COUNT; timer++) {
		if (!sdp_timer_is_set(conn, timer) ||
		    (timer >= SDP_TIMER_CREDIT && !sdp_conn_live(conn)))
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
	sdp_conn_put(conn);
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
	pending = sdp_conn_live(conn) && sdp_link_interrupted(conn->link);
	mutex_unlock(&conn->lock);
	if (!pending)
		timeo = wait_woken(&wait, state, timeo);
	remove_wait_queue(&conn->wait, &wait);
	sdp_conn_lock(conn);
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
