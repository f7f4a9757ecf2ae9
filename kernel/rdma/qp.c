// SPDX-License-Identifier: GPL-2.0
/*
 * The queue pair: posting and completions.
 *
 * Send requests are queued, and go to the device in one batch at the next
 * sdp_link_kick().
 *
 * A send completion also retires the requests before it, but never a Read,
 * which siw lets later ones overtake. Flushes are never counted: after an
 * error the queue pair is destroyed, and only then is its memory taken back.
 */

#include "internal.h"
#include "trace.h"

#define SDP_SLOTS		(SDP_SQ_DEPTH + 1)
#define SDP_UNSIGNALLED_MAX	8
#define SDP_BATCH		8

/* Any header fits. More would double the size of every send queue entry. */
#define SDP_INLINE_WISH		44

/* The id of a send request is its sequence number, which has 32 bits. */
#define SDP_WR_RECV		BIT_ULL(32)

/* What a send request holds until it is retired. */
struct sdp_slot {
	struct sdp_wr req;
	struct sdp_buf *buf;
	bool reading;			/* a Read that has not completed */
	bool mapped;			/* the SGE is a DMA mapping of ours */
	u8 data[SDP_SHORT_MAX];
};

static struct sdp_slot *sdp_link_slot(struct sdp_link *link, u32 seq)
{
	return &link->slots[seq % SDP_SLOTS];
}

/* Any context. Flushes that follow a disconnect are nobody's fault. */
static void sdp_link_break(struct sdp_link *link, int error)
{
	if (!sdp_link_error(link))
		WRITE_ONCE(link->broken, true);
	sdp_link_fail(link, error);
}

static void sdp_link_cq_interrupt(struct ib_cq *cq, void *context)
{
	struct sdp_link *link = context;

	link->ops->has_completions(link);
}

static void sdp_link_async_event(struct ib_event *event, void *context)
{
	switch (event->event) {
	case IB_EVENT_CQ_ERR:
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		sdp_link_break(context, -ECONNRESET);
		break;
	default:
		break;
	}
}

static int sdp_link_create_cq(struct sdp_link *link)
{
	static atomic_t next_vector;
	struct ib_device *device = link->id->device;
	struct ib_cq_init_attr attr = {
		/* Unsignalled requests complete too when they are flushed. */
		.cqe = SDP_SQ_DEPTH + SDP_RQ_DEPTH,
		.comp_vector = (u32)atomic_inc_return(&next_vector) %
			       device->num_comp_vectors,
	};
	struct ib_cq *cq;

	cq = ib_create_cq(device, sdp_link_cq_interrupt, sdp_link_async_event,
			  link, &attr);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	link->cq = cq;
	return ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);
}

/* On failure sdp_link_destroy() frees what was made. */
int sdp_link_create_qp(struct sdp_link *link)
{
	struct ib_qp_init_attr attr = {
		.event_handler = sdp_link_async_event,
		.qp_context = link,
		.cap.max_send_wr = SDP_SQ_DEPTH,
		.cap.max_recv_wr = SDP_RQ_DEPTH,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.cap.max_inline_data = SDP_INLINE_WISH,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_pd *pd;
	int err;

	BUILD_BUG_ON_NOT_POWER_OF_2(SDP_SLOTS);
	link->slots = kcalloc(SDP_SLOTS, sizeof(*link->slots),
			      GFP_KERNEL_ACCOUNT);
	if (!link->slots)
		return -ENOMEM;

	/* A key works on every queue pair of its PD, so none is shared. */
	pd = ib_alloc_pd(link->id->device, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	link->pd = pd;

	err = sdp_link_create_cq(link);
	if (err)
		return err;
	attr.send_cq = link->cq;
	attr.recv_cq = link->cq;

	/* No attribute tells whether a device can send inline. */
	err = rdma_create_qp(link->id, pd, &attr);
	if (err) {
		attr.cap.max_inline_data = 0;
		err = rdma_create_qp(link->id, pd, &attr);
	}
	if (!sdp_handicap.no_inline)
		link->max_inline = attr.cap.max_inline_data;
	return err;
}

/* Map @len bytes at @data into @sge. */
static int sdp_link_map(struct sdp_link *link, struct ib_sge *sge, void *data,
			u32 len, enum dma_data_direction dir)
{
	struct ib_device *device = link->id->device;

	if (sdp_should_fail(SDP_FAIL_MAP))
		return -ENOMEM;
	sge->addr = ib_dma_map_single(device, data, len, dir);
	sge->length = len;
	sge->lkey = link->pd->local_dma_lkey;
	return ib_dma_mapping_error(device, sge->addr) ? -ENOMEM : 0;
}

static unsigned int sdp_link_post_batch(struct sdp_link *link,
					struct list_head *bufs)
{
	struct ib_recv_wr wrs[SDP_BATCH];
	struct ib_sge sges[SDP_BATCH];
	struct sdp_buf *buf, *next;
	unsigned int n = 0;

	list_for_each_entry_safe(buf, next, bufs, node) {
		if (n == SDP_BATCH || sdp_link_map(link, &sges[n], buf->data,
						   buf->size, DMA_FROM_DEVICE))
			break;
		sdp_dma_mapped(&buf->owner, DMA_FROM_DEVICE);
		buf->dma = sges[n].addr;
		list_move_tail(&buf->node, &link->posted);
		wrs[n] = (struct ib_recv_wr) {
			.wr_id = SDP_WR_RECV,
			.sg_list = &sges[n],
			.num_sge = 1,
		};
		if (n)
			wrs[n - 1].next = &wrs[n];
		n++;
	}
	if (n && (sdp_should_fail(SDP_FAIL_POST) ||
		  ib_post_recv(link->id->qp, wrs, NULL)))
		sdp_link_break(link, -ECONNRESET);
	return n;
}

/* Take receive buffers off @bufs. Return: how many; any rest was not mapped. */
unsigned int sdp_link_post_recvs(struct sdp_link *link, struct list_head *bufs)
{
	unsigned int n = SDP_BATCH, total = 0;

	while (n == SDP_BATCH && !sdp_link_error(link)) {
		n = sdp_link_post_batch(link, bufs);
		total += n;
	}
	return total;
}

static struct sdp_buf *sdp_link_take_recv(struct sdp_link *link)
{
	struct sdp_buf *buf = list_first_entry(&link->posted, struct sdp_buf,
					       node);

	list_del(&buf->node);
	ib_dma_unmap_single(link->id->device, buf->dma, buf->size,
			    DMA_FROM_DEVICE);
	sdp_dma_unmapped(&buf->owner, DMA_FROM_DEVICE);
	return buf;
}

/* Return: a request for the caller to fill in. sdp_link_room() had room. */
struct sdp_wr *sdp_link_queue(struct sdp_link *link, enum ib_wr_opcode opcode,
			      bool signal)
{
	struct sdp_slot *slot = sdp_link_slot(link, link->sq_head);
	struct sdp_wr *req = &slot->req;

	DEBUG_NET_WARN_ON_ONCE(link->sq_head - link->sq_tail >= SDP_SQ_DEPTH);
	memset(req, 0, sizeof(*req));
	slot->reading = opcode == IB_WR_RDMA_READ;
	req->wr.opcode = opcode;
	req->wr.wr_id = link->sq_head;
	if (link->sq_posted != link->sq_head)
		sdp_link_slot(link, link->sq_head - 1)->req.wr.next = &req->wr;
	link->sq_head++;

	if (signal ||
	    link->sq_head - link->sq_signalled >= SDP_UNSIGNALLED_MAX) {
		req->wr.send_flags = IB_SEND_SIGNALED;
		link->sq_signalled = link->sq_head;
	}
	return req;
}

/* Post the queued requests. A failure takes the link down. */
void sdp_link_kick(struct sdp_link *link)
{
	struct sdp_slot *first = sdp_link_slot(link, link->sq_posted);

	if (link->sq_posted == link->sq_head)
		return;
	link->sq_posted = link->sq_head;
	if (sdp_link_error(link))
		return;
	if (sdp_should_fail(SDP_FAIL_POST) ||
	    ib_post_send(link->id->qp, &first->req.wr, NULL))
		sdp_link_break(link, -ECONNRESET);
}

static struct ib_send_wr *sdp_link_queue_send(struct sdp_link *link, void *data,
					      u32 len, bool signal)
{
	struct sdp_slot *slot = sdp_link_slot(link, link->sq_head);
	bool in_line = len <= link->max_inline;
	struct sdp_wr *req;

	/* siw hands unsignalled payload to TCP by reference. */
	req = sdp_link_queue(link, IB_WR_SEND,
			     signal || (sdp_link_is_iwarp(link) && !in_line));
	req->wr.sg_list = &req->sge;
	req->wr.num_sge = 1;

	if (in_line) {
		/* The CPU copies it while posting, so this is its address. */
		req->wr.send_flags |= IB_SEND_INLINE;
		req->sge.addr = (uintptr_t)data;
		req->sge.length = len;
	} else if (sdp_link_map(link, &req->sge, data, len, DMA_TO_DEVICE)) {
		sdp_link_break(link, -ENOBUFS);
	} else {
		slot->mapped = true;
	}
	return &req->wr;
}

/* Send a copy of up to SDP_SHORT_MAX bytes, and perhaps end a key with it. */
void sdp_link_send_short(struct sdp_link *link, const void *data, u32 len,
			 bool signal, const u32 *invalidate)
{
	struct sdp_slot *slot = sdp_link_slot(link, link->sq_head);
	struct ib_send_wr *wr;

	DEBUG_NET_WARN_ON_ONCE(slot->mapped);
	memcpy(slot->data, data, len);
	wr = sdp_link_queue_send(link, slot->data, len, signal);
	if (invalidate) {
		wr->opcode = IB_WR_SEND_WITH_INV;
		wr->ex.invalidate_rkey = *invalidate;
	}
}

/* Send @buf from its very first byte, and keep it until ->sent(). */
void sdp_link_send(struct sdp_link *link, struct sdp_buf *buf)
{
	sdp_link_slot(link, link->sq_head)->buf = buf;
	sdp_link_queue_send(link, buf->data, buf->end, true);
	sdp_dma_mapped(&buf->owner, DMA_TO_DEVICE);
}

/* Put something on the wire that costs no credit: an empty RDMA Write. */
void sdp_link_nudge(struct sdp_link *link)
{
	if (sdp_link_room(link))
		sdp_link_queue(link, IB_WR_RDMA_WRITE, false);
}

/* Retire the oldest request. Return: the buffer that it held, if any. */
static struct sdp_buf *sdp_link_take_send(struct sdp_link *link)
{
	struct sdp_slot *slot = sdp_link_slot(link, link->sq_tail++);
	struct sdp_buf *buf = slot->buf;

	if (slot->mapped)
		ib_dma_unmap_single(link->id->device, slot->req.sge.addr,
				    slot->req.sge.length, DMA_TO_DEVICE);
	if (buf)
		sdp_dma_unmapped(&buf->owner, DMA_TO_DEVICE);
	slot->mapped = false;
	slot->buf = NULL;
	return buf;
}

static void sdp_link_retire(struct sdp_link *link, u32 seq)
{
	sdp_link_slot(link, seq)->reading = false;
	if ((s32)(seq - link->sq_done) >= 0)
		link->sq_done = seq + 1;

	while (link->sq_tail != link->sq_done &&
	       !sdp_link_slot(link, link->sq_tail)->reading) {
		struct sdp_buf *buf = sdp_link_take_send(link);

		if (buf)
			link->ops->sent(link, buf);
	}
}

static void sdp_link_complete(struct sdp_link *link, const struct ib_wc *wc)
{
	bool recv = wc->wr_id & SDP_WR_RECV;
	struct sdp_buf *buf;

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		if (wc->status != IB_WC_WR_FLUSH_ERR)
			trace_sdp_wc_error(link->number,
					   ib_wc_status_msg(wc->status),
					   wc->vendor_err);
		if (recv)
			link->rq_failed = true;
		else
			link->sq_failed = true;
		sdp_link_break(link, wc->status == IB_WC_RETRY_EXC_ERR ?
				     -ETIMEDOUT : -ECONNRESET);
	} else if (recv && !link->rq_failed) {
		if ((wc->wc_flags & IB_WC_WITH_INVALIDATE) &&
		    link->path.can_invalidate)
			sdp_mr_invalidated(link, wc->ex.invalidate_rkey);
		buf = sdp_link_take_recv(link);
		buf->start = 0;
		buf->end = wc->byte_len;
		link->ops->received(link, buf);
	} else if (!recv && !link->sq_failed) {
		sdp_link_retire(link, wc->wr_id);
	}
}

/* Handle one batch of completions, without arming. Return: how many. */
int sdp_link_reap(struct sdp_link *link)
{
	struct ib_wc wcs[SDP_BATCH];
	int i, n = ib_poll_cq(link->cq, SDP_BATCH, wcs);

	if (n < 0) {
		sdp_link_break(link, -ECONNRESET);
		return 0;
	}
	for (i = 0; i < n; i++)
		sdp_link_complete(link, &wcs[i]);
	return n;
}

/*
 * Handle @batches of completions at most.
 * Return: true if none is left, and ->has_completions() will tell of the next.
 */
bool sdp_link_poll(struct sdp_link *link, int batches)
{
	const int notify = IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS;

	while (batches--)
		if (sdp_link_reap(link) < SDP_BATCH &&
		    ib_req_notify_cq(link->cq, notify) <= 0)
			return true;
	return false;
}

void sdp_link_destroy_qp(struct sdp_link *link)
{
	if (link->id->qp)
		rdma_destroy_qp(link->id);

	while (!list_empty(&link->posted))
		sdp_buf_free(sdp_link_take_recv(link));
	while (link->sq_tail != link->sq_head) {
		struct sdp_buf *buf = sdp_link_take_send(link);

		if (buf)
			sdp_buf_free(buf);
	}
	sdp_mr_destroy_all(link);

	if (link->cq)
		ib_destroy_cq(link->cq);
	if (link->pd)
		ib_dealloc_pd(link->pd);
	kfree(link->slots);
}
