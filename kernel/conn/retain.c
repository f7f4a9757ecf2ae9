// SPDX-License-Identifier: GPL-2.0
/*
 * What a sender retains until the peer has acknowledged it, and putting that
 * back into the send queue when the link is lost. A completion would not do: it
 * shows only that an adapter, or on iWARP the local TCP, has the bytes.
 *
 * In stream order, the bytes in doubt are those of tx.retained, of tx.written,
 * and of the first waiting piece or else the advertised ones.
 */

#include "internal.h"

/* @buf has been posted as the Data message @mseq. */
void sdp_tx_retain(struct sdp_conn *conn, struct sdp_buf *buf, u32 mseq)
{
	buf->mseq = mseq;
	buf->retained = true;
	list_add_tail(&buf->node, &conn->tx.retained);
	conn->tx.retained_mem += sdp_buf_truesize(buf);
}

static void sdp_tx_unretain(struct sdp_tx *tx, struct sdp_buf *buf)
{
	list_del(&buf->node);
	buf->retained = false;
	tx->retained_mem -= sdp_buf_truesize(buf);
	tx->in_flight -= sdp_buf_len(buf);
}

static void sdp_tx_settle_first(struct list_head *pieces)
{
	struct sdp_piece *piece = sdp_first_piece(pieces);

	if (piece)
		piece->unacked = 0;
}

/* Let go of what the peer's last message has acknowledged. */
void sdp_tx_acknowledged(struct sdp_conn *conn)
{
	struct sdp_engine *engine = &conn->engine;
	struct sdp_tx *tx = &conn->tx;
	struct sdp_piece *piece;
	struct sdp_buf *buf;

	while ((buf = sdp_buf_first(&tx->retained))) {
		if (sdp_credit_tx_unacked(engine->credit, buf->mseq))
			return;
		sdp_tx_unretain(tx, buf);
		sdp_tx_arrived(conn, sdp_buf_len(buf));
		tx->mem -= sdp_buf_truesize(buf);
		if (!buf->posted)
			sdp_conn_put_buf(conn, buf);
	}

	if (!tx->in_flight || sdp_engine_unacked(engine) ||
	    engine->source.written)
		return;
	sdp_tx_arrived(conn, tx->in_flight);
	tx->in_flight = 0;
	while ((piece = sdp_first_piece(&tx->written))) {
		piece->unacked = 0;
		sdp_piece_end(conn, piece);
	}
	sdp_tx_settle_first(&tx->waiting);
	sdp_tx_settle_first(&tx->advertised);
}

/*
 * Put the part of @piece that is in doubt, up to @end, at the front of the
 * waiting pieces. A call must be free to return, but the peer may have those
 * bytes. So they are copied, and count as sent.
 * Return: how many there are.
 */
static u32 sdp_tx_recall_piece(struct sdp_conn *conn, struct sdp_piece *piece,
			       u32 end)
{
	u32 start = piece->moved - piece->unacked;
	struct sdp_tx *tx = &conn->tx;
	struct sdp_piece *copy;

	tx->in_flight -= piece->unacked;
	piece->unacked = 0;
	if (piece->async) {
		tx->piece_bytes += piece->moved - start;
		piece->moved = start;
		list_move(&piece->node, &tx->waiting);
		return end - start;
	}

	if (conn->state != SDP_CONN_CLOSED) {
		copy = sdp_piece_clone(piece, start, end - start);
		list_add(&copy->node, &tx->waiting);
		tx->mem += copy->span.len;
		tx->piece_bytes += copy->span.len;
		piece->moved = end;
	}
	sdp_piece_end(conn, piece);
	return end - start;
}

/*
 * The link has let go of all memory. Queue again what is in doubt.
 * Return: how many bytes that is.
 */
u64 sdp_tx_recall(struct sdp_conn *conn)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_piece *piece = sdp_first_piece(&tx->waiting), *before;
	struct sdp_buf *buf;
	u64 doubt = 0;

	if (piece && piece->unacked)
		doubt += sdp_tx_recall_piece(conn, piece, piece->moved);
	list_for_each_entry_safe_reverse(piece, before, &tx->advertised, node)
		doubt += sdp_tx_recall_piece(conn, piece, piece->span.len);
	list_for_each_entry_safe_reverse(piece, before, &tx->written, node)
		doubt += sdp_tx_recall_piece(conn, piece, piece->moved);

	while ((buf = sdp_buf_last(&tx->retained))) {
		sdp_tx_unretain(tx, buf);
		/* A piece may follow it. */
		buf->sealed = true;
		list_add(&buf->node, &tx->queue);
		tx->posted_bufs--;
		tx->unsent += sdp_buf_len(buf);
		doubt += sdp_buf_len(buf);
	}
	return doubt;
}

/* Return: how many of the first buffer's bytes were dropped, @most at most. */
static u32 sdp_tx_skip_buf(struct sdp_conn *conn, u64 most)
{
	struct sdp_tx *tx = &conn->tx;
	struct sdp_buf *buf = sdp_buf_first(&tx->queue);
	u32 len = min_t(u64, sdp_buf_len(buf), most);
	u8 *data = sdp_buf_data(buf) + buf->start;

	tx->unsent -= len;
	buf->end -= len;
	/* The rest has to lie right behind its header. */
	memmove(data, data + len, sdp_buf_len(buf));
	if (!sdp_buf_len(buf)) {
		list_del(&buf->node);
		tx->posted_bufs++;
		sdp_tx_free(conn, buf);
	}
	return len;
}

/* A Ready has shown that the first @len bytes of the queue did arrive. */
void sdp_tx_skip(struct sdp_conn *conn, u64 len)
{
	struct sdp_piece *piece;
	u32 step;

	/* An abort may have dropped some. */
	for (; len && sdp_tx_pending(conn); len -= step) {
		if (sdp_tx_piece_due(&conn->tx)) {
			piece = sdp_first_piece(&conn->tx.waiting);
			step = min_t(u64, sdp_piece_left(piece), len);
			sdp_piece_advance(conn, piece, step);
		} else {
			step = sdp_tx_skip_buf(conn, len);
		}
		conn->keepalive.served_at = jiffies;
	}
}
