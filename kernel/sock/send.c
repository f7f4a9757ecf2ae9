// SPDX-License-Identifier: GPL-2.0
/*
 * sendmsg(), by whichever path the stream has. A call may change path as often
 * as the stream does. One that is inside TCP keeps the stream there.
 */

#include "sock.h"

/* A long send leaves TCP this often, so that it can switch. */
#define SDP_TCP_STEP	SZ_256K

/* Return: true if the caller may give TCP bytes, until sdp_tcp_leave(). */
static bool sdp_tcp_enter(struct sdp_sock *ssk)
{
	return !sdp_sock_is_strict(ssk) &&
	       atomic_inc_unless_negative(&ssk->writers);
}

static void sdp_tcp_leave(struct sdp_sock *ssk, int sent)
{
	/* Whoever switches next has to see TCP's write_seq. */
	smp_mb__before_atomic();
	atomic_dec(&ssk->writers);
	sdp_sock_moved(ssk, SDP_STAT_TCP_TX, sent);
}

/* Return: how much of the call to give TCP at once. */
static size_t sdp_send_step_size(const struct sdp_call *call,
				 struct msghdr *msg)
{
	size_t left = msg_data_left(msg);

	/* These belong to one call of TCP's, and so does a time-out. */
	if (call->timeo != MAX_SCHEDULE_TIMEOUT || msg->msg_controllen ||
	    (msg->msg_flags & (MSG_ZEROCOPY | MSG_OOB | MSG_EOR)))
		return left;
	return min_t(size_t, left, SDP_TCP_STEP);
}

/*
 * TCP takes an id for MSG_ZEROCOPY, and returns it if the call sends nothing,
 * all under the sock's lock. We do not hold that while we send. So our notice
 * starts without an id, and silent, and gets one at the end of the call.
 */
static struct ubuf_info *sdp_notice_alloc(struct sock *sk, size_t len)
{
	struct ubuf_info *uarg;

	lock_sock(sk);
	uarg = sdp_zerocopy_alloc(sk, len);
	if (uarg) {
		atomic_dec(&sk->sk_zckey);
		uarg_to_msgzc(uarg)->len = 0;
	}
	release_sock(sk);
	return uarg;
}

static void sdp_notice_number(struct sock *sk, struct ubuf_info *uarg)
{
	lock_sock(sk);
	uarg_to_msgzc(uarg)->id = atomic_fetch_inc(&sk->sk_zckey);
	uarg_to_msgzc(uarg)->len = 1;
	release_sock(sk);
}

/* A call gives one notice of MSG_ZEROCOPY: ours or TCP's. */
static void sdp_send_yield_notice(struct sdp_call *call, struct msghdr *msg)
{
	if (call->done) {
		uarg_to_msgzc(call->uarg)->zerocopy = 0;
		msg->msg_flags &= ~MSG_ZEROCOPY;
	} else {
		net_zcopy_put(call->uarg);
		call->uarg = NULL;
	}
}

static void sdp_send_note_urgent(struct sdp_sock *ssk)
{
	spin_lock_bh(&ssk->state_lock);
	WRITE_ONCE(ssk->urgent, true);
	if (ssk->fallback == SDP_FALLBACK_IDLE)
		sdp_sock_note_fallback(ssk, SDP_FALLBACK_URGENT);
	spin_unlock_bh(&ssk->state_lock);
}

static int sdp_send_tcp(struct sdp_sock *ssk, struct sdp_call *call,
			struct msghdr *msg)
{
	size_t left = msg_data_left(msg), step;
	int ret;

	if (call->uarg)
		sdp_send_yield_notice(call, msg);
	if (unlikely(call->flags & MSG_OOB) && left)
		sdp_send_note_urgent(ssk);
	/* A call that has sent something leaves any error to the next. */
	if (call->done)
		msg->msg_flags |= MSG_NOSIGNAL;

	step = sdp_send_step_size(call, msg);
	iov_iter_truncate(call->iter, step);
	ret = ssk->tcp->sendmsg(ssk->sock, msg, step);
	iov_iter_reexpand(call->iter, msg_data_left(msg) + left - step);
	msg->msg_flags = call->flags;
	sdp_tcp_leave(ssk, ret);

	if (ret < 0) {
		if (call->done)
			sdp_tcp_keep_error(call->sk, ret);
		return ret;
	}
	call->done += ret;
	return ret == step && step < left ? SDP_AGAIN : 0;
}

static int sdp_send_failed(struct sdp_call *call, int err)
{
	return call->done ? err : sk_stream_error(call->sk, call->flags, err);
}

static bool sdp_send_has_returned(const struct sdp_sock *ssk)
{
	const struct sdp_conn *conn;
	bool returning;

	rcu_read_lock();
	conn = rcu_dereference(ssk->conn);
	returning = conn && (sdp_conn_needs(conn) & SDP_NEED_OUTPUT) &&
		    !(READ_ONCE(conn->view.shutdown) & SEND_SHUTDOWN);
	rcu_read_unlock();
	return !returning || READ_ONCE(ssk->sk->sk_state) == TCP_CLOSE;
}

/* The stream is going back to TCP, and what was queued goes first. */
static int sdp_send_await_return(struct sdp_sock *ssk, struct sdp_conn *conn,
				 struct sdp_call *call)
{
	if (!sdp_relay_output(ssk, conn))
		return SDP_AGAIN;
	if (READ_ONCE(call->sk->sk_state) == TCP_CLOSE)
		return sdp_send_failed(call, -EPIPE);
	return sdp_sock_wait(ssk, &call->timeo, sdp_send_has_returned) ?:
	       SDP_AGAIN;
}

static int sdp_send_link(struct sdp_sock *ssk, struct sdp_conn *conn,
			 struct sdp_call *call, struct msghdr *msg)
{
	int err;

	/* io_uring brings its own uarg, which a copy satisfies. */
	if ((call->flags & MSG_ZEROCOPY) && !call->uarg && !msg->msg_ubuf &&
	    msg_data_left(msg) && sock_flag(call->sk, SOCK_ZEROCOPY)) {
		call->uarg = sdp_notice_alloc(call->sk, msg_data_left(msg));
		if (!call->uarg)
			return -ENOBUFS;
	}

	err = sdp_call_send(conn, call);
	if (likely(!err))
		return 0;
	if (err == -SDP_EANCHOR)
		return call->done && !msg_data_left(msg) ? 0 :
		       sdp_send_await_return(ssk, conn, call);
	/* The error may not have reached the anchor yet. */
	if (sdp_conn_needs(conn) & SDP_NEED_RESET)
		sdp_relay_serve(ssk, conn);
	return sdp_send_failed(call, err);
}

/* Return: 0 at the call's end, SDP_AGAIN, or an error. */
static int sdp_send_step(struct sdp_sock *ssk, struct sdp_conn *conn,
			 struct sdp_call *call, struct msghdr *msg)
{
	call->needs_tcp = conn && sdp_follow_options(ssk, conn);
	if (conn && READ_ONCE(conn->view.may_switch) && msg_data_left(msg))
		sdp_relay_switch(ssk, conn);
	if (conn && sdp_conn_has_tx(conn))
		return sdp_send_link(ssk, conn, call, msg);
	if (sdp_tcp_enter(ssk))
		return sdp_send_tcp(ssk, call, msg);
	if (sdp_sock_is_strict(ssk))
		return sdp_send_failed(call, -EPIPE);

	/* Another task is changing the path. */
	mutex_lock(&ssk->anchor_lock);
	mutex_unlock(&ssk->anchor_lock);
	return SDP_AGAIN;
}

/* Not inlined, so that the fast path does not pay for this stack frame. */
static noinline int sdp_send_slow(struct sdp_sock *ssk, struct msghdr *msg,
				  long timeo, bool by_reference)
{
	struct sdp_conn *conn;
	struct sdp_call call;
	int ret;

	sdp_call_init(&call, ssk, msg, msg->msg_flags, timeo);
	/* What a program has set on the socket is obeyed as given. */
	call.adaptive = READ_ONCE(ssk->zcopy_threshold) < 0 &&
			call.mode == SDP_ZCOPY_AUTO &&
			READ_ONCE(sdp_sock_net(ssk)->zcopy_adaptive);
	call.by_reference = by_reference && iov_iter_is_bvec(call.iter);
	do {
		if (sdp_should_switch())
			sdp_sock_shake(ssk);
		conn = sdp_sock_conn_get(ssk);
		ret = sdp_send_step(ssk, conn, &call, msg);
		if (conn)
			sdp_conn_put(conn);
	} while (ret == SDP_AGAIN);

	if (call.uarg && call.done)
		sdp_notice_number(call.sk, call.uarg);
	net_zcopy_put(call.uarg);
	return call.done ?: ret;
}

static size_t sdp_send_fast(struct sdp_sock *ssk, struct msghdr *msg)
{
	struct sdp_conn *conn;
	size_t sent = 0;

	if (msg_data_left(msg) >= SDP_ZCOPY_THRESHOLD_MIN ||
	    (msg->msg_flags & ~SDP_PLAIN_FLAGS) || msg->msg_controllen ||
	    (tcp_sk(ssk->sk)->nonagle & TCP_NAGLE_CORK))
		return 0;
	conn = sdp_sock_conn_get(ssk);
	if (!conn)
		return 0;
	if (READ_ONCE(conn->view.unsent))
		sent = sdp_call_send_fast(conn, &msg->msg_iter);
	sdp_conn_put(conn);
	return sent;
}

/* Return: 0, or the error for control messages that are not acceptable. */
static int sdp_send_control(struct sdp_sock *ssk, struct msghdr *msg)
{
	struct sockcm_cookie cookie = {};
	int err = sock_cmsg_send(ssk->sk, msg, &cookie);

	if (err)
		return err;
	/* A link would take the offsets into it for addresses. */
	if (sdp_cookie_has_dmabuf(&cookie))
		return -EOPNOTSUPP;
	if (cookie.tsflags)
		WRITE_ONCE(ssk->stamped, true);
	return 0;
}

/* With @by_reference, the pages of @msg may be kept instead of copied. */
static int sdp_send(struct socket *sock, struct msghdr *msg, bool by_reference)
{
	struct sdp_sock *ssk = sdp_sk(sock);
	long timeo = sock_sndtimeo(ssk->sk, msg->msg_flags & MSG_DONTWAIT);
	int ret;

	if (unlikely(msg->msg_flags & MSG_FASTOPEN)) {
		ret = sdp_connect_fast_open(sock, msg);
		if (ret != -SDP_EANCHOR)
			return ret;
		msg->msg_flags &= ~MSG_FASTOPEN;
	}
	if (READ_ONCE(ssk->plain) && sdp_tcp_enter(ssk)) {
		ret = ssk->tcp->sendmsg(sock, msg, msg_data_left(msg));
		sdp_tcp_leave(ssk, ret);
		return ret;
	}
	ret = unlikely(msg->msg_controllen) ? sdp_send_control(ssk, msg) : 0;
	return ret ?: sdp_connect_wait(ssk, &timeo) ?:
	       sdp_send_fast(ssk, msg) ?:
	       sdp_send_slow(ssk, msg, timeo, by_reference);
}

/**
 * sdp_sendmsg() - sendmsg(2), and the sending half of splice(2)
 * @sock: the socket
 * @msg: the bytes and flags
 * @len: how many
 *
 * Context: Process context.
 * Return: as TCP's.
 */
int sdp_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	return sdp_send(sock, msg, msg->msg_flags & MSG_SPLICE_PAGES);
}

/* The sending half of splice(2), on the kernels that have ->sendpage(). */
ssize_t sdp_sendpage(struct socket *sock, struct page *page, int offset,
		     size_t size, int flags)
{
	struct bio_vec vec = { .bv_page = page, .bv_offset = offset,
			       .bv_len = size };
	struct msghdr msg = { .msg_flags = flags };
	struct sdp_sock *ssk = sdp_sk(sock);
	const struct sdp_conn *conn;
	bool may_switch;
	int ret;

	rcu_read_lock();
	conn = rcu_dereference(ssk->conn);
	may_switch = conn && READ_ONCE(conn->view.may_switch);
	rcu_read_unlock();
	if (!may_switch && sdp_tcp_enter(ssk)) {
		ret = sdp_op_sendpage(ssk->tcp, sock, page, offset, size,
				      flags);
		sdp_tcp_leave(ssk, ret);
		return ret;
	}
	iov_iter_bvec(&msg.msg_iter, WRITE, &vec, 1, size);
	return sdp_send(sock, &msg, true);
}
