// SPDX-License-Identifier: GPL-2.0
/* ZCopy at the sink: what the peer, the device and the clock make happen. */

#include "internal.h"

/* How long an idle stream keeps a reader's pages pinned. */
#define SDP_SINK_AVAIL_TIMEOUT	HZ

static bool sdp_zcopy_awaits_peer(const struct sdp_conn *conn)
{
	return conn->engine.sink.reads || conn->engine.sink.cancel;
}

/**
 * sdp_zcopy_rx_reset_timer() - restart the sink's timer
 * @conn: the connection
 *
 * It runs for the first of these that is outstanding: a Read or a cancel, which
 * the peer's kernel has to answer; our SinkAvail, which the peer's program has
 * to fill; or a SrcAvail, which our program has to read.
 *
 * Context: sdp_conn.lock.
 */
void sdp_zcopy_rx_reset_timer(struct sdp_conn *conn)
{
	if (!sdp_conn_live(conn))
		return;
	if (sdp_zcopy_awaits_peer(conn))
		sdp_timer_set(conn, SDP_TIMER_SINK, SDP_PEER_TIMEOUT);
	else if (conn->rx.sink_avail)
		sdp_timer_set(conn, SDP_TIMER_SINK, SDP_SINK_AVAIL_TIMEOUT);
	else if (sdp_rx_offered(conn))
		sdp_timer_set(conn, SDP_TIMER_SINK, sdp_grace(conn));
	else
		sdp_timer_clear(conn, SDP_TIMER_SINK);
}

/**
 * sdp_zcopy_read() - post a Read that fills a piece
 * @conn: the connection
 * @piece: the piece, which is freed if it can have no region
 * @from: what sdp_zcopy_next() has found
 *
 * Context: sdp_conn.lock. May sleep.
 * Return: true if it was posted.
 */
bool sdp_zcopy_read(struct sdp_conn *conn, struct sdp_piece *piece,
		    const struct sdp_advert *from)
{
	piece->dest = true;
	piece->span.for_read = true;
	if (!sdp_piece_map(conn, piece)) {
		sdp_piece_free(piece);
		return false;
	}
	piece->posted_at = jiffies;
	sdp_mr_read(conn->link, piece->mr, from->rkey, from->va);
	sdp_link_post_sends(conn->link);
	sdp_sink_claim(&conn->engine.sink, piece->span.len);
	list_add_tail(&piece->node, &conn->rx.reading);
	sdp_zcopy_rx_reset_timer(conn);
	return true;
}

/**
 * sdp_zcopy_bounce() - start a Read into private buffers
 * @conn: the connection
 *
 * Context: sdp_conn.lock. May sleep.
 * Return: false if nothing is on offer, or there is no room or region for it.
 */
bool sdp_zcopy_bounce(struct sdp_conn *conn)
{
	struct sdp_rx *rx = &conn->rx;
	u32 len = SDP_BUF_SIZE;
	struct sdp_piece *piece;
	struct sdp_advert next;

	if (!sdp_zcopy_next(conn, &next) || (rx->bytes && !sdp_rx_room(conn)))
		return false;
	rx->bounced = min(rx->bounced + 1, SDP_SMALL_READER);
	if (rx->bounced == SDP_SMALL_READER && !rx->cramped)
		len = clamp_t(u32, min(sdp_rx_room(conn), rx->read_max), len,
			      SDP_READ_AHEAD);
	piece = sdp_piece_bounce(conn, min(round_down(len, SDP_BUF_SIZE),
					   next.len));
	return piece && sdp_zcopy_read(conn, piece, &next);
}

/**
 * sdp_zcopy_rx_cancel() - ask for the buffer of our SinkAvail back, if any
 * @conn: the connection
 *
 * Context: sdp_conn.lock.
 */
void sdp_zcopy_rx_cancel(struct sdp_conn *conn)
{
	if (!sdp_conn_live(conn) || !conn->rx.sink_avail ||
	    conn->engine.sink.cancel)
		return;
	sdp_sink_cancel(&conn->engine.sink);
	sdp_zcopy_rx_reset_timer(conn);
}

/**
 * sdp_zcopy_rx_decline() - have the bytes on offer sent as Data
 * @conn: a connection that is live
 *
 * poll() may have announced them, and some programs take an EAGAIN after that
 * for an error. So the next call waits for them, as it would have for a Read.
 *
 * Context: sdp_conn.lock.
 */
void sdp_zcopy_rx_decline(struct sdp_conn *conn)
{
	conn->rx.owed |= !conn->rx.bytes && sdp_rx_offered(conn);
	sdp_sink_decline(&conn->engine.sink);
}

/*
 * The reader is late. To decline would only cost a source that can wait its
 * copy: Reads fill the queue as well, and once it is full nothing moves anyway.
 * Return: false if the offer has to be declined.
 */
static bool sdp_zcopy_keep_offer(struct sdp_conn *conn)
{
	const struct sdp_rx *rx = &conn->rx;

	if (!rx->can_wait || rx->copies ||
	    !READ_ONCE(conn->sn->zcopy_threshold))
		return false;
	return (rx->bytes && !sdp_rx_room(conn)) || sdp_zcopy_bounce(conn);
}

void sdp_zcopy_rx_timeout(struct sdp_conn *conn)
{
	if (sdp_zcopy_awaits_peer(conn)) {
		sdp_conn_lose_link(conn, SDP_LOSS_SILENCE);
	} else if (conn->rx.sink_avail) {
		conn->rx.zcopy_len = 0;
		sdp_zcopy_rx_cancel(conn);
	} else if (conn->rx.readers) {
		sdp_zcopy_rx_reset_timer(conn);
	} else if (sdp_rx_offered(conn) && !sdp_zcopy_keep_offer(conn)) {
		sdp_zcopy_miss(conn, SDP_STAT_MISS_TIMEOUT);
		sdp_zcopy_rx_decline(conn);
	}
}

/* A SrcAvail has brought more to read. */
void sdp_zcopy_rx_offered(struct sdp_conn *conn, const struct sdp_msg *msg)
{
	/* They must not show as readable to a call that will not fetch them. */
	if (!conn->path.mr_pages ||
	    (conn->rx.impatient && !sdp_rx_is_quick(conn))) {
		sdp_sink_decline(&conn->engine.sink);
		return;
	}
	conn->rx.arrived = true;
	conn->rx.zcopy_len = msg->advert.len;
	conn->rx.can_wait = msg->flags & SDP_FLAG_CAN_WAIT;
	if (!sdp_timer_is_set(conn, SDP_TIMER_SINK))
		sdp_zcopy_rx_reset_timer(conn);
}

/* Our SinkAvail is retired. */
void sdp_zcopy_rx_returned(struct sdp_conn *conn, u32 filled)
{
	struct sdp_piece *piece = conn->rx.sink_avail;

	conn->rx.sink_avail = NULL;
	conn->rx.head += filled;
	if (filled)
		conn->rx.zcopy_len = filled;
	sdp_count_received(conn, SDP_STAT_WRITE_RX, filled);
	piece->moved = filled;
	list_add_tail(&piece->node, &conn->ended);
	sdp_zcopy_rx_reset_timer(conn);
	/* The reader has died, and another must not see a gap in the stream. */
	if (filled && list_empty(&piece->call_node)) {
		conn->anchor.rx.broken = true;
		sdp_conn_end(conn, SDP_END_RESET);
	}
}

/* Keep the Reads of calls that cannot wait well within their time. */
static void sdp_zcopy_size_reads(struct sdp_conn *conn,
				 const struct sdp_piece *piece)
{
	long took = jiffies - piece->posted_at, wait = sdp_read_wait(conn);
	u32 len = piece->span.len, most = conn->rx.read_max;

	if (took > wait / 2)
		most = min(most, len / 2);
	else if (took <= wait / 4)
		most = max(most, len * 2);
	conn->rx.read_max = clamp_t(u32, most, SDP_BUF_SIZE, SDP_MR_BYTES_MAX);
}

static void sdp_zcopy_read_done(struct sdp_conn *conn, struct sdp_piece *piece,
				struct list_head *fetched)
{
	sdp_sink_read_done(&conn->engine.sink, piece->span.len);
	sdp_zcopy_rx_reset_timer(conn);
	sdp_zcopy_size_reads(conn, piece);

	if (piece->kind != SDP_PIECE_BOUNCE) {
		piece->moved = piece->span.len;
		conn->rx.head += piece->moved;
		sdp_count_received(conn, SDP_STAT_READ_RX, piece->moved);
	}
	list_splice_tail_init(&piece->bounces, fetched);
	piece->mr = NULL;
	sdp_piece_end(conn, piece);
}

/* Is the task that would read the offer waiting for the peer to read? */
static bool sdp_zcopy_crossed(const struct sdp_conn *conn)
{
	const struct sdp_tx *tx = &conn->tx;

	if (!tx->zcopy_wait || !sdp_rx_offered(conn) || conn->rx.readers)
		return false;
	/* A reply can arrive before the task has seen its send end. */
	if (list_empty(&tx->advertised) && list_empty(&tx->waiting))
		return false;
	return !conn->rx.reader || conn->rx.reader == tx->owner;
}

/*
 * Finish the Reads that have completed, and decline a SrcAvail that has crossed
 * ours. The buffers of those that were not direct go to @fetched.
 */
void sdp_zcopy_rx_progress(struct sdp_conn *conn, struct list_head *fetched)
{
	struct sdp_piece *piece;

	while ((piece = sdp_first_piece(&conn->rx.reading)) &&
	       sdp_mr_release(conn->link, piece->mr))
		sdp_zcopy_read_done(conn, piece, fetched);

	if (sdp_zcopy_crossed(conn)) {
		sdp_zcopy_miss(conn, SDP_STAT_MISS_CROSSED);
		sdp_zcopy_rx_decline(conn);
	}
}
