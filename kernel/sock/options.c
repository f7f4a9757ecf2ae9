// SPDX-License-Identifier: GPL-2.0
/*
 * Socket options. The TCP sock stores all that are not SDP's own, and the
 * connection reads them from there.
 */

#include "sock.h"

#define SDP_ZCOPY_THRESH_MAX	SZ_1M

static int sdp_set_policy(struct sdp_sock *ssk, int policy)
{
	int err = 0;

	if (policy < SDP_POLICY_SDP || policy > SDP_POLICY_TCP)
		return -EINVAL;

	if (mutex_lock_killable(&ssk->lock))
		return -EINTR;
	if (sdp_sock_is_unused(ssk))
		WRITE_ONCE(ssk->policy, policy);
	else
		err = -EISCONN;
	mutex_unlock(&ssk->lock);
	return err;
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
	case TCP_ULP:
	case TCP_REPAIR:
		return true;
	case TCP_MD5SIG:
	case TCP_MD5SIG_EXT:
	case TCP_AO_ADD_KEY:
		return READ_ONCE(ssk->policy) != SDP_POLICY_TCP;
	default:
		return false;
	}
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
	u8 nonagle;
	int err;

	if (level == SOL_SDP && name == SDP_POLICY)
		return sdp_set_int(ssk, value, len, sdp_set_policy);
	if (level == SOL_SDP && name == SDP_ZCOPY_MODE)
		return sdp_set_int(ssk, value, len, sdp_set_mode);
	if (level == SOL_TCP && name == SDP_ZCOPY_THRESH)
		return sdp_set_int(ssk, value, len, sdp_set_threshold);
	/* The historic libsdp passed it at this level. */
	if (level == PF_SDP && name == SO_KEEPALIVE)
		return sock_setsockopt(sock, SOL_SOCKET, name, value, len);
	if (sdp_option_refused(ssk, level, name))
		return -ENOPROTOOPT;

	/* sdp_port_claim() relies on it. */
	if (level == SOL_IPV6 && name == IPV6_V6ONLY) {
		if (mutex_lock_killable(&ssk->lock))
			return -EINTR;
		err = ssk->tcp->setsockopt(sock, level, name, value, len);
		mutex_unlock(&ssk->lock);
		return err;
	}

	err = ssk->tcp->setsockopt(sock, level, name, value, len);
	if (err || level != SOL_TCP)
		return err;

	if (name == TCP_KEEPIDLE || name == TCP_KEEPINTVL ||
	    name == TCP_KEEPCNT || name == TCP_USER_TIMEOUT)
		sdp_sock_keepalive_changed(ssk);
	nonagle = tcp_sk(ssk->sk)->nonagle;
	if ((name == TCP_NODELAY && (nonagle & TCP_NAGLE_OFF)) ||
	    (name == TCP_CORK && !(nonagle & TCP_NAGLE_CORK)))
		sdp_sock_uncork(ssk);
	return 0;
}

/**
 * sdp_set_rcvlowat() - set SO_RCVLOWAT, and wake a poller whom that satisfies
 * @sk: the sock
 * @bytes: the new value
 *
 * Context: Under lock_sock(), which rules out sdp_conn.lock.
 * Return: as TCP's.
 */
int sdp_set_rcvlowat(struct sock *sk, int bytes)
{
	struct sdp_sock *ssk = sdp_sk(sk->sk_socket);
	int err = ssk->tcp->set_rcvlowat(sk, bytes);
	const struct sdp_conn *conn;

	rcu_read_lock();
	conn = sdp_sock_conn_rcu(ssk);
	if (conn && (sdp_conn_poll_mask(conn, sk) & EPOLLIN))
		sk->sk_data_ready(sk);
	rcu_read_unlock();
	return err;
}

void sdp_sock_info(const struct sdp_sock *ssk, struct sdp_info *info)
{
	const struct sdp_conn *conn;

	memset(info, 0, sizeof(*info));
	info->policy = READ_ONCE(ssk->policy);
	info->fallback = READ_ONCE(ssk->fallback);
	info->zcopy_threshold = sdp_sock_threshold(ssk);
	if (sdp_sock_state(ssk) == SDP_SOCK_TCP)
		info->transport = SDP_TRANSPORT_TCP;

	rcu_read_lock();
	conn = sdp_sock_conn_rcu(ssk);
	if (conn) {
		const u64 *n = conn->bytes;

		info->transport = conn->path.transport;
		info->port = conn->path.port;
		strscpy(info->device, conn->path.device,
			sizeof(info->device));
		info->bcopy_tx_bytes = READ_ONCE(n[SDP_STAT_BCOPY_TX]);
		info->bcopy_rx_bytes = READ_ONCE(n[SDP_STAT_BCOPY_RX]);
		info->zcopy_read_tx_bytes = READ_ONCE(n[SDP_STAT_READ_TX]);
		info->zcopy_read_rx_bytes = READ_ONCE(n[SDP_STAT_READ_RX]);
		info->zcopy_write_tx_bytes = READ_ONCE(n[SDP_STAT_WRITE_TX]);
		info->zcopy_write_rx_bytes = READ_ONCE(n[SDP_STAT_WRITE_RX]);
	}
	rcu_read_unlock();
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
	case SDP_ZCOPY_MODE:
		return sdp_put_int(READ_ONCE(ssk->zcopy_mode), value, len);
	case SDP_INFO:
		sdp_sock_info(ssk, &info);
		return sdp_put_option(&info, sizeof(info), value, len);
	default:
		return -ENOPROTOOPT;
	}
}

/* What has no meaning over RDMA, round-trip times for one, reads as zero. */
static void sdp_fill_tcp_info(const struct sdp_conn *conn,
			      struct tcp_info *info)
{
	const u64 *bytes = conn->bytes;

	info->tcpi_state = READ_ONCE(conn->view.tcp_state);
	info->tcpi_snd_mss = sdp_conn_mss(conn);
	info->tcpi_rcv_mss = conn->engine.buf_size - SDP_BSDH_LEN;
	info->tcpi_advmss = info->tcpi_rcv_mss;
	info->tcpi_snd_cwnd = SDP_SQ_DEPTH;
	info->tcpi_notsent_bytes = READ_ONCE(conn->view.unsent);
	info->tcpi_bytes_sent = READ_ONCE(bytes[SDP_STAT_BCOPY_TX]) +
				READ_ONCE(bytes[SDP_STAT_READ_TX]) +
				READ_ONCE(bytes[SDP_STAT_WRITE_TX]);
	info->tcpi_bytes_acked = info->tcpi_bytes_sent;
	info->tcpi_bytes_received = READ_ONCE(bytes[SDP_STAT_BCOPY_RX]) +
				    READ_ONCE(bytes[SDP_STAT_READ_RX]) +
				    READ_ONCE(bytes[SDP_STAT_WRITE_RX]);
}

static int sdp_get_tcp_info(struct sdp_sock *ssk, char __user *value,
			    int __user *len)
{
	const struct sdp_conn *conn;
	struct tcp_info info = {};

	switch (sdp_sock_state(ssk)) {
	case SDP_SOCK_CONNECTING:
		info.tcpi_state = TCP_SYN_SENT;
		break;
	case SDP_SOCK_LISTEN:
		tcp_get_info(ssk->sk, &info);
		info.tcpi_state = TCP_LISTEN;
		info.tcpi_unacked += READ_ONCE(ssk->listener.acceptable);
		info.tcpi_sacked = READ_ONCE(ssk->listener.backlog);
		break;
	case SDP_SOCK_RDMA:
		info.tcpi_state = TCP_CLOSE;
		rcu_read_lock();
		conn = sdp_sock_conn_rcu(ssk);
		if (conn)
			sdp_fill_tcp_info(conn, &info);
		rcu_read_unlock();
		break;
	default:
		tcp_get_info(ssk->sk, &info);
	}
	return sdp_put_option(&info, sizeof(info), value, len);
}

static u32 sdp_get_mss(const struct sdp_sock *ssk)
{
	const struct sdp_conn *conn;
	u32 mss;

	rcu_read_lock();
	conn = sdp_sock_conn_rcu(ssk);
	mss = conn ? sdp_conn_mss(conn) : 0;
	rcu_read_unlock();
	return mss;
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
	u32 mss;

	if (level == SOL_SDP)
		return sdp_get_own(ssk, name, value, len);

	switch (level == SOL_TCP ? name : 0) {
	case SDP_ZCOPY_THRESH:
		return sdp_put_int(READ_ONCE(ssk->zcopy_threshold), value, len);
	case SDP_LAST_BIND_ERR:
		return sdp_put_int(READ_ONCE(ssk->last_bind_err), value, len);
	case TCP_INFO:
		return sdp_get_tcp_info(ssk, value, len);
	case TCP_MAXSEG:
		mss = sdp_get_mss(ssk);
		if (mss)
			return sdp_put_int(mss, value, len);
		break;
	}
	return ssk->tcp->getsockopt(sock, level, name, value, len);
}

static void sdp_inherit_sock(struct sock *child, const struct sock *parent)
{
	static const enum sock_flags flags[] = {
		SOCK_URGINLINE, SOCK_KEEPOPEN, SOCK_LINGER, SOCK_ZEROCOPY,
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(flags); i++)
		sock_valbool_flag(child, flags[i], sock_flag(parent, flags[i]));
	child->sk_userlocks = parent->sk_userlocks & SOCK_BUF_LOCK_MASK;
	child->sk_sndbuf = parent->sk_sndbuf;
	child->sk_rcvbuf = parent->sk_rcvbuf;
	child->sk_rcvlowat = parent->sk_rcvlowat;
	child->sk_sndtimeo = parent->sk_sndtimeo;
	child->sk_rcvtimeo = parent->sk_rcvtimeo;
	child->sk_lingertime = parent->sk_lingertime;
	child->sk_priority = parent->sk_priority;
	child->sk_mark = parent->sk_mark;
	child->sk_reuse = parent->sk_reuse;
	child->sk_reuseport = parent->sk_reuseport;
	child->sk_bound_dev_if = parent->sk_bound_dev_if;
	child->sk_ipv6only = parent->sk_ipv6only;
#ifdef CONFIG_NET_RX_BUSY_POLL
	child->sk_ll_usec = parent->sk_ll_usec;
#endif
}

/* Give an RDMA child what TCP's children get by being clones. */
void sdp_inherit_options(struct sock *child, struct sock *parent)
{
	const struct tcp_sock *from = tcp_sk(parent);
	struct tcp_sock *to = tcp_sk(child);

	lock_sock(parent);
	sdp_inherit_sock(child, parent);
	to->nonagle = from->nonagle;
	to->recvmsg_inq = from->recvmsg_inq;
	to->keepalive_time = from->keepalive_time;
	to->keepalive_intvl = from->keepalive_intvl;
	to->keepalive_probes = from->keepalive_probes;
	to->notsent_lowat = from->notsent_lowat;
	to->inet_conn.icsk_user_timeout = from->inet_conn.icsk_user_timeout;
	inet_sk(child)->tos = inet_sk(parent)->tos;
	inet_sk(child)->uc_ttl = inet_sk(parent)->uc_ttl;
	if (child->sk_family == AF_INET6)
		inet6_sk(child)->tclass = inet6_sk(parent)->tclass;
	release_sock(parent);
}
