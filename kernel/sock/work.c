// SPDX-License-Identifier: GPL-2.0
/*
 * A socket's work item. It is scheduled without a word of why, and looks at all
 * that can need doing without a call.
 */

#include "sock.h"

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
			sdp_conn_fail(conn, error == -ETIMEDOUT ? error :
								  -ECONNRESET);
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
	return min_not_zero(delay, sdp_attach_step(ssk, conn));
}

void sdp_sock_work(struct work_struct *work)
{
	struct sdp_sock *ssk = container_of(to_delayed_work(work),
					    struct sdp_sock, work);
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
	else
		delay = sdp_work_connection(ssk, conn);
	mutex_unlock(&ssk->lock);

	sdp_close_children(&children);
	if (delay)
		sdp_sock_schedule(ssk, delay);
	if (conn)
		sdp_conn_put(conn);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
	sdp_sock_put(ssk);
}
