// SPDX-License-Identifier: GPL-2.0
/*
 * Memory regions, by fast registration. Each use has a new key, the exact
 * length and the one right that it needs.
 *
 * The order is fixed: DMA map, register, use, invalidate, see that complete,
 * DMA unmap. Only then does ->unmapped() give the pages back. If the link
 * fails first, they come back when sdp_link_destroy() returns.
 */

#include <linux/scatterlist.h>

#include "internal.h"

struct sdp_mr {
	struct list_head node;
	struct ib_mr *ib;
	void *cookie;
	enum sdp_mr_use use;
	int nents;			/* as given to the DMA API */
	struct scatterlist sg[];
};

static enum dma_data_direction sdp_mr_dir(const struct sdp_mr *mr)
{
	return mr->use == SDP_MR_READ_SOURCE ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
}

static int sdp_mr_access(const struct sdp_link *link, const struct sdp_mr *mr)
{
	if (mr->use == SDP_MR_READ_SOURCE)
		return IB_ACCESS_REMOTE_READ;
	/* An iWARP Read response is a remote write. */
	return IB_ACCESS_LOCAL_WRITE |
	       (sdp_link_is_iwarp(link) ? IB_ACCESS_REMOTE_WRITE : 0);
}

/* Return: a region on the idle list. They are made on first use. */
static struct sdp_mr *sdp_mr_find_idle(struct sdp_link *link)
{
	u32 pages = link->path.mr_pages;
	struct sdp_mr *mr;

	if (!list_empty(&link->mrs_idle))
		return list_first_entry(&link->mrs_idle, struct sdp_mr, node);

	mr = kmalloc(struct_size(mr, sg, pages),
		     GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mr)
		return NULL;
	mr->ib = ib_alloc_mr(link->pd, IB_MR_TYPE_MEM_REG, pages);
	if (IS_ERR(mr->ib)) {
		kfree(mr);
		return NULL;
	}
	list_add(&mr->node, &link->mrs_idle);
	return mr;
}

static void sdp_mr_fill_sg(struct sdp_mr *mr, const struct sdp_span *span)
{
	u32 offset = span->offset, left = span->len;
	int i;

	mr->nents = DIV_ROUND_UP(offset + left, PAGE_SIZE);
	sg_init_table(mr->sg, mr->nents);
	for (i = 0; i < mr->nents; i++) {
		u32 len = min_t(u32, left, PAGE_SIZE - offset);

		sg_set_page(&mr->sg[i], span->pages[i], len, offset);
		left -= len;
		offset = 0;
	}
}

static void sdp_mr_dma_unmap(struct sdp_link *link, struct sdp_mr *mr)
{
	ib_dma_unmap_sg(link->id->device, mr->sg, mr->nents, sdp_mr_dir(mr));
}

/*
 * Map @span, of path.mr_pages pages at most, for the device. Nothing is posted
 * yet; sdp_mr_expose() or sdp_mr_read() must follow.
 * Return: the region, or NULL.
 */
struct sdp_mr *sdp_mr_map(struct sdp_link *link, const struct sdp_span *span,
			  enum sdp_mr_use use, void *cookie)
{
	struct sdp_mr *mr = sdp_mr_find_idle(link);
	int mapped;

	if (!mr)
		return NULL;
	mr->use = use;
	mr->cookie = cookie;
	sdp_mr_fill_sg(mr, span);

	mapped = ib_dma_map_sg(link->id->device, mr->sg, mr->nents,
			       sdp_mr_dir(mr));
	if (!mapped)
		return NULL;
	/* A bounce buffer can leave a gap, which ends the mapping early. */
	if (ib_map_mr_sg(mr->ib, mr->sg, mapped, NULL, PAGE_SIZE) != mapped ||
	    mr->ib->length != span->len) {
		sdp_mr_dma_unmap(link, mr);
		return NULL;
	}

	/* Keep DMA addresses, on some devices kernel pointers, off the wire. */
	mr->ib->iova &= PAGE_SIZE - 1;
	ib_update_fast_reg_key(mr->ib, ib_inc_rkey(mr->ib->rkey));
	list_move(&mr->node, &link->mrs_mapped);
	return mr;
}

static struct ib_reg_wr sdp_mr_reg_wr(const struct sdp_link *link,
				      const struct sdp_mr *mr)
{
	return (struct ib_reg_wr) {
		.wr.opcode = IB_WR_REG_MR,
		.mr = mr->ib,
		.key = mr->ib->rkey,
		.access = sdp_mr_access(link, mr),
	};
}

static struct ib_send_wr sdp_mr_inv_wr(const struct sdp_mr *mr)
{
	return (struct ib_send_wr) {
		.opcode = IB_WR_LOCAL_INV,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = mr->ib->rkey,
	};
}

/* Open @mr to the peer. A Send posted after this may name it. */
void sdp_mr_expose(struct sdp_link *link, struct sdp_mr *mr, u32 *rkey, u64 *va)
{
	struct ib_reg_wr reg = sdp_mr_reg_wr(link, mr);

	*rkey = mr->ib->rkey;
	*va = mr->ib->iova;
	sdp_link_post(link, &reg.wr, NULL);
}

/* Close an exposed region. ->unmapped() follows. */
void sdp_mr_unmap(struct sdp_link *link, struct sdp_mr *mr)
{
	struct ib_send_wr inv = sdp_mr_inv_wr(mr);

	sdp_link_post(link, &inv, mr);
}

/* Fill @mr from the peer's memory. ->unmapped() follows if that worked. */
void sdp_mr_read(struct sdp_link *link, struct sdp_mr *mr, u32 rkey, u64 va)
{
	struct ib_reg_wr reg = sdp_mr_reg_wr(link, mr);
	struct ib_send_wr inv = sdp_mr_inv_wr(mr);
	struct ib_sge sge = {
		.addr = mr->ib->iova,
		.length = mr->ib->length,
		.lkey = mr->ib->lkey,
	};
	struct ib_rdma_wr read = {
		.wr.opcode = IB_WR_RDMA_READ,
		.wr.sg_list = &sge,
		.wr.num_sge = 1,
		.wr.next = &inv,
		.remote_addr = va,
		.rkey = rkey,
	};

	reg.wr.next = &read.wr;
	/* The fence also keeps siw's completions in order. */
	inv.send_flags |= IB_SEND_FENCE;
	sdp_link_post(link, &reg.wr, mr);
}

void sdp_mr_invalidated(struct sdp_link *link, struct sdp_mr *mr)
{
	sdp_mr_dma_unmap(link, mr);
	list_move(&mr->node, &link->mrs_idle);
	link->ops->unmapped(link, mr->cookie);
}

/* The queue pair is gone. */
void sdp_mr_destroy_all(struct sdp_link *link)
{
	struct sdp_mr *mr, *next;

	list_for_each_entry_safe(mr, next, &link->mrs_mapped, node) {
		ib_dereg_mr(mr->ib);
		sdp_mr_dma_unmap(link, mr);
		kfree(mr);
	}
	list_for_each_entry_safe(mr, next, &link->mrs_idle, node) {
		ib_dereg_mr(mr->ib);
		kfree(mr);
	}
}
