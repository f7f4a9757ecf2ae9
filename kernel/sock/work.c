// SPDX-License-Identifier: GPL-2.0
/*
 * A socket's work item. It is scheduled without a word of why, and looks at all
 * that can need doing without a call.
 */

#include "sock.h"

/*
 * A program can hold its socket's locks over a page fault that never ends. So
 * only this many workers wait for them, and the rest come back later.
 */
#define SDP_WAITERS_MAX		64
#define SDP_WAITERS_RETRY	(HZ / 25)

static atomic_t sdp_workers;

static unsigned long sdp_work_listener(struct sdp_sock *ssk,
				       struct list_head *children)
{
	if (sdp_sock_listens(ssk))
		return sdp_accept_early(ssk);
	/* Not by a call of ours: `ss -K` can do it. */
	sdp_backlog_take_all(ssk, children);
	return 0;
}

/* Act on the failure of a strict end to get a link. */
static void sdp_work_give_up(struct sdp_sock *ssk, struct sdp_conn *conn)
{
	int error = READ_ONCE(ssk->ask.error);

	if (!sdp_sock_awaits_link(ssk)) {
		if (error && conn && (sdp_conn_needs(conn) & SDP_NEED_LINK))
			sdp_conn_fail(conn, error);
	} else if (error || READ_ONCE(ssk->sk->sk_state) == TCP_CLOSE) {
		if (ssk->client)
			sdp_connect_conclude(ssk);
		else if (sdp_backlog_cancel(ssk))
			sdp_close_now(ssk, -ECONNABORTED);
	}
}

static unsigned long sdp_work_connection(struct sdp_sock *ssk,
					 struct sdp_conn *conn)
{
	unsigned long delay = 0;

	if (sdp_sock_is_strict(ssk))
		sdp_work_give_up(ssk, conn);
	if (ssk->dead)
		return 0;
	/* TCP takes it that nobody locks a child in its accept queue. */
	if (conn && READ_ONCE(ssk->sock)) {
		delay = sdp_relay_serve(ssk, conn);
		if (ssk->orphan && sdp_close_if_done(ssk, conn))
			return 0;
	}
	return min_not_zero(delay, sdp_ask_step(ssk, conn));
}

/* Return: when to run again in any case, or 0. */
static unsigned long sdp_work_run(struct sdp_sock *ssk)
{
	struct mem_cgroup *memcg = sdp_sock_memcg(ssk);
	struct mem_cgroup *old = set_active_memcg(memcg);
	unsigned long delay = 0;
	struct sdp_conn *conn;
	LIST_HEAD(children);

	mutex_lock(&ssk->lock);
	conn = sdp_sock_conn_get(ssk);
	if (READ_ONCE(ssk->dead))
		sdp_sock_drop_conn(ssk);
	else if (ssk->backlog.used)
		delay = sdp_work_listener(ssk, &children);
	else if (sdp_sock_listens(ssk))
		delay = sdp_listen_defer_again(ssk);
	else
		delay = sdp_work_connection(ssk, conn);
	mutex_unlock(&ssk->lock);

	sdp_close_children(&children);
	if (conn)
		sdp_conn_put(conn);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
	return delay;
}

/* A child in TCP's accept queue has no program, and gets only one last run. */
static bool sdp_work_would_wait(struct sdp_sock *ssk)
{
	return READ_ONCE(ssk->sock) &&
	       (mutex_is_locked(&ssk->lock) ||
		mutex_is_locked(&ssk->anchor_lock) ||
		sock_owned_by_user_nocheck(ssk->sk));
}

void sdp_sock_work(struct work_struct *work)
{
	struct sdp_sock *ssk = container_of(to_delayed_work(work),
					    struct sdp_sock, work);
	unsigned long delay = SDP_WAITERS_RETRY;

	if (atomic_inc_return(&sdp_workers) <= SDP_WAITERS_MAX ||
	    !sdp_work_would_wait(ssk))
		delay = sdp_work_run(ssk);
	atomic_dec(&sdp_workers);
	if (delay)
		sdp_sock_schedule(ssk, delay);
	sdp_sock_put(ssk);
}
