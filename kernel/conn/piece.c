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
			GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!piece)
		return NULL;
	span.pages = piece->pages;
	*piece = (struct sdp_piece) {
		.call_node = LIST_HEAD_INIT(piece->call_node),
		.span = span,
		.kind = kind,
	};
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
		copy[i] = alloc_page(gfp);
		if (!copy[i]) {
			sdp_pages_release_own(copy, i);
			kfree(copy);
			return false;
		}
		sdp_memory_add(PAGE_SIZE);
		memcpy_page(copy[i], 0, piece->pages[i], 0, PAGE_SIZE);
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
	} else if (piece->bounce) {
		sdp_buf_free(piece->bounce);
	}
	net_zcopy_put(piece->uarg);
	kfree(piece);
}

static void sdp_piece_finish(struct sdp_conn *conn, struct sdp_piece *piece)
{
	lockdep_assert_held(&conn->lock);
	list_del(&piece->node);
	if (piece->async) {
		conn->tx.mem -= piece->span.len;
		conn->tx.piece_bytes -= sdp_piece_left(piece);
		conn->tx.in_flight -= piece->written;
	}
	piece->done = true;
	if (list_empty(&piece->call_node))
		sdp_piece_free(piece);
}

/* No more of @piece will move. It is done as soon as the device lets go. */
void sdp_piece_end(struct sdp_conn *conn, struct sdp_piece *piece)
{
	if (piece->mr)
		list_move_tail(&piece->node, &conn->ended);
	else
		sdp_piece_finish(conn, piece);
}

void sdp_piece_release_ended(struct sdp_conn *conn)
{
	struct sdp_piece *piece, *next;

	list_for_each_entry_safe(piece, next, &conn->ended, node)
		if (sdp_mr_release(conn->link, piece->mr))
			sdp_piece_finish(conn, piece);
}

/* The link is gone, and its regions with it. Only waiting pieces go on. */
void sdp_piece_finish_all(struct sdp_conn *conn)
{
	struct sdp_piece *piece, *next;

	if (conn->rx.sink_avail)
		list_add_tail(&conn->rx.sink_avail->node, &conn->ended);
	conn->rx.sink_avail = NULL;
	list_splice_tail_init(&conn->rx.reading, &conn->ended);
	list_splice_tail_init(&conn->tx.advertised, &conn->ended);
	list_for_each_entry_safe(piece, next, &conn->ended, node)
		sdp_piece_finish(conn, piece);
	list_for_each_entry(piece, &conn->tx.waiting, node) {
		piece->mr = NULL;
		piece->written = 0;
	}
}
