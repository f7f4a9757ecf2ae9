// SPDX-License-Identifier: GPL-2.0
/* sendmsg(): from the program's memory into the send queue. */

#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <net/tcp.h>

#include "internal.h"

/* A blocking call outwaits a shortage of memory, as it does on TCP. */
static int sdp_send_wait_memory(struct sdp_conn *conn, struct sdp_call *call)
{
	long nap = min_t(long, call->timeo, SDP_ALLOC_RETRY), left = nap;

	conn->tx.starved_at = jiffies ?: 1;
	/* Only bytes that are under way can bring a wake-up. */
	if (!nap && !conn->tx.mem)
		return -ENOMEM;
	sdp_want_space(call->sk);
	if (!nap)
		return -EAGAIN;
	if (signal_pending(current))
		return sock_intr_errno(call->timeo);

	sdp_conn_disown(conn, &conn->tx.owner);
	sdp_conn_progress(conn);
	sdp_conn_wait(conn, &left);
	if (call->timeo != MAX_SCHEDULE_TIMEOUT)
		call->timeo -= nap - left;
	return sdp_send_own(conn, call);
}

static bool sdp_send_corked(const struct sdp_call *call)
{
	return (call->flags & (MSG_MORE | MSG_SENDPAGE_NOTLAST)) ||
	       (tcp_sk(call->sk)->nonagle & TCP_NAGLE_CORK);
}

/* Return: the room, @most at most, of a buffer that @len bytes leave in. */
static u32 sdp_send_fit(const struct sdp_conn *conn, u32 len, u32 most)
{
	if (conn->tx.queued_bufs < SDP_RING_MIN || conn->path.bounces ||
	    sdp_conn_sndbuf(conn) < SDP_DEPTH_MIN * SDP_BUF_SIZE)
		return len;
	/* These sizes are used again, and so allocated and mapped only once. */
	return SDP_BSDH_LEN + len > SDP_SHORT_MAX ? most :
	       min_t(u32, most, SDP_BUF_SMALL - SDP_BSDH_LEN);
}

static struct sdp_buf *sdp_send_alloc(struct sdp_conn *conn, size_t len)
{
	/* A corked buffer alone must not make the socket unwritable. */
	u32 size = min(conn->mss, max_t(u32, sdp_conn_sndbuf(conn) / 2,
					SDP_BUF_SMALL));
	struct sdp_buf *buf;

	/* If it leaves at once, nothing will be appended. */
	if (len < size && !conn->tx.corked && !sdp_tx_pending(conn) &&
	    sdp_conn_live(conn) && !sdp_link_busy(conn->link))
		size = sdp_send_fit(conn, len, size);
	buf = sdp_tx_alloc(conn, size);
	if (likely(buf) || conn->tx.mem)
		return buf;

	/* As on TCP, an empty queue may overdraw a full cgroup a little. */
	conn->tx.starved_at = jiffies ?: 1;
	size = min_t(u32, SDP_BSDH_LEN + size, SDP_BUF_SMALL);
	buf = __sdp_buf_alloc(size, SDP_GFP | __GFP_HIGH | __GFP_ZERO);
	return sdp_tx_reserve_header(buf);
}

static int sdp_send_fault_in(struct sdp_conn *conn, struct sdp_call *call,
			     size_t len)
{
	size_t missing;

	if (!user_backed_iter(call->iter) || fatal_signal_pending(current))
		return -EFAULT;
	mutex_unlock(&conn->lock);
	missing = fault_in_iov_iter_readable(call->iter, len);
	sdp_conn_lock(conn);
	return missing == len ? -EFAULT : 0;
}

/* The last bytes of the call are in @buf. */
static void sdp_send_mark(struct sdp_conn *conn, const struct sdp_call *call,
			  struct sdp_buf *buf)
{
	if (call->flags & (MSG_OOB | MSG_EOR))
		buf->sealed = true;
	buf->urgent = call->flags & MSG_OOB;
	if (buf->urgent && sdp_conn_settled(conn) &&
	    conn->anchor.tx.state == SDP_SENDER_LINK)
		sdp_engine_urgent(&conn->engine);
}

/* @len fits @buf. A page that is not present ends the copy early. */
static size_t sdp_send_fill(struct sdp_buf *buf, struct iov_iter *iter,
			    size_t len)
{
	pagefault_disable();
	len = _copy_from_iter(sdp_buf_data(buf) + buf->end, len, iter);
	pagefault_enable();
	buf->end += len;
	return len;
}

/* Copy up to @len bytes into one buffer. Return: how many, perhaps none. */
static ssize_t sdp_send_copy(struct sdp_conn *conn, struct sdp_call *call,
			     size_t len)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_buf *buf = sdp_buf_last(&tx->queue);
	bool fresh = !buf || !sdp_buf_room(buf);
	size_t copied;

	if (fresh) {
		if (!sdp_send_space(conn))
			return sdp_send_wait_space(conn, call);
		buf = sdp_send_alloc(conn, len);
		if (!buf)
			return sdp_send_wait_memory(conn, call);
	}

	len = min_t(size_t, len, sdp_buf_room(buf));
	copied = sdp_send_fill(buf, call->iter, len);
	if (!copied) {
		if (fresh)
			sdp_buf_free(buf);
		return sdp_send_fault_in(conn, call, len);
	}

	if (fresh) {
		list_add_tail(&buf->node, &tx->queue);
		tx->queued_bufs++;
		tx->mem += sdp_buf_truesize(buf);
	}
	if (unlikely(sdp_sender_needs_byte(&conn->anchor.tx)))
		sdp_sender_first_byte(&conn->anchor.tx,
				      sdp_buf_data(buf)[buf->start]);
	tx->unsent += copied;
	call->done += copied;
	if (call->uarg)
		uarg_to_msgzc(call->uarg)->zerocopy = 0;

	if (!iov_iter_count(call->iter)) {
		sdp_send_mark(conn, call, buf);
	} else if (!sdp_buf_room(buf)) {
		sdp_tx_transmit(conn);
		sdp_conn_process_cq(conn);
	}
	return copied;
}

static bool sdp_send_may_zcopy(const struct sdp_call *call)
{
	if (call->flags & MSG_OOB)
		return false;
	/* Spliced pages come a few at a time, and are judged by their sum. */
	return call->by_reference ||
	       (iov_iter_count(call->iter) >= call->threshold &&
		user_backed_iter(call->iter));
}

/* Going back to TCP wakes the socket. */
static int sdp_send_wait_detach(struct sdp_conn *conn, struct sdp_call *call)
{
	int err = 0;

	sdp_conn_leave_link(conn, SDP_REFUSAL_OPTION);
	sdp_conn_progress(conn);
	while (!err && conn->attachment != SDP_DETACHED &&
	       !sdp_send_error(conn)) {
		sdp_want_space(call->sk);
		err = sdp_call_wait(conn, call);
	}
	return err;
}

static int sdp_send_all(struct sdp_conn *conn, struct sdp_call *call)
{
	ssize_t to_copy = call->threshold ? 0 : iov_iter_count(call->iter), n;

	do {
		n = sdp_send_error(conn);
		if (n || !iov_iter_count(call->iter))
			return n;
		if (unlikely(!sdp_conn_live(conn)) && sdp_tx_resume(conn))
			return -SDP_EANCHOR;
		/* The mark of a Switch needs a byte that cannot change. */
		if (!to_copy && sdp_sender_needs_byte(&conn->anchor.tx))
			to_copy = 1;

		if (to_copy) {
			n = sdp_send_copy(conn, call, to_copy);
			to_copy -= n;
		} else {
			n = sdp_zcopy_send(conn, call);
			to_copy = n;
		}
	} while (n >= 0 && iov_iter_count(call->iter));
	return n < 0 ? n : 0;
}

/**
 * sdp_call_send_fast() - the fast path for a small write without flags
 * @conn: the connection
 * @iter: the bytes
 *
 * It applies if they join a buffer that is waiting anyway, and so change
 * nothing else.
 *
 * Context: Process context. Takes sdp_conn.lock.
 * Return: the length of @iter, or 0 if sdp_call_send() has to do it.
 */
size_t sdp_call_send_fast(struct sdp_conn *conn, struct iov_iter *iter)
{
	size_t len = iov_iter_count(iter), copied = 0;
	struct sdp_tx *tx = &conn->tx;
	struct sdp_buf *buf;

	mutex_lock(&conn->lock);
	buf = sdp_buf_last(&tx->queue);
	if (buf && len < sdp_buf_room(buf) && !tx->owner && !tx->corked &&
	    conn->anchor.tx.state == SDP_SENDER_LINK &&
	    conn->state == SDP_CONN_OPEN && !conn->shutdown) {
		copied = sdp_send_fill(buf, iter, len);
		if (unlikely(copied < len)) {
			buf->end -= copied;
			iov_iter_revert(iter, copied);
			copied = 0;
		}
		tx->unsent += copied;
		WRITE_ONCE(conn->view.unsent, conn->view.unsent + copied);
	}
	mutex_unlock(&conn->lock);
	return copied;
}

/**
 * sdp_call_send() - queue or send the bytes of a call
 * @conn: the connection
 * @call: the call; @call->done counts the bytes, even after an error
 *
 * Context: Process context. Takes sdp_conn.lock.
 * Return: 0, or why it stopped early. -EPIPE stands for any pending error, and
 * -SDP_EANCHOR leaves the rest to TCP.
 */
int sdp_call_send(struct sdp_conn *conn, struct sdp_call *call)
{
	int err;

	sk_clear_bit(SOCKWQ_ASYNC_NOSPACE, call->sk);
	if (!sdp_send_may_zcopy(call))
		call->threshold = 0;

	sdp_conn_lock(conn);
	err = unlikely(call->needs_tcp) ? sdp_send_wait_detach(conn, call) : 0;
	if (!err)
		err = sdp_send_own(conn, call);
	if (!err) {
		conn->tx.corked = sdp_send_corked(call);
		err = sdp_send_all(conn, call);
	}
	if (conn->tx.owner == current)
		sdp_conn_disown(conn, &conn->tx.owner);
	sdp_conn_progress(conn);
	mutex_unlock(&conn->lock);
	return err;
}
