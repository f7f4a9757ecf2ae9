// SPDX-License-Identifier: GPL-2.0
/*
 * A link's state machine: connecting, accepting and being destroyed.
 *
 *   active:   IDLE -> RESOLVING -> REQUESTED -+
 *                                             +-> CONNECTED -> DISCONNECTED
 *   passive:  IDLE -> INCOMING ---------------+
 *
 * Any state leads to DESTROYED once the owner has detached.
 *
 * rdma_cm's handlers run under a mutex that connecting, accepting and
 * destroying an id also take. So they only record an event, and the link's
 * work item acts on it.
 */

#include <linux/cred.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/sched/signal.h>
#include <linux/wait_bit.h>

#include "internal.h"

/* As long as TCP waits for a neighbour. */
#define SDP_RESOLVE_MS		3000

/* An adapter gives up after eight tries of at least 4.096 us * 2^18 each. */
#define SDP_ACK_TIMEOUT		18
#define SDP_RETRY_COUNT		7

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

/* Return: 0, or the error that ends the link. */
static int sdp_cm_record(struct sdp_link *link, struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return rdma_resolve_route(link->id, SDP_RESOLVE_MS) ?
		       -ENETUNREACH : 0;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		sdp_link_signal(link, SDP_EVENT_ROUTED);
		return 0;
	case RDMA_CM_EVENT_ESTABLISHED:
		link->established = true;
		sdp_cm_keep_reply(link, &event->param.conn);
		sdp_link_signal(link, SDP_EVENT_ESTABLISHED);
		return 0;
	case RDMA_CM_EVENT_REJECTED:
		sdp_cm_keep_reply(link, &event->param.conn);
		/* The peer has now dropped what it took this request for. */
		if (event->status == IB_CM_REJ_STALE_CONN)
			return -EAGAIN;
		return -ECONNREFUSED;
	case RDMA_CM_EVENT_ADDR_ERROR:
		return event->status == -ETIMEDOUT ? -EHOSTUNREACH :
						     -ENETUNREACH;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return -ENETUNREACH;
	case RDMA_CM_EVENT_UNREACHABLE:
		/* Later, a neighbour entry of any namespace can cause this. */
		return link->established ? 0 : -ETIMEDOUT;
	case RDMA_CM_EVENT_CONNECT_ERROR:
		return -EPROTO;
	case RDMA_CM_EVENT_DISCONNECTED:
		return -ECONNRESET;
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

/* Make the queue pair, and have the owner put its private data in @wire. */
static int sdp_cm_prepare(struct sdp_link *link, bool active, u8 *wire,
			  struct rdma_conn_param *param)
{
	int len;

	if (sdp_qp_create(link))
		return -ENOBUFS;
	len = link->ops->hello(link->ctx, active, wire);
	if (len < 0)
		return len;

	*param = (struct rdma_conn_param) {
		.private_data = wire,
		.private_data_len = len,
		.responder_resources = link->path.read_depth,
		.initiator_depth = link->path.read_depth,
		.retry_count = SDP_RETRY_COUNT,
		/* Credits are exact, so a missing buffer is a fault. */
		.rnr_retry_count = 0,
	};
	return 0;
}

static int sdp_cm_send_request(struct sdp_link *link)
{
	struct rdma_conn_param param;
	const struct cred *old;
	u8 wire[SDP_HELLO_LEN];
	int err;

	err = sdp_cm_prepare(link, true, wire, &param);
	if (err)
		return err;
	if (!sdp_quirks_allow_caller(link->id, current->nsproxy->net_ns))
		return -EXDEV;

	/* Have rmmod refused meanwhile, since its wait could not be killed. */
	if (link->may_block && !try_module_get(THIS_MODULE))
		return -ENETDOWN;
	old = override_creds(sdp_cm_cred);
	err = rdma_connect(link->id, &param);
	revert_creds(old);
	if (link->may_block)
		module_put(THIS_MODULE);

	if (!err)
		sdp_cm_set_state(link, SDP_LINK_REQUESTED);
	return err == -ERESTARTSYS ? -EINTR : err;
}

static int sdp_cm_send_reply(struct sdp_link *link)
{
	struct rdma_conn_param param;
	u8 wire[SDP_HELLO_LEN];
	int err;

	err = sdp_cm_prepare(link, false, wire, &param);
	rdma_lock_handler(link->id);
	if (err)
		sdp_id_reject(link->id, SDP_REFUSAL_RESOURCES);
	else
		err = rdma_accept(link->id, &param);
	rdma_unlock_handler(link->id);

	if (!err)
		sdp_cm_set_state(link, SDP_LINK_CONNECTED);
	return err;
}

/* Take the handshake as far as @events allow. */
static int sdp_cm_advance(struct sdp_link *link, unsigned long events)
{
	if (link->state == SDP_LINK_INCOMING)
		return sdp_cm_send_reply(link);
	if (link->state == SDP_LINK_RESOLVING &&
	    (events & BIT(SDP_EVENT_ROUTED)))
		return sdp_cm_send_request(link);
	if (link->state == SDP_LINK_REQUESTED &&
	    (events & BIT(SDP_EVENT_ESTABLISHED))) {
		sdp_cm_set_state(link, SDP_LINK_CONNECTED);
		WRITE_ONCE(link->may_block, false);
		link->ops->hello_ack(link->ctx, link->reply, link->reply_len);
	}
	return 0;
}

/* Stop the queue pair. What it has received can still be polled. */
static void sdp_cm_disconnect(struct sdp_link *link)
{
	if (link->state == SDP_LINK_REQUESTED ||
	    link->state == SDP_LINK_CONNECTED)
		rdma_disconnect(link->id);
	sdp_cm_set_state(link, SDP_LINK_DISCONNECTED);
}

static void sdp_cm_down(struct sdp_link *link, int error)
{
	enum sdp_refusal refusal = SDP_REFUSAL_NONE;

	/* Only the event's error vouches for a reply. */
	if (error == -ECONNREFUSED && sdp_link_error(link) == error)
		refusal = sdp_refusal_decode(link->reply, link->reply_len);
	sdp_cm_disconnect(link);
	link->ops->down(link->ctx, error, refusal);
}

/* After this the device reaches none of our memory, and no handler runs. */
static void sdp_cm_destroy(struct sdp_link *link)
{
	if (link->id) {
		sdp_cm_disconnect(link);
		sdp_qp_destroy(link);
		sdp_mr_destroy_all(link);
		if (link->pd)
			ib_dealloc_pd(link->pd);
		sdp_id_destroy(link->id);
		link->id = NULL;
	}
	sdp_link_free_spares(link);
	sdp_cm_set_state(link, SDP_LINK_DESTROYED);
	link->ops->detached(link->ctx);
}

static bool sdp_cm_detaching(const struct sdp_link *link)
{
	/* Pairs with sdp_link_detach(). */
	return smp_load_acquire(&link->detaching);
}

/* Act on the events so far. Any callback may have the owner detach. */
static void sdp_cm_step(struct sdp_link *link)
{
	unsigned long events = xchg(&link->events, 0);
	int err = 0;

	lockdep_assert_held(&link->cm_lock);
	if (link->state == SDP_LINK_DESTROYED)
		return;

	if (!sdp_cm_detaching(link))
		err = sdp_cm_advance(link, events);
	if (!err && (events & BIT(SDP_EVENT_DOWN)))
		err = sdp_link_error(link);
	if (err && !sdp_cm_detaching(link))
		sdp_cm_down(link, err);
	if (sdp_cm_detaching(link))
		sdp_cm_destroy(link);
}

static void sdp_cm_work(struct work_struct *work)
{
	struct sdp_link *link = container_of(work, struct sdp_link, cm_work);
	struct mem_cgroup *old = set_active_memcg(link->memcg);

	mutex_lock(&link->cm_lock);
	sdp_cm_step(link);
	mutex_unlock(&link->cm_lock);
	set_active_memcg(old);
	sdp_link_put(link);
}

/**
 * sdp_link_create() - make a link that has no device yet
 * @memcg: the cgroup that pays for its queues, or NULL
 *
 * Context: Process context.
 * Return: the link, for the caller to attach to; or NULL.
 */
struct sdp_link *sdp_link_create(struct mem_cgroup *memcg)
{
	struct sdp_link *link = kzalloc(sizeof(*link), GFP_KERNEL_ACCOUNT);
	static atomic_t links;

	if (!link)
		return NULL;
	kref_init(&link->ref);
	link->number = atomic_inc_return(&links);
	link->memcg = sdp_memcg_hold(memcg);
	link->ring_size = SDP_RING_MIN;
	INIT_WORK(&link->cm_work, sdp_cm_work);
	mutex_init(&link->cm_lock);
	INIT_LIST_HEAD(&link->ring);
	INIT_LIST_HEAD(&link->spare);
	INIT_LIST_HEAD(&link->mrs_idle);
	INIT_LIST_HEAD(&link->mrs_mapped);
	return link;
}

static int sdp_cm_bind(struct sdp_link *link, struct net *net)
{
	struct rdma_cm_id *id;

	/* A route need not have a source address, and a wildcard no device. */
	if (sdp_addr_is_any(&link->path.local))
		return -ENODEV;

	/* Shared, as an earlier connection from this port may be closing. */
	id = sdp_id_bind(net, &link->path.local, true, sdp_cm_event, link);
	if (IS_ERR(id))
		return PTR_ERR(id);
	link->id = id;
	link->dev = sdp_device_get(id, U8_MAX, &link->path);
	if (!link->dev)
		return -ENODEV;
	WRITE_ONCE(link->may_block,
		   !!(link->path.quirks & SDP_QUIRK_BLOCKING_CONNECT));
	rdma_set_ack_timeout(id, SDP_ACK_TIMEOUT);
	return 0;
}

/**
 * sdp_link_bind() - choose a link's device by its source address
 * @link: a new link
 * @net: the namespace of the addresses
 * @local: the source address and port
 * @peer: where sdp_link_connect() will lead
 *
 * Nothing is sent. On success @link->path describes the link.
 *
 * Context: Process context, without the owner's lock.
 * Return: 0; -ENODEV if no device has @local; -EXDEV if its device cannot serve
 * @net; -EADDRINUSE; or another error.
 */
int sdp_link_bind(struct sdp_link *link, struct net *net,
		  const union sdp_addr *local, const union sdp_addr *peer)
{
	int err;

	/* A removal event must not destroy the link under us. */
	mutex_lock(&link->cm_lock);
	link->path.local = *local;
	link->path.peer = *peer;
	err = sdp_cm_bind(link, net);
	mutex_unlock(&link->cm_lock);
	return err;
}

/* Send the request from this task, for SDP_QUIRK_TASK_NETNS. */
static int sdp_cm_step_inline(struct sdp_link *link)
{
	sigset_t all, old;

	if (wait_var_event_killable(&link->events, READ_ONCE(link->events)))
		return -EINTR;

	/* A signal would end the driver's connect, where TCP's goes on. */
	siginitsetinv(&all, sigmask(SIGKILL));
	sigprocmask(SIG_BLOCK, &all, &old);
	sdp_cm_step(link);
	sigprocmask(SIG_SETMASK, &old, NULL);
	return 0;
}

static int sdp_cm_resolve(struct sdp_link *link, u8 tos)
{
	/* The device may have gone since sdp_link_bind(). */
	if (link->state != SDP_LINK_IDLE)
		return -ENETDOWN;
	sdp_cm_set_state(link, SDP_LINK_RESOLVING);
	/* Unless asked, leave the default that the admin gave the port. */
	if (tos)
		rdma_set_service_type(link->id, tos);
	return rdma_resolve_addr(link->id, NULL, &link->path.peer.sa,
				 SDP_RESOLVE_MS);
}

/**
 * sdp_link_connect() - start the handshake of a bound link
 * @link: the link
 * @tos: the type of service, or 0 for the port's default
 *
 * The outcome comes through ->hello_ack() or ->down(). If @link->path.by_caller
 * is set, this task sends the request itself, and may wait for that.
 *
 * Context: Process context, without the owner's lock.
 * Return: 0 if the handshake has started, or an error.
 */
int sdp_link_connect(struct sdp_link *link, u8 tos)
{
	int err;

	mutex_lock(&link->cm_lock);
	WRITE_ONCE(link->inline_cm, link->path.by_caller);
	err = sdp_cm_resolve(link, tos);
	if (link->inline_cm) {
		err = err ?: sdp_cm_step_inline(link);
		/* The work takes over, with any event that only woke us. */
		WRITE_ONCE(link->inline_cm, false);
		sdp_link_schedule(link);
	}
	mutex_unlock(&link->cm_lock);
	return err;
}

/**
 * sdp_link_accept() - take on a connection request
 * @link: a new link
 * @req: the request
 *
 * The link's work item calls ->hello(), and sends the reply.
 *
 * Context: Inside sdp_endpoint_ops.request().
 */
void sdp_link_accept(struct sdp_link *link, struct sdp_request *req)
{
	/* No lock: no event can come, and no work has been queued. */
	kref_get(&req->dev->ref);
	link->dev = req->dev;
	link->path = req->path;
	link->id = req->id;
	link->id->event_handler = sdp_cm_event;
	link->id->context = link;
	sdp_cm_set_state(link, SDP_LINK_INCOMING);
	rdma_set_ack_timeout(link->id, SDP_ACK_TIMEOUT);
	sdp_link_schedule(link);
}
