// SPDX-License-Identifier: GPL-2.0
/* ZCopy at the sink: what the peer, the device and the clock make happen. */

#include "internal.h"

/* How long an idle stream keeps a reader's pages pinned. */
#define SDP_LEND_PATIENCE	HZ

static bool sdp_zcopy_awaits_peer(const struct sdp_conn *conn)
{
	return conn->engine.sink.reads || conn->engine.sink.recall;
}

/* Restart the clock: on the peer's kernel, on its program, or on our reader. */
void sdp_zcopy_rx_watch(struct sdp_conn *conn)
{
	if (sdp_zcopy_awaits_peer(conn))
		sdp_timer_set(conn, SDP_TIMER_SINK, SDP_PEER_PATIENCE);
	else if (conn->rx.lent)
		sdp_timer_set(conn, SDP_TIMER_SINK, SDP_LEND_PATIENCE);
	else if (sdp_rx_offered(conn))
		sdp_timer_set(conn, SDP_TIMER_SINK, sdp_grace(conn));
	else
		sdp_timer_clear(conn, SDP_TIMER_SINK);
}

/* Ask for the lent buffer back, if there is one. */
void sdp_zcopy_recall(struct sdp_conn *conn)
{
	if (!conn->rx.lent || conn->engine.sink.recall)
		return;
	sdp_sink_recall(&conn->engine.sink);
	sdp_zcopy_rx_watch(conn);
}

void sdp_zcopy_rx_timeout(struct sdp_conn *conn)
{
	if (sdp_zcopy_awaits_peer(conn)) {
		sdp_conn_end(conn, -ETIMEDOUT);
	} else if (conn->rx.lent) {
		conn->rx.bulk = 0;
		sdp_zcopy_recall(conn);
	} else if (conn->rx.readers) {
		sdp_zcopy_rx_watch(conn);
	} else if (sdp_rx_offered(conn)) {
		sdp_zcopy_miss(conn, SDP_STAT_MISS_TIMEOUT);
		sdp_sink_decline(&conn->engine.sink);
	}
}

/* Our SinkAvail is retired. */
void sdp_zcopy_returned(struct sdp_conn *conn, u32 filled)
{
	struct sdp_piece *piece = conn->rx.lent;

	conn->rx.lent = NULL;
	conn->rx.head += filled;
	if (filled)
		conn->rx.bulk = filled;
	sdp_count_bytes(conn, SDP_STAT_WRITE_RX, filled);
	piece->moved = filled;
	list_add_tail(&piece->node, &conn->ended);
	sdp_zcopy_rx_watch(conn);
	/* The reader has died, and another must not see a gap in the stream. */
	if (filled && list_empty(&piece->call_node))
		sdp_conn_reset(conn, -ECONNRESET);
}

static void sdp_zcopy_read_done(struct sdp_conn *conn, struct sdp_piece *piece)
{
	sdp_sink_read_done(&conn->engine.sink, piece->span.len);
	sdp_zcopy_rx_watch(conn);

	if (piece->bounce) {
		sdp_rx_enqueue(conn, piece->bounce);
		piece->bounce = NULL;
	} else {
		piece->moved = piece->span.len;
		conn->rx.head += piece->moved;
		sdp_count_bytes(conn, SDP_STAT_READ_RX, piece->moved);
	}
	piece->mr = NULL;
	sdp_piece_end(conn, piece);
}

/* Is the task that would read the offer waiting for the peer to read? */
static bool sdp_zcopy_crossed(const struct sdp_conn *conn)
{
	const struct sdp_tx *tx = &conn->tx;

	if (!tx->lending || !sdp_rx_offered(conn) || conn->rx.readers)
		return false;
	/* A reply can arrive before the task has seen its send end. */
	if (list_empty(&tx->advertised) && list_empty(&tx->waiting))
		return false;
	return !conn->rx.reader || conn->rx.reader == tx->owner->task;
}

void sdp_zcopy_rx_progress(struct sdp_conn *conn)
{
	struct sdp_piece *piece;

	while ((piece = sdp_first_piece(&conn->rx.reading)) &&
	       sdp_mr_release(&conn->link, piece->mr))
		sdp_zcopy_read_done(conn, piece);

	if (sdp_zcopy_crossed(conn)) {
		sdp_zcopy_miss(conn, SDP_STAT_MISS_CROSSED);
		sdp_sink_decline(&conn->engine.sink);
	}
}
