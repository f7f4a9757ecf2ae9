/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Sequence numbers and credits. A credit is a receive buffer that the peer
 * has posted. Posted buffers cannot be taken back, so each direction is
 * described by a limit that only grows: the last MSeq that has a buffer.
 */
#ifndef _SDP_PROTO_CREDIT_H
#define _SDP_PROTO_CREDIT_H

#include "wire.h"

/*
 * Credits count a link's buffers, so they outlive an engine. Their owner
 * zeroes them once.
 */
struct sdp_credit {
	u32 tx_seq;		/* MSeq of the last message sent */
	u32 tx_acked;		/* the last MSeqAck received */
	u32 tx_limit;		/* the last MSeq that we may send */
	u32 rx_seq;		/* MSeq of the last message received */
	u32 rx_limit;		/* the last MSeq granted to the peer */
	u16 posted;		/* receive buffers that are still empty */
	bool after_update;	/* the last received was a credit update */
};

enum sdp_update {
	SDP_UPDATE_NO,
	SDP_UPDATE_LATER,	/* from a timer, or updates would ping-pong */
	SDP_UPDATE_NOW,
};

static inline bool sdp_seq_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

/* Is our message @seq unacknowledged? Right even 2^31 messages later. */
static inline bool sdp_credit_tx_unacked(const struct sdp_credit *c, u32 seq)
{
	return c->tx_seq - seq < c->tx_seq - c->tx_acked;
}

static inline u32 sdp_credit_ours(const struct sdp_credit *c)
{
	return c->tx_limit - c->tx_seq;
}

/* The most that the peer can believe it has. */
static inline u32 sdp_credit_theirs(const struct sdp_credit *c)
{
	return c->rx_limit - c->rx_seq;
}

static inline bool sdp_credit_for_payload(const struct sdp_credit *c)
{
	return sdp_credit_ours(c) >= SDP_MIN_BUFS;
}

/* @bufs more receive buffers have been posted. */
static inline void sdp_credit_posted(struct sdp_credit *c, unsigned int bufs)
{
	c->posted += bufs;
}

bool sdp_credit_for_control(const struct sdp_credit *c);
enum sdp_update sdp_credit_update(const struct sdp_credit *c);
void sdp_credit_send(struct sdp_credit *c, struct sdp_msg *msg);
enum sdp_fault sdp_credit_receive(struct sdp_credit *c,
				  const struct sdp_msg *msg);

#endif /* _SDP_PROTO_CREDIT_H */
