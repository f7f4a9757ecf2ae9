// SPDX-License-Identifier: GPL-2.0
/*
 * From the wire to the receive queue. Back-pressure is the lack of buffers:
 * while the queue is at its budget, only the two reserved ones are posted.
 */

#include "internal.h"
#include "trace.h"

#define SDP_RESERVED_BUFS	(SDP_MIN_BUFS - 1)

/* Smaller payloads are copied, so that they do not tie up a whole buffer. */
#define SDP_COPY_BREAK		SZ_2K

/* The memory that unread bytes and posted buffers may take together. */
u32 sdp_rx_budget(const struct sock *sk)
{
	int rmem_max = READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_rmem[2]);
	int rcvbuf = READ_ONCE(sk->sk_rcvbuf);

	if (sk->sk_userlocks & SOCK_RCVBUF_LOCK)
		return rcvbuf;
	return max(rcvbuf, min(rmem_max, SDP_RQ_DEPTH * SDP_BUF_SIZE));
}

static bool sdp_rx_wants_buffer(const struct sdp_conn *conn, u32 posted)
{
	u32 budget = conn->rx.budget, used = conn->rx.mem;

	if (posted >= conn->rx.ring)
		return false;
	if (posted < SDP_RESERVED_BUFS)
		return true;
	if (conn->view.tight)
		budget = 0;
	else if (conn->sk)
		budget = READ_ONCE(conn->sk->sk_rcvbuf);
	/* Whatever the budget, an idle reader has the smallest ring. */
	budget = max_t(u32, budget,
		       (SDP_RING_MIN - SDP_RESERVED_BUFS) * SDP_BUF_SIZE);
	return used + (posted - SDP_RESERVED_BUFS) * SDP_BUF_SIZE < budget;
}

bool sdp_rx_full(const struct sdp_conn *conn)
{
	u32 posted = conn->engine.credit.posted;

	return posted < SDP_MIN_BUFS && !sdp_rx_wants_buffer(conn, posted);
}

void sdp_rx_refill(struct sdp_conn *conn)
{
	const struct sdp_credit *credit = &conn->engine.credit;
	u32 posted = credit->posted;
	struct sdp_buf *buf;
	LIST_HEAD(bufs);

	lockdep_assert_held(&conn->lock);
	if (!sdp_rx_wants_buffer(conn, posted))
		return;

	while (sdp_rx_wants_buffer(conn, posted) &&
	       (buf = sdp_pool_get(conn, SDP_BUF_SIZE))) {
		list_add_tail(&buf->node, &bufs);
		posted++;
	}
	sdp_engine_posted(&conn->engine,
			  sdp_link_post_recvs(&conn->link, &bufs));
	if (sdp_rx_wants_buffer(conn, credit->posted))
		sdp_timer_start(conn, SDP_TIMER_CREDIT, SDP_ALLOC_RETRY);

	sdp_buf_free_list(&bufs);
}

/* The flush that follows every timer also retries a failed refill. */
void sdp_rx_credit_timeout(struct sdp_conn *conn)
{
	sdp_engine_timeout(&conn->engine);
}

static void sdp_rx_link(struct sdp_conn *conn, struct sdp_buf *buf)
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
	sdp_count_bytes(conn, SDP_STAT_BCOPY_RX, len);

	if (len > SDP_COPY_BREAK) {
		tail = NULL;
	} else if (!tail || sdp_buf_room(tail) < len) {
		tail = sdp_buf_alloc(SDP_COPY_BREAK);
		if (tail)
			sdp_rx_link(conn, tail);
	}
	if (!tail) {
		sdp_rx_link(conn, buf);
		return;
	}
	memcpy(sdp_buf_data(tail) + tail->end, sdp_buf_data(buf) + buf->start,
	       len);
	tail->end += len;
	sdp_pool_put(conn, buf);
}

/* Drop @len bytes of the first buffer. */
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
		sdp_pool_put(conn, buf);
	}
}

void sdp_rx_purge(struct sdp_conn *conn)
{
	struct sdp_rx *rx = &conn->rx;

	sdp_buf_free_list(&rx->queue);
	rx->head += rx->bytes;
	rx->bytes = 0;
	rx->mem = 0;
	rx->urgent = SDP_URGENT_NONE;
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

/* A sender that runs out of credits while we keep up needs a larger ring. */
static void sdp_rx_grow(struct sdp_conn *conn)
{
	if (sdp_credit_theirs(&conn->engine.credit) < SDP_MIN_BUFS)
		conn->rx.ring = min(conn->rx.ring * 2, SDP_RQ_DEPTH);
}

/* Return: true if the payload of @msg belongs in the receive queue. */
static bool sdp_rx_dispatch(struct sdp_conn *conn, const struct sdp_msg *msg,
			    const struct sdp_event *event)
{
	if (conn->state == SDP_CONN_ACCEPTED)
		sdp_conn_open(conn);
	if (event->reset) {
		sdp_conn_reset_by_peer(conn, -ECONNRESET);
		return false;
	}
	if (event->taken || event->declined || event->withdrawn)
		sdp_zcopy_answered(conn, event);
	if (msg->payload)
		conn->rx.bulk = 0;
	if (event->returned)
		sdp_zcopy_returned(conn, event->filled);
	/* Nobody will read it, and the sender has to learn that. */
	if ((msg->payload || event->offered) && conn->shutdown == SHUTDOWN_MASK)
		sdp_conn_reset(conn, -ECONNRESET);
	if (conn->state != SDP_CONN_OPEN)
		return false;

	if (event->urgent && conn->sk)
		sk_send_sigurg(conn->sk);
	if (event->eof)
		conn->rx.eof = true;
	if (event->offered) {
		conn->rx.arrived = true;
		conn->rx.bulk = msg->advert.len;
		if (!sdp_timer_is_set(conn, SDP_TIMER_SINK))
			sdp_zcopy_rx_watch(conn);
	}
	if (msg->payload || event->offered)
		sdp_rx_grow(conn);
	return msg->payload;
}

void sdp_rx_received(struct sdp_link *link, struct sdp_buf *buf)
{
	struct sdp_conn *conn = sdp_link_conn(link);
	struct sdp_event event;
	enum sdp_fault fault;
	struct sdp_msg msg;

	if (conn->state == SDP_CONN_CLOSED)
		goto recycle;

	fault = sdp_msg_decode(&msg, sdp_buf_data(buf), buf->end);
	trace_sdp_msg_rx(conn->link.number, &msg);
	sdp_stat_inc(conn->sn, SDP_STAT_MESSAGES_RX);
	fault = fault ?: sdp_engine_receive(&conn->engine, &msg, &event) ?:
		sdp_liveness_heard(conn, &msg);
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
	sdp_pool_put(conn, buf);
}
