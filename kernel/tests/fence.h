/* SPDX-License-Identifier: GPL-2.0 */
/* For scripts that attach links, and play the peer's part on TCP as well. */
#ifndef _SDP_TESTS_FENCE_H
#define _SDP_TESTS_FENCE_H

#include "script.h"

#define SEQ	0xfffffffeU	/* of TCP, where the peer switches */
#define MARK	0x5a
#define FED	7		/* bytes that come behind the fence */

#define THEIRS(...)	(&(struct sdp_attach) { __VA_ARGS__ })

/* Start afresh, as a server without a link. */
static inline void start(struct sdp_script *s, bool strict)
{
	sdp_script_restart(s);
	s->layer = SCRIPT_ANCHOR;
	sdp_anchor_init(&s->a, false, strict);
}

/* We ask, and the peer accepts. */
static inline void ask(struct sdp_script *s, const struct sdp_attach *reply)
{
	struct sdp_attach ours;

	sdp_anchor_ask(&s->a, !s->full, &ours);
	sdp_script_attach(s, 1);
	sdp_anchor_attached(&s->a, reply, true);
}

/* The peer asks, and we accept. */
static inline void serve(struct sdp_script *s, const struct sdp_attach *theirs)
{
	sdp_script_attach(s, 1);
	sdp_anchor_attached(&s->a, theirs, false);
	WE_SEND(s, ATTACH_REPLY);
}

static inline void start_lenient(struct sdp_script *s)
{
	start(s, false);
	ask(s, THEIRS());
}

static inline void we_switch(struct sdp_script *s)
{
	sdp_sender_switch(&s->a.tx, 1000);
	sdp_sender_first_byte(&s->a.tx, 'a');
	WE_SEND(s, SWITCH);
}

static inline u32 wants(struct sdp_script *s, u32 seq)
{
	return sdp_receiver_wants(&s->a.rx, seq);
}

/* Start afresh, behind a fence, and with @fed bytes from the link. */
static inline void start_fenced(struct sdp_script *s, u32 fed)
{
	start_lenient(s);
	PEER_SENDS(s, SWITCH, .seq = SEQ, .mark = MARK);
	KUNIT_ASSERT_EQ(s->test, wants(s, SEQ), SDP_RECORD_LEN);
	WE_SEND(s, READY);
	PEER_SENDS(s, DATA, .payload = fed);
	sdp_receiver_fed(&s->a.rx, fed);
}

/*
 * TCP brings its next bytes, from SEQ on.
 * Return: how many of them are ours, or the negative of a fault.
 */
static inline int input(struct sdp_script *s, const void *bytes, u32 len)
{
	enum sdp_fault fault;
	u32 ours;

	fault = sdp_anchor_input(&s->a, SEQ + s->tcp_read, bytes, len, &ours);
	s->tcp_read += len;
	KUNIT_EXPECT_EQ(s->test, s->a.rx.broken, !!fault);
	return fault ? -(int)fault : (int)ours;
}

/* What follows @s are initialisers of a struct sdp_resume. */
#define PEER_RESUMES(s, ...)	resume(s, &(struct sdp_resume) { __VA_ARGS__ })

static inline int resume(struct sdp_script *s, const struct sdp_resume *fields)
{
	u8 record[SDP_RECORD_LEN];

	sdp_resume_encode(fields, record);
	return input(s, record, sizeof(record));
}

#endif /* _SDP_TESTS_FENCE_H */
