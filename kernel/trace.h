/* SPDX-License-Identifier: GPL-2.0 */
/* Tracepoints. A peer can cause any of them, so none of this is logged. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM sdp

#if !defined(_SDP_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _SDP_TRACE_H

#include <linux/tracepoint.h>
#include <rdma/ib_verbs.h>

#include "proto/wire.h"

#define SDP_TRACE_MIDS							\
	{ 0x04, "SendSm" },						\
	{ 0x05, "RdmaWrCompl" }, { 0x06, "RdmaRdCompl" },		\
	{ 0x07, "ModeChange" }, { 0x08, "SrcAvailCancel" },		\
	{ 0x09, "SinkAvailCancel" }, { 0x0a, "SinkCancelAck" },		\
	{ 0x0b, "ChRcvBuf" }, { 0x0c, "ChRcvBufAck" },			\
	{ 0x12, "Attach" }, { 0x13, "AttachReply" },			\
	{ 0x14, "Switch" }, { 0x15, "Ready" }, { 0x16, "Detach" },	\
	{ 0xfd, "SinkAvail" }, { 0xfe, "SrcAvail" }, { 0xff, "Data" }

TRACE_DEFINE_ENUM(IB_WR_SEND);
TRACE_DEFINE_ENUM(IB_WR_SEND_WITH_INV);
TRACE_DEFINE_ENUM(IB_WR_RDMA_READ);
TRACE_DEFINE_ENUM(IB_WR_RDMA_WRITE);
TRACE_DEFINE_ENUM(IB_WR_REG_MR);
TRACE_DEFINE_ENUM(IB_WR_LOCAL_INV);
TRACE_DEFINE_ENUM(IB_SEND_SIGNALED);
TRACE_DEFINE_ENUM(IB_SEND_INLINE);
TRACE_DEFINE_ENUM(IB_ACCESS_LOCAL_WRITE);
TRACE_DEFINE_ENUM(IB_ACCESS_REMOTE_READ);
TRACE_DEFINE_ENUM(IB_ACCESS_REMOTE_WRITE);
TRACE_DEFINE_ENUM(IB_WC_SUCCESS);
TRACE_DEFINE_ENUM(IB_WC_LOC_LEN_ERR);
TRACE_DEFINE_ENUM(IB_WC_LOC_QP_OP_ERR);
TRACE_DEFINE_ENUM(IB_WC_LOC_PROT_ERR);
TRACE_DEFINE_ENUM(IB_WC_WR_FLUSH_ERR);
TRACE_DEFINE_ENUM(IB_WC_MW_BIND_ERR);
TRACE_DEFINE_ENUM(IB_WC_BAD_RESP_ERR);
TRACE_DEFINE_ENUM(IB_WC_LOC_ACCESS_ERR);
TRACE_DEFINE_ENUM(IB_WC_REM_INV_REQ_ERR);
TRACE_DEFINE_ENUM(IB_WC_REM_ACCESS_ERR);
TRACE_DEFINE_ENUM(IB_WC_REM_OP_ERR);
TRACE_DEFINE_ENUM(IB_WC_RETRY_EXC_ERR);
TRACE_DEFINE_ENUM(IB_WC_RNR_RETRY_EXC_ERR);
TRACE_DEFINE_ENUM(IB_WC_FATAL_ERR);
TRACE_DEFINE_ENUM(IB_WC_GENERAL_ERR);

#define SDP_TRACE_STATUSES						\
	{ IB_WC_SUCCESS, "SUCCESS" },					\
	{ IB_WC_LOC_LEN_ERR, "LOC_LEN_ERR" },				\
	{ IB_WC_LOC_QP_OP_ERR, "LOC_QP_OP_ERR" },			\
	{ IB_WC_LOC_PROT_ERR, "LOC_PROT_ERR" },				\
	{ IB_WC_WR_FLUSH_ERR, "WR_FLUSH_ERR" },				\
	{ IB_WC_MW_BIND_ERR, "MW_BIND_ERR" },				\
	{ IB_WC_BAD_RESP_ERR, "BAD_RESP_ERR" },				\
	{ IB_WC_LOC_ACCESS_ERR, "LOC_ACCESS_ERR" },			\
	{ IB_WC_REM_INV_REQ_ERR, "REM_INV_REQ_ERR" },			\
	{ IB_WC_REM_ACCESS_ERR, "REM_ACCESS_ERR" },			\
	{ IB_WC_REM_OP_ERR, "REM_OP_ERR" },				\
	{ IB_WC_RETRY_EXC_ERR, "RETRY_EXC_ERR" },			\
	{ IB_WC_RNR_RETRY_EXC_ERR, "RNR_RETRY_EXC_ERR" },		\
	{ IB_WC_FATAL_ERR, "FATAL_ERR" },				\
	{ IB_WC_GENERAL_ERR, "GENERAL_ERR" }

#define SDP_TRACE_WRS							\
	{ IB_WR_SEND, "SEND" },						\
	{ IB_WR_SEND_WITH_INV, "SEND_WITH_INV" },			\
	{ IB_WR_RDMA_READ, "RDMA_READ" },				\
	{ IB_WR_RDMA_WRITE, "RDMA_WRITE" },				\
	{ IB_WR_REG_MR, "REG_MR" },					\
	{ IB_WR_LOCAL_INV, "LOCAL_INV" }

#define SDP_TRACE_SEND_FLAGS						\
	{ IB_SEND_SIGNALED, "SIGNALED" },				\
	{ IB_SEND_INLINE, "INLINE" }

#define SDP_TRACE_ACCESS						\
	{ IB_ACCESS_LOCAL_WRITE, "LOCAL_WRITE" },			\
	{ IB_ACCESS_REMOTE_READ, "REMOTE_READ" },			\
	{ IB_ACCESS_REMOTE_WRITE, "REMOTE_WRITE" }

DECLARE_EVENT_CLASS(sdp_msg,
	TP_PROTO(u32 conn, const struct sdp_msg *msg),
	TP_ARGS(conn, msg),
	TP_STRUCT__entry(
		__field(u32, conn)
		__field(u32, mseq)
		__field(u32, mseq_ack)
		__field(u32, payload)
		__field(u32, bytes)
		__field(u16, bufs)
		__field(u8, mid)
		__field(u8, flags)
	),
	TP_fast_assign(
		__entry->conn = conn;
		__entry->mseq = msg->mseq;
		__entry->mseq_ack = msg->mseq_ack;
		__entry->payload = msg->payload;
		__entry->bytes = msg->advert.len ?: msg->count;
		__entry->bufs = msg->bufs;
		__entry->mid = msg->mid;
		__entry->flags = msg->flags;
	),
	TP_printk("conn=%u %s flags=%#x seq=%u ack=%u bufs=%u payload=%u bytes=%u",
		  __entry->conn, __print_symbolic(__entry->mid, SDP_TRACE_MIDS),
		  __entry->flags, __entry->mseq, __entry->mseq_ack,
		  __entry->bufs, __entry->payload, __entry->bytes)
);

DEFINE_EVENT(sdp_msg, sdp_msg_tx,
	TP_PROTO(u32 conn, const struct sdp_msg *msg),
	TP_ARGS(conn, msg)
);

DEFINE_EVENT(sdp_msg, sdp_msg_rx,
	TP_PROTO(u32 conn, const struct sdp_msg *msg),
	TP_ARGS(conn, msg)
);

TRACE_EVENT(sdp_mr_reg,
	TP_PROTO(u32 conn, const struct ib_reg_wr *wr, int nents),
	TP_ARGS(conn, wr, nents),
	TP_STRUCT__entry(
		__field(u32, conn)
		__field(u32, key)
		__field(u32, offset)
		__field(u32, length)
		__field(int, nents)
		__field(int, access)
	),
	TP_fast_assign(
		__entry->conn = conn;
		__entry->key = wr->key;
		__entry->offset = wr->mr->iova;
		__entry->length = wr->mr->length;
		__entry->nents = nents;
		__entry->access = wr->access;
	),
	TP_printk("conn=%u key=%#x offset=%u length=%u nents=%d access=%s",
		  __entry->conn, __entry->key, __entry->offset, __entry->length,
		  __entry->nents,
		  __print_flags(__entry->access, "|", SDP_TRACE_ACCESS))
);

/* We have queued an invalidation, or the peer's Send has done one. */
TRACE_EVENT(sdp_mr_inv,
	TP_PROTO(u32 conn, u32 key, bool remote),
	TP_ARGS(conn, key, remote),
	TP_STRUCT__entry(
		__field(u32, conn)
		__field(u32, key)
		__field(bool, remote)
	),
	TP_fast_assign(
		__entry->conn = conn;
		__entry->key = key;
		__entry->remote = remote;
	),
	TP_printk("conn=%u key=%#x %s", __entry->conn, __entry->key,
		  __entry->remote ? "remote" : "local")
);

/* One for each request. The last before a doorbell has no successor. */
TRACE_EVENT(sdp_post_send,
	TP_PROTO(u32 conn, const struct ib_send_wr *wr),
	TP_ARGS(conn, wr),
	TP_STRUCT__entry(
		__field(u64, va)
		__field(u32, conn)
		__field(u32, id)
		__field(u32, length)
		__field(u32, key)
		__field(u8, opcode)
		__field(u8, flags)
		__field(bool, last)
	),
	TP_fast_assign(
		__entry->conn = conn;
		__entry->id = wr->wr_id;
		__entry->opcode = wr->opcode;
		__entry->flags = wr->send_flags;
		__entry->length = wr->num_sge ? wr->sg_list->length : 0;
		__entry->last = !wr->next;
		__entry->key = wr->ex.invalidate_rkey;
		__entry->va = 0;
		if (wr->opcode == IB_WR_REG_MR)
			__entry->key = reg_wr(wr)->key;
		if (wr->opcode == IB_WR_RDMA_READ ||
		    wr->opcode == IB_WR_RDMA_WRITE) {
			__entry->key = rdma_wr(wr)->rkey;
			__entry->va = rdma_wr(wr)->remote_addr;
		}
	),
	TP_printk("conn=%u id=%u %s length=%u key=%#x va=%#llx last=%d flags=%s",
		  __entry->conn, __entry->id,
		  __print_symbolic(__entry->opcode, SDP_TRACE_WRS),
		  __entry->length, __entry->key, __entry->va, __entry->last,
		  __print_flags(__entry->flags, "|", SDP_TRACE_SEND_FLAGS))
);

TRACE_EVENT(sdp_post_recv,
	TP_PROTO(u32 conn, u32 count, u32 posted),
	TP_ARGS(conn, count, posted),
	TP_STRUCT__entry(
		__field(u32, conn)
		__field(u32, count)
		__field(u32, posted)
	),
	TP_fast_assign(
		__entry->conn = conn;
		__entry->count = count;
		__entry->posted = posted;
	),
	TP_printk("conn=%u count=%u posted=%u", __entry->conn, __entry->count,
		  __entry->posted)
);

/* A send completion has the id of its sdp_post_send. */
DECLARE_EVENT_CLASS(sdp_completion,
	TP_PROTO(u32 conn, const struct ib_wc *wc, bool recv),
	TP_ARGS(conn, wc, recv),
	TP_STRUCT__entry(
		__field(u32, conn)
		__field(u32, id)
		__field(u32, length)
		__field(u32, vendor_err)
		__field(u8, status)
		__field(bool, recv)
	),
	TP_fast_assign(
		__entry->conn = conn;
		__entry->id = wc->wr_id;
		__entry->length = recv && !wc->status ? wc->byte_len : 0;
		__entry->vendor_err = wc->status ? wc->vendor_err : 0;
		__entry->status = wc->status;
		__entry->recv = recv;
	),
	TP_printk("conn=%u %s id=%u length=%u vendor_err=%#x status=%s",
		  __entry->conn, __entry->recv ? "recv" : "send", __entry->id,
		  __entry->length, __entry->vendor_err,
		  __print_symbolic(__entry->status, SDP_TRACE_STATUSES))
);

DEFINE_EVENT(sdp_completion, sdp_wc,
	TP_PROTO(u32 conn, const struct ib_wc *wc, bool recv),
	TP_ARGS(conn, wc, recv)
);

/* Only the failures, without the flushes that follow them. */
DEFINE_EVENT(sdp_completion, sdp_wc_error,
	TP_PROTO(u32 conn, const struct ib_wc *wc, bool recv),
	TP_ARGS(conn, wc, recv)
);

/* Something with a name has happened; @conn is 0 where none is at hand. */
DECLARE_EVENT_CLASS(sdp_named,
	TP_PROTO(u32 conn, const char *name, int status),
	TP_ARGS(conn, name, status),
	TP_STRUCT__entry(
		__field(u32, conn)
		__field(int, status)
		__array(char, name, 40)
	),
	TP_fast_assign(
		__entry->conn = conn;
		__entry->status = status;
		strscpy_pad(__entry->name, name, sizeof(__entry->name));
	),
	TP_printk("conn=%u %s status=%d", __entry->conn, __entry->name,
		  __entry->status)
);

#define SDP_NAMED_EVENT(event)						\
	DEFINE_EVENT(sdp_named, event,					\
		     TP_PROTO(u32 conn, const char *name, int status),	\
		     TP_ARGS(conn, name, status))

SDP_NAMED_EVENT(sdp_conn_state);
SDP_NAMED_EVENT(sdp_conn_end);
SDP_NAMED_EVENT(sdp_link_state);
SDP_NAMED_EVENT(sdp_cm_event);
SDP_NAMED_EVENT(sdp_fault);
SDP_NAMED_EVENT(sdp_zcopy_miss);
SDP_NAMED_EVENT(sdp_fallback);

#endif /* _SDP_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
