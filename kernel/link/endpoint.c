// SPDX-License-Identifier: GPL-2.0
/* Local addresses: listing them, binding an id to one, and listening on it. */

#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ip.h>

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
 * rdma_cm takes ports from TCP's ephemeral range, and does not share them as
 * TCP does. Ours share if need be, but on iWARP, where they tell links apart.
 */
static int sdp_id_bind_any_port(struct rdma_cm_id *id, struct net *net,
				union sdp_addr *addr)
{
	int err = rdma_set_reuseaddr(id, 1) ?: rdma_bind_addr(id, &addr->sa);
	int low, high;

	if (err != -EADDRNOTAVAIL || !id->port_num ||
	    id->route.addr.dev_addr.transport == RDMA_TRANSPORT_IWARP)
		return err;
	inet_get_local_port_range(net, &low, &high);
	low += reciprocal_scale(get_random_u32(), high - low + 1);
	sdp_addr_set_port(addr, htons(low));
	return rdma_bind_addr(id, &addr->sa);
}

/*
 * Return: a bound id; -ENODEV if no device has @addr; -EXDEV if its device
 * cannot serve @net; -EADDRINUSE; or another error.
 */
struct rdma_cm_id *sdp_id_bind(struct net *net, const union sdp_addr *addr,
			       rdma_cm_event_handler handler, void *context)
{
	union sdp_addr copy = *addr;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(net, handler, context, RDMA_PS_IB, IB_QPT_RC);
	if (IS_ERR(id))
		return id;

	err = rdma_set_afonly(id, 1);
	if (!err)
		err = sdp_addr_port(addr) ? rdma_bind_addr(id, &copy.sa) :
		      sdp_id_bind_any_port(id, net, &copy);
	/* It means both "not a local address" and "clashes with a wildcard". */
	if (err == -EADDRNOTAVAIL)
		err = id->port_num ? -EADDRINUSE : -ENODEV;
	/* To rdma_cm, loopback is a wildcard that the whole fabric reaches. */
	if (!err && !id->device)
		err = -ENODEV;
	if (!err && !sdp_quirks_allow_netns(id))
		err = -EXDEV;
	if (err) {
		sdp_id_destroy(id);
		return ERR_PTR(err);
	}
	return id;
}

static void sdp_id_copy_addr(union sdp_addr *to, const struct rdma_cm_id *id,
			     const struct sockaddr_storage *storage)
{
	const union sdp_addr *from = (const union sdp_addr *)storage;

	if (sdp_addr_is_v4(from))
		sdp_addr_set_v4(to, from->v4.sin_addr.s_addr, 0);
	else
		sdp_addr_set_v6(to, from->v6.sin6_addr, 0,
				id->route.addr.dev_addr.bound_dev_if);
}

/* On RoCE the GID is where our packets go, so it proves the peer's address. */
static bool sdp_request_is_genuine(const struct sdp_request *req)
{
	struct in6_addr ip = sdp_addr_ip6(&req->ends.peer);

	return req->path.transport != SDP_TRANSPORT_ROCE ||
	       !memcmp(&req->id->route.path_rec->dgid, &ip, sizeof(ip));
}

/* Return: true if a link has taken @id. */
static bool sdp_endpoint_request(struct sdp_endpoint *ep, struct rdma_cm_id *id,
				 const struct rdma_conn_param *param)
{
	u8 depth = min(param->responder_resources, param->initiator_depth);
	struct sdp_request req = {
		.id = id,
		.ends.net = id->route.addr.dev_addr.net,
		.ends.ifindex = id->route.addr.dev_addr.bound_dev_if,
		.data = param->private_data,
		.len = param->private_data_len,
	};
	enum sdp_refusal why = SDP_REFUSAL_UNKNOWN;

	req.dev = sdp_device_get(id, depth, &req.path);
	if (!req.dev)
		return false;
	sdp_id_copy_addr(&req.ends.local, id, &id->route.addr.src_addr);
	sdp_id_copy_addr(&req.ends.peer, id, &id->route.addr.dst_addr);

	if (req.ends.peer.sa.sa_family == req.ends.local.sa.sa_family &&
	    sdp_request_is_genuine(&req))
		why = ep->request(&req);
	if (why)
		sdp_id_reject(id, why);
	sdp_device_put(req.dev);
	return !why;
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
		ep->lost(ep);
		return 0;
	default:
		return 0;
	}
}

/*
 * Listen on @addr, until sdp_id_destroy(). The callbacks of @ep are set.
 * Return: as sdp_id_bind(); or -EPROTOTYPE if it would be iWARP, which is off.
 */
int sdp_endpoint_open(struct sdp_endpoint *ep, struct net *net,
		      const union sdp_addr *addr)
{
	struct rdma_cm_id *id;
	int err = -EPROTOTYPE;

	id = sdp_id_bind(net, addr, sdp_endpoint_event, ep);
	if (IS_ERR(id))
		return PTR_ERR(id);
	/* Only iWARP has a use for a backlog, and 0 is its default one. */
	if (sdp_id_transport(id) != SDP_TRANSPORT_IWARP ||
	    READ_ONCE(sdp_net(net)->iwarp))
		err = rdma_listen(id, 0);
	if (err)
		sdp_id_destroy(id);
	else
		ep->id = id;
	return err;
}

static int sdp_id_ignore(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/*
 * Has @addr left the port on which @ep listens? rdma_cm does not say so when a
 * bond fails over and keeps its hardware address.
 */
bool sdp_endpoint_has_moved(const struct sdp_endpoint *ep, struct net *net,
			    const union sdp_addr *addr)
{
	union sdp_addr any_port = *addr;
	struct rdma_cm_id *id;
	bool moved;

	sdp_addr_set_port(&any_port, 0);
	id = sdp_id_bind(net, &any_port, sdp_id_ignore, NULL);
	if (IS_ERR(id))
		return PTR_ERR(id) == -ENODEV;
	moved = id->device != ep->id->device ||
		id->port_num != ep->id->port_num;
	sdp_id_destroy(id);
	return moved;
}

/* Past @room, addresses are only counted. */
static void sdp_locals_add(struct sdp_locals *locals, unsigned int room,
			   const union sdp_addr *addr, int ifindex)
{
	if (sdp_addr_is_loopback(addr))
		return;
	if (locals->count < room)
		locals->entries[locals->count] = (struct sdp_local) {
			.addr = *addr,
			.ifindex = ifindex,
		};
	locals->count++;
}

static void sdp_locals_scan(struct sdp_locals *locals, unsigned int room,
			    struct net_device *dev)
{
	struct in_device *in4 = __in_dev_get_rcu(dev);
	struct inet6_dev *in6 = __in6_dev_get(dev);
	const struct inet6_ifaddr *ifa6;
	const struct in_ifaddr *ifa4;
	union sdp_addr addr;

	if (in4) {
		in_dev_for_each_ifa_rcu(ifa4, in4) {
			sdp_addr_set_v4(&addr, ifa4->ifa_local, 0);
			sdp_locals_add(locals, room, &addr, dev->ifindex);
		}
	}
	if (!in6)
		return;
	list_for_each_entry_rcu(ifa6, &in6->addr_list, if_list) {
		u32 flags = READ_ONCE(ifa6->flags);

		sdp_addr_set_v6(&addr, ifa6->addr, 0, dev->ifindex);
		if (!(flags & IFA_F_TENTATIVE))
			sdp_locals_add(locals, room, &addr, dev->ifindex);
		else if (!(flags & IFA_F_DADFAILED) && netif_oper_up(dev))
			locals->tentative = true;
	}
}

/* Return: all addresses but loopback ones, for kvfree(); or NULL. */
struct sdp_locals *sdp_locals_get(struct net *net)
{
	struct sdp_locals *locals;
	unsigned int room = 16;
	struct net_device *dev;

	for (;;) {
		locals = kvzalloc(struct_size(locals, entries, room),
				  GFP_KERNEL);
		if (!locals)
			return NULL;

		rcu_read_lock();
		for_each_netdev_rcu(net, dev)
			sdp_locals_scan(locals, room, dev);
		rcu_read_unlock();
		if (locals->count <= room)
			return locals;
		room = locals->count * 2;
		kvfree(locals);
	}
}
