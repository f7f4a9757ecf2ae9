// SPDX-License-Identifier: GPL-2.0
/*
 * Under the policy tcp the sock is handed back: it has TCP's callbacks and an
 * empty ULP slot, so that kernel TLS and sockmap can have it.
 *
 * The socket keeps SDP's proto_ops, which only pass calls on. They still answer
 * SDP_INFO, and pin the module for as long as a call can be inside it.
 */

#include "sock.h"

/* Give a socket that has no connection the policy tcp. */
int sdp_hand_back(struct sdp_sock *ssk)
{
	bool linked;

	lockdep_assert_held(&ssk->lock);
	if (ssk->policy == SDP_POLICY_TCP)
		return 0;
	/* A driver has put its callbacks on top of ours. */
	if (READ_ONCE(ssk->sk->sk_user_data))
		return -EBUSY;

	spin_lock_bh(&ssk->state_lock);
	linked = rcu_access_pointer(ssk->conn);
	if (!linked) {
		WRITE_ONCE(ssk->policy, SDP_POLICY_TCP);
		WRITE_ONCE(ssk->plain, true);
		ssk->ask.wanted = false;
		if (ssk->fallback)
			sdp_sock_note_fallback(ssk, SDP_FALLBACK_POLICY);
	}
	spin_unlock_bh(&ssk->state_lock);
	if (linked)
		return -EBUSY;
	if (!ssk->shared)
		sdp_tcp_unhook(ssk->sk);
	return 0;
}

/*
 * A ULP copies the proto_ops of its sock's socket for all its users, and then
 * replaces them. So it is shown the holder, which passes for the real socket.
 * Others follow sk_socket without a lock, so the holder has to stay whole.
 */
static void sdp_holder_stand_in(struct sdp_sock *ssk)
{
	struct socket *holder = ssk->holder, *sock = ssk->sock;

	ssk->bare_tcp = holder->ops;
	holder->sk = ssk->sk;
	holder->file = sock->file;
	holder->state = sock->state;
	SOCK_INODE(holder)->i_ino = SOCK_INODE(sock)->i_ino;
	sdp_tcp_show(ssk->sk, holder);
}

/* Undo that, if need be, once no call and no ULP can be using the holder. */
void sdp_holder_stand_down(struct sdp_sock *ssk)
{
	struct socket *holder = ssk->holder;

	lockdep_assert_held(&ssk->lock);
	if (!holder || !holder->file)
		return;
	holder->sk = NULL;
	holder->file = NULL;
	/* The ULP's module may have gone. */
	holder->ops = ssk->bare_tcp;
}

static int sdp_hand_back_set(struct sdp_sock *ssk, int level, int name,
			     sockptr_t value, unsigned int len)
{
	int err;

	mutex_lock(&ssk->anchor_lock);
	err = sdp_tcp_reserve_holder(ssk);
	mutex_unlock(&ssk->anchor_lock);
	if (err)
		return err;

	if (ssk->sk->sk_socket != ssk->holder)
		sdp_holder_stand_in(ssk);
	err = ssk->tcp->setsockopt(ssk->sock, level, name, value, len);
	if (inet_csk_has_ulp(ssk->sk))
		WRITE_ONCE(ssk->tcp, ssk->holder->ops);
	else
		sdp_tcp_show(ssk->sk, ssk->sock);
	return err;
}

/* OpenSSL asks on every socket, so this must not cost it RDMA. */
static bool sdp_is_handed_back(const struct sdp_sock *ssk)
{
	return ssk->policy == SDP_POLICY_TCP && !ssk->shared;
}

static int sdp_hand_back_to_ulp(struct sdp_sock *ssk, sockptr_t value,
				unsigned int len)
{
	char name[TCP_ULP_NAME_MAX] = {};

	if (!len)
		return -EINVAL;
	if (strncpy_from_sockptr(name, value,
				 min_t(size_t, len, sizeof(name) - 1)) < 0)
		return -EFAULT;
	if (!strcmp(name, SDP_ULP_NAME))
		return -EEXIST;
	if (!sdp_is_handed_back(ssk))
		return -ENOPROTOOPT;
	/* Others, such as SMC's, would take the file for their own socket. */
	if (strcmp(name, "tls") && strcmp(name, "espintcp"))
		return -ENOENT;
	return sdp_hand_back_set(ssk, SOL_TCP, TCP_ULP, KERNEL_SOCKPTR(name),
				 sizeof(name));
}

/* Set TCP_ULP, or an option of that ULP's. */
int sdp_set_ulp_option(struct sdp_sock *ssk, int level, int name,
		       sockptr_t value, unsigned int len)
{
	int err = -ENOPROTOOPT;

	if (mutex_lock_killable(&ssk->lock))
		return -EINTR;
	if (level == SOL_TCP)
		err = sdp_hand_back_to_ulp(ssk, value, len);
	else if (sdp_is_handed_back(ssk))
		err = sdp_hand_back_set(ssk, level, name, value, len);
	mutex_unlock(&ssk->lock);
	return err;
}

/* TCP_REPAIR can save and restore only a stream that is wholly in TCP. */
int sdp_hand_back_for_repair(struct sdp_sock *ssk, int repair)
{
	int err = -ENOPROTOOPT;

	if (!sockopt_ns_capable(sock_net(ssk->sk)->user_ns, CAP_NET_ADMIN))
		return -EPERM;
	if (repair != TCP_REPAIR_ON)
		return 0;
	if (mutex_lock_killable(&ssk->lock))
		return -EINTR;
	if (sdp_sock_listens(ssk))
		err = -EPERM;
	else if (!sdp_sock_is_strict(ssk))
		err = sdp_hand_back(ssk);
	mutex_unlock(&ssk->lock);
	return err;
}
