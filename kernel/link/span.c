// SPDX-License-Identifier: GPL-2.0
/*
 * Mapping the pages of a region for DMA.
 *
 * Two kinds of device cannot be given part of a page. A bounce buffer moves it
 * to another offset, which leaves a gap in the region. Without coherent DMA, a
 * write to part of a cache line spoils the rest. So there a page of our own
 * stands in for a partial first or last one, and those bytes are copied.
 */

#include <linux/highmem.h>

#include "internal.h"

static bool sdp_span_needs_edges(const struct sdp_link *link,
				 const struct sdp_mr *mr)
{
	struct ib_device *device = link->dev->ib;
	const struct sdp_span *span = mr->span;

	if (ib_uses_virt_dma(device))
		return false;
	if (link->path.bounces)
		return true;
	if (mr->dir == DMA_TO_DEVICE || span->padded ||
	    IS_ALIGNED(span->offset | span->len, dma_get_cache_alignment()))
		return false;
	return dma_need_sync(device->dma_device, 0);
}

/* Have @edge stand in for @len bytes, from @at in the span's pages. */
static bool sdp_edge_fill(struct sdp_edge *edge, const struct sdp_span *span,
			  u32 at, u32 len)
{
	if (!len)
		return true;
	/* The host of a confidential VM sees the whole page. */
	if (!edge->copy)
		edge->copy = alloc_page(SDP_GFP | __GFP_ZERO);
	if (!edge->copy)
		return false;
	edge->page = span->pages[PFN_DOWN(at)];
	edge->offset = offset_in_page(at);
	edge->len = len;
	memcpy_from_page(page_address(edge->copy) + edge->offset, edge->page,
			 edge->offset, len);
	return true;
}

static void sdp_edge_copy_back(const struct sdp_edge *edge)
{
	if (edge->len)
		memcpy_to_page(edge->page, edge->offset,
			       page_address(edge->copy) + edge->offset,
			       edge->len);
}

static bool sdp_span_fill_edges(struct sdp_mr *mr)
{
	const struct sdp_span *span = mr->span;
	u32 head = min_t(u32, span->len, offset_in_page(-span->offset));
	u32 tail = offset_in_page(span->len - head);

	return sdp_edge_fill(&mr->head, span, span->offset, head) &&
	       sdp_edge_fill(&mr->tail, span, span->offset + span->len - tail,
			     tail);
}

/* Return: how many of @count pages at @pages can share a segment. */
static u32 sdp_pages_adjacent(struct page *const *pages, u32 count)
{
	unsigned long pfn = page_to_pfn(pages[0]);
	u32 n = 1;

	while (n < count && page_to_pfn(pages[n]) == pfn + n)
		n++;
	return n;
}

static void sdp_span_add_segment(struct sdp_mr *mr, struct page *page, u32 len,
				 u32 offset)
{
	struct scatterlist *sg = &mr->sg[mr->nents++];

	/* An earlier mapping may have left its flags. */
	memset(sg, 0, sizeof(*sg));
	sg_set_page(sg, page, len, offset);
}

/* The DMA API and the driver both work for each segment, so make few. */
static void sdp_span_fill_sg(struct sdp_mr *mr, u32 most)
{
	u32 left = mr->span->len - mr->head.len - mr->tail.len;
	struct page *const *pages = mr->span->pages;
	u32 offset = mr->span->offset;

	mr->nents = 0;
	if (mr->head.len) {
		sdp_span_add_segment(mr, mr->head.copy, PAGE_SIZE, 0);
		pages++;
		offset = 0;
	}
	while (left) {
		u32 count = min_t(u32, PFN_UP(offset + left), most);
		u32 n = sdp_pages_adjacent(pages, count);
		u32 len = min_t(u32, left, n * PAGE_SIZE - offset);

		sdp_span_add_segment(mr, *pages, len, offset);
		pages += n;
		left -= len;
		offset = 0;
	}
	if (mr->tail.len)
		sdp_span_add_segment(mr, mr->tail.copy, PAGE_SIZE, 0);
	sg_init_marker(mr->sg, mr->nents);
}

/*
 * Map @mr->span into @mr->sg, which may begin @mr->skip bytes before the span,
 * and end after it. Return: the number of DMA segments, or 0.
 */
int sdp_span_map(struct sdp_link *link, struct sdp_mr *mr)
{
	int mapped;

	mr->head.len = 0;
	mr->tail.len = 0;
	if (sdp_span_needs_edges(link, mr) && !sdp_span_fill_edges(mr))
		return 0;
	if (!sdp_bounce_charge_region(link, sdp_span_pages(mr->span)))
		return 0;
	sdp_span_fill_sg(mr, link->dev->segment_pages);
	mr->skip = mr->head.len ? mr->head.offset : 0;

	mapped = ib_dma_map_sg(link->dev->ib, mr->sg, mr->nents, mr->dir);
	if (mapped)
		sdp_dma_mapped(&mr->span->dma_state, mr->dir);
	else
		sdp_bounce_uncharge_region(link, sdp_span_pages(mr->span));
	return mapped;
}

void sdp_span_unmap(struct sdp_link *link, struct sdp_mr *mr)
{
	sdp_dma_unmapped(&mr->span->dma_state, mr->dir);
	ib_dma_unmap_sg(link->dev->ib, mr->sg, mr->nents, mr->dir);
	sdp_bounce_uncharge_region(link, sdp_span_pages(mr->span));
	if (mr->dir == DMA_FROM_DEVICE) {
		sdp_edge_copy_back(&mr->head);
		sdp_edge_copy_back(&mr->tail);
	}
}

void sdp_span_free_edges(struct sdp_mr *mr)
{
	if (mr->head.copy)
		__free_page(mr->head.copy);
	if (mr->tail.copy)
		__free_page(mr->tail.copy);
}
