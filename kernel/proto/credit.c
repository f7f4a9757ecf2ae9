// SPDX-License-Identifier: GPL-2.0
/* Sequence numbers and credits. */

#include "credit.h"

/* The credits that our next message will give the peer. */
static u32 sdp_credit_untold(const struct sdp_credit *c)
{
	return c->posted - sdp_credit_theirs(c);
}

/* The last credit is spent only on a message that lets the peer answer. */
bool sdp_credit_for_control(const struct sdp_credit *c)
{
	u32 credits = sdp_credit_ours(c);

	return credits > 1 || (credits && sdp_credit_untold(c));
}

/**
 * sdp_credit_update() - tell whether a credit update is due
 * @c: the credits
 *
 * That is a message sent for no other reason than to hand over credits.
 *
 * Context: The connection's lock.
 * Return: whether to send one, and when.
 */
enum sdp_update sdp_credit_update(const struct sdp_credit *c)
{
	u32 untold = sdp_credit_untold(c);

	if (!untold || !sdp_credit_ours(c))
		return SDP_UPDATE_NO;
	if (sdp_credit_theirs(c) < SDP_MIN_BUFS)
		return untold == 1 && c->after_update ? SDP_UPDATE_LATER :
							SDP_UPDATE_NOW;
	/*
	 * Two buffers are not worth an update: in request-response traffic
	 * they are just one message and the update that it caused.
	 */
	return untold > 2 && untold >= c->posted / 2 ? SDP_UPDATE_NOW :
						       SDP_UPDATE_NO;
}

/* Spend a credit on @msg, and fill in its sequence and credit fields. */
void sdp_credit_send(struct sdp_credit *c, struct sdp_msg *msg)
{
	msg->mseq = ++c->tx_seq;
	msg->mseq_ack = c->rx_seq;
	msg->bufs = c->posted;
	c->rx_limit = c->rx_seq + c->posted;
}

enum sdp_fault sdp_credit_receive(struct sdp_credit *c,
				  const struct sdp_msg *msg)
{
	bool bulk = msg->payload || msg->mid == SDP_MID_SRC_AVAIL;
	u32 limit = msg->mseq_ack + msg->bufs;

	if (msg->mseq != c->rx_seq + 1 ||
	    msg->mseq_ack - c->tx_acked > c->tx_seq - c->tx_acked)
		return SDP_FAULT_SEQUENCE;
	/* Payload in the reserved buffers would defeat back-pressure. */
	if (sdp_credit_theirs(c) < (bulk ? SDP_MIN_BUFS : 1) ||
	    sdp_seq_before(limit, c->tx_limit))
		return SDP_FAULT_CREDIT;

	c->rx_seq = msg->mseq;
	c->posted--;
	c->tx_acked = msg->mseq_ack;
	c->tx_limit = limit;
	c->after_update = msg->mid == SDP_MID_DATA && !msg->payload;
	return SDP_FAULT_NONE;
}
