// SPDX-License-Identifier: GPL-2.0
/* ZCopy as the sink sees it, against a scripted source. */

#include "script.h"

static void peer_pipelines(struct sdp_script *s)
{
	PEER_SENDS(s, MODE_CHANGE, .mode = SDP_MODE_PIPELINED);
}

/* In Combined mode one of the 100 bytes is inline. */
static void peer_offers(struct sdp_script *s, u32 key)
{
	PEER_SENDS(s, SRC_AVAIL, .advert = BUFFER(key, 100),
		   .payload = s->e.sink.mode == SDP_MODE_COMBINED);
}

/* Return: the key of the buffer that may be read, or 0. */
static u32 offer(const struct sdp_script *s)
{
	struct sdp_advert next;

	return sdp_sink_peek(&s->e.sink, &next) ? next.rkey : 0;
}

static void fetch(struct sdp_script *s, u32 len)
{
	sdp_sink_claim(&s->e.sink, len);
	sdp_sink_read_done(&s->e.sink, len);
}

static void sink_avail(struct sdp_script *s)
{
	KUNIT_ASSERT_TRUE(s->test, sdp_engine_may_sink_avail(&s->e));
	sdp_engine_sink_avail(&s->e, &BUFFER(7, 2000), &s->out);
}

static void sink_cancel(struct sdp_script *s)
{
	sdp_sink_cancel(&s->e.sink);
	WE_SEND(s, SINK_AVAIL_CANCEL);
}

static void restart_pipelined(struct sdp_script *s)
{
	sdp_script_restart(s);
	peer_pipelines(s);
}

static void reads_begin_behind_the_inline_bytes(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	struct sdp_advert next;

	PEER_SENDS(s, SRC_AVAIL, .advert = BUFFER(1, 100), .payload = 30);
	KUNIT_EXPECT_TRUE(test, s->event.offered);
	KUNIT_ASSERT_TRUE(test, sdp_sink_peek(&s->e.sink, &next));
	KUNIT_EXPECT_EQ(test, next.va, BUFFER(1, 100).va + 30);
	KUNIT_EXPECT_EQ(test, next.len, 70);
	fetch(s, 70);
	WE_SEND(s, RDMA_RD_COMPL);
	KUNIT_EXPECT_EQ(test, s->out.count, 70);
	KUNIT_EXPECT_EQ(test, s->out.flags, SDP_FLAG_REQ_PIPE);
}

static void reports_cover_finished_reads_of_one_offer(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_pipelines(s);
	peer_offers(s, 1);
	peer_offers(s, 2);
	sdp_sink_claim(&s->e.sink, 100);
	KUNIT_EXPECT_EQ(test, offer(s), 2);
	sdp_sink_claim(&s->e.sink, 10);
	sdp_sink_claim(&s->e.sink, 20);
	WE_ARE_SILENT(s);

	sdp_sink_read_done(&s->e.sink, 100);
	sdp_sink_read_done(&s->e.sink, 10);
	WE_SEND(s, RDMA_RD_COMPL);
	KUNIT_EXPECT_EQ(test, s->out.count, 100);
	KUNIT_EXPECT_EQ(test, s->out.flags, 0);
	KUNIT_EXPECT_TRUE(test, s->out.invalidate);
	KUNIT_EXPECT_EQ(test, s->out.advert.rkey, 1);
	WE_SEND(s, RDMA_RD_COMPL);
	KUNIT_EXPECT_EQ(test, s->out.count, 10);
	KUNIT_EXPECT_FALSE(test, s->out.invalidate);
	WE_ARE_SILENT(s);
}

static void decline_waits_for_reads_and_reports_first(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_offers(s, 1);
	sdp_sink_claim(&s->e.sink, 40);
	sdp_sink_decline(&s->e.sink);
	KUNIT_EXPECT_EQ(test, offer(s), 0);
	WE_ARE_SILENT(s);
	sdp_sink_read_done(&s->e.sink, 40);
	WE_SEND(s, RDMA_RD_COMPL);
	WE_SEND(s, SEND_SM);
	WE_ARE_SILENT(s);
	PEER_SENDS(s, DATA, .payload = 59);
}

static void decline_covers_offers_until_the_peer_hears_it(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_pipelines(s);
	peer_offers(s, 1);
	sdp_sink_decline(&s->e.sink);
	peer_offers(s, 2);
	KUNIT_EXPECT_FALSE(test, s->event.offered);
	sdp_script_cross(s);
	WE_SEND(s, SEND_SM);
	peer_offers(s, 3);
	KUNIT_EXPECT_FALSE(test, s->event.offered);
	WE_ARE_SILENT(s);

	s->crossing = false;
	peer_offers(s, 4);
	KUNIT_EXPECT_EQ(test, offer(s), 4);
}

static void cancel_gets_a_report_and_send_sm(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_offers(s, 1);
	fetch(s, 40);
	PEER_SENDS(s, SRC_AVAIL_CANCEL);
	WE_SEND(s, RDMA_RD_COMPL);
	WE_SEND(s, SEND_SM);
}

static void cancel_during_the_last_read_gets_only_a_report(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_offers(s, 1);
	sdp_sink_claim(&s->e.sink, 99);
	PEER_SENDS(s, SRC_AVAIL_CANCEL);
	WE_ARE_SILENT(s);
	sdp_sink_read_done(&s->e.sink, 99);
	WE_SEND(s, RDMA_RD_COMPL);
	WE_ARE_SILENT(s);
}

static void cancel_that_crosses_the_answer_gets_none(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_offers(s, 1);
	sdp_script_cross(s);
	sdp_sink_decline(&s->e.sink);
	WE_SEND(s, SEND_SM);
	PEER_SENDS(s, SRC_AVAIL_CANCEL);
	WE_ARE_SILENT(s);
}

static void fault_inline_bytes_against_the_mode(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_FAULTS(s, MODE, SRC_AVAIL, .advert = BUFFER(1, 100));
	restart_pipelined(s);
	PEER_FAULTS(s, MODE, SRC_AVAIL, .advert = BUFFER(1, 100), .payload = 1);
}

static void fault_offer_in_buffered(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_SENDS(s, MODE_CHANGE, .mode = SDP_MODE_BUFFERED);
	PEER_SENDS(s, DATA, .payload = 1);
	PEER_FAULTS(s, MODE, SRC_AVAIL, .advert = BUFFER(1, 100));
}

static void fault_offer_all_inline(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_FAULTS(s, ADVERT, SRC_AVAIL, .advert = BUFFER(1, 9), .payload = 9);
}

static void fault_too_many_offers(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	u32 key;

	peer_offers(s, 1);
	PEER_FAULTS(s, ADVERT, SRC_AVAIL, .advert = BUFFER(2, 9), .payload = 1);

	restart_pipelined(s);
	for (key = 1; key <= SDP_MAX_ADVERTS; key++)
		peer_offers(s, key);
	PEER_FAULTS(s, ADVERT, SRC_AVAIL, .advert = BUFFER(key, 100));
}

static void fault_second_combined_offer_crosses_send_sm(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_offers(s, 1);
	sdp_script_cross(s);
	sdp_sink_decline(&s->e.sink);
	WE_SEND(s, SEND_SM);
	PEER_FAULTS(s, ADVERT, SRC_AVAIL, .advert = BUFFER(2, 9), .payload = 1);
}

static void fault_offer_is_overtaken(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_offers(s, 1);
	PEER_SENDS(s, DATA);
	PEER_FAULTS(s, STATE, DATA, .payload = 1);

	sdp_script_restart(s);
	peer_offers(s, 1);
	PEER_FAULTS(s, STATE, DETACH);
}

static void only_three_mode_changes_are_the_sources(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	u32 mode;

	for (mode = 0; mode < 16; mode++) {
		sdp_script_restart(s);
		if (mode == SDP_MODE_BUFFERED || mode == SDP_MODE_PIPELINED)
			PEER_SENDS(s, MODE_CHANGE, .mode = mode);
		else
			PEER_FAULTS(s, MODE, MODE_CHANGE, .mode = mode);

		restart_pipelined(s);
		if (mode == SDP_MODE_COMBINED)
			PEER_SENDS(s, MODE_CHANGE, .mode = mode);
		else
			PEER_FAULTS(s, MODE, MODE_CHANGE, .mode = mode);

		sdp_script_restart(s);
		PEER_SENDS(s, MODE_CHANGE, .mode = SDP_MODE_BUFFERED);
		PEER_FAULTS(s, MODE, MODE_CHANGE, .mode = mode);
	}
}

static void pipelined_may_begin_under_an_offer(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_offers(s, 1);
	peer_pipelines(s);
	peer_offers(s, 2);
	fetch(s, 99);
	KUNIT_EXPECT_EQ(test, offer(s), 2);
}

static void fault_mode_change_under_adverts(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_offers(s, 1);
	PEER_FAULTS(s, MODE, MODE_CHANGE, .mode = SDP_MODE_BUFFERED);

	restart_pipelined(s);
	sink_avail(s);
	PEER_FAULTS(s, MODE, MODE_CHANGE, .mode = SDP_MODE_COMBINED);
}

static void one_sink_avail_and_only_in_pipelined(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	KUNIT_EXPECT_FALSE(test, sdp_engine_may_sink_avail(&s->e));
	peer_pipelines(s);
	sink_avail(s);
	KUNIT_EXPECT_EQ(test, s->out.mid, SDP_MID_SINK_AVAIL);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_sink_avail(&s->e));
	PEER_SENDS(s, DATA);
	KUNIT_EXPECT_FALSE(test, s->event.returned);
	PEER_SENDS(s, RDMA_WR_COMPL, .count = 2000);
	KUNIT_EXPECT_TRUE(test, s->event.returned);
	KUNIT_EXPECT_EQ(test, s->event.filled, 2000);
	KUNIT_EXPECT_TRUE(test, sdp_engine_may_sink_avail(&s->e));
}

static void two_data_cross_our_sink_avail(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_pipelines(s);
	sdp_script_cross(s);
	sink_avail(s);
	KUNIT_EXPECT_EQ(test, s->out.non_discards, 0);
	PEER_SENDS(s, DATA, .payload = 1);
	KUNIT_EXPECT_TRUE(test, s->event.returned);
	KUNIT_EXPECT_EQ(test, s->event.filled, 0);
	PEER_SENDS(s, DATA, .payload = 1);
	KUNIT_EXPECT_FALSE(test, s->event.returned);
	sink_avail(s);
	KUNIT_EXPECT_EQ(test, s->out.non_discards, 1);
}

static void payload_of_any_message_counts_in_any_mode(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_SENDS(s, DATA, .payload = 1);
	peer_offers(s, 1);
	fetch(s, 99);
	WE_SEND(s, RDMA_RD_COMPL);
	sdp_engine_pipeline(&s->e);
	WE_SEND(s, MODE_CHANGE);
	PEER_SENDS(s, SINK_AVAIL, .advert = BUFFER(2, 1000), .payload = 1);
	peer_pipelines(s);
	sink_avail(s);
	KUNIT_EXPECT_EQ(test, s->out.non_discards, 3);
}

static void offer_that_crosses_sink_avail_is_dropped(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_pipelines(s);
	sdp_script_cross(s);
	sink_avail(s);
	peer_offers(s, 1);
	KUNIT_EXPECT_EQ(test, offer(s), 0);
	KUNIT_EXPECT_FALSE(test, s->event.returned);
	PEER_SENDS(s, SRC_AVAIL_CANCEL);
	WE_ARE_SILENT(s);
}

static void sink_avail_drops_offers_after_reported_reads(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_pipelines(s);
	peer_offers(s, 1);
	sdp_sink_claim(&s->e.sink, 40);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_sink_avail(&s->e));
	sdp_sink_read_done(&s->e.sink, 40);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_sink_avail(&s->e));
	WE_SEND(s, RDMA_RD_COMPL);
	sink_avail(s);
	KUNIT_EXPECT_EQ(test, offer(s), 0);
	WE_ARE_SILENT(s);
}

static void sink_avail_waits_for_send_sm(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_pipelines(s);
	peer_offers(s, 1);
	sdp_sink_decline(&s->e.sink);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_sink_avail(&s->e));
	WE_SEND(s, SEND_SM);
	KUNIT_EXPECT_TRUE(test, sdp_engine_may_sink_avail(&s->e));
}

static void sink_cancel_ends_with_an_ack(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_pipelines(s);
	sdp_sink_cancel(&s->e.sink);
	WE_ARE_SILENT(s);
	sink_avail(s);
	sink_cancel(s);
	sdp_sink_cancel(&s->e.sink);
	WE_ARE_SILENT(s);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_sink_avail(&s->e));
	PEER_SENDS(s, SINK_CANCEL_ACK);
	KUNIT_EXPECT_TRUE(test, s->event.returned);
	KUNIT_EXPECT_EQ(test, s->event.filled, 0);
}

static void sink_cancel_ends_with_a_write_or_data(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_pipelines(s);
	sink_avail(s);
	sink_cancel(s);
	PEER_SENDS(s, RDMA_WR_COMPL, .count = 5);
	KUNIT_EXPECT_EQ(test, s->event.filled, 5);
	sink_avail(s);
	sink_cancel(s);
	PEER_SENDS(s, DATA, .payload = 1);
	KUNIT_EXPECT_TRUE(test, s->event.returned);
	PEER_FAULTS(s, STATE, SINK_CANCEL_ACK);
}

static void detach_returns_the_buffer(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_pipelines(s);
	sink_avail(s);
	sdp_sink_cancel(&s->e.sink);
	PEER_SENDS(s, DETACH);
	KUNIT_EXPECT_TRUE(test, s->event.returned);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_sink_avail(&s->e));
	WE_ARE_SILENT(s);
}

static void fault_write_outside_the_sink_avail(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_pipelines(s);
	PEER_FAULTS(s, ADVERT, RDMA_WR_COMPL, .count = 0);

	restart_pipelined(s);
	sink_avail(s);
	PEER_FAULTS(s, ADVERT, RDMA_WR_COMPL, .count = 2001);
}

static void fault_ack_before_sink_cancel(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	peer_pipelines(s);
	sink_avail(s);
	sdp_sink_cancel(&s->e.sink);
	PEER_FAULTS(s, STATE, SINK_CANCEL_ACK);
}

static struct kunit_case sdp_sink_cases[] = {
	KUNIT_CASE(reads_begin_behind_the_inline_bytes),
	KUNIT_CASE(reports_cover_finished_reads_of_one_offer),
	KUNIT_CASE(decline_waits_for_reads_and_reports_first),
	KUNIT_CASE(decline_covers_offers_until_the_peer_hears_it),
	KUNIT_CASE(cancel_gets_a_report_and_send_sm),
	KUNIT_CASE(cancel_during_the_last_read_gets_only_a_report),
	KUNIT_CASE(cancel_that_crosses_the_answer_gets_none),
	KUNIT_CASE(fault_inline_bytes_against_the_mode),
	KUNIT_CASE(fault_offer_in_buffered),
	KUNIT_CASE(fault_offer_all_inline),
	KUNIT_CASE(fault_too_many_offers),
	KUNIT_CASE(fault_second_combined_offer_crosses_send_sm),
	KUNIT_CASE(fault_offer_is_overtaken),
	KUNIT_CASE(only_three_mode_changes_are_the_sources),
	KUNIT_CASE(pipelined_may_begin_under_an_offer),
	KUNIT_CASE(fault_mode_change_under_adverts),
	KUNIT_CASE(one_sink_avail_and_only_in_pipelined),
	KUNIT_CASE(two_data_cross_our_sink_avail),
	KUNIT_CASE(payload_of_any_message_counts_in_any_mode),
	KUNIT_CASE(offer_that_crosses_sink_avail_is_dropped),
	KUNIT_CASE(sink_avail_drops_offers_after_reported_reads),
	KUNIT_CASE(sink_avail_waits_for_send_sm),
	KUNIT_CASE(sink_cancel_ends_with_an_ack),
	KUNIT_CASE(sink_cancel_ends_with_a_write_or_data),
	KUNIT_CASE(detach_returns_the_buffer),
	KUNIT_CASE(fault_write_outside_the_sink_avail),
	KUNIT_CASE(fault_ack_before_sink_cancel),
	{}
};

static struct kunit_suite sdp_sink_suite = {
	.name = "sdp_sink",
	.init = sdp_script_init,
	.test_cases = sdp_sink_cases,
};

kunit_test_suite(sdp_sink_suite);
