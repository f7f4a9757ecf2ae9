/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One SDP connection, as its socket sees it. It has its own reference count: it
 * exists before accept() gives it a socket, and lives on after close() to
 * deliver what was queued.
 *
 * Documentation/architecture.rst has the lock order of the whole module.
 */
#ifndef _SDP_CONN_CONN_H
#define _SDP_CONN_CONN_H

#include <linux/kref.h>
#include <linux/workqueue.h>
#include <net/sock.h>

#include "core/netns.h"
#include "link/link.h"
#include "proto/engine.h"

enum sdp_conn_state {
	SDP_CONN_CONNECTING,		/* exchanging Hello and HelloAck */
	SDP_CONN_ACCEPTED,		/* awaiting the peer's first message */
	SDP_CONN_OPEN,
	SDP_CONN_ABORTING,		/* letting AbortConn leave */
	SDP_CONN_CLOSED,
};

enum sdp_timer {
	SDP_TIMER_CLOSE,		/* a handshake, an abort or an orphan */
	SDP_TIMER_ZERO_WRITE,		/* for SDP_QUIRK_ACCEPT_RACE */
	SDP_TIMER_CREDIT,		/* a late update, or an allocation */
	SDP_TIMER_CORK,
	SDP_TIMER_SOURCE,
	SDP_TIMER_SINK,
	SDP_TIMER_SPARES,
	SDP_TIMER_PROBE,
	SDP_TIMER_QUEUE,		/* a send queue with infinite retry */
	SDP_TIMER_COUNT,
};

enum sdp_urgent {
	SDP_URGENT_NONE,
	SDP_URGENT_VALID,		/* MSG_OOB can read it */
	SDP_URGENT_READ,
};

struct sdp_piece;

struct sdp_tx {
	/* Serialises sends while the lock is dropped. Only compared. */
	const struct task_struct *owner;
	struct list_head queue;		/* buffers not yet posted */
	u32 queued_bufs;		/* since the start */
	u32 posted_bufs;		/* since the start */
	u32 unsent;			/* bytes in @queue */
	u32 in_flight;			/* bytes posted and not completed */
	u32 mem;			/* the memory that holds both */
	u32 data_seq;			/* of the last message to move bytes */
	unsigned long moved_at;		/* when some last left */
	bool corked;
	bool stalled;			/* for want of credits */
	bool zcopy_wait;		/* the owner waits for its pieces */

	/* ZCopy pieces, in stream order. Then they go to conn.ended. */
	struct list_head advertised;
	struct list_head waiting;
	u32 piece_bytes;		/* unmoved, in those no call awaits */
	/* Raised when pieces that were not advertised go back to their call. */
	u32 generation;
	u16 skip;			/* pieces to copy before another try */
	u8 misses;			/* in a row */
};

struct sdp_rx {
	/* Serialises receives while the lock is dropped. Only compared. */
	const struct task_struct *owner;
	struct list_head queue;		/* buffers not yet read */
	u64 head;			/* stream offset of the next byte */
	u32 bytes;			/* in @queue */
	u32 mem;			/* the memory that holds them */
	u32 budget;			/* SO_RCVBUF while there is no socket */
	struct list_head reading;	/* pieces that a Read is filling */
	struct sdp_piece *sink_avail;	/* the piece that we have advertised */
	u32 zcopy_len;			/* of the last arrival; 0 if BCopy */
	const struct task_struct *reader;	/* the last; only compared */
	bool bounced;			/* the last Read was not direct */
	unsigned int readers;		/* tasks inside recvmsg() */
	bool eof;
	bool arrived;			/* the socket has not heard of it yet */

	u8 urgent;			/* enum sdp_urgent */
	u8 urgent_byte;
	u64 urgent_at;
};

/* Times are in jiffies. */
struct sdp_keepalive {
	unsigned long user_timeout;	/* TCP_USER_TIMEOUT, or 0 */
	unsigned long heard_at;
	unsigned long probed_at;
	unsigned long sending_since;
	unsigned long flood_since;
	u32 retired;			/* when SDP_TIMER_QUEUE was set */
	u16 flood_count;		/* idle messages in a row */
	bool probing;			/* nothing was heard since */
	bool sending;
};

/* What poll(), ioctl() and /proc read, without the lock. */
struct sdp_view {
	u32 inq;			/* with what the peer has advertised */
	u32 to_mark;			/* bytes before the urgent one */
	u32 in_flight;
	u32 unsent;
	u32 wmem;
	u8 tcp_state;
	u8 shutdown;
	bool urgent;			/* MSG_OOB would return a byte */
	bool rx_full;			/* no more comes until some is read */
	bool pressure;			/* the host is past its memory cap */
};

#define SDP_NO_MARK	U32_MAX

struct sdp_conn;

/**
 * struct sdp_conn_ops - how a connection calls the socket layer
 * @handshake_done: The handshake has ended, either way. Called once at most,
 *	under sdp_conn.lock, and never after a close or an abort.
 *
 * Once it has a socket, a connection wakes it through the sock's own callbacks.
 */
struct sdp_conn_ops {
	void (*handshake_done)(struct sdp_conn *conn, void *ctx);
};

struct sdp_conn {
	struct kref ref;
	struct sdp_link *link;		/* we hold it as long as we exist */
	struct sdp_path path;		/* a copy: RCU does not cover @link */
	struct net *net;
	struct sdp_net *sn;
	struct mem_cgroup *memcg;	/* pays for what workers allocate */
	struct list_head all_node;
	bool unloading;			/* under the lock of that list */
	struct list_head queue_node;	/* the listener's, under its lock */
	struct rcu_head rcu;

	/* Completions go to a task that sleeps here, or else to @poll_work. */
	wait_queue_head_t wait;
	unsigned long completions;	/* bit 0: the CQ needs polling */
	struct work_struct poll_work;
	struct delayed_work timer_work;
	struct work_struct options_work;

	struct sdp_view view;
	u64 bytes[SDP_STAT_BYTE_COUNTS];

	struct mutex lock;		/* guards all below, and posting */
	enum sdp_conn_state state;
	bool opened;			/* the handshake succeeded */
	bool peer_left;			/* closed, but looks half closed */
	bool half_open;			/* it counts against max_half_open */
	bool orphan;			/* its socket has been closed */
	bool orphan_charged;		/* it counts against max_orphans */
	int error;			/* why it closed; 0: in good order */
	u8 refusal;			/* enum sdp_refusal, if refused */
	u8 shutdown;			/* as the program asked */
	bool peer_invalidates;		/* it takes Send with Invalidate */
	bool contended;			/* a call waits to own a direction */
	bool requested;			/* we have sent a Hello */
	unsigned long requested_at;	/* when our Hello or HelloAck left */

	const struct sdp_conn_ops *ops;	/* NULL once there is no more to tell */
	void *ctx;
	struct sock *sk;		/* from sdp_conn_graft() until close */

	struct sdp_engine engine;
	struct sdp_tx tx;
	struct sdp_rx rx;
	struct sdp_keepalive keepalive;
	struct list_head ended;		/* pieces that the device still has */

	unsigned long timers;		/* a bit for each that is set */
	unsigned long deadlines[SDP_TIMER_COUNT];
	unsigned long timer_due;	/* when @timer_work runs, if pending */
};

/* How an active handshake stands. */
struct sdp_outcome {
	int error;			/* 0: open; -EINPROGRESS; or why not */
	u8 refusal;			/* enum sdp_refusal */
	bool requested;			/* the Hello has left */
	unsigned long requested_at;
};

/* conn.c */
int sdp_conn_init(void);
void sdp_conn_exit(void);
struct sdp_conn *sdp_conn_create(const struct sock *sk, bool passive,
				 const struct sdp_conn_ops *ops, void *ctx);
void sdp_conn_put(struct sdp_conn *conn);
void sdp_conn_graft(struct sdp_conn *conn, struct sock *sk);
void sdp_conn_uncork(struct sdp_conn *conn);
void sdp_conn_options_changed(struct sdp_conn *conn);
int sdp_conn_shutdown(struct sdp_conn *conn, u8 how);
void sdp_conn_close(struct sdp_conn *conn, long linger);
void sdp_conn_abort(struct sdp_conn *conn);

/* handshake.c */
int sdp_conn_bind(struct sdp_conn *conn, const union sdp_addr *local,
		  const union sdp_addr *peer);
int sdp_conn_connect(struct sdp_conn *conn, u8 tos);
void sdp_conn_request(struct sdp_conn *conn, struct sdp_request *req,
		      const struct sdp_hello *hello);
void sdp_conn_outcome(struct sdp_conn *conn, bool give_up,
		      struct sdp_outcome *outcome);

/* status.c */
__poll_t sdp_conn_poll_mask(const struct sdp_conn *conn, struct sock *sk);

/* The rest need no lock. */

static inline void sdp_conn_get(struct sdp_conn *conn)
{
	kref_get(&conn->ref);
}

/* What one recv() could return now. */
static inline u32 sdp_conn_inq(const struct sdp_conn *conn,
			       const struct sock *sk)
{
	u32 inq = READ_ONCE(conn->view.inq);

	if (sock_flag(sk, SOCK_URGINLINE))
		return inq;
	return min(inq, READ_ONCE(conn->view.to_mark));
}

/* Bytes that the peer's device has not acknowledged. */
static inline u32 sdp_conn_outq(const struct sdp_conn *conn)
{
	return READ_ONCE(conn->view.unsent) + READ_ONCE(conn->view.in_flight);
}

/* The largest payload that we send. Fixed by the handshake. */
static inline u32 sdp_conn_mss(const struct sdp_conn *conn)
{
	return min_t(u32, conn->engine.source.max_payload,
		     SDP_BUF_SIZE - SDP_BSDH_LEN);
}

#endif /* _SDP_CONN_CONN_H */
