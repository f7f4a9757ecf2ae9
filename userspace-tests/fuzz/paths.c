// SPDX-License-Identifier: GPL-2.0
/* The part of the target "engine" that attaches links, and moves the sender. */

#include "books.h"

void make_connection(void)
{
	u8 choice = take_byte();

	s.conn = (struct connection) {
		.tcp_seq = take_number(),
		.strict = !(choice & 1),
	};
	sdp_anchor_init(&s.m.anchor, choice & 2, s.conn.strict);
	if (choice >> 6 != 3)
		return;

	/* As if the connection were old, and earlier links had been used. */
	s.m.anchor.number = take_number();
	acked(take_number());
	fed(take_number());
	s.conn.fed_at_fence = s.conn.fed;
	s.m.anchor.rx.base = s.conn.fed;
}

void borrow(const struct sdp_attach *theirs, bool ours)
{
	sdp_engine_init(&s.m.engine, &s.m.credit, BUF_SIZE, &s.theirs);
	sdp_anchor_attached(&s.m.anchor, theirs, ours);
	if (theirs->strict && !s.conn.peer_strict && !s.conn.fenced &&
	    !s.conn.ended)
		raise_fence(1);
	s.conn.peer_strict |= theirs->strict;
	s.conn.number = theirs->number;
	s.attached = true;
	s.at.reply_due = !ours;
	s.at.invited = ours && s.asked_ready;
	s.at.welcome = theirs->ready && !s.conn.acked &&
		       s.m.anchor.tx.state == SDP_SENDER_LINK;
	if (s.at.welcome)
		s.conn.doubt = 0;
}

void let_go(void)
{
	const struct sdp_sender *tx = &s.m.anchor.tx;
	u64 doubt = s.at.retained;

	for (u32 i = 0; i < s.at.advert_count; i++)
		doubt += s.at.adverts[i];
	sdp_anchor_detached(&s.m.anchor, &s.m.engine, doubt);
	if (s.conn.strict)
		s.conn.doubt += doubt;
	else if (doubt)
		assert(tx->state == SDP_SENDER_RETURNING && tx->resume_due);
	s.at = (struct attachment) {};
	s.attached = false;
	s.heard_count = 0;
}

void ask(void)
{
	struct sdp_attach ours = {};
	struct sdp_msg msg;

	if (s.attached || !sdp_lease_may_attach(&s.m.lease))
		return;
	assert(s.owner && !s.asked);
	s.asked = true;
	sdp_anchor_ask(&s.m.anchor, take_byte() < 0xc0, &ours);
	assert(ours.number && !(ours.ready && s.conn.fed));
	s.asked_ready = ours.ready;
	sdp_lease_attach(&s.m.lease, &ours, &msg);
	sent(&msg);
}

static void answer(const struct sdp_attach *theirs)
{
	u32 highest = s.m.anchor.number;
	struct sdp_attach reply;

	if (sdp_anchor_supersedes(&s.m.anchor, theirs)) {
		assert(!sdp_seq_before(theirs->number, highest));
		assert(!sdp_anchor_supersedes(&s.m.anchor, theirs));
		borrow(theirs, false);
	} else {
		sdp_anchor_refuse(&s.m.anchor, SDP_REFUSAL_SUPERSEDED, &reply);
		sdp_lease_refuse(&s.m.lease, &reply);
	}
}

void received_on_free_link(const struct sdp_msg *msg)
{
	assert(!msg->payload);
	if (msg->mid == SDP_MID_ATTACH) {
		assert(!s.owner);
		answer(&msg->attach);
	} else if (msg->mid == SDP_MID_ATTACH_REPLY) {
		assert(s.asked);
		s.asked = false;
		if (msg->attach.refusal)
			sdp_anchor_refused(&s.m.anchor, &msg->attach);
		else if (sdp_anchor_is_current(&s.m.anchor, &msg->attach))
			borrow(&msg->attach, true);
		else
			make_link();
	}
}

/* A sender goes on from a byte that it still has, and skips no new one. */
static void welcomed(u64 offset)
{
	if (s.at.welcome || s.m.anchor.tx.state != SDP_SENDER_LINK)
		return;
	assert(offset >= s.conn.acked && offset <= s.conn.acked + s.conn.doubt);
	s.conn.acked = offset;
	s.conn.doubt = 0;
	s.at.welcome = true;
}

void received_about_paths(const struct sdp_msg *msg)
{
	assert(msg->mid != SDP_MID_ATTACH && msg->mid != SDP_MID_ATTACH_REPLY);
	if (msg->mid == SDP_MID_READY) {
		assert(!msg->answer || s.at.switched);
		welcomed(msg->offset);
	} else if (msg->mid == SDP_MID_SWITCH) {
		assert(!s.conn.peer_strict && !s.at.peer_switched);
		s.at.peer_switched = true;
		s.at.switch_seq = msg->seq;
		s.at.switch_mark = msg->mark;
		s.at.invited = false;
	}
	assert(s.m.anchor.tx.offset == s.conn.acked);
}

void sent_about_paths(const struct sdp_msg *msg)
{
	if (!s.attached)
		return;
	assert(s.at.reply_due == (msg->mid == SDP_MID_ATTACH_REPLY));
	s.at.reply_due = false;
	if (msg->mid == SDP_MID_READY || msg->attach.ready) {
		assert(s.conn.fenced && !s.at.detached);
		assert(msg->offset == s.conn.fed);
		s.at.invited = true;
	} else if (msg->mid == SDP_MID_SWITCH) {
		assert(!s.conn.strict && !s.at.switched && !s.at.detached);
		s.at.switched = true;
	}
}

void fed(u32 len)
{
	sdp_receiver_fed(&s.m.anchor.rx, len);
	s.conn.fed += len;
}

void acked(u64 len)
{
	s.conn.acked += len;
	for (; len > UINT32_MAX; len -= UINT32_MAX)
		sdp_sender_acked(&s.m.anchor.tx, UINT32_MAX);
	sdp_sender_acked(&s.m.anchor.tx, len);
}

/* The sender takes the one step that is open to it. */
void move_sender(void)
{
	struct sdp_sender *tx = &s.m.anchor.tx;

	if (s.conn.strict) {
		assert(tx->state == SDP_SENDER_WAITING ||
		       tx->state == SDP_SENDER_LINK);
	} else if (tx->state == SDP_SENDER_PLAIN && s.attached) {
		sdp_sender_switch(tx, take_number());
	} else if (sdp_sender_needs_byte(tx)) {
		sdp_sender_first_byte(tx, take_byte());
	} else if (tx->state == SDP_SENDER_WAITING && !s.attached) {
		sdp_sender_resume(tx);
	} else if (tx->state == SDP_SENDER_RETURNING) {
		struct sdp_resume record = sdp_anchor_record(&s.m.anchor);

		assert(record.offset == s.conn.acked);
		assert(!record.lost || record.lost == s.conn.number);
		tx->resume_due = false;
		sdp_sender_returned(tx);
	}
}
