/* SPDX-License-Identifier: GPL-2.0 */
/* Shared among the files of the connection layer. All need sdp_conn.lock. */
#ifndef _SDP_CONN_INTERNAL_H
#define _SDP_CONN_INTERNAL_H

#include "conn.h"

/* Of a receive buffer, and so of the largest message. */
#define SDP_BUF_SIZE		SZ_16K

/* The fewest with which a ping-pong needs no credit updates. */
#define SDP_RING_MIN		5

/* How long the peer's kernel may leave a cancel or a Read unanswered. */
#define SDP_PEER_PATIENCE	(30 * HZ)

/* When to try again for memory that could not be had. */
#define SDP_ALLOC_RETRY		(HZ / 10)

enum sdp_piece_kind {
	SDP_PIECE_PINNED,		/* a program's memory */
	SDP_PIECE_PAGES,		/* pages that we hold references to */
	SDP_PIECE_COPY,			/* pages of our own */
	SDP_PIECE_BOUNCE,		/* a private buffer */
};

/* A range of memory on its way through ZCopy. */
struct sdp_piece {
	struct list_head node;		/* on a list of the connection */
	struct list_head call_node;	/* empty unless a call awaits it */
	struct sdp_span span;
	struct sdp_mr *mr;
	struct sdp_buf *bounce;
	struct ubuf_info *notice;	/* of MSG_ZEROCOPY */
	struct mmpin account;
	u32 moved;			/* stream bytes, so far */
	u32 written;			/* of those, by Writes of ours */
	u32 after;			/* tx.queued_bufs when it was queued */
	u32 room;			/* bytes that splice may still append */
	u32 threshold;			/* if it stays smaller, it is copied */
	u8 kind;			/* enum sdp_piece_kind */
	bool dest;
	bool async;			/* its send has returned: all must go */
	bool copy;			/* the rest goes as Data */
	bool done;			/* the device has let go of it */
	struct page *pages[];
};

extern struct workqueue_struct *sdp_wq;

/* conn.c */
struct sdp_conn *sdp_conn_alloc(const struct sock *sk);
void sdp_conn_retire(struct sdp_conn *conn);
void sdp_conn_set_state(struct sdp_conn *conn, enum sdp_conn_state state);
void sdp_conn_queue_cm(struct sdp_conn *conn);
void sdp_conn_poll(struct sdp_conn *conn);
void sdp_conn_drain(struct sdp_conn *conn);
void sdp_conn_flush(struct sdp_conn *conn);
void sdp_conn_lock(struct sdp_conn *conn);
void sdp_conn_unlock(struct sdp_conn *conn);
int sdp_conn_wait(struct sdp_conn *conn, long *timeo);
int sdp_call_wait(struct sdp_conn *conn, struct sdp_call *call);
int sdp_call_wait_killable(struct sdp_conn *conn, struct sdp_call *call);
void sdp_conn_wake_contenders(struct sdp_conn *conn);
void sdp_conn_disown(struct sdp_conn *conn, struct sdp_call **owner);

/* timer.c */
void sdp_timer_work(struct work_struct *work);
void sdp_timer_set(struct sdp_conn *conn, enum sdp_timer timer,
		   unsigned long delay);

/* setup.c */
void sdp_conn_cm_work(struct work_struct *work);
void sdp_conn_open(struct sdp_conn *conn);
void sdp_conn_nudge(struct sdp_conn *conn);
void sdp_conn_settle(struct sdp_conn *conn);

/* close.c */
void sdp_conn_end(struct sdp_conn *conn, int error);
void sdp_conn_fault(struct sdp_conn *conn, enum sdp_fault fault);
void sdp_conn_reset_by_peer(struct sdp_conn *conn, int error);
void sdp_conn_reset(struct sdp_conn *conn, int error);
void sdp_conn_disconnected(struct sdp_conn *conn, int error);
void sdp_close_retire(struct sdp_conn *conn);
void sdp_close_check(struct sdp_conn *conn);
void sdp_close_progress(struct sdp_conn *conn);
void sdp_close_timeout(struct sdp_conn *conn);

/* status.c */
void sdp_conn_publish(struct sdp_conn *conn);
void sdp_conn_report_error(struct sdp_conn *conn);
u32 sdp_conn_sndbuf(const struct sdp_conn *conn, const struct sock *sk);
bool sdp_wmem_writable(u32 wmem, u32 sndbuf);

/* liveness.c */
void sdp_liveness_configure(struct sdp_conn *conn);
void sdp_liveness_watch(struct sdp_conn *conn);
void sdp_liveness_sent(struct sdp_conn *conn, const struct sdp_msg *msg);
enum sdp_fault sdp_liveness_heard(struct sdp_conn *conn,
				  const struct sdp_msg *msg);
void sdp_liveness_timeout(struct sdp_conn *conn);
void sdp_liveness_queue_timeout(struct sdp_conn *conn);

/* pool.c */
struct sdp_buf *sdp_pool_get(struct sdp_conn *conn, u32 size);
void sdp_pool_put(struct sdp_conn *conn, struct sdp_buf *buf);
void sdp_pool_expire(struct sdp_conn *conn);
void sdp_pool_drain(struct sdp_conn *conn);

/* send.c */
u32 sdp_send_space(struct sdp_conn *conn, const struct sdp_call *call);
int sdp_send_wait_space(struct sdp_conn *conn, struct sdp_call *call);

/* tx.c */
void sdp_tx_transmit(struct sdp_conn *conn);
void sdp_tx_post_header(struct sdp_conn *conn, const struct sdp_msg *msg,
			const u8 *payload);
struct sdp_buf *sdp_tx_alloc(struct sdp_conn *conn, u32 payload);
void sdp_tx_post_data(struct sdp_conn *conn, struct sdp_buf *buf);
bool sdp_tx_corked(struct sdp_conn *conn);
void sdp_tx_sent(struct sdp_link *link, struct sdp_buf *buf);
void sdp_tx_purge(struct sdp_conn *conn);
void sdp_tx_cork_timeout(struct sdp_conn *conn);

/* rx.c */
u32 sdp_rx_budget(const struct sock *sk);
bool sdp_rx_full(const struct sdp_conn *conn);
void sdp_rx_refill(struct sdp_conn *conn);
void sdp_rx_received(struct sdp_link *link, struct sdp_buf *buf);
void sdp_rx_enqueue(struct sdp_conn *conn, struct sdp_buf *buf);
void sdp_rx_consume(struct sdp_conn *conn, u32 len);
void sdp_rx_purge(struct sdp_conn *conn);
void sdp_rx_credit_timeout(struct sdp_conn *conn);

/* piece.c */
struct sdp_piece *sdp_piece_pin(struct sdp_conn *conn, struct sdp_call *call,
				size_t len, bool dest);
struct sdp_piece *sdp_piece_stage(struct sdp_conn *conn, struct sdp_call *call,
				  size_t len);
struct sdp_piece *sdp_piece_empty(struct sdp_conn *conn, size_t room);
u32 sdp_piece_append(struct sdp_piece *piece, struct iov_iter *iter);
struct sdp_piece *sdp_piece_bounce(struct sdp_conn *conn, u32 len);
void sdp_piece_copy_out(const struct sdp_piece *piece, u8 *to, u32 len);
bool sdp_piece_map(struct sdp_conn *conn, struct sdp_piece *piece);
bool sdp_piece_map_for_read(struct sdp_conn *conn, struct sdp_piece *piece);
void sdp_piece_free(struct sdp_piece *piece);
void sdp_piece_end(struct sdp_conn *conn, struct sdp_piece *piece);
void sdp_piece_release_ended(struct sdp_conn *conn);
void sdp_piece_finish_all(struct sdp_conn *conn);
void sdp_call_add(struct sdp_call *call, struct sdp_piece *piece);
bool sdp_call_reap(struct sdp_conn *conn, struct sdp_call *call);
void sdp_call_abandon(struct sdp_call *call);
void sdp_zcopy_miss(struct sdp_conn *conn, enum sdp_stat why);

/* zcopy_send.c */
ssize_t sdp_zcopy_send(struct sdp_conn *conn, struct sdp_call *call);

/* zcopy_tx.c */
void sdp_zcopy_queue(struct sdp_conn *conn, struct sdp_piece *piece);
bool sdp_zcopy_backs_off(struct sdp_conn *conn);
bool sdp_zcopy_tx_due(const struct sdp_conn *conn);
bool sdp_zcopy_transmit(struct sdp_conn *conn);
void sdp_zcopy_answered(struct sdp_conn *conn, const struct sdp_event *event);
void sdp_zcopy_cancel(struct sdp_conn *conn);
void sdp_zcopy_tx_purge(struct sdp_conn *conn);
void sdp_zcopy_tx_progress(struct sdp_conn *conn);
void sdp_zcopy_tx_timeout(struct sdp_conn *conn);

/* zcopy_recv.c */
int sdp_zcopy_recv(struct sdp_conn *conn, struct sdp_call *call);
bool sdp_zcopy_should_lend(struct sdp_conn *conn, struct sdp_call *call);
int sdp_zcopy_lend(struct sdp_conn *conn, struct sdp_call *call);

/* zcopy_rx.c */
void sdp_zcopy_rx_progress(struct sdp_conn *conn);
void sdp_zcopy_returned(struct sdp_conn *conn, u32 filled);
void sdp_zcopy_recall(struct sdp_conn *conn);
void sdp_zcopy_rx_watch(struct sdp_conn *conn);
void sdp_zcopy_rx_timeout(struct sdp_conn *conn);

static inline struct sdp_piece *sdp_first_piece(const struct list_head *list)
{
	if (list_empty(list))
		return NULL;
	return list_first_entry(list, struct sdp_piece, node);
}

static inline u32 sdp_piece_left(const struct sdp_piece *piece)
{
	return piece->span.len - piece->moved;
}

static inline struct sdp_conn *sdp_link_conn(struct sdp_link *link)
{
	return container_of(link, struct sdp_conn, link);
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

static inline unsigned long sdp_grace(const struct sdp_conn *conn)
{
	return msecs_to_jiffies(READ_ONCE(conn->sn->zcopy_grace_ms));
}

static inline void sdp_count_bytes(struct sdp_conn *conn, enum sdp_stat stat,
				   u32 len)
{
	WRITE_ONCE(conn->bytes[stat], conn->bytes[stat] + len);
	sdp_stat_add(conn->sn, stat, len);
}

/* Can the queue pair be posted to and polled? */
static inline bool sdp_conn_live(const struct sdp_conn *conn)
{
	return conn->state >= SDP_CONN_ACCEPTED &&
	       conn->state < SDP_CONN_CLOSED;
}

/* Sampled, so that what is posted and what is published agree. */
static inline void sdp_conn_note_pressure(struct sdp_conn *conn)
{
	WRITE_ONCE(conn->view.tight, sdp_memory_is_tight());
}

/* Bytes that the peer has advertised, and that can still be fetched. */
static inline u64 sdp_rx_offered(const struct sdp_conn *conn)
{
	return conn->state == SDP_CONN_OPEN ? conn->engine.sink.unclaimed : 0;
}

/* Is a Read in flight? The stream's next bytes are then its. */
static inline bool sdp_rx_reading(const struct sdp_conn *conn)
{
	return conn->state == SDP_CONN_OPEN && conn->engine.sink.reads;
}

/* Is anything waiting to be handed to the queue pair? */
static inline bool sdp_tx_pending(const struct sdp_conn *conn)
{
	return !list_empty(&conn->tx.queue) || !list_empty(&conn->tx.waiting);
}

/* Has the peer yet to acknowledge some of the stream? */
static inline bool sdp_tx_unacked(const struct sdp_conn *conn)
{
	return sdp_credit_tx_unacked(&conn->engine.credit, conn->tx.data_seq);
}

/* May @call add to the stream? */
static inline bool sdp_tx_open(const struct sdp_conn *conn,
			       const struct sdp_call *call)
{
	return conn->state == SDP_CONN_OPEN && !READ_ONCE(call->sk->sk_err) &&
	       !(conn->shutdown & SEND_SHUTDOWN);
}

/* Ask for a wake-up and a SIGIO when there is room to write. */
static inline void sdp_want_space(struct sock *sk)
{
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sk);
	set_bit(SOCK_NOSPACE, &sk->sk_socket->flags);
}

/* The length of the user's next contiguous range. */
static inline size_t sdp_call_segment(struct sdp_call *call)
{
	/* Steps over empty segments. */
	iov_iter_advance(call->iter, 0);
	return iov_iter_single_seg_count(call->iter);
}

#endif /* _SDP_CONN_INTERNAL_H */
