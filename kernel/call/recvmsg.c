// SPDX-License-Identifier: GPL-2.0
/* recvmsg(): from the receive queue into the program's memory. */

#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "internal.h"

/* Become the only reader. The one before may be in a page fault or a Read. */
static int sdp_recv_own(struct sdp_conn *conn, struct sdp_call *call)
{
	int err;

	while (conn->rx.owner) {
		conn->contended = true;
		/* An owner with a SinkAvail out may block without limit. */
		if (conn->rx.sink_avail)
			err = sdp_call_wait(conn, call);
		else if (sdp_rx_reading(conn) || sdp_rx_offered(conn) ||
			 (sdp_conn_flows(conn) && !list_empty(&conn->ended)))
			err = sdp_call_wait_read(conn, call);
		else
			err = sdp_call_wait_killable(conn, call);
		if (err)
			return err;
	}
	conn->rx.owner = current;
	return 0;
}

static int sdp_recv_fault_in(struct sdp_conn *conn, struct sdp_call *call,
			     size_t len)
{
	size_t missing;

	if (!user_backed_iter(call->iter) || fatal_signal_pending(current))
		return -EFAULT;
	sdp_conn_progress(conn);
	mutex_unlock(&conn->lock);
	missing = fault_in_iov_iter_writeable(call->iter, len);
	sdp_conn_lock(conn);
	return missing == len ? -EFAULT : 0;
}

static void sdp_recv_advance(struct sdp_conn *conn, struct sdp_call *call,
			     u32 len)
{
	if (call->flags & MSG_PEEK)
		call->peeked += len;
	else
		sdp_rx_consume(conn, len);
}

/* Bytes from the call's next one to the urgent one. */
static u64 sdp_recv_to_mark(const struct sdp_conn *conn,
			    const struct sdp_call *call)
{
	if (!conn->rx.urgent)
		return U64_MAX;
	return conn->rx.urgent_at - conn->rx.head - call->peeked;
}

/* The range lies within @buf. A page that is not present ends it early. */
static size_t sdp_recv_out(const struct sdp_buf *buf, u32 offset, size_t len,
			   struct iov_iter *iter)
{
	pagefault_disable();
	len = _copy_to_iter(sdp_buf_data(buf) + buf->start + offset, len, iter);
	pagefault_enable();
	return len;
}

/* Take bytes from the buffer that has the call's next one. */
static int sdp_recv_copy(struct sdp_conn *conn, struct sdp_call *call)
{
	u64 to_mark = sdp_recv_to_mark(conn, call);
	size_t offset = call->peeked, len, copied;
	struct sdp_buf *buf;

	if (!to_mark && !sock_flag(call->sk, SOCK_URGINLINE)) {
		sdp_recv_advance(conn, call, 1);
		return 0;
	}

	buf = sdp_buf_first(&conn->rx.queue);
	for (; offset >= sdp_buf_len(buf); buf = list_next_entry(buf, node))
		offset -= sdp_buf_len(buf);
	len = min(sdp_buf_len(buf) - offset, iov_iter_count(call->iter));
	if (to_mark)
		len = min_t(u64, len, to_mark);

	if (call->flags & MSG_TRUNC) {
		iov_iter_advance(call->iter, len);
		copied = len;
	} else {
		copied = sdp_recv_out(buf, offset, len, call->iter);
		if (!copied)
			return sdp_recv_fault_in(conn, call, len);
	}
	call->done += copied;
	sdp_recv_advance(conn, call, copied);
	return 0;
}

/*
 * Nothing is there to read, and the fence is up. Errors and the end of the
 * stream lower it, and are then TCP's to report.
 * Return: 1 after a wait, 0 to end the call quietly, or an error.
 */
static int sdp_recv_wait(struct sdp_conn *conn, struct sdp_call *call)
{
	int err;

	/* What TCP has after a bad record is not the stream, nor its end. */
	if (conn->anchor.rx.broken)
		return call->done ? 0 : sock_error(call->sk) ?: -ECONNRESET;
	if (conn->shutdown & RCV_SHUTDOWN)
		return 0;

	if (conn->rx.zcopy_len && sdp_zcopy_should_advertise(conn, call))
		return sdp_zcopy_recv_write(conn, call) ?: 1;

	sdp_conn_disown(conn, &conn->rx.owner);
	sdp_conn_progress(conn);
	if (!call->timeo && !call->done && sdp_rx_is_owed(conn))
		err = sdp_call_wait_owed(conn, call) ? 0 : -EAGAIN;
	else
		err = sdp_call_wait(conn, call);
	return err ?: sdp_recv_own(conn, call) ?: 1;
}

static int sdp_recv_all(struct sdp_conn *conn, struct sdp_call *call)
{
	int ret;

	do {
		bool queued = conn->rx.bytes > call->peeked;

		/* A read never runs across the urgent mark. */
		if (call->done && !sdp_recv_to_mark(conn, call))
			return 0;
		if (!iov_iter_count(call->iter) &&
		    (call->done || queued || sdp_rx_offered(conn)))
			return 0;

		if (queued)
			ret = sdp_recv_copy(conn, call) ?: 1;
		else if (sdp_rx_reading(conn))
			ret = sdp_call_wait_read(conn, call) ?: 1;
		else if (sdp_rx_offered(conn))
			ret = sdp_zcopy_recv(conn, call) ?: 1;
		else if (unlikely(conn->orphan))
			ret = -EPIPE;	/* another thread has disconnected */
		else if (!sdp_receiver_guards(&conn->anchor.rx))
			ret = -SDP_EANCHOR;
		else if (call->done >= call->target)
			ret = 0;
		else
			ret = sdp_recv_wait(conn, call);
	} while (ret > 0);
	return ret;
}

/**
 * sdp_call_recv_fast() - the fast path for a small read without flags
 * @conn: the connection
 * @iter: where the bytes go
 *
 * It applies if some of the first buffer is left, so that nothing else changes.
 *
 * Context: Process context. Takes sdp_conn.lock.
 * Return: the length of @iter, or 0 if sdp_call_recv() has to do it.
 */
size_t sdp_call_recv_fast(struct sdp_conn *conn, struct iov_iter *iter)
{
	size_t len = iov_iter_count(iter), copied = 0;
	struct sdp_rx *rx = &conn->rx;
	struct sdp_buf *buf;

	mutex_lock(&conn->lock);
	buf = sdp_buf_first(&rx->queue);
	if (buf && len < sdp_buf_len(buf) && !rx->owner && !rx->urgent &&
	    rx->bytes - len >= READ_ONCE(conn->sk->sk_rcvlowat)) {
		copied = sdp_recv_out(buf, 0, len, iter);
		if (unlikely(copied < len)) {
			iov_iter_revert(iter, copied);
			copied = 0;
		}
		buf->start += copied;
		rx->head += copied;
		rx->bytes -= copied;
		WRITE_ONCE(conn->view.inq, sdp_rx_inq(conn));
	}
	mutex_unlock(&conn->lock);
	return copied;
}

/**
 * sdp_call_recv() - fill a call's buffer from the stream
 * @conn: the connection
 * @call: the call; @call->done counts the bytes, even after an error
 *
 * Context: Process context. Takes sdp_conn.lock.
 * Return: 0, or why it stopped early. -SDP_EANCHOR leaves the rest to TCP.
 */
int sdp_call_recv(struct sdp_conn *conn, struct sdp_call *call)
{
	size_t before = call->done;
	int err;

	call->peeked = max(sk_peek_offset(call->sk, call->flags), 0);
	if (!user_backed_iter(call->iter))
		call->threshold = 0;

	sdp_conn_lock(conn);
	conn->rx.readers++;
	conn->rx.reader = current;
	conn->rx.impatient = !call->timeo;
	conn->rx.copies = !call->threshold;
	err = sdp_recv_own(conn, call) ?: sdp_recv_all(conn, call);
	conn->rx.readers--;
	if (conn->rx.owner == current)
		sdp_conn_disown(conn, &conn->rx.owner);

	if (call->flags & MSG_PEEK) {
		sk_peek_offset_fwd(call->sk, call->done - before);
	} else if (call->done > before) {
		sk_peek_offset_bwd(call->sk, call->done - before);
		sdp_zcopy_read_ahead(conn, call);
		sdp_zcopy_rx_reset_timer(conn);
	}
	sdp_conn_progress(conn);
	mutex_unlock(&conn->lock);
	return err;
}

/**
 * sdp_call_inq() - count the bytes that one recv() is sure to get
 * @conn: the connection
 *
 * An offer can be withdrawn, so it does not count. But programs take 0 from a
 * readable socket for its end, so some of it is fetched if need be.
 *
 * Context: Process context. Takes sdp_conn.lock.
 * Return: how many there are, without those in TCP.
 */
u32 sdp_call_inq(struct sdp_conn *conn)
{
	struct sdp_call call = { .sk = conn->sk };
	struct sdp_rx *rx = &conn->rx;
	u32 inq;

	sdp_conn_lock(conn);
	if (!rx->bytes && !rx->owner && !sdp_rx_reading(conn) &&
	    (sdp_rx_offered(conn) || sdp_rx_is_owed(conn))) {
		sdp_zcopy_fetch(conn);
		sdp_conn_progress(conn);
		/* If the offer was declined, the peer's kernel sends Data. */
		while (!rx->bytes && !rx->readers && sdp_conn_flows(conn) &&
		       rx->owed && !sdp_rx_reading(conn))
			if (!sdp_call_wait_owed(conn, &call))
				break;
	}
	while (!rx->bytes && !rx->owner && sdp_rx_reading(conn))
		if (sdp_call_wait_read(conn, &call))
			break;

	inq = rx->bytes;
	if (!sock_flag(conn->sk, SOCK_URGINLINE))
		inq = min_t(u64, inq, sdp_recv_to_mark(conn, &call));
	sdp_conn_progress(conn);
	mutex_unlock(&conn->lock);
	return inq;
}

/* Return: the urgent byte; -ENODATA if none can come any more; or an error. */
static int sdp_recv_take_urgent(struct sdp_conn *conn, int flags)
{
	struct sdp_rx *rx = &conn->rx;

	if (rx->urgent == SDP_URGENT_VALID) {
		if (READ_ONCE(conn->sk->sk_state) == TCP_CLOSE &&
		    !sock_flag(conn->sk, SOCK_DONE))
			return -ENOTCONN;
		if (!(flags & MSG_PEEK))
			rx->urgent = SDP_URGENT_READ;
		return rx->urgent_byte;
	}
	if (!sdp_conn_live(conn) || !conn->engine.peer_urgent)
		return -EINVAL;
	return conn->shutdown & RCV_SHUTDOWN ? -ENODATA : -EAGAIN;
}

/**
 * sdp_call_recv_urgent() - receive with MSG_OOB, which never waits
 * @conn: the connection
 * @msg: where the byte goes
 * @flags: the call's
 *
 * Context: Process context. Takes sdp_conn.lock.
 * Return: the bytes received, or an error, as TCP's.
 */
int sdp_call_recv_urgent(struct sdp_conn *conn, struct msghdr *msg, int flags)
{
	u8 byte;
	int ret;

	if (sock_flag(conn->sk, SOCK_URGINLINE))
		return -EINVAL;

	sdp_conn_lock(conn);
	ret = sdp_recv_take_urgent(conn, flags);
	sdp_conn_unlock(conn);
	if (ret < 0)
		return ret == -ENODATA ? 0 : ret;

	byte = ret;
	msg->msg_flags |= MSG_OOB;
	if (!msg_data_left(msg)) {
		msg->msg_flags |= MSG_TRUNC;
		return 0;
	}
	if (flags & MSG_TRUNC)
		return 1;
	return memcpy_to_msg(msg, &byte, 1) ?: 1;
}
