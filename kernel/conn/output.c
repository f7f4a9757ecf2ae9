// SPDX-License-Identifier: GPL-2.0
/* From the send queue to the wire, as far as credits allow. */

#include "internal.h"

#define SDP_CORK_DELAY		(HZ / 5)
#define SDP_UPDATE_DELAY	(HZ / 10)

/* Of a link's queue entries, one in so many may go to a buffer with room. */
#define SDP_EARLY_SHARE		(SDP_DEPTH_MIN + 1)

static void sdp_tx_note(struct sdp_conn *conn, const struct sdp_msg *msg)
{
	trace_sdp_msg_tx(conn->number, msg);
	sdp_stat_inc(conn->sn, SDP_STAT_MESSAGES_TX);
	/* What we do for the stream earns the peer its answers and updates. */
	if (sdp_msg_moves_bytes(msg) || msg->advert.len)
		conn->keepalive.flood_count = 0;
	if (msg->payload)
		sdp_count_sent(conn, SDP_STAT_BCOPY_TX, msg->payload);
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
	u8 wire[SDP_HEADER_MAX + 1];
	u32 len = sdp_msg_encode(msg, wire);

	if (msg->payload)
		wire[len++] = *payload;
	sdp_tx_note(conn, msg);
	sdp_link_send_short(conn->link, wire, len, false,
			    msg->invalidate && conn->peer_invalidates ?
			    &msg->advert.rkey : NULL);
}

/*
 * Is it time to ask for an acknowledgment, with @more bytes retained? What is
 * retained and what is corked must not make the socket unwritable.
 */
static bool sdp_tx_retains_much(const struct sdp_conn *conn, u32 more)
{
	return conn->tx.retained_mem + more > sdp_conn_sndbuf(conn) / 8 &&
	       !sdp_engine_awaits_ack(&conn->engine);
}

/* Send @buf, which is on no list and counts in tx.mem, as Data. */
void sdp_tx_post_data(struct sdp_conn *conn, struct sdp_buf *buf)
{
	u32 len = sdp_buf_len(buf);
	struct sdp_msg msg;
	bool streaming;

	/*
	 * Each half of a ping-pong acknowledges the other, and then no
	 * completion is needed. In a stream, one is: see sdp_tx_holds().
	 */
	streaming = sdp_engine_unacked(&conn->engine);

	if (sdp_tx_retains_much(conn, sdp_buf_truesize(buf)))
		sdp_engine_ask_next(&conn->engine);
	sdp_engine_send_data(&conn->engine, len, buf->urgent, &msg);
	sdp_msg_encode(&msg, sdp_buf_data(buf));
	sdp_tx_note(conn, &msg);

	sdp_tx_retain(conn, buf, msg.mseq);
	if (buf->end <= SDP_SHORT_MAX)
		sdp_link_send_short(conn->link, buf->data, buf->end, streaming,
				    NULL);
	else
		sdp_link_send(conn->link, buf);
}

/* Is the end of the stream to wait for more? If so, not for long. */
bool sdp_tx_corked(struct sdp_conn *conn)
{
	if (!conn->tx.corked || (conn->shutdown & SEND_SHUTDOWN))
		return false;
	/* The program would not be told that it can add more. */
	if (!sdp_tx_below_lowat(conn, sdp_tx_unsent(&conn->tx)))
		return false;
	sdp_timer_start(conn, SDP_TIMER_CORK, SDP_CORK_DELAY);
	return true;
}

/*
 * Should a buffer with room wait for more? Under cork it does. Otherwise it
 * waits only for a completion that is on its way, so writes coalesce exactly
 * when they come faster than the wire takes them. On a long path that wait is
 * a round trip, which the first few are spared.
 */
static bool sdp_tx_holds(struct sdp_conn *conn, const struct sdp_buf *buf)
{
	if (!sdp_buf_room(buf) || conn->state != SDP_CONN_OPEN ||
	    (conn->shutdown & SEND_SHUTDOWN))
		return false;
	return sdp_tx_corked(conn) ||
	       (sdp_link_busy(conn->link) &&
		conn->tx.early >= conn->link->depth / SDP_EARLY_SHARE);
}

static void sdp_tx_note_stall(struct sdp_conn *conn)
{
	bool stalled = !sdp_credit_for_payload(&conn->link->credit);

	if (stalled && !conn->tx.stalled)
		sdp_stat_inc(conn->sn, SDP_STAT_CREDIT_STALLS);
	conn->tx.stalled = stalled;
}

/* @buf was filled before the link came, and is too long for the peer. */
static bool sdp_tx_post_front(struct sdp_conn *conn, struct sdp_buf *buf)
{
	struct sdp_buf *front = sdp_tx_alloc(conn, conn->mss);
	u8 *data = sdp_buf_data(buf) + buf->start;

	if (!front) {
		sdp_timer_start(conn, SDP_TIMER_CREDIT, SDP_ALLOC_RETRY);
		return false;
	}
	memcpy(sdp_buf_data(front) + front->end, data, conn->mss);
	front->end += conn->mss;
	buf->end -= conn->mss;
	memmove(data, data + conn->mss, sdp_buf_len(buf));

	conn->tx.mem += sdp_buf_truesize(front);
	conn->tx.unsent -= conn->mss;
	sdp_tx_post_data(conn, front);
	return true;
}

static bool sdp_tx_next_buf(struct sdp_conn *conn)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_buf *buf = sdp_buf_first(&tx->queue);

	if (!sdp_tx_may_post_data(conn) || sdp_tx_holds(conn, buf))
		return false;
	if (unlikely(sdp_buf_len(buf) > conn->mss))
		return sdp_tx_post_front(conn, buf);
	if (!sdp_link_busy(conn->link))
		tx->early = 0;
	else if (sdp_buf_room(buf) && tx->early < U8_MAX)
		tx->early++;
	list_del(&buf->node);
	tx->posted_bufs++;
	tx->unsent -= sdp_buf_len(buf);
	sdp_tx_post_data(conn, buf);
	return true;
}

/* Has the peer sent Ready, and is the link going to stay? */
static bool sdp_tx_may_flow(struct sdp_conn *conn)
{
	if (likely(conn->anchor.tx.state == SDP_SENDER_LINK &&
		   !conn->engine.detach && !conn->keepalive.blocked))
		return true;
	conn->tx.stalled = true;
	return false;
}

/* Move the stream on by one step. Return: false if it has to wait. */
static bool sdp_tx_stream(struct sdp_conn *conn)
{
	struct sdp_source *source = &conn->engine.source;

	if (sdp_tx_pending(conn) && sdp_tx_may_flow(conn)) {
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

/* Fetch a message that goes ahead of the stream. */
static bool sdp_tx_next_control(struct sdp_conn *conn, struct sdp_msg *msg)
{
	struct sdp_anchor *anchor = &conn->anchor;

	if (unlikely(anchor->reply_due || !anchor->rx.ready ||
		     anchor->tx.state == SDP_SENDER_ASKING) &&
	    sdp_anchor_next(anchor, &conn->engine, sdp_rx_may_flow(conn), msg))
		return true;
	return sdp_engine_next_control(&conn->engine, msg);
}

/*
 * An abort waits for the peer's kernel, but not for its reader. It is the
 * reader's turn if every message has been answered, and no credit has come.
 */
static void sdp_tx_abort(struct sdp_conn *conn)
{
	const struct sdp_credit *credit = &conn->link->credit;

	sdp_engine_want_ack(&conn->engine);
	if (!sdp_tx_pending(conn) || sdp_credit_for_payload(credit) ||
	    sdp_engine_awaits_ack(&conn->engine))
		return;
	if (sdp_credit_tx_unacked(credit, credit->tx_seq))
		sdp_engine_ask_next(&conn->engine);
	else if (list_empty(&conn->tx.advertised))
		sdp_tx_purge(conn);
}

/* Fetch a message that is due now that the stream has none to send. */
static bool sdp_tx_next_idle(struct sdp_conn *conn, struct sdp_msg *msg)
{
	struct sdp_engine *engine = &conn->engine;

	if (unlikely(conn->state == SDP_CONN_ABORTING) &&
	    conn->anchor.tx.state == SDP_SENDER_LINK && !engine->detach)
		sdp_tx_abort(conn);
	/* FIN and RST wait until the peer is known to have the stream. */
	if (unlikely((conn->shutdown & SEND_SHUTDOWN) ||
		     conn->state == SDP_CONN_ABORTING) &&
	    !sdp_tx_pending(conn) && list_empty(&conn->tx.advertised)) {
		sdp_engine_want_ack(engine);
		if (conn->orphan)
			sdp_conn_leave_link(conn, SDP_REFUSAL_CLOSED);
	}
	if (conn->tx.retained_mem && sdp_tx_retains_much(conn, 0))
		sdp_engine_want_ack(engine);
	/* Each answer uses up a buffer, which is not posted again. */
	if (unlikely(conn->rx.draining) && !engine->detach &&
	    engine->credit->posted > SDP_RING_MIN &&
	    !sdp_engine_awaits_ack(engine))
		sdp_engine_ask_next(engine);
	return sdp_engine_next_idle(engine, msg);
}

/**
 * sdp_tx_transmit() - post whatever credits and the send queue allow
 * @conn: the connection
 *
 * sdp_conn_progress() does this and more.
 *
 * Context: sdp_conn.lock. May sleep.
 */
void sdp_tx_transmit(struct sdp_conn *conn)
{
	struct sdp_msg msg;

	lockdep_assert_held(&conn->lock);
	if (!sdp_conn_live(conn))
		return;
	while (sdp_link_room(conn->link)) {
		if (!sdp_tx_next_control(conn, &msg)) {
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

	/* A stream that is cut short must not seem to end. */
	conn->fin_first &= !sdp_tx_pending(conn);
	list_for_each_entry_safe(buf, next, &tx->queue, node) {
		list_del(&buf->node);
		sdp_tx_free(conn, buf);
	}
	/* An advertised piece may yet come back, and is then due. */
	tx->queued_bufs = tx->posted_bufs;
	tx->unsent = tx->returning ? sdp_buf_len(tx->returning) : 0;
	while ((piece = sdp_first_piece(&tx->waiting)))
		sdp_piece_end(conn, piece);
}
