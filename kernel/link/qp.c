// SPDX-License-Identifier: GPL-2.0
/*
 * The queue pair: the send queue, and completions.
 *
 * Send requests are queued, and go to the device in one batch at the next
 * sdp_link_post_sends().
 *
 * A send completion also retires the requests before it, but never a Read,
 * which later ones may overtake. Flushes are never counted: after an error its
 * memory is taken back all at once, when a marker has been flushed behind all
 * requests, or else when the queue pair has been destroyed.
 */

#include "internal.h"

#define SDP_UNSIGNALLED_MAX	8

#define SDP_SHORTS_BYTES	(SDP_SHORTS * SDP_SHORT_MAX)

/* Roughly what a slot, two queue entries and their completions take. */
#define SDP_ENTRY_BYTES		512

/* Any header fits. More would double the size of every send queue entry. */
#define SDP_INLINE_WISH		44

/* For a Write of no bytes, whose key is not checked. */
#define SDP_EMPTY_RKEY		1

/* What a send request holds until it is retired. */
struct sdp_slot {
	struct sdp_wr req;
	struct sdp_buf *buf;
	bool reading;			/* a Read that has not completed */
	bool is_short;			/* it has the oldest of link.shorts */
};

static struct sdp_slot *sdp_qp_slot(struct sdp_link *link, u32 seq)
{
	return &link->slots[seq & link->depth];
}

static void sdp_qp_cq_interrupt(struct ib_cq *cq, void *context)
{
	sdp_link_interrupt(context);
}

static void sdp_qp_async_event(struct ib_event *event, void *context)
{
	switch (event->event) {
	case IB_EVENT_CQ_ERR:
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		sdp_qp_fail(context, -ECONNRESET);
		break;
	default:
		break;
	}
}

static int sdp_qp_create_cq(struct sdp_link *link)
{
	struct ib_device *device = link->dev->ib;
	struct ib_cq_init_attr attr = {
		/* Unsignalled requests complete too when they are flushed. */
		.cqe = 2 * link->depth,
		.comp_vector = sdp_device_vector(link->dev, link->node),
	};
	struct ib_cq *cq;

	cq = ib_create_cq(device, sdp_qp_cq_interrupt, sdp_qp_async_event,
			  link, &attr);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	link->cq = cq;
	return ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);
}

/* What a link takes beyond the least, which is charged with the link. */
static long sdp_qp_extra_bytes(const struct sdp_link *link)
{
	return (long)(link->depth - SDP_DEPTH_MIN) * SDP_ENTRY_BYTES;
}

static int sdp_qp_create_slots(struct sdp_link *link)
{
	struct ib_device *device = link->dev->ib;
	u32 most = min(device->attrs.max_qp_wr, device->attrs.max_cqe / 2);

	while (link->depth > max_t(u32, most, SDP_DEPTH_MIN))
		link->depth /= 2;
	if (link->path.bounces)
		link->depth = SDP_DEPTH_MIN;
	link->slots = kcalloc(link->depth + 1, sizeof(*link->slots), SDP_GFP);
	if (!link->slots)
		return -ENOMEM;
	sdp_memory_add(sdp_qp_extra_bytes(link));

	link->shorts = kzalloc(SDP_SHORTS_BYTES, SDP_GFP);
	if (!link->shorts)
		return -ENOMEM;
	link->shorts_dma = ib_dma_map_single(device, link->shorts,
					     SDP_SHORTS_BYTES, DMA_TO_DEVICE);
	if (!ib_dma_mapping_error(device, link->shorts_dma))
		return 0;
	kfree(link->shorts);
	link->shorts = NULL;
	return -ENOMEM;
}

/* Make the PD, the CQ and the queue pair. A failure leaves what was made. */
int sdp_qp_create(struct sdp_link *link)
{
	struct ib_qp_init_attr attr = {
		.event_handler = sdp_qp_async_event,
		.qp_context = link,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.cap.max_inline_data = SDP_INLINE_WISH,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_pd *pd;
	int err;

	err = sdp_qp_create_slots(link);
	if (err)
		return err;
	attr.cap.max_send_wr = link->depth;
	attr.cap.max_recv_wr = link->depth;

	/* A key works on every queue pair of its PD, so none is shared. */
	pd = ib_alloc_pd(link->dev->ib, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	link->pd = pd;

	err = sdp_qp_create_cq(link);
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
	if (!sdp_override.no_inline &&
	    !(link->path.quirks & SDP_QUIRK_NO_INLINE))
		link->max_inline = attr.cap.max_inline_data;
	return err;
}

static void sdp_qp_signal_last(struct sdp_link *link)
{
	struct sdp_slot *slot = sdp_qp_slot(link, link->sq_head - 1);

	slot->req.wr.send_flags |= IB_SEND_SIGNALED;
	link->sq_signalled = link->sq_head;
	link->sq_batch_has_buf = false;
}

/* Return: a request for the caller to fill in. sdp_link_room() had room. */
struct sdp_wr *sdp_qp_queue(struct sdp_link *link, enum ib_wr_opcode opcode,
			    bool signal)
{
	struct sdp_slot *slot = sdp_qp_slot(link, link->sq_head);
	struct sdp_wr *req = &slot->req;

	DEBUG_NET_WARN_ON_ONCE(link->sq_head - link->sq_tail >= link->depth);
	memset(req, 0, sizeof(*req));
	slot->reading = opcode == IB_WR_RDMA_READ;
	req->wr.opcode = opcode;
	req->wr.wr_id = SDP_WR_SEND | link->sq_head;
	req->wr.sg_list = &req->sge;
	if (link->sq_posted != link->sq_head)
		sdp_qp_slot(link, link->sq_head - 1)->req.wr.next = &req->wr;
	link->sq_head++;

	if (signal || link->sq_head - link->sq_signalled >= SDP_UNSIGNALLED_MAX)
		sdp_qp_signal_last(link);
	return req;
}

/* It reaches the peer's device, but takes no credit. */
void sdp_qp_queue_empty_write(struct sdp_link *link, bool signal)
{
	struct sdp_wr *req = sdp_qp_queue(link, IB_WR_RDMA_WRITE, signal);

	req->rdma.rkey = SDP_EMPTY_RKEY;
}

static void sdp_qp_trace(const struct sdp_link *link,
			 const struct ib_send_wr *wr)
{
	for (; wr; wr = wr->next)
		trace_sdp_post_send(link->number, wr);
}

/**
 * sdp_link_post_sends() - hand the queued requests to the device
 * @link: the link
 *
 * A failure takes the link down.
 *
 * Context: The user's lock.
 */
void sdp_link_post_sends(struct sdp_link *link)
{
	struct ib_send_wr *first = &sdp_qp_slot(link, link->sq_posted)->req.wr;

	DEBUG_NET_WARN_ON_ONCE(link->doomed);
	if (link->sq_posted == link->sq_head)
		return;
	/* Under load a batch is long, and one completion does for it. */
	if (link->sq_batch_has_buf)
		sdp_qp_signal_last(link);
	link->sq_posted = link->sq_head;
	if (sdp_link_error(link))
		return;
	if (trace_sdp_post_send_enabled())
		sdp_qp_trace(link, first);
	if (sdp_should_fail(SDP_FAIL_POST) ||
	    ib_post_send(link->id->qp, first, NULL))
		sdp_qp_fail(link, -ECONNRESET);
}

static struct sdp_wr *sdp_qp_queue_send(struct sdp_link *link, bool in_line,
					bool signal)
{
	struct sdp_wr *req;

	if (!in_line && (link->path.quirks & SDP_QUIRK_SIGNAL_SENDS))
		signal = true;
	req = sdp_qp_queue(link, IB_WR_SEND, signal);
	req->wr.num_sge = 1;
	if (in_line)
		req->wr.send_flags |= IB_SEND_INLINE;
	return req;
}

/**
 * sdp_link_send_short() - queue a Send of a few bytes, which are copied
 * @link: the link
 * @data: the message
 * @len: its length, SDP_SHORT_MAX at most
 * @signal: ask for a completion, so that sdp_link_busy() covers it
 * @invalidate: a key of the peer's to invalidate with it, or NULL
 *
 * Context: The user's lock, and sdp_link_room() is not 0.
 */
void sdp_link_send_short(struct sdp_link *link, const void *data, u32 len,
			 bool signal, const u32 *invalidate)
{
	u32 index = link->shorts_head++ % SDP_SHORTS;
	u64 dma = link->shorts_dma + index * SDP_SHORT_MAX;
	struct ib_device *device = link->dev->ib;
	bool in_line = len <= link->max_inline;
	struct sdp_wr *req;

	sdp_qp_slot(link, link->sq_head)->is_short = true;
	req = sdp_qp_queue_send(link, in_line, signal);
	if (!in_line)
		ib_dma_sync_single_for_cpu(device, dma, len, DMA_TO_DEVICE);
	memcpy(link->shorts[index], data, len);
	if (!in_line)
		ib_dma_sync_single_for_device(device, dma, len, DMA_TO_DEVICE);

	/* The CPU copies an inline message while posting it. */
	req->sge.addr = in_line ? (uintptr_t)link->shorts[index] : dma;
	req->sge.length = len;
	req->sge.lkey = link->pd->local_dma_lkey;
	if (invalidate) {
		req->wr.opcode = IB_WR_SEND_WITH_INV;
		req->wr.ex.invalidate_rkey = *invalidate;
	}
}

/**
 * sdp_link_send() - queue a Send of a buffer
 * @link: the link
 * @buf: the message, from its very first byte; marked as retained
 *
 * The buffer is marked as posted until the device has let go of it. The link
 * then takes it for its own, unless it is still retained.
 *
 * Context: The user's lock, sdp_link_room() is not 0, and sdp_link_takes_buf().
 */
void sdp_link_send(struct sdp_link *link, struct sdp_buf *buf)
{
	struct sdp_slot *slot = sdp_qp_slot(link, link->sq_head);
	struct ib_sge sge;

	/* The user retains it, and sends it again by another way. */
	if (sdp_buf_to_device(link, buf, buf->end, DMA_TO_DEVICE, &sge)) {
		sdp_qp_fail(link, -ENOBUFS);
		return;
	}
	slot->buf = buf;
	buf->posted = true;
	link->sq_bufs++;
	link->sq_batch_has_buf = true;
	sdp_qp_queue_send(link, false, false)->sge = sge;
}

/* Retire the oldest request. */
static void sdp_qp_take_send(struct sdp_link *link)
{
	struct sdp_slot *slot = sdp_qp_slot(link, link->sq_tail++);
	struct sdp_buf *buf = slot->buf;

	link->shorts_tail += slot->is_short;
	slot->is_short = false;
	slot->buf = NULL;
	if (!buf)
		return;
	sdp_buf_to_cpu(link, buf, buf->end);
	link->sq_bytes += buf->end;
	link->sq_bufs--;
	buf->posted = false;
	if (!buf->retained)
		sdp_link_put_buf(link, buf);
}

static void sdp_qp_retire(struct sdp_link *link, u32 seq)
{
	sdp_qp_slot(link, seq)->reading = false;
	if ((s32)(seq - link->sq_done) >= 0)
		link->sq_done = seq + 1;

	while (link->sq_tail != link->sq_done &&
	       !sdp_qp_slot(link, link->sq_tail)->reading)
		sdp_qp_take_send(link);
}

/* A Send of the peer's has invalidated @rkey. */
static void sdp_qp_invalidated(struct sdp_link *link, u32 rkey)
{
	struct sdp_mr *mr;

	list_for_each_entry(mr, &link->mrs_mapped, node) {
		if (mr->key == SDP_KEY_REMOTE && mr->ib->rkey == rkey) {
			trace_sdp_mr_inv(link->number, rkey, true);
			mr->key = SDP_KEY_FREE;
		}
	}
}

static void sdp_qp_complete(struct sdp_link *link, const struct ib_wc *wc)
{
	bool recv = wc->wr_id & SDP_WR_RECV;
	struct sdp_buf *buf;

	trace_sdp_wc(link->number, wc, recv);
	if (unlikely(wc->status != IB_WC_SUCCESS ||
		     (wc->wr_id & SDP_WR_MARKER))) {
		if (wc->status != IB_WC_WR_FLUSH_ERR)
			trace_sdp_wc_error(link->number, wc, recv);
		if (recv)
			link->rq_failed = true;
		else
			link->sq_failed = true;
		link->sq_flushed |= wc->wr_id == SDP_WR_MARKER;
		sdp_qp_fail(link, wc->status == IB_WC_RETRY_EXC_ERR ?
				     -ETIMEDOUT : -ECONNRESET);
	} else if (recv && !link->rq_failed) {
		if ((wc->wc_flags & IB_WC_WITH_INVALIDATE) &&
		    link->path.can_invalidate)
			sdp_qp_invalidated(link, wc->ex.invalidate_rkey);
		buf = sdp_ring_pop(link, wc->byte_len);
		list_add_tail(&buf->node, &link->inbox);
	} else if (!recv && !link->sq_failed) {
		sdp_qp_retire(link, lower_32_bits(wc->wr_id));
	}
}

/**
 * sdp_link_poll_batch() - handle one batch of completions, without arming
 * @link: the link
 *
 * Messages are left for sdp_link_receive().
 *
 * Context: The user's lock.
 * Return: how many there were.
 */
int sdp_link_poll_batch(struct sdp_link *link)
{
	struct ib_wc wcs[SDP_BATCH] __uninitialized;
	int i, n;

	n = ib_poll_cq(link->cq, SDP_BATCH, wcs);
	if (n < 0) {
		sdp_qp_fail(link, -ECONNRESET);
		return 0;
	}
	for (i = 0; i < n; i++)
		sdp_qp_complete(link, &wcs[i]);
	return n;
}

/**
 * sdp_link_poll() - handle completions, and arm the CQ
 * @link: the link
 * @batches: the most to handle
 *
 * Messages are left for sdp_link_receive().
 *
 * Context: The user's lock.
 * Return: true if none is left. Otherwise the link stays interrupted.
 */
bool sdp_link_poll(struct sdp_link *link, int batches)
{
	const int notify = IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS;

	while (batches--)
		if (sdp_link_poll_batch(link) < SDP_BATCH &&
		    ib_req_notify_cq(link->cq, notify) <= 0)
			return true;
	set_bit(0, &link->interrupted);
	return false;
}

/* Post a request to each queue that may have none to flush. */
static int sdp_qp_mark(struct sdp_link *link)
{
	struct ib_sge none = {};
	struct ib_recv_wr recv = {
		.wr_id = SDP_WR_RECV | SDP_WR_MARKER,
		.sg_list = &none,
	};
	struct ib_rdma_wr send = {
		.wr.wr_id = SDP_WR_MARKER,
		.wr.opcode = IB_WR_RDMA_WRITE,
		.wr.send_flags = IB_SEND_SIGNALED,
		.wr.sg_list = &none,
		.rkey = SDP_EMPTY_RKEY,
	};

	if (!link->rq_marked && !link->rq_failed && list_empty(&link->ring)) {
		link->rq_marked = true;
		if (ib_post_recv(link->id->qp, &recv, NULL))
			return -EIO;
	}
	if (link->sq_marked || !ib_post_send(link->id->qp, &send.wr, NULL)) {
		link->sq_marked = true;
		return 0;
	}
	/* A full queue has room once its first flush has been polled. */
	return !link->sq_failed &&
	       link->sq_head - link->sq_tail == link->depth ? 0 : -EIO;
}

/*
 * Do what ib_drain_qp() does, which needs a CQ of the core's, and blocks.
 * Return: 0 once the device has let go of all memory; -EINPROGRESS if that is
 * to be asked again after an interrupt; or -EIO if it will never tell.
 */
int sdp_qp_flush(struct sdp_link *link)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	if (!link->stopped_at) {
		link->stopped_at = jiffies | 1;
		/* A disconnect may fail, or on iWARP let requests finish. */
		if (ib_modify_qp(link->id->qp, &attr, IB_QP_STATE))
			return -EIO;
	}
	sdp_link_poll(link, INT_MAX);
	if (link->sq_flushed && link->rq_failed)
		return 0;
	return sdp_qp_mark(link) ?: -EINPROGRESS;
}

/* The queue pair is flushed or gone. */
void sdp_qp_take_sends(struct sdp_link *link)
{
	while (link->sq_tail != link->sq_head)
		sdp_qp_take_send(link);
}

/* The queue pair is gone. Free the rest, but the PD, which regions need. */
void sdp_qp_destroy(struct sdp_link *link)
{
	while (!list_empty(&link->ring))
		sdp_buf_free(sdp_ring_pop(link, 0));
	sdp_buf_free_list(&link->inbox);
	if (link->cq)
		ib_destroy_cq(link->cq);
	if (link->shorts)
		ib_dma_unmap_single(link->dev->ib, link->shorts_dma,
				    SDP_SHORTS_BYTES, DMA_TO_DEVICE);
	kfree(link->shorts);
	if (link->slots)
		sdp_memory_add(-sdp_qp_extra_bytes(link));
	kfree(link->slots);
}
