// SPDX-License-Identifier: GPL-2.0
/*
 * A link's private buffers: their DMA mappings, and the spares.
 *
 * A buffer is mapped when it is first posted, and stays so while the link has
 * the same user. After that only the bytes in use change hands. A device with
 * bounce buffers is the exception, since their pool is small.
 *
 * Without spares a stream would allocate, charge, map and on most kernels clear
 * each buffer that it fills.
 */

#include "internal.h"

static struct list_head *sdp_link_spares(struct sdp_link *link,
					 enum dma_data_direction dir)
{
	return &link->spare[dir - DMA_TO_DEVICE];
}

static struct sdp_buf *sdp_link_take_spare(struct sdp_link *link, u32 size,
					   enum dma_data_direction dir)
{
	struct sdp_buf *buf = NULL;

	if (size == SDP_BUF_SMALL) {
		swap(buf, link->small);
	} else if (size == SDP_BUF_SIZE) {
		buf = sdp_buf_last(sdp_link_spares(link, dir)) ?:
		      sdp_buf_last(sdp_link_spares(link, DMA_NONE));
		if (buf)
			list_del(&buf->node);
	}
	return buf;
}

/**
 * sdp_link_get_buf() - take a spare buffer, or allocate one
 * @link: the link
 * @size: its size in bytes, SDP_BUF_SIZE at most
 * @dir: which way it is to be posted, or DMA_NONE
 *
 * Context: The user's lock. May sleep.
 * Return: an empty buffer, or NULL.
 */
struct sdp_buf *sdp_link_get_buf(struct sdp_link *link, u32 size,
				 enum dma_data_direction dir)
{
	struct sdp_buf *buf = sdp_link_take_spare(link, size, dir);

	DEBUG_NET_WARN_ON_ONCE(link->doomed);
	if (!buf) {
		buf = sdp_buf_alloc(size);
	} else {
		link->spares--;
		buf->map.dirty = buf->end;
		buf->start = 0;
		buf->end = 0;
		buf->sealed = false;
		buf->urgent = false;
	}
	/* A confidential VM's host sees all of a buffer that bounces. */
	if (unlikely(link->path.bounces) && buf)
		memset(sdp_buf_data(buf), 0, size);
	return buf;
}

/**
 * sdp_link_put_buf() - give up a buffer, which is kept if it has a usual size
 * @link: the link
 * @buf: the buffer
 *
 * Context: The user's lock.
 */
void sdp_link_put_buf(struct sdp_link *link, struct sdp_buf *buf)
{
	enum dma_data_direction dir = buf->map.link ? buf->map.dir : DMA_NONE;

	if (buf->size == SDP_BUF_SIZE) {
		list_add_tail(&buf->node, sdp_link_spares(link, dir));
	} else if (buf->size == SDP_BUF_SMALL && dir == DMA_NONE &&
		   !link->small) {
		/* A request and its reply take turns with one. */
		link->small = buf;
	} else {
		sdp_buf_free(buf);
		return;
	}
	link->spares++;
}

/**
 * sdp_link_free_spares() - free the buffers that sdp_link_put_buf() has kept
 * @link: the link
 *
 * Context: The user's lock.
 */
void sdp_link_free_spares(struct sdp_link *link)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(link->spare); i++)
		sdp_buf_free_list(&link->spare[i]);
	if (link->small)
		sdp_buf_free(link->small);
	link->small = NULL;
	link->spares = 0;
}

/**
 * sdp_buf_unmap() - end the mapping of a buffer that the CPU has
 * @buf: a buffer that has one
 *
 * Context: The lock of its link's user.
 */
void sdp_buf_unmap(struct sdp_buf *buf)
{
	struct sdp_buf_map *map = &buf->map;
	struct ib_device *device = map->link->dev->ib;

	sdp_dma_assert_cpu(&buf->dma_state);
	/* Another sync would undo what the CPU has appended since. */
	if (!ib_uses_virt_dma(device))
		dma_unmap_single_attrs(device->dma_device, map->addr, map->len,
				       map->dir, DMA_ATTR_SKIP_CPU_SYNC);
	list_del(&map->node);
	map->link = NULL;
}

static int sdp_buf_map(struct sdp_link *link, struct sdp_buf *buf, u32 len,
		       enum dma_data_direction dir)
{
	struct ib_device *device = link->dev->ib;
	struct sdp_buf_map *map = &buf->map;

	map->len = link->path.bounces ? len : buf->size;
	map->addr = ib_dma_map_single(device, buf->data, map->len, dir);
	if (ib_dma_mapping_error(device, map->addr))
		return -ENOMEM;
	map->link = link;
	map->dir = dir;
	list_add(&map->node, &link->mapped);
	return 0;
}

/* Hand the first @len bytes of @buf to the device, and fill in @sge. */
int sdp_buf_to_device(struct sdp_link *link, struct sdp_buf *buf, u32 len,
		      enum dma_data_direction dir, struct ib_sge *sge)
{
	struct sdp_buf_map *map = &buf->map;
	u32 used = dir == DMA_TO_DEVICE ? len : map->dirty;

	DEBUG_NET_WARN_ON_ONCE(map->link &&
			       (map->link != link || map->dir != dir));
	if (sdp_should_fail(SDP_FAIL_MAP) ||
	    (!map->link && sdp_buf_map(link, buf, len, dir)))
		return -ENOMEM;
	if (used && !link->path.bounces)
		ib_dma_sync_single_for_device(link->dev->ib, map->addr, used,
					      dir);
	sdp_dma_mapped(&buf->dma_state, dir);
	sge->addr = map->addr;
	sge->length = len;
	sge->lkey = link->pd->local_dma_lkey;
	return 0;
}

/* The device has finished with @buf, of which it has used @len bytes. */
void sdp_buf_to_cpu(struct sdp_link *link, struct sdp_buf *buf, u32 len)
{
	struct sdp_buf_map *map = &buf->map;

	if (len)
		ib_dma_sync_single_for_cpu(link->dev->ib, map->addr, len,
					   map->dir);
	sdp_dma_unmapped(&buf->dma_state, map->dir);
	if (unlikely(link->path.bounces))
		sdp_buf_unmap(buf);
}

/* The user is leaving, and its buffers have to outlive the device. */
void sdp_link_unmap_bufs(struct sdp_link *link)
{
	struct sdp_buf *buf, *next;

	sdp_link_free_spares(link);
	list_for_each_entry_safe(buf, next, &link->mapped, map.node)
		if (!buf->dma_state.device)
			sdp_buf_unmap(buf);
}
