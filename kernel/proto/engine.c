// SPDX-License-Identifier: GPL-2.0
/* The engine: dispatch, the order of messages, and Detach. */

#include <linux/string.h>

#include "engine.h"

/**
 * sdp_engine_init() - Set up an engine for a link that is being attached
 * @e: the engine
 * @credit: the link's credits, which run on from one attachment to the next
 * @buf_size: the size of our receive buffers
 * @theirs: what the peer said of its end when the link was made
 *
 * Context: Under the connection's lock.
 */
void sdp_engine_init(struct sdp_engine *e, struct sdp_credit *credit,
		     u32 buf_size, const struct sdp_hello *theirs)
{
	memset(e, 0, sizeof(*e));
	e->credit = credit;
	e->buf_size = buf_size;
	e->data_seq = credit->tx_acked;
	e->asked_seq = credit->tx_acked;
	e->answer_seq = credit->tx_acked;
	e->source.mode = SDP_MODE_COMBINED;
	e->source.max_payload = theirs->buf_size - SDP_BSDH_LEN;
	e->source.max = theirs->max_adverts < SDP_MAX_ADVERTS ?
			theirs->max_adverts : SDP_MAX_ADVERTS;
	e->sink.mode = SDP_MODE_COMBINED;
}

/* Only an MSeqAck tells the sender of such a message that its bytes arrived. */
static bool sdp_msg_moves_bytes(const struct sdp_msg *msg)
{
	return msg->payload || msg->mid == SDP_MID_RDMA_WR_COMPL;
}

static void sdp_engine_note_urgent(struct sdp_engine *e, u8 flags,
				   struct sdp_event *event)
{
	if (!(flags & (SDP_FLAG_OOB_PEND | SDP_FLAG_OOB_PRES)))
		return;
	event->urgent = !e->peer_urgent;
	e->peer_urgent = !(flags & SDP_FLAG_OOB_PRES);
}

/**
 * sdp_engine_receive() - Check a received message, and act on it
 * @e: the engine
 * @msg: as accepted by sdp_msg_decode()
 * @event: filled in with what the caller has to act on
 *
 * After any fault the engine must not be used again. Its credits may or may not
 * have counted the message.
 *
 * Context: Under the connection's lock.
 * Return: SDP_FAULT_NONE, or how the peer broke the protocol.
 */
enum sdp_fault sdp_engine_receive(struct sdp_engine *e,
				  const struct sdp_msg *msg,
				  struct sdp_event *event)
{
	enum sdp_fault fault = sdp_credit_receive(e->credit, msg);

	memset(event, 0, sizeof(*event));
	if (fault)
		return fault;
	if (e->peer_detached && (msg->payload || msg->mid == SDP_MID_DETACH ||
				 msg->mid == SDP_MID_SRC_AVAIL))
		return SDP_FAULT_STATE;

	e->ack_owed |= sdp_msg_moves_bytes(msg);
	if (msg->flags & SDP_FLAG_ACK_REQ)
		e->update_due = true;
	sdp_engine_note_urgent(e, msg->flags, event);
	fault = sdp_sink_receive(&e->sink, msg, event);
	if (fault)
		return fault;

	switch (msg->mid) {
	case SDP_MID_SINK_AVAIL:
		/* It crossed our Detach, which retires it. */
		if (e->detach == SDP_STEP_SENT)
			return SDP_FAULT_NONE;
		fallthrough;
	case SDP_MID_SINK_AVAIL_CANCEL:
	case SDP_MID_RDMA_RD_COMPL:
	case SDP_MID_SEND_SM:
		return sdp_source_receive(&e->source, msg, event);
	case SDP_MID_DETACH:
		e->peer_detached = true;
		event->detach = true;
		return SDP_FAULT_NONE;
	case SDP_MID_ATTACH:
	case SDP_MID_ATTACH_REPLY:
		return SDP_FAULT_STATE;
	case SDP_MID_CH_RCV_BUF:
		e->size_ack_due = true;
		event->probed = true;
		return SDP_FAULT_NONE;
	case SDP_MID_CH_RCV_BUF_ACK:
		if (e->probe != SDP_STEP_SENT)
			return SDP_FAULT_STATE;
		e->probe = SDP_STEP_NONE;
		return SDP_FAULT_NONE;
	default:
		return SDP_FAULT_NONE;
	}
}

/* Fill in the header of @msg, which has a credit. It counts as sent. */
void sdp_engine_stamp(struct sdp_engine *e, struct sdp_msg *msg)
{
	if (msg->flags & SDP_FLAG_OOB_PRES) {
		msg->flags |= SDP_FLAG_OOB_PEND;
		e->urgent = SDP_STEP_NONE;
	} else if (e->urgent == SDP_STEP_DUE) {
		msg->flags |= SDP_FLAG_OOB_PEND;
		e->urgent = SDP_STEP_SENT;
	}
	sdp_credit_send(e->credit, msg);
	sdp_source_sent(&e->source, msg);
	if (e->ack_owed || msg->mid == SDP_MID_RDMA_RD_COMPL)
		e->answer_seq = msg->mseq;
	e->update_due = false;
	e->ack_owed = false;

	if (sdp_msg_moves_bytes(msg)) {
		e->data_seq = msg->mseq;
		/* The pages of a Write stay pinned until the answer. */
		e->wrote = !msg->payload;
		e->ack_req_due |= e->wrote;
	}
	if (e->ack_req_due) {
		e->ack_req_due = false;
		e->asked_seq = msg->mseq;
		msg->flags |= SDP_FLAG_ACK_REQ;
	}
}

/**
 * sdp_engine_next_control() - Fetch a message that goes ahead of the stream
 * @e: the engine
 * @msg: filled in with the message to post
 *
 * Context: Under the connection's lock.
 * Return: true if one was due and had a credit. It then counts as sent.
 */
bool sdp_engine_next_control(struct sdp_engine *e, struct sdp_msg *msg)
{
	if (!sdp_credit_for_control(e->credit))
		return false;

	memset(msg, 0, sizeof(*msg));
	if (e->size_ack_due) {
		/* Answering with the old size refuses the change. */
		e->size_ack_due = false;
		msg->mid = SDP_MID_CH_RCV_BUF_ACK;
		msg->size = e->buf_size;
	} else if (e->probe == SDP_STEP_DUE) {
		/* The one request that changes nothing, yet needs an answer. */
		e->probe = SDP_STEP_SENT;
		msg->mid = SDP_MID_CH_RCV_BUF;
		msg->size = e->source.max_payload + SDP_BSDH_LEN;
	} else if (!sdp_sink_next(&e->sink, e->credit->tx_seq + 1, msg) &&
		   !sdp_source_next(&e->source, msg)) {
		return false;
	}
	sdp_engine_stamp(e, msg);
	return true;
}

static bool sdp_engine_wants_update(const struct sdp_engine *e)
{
	return e->update_due || e->ack_req_due || e->urgent == SDP_STEP_DUE ||
	       sdp_credit_update(e->credit) == SDP_UPDATE_NOW;
}

/**
 * sdp_engine_next_idle() - Fetch a Detach or a credit update
 * @e: the engine
 * @msg: filled in with the message to post
 *
 * These are due only when nothing else can be sent, so ask for them last.
 *
 * Context: Under the connection's lock.
 * Return: true if one was due and had a credit. It then counts as sent.
 */
bool sdp_engine_next_idle(struct sdp_engine *e, struct sdp_msg *msg)
{
	if (!sdp_credit_for_control(e->credit))
		return false;

	memset(msg, 0, sizeof(*msg));
	if (e->detach == SDP_STEP_DUE && sdp_source_is_quiet(&e->source)) {
		e->detach = SDP_STEP_SENT;
		msg->mid = SDP_MID_DETACH;
		msg->refusal = e->refusal;
		sdp_engine_want_ack(e);
	} else if (sdp_engine_wants_update(e)) {
		msg->mid = SDP_MID_DATA;
	} else {
		return false;
	}
	sdp_engine_stamp(e, msg);
	return true;
}

static bool sdp_engine_may_stream(const struct sdp_engine *e)
{
	return !e->detach && sdp_credit_for_payload(e->credit);
}

/**
 * sdp_engine_may_send_data() - Ask whether Data with payload may be sent
 * @e: the engine
 *
 * It waits for Writes to be acknowledged. So whatever is in doubt is Data, then
 * Writes and then SrcAvails, in that order.
 *
 * Context: Under the connection's lock.
 * Return: true if sdp_engine_send_data() may be called.
 */
bool sdp_engine_may_send_data(const struct sdp_engine *e)
{
	return sdp_engine_may_stream(e) && sdp_source_is_quiet(&e->source) &&
	       !(e->wrote && sdp_engine_unacked(e));
}

/**
 * sdp_engine_send_data() - Make a Data message, and count it as sent
 * @e: the engine
 * @len: bytes of payload, at most @e->source.max_payload
 * @urgent: the last of them is an urgent byte
 * @msg: filled in with the message to post
 *
 * sdp_engine_may_send_data() must be true.
 *
 * Context: Under the connection's lock.
 */
void sdp_engine_send_data(struct sdp_engine *e, u32 len, bool urgent,
			  struct sdp_msg *msg)
{
	memset(msg, 0, sizeof(*msg));
	msg->mid = SDP_MID_DATA;
	msg->flags = urgent ? SDP_FLAG_OOB_PRES : 0;
	msg->payload = len;
	sdp_engine_stamp(e, msg);
}

/**
 * sdp_engine_may_src_avail() - Ask whether a SrcAvail may be sent
 * @e: the engine
 *
 * Context: Under the connection's lock.
 * Return: true if sdp_engine_src_avail() may be called.
 */
bool sdp_engine_may_src_avail(const struct sdp_engine *e)
{
	return sdp_engine_may_stream(e) && sdp_source_has_room(&e->source);
}

/**
 * sdp_engine_src_avail() - Make a SrcAvail, and count it as sent
 * @e: the engine
 * @advert: the buffer that the peer may read
 * @msg: filled in with the message to post
 *
 * sdp_engine_may_src_avail() must be true. The buffer's first @msg->payload
 * bytes have to travel in the message, and it must be longer than those.
 *
 * Context: Under the connection's lock.
 */
void sdp_engine_src_avail(struct sdp_engine *e,
			  const struct sdp_advert *advert, struct sdp_msg *msg)
{
	memset(msg, 0, sizeof(*msg));
	msg->mid = SDP_MID_SRC_AVAIL;
	msg->advert = *advert;
	msg->payload = sdp_source_inline_len(&e->source);
	sdp_engine_stamp(e, msg);
}

/**
 * sdp_engine_may_sink_avail() - Ask whether a SinkAvail may be sent
 * @e: the engine
 *
 * Context: Under the connection's lock.
 * Return: true if sdp_engine_sink_avail() may be called.
 */
bool sdp_engine_may_sink_avail(const struct sdp_engine *e)
{
	return sdp_credit_for_control(e->credit) && !e->detach &&
	       !e->peer_detached && sdp_sink_may_advertise(&e->sink);
}

/**
 * sdp_engine_sink_avail() - Make a SinkAvail, and count it as sent
 * @e: the engine
 * @advert: the buffer that the peer may write
 * @msg: filled in with the message to post
 *
 * sdp_engine_may_sink_avail() must be true. The buffer must have room for the
 * peer's largest Data payload.
 *
 * Context: Under the connection's lock.
 */
void sdp_engine_sink_avail(struct sdp_engine *e,
			   const struct sdp_advert *advert,
			   struct sdp_msg *msg)
{
	memset(msg, 0, sizeof(*msg));
	msg->mid = SDP_MID_SINK_AVAIL;
	msg->advert = *advert;
	sdp_sink_advertise(&e->sink, msg);
	sdp_engine_stamp(e, msg);
}

/**
 * sdp_engine_finished() - Ask whether the link may be given back
 * @e: the engine
 *
 * Only the peer's MSeqAck shows that it has the stream: on iWARP a completion
 * means no more than "handed to TCP". From here on, messages are the link's,
 * and the very next may be an Attach. So ask before each sdp_engine_receive().
 *
 * An ACK_REQ that has crossed its answer is left alone, because the peer may
 * have finished already.
 *
 * Context: Under the connection's lock.
 * Return: true if Detach has gone both ways, and neither end awaits an MSeqAck.
 */
bool sdp_engine_finished(const struct sdp_engine *e)
{
	return e->detach == SDP_STEP_SENT && e->peer_detached &&
	       !sdp_engine_unacked(e) && !(e->update_due && e->ack_owed);
}
