// SPDX-License-Identifier: GPL-2.0
/* The ways in which a connection ends: in order, by reset, or by time. */

#include "internal.h"
#include "trace.h"

/* For AbortConn, and the data before it, to leave. */
#define SDP_ABORT_PATIENCE	HZ

/* For the peer of an orphan to take any more of its data. */
#define SDP_ORPHAN_PATIENCE	(300 * HZ)

static void sdp_conn_set_error(struct sdp_conn *conn, int error)
{
	if (error == -ETIMEDOUT)
		sdp_stat_inc(conn->sn, SDP_STAT_TIMEOUTS);
	conn->error = error;
	sdp_conn_report_error(conn);
}

/* Stop at once. What has been received stays readable. */
void sdp_conn_end(struct sdp_conn *conn, int error)
{
	lockdep_assert_held(&conn->lock);
	if (conn->state == SDP_CONN_CLOSED)
		return;

	if (conn->state != SDP_CONN_ABORTING)
		sdp_conn_set_error(conn, error);
	sdp_conn_set_state(conn, SDP_CONN_CLOSED);
	sdp_tx_purge(conn);
	sdp_pool_drain(conn);
	sdp_conn_settle(conn);
	sdp_conn_queue_cm(conn);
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

	trace_sdp_fault(conn->link.number, names[fault], fault);
	sdp_stat_inc(conn->sn, SDP_STAT_PROTOCOL_ERRORS);
	sdp_conn_end(conn, conn->opened ? -ECONNRESET : -EPROTO);
}

void sdp_conn_reset_by_peer(struct sdp_conn *conn, int error)
{
	if (conn->state == SDP_CONN_OPEN && error == -ECONNRESET) {
		sdp_stat_inc(conn->sn, SDP_STAT_RESETS_RX);
		/* As TCP does in CLOSE_WAIT. */
		if (conn->rx.eof && !(conn->shutdown & SEND_SHUTDOWN))
			error = -EPIPE;
	}
	sdp_conn_end(conn, error);
}

/* The link of a connection that was open has gone down. */
void sdp_conn_disconnected(struct sdp_conn *conn, int error)
{
	bool orderly;

	/* A reject can come even now. */
	if (error == -ECONNREFUSED || error == -EAGAIN)
		error = -ECONNRESET;
	orderly = conn->rx.eof && error == -ECONNRESET;

	if (orderly && conn->engine.disconn == SDP_STEP_SENT) {
		sdp_conn_end(conn, 0);
	} else if (orderly && conn->state == SDP_CONN_OPEN && !conn->tx.mem &&
		   !conn->tx.lending && !sdp_tx_unacked(conn)) {
		/* The peer's orphan has expired, which on TCP is silent. */
		conn->peer_left = true;
		sdp_conn_end(conn, 0);
	} else {
		if (conn->state == SDP_CONN_OPEN &&
		    READ_ONCE(conn->link.broken))
			sdp_stat_inc(conn->sn, SDP_STAT_LINK_ERRORS);
		sdp_conn_reset_by_peer(conn, error);
	}
}

/*
 * Reset the connection. Stopping the queue pair now would lose the last
 * writes, which TCP would have sent ahead of its RST, so those go first.
 */
void sdp_conn_reset(struct sdp_conn *conn, int error)
{
	if (conn->state != SDP_CONN_OPEN) {
		if (conn->state != SDP_CONN_ABORTING)
			sdp_conn_end(conn, error);
		return;
	}

	sdp_conn_set_error(conn, error);
	sdp_conn_set_state(conn, SDP_CONN_ABORTING);
	sdp_stat_inc(conn->sn, SDP_STAT_RESETS_TX);
	sdp_timer_set(conn, SDP_TIMER_CLOSE, SDP_ABORT_PATIENCE);
}

static bool sdp_close_disconn_left(const struct sdp_conn *conn)
{
	return conn->engine.disconn == SDP_STEP_SENT &&
	       !sdp_link_busy(&conn->link);
}

/* Has the connection run its course? */
void sdp_close_check(struct sdp_conn *conn)
{
	if (conn->state == SDP_CONN_ABORTING ?
	    conn->engine.abort == SDP_STEP_SENT && !sdp_link_busy(&conn->link) :
	    sdp_engine_finished(&conn->engine))
		sdp_conn_end(conn, 0);
}

/* Some of the stream has left, which buys an orphan more time. */
void sdp_close_progress(struct sdp_conn *conn)
{
	unsigned long patience = SDP_ORPHAN_PATIENCE;

	conn->tx.moved_at = jiffies;
	if (!conn->counted || conn->state != SDP_CONN_OPEN)
		return;
	if (conn->engine.disconn == SDP_STEP_SENT)
		patience = READ_ONCE(conn->net->ipv4.sysctl_tcp_fin_timeout);
	sdp_timer_set(conn, SDP_TIMER_CLOSE, patience);
}

void sdp_close_retire(struct sdp_conn *conn)
{
	if (conn->counted)
		sdp_quota_return(SDP_QUOTA_ORPHANS, 1);
}

void sdp_close_timeout(struct sdp_conn *conn)
{
	sdp_conn_end(conn, -ETIMEDOUT);
}

int sdp_conn_shutdown(struct sdp_conn *conn, u8 how)
{
	int err = 0;

	sdp_conn_lock(conn);
	if (conn->state != SDP_CONN_OPEN && !conn->peer_left)
		err = -ENOTCONN;
	conn->shutdown |= how;
	if (how & RCV_SHUTDOWN)
		sdp_zcopy_recall(conn);
	sdp_conn_unlock(conn);
	return err;
}

/* Cut the ties to the socket or listener. No callback runs after this. */
static void sdp_conn_orphan(struct sdp_conn *conn)
{
	conn->settled = NULL;
	conn->sk = NULL;
	conn->orphan = true;
	conn->shutdown = SHUTDOWN_MASK;
}

/* An orphan beyond the cap gets no more time than an abort would. */
static void sdp_close_admit(struct sdp_conn *conn)
{
	conn->counted = sdp_quota_take(SDP_QUOTA_ORPHANS, 1);
	if (conn->counted) {
		sdp_close_progress(conn);
		return;
	}
	sdp_stat_inc(conn->sn, SDP_STAT_LIMIT_REFUSALS);
	sdp_timer_set(conn, SDP_TIMER_CLOSE, SDP_ABORT_PATIENCE);
}

/* Close in order, and wait up to @linger for the peer to have it all. */
void sdp_conn_close(struct sdp_conn *conn, long linger)
{
	sdp_conn_lock(conn);
	sdp_conn_orphan(conn);
	if (!conn->opened || conn->rx.bytes || sdp_rx_offered(conn))
		sdp_conn_reset(conn, -ECONNRESET);
	sdp_rx_purge(conn);
	if (conn->state == SDP_CONN_OPEN)
		sdp_close_admit(conn);
	sdp_conn_flush(conn);

	while (conn->state == SDP_CONN_OPEN && !sdp_close_disconn_left(conn))
		if (sdp_conn_wait(conn, &linger))
			break;
	sdp_conn_unlock(conn);
}

/* Close by reset. Calls that are still inside the connection fail. */
void sdp_conn_abort(struct sdp_conn *conn)
{
	sdp_conn_lock(conn);
	sdp_conn_orphan(conn);
	sdp_conn_reset(conn, -ECONNRESET);
	sdp_rx_purge(conn);
	sdp_conn_unlock(conn);
}
