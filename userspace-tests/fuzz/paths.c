// SPDX-License-Identifier: GPL-2.0
/* The half of the target "engine" that attaches links, and reads from TCP. */
#include <string.h>
#include <sys/param.h>

#include "books.h"

void make_connection(void)
{
	u8 choice = take_byte();

	s.conn = (struct connection) {
		.tcp_seq = take_number(),
		.strict = !(choice & 1),
	};
	sdp_anchor_init(&s.m.anchor, choice & 2, s.conn.strict);
}

static void raise_fence(u8 mark)
{
	s.conn.fenced = true;
	s.conn.fed_at_fence = s.conn.fed;
	s.conn.mark = mark;
}

static void lower_fence(void)
{
	s.conn.fenced = false;
	s.conn.record_len = 0;
	s.at.invited = false;
}

void borrow(const struct sdp_attach *theirs, bool ours)
{
	sdp_engine_init(&s.m.engine, &s.m.credit, BUF_SIZE, &s.theirs);
	sdp_anchor_attached(&s.m.anchor, theirs, ours);
	if (theirs->strict && !s.conn.peer_strict && !s.conn.fenced &&
	    !s.conn.ended)
		raise_fence(1);
	s.conn.peer_strict |= theirs->strict;
	s.attached = true;
	s.at.reply_due = !ours;
	s.at.invited = ours && s.asked_ready;
	s.at.welcome = theirs->ready;
}

void let_go(void)
{
	sdp_anchor_detached(&s.m.anchor, &s.m.engine, 0);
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
	s.asked_ready = take_byte() < 0xc0;
	sdp_anchor_ask(&s.m.anchor, s.asked_ready, &ours);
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

void received_about_paths(const struct sdp_msg *msg)
{
	assert(msg->mid != SDP_MID_ATTACH && msg->mid != SDP_MID_ATTACH_REPLY);
	if (msg->mid == SDP_MID_READY) {
		assert(!msg->answer || s.at.switched);
		s.at.welcome = true;
	} else if (msg->mid == SDP_MID_SWITCH) {
		assert(!s.conn.peer_strict && !s.at.peer_switched);
		s.at.peer_switched = true;
		s.at.switch_seq = msg->seq;
		s.at.switch_mark = msg->mark;
		s.at.invited = false;
	}
}

void sent_about_paths(const struct sdp_msg *msg)
{
	if (!s.attached)
		return;
	assert(s.at.reply_due == (msg->mid == SDP_MID_ATTACH_REPLY));
	s.at.reply_due = false;
	if (msg->mid == SDP_MID_READY || msg->attach.ready) {
		assert(s.conn.fenced && !s.at.detached);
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
		tx->resume_due = false;
		sdp_sender_returned(tx);
	}
}

/* A fence rises only at the byte that the peer has named. */
static u32 wants(void)
{
	u32 len = sdp_receiver_wants(&s.m.anchor.rx, s.conn.tcp_seq);

	if (s.m.anchor.rx.fenced && !s.conn.fenced) {
		assert(s.at.peer_switched && !s.conn.ended);
		assert(s.at.switch_seq == s.conn.tcp_seq);
		raise_fence(s.at.switch_mark);
	}
	if (s.conn.fenced)
		assert(len == SDP_RECORD_LEN - s.conn.record_len);
	else
		assert(!len || len == s.at.switch_seq - s.conn.tcp_seq);
	return len;
}

/* TCP's next byte has been taken for the stream's. */
static void unmarked(void)
{
	if (!s.conn.fenced)
		return;
	assert(!s.conn.peer_strict && !s.conn.record_len);
	assert(s.conn.fed == s.conn.fed_at_fence);
	lower_fence();
}

/* The bytes are those of a good record, but for one that the input picks. */
static enum sdp_fault input(u32 most)
{
	struct connection *c = &s.conn;
	u8 good[SDP_RECORD_LEN], bytes[SDP_RECORD_LEN];
	u32 len = take_part(MIN(most, SDP_RECORD_LEN));
	struct sdp_resume resume = { .mark = c->mark, .offset = c->fed };
	enum sdp_fault fault;
	u32 ours;

	sdp_resume_encode(&resume, good);
	memcpy(bytes, good + c->record_len, len);
	bytes[take_byte() % len] ^= take_byte();
	c->tcp_seq += len;
	fault = sdp_anchor_input(&s.m.anchor, c->tcp_seq - len, bytes, len, &ours);
	if (fault)
		return fault;

	assert(ours == (c->fenced && (c->record_len || bytes[0] == c->mark) ?
			len : 0));
	if (!ours)
		unmarked();
	memcpy(c->record + c->record_len, bytes, ours);
	c->record_len += ours;
	if (c->record_len == SDP_RECORD_LEN) {
		assert(!c->peer_strict);
		assert(!memcmp(c->record, good, sizeof(good)));
		lower_fence();
	}
	return SDP_FAULT_NONE;
}

/* TCP brings bytes, an urgent byte, its FIN, or nothing. */
void pull(void)
{
	enum sdp_fault fault = SDP_FAULT_NONE;
	u8 choice = take_byte() % 8;
	u32 most = wants();

	if (s.conn.ended || choice < 2)
		return;
	if (choice == 7) {
		fault = sdp_receiver_end(&s.m.anchor.rx);
		assert(!fault == !s.conn.record_len);
		s.conn.ended = true;
		lower_fence();
	} else if (choice == 6) {
		s.conn.tcp_seq++;
		fault = sdp_anchor_unmarked(&s.m.anchor);
		if (!fault)
			unmarked();
	} else {
		fault = input(most ?: SDP_RECORD_LEN);
	}

	if (fault)
		assert(!sdp_receiver_wants(&s.m.anchor.rx, s.conn.tcp_seq) &&
		       s.m.anchor.rx.fenced);
	else
		assert(s.conn.fenced == s.m.anchor.rx.fenced);
	s.over |= fault;
}
