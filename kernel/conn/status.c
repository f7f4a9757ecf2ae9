// SPDX-License-Identifier: GPL-2.0
/* What a connection looks like from its socket, and waking that socket. */

#include "internal.h"

static bool sdp_conn_writable(const struct sdp_conn *conn)
{
	return sdp_tx_writable(conn, READ_ONCE(conn->view.wmem),
			       READ_ONCE(conn->view.unsent));
}

static bool sdp_conn_readable(const struct sdp_conn *conn)
{
	const struct sock *sk = conn->sk;
	u32 inq = READ_ONCE(conn->view.inq);

	/* An urgent byte that recv() would step over does not count. */
	if (inq && !READ_ONCE(conn->view.to_mark) &&
	    !sock_flag(sk, SOCK_URGINLINE))
		inq--;
	return inq >= sock_rcvlowat(sk, 0, INT_MAX) ||
	       (inq && READ_ONCE(conn->view.rx_full));
}

static u16 sdp_conn_find_needs(const struct sdp_conn *conn)
{
	const struct sdp_anchor *anchor = &conn->anchor;
	u16 needs = 0;

	if (unlikely(anchor->rx.pending) && sdp_rx_has_room(conn))
		needs |= SDP_NEED_INPUT;
	if (unlikely(sdp_rx_below_lowat(conn)) &&
	    (!sdp_receiver_guards(&anchor->rx) ||
	     conn->attachment == SDP_DETACHED))
		needs |= SDP_NEED_MORE;
	if (unlikely(conn->shutdown & RCV_SHUTDOWN) &&
	    (conn->state == SDP_CONN_CLOSED || !sdp_rx_is_needed(conn)))
		needs |= SDP_NEED_SHUT_RD;
	if (unlikely(conn->state == SDP_CONN_CLOSED))
		return needs | (conn->error ? SDP_NEED_RESET : 0) |
		       (!conn->error || conn->fin_first ? SDP_NEED_FIN : 0);
	if (anchor->tx.state == SDP_SENDER_RETURNING)
		needs |= SDP_NEED_OUTPUT;
	if (unlikely(conn->state == SDP_CONN_ABORTING))
		return needs;
	if ((conn->shutdown & SEND_SHUTDOWN) && sdp_tx_delivered(conn))
		needs |= SDP_NEED_FIN;
	if (conn->attachment == SDP_DETACHED && anchor->strict &&
	    sdp_tx_pending(conn))
		needs |= conn->peer_closed ? SDP_NEED_PEER : SDP_NEED_LINK;
	if (conn->check_due ||
	    (sdp_rx_is_taken(conn) && sdp_conn_settled(conn)))
		needs |= SDP_NEED_CHECK;
	return needs;
}

static void sdp_conn_update_view(struct sdp_conn *conn)
{
	const struct sdp_anchor *anchor = &conn->anchor;
	bool fenced = sdp_receiver_guards(&anchor->rx);
	bool rx_ours = fenced || conn->rx.bytes;
	const struct sdp_tx *tx = &conn->tx;
	const struct sdp_rx *rx = &conn->rx;
	struct sdp_view *view = &conn->view;
	u8 sender = anchor->tx.state;

	WRITE_ONCE(view->inq, sdp_rx_inq(conn));
	WRITE_ONCE(view->to_mark, rx->urgent ? rx->urgent_at - rx->head :
					       SDP_NO_MARK);
	WRITE_ONCE(view->urgent, rx->urgent == SDP_URGENT_VALID);
	WRITE_ONCE(view->rx_full, sdp_rx_full(conn));
	WRITE_ONCE(view->fenced, fenced);
	WRITE_ONCE(view->repeating, anchor->rx.repeating);
	WRITE_ONCE(view->watch, rx_ours || anchor->rx.pending || conn->orphan);
	WRITE_ONCE(view->rx_ours, rx_ours);

	WRITE_ONCE(view->acked, anchor->tx.offset);
	WRITE_ONCE(view->in_flight, tx->in_flight);
	WRITE_ONCE(view->unsent, sdp_tx_unsent(tx));
	/* Nobody can write behind pinned pages, or behind a return to TCP. */
	WRITE_ONCE(view->wmem,
		   tx->zcopy_wait || sender == SDP_SENDER_RETURNING ?
		   U32_MAX : tx->mem);
	WRITE_ONCE(view->sender, sender);
	WRITE_ONCE(view->may_switch,
		   sender == SDP_SENDER_PLAIN && sdp_conn_settled(conn) &&
		   !(conn->shutdown & SEND_SHUTDOWN) &&
		   !conn->keepalive.blocked);
	WRITE_ONCE(view->linked, conn->attachment != SDP_DETACHED);
	WRITE_ONCE(view->shutdown, conn->shutdown);
	WRITE_ONCE(view->error, conn->error);
}

/* As sk_stream_write_space(), which would ask TCP's queue. */
static void sdp_conn_write_space(struct sdp_conn *conn)
{
	struct socket *sock;

	rcu_read_lock();
	sock = READ_ONCE(conn->sk->sk_socket);
	/* Pairs with the barrier in sdp_conn_poll_out(). */
	smp_mb();
	if (sock && test_bit(SOCK_NOSPACE, &sock->flags)) {
		clear_bit(SOCK_NOSPACE, &sock->flags);
		wake_up_interruptible_poll(&sock->wq.wait, EPOLLOUT |
					   EPOLLWRNORM | EPOLLWRBAND);
		if (!(conn->shutdown & SEND_SHUTDOWN))
			sock_wake_async(&sock->wq, SOCK_WAKE_SPACE, POLL_OUT);
	}
	rcu_read_unlock();
}

static void sdp_conn_wake(struct sdp_conn *conn, const struct sdp_view *old)
{
	const struct sdp_view *view = &conn->view;
	struct sock *sk = conn->sk;

	/* A driver's callback would read TCP, and count on the sock's lock. */
	if ((conn->rx.arrived || view->rx_full > old->rx_full) &&
	    (sdp_conn_readable(conn) || view->urgent) && !sdp_rx_is_taken(conn))
		sk->sk_data_ready(sk);
	if ((view->wmem < old->wmem || view->unsent < old->unsent ||
	     (view->linked < old->linked && old->sender != SDP_SENDER_PLAIN)) &&
	    sdp_conn_writable(conn))
		sdp_conn_write_space(conn);
	/* A call that waits on the other path has to come over. */
	if (view->fenced != old->fenced || view->rx_ours > old->rx_ours ||
	    view->sender != old->sender || view->shutdown != old->shutdown)
		sk->sk_state_change(sk);
}

/* Bring the view up to date, and wake whoever waits for the difference. */
void sdp_conn_publish(struct sdp_conn *conn)
{
	u16 needs = sdp_conn_find_needs(conn);
	struct sdp_view old = conn->view;

	lockdep_assert_held(&conn->lock);
	sdp_conn_update_view(conn);
	/* Pairs with sdp_conn_needs(). */
	smp_store_release(&conn->view.needs, needs);
	if (!conn->orphan)
		sdp_conn_wake(conn, &old);
	conn->rx.arrived = false;
	if (unlikely(needs & ~old.needs) && conn->ops)
		conn->ops->needs(conn->ctx);
}

static bool sdp_conn_poll_out(const struct sdp_conn *conn)
{
	if (sdp_conn_writable(conn))
		return true;
	sdp_want_space(conn->sk);
	/* Either we see the space, or who frees it sees the flag. */
	smp_mb__after_atomic();
	return sdp_conn_writable(conn);
}

/**
 * sdp_conn_poll_mask() - answer poll() for a connection
 * @conn: the connection
 * @tcp: the answer of its anchor, which has to be the older
 *
 * If it is not writable, this asks for a wake-up when it is.
 *
 * Context: Any, for an open socket; takes no lock.
 * Return: the events that TCP would report if it had all the bytes.
 */
__poll_t sdp_conn_poll_mask(const struct sdp_conn *conn, __poll_t tcp)
{
	const __poll_t in = EPOLLIN | EPOLLRDNORM, out = EPOLLOUT | EPOLLWRNORM;
	u8 shutdown = READ_ONCE(conn->view.shutdown);
	bool shut = shutdown & SEND_SHUTDOWN;
	__poll_t mask = tcp;
	bool fenced;

	/* The view must be no older than TCP's answer. */
	smp_rmb();
	fenced = READ_ONCE(conn->view.fenced);
	/* What TCP has may be a record. Its end follows all of the stream. */
	if (fenced && !(tcp & EPOLLRDHUP))
		mask &= ~in;
	if (fenced && READ_ONCE(conn->rx.had_urgent))
		mask &= ~EPOLLPRI;
	/* TCP may not have been told yet. */
	if (shutdown & RCV_SHUTDOWN)
		mask |= in | EPOLLRDHUP;
	if (sdp_conn_readable(conn))
		mask |= in;
	if (READ_ONCE(conn->view.urgent))
		mask |= EPOLLPRI;

	if (shut && (mask & EPOLLRDHUP))
		mask |= EPOLLHUP;
	if (!sdp_conn_has_tx(conn) || (tcp & EPOLLHUP))
		return mask;
	return shut || sdp_conn_poll_out(conn) ? mask | out : mask & ~out;
}

/**
 * sdp_conn_info() - say what a connection's links have been and have carried
 * @conn: the connection
 * @info: its transport and fallback are changed only if the stream is on RDMA
 *
 * Context: Process context. Takes sdp_conn.lock, so not under lock_sock().
 */
void sdp_conn_info(struct sdp_conn *conn, struct sdp_info *info)
{
	const u64 *bytes = conn->bytes;

	mutex_lock(&conn->lock);
	/* A link that has gone because the stream has ended still counts. */
	if (conn->attachment != SDP_DETACHED ||
	    (conn->number && info->fallback == SDP_FALLBACK_NONE)) {
		info->transport = conn->path.transport;
		info->fallback = SDP_FALLBACK_NONE;
		info->port = conn->path.port;
		strscpy(info->device, conn->path.device, sizeof(info->device));
	}
	info->losses = conn->losses;
	info->returns = conn->returns;
	info->last_loss = conn->last_loss;
	info->bcopy_tx_bytes = bytes[SDP_STAT_BCOPY_TX];
	info->bcopy_rx_bytes = bytes[SDP_STAT_BCOPY_RX];
	info->zcopy_read_tx_bytes = bytes[SDP_STAT_READ_TX];
	info->zcopy_read_rx_bytes = bytes[SDP_STAT_READ_RX];
	info->zcopy_write_tx_bytes = bytes[SDP_STAT_WRITE_TX];
	info->zcopy_write_rx_bytes = bytes[SDP_STAT_WRITE_RX];
	mutex_unlock(&conn->lock);
}
