/* SPDX-License-Identifier: GPL-2.0 */
/* Shared among the files of the link layer. */
#ifndef _SDP_LINK_INTERNAL_H
#define _SDP_LINK_INTERNAL_H

#include <linux/scatterlist.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cm.h>

#include "core/netns.h"
#include "link.h"
#include "trace.h"

/* Of work requests and completions that go through the stack at a time. */
#define SDP_BATCH		8

/* The id of a send request is its sequence number, which has 32 bits. */
#define SDP_WR_RECV		BIT_ULL(32)
#define SDP_WR_MARKER		BIT_ULL(33)
#define SDP_WR_SEND		BIT_ULL(34)

/* Bits of sdp_link.events. An error is in sdp_link.error. */
enum sdp_link_event {
	SDP_EVENT_ROUTED,
	SDP_EVENT_ESTABLISHED,
};

/* A pair of addresses between which there are links, or lately were. */
struct sdp_peer {
	/* All is under sdp_pool_lock. Times are in jiffies. */
	struct hlist_node node;
	u64 net_cookie;			/* never used again */
	struct in6_addr local;
	struct in6_addr addr;
	int ifindex;
	unsigned int users;		/* links, and callers */
	unsigned long expires;		/* once it has no users */
	struct sdp_token token;		/* ours */
	struct sdp_token peer_token;	/* zeros until we know it */
	struct list_head free;		/* links of ours, freed last first */
	unsigned long answered_at;
	unsigned long silent_until;
	int silent_epoch;
	unsigned long slow_at;		/* these two need no lock */
	int slow_epoch;
	unsigned int unheard;		/* links that have had no message */
};

/* A connection request, for as long as sdp_endpoint.request() runs. */
struct sdp_request {
	struct rdma_cm_id *id;
	struct sdp_device *dev;
	struct sdp_path path;
	struct sdp_ends ends;
	u8 len;
	const u8 *data;
};

/**
 * struct sdp_endpoint - a listening address
 * @id: its id
 * @request: Take @req on, or say why not. Runs under rdma_cm's handler mutex.
 * @lost: It needs closing. A device that is leaving waits for that.
 */
struct sdp_endpoint {
	struct rdma_cm_id *id;
	enum sdp_refusal (*request)(struct sdp_request *req);
	void (*lost)(struct sdp_endpoint *ep);
};

struct sdp_local {
	union sdp_addr addr;
	int ifindex;
};

struct sdp_locals {
	unsigned int count;
	bool tentative;			/* more will be usable shortly */
	struct sdp_local entries[];
};

/* An RDMA device, and what we have learnt of it. */
struct sdp_device {
	struct list_head node;		/* until the device is removed */
	struct kref ref;
	struct ib_device *ib;		/* valid while an id is bound to it */
	struct ib_event_handler events;
	atomic_t next_vector;
	u32 quirks;			/* enum sdp_quirk */
	u32 mr_pages;			/* per registration; 0: no ZCopy */
	u32 segment_pages;		/* the most that one DMA segment has */
	u32 mr_page_size;		/* the device's; PAGE_SIZE at most */
	size_t bounce_pool;		/* in bytes; 0 if DMA is direct */
	u8 read_depth;
};

/**
 * struct sdp_device_ops - who hears of the devices' events
 * @changed: Local addresses may have become usable, or have moved.
 * @failed: A port has gone down; 0 stands for all of the device's.
 */
struct sdp_device_ops {
	void (*changed)(void);
	void (*failed)(const struct sdp_device *dev, u32 port);
};

/* A send request of any kind. */
struct sdp_wr {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_reg_wr reg;
	};
	struct ib_sge sge;
};

enum sdp_key_state {
	SDP_KEY_FREE,
	SDP_KEY_STALE,			/* local, and for earlier pages */
	SDP_KEY_LOCAL,
	SDP_KEY_REMOTE,
};

/* The part of a span in its first or last page, if the device gets a copy. */
struct sdp_edge {
	struct page *page;
	struct page *copy;		/* made on first use, and kept */
	u32 offset;			/* in both */
	u32 len;			/* 0: not in use */
};

struct sdp_mr {
	struct list_head node;
	struct ib_mr *ib;
	struct sdp_span *span;		/* while it is mapped */
	enum sdp_key_state key;
	enum dma_data_direction dir;
	bool direct;			/* @sg is used without a key */
	u32 skip;			/* bytes of @sg before the span */
	bool busy;
	u32 busy_until;			/* the sq_tail that ends @busy */
	struct sdp_edge head, tail;
	int nents;			/* as given to the DMA API */
	struct scatterlist sg[];
};

extern spinlock_t sdp_pool_lock;

/* quirks.c */
u32 sdp_quirks_of(const struct ib_device *device);
bool sdp_quirks_allow_netns(const struct rdma_cm_id *id);

/* device.c */
int sdp_device_init(const struct sdp_device_ops *ops);
void sdp_device_exit(void);
struct sdp_device *sdp_device_get(const struct rdma_cm_id *id, u8 read_depth,
				  struct sdp_path *path);
void sdp_device_put(struct sdp_device *dev);
u32 sdp_device_vector(struct sdp_device *dev, int node);

/* endpoint.c */
struct rdma_cm_id *sdp_id_bind(struct net *net, const union sdp_addr *addr,
			       rdma_cm_event_handler handler, void *context);
void sdp_id_destroy(struct rdma_cm_id *id);
int sdp_endpoint_open(struct sdp_endpoint *ep, struct net *net,
		      const union sdp_addr *addr);
bool sdp_endpoint_has_moved(const struct sdp_endpoint *ep, struct net *net,
			    const union sdp_addr *addr);
struct sdp_locals *sdp_locals_get(struct net *net);

/* peer.c */
struct sdp_peer *sdp_peer_get(const struct sdp_ends *ends);
void sdp_peer_put(struct sdp_peer *peer);
void sdp_peer_note(struct sdp_peer *peer, struct net *net, bool answered);
bool sdp_peer_is_silent(struct sdp_peer *peer, struct net *net);
bool sdp_peer_verify(struct sdp_peer *peer, const struct sdp_dial *dial);
void sdp_peer_exit(void);

/* link.c */
int sdp_link_init(void);
void sdp_link_exit(void);
struct sdp_link *sdp_link_create(const struct sdp_wish *wish,
				 struct sdp_peer *peer, unsigned int most,
				 work_func_t work);
int sdp_link_make_room(struct net *net);
void sdp_link_heard(struct sdp_link *link);
void sdp_link_put(struct sdp_link *link);
void sdp_link_bury(struct sdp_link *link, work_func_t destroy);
void sdp_link_bury_later(struct sdp_link *link, unsigned long delay);
void sdp_link_forget(struct sdp_link *link);
void sdp_link_release_user(struct sdp_link *link);
void sdp_link_schedule(struct sdp_link *link);
void sdp_link_schedule_at(struct sdp_link *link, unsigned long when);
void sdp_link_schedule_free(const struct net *net);
void sdp_link_interrupt(struct sdp_link *link);
bool sdp_link_is_lent(struct sdp_link *link);
void sdp_link_list(struct sdp_link *link);
void sdp_link_unlist(struct sdp_link *link);
struct sdp_link *sdp_link_find_free(struct sdp_peer *peer, u8 tos, u32 mtu);
void sdp_link_expire_all(struct sdp_peer *peer);
void sdp_link_fail_port(const struct sdp_device *dev, u32 port);
void sdp_link_fail_address(const struct net *net, const union sdp_addr *local);

/* table.c */
int sdp_table_init(void);
void sdp_table_exit(void);
void sdp_table_add(struct sdp_link *link);
void sdp_table_remove(struct sdp_link *link);

/* cm.c */
void sdp_cm_accept(struct sdp_link *link, struct sdp_request *req);
int sdp_cm_advance(struct sdp_link *link);
void sdp_cm_disconnect(struct sdp_link *link);
void sdp_cm_take_back(struct sdp_link *link);
void sdp_cm_destroy(struct sdp_link *link);

/* pool.c */
void sdp_pool_init(const struct sdp_service_ops *ops);
enum sdp_refusal sdp_pool_request(struct sdp_request *req);

/* ring.c */
struct sdp_buf *sdp_ring_pop(struct sdp_link *link, u32 len);

/* buf.c */
int sdp_buf_to_device(struct sdp_link *link, struct sdp_buf *buf, u32 len,
		      enum dma_data_direction dir, struct ib_sge *sge);
void sdp_buf_to_cpu(struct sdp_link *link, struct sdp_buf *buf, u32 len);
void sdp_link_unmap_bufs(struct sdp_link *link);

/* bounce.c */
int sdp_bounce_charge_link(struct sdp_link *link);
void sdp_bounce_uncharge_link(struct sdp_link *link);
bool sdp_bounce_charge_region(const struct sdp_link *link, u32 pages);
void sdp_bounce_uncharge_region(const struct sdp_link *link, u32 pages);

/* span.c */
int sdp_span_map(struct sdp_link *link, struct sdp_mr *mr);
void sdp_span_unmap(struct sdp_link *link, struct sdp_mr *mr);
void sdp_span_free_edges(struct sdp_mr *mr);

/* qp.c */
int sdp_qp_create(struct sdp_link *link);
int sdp_qp_flush(struct sdp_link *link);
void sdp_qp_take_sends(struct sdp_link *link);
void sdp_qp_destroy(struct sdp_link *link);
struct sdp_wr *sdp_qp_queue(struct sdp_link *link, enum ib_wr_opcode opcode,
			    bool signal);
void sdp_qp_queue_empty_write(struct sdp_link *link, bool signal);

/* mr.c */
void sdp_mr_unmap_all(struct sdp_link *link);
void sdp_mr_destroy_all(struct sdp_link *link);

/* Return: the largest RoCE packet that fits an IP path, as enum ib_mtu. */
static inline u32 sdp_wish_mtu(const struct sdp_wish *wish)
{
	return iboe_get_mtu(wish->mtu) ?: IB_MTU_256;
}

static inline u8 sdp_id_transport(const struct rdma_cm_id *id)
{
	if (rdma_protocol_iwarp(id->device, id->port_num))
		return SDP_TRANSPORT_IWARP;
	if (rdma_protocol_roce(id->device, id->port_num))
		return SDP_TRANSPORT_ROCE;
	return SDP_TRANSPORT_IB;
}

static inline void sdp_id_reject(struct rdma_cm_id *id, enum sdp_refusal why)
{
	u8 wire[SDP_REFUSAL_LEN];

	sdp_refusal_encode(why, wire);
	rdma_reject(id, wire, sizeof(wire), IB_CM_REJ_CONSUMER_DEFINED);
}

/* Take the link down. Any context. */
static inline void sdp_link_fail(struct sdp_link *link, int error)
{
	if (!cmpxchg(&link->error, 0, error))
		sdp_link_schedule(link);
}

/* Any context. Flushes that follow a disconnect are nobody's fault. */
static inline void sdp_qp_fail(struct sdp_link *link, int error)
{
	if (!sdp_link_error(link))
		WRITE_ONCE(link->qp_failed, true);
	sdp_link_fail(link, error);
}

#endif /* _SDP_LINK_INTERNAL_H */
