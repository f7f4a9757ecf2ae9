/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The link layer as the others see it. A link is one reliable connection: a
 * connection manager id with its own PD, CQ and queue pair, the receive ring,
 * and the credits that count it.
 *
 * A link belongs to the pool, whose work item does all that can block in
 * rdma_cm, and runs the link while it is free. The pool lends it to one
 * connection at a time, its *user*. The data path has no lock here: the calls
 * that post, poll and map need "the user's lock", which is the connection's
 * while the link is lent, and sdp_link.cm_lock otherwise.
 */
#ifndef _SDP_LINK_LINK_H
#define _SDP_LINK_LINK_H

#include <linux/kref.h>
#include <linux/sdp.h>
#include <linux/sizes.h>
#include <rdma/rdma_cm.h>

#include "buf.h"
#include "core/addr.h"
#include "proto/lease.h"
#include "quirks.h"

/*
 * Of a link's two queues, by the length of its path. Devices round them up to a
 * power of two, some after adding one.
 */
#define SDP_DEPTH_MIN		31
#define SDP_DEPTH_MAX		255

/* The fewest receive buffers with which a ping-pong needs no credit update. */
#define SDP_RING_MIN		5

/* Buffers that a link sends at once, if they go through bounce buffers. */
#define SDP_BOUNCE_SENDS	3

/* Of a receive buffer, and so of the largest message. */
#define SDP_BUF_SIZE		SZ_16K

/* Of the buffers that hold a few bytes. */
#define SDP_BUF_SMALL		SZ_2K

/* A message up to this size is sent from the link's own memory. */
#define SDP_SHORT_MAX		160
#define SDP_SHORTS		32

#define SDP_MR_BYTES_MAX	SZ_1M

/* Room enough for a registration and its Send, or for a Read or a Write. */
#define SDP_MR_WRS		3

struct sdp_device;
struct sdp_link;
struct sdp_mr;
struct sdp_net;
struct sdp_peer;
struct sdp_slot;

/**
 * struct sdp_link_ops - how a link calls the user to whom it is lent
 * @interrupt: sdp_link_take_interrupt() has something. Runs in any context.
 * @released: The last call after sdp_link_destroy(). The device reaches none of
 *	the user's memory, and the regions are gone. May sleep.
 */
struct sdp_link_ops {
	void (*interrupt)(void *ctx);
	void (*released)(void *ctx);
};

/**
 * struct sdp_ask_ops - how the pool calls one who has asked for a link
 * @prepare: An Attach is about to leave. Fill it in, or return false.
 * @answered: The last call. With a @link, the peer has accepted: borrow it and
 *	return true, or have it destroyed. Otherwise @reply has the peer's
 *	refusal, or else @error says why there is none; it is 0 after a false
 *	from @prepare.
 *
 * Both may sleep, and run while somebody has sdp_link.cm_lock.
 */
struct sdp_ask_ops {
	bool (*prepare)(void *ctx, struct sdp_attach *attach);
	bool (*answered)(void *ctx, struct sdp_link *link,
			 const struct sdp_attach *reply, int error);
};

/* The two addresses of a link or a connection. Their ports do not count. */
struct sdp_ends {
	struct net *net;
	union sdp_addr local;
	union sdp_addr peer;
	int ifindex;			/* of the interface that has @local */
};

/* What a connection needs of a link. */
struct sdp_wish {
	struct sdp_ends ends;
	struct sdp_name name;
	struct mem_cgroup *memcg;	/* pays for a new link; may be NULL */
	u32 mtu;			/* of the IP path */
	u32 rtt_us;			/* likewise; 0 if unknown */
	int node;			/* where its program runs */
	u8 tos;
	bool strict;			/* it has no other way for its bytes */
	bool may_dial_back;		/* it has not caused that just now */
};

/**
 * struct sdp_service_ops - how the layer asks about a peer's connection
 * @admit: May the connection of @wish->ends and @wish->name have a link? If so,
 *	fill in the rest, and take a reference to the cgroup. @back is true if
 *	this end has asked. Runs under rdma_cm's handler mutex.
 * @attach: The peer has sent Attach. Borrow @link, and leave @reply without a
 *	refusal; or fill one in. Runs under sdp_link.cm_lock.
 */
struct sdp_service_ops {
	enum sdp_refusal (*admit)(struct sdp_wish *wish, bool back);
	void (*attach)(struct sdp_link *link, const struct sdp_attach *theirs,
		       struct sdp_attach *reply);
};

/* What a link's device can do. A copy stays valid when the device is gone. */
struct sdp_path {
	char device[IB_DEVICE_NAME_MAX];
	u32 quirks;			/* enum sdp_quirk */
	u32 mr_pages;			/* per registration; 0: no ZCopy */
	u8 port;
	u8 transport;			/* enum sdp_transport */
	u8 read_depth;			/* Reads in flight, each way */
	bool can_invalidate;		/* by Send with Invalidate */
	bool infinite_retry;		/* it resends for minutes or more */
	bool bounces;			/* its DMA takes bounce buffers */
};

enum sdp_link_state {
	SDP_LINK_IDLE,			/* active: no id yet */
	SDP_LINK_RESOLVING,		/* active: finding the peer */
	SDP_LINK_REQUESTED,		/* active: awaiting the reply */
	SDP_LINK_INCOMING,		/* passive: no queue pair yet */
	SDP_LINK_CONNECTED,
	SDP_LINK_DISCONNECTED,
	SDP_LINK_DESTROYED,
};

struct sdp_link {
	struct kref ref;
	u32 number;			/* names it in traces and in its row */
	bool has_row;
	unsigned long made;		/* in jiffies */
	struct mem_cgroup *memcg;	/* pays for what the work allocates */
	struct sdp_ends ends;
	struct sdp_peer *peer;
	struct sdp_dial dial;		/* ours or the peer's */

	/* Fixed once the link is connected. */
	struct sdp_device *dev;
	struct sdp_path path;
	struct sdp_hello theirs;
	u32 mtu;			/* enum ib_mtu; 0 but on RoCE */
	u32 wished_mtu;			/* by the connection that caused it */
	int node;			/* likewise */
	u32 depth;			/* of each queue */

	/* Under sdp_pool_lock. */
	struct list_head all_node;
	struct list_head free_node;	/* while it is free; oldest first */
	struct list_head peer_node;	/* if this end may also attach it */
	bool expired;			/* it is not to be kept */
	bool unheard;			/* it counts in sdp_peer.unheard */

	struct work_struct cm_work;
	struct delayed_work destroy_work;
	struct delayed_work timer;	/* only queues @cm_work */
	struct mutex cm_lock;		/* guards the rest of this group */
	enum sdp_link_state state;
	struct rdma_cm_id *id;
	bool needs_disconnect;		/* it did when it was given up */
	bool needs_quiet;		/* the peer may still be sending */
	bool may_block;			/* the work may wait for a connect */
	const struct sdp_ask_ops *ask_ops;	/* while someone waits for it */
	void *ask_ctx;
	struct sdp_name served;		/* of the last Attach, as we see it */
	bool strict;			/* as their wish said */
	bool kept;			/* it has been free, or lent */
	bool late;			/* it dials on, though nobody waits */
	bool bounce_charged;		/* it has its share of the pool */
	unsigned long drained_at;	/* when its last request left, or 0 */
	unsigned long stopped_at;	/* when a flush began, or 0 */

	spinlock_t user_lock;		/* guards changes to the next two */
	const struct sdp_link_ops *ops;	/* NULL unless it is lent */
	void *ctx;
	bool doomed;			/* set by the user, once */

	/* Written by event handlers. */
	unsigned long events;
	unsigned long interrupted;	/* bit 0: the CQ needs polling */
	int error;			/* the first; nothing is posted after */
	bool qp_failed;			/* @error came from the queue pair */
	bool established;
	bool down;			/* its user has been told of @error */
	u8 reply[SDP_DIAL_ACK_LEN];	/* from the peer's accept or reject */
	u8 reply_len;

	/* The rest is under the user's lock. */
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct sdp_lease lease;
	unsigned long since;		/* when it asked, or became free */
	unsigned long timer_due;	/* when @timer runs, if pending */

	struct sdp_credit credit;
	struct list_head ring;		/* posted buffers, oldest first */
	struct list_head inbox;		/* received, and not yet handled */
	struct list_head mapped;	/* buffers, whoever has them */
	/* Empty buffers of SDP_BUF_SIZE: to send, to receive, and unmapped. */
	struct list_head spare[3];
	struct sdp_buf *small;		/* one of SDP_BUF_SMALL, unmapped */
	u32 spares;			/* of all these */
	u32 ring_size;			/* buffers to keep posted */
	bool rq_failed;			/* later successes prove nothing */
	bool rq_marked;			/* a request to be flushed is posted */

	/* These count send requests since the link was made. */
	struct sdp_slot *slots;
	u32 sq_head;			/* queued */
	u32 sq_posted;			/* handed to the device */
	u32 sq_done;			/* completed, except for Reads */
	u32 sq_tail;			/* retired */
	u32 sq_signalled;		/* up to the last signalled one */
	u32 sq_bufs;			/* buffers among those not retired */
	u64 sq_bytes;			/* in the buffers that are retired */
	u32 shorts_head;		/* as @sq_head, for short messages */
	u32 shorts_tail;
	u8 (*shorts)[SDP_SHORT_MAX];
	u64 shorts_dma;
	u32 max_inline;
	bool sq_batch_has_buf;		/* between @sq_posted and @sq_head */
	bool sq_failed;			/* later successes prove nothing */
	bool sq_marked;			/* a request to be flushed is posted */
	bool sq_flushed;		/* and has completed */

	struct list_head mrs_idle;
	struct list_head mrs_mapped;
};

/* Pages that hold a range without gaps. */
struct sdp_span {
	struct page **pages;
	u32 offset;
	u32 len;
	bool for_read;			/* only a Read of ours will use it */
	bool padded;			/* it shares no cache line */
	struct sdp_dma_state dma_state;
};

/* service.c */
int sdp_service_init(const struct sdp_service_ops *ops);
void sdp_service_exit(void);
void sdp_service_open(struct net *net);
void sdp_service_wait(struct net *net);
void sdp_service_hold(struct net *net);
void sdp_service_put(struct net *net);
void sdp_service_reconfigure(struct net *net);
int sdp_service_find(struct sdp_ends *ends);
int sdp_service_choose(struct net *net, union sdp_addr *addr);

/* pool.c */
int sdp_pool_ask(const struct sdp_wish *wish, const struct sdp_ask_ops *ops,
		 void *ctx);

/* peer.c */
void sdp_link_note_slow(const struct sdp_link *link);
bool sdp_link_is_slow(const struct sdp_link *link);

/* device.c */
bool sdp_device_present(void);

/* link.c */
void sdp_link_borrow(struct sdp_link *link, const struct sdp_link_ops *ops,
		     void *ctx);
void sdp_link_return(struct sdp_link *link);
void sdp_link_destroy(struct sdp_link *link);
bool sdp_link_reclaim(void);
void sdp_note_fault(struct sdp_net *sn, u32 number, enum sdp_fault fault);

/* buf.c */
struct sdp_buf *sdp_link_get_buf(struct sdp_link *link, u32 size,
				 enum dma_data_direction dir);
void sdp_link_put_buf(struct sdp_link *link, struct sdp_buf *buf);
void sdp_link_free_spares(struct sdp_link *link);

/* ring.c */
bool sdp_link_refill(struct sdp_link *link, u32 limit);

/* qp.c */
void sdp_link_send_short(struct sdp_link *link, const void *data, u32 len,
			 bool signal, const u32 *invalidate);
void sdp_link_send(struct sdp_link *link, struct sdp_buf *buf);
void sdp_link_post_sends(struct sdp_link *link);
int sdp_link_poll_batch(struct sdp_link *link);
bool sdp_link_poll(struct sdp_link *link, int batches);

/* mr.c */
struct sdp_mr *sdp_mr_map(struct sdp_link *link, struct sdp_span *span,
			  bool dest);
bool sdp_mr_busy(const struct sdp_link *link, const struct sdp_mr *mr);
void sdp_mr_expose(struct sdp_link *link, struct sdp_mr *mr, u32 *rkey,
		   u64 *va);
void sdp_mr_read(struct sdp_link *link, struct sdp_mr *mr, u32 rkey, u64 va);
void sdp_mr_write(struct sdp_link *link, struct sdp_mr *mr, u32 offset, u32 len,
		  u32 rkey, u64 va);
bool sdp_mr_release(struct sdp_link *link, struct sdp_mr *mr);

static inline unsigned int sdp_span_pages(const struct sdp_span *span)
{
	return DIV_ROUND_UP(span->offset + span->len, PAGE_SIZE);
}

static inline int sdp_link_error(const struct sdp_link *link)
{
	return READ_ONCE(link->error);
}

/* Did the link go down by a fault of the queue pair, not by a disconnect? */
static inline bool sdp_link_qp_failed(const struct sdp_link *link)
{
	return READ_ONCE(link->qp_failed);
}

/* Has the link failed? Then one more poll finds all that came before. */
static inline bool sdp_link_is_down(const struct sdp_link *link)
{
	/* Pairs with sdp_pool_step(). */
	return smp_load_acquire(&link->down);
}

static inline bool sdp_link_interrupted(const struct sdp_link *link)
{
	return test_bit(0, &link->interrupted);
}

/* The rest need the user's lock. */

/* Return: true if the CQ needs polling, which the caller then has to do. */
static inline bool sdp_link_take_interrupt(struct sdp_link *link)
{
	return sdp_link_interrupted(link) &&
	       test_and_clear_bit(0, &link->interrupted);
}

/* Return: the oldest message that a poll has found, for the caller to keep. */
static inline struct sdp_buf *sdp_link_receive(struct sdp_link *link)
{
	struct sdp_buf *buf = sdp_buf_first(&link->inbox);

	if (buf)
		list_del(&buf->node);
	return buf;
}

/* How many more send requests can be queued now? */
static inline u32 sdp_link_room(const struct sdp_link *link)
{
	if (sdp_link_error(link))
		return 0;
	return min(link->depth - (link->sq_head - link->sq_tail),
		   SDP_SHORTS - (link->shorts_head - link->shorts_tail));
}

/* May one of them be a buffer? If not, a completion is on its way. */
static inline bool sdp_link_takes_buf(const struct sdp_link *link)
{
	return !link->path.bounces || link->sq_bufs < SDP_BOUNCE_SENDS;
}

/* A number that grows whenever a send request completes. */
static inline u32 sdp_link_retired(const struct sdp_link *link)
{
	return link->sq_tail;
}

/* Has the device buffers to send? */
static inline bool sdp_link_sending(const struct sdp_link *link)
{
	return link->sq_bufs;
}

/* The bytes of all those that it has sent. */
static inline u64 sdp_link_sent(const struct sdp_link *link)
{
	return link->sq_bytes;
}

/* Is a send completion certain to come? */
static inline bool sdp_link_busy(const struct sdp_link *link)
{
	return link->sq_bufs || (s32)(link->sq_signalled - link->sq_tail) > 0;
}

static inline bool sdp_link_ring_full(const struct sdp_link *link)
{
	return link->credit.posted >= link->ring_size;
}

/* Double the ring, up to @most buffers. */
static inline void sdp_link_grow_ring(struct sdp_link *link, u32 most)
{
	if (!link->path.bounces && link->ring_size < most)
		link->ring_size = min3(link->ring_size * 2, most, link->depth);
}

/* It is only by using them that the peer can give posted buffers back. */
static inline void sdp_link_shrink_ring(struct sdp_link *link)
{
	link->ring_size = SDP_RING_MIN;
}

/* Does it hold more buffers than an idle link needs? */
static inline bool sdp_link_has_surplus(const struct sdp_link *link)
{
	return link->spares || link->credit.posted > SDP_RING_MIN;
}

#endif /* _SDP_LINK_LINK_H */
