/* SPDX-License-Identifier: GPL-2.0 */
/* Tracepoints. A peer can cause any of them, so none of this is logged. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM sdp

#if !defined(_SDP_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _SDP_TRACE_H

#include <linux/tracepoint.h>

#include "proto/wire.h"

#define SDP_TRACE_MIDS							\
	{ 0x02, "DisConn" }, { 0x03, "AbortConn" }, { 0x04, "SendSm" },	\
	{ 0x05, "RdmaWrCompl" }, { 0x06, "RdmaRdCompl" },		\
	{ 0x07, "ModeChange" }, { 0x08, "SrcAvailCancel" },		\
	{ 0x09, "SinkAvailCancel" }, { 0x0a, "SinkCancelAck" },		\
	{ 0x0b, "ChRcvBuf" }, { 0x0c, "ChRcvBufAck" },			\
	{ 0xfd, "SinkAvail" }, { 0xfe, "SrcAvail" }, { 0xff, "Data" }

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
SDP_NAMED_EVENT(sdp_cm_event);
SDP_NAMED_EVENT(sdp_wc_error);
SDP_NAMED_EVENT(sdp_fault);
SDP_NAMED_EVENT(sdp_zcopy_miss);
SDP_NAMED_EVENT(sdp_fallback);

#endif /* _SDP_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
