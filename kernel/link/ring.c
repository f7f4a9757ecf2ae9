// SPDX-License-Identifier: GPL-2.0
/*
 * The receive ring, and the link's spare buffers. Each posted buffer is a
 * credit for the peer.
 *
 * Without spares a stream would allocate, charge and on most kernels clear each
 * buffer that it fills. They are used before anything is allocated, so they
 * never raise the peak.
 */

#include "internal.h"

/**
 * sdp_link_get_buf() - take a spare buffer, or allocate one
 * @link: the link
 * @size: its size in bytes, SDP_BUF_SIZE at most
 *
 * Context: The user's lock. May sleep.
 * Return: an empty buffer, or NULL.
 */
struct sdp_buf *sdp_link_get_buf(struct sdp_link *link, u32 size)
{
	struct sdp_buf *buf = sdp_buf_last(&link->spare);

	DEBUG_NET_WARN_ON_ONCE(link->doomed);
	if (!buf || size != SDP_BUF_SIZE) {
		buf = sdp_buf_alloc(size);
	} else {
		list_del(&buf->node);
		*buf = (struct sdp_buf) { .data = sdp_buf_data(buf),
					  .size = size };
	}
	/* A confidential VM's host sees all of a buffer that bounces. */
	if (unlikely(link->path.bounces) && buf)
		memset(sdp_buf_data(buf), 0, size);
	return buf;
}

/* Return: a buffer that is mapped into @sge and is on the ring; or NULL. */
static struct sdp_buf *sdp_ring_push(struct sdp_link *link, struct ib_sge *sge)
{
	struct sdp_buf *buf = sdp_link_get_buf(link, SDP_BUF_SIZE);

	if (!buf)
		return NULL;
	if (sdp_link_map(link, sge, buf->data, buf->size, DMA_FROM_DEVICE)) {
		sdp_buf_free(buf);
		return NULL;
	}
	sdp_dma_mapped(&buf->dma_state, DMA_FROM_DEVICE);
	buf->dma = sge->addr;
	list_add_tail(&buf->node, &link->ring);
	return buf;
}

/* Take the oldest buffer back from the device. */
struct sdp_buf *sdp_ring_pop(struct sdp_link *link)
{
	struct sdp_buf *buf = list_first_entry(&link->ring, struct sdp_buf,
					       node);

	list_del(&buf->node);
	ib_dma_unmap_single(link->dev->ib, buf->dma, buf->size,
			    DMA_FROM_DEVICE);
	sdp_dma_unmapped(&buf->dma_state, DMA_FROM_DEVICE);
	return buf;
}

/* Post @count buffers, SDP_BATCH at most. Return: false if some are missing. */
static bool sdp_ring_post(struct sdp_link *link, u32 count)
{
	struct ib_recv_wr wrs[SDP_BATCH];
	struct ib_sge sges[SDP_BATCH];
	u32 n;

	for (n = 0; n < count && sdp_ring_push(link, &sges[n]); n++) {
		wrs[n] = (struct ib_recv_wr) {
			.wr_id = SDP_WR_RECV,
			.sg_list = &sges[n],
			.num_sge = 1,
		};
		if (n)
			wrs[n - 1].next = &wrs[n];
	}
	if (!n)
		return false;

	sdp_credit_posted(&link->credit, n);
	trace_sdp_post_recv(link->number, n, link->credit.posted);
	if (sdp_should_fail(SDP_FAIL_POST) ||
	    ib_post_recv(link->id->qp, wrs, NULL))
		sdp_qp_fail(link, -ECONNRESET);
	return n == count;
}

/**
 * sdp_link_refill() - fill the receive ring
 * @link: the link
 * @limit: the most buffers that the user has room for
 *
 * Context: The user's lock. May sleep.
 * Return: false if it fell short, for want of memory or because the link has
 * failed.
 */
bool sdp_link_refill(struct sdp_link *link, u32 limit)
{
	u32 wanted = min_t(u32, limit, link->ring_size);

	while (link->credit.posted < wanted) {
		u32 count = min_t(u32, wanted - link->credit.posted, SDP_BATCH);

		if (sdp_link_error(link) || !sdp_ring_post(link, count))
			return false;
	}
	return true;
}
