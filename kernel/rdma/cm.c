// SPDX-License-Identifier: GPL-2.0
/*
 * The connection manager. Its handlers run under a mutex that connecting,
 * accepting and destroying an id also take, so they only record an event and
 * tell the owner.
 */

#include <linux/cred.h>
#include <linux/module.h>
#include <linux/sched/task.h>
#include <rdma/ib_cm.h>

#include "internal.h"
#include "trace.h"

/* As long as TCP waits for a neighbour. */
#define SDP_RESOLVE_MS		3000

/*
 * An adapter gives up after eight tries of at least 4.096 us * 2^18 each. To
 * rxe 7 means for ever; any less, and that many losses in one Write end it.
 */
#define SDP_ACK_TIMEOUT		18
#define SDP_RETRY_COUNT		7

static const struct cred *sdp_cm_cred;

/*
 * rdma_cm lets a removal go on before it has put the id's GID entry, and that
 * oopses if the device's GID table has been freed meanwhile.
 */
static void sdp_cm_destroy_id(struct rdma_cm_id *id)
{
	struct ib_device *device = id->device;
	bool held = device && ib_device_try_get(device);

	rdma_destroy_id(id);
	if (held)
		ib_device_put(device);
}

/*
 * The socket's TCP bind has authorised the port already. rdma_cm would ask
 * again, by cruder rules and perhaps after the program has dropped root.
 */
static int sdp_cm_bind_addr(struct rdma_cm_id *id, const union sdp_addr *addr)
{
	const struct cred *old = override_creds(sdp_cm_cred);
	union sdp_addr copy = *addr;
	int err = rdma_bind_addr(id, &copy.sa);

	revert_creds(old);
	return err;
}

/*
 * Return: a bound id; -ENODEV if no device has @addr; -EXDEV if its device
 * cannot serve @net; -EADDRINUSE; or another error.
 */
static struct rdma_cm_id *sdp_cm_bind(struct net *net,
				      const union sdp_addr *addr, bool shared,
				      rdma_cm_event_handler handler,
				      void *context)
{
	struct rdma_cm_id *id;
	int err;

	/* To rdma_cm, loopback is a wildcard that the whole fabric reaches. */
	if (sdp_addr_is_loopback(addr))
		return ERR_PTR(-ENODEV);

	id = rdma_create_id(net, handler, context, RDMA_PS_IB, IB_QPT_RC);
	if (IS_ERR(id))
		return id;

	err = rdma_set_afonly(id, 1) ?: rdma_set_reuseaddr(id, shared) ?:
	      sdp_cm_bind_addr(id, addr);
	/* It means both "not a local address" and "clashes with a wildcard". */
	if (err == -EADDRNOTAVAIL)
		err = id->port_num || sdp_addr_is_any(addr) ? -EADDRINUSE :
							      -ENODEV;
	if (!err && id->device && !sdp_device_serves(id, net))
		err = -EXDEV;
	if (err) {
		sdp_cm_destroy_id(id);
		return ERR_PTR(err);
	}
	return id;
}

static int sdp_cm_ignore(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/* Could a listener use @addr? Port 0 asks about the IP address alone. */
int sdp_cm_probe(struct net *net, const union sdp_addr *addr)
{
	struct rdma_cm_id *id;

	id = sdp_cm_bind(net, addr, false, sdp_cm_ignore, NULL);
	if (IS_ERR(id))
		return PTR_ERR(id);
	sdp_cm_destroy_id(id);
	return 0;
}

static void sdp_cm_copy_addr(union sdp_addr *to, const struct rdma_cm_id *id,
			     const struct sockaddr_storage *storage)
{
	const union sdp_addr *from = (const union sdp_addr *)storage;

	if (sdp_addr_is_v4(from))
		sdp_addr_set_v4(to, from->v4.sin_addr.s_addr,
				sdp_addr_port(from));
	else
		sdp_addr_set_v6(to, from->v6.sin6_addr, sdp_addr_port(from),
				id->route.addr.dev_addr.bound_dev_if);
}

/* On RoCE the GID is where our packets go, so it proves the peer's address. */
static bool sdp_request_is_genuine(const struct sdp_request *req)
{
	struct in6_addr ip = sdp_addr_ip6(&req->peer);

	return req->transport != SDP_TRANSPORT_ROCE ||
	       !memcmp(&req->id->route.path_rec->dgid, &ip, sizeof(ip));
}

/* The peer names itself, and programs trust some names. IP would drop these. */
static bool sdp_request_is_sane(const struct sdp_request *req)
{
	const union sdp_addr *peer = &req->peer;

	if (peer->sa.sa_family != req->local.sa.sa_family ||
	    sdp_addr_is_loopback(peer) || sdp_addr_is_any(peer) ||
	    !sdp_request_is_genuine(req))
		return false;
	return sdp_addr_is_v4(peer) ?
	       !ipv4_is_multicast(peer->v4.sin_addr.s_addr) :
	       !ipv6_addr_is_multicast(&peer->v6.sin6_addr);
}

static int sdp_endpoint_event(struct rdma_cm_id *id,
			      struct rdma_cm_event *event)
{
	struct sdp_endpoint *ep = id->context;
	struct sdp_request req;

	trace_sdp_cm_event(0, rdma_event_msg(event->event), event->status);
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL ||
	    event->event == RDMA_CM_EVENT_ADDR_CHANGE)
		ep->ops->lost(ep);
	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;

	req = (struct sdp_request) {
		.id = id,
		.ifindex = id->route.addr.dev_addr.bound_dev_if,
		.transport = sdp_device_transport(id),
		.read_depth = min(event->param.conn.responder_resources,
				  event->param.conn.initiator_depth),
		.data = event->param.conn.private_data,
		.len = event->param.conn.private_data_len,
	};
	sdp_cm_copy_addr(&req.local, id, &id->route.addr.src_addr);
	sdp_cm_copy_addr(&req.peer, id, &id->route.addr.dst_addr);

	/* An error has rdma_cm destroy the request's id. */
	if (!sdp_request_is_sane(&req) || !ep->ops->request(ep, &req))
		return -ECONNREFUSED;
	return 0;
}

int sdp_endpoint_bind(struct sdp_endpoint *ep, struct net *net,
		      const union sdp_addr *addr,
		      const struct sdp_endpoint_ops *ops)
{
	ep->ops = ops;
	ep->id = sdp_cm_bind(net, addr, false, sdp_endpoint_event, ep);
	if (IS_ERR(ep->id))
		return PTR_ERR(ep->id);
	ep->transport = sdp_device_transport(ep->id);
	return 0;
}

/* Return: -EAGAIN if it takes a task of the endpoint's own namespace. */
int sdp_endpoint_listen(struct sdp_endpoint *ep)
{
	const struct cred *old;
	int err;

	if (!sdp_device_serves_task(ep->id))
		return -EAGAIN;
	old = override_creds(sdp_cm_cred);
	/* Only iWARP has a use for a backlog, and 0 is its default one. */
	err = rdma_listen(ep->id, 0);
	revert_creds(old);
	return err;
}

/* No callback runs after this. */
void sdp_endpoint_close(struct sdp_endpoint *ep)
{
	sdp_cm_destroy_id(ep->id);
}

void sdp_request_reject(struct sdp_request *req, const void *data, u8 len)
{
	rdma_reject(req->id, data, len, IB_CM_REJ_CONSUMER_DEFINED);
}

static void sdp_link_signal(struct sdp_link *link, int event)
{
	/* Fully ordered, so the owner sees what was stored for it. */
	if (!test_and_set_bit(event, &link->events))
		link->ops->has_events(link);
}

/* Any context. */
void sdp_link_fail(struct sdp_link *link, int error)
{
	if (!cmpxchg(&link->error, 0, error))
		sdp_link_signal(link, SDP_LINK_DOWN);
}

static void sdp_link_keep_reply(struct sdp_link *link,
				const struct rdma_conn_param *param)
{
	if (!param->private_data || link->reply_len)
		return;
	link->reply_len = min_t(u8, param->private_data_len, SDP_PRIVATE_MAX);
	memcpy(link->reply, param->private_data, link->reply_len);
}

/* Return: 0, or the error that ends the link. */
static int sdp_link_handle(struct sdp_link *link, struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return rdma_resolve_route(link->id, SDP_RESOLVE_MS) ?
		       -ENETUNREACH : 0;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		sdp_link_signal(link, SDP_LINK_ROUTED);
		return 0;
	case RDMA_CM_EVENT_ESTABLISHED:
		link->established = true;
		sdp_link_keep_reply(link, &event->param.conn);
		sdp_link_signal(link, SDP_LINK_ESTABLISHED);
		return 0;
	case RDMA_CM_EVENT_REJECTED:
		sdp_link_keep_reply(link, &event->param.conn);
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

static int sdp_link_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct sdp_link *link = id->context;
	int err;

	trace_sdp_cm_event(link->number, rdma_event_msg(event->event),
			   event->status);
	err = sdp_link_handle(link, event);
	if (err)
		sdp_link_fail(link, err);
	return 0;
}

void sdp_link_init(struct sdp_link *link, const struct sdp_link_ops *ops)
{
	static atomic_t links;

	link->number = atomic_inc_return(&links);
	link->ops = ops;
	INIT_LIST_HEAD(&link->posted);
	INIT_LIST_HEAD(&link->mrs_idle);
	INIT_LIST_HEAD(&link->mrs_mapped);
}

static void sdp_link_take_id(struct sdp_link *link, struct rdma_cm_id *id,
			     u8 read_depth)
{
	link->id = id;
	sdp_device_describe(id, &link->path);
	link->read_depth = min(read_depth, sdp_device_read_depth(id));
	if (!link->read_depth)
		link->path.mr_pages = 0;
	rdma_set_ack_timeout(id, SDP_ACK_TIMEOUT);
}

/* Choose the device by the source address. Nothing is sent. */
int sdp_link_bind(struct sdp_link *link, struct net *net,
		  const union sdp_addr *local)
{
	struct rdma_cm_id *id;

	/* A route need not have a source address, and a wildcard no device. */
	if (sdp_addr_is_any(local))
		return -ENODEV;

	/* Shared, as an earlier connection from this port may be closing. */
	id = sdp_cm_bind(net, local, true, sdp_link_event, link);
	if (IS_ERR(id))
		return PTR_ERR(id);
	link->local = *local;
	sdp_link_take_id(link, id, U8_MAX);
	return 0;
}

int sdp_link_resolve(struct sdp_link *link, const union sdp_addr *peer, u8 tos)
{
	link->peer = *peer;
	/* Unless asked, leave the default that the admin gave the port. */
	if (tos)
		rdma_set_service_type(link->id, tos);
	return rdma_resolve_addr(link->id, NULL, &link->peer.sa,
				 SDP_RESOLVE_MS);
}

static struct rdma_conn_param sdp_link_param(const struct sdp_link *link,
					     const void *data, u8 len)
{
	return (struct rdma_conn_param) {
		.private_data = data,
		.private_data_len = len,
		.responder_resources = link->read_depth,
		.initiator_depth = link->read_depth,
		.retry_count = SDP_RETRY_COUNT,
		/* Credits are exact, so a missing buffer is a fault. */
		.rnr_retry_count = 0,
	};
}

/* On siw this blocks for a whole TCP connect. */
int sdp_link_connect(struct sdp_link *link, const void *data, u8 len)
{
	struct rdma_conn_param param = sdp_link_param(link, data, len);
	const struct cred *old;
	int err;

	if (!sdp_device_serves_task(link->id))
		return -EXDEV;
	/* Have rmmod refused meanwhile, since its wait could not be killed. */
	if (!try_module_get(THIS_MODULE))
		return -ENETDOWN;
	old = override_creds(sdp_cm_cred);
	err = rdma_connect(link->id, &param);
	revert_creds(old);
	module_put(THIS_MODULE);
	link->connected = !err;
	return err == -ERESTARTSYS ? -EINTR : err;
}

/* Call this inside the request callback. */
void sdp_link_adopt(struct sdp_link *link, struct sdp_request *req)
{
	req->id->event_handler = sdp_link_event;
	req->id->context = link;
	link->local = req->local;
	link->peer = req->peer;
	sdp_link_take_id(link, req->id, req->read_depth);
}

int sdp_link_accept(struct sdp_link *link, const void *data, u8 len)
{
	struct rdma_conn_param param = sdp_link_param(link, data, len);
	int err;

	rdma_lock_handler(link->id);
	err = rdma_accept(link->id, &param);
	rdma_unlock_handler(link->id);
	link->connected = !err;
	return err;
}

void sdp_link_reject(struct sdp_link *link, const void *data, u8 len)
{
	rdma_lock_handler(link->id);
	rdma_reject(link->id, data, len, IB_CM_REJ_CONSUMER_DEFINED);
	rdma_unlock_handler(link->id);
}

/* Stop the queue pair. What it has received can still be polled. */
void sdp_link_disconnect(struct sdp_link *link)
{
	if (link->connected)
		rdma_disconnect(link->id);
	link->connected = false;
}

/* After this the device reaches none of our memory, and no callback runs. */
void sdp_link_destroy(struct sdp_link *link)
{
	if (!link->id)
		return;
	sdp_link_disconnect(link);
	sdp_link_destroy_qp(link);
	sdp_cm_destroy_id(link->id);
	link->id = NULL;
}

int __init sdp_cm_init(void)
{
	sdp_cm_cred = prepare_kernel_cred(&init_task);
	return sdp_cm_cred ? 0 : -ENOMEM;
}

void sdp_cm_exit(void)
{
	put_cred(sdp_cm_cred);
}
