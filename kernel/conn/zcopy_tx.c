// SPDX-License-Identifier: GPL-2.0
/*
 * ZCopy at the source: from the queue of pieces to the peer.
 *
 * A piece is written if the sink has lent a buffer, and advertised if not.
 * What the sink declines goes as Data: a call that awaits its piece gets the
 * rest back to copy, and any other piece is copied here as credits allow.
 */

#include "internal.h"

/* After n misses in a row, 2^(n - 1) - 1 pieces are copied untried. */
#define SDP_MISSES_MAX		13

/* Is a piece next in the stream? */
bool sdp_zcopy_tx_due(const struct sdp_conn *conn)
{
	const struct sdp_piece *piece = sdp_first_piece(&conn->tx.waiting);

	return piece && piece->after == conn->tx.posted_bufs;
}

/*
 * Restart the clock on the pieces. The sink declines what its reader leaves
 * lying, so for an advertised piece this is only a backstop.
 */
void sdp_zcopy_tx_progress(struct sdp_conn *conn)
{
	/* A peer must not put a cancel off by reading a byte at a time. */
	if (conn->engine.source.cancel)
		return;
	if (!list_empty(&conn->tx.advertised))
		sdp_timer_set(conn, SDP_TIMER_SOURCE, sdp_grace(conn) + HZ);
	else if (conn->tx.lending && !list_empty(&conn->tx.waiting))
		sdp_timer_set(conn, SDP_TIMER_SOURCE, sdp_grace(conn));
	else
		sdp_timer_clear(conn, SDP_TIMER_SOURCE);
}

/* Put @piece at the end of the stream. */
void sdp_zcopy_queue(struct sdp_conn *conn, struct sdp_piece *piece)
{
	struct sdp_tx *tx = &conn->tx;

	if (!list_empty(&tx->queue))
		sdp_buf_last(&tx->queue)->sealed = true;
	piece->after = tx->queued_bufs;
	list_add_tail(&piece->node, &tx->waiting);
	sdp_engine_pipeline(&conn->engine);
	if (!sdp_timer_is_set(conn, SDP_TIMER_SOURCE))
		sdp_zcopy_tx_progress(conn);
}

static void sdp_zcopy_missed(struct sdp_conn *conn, enum sdp_stat why)
{
	struct sdp_tx *tx = &conn->tx;

	sdp_zcopy_miss(conn, why);
	tx->misses = min(tx->misses + 1, SDP_MISSES_MAX);
	tx->skip = BIT(tx->misses - 1) - 1;
}

/* Has the reader missed so often that the next piece is to be copied? */
bool sdp_zcopy_backs_off(struct sdp_conn *conn)
{
	/* A reader that has lent its buffer is certainly there. */
	if (!conn->tx.skip || conn->engine.source.target_count)
		return false;
	conn->tx.skip--;
	sdp_zcopy_miss(conn, SDP_STAT_MISS_BACKOFF);
	return true;
}

/* Give a call back the pieces that the peer does not know of. */
static void sdp_zcopy_cut(struct sdp_conn *conn)
{
	struct sdp_piece *piece, *next;

	conn->tx.cuts++;
	list_for_each_entry_safe(piece, next, &conn->tx.waiting, node)
		if (!piece->async)
			sdp_piece_end(conn, piece);
}

/* And ask the peer for the others. */
void sdp_zcopy_cancel(struct sdp_conn *conn)
{
	struct sdp_source *source = &conn->engine.source;

	sdp_zcopy_cut(conn);
	if (source->count && !source->cancel)
		sdp_timer_set(conn, SDP_TIMER_SOURCE, SDP_PEER_PATIENCE);
	sdp_source_cancel(source);
	sdp_zcopy_tx_progress(conn);
}

void sdp_zcopy_tx_purge(struct sdp_conn *conn)
{
	struct sdp_piece *piece, *next;

	list_for_each_entry_safe(piece, next, &conn->tx.waiting, node)
		sdp_piece_end(conn, piece);
}

void sdp_zcopy_tx_timeout(struct sdp_conn *conn)
{
	struct sdp_tx *tx = &conn->tx;

	if (conn->engine.source.cancel) {
		sdp_conn_end(conn, -ETIMEDOUT);
	} else if (list_empty(&tx->advertised) &&
		   (!tx->lending || sdp_link_busy(&conn->link))) {
		/* It is the wire that is slow, not the reader. */
		sdp_zcopy_tx_progress(conn);
	} else {
		if (list_empty(&tx->advertised))
			sdp_zcopy_missed(conn, SDP_STAT_MISS_TIMEOUT);
		sdp_zcopy_cancel(conn);
	}
}

static void sdp_zcopy_moved(struct sdp_conn *conn, struct sdp_piece *piece,
			    u32 len)
{
	piece->moved += len;
	if (piece->async)
		conn->tx.piece_bytes -= len;
	if (!sdp_piece_left(piece))
		sdp_piece_end(conn, piece);
}

static bool sdp_zcopy_copy(struct sdp_conn *conn, struct sdp_piece *piece)
{
	u32 len = min(sdp_piece_left(piece), sdp_conn_mss(conn));
	struct sdp_buf *buf;

	/* The CPU reads the pages only once the device has let go of them. */
	if (piece->mr && !sdp_mr_release(&conn->link, piece->mr))
		return false;
	piece->mr = NULL;
	if (!sdp_engine_may_send_data(&conn->engine))
		return false;

	buf = sdp_tx_alloc(conn, len);
	if (!buf) {
		sdp_timer_start(conn, SDP_TIMER_CREDIT, SDP_ALLOC_RETRY);
		return false;
	}
	sdp_piece_copy_out(piece, sdp_buf_data(buf) + buf->end, len);
	buf->end += len;
	conn->tx.mem += sdp_buf_truesize(buf);
	sdp_tx_post_data(conn, buf);

	if (piece->notice)
		uarg_to_msgzc(piece->notice)->zerocopy = 0;
	sdp_zcopy_moved(conn, piece, len);
	return true;
}

/* The device cannot have @piece, so it goes as Data. */
static void sdp_zcopy_unmappable(struct sdp_conn *conn, struct sdp_piece *piece)
{
	if (piece->async)
		piece->copy = true;
	else
		sdp_zcopy_cut(conn);
}

static void sdp_zcopy_write(struct sdp_conn *conn, struct sdp_piece *piece,
			    const struct sdp_advert *target)
{
	u32 len = min(sdp_piece_left(piece), target->len);

	if (!sdp_piece_map(conn, piece)) {
		sdp_zcopy_unmappable(conn, piece);
		return;
	}
	sdp_mr_write(&conn->link, piece->mr, piece->moved, len, target->rkey,
		     target->va);
	sdp_source_wrote(&conn->engine.source, len);
	sdp_count_bytes(conn, SDP_STAT_WRITE_TX, len);
	/* SIOCOUTQ is all that tells a program when spliced pages are free. */
	if (piece->async) {
		piece->written += len;
		conn->tx.in_flight += len;
	}
	conn->tx.misses = 0;
	conn->tx.skip = 0;
	sdp_zcopy_moved(conn, piece, len);
}

static void sdp_zcopy_advertise(struct sdp_conn *conn, struct sdp_piece *piece)
{
	struct sdp_advert advert = { .len = sdp_piece_left(piece) };
	struct sdp_msg msg;
	u8 first;

	/* In Combined mode a piece is advertised once, so is not mapped yet. */
	sdp_piece_copy_out(piece, &first,
			   sdp_source_inline_len(&conn->engine.source));
	if (!sdp_piece_map_for_read(conn, piece)) {
		sdp_zcopy_unmappable(conn, piece);
		return;
	}
	sdp_mr_expose(&conn->link, piece->mr, &advert.rkey, &advert.va);
	advert.va += piece->moved;
	sdp_engine_advertise(&conn->engine, &advert, &msg);
	sdp_tx_post_header(conn, &msg, &first);
	list_move_tail(&piece->node, &conn->tx.advertised);
	sdp_zcopy_moved(conn, piece, msg.payload);
}

/* Decide on a piece that no call awaits. Return: false if it is to grow. */
static bool sdp_zcopy_settle(struct sdp_conn *conn, struct sdp_piece *piece)
{
	if (!piece->threshold)
		return true;
	if (piece->room && list_is_singular(&conn->tx.waiting) &&
	    list_empty(&conn->tx.queue) && sdp_tx_corked(conn))
		return false;

	piece->copy = piece->span.len < piece->threshold ||
		      sdp_zcopy_backs_off(conn);
	piece->threshold = 0;
	piece->room = 0;
	return true;
}

/* Move the piece that is due on by a step. Return: false if it must wait. */
bool sdp_zcopy_transmit(struct sdp_conn *conn)
{
	struct sdp_piece *piece = sdp_first_piece(&conn->tx.waiting);
	struct sdp_advert target;

	if (conn->state != SDP_CONN_OPEN || !sdp_zcopy_settle(conn, piece))
		return false;
	if (piece->copy)
		return sdp_zcopy_copy(conn, piece);
	if (sdp_link_room(&conn->link) < SDP_MR_WRS)
		return false;

	if (sdp_source_target(&conn->engine.source, &target))
		sdp_zcopy_write(conn, piece, &target);
	else if (sdp_engine_may_advertise(&conn->engine) &&
		 !(piece->mr && sdp_mr_busy(&conn->link, piece->mr)))
		sdp_zcopy_advertise(conn, piece);
	else
		return false;
	return true;
}

/* The sink has answered our SrcAvails, in one way or another. */
void sdp_zcopy_answered(struct sdp_conn *conn, const struct sdp_event *event)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_piece *piece;

	if (event->taken) {
		if (event->finished)
			tx->misses = 0;
		sdp_count_bytes(conn, SDP_STAT_READ_TX, event->taken);
		sdp_zcopy_moved(conn, sdp_first_piece(&tx->advertised),
				event->taken);
		sdp_close_progress(conn);
	} else {
		list_for_each_entry(piece, &tx->advertised, node)
			piece->copy = event->declined;
		list_splice_init(&tx->advertised, &tx->waiting);
	}
	if (event->declined) {
		sdp_zcopy_missed(conn, SDP_STAT_MISS_DECLINED);
		sdp_zcopy_cut(conn);
	}
	sdp_zcopy_tx_progress(conn);
}
