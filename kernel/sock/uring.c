// SPDX-License-Identifier: GPL-2.0
/*
 * io_uring goes past a socket's proto_ops, to the struct proto of its sock. So
 * a sock that may get a link has a copy of TCP's, with a few members changed.
 * A listener must not: its requests point to its proto, and outlast the module.
 */

#include "sock.h"

static struct sdp_proto {
	struct proto ours;
	struct proto *tcp;
} sdp_protos[2] __read_mostly;

static int (*sdp_uring_queues)(struct sock *sk, unsigned int cmd);

static struct sdp_proto *sdp_proto_of(const struct sock *sk)
{
	return &sdp_protos[sk->sk_prot_creator != &tcp_prot];
}

/* For SOCKET_URING_OP_SIOCINQ and SOCKET_URING_OP_SIOCOUTQ. */
static int sdp_proto_ioctl(struct sock *sk, int cmd, int *arg)
{
	int answer = sdp_uring_queues(sk, cmd);

	if (answer < 0)
		return sdp_tcp_proto_ioctl(sk, cmd, arg);
	*arg = answer;
	return 0;
}

/* IORING_OP_RECV_ZC would miss a link's bytes. It refuses any but TCP's own. */
SDP_DEFINE_RECVMSG_OP(sdp_proto_recvmsg)

/* Refuse a listen() that has gone past SDP's. */
static int sdp_proto_hash(struct sock *sk)
{
	if (sk->sk_state == TCP_LISTEN)
		return -EINVAL;
	return sk->sk_prot_creator->hash(sk);
}

static void sdp_proto_copy(struct sdp_proto *proto, struct proto *tcp)
{
	static DEFINE_SPINLOCK(lock);

	spin_lock_bh(&lock);
	if (!proto->tcp) {
		proto->ours = *tcp;
		proto->ours.hash = sdp_proto_hash;
		sdp_set_proto_ioctl(&proto->ours, sdp_proto_ioctl);
		if (SDP_HAS_RECV_ZC)
			proto->ours.recvmsg = sdp_proto_recvmsg_op;
		/* Pairs with sdp_uring_hook(). */
		smp_store_release(&proto->tcp, tcp);
	}
	spin_unlock_bh(&lock);
}

void sdp_uring_hook(struct sock *sk)
{
	struct sdp_proto *proto = sdp_proto_of(sk);

	/* Pairs with sdp_proto_copy(). */
	if (unlikely(!smp_load_acquire(&proto->tcp)))
		sdp_proto_copy(proto, sk->sk_prot_creator);
	WRITE_ONCE(sk->sk_prot, &proto->ours);
}

void sdp_uring_unhook(struct sock *sk)
{
	WRITE_ONCE(sk->sk_prot, sk->sk_prot_creator);
}

/* @queues gives the answer to an ioctl, or an error to leave it to TCP. */
void __init sdp_uring_init(int (*queues)(struct sock *sk, unsigned int cmd))
{
	sdp_uring_queues = queues;
}
