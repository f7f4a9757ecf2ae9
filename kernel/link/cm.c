// SPDX-License-Identifier: GPL-2.0
/*
 * A link in rdma_cm: dialling, accepting and being destroyed.
 *
 *   active:   IDLE -> RESOLVING -> REQUESTED -+
 *                                             +-> CONNECTED -> DISCONNECTED
 *   passive:  IDLE -> INCOMING ---------------+
 *
 * Any state leads to DESTROYED once no user has the link.
 *
 * rdma_cm's handlers run under a mutex that connecting, accepting and
 * destroying an id also take. So they only record an event, and the link's
 * work item acts on it.
 */

#include <linux/module.h>

#include "internal.h"

/* As long as TCP waits for a neighbour. */
#define SDP_RESOLVE_MS		3000

/* An adapter gives up after eight tries of at least 4.096 us * 2^18 each. */
#define SDP_ACK_TIMEOUT		18
#define SDP_ACK_TIMEOUT_ROCE	17	/* rdma_cm's own default there */
#define SDP_RETRY_COUNT		7

/* For the peer to hear of a disconnect, and stop sending. */
#define SDP_QUIET_TIME		(HZ / 4)

/* Half of what a workqueue runs at once, so that no dial waits for a worker. */
#define SDP_BLOCKED_MAX		(WQ_DFL_ACTIVE / 2)

static void sdp_cm_set_state(struct sdp_link *link, enum sdp_link_state state)
{
	static const char *const names[] = {
		[SDP_LINK_IDLE]		= "idle",
		[SDP_LINK_RESOLVING]	= "resolving",
		[SDP_LINK_REQUESTED]	= "requested",
		[SDP_LINK_INCOMING]	= "incoming",
		[SDP_LINK_CONNECTED]	= "connected",
		[SDP_LINK_DISCONNECTED]	= "disconnected",
		[SDP_LINK_DESTROYED]	= "destroyed",
	};

	trace_sdp_link_state(link->number, names[state], sdp_link_error(link));
	link->state = state;
}

static void sdp_cm_keep_reply(struct sdp_link *link,
			      const struct rdma_conn_param *param)
{
	if (!param->private_data || link->reply_len)
		return;
	link->reply_len = min_t(u8, param->private_data_len,
				sizeof(link->reply));
	memcpy(link->reply, param->private_data, link->reply_len);
}

static void sdp_cm_signal(struct sdp_link *link, enum sdp_link_event event)
{
	/* Fully ordered, so whoever takes the event sees what came with it. */
	if (!test_and_set_bit(event, &link->events))
		sdp_link_schedule(link);
}

static int sdp_cm_resolve_route(struct sdp_link *link, int ms)
{
	int err = rdma_resolve_route(link->id, min(ms, SDP_RESOLVE_MS));

	/* The port is between two subnet managers. */
	return !err || err == -EAGAIN ? err : -ENETUNREACH;
}

/* A subnet manager that is failing over may answer a later query. */
static int sdp_cm_resolve_again(struct sdp_link *link)
{
	int ms = READ_ONCE(sdp_net(link->ends.net)->connect_timeout_ms);

	ms -= jiffies_to_msecs(jiffies - link->since);
	return ms > 0 ? sdp_cm_resolve_route(link, ms) : -ETIMEDOUT;
}

/* Return: 0, or the error that ends the link. */
static int sdp_cm_record(struct sdp_link *link, struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return sdp_cm_resolve_route(link, SDP_RESOLVE_MS);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		sdp_cm_signal(link, SDP_EVENT_ROUTED);
		return 0;
	case RDMA_CM_EVENT_ESTABLISHED:
		link->established = true;
		sdp_cm_keep_reply(link, &event->param.conn);
		sdp_cm_signal(link, SDP_EVENT_ESTABLISHED);
		return 0;
	case RDMA_CM_EVENT_REJECTED:
		/* The peer had accepted, but its end failed before our RTU. */
		if (link->established)
			return -ECONNRESET;
		sdp_cm_keep_reply(link, &event->param.conn);
		/* The peer has now dropped what it took this request for. */
		if (event->status == IB_CM_REJ_STALE_CONN)
			return -EAGAIN;
		return -ECONNREFUSED;
	case RDMA_CM_EVENT_ADDR_ERROR:
		return event->status == -ETIMEDOUT ? -EHOSTUNREACH :
						     -ENETUNREACH;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		if (event->status == -ETIMEDOUT)
			return sdp_cm_resolve_again(link);
		return -ENETUNREACH;
	case RDMA_CM_EVENT_UNREACHABLE:
		/* Later, a neighbour entry of any namespace can cause this. */
		return link->established ? 0 : -ETIMEDOUT;
	case RDMA_CM_EVENT_CONNECT_ERROR:
		/* Except on iWARP, the peer had accepted, as above. */
		if (link->path.transport != SDP_TRANSPORT_IWARP)
			return -ECONNRESET;
		return -EPROTO;
	case RDMA_CM_EVENT_DISCONNECTED:
		return -ECONNRESET;
	case RDMA_CM_EVENT_ADDR_CHANGE:
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return -ENETDOWN;
	default:
		return 0;
	}
}

static int sdp_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct sdp_link *link = id->context;
	int err;

	trace_sdp_cm_event(link->number, rdma_event_msg(event->event),
			   event->status);
	err = sdp_cm_record(link, event);
	if (err)
		sdp_link_fail(link, err);
	return 0;
}

/* Make the queue pair, post the first credits, and say so in @ours. */
static int sdp_cm_prepare(struct sdp_link *link, struct sdp_hello *ours,
			  struct rdma_conn_param *param)
{
	int err = sdp_bounce_charge_link(link);

	if (err)
		return err;
	if (sdp_qp_create(link) || !sdp_link_refill(link, SDP_RING_MIN))
		return -ENOBUFS;
	sdp_lease_hello(&link->lease, &link->credit, SDP_BUF_SIZE, ours);
	ours->can_invalidate = link->path.can_invalidate;
	ours->release = (struct sdp_release) { SDP_RELEASE };

	*param = (struct rdma_conn_param) {
		.responder_resources = link->path.read_depth,
		.initiator_depth = link->path.read_depth,
		.retry_count = SDP_RETRY_COUNT,
		/* Credits are exact, so a missing buffer is a fault. */
		.rnr_retry_count = 0,
	};
	return 0;
}

/* A software device answers only when it gets the CPU, so it has longer. */
static void sdp_cm_set_ack_timeout(struct sdp_link *link)
{
	bool quick = link->path.transport == SDP_TRANSPORT_ROCE &&
		     !link->path.infinite_retry;

	rdma_set_ack_timeout(link->id, quick ? SDP_ACK_TIMEOUT_ROCE :
					       SDP_ACK_TIMEOUT);
}

static int sdp_cm_resolve(struct sdp_link *link)
{
	const struct sdp_net *sn = sdp_net(link->ends.net);
	union sdp_addr local = link->ends.local, service = link->ends.peer;
	struct rdma_cm_id *id;

	sdp_addr_set_port(&local, 0);
	id = sdp_id_bind(link->ends.net, &local, sdp_cm_event, link);
	if (IS_ERR(id))
		return PTR_ERR(id);
	link->id = id;
	WRITE_ONCE(link->dev, sdp_device_get(id, U8_MAX, &link->path));
	if (!link->dev)
		return -ENODEV;
	WRITE_ONCE(link->may_block,
		   !!(link->path.quirks & SDP_QUIRK_BLOCKING_CONNECT));
	sdp_cm_set_ack_timeout(link);
	/* On RoCE that would override the admin: see sdp_cm_choose_class(). */
	if (link->dial.tos && link->path.transport != SDP_TRANSPORT_ROCE)
		rdma_set_service_type(id, link->dial.tos);

	sdp_cm_set_state(link, SDP_LINK_RESOLVING);
	sdp_addr_set_port(&service, htons(READ_ONCE(sn->service_port)));
	return rdma_resolve_addr(id, NULL, &service.sa, SDP_RESOLVE_MS);
}

/*
 * On RoCE rdma_cm knows only this end's MTU, and the peer takes it unchecked.
 * TCP has learnt what the whole path carries.
 */
static void sdp_cm_limit_mtu(struct sdp_link *link)
{
	struct sa_path_rec *path = link->id->route.path_rec;

	if (link->path.transport != SDP_TRANSPORT_ROCE) {
		link->mtu = 0;
		return;
	}
	link->mtu = min_t(u32, link->mtu, path->mtu);
	path->mtu = link->mtu;
}

/*
 * The admin gives a RoCE port the ToS of the fabric's lossless class, which no
 * program is to leave. Only the resolved path shows whether there is one.
 */
static void sdp_cm_choose_class(struct sdp_link *link)
{
	struct sa_path_rec *path = link->id->route.path_rec;

	if (link->path.transport == SDP_TRANSPORT_ROCE && !path->traffic_class)
		path->traffic_class = link->dial.tos;
}

static int sdp_cm_connect(struct sdp_link *link, struct rdma_conn_param *param)
{
	static atomic_t blocked;
	int err = -ENOBUFS;

	if (!link->may_block)
		return rdma_connect(link->id, param);

	/* Have rmmod refused meanwhile, since its wait could not be killed. */
	if (!try_module_get(THIS_MODULE))
		return -ENETDOWN;
	if (atomic_inc_return(&blocked) <= SDP_BLOCKED_MAX)
		err = rdma_connect(link->id, param);
	atomic_dec(&blocked);
	module_put(THIS_MODULE);
	return err;
}

static int sdp_cm_send_request(struct sdp_link *link)
{
	struct rdma_conn_param param;
	u8 wire[SDP_DIAL_LEN];
	int err;

	err = sdp_cm_prepare(link, &link->dial.hello, &param);
	if (err)
		return err;
	sdp_cm_limit_mtu(link);
	sdp_cm_choose_class(link);
	sdp_dial_encode(&link->dial, wire);
	param.private_data = wire;
	param.private_data_len = sizeof(wire);

	link->since = jiffies;
	err = sdp_cm_connect(link, &param);
	if (!err)
		sdp_cm_set_state(link, SDP_LINK_REQUESTED);
	/* On iWARP, TCP may have the port that rdma_cm took to be free. */
	return err == -EADDRINUSE || err == -EADDRNOTAVAIL ? -EAGAIN : err;
}

static int sdp_cm_take_reply(struct sdp_link *link)
{
	WRITE_ONCE(link->may_block, false);
	if (sdp_dial_ack_decode(&link->theirs, link->reply, link->reply_len)) {
		sdp_note_fault(sdp_net(link->ends.net), link->number,
			       SDP_FAULT_DIAL);
		return -EPROTO;
	}
	sdp_lease_start(&link->lease, &link->theirs, true, !link->dial.back);
	sdp_cm_set_state(link, SDP_LINK_CONNECTED);
	return 0;
}

static int sdp_cm_send_reply(struct sdp_link *link)
{
	struct rdma_conn_param param;
	u8 wire[SDP_DIAL_ACK_LEN];
	struct sdp_hello ours;
	int err;

	err = sdp_cm_prepare(link, &ours, &param);
	rdma_lock_handler(link->id);
	if (err) {
		sdp_id_reject(link->id, err == -EAGAIN ? SDP_REFUSAL_LATER :
							 SDP_REFUSAL_RESOURCES);
	} else {
		sdp_dial_ack_encode(&ours, wire);
		param.private_data = wire;
		param.private_data_len = sizeof(wire);
		err = rdma_accept(link->id, &param);
	}
	rdma_unlock_handler(link->id);
	if (err)
		return err;

	link->theirs = link->dial.hello;
	sdp_lease_start(&link->lease, &link->theirs, false, link->dial.back);
	sdp_cm_set_state(link, SDP_LINK_CONNECTED);
	return 0;
}

/* Take the handshake as far as the events allow. Return: 0, or an error. */
int sdp_cm_advance(struct sdp_link *link)
{
	lockdep_assert_held(&link->cm_lock);
	switch (link->state) {
	case SDP_LINK_IDLE:
		return sdp_cm_resolve(link);
	case SDP_LINK_RESOLVING:
		return test_and_clear_bit(SDP_EVENT_ROUTED, &link->events) ?
		       sdp_cm_send_request(link) : 0;
	case SDP_LINK_REQUESTED:
		return test_and_clear_bit(SDP_EVENT_ESTABLISHED,
					  &link->events) ?
		       sdp_cm_take_reply(link) : 0;
	case SDP_LINK_INCOMING:
		return sdp_cm_send_reply(link);
	default:
		return 0;
	}
}

/* Tell the peer. The device may then drop what has not been polled. */
void sdp_cm_disconnect(struct sdp_link *link)
{
	if (link->state != SDP_LINK_CONNECTED)
		return;
	rdma_disconnect(link->id);
	sdp_cm_set_state(link, SDP_LINK_DISCONNECTED);
}

/* The queue pair is flushed or gone, so the user can have its memory back. */
void sdp_cm_take_back(struct sdp_link *link)
{
	sdp_qp_take_sends(link);
	sdp_link_unmap_bufs(link);
	sdp_mr_unmap_all(link);
	sdp_link_release_user(link);
}

static void sdp_cm_destroy_work(struct work_struct *work)
{
	struct sdp_link *link = container_of(to_delayed_work(work),
					     struct sdp_link, destroy_work);

	/* On iWARP that waits for a connect to end. */
	if (link->needs_disconnect)
		rdma_disconnect(link->id);
	link->needs_disconnect = false;
	if (link->needs_quiet) {
		link->needs_quiet = false;
		sdp_link_bury_later(link, SDP_QUIET_TIME);
		return;
	}

	if (link->id) {
		if (link->id->qp)
			rdma_destroy_qp(link->id);
		sdp_cm_take_back(link);
		sdp_qp_destroy(link);
		sdp_mr_destroy_all(link);
		if (link->pd)
			ib_dealloc_pd(link->pd);
		sdp_id_destroy(link->id);
		link->id = NULL;
	}
	sdp_bounce_uncharge_link(link);
	sdp_link_forget(link);
}

/*
 * Nobody may use the link after this. The rest has its own work item, since a
 * software device waits until the network has let go of all its packets.
 */
void sdp_cm_destroy(struct sdp_link *link)
{
	lockdep_assert_held(&link->cm_lock);
	link->needs_disconnect = link->state == SDP_LINK_REQUESTED ||
				 link->state == SDP_LINK_CONNECTED;
	/* A user that still waits for its memory comes first. */
	link->needs_quiet = (link->path.quirks & SDP_QUIRK_LATE_PACKETS) &&
			    link->state >= SDP_LINK_REQUESTED && !link->ops;
	sdp_cm_set_state(link, SDP_LINK_DESTROYED);
	sdp_link_bury(link, sdp_cm_destroy_work);
}

/* Give a new link the id of a request. Its work item sends the reply. */
void sdp_cm_accept(struct sdp_link *link, struct sdp_request *req)
{
	/* No lock: no event can come, and no work has been queued. */
	kref_get(&req->dev->ref);
	link->path = req->path;
	WRITE_ONCE(link->dev, req->dev);
	link->id = req->id;
	link->id->event_handler = sdp_cm_event;
	link->id->context = link;
	if (link->path.transport == SDP_TRANSPORT_ROCE)
		link->mtu = link->id->route.path_rec->mtu;
	sdp_cm_set_state(link, SDP_LINK_INCOMING);
	sdp_cm_set_ack_timeout(link);
	sdp_link_schedule(link);
}
