/* SPDX-License-Identifier: GPL-2.0 */
/* The messages of SDP, and their form on the wire. */
#ifndef _SDP_PROTO_WIRE_H
#define _SDP_PROTO_WIRE_H

#include <linux/types.h>

#define SDP_BSDH_LEN		16
#define SDP_HEADER_MAX		36	/* a SinkAvail's */
#define SDP_HELLO_LEN		32
#define SDP_HELLO_ACK_LEN	24
#define SDP_REFUSAL_LEN		4

/* Two buffers are reserved for messages without payload. */
#define SDP_MIN_BUFS		3
#define SDP_MIN_BUF_SIZE	64

enum sdp_mid {
	SDP_MID_HELLO			= 0x00,
	SDP_MID_HELLO_ACK		= 0x01,
	SDP_MID_DISCONN			= 0x02,
	SDP_MID_ABORT_CONN		= 0x03,
	SDP_MID_SEND_SM			= 0x04,
	SDP_MID_RDMA_WR_COMPL		= 0x05,
	SDP_MID_RDMA_RD_COMPL		= 0x06,
	SDP_MID_MODE_CHANGE		= 0x07,
	SDP_MID_SRC_AVAIL_CANCEL	= 0x08,
	SDP_MID_SINK_AVAIL_CANCEL	= 0x09,
	SDP_MID_SINK_CANCEL_ACK		= 0x0a,
	SDP_MID_CH_RCV_BUF		= 0x0b,
	SDP_MID_CH_RCV_BUF_ACK		= 0x0c,
	SDP_MID_SINK_AVAIL		= 0xfd,
	SDP_MID_SRC_AVAIL		= 0xfe,
	SDP_MID_DATA			= 0xff,
};

#define SDP_FLAG_OOB_PRES	0x01	/* the last payload byte is urgent */
#define SDP_FLAG_OOB_PEND	0x02	/* an urgent byte is on its way */
#define SDP_FLAG_REQ_PIPE	0x04	/* the sink would like Pipelined */

enum sdp_mode {
	SDP_MODE_BUFFERED,
	SDP_MODE_COMBINED,
	SDP_MODE_PIPELINED,
};

/* The ways in which a peer can break the protocol. */
enum sdp_fault {
	SDP_FAULT_NONE,
	SDP_FAULT_LENGTH,
	SDP_FAULT_MID,
	SDP_FAULT_FLAGS,
	SDP_FAULT_HELLO,
	SDP_FAULT_SEQUENCE,
	SDP_FAULT_CREDIT,
	SDP_FAULT_ADVERT,
	SDP_FAULT_MODE,
	SDP_FAULT_STATE,
	SDP_FAULT_FLOOD,
};

/* Why a listener turned a request down. */
enum sdp_refusal {
	SDP_REFUSAL_NONE,		/* no reason given: not an SDP peer */
	SDP_REFUSAL_BACKLOG,		/* try again */
	SDP_REFUSAL_RESOURCES,
	SDP_REFUSAL_HELLO,
	SDP_REFUSAL_NO_LISTENER,
	SDP_REFUSAL_DENIED,
};

/* A range of registered memory. */
struct sdp_advert {
	u64 va;
	u32 rkey;
	u32 len;
};

struct sdp_msg {
	u8 mid;
	u8 flags;
	u16 bufs;
	u32 mseq;
	u32 mseq_ack;
	u32 payload;			/* bytes behind the headers */
	struct sdp_advert advert;	/* SrcAvail, SinkAvail */
	union {
		u32 count;		/* RdmaRdCompl, RdmaWrCompl */
		u32 size;		/* ChRcvBuf, ChRcvBufAck */
		u32 non_discards;	/* SinkAvail */
		u32 mode;		/* ModeChange: bit 3 is the direction */
	};
	/* Not encoded: the Send may invalidate @advert.rkey at the peer. */
	bool invalidate;
};

/* What Hello and HelloAck say of their sender. */
struct sdp_hello {
	u32 buf_size;
	u16 bufs;
	u16 port;			/* Hello only */
	u8 ip_version;			/* Hello only */
	u8 max_adverts;
	bool can_invalidate;		/* takes Send with Invalidate */
};

u32 sdp_msg_encode(const struct sdp_msg *msg, u8 *wire);
enum sdp_fault sdp_msg_decode(struct sdp_msg *msg, const u8 *wire, u32 len);

u32 sdp_hello_encode(const struct sdp_hello *hello, u8 mid, u8 *wire);
enum sdp_fault sdp_hello_decode(struct sdp_hello *hello, u8 mid,
				const u8 *wire, u32 len);

void sdp_refusal_encode(enum sdp_refusal why, u8 *wire);
enum sdp_refusal sdp_refusal_decode(const u8 *wire, u32 len);

#endif /* _SDP_PROTO_WIRE_H */
