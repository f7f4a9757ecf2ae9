// SPDX-License-Identifier: GPL-2.0
/* The sink's side of ZCopy: the source's SrcAvails, and its own SinkAvail. */

#include <linux/string.h>

#include "engine.h"

/* The oldest offer with unclaimed bytes; there must be one. */
static unsigned int sdp_sink_first_open(const struct sdp_sink *s)
{
	unsigned int i = 0;

	while (s->offers[i].claimed == s->offers[i].advert.len)
		i++;
	return i;
}

/**
 * sdp_sink_peek() - Find the stream's next bytes in the peer's SrcAvails
 * @s: the receiving half
 * @next: filled in with the range to read
 *
 * Context: Under the connection's lock.
 * Return: true if there are bytes to read.
 */
bool sdp_sink_peek(const struct sdp_sink *s, struct sdp_advert *next)
{
	const struct sdp_offer *offer;

	if (!s->unclaimed)
		return false;

	offer = &s->offers[sdp_sink_first_open(s)];
	next->rkey = offer->advert.rkey;
	next->va = offer->advert.va + offer->claimed;
	next->len = offer->advert.len - offer->claimed;
	return true;
}

/**
 * sdp_sink_claim() - Record that an RDMA Read has been posted
 * @s: the receiving half
 * @len: its length, from the start of what sdp_sink_peek() just gave
 *
 * Context: Under the connection's lock.
 */
void sdp_sink_claim(struct sdp_sink *s, u32 len)
{
	s->offers[sdp_sink_first_open(s)].claimed += len;
	s->unclaimed -= len;
	s->reads++;
}

/**
 * sdp_sink_read_done() - Record that the oldest RDMA Read has completed
 * @s: the receiving half
 * @len: its length
 *
 * Context: Under the connection's lock.
 */
void sdp_sink_read_done(struct sdp_sink *s, u32 len)
{
	struct sdp_offer *offer = s->offers;

	while (offer->read == offer->claimed)
		offer++;
	offer->read += len;
	s->reads--;
}

/**
 * sdp_sink_decline() - Have the source send all unclaimed bytes as Data
 * @s: the receiving half
 *
 * If there are any, a SendSm is due once the Reads in flight have completed.
 *
 * Context: Under the connection's lock.
 */
void sdp_sink_decline(struct sdp_sink *s)
{
	if (s->unclaimed) {
		s->unclaimed = 0;
		s->decline = SDP_STEP_DUE;
	}
}

/*
 * Any offers are dropped. The source cannot tell that from their having
 * crossed the SinkAvail, and writes their bytes instead.
 */
void sdp_sink_advertise(struct sdp_sink *s, struct sdp_msg *msg)
{
	msg->non_discards = s->non_discards;
	s->advert_len = msg->advert.len;
	s->count = 0;
	s->unclaimed = 0;
}

/**
 * sdp_sink_cancel() - Ask for a SinkAvailCancel, if a SinkAvail is out
 * @s: the receiving half
 *
 * The buffer stays exposed until an event reports it as returned.
 *
 * Context: Under the connection's lock.
 */
void sdp_sink_cancel(struct sdp_sink *s)
{
	if (s->advert_len)
		sdp_step_request(&s->cancel);
}

/* Fetch the sink's next message, if one is due. @mseq will be its MSeq. */
bool sdp_sink_next(struct sdp_sink *s, u32 mseq, struct sdp_msg *msg)
{
	struct sdp_offer *offer = s->offers;

	if (s->count && offer->reported < offer->read) {
		msg->mid = SDP_MID_RDMA_RD_COMPL;
		msg->count = offer->read - offer->reported;
		if (s->mode == SDP_MODE_COMBINED)
			msg->flags = SDP_FLAG_REQ_PIPE;
		offer->reported = offer->read;
		if (offer->reported == offer->advert.len) {
			msg->advert.rkey = offer->advert.rkey;
			msg->invalidate = true;
			memmove(offer, offer + 1, --s->count * sizeof(*offer));
		}
		return true;
	}
	if (s->cancel == SDP_STEP_DUE) {
		msg->mid = SDP_MID_SINK_AVAIL_CANCEL;
		s->cancel = SDP_STEP_SENT;
		return true;
	}
	if (s->decline == SDP_STEP_DUE && !s->reads) {
		msg->mid = SDP_MID_SEND_SM;
		s->decline = SDP_STEP_SENT;
		s->decline_seq = mseq;
		s->count = 0;
		return true;
	}
	return false;
}

static enum sdp_fault sdp_sink_offer(struct sdp_sink *s,
				     const struct sdp_msg *msg,
				     struct sdp_event *event)
{
	bool combined = s->mode == SDP_MODE_COMBINED;

	if (s->mode == SDP_MODE_BUFFERED || combined != !!msg->payload)
		return SDP_FAULT_MODE;
	if (msg->payload >= msg->advert.len ||
	    s->count == (combined ? 1 : SDP_MAX_ADVERTS))
		return SDP_FAULT_ADVERT;
	/* It crossed our SendSm or SinkAvail, so the source withdraws it. */
	if (s->decline == SDP_STEP_SENT || s->advert_len)
		return combined ? SDP_FAULT_ADVERT : SDP_FAULT_NONE;

	s->offers[s->count++] = (struct sdp_offer) {
		.advert = msg->advert,
		.claimed = msg->payload,
		.read = msg->payload,
		.reported = msg->payload,
	};
	if (!s->decline) {
		s->unclaimed += msg->advert.len - msg->payload;
		event->offered = true;
	}
	return SDP_FAULT_NONE;
}

static enum sdp_fault sdp_sink_change_mode(struct sdp_sink *s, u32 mode)
{
	bool valid = s->mode == SDP_MODE_COMBINED ?
		     mode == SDP_MODE_BUFFERED || mode == SDP_MODE_PIPELINED :
		     s->mode == SDP_MODE_PIPELINED && mode == SDP_MODE_COMBINED;

	if (!valid || s->advert_len || (s->count && mode != SDP_MODE_PIPELINED))
		return SDP_FAULT_MODE;
	s->mode = mode;
	return SDP_FAULT_NONE;
}

static void sdp_sink_return(struct sdp_sink *s, u32 filled,
			    struct sdp_event *event)
{
	event->returned = s->advert_len;
	event->filled = filled;
	s->advert_len = 0;
	s->cancel = SDP_STEP_NONE;
}

/* Every message that is received passes through here. */
enum sdp_fault sdp_sink_receive(struct sdp_sink *s, const struct sdp_msg *msg,
				struct sdp_event *event)
{
	if (s->decline == SDP_STEP_SENT &&
	    !sdp_seq_before(msg->mseq_ack, s->decline_seq))
		s->decline = SDP_STEP_NONE;

	switch (msg->mid) {
	case SDP_MID_SRC_AVAIL:
		s->non_discards += !!msg->payload;
		return sdp_sink_offer(s, msg, event);
	case SDP_MID_SRC_AVAIL_CANCEL:
		sdp_sink_decline(s);
		return SDP_FAULT_NONE;
	case SDP_MID_MODE_CHANGE:
		return sdp_sink_change_mode(s, msg->mode);
	case SDP_MID_RDMA_WR_COMPL:
		if (!s->advert_len || msg->count > s->advert_len)
			return SDP_FAULT_ADVERT;
		sdp_sink_return(s, msg->count, event);
		return SDP_FAULT_NONE;
	case SDP_MID_SINK_CANCEL_ACK:
		if (s->cancel != SDP_STEP_SENT)
			return SDP_FAULT_STATE;
		sdp_sink_return(s, 0, event);
		return SDP_FAULT_NONE;
	}

	if (!msg->payload && msg->mid != SDP_MID_DETACH)
		return SDP_FAULT_NONE;
	/* Nothing may overtake advertised bytes. */
	if (s->count)
		return SDP_FAULT_STATE;
	s->non_discards += !s->advert_len;
	sdp_sink_return(s, 0, event);
	return SDP_FAULT_NONE;
}
