// SPDX-License-Identifier: GPL-2.0
/*
 * Pieces: ranges of memory lent to the device for ZCopy.
 *
 * A call keeps its pieces on a list, and unpins each once it is done. A call
 * that is killed leaves them to the connection instead, which frees them when
 * the device lets go.
 */

#include <linux/mm.h>

#include "internal.h"
#include "trace.h"

void sdp_zcopy_miss(struct sdp_conn *conn, enum sdp_stat why)
{
	trace_sdp_zcopy_miss(conn->link.number, sdp_stat_names[why], 0);
	sdp_stat_inc(conn->sn, why);
}

static unsigned int sdp_span_pages(u32 offset, u32 len)
{
	return DIV_ROUND_UP(offset + len, PAGE_SIZE);
}

static struct sdp_piece *sdp_piece_alloc(u32 offset, u32 len, bool dest)
{
	struct sdp_piece *piece;

	piece = kmalloc(struct_size(piece, pages, sdp_span_pages(offset, len)),
			GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!piece)
		return NULL;
	*piece = (struct sdp_piece) {
		.call_node = LIST_HEAD_INIT(piece->call_node),
		.span = { .pages = piece->pages, .offset = offset, .len = len },
		.dest = dest,
	};
	return piece;
}

static struct sdp_piece *sdp_piece_pin_user(unsigned long addr, u32 len,
					    bool dest)
{
	int pages = sdp_span_pages(offset_in_page(addr), len), pinned;
	struct sdp_piece *piece;

	piece = sdp_piece_alloc(offset_in_page(addr), len, dest);
	if (!piece)
		return ERR_PTR(-ENOMEM);
	if (mm_account_pinned_pages(&piece->account, len)) {
		kfree(piece);
		return ERR_PTR(-ENOBUFS);
	}

	/* Long term, since it is the peer that decides when the pin ends. */
	pinned = pin_user_pages_fast(addr & PAGE_MASK, pages,
				     FOLL_LONGTERM | (dest ? FOLL_WRITE : 0),
				     piece->pages);
	if (pinned == pages)
		return piece;

	if (pinned > 0)
		unpin_user_pages(piece->pages, pinned);
	mm_unaccount_pinned_pages(&piece->account);
	kfree(piece);
	return ERR_PTR(-EFAULT);
}

/*
 * Pin the call's next @len contiguous bytes, or as many as one region holds.
 * The lock is dropped meanwhile. Return: the piece, or NULL.
 */
struct sdp_piece *sdp_piece_pin(struct sdp_conn *conn, struct sdp_call *call,
				size_t len, bool dest)
{
	unsigned long addr = (unsigned long)iter_iov_addr(call->iter);
	size_t fits = conn->link.path.mr_pages * PAGE_SIZE - offset_in_page(addr);
	struct sdp_piece *piece;

	sdp_conn_flush(conn);
	mutex_unlock(&conn->lock);
	piece = sdp_piece_pin_user(addr, min3(len, fits, (size_t)SDP_MR_BYTES_MAX),
				   dest);
	sdp_conn_lock(conn);
	if (!IS_ERR(piece))
		return piece;

	/* With pieces in flight, the caller tries again when they are done. */
	if (list_empty(&call->pieces))
		sdp_zcopy_miss(conn, PTR_ERR(piece) == -ENOBUFS ?
				     SDP_STAT_MISS_MEMLOCK : SDP_STAT_MISS_PIN);
	return NULL;
}

/* Return: a piece over a new private buffer of @len bytes, or NULL. */
struct sdp_piece *sdp_piece_bounce(u32 len)
{
	/* The size of a receive buffer keeps it aligned for DMA. */
	struct sdp_buf *buf = sdp_buf_alloc(SDP_BUF_SIZE);
	struct sdp_piece *piece;
	unsigned int i;

	if (!buf)
		return NULL;
	piece = sdp_piece_alloc(offset_in_page(buf->data), len, true);
	if (!piece) {
		sdp_buf_free(buf);
		return NULL;
	}
	for (i = 0; i < sdp_span_pages(piece->span.offset, len); i++)
		piece->pages[i] = virt_to_page(buf->data + i * PAGE_SIZE);
	buf->end = len;
	piece->bounce = buf;
	return piece;
}

/* The device must have let go of it. May sleep on a page lock. */
void sdp_piece_free(struct sdp_piece *piece)
{
	if (piece->bounce) {
		sdp_buf_free(piece->bounce);
	} else {
		unpin_user_pages_dirty_lock(piece->pages,
					    sdp_span_pages(piece->span.offset,
							   piece->span.len),
					    piece->dest);
		mm_unaccount_pinned_pages(&piece->account);
	}
	kfree(piece);
}

/* The connection has no more use for @piece. */
void sdp_piece_finish(struct sdp_conn *conn, struct sdp_piece *piece)
{
	lockdep_assert_held(&conn->lock);
	list_del(&piece->node);
	piece->done = true;
	if (list_empty(&piece->call_node))
		sdp_piece_free(piece);
}

void sdp_piece_finish_all(struct sdp_conn *conn, struct list_head *list)
{
	struct sdp_piece *piece, *next;

	list_for_each_entry_safe(piece, next, list, node)
		sdp_piece_finish(conn, piece);
}

void sdp_piece_unmapped(struct sdp_link *link, void *cookie)
{
	struct sdp_conn *conn = sdp_link_conn(link);
	struct sdp_piece *piece = cookie;

	if (piece->dest)
		sdp_zcopy_read_done(conn, piece);
	else
		sdp_piece_finish(conn, piece);
}

/* The call steps over the piece now; sdp_call_reap() takes back any excess. */
void sdp_call_add(struct sdp_call *call, struct sdp_piece *piece)
{
	list_add_tail(&piece->call_node, &call->pieces);
	iov_iter_advance(call->iter, piece->span.len);
}

/*
 * Count and unpin the call's oldest piece, if it is done. After a piece that
 * fell short no later one has moved anything.
 * Return: true if there was one, in which case the lock was dropped.
 */
bool sdp_call_reap(struct sdp_conn *conn, struct sdp_call *call)
{
	struct sdp_piece *piece;

	piece = list_first_entry_or_null(&call->pieces, struct sdp_piece,
					 call_node);
	if (!piece || !piece->done)
		return false;

	list_del(&piece->call_node);
	call->done += piece->moved;
	call->fell_short |= piece->moved < piece->span.len;
	iov_iter_revert(call->iter, piece->span.len - piece->moved);

	mutex_unlock(&conn->lock);
	sdp_piece_free(piece);
	sdp_conn_lock(conn);
	return true;
}

/* The task is being killed, and will not look at its buffer again. */
void sdp_call_abandon(struct sdp_call *call)
{
	struct sdp_piece *piece, *next;

	list_for_each_entry_safe(piece, next, &call->pieces, call_node) {
		list_del_init(&piece->call_node);
		if (piece->done)
			sdp_piece_free(piece);
	}
}
