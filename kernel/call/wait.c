// SPDX-License-Identifier: GPL-2.0
/* How a call waits: for the connection, for its turn, and for room to write. */

#include <linux/sched/clock.h>
#include <linux/sched/signal.h>

#include "internal.h"

#define SDP_KILL_TIMEOUT	HZ

/* For the answer to a cancel, if read_wait_ms allows no wait at all. */
#define SDP_CANCEL_WAIT		(HZ / 10)

/* Poll the CQ once instead of sleeping, if SO_BUSY_POLL has time left. */
static bool sdp_call_spin(struct sdp_conn *conn, struct sdp_call *call)
{
#ifdef CONFIG_NET_RX_BUSY_POLL
	u64 usec = READ_ONCE(call->sk->sk_ll_usec), now;

	if (!usec || !call->timeo || !sdp_conn_live(conn) ||
	    signal_pending(current))
		return false;
	now = local_clock();
	if (!call->spin_until)
		call->spin_until = now + usec * NSEC_PER_USEC;
	if (now >= call->spin_until)
		return false;

	if (!sdp_conn_poll_once(conn)) {
		mutex_unlock(&conn->lock);
		cond_resched();
		sdp_conn_lock(conn);
	}
	return true;
#else
	return false;
#endif
}

/* sdp_conn_wait() within the time-out of @call. */
int sdp_call_wait(struct sdp_conn *conn, struct sdp_call *call)
{
	if (sdp_call_spin(conn, call))
		return 0;
	return sdp_conn_wait(conn, &call->timeo);
}

/*
 * Wait for what ends by itself whatever the peer's program does. A task that
 * is killed still waits a moment, so that its pages are rarely left behind.
 */
int sdp_call_wait_killable(struct sdp_conn *conn, struct sdp_call *call)
{
	long left = SDP_KILL_TIMEOUT - call->killed_for;

	if (!fatal_signal_pending(current))
		sdp_conn_sleep(conn, TASK_KILLABLE, MAX_SCHEDULE_TIMEOUT);
	else if (left)
		call->killed_for = SDP_KILL_TIMEOUT -
				   sdp_conn_sleep(conn, TASK_IDLE, left);
	else
		return -EINTR;
	return 0;
}

/*
 * Wait for the peer's kernel or adapter, which a call may do a little longer
 * than for its program. The caller sees @call->hurried before that time starts.
 * Return: false, without a wait, when it is over.
 */
bool sdp_call_wait_briefly(struct sdp_conn *conn, struct sdp_call *call)
{
	long limit = sdp_read_wait(conn) ?: SDP_CANCEL_WAIT, left;
	int state = TASK_KILLABLE;

	if (!call->hurried) {
		call->hurried = sdp_call_wait(conn, call);
		return true;
	}
	if (fatal_signal_pending(current)) {
		limit = min_t(long, limit, SDP_KILL_TIMEOUT);
		state = TASK_IDLE;
	}
	left = limit - call->overtime;
	if (left <= 0)
		return false;
	call->overtime += left - sdp_conn_sleep(conn, state, left);
	return true;
}

/*
 * Wait for a Read that does not fill this call's buffer, and so can be left to
 * itself. Return: 0, or the error for a call that may wait no longer.
 */
int sdp_call_wait_read(struct sdp_conn *conn, struct sdp_call *call)
{
	if (sdp_rx_is_quick(conn) && sdp_call_wait_briefly(conn, call))
		return 0;
	if (call->overtime)
		sdp_link_note_slow(conn->link);
	/* What follows it must not show as readable meanwhile. */
	if (!call->timeo) {
		sdp_sink_decline(&conn->engine.sink);
		return -EAGAIN;
	}
	return sdp_call_wait(conn, call);
}

/* Wait for the Data of a declined offer. Return: false if it is overdue. */
bool sdp_call_wait_owed(struct sdp_conn *conn, struct sdp_call *call)
{
	if (sdp_call_wait_briefly(conn, call))
		return true;
	conn->rx.owed = false;
	sdp_link_note_slow(conn->link);
	return false;
}

/*
 * Wait for news of the call's pieces. If the peer keeps them for too long, only
 * stopping the link gets them back.
 * Return: 0; or -EINTR if the task is killed, and has left them behind.
 */
int sdp_call_wait_pieces(struct sdp_conn *conn, struct sdp_call *call)
{
	if (sdp_call_wait_briefly(conn, call))
		return 0;
	sdp_conn_lose_link(conn, SDP_LOSS_STALL);
	sdp_conn_progress_and_wake(conn);
	if (!sdp_call_wait_killable(conn, call))
		return 0;
	sdp_call_abandon(call);
	return -EINTR;
}

/* Wait for the writer before, which may be in a page fault or in ZCopy. */
int sdp_send_wait_turn(struct sdp_conn *conn, struct sdp_call *call)
{
	int err;

	while (conn->tx.owner) {
		conn->contended = true;
		if (conn->tx.zcopy_wait) {
			sdp_want_space(call->sk);
			err = sdp_call_wait(conn, call);
		} else {
			err = sdp_call_wait_killable(conn, call);
		}
		if (err)
			return err;
	}
	return 0;
}

int sdp_send_wait_space(struct sdp_conn *conn, struct sdp_call *call)
{
	int err = 0;

	sdp_conn_disown(conn, &conn->tx.owner);
	sdp_conn_progress(conn);
	while (!err && !sdp_send_error(conn) &&
	       !sdp_tx_writable(conn, conn->tx.mem, sdp_tx_unsent(&conn->tx))) {
		sdp_want_space(call->sk);
		err = sdp_call_wait(conn, call);
	}
	return err ?: sdp_send_own(conn, call);
}
