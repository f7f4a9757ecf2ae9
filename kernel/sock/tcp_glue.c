// SPDX-License-Identifier: GPL-2.0
/*
 * What reaches into TCP to put SDP over a TCP sock: grafting it, its ULP slot,
 * a copy of its struct proto, and its port.
 */

#include "sock.h"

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

void sdp_tcp_set_ulp(struct sock *sk, struct sdp_sock *ssk)
{
	lock_sock(sk);
	inet_csk(sk)->icsk_ulp_ops = ssk ? &sdp_ulp : NULL;
	rcu_assign_pointer(inet_csk(sk)->icsk_ulp_data, ssk);
	release_sock(sk);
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
	sdp_tcp_set_ulp(ssk->sk, ssk);
	set_bit(SOCK_SUPPORT_ZC, &sock->flags);

	mutex_lock(&sn->sockets_lock);
	list_add_tail(&ssk->node, &sn->sockets);
	mutex_unlock(&sn->sockets_lock);
}

/* Give up a port that the program did not ask for by number, as TCP does. */
void sdp_unbind(struct sock *sk)
{
	lock_sock(sk);
	if (sk->sk_state == TCP_CLOSE && inet_csk(sk)->icsk_bind_hash &&
	    !(sk->sk_userlocks & SOCK_BINDPORT_LOCK))
		sk->sk_prot->put_port(sk);
	release_sock(sk);
}

/* Have TCP choose a port, unless the socket has one. */
int sdp_autobind(struct sock *sk)
{
	int err = 0;

	lock_sock(sk);
	if (!sk->sk_num) {
		err = sk->sk_prot->get_port(sk, 0) ? -EADDRINUSE : 0;
		inet_sk(sk)->inet_sport = htons(sk->sk_num);
	}
	release_sock(sk);
	return err;
}

static DEFINE_SPINLOCK(sdp_protos_lock);
static struct proto sdp_protos[2];

void sdp_sock_keepalive_changed(struct sdp_sock *ssk)
{
	struct sdp_conn *conn;

	/* In any state: a connection is attached before that changes. */
	rcu_read_lock();
	conn = rcu_dereference(ssk->conn);
	if (conn && !kref_get_unless_zero(&conn->ref))
		conn = NULL;
	rcu_read_unlock();
	if (conn) {
		sdp_conn_options_changed(conn);
		sdp_conn_put(conn);
	}
}

static void sdp_keepalive(struct sock *sk, int on)
{
	/* Our caller sets the flag too late for the worker. */
	sock_valbool_flag(sk, SOCK_KEEPOPEN, on);
	sdp_sock_keepalive_changed(sdp_sk(sk->sk_socket));
}

static void sdp_set_proto(struct sock *sk, struct proto *proto)
{
	lock_sock(sk);
	/* Pairs with the readers that take no lock. */
	smp_store_release(&sk->sk_prot, proto);
	release_sock(sk);
}

/*
 * SO_KEEPALIVE never reaches the proto_ops, only the sock's struct proto. So
 * over RDMA that is a copy of TCP's, with our ->keepalive() in it.
 */
void sdp_tcp_hook_proto(struct sock *sk)
{
	struct proto *proto = &sdp_protos[sk->sk_family == AF_INET6];

	/* Only a sock leads to IPv6's, which is not always exported. */
	spin_lock(&sdp_protos_lock);
	if (!proto->keepalive) {
		*proto = *sk->sk_prot_creator;
		proto->keepalive = sdp_keepalive;
	}
	spin_unlock(&sdp_protos_lock);
	sdp_set_proto(sk, proto);
}

/* TCP must not pass the copy on to children, or keep it past our release. */
void sdp_tcp_unhook_proto(struct sock *sk)
{
	sdp_set_proto(sk, sk->sk_prot_creator);
}
