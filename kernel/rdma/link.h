/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The RDMA layer as the others see it. A link is one reliable connection: a
 * connection manager id with its own PD, CQ and queue pair.
 *
 * The layer has no lock on a link. Its owner serialises the calls that post,
 * poll and map; and, apart from those, the calls that set it up and tear it
 * down, which may block for long.
 */
#ifndef _SDP_RDMA_LINK_H
#define _SDP_RDMA_LINK_H

#include <linux/sdp.h>
#include <linux/sizes.h>
#include <rdma/rdma_cm.h>

#include "addr.h"
#include "buf.h"

/* Devices round queues up to a power of two, some after adding one. */
#define SDP_SQ_DEPTH		31
#define SDP_RQ_DEPTH		31

/* A message up to this size is sent from the link's own memory. */
#define SDP_SHORT_MAX		160

#define SDP_PRIVATE_MAX		32
#define SDP_MR_BYTES_MAX	SZ_1M

struct sdp_link;
struct sdp_mr;
struct sdp_slot;

/* Bits of sdp_link_events(). */
enum {
	SDP_LINK_ROUTED,		/* call sdp_link_connect() */
	SDP_LINK_ESTABLISHED,
	SDP_LINK_DOWN,			/* see @error */
};

struct sdp_link_ops {
	/* These two run in any context, and must not call back. */
	void (*has_events)(struct sdp_link *link);
	void (*has_completions)(struct sdp_link *link);

	/* These run inside sdp_link_poll(), and pass ownership. */
	void (*received)(struct sdp_link *link, struct sdp_buf *buf);
	void (*sent)(struct sdp_link *link, struct sdp_buf *buf);
};

/* What a link runs on. It stays valid when the device is gone. */
struct sdp_path {
	char device[IB_DEVICE_NAME_MAX];
	u8 port;
	u8 transport;			/* enum sdp_transport */
	bool can_invalidate;		/* by Send with Invalidate */
	bool by_caller;			/* no worker can connect on it */
	bool tireless;			/* resends for minutes or more */
	bool keeps_pages;		/* sends what was Read, even later */
	u32 mr_pages;			/* per registration; 0: no ZCopy */
};

struct sdp_link {
	const struct sdp_link_ops *ops;
	u32 number;			/* names the connection in traces */
	struct rdma_cm_id *id;
	struct sdp_path path;
	union sdp_addr local;
	union sdp_addr peer;
	bool connected;			/* there is something to disconnect */

	/* Written by event handlers. */
	unsigned long events;
	int error;			/* the first; nothing is posted after */
	bool broken;			/* it came from the queue pair */
	u8 reply[SDP_PRIVATE_MAX];	/* from the peer's accept or reject */
	u8 reply_len;
	bool established;

	struct ib_pd *pd;
	struct ib_cq *cq;
	struct list_head posted;	/* receive buffers, oldest first */
	struct sdp_slot *slots;		/* a ring of send requests */
	u32 sq_head;			/* requests ever queued, */
	u32 sq_posted;			/* handed to the device, */
	u32 sq_done;			/* completed, but for Reads, */
	u32 sq_tail;			/* and retired */
	u32 sq_signalled;		/* sq_head after the last signalled */
	u32 max_inline;
	u8 read_depth;
	bool sq_failed;			/* later successes prove nothing */
	bool rq_failed;
	struct list_head mrs_idle;
	struct list_head mrs_mapped;
};

/* A listening address, and a connection request that arrived on one. */
struct sdp_endpoint;

struct sdp_request {
	struct rdma_cm_id *id;
	union sdp_addr local;
	union sdp_addr peer;
	int ifindex;
	u8 transport;
	u8 read_depth;
	u8 len;
	const u8 *data;
};

struct sdp_endpoint_ops {
	/* Adopt or reject @req. Return: true if it was adopted. */
	bool (*request)(struct sdp_endpoint *ep, struct sdp_request *req);
	/* It needs closing. A device that is leaving waits for that. */
	void (*lost)(struct sdp_endpoint *ep);
};

struct sdp_endpoint {
	const struct sdp_endpoint_ops *ops;
	struct rdma_cm_id *id;
	u8 transport;
};

/* Pages that hold a range without gaps. */
struct sdp_span {
	struct page **pages;
	u32 offset;
	u32 len;
	bool padded;			/* it shares no cache line */
	struct sdp_dma_owner owner;
};

/* device.c */
int sdp_device_init(void (*changed)(void));
void sdp_device_exit(void);
bool sdp_device_present(void);

/* cm.c */
int sdp_cm_init(void);
void sdp_cm_exit(void);
int sdp_cm_probe(struct net *net, const union sdp_addr *addr);
int sdp_endpoint_bind(struct sdp_endpoint *ep, struct net *net,
		      const union sdp_addr *addr,
		      const struct sdp_endpoint_ops *ops);
int sdp_endpoint_listen(struct sdp_endpoint *ep);
void sdp_endpoint_close(struct sdp_endpoint *ep);
void sdp_request_reject(struct sdp_request *req, const void *data, u8 len);
void sdp_link_init(struct sdp_link *link, const struct sdp_link_ops *ops);
int sdp_link_bind(struct sdp_link *link, struct net *net,
		  const union sdp_addr *local);
int sdp_link_resolve(struct sdp_link *link, const union sdp_addr *peer, u8 tos);
int sdp_link_connect(struct sdp_link *link, const void *data, u8 len);
void sdp_link_adopt(struct sdp_link *link, struct sdp_request *req);
int sdp_link_accept(struct sdp_link *link, const void *data, u8 len);
void sdp_link_reject(struct sdp_link *link, const void *data, u8 len);
void sdp_link_disconnect(struct sdp_link *link);
void sdp_link_destroy(struct sdp_link *link);

/* qp.c */
int sdp_link_create_qp(struct sdp_link *link);
unsigned int sdp_link_post_recvs(struct sdp_link *link, struct list_head *bufs);
void sdp_link_send_short(struct sdp_link *link, const void *data, u32 len,
			 bool signal, const u32 *invalidate);
void sdp_link_send(struct sdp_link *link, struct sdp_buf *buf);
void sdp_link_nudge(struct sdp_link *link);
void sdp_link_kick(struct sdp_link *link);
int sdp_link_reap(struct sdp_link *link);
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

/* Room enough for an expose and its Send, or for a Read or a Write. */
#define SDP_MR_WRS		3

static inline bool sdp_link_is_iwarp(const struct sdp_link *link)
{
	return link->path.transport == SDP_TRANSPORT_IWARP;
}

static inline bool sdp_link_has_events(const struct sdp_link *link)
{
	return READ_ONCE(link->events);
}

static inline unsigned long sdp_link_events(struct sdp_link *link)
{
	return xchg(&link->events, 0);
}

static inline int sdp_link_error(const struct sdp_link *link)
{
	return READ_ONCE(link->error);
}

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

#endif /* _SDP_RDMA_LINK_H */
