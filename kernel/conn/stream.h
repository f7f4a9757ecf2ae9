/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A connection's queues and pieces, as the calls of call/ use them. Everything
 * here needs sdp_conn.lock, unless it says otherwise.
 */
#ifndef _SDP_CONN_STREAM_H
#define _SDP_CONN_STREAM_H

#include "conn.h"

/* When to try again for memory that could not be had. */
#define SDP_ALLOC_RETRY		(HZ / 10)

/* How long a sender keeps its queue short after that. */
#define SDP_STARVED_TIME	HZ

/* What a call that cannot wait reads at once, until the link proves faster. */
#define SDP_READ_FIRST		SZ_64K

/* Posted for control messages, even while the receive queue is full. */
#define SDP_RESERVED_BUFS	(SDP_MIN_BUFS - 1)

/* One small receive may be a header. So many mean that all will be small. */
#define SDP_SMALL_READER	2

/* What is read ahead for such a reader at a time. */
#define SDP_READ_AHEAD		SZ_256K

enum sdp_piece_kind {
	SDP_PIECE_PINNED,		/* a program's memory */
	SDP_PIECE_PAGES,		/* pages that we hold references to */
	SDP_PIECE_COPY,			/* pages of our own */
	SDP_PIECE_BOUNCE,		/* private buffers */
};

/* A range of memory on its way through ZCopy. */
struct sdp_piece {
	struct list_head node;		/* on a list of the connection */
	struct list_head call_node;	/* empty unless a call awaits it */
	struct sdp_span span;
	struct sdp_mr *mr;
	struct list_head bounces;
	struct ubuf_info *uarg;	/* of MSG_ZEROCOPY */
	struct mmpin account;
	unsigned long posted_at;	/* when its Read was */
	u32 moved;			/* stream bytes, so far */
	u32 unacked;			/* the last of those */
	u32 after;			/* due when tx.posted_bufs is this */
	u32 room;			/* bytes that splice may still append */
	u32 threshold;			/* if it stays smaller, it is copied */
	u8 kind;			/* enum sdp_piece_kind */
	bool dest;			/* the device writes it */
	bool async;			/* its send has returned: all must go */
	bool copy;			/* the rest goes as Data */
	bool done;			/* the device has let go of it */
	struct page *pages[];
};

/* progress.c */
void sdp_conn_progress(struct sdp_conn *conn);
void sdp_conn_process_cq(struct sdp_conn *conn);
bool sdp_conn_poll_once(struct sdp_conn *conn);
long sdp_conn_sleep(struct sdp_conn *conn, int state, long timeo);
int sdp_conn_wait(struct sdp_conn *conn, long *timeo);

/* output.c */
void sdp_tx_transmit(struct sdp_conn *conn);
void sdp_tx_post_header(struct sdp_conn *conn, const struct sdp_msg *msg,
			const u8 *payload);

/* input.c */
void sdp_rx_consume(struct sdp_conn *conn, u32 len);

/* choice.c */
bool sdp_choose_zcopy(struct sdp_conn *conn, u32 size, u32 len, bool waits);

/* zcopy_source.c */
void sdp_zcopy_tx_queue(struct sdp_conn *conn, struct sdp_piece *piece);
bool sdp_zcopy_tx_backs_off(struct sdp_conn *conn);
void sdp_zcopy_tx_cancel(struct sdp_conn *conn);

/* zcopy_sink.c */
void sdp_zcopy_rx_reset_timer(struct sdp_conn *conn);
bool sdp_zcopy_read(struct sdp_conn *conn, struct sdp_piece *piece,
		    const struct sdp_advert *from);
bool sdp_zcopy_bounce(struct sdp_conn *conn);
void sdp_zcopy_rx_decline(struct sdp_conn *conn);
void sdp_zcopy_rx_cancel(struct sdp_conn *conn);

/* state.c */
void sdp_conn_leave_link(struct sdp_conn *conn, enum sdp_refusal why);
void sdp_conn_lose_link(struct sdp_conn *conn, enum sdp_loss why);

/* piece.c */
struct sdp_piece *sdp_piece_alloc(const struct sdp_conn *conn,
				  enum sdp_piece_kind kind, u32 offset,
				  size_t len);
struct sdp_piece *sdp_piece_bounce(struct sdp_conn *conn, u32 len);
bool sdp_piece_map(struct sdp_conn *conn, struct sdp_piece *piece);
void sdp_piece_free(struct sdp_piece *piece);
void sdp_zcopy_miss(struct sdp_conn *conn, enum sdp_stat why);

/* Undo what pinning has charged. Needs no lock. */
static inline void sdp_piece_unaccount(struct sdp_piece *piece)
{
	mm_unaccount_pinned_pages(&piece->account);
	sdp_quota_return(SDP_QUOTA_PINNED, sdp_span_pages(&piece->span));
}

static inline u32 sdp_piece_left(const struct sdp_piece *piece)
{
	return piece->span.len - piece->moved;
}

/* Can the queue pair be posted to and polled? */
static inline bool sdp_conn_live(const struct sdp_conn *conn)
{
	return conn->attachment == SDP_ATTACHED;
}

/* Does the stream have a link to move on? */
static inline bool sdp_conn_flows(const struct sdp_conn *conn)
{
	return sdp_conn_live(conn) && conn->state == SDP_CONN_OPEN;
}

/* And is that link going to stay? */
static inline bool sdp_conn_settled(const struct sdp_conn *conn)
{
	return sdp_conn_flows(conn) && !conn->engine.detach;
}

/* Sampled, so that what is posted and what is published agree. */
static inline void sdp_conn_note_pressure(struct sdp_conn *conn)
{
	bool host = sdp_memory_pressure();
	struct sdp_tx *tx = &conn->tx;

	if (unlikely(host))
		sdp_link_reclaim();
	if (unlikely(tx->starved_at) &&
	    jiffies - tx->starved_at > SDP_STARVED_TIME)
		tx->starved_at = 0;
	WRITE_ONCE(conn->view.pressure, host || tx->starved_at ||
		   tcp_under_memory_pressure(conn->sk));
	conn->rx.cramped = conn->memcg && sdp_memcg_pressure(conn->memcg);
}

/* Bytes that the peer has advertised, and that can still be fetched. */
static inline u64 sdp_rx_offered(const struct sdp_conn *conn)
{
	return sdp_conn_flows(conn) ? conn->engine.sink.unclaimed : 0;
}

/* Bytes that count as readable. */
static inline u32 sdp_rx_inq(const struct sdp_conn *conn)
{
	return min_t(u64, conn->rx.bytes + sdp_rx_offered(conn), INT_MAX);
}

/* Is a Read in flight? The stream's next bytes are then its. */
static inline bool sdp_rx_reading(const struct sdp_conn *conn)
{
	return sdp_conn_flows(conn) && conn->engine.sink.reads;
}

/* Find the bytes that a Read could fetch now. */
static inline bool sdp_zcopy_next(struct sdp_conn *conn,
				  struct sdp_advert *next)
{
	return sdp_conn_flows(conn) &&
	       sdp_link_room(conn->link) >= SDP_MR_WRS &&
	       sdp_sink_peek(&conn->engine.sink, next);
}

/* In jiffies. Needs no lock. */
static inline long sdp_read_wait(const struct sdp_conn *conn)
{
	return msecs_to_jiffies(READ_ONCE(conn->sn->read_wait_ms));
}

/* May a call that cannot wait for bytes wait for a Read on this live link? */
static inline bool sdp_rx_is_quick(const struct sdp_conn *conn)
{
	return sdp_read_wait(conn) && !sdp_link_is_slow(conn->link);
}

/* Is the peer about to send, as Data, bytes that poll() has announced? */
static inline bool sdp_rx_is_owed(const struct sdp_conn *conn)
{
	return unlikely(conn->rx.owed) && sdp_conn_flows(conn) &&
	       sdp_rx_is_quick(conn);
}

/* Is anything waiting to be handed to the queue pair? */
static inline bool sdp_tx_pending(const struct sdp_conn *conn)
{
	return !list_empty(&conn->tx.queue) || !list_empty(&conn->tx.waiting);
}

/* There are bytes to send. Return: true if TCP is to take over for a link. */
static inline bool sdp_tx_resume(struct sdp_conn *conn)
{
	if (conn->anchor.strict || conn->attachment != SDP_DETACHED ||
	    conn->anchor.tx.state != SDP_SENDER_WAITING)
		return false;
	sdp_sender_resume(&conn->anchor.tx);
	return true;
}

/* Ask for a wake-up and a SIGIO when there is room to write. */
static inline void sdp_want_space(struct sock *sk)
{
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sk);
	set_bit(SOCK_NOSPACE, &sk->sk_socket->flags);
}

/* Needs no lock. */
static inline u32 sdp_conn_sndbuf(const struct sdp_conn *conn)
{
	const struct sock *sk = conn->sk;
	int sndbuf = READ_ONCE(sk->sk_sndbuf);

	/* TCP would let the buffer grow this far, and programs count on it. */
	if (!(sk->sk_userlocks & SOCK_SNDBUF_LOCK))
		sndbuf = max(sndbuf,
			     READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_wmem[2]));
	if (unlikely(READ_ONCE(conn->view.pressure)))
		return min(sndbuf, 2 * SDP_BUF_SIZE);
	return sndbuf;
}

/* The memory that unread bytes and posted buffers may take together. */
static inline u32 sdp_rx_budget(const struct sdp_conn *conn)
{
	const struct sock *sk = conn->sk;
	int most = READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_rmem[2]);
	int budget = READ_ONCE(sk->sk_rcvbuf);
	u32 bufs = max_t(u32, conn->rx.ring_max, SDP_DEPTH_MIN);
	/* As on TCP, it grows only for a program that reads. */
	int earned = min_t(u64, conn->rx.head, bufs * SDP_BUF_SIZE);

	if (conn->view.pressure)
		budget = 0;
	else if (!(sk->sk_userlocks & SOCK_RCVBUF_LOCK) && !conn->rx.cramped)
		budget = max(budget, min(most, earned));
	/* Whatever the budget, an idle reader has the smallest ring. */
	return max(budget, (SDP_RING_MIN - SDP_RESERVED_BUFS) * SDP_BUF_SIZE);
}

/* The memory that the receive queue may still grow by. */
static inline u32 sdp_rx_room(const struct sdp_conn *conn)
{
	u32 budget = sdp_rx_budget(conn);

	return budget - min(budget, conn->rx.mem);
}

static inline u32 sdp_tx_unsent(const struct sdp_tx *tx)
{
	return tx->unsent + tx->piece_bytes;
}

static inline bool sdp_tx_below_lowat(const struct sdp_conn *conn, u32 unsent)
{
	return 2ULL * unsent < tcp_notsent_lowat(tcp_sk(conn->sk));
}

/* As on TCP: a third of the buffer is free, and half of TCP_NOTSENT_LOWAT. */
static inline bool sdp_tx_writable(const struct sdp_conn *conn, u32 wmem,
				   u32 unsent)
{
	return (u64)wmem + wmem / 2 < sdp_conn_sndbuf(conn) &&
	       sdp_tx_below_lowat(conn, unsent);
}

/* Leave room for a header in a new @buf, which may be NULL. Return: @buf. */
static inline struct sdp_buf *sdp_tx_reserve_header(struct sdp_buf *buf)
{
	if (buf) {
		buf->start = SDP_BSDH_LEN;
		buf->end = SDP_BSDH_LEN;
	}
	return buf;
}

/* As sdp_link_get_buf(), with or without a link. */
static inline struct sdp_buf *sdp_conn_get_buf(struct sdp_conn *conn, u32 size,
					       enum dma_data_direction dir)
{
	return sdp_conn_live(conn) ? sdp_link_get_buf(conn->link, size, dir) :
				     sdp_buf_alloc(size);
}

/* Return: an empty buffer with room for a header in front, or NULL. */
static inline struct sdp_buf *sdp_tx_alloc(struct sdp_conn *conn, u32 payload)
{
	u32 size = SDP_BSDH_LEN + payload;

	return sdp_tx_reserve_header(sdp_conn_get_buf(conn, size,
						      DMA_TO_DEVICE));
}

static inline void sdp_conn_wake_sleepers(struct sdp_conn *conn)
{
	/* The lock orders this against a task that goes to sleep. */
	if (waitqueue_active(&conn->wait))
		wake_up(&conn->wait);
}

/* For all but the data calls, which know better whom they have to wake. */
static inline void sdp_conn_progress_and_wake(struct sdp_conn *conn)
{
	sdp_conn_progress(conn);
	sdp_conn_wake_sleepers(conn);
}

/* Take the lock, and see the connection as it is now. */
static inline void sdp_conn_lock(struct sdp_conn *conn)
{
	mutex_lock(&conn->lock);
	sdp_conn_process_cq(conn);
}

static inline void sdp_conn_unlock(struct sdp_conn *conn)
{
	sdp_conn_progress_and_wake(conn);
	mutex_unlock(&conn->lock);
}

#endif /* _SDP_CONN_STREAM_H */
