/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a connection has beside its TCP sock, the anchor: its queues, and the
 * link that is attached to it. It is made when a link is first wanted, and has
 * its own reference count, since giving a link back can outlast the socket.
 *
 * This layer never locks the anchor. It publishes what it needs done there.
 *
 * Documentation/architecture.rst has the lock order of the whole module.
 */
#ifndef _SDP_CONN_CONN_H
#define _SDP_CONN_CONN_H

#include <linux/kref.h>
#include <linux/workqueue.h>
#include <net/tcp.h>

#include "core/netns.h"
#include "link/link.h"
#include "proto/anchor.h"

/* From a data call whose stream goes on by TCP. No program ever sees it. */
#define SDP_EANCHOR	EREMOTE

enum sdp_conn_state {
	SDP_CONN_OPEN,
	SDP_CONN_ABORTING,		/* the last bytes go ahead of a reset */
	SDP_CONN_CLOSED,
};

enum sdp_attachment {
	SDP_DETACHED,
	SDP_ATTACHED,
	SDP_LOST,			/* the link is to be destroyed */
	SDP_DYING,			/* its device may have our pages */
};

enum sdp_timer {
	SDP_TIMER_CLOSE,		/* an abort or an orphan */
	SDP_TIMER_CORK,
	SDP_TIMER_GIVE_UP,		/* on bytes that a link has left */
	/* The rest run only while a link is attached. */
	SDP_TIMER_CREDIT,		/* a late update, or an allocation */
	SDP_TIMER_SOURCE,
	SDP_TIMER_SINK,
	SDP_TIMER_SURPLUS,		/* buffers that are not needed */
	SDP_TIMER_PROBE,
	SDP_TIMER_QUEUE,		/* a send queue with infinite retry */
	SDP_TIMER_ACK,			/* or the last bytes stay in doubt */
	SDP_TIMER_IDLE,
	SDP_TIMER_CHECK,		/* of eligibility, and of the anchor */
	SDP_TIMER_DETACH,
	SDP_TIMER_COUNT,
};

/* A check waits for the next link, or changing links would dodge it. */
#define SDP_TIMERS_WITHOUT_LINK \
	((BIT(SDP_TIMER_CREDIT) - 1) | BIT(SDP_TIMER_CHECK))

/* What the socket layer has to do. Each holds until it is done. */
enum sdp_need {
	SDP_NEED_INPUT	= BIT(0),	/* fetch the bytes before a Switch */
	SDP_NEED_OUTPUT	= BIT(1),	/* write the send queue to TCP */
	SDP_NEED_FIN	= BIT(2),
	SDP_NEED_RESET	= BIT(3),	/* after that, if both are set */
	SDP_NEED_LINK	= BIT(4),	/* a strict sender has bytes waiting */
	SDP_NEED_PEER	= BIT(5),	/* likewise, but the peer has closed */
	SDP_NEED_CHECK	= BIT(6),	/* may it still have its link? */
	SDP_NEED_SHUT_RD = BIT(7),	/* the peer will repeat no bytes */
	SDP_NEED_MORE	= BIT(8),	/* fetch bytes to reach SO_RCVLOWAT */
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
	struct list_head retained;	/* posted, and not acknowledged */
	u32 in_flight;			/* bytes, in those and in pieces */
	u32 mem;			/* the memory that holds all */
	u32 retained_mem;		/* of that, what @retained has */
	struct sdp_buf *returning;	/* what TCP is being given */
	unsigned long moved_at;		/* when some last left */
	unsigned long starved_at;	/* when memory last ran out; or 0 */
	u8 early;			/* buffers with room, sent while busy */
	bool corked;
	bool stalled;			/* for want of credits */
	bool zcopy_wait;		/* the owner waits for its pieces */

	/* ZCopy pieces, in stream order. Then they go to conn.ended. */
	struct list_head written;	/* await only an acknowledgment */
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
	struct list_head reading;	/* pieces that a Read is filling */
	struct sdp_piece *sink_avail;	/* the piece that we have advertised */
	u32 zcopy_len;			/* of the last arrival; 0 if BCopy */
	const struct task_struct *reader;	/* the last; only compared */
	u32 read_max;			/* for a call that cannot wait */
	bool impatient;			/* the last was such a call */
	bool copies;			/* it had ZCopy off */
	bool can_wait;			/* as the last SrcAvail said */
	bool owed;			/* declined bytes had been readable */
	bool cramped;			/* its cgroup has no room for growth */
	u8 bounced;			/* 1 or 2 last Reads were not direct */
	u8 run;				/* full messages in a row */
	bool draining;			/* its ring is being given back */
	u32 ring_max;			/* the most buffers that it has had */
	u32 lap;			/* large messages since @lap_at */
	u64 lap_at;			/* in ns */
	unsigned int readers;		/* tasks inside recvmsg() */
	bool arrived;			/* the socket has not heard of it yet */

	u8 urgent;			/* enum sdp_urgent */
	u8 urgent_byte;
	bool had_urgent;		/* so TCP's might be a repeat */
	u64 urgent_at;
};

enum sdp_way {
	SDP_WAY_BCOPY,
	SDP_WAY_ZCOPY,
	SDP_WAY_NONE,
};

/* How long a way takes, in ns. */
struct sdp_cost {
	s64 per_kib;			/* for ZCopy, without the round trips */
	u64 busy;			/* the next sample's time so far */
	u64 bytes;			/* and its bytes */
	unsigned long expires;		/* in jiffies: a trial is then due */
	bool known;
	bool cut;			/* a sample ended in mid-stream */
	bool fresh;			/* no trial has begun since */
	bool warm;			/* it has had a trial's second round */
};

struct sdp_choice {
	struct sdp_cost costs[SDP_WAY_NONE];
	u64 since;			/* when @way was last charged, in ns */
	u64 moved;			/* its count of bytes at that time */
	u32 size;			/* of the last ZCopy send, or 0 */
	u32 step;			/* what the peer reads at a time */
	u32 reports;			/* of its Reads, for the next sample */
	u32 trial;			/* bytes left for @on_trial */
	u8 on_trial;			/* enum sdp_way */
	u8 way;				/* enum sdp_way: that is being timed */
	bool copying;			/* BCopy has a large send's bytes */
};

/* Times are in jiffies. */
struct sdp_keepalive {
	unsigned long user_timeout;	/* TCP_USER_TIMEOUT, or 0 */
	unsigned long heard_at;
	unsigned long probed_at;
	unsigned long sending_since;
	unsigned long served_at;	/* when the stream last had a way */
	unsigned long retired_at;	/* when @retired last changed */
	unsigned long flood_since;
	u32 retired;			/* as sdp_link_retired() */
	u32 segments;			/* TCP's, at the first challenge */
	u32 lost_segments;		/* TCP's, when it took over */
	u16 flood_count;		/* idle messages in a row */
	u8 challenges;			/* that TCP has not answered */
	bool probing;			/* nothing was heard since */
	bool sending;
	bool blocked;			/* so the link must carry no bytes */
};

/* What poll(), ioctl() and /proc read, without the lock. */
struct sdp_view {
	u64 acked;			/* bytes that links have delivered */
	u32 inq;			/* with what the peer has advertised */
	u32 to_mark;			/* bytes before the urgent one */
	u32 in_flight;
	u32 unsent;
	u32 wmem;
	int error;			/* with SDP_NEED_RESET */
	u16 needs;			/* enum sdp_need */
	u8 shutdown;			/* as the program asked */
	u8 sender;			/* enum sdp_sender_state */
	bool linked;			/* it has a link, in whatever state */
	bool may_switch;
	bool rx_ours;			/* a receive must not go to TCP */
	bool fenced;			/* TCP's next bytes may be ours */
	bool repeating;			/* they are bytes that we have */
	bool watch;			/* what TCP gets concerns this layer */
	bool urgent;			/* MSG_OOB would return a byte */
	bool rx_full;			/* no more comes until some is read */
	bool pressure;			/* memory is short */
};

#define SDP_NO_MARK	U32_MAX

/**
 * struct sdp_conn_ops - how a connection calls the socket layer
 * @needs: sdp_view.needs has gained a bit.
 * @attached: It has a link.
 * @detached: The link has gone, by @loss or else for the reason @why.
 * @probed: The peer wants to see a segment on the anchor.
 *
 * All run under sdp_conn.lock, and never after sdp_conn_stop(). A connection
 * wakes its socket through the sock's own callbacks.
 */
struct sdp_conn_ops {
	void (*needs)(void *ctx);
	void (*attached)(void *ctx);
	void (*detached)(void *ctx, enum sdp_refusal why, enum sdp_loss loss);
	void (*probed)(void *ctx);
};

struct sdp_conn {
	struct kref ref;
	struct sock *sk;		/* we hold it as long as we exist */
	struct sdp_net *sn;
	struct mem_cgroup *memcg;	/* pays for what workers allocate */
	struct rcu_head rcu;

	/* Completions go to a task that sleeps here, or else to @poll_work. */
	wait_queue_head_t wait;
	struct work_struct poll_work;
	struct delayed_work timer_work;

	struct sdp_view view;
	u64 bytes[SDP_STAT_BYTE_COUNTS];

	struct mutex lock;		/* guards all below, and posting */
	enum sdp_conn_state state;
	int error;			/* to reset the anchor with, or 0 */
	u8 shutdown;			/* as the program asked */
	bool fin_first;			/* FIN was due before the reset */
	bool orphan;			/* its socket has been closed */
	bool orphan_charged;		/* it counts against max_orphans */
	bool peer_closed;		/* so has the peer's */
	bool contended;			/* a call waits to own a direction */
	bool check_due;

	const struct sdp_conn_ops *ops;	/* NULL once it has been stopped */
	void *ctx;

	enum sdp_attachment attachment;
	struct sdp_link *link;		/* to be used only if SDP_ATTACHED */
	/* These describe the last link. */
	struct sdp_path path;
	int ifindex;
	u32 number;			/* 0 before the first */
	u32 rtt;			/* in ns; 0 if unknown */
	u32 mss;			/* the largest payload that we send */
	u8 loss;			/* enum sdp_loss: why it was lost */
	u8 refusal;			/* enum sdp_refusal: why it went back */
	bool peer_invalidates;		/* it takes Send with Invalidate */
	unsigned long active_at;	/* when it last carried bytes */

	u32 losses;
	u32 returns;
	u8 last_loss;			/* enum sdp_loss */

	struct sdp_anchor anchor;
	struct sdp_engine engine;	/* valid only if SDP_ATTACHED */
	struct sdp_tx tx;
	struct sdp_rx rx;
	struct sdp_choice choice;
	struct sdp_keepalive keepalive;
	struct list_head ended;		/* pieces that the device still has */

	unsigned long timers;		/* a bit for each that is set */
	unsigned long deadlines[SDP_TIMER_COUNT];
	unsigned long timer_due;	/* when @timer_work runs, if pending */
};

/* conn.c */
int sdp_conn_init(void);
void sdp_conn_exit(void);
struct sdp_conn *sdp_conn_create(struct sock *sk, struct mem_cgroup *memcg,
				 bool client, bool strict);
void sdp_conn_refresh(struct sdp_conn *conn);
void sdp_conn_uncork(struct sdp_conn *conn);
void sdp_conn_reconfigure(struct sdp_conn *conn);
void sdp_conn_shutdown(struct sdp_conn *conn, u8 how);
void sdp_conn_close(struct sdp_conn *conn, bool reset, long linger);
void sdp_conn_fail(struct sdp_conn *conn, int error);
void sdp_conn_anchor_closed(struct sdp_conn *conn, bool reset);
void sdp_conn_stop(struct sdp_conn *conn);

/* attach.c */
bool sdp_conn_ask(struct sdp_conn *conn, struct sdp_attach *ours);
bool sdp_conn_answered(struct sdp_conn *conn, struct sdp_link *link,
		       const struct sdp_attach *reply);
void sdp_conn_offered(struct sdp_conn *conn, struct sdp_link *link,
		      const struct sdp_attach *theirs,
		      struct sdp_attach *reply);
void sdp_conn_checked(struct sdp_conn *conn, enum sdp_refusal why);

/* switch.c */
bool sdp_conn_switch(struct sdp_conn *conn, u32 seq);
u32 sdp_conn_wants(struct sdp_conn *conn, u32 seq, size_t more);
u32 sdp_conn_input(struct sdp_conn *conn, u32 seq, struct sdp_buf *buf);
void sdp_conn_drop_mark(struct sdp_conn *conn);
void sdp_conn_input_stops(struct sdp_conn *conn, bool ended);
struct sdp_buf *sdp_conn_output(struct sdp_conn *conn, u32 written,
				bool *record);

/* state.c */
void sdp_conn_put(struct sdp_conn *conn);

/* status.c */
__poll_t sdp_conn_poll_mask(const struct sdp_conn *conn, __poll_t tcp);
void sdp_conn_info(struct sdp_conn *conn, struct sdp_info *info);

/* The rest need no lock. */

static inline void sdp_conn_get(struct sdp_conn *conn)
{
	kref_get(&conn->ref);
}

/* Return: the least round trip that TCP has seen, up to 1 s; or 0. */
static inline u32 sdp_anchor_rtt_us(const struct sock *sk)
{
	/* Any recent value will do. */
	u32 rtt = data_race(tcp_min_rtt(tcp_sk(sk)));

	return rtt == ~0U ? 0 : min_t(u32, rtt, USEC_PER_SEC);
}

/* Tie a new connection to its socket, whose first byte had @seq. */
static inline void sdp_conn_bind(struct sdp_conn *conn,
				 const struct sdp_conn_ops *ops, void *ctx,
				 u32 seq, u8 shutdown)
{
	conn->anchor.seq = seq;
	conn->ops = ops;
	conn->ctx = ctx;
	conn->shutdown = shutdown;
}

static inline u16 sdp_conn_needs(const struct sdp_conn *conn)
{
	/* Pairs with sdp_conn_publish(), which stores the rest first. */
	return smp_load_acquire(&conn->view.needs);
}

/* Return: the directions in which TCP may be shut down, given these @needs. */
static inline u8 sdp_needs_shutdown(u16 needs)
{
	return (needs & SDP_NEED_FIN ? SEND_SHUTDOWN : 0) |
	       (needs & SDP_NEED_SHUT_RD ? RCV_SHUTDOWN : 0);
}

/* Do sends have to go through this layer? */
static inline bool sdp_conn_has_tx(const struct sdp_conn *conn)
{
	return READ_ONCE(conn->view.sender) != SDP_SENDER_PLAIN;
}

static inline bool sdp_conn_has_rx(const struct sdp_conn *conn)
{
	return READ_ONCE(conn->view.rx_ours);
}

/* Bytes that the peer has not acknowledged. */
static inline u32 sdp_conn_outq(const struct sdp_conn *conn)
{
	return READ_ONCE(conn->view.unsent) + READ_ONCE(conn->view.in_flight);
}

#endif /* _SDP_CONN_CONN_H */
