// SPDX-License-Identifier: GPL-2.0
/* Attach numbers, and each direction's way between TCP and a link. */

#include "fence.h"

static bool wins(struct sdp_anchor *a, u32 number)
{
	return sdp_anchor_supersedes(a, THEIRS(.number = number));
}

static void attach_describes_this_end(struct kunit *test)
{
	struct sdp_attach ours;
	struct sdp_anchor a;

	sdp_anchor_init(&a, true, true);
	sdp_anchor_ask(&a, false, &ours);
	KUNIT_EXPECT_EQ(test, ours.number, 1);
	KUNIT_EXPECT_TRUE(test, ours.strict && !ours.ready && !ours.refusal);

	sdp_anchor_init(&a, true, false);
	KUNIT_EXPECT_TRUE(test, wins(&a, 4));
	sdp_anchor_ask(&a, true, &ours);
	KUNIT_EXPECT_EQ(test, ours.number, 5);
	KUNIT_EXPECT_TRUE(test, !ours.strict && ours.ready);
}

static void higher_number_wins_once(struct kunit *test)
{
	struct sdp_anchor a;
	int client;

	for (client = 0; client < 2; client++) {
		sdp_anchor_init(&a, client, false);
		a.number = U32_MAX - 1;
		KUNIT_EXPECT_TRUE(test, wins(&a, 1));
		KUNIT_EXPECT_FALSE(test, wins(&a, 1));
		KUNIT_EXPECT_FALSE(test, wins(&a, U32_MAX));
		KUNIT_EXPECT_TRUE(test, wins(&a, 2));
	}
}

/* A record could not name that link. */
static void attach_number_skips_zero(struct kunit *test)
{
	struct sdp_attach ours;
	struct sdp_anchor a;

	sdp_anchor_init(&a, true, false);
	a.number = U32_MAX;
	sdp_anchor_ask(&a, true, &ours);
	KUNIT_EXPECT_EQ(test, ours.number, 1);
	KUNIT_EXPECT_TRUE(test, sdp_anchor_is_current(&a, &ours));
}

static void client_wins_a_tie(struct kunit *test)
{
	struct sdp_attach ours;
	struct sdp_anchor a;
	int client;

	for (client = 0; client < 2; client++) {
		sdp_anchor_init(&a, client, false);
		sdp_anchor_ask(&a, true, &ours);
		KUNIT_EXPECT_EQ(test, wins(&a, ours.number), !client);
		KUNIT_EXPECT_FALSE(test, wins(&a, ours.number));
	}
}

static void refusal_tells_the_number_to_beat(struct kunit *test)
{
	struct sdp_attach ours, reply;
	struct sdp_anchor a, peer;

	sdp_anchor_init(&a, false, false);
	sdp_anchor_init(&peer, true, false);
	peer.number = 5;
	sdp_anchor_refuse(&peer, SDP_REFUSAL_SUPERSEDED, &reply);
	KUNIT_EXPECT_EQ(test, reply.refusal, SDP_REFUSAL_SUPERSEDED);
	sdp_anchor_refused(&a, &reply);
	sdp_anchor_refused(&a, THEIRS(.number = 2));
	sdp_anchor_ask(&a, true, &ours);
	KUNIT_EXPECT_EQ(test, ours.number, 6);
}

static void later_attach_makes_an_acceptance_stale(struct kunit *test)
{
	struct sdp_attach ours;
	struct sdp_anchor a;

	sdp_anchor_init(&a, true, false);
	sdp_anchor_ask(&a, true, &ours);
	KUNIT_EXPECT_TRUE(test, sdp_anchor_is_current(&a, &ours));
	KUNIT_EXPECT_TRUE(test, wins(&a, ours.number + 1));
	KUNIT_EXPECT_FALSE(test, sdp_anchor_is_current(&a, &ours));
}

static void reply_goes_first_even_before_detach(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start(s, true);
	KUNIT_EXPECT_TRUE(test, wins(&s->a, 3));
	sdp_anchor_attached(&s->a, THEIRS(), false);
	sdp_script_detach(s);
	WE_SEND(s, ATTACH_REPLY);
	KUNIT_EXPECT_EQ(test, s->out.attach.number, 3);
	KUNIT_EXPECT_EQ(test, s->out.attach.refusal, SDP_REFUSAL_NONE);
	KUNIT_EXPECT_TRUE(test, s->out.attach.strict && !s->out.attach.ready);
	WE_SEND(s, DETACH);
}

static void strict_ends_need_no_more_messages(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start(s, true);
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_WAITING);
	ask(s, THEIRS(.strict = true, .ready = true));
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_LINK);
	WE_ARE_SILENT(s);
	PEER_SENDS(s, DATA, .payload = 1);

	start(s, true);
	serve(s, THEIRS(.strict = true, .ready = true));
	KUNIT_EXPECT_TRUE(test, s->out.attach.ready);
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_LINK);
	WE_ARE_SILENT(s);
	PEER_SENDS(s, DATA, .payload = 1);
}

static void strict_sender_needs_ready_on_every_link(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	int round;

	start(s, true);
	for (round = 0; round < 2; round++) {
		ask(s, THEIRS());
		KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_WAITING);
		PEER_SENDS(s, READY);
		KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_LINK);
		sdp_anchor_detached(&s->a, &s->e, 0);
	}
}

static void full_queue_puts_ready_off(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	int ours;

	for (ours = 0; ours < 2; ours++) {
		start(s, false);
		s->full = true;
		if (ours)
			ask(s, THEIRS(.strict = true));
		else
			serve(s, THEIRS(.strict = true));
		KUNIT_EXPECT_FALSE(test, s->out.attach.ready);
		WE_ARE_SILENT(s);
		s->full = false;
		WE_SEND(s, READY);
		KUNIT_EXPECT_EQ(test, s->out.answer, 0);
		WE_ARE_SILENT(s);
	}
}

static void switch_waits_for_its_byte_and_a_credit(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start(s, false);
	ask(s, THEIRS(.ready = true));
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_PLAIN);
	sdp_sender_switch(&s->a.tx, 1000);
	KUNIT_EXPECT_TRUE(test, sdp_sender_needs_byte(&s->a.tx));
	WE_ARE_SILENT(s);
	sdp_sender_first_byte(&s->a.tx, 0x0f);
	KUNIT_EXPECT_FALSE(test, sdp_sender_needs_byte(&s->a.tx));
	s->credit.tx_limit = s->credit.tx_seq;
	WE_ARE_SILENT(s);

	PEER_SENDS(s, DATA);
	WE_SEND(s, SWITCH);
	KUNIT_EXPECT_EQ(test, s->out.seq, 1000);
	KUNIT_EXPECT_EQ(test, s->out.mark, 0xf0);
	WE_ARE_SILENT(s);
}

static void sender_goes_to_the_link_and_back(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lenient(s);
	we_switch(s);
	PEER_SENDS(s, READY, .answer = 1);
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_LINK);
	sdp_anchor_detached(&s->a, &s->e, 0);
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_WAITING);
	sdp_sender_resume(&s->a.tx);
	KUNIT_EXPECT_TRUE(test, s->a.tx.resume_due);

	ask(s, THEIRS(.ready = true));
	PEER_SENDS(s, READY);
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_RETURNING);
	sdp_sender_returned(&s->a.tx);
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_PLAIN);
}

static void sender_without_ready_returns_without_a_record(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lenient(s);
	we_switch(s);
	sdp_anchor_detached(&s->a, &s->e, 0);
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_RETURNING);
	KUNIT_EXPECT_FALSE(test, s->a.tx.resume_due);
}

static void ready_for_an_old_fence_answers_no_switch(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lenient(s);
	we_switch(s);
	PEER_SENDS(s, READY);
	KUNIT_EXPECT_EQ(test, s->a.tx.state, SDP_SENDER_ASKING);
}

static void neither_switch_nor_ready_follows_detach(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lenient(s);
	sdp_script_detach(s);
	sdp_sender_switch(&s->a.tx, 1000);
	sdp_sender_first_byte(&s->a.tx, 'a');
	PEER_SENDS(s, SWITCH, .seq = SEQ);
	wants(s, SEQ);
	WE_SEND(s, DETACH);
	WE_ARE_SILENT(s);
}

static void fence_rises_just_at_the_switch(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lenient(s);
	KUNIT_EXPECT_EQ(test, wants(s, SEQ - 3), 0);
	PEER_SENDS(s, SWITCH, .seq = SEQ + 3, .mark = 'x');
	KUNIT_EXPECT_EQ(test, wants(s, SEQ), 3);
	KUNIT_EXPECT_EQ(test, input(s, "xx", 2), 0);
	KUNIT_EXPECT_EQ(test, wants(s, SEQ + 2), 1);
	WE_ARE_SILENT(s);
	KUNIT_EXPECT_EQ(test, wants(s, SEQ + 3), SDP_RECORD_LEN);
	WE_SEND(s, READY);
	KUNIT_EXPECT_EQ(test, s->out.answer, 1);
	WE_ARE_SILENT(s);
}

static void switch_that_tcp_has_passed_is_void(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lenient(s);
	PEER_SENDS(s, SWITCH, .seq = SEQ);
	KUNIT_EXPECT_EQ(test, wants(s, SEQ + 1), 0);
	WE_ARE_SILENT(s);
	PEER_FAULTS(s, STATE, DATA, .payload = 1);
}

static void switch_goes_with_its_link(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lenient(s);
	PEER_SENDS(s, SWITCH, .seq = SEQ);
	sdp_anchor_detached(&s->a, &s->e, 0);
	KUNIT_EXPECT_EQ(test, wants(s, SEQ), 0);
}

static void fence_outlasts_its_link(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_fenced(s, FED);
	sdp_anchor_detached(&s->a, &s->e, 0);
	s->full = true;
	serve(s, THEIRS());
	s->full = false;
	WE_SEND(s, READY);
	KUNIT_EXPECT_EQ(test, s->out.answer, 0);
	PEER_SENDS(s, DATA, .payload = 2);
	sdp_receiver_fed(&s->a.rx, 2);
	KUNIT_EXPECT_EQ(test, PEER_RESUMES(s, .mark = MARK, .offset = FED + 2),
			SDP_RECORD_LEN);
}

static void switch_waits_for_the_old_fence_to_fall(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_fenced(s, FED);
	sdp_anchor_detached(&s->a, &s->e, 0);
	s->full = true;
	ask(s, THEIRS());
	PEER_SENDS(s, SWITCH, .seq = 100, .mark = 'n');
	s->full = false;
	KUNIT_EXPECT_EQ(test, wants(s, 80), SDP_RECORD_LEN);
	WE_ARE_SILENT(s);
	KUNIT_EXPECT_EQ(test, PEER_RESUMES(s, .mark = MARK, .offset = FED),
			SDP_RECORD_LEN);
	KUNIT_EXPECT_EQ(test, wants(s, 96), 4);
	KUNIT_EXPECT_EQ(test, wants(s, 100), SDP_RECORD_LEN);
	WE_SEND(s, READY);
	KUNIT_EXPECT_EQ(test, s->out.answer, 1);
	KUNIT_EXPECT_EQ(test, PEER_RESUMES(s, .mark = 'n', .offset = FED),
			SDP_RECORD_LEN);
}

static void unmarked_byte_lowers_an_unused_fence(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_fenced(s, 0);
	KUNIT_EXPECT_EQ(test, input(s, "abc", 3), 0);
	KUNIT_EXPECT_FALSE(test, s->a.rx.fenced);

	start_fenced(s, 0);
	KUNIT_EXPECT_EQ(test, sdp_anchor_unmarked(&s->a), SDP_FAULT_NONE);
	KUNIT_EXPECT_FALSE(test, s->a.rx.fenced);
}

static void fin_lowers_the_fence_for_good(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_fenced(s, FED);
	KUNIT_EXPECT_EQ(test, sdp_receiver_end(&s->a.rx), SDP_FAULT_NONE);
	KUNIT_EXPECT_FALSE(test, s->a.rx.fenced);
	sdp_anchor_detached(&s->a, &s->e, 0);
	ask(s, THEIRS());
	PEER_SENDS(s, SWITCH, .seq = SEQ);
	KUNIT_EXPECT_EQ(test, wants(s, SEQ), 0);

	start_lenient(s);
	PEER_SENDS(s, SWITCH, .seq = SEQ);
	sdp_receiver_end(&s->a.rx);
	KUNIT_EXPECT_EQ(test, wants(s, SEQ), 0);

	start(s, false);
	sdp_receiver_end(&s->a.rx);
	serve(s, THEIRS(.strict = true));
	KUNIT_EXPECT_FALSE(test, s->a.rx.fenced || s->out.attach.ready);
}

/* Or a program could read what came after it had shut down both ways. */
static void deaf_receiver_guards_tcp_until_fin(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lenient(s);
	KUNIT_EXPECT_FALSE(test, sdp_receiver_guards(&s->a.rx));
	s->a.rx.deaf = true;
	KUNIT_EXPECT_TRUE(test, sdp_receiver_guards(&s->a.rx));
	KUNIT_EXPECT_GT(test, wants(s, SEQ), 0);
	KUNIT_EXPECT_EQ(test, sdp_receiver_end(&s->a.rx), SDP_FAULT_NONE);
	KUNIT_EXPECT_FALSE(test, sdp_receiver_guards(&s->a.rx));
	KUNIT_EXPECT_EQ(test, wants(s, SEQ), 0);
}

static void fin_may_overtake_a_dropped_src_avail(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_fenced(s, FED);
	PEER_SENDS(s, MODE_CHANGE, .mode = SDP_MODE_PIPELINED);
	PEER_SENDS(s, SRC_AVAIL, .advert = BUFFER(1, 100));
	sdp_script_cross(s);
	sdp_sink_decline(&s->e.sink);
	WE_SEND(s, SEND_SM);
	sdp_receiver_end(&s->a.rx);
	PEER_SENDS(s, SRC_AVAIL, .advert = BUFFER(2, 100));
	KUNIT_EXPECT_FALSE(test, s->event.offered);
}

static void fault_bytes_without_ready(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lenient(s);
	PEER_FAULTS(s, STATE, DATA, .payload = 1);

	start_lenient(s);
	PEER_SENDS(s, MODE_CHANGE, .mode = SDP_MODE_PIPELINED);
	PEER_FAULTS(s, STATE, SRC_AVAIL, .advert = BUFFER(1, 100));

	start_lenient(s);
	s->e.source.mode = SDP_MODE_PIPELINED;
	PEER_FAULTS(s, STATE, SINK_AVAIL, .advert = BUFFER(1, 1000),
		    .payload = 1);

	start_lenient(s);
	PEER_SENDS(s, MODE_CHANGE, .mode = SDP_MODE_PIPELINED);
	sdp_engine_sink_avail(&s->e, &BUFFER(1, 2000), &s->out);
	PEER_FAULTS(s, STATE, RDMA_WR_COMPL, .count = 1);

	start(s, false);
	s->full = true;
	ask(s, THEIRS(.strict = true));
	PEER_FAULTS(s, STATE, DATA, .payload = 1);
}

static void fault_bytes_for_a_fence_that_was_left(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_fenced(s, FED);
	PEER_RESUMES(s, .mark = MARK, .offset = FED);
	PEER_FAULTS(s, STATE, DATA, .payload = 1);

	start_fenced(s, FED);
	sdp_receiver_end(&s->a.rx);
	PEER_FAULTS(s, STATE, DATA, .payload = 1);

	start_fenced(s, FED);
	sdp_anchor_detached(&s->a, &s->e, 0);
	ask(s, THEIRS());
	PEER_SENDS(s, SWITCH);
	PEER_FAULTS(s, STATE, DATA, .payload = 1);
}

static void fault_switch_out_of_turn(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_fenced(s, 0);
	PEER_FAULTS(s, STATE, SWITCH);

	start_lenient(s);
	PEER_SENDS(s, DETACH);
	PEER_FAULTS(s, STATE, SWITCH);

	/* A peer that has been strict stays so. */
	start(s, false);
	ask(s, THEIRS(.strict = true));
	sdp_anchor_detached(&s->a, &s->e, 0);
	ask(s, THEIRS());
	PEER_FAULTS(s, STATE, SWITCH);
}

static void fault_ready_out_of_turn(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_lenient(s);
	PEER_FAULTS(s, STATE, READY, .answer = 1);

	start_lenient(s);
	sdp_sender_switch(&s->a.tx, 1000);
	PEER_FAULTS(s, STATE, READY, .answer = 1);

	start_lenient(s);
	we_switch(s);
	PEER_FAULTS(s, STATE, READY, .answer = 2);

	start_lenient(s);
	we_switch(s);
	PEER_SENDS(s, DETACH);
	PEER_FAULTS(s, STATE, READY, .answer = 1);
}

static void fault_strict_peer_writes_to_tcp(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start(s, false);
	ask(s, THEIRS(.strict = true));
	KUNIT_EXPECT_EQ(test, input(s, "a", 1), -SDP_FAULT_RECORD);

	start(s, false);
	ask(s, THEIRS(.strict = true));
	KUNIT_EXPECT_EQ(test, PEER_RESUMES(s, .mark = s->a.rx.mark),
			-SDP_FAULT_RECORD);
}

static struct kunit_case sdp_anchor_cases[] = {
	KUNIT_CASE(attach_describes_this_end),
	KUNIT_CASE(higher_number_wins_once),
	KUNIT_CASE(attach_number_skips_zero),
	KUNIT_CASE(client_wins_a_tie),
	KUNIT_CASE(refusal_tells_the_number_to_beat),
	KUNIT_CASE(later_attach_makes_an_acceptance_stale),
	KUNIT_CASE(reply_goes_first_even_before_detach),
	KUNIT_CASE(strict_ends_need_no_more_messages),
	KUNIT_CASE(strict_sender_needs_ready_on_every_link),
	KUNIT_CASE(full_queue_puts_ready_off),
	KUNIT_CASE(switch_waits_for_its_byte_and_a_credit),
	KUNIT_CASE(sender_goes_to_the_link_and_back),
	KUNIT_CASE(sender_without_ready_returns_without_a_record),
	KUNIT_CASE(ready_for_an_old_fence_answers_no_switch),
	KUNIT_CASE(neither_switch_nor_ready_follows_detach),
	KUNIT_CASE(fence_rises_just_at_the_switch),
	KUNIT_CASE(switch_that_tcp_has_passed_is_void),
	KUNIT_CASE(switch_goes_with_its_link),
	KUNIT_CASE(fence_outlasts_its_link),
	KUNIT_CASE(switch_waits_for_the_old_fence_to_fall),
	KUNIT_CASE(unmarked_byte_lowers_an_unused_fence),
	KUNIT_CASE(fin_lowers_the_fence_for_good),
	KUNIT_CASE(deaf_receiver_guards_tcp_until_fin),
	KUNIT_CASE(fin_may_overtake_a_dropped_src_avail),
	KUNIT_CASE(fault_bytes_without_ready),
	KUNIT_CASE(fault_bytes_for_a_fence_that_was_left),
	KUNIT_CASE(fault_switch_out_of_turn),
	KUNIT_CASE(fault_ready_out_of_turn),
	KUNIT_CASE(fault_strict_peer_writes_to_tcp),
	{}
};

static struct kunit_suite sdp_anchor_suite = {
	.name = "sdp_anchor",
	.init = sdp_script_init,
	.test_cases = sdp_anchor_cases,
};

kunit_test_suite(sdp_anchor_suite);
