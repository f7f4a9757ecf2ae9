// SPDX-License-Identifier: GPL-2.0
/*
 * ZCopy in recvmsg(): fetching advertised bytes by RDMA Read, and advertising
 * the buffer of a blocked call for the peer to write.
 *
 * Advertised bytes count as readable, so a receive must always be able to get
 * some without the help of the peer's program. One that cannot take them
 * directly reads them into the receive queue, which still spares the sender its
 * copy. Even a call that may not block waits for its Reads, but only for
 * read_wait_ms.
 */

#include <linux/sched/signal.h>

#include "internal.h"

#define SDP_READS_MAX		2

/* Return: false if the user's next bytes cannot be pinned or registered. */
static bool sdp_zcopy_read_user(struct sdp_conn *conn, struct sdp_call *call,
				u32 offered)
{
	size_t len = min_t(size_t, sdp_call_segment(call), offered);
	u32 link = conn->number;
	struct sdp_piece *piece;
	struct sdp_advert next;

	/* On a slow wire, a long Read would again pass for silence. */
	if (!call->timeo || sdp_link_is_slow(conn->link))
		len = min_t(size_t, len, conn->rx.read_max);
	piece = sdp_piece_pin(conn, call, len, true);
	if (!piece)
		return false;
	/* Without the lock, the offer or an earlier Read may have been lost. */
	if (conn->rx.bytes || conn->number != link ||
	    !sdp_zcopy_next(conn, &next) || next.len < piece->span.len) {
		sdp_piece_free(piece);
		return true;
	}
	if (!sdp_zcopy_read(conn, piece, &next))
		return false;
	sdp_call_add(call, piece);
	conn->rx.bounced = 0;
	return true;
}

static bool sdp_zcopy_direct(const struct sdp_call *call)
{
	return call->threshold && !(call->flags & (MSG_PEEK | MSG_TRUNC));
}

/* A lesser buffer is filled sooner by a copy than by a Read of its own. */
static u32 sdp_zcopy_large(const struct sdp_call *call)
{
	return clamp_t(u32, call->threshold, SDP_BUF_SIZE, 2 * SDP_BUF_SIZE);
}

/* Is a Read of its own worth it for the user's next range? */
static bool sdp_zcopy_fits(const struct sdp_conn *conn, struct sdp_call *call)
{
	size_t segment = sdp_call_segment(call);

	if (!segment || !sdp_zcopy_direct(call))
		return false;
	if (segment >= sdp_rx_offered(conn) ||
	    (segment >= SDP_BUF_SIZE &&
	     call->done + segment >= sdp_zcopy_large(call)))
		return true;
	/* A lesser part of a large call says nothing about the reader. */
	return (call->done >= SDP_BUF_SIZE || !list_empty(&call->pieces)) &&
	       segment >= min_t(size_t, SZ_4K, iov_iter_count(call->iter));
}

/* Should the call return what it has, and start no further Read? */
static bool sdp_zcopy_had_enough(const struct sdp_conn *conn,
				 const struct sdp_call *call)
{
	return call->overtime > sdp_read_wait(conn) / 4 ||
	       (call->done && signal_pending(current));
}

/*
 * Read into the user's memory until it is full or nothing more is on offer.
 * Return: 0, 1 if that memory cannot be used, or -EINTR if killed.
 */
static int sdp_zcopy_read_direct(struct sdp_conn *conn, struct sdp_call *call)
{
	struct sdp_advert next;
	bool can_pin = true, more = true;

	for (;;) {
		if (sdp_call_reap(conn, call)) {
			can_pin = true;
		} else if (can_pin && more && !conn->rx.bytes &&
			   conn->engine.sink.reads < SDP_READS_MAX &&
			   sdp_zcopy_next(conn, &next) &&
			   sdp_zcopy_fits(conn, call) &&
			   !sdp_zcopy_had_enough(conn, call)) {
			can_pin = sdp_zcopy_read_user(conn, call, next.len);
			more = call->mode != SDP_ZCOPY_WRITE;
		} else if (list_empty(&call->pieces)) {
			return !can_pin;
		} else if (sdp_call_wait_pieces(conn, call)) {
			return -EINTR;
		}
	}
}

/* Start to bring offered bytes into the queue, for a call that cannot wait. */
void sdp_zcopy_fetch(struct sdp_conn *conn)
{
	if (!sdp_rx_is_quick(conn) || !sdp_zcopy_bounce(conn))
		sdp_zcopy_rx_decline(conn);
}

/* A call has taken bytes. If the next will be as small, fetch theirs now. */
void sdp_zcopy_read_ahead(struct sdp_conn *conn, const struct sdp_call *call)
{
	struct sdp_rx *rx = &conn->rx;

	if (call->done >= sdp_zcopy_large(call))
		rx->bounced = 0;
	if (rx->bounced == SDP_SMALL_READER && call->threshold &&
	    sdp_rx_offered(conn) && !sdp_rx_reading(conn) && !rx->owner &&
	    sdp_rx_room(conn) >= max_t(u32, rx->mem, SDP_BUF_SIZE) &&
	    rx->bytes <= SDP_READ_AHEAD / 2)
		sdp_zcopy_bounce(conn);
}

static bool sdp_zcopy_can_advertise(const struct sdp_conn *conn)
{
	return sdp_conn_flows(conn) && !conn->rx.bytes &&
	       conn->anchor.rx.ready && !conn->anchor.rx.pending &&
	       !(conn->shutdown & RCV_SHUTDOWN) &&
	       sdp_link_room(conn->link) >= SDP_MR_WRS &&
	       sdp_engine_may_sink_avail(&conn->engine);
}

/* May a call that has nothing to copy let the peer write into its buffer? */
bool sdp_zcopy_should_advertise(struct sdp_conn *conn, struct sdp_call *call)
{
	return call->timeo && !call->hurried && call->mode == SDP_ZCOPY_WRITE &&
	       !call->sink_avail_failed && sdp_zcopy_direct(call) &&
	       conn->path.mr_pages > SDP_BUF_SIZE / PAGE_SIZE &&
	       sdp_call_segment(call) >= SDP_BUF_SIZE &&
	       !signal_pending(current) && sdp_zcopy_can_advertise(conn);
}

static bool sdp_zcopy_post_sink(struct sdp_conn *conn, struct sdp_piece *piece)
{
	struct sdp_advert advert = { .len = piece->span.len };
	struct sdp_msg msg;

	if (!sdp_piece_map(conn, piece))
		return false;
	sdp_mr_expose(conn->link, piece->mr, &advert.rkey, &advert.va);
	sdp_engine_sink_avail(&conn->engine, &advert, &msg);
	sdp_tx_post_header(conn, &msg, NULL);
	conn->rx.sink_avail = piece;
	conn->rx.bounced = 0;
	sdp_zcopy_rx_reset_timer(conn);
	return true;
}

/*
 * Send a SinkAvail, and wait until the buffer is ours again. A signal or the
 * time-out only asks for it back; the caller then meets them once more.
 */
int sdp_zcopy_recv_write(struct sdp_conn *conn, struct sdp_call *call)
{
	/* Pin little more than the peer has been sending. */
	u64 likely = 2 * max3((u64)conn->rx.zcopy_len, sdp_rx_offered(conn),
			      (u64)SDP_BUF_SIZE);
	bool cancelled = false;
	struct sdp_piece *piece;

	piece = sdp_piece_pin(conn, call,
			      min_t(u64, sdp_call_segment(call), likely), true);
	if (piece && !sdp_zcopy_can_advertise(conn)) {
		sdp_piece_free(piece);
		return 0;
	}
	if (!piece || !sdp_zcopy_post_sink(conn, piece)) {
		if (piece)
			sdp_piece_free(piece);
		call->sink_avail_failed = true;
		return 0;
	}

	sdp_call_add(call, piece);
	sdp_conn_progress(conn);
	/* Those who wait for their turn can now do so interruptibly. */
	sdp_conn_wake_contenders(conn);
	while (!sdp_call_reap(conn, call)) {
		if (call->hurried && !cancelled) {
			cancelled = true;
			/* Or frequent signals would flood the peer. */
			conn->rx.zcopy_len = 0;
			sdp_zcopy_rx_cancel(conn);
			sdp_conn_progress(conn);
		} else if (sdp_call_wait_pieces(conn, call)) {
			return -EINTR;
		}
	}
	return 0;
}

/*
 * Make progress on the bytes that are on offer: fetch some, decline them, or
 * wait until one of the two is possible.
 */
int sdp_zcopy_recv(struct sdp_conn *conn, struct sdp_call *call)
{
	bool full = sdp_link_room(conn->link) < SDP_MR_WRS;
	bool decline = !call->threshold;
	int ret;

	/* It is the peer that makes room, so not every call can wait for it. */
	if (!call->timeo && (full || !sdp_rx_is_quick(conn))) {
		sdp_zcopy_rx_decline(conn);
		return 0;
	}
	if (full) {
		sdp_conn_progress(conn);
		return sdp_call_wait(conn, call);
	}
	if (sdp_zcopy_had_enough(conn, call)) {
		/* After a short read, an edge-triggered reader sleeps. */
		conn->rx.arrived = true;
		return call->timeo ? sock_intr_errno(call->timeo) : -EAGAIN;
	}

	if (call->mode == SDP_ZCOPY_WRITE &&
	    sdp_zcopy_should_advertise(conn, call))
		return sdp_zcopy_recv_write(conn, call);
	if (sdp_zcopy_fits(conn, call)) {
		ret = sdp_zcopy_read_direct(conn, call);
		if (ret <= 0)
			return ret;
		decline = true;
	}

	if (!decline || (!call->timeo && !call->done))
		decline |= !sdp_zcopy_bounce(conn);
	if (decline)
		sdp_zcopy_rx_decline(conn);
	return 0;
}
