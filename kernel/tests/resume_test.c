// SPDX-License-Identifier: GPL-2.0
/* Going on after a lost link: offsets, the record, and what is repeated. */

#include "fence.h"

#define NUMBER	5		/* of the link that is lost */
#define ACKED	100		/* our bytes that are known to have arrived */
#define DOUBT	10		/* and those that may have */

static const u8 bytes[2 * FED] = { MARK };

/* Start afresh, as a sender that has lost its link. */
static void start_lost(struct sdp_script *s, bool strict, u64 doubt)
{
	start(s, strict);
	ask(s, THEIRS(.number = NUMBER, .ready = true));
	if (!strict) {
		we_switch(s);
		PEER_SENDS(s, READY, .answer = 1);
	}
	sdp_sender_acked(&s->a.tx, ACKED);
	sdp_anchor_detached(&s->a, &s->e, doubt);
}

/* Start afresh, as a receiver whose peer repeats all that it has. */
static void start_repeating(struct sdp_script *s)
{
	start_fenced(s, FED);
	KUNIT_ASSERT_EQ(s->test, PEER_RESUMES(s, .mark = MARK), SDP_RECORD_LEN);
}

static u32 wants_next(struct sdp_script *s)
{
	return wants(s, SEQ + s->tcp_read);
}

static bool may_repeat(struct sdp_script *s)
{
	return sdp_anchor_may_repeat(&s->a, &s->e);
}

static void lenient_sender_repeats_at_once(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	struct sdp_resume record;

	start_lost(s, false, DOUBT);
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_RETURNING);
	KUNIT_EXPECT_TRUE(test, s->a.tx.resume_due);
	record = sdp_anchor_record(&s->a);
	KUNIT_EXPECT_EQ(test, record.offset, ACKED);
	KUNIT_EXPECT_EQ(test, record.lost, NUMBER);
	KUNIT_EXPECT_EQ(test, record.mark, (u8)~'a');

	/* The peer has left the old link, and must not give up the new. */
	ask(s, THEIRS(.number = NUMBER + 1));
	KUNIT_EXPECT_EQ(test, sdp_anchor_record(&s->a).lost, 0);
}

static void link_that_was_given_back_is_not_lost(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start(s, false);
	ask(s, THEIRS(.number = NUMBER));
	sdp_script_detach(s);
	WE_SEND(s, DETACH);
	PEER_SENDS(s, DETACH);
	sdp_anchor_detached(&s->a, &s->e, 0);
	KUNIT_EXPECT_EQ(test, sdp_anchor_record(&s->a).lost, 0);
}

static void strict_sender_goes_on_from_ready(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	u32 arrived;

	for (arrived = ACKED; arrived <= ACKED + DOUBT; arrived++) {
		start_lost(s, true, DOUBT);
		/* A link that brings no Ready leaves the doubt as it is. */
		ask(s, THEIRS());
		sdp_anchor_detached(&s->a, &s->e, 0);
		KUNIT_EXPECT_FALSE(test, s->a.tx.resume_due);
		ask(s, THEIRS());
		PEER_SENDS(s, READY, .offset = arrived);
		KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_LINK);
		KUNIT_EXPECT_EQ(test, s->a.tx.offset, arrived);
	}
}

static void only_ready_can_carry_an_offset(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	struct sdp_attach ours;

	start_fenced(s, FED);
	sdp_anchor_detached(&s->a, &s->e, 0);
	sdp_anchor_ask(&s->a, true, &ours);
	KUNIT_EXPECT_FALSE(test, ours.ready);
	serve(s, THEIRS());
	KUNIT_EXPECT_FALSE(test, s->out.attach.ready);
	WE_SEND(s, READY);
	KUNIT_EXPECT_EQ(test, s->out.offset, FED);

	start_lost(s, true, DOUBT);
	ask(s, THEIRS(.ready = true));
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_WAITING);
	KUNIT_EXPECT_EQ(test, s->a.tx.offset, ACKED);
}

static void record_may_come_byte_by_byte(struct kunit *test)
{
	struct sdp_resume fields = { .mark = MARK, .offset = FED };
	struct sdp_script *s = test->priv;
	u8 record[SDP_RECORD_LEN];
	u32 i;

	start_fenced(s, FED);
	sdp_resume_encode(&fields, record);
	for (i = 0; i < SDP_RECORD_LEN; i++) {
		KUNIT_EXPECT_EQ(test, wants_next(s), SDP_RECORD_LEN - i);
		KUNIT_EXPECT_EQ(test, input(s, record + i, 1), 1);
	}
	KUNIT_EXPECT_EQ(test, wants_next(s), 0);
	KUNIT_EXPECT_EQ(test, input(s, record, sizeof(record)), 0);
}

static void repeats_are_dropped_and_no_more(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_repeating(s);
	KUNIT_EXPECT_EQ(test, wants_next(s), FED);
	KUNIT_EXPECT_EQ(test, input(s, bytes, 2), 2);
	KUNIT_EXPECT_TRUE(test, sdp_receiver_guards(&s->a.rx));
	KUNIT_EXPECT_EQ(test, wants_next(s), FED - 2);
	KUNIT_EXPECT_EQ(test, input(s, bytes, FED), FED - 2);
	KUNIT_EXPECT_FALSE(test, sdp_receiver_guards(&s->a.rx));
	KUNIT_EXPECT_EQ(test, input(s, bytes, 1), 0);
}

/* As it does with an urgent byte when a newer one comes. */
static void tcp_may_drop_a_repeat_itself(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_repeating(s);
	s->tcp_read++;
	KUNIT_EXPECT_EQ(test, input(s, bytes, FED), FED - 1);

	start_repeating(s);
	input(s, bytes, FED - 1);
	s->tcp_read++;
	KUNIT_EXPECT_EQ(test, wants_next(s), 0);
	KUNIT_EXPECT_EQ(test, sdp_receiver_end(&s->a.rx), SDP_FAULT_NONE);
}

static void switch_waits_for_the_repeats(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_repeating(s);
	sdp_anchor_detached(&s->a, &s->e, 0);
	ask(s, THEIRS());
	PEER_SENDS(s, SWITCH, .seq = SEQ + SDP_RECORD_LEN + FED);
	KUNIT_EXPECT_EQ(test, wants_next(s), FED);
	WE_ARE_SILENT(s);
	KUNIT_EXPECT_EQ(test, input(s, bytes, FED), FED);
	KUNIT_EXPECT_EQ(test, wants_next(s), SDP_RECORD_LEN);
	/* The sender counts what it has repeated as TCP's. */
	WE_SEND(s, READY);
	KUNIT_EXPECT_EQ(test, s->out.offset, 0);
}

static void record_stops_only_the_link_that_it_names(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	u32 lost;

	for (lost = 0; lost <= NUMBER + 1; lost++) {
		start_fenced(s, FED);
		sdp_anchor_detached(&s->a, &s->e, 0);
		ask(s, THEIRS(.number = NUMBER));
		PEER_RESUMES(s, .mark = MARK, .lost = lost);
		KUNIT_EXPECT_EQ(test, s->a.lost, lost == NUMBER);
	}
}

static void repeat_may_come_until_our_answer_is_known(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_fenced(s, 0);
	KUNIT_EXPECT_FALSE(test, may_repeat(s));
	PEER_SENDS(s, DATA, .payload = 1, .flags = SDP_FLAG_ACK_REQ);
	KUNIT_EXPECT_TRUE(test, may_repeat(s));
	WE_SEND(s, DATA);
	KUNIT_EXPECT_TRUE(test, may_repeat(s));
	PEER_SENDS(s, DATA);
	KUNIT_EXPECT_FALSE(test, may_repeat(s));

	start(s, false);
	ask(s, THEIRS(.strict = true));
	PEER_SENDS(s, DATA, .payload = 1);
	KUNIT_EXPECT_FALSE(test, may_repeat(s));
}

static void doubt_of_the_peer_outlasts_the_link(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_fenced(s, FED);
	sdp_anchor_detached(&s->a, &s->e, 0);
	KUNIT_EXPECT_TRUE(test, sdp_anchor_may_repeat(&s->a, NULL));
	PEER_RESUMES(s, .mark = MARK);
	KUNIT_EXPECT_TRUE(test, sdp_anchor_may_repeat(&s->a, NULL));
	input(s, bytes, FED);
	KUNIT_EXPECT_FALSE(test, sdp_anchor_may_repeat(&s->a, NULL));

	/* Bytes on a later link show that the peer has had our Ready. */
	start_fenced(s, FED);
	sdp_anchor_detached(&s->a, &s->e, 0);
	ask(s, THEIRS());
	KUNIT_EXPECT_TRUE(test, may_repeat(s));
	sdp_receiver_fed(&s->a.rx, 1);
	KUNIT_EXPECT_FALSE(test, may_repeat(s));
}

static void fault_ready_out_of_range(struct kunit *test)
{
	static const u64 offsets[] = {
		0, ACKED - 1, ACKED + DOUBT + 1, BIT_ULL(32) + ACKED, U64_MAX,
	};
	struct sdp_script *s = test->priv;
	u32 i;

	for (i = 0; i < ARRAY_SIZE(offsets); i++) {
		start_lost(s, true, DOUBT);
		ask(s, THEIRS());
		PEER_FAULTS(s, OFFSET, READY, .offset = offsets[i]);
		KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_WAITING);
		KUNIT_EXPECT_EQ(test, s->a.tx.offset, ACKED);
	}
}

static void fault_ready_for_bytes_never_sent(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lenient(s);
	we_switch(s);
	PEER_FAULTS(s, OFFSET, READY, .answer = 1, .offset = 1);

	start_lost(s, false, 0);
	ask(s, THEIRS());
	PEER_FAULTS(s, OFFSET, READY, .offset = ACKED + 1);

	/* What was in doubt has gone by TCP since. */
	start_lost(s, false, DOUBT);
	sdp_sender_returned(&s->a.tx);
	ask(s, THEIRS());
	we_switch(s);
	PEER_FAULTS(s, OFFSET, READY, .answer = 1, .offset = ACKED + 1);
}

static void fault_ack_of_what_a_lost_link_had(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lost(s, true, DOUBT);
	ask(s, THEIRS());
	PEER_FAULTS(s, SEQUENCE, DATA, .mseq_ack = s->credit.tx_seq + 1);

	start_lost(s, true, DOUBT);
	ask(s, THEIRS());
	PEER_FAULTS(s, STATE, RDMA_RD_COMPL, .count = DOUBT);
}

static void fault_record_out_of_range(struct kunit *test)
{
	static const u64 offsets[] = {
		FED - 1, 2 * FED + 1, BIT_ULL(32) + FED, U64_MAX,
	};
	struct sdp_script *s = test->priv;
	u32 i;

	/* The bytes behind an earlier fence cannot be repeated. */
	for (i = 0; i < ARRAY_SIZE(offsets); i++) {
		start_fenced(s, FED);
		PEER_RESUMES(s, .mark = MARK, .offset = FED);
		sdp_anchor_detached(&s->a, &s->e, 0);
		ask(s, THEIRS());
		PEER_SENDS(s, SWITCH, .seq = SEQ + s->tcp_read);
		wants_next(s);
		sdp_receiver_fed(&s->a.rx, FED);
		KUNIT_EXPECT_EQ(test, PEER_RESUMES(s, .offset = offsets[i]),
				-SDP_FAULT_OFFSET);
		KUNIT_EXPECT_EQ(test, wants_next(s), 0);
		KUNIT_EXPECT_TRUE(test, sdp_receiver_guards(&s->a.rx));
	}
}

static void fault_more_repeats_than_tcp_can_number(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_fenced(s, 0);
	sdp_receiver_fed(&s->a.rx, BIT(31));
	KUNIT_EXPECT_EQ(test, PEER_RESUMES(s, .mark = MARK), -SDP_FAULT_OFFSET);
}

/* Any byte of the type, the zeros or the offset, wherever TCP cuts them. */
static void fault_bad_record(struct kunit *test)
{
	struct sdp_resume fields = { .mark = MARK, .offset = FED };
	struct sdp_script *s = test->priv;
	u8 record[SDP_RECORD_LEN];
	u32 at, cut;
	int got;

	for (at = 1; at < SDP_RECORD_LEN; at = at == 3 ? 8 : at + 1) {
		sdp_resume_encode(&fields, record);
		record[at] ^= 0x80;
		for (cut = 0; cut < SDP_RECORD_LEN; cut++) {
			start_fenced(s, FED);
			if (cut)
				input(s, record, cut);
			got = input(s, record + cut, SDP_RECORD_LEN - cut);
			KUNIT_EXPECT_EQ(test, -got, at < 8 ? SDP_FAULT_RECORD :
							     SDP_FAULT_OFFSET);
			KUNIT_EXPECT_EQ(test, wants_next(s), 0);
			KUNIT_EXPECT_LT(test, resume(s, &fields), 0);
		}
	}
}

static void fault_no_record_where_one_is_due(struct kunit *test)
{
	u8 longer[SDP_RECORD_LEN + 1] = { MARK, 1 };
	struct sdp_script *s = test->priv;

	start_fenced(s, FED);
	KUNIT_EXPECT_EQ(test, PEER_RESUMES(s, .mark = MARK + 1),
			-SDP_FAULT_RECORD);

	start_fenced(s, FED);
	KUNIT_EXPECT_EQ(test, input(s, longer, sizeof(longer)),
			-SDP_FAULT_RECORD);
}

static void fault_record_cut_short(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_fenced(s, 0);
	input(s, bytes, 1);
	KUNIT_EXPECT_EQ(test, sdp_receiver_end(&s->a.rx), SDP_FAULT_RECORD);

	start_fenced(s, 0);
	input(s, bytes, 1);
	KUNIT_EXPECT_EQ(test, sdp_anchor_unmarked(&s->a), SDP_FAULT_RECORD);
}

static void fault_fin_among_the_repeats(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_repeating(s);
	input(s, bytes, FED - 1);
	KUNIT_EXPECT_EQ(test, sdp_receiver_end(&s->a.rx), SDP_FAULT_RECORD);
	KUNIT_EXPECT_EQ(test, wants_next(s), 0);
}

static struct kunit_case sdp_resume_cases[] = {
	KUNIT_CASE(lenient_sender_repeats_at_once),
	KUNIT_CASE(link_that_was_given_back_is_not_lost),
	KUNIT_CASE(strict_sender_goes_on_from_ready),
	KUNIT_CASE(only_ready_can_carry_an_offset),
	KUNIT_CASE(record_may_come_byte_by_byte),
	KUNIT_CASE(repeats_are_dropped_and_no_more),
	KUNIT_CASE(tcp_may_drop_a_repeat_itself),
	KUNIT_CASE(switch_waits_for_the_repeats),
	KUNIT_CASE(record_stops_only_the_link_that_it_names),
	KUNIT_CASE(repeat_may_come_until_our_answer_is_known),
	KUNIT_CASE(doubt_of_the_peer_outlasts_the_link),
	KUNIT_CASE(fault_ready_out_of_range),
	KUNIT_CASE(fault_ready_for_bytes_never_sent),
	KUNIT_CASE(fault_ack_of_what_a_lost_link_had),
	KUNIT_CASE(fault_record_out_of_range),
	KUNIT_CASE(fault_more_repeats_than_tcp_can_number),
	KUNIT_CASE(fault_bad_record),
	KUNIT_CASE(fault_no_record_where_one_is_due),
	KUNIT_CASE(fault_record_cut_short),
	KUNIT_CASE(fault_fin_among_the_repeats),
	{}
};

static struct kunit_suite sdp_resume_suite = {
	.name = "sdp_resume",
	.init = sdp_script_init,
	.test_cases = sdp_resume_cases,
};

kunit_test_suite(sdp_resume_suite);
