// SPDX-License-Identifier: GPL-2.0
/*
 * Memory regions, by fast registration. Each use has a new key, the exact
 * length and only the rights that it needs.
 *
 * Pages leave in a fixed order: the last request on them completes; a key that
 * the peer could use is seen to be invalid; the DMA mapping goes. If the link
 * fails first, they are free when it reports ->released(). A key without
 * remote rights is harmless, and is invalidated only when it is next replaced.
 *
 * As in rdma_rw, a Read into one range of DMA addresses, such as a huge page,
 * needs no registration. rdma_rw itself has no keys to give to a peer, and
 * needs a CQ of the core's.
 */

#include "internal.h"

/* Return: a region on the idle list. They are made on first use. */
static struct sdp_mr *sdp_mr_find_idle(struct sdp_link *link)
{
	u32 pages = link->path.mr_pages;
	struct sdp_mr *mr;

	if (!list_empty(&link->mrs_idle))
		return list_first_entry(&link->mrs_idle, struct sdp_mr, node);

	mr = kzalloc(struct_size(mr, sg, pages), SDP_GFP);
	if (!mr)
		return NULL;
	mr->ib = ib_alloc_mr(link->pd, IB_MR_TYPE_MEM_REG,
			     pages * (PAGE_SIZE / link->dev->mr_page_size));
	if (IS_ERR(mr->ib)) {
		kfree(mr);
		return NULL;
	}
	mr->key = SDP_KEY_FREE;
	list_add(&mr->node, &link->mrs_idle);
	return mr;
}

static bool sdp_mr_fill(struct sdp_link *link, struct sdp_mr *mr, int mapped)
{
	u32 page_size = link->dev->mr_page_size;
	unsigned int skip = mr->skip;

	/* A gap between DMA addresses ends the region early. */
	if (sdp_should_fail(SDP_FAIL_MR) ||
	    ib_map_mr_sg(mr->ib, mr->sg, mapped, &skip, page_size) != mapped ||
	    mr->ib->length < mr->span->len)
		return false;

	mr->ib->length = mr->span->len;
	/* Keep DMA addresses, on some devices kernel pointers, off the wire. */
	mr->ib->iova &= page_size - 1;
	return true;
}

/**
 * sdp_mr_map() - map pages for DMA, and give them a region
 * @link: the link
 * @span: the pages, path.mr_pages at most; it has to outlive the region
 * @dest: the device is to write them, not to read them
 *
 * Nothing is queued yet.
 *
 * Context: The user's lock. May sleep.
 * Return: the region, or NULL.
 */
struct sdp_mr *sdp_mr_map(struct sdp_link *link, struct sdp_span *span,
			  bool dest)
{
	struct sdp_mr *mr = sdp_mr_find_idle(link);
	int mapped;

	if (!mr || sdp_should_fail(SDP_FAIL_MAP))
		return NULL;
	mr->span = span;
	mr->dir = dest ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
	mr->busy = false;
	mapped = sdp_span_map(link, mr);
	if (!mapped)
		return NULL;
	mr->direct = span->for_read && mapped == 1 &&
		     link->path.transport != SDP_TRANSPORT_IWARP;
	if (!mr->direct && !sdp_mr_fill(link, mr, mapped)) {
		sdp_span_unmap(link, mr);
		return NULL;
	}
	list_move(&mr->node, &link->mrs_mapped);
	return mr;
}

/**
 * sdp_mr_busy() - tell whether the device is working on a region
 * @link: the link
 * @mr: the region
 *
 * Context: The user's lock.
 * Return: true if a Read, a Write or an invalidation is still to complete.
 */
bool sdp_mr_busy(const struct sdp_link *link, const struct sdp_mr *mr)
{
	return mr->busy && mr->busy_until - link->sq_tail - 1 < link->depth;
}

/* The request just queued, a signalled one, has to complete. */
static void sdp_mr_await(struct sdp_link *link, struct sdp_mr *mr)
{
	mr->busy = true;
	mr->busy_until = link->sq_head;
}

static void sdp_mr_invalidate(struct sdp_link *link, struct sdp_mr *mr,
			      bool signal)
{
	struct sdp_wr *req = sdp_qp_queue(link, IB_WR_LOCAL_INV, signal);

	trace_sdp_mr_inv(link->number, mr->ib->rkey, false);
	req->wr.ex.invalidate_rkey = mr->ib->rkey;
	mr->key = SDP_KEY_FREE;
	if (signal)
		sdp_mr_await(link, mr);
}

static void sdp_mr_register(struct sdp_link *link, struct sdp_mr *mr,
			    bool remote)
{
	bool dest = mr->dir == DMA_FROM_DEVICE;
	struct ib_reg_wr *reg;

	sdp_dma_assert_device(&mr->span->dma_state, mr->dir);
	if (mr->key != SDP_KEY_FREE ||
	    (link->path.quirks & SDP_QUIRK_REPLAYS_REG_MR))
		sdp_mr_invalidate(link, mr, false);
	ib_update_fast_reg_key(mr->ib, ib_inc_rkey(mr->ib->rkey));
	mr->key = remote ? SDP_KEY_REMOTE : SDP_KEY_LOCAL;

	reg = &sdp_qp_queue(link, IB_WR_REG_MR, false)->reg;
	reg->mr = mr->ib;
	reg->key = mr->ib->rkey;
	reg->access = dest ? IB_ACCESS_LOCAL_WRITE : 0;
	if (remote)
		reg->access |= dest ? IB_ACCESS_REMOTE_WRITE :
				      IB_ACCESS_REMOTE_READ;
	trace_sdp_mr_reg(link->number, reg, mr->nents);
}

/**
 * sdp_mr_expose() - open a region to the peer
 * @link: the link
 * @mr: a region that is not busy
 * @rkey: set to its key, which the next Send may name
 * @va: set to the address of its first byte
 *
 * Context: The user's lock, and sdp_link_room() is SDP_MR_WRS or more.
 */
void sdp_mr_expose(struct sdp_link *link, struct sdp_mr *mr, u32 *rkey, u64 *va)
{
	if (mr->key != SDP_KEY_REMOTE)
		sdp_mr_register(link, mr, true);
	*rkey = mr->ib->rkey;
	*va = mr->ib->iova;
}

static void sdp_mr_rdma(struct sdp_link *link, struct sdp_mr *mr,
			enum ib_wr_opcode opcode, u32 offset, u32 len, u32 rkey,
			u64 va)
{
	struct sdp_wr *req = sdp_qp_queue(link, opcode, true);

	sdp_dma_assert_device(&mr->span->dma_state, opcode == IB_WR_RDMA_READ ?
			      DMA_FROM_DEVICE : DMA_TO_DEVICE);
	if (mr->direct) {
		req->sge.addr = sg_dma_address(mr->sg) + mr->skip + offset;
		req->sge.lkey = link->pd->local_dma_lkey;
	} else {
		req->sge.addr = mr->ib->iova + offset;
		req->sge.lkey = mr->ib->lkey;
	}
	req->sge.length = len;
	req->wr.num_sge = 1;
	req->rdma.remote_addr = va;
	req->rdma.rkey = rkey;
	sdp_mr_await(link, mr);
}

/**
 * sdp_mr_read() - queue an RDMA Read that fills a whole region
 * @link: the link
 * @mr: the region
 * @rkey: the peer's key
 * @va: the peer's address
 *
 * Context: The user's lock, and sdp_link_room() is SDP_MR_WRS or more.
 */
void sdp_mr_read(struct sdp_link *link, struct sdp_mr *mr, u32 rkey, u64 va)
{
	/* On iWARP a Read response is a remote write. */
	if (!mr->direct)
		sdp_mr_register(link, mr,
				link->path.transport == SDP_TRANSPORT_IWARP);
	sdp_mr_rdma(link, mr, IB_WR_RDMA_READ, 0, mr->span->len, rkey, va);
}

/**
 * sdp_mr_write() - queue an RDMA Write of part of a region
 * @link: the link
 * @mr: the region
 * @offset: where in it the part starts
 * @len: the part's length
 * @rkey: the peer's key
 * @va: the peer's address
 *
 * Context: The user's lock, and sdp_link_room() is SDP_MR_WRS or more.
 */
void sdp_mr_write(struct sdp_link *link, struct sdp_mr *mr, u32 offset, u32 len,
		  u32 rkey, u64 va)
{
	if (mr->key < SDP_KEY_LOCAL)
		sdp_mr_register(link, mr, false);
	sdp_mr_rdma(link, mr, IB_WR_RDMA_WRITE, offset, len, rkey, va);
}

/**
 * sdp_mr_release() - take the next step towards giving the pages back
 * @link: the link
 * @mr: the region
 *
 * This may queue an invalidation.
 *
 * Context: The user's lock.
 * Return: true if the pages are free and @mr is gone. Otherwise ask again after
 * a completion.
 */
bool sdp_mr_release(struct sdp_link *link, struct sdp_mr *mr)
{
	if (sdp_mr_busy(link, mr))
		return false;
	if (mr->key == SDP_KEY_REMOTE) {
		if (sdp_link_room(link))
			sdp_mr_invalidate(link, mr, true);
		return false;
	}
	if (mr->key == SDP_KEY_LOCAL)
		mr->key = SDP_KEY_STALE;
	sdp_span_unmap(link, mr);
	list_move(&mr->node, &link->mrs_idle);
	return true;
}

/*
 * The queue pair is flushed or gone. A key may still be valid, but works on no
 * other queue pair.
 */
void sdp_mr_unmap_all(struct sdp_link *link)
{
	struct sdp_mr *mr;

	list_for_each_entry(mr, &link->mrs_mapped, node)
		sdp_span_unmap(link, mr);
	list_splice_init(&link->mrs_mapped, &link->mrs_idle);
}

/* The queue pair is gone, and no region is mapped. */
void sdp_mr_destroy_all(struct sdp_link *link)
{
	struct sdp_mr *mr, *next;

	list_for_each_entry_safe(mr, next, &link->mrs_idle, node) {
		ib_dereg_mr(mr->ib);
		sdp_span_free_edges(mr);
		kfree(mr);
	}
}
