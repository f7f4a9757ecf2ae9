// SPDX-License-Identifier: GPL-2.0
/*
 * A call's pinned pages. It keeps their pieces on a list, and unpins each once
 * the device has let go of it, without the lock.
 */

#include <linux/mm.h>

#include "internal.h"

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

	sdp_conn_progress(conn);
	mutex_unlock(&conn->lock);
	piece = sdp_piece_alloc(conn, SDP_PIECE_PINNED, offset_in_page(addr),
				len);
	if (piece) {
		piece->dest = dest;
		/* The uarg of MSG_ZEROCOPY has charged the whole call. */
		err = sdp_piece_pin_pages(piece, addr, !call->uarg);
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
