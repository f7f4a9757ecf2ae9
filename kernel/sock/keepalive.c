// SPDX-License-Identifier: GPL-2.0
/*
 * Telling a connection of its keepalive options. SO_KEEPALIVE never reaches
 * the proto_ops, only the TCP sock's struct proto, so over RDMA that is a copy
 * with our ->keepalive() in it.
 */

#include "sock.h"

static DEFINE_SPINLOCK(sdp_protos_lock);
static struct proto sdp_protos[2];

void sdp_keepalive_changed(struct sdp_sock *ssk)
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
	sdp_keepalive_changed(sdp_sk(sk->sk_socket));
}

static void sdp_set_proto(struct sock *sk, struct proto *proto)
{
	lock_sock(sk);
	/* Pairs with the readers that take no lock. */
	smp_store_release(&sk->sk_prot, proto);
	release_sock(sk);
}

void sdp_keepalive_hook(struct sock *sk)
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
void sdp_keepalive_unhook(struct sock *sk)
{
	sdp_set_proto(sk, sk->sk_prot_creator);
}
