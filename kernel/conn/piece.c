// SPDX-License-Identifier: GPL-2.0
/*
 * Pieces: ranges of memory lent to the device for ZCopy.
 *
 * A call that awaits its pieces keeps them on a list, and unpins each once it
 * is done. Any other piece belongs to the connection, which frees it when the
 * device lets go. So do those of a call that is killed.
 */

#include <linux/highmem.h>
#include <linux/mm.h>

#include "internal.h"
#include "trace.h"

void sdp_zcopy_miss(struct sdp_conn *conn, enum sdp_stat why)
{
	trace_sdp_zcopy_miss(conn->link.number, sdp_stat_names[why], 0);
	sdp_stat_inc(conn->sn, why);
}

static unsigned int sdp_span_pages(const struct sdp_span *span)
{
	return DIV_ROUND_UP(span->offset + span->len, PAGE_SIZE);
}

/* Return: a piece for @len bytes, or for as many as one region holds. */
static struct sdp_piece *sdp_piece_alloc(const struct sdp_conn *conn,
					 enum sdp_piece_kind kind, u32 offset,
					 size_t len)
{
	size_t fits = conn->link.path.mr_pages * PAGE_SIZE - offset;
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

static void sdp_piece_unaccount(struct sdp_piece *piece)
{
	mm_unaccount_pinned_pages(&piece->account);
	sdp_quota_return(SDP_QUOTA_PINNED, sdp_span_pages(&piece->span));
}

static int sdp_piece_pin_pages(struct sdp_piece *piece, unsigned long addr,
			       bool account)
{
	/* Long term, since it is the peer that decides when the pin ends. */
	unsigned int flags = FOLL_LONGTERM | (piece->dest ? FOLL_WRITE : 0);
	int pages = sdp_span_pages(&piece->span), pinned = 0;

	if (!sdp_quota_take(SDP_QUOTA_PINNED, pages))
		return -ENOBUFS;
	if (account &&
	    mm_account_pinned_pages(&piece->account, piece->span.len)) {
		sdp_quota_return(SDP_QUOTA_PINNED, pages);
		return -ENOBUFS;
	}

	if (!sdp_should_fail(SDP_FAIL_PIN))
		pinned = pin_user_pages_fast(addr & PAGE_MASK, pages, flags,
					     piece->pages);
	if (pinned == pages)
		return 0;

	if (pinned > 0)
		unpin_user_pages(piece->pages, pinned);
	sdp_piece_unaccount(piece);
	return -EFAULT;
}

/*
 * Pin up to @len of the call's next contiguous bytes, without stepping over
 * them. The lock is dropped meanwhile. Return: the piece, or NULL.
 */
struct sdp_piece *sdp_piece_pin(struct sdp_conn *conn, struct sdp_call *call,
				size_t len, bool dest)
{
	unsigned long addr = (unsigned long)iter_iov_addr(call->iter);
	struct sdp_piece *piece;
	int err = -ENOMEM;

	sdp_conn_flush(conn);
	mutex_unlock(&conn->lock);
	piece = sdp_piece_alloc(conn, SDP_PIECE_PINNED, offset_in_page(addr),
				len);
	if (piece) {
		piece->dest = dest;
		/* A MSG_ZEROCOPY notice has charged the whole call. */
		err = sdp_piece_pin_pages(piece, addr, !call->notice);
	}
	sdp_conn_lock(conn);
	if (!err)
		return piece;

	kfree(piece);
	/* With pieces in flight, the caller tries again when they are done. */
	if (list_empty(&call->pieces))
		sdp_zcopy_miss(conn, err == -ENOBUFS ? SDP_STAT_MISS_MEMLOCK :
						       SDP_STAT_MISS_PIN);
	return NULL;
}

/* Return: how many of @len bytes could be copied into new pages. */
static u32 sdp_piece_copy_in(struct sdp_piece *piece, struct iov_iter *iter,
			     u32 len)
{
	u32 done = 0;

	while (done < len && !offset_in_page(done)) {
		struct page *page;
		size_t copied;

		page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!page)
			break;
		copied = copy_page_from_iter(page, 0, len - done < PAGE_SIZE ?
					     len - done : PAGE_SIZE, iter);
		if (!copied) {
			put_page(page);
			break;
		}
		piece->pages[done / PAGE_SIZE] = page;
		sdp_memory_add(PAGE_SIZE);
		done += copied;
	}
	return done;
}

/* As sdp_piece_pin(), but the piece is a copy. */
struct sdp_piece *sdp_piece_stage(struct sdp_conn *conn, struct sdp_call *call,
				  size_t len)
{
	struct sdp_piece *piece;

	piece = sdp_piece_alloc(conn, SDP_PIECE_COPY, 0, len);
	if (!piece)
		return NULL;

	sdp_conn_flush(conn);
	mutex_unlock(&conn->lock);
	piece->span.len = sdp_piece_copy_in(piece, call->iter, piece->span.len);
	iov_iter_revert(call->iter, piece->span.len);
	sdp_conn_lock(conn);
	if (piece->span.len)
		return piece;
	kfree(piece);
	return NULL;
}

/* Return: a piece to append about @room bytes to, or NULL. */
struct sdp_piece *sdp_piece_empty(struct sdp_conn *conn, size_t room)
{
	struct sdp_piece *piece;

	piece = sdp_piece_alloc(conn, SDP_PIECE_PAGES, 0, PAGE_ALIGN(room));
	if (piece) {
		piece->room = piece->span.len;
		piece->span.len = 0;
	}
	return piece;
}

/*
 * Take references to the next pages of @iter for as long as they leave no gap.
 * Return: the bytes taken. If some were refused, the piece has no more room.
 */
u32 sdp_piece_append(struct sdp_piece *piece, struct iov_iter *iter)
{
	struct sdp_span *span = &piece->span;
	u32 before = span->len;

	while (piece->room && iov_iter_count(iter)) {
		struct page *page;
		size_t offset;
		ssize_t len;

		piece->room -= PAGE_SIZE;
		len = iov_iter_get_pages2(iter, &page, PAGE_SIZE, 1, &offset);
		if (len > 0 && span->len && offset) {
			put_page(page);
			iov_iter_revert(iter, len);
			len = 0;
		}
		if (len <= 0) {
			piece->room = 0;
			break;
		}

		piece->pages[span->len ? sdp_span_pages(span) : 0] = page;
		span->offset += offset;
		span->len += len;
		if (offset + len < PAGE_SIZE)
			piece->room = 0;
	}
	return span->len - before;
}

/* Return: a piece over a new private buffer, for up to @len bytes; or NULL. */
struct sdp_piece *sdp_piece_bounce(struct sdp_conn *conn, u32 len)
{
	/* The size of a receive buffer keeps it aligned for DMA. */
	struct sdp_buf *buf = sdp_pool_get(conn, SDP_BUF_SIZE);
	struct sdp_piece *piece;
	unsigned int i;

	if (!buf)
		return NULL;
	piece = sdp_piece_alloc(conn, SDP_PIECE_BOUNCE,
				offset_in_page(buf->data), min(len, buf->size));
	if (!piece) {
		sdp_buf_free(buf);
		return NULL;
	}
	for (i = 0; i < sdp_span_pages(&piece->span); i++)
		piece->pages[i] = virt_to_page(buf->data + i * PAGE_SIZE);
	buf->end = piece->span.len;
	piece->span.padded = true;
	piece->bounce = buf;
	piece->dest = true;
	return piece;
}

/* Copy the next @len unmoved bytes of a piece that is not mapped. */
void sdp_piece_copy_out(const struct sdp_piece *piece, u8 *to, u32 len)
{
	u32 at = piece->span.offset + piece->moved;

	while (len) {
		u32 n = min_t(u32, len, PAGE_SIZE - offset_in_page(at));

		sdp_dma_assert_cpu(&piece->span.owner);
		memcpy_from_page(to, piece->pages[at / PAGE_SIZE],
				 offset_in_page(at), n);
		to += n;
		at += n;
		len -= n;
	}
}

/* Give @piece a region, unless it has one. */
bool sdp_piece_map(struct sdp_conn *conn, struct sdp_piece *piece)
{
	if (!piece->mr)
		piece->mr = sdp_mr_map(&conn->link, &piece->span, piece->dest);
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

	sdp_dma_assert_cpu(&piece->span.owner);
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
 * that may send the pages after we have given them back gets a copy, or the
 * peer would take their next content for the stream.
 */
bool sdp_piece_map_for_read(struct sdp_conn *conn, struct sdp_piece *piece)
{
	if (!conn->link.path.keeps_pages || piece->kind == SDP_PIECE_COPY ||
	    sdp_piece_has_snapshot(piece))
		return sdp_piece_map(conn, piece);

	/* Only Writes have used it, so its key is local and it goes at once. */
	if (piece->mr && sdp_mr_release(&conn->link, piece->mr))
		piece->mr = NULL;
	if (!piece->mr && !sdp_memory_is_tight() && sdp_piece_snapshot(piece))
		return sdp_piece_map(conn, piece);
	sdp_zcopy_miss(conn, SDP_STAT_MISS_PIN);
	return false;
}

/* The device must have let go of it. May sleep on a page lock. */
void sdp_piece_free(struct sdp_piece *piece)
{
	unsigned int pages = sdp_span_pages(&piece->span);

	sdp_dma_assert_cpu(&piece->span.owner);
	if (sdp_piece_has_snapshot(piece)) {
		sdp_pages_release_own(piece->span.pages, pages);
		kfree(piece->span.pages);
	}
	if (piece->kind == SDP_PIECE_PINNED) {
		unpin_user_pages_dirty_lock(piece->pages, pages, piece->dest);
		sdp_piece_unaccount(piece);
	} else if (piece->kind == SDP_PIECE_PAGES) {
		release_pages(piece->pages, pages);
	} else if (piece->kind == SDP_PIECE_COPY) {
		sdp_pages_release_own(piece->pages, pages);
	} else if (piece->bounce) {
		sdp_buf_free(piece->bounce);
	}
	net_zcopy_put(piece->notice);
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
		if (sdp_mr_release(&conn->link, piece->mr))
			sdp_piece_finish(conn, piece);
}

/* The link is gone, and its regions with it. */
void sdp_piece_finish_all(struct sdp_conn *conn)
{
	struct sdp_piece *piece, *next;

	if (conn->rx.lent)
		list_add_tail(&conn->rx.lent->node, &conn->ended);
	conn->rx.lent = NULL;
	list_splice_tail_init(&conn->rx.reading, &conn->ended);
	list_splice_tail_init(&conn->tx.advertised, &conn->ended);
	list_splice_tail_init(&conn->tx.waiting, &conn->ended);
	list_for_each_entry_safe(piece, next, &conn->ended, node)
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
	iov_iter_revert(call->iter, sdp_piece_left(piece));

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
