// SPDX-License-Identifier: GPL-2.0
/* Attaching a link, and moving each direction between it and TCP. */

#include <linux/string.h>

#include "anchor.h"

/* A strict sender has no next byte on TCP, so any mark will do. */
#define SDP_STRICT_MARK		1

/* TCP's sequence numbers cannot compare over much more. */
#define SDP_REPEAT_MAX		0x40000000

/**
 * sdp_anchor_init() - Set up the state of a connection that has had no link
 * @a: the state
 * @client: this end called connect()
 * @strict: this end sends no stream byte by TCP
 *
 * Context: Before anyone else can reach @a.
 */
void sdp_anchor_init(struct sdp_anchor *a, bool client, bool strict)
{
	memset(a, 0, sizeof(*a));
	a->client = client;
	a->strict = strict;
	if (strict) {
		a->tx.state = SDP_SENDER_WAITING;
		a->tx.mark = SDP_STRICT_MARK;
	}
}

/**
 * sdp_anchor_ask() - Say what an Attach that leaves now has to
 * @a: the state of a connection that has no link, and no other Attach out
 * @room: the receive queue can take more
 * @ours: filled in, but for the name
 *
 * Context: Under the connection's lock.
 */
void sdp_anchor_ask(struct sdp_anchor *a, bool room, struct sdp_attach *ours)
{
	a->clients = a->client;
	a->asked_ready = room && !a->rx.offset;
	/* In a record, 0 stands for no link. */
	a->number = a->number + 1 ?: 1;
	ours->number = a->number;
	ours->refusal = SDP_REFUSAL_NONE;
	ours->strict = a->strict;
	ours->ready = a->asked_ready;
}

/**
 * sdp_anchor_supersedes() - Judge the peer's Attach by its number
 * @a: the state
 * @theirs: the Attach
 *
 * The higher number wins, and the client's on a tie. A winner also tells that
 * the peer has given up any link that this end still has attached. If our
 * Detach has left on that link, the peer may have given it back in good order,
 * and its last MSeqAck be on the way: then refuse with LATER, and do not ask.
 *
 * Context: Under the connection's lock.
 * Return: true if it beats every Attach so far, of either end.
 */
bool sdp_anchor_supersedes(struct sdp_anchor *a,
			   const struct sdp_attach *theirs)
{
	bool wins_tie = !a->client && !a->clients;

	if (theirs->number == a->number ? !wins_tie :
	    sdp_seq_before(theirs->number, a->number))
		return false;
	a->number = theirs->number;
	a->clients = !a->client;
	return true;
}

/* The receiver is ready, and has all bytes up to @offset. */
static enum sdp_fault sdp_sender_flow(struct sdp_sender *s, u64 offset)
{
	if (offset - s->offset > s->doubt)
		return SDP_FAULT_OFFSET;
	s->state = SDP_SENDER_LINK;
	s->offset = offset;
	s->doubt = 0;
	return SDP_FAULT_NONE;
}

/**
 * sdp_anchor_attached() - Record that a link is attached
 * @a: the state of a connection that had none
 * @theirs: the peer's Attach, which this end accepts, or its AttachReply
 * @ours: it is the AttachReply
 *
 * Context: Under the connection's lock.
 */
void sdp_anchor_attached(struct sdp_anchor *a, const struct sdp_attach *theirs,
			 bool ours)
{
	struct sdp_receiver *r = &a->rx;

	if (theirs->strict && !a->peer_strict && !r->fenced && !r->ended) {
		r->fenced = true;
		r->mark = SDP_STRICT_MARK;
	}
	a->peer_strict |= theirs->strict;
	a->attached = theirs->number;
	a->lost = false;
	a->reply_due = !ours;
	r->ready = ours && a->asked_ready && r->fenced;
	if (theirs->ready && a->tx.state == SDP_SENDER_WAITING)
		sdp_sender_flow(&a->tx, 0);
}

/**
 * sdp_anchor_detached() - Record that the link is gone
 * @a: the state
 * @e: its engine, which has finished unless the link was lost
 * @doubt: the bytes that it was given and that are not known to have arrived,
 *	which are now at the front of the send queue again
 *
 * Context: Under the connection's lock.
 */
void sdp_anchor_detached(struct sdp_anchor *a, const struct sdp_engine *e,
			 u64 doubt)
{
	struct sdp_sender *s = &a->tx;

	if (s->state == SDP_SENDER_LINK) {
		s->state = SDP_SENDER_WAITING;
		s->doubt = doubt;
		if (doubt && !a->strict)
			sdp_sender_resume(s);
	} else if (s->state == SDP_SENDER_ASKING) {
		s->state = SDP_SENDER_RETURNING;
	}
	a->lost = !sdp_engine_finished(e);
	a->rx.doubted |= a->rx.fenced && sdp_engine_peer_in_doubt(e);
	a->reply_due = false;
	a->rx.pending = false;
	a->rx.switched = false;
	a->rx.answer = false;
	a->rx.ready = false;
}

/**
 * sdp_anchor_next() - Fetch an AttachReply, a Ready or a Switch
 * @a: the state
 * @e: the engine of the attached link
 * @room: the receive queue can take more
 * @msg: filled in with the message to post
 *
 * Ask for these before the engine's own, so that AttachReply is the first.
 *
 * Context: Under the connection's lock.
 * Return: true if one was due and had a credit. It then counts as sent.
 */
bool sdp_anchor_next(struct sdp_anchor *a, struct sdp_engine *e, bool room,
		     struct sdp_msg *msg)
{
	struct sdp_receiver *r = &a->rx;
	struct sdp_sender *s = &a->tx;

	if (!sdp_credit_for_control(e->credit))
		return false;

	memset(msg, 0, sizeof(*msg));
	if (a->reply_due) {
		a->reply_due = false;
		r->ready = r->fenced && room && !r->offset;
		msg->mid = SDP_MID_ATTACH_REPLY;
		msg->attach.name.seq = a->seq;
		msg->attach.number = a->number;
		msg->attach.strict = a->strict;
		msg->attach.ready = r->ready;
	} else if (e->detach) {
		return false;
	} else if (r->fenced && !r->ready && room) {
		r->ready = true;
		msg->mid = SDP_MID_READY;
		msg->answer = r->answer;
		msg->offset = r->offset;
	} else if (s->state == SDP_SENDER_ASKING && s->step == SDP_STEP_DUE) {
		s->step = SDP_STEP_SENT;
		msg->mid = SDP_MID_SWITCH;
		msg->seq = s->seq;
		msg->mark = s->mark;
	} else {
		return false;
	}
	sdp_engine_stamp(e, msg);
	return true;
}

static enum sdp_fault sdp_sender_ready(struct sdp_sender *s,
				       const struct sdp_msg *msg)
{
	bool asked = s->state == SDP_SENDER_ASKING && s->step == SDP_STEP_SENT;

	if (msg->answer > asked)
		return SDP_FAULT_STATE;
	/* One that answers nothing may be about a fence that we have left. */
	if (msg->answer || s->state == SDP_SENDER_WAITING)
		return sdp_sender_flow(s, msg->offset);
	return SDP_FAULT_NONE;
}

/* Does @msg, which @e has accepted, bring or offer bytes of the stream? */
static bool sdp_msg_feeds(const struct sdp_engine *e, const struct sdp_msg *msg)
{
	if (msg->payload)
		return true;
	/* One that the sink has dropped can be overtaken by a FIN or record. */
	if (msg->mid == SDP_MID_SRC_AVAIL)
		return e->sink.count;
	return msg->mid == SDP_MID_RDMA_WR_COMPL && msg->count;
}

/**
 * sdp_anchor_receive() - Check a message against the state of the directions
 * @a: the state
 * @e: the engine, which has accepted the message
 * @msg: the message
 *
 * If a Ready moves the sender's offset on, the caller has to drop as many bytes
 * from the front of its queue.
 *
 * Context: Under the connection's lock.
 * Return: SDP_FAULT_NONE, or how the peer broke the protocol.
 */
enum sdp_fault sdp_anchor_receive(struct sdp_anchor *a,
				  const struct sdp_engine *e,
				  const struct sdp_msg *msg)
{
	struct sdp_receiver *r = &a->rx;

	switch (msg->mid) {
	case SDP_MID_READY:
		if (e->peer_detached)
			return SDP_FAULT_STATE;
		return sdp_sender_ready(&a->tx, msg);
	case SDP_MID_SWITCH:
		if (a->peer_strict || r->switched || e->peer_detached)
			return SDP_FAULT_STATE;
		/* It has left any fence that is up, which needs no Ready. */
		r->ready = r->fenced;
		r->switched = true;
		r->pending = !r->ended;
		r->seq = msg->seq;
		r->next_mark = msg->mark;
		return SDP_FAULT_NONE;
	default:
		if (sdp_msg_feeds(e, msg) && (!r->ready || r->pending))
			return SDP_FAULT_STATE;
		return SDP_FAULT_NONE;
	}
}

/**
 * sdp_receiver_wants() - Ask how much to take out of TCP
 * @r: the receiver
 * @seq: the sequence number of TCP's first unread byte
 *
 * If that is where a Switch points, this raises the fence. So nobody else may
 * be reading from TCP.
 *
 * Context: Under the connection's lock.
 * Return: the most bytes for sdp_anchor_input(), or 0 if it needs none.
 */
u32 sdp_receiver_wants(struct sdp_receiver *r, u32 seq)
{
	if (r->broken)
		return 0;
	if (r->repeating && sdp_seq_before(seq, r->repeat_end))
		return r->repeat_end - seq;
	/* TCP drops an urgent byte by itself when a newer one comes. */
	r->repeating = false;

	if (r->pending && !r->fenced) {
		if (sdp_seq_before(seq, r->seq))
			return r->seq - seq;
		/* If TCP is past that point, the sender has given up. */
		r->pending = false;
		r->fenced = seq == r->seq;
		r->answer = r->fenced;
		r->mark = r->next_mark;
	}
	if (r->fenced)
		return SDP_RECORD_LEN - r->record_len;
	return sdp_receiver_guards(r) ? SDP_REPEAT_MAX : 0;
}

static enum sdp_fault sdp_receiver_lower(struct sdp_receiver *r, bool valid)
{
	if (!valid) {
		r->broken = true;
		return SDP_FAULT_RECORD;
	}
	r->fenced = false;
	r->base = r->offset;
	r->doubted = false;
	r->ready = false;
	r->answer = false;
	r->record_len = 0;
	return SDP_FAULT_NONE;
}

/**
 * sdp_anchor_unmarked() - Record that TCP's next byte is the stream's
 * @a: the state
 *
 * For an urgent byte, which is never ours, and which TCP will not hand over.
 *
 * Context: Under the connection's lock.
 * Return: SDP_FAULT_NONE, or SDP_FAULT_RECORD if a record was due.
 */
enum sdp_fault sdp_anchor_unmarked(struct sdp_anchor *a)
{
	struct sdp_receiver *r = &a->rx;

	if (!r->fenced)
		return SDP_FAULT_NONE;
	return sdp_receiver_lower(r, !a->peer_strict && r->offset == r->base &&
				     !r->record_len && !r->broken);
}

/* The record is whole, and TCP's next byte has the number @seq. */
static enum sdp_fault sdp_anchor_resume(struct sdp_anchor *a, u32 seq)
{
	struct sdp_receiver *r = &a->rx;
	struct sdp_resume resume;
	u64 excess;

	if (sdp_resume_decode(&resume, r->record) || a->peer_strict)
		return sdp_receiver_lower(r, false);
	excess = r->offset - resume.offset;
	if (excess > r->offset - r->base || excess > SDP_REPEAT_MAX) {
		r->broken = true;
		return SDP_FAULT_OFFSET;
	}

	a->lost |= resume.lost && resume.lost == a->attached;
	r->offset = resume.offset;
	r->repeating = excess;
	r->repeat_end = seq + excess;
	return sdp_receiver_lower(r, true);
}

/**
 * sdp_anchor_input() - Take in bytes that have come by TCP
 * @a: the state
 * @seq: TCP's sequence number of the first
 * @data: the bytes
 * @len: how many: at least one, and no more than it wants if it guards TCP
 * @ours: set to the number of those that are not the stream's, which come first
 *
 * If this sets @a->lost while a link is attached, that link must be given up
 * before any more of its messages or Reads are counted.
 *
 * Context: Under the connection's lock.
 * Return: SDP_FAULT_NONE; or a fault, after which nothing that TCP has may
 * reach the program.
 */
enum sdp_fault sdp_anchor_input(struct sdp_anchor *a, u32 seq, const u8 *data,
				u32 len, u32 *ours)
{
	struct sdp_receiver *r = &a->rx;

	*ours = 0;
	if (r->repeating) {
		if (sdp_seq_before(seq, r->repeat_end))
			*ours = len < r->repeat_end - seq ? len :
							    r->repeat_end - seq;
		r->repeating = sdp_seq_before(seq + len, r->repeat_end);
		return SDP_FAULT_NONE;
	}
	if (!r->fenced || (!r->record_len && data[0] != r->mark))
		return sdp_anchor_unmarked(a);
	/* A strict peer's fence can go up while its bytes are being fetched. */
	if (r->broken || len > SDP_RECORD_LEN - r->record_len)
		return sdp_receiver_lower(r, false);

	*ours = len;
	memcpy(r->record + r->record_len, data, len);
	r->record_len += len;
	if (r->record_len < SDP_RECORD_LEN)
		return SDP_FAULT_NONE;
	return sdp_anchor_resume(a, seq + len);
}

/**
 * sdp_receiver_end() - Record that TCP has nothing left, and will get no more
 * @r: the receiver
 *
 * A sender's FIN follows the acknowledgment of all its bytes, so the fence
 * comes down, and TCP tells the program how the stream has ended.
 *
 * Context: Under the connection's lock.
 * Return: SDP_FAULT_NONE, or SDP_FAULT_RECORD if a record or the bytes that
 * are repeated were cut short.
 */
enum sdp_fault sdp_receiver_end(struct sdp_receiver *r)
{
	if ((r->record_len || r->repeating) && !r->broken)
		return sdp_receiver_lower(r, false);
	r->ended = true;
	r->pending = false;
	r->repeating = false;
	return sdp_receiver_lower(r, true);
}
