// SPDX-License-Identifier: GPL-2.0
/* The receive ring. Each posted buffer is a credit for the peer. */

#include "internal.h"

/* Return: a buffer that is described by @sge and is on the ring; or NULL. */
static struct sdp_buf *sdp_ring_push(struct sdp_link *link, struct ib_sge *sge)
{
	struct sdp_buf *buf;

	buf = sdp_link_get_buf(link, SDP_BUF_SIZE, DMA_FROM_DEVICE);
	if (!buf)
		return NULL;
	if (sdp_buf_to_device(link, buf, buf->size, DMA_FROM_DEVICE, sge)) {
		sdp_buf_free(buf);
		return NULL;
	}
	list_add_tail(&buf->node, &link->ring);
	return buf;
}

/* Take the oldest buffer back from the device, with @len bytes in it. */
struct sdp_buf *sdp_ring_pop(struct sdp_link *link, u32 len)
{
	struct sdp_buf *buf = list_first_entry(&link->ring, struct sdp_buf,
					       node);

	list_del(&buf->node);
	sdp_buf_to_cpu(link, buf, len);
	buf->end = len;
	return buf;
}

/* Post @count buffers, SDP_BATCH at most. Return: false if some are missing. */
static bool sdp_ring_post(struct sdp_link *link, u32 count)
{
	struct ib_recv_wr wrs[SDP_BATCH] __uninitialized;
	struct ib_sge sges[SDP_BATCH] __uninitialized;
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
