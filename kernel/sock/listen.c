// SPDX-License-Identifier: GPL-2.0
/* listen() and accept(), over the RDMA queue and TCP's. */

#include "sock.h"

/*
 * Hold the port as firmly as a TCP listener does, without being one: the sock
 * is in TCP_LISTEN but in no lookup table, so TCP clients are refused.
 */
static int sdp_listen_hold_port(struct sock *sk, void *unused)
{
	int err;

	lock_sock(sk);
	inet_sk_set_state(sk, TCP_LISTEN);
	err = sk->sk_prot->get_port(sk, sk->sk_num) ? -EADDRINUSE : 0;
	if (err)
		inet_sk_set_state(sk, TCP_CLOSE);
	release_sock(sk);
	return err;
}

/* TCP must never see that state: it has set up no accept queue for it. */
static void sdp_listen_drop_port(struct sock *sk)
{
	lock_sock(sk);
	inet_sk_set_state(sk, TCP_CLOSE);
	release_sock(sk);
}

static int sdp_listen_start(struct sdp_sock *ssk, int backlog)
{
	struct sdp_listener *listener = &ssk->listener;
	bool strict = ssk->policy == SDP_POLICY_SDP;
	struct sock *sk = ssk->sk;
	int err = 0;

	if (!sk->sk_num)
		err = sdp_autobind(sk) ?: sdp_avoid_rdma_ports(sk);
	if (err)
		return err;

	*listener = (struct sdp_listener) {
		.sk = sk,
		.strict = strict,
		.backlog = backlog,
	};
	sdp_bound_addr(sk, &listener->addr);
	listener->dual_stack = !sdp_addr_is_v4(&listener->addr) &&
			       !ipv6_only_sock(sk);
	/* The policy may have changed since bind(). */
	if (strict)
		err = sdp_check_rdma_addr(sk, &listener->addr) ?:
		      sdp_port_claim(sk, &listener->addr, sdp_listen_hold_port,
				     NULL);
	else
		err = ssk->tcp->listen(ssk->sock, backlog);
	if (err)
		return err;

	err = sdp_port_join(listener);
	if (!err) {
		sdp_sock_set_state(ssk, SDP_SOCK_LISTEN);
		WRITE_ONCE(ssk->fallback, SDP_FALLBACK_NONE);
	} else if (strict) {
		sdp_listen_drop_port(sk);
	} else {
		sdp_sock_note_fallback(ssk, SDP_FALLBACK_NO_RESOURCES);
		sdp_sock_set_state(ssk, SDP_SOCK_TCP);
		err = 0;
	}
	return err;
}

static int sdp_listen_locked(struct sdp_sock *ssk, int backlog)
{
	int err;

	if (ssk->state == SDP_SOCK_LISTEN) {
		WRITE_ONCE(ssk->listener.backlog, backlog);
		return ssk->listener.strict ? 0 :
		       ssk->tcp->listen(ssk->sock, backlog);
	}
	if (!sdp_sock_is_unused(ssk))
		return ssk->state == SDP_SOCK_TCP ?
		       ssk->tcp->listen(ssk->sock, backlog) : -EINVAL;
	if (ssk->policy != SDP_POLICY_TCP)
		return sdp_listen_start(ssk, backlog);

	err = ssk->tcp->listen(ssk->sock, backlog);
	if (!err) {
		WRITE_ONCE(ssk->fallback, SDP_FALLBACK_POLICY);
		sdp_sock_set_state(ssk, SDP_SOCK_TCP);
	}
	return err;
}

/**
 * sdp_listen() - listen(2), on RDMA, TCP or both
 * @sock: the socket
 * @backlog: for each of the two queues
 *
 * Context: Process context. Takes sdp_sock.lock.
 * Return: as TCP's.
 */
int sdp_listen(struct socket *sock, int backlog)
{
	struct sdp_sock *ssk = sdp_sk(sock);
	int err;

	if (mutex_lock_killable(&ssk->lock))
		return -EINTR;
	err = sdp_listen_locked(ssk, backlog);
	mutex_unlock(&ssk->lock);
	return err;
}

/* Stop the RDMA side of a listener. */
void sdp_unlisten(struct sdp_sock *ssk)
{
	sdp_port_leave(&ssk->listener);
	if (ssk->listener.strict)
		sdp_listen_drop_port(ssk->sk);
}

static int sdp_accept_tcp(struct sdp_sock *ssk, struct sdp_sock *child,
			  struct socket *new)
{
	int err;

	if (ssk->state == SDP_SOCK_LISTEN && ssk->listener.strict)
		return -EAGAIN;
	err = sdp_accept_nonblock(ssk->tcp, ssk->sock, new);
	if (err)
		return err;

	child->tcp = ssk->tcp;
	child->state = SDP_SOCK_TCP;
	sdp_sock_install(child, new);
	sdp_sock_note_fallback(child, ssk->fallback ?: SDP_FALLBACK_TCP_PEER);
	return 0;
}

static int sdp_accept_rdma(struct sdp_sock *ssk, struct sdp_sock *child,
			   struct socket *new)
{
	struct sock *sk = ssk->sk;
	struct sdp_conn *conn;
	int err;

	if (ssk->state != SDP_SOCK_LISTEN ||
	    !READ_ONCE(ssk->listener.acceptable))
		return -EAGAIN;
	/* First, so that a failure leaves the child in the queue. */
	err = sdp_sock_make_tcp(child, new, sock_net(sk), sk->sk_family);
	if (err)
		return err;

	/* Only the holder of the socket's lock takes children away. */
	conn = sdp_backlog_pop(&ssk->listener);
	sdp_inherit_options(new->sk, sk);
	child->local = conn->path.local;
	child->peer = conn->path.peer;
	RCU_INIT_POINTER(child->conn, conn);
	child->state = SDP_SOCK_RDMA;
	new->state = SS_CONNECTED;
	sdp_conn_graft(conn, new->sk);
	sdp_sock_install(child, new);
	sdp_tcp_hook_proto(new->sk);
	return 0;
}

/* Take from the two queues in turn, so that neither starves the other. */
static int sdp_accept_any(struct sdp_sock *ssk, struct sdp_sock *child,
			  struct socket *new)
{
	int err = -EAGAIN, tries;

	if (mutex_lock_killable(&ssk->lock)) {
		/* This task may have had the one wake-up. */
		wake_up_interruptible(sk_sleep(ssk->sk));
		return -EINTR;
	}
	child->policy = ssk->policy;
	child->zcopy_threshold = READ_ONCE(ssk->zcopy_threshold);
	child->zcopy_mode = READ_ONCE(ssk->zcopy_mode);
	for (tries = 0; tries < 2 && err == -EAGAIN; tries++) {
		ssk->tcp_turn = !ssk->tcp_turn;
		err = ssk->tcp_turn ? sdp_accept_tcp(ssk, child, new) :
				      sdp_accept_rdma(ssk, child, new);
	}
	mutex_unlock(&ssk->lock);
	return err;
}

static bool sdp_accept_ready(const struct sdp_sock *ssk)
{
	return READ_ONCE(ssk->listener.acceptable) ||
	       !reqsk_queue_empty(&inet_csk(ssk->sk)->icsk_accept_queue) ||
	       (sdp_sock_state(ssk) != SDP_SOCK_LISTEN &&
		READ_ONCE(ssk->sk->sk_state) != TCP_LISTEN);
}

/* The wait is exclusive, so whoever is woken has to try the queues. */
static int sdp_accept_wait(struct sdp_sock *ssk, long *timeo)
{
	wait_queue_head_t *queue = sk_sleep(ssk->sk);
	DEFINE_WAIT(wait);

	if (!*timeo)
		return -EAGAIN;
	if (signal_pending(current))
		return sock_intr_errno(*timeo);

	prepare_to_wait_exclusive(queue, &wait, TASK_INTERRUPTIBLE);
	if (!sdp_accept_ready(ssk))
		*timeo = schedule_timeout(*timeo);
	finish_wait(queue, &wait);
	return 0;
}

/**
 * sdp_accept_child() - accept(2)
 * @ssk: the listener
 * @child: SDP's state for the new socket, which has it on success
 * @new: the new socket, without a sock yet
 * @flags: the file's, for O_NONBLOCK
 *
 * Context: Process context. Takes sdp_sock.lock, but waits without it.
 * Return: as TCP's.
 */
int sdp_accept_child(struct sdp_sock *ssk, struct sdp_sock *child,
		     struct socket *new, int flags)
{
	long timeo = sock_rcvtimeo(ssk->sk, flags & O_NONBLOCK);
	int err;

	while ((err = sdp_accept_any(ssk, child, new)) == -EAGAIN) {
		err = sdp_accept_wait(ssk, &timeo);
		if (err)
			break;
	}
	return err;
}
