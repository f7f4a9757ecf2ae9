// SPDX-License-Identifier: GPL-2.0
/* Getting a link, by our Attach or by the peer's. */

#include "internal.h"

static void sdp_conn_link_released(void *ctx)
{
	struct sdp_conn *conn = ctx;
	struct mem_cgroup *old = set_active_memcg(conn->memcg);

	mutex_lock(&conn->lock);
	sdp_conn_detached(conn);
	sdp_conn_unlock(conn);
	set_active_memcg(old);
	sdp_conn_put(conn);
}

static const struct sdp_link_ops sdp_conn_link_ops = {
	.interrupt	= sdp_conn_interrupt,
	.released	= sdp_conn_link_released,
};

static void sdp_conn_attach(struct sdp_conn *conn, struct sdp_link *link,
			    const struct sdp_attach *theirs, bool ours)
{
	unsigned long idle = msecs_to_jiffies(READ_ONCE(conn->sn->idle_ms));

	if (!conn->number)
		sdp_stat_inc(conn->sn, conn->anchor.client ?
			     SDP_STAT_ACTIVE_OPENS : SDP_STAT_PASSIVE_OPENS);
	sdp_stat_inc(conn->sn, SDP_STAT_ATTACHES);
	if (conn->loss) {
		conn->returns++;
		sdp_stat_inc(conn->sn, SDP_STAT_RETURNS);
	}
	trace_sdp_conn_state(link->number, "attached", 0);

	sdp_conn_get(conn);
	sdp_link_borrow(link, &sdp_conn_link_ops, conn);
	conn->attachment = SDP_ATTACHED;
	conn->link = link;
	conn->path = link->path;
	conn->ifindex = link->ends.ifindex;
	conn->number = link->number;
	conn->mss = min_t(u32, link->theirs.buf_size, SDP_BUF_SIZE) -
		    SDP_BSDH_LEN;
	conn->loss = SDP_LOSS_NONE;
	conn->refusal = SDP_REFUSAL_NONE;
	conn->peer_invalidates = link->theirs.can_invalidate &&
				 link->path.can_invalidate;
	conn->active_at = jiffies;
	conn->tx.moved_at = jiffies;
	conn->rx.read_max = SDP_READ_FIRST;
	conn->rx.draining = false;
	sdp_engine_init(&conn->engine, &link->credit, SDP_BUF_SIZE,
			&link->theirs);
	sdp_anchor_attached(&conn->anchor, theirs, ours);

	sdp_choice_start(conn);
	sdp_keepalive_start(conn);
	if (sdp_conn_is_lenient(conn))
		sdp_timer_set(conn, SDP_TIMER_IDLE, sdp_switch_delay() ?: idle);
	/* A reader must know of the fence before the peer can send its FIN. */
	sdp_conn_publish(conn);
	if (conn->ops)
		conn->ops->attached(conn->ctx);
	sdp_rx_receive(conn);
	sdp_conn_process_cq(conn);
}

/**
 * sdp_conn_ask() - fill in an Attach that is about to leave
 * @conn: the connection
 * @ours: the Attach, but for its name
 *
 * Context: Inside sdp_ask_ops.prepare(). Takes sdp_conn.lock.
 * Return: false if the connection no longer wants a link.
 */
bool sdp_conn_ask(struct sdp_conn *conn, struct sdp_attach *ours)
{
	bool wanted;

	mutex_lock(&conn->lock);
	wanted = conn->state == SDP_CONN_OPEN &&
		 conn->attachment == SDP_DETACHED;
	if (wanted)
		sdp_anchor_ask(&conn->anchor, sdp_rx_may_flow(conn), ours);
	mutex_unlock(&conn->lock);
	return wanted;
}

/**
 * sdp_conn_answered() - take the peer's answer to our Attach or Dial
 * @conn: the connection
 * @link: the link, if the peer has accepted
 * @reply: the answer
 *
 * Context: Inside sdp_ask_ops.answered(). Takes sdp_conn.lock.
 * Return: true if it has borrowed @link.
 */
bool sdp_conn_answered(struct sdp_conn *conn, struct sdp_link *link,
		       const struct sdp_attach *reply)
{
	/* The pool's work runs for whoever had the link first. */
	struct mem_cgroup *old = set_active_memcg(conn->memcg);
	bool taken;

	mutex_lock(&conn->lock);
	/* One that has closed meanwhile gives the link back in good order. */
	taken = link && sdp_anchor_is_current(&conn->anchor, reply) &&
		conn->attachment == SDP_DETACHED;
	if (taken)
		sdp_conn_attach(conn, link, reply, true);
	else if (reply->refusal == SDP_REFUSAL_SUPERSEDED)
		sdp_anchor_refused(&conn->anchor, reply);
	else if (reply->refusal == SDP_REFUSAL_CLOSED)
		conn->peer_closed = true;
	sdp_conn_unlock(conn);
	set_active_memcg(old);
	return taken;
}

static enum sdp_refusal sdp_conn_judge(struct sdp_conn *conn,
				       const struct sdp_attach *theirs)
{
	if (conn->state != SDP_CONN_OPEN)
		return SDP_REFUSAL_CLOSED;
	if (conn->attachment != SDP_DETACHED && !sdp_conn_settled(conn))
		return SDP_REFUSAL_LATER;
	if (!sdp_anchor_supersedes(&conn->anchor, theirs))
		return SDP_REFUSAL_SUPERSEDED;
	if (conn->attachment == SDP_DETACHED)
		return SDP_REFUSAL_NONE;

	/* The peer has lost the link that we still have. */
	sdp_conn_drain(conn);
	sdp_conn_lose_link(conn, SDP_LOSS_PEER);
	return SDP_REFUSAL_LATER;
}

/**
 * sdp_conn_offered() - answer the peer's Attach
 * @conn: a connection that is eligible for @link
 * @link: the link that has brought it
 * @theirs: the Attach
 * @reply: filled in with a refusal, unless @conn has borrowed @link
 *
 * Context: Inside sdp_service_ops.attach(). Takes sdp_conn.lock.
 */
void sdp_conn_offered(struct sdp_conn *conn, struct sdp_link *link,
		      const struct sdp_attach *theirs, struct sdp_attach *reply)
{
	struct mem_cgroup *old = set_active_memcg(conn->memcg);
	enum sdp_refusal why;

	sdp_conn_lock(conn);
	why = sdp_conn_judge(conn, theirs);
	if (why)
		sdp_anchor_refuse(&conn->anchor, why, reply);
	else
		sdp_conn_attach(conn, link, theirs, false);
	sdp_conn_unlock(conn);
	set_active_memcg(old);
}

/**
 * sdp_conn_checked() - say whether a connection may keep its link
 * @conn: the connection
 * @why: why it may not; SDP_REFUSAL_IDLE counts only if no end is strict
 *
 * Context: Process context. Takes sdp_conn.lock, so not under lock_sock().
 */
void sdp_conn_checked(struct sdp_conn *conn, enum sdp_refusal why)
{
	sdp_conn_lock(conn);
	conn->check_due = false;
	if (why && (why != SDP_REFUSAL_IDLE || sdp_conn_is_lenient(conn)))
		sdp_conn_leave_link(conn, why);
	sdp_conn_unlock(conn);
}
