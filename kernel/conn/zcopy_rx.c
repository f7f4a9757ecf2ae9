// SPDX-License-Identifier: GPL-2.0
/*
 * ZCopy at the sink: a receive fetches advertised bytes by RDMA Read.
 *
 * Advertised bytes count as readable, so a receive must always be able to get
 * some without the help of the peer's program. One that cannot take them
 * directly reads a buffer's worth into the receive queue.
 */

#include <linux/sched/signal.h>

#include "internal.h"

#define SDP_READS_MAX		2

/* Restart the clock: on the Reads in flight, or else on the reader. */
void sdp_zcopy_rx_watch(struct sdp_conn *conn)
{
	if (conn->engine.sink.reads)
		sdp_timer_set(conn, SDP_TIMER_SINK, SDP_PEER_PATIENCE);
	else if (sdp_rx_offered(conn))
		sdp_timer_set(conn, SDP_TIMER_SINK, sdp_grace(conn));
	else
		sdp_timer_clear(conn, SDP_TIMER_SINK);
}

void sdp_zcopy_rx_timeout(struct sdp_conn *conn)
{
	if (conn->engine.sink.reads) {
		sdp_conn_end(conn, -ETIMEDOUT);
	} else if (conn->rx.readers) {
		sdp_zcopy_rx_watch(conn);
	} else if (sdp_rx_offered(conn)) {
		sdp_zcopy_miss(conn, SDP_STAT_MISS_TIMEOUT);
		sdp_sink_decline(&conn->engine.sink);
	}
}

void sdp_zcopy_read_done(struct sdp_conn *conn, struct sdp_piece *piece)
{
	sdp_sink_read_done(&conn->engine.sink, piece->span.len);
	sdp_zcopy_rx_watch(conn);

	if (piece->bounce) {
		list_del(&piece->node);
		sdp_rx_enqueue(conn, piece->bounce);
		kfree(piece);
		return;
	}
	piece->moved = piece->span.len;
	conn->rx.head += piece->moved;
	sdp_count_bytes(conn, SDP_STAT_READ_RX, piece->moved);
	sdp_piece_finish(conn, piece);
}

/* Find the bytes that a Read could fetch now. */
static bool sdp_zcopy_next(struct sdp_conn *conn, struct sdp_advert *next)
{
	return conn->state == SDP_CONN_OPEN &&
	       sdp_link_room(&conn->link) >= SDP_MR_READ_WRS &&
	       sdp_sink_peek(&conn->engine.sink, next);
}

/* Post a Read that fills @piece. Return: false if there is no region for it. */
static bool sdp_zcopy_read(struct sdp_conn *conn, struct sdp_piece *piece,
			   const struct sdp_advert *from)
{
	piece->mr = sdp_mr_map(&conn->link, &piece->span, SDP_MR_READ_SINK,
			       piece);
	if (!piece->mr) {
		sdp_zcopy_miss(conn, SDP_STAT_MISS_PIN);
		sdp_piece_free(piece);
		return false;
	}
	sdp_mr_read(&conn->link, piece->mr, from->rkey, from->va);
	sdp_sink_claim(&conn->engine.sink, piece->span.len);
	list_add_tail(&piece->node, &conn->unmapping);
	sdp_zcopy_rx_watch(conn);
	return true;
}

/* Return: false if the user's next bytes cannot be pinned or registered. */
static bool sdp_zcopy_read_user(struct sdp_conn *conn, struct sdp_call *call,
				u32 offered)
{
	size_t len = min_t(size_t, sdp_call_segment(call), offered);
	struct sdp_piece *piece = sdp_piece_pin(conn, call, len, true);
	struct sdp_advert next;

	if (!piece)
		return false;
	/* The source may have cancelled while the lock was dropped. */
	if (conn->rx.bytes || !sdp_zcopy_next(conn, &next) ||
	    next.len < piece->span.len) {
		sdp_piece_free(piece);
		return true;
	}
	if (!sdp_zcopy_read(conn, piece, &next))
		return false;
	sdp_call_add(call, piece);
	conn->rx.bounced = false;
	return true;
}

/* Is a Read of its own worth it for the user's next range? */
static bool sdp_zcopy_fits(const struct sdp_conn *conn, struct sdp_call *call)
{
	size_t segment = sdp_call_segment(call);

	if (!segment || (call->flags & (MSG_PEEK | MSG_TRUNC)))
		return false;
	return segment >= min_t(u64, SDP_BUF_SIZE, sdp_rx_offered(conn)) ||
	       (segment == iov_iter_count(call->iter) &&
		(call->done >= SDP_BUF_SIZE || !list_empty(&call->pieces)));
}

/*
 * Read into the user's memory until it is full or nothing more is on offer.
 * Return: 0, 1 if that memory cannot be used, or -EINTR if killed.
 */
static int sdp_zcopy_run(struct sdp_conn *conn, struct sdp_call *call)
{
	struct sdp_advert next;
	bool can_pin = true;

	for (;;) {
		if (sdp_call_reap(conn, call)) {
			can_pin = true;
		} else if (can_pin && !conn->rx.bytes &&
			   conn->engine.sink.reads < SDP_READS_MAX &&
			   sdp_zcopy_next(conn, &next) &&
			   sdp_zcopy_fits(conn, call) &&
			   !(call->done && signal_pending(current))) {
			can_pin = sdp_zcopy_read_user(conn, call, next.len);
		} else if (list_empty(&call->pieces)) {
			return !can_pin;
		} else if (sdp_conn_wait_killable(conn)) {
			sdp_call_abandon(call);
			return -EINTR;
		}
	}
}

/* Start a Read into a private buffer. */
static bool sdp_zcopy_bounce(struct sdp_conn *conn)
{
	u32 fits = (conn->link.path.mr_pages - 1) * PAGE_SIZE;
	struct sdp_piece *piece;
	struct sdp_advert next;

	if (!sdp_zcopy_next(conn, &next))
		return false;
	piece = sdp_piece_bounce(min3(next.len, fits, (u32)SDP_BUF_SIZE));
	return piece && sdp_zcopy_read(conn, piece, &next);
}

/*
 * Make progress on the bytes that are on offer: fetch some, decline them, or
 * wait until one of the two is possible.
 */
int sdp_zcopy_recv(struct sdp_conn *conn, struct sdp_call *call)
{
	bool decline = !call->threshold || !user_backed_iter(call->iter);
	int ret;

	if (!conn->link.path.mr_pages) {
		sdp_sink_decline(&conn->engine.sink);
		return 0;
	}
	if (sdp_link_room(&conn->link) < SDP_MR_READ_WRS) {
		sdp_conn_flush(conn);
		return sdp_conn_wait_killable(conn);
	}
	if (call->done && signal_pending(current))
		return -EINTR;

	if (!decline && sdp_zcopy_fits(conn, call)) {
		ret = sdp_zcopy_run(conn, call);
		if (ret <= 0)
			return ret;
		decline = true;
	}

	/* One small read may be a header. Two mean a reader of small buffers. */
	decline |= conn->rx.bounced;
	conn->rx.bounced = true;
	if (!decline || (!call->timeo && !call->done))
		decline |= !sdp_zcopy_bounce(conn);
	if (decline)
		sdp_sink_decline(&conn->engine.sink);
	return 0;
}
