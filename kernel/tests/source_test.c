// SPDX-License-Identifier: GPL-2.0
/* ZCopy as the source sees it, against a scripted sink. */

#include "script.h"

static void pipeline(struct sdp_script *s)
{
	sdp_engine_pipeline(&s->e);
	WE_SEND(s, MODE_CHANGE);
}

static void advertise(struct sdp_script *s, u32 len)
{
	KUNIT_ASSERT_TRUE(s->test, sdp_engine_may_src_avail(&s->e));
	sdp_engine_src_avail(&s->e, &BUFFER(1, len), &s->out);
}

static void cancel(struct sdp_script *s)
{
	sdp_source_cancel(&s->e.source);
	WE_SEND(s, SRC_AVAIL_CANCEL);
}

static void peer_sink_avail(struct sdp_script *s, u32 key, u32 non_discards)
{
	PEER_SENDS(s, SINK_AVAIL, .advert = BUFFER(key, 1000),
		   .non_discards = non_discards);
}

/* Return: the key of the buffer that may be written, or 0. */
static u32 target(const struct sdp_script *s)
{
	struct sdp_advert next;

	return sdp_source_target(&s->e.source, &next) ? next.rkey : 0;
}

static void combined_has_one_advert_and_an_inline_byte(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	advertise(s, 100);
	KUNIT_EXPECT_EQ(test, s->out.mid, SDP_MID_SRC_AVAIL);
	KUNIT_EXPECT_EQ(test, s->out.payload, 1);
	KUNIT_EXPECT_EQ(test, s->out.advert.len, 100);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_src_avail(&s->e));
	PEER_SENDS(s, RDMA_RD_COMPL, .count = 98);
	KUNIT_EXPECT_EQ(test, s->event.taken, 98);
	KUNIT_EXPECT_FALSE(test, s->event.finished);
	PEER_SENDS(s, RDMA_RD_COMPL, .count = 1);
	KUNIT_EXPECT_TRUE(test, s->event.finished);
	WE_ARE_SILENT(s);
}

static void pipelined_has_max_adverts_and_no_inline_byte(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	static const u8 theirs[] = { 2, SDP_MAX_ADVERTS, U8_MAX };
	int i, n;

	for (i = 0; i < ARRAY_SIZE(theirs); i++) {
		sdp_script_connect(s, SCRIPT_BUFS, theirs[i]);
		pipeline(s);
		KUNIT_EXPECT_EQ(test, s->out.mode, SDP_MODE_PIPELINED);
		for (n = 0; n < min_t(u8, theirs[i], SDP_MAX_ADVERTS); n++)
			advertise(s, 100);
		KUNIT_EXPECT_EQ(test, s->out.payload, 0);
		KUNIT_EXPECT_FALSE(test, sdp_engine_may_src_avail(&s->e));
	}
}

static void peer_with_one_advert_has_to_ask_for_pipelined(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	sdp_script_connect(s, SCRIPT_BUFS, 1);
	sdp_engine_pipeline(&s->e);
	WE_ARE_SILENT(s);
	advertise(s, 100);
	PEER_SENDS(s, RDMA_RD_COMPL, .count = 9, .flags = SDP_FLAG_REQ_PIPE);
	WE_ARE_SILENT(s);
	PEER_SENDS(s, RDMA_RD_COMPL, .count = 90);
	WE_SEND(s, MODE_CHANGE);
	WE_ARE_SILENT(s);
}

static void data_and_detach_wait_for_adverts(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	advertise(s, 100);
	advertise(s, 200);
	sdp_script_detach(s);
	PEER_SENDS(s, RDMA_RD_COMPL, .count = 100);
	KUNIT_EXPECT_TRUE(test, s->event.finished);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_send_data(&s->e));
	WE_ARE_SILENT(s);
	PEER_SENDS(s, RDMA_RD_COMPL, .count = 200);
	WE_SEND(s, DETACH);
}

static void send_sm_declines_even_the_adverts_it_crossed(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	advertise(s, 100);
	sdp_script_cross(s);
	advertise(s, 100);
	PEER_SENDS(s, SEND_SM);
	KUNIT_EXPECT_TRUE(test, s->event.declined);
	KUNIT_EXPECT_TRUE(test, sdp_engine_may_send_data(&s->e));
}

static void stale_send_sm_is_ignored(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_SENDS(s, SEND_SM);
	KUNIT_EXPECT_FALSE(test, s->event.declined);
	sdp_script_cross(s);
	advertise(s, 100);
	PEER_SENDS(s, SEND_SM);
	KUNIT_EXPECT_FALSE(test, s->event.declined);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_send_data(&s->e));
}

static void cancel_holds_the_stream_until_send_sm(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	advertise(s, 100);
	cancel(s);
	sdp_source_cancel(&s->e.source);
	WE_ARE_SILENT(s);
	PEER_SENDS(s, RDMA_RD_COMPL, .count = 40);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_src_avail(&s->e));
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_send_data(&s->e));
	PEER_SENDS(s, SEND_SM);
	KUNIT_EXPECT_TRUE(test, s->event.declined);
	KUNIT_EXPECT_TRUE(test, sdp_engine_may_src_avail(&s->e));
}

static void cancel_crosses_send_sm(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	advertise(s, 100);
	sdp_script_cross(s);
	cancel(s);
	PEER_SENDS(s, SEND_SM);
	KUNIT_EXPECT_TRUE(test, s->event.declined);
	KUNIT_EXPECT_TRUE(test, sdp_engine_may_src_avail(&s->e));
}

static void cancel_crosses_the_last_report(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	advertise(s, 100);
	sdp_script_cross(s);
	cancel(s);
	PEER_SENDS(s, RDMA_RD_COMPL, .count = 99);
	KUNIT_EXPECT_TRUE(test, s->event.finished);
	KUNIT_EXPECT_TRUE(test, sdp_engine_may_src_avail(&s->e));
}

static void needless_cancel_is_not_sent(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	sdp_source_cancel(&s->e.source);
	WE_ARE_SILENT(s);
	advertise(s, 100);
	sdp_source_cancel(&s->e.source);
	PEER_SENDS(s, SEND_SM);
	WE_ARE_SILENT(s);
}

static void fault_report_without_advert(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_FAULTS(s, STATE, RDMA_RD_COMPL, .count = 1);

	sdp_script_restart(s);
	sdp_script_cross(s);
	advertise(s, 100);
	PEER_FAULTS(s, STATE, RDMA_RD_COMPL, .count = 1);
}

static void fault_report_of_nothing_or_too_much(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	advertise(s, 100);
	PEER_FAULTS(s, ADVERT, RDMA_RD_COMPL, .count = 0);

	sdp_script_restart(s);
	advertise(s, 100);
	PEER_FAULTS(s, ADVERT, RDMA_RD_COMPL, .count = 100);
}

static void full_target_is_completed(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	struct sdp_advert next;

	pipeline(s);
	peer_sink_avail(s, 7, 0);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_src_avail(&s->e));
	sdp_source_wrote(&s->e.source, 300);
	WE_ARE_SILENT(s);
	KUNIT_ASSERT_TRUE(test, sdp_source_target(&s->e.source, &next));
	KUNIT_EXPECT_EQ(test, next.va, BUFFER(7, 1000).va + 300);
	KUNIT_EXPECT_EQ(test, next.len, 700);

	sdp_source_wrote(&s->e.source, 700);
	KUNIT_EXPECT_EQ(test, target(s), 0);
	WE_SEND(s, RDMA_WR_COMPL);
	KUNIT_EXPECT_EQ(test, s->out.count, 1000);
	KUNIT_EXPECT_TRUE(test, s->out.invalidate);
	KUNIT_EXPECT_EQ(test, s->out.advert.rkey, 7);
	KUNIT_EXPECT_TRUE(test, sdp_engine_may_src_avail(&s->e));
}

static void written_target_is_closed_before_data(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	peer_sink_avail(s, 7, 0);
	sdp_source_close_target(&s->e.source);
	WE_ARE_SILENT(s);
	sdp_source_wrote(&s->e.source, 300);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_send_data(&s->e));
	sdp_source_close_target(&s->e.source);
	WE_SEND(s, RDMA_WR_COMPL);
	KUNIT_EXPECT_EQ(test, s->out.count, 300);
	PEER_SENDS(s, DATA);
	KUNIT_EXPECT_TRUE(test, sdp_engine_may_send_data(&s->e));
}

static void data_waits_until_a_write_is_acknowledged(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	peer_sink_avail(s, 7, 0);
	sdp_script_cross(s);
	sdp_source_wrote(&s->e.source, 1000);
	WE_SEND(s, RDMA_WR_COMPL);
	KUNIT_EXPECT_TRUE(test, s->out.flags & SDP_FLAG_ACK_REQ);
	PEER_SENDS(s, DATA);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_send_data(&s->e));
	PEER_SENDS(s, DATA, .mseq_ack = s->out.mseq);
	sdp_script_send_data(s, false);
	KUNIT_EXPECT_TRUE(test, sdp_engine_may_send_data(&s->e));
}

static void data_uses_up_a_target_and_is_not_counted(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	peer_sink_avail(s, 7, 0);
	sdp_script_send_data(s, false);
	KUNIT_EXPECT_EQ(test, target(s), 0);
	peer_sink_avail(s, 8, 0);
	KUNIT_EXPECT_EQ(test, target(s), 8);
}

/* The first Data retires it at the sink, and only the second counts. */
static void two_data_cross_one_sink_avail(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	sdp_script_cross(s);
	sdp_script_send_data(s, false);
	sdp_script_send_data(s, false);
	peer_sink_avail(s, 7, 0);
	KUNIT_EXPECT_EQ(test, target(s), 0);
	peer_sink_avail(s, 8, 1);
	KUNIT_EXPECT_EQ(test, target(s), 8);
}

static void inline_byte_counts_as_payload(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	advertise(s, 100);
	PEER_SENDS(s, RDMA_RD_COMPL, .count = 99);
	pipeline(s);
	peer_sink_avail(s, 7, 1);
	KUNIT_EXPECT_EQ(test, target(s), 7);
}

static void valid_sink_avail_withdraws_adverts(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	sdp_script_cross(s);
	advertise(s, 100);
	advertise(s, 100);
	peer_sink_avail(s, 7, 0);
	KUNIT_EXPECT_TRUE(test, s->event.withdrawn);
	KUNIT_EXPECT_FALSE(test, s->event.declined);
	KUNIT_EXPECT_EQ(test, target(s), 7);
	WE_ARE_SILENT(s);
}

static void stale_sink_avail_withdraws_nothing(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	sdp_script_cross(s);
	sdp_script_send_data(s, false);
	advertise(s, 100);
	peer_sink_avail(s, 7, 0);
	KUNIT_EXPECT_FALSE(test, s->event.withdrawn);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_send_data(&s->e));
}

static void sink_avail_answers_a_cancel(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	sdp_script_cross(s);
	advertise(s, 100);
	cancel(s);
	peer_sink_avail(s, 7, 0);
	KUNIT_EXPECT_TRUE(test, s->event.declined);
	KUNIT_EXPECT_FALSE(test, s->event.withdrawn);
	sdp_script_send_data(s, false);
	KUNIT_EXPECT_TRUE(test, sdp_engine_may_src_avail(&s->e));
}

static void several_targets_are_used_in_order(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	sdp_script_cross(s);
	sdp_script_send_data(s, false);
	peer_sink_avail(s, 6, 0);
	peer_sink_avail(s, 7, 0);
	peer_sink_avail(s, 8, 0);
	peer_sink_avail(s, 9, 0);
	KUNIT_EXPECT_EQ(test, target(s), 7);
	sdp_source_wrote(&s->e.source, 1000);
	WE_SEND(s, RDMA_WR_COMPL);
	KUNIT_EXPECT_EQ(test, target(s), 8);
	PEER_SENDS(s, DATA, .mseq_ack = s->out.mseq);
	sdp_script_send_data(s, false);
	KUNIT_EXPECT_EQ(test, target(s), 9);
}

static void sink_cancel_of_untouched_targets_gets_one_ack(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	peer_sink_avail(s, 7, 0);
	peer_sink_avail(s, 8, 0);
	PEER_SENDS(s, SINK_AVAIL_CANCEL);
	KUNIT_EXPECT_EQ(test, target(s), 0);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_send_data(&s->e));
	WE_SEND(s, SINK_CANCEL_ACK);
	WE_ARE_SILENT(s);
	KUNIT_EXPECT_TRUE(test, sdp_engine_may_src_avail(&s->e));
}

static void sink_cancel_of_a_written_target_gets_no_ack(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	peer_sink_avail(s, 7, 0);
	sdp_source_wrote(&s->e.source, 300);
	PEER_SENDS(s, SINK_AVAIL_CANCEL);
	WE_SEND(s, RDMA_WR_COMPL);
	WE_ARE_SILENT(s);
}

static void sink_cancel_of_both_kinds_gets_the_ack_last(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	peer_sink_avail(s, 7, 0);
	peer_sink_avail(s, 8, 0);
	sdp_source_wrote(&s->e.source, 300);
	PEER_SENDS(s, SINK_AVAIL_CANCEL);
	WE_SEND(s, RDMA_WR_COMPL);
	KUNIT_EXPECT_EQ(test, s->out.count, 300);
	KUNIT_EXPECT_EQ(test, target(s), 0);
	WE_SEND(s, SINK_CANCEL_ACK);
	WE_ARE_SILENT(s);
}

static void sink_cancel_that_crosses_data_gets_no_answer(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	peer_sink_avail(s, 7, 0);
	sdp_script_cross(s);
	sdp_script_send_data(s, false);
	PEER_SENDS(s, SINK_AVAIL_CANCEL);
	WE_ARE_SILENT(s);
}

static void detach_retires_held_and_crossing_targets(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	peer_sink_avail(s, 7, 0);
	sdp_script_cross(s);
	sdp_script_detach(s);
	WE_SEND(s, DETACH);
	peer_sink_avail(s, 8, 0);
	KUNIT_EXPECT_EQ(test, target(s), 0);
	PEER_SENDS(s, SINK_AVAIL_CANCEL);
	WE_ARE_SILENT(s);
}

static void fault_sink_avail_in_combined(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_FAULTS(s, MODE, SINK_AVAIL, .advert = BUFFER(7, 1000));
}

static void fault_sink_avail_smaller_than_data(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	PEER_SENDS(s, SINK_AVAIL, .advert = BUFFER(7, SCRIPT_PEER_PAYLOAD));
	PEER_FAULTS(s, ADVERT, SINK_AVAIL,
		    .advert = BUFFER(8, SCRIPT_PEER_PAYLOAD - 1));
}

static void fault_too_many_sink_avails(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	u32 key;

	pipeline(s);
	for (key = 1; key <= SDP_MAX_ADVERTS; key++)
		peer_sink_avail(s, key, 0);
	PEER_FAULTS(s, ADVERT, SINK_AVAIL, .advert = BUFFER(key, 1000));
}

static void fault_sink_avail_during_sink_cancel(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	pipeline(s);
	peer_sink_avail(s, 7, 0);
	PEER_SENDS(s, SINK_AVAIL_CANCEL);
	PEER_FAULTS(s, ADVERT, SINK_AVAIL, .advert = BUFFER(8, 1000));
}

static struct kunit_case sdp_source_cases[] = {
	KUNIT_CASE(combined_has_one_advert_and_an_inline_byte),
	KUNIT_CASE(pipelined_has_max_adverts_and_no_inline_byte),
	KUNIT_CASE(peer_with_one_advert_has_to_ask_for_pipelined),
	KUNIT_CASE(data_and_detach_wait_for_adverts),
	KUNIT_CASE(send_sm_declines_even_the_adverts_it_crossed),
	KUNIT_CASE(stale_send_sm_is_ignored),
	KUNIT_CASE(cancel_holds_the_stream_until_send_sm),
	KUNIT_CASE(cancel_crosses_send_sm),
	KUNIT_CASE(cancel_crosses_the_last_report),
	KUNIT_CASE(needless_cancel_is_not_sent),
	KUNIT_CASE(fault_report_without_advert),
	KUNIT_CASE(fault_report_of_nothing_or_too_much),
	KUNIT_CASE(full_target_is_completed),
	KUNIT_CASE(written_target_is_closed_before_data),
	KUNIT_CASE(data_waits_until_a_write_is_acknowledged),
	KUNIT_CASE(data_uses_up_a_target_and_is_not_counted),
	KUNIT_CASE(two_data_cross_one_sink_avail),
	KUNIT_CASE(inline_byte_counts_as_payload),
	KUNIT_CASE(valid_sink_avail_withdraws_adverts),
	KUNIT_CASE(stale_sink_avail_withdraws_nothing),
	KUNIT_CASE(sink_avail_answers_a_cancel),
	KUNIT_CASE(several_targets_are_used_in_order),
	KUNIT_CASE(sink_cancel_of_untouched_targets_gets_one_ack),
	KUNIT_CASE(sink_cancel_of_a_written_target_gets_no_ack),
	KUNIT_CASE(sink_cancel_of_both_kinds_gets_the_ack_last),
	KUNIT_CASE(sink_cancel_that_crosses_data_gets_no_answer),
	KUNIT_CASE(detach_retires_held_and_crossing_targets),
	KUNIT_CASE(fault_sink_avail_in_combined),
	KUNIT_CASE(fault_sink_avail_smaller_than_data),
	KUNIT_CASE(fault_too_many_sink_avails),
	KUNIT_CASE(fault_sink_avail_during_sink_cancel),
	{}
};

static struct kunit_suite sdp_source_suite = {
	.name = "sdp_source",
	.init = sdp_script_init,
	.test_cases = sdp_source_cases,
};

kunit_test_suite(sdp_source_suite);
