// SPDX-License-Identifier: GPL-2.0
/*
 * RDMA devices: what they can do, and when they or their addresses change.
 *
 * Removal waits for nothing here. Whatever uses a device has a connection
 * manager id on it and destroys that id last, and rdma_cm holds the device
 * until then. Its links hear of the removal only after we do, so each holds a
 * reference to our object.
 */

#include <linux/swiotlb.h>

#include "internal.h"

#define SDP_READ_DEPTH	4

static const struct sdp_device_ops *sdp_watcher;

static LIST_HEAD(sdp_devices);
static DEFINE_SPINLOCK(sdp_devices_lock);
static struct ib_client sdp_client;

/**
 * sdp_device_present() - tell whether the host has an RDMA device
 *
 * Context: Any.
 * Return: true if it has one, in whichever namespace.
 */
bool sdp_device_present(void)
{
	return !list_empty(&sdp_devices);
}

static void sdp_device_describe(const struct sdp_device *dev,
				const struct rdma_cm_id *id, u8 read_depth,
				struct sdp_path *path)
{
	u32 pages = dev->mr_pages;

	if (sdp_override.max_mr_pages)
		pages = min(pages, sdp_override.max_mr_pages);
	/* An unaligned page's worth takes two. */
	if (pages < 2)
		pages = 0;

	strscpy_pad(path->device, dev->ib->name, sizeof(path->device));
	path->quirks = dev->quirks;
	path->port = id->port_num;
	path->transport = sdp_id_transport(id);
	path->read_depth = min(read_depth, dev->read_depth);
	path->mr_pages = path->read_depth ? pages : 0;
	/* Both come with the memory management extensions. */
	path->can_invalidate = pages && !sdp_override.no_remote_invalidate &&
			       !(dev->quirks & SDP_QUIRK_NO_REMOTE_INV);
	path->infinite_retry = path->transport == SDP_TRANSPORT_IWARP ||
			       (dev->quirks & SDP_QUIRK_INFINITE_RETRY);
	path->bounces = dev->bounce_pool;
}

/*
 * Find the device that @id is bound to, and fill in @path. The peer allows
 * @read_depth Reads.
 * Return: a reference, or NULL if the device is just coming or going.
 */
struct sdp_device *sdp_device_get(const struct rdma_cm_id *id, u8 read_depth,
				  struct sdp_path *path)
{
	struct sdp_device *dev, *found = NULL;

	spin_lock(&sdp_devices_lock);
	list_for_each_entry(dev, &sdp_devices, node) {
		if (dev->ib == id->device) {
			kref_get(&dev->ref);
			found = dev;
			break;
		}
	}
	spin_unlock(&sdp_devices_lock);
	if (found)
		sdp_device_describe(found, id, read_depth, path);
	return found;
}

static void sdp_device_release(struct kref *ref)
{
	kfree(container_of(ref, struct sdp_device, ref));
}

void sdp_device_put(struct sdp_device *dev)
{
	kref_put(&dev->ref, sdp_device_release);
}

/*
 * Return: the next completion vector whose interrupts go to @node, if any does.
 * Drivers spread their vectors over the CPUs in the order that is asked here.
 */
u32 sdp_device_vector(struct sdp_device *dev, int node)
{
	u32 count = dev->ib->num_comp_vectors, vector, i;
	int home = ibdev_to_node(dev->ib);

	for (i = 0; i < count; i++) {
		vector = (u32)atomic_inc_return(&dev->next_vector) % count;
		if (cpu_to_node(cpumask_local_spread(vector, home)) == node)
			return vector;
	}
	return (u32)atomic_inc_return(&dev->next_vector) % count;
}

static void sdp_device_event(struct ib_event_handler *handler,
			     struct ib_event *event)
{
	struct sdp_device *dev = container_of(handler, struct sdp_device,
					      events);

	switch (event->event) {
	/* A new IP address becomes usable only once it has its GID. */
	case IB_EVENT_GID_CHANGE:
	case IB_EVENT_PORT_ACTIVE:
		sdp_watcher->changed();
		break;
	case IB_EVENT_PORT_ERR:
		sdp_watcher->failed(dev, event->element.port_num);
		break;
	case IB_EVENT_DEVICE_FATAL:
		sdp_watcher->failed(dev, 0);
		break;
	default:
		break;
	}
}

static u32 sdp_device_segment_pages(struct ib_device *device)
{
	size_t most = ib_dma_max_seg_size(device);

	if (!ib_uses_virt_dma(device))
		most = min(most, dma_max_mapping_size(device->dma_device));
	return max_t(u32, PFN_DOWN(most), 1);
}

/* Return: the bytes of the pool that @device's DMA goes through, or 0. */
static size_t sdp_device_bounce_pool(struct ib_device *device)
{
#ifdef CONFIG_SWIOTLB
	struct device *dma = device->dma_device;

	/* The DMA API shows bouncing only by this limit. */
	if (dma && dma->dma_io_tlb_mem && dma_max_mapping_size(dma) != SIZE_MAX)
		return dma->dma_io_tlb_mem->nslabs << IO_TLB_SHIFT;
#endif
	return 0;
}

/* A driver may take a page size that it lacks for another, without an error. */
static void sdp_device_size_regions(struct sdp_device *dev)
{
	const struct ib_device_attr *attr = &dev->ib->attrs;
	u32 sizes = attr->page_size_cap & GENMASK(PAGE_SHIFT, 0);
	u32 pages;

	if (!sizes || (dev->quirks & SDP_QUIRK_NO_FAST_REG) ||
	    !(attr->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
		return;
	dev->mr_page_size = rounddown_pow_of_two(sizes);
	pages = attr->max_fast_reg_page_list_len /
		(PAGE_SIZE / dev->mr_page_size);
	/* One more page than the bytes need, for an unaligned start. */
	dev->mr_pages = min_t(u32, pages, SDP_MR_BYTES_MAX / PAGE_SIZE + 1);
}

static int sdp_device_add(struct ib_device *ib)
{
	struct sdp_device *dev = kzalloc(sizeof(*dev), GFP_KERNEL);
	const struct ib_device_attr *attr = &ib->attrs;

	if (!dev)
		return -ENOMEM;
	kref_init(&dev->ref);
	dev->ib = ib;
	dev->quirks = sdp_quirks_of(ib);
	dev->read_depth = min3(attr->max_qp_rd_atom, attr->max_qp_init_rd_atom,
			       SDP_READ_DEPTH);
	dev->bounce_pool = sdp_device_bounce_pool(ib);
	dev->segment_pages = sdp_device_segment_pages(ib);
	sdp_device_size_regions(dev);
	ib_set_client_data(ib, &sdp_client, dev);

	spin_lock(&sdp_devices_lock);
	list_add_tail(&dev->node, &sdp_devices);
	spin_unlock(&sdp_devices_lock);

	INIT_IB_EVENT_HANDLER(&dev->events, ib, sdp_device_event);
	ib_register_event_handler(&dev->events);
	sdp_watcher->changed();
	return 0;
}

static void sdp_device_remove(struct ib_device *ib, void *data)
{
	struct sdp_device *dev = data;

	spin_lock(&sdp_devices_lock);
	list_del(&dev->node);
	spin_unlock(&sdp_devices_lock);

	ib_unregister_event_handler(&dev->events);
	sdp_device_put(dev);
}

static struct ib_client sdp_client = {
	.name	= KBUILD_MODNAME,
	.add	= sdp_device_add,
	.remove	= sdp_device_remove,
};

int __init sdp_device_init(const struct sdp_device_ops *ops)
{
	sdp_watcher = ops;
	return ib_register_client(&sdp_client);
}

void sdp_device_exit(void)
{
	ib_unregister_client(&sdp_client);
}
