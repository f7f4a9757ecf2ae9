// SPDX-License-Identifier: GPL-2.0
/*
 * What a connection needs done on its anchor: carrying bytes between TCP and
 * its queues, FIN, and reset. Nothing here waits for the peer, so it is done by
 * whoever comes first, a call or the socket's work.
 */

#include "sock.h"

/* TCP tells nobody of bytes below SO_RCVLOWAT. */
#define SDP_LOWAT_POLL		(HZ / 50)

#define SDP_MEMORY_RETRY	(HZ / 10)

/* Return: false, without the lock, if @conn is no longer the anchor's. */
static bool sdp_relay_lock(struct sdp_sock *ssk, const struct sdp_conn *conn)
{
	mutex_lock(&ssk->anchor_lock);
	if (rcu_access_pointer(ssk->conn) == conn)
		return true;
	mutex_unlock(&ssk->anchor_lock);
	return false;
}

static void sdp_relay_note_close(struct sock *sk, struct sdp_conn *conn)
{
	bool reset;

	if (inet_sk_state_load(sk) != TCP_CLOSE)
		return;
	reset = !sock_flag(sk, SOCK_DONE) || READ_ONCE(sk->sk_err);
	sdp_conn_anchor_closed(conn, reset);
}

static int sdp_relay_copy(read_descriptor_t *desc, struct sk_buff *skb,
			  unsigned int offset, size_t len)
{
	struct sdp_buf *buf = desc->arg.data;

	len = min(len, desc->count);
	if (!len ||
	    skb_copy_bits(skb, offset, sdp_buf_data(buf) + buf->end, len))
		return 0;
	buf->end += len;
	desc->count -= len;
	return len;
}

/* An urgent byte that is repeated has had its mark already. */
static void sdp_relay_unmark(struct sock *sk, u32 len)
{
	struct tcp_sock *tp = tcp_sk(sk);

	if (tp->urg_data && tp->urg_seq - tp->copied_seq < len)
		WRITE_ONCE(tp->urg_data, 0);
}

/* Move up to @want bytes. Return: 1 if some have moved, 0, or -ENOMEM. */
static int sdp_relay_fetch(struct sdp_sock *ssk, struct sdp_conn *conn,
			   u32 want)
{
	struct sock *sk = ssk->sk;
	struct sdp_buf *buf = NULL;
	read_descriptor_t desc;
	bool ended;
	u32 seq;

	lock_sock(sk);
	seq = tcp_sk(sk)->copied_seq;
	if (READ_ONCE(conn->view.repeating))
		sdp_relay_unmark(sk, want);
	want = min3(want, sdp_tcp_inq(sk), (u32)SDP_BUF_SIZE);
	ended = sock_flag(sk, SOCK_DONE) || sk->sk_state == TCP_CLOSE;
	if (want)
		buf = sdp_buf_alloc(want);
	if (buf) {
		WRITE_ONCE(ssk->fetching, !READ_ONCE(conn->view.fenced));
		/* Pairs with sdp_poll(). */
		smp_wmb();
		desc = (read_descriptor_t) { .count = want, .arg.data = buf };
		tcp_read_sock(sk, &desc, sdp_relay_copy);
	}
	release_sock(sk);

	if (want && !buf)
		return -ENOMEM;
	if (buf && buf->end) {
		sdp_sock_moved(ssk, SDP_STAT_TCP_RX,
			       sdp_conn_input(conn, seq, buf));
		return 1;
	}
	if (buf) {
		sdp_buf_free(buf);
		sdp_conn_input_stops(conn, false);
	} else if (ended) {
		sdp_relay_note_close(sk, conn);
		sdp_conn_input_stops(conn, true);
	}
	return 0;
}

/* An urgent byte on TCP is the newer one, since its sender stays there. */
static bool sdp_relay_has_two_marks(const struct sdp_conn *conn)
{
	return READ_ONCE(tcp_sk(conn->sk)->urg_data) &&
	       !READ_ONCE(conn->view.fenced) &&
	       READ_ONCE(conn->view.to_mark) != SDP_NO_MARK;
}

/* Where TCP's next byte would be. A read takes a FIN along, and counts it. */
static u32 sdp_relay_next_seq(const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	u32 seq = READ_ONCE(tp->copied_seq);

	return seq - (sock_flag(sk, SOCK_DONE) &&
		      seq == READ_ONCE(tp->rcv_nxt));
}

/*
 * Take out of TCP what @conn has to see: records, the bytes before a Switch,
 * and enough to give a queue that is not empty @more bytes.
 * Return: 0 or -ENOMEM.
 */
static int sdp_relay_input(struct sdp_sock *ssk, struct sdp_conn *conn,
			   size_t more)
{
	u32 want;
	int ret;

	do {
		want = sdp_conn_wants(conn, sdp_relay_next_seq(ssk->sk), more);
		ret = want ? sdp_relay_fetch(ssk, conn, want) : 0;
	} while (ret > 0);
	if (sdp_relay_has_two_marks(conn))
		sdp_conn_drop_mark(conn);
	/* Pairs with sdp_poll(). */
	smp_store_release(&ssk->fetching, false);
	return ret;
}

/* The same for a call, which cannot wait for the work. That does any retry. */
void sdp_relay_catch_up(struct sdp_sock *ssk, struct sdp_conn *conn,
			size_t more)
{
	struct sock *sk = ssk->sk;

	if (likely(!sdp_tcp_unread(sk) && !sock_flag(sk, SOCK_DONE) &&
		   READ_ONCE(sk->sk_state) != TCP_CLOSE))
		return;
	if (!READ_ONCE(conn->view.fenced) && !(more && sdp_conn_has_rx(conn)) &&
	    !sdp_relay_has_two_marks(conn))
		return;
	if (!sdp_relay_lock(ssk, conn))
		return;
	if (sdp_relay_input(ssk, conn, more))
		sdp_sock_schedule(ssk, 0);
	mutex_unlock(&ssk->anchor_lock);
}

/* Return: how many bytes of @buf TCP has taken, or an error. */
static int sdp_relay_write(struct sdp_sock *ssk, const struct sdp_buf *buf,
			   bool record, u32 unsent)
{
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct kvec vec = { sdp_buf_data(buf) + buf->start, sdp_buf_len(buf) };
	int ret;

	/* Or Nagle's rule would hold back the bytes that follow. */
	if (record || unsent > vec.iov_len)
		msg.msg_flags |= MSG_MORE;
	/* TCP marks the last byte that it takes, so that one goes alone. */
	if (buf->urgent && vec.iov_len > 1) {
		vec.iov_len--;
	} else if (buf->urgent) {
		WRITE_ONCE(ssk->urgent, true);
		msg.msg_flags |= MSG_OOB;
	}

	iov_iter_kvec(&msg.msg_iter, WRITE, &vec, 1, vec.iov_len);
	ret = ssk->tcp->sendmsg(ssk->sock, &msg, vec.iov_len);
	if (ret < 0)
		sdp_tcp_keep_error(ssk->sk, ret);
	else if (!record)
		sdp_sock_moved(ssk, SDP_STAT_TCP_TX, ret);
	else	/* The ids of transmit timestamps count the program's bytes. */
		atomic_add(ret, &ssk->sk->sk_tskey);
	return ret;
}

static int __sdp_relay_output(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	struct sdp_buf *buf;
	int written = 0;
	bool record;

	while ((buf = sdp_conn_output(conn, written, &record))) {
		if (IS_ERR(buf))
			return PTR_ERR(buf);
		written = sdp_relay_write(ssk, buf, record,
					  READ_ONCE(conn->view.unsent));
		if (written < 0)
			return written;
	}
	if (!sdp_conn_has_tx(conn))
		atomic_cmpxchg(&ssk->writers, -1, 0);
	return 0;
}

/*
 * Give TCP the queue of a sender that returns to it, and then let calls in.
 * Return: 0; -EAGAIN if TCP is full; or another error.
 */
int sdp_relay_output(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	int err;

	if (!sdp_relay_lock(ssk, conn))
		return 0;
	err = __sdp_relay_output(ssk, conn);
	mutex_unlock(&ssk->anchor_lock);
	return err;
}

/* The peer cannot answer a Switch while TCP holds bytes back. */
static void sdp_relay_push(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);
	bool nagle = !(tp->nonagle & TCP_NAGLE_OFF);

	if (READ_ONCE(tp->snd_nxt) == READ_ONCE(tp->write_seq))
		return;
	/* The only exported way to push. */
	tcp_sock_set_nodelay(sk);
	lock_sock(sk);
	if (nagle)
		tp->nonagle &= ~TCP_NAGLE_OFF;
	release_sock(sk);
}

/* Move the sender to the link, unless another call is inside TCP. */
void sdp_relay_switch(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	struct sock *sk = ssk->sk;

	if (READ_ONCE(ssk->urgent) || !sdp_relay_lock(ssk, conn))
		return;
	if (!sdp_tcp_reserve_holder(ssk) &&
	    !atomic_cmpxchg(&ssk->writers, 0, -1)) {
		/* The peer could not fetch the bytes behind an urgent one. */
		if (!READ_ONCE(ssk->urgent) &&
		    sdp_conn_switch(conn, READ_ONCE(tcp_sk(sk)->write_seq)))
			sdp_relay_push(sk);
		else
			atomic_set_release(&ssk->writers, 0);
	}
	mutex_unlock(&ssk->anchor_lock);
}

/* As on TCP, bytes that come after close() are answered by a reset. */
static void sdp_relay_serve_orphan(struct sock *sk, struct sdp_conn *conn)
{
	bool unread;

	lock_sock(sk);
	unread = sdp_tcp_inq(sk);
	/* Our queue is bounded, and TCP has limits of its own for orphans. */
	WRITE_ONCE(sk->sk_sndbuf, INT_MAX / 2);
	WRITE_ONCE(tcp_sk(sk)->notsent_lowat, UINT_MAX);
	release_sock(sk);
	if (unread && !READ_ONCE(conn->view.fenced))
		sdp_conn_close(conn, true, 0);
}

static void sdp_relay_finish(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	struct sock *sk = ssk->sk;
	u16 needs;

	/* As TCP does in CLOSE_WAIT. Until the FIN, a reset may still come. */
	if ((sdp_conn_needs(conn) & SDP_NEED_PEER) && sock_flag(sk, SOCK_DONE))
		sdp_conn_fail(conn, -EPIPE);

	needs = sdp_conn_needs(conn);
	if (READ_ONCE(sk->sk_state) == TCP_CLOSE)
		return;
	sdp_sock_send_late_fin(ssk, needs);
	if (needs & SDP_NEED_RESET) {
		int error = -READ_ONCE(conn->view.error);

		if (error == ECONNRESET &&
		    READ_ONCE(sk->sk_state) == TCP_CLOSE_WAIT)
			error = EPIPE;
		tcp_abort(sk, error);
	} else if (!ssk->orphan || !(needs & SDP_NEED_SHUT_RD)) {
		u8 how = sdp_needs_shutdown(needs);

		how &= ~READ_ONCE(sk->sk_shutdown);
		if (how)
			ssk->tcp->shutdown(ssk->sock, how - 1);
	}
}

/* Might TCP get bytes that @conn needs, without saying so? */
static bool sdp_relay_is_muted(const struct sock *sk,
			       const struct sdp_conn *conn)
{
	if (READ_ONCE(sk->sk_rcvlowat) <= 1 || sock_flag(sk, SOCK_DONE) ||
	    READ_ONCE(sk->sk_state) == TCP_CLOSE)
		return false;
	/* An urgent byte may have overtaken the record that it follows. */
	return (sdp_conn_needs(conn) & (SDP_NEED_INPUT | SDP_NEED_MORE)) ||
	       (READ_ONCE(conn->view.fenced) &&
		READ_ONCE(tcp_sk(sk)->urg_data));
}

/* Do all that @conn needs. Return: when to do it again in any case, or 0. */
unsigned long sdp_relay_serve(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	struct sock *sk = ssk->sk;
	int in = 0, out = 0;

	if (!sdp_relay_lock(ssk, conn))
		return 0;
	sdp_relay_note_close(sk, conn);
	if (READ_ONCE(conn->view.watch))
		in = sdp_relay_input(ssk, conn, READ_ONCE(sk->sk_rcvlowat));
	if (ssk->orphan)
		sdp_relay_serve_orphan(sk, conn);
	if (sdp_conn_needs(conn) & SDP_NEED_OUTPUT)
		out = __sdp_relay_output(ssk, conn);
	else if (sdp_conn_has_tx(conn))
		sdp_conn_refresh(conn);
	sdp_relay_finish(ssk, conn);
	mutex_unlock(&ssk->anchor_lock);

	if (sdp_relay_is_muted(sk, conn))
		return SDP_LOWAT_POLL;
	return in || (out && out != -EAGAIN) ? SDP_MEMORY_RETRY : 0;
}
