// SPDX-License-Identifier: GPL-2.0
/*
 * ZCopy in sendmsg(): turning a large send into pieces.
 *
 * A blocking send lends its pinned pages and waits for them. Whatever the peer
 * does not take, the same call copies, so ZCopy changes how long a send takes
 * and never what it returns. The other sends leave their pieces in the send
 * queue, where they count against SO_SNDBUF: pinned pages for MSG_ZEROCOPY,
 * page references for splice, and a copy for a non-blocking call.
 */

#include <linux/sched/signal.h>

#include "internal.h"

/* Enough to keep the link busy, and well within the usual RLIMIT_MEMLOCK. */
#define SDP_LEND_MAX		SZ_2M

/* A copy in steps of this size overlaps with its own transfer. */
#define SDP_STAGE_MAX		SZ_256K

/* The smallest range of a large call that is worth a piece. */
static u32 sdp_zcopy_min(const struct sdp_call *call)
{
	return min_t(u32, call->threshold, SDP_BUF_SIZE);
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
	return segment >= sdp_zcopy_min(call) && lent < SDP_LEND_MAX &&
	       count < SDP_MAX_ADVERTS;
}

/* Return: false if no piece could be queued. */
static bool sdp_zcopy_lend_piece(struct sdp_conn *conn, struct sdp_call *call,
				 u32 cuts)
{
	struct sdp_piece *piece;

	piece = sdp_piece_pin(conn, call, sdp_call_segment(call), false);
	if (!piece)
		return false;
	/* After a cut, bytes before this piece may be still to copy. */
	if (conn->tx.cuts != cuts || !sdp_tx_open(conn, call)) {
		sdp_piece_free(piece);
		return false;
	}
	sdp_call_add(call, piece);
	sdp_zcopy_queue(conn, piece);
	sdp_conn_flush(conn);
	return true;
}

/* Lend pieces until the range ends or one falls short, and see them back. */
static int sdp_zcopy_run(struct sdp_conn *conn, struct sdp_call *call)
{
	bool can_pin = true, interrupted = false;
	u32 cuts = conn->tx.cuts;

	for (;;) {
		if (sdp_call_reap(conn, call)) {
			can_pin = true;
		} else if (can_pin && conn->tx.cuts == cuts &&
			   sdp_tx_open(conn, call) &&
			   !signal_pending(current) &&
			   sdp_zcopy_wants_piece(call)) {
			can_pin = sdp_zcopy_lend_piece(conn, call, cuts);
		} else if (list_empty(&call->pieces)) {
			return 0;
		} else if (!interrupted) {
			interrupted = sdp_call_wait(conn, call);
			if (interrupted) {
				sdp_zcopy_cancel(conn);
				sdp_conn_flush(conn);
			}
		} else if (sdp_call_wait_killable(conn, call)) {
			sdp_call_abandon(call);
			return -EINTR;
		}
	}
}

/* The bytes to copy after a miss, before ZCopy is tried again. */
static size_t sdp_zcopy_pause(struct sdp_call *call)
{
	return min_t(size_t, sdp_call_segment(call), SDP_MR_BYTES_MAX);
}

static ssize_t sdp_zcopy_blocking(struct sdp_conn *conn, struct sdp_call *call)
{
	int err = 0;

	if (sdp_call_segment(call) >= sdp_zcopy_min(call) &&
	    !sdp_zcopy_backs_off(conn)) {
		conn->tx.lending = true;
		sdp_conn_wake_contenders(conn);
		err = sdp_zcopy_run(conn, call);
		conn->tx.lending = false;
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

/* Leave @piece, for the call's next bytes, to the connection. */
static ssize_t sdp_zcopy_leave(struct sdp_conn *conn, struct sdp_call *call,
			       struct sdp_piece *piece)
{
	if (!piece)
		return sdp_zcopy_pause(call);
	if (!sdp_tx_open(conn, call)) {
		sdp_piece_free(piece);
		return -EPIPE;
	}

	piece->async = true;
	piece->threshold = sdp_zcopy_min(call);
	piece->notice = call->notice;
	if (piece->notice)
		net_zcopy_get(piece->notice);
	iov_iter_advance(call->iter, piece->span.len);
	sdp_zcopy_charge(conn, call, piece->span.len);
	sdp_zcopy_queue(conn, piece);
	sdp_tx_transmit(conn);
	return 0;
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
		sdp_zcopy_queue(conn, piece);
	} else {
		sdp_piece_append(piece, call->iter);
	}
	sdp_zcopy_charge(conn, call, count - iov_iter_count(call->iter));
	/* Pages that will not join up would each cost a piece. */
	return !piece->room && piece->span.len < sdp_zcopy_min(call) ?
	       iov_iter_count(call->iter) : 0;
}

/*
 * Send or queue what can go by ZCopy now.
 * Return: how many bytes to copy before asking again, or an error.
 */
ssize_t sdp_zcopy_send(struct sdp_conn *conn, struct sdp_call *call)
{
	size_t count = iov_iter_count(call->iter), space, len;

	if (!call->threshold ||
	    !(call->by_reference || user_backed_iter(call->iter)))
		return count;
	if (call->timeo && !call->by_reference && !call->notice)
		return sdp_zcopy_blocking(conn, call);

	space = sdp_send_space(conn, call);
	if (sdp_conn_sndbuf(conn, call->sk) < 2 * sdp_zcopy_min(call))
		return count;
	if (!space)
		return sdp_send_wait_space(conn, call);
	/* As on TCP, the last piece may overshoot. */
	space = max_t(size_t, space, 2 * sdp_zcopy_min(call));
	if (call->by_reference)
		return sdp_zcopy_splice(conn, call, space);

	len = min(call->notice ? sdp_call_segment(call) : count, space);
	if (len < sdp_zcopy_min(call))
		return len;
	if (call->notice)
		return sdp_zcopy_leave(conn, call,
				       sdp_piece_pin(conn, call, len, false));
	len = min_t(size_t, len, SDP_STAGE_MAX);
	if (sdp_zcopy_backs_off(conn))
		return len;
	return sdp_zcopy_leave(conn, call, sdp_piece_stage(conn, call, len));
}
