/* SPDX-License-Identifier: GPL-2.0 */
/* Shared among the files of the RDMA layer. */
#ifndef _SDP_RDMA_INTERNAL_H
#define _SDP_RDMA_INTERNAL_H

#include "link.h"

/* A send request of any kind. */
struct sdp_wr {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_reg_wr reg;
	};
	struct ib_sge sge;
};

/* device.c */
u8 sdp_device_transport(const struct rdma_cm_id *id);
bool sdp_device_serves(const struct rdma_cm_id *id, const struct net *net);
bool sdp_device_serves_task(const struct rdma_cm_id *id);
bool sdp_device_repeats_requests(const struct rdma_cm_id *id);
u8 sdp_device_read_depth(const struct rdma_cm_id *id);
void sdp_device_describe(const struct rdma_cm_id *id, struct sdp_path *path);

/* cm.c */
void sdp_link_fail(struct sdp_link *link, int error);

/* qp.c */
struct sdp_wr *sdp_link_queue(struct sdp_link *link, enum ib_wr_opcode opcode,
			      bool signal);
void sdp_link_destroy_qp(struct sdp_link *link);

/* mr.c */
void sdp_mr_invalidated(struct sdp_link *link, u32 rkey);
void sdp_mr_destroy_all(struct sdp_link *link);

#endif /* _SDP_RDMA_INTERNAL_H */
