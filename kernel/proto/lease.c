// SPDX-License-Identifier: GPL-2.0
/* A free link: its first messages, Attach and its refusal, and credits. */

#include <linux/string.h>

#include "engine.h"
#include "lease.h"

/**
 * sdp_lease_hello() - Set up a new link's state, and describe this end
 * @l: the state
 * @credit: the link's credits, which count the first buffers already
 * @buf_size: the size of those buffers
 * @ours: filled in for a Dial or a DialAck, but for the capabilities
 *
 * Context: Under the link's lock.
 */
void sdp_lease_hello(struct sdp_lease *l, struct sdp_credit *credit,
		     u32 buf_size, struct sdp_hello *ours)
{
	memset(l, 0, sizeof(*l));
	l->credit = credit;
	credit->rx_limit = credit->rx_seq + credit->posted;

	memset(ours, 0, sizeof(*ours));
	ours->buf_size = buf_size;
	ours->bufs = credit->posted;
	ours->max_adverts = SDP_MAX_ADVERTS;
}

/**
 * sdp_lease_start() - Take in the peer's Dial or DialAck
 * @l: the state
 * @theirs: as the codec has accepted it
 * @active: this end dialled
 * @owner: this end is the one to send Attach
 *
 * Context: Under the link's lock.
 */
void sdp_lease_start(struct sdp_lease *l, const struct sdp_hello *theirs,
		     bool active, bool owner)
{
	l->credit->tx_limit = l->credit->tx_seq + theirs->bufs;
	l->active = active;
	l->owner = owner;
	/* iWARP demands that the active end sends first. */
	l->update_due = active;
}

/**
 * sdp_lease_receive() - Check a message that has come on a free link
 * @l: the state
 * @msg: as accepted by sdp_msg_decode()
 *
 * The caller has to act on an Attach or an AttachReply. Anything else without
 * stream bytes is left over from the last attachment, and counts for nothing.
 *
 * Context: Under the link's lock.
 * Return: SDP_FAULT_NONE, or how the peer broke the protocol.
 */
enum sdp_fault sdp_lease_receive(struct sdp_lease *l, const struct sdp_msg *msg)
{
	enum sdp_fault fault = sdp_credit_receive(l->credit, msg);

	if (fault)
		return fault;
	if (++l->messages > SDP_LEASE_FLOOD)
		return SDP_FAULT_FLOOD;
	l->heard = true;
	if (msg->flags & SDP_FLAG_ACK_REQ)
		l->update_due = true;

	switch (msg->mid) {
	case SDP_MID_ATTACH:
		l->messages = 0;
		return l->owner || l->refusal.refusal ? SDP_FAULT_STATE :
							SDP_FAULT_NONE;
	case SDP_MID_ATTACH_REPLY:
		if (!l->asked)
			return SDP_FAULT_STATE;
		l->asked = false;
		l->messages = 0;
		return SDP_FAULT_NONE;
	case SDP_MID_SRC_AVAIL:
	case SDP_MID_RDMA_WR_COMPL:
	case SDP_MID_SWITCH:
	case SDP_MID_DETACH:
		return SDP_FAULT_STATE;
	default:
		return msg->payload ? SDP_FAULT_STATE : SDP_FAULT_NONE;
	}
}

static bool sdp_lease_may_send(const struct sdp_lease *l)
{
	return (l->active || l->heard) && sdp_credit_for_control(l->credit);
}

static void sdp_lease_stamp(struct sdp_lease *l, struct sdp_msg *msg)
{
	/* Only an answer shows that the passive end is ready. */
	if (!l->heard)
		msg->flags |= SDP_FLAG_ACK_REQ;
	l->update_due = false;
	sdp_credit_send(l->credit, msg);
}

/**
 * sdp_lease_may_attach() - Ask whether an Attach may be sent
 * @l: the state
 *
 * Context: Under the link's lock.
 * Return: true if sdp_lease_attach() may be called.
 */
bool sdp_lease_may_attach(const struct sdp_lease *l)
{
	return l->owner && !l->asked && sdp_lease_may_send(l);
}

/**
 * sdp_lease_attach() - Make an Attach, and count it as sent
 * @l: the state
 * @attach: from sdp_anchor_ask()
 * @msg: filled in with the message to post
 *
 * Context: Under the link's lock.
 */
void sdp_lease_attach(struct sdp_lease *l, const struct sdp_attach *attach,
		      struct sdp_msg *msg)
{
	memset(msg, 0, sizeof(*msg));
	msg->mid = SDP_MID_ATTACH;
	msg->attach = *attach;
	l->asked = true;
	sdp_lease_stamp(l, msg);
}

/**
 * sdp_lease_next() - Fetch a refusal or a credit update
 * @l: the state
 * @msg: filled in with the message to post
 *
 * A free link keeps more than SDP_MIN_BUFS + 1 buffers posted, so no update is
 * ever put off.
 *
 * Context: Under the link's lock.
 * Return: true if one was due and had a credit. It then counts as sent.
 */
bool sdp_lease_next(struct sdp_lease *l, struct sdp_msg *msg)
{
	if (!sdp_lease_may_send(l))
		return false;

	memset(msg, 0, sizeof(*msg));
	if (l->refusal.refusal) {
		msg->mid = SDP_MID_ATTACH_REPLY;
		msg->attach = l->refusal;
		l->refusal.refusal = SDP_REFUSAL_NONE;
	} else if (l->update_due ||
		   sdp_credit_update(l->credit) == SDP_UPDATE_NOW) {
		msg->mid = SDP_MID_DATA;
	} else {
		return false;
	}
	sdp_lease_stamp(l, msg);
	return true;
}
