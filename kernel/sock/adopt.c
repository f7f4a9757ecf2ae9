// SPDX-License-Identifier: GPL-2.0
/*
 * Adoption: a plain TCP socket becomes SDP's, with the policy both. A program
 * asks for that by TCP_ULP, and a cgroup's BPF program by a kfunc.
 *
 * A socket that has a file is *shared*: calls that entered TCP's proto_ops
 * before may go on at any later time, and nothing can wait them out. They must
 * not harm the kernel, or another's stream, so:
 * - It never leaves the ULP slot, where a late TCP_ULP would copy our ops.
 * - IPV6_ADDRFORM, in kernels that have it, would give it TCP's ->release() and
 *   leave sdp_sock.sock to dangle. Only a strict socket, or one with a name,
 *   has work that uses that. So it is never strict, and has a name only while
 *   it has our struct proto, which that option refuses.
 * - Its children get no link until SDP's own accept() has had them.
 */

#include <linux/bpf.h>
#include <linux/btf_ids.h>
#include <linux/module.h>

#include "sock.h"

static const struct proto_ops *sdp_ops __ro_after_init;

/* Is it a program's own socket, not one inside MPTCP, SMC or a driver? */
static bool sdp_adopt_is_plain(struct sock *sk)
{
	return sk_is_tcp(sk) && !sk->sk_kern_sock && sk->sk_socket &&
	       sk->sk_socket->ops->family == sk->sk_family &&
	       !sdp_tcp_is_taken(sk);
}

static void sdp_adopt(struct sdp_sock *ssk)
{
	struct socket *sock = ssk->sk->sk_socket;

	WRITE_ONCE(ssk->policy, SDP_POLICY_BOTH);
	ssk->defer_accept =
		inet_csk(ssk->sk)->icsk_accept_queue.rskq_defer_accept;
	sdp_tcp_adopt(ssk, sock);
	sdp_sock_publish(ssk, sock);
	/* Pairs with sdp_sk(). */
	smp_store_release(&sock->ops, sdp_ops);
	if (ssk->named)
		sdp_sock_begin(ssk);
}

/* Return: 0 if no byte of the stream can have gone, or go, past SDP. */
static int sdp_adopt_check_state(struct sock *sk)
{
	if (sk->sk_state == TCP_LISTEN ||
	    (sk->sk_state == TCP_CLOSE &&
	     sk->sk_socket->state == SS_UNCONNECTED))
		return 0;
	if (!sdp_tcp_is_untouched(sk))
		return -EISCONN;
	/* The sock's lock orders this against a call that goes to sleep. */
	if (waitqueue_active(sk_sleep(sk)))
		return -EBUSY;
	/* One that is only just arriving is the program's own race. */
	return waitqueue_active(&sk->sk_lock.wq) ? -EBUSY : 0;
}

/* Runs under the sock's lock, with a reference to the module for the slot. */
static int sdp_adopt_by_ulp(struct sock *sk)
{
	struct sdp_sock *ssk;
	int err;

	/* TCP has cleared it, and a refusal must cost the socket nothing. */
	if (sk->sk_socket && !sk->sk_kern_sock)
		set_bit(SOCK_SUPPORT_ZC, &sk->sk_socket->flags);
	if (!sdp_adopt_is_plain(sk) || !sk->sk_socket->file)
		return -EOPNOTSUPP;
	err = sdp_adopt_check_state(sk);
	if (err)
		return err;
	ssk = sdp_sock_alloc(sk, NULL, GFP_KERNEL_ACCOUNT);
	if (!ssk)
		return -ENOMEM;

	ssk->shared = true;
	sdp_adopt(ssk);
	/* That reference is now the socket's, for its proto_ops. */
	module_put(ssk->tcp->owner);
	return 0;
}

#if SDP_HAS_KFUNCS
__bpf_kfunc_start_defs();

/**
 * bpf_sdp_adopt() - adopt the socket that is being made, if it is TCP
 * @ctx: the context of a cgroup/sock_create program
 *
 * Context: Inside socket(), under RCU. Nobody else can reach the socket yet.
 * Return: 0; or an error, and the socket stays as it is.
 */
__bpf_kfunc int bpf_sdp_adopt(struct bpf_sock *ctx)
{
	struct sock *sk = (struct sock *)ctx;
	struct sdp_sock *ssk;

	/* Some drivers pass theirs off as a program's. See sdp_driver_ops(). */
	if (!sdp_adopt_is_plain(sk) || (current->flags & PF_KTHREAD))
		return -EOPNOTSUPP;
	ssk = sdp_sock_alloc(sk, NULL,
			     GFP_ATOMIC | __GFP_ACCOUNT | __GFP_NOWARN);
	if (!ssk)
		return -ENOMEM;

	/*
	 * socket() pins the owner of the proto_ops only later, when the program
	 * may have gone. If it fails before that, TCP releases the slot.
	 */
	__module_get(THIS_MODULE);
	ssk->pins_module = true;
	sdp_adopt(ssk);
	return 0;
}

__bpf_kfunc_end_defs();

BTF_KFUNCS_START(sdp_kfunc_ids)
BTF_ID_FLAGS(func, bpf_sdp_adopt)
BTF_KFUNCS_END(sdp_kfunc_ids)

/* Every kind of cgroup program is offered the same kfuncs. */
static int sdp_kfunc_filter(const struct bpf_prog *prog, u32 id)
{
	if (prog->type != BPF_PROG_TYPE_CGROUP_SOCK ||
	    prog->expected_attach_type != BPF_CGROUP_INET_SOCK_CREATE)
		return -EACCES;
	return 0;
}

static const struct btf_kfunc_id_set sdp_kfuncs = {
	.owner	= THIS_MODULE,
	.set	= &sdp_kfunc_ids,
	.filter	= sdp_kfunc_filter,
};

/* All else works without it, and sdpctl tells who wants it. */
static void __init sdp_kfunc_init(void)
{
	register_btf_kfunc_id_set(BPF_PROG_TYPE_CGROUP_SOCK, &sdp_kfuncs);
}
#else
static void __init sdp_kfunc_init(void)
{
}
#endif

/* @ops are SDP's. sdp_tcp_unregister() undoes this. */
int __init sdp_adopt_init(const struct proto_ops *ops)
{
	sdp_ops = ops;
	sdp_kfunc_init();
	return sdp_tcp_register(sdp_adopt_by_ulp);
}
