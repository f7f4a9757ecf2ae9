// SPDX-License-Identifier: GPL-2.0
/* The wire codec. It checks each message alone; the engine does the rest. */

#include <linux/string.h>

#include "wire.h"

#define SDP_VERSION		0x22
#define SDP_CAP_INVALIDATE	0x01

struct sdp_wire_bsdh {
	u8 mid;
	u8 flags;
	__be16 bufs;
	__be32 len;
	__be32 mseq;
	__be32 mseq_ack;
} __packed;

struct sdp_wire_msg {
	struct sdp_wire_bsdh bsdh;
	__be32 word;
	__be32 rkey;
	__be64 va;
	__be32 non_discards;
} __packed;

/* HelloAck ends after @size, which there describes the sender's buffers. */
struct sdp_wire_hello {
	struct sdp_wire_bsdh bsdh;
	u8 version;
	u8 caps;			/* the high 4 bits: the IP version */
	u8 reserved;
	u8 max_adverts;
	__be32 size;
	__be32 local_size;
	__be16 port;
	__be16 reserved2;
} __packed;

static const u8 sdp_refusal_magic[SDP_REFUSAL_LEN - 1] = { 'S', 'D', 'P' };

/* Return: the length of all headers, or 0 if a Send may not carry @mid. */
static u32 sdp_header_len(u8 mid)
{
	switch (mid) {
	case SDP_MID_DATA:
	case SDP_MID_DISCONN:
	case SDP_MID_ABORT_CONN:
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
		return offsetofend(struct sdp_wire_msg, word);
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

	if (sdp_mid_is_advert(msg->mid)) {
		w->word = cpu_to_be32(msg->advert.len);
		w->rkey = cpu_to_be32(msg->advert.rkey);
		w->va = cpu_to_be64(msg->advert.va);
		if (msg->mid == SDP_MID_SINK_AVAIL)
			w->non_discards = cpu_to_be32(msg->non_discards);
	} else if (msg->mid == SDP_MID_MODE_CHANGE) {
		w->word = cpu_to_be32(msg->mode << 28);
	} else if (len > SDP_BSDH_LEN) {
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
	if (sdp_mid_is_advert(msg->mid))
		return sdp_advert_decode(msg, w);
	if (msg->payload && msg->mid != SDP_MID_DATA)
		return SDP_FAULT_LENGTH;

	if (msg->mid == SDP_MID_MODE_CHANGE)
		msg->mode = be32_to_cpu(w->word) >> 28;
	else if (header > SDP_BSDH_LEN)
		msg->count = be32_to_cpu(w->word);
	return SDP_FAULT_NONE;
}

static u32 sdp_hello_len(u8 mid)
{
	return mid == SDP_MID_HELLO ? SDP_HELLO_LEN : SDP_HELLO_ACK_LEN;
}

/**
 * sdp_hello_encode() - Write a Hello or a HelloAck
 * @hello: what to say of this end
 * @mid: SDP_MID_HELLO or SDP_MID_HELLO_ACK
 * @wire: room for the message, which takes at most SDP_HELLO_LEN bytes
 *
 * Context: Any context.
 * Return: its length.
 */
u32 sdp_hello_encode(const struct sdp_hello *hello, u8 mid, u8 *wire)
{
	struct sdp_wire_hello *w = (struct sdp_wire_hello *)wire;
	u32 len = sdp_hello_len(mid);

	memset(wire, 0, len);
	w->bsdh.mid = mid;
	w->bsdh.bufs = cpu_to_be16(hello->bufs);
	w->bsdh.len = cpu_to_be32(len);
	w->version = SDP_VERSION;
	w->caps = hello->can_invalidate ? SDP_CAP_INVALIDATE : 0;
	w->max_adverts = hello->max_adverts;
	w->size = cpu_to_be32(hello->buf_size);
	if (mid == SDP_MID_HELLO) {
		w->caps |= hello->ip_version << 4;
		w->local_size = w->size;
		w->port = cpu_to_be16(hello->port);
	}
	return len;
}

/**
 * sdp_hello_decode() - Decode and check a Hello or a HelloAck
 * @hello: filled in
 * @mid: SDP_MID_HELLO or SDP_MID_HELLO_ACK
 * @wire: the connection manager's private data
 * @len: its length, which may include padding
 *
 * Other protocols can reach the port, so the checks double as a signature.
 *
 * Context: Any context.
 * Return: SDP_FAULT_NONE or SDP_FAULT_HELLO.
 */
enum sdp_fault sdp_hello_decode(struct sdp_hello *hello, u8 mid,
				const u8 *wire, u32 len)
{
	const struct sdp_wire_hello *w = (const struct sdp_wire_hello *)wire;
	u32 need = sdp_hello_len(mid);

	memset(hello, 0, sizeof(*hello));
	if (len < need || w->bsdh.mid != mid ||
	    be32_to_cpu(w->bsdh.len) < need || w->bsdh.mseq ||
	    w->bsdh.mseq_ack || w->version >> 4 != SDP_VERSION >> 4)
		return SDP_FAULT_HELLO;

	hello->bufs = be16_to_cpu(w->bsdh.bufs);
	hello->max_adverts = w->max_adverts;
	hello->can_invalidate = w->caps & SDP_CAP_INVALIDATE;
	hello->buf_size = be32_to_cpu(w->size);
	if (mid == SDP_MID_HELLO) {
		hello->ip_version = w->caps >> 4;
		hello->buf_size = be32_to_cpu(w->local_size);
		hello->port = be16_to_cpu(w->port);
	}

	if (hello->bufs < SDP_MIN_BUFS || !hello->max_adverts ||
	    hello->buf_size < SDP_MIN_BUF_SIZE)
		return SDP_FAULT_HELLO;
	return SDP_FAULT_NONE;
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
