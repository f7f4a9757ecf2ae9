// SPDX-License-Identifier: GPL-2.0
/* Hello and HelloAck, which the link carries in its request and reply. */

#include "internal.h"

/* How long a passive end waits for the first message. */
#define SDP_ACCEPT_TIMEOUT	(20 * HZ)

#define SDP_ZERO_WRITE_DELAY	(HZ / 100)

/**
 * sdp_conn_bind() - choose an active connection's addresses, and so its device
 * @conn: a new connection
 * @local: the source address and port
 * @peer: the destination
 *
 * Nothing is sent. On success @conn->path describes the device.
 *
 * Context: Process context, not under lock_sock().
 * Return: as sdp_link_bind().
 */
int sdp_conn_bind(struct sdp_conn *conn, const union sdp_addr *local,
		  const union sdp_addr *peer)
{
	int err = sdp_link_bind(conn->link, conn->net, local, peer);

	conn->path = conn->link->path;
	return err;
}

/**
 * sdp_conn_connect() - start the handshake of a bound connection
 * @conn: the connection
 * @tos: the type of service, or 0
 *
 * Context: Process context, not under lock_sock().
 * Return: 0 if it has started, or an error.
 */
int sdp_conn_connect(struct sdp_conn *conn, u8 tos)
{
	return sdp_link_connect(conn->link, tos);
}

static void sdp_conn_start(struct sdp_conn *conn, const struct sdp_hello *hello,
			   bool active)
{
	sdp_engine_start(&conn->engine, hello, active);
	conn->peer_invalidates = hello->can_invalidate &&
				 conn->path.can_invalidate;
}

/**
 * sdp_conn_request() - start the handshake of a passive connection
 * @conn: a new connection, which nobody else knows of yet
 * @req: the peer's request
 * @hello: its Hello, decoded
 *
 * Context: Inside sdp_endpoint_ops.request().
 */
void sdp_conn_request(struct sdp_conn *conn, struct sdp_request *req,
		      const struct sdp_hello *hello)
{
	conn->path = req->path;
	sdp_conn_start(conn, hello, false);
	sdp_link_accept(conn->link, req);
}

/**
 * sdp_conn_outcome() - tell how an active handshake stands
 * @conn: the connection
 * @give_up: time it out now if it has not ended, without ->handshake_done()
 * @outcome: the answer
 *
 * Context: Process context. Takes sdp_conn.lock, so not under lock_sock().
 */
void sdp_conn_outcome(struct sdp_conn *conn, bool give_up,
		      struct sdp_outcome *outcome)
{
	mutex_lock(&conn->lock);
	if (give_up && !conn->opened) {
		conn->ops = NULL;
		sdp_conn_end(conn, SDP_END_TIMEOUT);
		sdp_conn_progress(conn);
	}
	*outcome = (struct sdp_outcome) {
		.error = conn->opened ? 0 : conn->error ?: -EINPROGRESS,
		.refusal = conn->refusal,
		.requested = conn->requested,
		.requested_at = conn->requested_at,
	};
	mutex_unlock(&conn->lock);
}

static int sdp_conn_encode_hello(struct sdp_conn *conn, bool active, u8 *wire)
{
	const union sdp_addr *local = &conn->path.local;
	struct sdp_hello hello;

	/* The first receive buffers are the credits that it announces. */
	sdp_rx_progress(conn);
	sdp_engine_hello(&conn->engine, &hello);
	if (hello.bufs < SDP_MIN_BUFS)
		return -ENOBUFS;
	hello.ip_version = sdp_addr_is_v4(local) ? 4 : 6;
	hello.can_invalidate = conn->path.can_invalidate;
	hello.port = ntohs(sdp_addr_port(local));

	conn->requested = active;
	conn->requested_at = jiffies;
	if (active)
		return sdp_hello_encode(&hello, SDP_MID_HELLO, wire);

	sdp_conn_set_state(conn, SDP_CONN_ACCEPTED);
	sdp_timer_set(conn, SDP_TIMER_CLOSE, SDP_ACCEPT_TIMEOUT);
	return sdp_hello_encode(&hello, SDP_MID_HELLO_ACK, wire);
}

int sdp_conn_hello(void *ctx, bool active, u8 *wire)
{
	struct sdp_conn *conn = ctx;
	int len = -ECONNABORTED;

	mutex_lock(&conn->lock);
	if (conn->state == SDP_CONN_CONNECTING)
		len = sdp_conn_encode_hello(conn, active, wire);
	mutex_unlock(&conn->lock);
	return len;
}

static void sdp_conn_take_hello_ack(struct sdp_conn *conn, const u8 *wire,
				    u32 len)
{
	struct sdp_hello hello;
	enum sdp_fault fault;

	fault = sdp_hello_decode(&hello, SDP_MID_HELLO_ACK, wire, len);
	if (fault) {
		sdp_conn_fault(conn, fault);
		return;
	}
	sdp_conn_start(conn, &hello, true);

	if (conn->path.transport == SDP_TRANSPORT_IWARP) {
		/* There is no RTU, so only an answer shows that it is ready. */
		sdp_conn_set_state(conn, SDP_CONN_ACCEPTED);
		sdp_engine_probe(&conn->engine);
	} else {
		sdp_conn_open(conn);
	}
	/* The peer probably has our driver, so send more until it answers. */
	if (conn->path.quirks & SDP_QUIRK_ACCEPT_RACE)
		sdp_timer_set(conn, SDP_TIMER_ZERO_WRITE, SDP_ZERO_WRITE_DELAY);
	sdp_conn_process_cq(conn);
}

void sdp_conn_hello_ack(void *ctx, const u8 *wire, u32 len)
{
	struct sdp_conn *conn = ctx;

	mutex_lock(&conn->lock);
	if (conn->state == SDP_CONN_CONNECTING)
		sdp_conn_take_hello_ack(conn, wire, len);
	sdp_conn_progress_and_wake(conn);
	mutex_unlock(&conn->lock);
}
