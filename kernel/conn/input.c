// SPDX-License-Identifier: GPL-2.0
/*
 * From the wire to the receive queue. Back-pressure is the lack of buffers:
 * while the queue is at its budget, only the two reserved ones are posted.
 */

#include "internal.h"

/* A ring that is used up within so many round trips holds the peer back. */
#define SDP_LAP_RTTS		3

bool sdp_rx_has_room(const struct sdp_conn *conn)
{
	return conn->rx.mem < sdp_rx_budget(conn);
}

/* How many buffers the budget allows to be posted, beside the unread bytes. */
static u32 sdp_rx_window(const struct sdp_conn *conn)
{
	u32 bufs = SDP_RESERVED_BUFS +
		   DIV_ROUND_UP(sdp_rx_room(conn), SDP_BUF_SIZE);

	/* Unlike TCP's window, a ring takes memory while it is empty. */
	return conn->rx.cramped ? min(bufs, SDP_RING_MIN) : bufs;
}

/* A message of the stream has come, with @len bytes of payload. */
static void sdp_rx_size_ring(struct sdp_conn *conn, u32 len)
{
	struct sdp_link *link = conn->link;
	struct sdp_rx *rx = &conn->rx;
	u64 now;

	rx->draining = false;
	rx->run = len < conn->mss ? 0 : min(rx->run + 1, SDP_DEPTH_MIN);
	/* The peer may know of only half the ring, which should hold a send. */
	if (sdp_credit_theirs(&link->credit) < SDP_MIN_BUFS ||
	    2 * rx->run + SDP_RESERVED_BUFS > link->ring_size)
		sdp_link_grow_ring(link, SDP_DEPTH_MIN);
	if (len < SDP_BUF_SIZE / 2 || ++rx->lap < link->ring_size)
		return;

	now = ktime_get_ns();
	if (now - rx->lap_at < (u64)SDP_LAP_RTTS * conn->rtt)
		sdp_link_grow_ring(link, SDP_DEPTH_MAX);
	rx->ring_max = max(rx->ring_max, link->ring_size);
	rx->lap = 0;
	rx->lap_at = now;
}

/* Free the spare buffers, and if the stream is idle then most of the ring. */
void sdp_rx_shed(struct sdp_conn *conn)
{
	sdp_link_free_spares(conn->link);
	if (jiffies - conn->active_at < SDP_SURPLUS_LIFE)
		return;
	sdp_link_shrink_ring(conn->link);
	conn->rx.draining = true;
}

/* Can no more payload come until the program reads some? */
bool sdp_rx_full(const struct sdp_conn *conn)
{
	if (sdp_conn_live(conn) && conn->anchor.rx.ready &&
	    conn->link->credit.posted >= SDP_MIN_BUFS)
		return false;
	return !sdp_rx_has_room(conn);
}

static void sdp_rx_queue_buf(struct sdp_conn *conn, struct sdp_buf *buf)
{
	list_add_tail(&buf->node, &conn->rx.queue);
	conn->rx.mem += sdp_buf_truesize(buf);
}

/* Append the bytes in @buf to the stream. @buf is consumed. */
void sdp_rx_enqueue(struct sdp_conn *conn, struct sdp_buf *buf)
{
	struct sdp_buf *tail = sdp_buf_last(&conn->rx.queue);
	u32 len = sdp_buf_len(buf);

	conn->rx.bytes += len;
	conn->rx.arrived = true;

	/* Any two buffers in a row are thus at least half full. */
	if (!tail || sdp_buf_room(tail) < len) {
		/* A small payload is not to tie up a whole buffer. */
		tail = len > SDP_BUF_SMALL ? NULL :
		       sdp_conn_get_buf(conn, SDP_BUF_SMALL, DMA_NONE);
		if (tail)
			sdp_rx_queue_buf(conn, tail);
	}
	if (!tail) {
		sdp_rx_queue_buf(conn, buf);
		return;
	}
	memcpy(sdp_buf_data(tail) + tail->end, sdp_buf_data(buf) + buf->start,
	       len);
	tail->end += len;
	sdp_conn_put_buf(conn, buf);
}

static void sdp_rx_enqueue_copied(struct sdp_conn *conn, struct sdp_buf *buf)
{
	sdp_count_received(conn, SDP_STAT_BCOPY_RX, sdp_buf_len(buf));
	sdp_rx_enqueue(conn, buf);
}

/* Take in what Reads have fetched, and post the buffers that are missing. */
void sdp_rx_progress(struct sdp_conn *conn)
{
	struct sdp_buf *buf, *next;
	LIST_HEAD(fetched);

	lockdep_assert_held(&conn->lock);
	if (!list_empty(&conn->rx.reading) || conn->tx.zcopy_wait)
		sdp_zcopy_rx_progress(conn, &fetched);
	list_for_each_entry_safe(buf, next, &fetched, node)
		sdp_rx_enqueue_copied(conn, buf);

	if (!sdp_link_ring_full(conn->link) &&
	    !sdp_link_refill(conn->link, sdp_rx_window(conn)))
		sdp_timer_start(conn, SDP_TIMER_CREDIT, SDP_ALLOC_RETRY);
}

/**
 * sdp_rx_consume() - drop bytes from the head of the receive queue
 * @conn: the connection
 * @len: how many; no more than the first buffer has
 *
 * Context: sdp_conn.lock.
 */
void sdp_rx_consume(struct sdp_conn *conn, u32 len)
{
	struct sdp_rx *rx = &conn->rx;
	struct sdp_buf *buf = sdp_buf_first(&rx->queue);

	rx->head += len;
	rx->bytes -= len;
	if (rx->head > rx->urgent_at)
		rx->urgent = SDP_URGENT_NONE;

	buf->start += len;
	if (!sdp_buf_len(buf)) {
		list_del(&buf->node);
		rx->mem -= sdp_buf_truesize(buf);
		sdp_conn_put_buf(conn, buf);
	}
}

/* A newer urgent byte has come. As on TCP there is one mark at a time. */
void sdp_rx_unmark(struct sdp_conn *conn)
{
	struct sdp_rx *rx = &conn->rx;

	/* A reader that stands at the old mark must not get its byte. */
	if (rx->urgent && rx->urgent_at == rx->head &&
	    !sock_flag(conn->sk, SOCK_URGINLINE))
		sdp_rx_consume(conn, 1);
	rx->urgent = SDP_URGENT_NONE;
}

/* The last byte of @buf is urgent. */
static void sdp_rx_mark(struct sdp_conn *conn, const struct sdp_buf *buf)
{
	struct sdp_rx *rx = &conn->rx;

	sdp_rx_unmark(conn);
	rx->urgent = SDP_URGENT_VALID;
	WRITE_ONCE(rx->had_urgent, true);
	rx->urgent_byte = sdp_buf_data(buf)[buf->end - 1];
	rx->urgent_at = rx->head + rx->bytes + sdp_buf_len(buf) - 1;
}

/* Nobody will read the bytes that have come, and the sender has to learn it. */
static void sdp_rx_refuse(struct sdp_conn *conn)
{
	sdp_conn_end(conn, SDP_END_RESET);
	/* The anchor may close in good order, so acknowledge nothing. */
	if (conn->state == SDP_CONN_CLOSED ||
	    (conn->fin_first && sdp_tx_delivered(conn)))
		sdp_conn_lose_link(conn, SDP_LOSS_NONE);
}

/* Return: true if the payload of @msg belongs in the receive queue. */
static bool sdp_rx_dispatch(struct sdp_conn *conn, const struct sdp_msg *msg,
			    const struct sdp_event *event)
{
	if (conn->tx.in_flight)
		sdp_tx_acknowledged(conn);
	if (unlikely(event->probed) && conn->ops)
		conn->ops->probed(conn->ctx);
	if (unlikely(event->detach)) {
		conn->peer_closed |= msg->refusal == SDP_REFUSAL_CLOSED;
		sdp_conn_leave_link(conn, msg->refusal);
	}
	if (event->taken || event->declined || event->withdrawn)
		sdp_zcopy_tx_answered(conn, event);
	if (msg->payload)
		conn->rx.zcopy_len = 0;
	if (event->returned)
		sdp_zcopy_rx_returned(conn, event->filled);
	if (unlikely(conn->shutdown == SHUTDOWN_MASK ||
		     conn->state != SDP_CONN_OPEN)) {
		if (msg->payload || event->offered)
			sdp_rx_refuse(conn);
		return false;
	}

	if (event->urgent) {
		/* The sock may be on its way to another struct socket. */
		rcu_read_lock();
		sk_send_sigurg(conn->sk);
		rcu_read_unlock();
	}
	if (event->offered)
		sdp_zcopy_rx_offered(conn, msg);
	if (msg->payload || event->offered)
		sdp_rx_size_ring(conn, msg->payload);
	return msg->payload;
}

/* Return: true if the payload of @msg belongs in the receive queue. */
static bool sdp_rx_message(struct sdp_conn *conn, const struct sdp_msg *msg,
			   enum sdp_fault fault)
{
	u64 offset = conn->anchor.tx.offset;
	struct sdp_event event;

	trace_sdp_msg_rx(conn->number, msg);
	sdp_stat_inc(conn->sn, SDP_STAT_MESSAGES_RX);
	fault = fault ?: sdp_engine_receive(&conn->engine, msg, &event) ?:
		sdp_keepalive_heard(conn, msg);
	if (!fault)
		fault = sdp_anchor_receive(&conn->anchor, &conn->engine, msg);
	if (unlikely(conn->anchor.tx.offset != offset))
		sdp_tx_skip(conn, conn->anchor.tx.offset - offset);
	if (likely(!fault))
		return sdp_rx_dispatch(conn, msg, &event);

	/* A reset lowers the fence, and may have overtaken honest bytes. */
	if (conn->state == SDP_CONN_CLOSED)
		sdp_conn_lose_link(conn, SDP_LOSS_NONE);
	else
		sdp_conn_fault(conn, fault);
	return false;
}

/* Act on the messages that polls have found. */
void sdp_rx_receive(struct sdp_conn *conn)
{
	enum sdp_fault fault;
	struct sdp_buf *buf;
	struct sdp_msg msg;

	/* What follows the engine's end is the pool's. */
	while (sdp_conn_live(conn) && !sdp_engine_finished(&conn->engine) &&
	       (buf = sdp_link_receive(conn->link))) {
		fault = sdp_msg_decode(&msg, sdp_buf_data(buf), buf->end);
		if (!sdp_rx_message(conn, &msg, fault)) {
			sdp_conn_put_buf(conn, buf);
			continue;
		}
		buf->start = buf->end - msg.payload;
		if (msg.flags & SDP_FLAG_OOB_PRES)
			sdp_rx_mark(conn, buf);
		sdp_rx_enqueue_copied(conn, buf);
	}
}
