// SPDX-License-Identifier: GPL-2.0
/* What a connection looks like from its socket, and waking that socket. */

#include "internal.h"

static u8 sdp_conn_tcp_state(const struct sdp_conn *conn)
{
	if (conn->state != SDP_CONN_OPEN && !conn->peer_left)
		return conn->state < SDP_CONN_OPEN ? TCP_SYN_SENT : TCP_CLOSE;
	if (!(conn->shutdown & SEND_SHUTDOWN))
		return conn->rx.eof ? TCP_CLOSE_WAIT : TCP_ESTABLISHED;
	if (conn->rx.eof)
		return TCP_LAST_ACK;
	return conn->engine.disconn == SDP_STEP_SENT ? TCP_FIN_WAIT2 :
						       TCP_FIN_WAIT1;
}

static u8 sdp_conn_shutdown_mask(const struct sdp_conn *conn)
{
	if (conn->state > SDP_CONN_OPEN && !conn->peer_left)
		return SHUTDOWN_MASK;
	return conn->shutdown | (conn->rx.eof ? RCV_SHUTDOWN : 0);
}

static bool sdp_conn_writable(const struct sdp_conn *conn,
			      const struct sock *sk)
{
	return sdp_wmem_writable(READ_ONCE(conn->view.wmem),
				 sdp_conn_sndbuf(conn, sk));
}

static bool sdp_conn_readable(const struct sdp_conn *conn,
			      const struct sock *sk)
{
	u32 inq = READ_ONCE(conn->view.inq);

	/* An urgent byte that recv() would step over does not count. */
	if (inq && !READ_ONCE(conn->view.to_mark) &&
	    !sock_flag(sk, SOCK_URGINLINE))
		inq--;
	return inq >= sock_rcvlowat(sk, 0, INT_MAX) ||
	       (inq && READ_ONCE(conn->view.rx_full));
}

static void sdp_conn_update_view(struct sdp_conn *conn)
{
	const struct sdp_tx *tx = &conn->tx;
	const struct sdp_rx *rx = &conn->rx;
	struct sdp_view *view = &conn->view;

	WRITE_ONCE(view->inq, min_t(u64, rx->bytes + sdp_rx_offered(conn),
				    INT_MAX));
	WRITE_ONCE(view->to_mark, rx->urgent ? rx->urgent_at - rx->head :
					       SDP_NO_MARK);
	WRITE_ONCE(view->urgent, rx->urgent == SDP_URGENT_VALID);
	WRITE_ONCE(view->rx_full, sdp_rx_full(conn));
	WRITE_ONCE(view->in_flight, tx->in_flight);
	WRITE_ONCE(view->unsent, tx->unsent + tx->piece_bytes);
	/* Nobody else can write while a call waits for its pinned pages. */
	WRITE_ONCE(view->wmem, tx->zcopy_wait ? U32_MAX : tx->mem);
	WRITE_ONCE(view->tcp_state, sdp_conn_tcp_state(conn));
	WRITE_ONCE(view->shutdown, sdp_conn_shutdown_mask(conn));
}

static void sdp_conn_wake_shutdown(struct sdp_conn *conn, struct sock *sk)
{
	sk->sk_state_change(sk);
	if (conn->view.shutdown == SHUTDOWN_MASK)
		sk_wake_async(sk, SOCK_WAKE_WAITD, POLL_HUP);
	else if (conn->rx.eof)
		sk_wake_async(sk, SOCK_WAKE_WAITD, POLL_IN);
}

/* Bring the view up to date, and wake whoever waits for the difference. */
void sdp_conn_publish(struct sdp_conn *conn)
{
	u8 shutdown = conn->view.shutdown;
	bool rx_full = conn->view.rx_full;
	u32 wmem = conn->view.wmem;
	struct sock *sk = conn->sk;

	lockdep_assert_held(&conn->lock);
	sdp_conn_update_view(conn);
	if (!sk)
		return;

	if ((conn->rx.arrived || conn->view.rx_full > rx_full) &&
	    (sdp_conn_readable(conn, sk) || conn->view.urgent))
		sk->sk_data_ready(sk);
	conn->rx.arrived = false;

	if (conn->view.wmem < wmem && sdp_conn_writable(conn, sk)) {
		/* Pairs with the barrier in sdp_conn_poll_out(). */
		smp_mb();
		if (test_bit(SOCK_NOSPACE, &sk->sk_socket->flags))
			sk->sk_write_space(sk);
	}
	if (conn->view.shutdown != shutdown)
		sdp_conn_wake_shutdown(conn, sk);
}

static bool sdp_conn_poll_out(const struct sdp_conn *conn, struct sock *sk)
{
	if (sdp_conn_writable(conn, sk))
		return true;
	sdp_want_space(sk);
	/* Either we see the space, or who frees it sees the flag. */
	smp_mb__after_atomic();
	return sdp_conn_writable(conn, sk);
}

/**
 * sdp_conn_poll_mask() - answer poll() for a connection
 * @conn: the connection
 * @sk: its socket
 *
 * If it is not writable, this asks for a wake-up when it is.
 *
 * Context: Any; takes no lock.
 * Return: the events that TCP would report.
 */
__poll_t sdp_conn_poll_mask(const struct sdp_conn *conn, struct sock *sk)
{
	u8 shutdown = READ_ONCE(conn->view.shutdown);
	__poll_t mask = 0;

	if (shutdown == SHUTDOWN_MASK)
		mask |= EPOLLHUP;
	if (shutdown & RCV_SHUTDOWN)
		mask |= EPOLLIN | EPOLLRDNORM | EPOLLRDHUP;
	if (sdp_conn_readable(conn, sk))
		mask |= EPOLLIN | EPOLLRDNORM;
	if ((shutdown & SEND_SHUTDOWN) || sdp_conn_poll_out(conn, sk))
		mask |= EPOLLOUT | EPOLLWRNORM;
	if (READ_ONCE(conn->view.urgent))
		mask |= EPOLLPRI;
	/* The error is stored before the shutdown that it causes. */
	smp_rmb();
	if (READ_ONCE(sk->sk_err) ||
	    !skb_queue_empty_lockless(&sk->sk_error_queue))
		mask |= EPOLLERR;
	return mask;
}
