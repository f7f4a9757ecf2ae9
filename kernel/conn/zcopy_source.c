// SPDX-License-Identifier: GPL-2.0
/*
 * ZCopy at the source: from the queue of pieces to the peer.
 *
 * A piece is written if the sink has sent a SinkAvail, and advertised if not.
 * What the sink declines goes as Data: a call that awaits its piece gets the
 * rest back to copy, and any other piece is copied here as credits allow.
 */

#include <linux/highmem.h>

#include "internal.h"

/* After n misses in a row, 2^(n - 1) - 1 pieces are copied untried. */
#define SDP_MISSES_MAX		13

/*
 * Restart the clock on the pieces. The sink declines what its reader leaves
 * lying, so for an advertised piece this is only a backstop.
 */
void sdp_zcopy_tx_reset_timer(struct sdp_conn *conn)
{
	/* A peer must not put a cancel off by reading a byte at a time. */
	if (!sdp_conn_live(conn) || conn->engine.source.cancel)
		return;
	if (!list_empty(&conn->tx.advertised))
		sdp_timer_set(conn, SDP_TIMER_SOURCE, sdp_grace(conn) + HZ);
	else if (conn->tx.zcopy_wait && !list_empty(&conn->tx.waiting))
		sdp_timer_set(conn, SDP_TIMER_SOURCE, sdp_grace(conn));
	else
		sdp_timer_clear(conn, SDP_TIMER_SOURCE);
}

/**
 * sdp_zcopy_tx_queue() - put a piece at the end of the stream
 * @conn: the connection
 * @piece: a piece that is on no list
 *
 * Context: sdp_conn.lock.
 */
void sdp_zcopy_tx_queue(struct sdp_conn *conn, struct sdp_piece *piece)
{
	struct sdp_tx *tx = &conn->tx;

	if (!list_empty(&tx->queue))
		sdp_buf_last(&tx->queue)->sealed = true;
	piece->after = tx->queued_bufs;
	list_add_tail(&piece->node, &tx->waiting);
	if (sdp_conn_settled(conn))
		sdp_engine_pipeline(&conn->engine);
	if (!sdp_timer_is_set(conn, SDP_TIMER_SOURCE))
		sdp_zcopy_tx_reset_timer(conn);
}

static void sdp_zcopy_raise_backoff(struct sdp_conn *conn, enum sdp_stat why)
{
	struct sdp_tx *tx = &conn->tx;

	sdp_zcopy_miss(conn, why);
	tx->misses = min(tx->misses + 1, SDP_MISSES_MAX);
	tx->skip = BIT(tx->misses - 1) - 1;
}

/**
 * sdp_zcopy_tx_backs_off() - ask whether to try ZCopy for the next piece
 * @conn: the connection
 *
 * Each answer of true is counted as a miss, and shortens the back-off.
 *
 * Context: sdp_conn.lock.
 * Return: true if the reader has missed so often that the piece is to be
 * copied.
 */
bool sdp_zcopy_tx_backs_off(struct sdp_conn *conn)
{
	/* A reader that has sent a SinkAvail is certainly there. */
	if (!conn->tx.skip || conn->engine.source.target_count)
		return false;
	conn->tx.skip--;
	sdp_zcopy_miss(conn, SDP_STAT_MISS_BACKOFF);
	return true;
}

/* Give a call back the pieces that the peer does not know of. */
static void sdp_zcopy_return_pieces(struct sdp_conn *conn)
{
	struct sdp_piece *piece, *next;

	conn->tx.generation++;
	list_for_each_entry_safe(piece, next, &conn->tx.waiting, node)
		if (!piece->async)
			sdp_piece_end(conn, piece);
}

/**
 * sdp_zcopy_tx_cancel() - get an interrupted call's pieces back
 * @conn: the connection
 *
 * Those that the peer does not know of end at once, and the others when it has
 * answered a SrcAvailCancel.
 *
 * Context: sdp_conn.lock.
 */
void sdp_zcopy_tx_cancel(struct sdp_conn *conn)
{
	struct sdp_source *source = &conn->engine.source;

	sdp_zcopy_return_pieces(conn);
	if (!sdp_conn_live(conn))
		return;
	if (source->count && !source->cancel)
		sdp_timer_set(conn, SDP_TIMER_SOURCE, SDP_PEER_TIMEOUT);
	sdp_source_cancel(source);
	sdp_zcopy_tx_reset_timer(conn);
}

/*
 * The link or the stream is going, so the rest of the pieces will be copied.
 * Return: true once none that waits has a region.
 */
bool sdp_zcopy_tx_leave(struct sdp_conn *conn)
{
	struct sdp_piece *piece;
	bool unmapped = true;

	sdp_zcopy_tx_cancel(conn);
	list_for_each_entry(piece, &conn->tx.waiting, node) {
		piece->copy = true;
		piece->threshold = 0;
		piece->room = 0;
		if (piece->mr && sdp_mr_release(conn->link, piece->mr))
			piece->mr = NULL;
		unmapped &= !piece->mr;
	}
	return unmapped;
}

void sdp_zcopy_tx_timeout(struct sdp_conn *conn)
{
	struct sdp_tx *tx = &conn->tx;

	if (conn->engine.source.cancel) {
		sdp_conn_lose_link(conn, SDP_LOSS_SILENCE);
	} else if (list_empty(&tx->advertised) &&
		   (!tx->zcopy_wait || sdp_link_busy(conn->link))) {
		/* It is the wire that is slow, not the reader. */
		sdp_zcopy_tx_reset_timer(conn);
	} else {
		if (list_empty(&tx->advertised))
			sdp_zcopy_raise_backoff(conn, SDP_STAT_MISS_TIMEOUT);
		sdp_zcopy_tx_cancel(conn);
	}
}

/* Copy the next @len unmoved bytes of a piece that is not mapped. */
static void sdp_piece_copy_out(const struct sdp_piece *piece, u8 *to, u32 len)
{
	u32 at = piece->span.offset + piece->moved;

	while (len) {
		u32 n = min_t(u32, len, PAGE_SIZE - offset_in_page(at));

		sdp_dma_assert_cpu(&piece->span.dma_state);
		memcpy_from_page(to, piece->pages[at / PAGE_SIZE],
				 offset_in_page(at), n);
		to += n;
		at += n;
		len -= n;
	}
}

/*
 * Take the next bytes of the piece that is due, which has no region.
 * Return: a buffer that counts in tx.mem; or NULL.
 */
struct sdp_buf *sdp_zcopy_tx_copy(struct sdp_conn *conn)
{
	struct sdp_piece *piece = sdp_first_piece(&conn->tx.waiting);
	u32 len = min(sdp_piece_left(piece), conn->mss);
	struct sdp_buf *buf = sdp_tx_alloc(conn, len);

	if (!buf)
		return NULL;
	sdp_piece_copy_out(piece, sdp_buf_data(buf) + buf->end, len);
	buf->end += len;
	conn->tx.mem += sdp_buf_truesize(buf);
	if (piece->uarg)
		uarg_to_msgzc(piece->uarg)->zerocopy = 0;
	sdp_piece_advance(conn, piece, len);
	return buf;
}

static bool sdp_zcopy_copy(struct sdp_conn *conn, struct sdp_piece *piece)
{
	struct sdp_buf *buf;

	/* The CPU reads the pages only once the device has let go of them. */
	if (piece->mr && !sdp_mr_release(conn->link, piece->mr))
		return false;
	piece->mr = NULL;
	if (!sdp_tx_may_post_data(conn))
		return false;

	buf = sdp_zcopy_tx_copy(conn);
	if (buf)
		sdp_tx_post_data(conn, buf);
	else
		sdp_timer_start(conn, SDP_TIMER_CREDIT, SDP_ALLOC_RETRY);
	return buf;
}

/* The device cannot have @piece, so it goes as Data. */
static void sdp_zcopy_unmappable(struct sdp_conn *conn, struct sdp_piece *piece)
{
	if (piece->async)
		piece->copy = true;
	else
		sdp_zcopy_return_pieces(conn);
}

static void sdp_zcopy_write(struct sdp_conn *conn, struct sdp_piece *piece,
			    const struct sdp_advert *target)
{
	u32 len = min(sdp_piece_left(piece), target->len);

	if (!sdp_piece_map(conn, piece)) {
		sdp_zcopy_unmappable(conn, piece);
		return;
	}
	sdp_mr_write(conn->link, piece->mr, piece->moved, len, target->rkey,
		     target->va);
	sdp_source_wrote(&conn->engine.source, len);
	sdp_count_sent(conn, SDP_STAT_WRITE_TX, len);
	piece->unacked += len;
	conn->tx.misses = 0;
	conn->tx.skip = 0;
	sdp_piece_advance(conn, piece, len);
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
	sdp_mr_expose(conn->link, piece->mr, &advert.rkey, &advert.va);
	advert.va += piece->moved;
	sdp_engine_src_avail(&conn->engine, &advert, &msg);
	/* Only spliced pages have neither a call nor a notice that waits. */
	if (piece->kind == SDP_PIECE_PAGES)
		msg.flags |= SDP_FLAG_CAN_WAIT;
	sdp_tx_post_header(conn, &msg, &first);
	list_move_tail(&piece->node, &conn->tx.advertised);
	piece->unacked += msg.payload;
	sdp_piece_advance(conn, piece, msg.payload);
}

/* Decide on a piece that no call awaits. Return: false if it is to grow. */
static bool sdp_zcopy_choose_path(struct sdp_conn *conn,
				  struct sdp_piece *piece)
{
	if (!piece->threshold)
		return true;
	if (piece->room && list_is_singular(&conn->tx.waiting) &&
	    list_empty(&conn->tx.queue) && sdp_tx_corked(conn))
		return false;

	piece->copy = piece->span.len < piece->threshold ||
		      sdp_zcopy_tx_backs_off(conn);
	piece->threshold = 0;
	piece->room = 0;
	return true;
}

/* Move the piece that is due on by a step. Return: false if it must wait. */
bool sdp_zcopy_tx_step(struct sdp_conn *conn)
{
	struct sdp_piece *piece = sdp_first_piece(&conn->tx.waiting);
	struct sdp_advert target;

	if (!sdp_zcopy_choose_path(conn, piece))
		return false;
	if (piece->copy)
		return sdp_zcopy_copy(conn, piece);
	if (conn->state != SDP_CONN_OPEN ||
	    sdp_link_room(conn->link) < SDP_MR_WRS)
		return false;

	if (sdp_source_target(&conn->engine.source, &target))
		sdp_zcopy_write(conn, piece, &target);
	else if (sdp_engine_may_src_avail(&conn->engine) &&
		 !(piece->mr && sdp_mr_busy(conn->link, piece->mr)))
		sdp_zcopy_advertise(conn, piece);
	else
		return false;
	return true;
}

/* The sink has answered our SrcAvails, in one way or another. */
void sdp_zcopy_tx_answered(struct sdp_conn *conn,
			   const struct sdp_event *event)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_piece *piece;

	if (event->taken) {
		if (event->finished)
			tx->misses = 0;
		conn->choice.reports++;
		sdp_count_bytes(conn, SDP_STAT_READ_TX, event->taken);
		sdp_tx_arrived(conn, event->taken);
		sdp_piece_advance(conn, sdp_first_piece(&tx->advertised),
				  event->taken);
		sdp_conn_stream_moved(conn);
	} else {
		list_for_each_entry(piece, &tx->advertised, node)
			piece->copy = event->declined;
		list_splice_init(&tx->advertised, &tx->waiting);
	}
	/* That a leaving link takes no more says nothing about the reader. */
	if (event->declined && !conn->engine.detach)
		sdp_zcopy_raise_backoff(conn, SDP_STAT_MISS_DECLINED);
	if (event->declined)
		sdp_zcopy_return_pieces(conn);
	sdp_zcopy_tx_reset_timer(conn);
}
