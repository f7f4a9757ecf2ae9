// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's spare buffers. A stream would otherwise allocate, charge and
 * on most kernels clear each buffer that it fills. Spares are used before
 * anything is allocated, so they never raise the peak, and they do not last.
 */

#include "internal.h"

#define SDP_SPARE_LIFE	HZ

/* Return: an empty buffer, or NULL. */
struct sdp_buf *sdp_pool_get(struct sdp_conn *conn, u32 size)
{
	struct sdp_buf *buf = sdp_buf_last(&conn->spare);

	lockdep_assert_held(&conn->lock);
	if (!buf || size != SDP_BUF_SIZE)
		return sdp_buf_alloc(size);

	list_del(&buf->node);
	*buf = (struct sdp_buf) { .data = sdp_buf_data(buf), .size = size };
	return buf;
}

void sdp_pool_put(struct sdp_conn *conn, struct sdp_buf *buf)
{
	lockdep_assert_held(&conn->lock);
	if (buf->size == SDP_BUF_SIZE && sdp_conn_live(conn) &&
	    !conn->view.tight)
		list_add_tail(&buf->node, &conn->spare);
	else
		sdp_buf_free(buf);
}

/* Call this once the spares have had their chance to be used at once. */
void sdp_pool_expire(struct sdp_conn *conn)
{
	if (!list_empty(&conn->spare))
		sdp_timer_start(conn, SDP_TIMER_POOL, SDP_SPARE_LIFE);
}

void sdp_pool_drain(struct sdp_conn *conn)
{
	sdp_buf_free_list(&conn->spare);
}
