// SPDX-License-Identifier: GPL-2.0
/* rdma_cm ids on local addresses: binding one, and listening on it. */

#include <linux/cred.h>
#include <linux/nsproxy.h>

#include "internal.h"

/*
 * rdma_cm lets a removal go on before it has put the id's GID entry, and that
 * oopses if the device's GID table has been freed meanwhile.
 */
void sdp_id_destroy(struct rdma_cm_id *id)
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
static int sdp_id_bind_addr(struct rdma_cm_id *id, const union sdp_addr *addr)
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
struct rdma_cm_id *sdp_id_bind(struct net *net, const union sdp_addr *addr,
			       bool shared, rdma_cm_event_handler handler,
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
	      sdp_id_bind_addr(id, addr);
	/* It means both "not a local address" and "clashes with a wildcard". */
	if (err == -EADDRNOTAVAIL)
		err = id->port_num || sdp_addr_is_any(addr) ? -EADDRINUSE :
							      -ENODEV;
	if (!err && id->device && !sdp_quirks_allow_netns(id))
		err = -EXDEV;
	if (err) {
		sdp_id_destroy(id);
		return ERR_PTR(err);
	}
	return id;
}

static int sdp_id_ignore(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/**
 * sdp_endpoint_probe() - tell whether a listener could use an address
 * @net: its namespace
 * @addr: the address; port 0 asks about the IP address alone
 *
 * Context: Process context. Not under lock_sock(), or a lock that a callback
 * takes.
 * Return: as sdp_endpoint_bind().
 */
int sdp_endpoint_probe(struct net *net, const union sdp_addr *addr)
{
	struct rdma_cm_id *id;

	id = sdp_id_bind(net, addr, false, sdp_id_ignore, NULL);
	if (IS_ERR(id))
		return PTR_ERR(id);
	sdp_id_destroy(id);
	return 0;
}

static void sdp_id_copy_addr(union sdp_addr *to, const struct rdma_cm_id *id,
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
	struct in6_addr ip = sdp_addr_ip6(&req->path.peer);

	return req->path.transport != SDP_TRANSPORT_ROCE ||
	       !memcmp(&req->id->route.path_rec->dgid, &ip, sizeof(ip));
}

/* The peer names itself, and programs trust some names. IP would drop these. */
static bool sdp_request_is_sane(const struct sdp_request *req)
{
	const union sdp_addr *peer = &req->path.peer;

	if (peer->sa.sa_family != req->path.local.sa.sa_family ||
	    sdp_addr_is_loopback(peer) || sdp_addr_is_any(peer) ||
	    !sdp_request_is_genuine(req))
		return false;
	return sdp_addr_is_v4(peer) ?
	       !ipv4_is_multicast(peer->v4.sin_addr.s_addr) :
	       !ipv6_addr_is_multicast(&peer->v6.sin6_addr);
}

/* Return: true if a listener has taken @id. */
static bool sdp_endpoint_request(struct sdp_endpoint *ep, struct rdma_cm_id *id,
				 const struct rdma_conn_param *param)
{
	u8 depth = min(param->responder_resources, param->initiator_depth);
	struct sdp_request req = {
		.id = id,
		.ifindex = id->route.addr.dev_addr.bound_dev_if,
		.data = param->private_data,
		.len = param->private_data_len,
	};
	bool taken;

	req.dev = sdp_device_get(id, depth, &req.path);
	if (!req.dev)
		return false;
	sdp_id_copy_addr(&req.path.local, id, &id->route.addr.src_addr);
	sdp_id_copy_addr(&req.path.peer, id, &id->route.addr.dst_addr);

	taken = sdp_request_is_sane(&req) &&
		sdp_listeners->request(ep, &req);
	sdp_device_put(req.dev);
	return taken;
}

static int sdp_endpoint_event(struct rdma_cm_id *id,
			      struct rdma_cm_event *event)
{
	struct sdp_endpoint *ep = id->context;

	trace_sdp_cm_event(0, rdma_event_msg(event->event), event->status);
	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		/* An error has rdma_cm destroy the request's id. */
		return sdp_endpoint_request(ep, id, &event->param.conn) ?
		       0 : -ECONNREFUSED;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
	case RDMA_CM_EVENT_ADDR_CHANGE:
		sdp_listeners->lost(ep);
		return 0;
	default:
		return 0;
	}
}

/**
 * sdp_endpoint_bind() - give an endpoint its address and device
 * @ep: the endpoint
 * @net: the namespace
 * @addr: the address and port
 *
 * Context: Process context. Not under lock_sock(), or a lock that a callback
 * takes.
 * Return: 0; -ENODEV if no device has @addr; -EXDEV if its device cannot serve
 * @net; -EADDRINUSE; or another error.
 */
int sdp_endpoint_bind(struct sdp_endpoint *ep, struct net *net,
		      const union sdp_addr *addr)
{
	ep->id = sdp_id_bind(net, addr, false, sdp_endpoint_event, ep);
	if (IS_ERR(ep->id))
		return PTR_ERR(ep->id);
	ep->transport = sdp_id_transport(ep->id);
	ep->quirks = sdp_quirks_of(ep->id->device);
	return 0;
}

/**
 * sdp_endpoint_listen() - start to take connection requests
 * @ep: a bound endpoint
 *
 * Context: Process context. Not under lock_sock(), or a lock that a callback
 * takes.
 * Return: 0; -EAGAIN if it takes a task of the endpoint's own namespace; or
 * another error.
 */
int sdp_endpoint_listen(struct sdp_endpoint *ep)
{
	const struct cred *old;
	int err;

	if (!sdp_quirks_allow_caller(ep->id, current->nsproxy->net_ns))
		return -EAGAIN;
	old = override_creds(sdp_cm_cred);
	/* Only iWARP has a use for a backlog, and 0 is its default one. */
	err = rdma_listen(ep->id, 0);
	revert_creds(old);
	return err;
}

/**
 * sdp_endpoint_close() - stop listening, and free the address
 * @ep: a bound endpoint
 *
 * No callback for @ep runs after this.
 *
 * Context: Process context. Not under lock_sock(), or a lock that a callback
 * takes.
 */
void sdp_endpoint_close(struct sdp_endpoint *ep)
{
	sdp_id_destroy(ep->id);
}

/**
 * sdp_request_reject() - turn a connection request down
 * @req: the request
 * @why: the reason that the peer is given
 *
 * Context: Inside sdp_endpoint_ops.request().
 */
void sdp_request_reject(struct sdp_request *req, enum sdp_refusal why)
{
	sdp_id_reject(req->id, why);
}
