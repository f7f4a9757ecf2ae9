/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Shared among the files of the connection layer. The callbacks of the link and
 * the work functions take sdp_conn.lock, or say that they need none. All the
 * rest are called with it.
 */
#ifndef _SDP_CONN_INTERNAL_H
#define _SDP_CONN_INTERNAL_H

#include "stream.h"
#include "trace.h"

/* How long the peer's kernel may leave anything unanswered. */
#define SDP_PEER_TIMEOUT	(5 * HZ)

/* For the bytes that go ahead of a reset. */
#define SDP_ABORT_TIMEOUT	HZ

/* How long bytes wait for a message that acknowledges them anyway. */
#define SDP_ACK_DELAY		(HZ / 5)

/* How long buffers are kept that a stream has stopped using. */
#define SDP_SURPLUS_LIFE	HZ

/* How often a connection that moves bytes has its anchor checked. */
#define SDP_CHECK_INTERVAL	(8 * HZ)

/* Why a connection ends. The table in state.c says what each leads to. */
enum sdp_end {
	SDP_END_FINISHED,
	SDP_END_RESET,
	SDP_END_USER_TIMEOUT,
	SDP_END_PEER_RESET,
	SDP_END_FAULT,
	SDP_END_TIMEOUT,
	SDP_END_LINK,
};

extern struct workqueue_struct *sdp_wq;

/* progress.c */
void sdp_conn_interrupt(void *ctx);
void sdp_conn_drain(struct sdp_conn *conn);
void sdp_conn_detached(struct sdp_conn *conn);
void sdp_conn_poll_work(struct work_struct *work);
void sdp_conn_timer_work(struct work_struct *work);

/* status.c */
void sdp_conn_publish(struct sdp_conn *conn);

/* input.c */
bool sdp_rx_full(const struct sdp_conn *conn);
bool sdp_rx_has_room(const struct sdp_conn *conn);
void sdp_rx_enqueue(struct sdp_conn *conn, struct sdp_buf *buf);
void sdp_rx_unmark(struct sdp_conn *conn);
void sdp_rx_progress(struct sdp_conn *conn);
void sdp_rx_receive(struct sdp_conn *conn);
void sdp_rx_shed(struct sdp_conn *conn);

/* output.c */
void sdp_tx_post_data(struct sdp_conn *conn, struct sdp_buf *buf);
bool sdp_tx_corked(struct sdp_conn *conn);
void sdp_tx_purge(struct sdp_conn *conn);

/* zcopy_source.c */
bool sdp_zcopy_tx_step(struct sdp_conn *conn);
struct sdp_buf *sdp_zcopy_tx_copy(struct sdp_conn *conn);
bool sdp_zcopy_tx_leave(struct sdp_conn *conn);
void sdp_zcopy_tx_answered(struct sdp_conn *conn,
			   const struct sdp_event *event);
void sdp_zcopy_tx_reset_timer(struct sdp_conn *conn);
void sdp_zcopy_tx_timeout(struct sdp_conn *conn);

/* zcopy_sink.c */
void sdp_zcopy_rx_offered(struct sdp_conn *conn, const struct sdp_msg *msg);
void sdp_zcopy_rx_returned(struct sdp_conn *conn, u32 filled);
void sdp_zcopy_rx_progress(struct sdp_conn *conn, struct list_head *fetched);
void sdp_zcopy_rx_timeout(struct sdp_conn *conn);

/* retain.c */
void sdp_tx_retain(struct sdp_conn *conn, struct sdp_buf *buf, u32 mseq);
void sdp_tx_acknowledged(struct sdp_conn *conn);
u64 sdp_tx_recall(struct sdp_conn *conn);
void sdp_tx_skip(struct sdp_conn *conn, u64 len);

/* piece.c */
struct sdp_piece *sdp_piece_clone(const struct sdp_piece *piece, u32 start,
				  u32 len);
void sdp_piece_advance(struct sdp_conn *conn, struct sdp_piece *piece, u32 len);
bool sdp_piece_map_for_read(struct sdp_conn *conn, struct sdp_piece *piece);
void sdp_piece_end(struct sdp_conn *conn, struct sdp_piece *piece);
void sdp_piece_release_ended(struct sdp_conn *conn);
void sdp_piece_forget_link(struct sdp_conn *conn);

/* choice.c */
void sdp_choice_start(struct sdp_conn *conn);
void __sdp_choice_watch(struct sdp_conn *conn);

/* keepalive.c */
void sdp_keepalive_start(struct sdp_conn *conn);
void sdp_keepalive_configure(struct sdp_conn *conn);
void sdp_keepalive_watch(struct sdp_conn *conn);
enum sdp_fault sdp_keepalive_heard(struct sdp_conn *conn,
				   const struct sdp_msg *msg);
void sdp_keepalive_timeout(struct sdp_conn *conn);
void sdp_keepalive_check(struct sdp_conn *conn);
void sdp_keepalive_hand_over(struct sdp_conn *conn);
void sdp_keepalive_give_up(struct sdp_conn *conn);

/* state.c */
void sdp_timer_set(struct sdp_conn *conn, enum sdp_timer timer,
		   unsigned long delay);
void sdp_timer_schedule(struct sdp_conn *conn, unsigned long when);
void sdp_conn_stream_moved(struct sdp_conn *conn);
void __sdp_conn_end(struct sdp_conn *conn, enum sdp_end why, int error);
void sdp_conn_end(struct sdp_conn *conn, enum sdp_end why);
void sdp_conn_fault(struct sdp_conn *conn, enum sdp_fault fault);

static inline struct sdp_piece *sdp_first_piece(const struct list_head *list)
{
	if (list_empty(list))
		return NULL;
	return list_first_entry(list, struct sdp_piece, node);
}

static inline bool sdp_timer_is_set(const struct sdp_conn *conn,
				    enum sdp_timer timer)
{
	return conn->timers & BIT(timer);
}

/* The work item may still run, and then finds nothing to do. */
static inline void sdp_timer_clear(struct sdp_conn *conn, enum sdp_timer timer)
{
	conn->timers &= ~BIT(timer);
}

/* Set @timer unless it is running already. */
static inline void sdp_timer_start(struct sdp_conn *conn, enum sdp_timer timer,
				   unsigned long delay)
{
	if (!sdp_timer_is_set(conn, timer))
		sdp_timer_set(conn, timer, delay);
}

/* Nothing is timed before the first large send. */
static inline void sdp_choice_watch(struct sdp_conn *conn)
{
	if (conn->choice.size)
		__sdp_choice_watch(conn);
}

static inline unsigned long sdp_grace(const struct sdp_conn *conn)
{
	return msecs_to_jiffies(READ_ONCE(conn->sn->zcopy_grace_ms));
}

static inline void sdp_count_bytes(struct sdp_conn *conn, enum sdp_stat stat,
				   u32 len)
{
	WRITE_ONCE(conn->bytes[stat], conn->bytes[stat] + len);
	sdp_stat_add(conn->sn, stat, len);
	conn->active_at = jiffies;
	sdp_timer_start(conn, SDP_TIMER_CHECK, SDP_CHECK_INTERVAL);
}

static inline bool sdp_tx_may_post_data(const struct sdp_conn *conn)
{
	return sdp_engine_may_send_data(&conn->engine) &&
	       sdp_link_takes_buf(conn->link);
}

static inline void sdp_count_sent(struct sdp_conn *conn, enum sdp_stat stat,
				  u32 len)
{
	conn->tx.in_flight += len;
	sdp_timer_start(conn, SDP_TIMER_ACK, SDP_ACK_DELAY);
	sdp_count_bytes(conn, stat, len);
}

/* The peer is known to have the stream's next @len bytes. */
static inline void sdp_tx_arrived(struct sdp_conn *conn, u32 len)
{
	sdp_sender_acked(&conn->anchor.tx, len);
	conn->keepalive.served_at = jiffies;
}

static inline void sdp_count_received(struct sdp_conn *conn, enum sdp_stat stat,
				      u32 len)
{
	sdp_receiver_fed(&conn->anchor.rx, len);
	conn->rx.owed = false;
	sdp_count_bytes(conn, stat, len);
}

/* May the link go back for no better reason than that it is not needed? */
static inline bool sdp_conn_is_lenient(const struct sdp_conn *conn)
{
	return !conn->anchor.strict && !conn->anchor.peer_strict;
}

/* Is a piece next in the stream, rather than a buffer? */
static inline bool sdp_tx_piece_due(const struct sdp_tx *tx)
{
	const struct sdp_piece *piece = sdp_first_piece(&tx->waiting);

	return piece && piece->after == tx->posted_bufs;
}

/* Does the peer have all that was sent, but for what TCP looks after? */
static inline bool sdp_tx_delivered(const struct sdp_conn *conn)
{
	return !sdp_tx_pending(conn) && !conn->tx.in_flight &&
	       list_empty(&conn->tx.advertised) &&
	       conn->anchor.tx.state != SDP_SENDER_RETURNING;
}

/* Return: the engine of its link, in whatever state; or NULL. */
static inline const struct sdp_engine *
sdp_conn_engine(const struct sdp_conn *conn)
{
	return conn->attachment == SDP_DETACHED ? NULL : &conn->engine;
}

/* Would the peer's next bytes by TCP perhaps be only those that it repeats? */
static inline bool sdp_rx_may_repeat(const struct sdp_conn *conn)
{
	return sdp_anchor_may_repeat(&conn->anchor, sdp_conn_engine(conn));
}

/* Must the anchor go on receiving, for a peer that has bytes in doubt? */
static inline bool sdp_rx_is_needed(const struct sdp_conn *conn)
{
	return sdp_rx_may_repeat(conn) ||
	       (conn->orphan &&
		sdp_anchor_may_be_asked(&conn->anchor, sdp_conn_engine(conn)));
}

/* The bytes in the queue that a receive would return. */
static inline u32 sdp_rx_data(const struct sdp_conn *conn)
{
	const struct sdp_rx *rx = &conn->rx;

	return rx->bytes - (rx->urgent && !sock_flag(conn->sk, SOCK_URGINLINE));
}

/* Then TCP would say nothing of the bytes that make up the difference. */
static inline bool sdp_rx_below_lowat(const struct sdp_conn *conn)
{
	u32 data = sdp_rx_data(conn);

	return data && data < READ_ONCE(conn->sk->sk_rcvlowat);
}

/* Has a driver, such as iscsi_tcp, taken over the reading of the anchor? */
static inline bool sdp_rx_is_taken(const struct sdp_conn *conn)
{
	return unlikely(READ_ONCE(conn->sk->sk_user_data));
}

/* May the peer be told to send on the link? */
static inline bool sdp_rx_may_flow(const struct sdp_conn *conn)
{
	return !conn->keepalive.blocked && !sdp_rx_is_taken(conn) &&
	       sdp_rx_has_room(conn);
}

/* Does the device have any memory of a ZCopy transfer, but a waiting piece? */
static inline bool sdp_conn_has_pieces(const struct sdp_conn *conn)
{
	return !list_empty(&conn->tx.advertised) || !list_empty(&conn->ended) ||
	       !list_empty(&conn->tx.written) ||
	       !list_empty(&conn->rx.reading) || conn->rx.sink_avail;
}

/* Give up a buffer, which becomes a spare of the link's if that is wise. */
static inline void sdp_conn_put_buf(struct sdp_conn *conn, struct sdp_buf *buf)
{
	bool tight = conn->view.pressure || conn->rx.cramped;

	/* Then the reserved credits might not get another. */
	if (sdp_conn_live(conn) &&
	    (!tight || conn->link->credit.posted < SDP_MIN_BUFS))
		sdp_link_put_buf(conn->link, buf);
	else
		sdp_buf_free(buf);
}

/* Give up a buffer that is on no list, and counts in tx.mem. */
static inline void sdp_tx_free(struct sdp_conn *conn, struct sdp_buf *buf)
{
	conn->tx.mem -= sdp_buf_truesize(buf);
	sdp_conn_put_buf(conn, buf);
}

static inline bool sdp_msg_moves_bytes(const struct sdp_msg *msg)
{
	return msg->payload || msg->mid == SDP_MID_RDMA_RD_COMPL ||
	       (msg->mid == SDP_MID_RDMA_WR_COMPL && msg->count);
}

#endif /* _SDP_CONN_INTERNAL_H */
