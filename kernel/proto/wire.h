/* SPDX-License-Identifier: GPL-2.0 */
/* The messages of SDP, and their form on the wire. */
#ifndef _SDP_PROTO_WIRE_H
#define _SDP_PROTO_WIRE_H

#include <linux/types.h>

#define SDP_BSDH_LEN		16
#define SDP_HEADER_MAX		36	/* a SinkAvail's */
#define SDP_DIAL_LEN		56	/* all that rdma_cm has on InfiniBand */
#define SDP_DIAL_ACK_LEN	16
#define SDP_REFUSAL_LEN		4
#define SDP_RECORD_LEN		16
#define SDP_TOKEN_LEN		16

/* Two buffers are reserved for messages without payload. */
#define SDP_MIN_BUFS		3
#define SDP_MIN_BUF_SIZE	64

enum sdp_mid {
	SDP_MID_SEND_SM			= 0x04,
	SDP_MID_RDMA_WR_COMPL		= 0x05,
	SDP_MID_RDMA_RD_COMPL		= 0x06,
	SDP_MID_MODE_CHANGE		= 0x07,
	SDP_MID_SRC_AVAIL_CANCEL	= 0x08,
	SDP_MID_SINK_AVAIL_CANCEL	= 0x09,
	SDP_MID_SINK_CANCEL_ACK		= 0x0a,
	SDP_MID_CH_RCV_BUF		= 0x0b,
	SDP_MID_CH_RCV_BUF_ACK		= 0x0c,
	SDP_MID_DIAL			= 0x10,
	SDP_MID_DIAL_ACK		= 0x11,
	SDP_MID_ATTACH			= 0x12,
	SDP_MID_ATTACH_REPLY		= 0x13,
	SDP_MID_SWITCH			= 0x14,
	SDP_MID_READY			= 0x15,
	SDP_MID_DETACH			= 0x16,
	SDP_MID_SINK_AVAIL		= 0xfd,
	SDP_MID_SRC_AVAIL		= 0xfe,
	SDP_MID_DATA			= 0xff,
};

#define SDP_FLAG_OOB_PRES	0x01	/* the last payload byte is urgent */
#define SDP_FLAG_OOB_PEND	0x02	/* an urgent byte is on its way */
#define SDP_FLAG_REQ_PIPE	0x04	/* the sink would like Pipelined */
#define SDP_FLAG_ACK_REQ	0x08	/* send an MSeqAck at once */
#define SDP_FLAG_CAN_WAIT	0x10	/* this SrcAvail holds nobody up */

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
	SDP_FAULT_DIAL,
	SDP_FAULT_SEQUENCE,
	SDP_FAULT_CREDIT,
	SDP_FAULT_ADVERT,
	SDP_FAULT_MODE,
	SDP_FAULT_STATE,
	SDP_FAULT_FLOOD,
	SDP_FAULT_RECORD,
	SDP_FAULT_OFFSET,
};

/* Why an end turns a Dial or an Attach down, or sends Detach. */
enum sdp_refusal {
	SDP_REFUSAL_NONE,		/* in a reject: it is not from SDP */
	SDP_REFUSAL_LATER,
	SDP_REFUSAL_RESOURCES,
	SDP_REFUSAL_PROTOCOL,
	SDP_REFUSAL_PLAIN,		/* its socket there is plain TCP */
	SDP_REFUSAL_DENIED,		/* by allowed_subnets */
	SDP_REFUSAL_UNKNOWN,		/* no connection has that name */
	SDP_REFUSAL_CLOSED,
	SDP_REFUSAL_SUPERSEDED,		/* by a higher attach number */
	SDP_REFUSAL_ROUTE,
	SDP_REFUSAL_IPSEC,
	SDP_REFUSAL_OPTION,		/* the socket needs TCP itself */
	SDP_REFUSAL_IDLE,
	SDP_REFUSAL_BLOCKED,		/* nothing comes by the anchor */
};

/* A range of registered memory. */
struct sdp_advert {
	u64 va;
	u32 rkey;
	u32 len;
};

/*
 * A TCP connection, as the sender of the name sees it. Each end gives only its
 * own sequence number, which shows that it is the one that has the connection.
 */
struct sdp_name {
	u32 seq;			/* of the first byte that it sends */
	u16 port;
	u16 peer_port;
};

/* What Attach and AttachReply say of their sender. */
struct sdp_attach {
	struct sdp_name name;		/* an AttachReply has only its @seq */
	u32 number;
	u8 refusal;			/* AttachReply only */
	bool strict;
	bool ready;			/* it stands for a Ready at offset 0 */
};

struct sdp_msg {
	u8 mid;
	u8 flags;
	u16 bufs;
	u32 mseq;
	u32 mseq_ack;
	u32 payload;			/* bytes behind the headers */
	struct sdp_advert advert;	/* SrcAvail, SinkAvail */
	struct sdp_attach attach;	/* Attach, AttachReply */
	u64 offset;			/* Ready: the bytes that the sink has */
	union {
		u32 count;		/* RdmaRdCompl, RdmaWrCompl */
		u32 size;		/* ChRcvBuf, ChRcvBufAck */
		u32 non_discards;	/* SinkAvail */
		u32 mode;		/* ModeChange: bit 3 is the direction */
		u32 seq;		/* Switch: where TCP's share ends */
		u32 answer;		/* Ready: 1 if it answers a Switch */
		u32 refusal;		/* Detach */
	};
	u8 mark;			/* Switch */
	/* Not encoded: the Send may invalidate @advert.rkey at the peer. */
	bool invalidate;
};

/* The version of a module, for people to read. Zeros: it is not told. */
struct sdp_release {
	u8 major;
	u8 minor;
	u16 patch;
};

/* What Dial and DialAck say of their sender's end of the link. */
struct sdp_hello {
	struct sdp_release release;
	u32 buf_size;
	u16 bufs;
	u8 max_adverts;
	bool can_invalidate;		/* takes Send with Invalidate */
};

struct sdp_token {
	u8 bytes[SDP_TOKEN_LEN];
};

struct sdp_dial {
	struct sdp_hello hello;
	struct sdp_name name;		/* of a connection that wants a link */
	struct sdp_token token;		/* the sender's */
	struct sdp_token peer_token;	/* the service's, or zeros */
	u8 tos;
	bool back;			/* the service's end owns the link */
};

/* The record that takes a direction back to TCP. */
struct sdp_resume {
	u64 offset;			/* of the byte that follows it */
	u32 lost;			/* a lost link's attach number, or 0 */
	u8 mark;
};

u32 sdp_msg_encode(const struct sdp_msg *msg, u8 *wire);
enum sdp_fault sdp_msg_decode(struct sdp_msg *msg, const u8 *wire, u32 len);

void sdp_dial_encode(const struct sdp_dial *dial, u8 *wire);
enum sdp_fault sdp_dial_decode(struct sdp_dial *dial, const u8 *wire, u32 len);
void sdp_dial_ack_encode(const struct sdp_hello *hello, u8 *wire);
enum sdp_fault sdp_dial_ack_decode(struct sdp_hello *hello, const u8 *wire,
				   u32 len);

void sdp_refusal_encode(enum sdp_refusal why, u8 *wire);
enum sdp_refusal sdp_refusal_decode(const u8 *wire, u32 len);

void sdp_resume_encode(const struct sdp_resume *resume, u8 *wire);
enum sdp_fault sdp_resume_decode(struct sdp_resume *resume, const u8 *wire);

/* The same name, with the ports as its receiver sees them. */
static inline struct sdp_name sdp_name_reverse(const struct sdp_name *name)
{
	return (struct sdp_name) {
		.seq = name->seq,
		.port = name->peer_port,
		.peer_port = name->port,
	};
}

#endif /* _SDP_PROTO_WIRE_H */
