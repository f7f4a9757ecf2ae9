// SPDX-License-Identifier: GPL-2.0
/*
 * ZCopy at the source: a blocking send lends its pages to the peer.
 *
 * Whatever the peer does not take is copied by the same call, so ZCopy changes
 * how long a send takes and never what it returns.
 */

#include <linux/highmem.h>
#include <linux/sched/signal.h>

#include "internal.h"

/* Enough to keep the link busy, and well within the usual RLIMIT_MEMLOCK. */
#define SDP_LEND_MAX		SZ_2M

/* After n misses in a row, 2^(n - 1) - 1 pieces are copied untried. */
#define SDP_MISSES_MAX		13

static struct sdp_piece *sdp_first_piece(const struct list_head *list)
{
	return list_first_entry_or_null(list, struct sdp_piece, node);
}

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
	if (conn->engine.source.cancel)
		sdp_timer_set(conn, SDP_TIMER_SOURCE, SDP_PEER_PATIENCE);
	else if (!list_empty(&conn->tx.advertised))
		sdp_timer_set(conn, SDP_TIMER_SOURCE, sdp_grace(conn) + HZ);
	else if (!list_empty(&conn->tx.waiting))
		sdp_timer_set(conn, SDP_TIMER_SOURCE, sdp_grace(conn));
	else
		sdp_timer_clear(conn, SDP_TIMER_SOURCE);
}

/* Give up the pieces that the peer has not heard of. */
static void sdp_zcopy_cut(struct sdp_conn *conn)
{
	conn->tx.cuts++;
	sdp_piece_finish_all(conn, &conn->tx.waiting);
}

/* And ask for the others back. */
static void sdp_zcopy_cancel(struct sdp_conn *conn)
{
	sdp_zcopy_cut(conn);
	sdp_source_cancel(&conn->engine.source);
	sdp_zcopy_tx_progress(conn);
}

void sdp_zcopy_tx_timeout(struct sdp_conn *conn)
{
	if (conn->engine.source.cancel) {
		sdp_conn_end(conn, -ETIMEDOUT);
	} else if (list_empty(&conn->tx.advertised) &&
		   sdp_link_busy(&conn->link)) {
		/* It is the wire that is slow, not the reader. */
		sdp_zcopy_tx_progress(conn);
	} else {
		sdp_zcopy_miss(conn, SDP_STAT_MISS_TIMEOUT);
		sdp_zcopy_cancel(conn);
	}
}

/* Send a SrcAvail for the piece that is due. Return: false if it must wait. */
bool sdp_zcopy_advertise(struct sdp_conn *conn)
{
	struct sdp_piece *piece = sdp_first_piece(&conn->tx.waiting);
	struct sdp_advert advert = { .len = piece->span.len };
	struct sdp_msg msg;
	u8 first;

	if (!sdp_engine_may_advertise(&conn->engine) ||
	    sdp_link_room(&conn->link) < 2)
		return false;

	memcpy_from_page(&first, piece->pages[0], piece->span.offset, 1);
	piece->mr = sdp_mr_map(&conn->link, &piece->span, SDP_MR_READ_SOURCE,
			       piece);
	if (!piece->mr) {
		sdp_zcopy_miss(conn, SDP_STAT_MISS_PIN);
		sdp_zcopy_cut(conn);
	} else {
		sdp_mr_expose(&conn->link, piece->mr, &advert.rkey, &advert.va);
		sdp_engine_advertise(&conn->engine, &advert, &msg);
		sdp_tx_post_header(conn, &msg, &first);
		piece->moved = msg.payload;
		list_move_tail(&piece->node, &conn->tx.advertised);
	}
	sdp_zcopy_tx_progress(conn);
	return true;
}

/* The sink has sent RdmaRdCompl or SendSm. */
void sdp_zcopy_answered(struct sdp_conn *conn, const struct sdp_event *event)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_piece *piece = sdp_first_piece(&tx->advertised);

	piece->moved += event->taken;
	sdp_count_bytes(conn, SDP_STAT_READ_TX, event->taken);
	if (event->finished) {
		tx->misses = 0;
		list_move_tail(&piece->node, &tx->ended);
	} else if (event->declined) {
		sdp_zcopy_miss(conn, SDP_STAT_MISS_DECLINED);
		list_splice_tail_init(&tx->advertised, &tx->ended);
		sdp_zcopy_cut(conn);
	}
	sdp_zcopy_tx_progress(conn);
}

void sdp_zcopy_unmap_ended(struct sdp_conn *conn)
{
	struct sdp_piece *piece;

	while ((piece = sdp_first_piece(&conn->tx.ended)) &&
	       sdp_link_room(&conn->link)) {
		sdp_mr_unmap(&conn->link, piece->mr);
		list_move_tail(&piece->node, &conn->unmapping);
	}
}

static bool sdp_zcopy_worthwhile(const struct sdp_call *call, size_t segment)
{
	return segment >= min_t(u32, call->threshold, SDP_BUF_SIZE);
}

/* Has the call room for another piece, and bytes for one? */
static bool sdp_zcopy_wants_piece(struct sdp_call *call)
{
	size_t segment = sdp_call_segment(call), lent = 0;
	const struct sdp_piece *piece;
	unsigned int count = 0;

	list_for_each_entry(piece, &call->pieces, call_node) {
		lent += piece->span.len;
		count++;
	}
	return sdp_zcopy_worthwhile(call, segment) && lent < SDP_LEND_MAX &&
	       count < SDP_MAX_ADVERTS;
}

/* Return: false if no piece could be queued. */
static bool sdp_zcopy_lend(struct sdp_conn *conn, struct sdp_call *call,
			   u32 cuts)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_piece *piece;

	piece = sdp_piece_pin(conn, call, sdp_call_segment(call), false);
	if (!piece)
		return false;
	/* After a cut, bytes before this piece are still to be copied. */
	if (tx->cuts != cuts || !sdp_tx_open(conn, call)) {
		sdp_piece_free(piece);
		return false;
	}

	if (!list_empty(&tx->queue))
		sdp_buf_last(&tx->queue)->sealed = true;
	piece->after = tx->queued_bufs;
	list_add_tail(&piece->node, &tx->waiting);
	sdp_call_add(call, piece);
	if (!sdp_timer_is_set(conn, SDP_TIMER_SOURCE))
		sdp_zcopy_tx_progress(conn);
	sdp_conn_flush(conn);
	return true;
}

/*
 * Lend pieces until the range ends or one falls short, and see them all back.
 * Return: 0, 1 if a signal or the time-out cut it short, or -EINTR if killed.
 */
static int sdp_zcopy_run(struct sdp_conn *conn, struct sdp_call *call)
{
	bool can_pin = true, interrupted = false;
	u32 cuts = conn->tx.cuts;

	for (;;) {
		if (sdp_call_reap(conn, call)) {
			can_pin = true;
		} else if (can_pin && conn->tx.cuts == cuts &&
			   sdp_tx_open(conn, call) && !signal_pending(current) &&
			   sdp_zcopy_wants_piece(call)) {
			can_pin = sdp_zcopy_lend(conn, call, cuts);
		} else if (list_empty(&call->pieces)) {
			return interrupted;
		} else if (!interrupted) {
			interrupted = sdp_conn_wait(conn, &call->timeo);
			if (interrupted) {
				sdp_zcopy_cancel(conn);
				sdp_conn_flush(conn);
			}
		} else if (sdp_conn_wait_killable(conn)) {
			sdp_call_abandon(call);
			return -EINTR;
		}
	}
}

/*
 * Send what can go by ZCopy now.
 * Return: how many bytes to copy before asking again, or an error.
 */
ssize_t sdp_zcopy_send(struct sdp_conn *conn, struct sdp_call *call)
{
	struct sdp_tx *tx = &conn->tx;
	size_t segment;
	int ret;

	if (!call->threshold || !call->timeo || !conn->link.path.mr_pages)
		return iov_iter_count(call->iter);

	segment = sdp_call_segment(call);
	if (!sdp_zcopy_worthwhile(call, segment))
		return segment;

	if (tx->skip) {
		tx->skip--;
		sdp_zcopy_miss(conn, SDP_STAT_MISS_BACKOFF);
	} else {
		call->fell_short = false;
		tx->lending = true;
		ret = sdp_zcopy_run(conn, call);
		tx->lending = false;
		if (ret < 0)
			return ret;
		if (!ret && call->fell_short) {
			tx->misses = min(tx->misses + 1, SDP_MISSES_MAX);
			tx->skip = BIT(tx->misses - 1) - 1;
		}
	}
	return min_t(size_t, sdp_call_segment(call), SDP_MR_BYTES_MAX);
}
