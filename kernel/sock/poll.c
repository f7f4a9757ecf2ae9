// SPDX-License-Identifier: GPL-2.0
/* poll() and ioctl(): TCP's answers, with what the connection has added. */

#include <asm/ioctls.h>

#include "sock.h"

/**
 * sdp_poll() - poll(2)
 * @file: the socket's file
 * @sock: the socket
 * @wait: the poll table, or NULL
 *
 * Context: Process context. Takes no lock.
 * Return: as TCP's.
 */
__poll_t sdp_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct sdp_sock *ssk = sdp_sk(sock);
	const struct sdp_conn *conn;
	__poll_t mask, fetching = 0;

	/* Both paths share this queue, so a registration outlives a switch. */
	sock_poll_wait(file, sock, wait);
	if (sdp_sock_awaits_link(ssk))
		return 0;
	if (sdp_sock_listens(ssk) && sdp_sock_is_strict(ssk))
		return READ_ONCE(ssk->backlog.acceptable) ?
		       EPOLLIN | EPOLLRDNORM : 0;

	mask = ssk->tcp->poll(file, sock, NULL);
	rcu_read_lock();
	conn = rcu_dereference(ssk->conn);
	if (conn) {
		/* Bytes go from TCP, through the relay, into the queue. */
		smp_rmb();
		/* Pairs with sdp_relay_input(). */
		if (smp_load_acquire(&ssk->fetching) &&
		    READ_ONCE(ssk->sk->sk_rcvlowat) <= 1)
			fetching = EPOLLIN | EPOLLRDNORM;
		mask = sdp_conn_poll_mask(conn, mask) | fetching;
	}
	rcu_read_unlock();
	return mask;
}

/* Return: what one recv() could get. */
static int sdp_ioctl_inq(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	struct sock *sk = ssk->sk;
	u32 inq;

	sdp_relay_catch_up(ssk, conn, 0);
	mutex_lock(&ssk->anchor_lock);
	inq = sdp_call_inq(conn);
	if (!READ_ONCE(conn->view.fenced) && inq == READ_ONCE(conn->view.inq)) {
		lock_sock(sk);
		inq += tcp_inq(sk);
		release_sock(sk);
	}
	mutex_unlock(&ssk->anchor_lock);
	return min_t(u32, inq, INT_MAX);
}

/* Return: the answer to @cmd, or -ENOIOCTLCMD. */
static int sdp_ioctl_conn(struct sdp_sock *ssk, struct sdp_conn *conn,
			  unsigned int cmd)
{
	const struct tcp_sock *tp = tcp_sk(ssk->sk);
	u32 len;

	switch (cmd) {
	case SIOCINQ:
		return sdp_ioctl_inq(ssk, conn);
	case SIOCATMARK:
		sdp_relay_catch_up(ssk, conn, 0);
		return sdp_conn_has_rx(conn) ? !READ_ONCE(conn->view.to_mark) :
					       -ENOIOCTLCMD;
	case SIOCOUTQ:
		len = sdp_conn_outq(conn) - READ_ONCE(tp->snd_una);
		break;
	case SIOCOUTQNSD:
		len = READ_ONCE(conn->view.unsent) - READ_ONCE(tp->snd_nxt);
		break;
	default:
		return -ENOIOCTLCMD;
	}
	return min_t(u32, len + READ_ONCE(tp->write_seq), INT_MAX);
}

/* The same for a sock, which may have no connection. */
int sdp_ioctl_queues(struct sock *sk, unsigned int cmd)
{
	struct sdp_sock *ssk = sdp_tcp_get(sk);
	int answer = -ENOIOCTLCMD;
	struct sdp_conn *conn;

	if (!ssk)
		return answer;
	conn = sdp_sock_conn_get(ssk);
	if (conn) {
		answer = sdp_ioctl_conn(ssk, conn, cmd);
		sdp_conn_put(conn);
	}
	sdp_sock_put(ssk);
	return answer;
}

/**
 * sdp_ioctl() - ioctl(2): the queues' lengths are ours, and the rest is TCP's
 * @sock: the socket
 * @cmd: the request
 * @arg: its argument
 *
 * Context: Process context.
 * Return: as TCP's.
 */
int sdp_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	int answer = sdp_ioctl_queues(sock->sk, cmd);

	if (answer < 0)
		return sdp_sk(sock)->tcp->ioctl(sock, cmd, arg);
	return put_user(answer, (int __user *)arg);
}
