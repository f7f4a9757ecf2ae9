// SPDX-License-Identifier: GPL-2.0
/*
 * The handshake, and the teardown of the link. Both can block in rdma_cm, so
 * they run in one work item, without the connection's lock.
 */

#include <linux/sched/signal.h>

#include "internal.h"

/* How long a passive end waits for the first message. */
#define SDP_ACCEPT_PATIENCE	(20 * HZ)

#define SDP_NUDGE_FIRST		(HZ / 100)

static void sdp_conn_cm_step(struct sdp_conn *conn);

/* @sk, the connecting or listening socket, is only read. */
struct sdp_conn *sdp_conn_create(struct sock *sk, bool passive,
				 void (*settled)(struct sdp_conn *conn),
				 void *owner)
{
	struct sdp_conn *conn;

	if (passive && !sdp_quota_take(SDP_QUOTA_HALF_OPEN, 1)) {
		sdp_stat_inc(sdp_net(sock_net(sk)), SDP_STAT_LIMIT_REFUSALS);
		return NULL;
	}
	conn = sdp_conn_alloc(sk);
	if (!conn) {
		sdp_quota_return(SDP_QUOTA_HALF_OPEN, passive);
		return NULL;
	}
	conn->half_open = passive;
	conn->settled = settled;
	conn->owner = owner;
	conn->rx.budget = sdp_rx_budget(sk);
	conn->rx.ring = SDP_RING_MIN;
	conn->view.tcp_state = TCP_SYN_SENT;
	conn->view.to_mark = SDP_NO_MARK;
	return conn;
}

/* Choose the device, which @conn->link.path then describes. Nothing is sent. */
int sdp_conn_bind(struct sdp_conn *conn, const union sdp_addr *local)
{
	int err;

	/* A removal event must not tear the link down under us. */
	mutex_lock(&conn->setup_lock);
	err = sdp_link_bind(&conn->link, conn->net, local);
	WRITE_ONCE(conn->dialling, sdp_link_is_iwarp(&conn->link));
	WRITE_ONCE(conn->attended, conn->link.path.by_caller);
	mutex_unlock(&conn->setup_lock);
	return err;
}

/* Send the Hello from this task, and only then leave events to the worker. */
static int sdp_conn_dial(struct sdp_conn *conn)
{
	sigset_t all, old;

	lockdep_assert_held(&conn->setup_lock);
	if (wait_event_killable(conn->wait, sdp_link_has_events(&conn->link)))
		return -EINTR;

	/* A signal would end siw's connect, where TCP's goes on. */
	siginitsetinv(&all, sigmask(SIGKILL));
	sigprocmask(SIG_BLOCK, &all, &old);
	sdp_conn_cm_step(conn);
	sigprocmask(SIG_SETMASK, &old, NULL);

	WRITE_ONCE(conn->attended, false);
	sdp_conn_queue_cm(conn);
	return 0;
}

int sdp_conn_connect(struct sdp_conn *conn, const union sdp_addr *peer, u8 tos)
{
	int err = -ENETDOWN;

	mutex_lock(&conn->setup_lock);
	if (!conn->torn_down)
		err = sdp_link_resolve(&conn->link, peer, tos);
	if (!err && conn->link.path.by_caller)
		err = sdp_conn_dial(conn);
	mutex_unlock(&conn->setup_lock);
	return err;
}

static void sdp_conn_start(struct sdp_conn *conn, const struct sdp_hello *hello,
			   bool active)
{
	sdp_engine_start(&conn->engine, hello, active);
	conn->peer_invalidates = hello->can_invalidate &&
				 conn->link.path.can_invalidate;
}

/* Take on a request, inside its callback. Nobody else knows of @conn yet. */
void sdp_conn_accept(struct sdp_conn *conn, struct sdp_request *req,
		     const struct sdp_hello *hello)
{
	conn->state = SDP_CONN_INCOMING;
	sdp_link_adopt(&conn->link, req);
	sdp_conn_start(conn, hello, false);
	sdp_conn_queue_cm(conn);
}

/* With @give_up, a handshake that has not ended times out now. */
void sdp_conn_outcome(struct sdp_conn *conn, bool give_up,
		      struct sdp_outcome *outcome)
{
	mutex_lock(&conn->lock);
	if (give_up && !conn->opened) {
		conn->settled = NULL;
		sdp_conn_end(conn, -ETIMEDOUT);
	}
	*outcome = (struct sdp_outcome) {
		.error = conn->opened ? 0 : conn->error ?: -EINPROGRESS,
		.refusal = conn->refusal,
		.requested = conn->requested,
		.requested_at = conn->requested_at,
	};
	mutex_unlock(&conn->lock);
}

void sdp_conn_settle(struct sdp_conn *conn)
{
	if (conn->half_open)
		sdp_quota_return(SDP_QUOTA_HALF_OPEN, 1);
	conn->half_open = false;
	if (conn->settled)
		conn->settled(conn);
	conn->settled = NULL;
}

void sdp_conn_open(struct sdp_conn *conn)
{
	conn->opened = true;
	conn->liveness.heard_at = jiffies;
	conn->tx.moved_at = jiffies;
	WRITE_ONCE(conn->dialling, false);
	sdp_conn_set_state(conn, SDP_CONN_OPEN);
	sdp_timer_clear(conn, SDP_TIMER_CLOSE);
	sdp_timer_clear(conn, SDP_TIMER_NUDGE);
	sdp_stat_inc(conn->sn, conn->requested ? SDP_STAT_ACTIVE_OPENS :
						 SDP_STAT_PASSIVE_OPENS);
	sdp_conn_settle(conn);
}

/*
 * Make the queue pair, post the first buffers and enter @state.
 * Return: the length of the Hello or HelloAck put in @wire, or an error.
 */
static int sdp_conn_prepare(struct sdp_conn *conn, enum sdp_conn_state state,
			    u8 *wire)
{
	const union sdp_addr *local = &conn->link.local;
	bool active = state == SDP_CONN_REQUESTED;
	u8 mid = active ? SDP_MID_HELLO : SDP_MID_HELLO_ACK;
	struct sdp_hello hello;
	int err = -ENOBUFS;

	if (sdp_link_create_qp(&conn->link))
		return err;

	mutex_lock(&conn->lock);
	if (conn->state != SDP_CONN_CLOSED)
		sdp_rx_refill(conn);
	sdp_engine_hello(&conn->engine, &hello);
	if (hello.bufs >= SDP_MIN_BUFS) {
		hello.ip_version = sdp_addr_is_v4(local) ? 4 : 6;
		hello.can_invalidate = conn->link.path.can_invalidate;
		hello.port = ntohs(sdp_addr_port(local));
		err = sdp_hello_encode(&hello, mid, wire);
		sdp_conn_set_state(conn, state);
		conn->requested = active;
		conn->requested_at = jiffies;
		if (!active)
			sdp_timer_set(conn, SDP_TIMER_CLOSE,
				      SDP_ACCEPT_PATIENCE);
	}
	mutex_unlock(&conn->lock);
	return err;
}

static int sdp_conn_send_hello(struct sdp_conn *conn)
{
	u8 wire[SDP_HELLO_LEN];
	int len = sdp_conn_prepare(conn, SDP_CONN_REQUESTED, wire);

	return len < 0 ? len : sdp_link_connect(&conn->link, wire, len);
}

static int sdp_conn_send_hello_ack(struct sdp_conn *conn)
{
	u8 wire[SDP_HELLO_LEN];
	int len = sdp_conn_prepare(conn, SDP_CONN_ACCEPTED, wire);

	if (len >= 0)
		return sdp_link_accept(&conn->link, wire, len);
	sdp_refusal_encode(SDP_REFUSAL_RESOURCES, wire);
	sdp_link_reject(&conn->link, wire, SDP_REFUSAL_LEN);
	return len;
}

/*
 * siw answers a request before it starts to listen to its TCP socket, and what
 * arrives in between lies there until more does. So on iWARP our first message
 * is a probe, and more follows until that is answered.
 */
void sdp_conn_nudge(struct sdp_conn *conn)
{
	sdp_link_nudge(&conn->link);
	sdp_timer_set(conn, SDP_TIMER_NUDGE,
		      min_t(ulong, jiffies - conn->requested_at, HZ));
}

static void sdp_conn_take_hello_ack(struct sdp_conn *conn)
{
	struct sdp_link *link = &conn->link;
	struct sdp_hello hello;
	enum sdp_fault fault;

	fault = sdp_hello_decode(&hello, SDP_MID_HELLO_ACK, link->reply,
				 link->reply_len);
	if (fault) {
		sdp_conn_fault(conn, fault);
		return;
	}
	sdp_conn_start(conn, &hello, true);
	if (sdp_link_is_iwarp(link)) {
		sdp_conn_set_state(conn, SDP_CONN_ACCEPTED);
		sdp_engine_probe(&conn->engine);
		sdp_timer_set(conn, SDP_TIMER_NUDGE, SDP_NUDGE_FIRST);
	} else {
		sdp_conn_open(conn);
	}
	sdp_conn_poll(conn);
}

/* The event can overtake the last messages, so judge it only after them. */
static void sdp_conn_link_down(struct sdp_conn *conn)
{
	struct sdp_link *link = &conn->link;
	int err = sdp_link_error(link);

	sdp_link_disconnect(link);

	mutex_lock(&conn->lock);
	sdp_conn_drain(conn);
	if (err == -ECONNREFUSED)
		conn->refusal = sdp_refusal_decode(link->reply,
						   link->reply_len);
	if (conn->opened)
		sdp_conn_disconnected(conn, err);
	else
		sdp_conn_end(conn, err);
	sdp_conn_unlock(conn);
}

static void sdp_conn_teardown(struct sdp_conn *conn)
{
	conn->torn_down = true;
	sdp_link_destroy(&conn->link);

	mutex_lock(&conn->lock);
	sdp_piece_finish_all(conn);
	sdp_close_retire(conn);
	sdp_conn_unlock(conn);

	sdp_conn_retire(conn);
}

static enum sdp_conn_state sdp_conn_state(struct sdp_conn *conn)
{
	enum sdp_conn_state state;

	mutex_lock(&conn->lock);
	state = conn->state;
	mutex_unlock(&conn->lock);
	return state;
}

static void sdp_conn_cm_step(struct sdp_conn *conn)
{
	unsigned long events = sdp_link_events(&conn->link);
	enum sdp_conn_state state = sdp_conn_state(conn);
	int err = 0;

	if (state == SDP_CONN_INCOMING)
		err = sdp_conn_send_hello_ack(conn);
	else if (state == SDP_CONN_RESOLVING && (events & BIT(SDP_LINK_ROUTED)))
		err = sdp_conn_send_hello(conn);

	mutex_lock(&conn->lock);
	if (err)
		sdp_conn_end(conn, err);
	else if (conn->state == SDP_CONN_REQUESTED &&
		 (events & BIT(SDP_LINK_ESTABLISHED)))
		sdp_conn_take_hello_ack(conn);
	sdp_liveness_configure(conn);
	state = conn->state;
	sdp_conn_unlock(conn);

	if (state != SDP_CONN_CLOSED && (events & BIT(SDP_LINK_DOWN)))
		sdp_conn_link_down(conn);
	if (sdp_conn_state(conn) == SDP_CONN_CLOSED)
		sdp_conn_teardown(conn);
}

void sdp_conn_cm_work(struct work_struct *work)
{
	struct sdp_conn *conn = container_of(work, struct sdp_conn, cm_work);
	struct mem_cgroup *old = set_active_memcg(conn->memcg);

	mutex_lock(&conn->setup_lock);
	if (!conn->torn_down)
		sdp_conn_cm_step(conn);
	mutex_unlock(&conn->setup_lock);
	set_active_memcg(old);
	sdp_conn_put(conn);
}
