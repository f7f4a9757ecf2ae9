// SPDX-License-Identifier: GPL-2.0
/* A socket's life: putting SDP over a TCP sock, and taking it off again. */

#include "sock.h"
#include "trace.h"

/* A listener's TCP children are born plain, and get their own in accept(). */
static void sdp_ulp_clone(const struct request_sock *req, struct sock *child,
			  const gfp_t priority)
{
	inet_csk(child)->icsk_ulp_ops = NULL;
	RCU_INIT_POINTER(inet_csk(child)->icsk_ulp_data, NULL);
}

/* A child may have joined a sockmap before accept(), and now leaves it. */
static void sdp_ulp_update(struct sock *sk, struct proto *proto,
			   void (*write_space)(struct sock *sk))
{
	sk->sk_write_space = write_space;
	WRITE_ONCE(sk->sk_prot, proto);
}

/*
 * The ULP slot is the one place in a TCP sock that nothing else overwrites,
 * and holding it shuts out kTLS and sockmap, which would bypass our proto_ops.
 * The ULP is not registered, so no other socket can ask for it. It has no
 * owner, since it goes when the socket, which pins the module, is released.
 */
static const struct tcp_ulp_ops sdp_ulp = {
	.name	= "sdp",
	.clone	= sdp_ulp_clone,
	.update	= sdp_ulp_update,
};

static void sdp_ulp_set(struct sock *sk, struct sdp_sock *ssk)
{
	lock_sock(sk);
	inet_csk(sk)->icsk_ulp_ops = ssk ? &sdp_ulp : NULL;
	rcu_assign_pointer(inet_csk(sk)->icsk_ulp_data, ssk);
	release_sock(sk);
}

struct sdp_sock *sdp_sock_alloc(void)
{
	struct sdp_sock *ssk = kzalloc(sizeof(*ssk), GFP_KERNEL_ACCOUNT);

	if (!ssk)
		return NULL;
	mutex_init(&ssk->lock);
	ssk->zcopy_threshold = -1;
	INIT_DELAYED_WORK(&ssk->attempt.work, sdp_connect_work);
	return ssk;
}

/* Put a new TCP sock under @sock. */
int sdp_sock_make_tcp(struct sdp_sock *ssk, struct socket *sock,
		      struct net *net, int family)
{
	struct socket *shell;
	int err;

	err = __sock_create(net, family, SOCK_STREAM, IPPROTO_TCP, &shell, 0);
	if (err)
		return err;

	/* The only way to inet6_stream_ops, which is not exported. */
	ssk->tcp = shell->ops;
	sock_graft(shell->sk, sock);
	shell->sk = NULL;
	sock_release(shell);
	return 0;
}

/* Make @sock, which has its TCP sock, an SDP socket. */
void sdp_sock_install(struct sdp_sock *ssk, struct socket *sock)
{
	struct sdp_net *sn = sdp_net(sock_net(sock->sk));

	ssk->sock = sock;
	ssk->sk = sock->sk;
	sdp_ulp_set(ssk->sk, ssk);
	set_bit(SOCK_SUPPORT_ZC, &sock->flags);

	mutex_lock(&sn->sockets_lock);
	list_add_tail(&ssk->node, &sn->sockets);
	mutex_unlock(&sn->sockets_lock);
}

/* Return: a reference to the connection that carries the stream, or NULL. */
struct sdp_conn *sdp_sock_conn_get(const struct sdp_sock *ssk)
{
	struct sdp_conn *conn;

	rcu_read_lock();
	conn = sdp_sock_conn_rcu(ssk);
	if (conn && !kref_get_unless_zero(&conn->ref))
		conn = NULL;
	rcu_read_unlock();
	return conn;
}

/* Return: the socket's own reference, if it had one. */
struct sdp_conn *sdp_sock_take_conn(struct sdp_sock *ssk)
{
	struct sdp_conn *conn = sdp_sock_conn_locked(ssk);

	RCU_INIT_POINTER(ssk->conn, NULL);
	return conn;
}

void sdp_sock_note_fallback(struct sdp_sock *ssk, enum sdp_fallback why)
{
	WRITE_ONCE(ssk->fallback, why);
	sdp_stat_inc(sdp_net(sock_net(ssk->sk)), SDP_STAT_FALLBACK + why);
	trace_sdp_fallback(0, sdp_fallback_name(why), why);
}

/* End whatever the socket is doing by RDMA. */
static void sdp_sock_stop(struct sdp_sock *ssk)
{
	if (ssk->state == SDP_SOCK_LISTEN)
		sdp_unlisten(ssk);
	else
		sdp_connect_stop(ssk);
	if (ssk->state == SDP_SOCK_RDMA)
		sdp_keepalive_unhook(ssk->sk);
	sdp_sock_set_state(ssk, SDP_SOCK_IDLE);
	WRITE_ONCE(ssk->fallback, SDP_FALLBACK_NONE);
}

/* Make the socket as good as new, as connect() to AF_UNSPEC does. */
int sdp_disconnect(struct sdp_sock *ssk)
{
	struct sdp_conn *conn = sdp_sock_conn_locked(ssk);
	struct sockaddr unspec = { .sa_family = AF_UNSPEC };
	bool cut = ssk->state == SDP_SOCK_CONNECTING ||
		   (conn && READ_ONCE(conn->view.tcp_state) != TCP_CLOSE);
	bool held_port = ssk->state != SDP_SOCK_IDLE;
	int err;

	sdp_sock_stop(ssk);
	if (cut)
		WRITE_ONCE(ssk->sk->sk_err, ECONNRESET);
	err = ssk->tcp->connect(ssk->sock, &unspec, sizeof(unspec), O_NONBLOCK);
	if (held_port)
		sdp_unbind(ssk->sk);
	ssk->sk->sk_state_change(ssk->sk);
	return err;
}

static void sdp_close_conn(struct sock *sk, struct sdp_conn *conn)
{
	bool linger = sock_flag(sk, SOCK_LINGER);
	long timeout = min_t(unsigned long, READ_ONCE(sk->sk_lingertime),
			     MAX_SCHEDULE_TIMEOUT);

	if (linger && !timeout)
		sdp_conn_abort(conn);
	else if (linger && !(current->flags & PF_EXITING))
		sdp_conn_close(conn, timeout);
	else
		sdp_conn_close(conn, 0);
	sdp_conn_put(conn);
}

int sdp_release(struct socket *sock)
{
	const struct proto_ops *tcp;
	struct sdp_conn *conn = NULL;
	struct sdp_sock *ssk;
	struct sdp_net *sn;

	/* A failed accept() releases an empty socket. */
	if (!sock->sk)
		return 0;
	ssk = sdp_sk(sock);
	sn = sdp_net(sock_net(ssk->sk));

	mutex_lock(&sn->sockets_lock);
	list_del(&ssk->node);
	mutex_unlock(&sn->sockets_lock);

	mutex_lock(&ssk->lock);
	if (ssk->state == SDP_SOCK_RDMA)
		conn = sdp_sock_take_conn(ssk);
	sdp_sock_stop(ssk);
	mutex_unlock(&ssk->lock);

	cancel_delayed_work_sync(&ssk->attempt.work);
	if (conn)
		sdp_close_conn(ssk->sk, conn);

	tcp = ssk->tcp;
	sdp_ulp_set(ssk->sk, NULL);
	kfree(ssk);
	return tcp->release(sock);
}

static int sdp_shutdown_locked(struct sdp_sock *ssk, int how)
{
	u8 mask = how + 1;

	switch (ssk->state) {
	case SDP_SOCK_RDMA:
		ssk->sock->state = SS_CONNECTED;
		return sdp_conn_shutdown(sdp_sock_conn_locked(ssk), mask);
	case SDP_SOCK_LISTEN:
		if (!(mask & RCV_SHUTDOWN))
			return 0;
		fallthrough;
	case SDP_SOCK_CONNECTING:
		return sdp_disconnect(ssk);
	default:
		return ssk->tcp->shutdown(ssk->sock, how);
	}
}

int sdp_shutdown(struct socket *sock, int how)
{
	struct sdp_sock *ssk = sdp_sk(sock);
	int err;

	if (how < SHUT_RD || how > SHUT_RDWR)
		return -EINVAL;

	if (mutex_lock_killable(&ssk->lock))
		return -EINTR;
	err = sdp_shutdown_locked(ssk, how);
	mutex_unlock(&ssk->lock);
	return err;
}
