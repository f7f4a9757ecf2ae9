// SPDX-License-Identifier: GPL-2.0
/*
 * RDMA devices: what they can do, and when they or their addresses change.
 *
 * Removal is not handled here. Whatever uses a device has a connection
 * manager id on it and destroys that id last, and rdma_cm holds the device
 * until then.
 */

#include <linux/nsproxy.h>

#include "internal.h"

#define SDP_READ_DEPTH	4

static void (*sdp_device_changed)(void);
static atomic_t sdp_device_count = ATOMIC_INIT(0);
static struct ib_client sdp_client;

bool sdp_device_present(void)
{
	return atomic_read(&sdp_device_count);
}

u8 sdp_device_transport(const struct rdma_cm_id *id)
{
	if (rdma_protocol_iwarp(id->device, id->port_num))
		return SDP_TRANSPORT_IWARP;
	if (rdma_protocol_roce(id->device, id->port_num))
		return SDP_TRANSPORT_ROCE;
	return SDP_TRANSPORT_IB;
}

/*
 * rxe routes in the initial namespace, and one attempt from another can stop
 * rdma_cm on the whole device.
 */
bool sdp_device_serves(const struct rdma_cm_id *id, const struct net *net)
{
	if (id->device->ops.driver_id == RDMA_DRIVER_RXE)
		return net_eq(net, &init_net);
	return rdma_dev_access_netns(id->device, net);
}

/* siw opens its TCP sockets in the namespace of the task that calls it. */
static bool sdp_device_serves_from(const struct rdma_cm_id *id,
				   const struct net *callers)
{
	return id->device->ops.driver_id != RDMA_DRIVER_SIW ||
	       net_eq(id->route.addr.dev_addr.net, callers);
}

/* May this task make @id connect or listen? */
bool sdp_device_serves_task(const struct rdma_cm_id *id)
{
	return sdp_device_serves_from(id, current->nsproxy->net_ns);
}

/* When rxe resends, it also runs any later registration again, and fails. */
bool sdp_device_repeats_requests(const struct rdma_cm_id *id)
{
	return id->device->ops.driver_id == RDMA_DRIVER_RXE;
}

/* Reads in flight, the same each way. */
u8 sdp_device_read_depth(const struct rdma_cm_id *id)
{
	const struct ib_device_attr *attr = &id->device->attrs;

	return min3(attr->max_qp_rd_atom, attr->max_qp_init_rd_atom,
		    SDP_READ_DEPTH);
}

static u32 sdp_device_mr_pages(const struct ib_device *device)
{
	const struct ib_device_attr *attr = &device->attrs;
	/* One more page than the bytes need, for an unaligned start. */
	u32 pages = min_t(u32, attr->max_fast_reg_page_list_len,
			  SDP_MR_BYTES_MAX / PAGE_SIZE + 1);

	pages = min_not_zero(pages, sdp_handicap.max_mr_pages);
	if (!(attr->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	    pages < 2)
		return 0;
	/* rdmavt checks an lkey against the DMA address, not the region's. */
	if (device->ops.driver_id == RDMA_DRIVER_HFI1 ||
	    device->ops.driver_id == RDMA_DRIVER_QIB)
		return 0;
	return pages;
}

void sdp_device_describe(const struct rdma_cm_id *id, struct sdp_path *path)
{
	strscpy_pad(path->device, id->device->name, sizeof(path->device));
	path->port = id->port_num;
	path->transport = sdp_device_transport(id);
	path->mr_pages = sdp_device_mr_pages(id->device);
	/*
	 * Both come with the memory management extensions. But siw lets a peer
	 * invalidate a key ahead of its registration, or during a Read.
	 */
	path->can_invalidate = path->mr_pages &&
			       id->device->ops.driver_id != RDMA_DRIVER_SIW &&
			       !sdp_handicap.no_remote_invalidate;
	path->by_caller = !sdp_device_serves_from(id, &init_net);
	path->tireless = path->transport == SDP_TRANSPORT_IWARP ||
			 id->device->ops.driver_id == RDMA_DRIVER_RXE;
	/* siw's TCP socket takes them by reference, and outlives the link. */
	path->keeps_pages = id->device->ops.driver_id == RDMA_DRIVER_SIW;
}

static void sdp_device_event(struct ib_event_handler *handler,
			     struct ib_event *event)
{
	/* A new IP address becomes usable only once it has its GID. */
	if (event->event == IB_EVENT_GID_CHANGE ||
	    event->event == IB_EVENT_PORT_ACTIVE)
		sdp_device_changed();
}

static int sdp_device_add(struct ib_device *device)
{
	struct ib_event_handler *handler;

	handler = kzalloc(sizeof(*handler), GFP_KERNEL);
	if (!handler)
		return -ENOMEM;

	INIT_IB_EVENT_HANDLER(handler, device, sdp_device_event);
	ib_register_event_handler(handler);
	ib_set_client_data(device, &sdp_client, handler);
	atomic_inc(&sdp_device_count);
	sdp_device_changed();
	return 0;
}

static void sdp_device_remove(struct ib_device *device, void *handler)
{
	atomic_dec(&sdp_device_count);
	ib_unregister_event_handler(handler);
	kfree(handler);
}

static struct ib_client sdp_client = {
	.name	= KBUILD_MODNAME,
	.add	= sdp_device_add,
	.remove	= sdp_device_remove,
};

/* @changed is called whenever more local addresses may have become usable. */
int __init sdp_device_init(void (*changed)(void))
{
	sdp_device_changed = changed;
	return ib_register_client(&sdp_client);
}

void sdp_device_exit(void)
{
	ib_unregister_client(&sdp_client);
}
