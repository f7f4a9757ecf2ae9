// SPDX-License-Identifier: GPL-2.0
/*
 * From the wire to the receive queue. Back-pressure is the lack of buffers:
 * while the queue is at its budget, only the two reserved ones are posted.
 */

#include "internal.h"

#define SDP_RESERVED_BUFS	(SDP_MIN_BUFS - 1)

/* Smaller payloads are copied, so that they do not tie up a whole buffer. */
#define SDP_COPY_BREAK		SZ_2K

/* How many buffers the budget allows to be posted, beside the unread bytes. */
static u32 sdp_rx_window(const struct sdp_conn *conn)
{
	u32 budget = conn->rx.budget;

	if (conn->view.pressure)
		budget = 0;
	else if (conn->sk)
		budget = READ_ONCE(conn->sk->sk_rcvbuf);
	/* Whatever the budget, an idle reader has the smallest ring. */
	budget = max_t(u32, budget,
		       (SDP_RING_MIN - SDP_RESERVED_BUFS) * SDP_BUF_SIZE);
	budget -= min(budget, conn->rx.mem);
	return SDP_RESERVED_BUFS + DIV_ROUND_UP(budget, SDP_BUF_SIZE);
}

/* Can no more payload come until the program reads some? */
bool sdp_rx_full(const struct sdp_conn *conn)
{
	u32 posted = conn->link->credit.posted;

	return posted < SDP_MIN_BUFS && posted >= sdp_rx_window(conn);
}

static void sdp_rx_queue_buf(struct sdp_conn *conn, struct sdp_buf *buf)
{
	list_add_tail(&buf->node, &conn->rx.queue);
	conn->rx.mem += sdp_buf_truesize(buf);
}

/* Append the bytes in @buf to the stream. @buf is consumed. */
static void sdp_rx_enqueue(struct sdp_conn *conn, struct sdp_buf *buf)
{
	struct sdp_buf *tail = sdp_buf_last(&conn->rx.queue);
	u32 len = sdp_buf_len(buf);

	conn->rx.bytes += len;
	conn->rx.arrived = true;
	sdp_count_bytes(conn, SDP_STAT_BCOPY_RX, len);

	if (len > SDP_COPY_BREAK) {
		tail = NULL;
	} else if (!tail || sdp_buf_room(tail) < len) {
		tail = sdp_buf_alloc(SDP_COPY_BREAK);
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

/* Take in what Reads have fetched, and post the buffers that are missing. */
void sdp_rx_progress(struct sdp_conn *conn)
{
	struct sdp_buf *buf;

	lockdep_assert_held(&conn->lock);
	if (!list_empty(&conn->rx.reading) || conn->tx.zcopy_wait)
		while ((buf = sdp_zcopy_rx_progress(conn)))
			sdp_rx_enqueue(conn, buf);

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

/* The last byte of @buf is urgent. As on TCP there is one mark at a time. */
static void sdp_rx_mark(struct sdp_conn *conn, const struct sdp_buf *buf)
{
	struct sdp_rx *rx = &conn->rx;

	/* A reader that stands at the old mark must not get its byte. */
	if (rx->urgent && rx->urgent_at == rx->head &&
	    !(conn->sk && sock_flag(conn->sk, SOCK_URGINLINE)))
		sdp_rx_consume(conn, 1);

	rx->urgent = SDP_URGENT_VALID;
	rx->urgent_byte = sdp_buf_data(buf)[buf->end - 1];
	rx->urgent_at = rx->head + rx->bytes + sdp_buf_len(buf) - 1;
}

/* Return: true if the payload of @msg belongs in the receive queue. */
static bool sdp_rx_dispatch(struct sdp_conn *conn, const struct sdp_msg *msg,
			    const struct sdp_event *event)
{
	if (conn->state == SDP_CONN_ACCEPTED)
		sdp_conn_open(conn);
	if (event->reset) {
		sdp_conn_end(conn, SDP_END_PEER_RESET);
		return false;
	}
	if (event->taken || event->declined || event->withdrawn)
		sdp_zcopy_tx_answered(conn, event);
	if (msg->payload)
		conn->rx.zcopy_len = 0;
	if (event->returned)
		sdp_zcopy_rx_returned(conn, event->filled);
	/* Nobody will read it, and the sender has to learn that. */
	if ((msg->payload || event->offered) && conn->shutdown == SHUTDOWN_MASK)
		sdp_conn_end(conn, SDP_END_RESET);
	if (conn->state != SDP_CONN_OPEN)
		return false;

	if (event->urgent && conn->sk)
		sk_send_sigurg(conn->sk);
	if (event->eof)
		conn->rx.eof = true;
	if (event->offered) {
		conn->rx.arrived = true;
		conn->rx.zcopy_len = msg->advert.len;
		if (!sdp_timer_is_set(conn, SDP_TIMER_SINK))
			sdp_zcopy_rx_reset_timer(conn);
	}
	if (msg->payload || event->offered)
		sdp_link_grow_ring(conn->link);
	return msg->payload;
}

/* Runs inside a poll, so under the lock. */
void sdp_rx_received(void *ctx, struct sdp_buf *buf)
{
	struct sdp_conn *conn = ctx;
	struct sdp_event event;
	enum sdp_fault fault;
	struct sdp_msg msg;

	if (conn->state == SDP_CONN_CLOSED)
		goto recycle;

	fault = sdp_msg_decode(&msg, sdp_buf_data(buf), buf->end);
	trace_sdp_msg_rx(conn->link->number, &msg);
	sdp_stat_inc(conn->sn, SDP_STAT_MESSAGES_RX);
	fault = fault ?: sdp_engine_receive(&conn->engine, &msg, &event) ?:
		sdp_keepalive_heard(conn, &msg);
	if (fault) {
		sdp_conn_fault(conn, fault);
		goto recycle;
	}
	if (!sdp_rx_dispatch(conn, &msg, &event))
		goto recycle;

	buf->start = buf->end - msg.payload;
	if (msg.flags & SDP_FLAG_OOB_PRES)
		sdp_rx_mark(conn, buf);
	sdp_rx_enqueue(conn, buf);
	return;

recycle:
	sdp_conn_put_buf(conn, buf);
}
