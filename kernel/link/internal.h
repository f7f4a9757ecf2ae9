/* SPDX-License-Identifier: GPL-2.0 */
/* Shared among the files of the link layer. */
#ifndef _SDP_LINK_INTERNAL_H
#define _SDP_LINK_INTERNAL_H

#include <linux/scatterlist.h>
#include <rdma/ib_cm.h>

#include "link.h"
#include "trace.h"

/* Of work requests and completions that go through the stack at a time. */
#define SDP_BATCH		8

/* The id of a send request is its sequence number, which has 32 bits. */
#define SDP_WR_RECV		BIT_ULL(32)

/* Bits of sdp_link.events. */
enum sdp_link_event {
	SDP_EVENT_ROUTED,
	SDP_EVENT_ESTABLISHED,
	SDP_EVENT_DOWN,			/* see sdp_link.error */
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
	u8 read_depth;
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

struct sdp_mr {
	struct list_head node;
	struct ib_mr *ib;
	struct sdp_span *span;		/* while it is mapped */
	enum sdp_key_state key;
	enum dma_data_direction dir;
	bool busy;
	u32 busy_until;			/* the sq_tail that ends @busy */
	int nents;			/* as given to the DMA API */
	struct scatterlist sg[];
};

extern const struct sdp_endpoint_ops *sdp_listeners;
extern const struct cred *sdp_cm_cred;

/* quirks.c */
u32 sdp_quirks_of(const struct ib_device *device);
bool sdp_quirks_allow_netns(const struct rdma_cm_id *id);
bool sdp_quirks_allow_caller(const struct rdma_cm_id *id,
			     const struct net *callers);

/* device.c */
struct sdp_device *sdp_device_get(const struct rdma_cm_id *id, u8 read_depth,
				  struct sdp_path *path);
void sdp_device_put(struct sdp_device *dev);

/* endpoint.c */
struct rdma_cm_id *sdp_id_bind(struct net *net, const union sdp_addr *addr,
			       bool shared, rdma_cm_event_handler handler,
			       void *context);
void sdp_id_destroy(struct rdma_cm_id *id);

/* link.c */
void sdp_link_schedule(struct sdp_link *link);
void sdp_link_signal(struct sdp_link *link, enum sdp_link_event event);

/* ring.c */
struct sdp_buf *sdp_ring_pop(struct sdp_link *link);

/* qp.c */
int sdp_qp_create(struct sdp_link *link);
void sdp_qp_destroy(struct sdp_link *link);
struct sdp_wr *sdp_qp_queue(struct sdp_link *link, enum ib_wr_opcode opcode,
			    bool signal);

/* mr.c */
void sdp_mr_destroy_all(struct sdp_link *link);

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
		sdp_link_signal(link, SDP_EVENT_DOWN);
}

/* Any context. Flushes that follow a disconnect are nobody's fault. */
static inline void sdp_qp_fail(struct sdp_link *link, int error)
{
	if (!sdp_link_error(link))
		WRITE_ONCE(link->qp_failed, true);
	sdp_link_fail(link, error);
}

/* Map @len bytes at @data into @sge. */
static inline int sdp_link_map(struct sdp_link *link, struct ib_sge *sge,
			       void *data, u32 len, enum dma_data_direction dir)
{
	struct ib_device *device = link->dev->ib;

	if (sdp_should_fail(SDP_FAIL_MAP))
		return -ENOMEM;
	sge->addr = ib_dma_map_single(device, data, len, dir);
	sge->length = len;
	sge->lkey = link->pd->local_dma_lkey;
	return ib_dma_mapping_error(device, sge->addr) ? -ENOMEM : 0;
}

#endif /* _SDP_LINK_INTERNAL_H */
