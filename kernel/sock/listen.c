// SPDX-License-Identifier: GPL-2.0
/*
 * listen() and accept(). Both are TCP's, except that a strict listener's work
 * accepts every child early, and the program gets those that have a link.
 */

#include "sock.h"

#define SDP_ACCEPT_RETRY	(HZ / 10)

/* A strict listener needs its children early, to get them their links. */
void sdp_listen_defer(struct sdp_sock *ssk)
{
	WRITE_ONCE(inet_csk(ssk->sk)->icsk_accept_queue.rskq_defer_accept,
		   sdp_sock_is_strict(ssk) ? 0 : READ_ONCE(ssk->defer_accept));
}

/* End a pause in TCP_DEFER_ACCEPT. Return: how much of it is left, or 0. */
unsigned long sdp_listen_defer_again(struct sdp_sock *ssk)
{
	long left = READ_ONCE(ssk->defer_again) - jiffies;

	if (left > 0)
		return left;
	sdp_listen_defer(ssk);
	return 0;
}

static int sdp_listen_start(struct sdp_sock *ssk, int backlog)
{
	struct sdp_ends ends;
	int err;

	err = sdp_sock_settle_policy(ssk, ssk->unseen_listen);
	if (err)
		return err;

	/* The policy may have changed since bind(). */
	sdp_sock_ends(ssk->sk, &ends);
	err = sdp_sock_is_strict(ssk) ?
	      sdp_check_rdma_addr(ssk->sk, &ends.local) : 0;
	if (err)
		return err;

	mutex_lock(&ssk->anchor_lock);
	sdp_sock_reset(ssk, false);
	mutex_unlock(&ssk->anchor_lock);
	sdp_listen_defer(ssk);
	err = ssk->tcp->listen(ssk->sock, backlog);
	if (err)
		return err;
	ssk->backlog.used = sdp_sock_is_strict(ssk);
	if (ssk->plain)
		WRITE_ONCE(ssk->fallback, ssk->unseen ? SDP_FALLBACK_UNSEEN :
							SDP_FALLBACK_POLICY);
	return 0;
}

/**
 * sdp_listen() - listen(2)
 * @sock: the socket
 * @backlog: for TCP's queue, and under the policy sdp for ours as well
 *
 * Context: Process context. Takes sdp_sock.lock.
 * Return: as TCP's.
 */
int sdp_listen(struct socket *sock, int backlog)
{
	struct sdp_sock *ssk = sdp_sk(sock);
	LIST_HEAD(children);
	int err;

	if (mutex_lock_killable(&ssk->lock))
		return -EINTR;
	if (sdp_sock_is_unused(ssk)) {
		sdp_backlog_take_all(ssk, &children);
		err = sdp_listen_start(ssk, backlog);
	} else if (sdp_sock_listens(ssk)) {
		err = ssk->tcp->listen(sock, backlog);
		if (ssk->backlog.used)
			sdp_sock_schedule(ssk, 0);
	} else {
		err = -EINVAL;
	}
	mutex_unlock(&ssk->lock);
	sdp_close_children(&children);
	return err;
}

static bool sdp_tcp_can_accept(const struct sock *sk)
{
	return !reqsk_queue_empty(&inet_csk(sk)->icsk_accept_queue);
}

/* Return: the state of the child that TCP has put under @new; or an error. */
static struct sdp_sock *sdp_accept_tcp(struct sdp_sock *ssk, struct socket *new,
				       int flags)
{
	int err = sdp_op_accept(ssk->tcp, ssk->sock, new, flags);
	struct sdp_sock *child;

	if (err)
		return ERR_PTR(err);
	child = sdp_tcp_accepted(new, ssk);
	if (child)
		return child;
	tcp_abort(new->sk, ECONNABORTED);
	ssk->tcp->release(new);
	return ERR_PTR(-ECONNABORTED);
}

/* What happened to a child in TCP's queue has had to wait. */
static void sdp_accept_catch_up(struct sdp_sock *child)
{
	const struct sdp_conn *conn;
	bool behind;

	/* Either its work sees its socket, or we see what the work has seen. */
	smp_mb();
	behind = READ_ONCE(child->ask.error) ||
		 READ_ONCE(child->sk->sk_state) != TCP_ESTABLISHED;
	rcu_read_lock();
	conn = rcu_dereference(child->conn);
	if (conn)
		behind |= sdp_conn_needs(conn) || sdp_tcp_unread(child->sk);
	rcu_read_unlock();
	if (behind && (conn || sdp_sock_is_strict(child)))
		sdp_sock_schedule(child, 0);
}

/* Return: when a strict listener has to try again in any case, or 0. */
unsigned long sdp_accept_early(struct sdp_sock *ssk)
{
	struct sock *sk = ssk->sk;
	struct sdp_sock *child;
	struct socket *holder;

	lockdep_assert_held(&ssk->lock);
	while (sdp_tcp_can_accept(sk)) {
		/* TCP, too, takes one more than it was asked to. */
		if (READ_ONCE(ssk->backlog.acceptable) >
		    READ_ONCE(sk->sk_max_ack_backlog)) {
			sdp_stat_inc(sdp_sock_net(ssk),
				     SDP_STAT_LISTEN_OVERFLOWS);
			break;
		}
		holder = sdp_tcp_holder(ssk);
		if (!holder)
			return SDP_ACCEPT_RETRY;
		child = sdp_accept_tcp(ssk, holder, O_NONBLOCK);
		if (IS_ERR(child)) {
			sock_release(holder);
			return SDP_ACCEPT_RETRY;
		}
		child->holder = holder;
		/* Once it is on a list, another may close it. */
		kref_get(&child->ref);
		sdp_backlog_add(ssk, child);
		sdp_accept_catch_up(child);
		sdp_sock_put(child);
		/* A flood must not keep the lock from close(). */
		if (need_resched())
			return 1;
	}
	return 0;
}

/* The wait is exclusive, so whoever is woken has to try the queue. */
static int sdp_accept_wait(struct sdp_sock *ssk, long *timeo)
{
	wait_queue_head_t *queue = sk_sleep(ssk->sk);
	DEFINE_WAIT(wait);

	if (!sdp_sock_listens(ssk) || !sdp_sock_is_strict(ssk))
		return -EINVAL;
	if (!*timeo)
		return -EAGAIN;
	if (signal_pending(current))
		return sock_intr_errno(*timeo);

	prepare_to_wait_exclusive(queue, &wait, TASK_INTERRUPTIBLE);
	if (!READ_ONCE(ssk->backlog.acceptable) && sdp_sock_listens(ssk))
		*timeo = schedule_timeout(*timeo);
	finish_wait(queue, &wait);
	return 0;
}

static struct sdp_sock *sdp_accept_strict(struct sdp_sock *ssk,
					  struct socket *new, int flags)
{
	long timeo = sock_rcvtimeo(ssk->sk, flags & O_NONBLOCK);
	struct sdp_sock *child;
	int err;

	while (!(child = sdp_backlog_pop(ssk))) {
		err = sdp_accept_wait(ssk, &timeo);
		if (err)
			return ERR_PTR(err);
	}
	if (sdp_tcp_can_accept(ssk->sk))
		sdp_sock_schedule(ssk, 0);

	mutex_lock(&child->lock);
	sdp_tcp_move(child, new);
	mutex_unlock(&child->lock);
	return child;
}

static struct sdp_sock *sdp_accept_lenient(struct sdp_sock *ssk,
					   struct socket *new, int flags)
{
	struct sdp_sock *child = sdp_accept_tcp(ssk, new, flags);

	if (IS_ERR(child))
		return child;
	/* SO_REUSEPORT can have brought it from a strict listener. */
	if (unlikely(sdp_sock_is_strict(child))) {
		kref_get(&child->ref);
		mutex_lock(&child->lock);
		sdp_close_now(child, -ECONNABORTED);
		mutex_unlock(&child->lock);
		sdp_sock_put(child);
		return ERR_PTR(-ECONNABORTED);
	}
	sdp_sock_begin(child);
	sdp_accept_catch_up(child);
	return child;
}

/**
 * sdp_accept() - accept(2)
 * @sock: the listener
 * @new: the new socket, without a sock yet
 * @flags: the file's, for O_NONBLOCK
 *
 * Context: Process context.
 * Return: as TCP's.
 */
int sdp_accept(struct socket *sock, struct socket *new, int flags)
{
	struct sdp_sock *ssk = sdp_sk(sock), *child;

	/* Has the listener been adopted since @new got its proto_ops? */
	if (unlikely(new->ops && new->ops->family != PF_SDP))
		return sdp_op_accept(ssk->tcp, sock, new, flags);

	child = sdp_sock_is_strict(ssk) ? sdp_accept_strict(ssk, new, flags) :
					  sdp_accept_lenient(ssk, new, flags);
	if (IS_ERR(child))
		return PTR_ERR(child);
	sdp_sock_publish(child, new);
	return 0;
}
