// SPDX-License-Identifier: GPL-2.0
/* The part of the target "engine" that reads from TCP: records and repeats. */
#include <string.h>
#include <sys/param.h>

#include "books.h"

#define REPEATS_MAX	(1U << 30)

void raise_fence(u8 mark)
{
	s.conn.fenced = true;
	s.conn.mark = mark;
}

static void lower_fence(void)
{
	s.conn.fenced = false;
	s.conn.fed_at_fence = s.conn.fed;
	s.conn.record_len = 0;
	s.at.invited = false;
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
	if (s.conn.repeats)
		assert(len == s.conn.repeats);
	else if (s.conn.fenced)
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

/* The record is whole. Return: true if it should have been accepted. */
static bool resumed(void)
{
	struct connection *c = &s.conn;
	struct sdp_resume record;

	if (sdp_resume_decode(&record, c->record) || c->peer_strict ||
	    record.offset < c->fed_at_fence || record.offset > c->fed ||
	    c->fed - record.offset > REPEATS_MAX)
		return false;
	if (s.attached)
		assert(s.m.anchor.lost ==
		       (record.lost && record.lost == c->number));
	c->repeats = c->fed - record.offset;
	c->fed = record.offset;
	lower_fence();
	return true;
}

/* A record that is near to a good one, and has at most one byte spoilt. */
static void take_record(u8 *wire)
{
	struct sdp_resume record = { .mark = s.conn.mark };
	u8 choice = take_byte();

	record.lost = choice & 1 ? s.conn.number + (choice >> 1 & 1) : 0;
	record.offset = choice & 4 ? s.conn.fed_at_fence : s.conn.fed;
	if (choice & 8)
		record.offset -= (s32)take_number();
	sdp_resume_encode(&record, wire);
	if (choice >> 4 >= 12)
		wire[take_byte() % SDP_RECORD_LEN] ^= take_byte();
}

static enum sdp_fault input(u32 most)
{
	u32 len = take_part(MIN(most, SDP_RECORD_LEN)), ours;
	struct connection *c = &s.conn;
	u8 wire[SDP_RECORD_LEN];
	u8 *bytes = wire + c->record_len;
	enum sdp_fault fault;
	bool good;

	take_record(wire);
	fault = sdp_anchor_input(&s.m.anchor, c->tcp_seq, bytes, len, &ours);
	c->tcp_seq += len;

	if (c->repeats) {
		assert(!fault && ours == len);
		c->repeats -= len;
	} else if (c->fenced && (c->record_len || bytes[0] == c->mark)) {
		assert(ours == len);
		memcpy(c->record + c->record_len, bytes, len);
		c->record_len += len;
		good = c->record_len < SDP_RECORD_LEN || resumed();
		assert(!fault == good);
	} else if (!fault) {
		assert(!ours);
		unmarked();
	}
	return fault;
}

static void check_repeats(void)
{
	const struct connection *c = &s.conn;
	const struct sdp_anchor *a = &s.m.anchor;
	bool may = sdp_anchor_may_repeat(a, s.attached ? &s.m.engine : NULL);

	if (c->peer_strict || !(c->fenced || c->repeats))
		assert(!may);
	else if (c->repeats || c->record_len || s.at.unreported)
		assert(may);
}

/* TCP brings bytes, an urgent byte, its FIN, or nothing. */
void pull(void)
{
	enum sdp_fault fault = SDP_FAULT_NONE;
	u8 choice = take_byte() % 8;
	u32 most = wants();

	check_repeats();
	if (s.conn.ended || choice < 2)
		return;
	if (choice == 7) {
		fault = sdp_receiver_end(&s.m.anchor.rx);
		assert(!fault == !(s.conn.record_len || s.conn.repeats));
		s.conn.ended = true;
		lower_fence();
	} else if (choice == 6 && s.conn.repeats) {
		/* TCP has dropped an urgent byte by itself. */
		s.conn.tcp_seq++;
		s.conn.repeats--;
	} else if (choice == 6) {
		s.conn.tcp_seq++;
		fault = sdp_anchor_unmarked(&s.m.anchor);
		if (!fault)
			unmarked();
	} else {
		fault = input(most ?: SDP_RECORD_LEN);
	}

	if (fault) {
		assert(!sdp_receiver_wants(&s.m.anchor.rx, s.conn.tcp_seq) &&
		       sdp_receiver_guards(&s.m.anchor.rx));
		s.over = true;
		return;
	}
	assert(s.conn.fenced == s.m.anchor.rx.fenced);
	assert(s.conn.fed == s.m.anchor.rx.offset);
	if (s.attached && s.m.anchor.lost)
		replace_link();
}
