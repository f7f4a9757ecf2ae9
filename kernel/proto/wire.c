// SPDX-License-Identifier: GPL-2.0
/* The wire codec. It checks each message alone; the engine does the rest. */

#include <linux/string.h>

#include "wire.h"

#define SDP_VERSION		0x30

#define SDP_HELLO_INVALIDATE	0x01
#define SDP_HELLO_BACK		0x02

#define SDP_ATTACH_STRICT	0x01
#define SDP_ATTACH_READY	0x02

#define SDP_RECORD_RESUME	1

struct sdp_wire_bsdh {
	u8 mid;
	u8 flags;
	__be16 bufs;
	__be32 len;
	__be32 mseq;
	__be32 mseq_ack;
} __packed;

struct sdp_wire_name {
	__be32 seq;
	__be16 port;
	__be16 peer_port;
} __packed;

struct sdp_wire_msg {
	struct sdp_wire_bsdh bsdh;
	__be32 word;
	__be32 rkey;
	__be64 va;
	__be32 non_discards;
} __packed;

/* AttachReply ends before the ports. */
struct sdp_wire_attach {
	struct sdp_wire_bsdh bsdh;
	__be32 number;
	u8 flags;
	u8 refusal;
	__be16 reserved;
	struct sdp_wire_name name;
} __packed;

struct sdp_wire_switch {
	struct sdp_wire_bsdh bsdh;
	__be32 seq;
	u8 mark;
	u8 reserved[3];
} __packed;

struct sdp_wire_ready {
	struct sdp_wire_bsdh bsdh;
	__be32 answer;
	__be64 offset;
} __packed;

/* DialAck ends before @name. */
struct sdp_wire_dial {
	u8 mid;
	u8 version;
	u8 flags;
	u8 max_adverts;
	__be16 bufs;
	u8 tos;
	u8 reserved;
	__be32 buf_size;
	u8 major;
	u8 minor;
	__be16 patch;
	struct sdp_wire_name name;
	struct sdp_token token;
	struct sdp_token peer_token;
} __packed;

struct sdp_wire_record {
	u8 mark;
	u8 type;
	__be16 zero;
	__be32 lost;
	__be64 offset;
} __packed;

static const u8 sdp_refusal_magic[SDP_REFUSAL_LEN - 1] = { 'S', 'D', 'P' };

/* Return: the length of all headers, or 0 if a Send may not carry @mid. */
static u32 sdp_header_len(u8 mid)
{
	switch (mid) {
	case SDP_MID_DATA:
	case SDP_MID_SEND_SM:
	case SDP_MID_SRC_AVAIL_CANCEL:
	case SDP_MID_SINK_AVAIL_CANCEL:
	case SDP_MID_SINK_CANCEL_ACK:
		return SDP_BSDH_LEN;
	case SDP_MID_RDMA_WR_COMPL:
	case SDP_MID_RDMA_RD_COMPL:
	case SDP_MID_MODE_CHANGE:
	case SDP_MID_CH_RCV_BUF:
	case SDP_MID_CH_RCV_BUF_ACK:
	case SDP_MID_DETACH:
		return offsetofend(struct sdp_wire_msg, word);
	case SDP_MID_ATTACH:
		return sizeof(struct sdp_wire_attach);
	case SDP_MID_ATTACH_REPLY:
		return offsetof(struct sdp_wire_attach, name.port);
	case SDP_MID_SWITCH:
		return sizeof(struct sdp_wire_switch);
	case SDP_MID_READY:
		return sizeof(struct sdp_wire_ready);
	case SDP_MID_SRC_AVAIL:
		return offsetofend(struct sdp_wire_msg, va);
	case SDP_MID_SINK_AVAIL:
		return offsetofend(struct sdp_wire_msg, non_discards);
	default:
		return 0;
	}
}

static bool sdp_mid_is_advert(u8 mid)
{
	return mid == SDP_MID_SRC_AVAIL || mid == SDP_MID_SINK_AVAIL;
}

static bool sdp_mid_is_attach(u8 mid)
{
	return mid == SDP_MID_ATTACH || mid == SDP_MID_ATTACH_REPLY;
}

static void sdp_name_encode(const struct sdp_name *name,
			    struct sdp_wire_name *w)
{
	w->port = cpu_to_be16(name->port);
	w->peer_port = cpu_to_be16(name->peer_port);
	w->seq = cpu_to_be32(name->seq);
}

static void sdp_name_decode(struct sdp_name *name,
			    const struct sdp_wire_name *w)
{
	name->port = be16_to_cpu(w->port);
	name->peer_port = be16_to_cpu(w->peer_port);
	name->seq = be32_to_cpu(w->seq);
}

static void sdp_attach_encode(const struct sdp_msg *msg,
			      struct sdp_wire_attach *w)
{
	const struct sdp_attach *attach = &msg->attach;

	w->number = cpu_to_be32(attach->number);
	w->flags = (attach->strict ? SDP_ATTACH_STRICT : 0) |
		   (attach->ready ? SDP_ATTACH_READY : 0);
	w->refusal = attach->refusal;
	w->reserved = 0;
	w->name.seq = cpu_to_be32(attach->name.seq);
	if (msg->mid == SDP_MID_ATTACH)
		sdp_name_encode(&attach->name, &w->name);
}

static void sdp_attach_decode(struct sdp_msg *msg,
			      const struct sdp_wire_attach *w)
{
	struct sdp_attach *attach = &msg->attach;

	attach->number = be32_to_cpu(w->number);
	attach->strict = w->flags & SDP_ATTACH_STRICT;
	attach->ready = w->flags & SDP_ATTACH_READY;
	attach->name.seq = be32_to_cpu(w->name.seq);
	if (msg->mid == SDP_MID_ATTACH)
		sdp_name_decode(&attach->name, &w->name);
	else
		attach->refusal = w->refusal;
}

static void sdp_switch_encode(const struct sdp_msg *msg,
			      struct sdp_wire_switch *w)
{
	w->seq = cpu_to_be32(msg->seq);
	w->mark = msg->mark;
	memset(w->reserved, 0, sizeof(w->reserved));
}

static void sdp_ready_encode(const struct sdp_msg *msg,
			     struct sdp_wire_ready *w)
{
	w->answer = cpu_to_be32(msg->answer);
	w->offset = cpu_to_be64(msg->offset);
}

static void sdp_ready_decode(struct sdp_msg *msg,
			     const struct sdp_wire_ready *w)
{
	msg->answer = be32_to_cpu(w->answer);
	msg->offset = be64_to_cpu(w->offset);
}

/**
 * sdp_msg_encode() - Write a message's headers, and nothing behind them
 * @msg: the message
 * @wire: room for the headers, which take at most SDP_HEADER_MAX bytes
 *
 * Context: Any context.
 * Return: the length of the headers.
 */
u32 sdp_msg_encode(const struct sdp_msg *msg, u8 *wire)
{
	struct sdp_wire_msg *w = (struct sdp_wire_msg *)wire;
	u32 len = sdp_header_len(msg->mid);

	w->bsdh.mid = msg->mid;
	w->bsdh.flags = msg->flags;
	w->bsdh.bufs = cpu_to_be16(msg->bufs);
	w->bsdh.len = cpu_to_be32(len + msg->payload);
	w->bsdh.mseq = cpu_to_be32(msg->mseq);
	w->bsdh.mseq_ack = cpu_to_be32(msg->mseq_ack);
	if (len == SDP_BSDH_LEN)
		return len;

	if (sdp_mid_is_advert(msg->mid)) {
		w->word = cpu_to_be32(msg->advert.len);
		w->rkey = cpu_to_be32(msg->advert.rkey);
		w->va = cpu_to_be64(msg->advert.va);
		if (msg->mid == SDP_MID_SINK_AVAIL)
			w->non_discards = cpu_to_be32(msg->non_discards);
	} else if (msg->mid == SDP_MID_MODE_CHANGE) {
		w->word = cpu_to_be32(msg->mode << 28);
	} else if (sdp_mid_is_attach(msg->mid)) {
		sdp_attach_encode(msg, (struct sdp_wire_attach *)wire);
	} else if (msg->mid == SDP_MID_SWITCH) {
		sdp_switch_encode(msg, (struct sdp_wire_switch *)wire);
	} else if (msg->mid == SDP_MID_READY) {
		sdp_ready_encode(msg, (struct sdp_wire_ready *)wire);
	} else {
		w->word = cpu_to_be32(msg->count);
	}
	return len;
}

static enum sdp_fault sdp_advert_decode(struct sdp_msg *msg,
					const struct sdp_wire_msg *w)
{
	struct sdp_advert *advert = &msg->advert;

	advert->len = be32_to_cpu(w->word);
	advert->rkey = be32_to_cpu(w->rkey);
	advert->va = be64_to_cpu(w->va);
	if (msg->mid == SDP_MID_SINK_AVAIL)
		msg->non_discards = be32_to_cpu(w->non_discards);

	if (!advert->len || advert->va + (advert->len - 1) < advert->va)
		return SDP_FAULT_ADVERT;
	return SDP_FAULT_NONE;
}

/**
 * sdp_msg_decode() - Decode and check what one Send delivered
 * @msg: filled in
 * @wire: the bytes, of which the last @msg->payload are payload
 * @len: their number
 *
 * Context: Any context.
 * Return: SDP_FAULT_NONE, or what is wrong with the message.
 */
enum sdp_fault sdp_msg_decode(struct sdp_msg *msg, const u8 *wire, u32 len)
{
	const struct sdp_wire_msg *w = (const struct sdp_wire_msg *)wire;
	u32 header;

	memset(msg, 0, sizeof(*msg));
	if (len < SDP_BSDH_LEN || be32_to_cpu(w->bsdh.len) != len)
		return SDP_FAULT_LENGTH;

	msg->mid = w->bsdh.mid;
	msg->flags = w->bsdh.flags;
	msg->bufs = be16_to_cpu(w->bsdh.bufs);
	msg->mseq = be32_to_cpu(w->bsdh.mseq);
	msg->mseq_ack = be32_to_cpu(w->bsdh.mseq_ack);

	header = sdp_header_len(msg->mid);
	if (!header)
		return SDP_FAULT_MID;
	if (len < header)
		return SDP_FAULT_LENGTH;
	msg->payload = len - header;

	if ((msg->flags & SDP_FLAG_OOB_PRES) &&
	    (msg->mid != SDP_MID_DATA || !msg->payload))
		return SDP_FAULT_FLAGS;
	if (msg->mid == SDP_MID_DATA)
		return SDP_FAULT_NONE;
	if (sdp_mid_is_advert(msg->mid))
		return sdp_advert_decode(msg, w);
	if (msg->payload)
		return SDP_FAULT_LENGTH;

	if (msg->mid == SDP_MID_MODE_CHANGE)
		msg->mode = be32_to_cpu(w->word) >> 28;
	else if (sdp_mid_is_attach(msg->mid))
		sdp_attach_decode(msg, (const struct sdp_wire_attach *)wire);
	else if (msg->mid == SDP_MID_READY)
		sdp_ready_decode(msg, (const struct sdp_wire_ready *)wire);
	else if (header > SDP_BSDH_LEN)
		msg->count = be32_to_cpu(w->word);
	if (msg->mid == SDP_MID_SWITCH)
		msg->mark = ((const struct sdp_wire_switch *)wire)->mark;
	return SDP_FAULT_NONE;
}

static void sdp_hello_encode(const struct sdp_hello *hello, u8 mid,
			     struct sdp_wire_dial *w)
{
	memset(w, 0, SDP_DIAL_ACK_LEN);
	w->mid = mid;
	w->version = SDP_VERSION;
	w->flags = hello->can_invalidate ? SDP_HELLO_INVALIDATE : 0;
	w->max_adverts = hello->max_adverts;
	w->bufs = cpu_to_be16(hello->bufs);
	w->buf_size = cpu_to_be32(hello->buf_size);
	w->major = hello->release.major;
	w->minor = hello->release.minor;
	w->patch = cpu_to_be16(hello->release.patch);
}

/* Other protocols can reach the port, so the checks double as a signature. */
static enum sdp_fault sdp_hello_decode(struct sdp_hello *hello, u8 mid,
				       const struct sdp_wire_dial *w)
{
	hello->bufs = be16_to_cpu(w->bufs);
	hello->max_adverts = w->max_adverts;
	hello->can_invalidate = w->flags & SDP_HELLO_INVALIDATE;
	hello->buf_size = be32_to_cpu(w->buf_size);
	hello->release.major = w->major;
	hello->release.minor = w->minor;
	hello->release.patch = be16_to_cpu(w->patch);

	if (w->mid != mid || w->version >> 4 != SDP_VERSION >> 4 ||
	    hello->bufs < SDP_MIN_BUFS || !hello->max_adverts ||
	    hello->buf_size < SDP_MIN_BUF_SIZE)
		return SDP_FAULT_DIAL;
	return SDP_FAULT_NONE;
}

/**
 * sdp_dial_encode() - Write the private data of a connection request
 * @dial: what to say
 * @wire: room for SDP_DIAL_LEN bytes
 *
 * Context: Any context.
 */
void sdp_dial_encode(const struct sdp_dial *dial, u8 *wire)
{
	struct sdp_wire_dial *w = (struct sdp_wire_dial *)wire;

	sdp_hello_encode(&dial->hello, SDP_MID_DIAL, w);
	if (dial->back)
		w->flags |= SDP_HELLO_BACK;
	w->tos = dial->tos;
	sdp_name_encode(&dial->name, &w->name);
	w->token = dial->token;
	w->peer_token = dial->peer_token;
}

/**
 * sdp_dial_decode() - Decode and check the private data of a request
 * @dial: filled in
 * @wire: the private data
 * @len: its length, which may include padding
 *
 * Context: Any context.
 * Return: SDP_FAULT_NONE or SDP_FAULT_DIAL.
 */
enum sdp_fault sdp_dial_decode(struct sdp_dial *dial, const u8 *wire, u32 len)
{
	const struct sdp_wire_dial *w = (const struct sdp_wire_dial *)wire;

	memset(dial, 0, sizeof(*dial));
	if (len < SDP_DIAL_LEN)
		return SDP_FAULT_DIAL;
	dial->back = w->flags & SDP_HELLO_BACK;
	dial->tos = w->tos;
	sdp_name_decode(&dial->name, &w->name);
	dial->token = w->token;
	dial->peer_token = w->peer_token;
	return sdp_hello_decode(&dial->hello, SDP_MID_DIAL, w);
}

/**
 * sdp_dial_ack_encode() - Write the private data of an accept
 * @hello: what to say of this end
 * @wire: room for SDP_DIAL_ACK_LEN bytes
 *
 * Context: Any context.
 */
void sdp_dial_ack_encode(const struct sdp_hello *hello, u8 *wire)
{
	sdp_hello_encode(hello, SDP_MID_DIAL_ACK, (struct sdp_wire_dial *)wire);
}

/**
 * sdp_dial_ack_decode() - Decode and check the private data of an accept
 * @hello: filled in
 * @wire: the private data
 * @len: its length, which may include padding
 *
 * Context: Any context.
 * Return: SDP_FAULT_NONE or SDP_FAULT_DIAL.
 */
enum sdp_fault sdp_dial_ack_decode(struct sdp_hello *hello, const u8 *wire,
				   u32 len)
{
	memset(hello, 0, sizeof(*hello));
	if (len < SDP_DIAL_ACK_LEN)
		return SDP_FAULT_DIAL;
	return sdp_hello_decode(hello, SDP_MID_DIAL_ACK,
				(const struct sdp_wire_dial *)wire);
}

/**
 * sdp_refusal_encode() - Write the private data of a reject
 * @why: the reason to give
 * @wire: room for SDP_REFUSAL_LEN bytes
 *
 * Context: Any context.
 */
void sdp_refusal_encode(enum sdp_refusal why, u8 *wire)
{
	memcpy(wire, sdp_refusal_magic, sizeof(sdp_refusal_magic));
	wire[sizeof(sdp_refusal_magic)] = why;
}

/**
 * sdp_refusal_decode() - Find the reason in the private data of a reject
 * @wire: the private data
 * @len: its length
 *
 * Context: Any context.
 * Return: the peer's reason, which may be one that the enum lacks, or
 * SDP_REFUSAL_NONE if it gave none.
 */
enum sdp_refusal sdp_refusal_decode(const u8 *wire, u32 len)
{
	u32 at;

	/* Some iWARP drivers leave MPA's own four bytes in front. */
	for (at = 0; at <= 4 && at + SDP_REFUSAL_LEN <= len; at += 4)
		if (!memcmp(wire + at, sdp_refusal_magic,
			    sizeof(sdp_refusal_magic)))
			return wire[at + sizeof(sdp_refusal_magic)];
	return SDP_REFUSAL_NONE;
}

/**
 * sdp_resume_encode() - Write the record that takes a stream back to TCP
 * @resume: what to say
 * @wire: room for SDP_RECORD_LEN bytes
 *
 * Context: Any context.
 */
void sdp_resume_encode(const struct sdp_resume *resume, u8 *wire)
{
	*(struct sdp_wire_record *)wire = (struct sdp_wire_record) {
		.mark = resume->mark,
		.type = SDP_RECORD_RESUME,
		.lost = cpu_to_be32(resume->lost),
		.offset = cpu_to_be64(resume->offset),
	};
}

/* @wire has SDP_RECORD_LEN bytes. */
enum sdp_fault sdp_resume_decode(struct sdp_resume *resume, const u8 *wire)
{
	const struct sdp_wire_record *w = (const struct sdp_wire_record *)wire;

	resume->offset = be64_to_cpu(w->offset);
	resume->lost = be32_to_cpu(w->lost);
	resume->mark = w->mark;
	return w->type != SDP_RECORD_RESUME || w->zero ? SDP_FAULT_RECORD :
							 SDP_FAULT_NONE;
}
