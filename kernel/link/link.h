/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The link layer as the others see it. A link is one reliable connection: a
 * connection manager id with its own PD, CQ and queue pair, the receive ring,
 * and the credits that count it.
 *
 * A link has its own reference count, and its own work item for all that can
 * block in rdma_cm. Its owner attaches to it, and hears of it through struct
 * sdp_link_ops. The data path has no lock here. The owner serialises the calls
 * that post, poll and map with a lock of its own, "the owner's lock" below,
 * and may make them from ->hello() until sdp_link_detach().
 */
#ifndef _SDP_LINK_LINK_H
#define _SDP_LINK_LINK_H

#include <linux/kref.h>
#include <linux/sdp.h>
#include <linux/sizes.h>
#include <rdma/rdma_cm.h>

#include "buf.h"
#include "core/addr.h"
#include "proto/credit.h"
#include "quirks.h"

/* Devices round queues up to a power of two, some after adding one. */
#define SDP_SQ_DEPTH		31
#define SDP_RQ_DEPTH		31

/* The fewest receive buffers with which a ping-pong needs no credit update. */
#define SDP_RING_MIN		5

/* Of a receive buffer, and so of the largest message. */
#define SDP_BUF_SIZE		SZ_16K

/* A message up to this size is sent from the link's own memory. */
#define SDP_SHORT_MAX		160

#define SDP_MR_BYTES_MAX	SZ_1M

/* Room enough for a registration and its Send, or for a Read or a Write. */
#define SDP_MR_WRS		3

struct sdp_device;
struct sdp_mr;
struct sdp_slot;

/**
 * struct sdp_link_ops - how a link calls its owner
 * @hello: The queue pair exists. Fill the receive ring, and encode the Hello,
 *	or without @active the HelloAck. Returns its length, or an error.
 * @hello_ack: The peer has accepted our Hello.
 * @down: The link has failed, or the peer has disconnected. What was received
 *	before that can still be polled. The owner has to detach.
 * @detached: The last call. The device reaches none of the owner's memory.
 * @interrupt: The CQ needs polling. Runs in any context.
 * @received: A message has arrived in @buf, which is now the owner's.
 * @sent: The buffer of sdp_link_send() is the owner's again.
 *
 * The first four run under sdp_link.cm_lock, and may sleep. The last two run
 * inside the owner's own call to poll.
 */
struct sdp_link_ops {
	int (*hello)(void *ctx, bool active, u8 *wire);
	void (*hello_ack)(void *ctx, const u8 *wire, u32 len);
	void (*down)(void *ctx, int error, enum sdp_refusal refusal);
	void (*detached)(void *ctx);
	void (*interrupt)(void *ctx);
	void (*received)(void *ctx, struct sdp_buf *buf);
	void (*sent)(void *ctx, struct sdp_buf *buf);
};

/* Where a link runs. A copy stays valid when the device is gone. */
struct sdp_path {
	union sdp_addr local;
	union sdp_addr peer;
	char device[IB_DEVICE_NAME_MAX];
	u32 quirks;			/* enum sdp_quirk */
	u32 mr_pages;			/* per registration; 0: no ZCopy */
	u8 port;
	u8 transport;			/* enum sdp_transport */
	u8 read_depth;			/* Reads in flight, each way */
	bool can_invalidate;		/* by Send with Invalidate */
	bool infinite_retry;		/* it resends for minutes or more */
	bool by_caller;			/* no worker can connect on it */
};

enum sdp_link_state {
	SDP_LINK_IDLE,
	SDP_LINK_RESOLVING,		/* active: finding the peer */
	SDP_LINK_REQUESTED,		/* active: awaiting the reply */
	SDP_LINK_INCOMING,		/* passive: no queue pair yet */
	SDP_LINK_CONNECTED,
	SDP_LINK_DISCONNECTED,
	SDP_LINK_DESTROYED,
};

struct sdp_link {
	struct kref ref;
	u32 number;			/* names it in traces */
	const struct sdp_link_ops *ops;
	void *ctx;
	struct mem_cgroup *memcg;	/* pays for what the work allocates */

	/* Fixed once the link has its id. */
	struct sdp_device *dev;
	struct sdp_path path;

	struct work_struct cm_work;
	struct mutex cm_lock;		/* guards changes to the next four */
	enum sdp_link_state state;
	struct rdma_cm_id *id;
	bool may_block;			/* the work may wait for a connect */
	bool inline_cm;			/* the connecting task takes events */

	bool detaching;			/* set by the owner, once */

	/* Written by event handlers. */
	unsigned long events;
	int error;			/* the first; nothing is posted after */
	bool qp_failed;			/* @error came from the queue pair */
	bool established;
	u8 reply[SDP_HELLO_LEN];	/* from the peer's accept or reject */
	u8 reply_len;

	/*
	 * The rest is the work's before ->hello() and once @detaching is set.
	 * In between it is under the owner's lock.
	 */
	struct ib_pd *pd;
	struct ib_cq *cq;

	struct sdp_credit credit;
	struct list_head ring;		/* posted buffers, oldest first */
	struct list_head spare;		/* empty buffers of SDP_BUF_SIZE */
	u8 ring_size;			/* buffers to keep posted */
	bool rq_failed;			/* later successes prove nothing */

	/* These count send requests since the link was made. */
	struct sdp_slot *slots;
	u32 sq_head;			/* queued */
	u32 sq_posted;			/* handed to the device */
	u32 sq_done;			/* completed, except for Reads */
	u32 sq_tail;			/* retired */
	u32 sq_signalled;		/* up to the last signalled one */
	u32 max_inline;
	bool sq_failed;			/* later successes prove nothing */

	struct list_head mrs_idle;
	struct list_head mrs_mapped;
};

/* A connection request, for as long as sdp_endpoint_ops.request() runs. */
struct sdp_request {
	struct rdma_cm_id *id;
	struct sdp_device *dev;
	struct sdp_path path;
	int ifindex;
	u8 len;
	const u8 *data;
};

/* A listening address. */
struct sdp_endpoint {
	struct rdma_cm_id *id;
	u32 quirks;			/* enum sdp_quirk */
	u8 transport;			/* enum sdp_transport */
};

/**
 * struct sdp_endpoint_ops - how the layer calls those who listen
 * @request: Accept or reject @req. Returns true if it was accepted. Runs under
 *	rdma_cm's handler mutex.
 * @lost: @ep needs closing. A device that is leaving waits for that.
 * @devices_changed: More local addresses may have become usable.
 */
struct sdp_endpoint_ops {
	bool (*request)(struct sdp_endpoint *ep, struct sdp_request *req);
	void (*lost)(struct sdp_endpoint *ep);
	void (*devices_changed)(void);
};

/* Pages that hold a range without gaps. */
struct sdp_span {
	struct page **pages;
	u32 offset;
	u32 len;
	bool padded;			/* it shares no cache line */
	struct sdp_dma_state dma_state;
};

/* device.c */
int sdp_device_init(const struct sdp_endpoint_ops *ops);
void sdp_device_exit(void);
bool sdp_device_present(void);

/* endpoint.c */
int sdp_endpoint_probe(struct net *net, const union sdp_addr *addr);
int sdp_endpoint_bind(struct sdp_endpoint *ep, struct net *net,
		      const union sdp_addr *addr);
int sdp_endpoint_listen(struct sdp_endpoint *ep);
void sdp_endpoint_close(struct sdp_endpoint *ep);
void sdp_request_reject(struct sdp_request *req, enum sdp_refusal why);

/* link.c */
int sdp_link_init(void);
void sdp_link_exit(void);
void sdp_link_put(struct sdp_link *link);
void sdp_link_detach(struct sdp_link *link);

/* cm.c */
struct sdp_link *sdp_link_create(struct mem_cgroup *memcg);
int sdp_link_bind(struct sdp_link *link, struct net *net,
		  const union sdp_addr *local, const union sdp_addr *peer);
int sdp_link_connect(struct sdp_link *link, u8 tos);
void sdp_link_accept(struct sdp_link *link, struct sdp_request *req);

/* ring.c */
struct sdp_buf *sdp_link_get_buf(struct sdp_link *link, u32 size);
bool sdp_link_refill(struct sdp_link *link, u32 limit);

/* qp.c */
void sdp_link_send_short(struct sdp_link *link, const void *data, u32 len,
			 bool signal, const u32 *invalidate);
void sdp_link_send(struct sdp_link *link, struct sdp_buf *buf);
void sdp_link_zero_write(struct sdp_link *link);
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

/**
 * sdp_link_attach() - become the owner of a link
 * @link: a new link, on which nothing can happen yet
 * @ops: the owner's callbacks
 * @ctx: their first argument, which has to live until ->detached()
 *
 * Context: Any.
 */
static inline void sdp_link_attach(struct sdp_link *link,
				   const struct sdp_link_ops *ops, void *ctx)
{
	link->ops = ops;
	link->ctx = ctx;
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

/* The rest need the owner's lock. */

/* How many more send requests can be queued now? */
static inline u32 sdp_link_room(const struct sdp_link *link)
{
	if (sdp_link_error(link))
		return 0;
	return SDP_SQ_DEPTH - (link->sq_head - link->sq_tail);
}

/* A number that grows whenever a send request completes. */
static inline u32 sdp_link_retired(const struct sdp_link *link)
{
	return link->sq_tail;
}

/* Is a send completion certain to come? */
static inline bool sdp_link_busy(const struct sdp_link *link)
{
	return (s32)(link->sq_signalled - link->sq_tail) > 0;
}

static inline bool sdp_link_ring_full(const struct sdp_link *link)
{
	return link->credit.posted >= link->ring_size;
}

/* A sender that runs out of credits while we keep up needs a larger ring. */
static inline void sdp_link_grow_ring(struct sdp_link *link)
{
	if (sdp_credit_theirs(&link->credit) < SDP_MIN_BUFS)
		link->ring_size = min(link->ring_size * 2, SDP_RQ_DEPTH);
}

/* Keep @buf for the next sdp_link_get_buf(), if it has the full size. */
static inline void sdp_link_put_buf(struct sdp_link *link, struct sdp_buf *buf)
{
	if (buf->size == SDP_BUF_SIZE)
		list_add_tail(&buf->node, &link->spare);
	else
		sdp_buf_free(buf);
}

static inline bool sdp_link_has_spares(const struct sdp_link *link)
{
	return !list_empty(&link->spare);
}

static inline void sdp_link_free_spares(struct sdp_link *link)
{
	sdp_buf_free_list(&link->spare);
}

#endif /* _SDP_LINK_LINK_H */
