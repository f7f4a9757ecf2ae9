// SPDX-License-Identifier: GPL-2.0
/*
 * Pieces: ranges of memory that the device uses for ZCopy.
 *
 * A call that awaits its pieces keeps them on a list, and unpins each once it
 * is done. Any other piece belongs to the connection, which frees it when the
 * device lets go. So do those of a call that is killed.
 */

#include <linux/highmem.h>
#include <linux/mm.h>

#include "internal.h"

/**
 * sdp_zcopy_miss() - count a time that ZCopy was not used
 * @conn: the connection
 * @why: one of the SDP_STAT_MISS counters
 *
 * Context: Any.
 */
void sdp_zcopy_miss(struct sdp_conn *conn, enum sdp_stat why)
{
	trace_sdp_zcopy_miss(conn->number, sdp_stat_names[why], 0);
	sdp_stat_inc(conn->sn, why);
}

static void sdp_piece_init(struct sdp_piece *piece, enum sdp_piece_kind kind,
			   const struct sdp_span *span)
{
	*piece = (struct sdp_piece) { .span = *span, .kind = kind };
	piece->span.pages = piece->pages;
	INIT_LIST_HEAD(&piece->call_node);
	INIT_LIST_HEAD(&piece->bounces);
}

/**
 * sdp_piece_alloc() - make a piece, for the caller to put pages in
 * @conn: the connection
 * @kind: what they will be
 * @offset: of the first byte in its page
 * @len: the bytes wanted; the span gets no more than one region holds
 *
 * Context: Process context; needs no lock.
 * Return: the piece, or NULL.
 */
struct sdp_piece *sdp_piece_alloc(const struct sdp_conn *conn,
				  enum sdp_piece_kind kind, u32 offset,
				  size_t len)
{
	u32 most = max(READ_ONCE(conn->path.mr_pages), 1U);
	size_t fits = most * PAGE_SIZE - offset;
	struct sdp_span span = {
		.offset = offset,
		.len = min3(len, fits, (size_t)SDP_MR_BYTES_MAX),
	};
	struct sdp_piece *piece;

	piece = kmalloc(struct_size(piece, pages, sdp_span_pages(&span)),
			SDP_GFP);
	if (piece)
		sdp_piece_init(piece, kind, &span);
	return piece;
}

/* Make up to @len bytes of buffers. Return: how many they have. */
static u32 sdp_bounces_get(struct sdp_conn *conn, struct list_head *bufs,
			   u32 len)
{
	struct sdp_buf *buf;
	u32 done = 0;

	/* Their size aligns them for DMA. Only whole pages can be joined. */
	do {
		buf = sdp_link_get_buf(conn->link, SDP_BUF_SIZE, DMA_NONE);
		if (!buf)
			break;
		buf->end = min(len - done, buf->size);
		list_add_tail(&buf->node, bufs);
		done += buf->end;
	} while (done < len && PAGE_ALIGNED(SDP_BUF_SIZE));
	return done;
}

/**
 * sdp_piece_bounce() - make a piece over private buffers
 * @conn: a connection that is live
 * @len: the bytes wanted; it may get fewer
 *
 * Context: sdp_conn.lock. May sleep.
 * Return: the piece, or NULL.
 */
struct sdp_piece *sdp_piece_bounce(struct sdp_conn *conn, u32 len)
{
	struct sdp_piece *piece = NULL;
	unsigned int pages = 0;
	struct sdp_buf *buf;
	LIST_HEAD(bufs);
	u32 at;

	len = min_t(u32, len, conn->path.mr_pages * PAGE_SIZE);
	len = sdp_bounces_get(conn, &bufs, len);
	buf = sdp_buf_first(&bufs);
	if (buf)
		piece = sdp_piece_alloc(conn, SDP_PIECE_BOUNCE,
					offset_in_page(buf->data), len);
	if (!piece) {
		sdp_buf_free_list(&bufs);
		return NULL;
	}
	list_for_each_entry(buf, &bufs, node)
		for (at = 0; at < buf->end; at += PAGE_SIZE)
			piece->pages[pages++] = virt_to_page(buf->data + at);
	list_splice(&bufs, &piece->bounces);
	piece->span.padded = true;
	return piece;
}

/**
 * sdp_piece_map() - give a piece a region, unless it has one
 * @conn: a connection that is live
 * @piece: the piece
 *
 * Context: sdp_conn.lock. May sleep.
 * Return: false, and a miss is counted, if it cannot have one.
 */
bool sdp_piece_map(struct sdp_conn *conn, struct sdp_piece *piece)
{
	/* It may have been sized for another link. */
	if (!piece->mr && sdp_span_pages(&piece->span) <= conn->path.mr_pages)
		piece->mr = sdp_mr_map(conn->link, &piece->span, piece->dest);
	if (!piece->mr)
		sdp_zcopy_miss(conn, SDP_STAT_MISS_PIN);
	return piece->mr;
}

static bool sdp_piece_has_snapshot(const struct sdp_piece *piece)
{
	return piece->span.pages != piece->pages;
}

static void sdp_pages_release_own(struct page **pages, unsigned int count)
{
	release_pages(pages, count);
	sdp_memory_add(-(long)(count * PAGE_SIZE));
}

static struct page *sdp_page_copy(struct page *from, gfp_t gfp)
{
	struct page *page = alloc_page(gfp);

	if (page) {
		sdp_memory_add(PAGE_SIZE);
		memcpy_page(page, 0, from, 0, PAGE_SIZE);
	}
	return page;
}

/* Point the span of a piece that is not mapped at a copy of its pages. */
static bool sdp_piece_snapshot(struct sdp_piece *piece)
{
	/* BCopy needs less memory, so this is not worth an OOM kill. */
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN;
	unsigned int i, count = sdp_span_pages(&piece->span);
	struct page **copy = kmalloc_array(count, sizeof(*copy), gfp);

	sdp_dma_assert_cpu(&piece->span.dma_state);
	if (!copy)
		return false;
	for (i = 0; i < count; i++) {
		copy[i] = sdp_page_copy(piece->pages[i], gfp);
		if (!copy[i]) {
			sdp_pages_release_own(copy, i);
			kfree(copy);
			return false;
		}
	}
	piece->span.pages = copy;
	return true;
}

/*
 * As sdp_piece_map(), for the peer to read a piece that is not busy. A device
 * with SDP_QUIRK_KEEPS_PAGES gets a copy, or the peer could take the pages'
 * next content for the stream.
 */
bool sdp_piece_map_for_read(struct sdp_conn *conn, struct sdp_piece *piece)
{
	if (!(conn->path.quirks & SDP_QUIRK_KEEPS_PAGES) ||
	    piece->kind == SDP_PIECE_COPY || sdp_piece_has_snapshot(piece))
		return sdp_piece_map(conn, piece);

	/* Only Writes have used it, so its key is local and it goes at once. */
	if (piece->mr && sdp_mr_release(conn->link, piece->mr))
		piece->mr = NULL;
	if (!piece->mr && !sdp_memory_pressure() && sdp_piece_snapshot(piece))
		return sdp_piece_map(conn, piece);
	sdp_zcopy_miss(conn, SDP_STAT_MISS_PIN);
	return false;
}

/*
 * Return: a piece for the connection to send, with a copy of part of @piece.
 * Without it the stream would break, and a call pins only a few MiB.
 */
struct sdp_piece *sdp_piece_clone(const struct sdp_piece *piece, u32 start,
				  u32 len)
{
	const gfp_t gfp = SDP_GFP | __GFP_NOFAIL;
	u32 at = piece->span.offset + start;
	struct sdp_span span = { .offset = offset_in_page(at), .len = len };
	unsigned int i, count = sdp_span_pages(&span);
	struct sdp_piece *copy;

	sdp_dma_assert_cpu(&piece->span.dma_state);
	copy = kmalloc(struct_size(copy, pages, count), gfp);
	sdp_piece_init(copy, SDP_PIECE_COPY, &span);
	copy->async = true;
	copy->after = piece->after;
	for (i = 0; i < count; i++)
		copy->pages[i] = sdp_page_copy(piece->pages[PFN_DOWN(at) + i],
					       gfp);
	return copy;
}

/**
 * sdp_piece_free() - release a piece and its pages
 * @piece: a piece that is on no list, and that the device has let go of
 *
 * Context: Process context; needs no lock. If the device may have written it,
 * it may sleep on a page lock.
 */
void sdp_piece_free(struct sdp_piece *piece)
{
	unsigned int pages = sdp_span_pages(&piece->span);

	sdp_dma_assert_cpu(&piece->span.dma_state);
	if (sdp_piece_has_snapshot(piece)) {
		sdp_pages_release_own(piece->span.pages, pages);
		kfree(piece->span.pages);
	}
	if (piece->kind == SDP_PIECE_PINNED) {
		unpin_user_pages_dirty_lock(piece->pages, pages,
					    piece->dest && piece->done);
		sdp_piece_unaccount(piece);
	} else if (piece->kind == SDP_PIECE_PAGES) {
		release_pages(piece->pages, pages);
	} else if (piece->kind == SDP_PIECE_COPY) {
		sdp_pages_release_own(piece->pages, pages);
	} else {
		sdp_buf_free_list(&piece->bounces);
	}
	net_zcopy_put(piece->uarg);
	kfree(piece);
}

static void sdp_piece_finish(struct sdp_conn *conn, struct sdp_piece *piece)
{
	struct sdp_buf *buf;

	lockdep_assert_held(&conn->lock);
	list_del(&piece->node);
	while ((buf = sdp_buf_first(&piece->bounces))) {
		list_del(&buf->node);
		sdp_conn_put_buf(conn, buf);
	}
	if (piece->async) {
		conn->tx.mem -= piece->span.len;
		conn->tx.piece_bytes -= sdp_piece_left(piece);
	}
	piece->done = true;
	if (list_empty(&piece->call_node))
		sdp_piece_free(piece);
}

/*
 * No more of @piece will move. It is done as soon as the peer is known to have
 * what has moved, and the device lets go.
 */
void sdp_piece_end(struct sdp_conn *conn, struct sdp_piece *piece)
{
	if (piece->unacked)
		list_move_tail(&piece->node, &conn->tx.written);
	else if (piece->mr)
		list_move_tail(&piece->node, &conn->ended);
	else
		sdp_piece_finish(conn, piece);
}

/* The next @len bytes of a piece that is being sent have moved. */
void sdp_piece_advance(struct sdp_conn *conn, struct sdp_piece *piece, u32 len)
{
	piece->moved += len;
	if (piece->async)
		conn->tx.piece_bytes -= len;
	if (!sdp_piece_left(piece))
		sdp_piece_end(conn, piece);
}

void sdp_piece_release_ended(struct sdp_conn *conn)
{
	struct sdp_piece *piece, *next;

	list_for_each_entry_safe(piece, next, &conn->ended, node)
		if (sdp_mr_release(conn->link, piece->mr))
			sdp_piece_finish(conn, piece);
}

/*
 * Bytes that a receive does not report may have landed in its buffer. Programs
 * do rely on zeros behind what they get, as the end of a string.
 */
static void sdp_piece_wipe(const struct sdp_piece *piece)
{
	u32 at = piece->span.offset, end = at + piece->span.len, len;

	if (piece->kind != SDP_PIECE_PINNED)
		return;
	for (; at < end; at += len) {
		len = min_t(u32, end - at, PAGE_SIZE - offset_in_page(at));
		memzero_page(piece->pages[PFN_DOWN(at)], offset_in_page(at),
			     len);
	}
}

static void sdp_pieces_forget_regions(struct list_head *pieces)
{
	struct sdp_piece *piece;

	list_for_each_entry(piece, pieces, node)
		piece->mr = NULL;
}

/* The link is gone, and its regions with it. Only the sender's pieces go on. */
void sdp_piece_forget_link(struct sdp_conn *conn)
{
	struct sdp_piece *piece, *next;

	if (conn->rx.sink_avail)
		list_add_tail(&conn->rx.sink_avail->node, &conn->rx.reading);
	conn->rx.sink_avail = NULL;
	list_for_each_entry(piece, &conn->rx.reading, node)
		sdp_piece_wipe(piece);
	list_splice_tail_init(&conn->rx.reading, &conn->ended);
	list_for_each_entry_safe(piece, next, &conn->ended, node)
		sdp_piece_finish(conn, piece);
	sdp_pieces_forget_regions(&conn->tx.written);
	sdp_pieces_forget_regions(&conn->tx.advertised);
	sdp_pieces_forget_regions(&conn->tx.waiting);
}
