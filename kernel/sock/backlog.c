// SPDX-License-Identifier: GPL-2.0
/*
 * Accept queues. A child counts against the backlog from its request on, and
 * can be accepted once its first message shows that the client has not fallen
 * back to TCP in the meantime.
 */

#include "port.h"

/*
 * Return: 0 if @listener does not serve this local address, and otherwise more
 * the closer it is bound, in the order that TCP uses.
 */
int sdp_listener_match(const struct sdp_listener *listener,
		       const union sdp_addr *addr, int ifindex, u8 transport)
{
	bool same_family = listener->addr.sa.sa_family == addr->sa.sa_family;
	int device = READ_ONCE(listener->sk->sk_bound_dev_if);
	bool any = sdp_addr_is_any(&listener->addr);

	if ((transport == SDP_TRANSPORT_IWARP && !listener->strict) ||
	    (device && device != ifindex))
		return 0;
	if (any ? !same_family && !listener->dual_stack :
		  !sdp_addr_same_ip(&listener->addr, addr))
		return 0;
	return 1 + 4 * !any + 2 * !!device + same_family;
}

static struct sdp_listener *sdp_backlog_choose(struct sdp_port *port,
					       const struct sdp_request *req)
{
	struct sdp_listener *listener, *best = NULL;
	int score, best_score = 0;

	list_for_each_entry(listener, &port->listeners, node) {
		score = sdp_listener_match(listener, &req->path.local,
					   req->ifindex, req->path.transport);
		/* Equals, which SO_REUSEPORT makes, take turns. */
		if (score > best_score ||
		    (best && score == best_score &&
		     listener->turn < best->turn)) {
			best = listener;
			best_score = score;
		}
	}
	if (best)
		best->turn = ++port->turns;
	return best;
}

/* Runs under the lock of @conn, whose listener is open or closing. */
static void sdp_backlog_handshake_done(struct sdp_conn *conn, void *ctx)
{
	struct sdp_listener *listener = ctx;
	struct sdp_port *port = listener->port;

	mutex_lock(&port->lock);
	if (list_empty(&listener->node)) {
		/* sdp_backlog_purge() is on its way. */
	} else if (conn->opened) {
		list_move_tail(&conn->queue_node, &listener->ready);
		WRITE_ONCE(listener->acceptable, listener->acceptable + 1);
		listener->sk->sk_data_ready(listener->sk);
	} else {
		list_del(&conn->queue_node);
		listener->children--;
		/* Not the last: the connection is yet to be torn down. */
		sdp_conn_put(conn);
	}
	/* With the child off its lists, the next holder may free the port. */
	rcu_read_lock();
	mutex_unlock(&port->lock);
	rcu_read_unlock();
}

static const struct sdp_conn_ops sdp_backlog_conn_ops = {
	.handshake_done = sdp_backlog_handshake_done,
};

static enum sdp_refusal sdp_backlog_add(struct sdp_port *port,
					struct sdp_request *req,
					const struct sdp_hello *hello)
{
	struct sdp_listener *listener = sdp_backlog_choose(port, req);
	struct sdp_net *sn = sdp_net(port->net);
	struct mem_cgroup *memcg, *old;
	struct sdp_conn *conn;

	if (!listener)
		return SDP_REFUSAL_NO_LISTENER;
	/* TCP, too, takes one more than it was asked to. */
	if (listener->children > READ_ONCE(listener->backlog)) {
		sdp_stat_inc(sn, SDP_STAT_LISTEN_OVERFLOWS);
		return SDP_REFUSAL_BACKLOG;
	}

	memcg = sdp_memcg_get(listener->sk);
	old = set_active_memcg(memcg);
	conn = sdp_conn_create(listener->sk, true, &sdp_backlog_conn_ops,
			       listener);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
	if (!conn)
		return SDP_REFUSAL_RESOURCES;
	list_add_tail(&conn->queue_node, &listener->handshakes);
	listener->children++;
	sdp_conn_request(conn, req, hello);
	return SDP_REFUSAL_NONE;
}

/* Return: true if a listener has taken the request; else it is rejected. */
bool sdp_backlog_request(struct sdp_port *port, struct sdp_request *req)
{
	struct sdp_net *sn = sdp_net(port->net);
	struct sdp_hello hello;
	enum sdp_refusal why;

	if (!sdp_subnets_allow(&sn->allowed_subnets, &req->path.peer)) {
		sdp_stat_inc(sn, SDP_STAT_DENIED_REQUESTS);
		why = SDP_REFUSAL_DENIED;
	} else if (sdp_hello_decode(&hello, SDP_MID_HELLO, req->data,
				    req->len)) {
		sdp_stat_inc(sn, SDP_STAT_PROTOCOL_ERRORS);
		why = SDP_REFUSAL_HELLO;
	} else {
		mutex_lock(&port->lock);
		why = sdp_backlog_add(port, req, &hello);
		mutex_unlock(&port->lock);
	}
	if (!why)
		return true;

	sdp_request_reject(req, why);
	return false;
}

/* Return: the oldest child that can be accepted, and its reference; or NULL. */
struct sdp_conn *sdp_backlog_pop(struct sdp_listener *listener)
{
	struct sdp_conn *conn;

	mutex_lock(&listener->port->lock);
	conn = list_first_entry_or_null(&listener->ready, struct sdp_conn,
					queue_node);
	if (conn) {
		list_del(&conn->queue_node);
		listener->children--;
		WRITE_ONCE(listener->acceptable, listener->acceptable - 1);
	}
	mutex_unlock(&listener->port->lock);
	return conn;
}

/* The listener is off its port's list, so its queues no longer change. */
void sdp_backlog_purge(struct sdp_listener *listener)
{
	struct sdp_conn *conn, *next;

	list_splice_tail_init(&listener->handshakes, &listener->ready);
	list_for_each_entry_safe(conn, next, &listener->ready, queue_node) {
		sdp_conn_abort(conn);
		sdp_conn_put(conn);
	}
	listener->children = 0;
	WRITE_ONCE(listener->acceptable, 0);
}
