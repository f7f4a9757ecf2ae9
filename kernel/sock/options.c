// SPDX-License-Identifier: GPL-2.0
/*
 * Socket options. The TCP sock stores all that are not SDP's own, and the
 * connection reads them from there.
 */

#include <net/inet_common.h>

#include "sock.h"

#define SDP_ZCOPY_THRESH_MAX	SZ_1M

static int sdp_change_policy(struct sdp_sock *ssk, int policy)
{
	int err = 0;

	sdp_sock_drop_conn(ssk);
	if (policy == SDP_POLICY_TCP)
		err = sdp_hand_back(ssk);
	else if (ssk->policy == SDP_POLICY_TCP && !ssk->shared)
		err = sdp_tcp_hook(ssk);
	if (err)
		return err;

	mutex_lock(&ssk->anchor_lock);
	WRITE_ONCE(ssk->policy, policy);
	ssk->policy_is_fresh = true;
	sdp_sock_reset(ssk, false);
	mutex_unlock(&ssk->anchor_lock);
	return 0;
}

static int sdp_set_policy(struct sdp_sock *ssk, int policy)
{
	int err;

	if (policy < SDP_POLICY_SDP || policy > SDP_POLICY_TCP)
		return -EINVAL;
	if (policy == SDP_POLICY_SDP && ssk->shared)
		return -EOPNOTSUPP;

	if (mutex_lock_killable(&ssk->lock))
		return -EINTR;
	if (sdp_sock_is_unused(ssk))
		err = sdp_change_policy(ssk, policy);
	/* An adopted listener outlives its program, and that one's rules. */
	else if (policy == SDP_POLICY_TCP && ssk->shared &&
		 sdp_sock_listens(ssk))
		err = sdp_hand_back(ssk);
	else
		err = -EISCONN;
	mutex_unlock(&ssk->lock);
	return err;
}

static int sdp_set_unseen(struct sdp_sock *ssk, u8 *field, int action)
{
	if (action < SDP_UNSEEN_BOTH || action > SDP_UNSEEN_FAIL)
		return -EINVAL;
	if (action == SDP_UNSEEN_SDP && ssk->shared)
		return -EOPNOTSUPP;

	if (mutex_lock_killable(&ssk->lock))
		return -EINTR;
	WRITE_ONCE(*field, action);
	ssk->policy_is_fresh = false;
	mutex_unlock(&ssk->lock);
	return 0;
}

static int sdp_set_unseen_connect(struct sdp_sock *ssk, int action)
{
	return sdp_set_unseen(ssk, &ssk->unseen_connect, action);
}

static int sdp_set_unseen_listen(struct sdp_sock *ssk, int action)
{
	return sdp_set_unseen(ssk, &ssk->unseen_listen, action);
}

static int sdp_set_threshold(struct sdp_sock *ssk, int bytes)
{
	if (!sdp_zcopy_threshold_valid(bytes) || bytes > SDP_ZCOPY_THRESH_MAX)
		return -EINVAL;
	WRITE_ONCE(ssk->zcopy_threshold, bytes);
	return 0;
}

static int sdp_set_mode(struct sdp_sock *ssk, int mode)
{
	if (mode < SDP_ZCOPY_AUTO || mode > SDP_ZCOPY_WRITE)
		return -EINVAL;
	WRITE_ONCE(ssk->zcopy_mode, mode);
	return 0;
}

static int sdp_set_int(struct sdp_sock *ssk, sockptr_t value, unsigned int len,
		       int (*set)(struct sdp_sock *ssk, int val))
{
	int val;

	if (len < sizeof(val))
		return -EINVAL;
	if (copy_from_sockptr(&val, value, sizeof(val)))
		return -EFAULT;
	return set(ssk, val);
}

/* Options that would take the TCP sock from under us, or that RDMA evades. */
static bool sdp_option_refused(const struct sdp_sock *ssk, int level, int name)
{
	if (level == SOL_IPV6)
		return name == IPV6_ADDRFORM;
	if (level != SOL_TCP)
		return level == SOL_SDP;

	switch (name) {
	case TCP_MD5SIG:
	case TCP_MD5SIG_EXT:
	case TCP_AO_ADD_KEY:
		return sdp_sock_is_strict(ssk);
	default:
		return false;
	}
}

/* TCP does not have it all the time. */
static void sdp_keep_defer_accept(struct sdp_sock *ssk)
{
	const struct inet_connection_sock *icsk = inet_csk(ssk->sk);

	WRITE_ONCE(ssk->defer_accept,
		   READ_ONCE(icsk->icsk_accept_queue.rskq_defer_accept));
	sdp_listen_defer(ssk);
}

static int sdp_set_tcp(struct sdp_sock *ssk, int name, sockptr_t value,
		       unsigned int len)
{
	u8 nonagle;
	int err;

	/* A switch changes TCP_NODELAY for a moment. */
	mutex_lock(&ssk->anchor_lock);
	err = ssk->tcp->setsockopt(ssk->sock, SOL_TCP, name, value, len);
	if (!err && name == TCP_DEFER_ACCEPT)
		sdp_keep_defer_accept(ssk);
	nonagle = tcp_sk(ssk->sk)->nonagle;
	mutex_unlock(&ssk->anchor_lock);
	if (err)
		return err;

	if (name == TCP_USER_TIMEOUT)
		sdp_sock_tell(ssk, sdp_conn_reconfigure);
	if ((name == TCP_NODELAY && (nonagle & TCP_NAGLE_OFF)) ||
	    (name == TCP_CORK && !(nonagle & TCP_NAGLE_CORK)))
		sdp_sock_tell(ssk, sdp_conn_uncork);
	return 0;
}

static int sdp_set_repair(struct sdp_sock *ssk, int repair)
{
	return sdp_hand_back_for_repair(ssk, repair) ?:
	       sdp_set_tcp(ssk, TCP_REPAIR, KERNEL_SOCKPTR(&repair),
			   sizeof(repair));
}

/**
 * sdp_setsockopt() - setsockopt(2), for all levels but SOL_SOCKET
 * @sock: the socket
 * @level: the option's level
 * @name: its number
 * @value: its value
 * @len: the value's length
 *
 * Context: Process context. May take sdp_sock.lock, sdp_conn.lock or
 * lock_sock().
 * Return: as TCP's; -ENOPROTOOPT for an option that would bypass SDP.
 */
int sdp_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
		   unsigned int len)
{
	struct sdp_sock *ssk = sdp_sk(sock);

	if (level == SOL_SDP && name == SDP_POLICY)
		return sdp_set_int(ssk, value, len, sdp_set_policy);
	if (level == SOL_SDP && name == SDP_UNSEEN_CONNECT)
		return sdp_set_int(ssk, value, len, sdp_set_unseen_connect);
	if (level == SOL_SDP && name == SDP_UNSEEN_LISTEN)
		return sdp_set_int(ssk, value, len, sdp_set_unseen_listen);
	if (level == SOL_SDP && name == SDP_ZCOPY_MODE)
		return sdp_set_int(ssk, value, len, sdp_set_mode);
	if (level == SOL_TCP && name == SDP_ZCOPY_THRESH)
		return sdp_set_int(ssk, value, len, sdp_set_threshold);
	if (level == SOL_TCP && name == TCP_REPAIR)
		return sdp_set_int(ssk, value, len, sdp_set_repair);
	/* The historic libsdp passed it at this level. */
	if (level == PF_SDP && name == SO_KEEPALIVE)
		return sock_setsockopt(sock, SOL_SOCKET, name, value, len);
	if (sdp_option_refused(ssk, level, name))
		return -ENOPROTOOPT;
	if (level == SOL_TLS || (level == SOL_TCP && name == TCP_ULP))
		return sdp_set_ulp_option(ssk, level, name, value, len);
	if (level == SOL_TCP)
		return sdp_set_tcp(ssk, name, value, len);
	return ssk->tcp->setsockopt(sock, level, name, value, len);
}

/**
 * sdp_set_rcvlowat() - set SO_RCVLOWAT, and wake a poller whom that satisfies
 * @sk: the sock
 * @bytes: the new value
 *
 * Context: Under the sock's lock, which rules out sdp_conn.lock. BPF can call
 * it from a softirq, and while the sock is being accepted or closed.
 * Return: as TCP's.
 */
int sdp_set_rcvlowat(struct sock *sk, int bytes)
{
	int err = inet_stream_ops.set_rcvlowat(sk, bytes);
	struct sdp_sock *ssk = sdp_tcp_get(sk);
	const struct sdp_conn *conn;

	if (!ssk)
		return err;
	rcu_read_lock();
	conn = rcu_dereference(ssk->conn);
	if (conn && (sdp_conn_poll_mask(conn, 0) & EPOLLIN))
		sk->sk_data_ready(sk);
	else if (conn)
		sdp_sock_schedule(ssk, 0);
	rcu_read_unlock();
	sdp_sock_put(ssk);
	return err;
}

/* Copy out as much of @data as the program has room for. */
static int sdp_put_option(const void *data, size_t size, char __user *value,
			  int __user *len)
{
	int room;

	if (get_user(room, len))
		return -EFAULT;
	if (room < 0)
		return -EINVAL;
	room = min_t(size_t, room, size);
	if (put_user(room, len) || copy_to_user(value, data, room))
		return -EFAULT;
	return 0;
}

static int sdp_put_int(int val, char __user *value, int __user *len)
{
	return sdp_put_option(&val, sizeof(val), value, len);
}

static int sdp_get_own(struct sdp_sock *ssk, int name, char __user *value,
		       int __user *len)
{
	struct sdp_info info;

	switch (name) {
	case SDP_POLICY:
		return sdp_put_int(READ_ONCE(ssk->policy), value, len);
	case SDP_UNSEEN_CONNECT:
		return sdp_put_int(READ_ONCE(ssk->unseen_connect), value, len);
	case SDP_UNSEEN_LISTEN:
		return sdp_put_int(READ_ONCE(ssk->unseen_listen), value, len);
	case SDP_ZCOPY_MODE:
		return sdp_put_int(READ_ONCE(ssk->zcopy_mode), value, len);
	case SDP_INFO:
		sdp_sock_info(ssk, &info);
		return sdp_put_option(&info, sizeof(info), value, len);
	default:
		return -ENOPROTOOPT;
	}
}

/* The byte counts and queues are the stream's. The rest is the anchor's. */
static int sdp_get_tcp_info(struct sdp_sock *ssk, char __user *value,
			    int __user *len)
{
	const struct sdp_conn *conn;
	struct tcp_info info;

	tcp_get_info(ssk->sk, &info);
	info.tcpi_unacked += READ_ONCE(ssk->backlog.acceptable);
	rcu_read_lock();
	conn = rcu_dereference(ssk->conn);
	if (conn) {
		const u64 *n = conn->bytes;

		info.tcpi_bytes_sent += READ_ONCE(n[SDP_STAT_BCOPY_TX]) +
					READ_ONCE(n[SDP_STAT_READ_TX]) +
					READ_ONCE(n[SDP_STAT_WRITE_TX]);
		info.tcpi_bytes_acked += READ_ONCE(conn->view.acked);
		info.tcpi_bytes_received += READ_ONCE(n[SDP_STAT_BCOPY_RX]) +
					    READ_ONCE(n[SDP_STAT_READ_RX]) +
					    READ_ONCE(n[SDP_STAT_WRITE_RX]);
		info.tcpi_notsent_bytes += READ_ONCE(conn->view.unsent);
	}
	rcu_read_unlock();
	return sdp_put_option(&info, sizeof(info), value, len);
}

/* TCP keeps it as a number of SYN-ACKs, whose time-out keeps doubling. */
static int sdp_get_defer_accept(const struct sdp_sock *ssk)
{
	int tries = READ_ONCE(ssk->defer_accept), seconds = 0;
	int timeout = TCP_TIMEOUT_INIT / HZ;

	for (; tries; tries--) {
		seconds += timeout;
		timeout = min_t(int, 2 * timeout, TCP_RTO_MAX / HZ);
	}
	return seconds;
}

/**
 * sdp_getsockopt() - getsockopt(2), for all levels but SOL_SOCKET
 * @sock: the socket
 * @level: the option's level
 * @name: its number
 * @value: set to its value
 * @len: the room at @value; set to the value's length
 *
 * Context: Process context. May take lock_sock().
 * Return: as TCP's.
 */
int sdp_getsockopt(struct socket *sock, int level, int name, char __user *value,
		   int __user *len)
{
	struct sdp_sock *ssk = sdp_sk(sock);

	if (level == SOL_SDP)
		return sdp_get_own(ssk, name, value, len);

	switch (level == SOL_TCP ? name : 0) {
	case SDP_ZCOPY_THRESH:
		return sdp_put_int(READ_ONCE(ssk->zcopy_threshold), value, len);
	case SDP_LAST_BIND_ERR:
		return sdp_put_int(READ_ONCE(ssk->last_bind_err), value, len);
	case TCP_INFO:
		return sdp_get_tcp_info(ssk, value, len);
	case TCP_DEFER_ACCEPT:
		return sdp_put_int(sdp_get_defer_accept(ssk), value, len);
	case TCP_ZEROCOPY_RECEIVE:
		/* It can copy out of TCP, past the connection. */
		if (!READ_ONCE(ssk->plain))
			return -ENOPROTOOPT;
		break;
	}
	return ssk->tcp->getsockopt(sock, level, name, value, len);
}
