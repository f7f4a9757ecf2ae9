// SPDX-License-Identifier: GPL-2.0
/*
 * recvmsg(), from whichever path has the stream's next bytes.
 *
 * Nothing could get a reader out that sleeps in TCP, and its next bytes may
 * come by a link. So a call enters TCP only for what is there, and waits here.
 */

#include <linux/splice.h>
#include <net/busy_poll.h>

#include "sock.h"

struct sdp_recv {
	struct sdp_call call;
	struct sdp_sock *ssk;
	struct msghdr *msg;
	/* The room for control messages, which only the last step may use. */
	void *control;
	size_t control_len;
};

/* TCP may hear of SHUT_RD only later, from the work. */
static bool sdp_recv_is_shut(const struct sdp_sock *ssk)
{
	return READ_ONCE(ssk->shutdown) & RCV_SHUTDOWN;
}

/* Is a receive answered without waiting, though there are no bytes? */
static bool sdp_recv_has_ended(const struct sdp_sock *ssk)
{
	const struct sock *sk = ssk->sk;

	return READ_ONCE(sk->sk_err) || sdp_recv_is_shut(ssk) ||
	       (READ_ONCE(sk->sk_shutdown) & RCV_SHUTDOWN) ||
	       ((1 << READ_ONCE(sk->sk_state)) & (TCPF_CLOSE | TCPF_LISTEN));
}

static bool sdp_tcp_at_mark(const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	return READ_ONCE(tp->urg_data) &&
	       READ_ONCE(tp->urg_seq) == READ_ONCE(tp->copied_seq);
}

/* Does the connection have the stream's next bytes, or will it get them? */
static bool sdp_recv_is_ours(const struct sdp_sock *ssk)
{
	const struct sdp_conn *conn;
	bool ours;

	/* The end that TCP has shown follows all that a link has brought. */
	smp_rmb();
	rcu_read_lock();
	conn = rcu_dereference(ssk->conn);
	ours = conn && sdp_conn_has_rx(conn);
	rcu_read_unlock();
	return ours;
}

/*
 * For TCP_INQ and io_uring. As on TCP, the end of the stream counts as 1.
 * @conn is NULL if all that is left is in TCP.
 */
static void sdp_report_inq(const struct sock *sk, const struct sdp_conn *conn,
			   struct msghdr *msg)
{
	int inq;

	if (!msg->msg_get_inq && !tcp_sk(sk)->recvmsg_inq)
		return;
	inq = conn ? READ_ONCE(conn->view.inq) : 0;
	if (!conn || !READ_ONCE(conn->view.fenced))
		inq += min_t(u32, sdp_tcp_inq(sk), INT_MAX - inq);
	inq += sock_flag(sk, SOCK_DONE) && inq < INT_MAX;
	msg->msg_inq = inq;
	if (tcp_sk(sk)->recvmsg_inq)
		put_cmsg(msg, SOL_TCP, TCP_CM_INQ, sizeof(inq), &inq);
}

static void sdp_recv_rewind_control(const struct sdp_recv *recv)
{
	recv->msg->msg_control = recv->control;
	recv->msg->msg_controllen = recv->control_len;
}

/* The call has taken all that is there. */
static int sdp_recv_dry(const struct sdp_call *call)
{
	return call->done >= call->target ? 0 : SDP_WAIT;
}

static int sdp_recv_tcp_locked(struct sdp_recv *recv, bool ended)
{
	struct sdp_call *call = &recv->call;
	struct sdp_sock *ssk = recv->ssk;
	int ret;

	if (sdp_recv_is_ours(ssk))
		return SDP_AGAIN;
	/* A call that has bytes leaves an error, or the mark, to the next. */
	if (call->done && sdp_tcp_at_mark(call->sk))
		return 0;
	if (!sdp_tcp_unread(call->sk) && (call->done || !ended))
		return ended ? 0 : sdp_recv_dry(call);

	sdp_recv_rewind_control(recv);
	ret = ssk->tcp->recvmsg(ssk->sock, recv->msg, msg_data_left(recv->msg),
				call->flags | MSG_DONTWAIT);
	if (ret == -EAGAIN && sdp_recv_is_shut(ssk)) {
		sdp_report_inq(call->sk, NULL, recv->msg);
		return 0;
	}
	if (ret == -EAGAIN)
		return sdp_recv_dry(call);
	if (ret <= 0)
		return ret;

	call->done += ret;
	if (call->flags & MSG_TRUNC)
		iov_iter_advance(call->iter, ret);
	if (call->flags & MSG_PEEK)
		return ended || READ_ONCE(tcp_sk(call->sk)->urg_data) ?
		       0 : sdp_recv_dry(call);
	sdp_sock_moved(ssk, SDP_STAT_TCP_RX, ret);
	return call->done >= call->target ? 0 : SDP_AGAIN;
}

static int sdp_recv_tcp(struct sdp_recv *recv)
{
	struct sdp_call *call = &recv->call;
	bool ended = sdp_recv_has_ended(recv->ssk);
	int ret;

	/* With a connection, the relay may be holding the bytes. */
	if (!ended && !sdp_tcp_unread(call->sk) &&
	    !rcu_access_pointer(recv->ssk->conn))
		return sdp_recv_dry(call);
	mutex_lock(&recv->ssk->anchor_lock);
	ret = sdp_recv_tcp_locked(recv, ended);
	mutex_unlock(&recv->ssk->anchor_lock);
	return ret;
}

/* A peek has seen all of a queue that TCP could add nothing more to. */
static int sdp_recv_peeked(const struct sdp_recv *recv,
			   const struct sdp_conn *conn)
{
	const struct sdp_call *call = &recv->call;
	struct sock *sk = call->sk;

	if (sdp_recv_has_ended(recv->ssk) && (call->done || !sdp_tcp_inq(sk)))
		return call->done || sock_flag(sk, SOCK_DONE) ? 0 :
		       sock_error(sk);
	if (call->done &&
	    (READ_ONCE(conn->view.rx_full) || sdp_tcp_at_mark(sk)))
		return 0;
	return sdp_recv_dry(call);
}

/* Return: as a step does; or -SDP_EANCHOR if TCP has the next bytes. */
static int sdp_recv_link(struct sdp_recv *recv, struct sdp_conn *conn)
{
	struct sdp_call *call = &recv->call;
	bool peek = call->flags & MSG_PEEK;
	size_t before = call->done, more = 0;
	int ret;

	/* A peek cannot empty the queue to get at TCP. */
	if (peek)
		more = iov_iter_count(call->iter) +
		       max(sk_peek_offset(call->sk, MSG_PEEK), 0);
	sdp_relay_catch_up(recv->ssk, conn, more);
	if (!sdp_conn_has_rx(conn))
		return -SDP_EANCHOR;

	ret = sdp_call_recv(conn, call);
	if (ret == -SDP_EANCHOR && peek &&
	    (call->done || sdp_conn_has_rx(conn)))
		ret = sdp_recv_peeked(recv, conn);
	if (call->done > before || !ret) {
		sdp_recv_rewind_control(recv);
		sdp_report_inq(call->sk, conn, recv->msg);
	}
	return ret;
}

static int sdp_recv_step(struct sdp_recv *recv)
{
	struct sdp_call *call = &recv->call;
	int ret = -SDP_EANCHOR;
	struct sdp_conn *conn;

	if (sdp_should_switch())
		sdp_sock_shake(recv->ssk);
	/* A peek starts again, since the bytes may have changed their place. */
	if (unlikely(call->flags & MSG_PEEK) && call->done) {
		iov_iter_revert(call->iter, call->done);
		sk_peek_offset_bwd(call->sk, call->done);
		call->done = 0;
	}

	conn = sdp_sock_conn_get(recv->ssk);
	if (conn) {
		sdp_follow_options(recv->ssk, conn);
		ret = sdp_recv_link(recv, conn);
		sdp_conn_put(conn);
	}
	return ret == -SDP_EANCHOR ? sdp_recv_tcp(recv) : ret;
}

/* Go on with a call that has had to wait, until it ends. */
static int sdp_recv_blocking(struct sdp_recv *recv)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	struct sdp_call *call = &recv->call;
	int ret;

	add_wait_queue(sk_sleep(call->sk), &wait);
	/* Pairs with the barrier in the sock's callbacks. */
	smp_mb();
	do {
		ret = sdp_recv_step(recv);
		if (ret == SDP_WAIT)
			ret = sdp_wait_woken(&wait, &call->timeo) ?: SDP_AGAIN;
	} while (ret == SDP_AGAIN);
	remove_wait_queue(sk_sleep(call->sk), &wait);
	return ret;
}

/* Not inlined, so that the fast path does not pay for this stack frame. */
static noinline int sdp_recv_slow(struct sdp_sock *ssk, struct msghdr *msg,
				  int flags, long timeo)
{
	struct sock *sk = ssk->sk;
	struct sdp_recv recv;
	int ret;

	sdp_call_init(&recv.call, ssk, msg, flags, timeo);
	recv.call.target = sock_rcvlowat(sk, flags & MSG_WAITALL,
					 msg_data_left(msg));
	recv.ssk = ssk;
	recv.msg = msg;
	recv.control = msg->msg_control;
	recv.control_len = msg->msg_controllen;

	if (sk_can_busy_loop(sk) && !sdp_tcp_unread(sk) &&
	    !sdp_recv_is_ours(ssk) &&
	    READ_ONCE(sk->sk_state) == TCP_ESTABLISHED)
		sk_busy_loop(sk, !timeo);
	do {
		ret = sdp_recv_step(&recv);
	} while (ret == SDP_AGAIN);
	if (ret == SDP_WAIT)
		ret = recv.call.timeo ? sdp_recv_blocking(&recv) : -EAGAIN;
	return recv.call.done ?: ret;
}

static size_t sdp_recv_fast(struct sdp_sock *ssk, struct msghdr *msg, int flags)
{
	struct sdp_conn *conn;
	size_t len = 0;

	if ((flags & ~SDP_PLAIN_FLAGS) || READ_ONCE(ssk->sk->sk_peek_off) >= 0)
		return 0;
	conn = sdp_sock_conn_get(ssk);
	if (!conn)
		return 0;
	if (msg_data_left(msg) < READ_ONCE(conn->view.inq))
		len = sdp_call_recv_fast(conn, &msg->msg_iter);
	if (len)
		sdp_report_inq(ssk->sk, conn, msg);
	sdp_conn_put(conn);
	return len;
}

static int sdp_recv_plain(struct sdp_sock *ssk, struct msghdr *msg, int flags)
{
	int ret = ssk->tcp->recvmsg(ssk->sock, msg, msg_data_left(msg), flags);

	if (!(flags & (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)))
		sdp_sock_moved(ssk, SDP_STAT_TCP_RX, ret);
	return ret;
}

static int sdp_recv_urgent(struct sdp_sock *ssk, struct msghdr *msg, int flags)
{
	struct sdp_conn *conn = sdp_sock_conn_get(ssk);
	size_t control_len = msg->msg_controllen;
	void *control = msg->msg_control;
	int ret;

	if (!conn)
		return sdp_recv_plain(ssk, msg, flags);
	/* Behind the fence, TCP's urgent byte may be only a repeated one. */
	sdp_relay_catch_up(ssk, conn, 0);
	if (READ_ONCE(tcp_sk(ssk->sk)->urg_data) &&
	    !READ_ONCE(conn->view.fenced))
		ret = sdp_recv_plain(ssk, msg, flags);
	else
		ret = sdp_call_recv_urgent(conn, msg, flags);
	if (ret >= 0) {
		/* TCP's own count would lack a link's bytes. */
		msg->msg_control = control;
		msg->msg_controllen = control_len;
		sdp_report_inq(ssk->sk, conn, msg);
	}
	sdp_conn_put(conn);
	return ret;
}

/**
 * sdp_recvmsg() - recvmsg(2)
 * @sock: the socket
 * @msg: where the bytes go
 * @len: how many at most
 * @flags: the MSG_ flags
 *
 * Context: Process context.
 * Return: as TCP's.
 */
int sdp_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags)
{
	struct sdp_sock *ssk = sdp_sk(sock);
	long timeo = sock_rcvtimeo(ssk->sk, flags & MSG_DONTWAIT);

	if (READ_ONCE(ssk->plain) || unlikely(flags & MSG_ERRQUEUE))
		return sdp_recv_plain(ssk, msg, flags);
	if (unlikely(flags & MSG_OOB))
		return sdp_recv_urgent(ssk, msg, flags);
	return sdp_connect_wait(ssk, &timeo) ?:
	       sdp_recv_fast(ssk, msg, flags) ?:
	       sdp_recv_slow(ssk, msg, flags, timeo);
}

static bool sdp_splice_has_news(const struct sdp_sock *ssk)
{
	return sdp_tcp_unread(ssk->sk) || sdp_recv_has_ended(ssk) ||
	       READ_ONCE(ssk->fetching) || sdp_recv_is_ours(ssk);
}

/* Return: as TCP's, without sleeping there; or -SDP_EANCHOR. */
static ssize_t sdp_splice_tcp(struct sdp_sock *ssk, loff_t *pos,
			      struct pipe_inode_info *pipe, size_t len,
			      unsigned int flags)
{
	long timeo = sock_rcvtimeo(ssk->sk,
				   ssk->sock->file->f_flags & O_NONBLOCK);
	ssize_t ret;

	ret = sdp_connect_wait(ssk, &timeo) ?:
	      sdp_sock_wait(ssk, &timeo, sdp_splice_has_news);
	if (ret)
		return ret;

	mutex_lock(&ssk->anchor_lock);
	if (sdp_tcp_unread(ssk->sk) && !sdp_recv_is_ours(ssk))
		ret = ssk->tcp->splice_read(ssk->sock, pos, pipe, len, flags);
	else
		ret = -SDP_EANCHOR;
	mutex_unlock(&ssk->anchor_lock);
	return ret;
}

/* This is a receive, which would move SO_PEEK_OFF. TCP's splice does not. */
static ssize_t sdp_splice_link(struct socket *sock, loff_t *pos,
			       struct pipe_inode_info *pipe, size_t len,
			       unsigned int flags)
{
	int peek_off = READ_ONCE(sock->sk->sk_peek_off);
	ssize_t ret = copy_splice_read(sock->file, pos, pipe, len, flags);

	if (unlikely(peek_off > 0) && ret > 0)
		cmpxchg(&sock->sk->sk_peek_off, max(peek_off - (int)ret, 0),
			peek_off);
	return ret;
}

/**
 * sdp_splice_read() - the receiving half of splice(2), which over RDMA copies
 * @sock: the socket
 * @pos: unused by sockets
 * @pipe: where the bytes go
 * @len: how many at most
 * @flags: the SPLICE_F_ flags
 *
 * Context: Process context.
 * Return: as TCP's.
 */
ssize_t sdp_splice_read(struct socket *sock, loff_t *pos,
			struct pipe_inode_info *pipe, size_t len,
			unsigned int flags)
{
	struct sdp_sock *ssk = sdp_sk(sock);
	ssize_t ret = -SDP_EANCHOR;

	if (READ_ONCE(ssk->plain))
		ret = ssk->tcp->splice_read(sock, pos, pipe, len, flags);
	else if (!sdp_recv_is_ours(ssk))
		ret = sdp_splice_tcp(ssk, pos, pipe, len, flags);
	if (ret == -SDP_EANCHOR)
		return sdp_splice_link(sock, pos, pipe, len, flags);
	sdp_sock_moved(ssk, SDP_STAT_TCP_RX, ret);
	return ret;
}
