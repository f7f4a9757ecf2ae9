/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One SDP connection, from its handshake to the end of its queue pair. It has
 * its own reference count: it exists before accept() gives it a socket, and
 * lives on after close() to deliver what was queued.
 *
 * Documentation/architecture.rst has the lock order of the whole module.
 */
#ifndef _SDP_CONN_CONN_H
#define _SDP_CONN_CONN_H

#include <linux/kref.h>
#include <linux/workqueue.h>
#include <net/sock.h>

#include "netns.h"
#include "proto/engine.h"
#include "rdma/link.h"

enum sdp_conn_state {
	SDP_CONN_RESOLVING,		/* active: finding the peer */
	SDP_CONN_REQUESTED,		/* active: awaiting HelloAck */
	SDP_CONN_INCOMING,		/* passive: no queue pair yet */
	SDP_CONN_ACCEPTED,		/* awaiting the peer's first message */
	SDP_CONN_OPEN,
	SDP_CONN_ABORTING,		/* letting AbortConn leave */
	SDP_CONN_CLOSED,
};

enum sdp_timer {
	SDP_TIMER_CLOSE,		/* a handshake, an abort or an orphan */
	SDP_TIMER_NUDGE,
	SDP_TIMER_CREDIT,
	SDP_TIMER_CORK,
	SDP_TIMER_SOURCE,
	SDP_TIMER_SINK,
	SDP_TIMER_POOL,
	SDP_TIMER_PROBE,
	SDP_TIMER_QUEUE,		/* the send queue of a tireless link */
	SDP_TIMER_COUNT,
};

enum sdp_urgent {
	SDP_URGENT_NONE,
	SDP_URGENT_VALID,		/* MSG_OOB can read it */
	SDP_URGENT_READ,
};

struct sdp_piece;

/* One sendmsg() or recvmsg() in progress. */
struct sdp_call {
	struct sock *sk;
	struct iov_iter *iter;
	int flags;
	long timeo;
	long killed_for;		/* jiffies waited since SIGKILL */
	u64 spin_until;			/* for SO_BUSY_POLL, by local_clock() */
	u32 threshold;			/* 0: no ZCopy */
	u8 mode;			/* enum sdp_zcopy_mode */
	bool by_reference;		/* its pages may be sent later */
	struct ubuf_info *notice;	/* of MSG_ZEROCOPY */
	struct task_struct *task;
	size_t done;
	struct list_head pieces;	/* its pinned ranges, in stream order */
	bool lend_failed;		/* so do not try that again */
};

struct sdp_tx {
	struct sdp_call *owner;		/* keeps each write in one piece */
	struct list_head queue;		/* buffers not yet posted */
	u32 queued_bufs;		/* ever; with the next, orders pieces */
	u32 posted_bufs;
	u32 unsent;			/* bytes in @queue */
	u32 in_flight;			/* bytes posted and not completed */
	u32 mem;			/* the memory that holds both */
	u32 data_seq;			/* of the last message to move bytes */
	unsigned long moved_at;		/* when some last left */
	bool corked;
	bool stalled;			/* for want of credits */
	bool lending;			/* the owner waits for its pieces */

	/* ZCopy pieces, in stream order. Then they go to conn.ended. */
	struct list_head advertised;
	struct list_head waiting;
	u32 piece_bytes;		/* unmoved, in those no call awaits */
	u32 cuts;			/* times that a call got its back */
	u16 skip;			/* pieces to copy before another try */
	u8 misses;			/* in a row */
};

struct sdp_rx {
	struct sdp_call *owner;		/* keeps each read in one piece */
	struct list_head queue;		/* buffers not yet read */
	u64 head;			/* stream offset of the next byte */
	u32 bytes;			/* in @queue */
	u32 mem;			/* the memory that holds them */
	u32 budget;			/* SO_RCVBUF while there is no socket */
	u8 ring;			/* buffers to keep posted */
	struct list_head reading;	/* pieces that a Read is filling */
	struct sdp_piece *lent;		/* the piece of our SinkAvail */
	u32 bulk;			/* size of the last arrival, if ZCopy */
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
struct sdp_liveness {
	unsigned long user_timeout;	/* TCP_USER_TIMEOUT, or 0 */
	unsigned long heard_at;
	unsigned long probed_at;
	unsigned long sending_since;
	unsigned long chatter_since;
	u32 retired;			/* when SDP_TIMER_QUEUE was set */
	u16 chatter;			/* idle messages in a row */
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
	bool tight;			/* the host is past its memory cap */
};

#define SDP_NO_MARK	U32_MAX

struct sdp_conn {
	struct sdp_link link;
	struct kref ref;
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
	struct work_struct cm_work;	/* all that can block in rdma_cm */

	struct mutex setup_lock;	/* guards the link's id, and this: */
	bool torn_down;
	bool dialling;			/* an iWARP connect has not ended */
	bool attended;			/* its task takes the link's events */

	struct sdp_view view;
	u64 bytes[SDP_STAT_BYTE_COUNTS];

	struct mutex lock;		/* guards all below, and posting */
	enum sdp_conn_state state;
	bool opened;			/* the handshake succeeded */
	bool peer_left;			/* closed, but looks half closed */
	bool half_open;			/* it counts against that cap */
	bool orphan;			/* its socket has been closed, */
	bool counted;			/* and the cap had room for it */
	int error;			/* why it closed; 0: in good order */
	u8 refusal;			/* enum sdp_refusal, if refused */
	u8 shutdown;			/* as the program asked */
	bool peer_invalidates;		/* it takes Send with Invalidate */
	bool contended;			/* a call waits to own a direction */
	bool requested;			/* the Hello has left, */
	unsigned long requested_at;	/* at this time */

	/* Called once, under the lock, when the handshake ends either way. */
	void (*settled)(struct sdp_conn *conn);
	void *owner;
	struct sock *sk;		/* from sdp_conn_attach() until close */

	struct sdp_engine engine;
	struct sdp_tx tx;
	struct sdp_rx rx;
	struct sdp_liveness liveness;
	struct list_head spare;		/* empty buffers of the full size */
	struct list_head ended;		/* pieces that the device still has */

	unsigned long timers;		/* a bit for each that is set */
	unsigned long deadlines[SDP_TIMER_COUNT];
	unsigned long timer_due;	/* when @timer_work runs, if pending */
};

/* conn.c */
int sdp_conn_init(void);
void sdp_conn_exit(void);
void sdp_conn_put(struct sdp_conn *conn);
void sdp_conn_attach(struct sdp_conn *conn, struct sock *sk);
void sdp_conn_uncork(struct sdp_conn *conn);
void sdp_conn_options_changed(struct sdp_conn *conn);

/* setup.c */
struct sdp_conn *sdp_conn_create(struct sock *sk, bool passive,
				 void (*settled)(struct sdp_conn *conn),
				 void *owner);
int sdp_conn_bind(struct sdp_conn *conn, const union sdp_addr *local);
int sdp_conn_connect(struct sdp_conn *conn, const union sdp_addr *peer, u8 tos);
void sdp_conn_accept(struct sdp_conn *conn, struct sdp_request *req,
		     const struct sdp_hello *hello);

/* How an active handshake stands. */
struct sdp_outcome {
	int error;			/* 0: open; -EINPROGRESS; or why not */
	u8 refusal;			/* enum sdp_refusal */
	bool requested;			/* the Hello has left, */
	unsigned long requested_at;	/* at this time */
};

void sdp_conn_outcome(struct sdp_conn *conn, bool give_up,
		      struct sdp_outcome *outcome);

/* close.c */
int sdp_conn_shutdown(struct sdp_conn *conn, u8 how);
void sdp_conn_close(struct sdp_conn *conn, long linger);
void sdp_conn_abort(struct sdp_conn *conn);

/* send.c, recv.c */
size_t sdp_conn_append(struct sdp_conn *conn, struct iov_iter *iter);
int sdp_conn_send(struct sdp_conn *conn, struct sdp_call *call);
size_t sdp_conn_nibble(struct sdp_conn *conn, struct iov_iter *iter);
int sdp_conn_recv(struct sdp_conn *conn, struct sdp_call *call);
int sdp_conn_recv_urgent(struct sdp_conn *conn, struct sock *sk,
			 struct msghdr *msg, int flags);

/* status.c */
__poll_t sdp_conn_poll_mask(const struct sdp_conn *conn, struct sock *sk);
u32 sdp_conn_inq(const struct sdp_conn *conn, const struct sock *sk);
u32 sdp_conn_outq(const struct sdp_conn *conn);
u32 sdp_conn_mss(const struct sdp_conn *conn);

static inline void sdp_conn_get(struct sdp_conn *conn)
{
	kref_get(&conn->ref);
}

#endif /* _SDP_CONN_CONN_H */
