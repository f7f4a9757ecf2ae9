// SPDX-License-Identifier: GPL-2.0
/*
 * ZCopy in sendmsg(): turning a large send into pieces.
 *
 * A blocking send pins its pages and waits for them. Whatever the peer
 * does not take, the same call copies, so ZCopy changes how long a send takes
 * and never what it returns. The other sends leave their pieces in the send
 * queue, where they count against SO_SNDBUF: pinned pages for MSG_ZEROCOPY,
 * page references for splice, and a copy for a non-blocking call.
 */

#include <linux/sched/signal.h>

#include "internal.h"

/* Enough to keep the link busy, and well within the usual RLIMIT_MEMLOCK. */
#define SDP_PINNED_MAX		SZ_2M

/* A copy in steps of this size overlaps with its own transfer. */
#define SDP_COPY_MAX		SZ_256K

/* The smallest range of a large call that is worth a piece. */
static u32 sdp_zcopy_min(const struct sdp_call *call)
{
	return min_t(u32, call->threshold, SDP_BUF_SIZE);
}

/* Has the call room for another piece, and bytes for one? */
static bool sdp_zcopy_wants_piece(struct sdp_call *call)
{
	size_t segment = sdp_call_segment(call), pinned = 0;
	const struct sdp_piece *piece;
	unsigned int count = 0;

	list_for_each_entry(piece, &call->pieces, call_node) {
		pinned += piece->span.len;
		count++;
	}
	return segment >= sdp_zcopy_min(call) && pinned < SDP_PINNED_MAX &&
	       count < SDP_MAX_ADVERTS;
}

/* Return: false if no piece could be queued. */
static bool sdp_zcopy_pin_piece(struct sdp_conn *conn, struct sdp_call *call,
				u32 generation)
{
	struct sdp_piece *piece;

	piece = sdp_piece_pin(conn, call, sdp_call_segment(call), false);
	if (!piece)
		return false;
	/* If pieces came back, bytes before this one are still to copy. */
	if (conn->tx.generation != generation || sdp_send_error(conn)) {
		sdp_piece_free(piece);
		return false;
	}
	sdp_call_add(call, piece);
	sdp_zcopy_tx_queue(conn, piece);
	sdp_conn_progress(conn);
	return true;
}

/* Queue pieces until the range ends or one falls short, and wait for all. */
static int sdp_zcopy_send_pinned(struct sdp_conn *conn, struct sdp_call *call)
{
	bool can_pin = true, cancelled = false;
	u32 generation = conn->tx.generation;

	for (;;) {
		if (sdp_call_reap(conn, call)) {
			can_pin = true;
		} else if (can_pin && conn->tx.generation == generation &&
			   !sdp_send_error(conn) && sdp_conn_settled(conn) &&
			   !call->hurried && !signal_pending(current) &&
			   sdp_zcopy_wants_piece(call)) {
			can_pin = sdp_zcopy_pin_piece(conn, call, generation);
		} else if (list_empty(&call->pieces)) {
			return 0;
		} else if (call->hurried && !cancelled) {
			cancelled = true;
			sdp_zcopy_tx_cancel(conn);
			sdp_conn_progress(conn);
		} else if (sdp_call_wait_pieces(conn, call)) {
			return -EINTR;
		}
	}
}

/* The bytes to copy after a miss, before ZCopy is tried again. */
static size_t sdp_zcopy_pause(struct sdp_call *call)
{
	return min_t(size_t, sdp_call_segment(call), SDP_MR_BYTES_MAX);
}

/* What a lost link had of a call is copied, whether or not there is room. */
static bool sdp_zcopy_is_overdrawn(const struct sdp_conn *conn)
{
	return conn->tx.mem > (u64)sdp_conn_sndbuf(conn) + SDP_MR_BYTES_MAX;
}

static ssize_t sdp_zcopy_blocking(struct sdp_conn *conn, struct sdp_call *call)
{
	int err = 0;

	if (sdp_call_segment(call) >= sdp_zcopy_min(call) &&
	    !sdp_zcopy_is_overdrawn(conn) && !sdp_zcopy_tx_backs_off(conn)) {
		conn->tx.zcopy_wait = true;
		sdp_conn_wake_contenders(conn);
		err = sdp_zcopy_send_pinned(conn, call);
		conn->tx.zcopy_wait = false;
	}
	return err ?: sdp_zcopy_pause(call);
}

static void sdp_zcopy_charge(struct sdp_conn *conn, struct sdp_call *call,
			     u32 len)
{
	conn->tx.mem += len;
	conn->tx.piece_bytes += len;
	call->done += len;
}

/* Return: how many bytes of @iter could be copied into the piece's buffers. */
static u32 sdp_piece_copy_in(struct sdp_piece *piece, struct iov_iter *iter)
{
	struct sdp_buf *buf;
	u32 done = 0;

	list_for_each_entry(buf, &piece->bounces, node) {
		u32 copied = _copy_from_iter(sdp_buf_data(buf), buf->end, iter);

		done += copied;
		if (copied < buf->end)
			break;
	}
	iov_iter_revert(iter, done);
	return done;
}

/* As sdp_piece_pin(), but the piece is a copy. */
static struct sdp_piece *sdp_piece_copy(struct sdp_conn *conn,
					struct sdp_call *call, u32 len)
{
	struct sdp_piece *piece = sdp_piece_bounce(conn, len);
	u32 copied;

	if (!piece)
		return NULL;

	sdp_conn_progress(conn);
	mutex_unlock(&conn->lock);
	copied = sdp_piece_copy_in(piece, call->iter);
	sdp_conn_lock(conn);
	/* A short one would hold buffers that SO_SNDBUF does not count. */
	if (copied == piece->span.len)
		return piece;
	sdp_piece_free(piece);
	return NULL;
}

/* Leave @piece, for the call's next bytes, to the connection. */
static ssize_t sdp_zcopy_leave(struct sdp_conn *conn, struct sdp_call *call,
			       struct sdp_piece *piece)
{
	int err = sdp_send_error(conn);

	if (!piece)
		return sdp_zcopy_pause(call);
	if (err) {
		sdp_piece_free(piece);
		return err;
	}

	piece->async = true;
	piece->threshold = sdp_zcopy_min(call);
	piece->uarg = call->uarg;
	if (piece->uarg)
		net_zcopy_get(piece->uarg);
	iov_iter_advance(call->iter, piece->span.len);
	sdp_zcopy_charge(conn, call, piece->span.len);
	sdp_zcopy_tx_queue(conn, piece);
	sdp_tx_transmit(conn);
	return 0;
}

/* Return: a piece to append about @room bytes to, or NULL. */
static struct sdp_piece *sdp_piece_empty(struct sdp_conn *conn, size_t room)
{
	struct sdp_piece *piece;

	piece = sdp_piece_alloc(conn, SDP_PIECE_PAGES, 0, PAGE_ALIGN(room));
	if (piece) {
		piece->room = piece->span.len;
		piece->span.len = 0;
	}
	return piece;
}

/*
 * Take references to the next pages of @iter for as long as they leave no gap.
 * Return: the bytes taken. If some were refused, the piece has no more room.
 */
static u32 sdp_piece_append(struct sdp_piece *piece, struct iov_iter *iter)
{
	struct sdp_span *span = &piece->span;
	u32 before = span->len;

	while (piece->room && iov_iter_count(iter)) {
		struct page *page;
		size_t offset;
		ssize_t len;

		piece->room -= PAGE_SIZE;
		len = iov_iter_get_pages2(iter, &page, PAGE_SIZE, 1, &offset);
		if (len > 0 && span->len && offset) {
			put_page(page);
			iov_iter_revert(iter, len);
			len = 0;
		}
		if (len <= 0) {
			piece->room = 0;
			break;
		}

		piece->pages[span->len ? sdp_span_pages(span) : 0] = page;
		span->offset += offset;
		span->len += len;
		if (offset + len < PAGE_SIZE)
			piece->room = 0;
	}
	return span->len - before;
}

/* Return: the spliced piece at the end of the stream, if it can grow. */
static struct sdp_piece *sdp_zcopy_open_piece(struct sdp_tx *tx)
{
	struct sdp_piece *piece;

	if (list_empty(&tx->waiting))
		return NULL;
	piece = list_last_entry(&tx->waiting, struct sdp_piece, node);
	return piece->room && piece->after == tx->queued_bufs ? piece : NULL;
}

static ssize_t sdp_zcopy_splice(struct sdp_conn *conn, struct sdp_call *call,
				size_t space)
{
	struct sdp_piece *piece = sdp_zcopy_open_piece(&conn->tx);
	size_t count = iov_iter_count(call->iter);

	if (!piece) {
		/* Older kernels splice a page at a time. */
		if (count < (conn->tx.corked ? PAGE_SIZE : sdp_zcopy_min(call)))
			return count;
		/* A corked piece alone must not make the socket unwritable. */
		piece = sdp_piece_empty(conn, space / 2);
		if (!piece)
			return count;
		if (!sdp_piece_append(piece, call->iter)) {
			sdp_piece_free(piece);
			return count;
		}
		piece->async = true;
		piece->threshold = call->threshold;
		sdp_zcopy_tx_queue(conn, piece);
	} else {
		sdp_piece_append(piece, call->iter);
	}
	sdp_zcopy_charge(conn, call, count - iov_iter_count(call->iter));
	/* Pages that will not join up would each cost a piece. */
	return !piece->room && piece->span.len < sdp_zcopy_min(call) ?
	       iov_iter_count(call->iter) : 0;
}

/* Return: how many of the next bytes to copy, as ZCopy would be slower. */
static size_t sdp_zcopy_weigh(struct sdp_conn *conn, struct sdp_call *call,
			      bool waits)
{
	size_t count = iov_iter_count(call->iter);
	u32 len = min_t(size_t, count, SDP_COPY_MAX);

	if (!call->adaptive ||
	    sdp_choose_zcopy(conn, call->done + count, len, waits))
		return 0;
	if (!call->slower)
		sdp_zcopy_miss(conn, SDP_STAT_MISS_SLOWER);
	call->slower = true;
	return len;
}

/*
 * Send or queue what can go by ZCopy now, for a call that has a threshold.
 * Return: how many bytes to copy before asking again, or an error.
 */
ssize_t sdp_zcopy_send(struct sdp_conn *conn, struct sdp_call *call)
{
	bool waits = call->timeo && !call->by_reference && !call->uarg;
	size_t count = iov_iter_count(call->iter), space, len;

	if (!sdp_conn_settled(conn) || !conn->path.mr_pages)
		return min_t(size_t, count, SDP_COPY_MAX);
	if (waits)
		return sdp_zcopy_weigh(conn, call, true) ?:
		       sdp_zcopy_blocking(conn, call);

	space = sdp_send_space(conn);
	if (sdp_conn_sndbuf(conn) < 2 * sdp_zcopy_min(call))
		return count;
	if (!space)
		return sdp_send_wait_space(conn, call);
	len = sdp_zcopy_weigh(conn, call, false);
	if (len)
		return len;
	/* As on TCP, the last piece may overshoot. */
	space = max_t(size_t, space, 2 * sdp_zcopy_min(call));
	if (call->by_reference)
		return sdp_zcopy_splice(conn, call, space);

	len = min(call->uarg ? sdp_call_segment(call) : count, space);
	if (len < sdp_zcopy_min(call))
		return len;
	if (call->uarg)
		return sdp_zcopy_leave(conn, call,
				       sdp_piece_pin(conn, call, len, false));
	len = min_t(size_t, len, SDP_COPY_MAX);
	/* Buffers that are less than a page cannot share a region. */
	if (!PAGE_ALIGNED(SDP_BUF_SIZE) || sdp_zcopy_tx_backs_off(conn))
		return len;
	return sdp_zcopy_leave(conn, call, sdp_piece_copy(conn, call, len));
}
