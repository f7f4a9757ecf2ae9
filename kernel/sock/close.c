// SPDX-License-Identifier: GPL-2.0
/*
 * close(). FIN has to wait until the peer has all that a link was to carry. If
 * that takes longer than the call, the socket becomes an orphan: its holder
 * keeps the anchor open, and its work finishes the close. It does so too while
 * the peer might repeat bytes by TCP, as a closed socket would answer those by
 * a reset, and drop what it has not sent; or might ask which of them it has.
 */

#include "sock.h"

static DEFINE_SPINLOCK(sdp_orphans_lock);
static LIST_HEAD(sdp_orphans);

/*
 * Leave the anchor to TCP's own close, after a reset with @error unless that is
 * 0. This drops the first reference, so the caller needs one of its own.
 */
void sdp_close_now(struct sdp_sock *ssk, int error)
{
	struct socket *holder = ssk->holder;
	struct sock *sk = ssk->sk;

	lockdep_assert_held(&ssk->lock);
	sdp_sock_kill(ssk);
	if (error)
		tcp_abort(sk, -error);
	sdp_sock_drop_conn(ssk);
	sdp_tcp_unhook(sk);
	sdp_service_put(sock_net(sk));

	if (ssk->orphan) {
		spin_lock(&sdp_orphans_lock);
		list_del(&ssk->orphan_node);
		spin_unlock(&sdp_orphans_lock);
	}
	if (ssk->sock != holder)
		ssk->tcp->release(ssk->sock);
	sdp_holder_stand_down(ssk);
	ssk->holder = NULL;
	if (holder)
		sock_release(holder);
	sdp_sock_put(ssk);
}

/* Has the peer, or else TCP, all that the socket was to send? */
static bool sdp_close_has_sent_all(const struct sdp_sock *ssk)
{
	const struct sdp_conn *conn;

	conn = rcu_dereference_protected(ssk->conn,
					 lockdep_is_held(&ssk->lock));
	return (sdp_conn_needs(conn) & (SDP_NEED_FIN | SDP_NEED_RESET)) ==
	       SDP_NEED_FIN;
}

/* Reset a socket that no file has, unless it has as good as finished. */
static void sdp_close_by_reset(struct sdp_sock *ssk)
{
	mutex_lock(&ssk->lock);
	if (!ssk->dead)
		sdp_close_now(ssk, ssk->orphan && sdp_close_has_sent_all(ssk) ?
				   0 : -ECONNABORTED);
	mutex_unlock(&ssk->lock);
}

/* Reset what sdp_backlog_take_all() has taken, without the listener's lock. */
void sdp_close_children(struct list_head *children)
{
	struct sdp_sock *child, *next;

	list_for_each_entry_safe(child, next, children, backlog.node) {
		kref_get(&child->ref);
		sdp_close_by_reset(child);
		sdp_sock_put(child);
		cond_resched();
	}
}

/* Might the peer be strict, and still be about to ask for a link? */
static bool sdp_close_is_early(const struct sdp_sock *ssk)
{
	const struct sock *sk = ssk->sk;

	return ssk->named && !ssk->had_link && !ssk->plain &&
	       ssk->policy == SDP_POLICY_BOTH &&
	       READ_ONCE(sk->sk_state) != TCP_CLOSE &&
	       READ_ONCE(tcp_sk(sk)->rcv_nxt) == ssk->peer_seq;
}

/* Return: a reference to the connection; or NULL, and there will be none. */
static struct sdp_conn *sdp_close_begin(struct sdp_sock *ssk)
{
	struct sdp_conn *conn;

	if (sdp_close_is_early(ssk))
		sdp_closed_add(ssk);

	spin_lock_bh(&ssk->state_lock);
	WRITE_ONCE(ssk->shutdown, SHUTDOWN_MASK);
	conn = sdp_sock_conn_get(ssk);
	if (!conn)
		ssk->named = false;
	if (ssk->fallback == SDP_FALLBACK_IDLE && !ssk->had_link &&
	    !ssk->fallbacks && !sdp_sock_is_strict(ssk))
		sdp_stat_inc(sdp_sock_net(ssk),
			     SDP_STAT_FALLBACK + SDP_FALLBACK_IDLE);
	spin_unlock_bh(&ssk->state_lock);
	return conn;
}

static bool sdp_close_fin_is_acked(const struct sdp_sock *ssk)
{
	return !(BIT(READ_ONCE(ssk->sk->sk_state)) &
		 (TCPF_FIN_WAIT1 | TCPF_CLOSING | TCPF_LAST_ACK));
}

/* An orphan cannot linger, so wait for TCP's bytes before it becomes one. */
static void sdp_close_linger(struct sdp_sock *ssk, struct sdp_conn *conn,
			     long *timeout)
{
	if (sdp_needs_shutdown(sdp_conn_needs(conn)) != SEND_SHUTDOWN ||
	    (current->flags & PF_EXITING))
		return;
	ssk->tcp->shutdown(ssk->sock, SHUT_WR);
	sdp_sock_wait(ssk, timeout, sdp_close_fin_is_acked);
}

static void sdp_close_conn(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	struct sock *sk = ssk->sk;
	long timeout = min_t(unsigned long, READ_ONCE(sk->sk_lingertime),
			     MAX_SCHEDULE_TIMEOUT);
	bool linger = sock_flag(sk, SOCK_LINGER);
	bool reset = linger && !timeout;
	unsigned long start = jiffies;

	/* Bytes that the peer repeats are not unread. */
	sdp_relay_catch_up(ssk, conn, 0);
	if (sdp_tcp_unread(sk) && !READ_ONCE(conn->view.fenced)) {
		lock_sock(sk);
		reset |= sdp_tcp_inq(sk) > 0;
		release_sock(sk);
	}
	sdp_conn_close(conn, reset,
		       linger && !(current->flags & PF_EXITING) ? timeout : 0);
	if (!linger || !timeout)
		return;

	if (timeout != MAX_SCHEDULE_TIMEOUT)
		timeout = max_t(long, timeout - (jiffies - start), 1);
	sdp_close_linger(ssk, conn, &timeout);
	/* TCP lingers too, for what is left. With 0 it would reset. */
	WRITE_ONCE(sk->sk_lingertime, max(timeout, 1L));
}

/* Return: true if @conn has no more use for the anchor, which is now closed. */
bool sdp_close_if_done(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	u16 needs = sdp_conn_needs(conn);

	if (!(needs & SDP_NEED_RESET) &&
	    sdp_needs_shutdown(needs) != SHUTDOWN_MASK)
		return false;
	sdp_sock_send_late_fin(ssk, needs);
	sdp_close_now(ssk, needs & SDP_NEED_RESET ? -ECONNABORTED : 0);
	return true;
}

static void sdp_close_later(struct sdp_sock *ssk, u16 needs)
{
	int err;

	mutex_lock(&ssk->anchor_lock);
	err = sdp_tcp_reserve_holder(ssk);
	mutex_unlock(&ssk->anchor_lock);
	/* One that has bytes to send has had its holder all along. */
	if (err) {
		sdp_close_now(ssk, 0);
		return;
	}
	sdp_holder_stand_down(ssk);
	sdp_tcp_move(ssk, ssk->holder);
	lock_sock(ssk->sk);
	/* The work must not linger, and has to hear of every byte. */
	sock_reset_flag(ssk->sk, SOCK_LINGER);
	WRITE_ONCE(ssk->sk->sk_rcvlowat, 1);
	release_sock(ssk->sk);

	ssk->orphan = true;
	sdp_sock_send_late_fin(ssk, needs);
	spin_lock(&sdp_orphans_lock);
	list_add_tail(&ssk->orphan_node, &sdp_orphans);
	spin_unlock(&sdp_orphans_lock);
	sdp_sock_schedule(ssk, 0);
}

/**
 * sdp_release() - close(2)
 * @sock: the socket
 *
 * Context: Process context. Takes sdp_sock.lock, but waits for a link's bytes
 * without it.
 * Return: 0.
 */
int sdp_release(struct socket *sock)
{
	struct sdp_conn *conn;
	struct sdp_sock *ssk;
	LIST_HEAD(children);

	/* A failed accept() releases an empty socket. */
	if (!sock->sk)
		return 0;
	ssk = sdp_sk(sock);
	kref_get(&ssk->ref);
	WRITE_ONCE(ssk->kind, SDP_KIND_ORPHAN);
	WRITE_ONCE(ssk->ino, 0);
	sdp_sock_unpin_module(ssk);

	mutex_lock(&ssk->lock);
	/* First, so that no child is born of a sock that is half unhooked. */
	if (sdp_sock_listens(ssk))
		ssk->tcp->shutdown(sock, SHUT_RD);
	sdp_backlog_take_all(ssk, &children);

	conn = sdp_close_begin(ssk);
	if (conn) {
		mutex_unlock(&ssk->lock);
		sdp_close_conn(ssk, conn);
		mutex_lock(&ssk->lock);
		if (!sdp_close_if_done(ssk, conn))
			sdp_close_later(ssk, sdp_conn_needs(conn));
		sdp_conn_put(conn);
	} else {
		sdp_close_now(ssk, 0);
	}
	mutex_unlock(&ssk->lock);

	sdp_close_children(&children);
	sdp_sock_put(ssk);
	return 0;
}

/* Sockets pin the module, so only orphans are left when it is unloaded. */
void sdp_close_orphans(void)
{
	struct sdp_sock *ssk;

	for (;;) {
		spin_lock(&sdp_orphans_lock);
		ssk = list_first_entry_or_null(&sdp_orphans, struct sdp_sock,
					       orphan_node);
		if (ssk)
			kref_get(&ssk->ref);
		spin_unlock(&sdp_orphans_lock);
		if (!ssk)
			return;
		sdp_close_by_reset(ssk);
		sdp_sock_put(ssk);
	}
}
