// SPDX-License-Identifier: GPL-2.0
/* From the send queue to the wire, as far as credits allow. */

#include "internal.h"

#define SDP_CORK_DELAY		(HZ / 5)
#define SDP_UPDATE_DELAY	(HZ / 10)

static void sdp_tx_note(struct sdp_conn *conn, const struct sdp_msg *msg)
{
	trace_sdp_msg_tx(conn->link->number, msg);
	sdp_stat_inc(conn->sn, SDP_STAT_MESSAGES_TX);
	/* What we do for the stream earns the peer its answers and updates. */
	if (sdp_msg_moves_bytes(msg) || msg->advert.len)
		conn->keepalive.flood_count = 0;
	if (msg->payload || msg->mid == SDP_MID_RDMA_WR_COMPL)
		conn->tx.data_seq = msg->mseq;
	if (msg->payload)
		sdp_count_bytes(conn, SDP_STAT_BCOPY_TX, msg->payload);
	else if (msg->mid == SDP_MID_DATA)
		sdp_stat_inc(conn->sn, SDP_STAT_CREDIT_UPDATES_TX);
}

/**
 * sdp_tx_post_header() - queue a message that has no buffer
 * @conn: the connection
 * @msg: the message, as the engine has handed it out
 * @payload: its one byte of payload, if it has any
 *
 * Context: sdp_conn.lock, and the link has room.
 */
void sdp_tx_post_header(struct sdp_conn *conn, const struct sdp_msg *msg,
			const u8 *payload)
{
	bool last = msg->mid == SDP_MID_DISCONN ||
		    msg->mid == SDP_MID_ABORT_CONN;
	u8 wire[SDP_HEADER_MAX + 1];
	u32 len = sdp_msg_encode(msg, wire);

	if (msg->payload)
		wire[len++] = *payload;
	sdp_tx_note(conn, msg);
	sdp_link_send_short(conn->link, wire, len, last,
			    msg->invalidate && conn->peer_invalidates ?
			    &msg->advert.rkey : NULL);
	if (msg->mid == SDP_MID_DISCONN)
		sdp_conn_stream_moved(conn);
}

static void sdp_tx_free(struct sdp_conn *conn, struct sdp_buf *buf)
{
	conn->tx.mem -= sdp_buf_truesize(buf);
	sdp_conn_put_buf(conn, buf);
}

/* Runs inside a poll, so under the lock. */
void sdp_tx_sent(void *ctx, struct sdp_buf *buf)
{
	struct sdp_conn *conn = ctx;

	conn->tx.in_flight -= sdp_buf_len(buf);
	sdp_tx_free(conn, buf);
}

/* Send @buf, which is on no list and counts in tx.mem, as Data. */
void sdp_tx_post_data(struct sdp_conn *conn, struct sdp_buf *buf)
{
	struct sdp_tx *tx = &conn->tx;
	u32 len = sdp_buf_len(buf);
	struct sdp_msg msg;
	bool streaming;

	/*
	 * Each half of a ping-pong acknowledges the other, and then no
	 * completion is needed. In a stream, one is: see sdp_tx_holds().
	 */
	streaming = sdp_tx_unacked(conn);

	sdp_engine_send_data(&conn->engine, len, buf->urgent, &msg);
	sdp_msg_encode(&msg, sdp_buf_data(buf));
	sdp_tx_note(conn, &msg);

	if (buf->end <= SDP_SHORT_MAX) {
		sdp_link_send_short(conn->link, buf->data, buf->end, streaming,
				    NULL);
		sdp_tx_free(conn, buf);
	} else {
		tx->in_flight += len;
		sdp_link_send(conn->link, buf);
	}
}

/* Is the end of the stream to wait for more? If so, not for long. */
bool sdp_tx_corked(struct sdp_conn *conn)
{
	if (!conn->tx.corked || (conn->shutdown & SEND_SHUTDOWN))
		return false;
	sdp_timer_start(conn, SDP_TIMER_CORK, SDP_CORK_DELAY);
	return true;
}

/*
 * Should a buffer with room wait for more? Under cork it does. Otherwise it
 * waits only for a completion that is on its way, so writes coalesce exactly
 * when they come faster than the wire takes them.
 */
static bool sdp_tx_holds(struct sdp_conn *conn, const struct sdp_buf *buf)
{
	if (!sdp_buf_room(buf) || conn->state != SDP_CONN_OPEN ||
	    (conn->shutdown & SEND_SHUTDOWN))
		return false;
	return sdp_tx_corked(conn) || sdp_link_busy(conn->link);
}

static void sdp_tx_note_stall(struct sdp_conn *conn)
{
	bool stalled = !sdp_credit_for_payload(&conn->link->credit);

	if (stalled && !conn->tx.stalled)
		sdp_stat_inc(conn->sn, SDP_STAT_CREDIT_STALLS);
	conn->tx.stalled = stalled;
}

static bool sdp_tx_next_buf(struct sdp_conn *conn)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_buf *buf = sdp_buf_first(&tx->queue);

	if (!sdp_engine_may_send_data(&conn->engine) || sdp_tx_holds(conn, buf))
		return false;
	list_del(&buf->node);
	tx->posted_bufs++;
	tx->unsent -= sdp_buf_len(buf);
	sdp_tx_post_data(conn, buf);
	return true;
}

/* Is a piece next in the stream, rather than a buffer? */
static bool sdp_tx_piece_due(const struct sdp_tx *tx)
{
	const struct sdp_piece *piece = sdp_first_piece(&tx->waiting);

	return piece && piece->after == tx->posted_bufs;
}

/* Move the stream on by one step. Return: false if it has to wait. */
static bool sdp_tx_stream(struct sdp_conn *conn)
{
	struct sdp_source *source = &conn->engine.source;

	if (sdp_tx_pending(conn)) {
		sdp_tx_note_stall(conn);
		if (sdp_tx_piece_due(&conn->tx) ? sdp_zcopy_tx_step(conn) :
						  sdp_tx_next_buf(conn)) {
			sdp_timer_clear(conn, SDP_TIMER_CORK);
			/* Without pieces, there is no timer to restart. */
			if (sdp_timer_is_set(conn, SDP_TIMER_SOURCE) ||
			    !list_empty(&conn->tx.advertised))
				sdp_zcopy_tx_reset_timer(conn);
			sdp_conn_stream_moved(conn);
			return true;
		}
	}
	if (!source->written || source->close_due)
		return false;
	sdp_source_close_target(source);
	return true;
}

/* Fetch a message that is due now that the stream has none to send. */
static bool sdp_tx_next_idle(struct sdp_conn *conn, struct sdp_msg *msg)
{
	struct sdp_engine *engine = &conn->engine;

	if (conn->state == SDP_CONN_ABORTING) {
		sdp_tx_purge(conn);
		sdp_engine_abort(engine);
		return sdp_engine_next_control(engine, msg);
	}
	if ((conn->shutdown & SEND_SHUTDOWN) && !sdp_tx_pending(conn) &&
	    list_empty(&conn->tx.advertised))
		sdp_engine_shutdown(engine);
	return sdp_engine_next_idle(engine, msg);
}

/**
 * sdp_tx_transmit() - post whatever credits and the send queue allow
 * @conn: a connection that is live
 *
 * sdp_conn_progress() does this and more.
 *
 * Context: sdp_conn.lock. May sleep.
 */
void sdp_tx_transmit(struct sdp_conn *conn)
{
	struct sdp_msg msg;

	lockdep_assert_held(&conn->lock);
	while (sdp_link_room(conn->link)) {
		if (!sdp_engine_next_control(&conn->engine, &msg)) {
			if (sdp_tx_stream(conn))
				continue;
			/* A stream that waits may have queued a request too. */
			if (!sdp_link_room(conn->link) ||
			    !sdp_tx_next_idle(conn, &msg))
				break;
		}
		sdp_tx_post_header(conn, &msg, NULL);
	}
	if (!list_empty(&conn->ended))
		sdp_piece_release_ended(conn);
	sdp_link_post_sends(conn->link);
	if (sdp_engine_wants_timer(&conn->engine))
		sdp_timer_start(conn, SDP_TIMER_CREDIT, SDP_UPDATE_DELAY);
}

/* Drop all that has not been posted. */
void sdp_tx_purge(struct sdp_conn *conn)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_buf *buf, *next;
	struct sdp_piece *piece;

	list_for_each_entry_safe(buf, next, &tx->queue, node) {
		list_del(&buf->node);
		sdp_tx_free(conn, buf);
	}
	tx->posted_bufs = tx->queued_bufs;
	tx->unsent = 0;
	while ((piece = sdp_first_piece(&tx->waiting)))
		sdp_piece_end(conn, piece);
}
