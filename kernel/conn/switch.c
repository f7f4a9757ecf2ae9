// SPDX-License-Identifier: GPL-2.0
/*
 * Where a direction changes path: the bytes that pass between the queues and
 * TCP. The socket layer carries them, and serialises all calls of this file.
 */

#include "internal.h"

/**
 * sdp_conn_switch() - move the sender from TCP to the link
 * @conn: the connection
 * @seq: TCP's write_seq, to which nobody can add any more
 *
 * Context: Process context. Takes sdp_conn.lock, so not under lock_sock().
 * Return: true if sends now have to go through this layer.
 */
bool sdp_conn_switch(struct sdp_conn *conn, u32 seq)
{
	bool switched;

	sdp_conn_lock(conn);
	/* An owner is still to find out that its stream has returned to TCP. */
	switched = conn->view.may_switch && !conn->tx.owner;
	if (switched) {
		sdp_sender_switch(&conn->anchor.tx, seq);
		sdp_stat_inc(conn->sn, SDP_STAT_SWITCHES);
	}
	sdp_conn_unlock(conn);
	return switched;
}

/* Bytes have been refused. To drop more would keep TCP's window open. */
static bool sdp_conn_awaits_reset(const struct sdp_conn *conn)
{
	const struct sdp_receiver *receiver = &conn->anchor.rx;

	return conn->error && !receiver->fenced && !receiver->repeating &&
	       READ_ONCE(conn->sk->sk_state) != TCP_CLOSE;
}

/**
 * sdp_conn_wants() - ask how much to take out of TCP
 * @conn: the connection
 * @seq: the sequence number of TCP's first unread byte
 * @more: a call has to see this many bytes at once
 *
 * Context: Process context. Takes sdp_conn.lock, so not under lock_sock().
 * Return: the most bytes for sdp_conn_input(), or 0.
 */
u32 sdp_conn_wants(struct sdp_conn *conn, u32 seq, size_t more)
{
	struct sdp_receiver *receiver = &conn->anchor.rx;
	u32 want;

	sdp_conn_lock(conn);
	want = sdp_receiver_wants(receiver, seq);
	if (!sdp_receiver_guards(receiver)) {
		if (!want && conn->rx.bytes && sdp_rx_data(conn) < more)
			want = min_t(size_t, more - sdp_rx_data(conn), INT_MAX);
		if (!sdp_rx_has_room(conn))
			want = 0;
	} else if (sdp_conn_awaits_reset(conn)) {
		want = 0;
	}
	sdp_conn_unlock(conn);
	return want;
}

static void sdp_conn_input_done(struct sdp_conn *conn, enum sdp_fault fault)
{
	/* A reset may cut a record short. */
	if (fault && conn->state != SDP_CONN_CLOSED)
		sdp_conn_fault(conn, fault);
	if (conn->anchor.lost)
		sdp_conn_lose_link(conn, SDP_LOSS_PEER);
	/* Nothing will be written into the reader's buffer. */
	if (!conn->anchor.rx.fenced)
		sdp_zcopy_rx_cancel(conn);
	sdp_conn_unlock(conn);
}

/**
 * sdp_conn_input() - take bytes that have come by TCP
 * @conn: the connection
 * @seq: the sequence number of the first
 * @buf: at least one byte, and no more than it wanted; consumed
 *
 * Context: Process context. Takes sdp_conn.lock, so not under lock_sock().
 * Return: how many of them were the stream's.
 */
u32 sdp_conn_input(struct sdp_conn *conn, u32 seq, struct sdp_buf *buf)
{
	enum sdp_fault fault;
	bool refused;
	u32 len;

	sdp_conn_lock(conn);
	refused = conn->orphan || conn->anchor.rx.deaf;
	fault = sdp_anchor_input(&conn->anchor, seq, sdp_buf_data(buf),
				 buf->end, &buf->start);
	len = fault ? 0 : sdp_buf_len(buf);
	if (len && refused)
		sdp_conn_end(conn, SDP_END_RESET);
	if (len && !refused)
		sdp_rx_enqueue(conn, buf);
	else
		sdp_buf_free(buf);
	sdp_conn_input_done(conn, fault);
	return len;
}

/**
 * sdp_conn_drop_mark() - make the queue's urgent byte an ordinary one
 * @conn: a connection whose anchor has a newer one
 *
 * Context: Process context. Takes sdp_conn.lock, so not under lock_sock().
 */
void sdp_conn_drop_mark(struct sdp_conn *conn)
{
	sdp_conn_lock(conn);
	sdp_rx_unmark(conn);
	sdp_conn_unlock(conn);
}

/**
 * sdp_conn_input_stops() - say why TCP will not hand over what was wanted
 * @conn: the connection
 * @ended: TCP is at its end; otherwise its next byte is an urgent one
 *
 * Context: Process context. Takes sdp_conn.lock, so not under lock_sock().
 */
void sdp_conn_input_stops(struct sdp_conn *conn, bool ended)
{
	struct sdp_anchor *anchor = &conn->anchor;

	sdp_conn_lock(conn);
	sdp_conn_input_done(conn, ended ? sdp_receiver_end(&anchor->rx) :
					  sdp_anchor_unmarked(anchor));
}

/* Return: a buffer that counts in tx.mem and tx.unsent; or NULL. */
static struct sdp_buf *sdp_tx_take(struct sdp_conn *conn)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_buf *buf;

	if (conn->anchor.tx.resume_due) {
		struct sdp_resume resume = sdp_anchor_record(&conn->anchor);

		buf = sdp_buf_alloc(SDP_RECORD_LEN);
		if (buf) {
			sdp_resume_encode(&resume, sdp_buf_data(buf));
			buf->end = SDP_RECORD_LEN;
			tx->mem += sdp_buf_truesize(buf);
		}
	} else if (sdp_tx_piece_due(tx)) {
		buf = sdp_zcopy_tx_copy(conn);
	} else {
		buf = sdp_buf_first(&tx->queue);
		list_del(&buf->node);
		tx->posted_bufs++;
		return buf;
	}
	if (buf)
		tx->unsent += sdp_buf_len(buf);
	return buf;
}

static void sdp_tx_written(struct sdp_conn *conn, u32 len)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_buf *buf = tx->returning;

	buf->start += len;
	tx->unsent -= len;
	sdp_conn_stream_moved(conn);
	if (sdp_buf_len(buf))
		return;
	conn->anchor.tx.resume_due = false;
	tx->returning = NULL;
	tx->mem -= sdp_buf_truesize(buf);
	sdp_buf_free(buf);
}

/**
 * sdp_conn_output() - fetch the next bytes of a sender that returns to TCP
 * @conn: the connection
 * @written: how many bytes TCP has taken of the last answer
 * @record: set to whether they are ours, and not the stream's
 *
 * Context: Process context. Takes sdp_conn.lock, so not under lock_sock().
 * Return: a buffer, which is the caller's to read until the next call; NULL if
 * there is nothing to write; or -ENOMEM.
 */
struct sdp_buf *sdp_conn_output(struct sdp_conn *conn, u32 written,
				bool *record)
{
	struct sdp_sender *sender = &conn->anchor.tx;
	struct sdp_tx *tx = &conn->tx;
	struct sdp_buf *buf = NULL;

	sdp_conn_lock(conn);
	if (written)
		sdp_tx_written(conn, written);
	if (conn->state != SDP_CONN_CLOSED &&
	    sender->state == SDP_SENDER_RETURNING) {
		if (!tx->returning && !sender->resume_due &&
		    !sdp_tx_pending(conn)) {
			sdp_sender_returned(sender);
		} else {
			tx->returning = tx->returning ?: sdp_tx_take(conn);
			buf = tx->returning ?: ERR_PTR(-ENOMEM);
		}
	}
	*record = sender->resume_due;
	sdp_conn_unlock(conn);
	return buf;
}
