// SPDX-License-Identifier: GPL-2.0
/* The engine's credits, urgent flags, acknowledgments and Detach. */

#include "script.h"

static u32 credits(const struct sdp_script *s)
{
	return sdp_credit_ours(&s->credit);
}

/* Start on rings of @bufs, with the peer's first update received. */
static void start_small(struct sdp_script *s, u16 bufs)
{
	sdp_script_connect(s, bufs, 1);
}

static void credits_outlive_an_engine(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	struct sdp_credit before;

	sdp_script_send_data(s, false);
	memcpy(&before, &s->credit, sizeof(before));
	sdp_script_attach(s, 1);
	KUNIT_EXPECT_PTR_EQ(test, s->e.credit, &s->credit);
	KUNIT_EXPECT_EQ(test, memcmp(&before, &s->credit, sizeof(before)), 0);
}

static void credits_are_bufs_less_what_is_in_flight(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_small(s, 10);
	sdp_script_send_data(s, false);
	sdp_script_cross(s);
	sdp_script_send_data(s, false);
	sdp_script_send_data(s, false);
	KUNIT_EXPECT_EQ(test, credits(s), 7);
	PEER_SENDS(s, DATA, .bufs = 20);
	KUNIT_EXPECT_EQ(test, credits(s), 18);
}

static void every_message_tells_bufs_and_ack(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_SENDS(s, DATA, .payload = 1);
	PEER_SENDS(s, DATA, .payload = 1);
	sdp_credit_posted(&s->credit, 1);
	sdp_script_send_data(s, false);
	KUNIT_EXPECT_EQ(test, s->out.bufs, SCRIPT_BUFS - 2);
	KUNIT_EXPECT_EQ(test, s->out.mseq_ack, 3);
}

static void payload_needs_three_credits(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_small(s, 3);
	sdp_script_send_data(s, false);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_send_data(&s->e));
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_src_avail(&s->e));
	sdp_script_detach(s);
	WE_SEND(s, DETACH);
}

static void last_credit_must_give_credits(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_small(s, 3);
	sdp_script_cross(s);
	sdp_script_send_data(s, false);
	sdp_engine_urgent(&s->e);
	WE_SEND(s, DATA);
	sdp_script_detach(s);
	WE_ARE_SILENT(s);
	sdp_credit_posted(&s->credit, 1);
	WE_SEND(s, DETACH);

	KUNIT_EXPECT_EQ(test, credits(s), 0);
	PEER_SENDS(s, CH_RCV_BUF);
	sdp_credit_posted(&s->credit, 1);
	WE_ARE_SILENT(s);
	KUNIT_EXPECT_FALSE(test, sdp_engine_wants_timer(&s->e));
}

static void starved_peer_gets_an_update_at_once(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_small(s, 4);
	PEER_SENDS(s, DATA, .payload = 1);
	WE_ARE_SILENT(s);
	sdp_credit_posted(&s->credit, 1);
	WE_SEND(s, DATA);
	KUNIT_EXPECT_EQ(test, s->out.bufs, 3);
	WE_ARE_SILENT(s);
}

static void update_answers_update_only_by_timer(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_small(s, 3);
	sdp_credit_posted(&s->credit, 1);
	WE_ARE_SILENT(s);
	KUNIT_EXPECT_TRUE(test, sdp_engine_wants_timer(&s->e));
	sdp_engine_timeout(&s->e);
	WE_SEND(s, DATA);
	KUNIT_EXPECT_FALSE(test, sdp_engine_wants_timer(&s->e));
	sdp_engine_timeout(&s->e);
	WE_ARE_SILENT(s);
}

static void two_new_buffers_need_no_timer(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_small(s, 3);
	sdp_credit_posted(&s->credit, 2);
	WE_SEND(s, DATA);
}

/* Just where the update comes is a matter of tuning. */
static void stream_gets_credits_before_it_stalls(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	sdp_credit_posted(&s->credit, 1);
	WE_ARE_SILENT(s);
	while (sdp_credit_theirs(&s->credit) > SDP_MIN_BUFS) {
		PEER_SENDS(s, DATA, .payload = 1);
		sdp_credit_posted(&s->credit, 1);
	}
	WE_SEND(s, DATA);
	KUNIT_EXPECT_EQ(test, s->out.bufs, SCRIPT_BUFS);
}

static void fault_mseq_out_of_order(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_FAULTS(s, SEQUENCE, DATA, .mseq = 3);
	sdp_script_restart(s);
	PEER_FAULTS(s, SEQUENCE, DATA, .mseq = 1);
}

static void fault_ack_of_unsent_message(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	sdp_script_send_data(s, false);
	PEER_FAULTS(s, SEQUENCE, DATA, .mseq_ack = 2);
}

static void fault_ack_goes_back(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	sdp_script_send_data(s, false);
	sdp_script_send_data(s, false);
	PEER_SENDS(s, DATA);
	PEER_FAULTS(s, SEQUENCE, DATA, .mseq_ack = 1, .bufs = 100);
}

static void fault_credits_taken_back(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_FAULTS(s, CREDIT, DATA, .bufs = SCRIPT_BUFS - 1);
}

static void fault_payload_in_reserved_buffers(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_small(s, 3);
	PEER_FAULTS(s, CREDIT, DATA, .payload = 1);
	start_small(s, 4);
	PEER_SENDS(s, MODE_CHANGE, .mode = SDP_MODE_PIPELINED);
	PEER_FAULTS(s, CREDIT, SRC_AVAIL, .advert = BUFFER(1, 100));
}

/* Buffers that the peer has not been told of do not count. */
static void fault_send_without_credit(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_small(s, 3);
	sdp_credit_posted(&s->credit, 5);
	PEER_SENDS(s, DATA);
	PEER_SENDS(s, DATA);
	PEER_FAULTS(s, CREDIT, DATA);
}

static void buffer_size_change_is_refused(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_SENDS(s, CH_RCV_BUF, .size = 65536);
	WE_SEND(s, CH_RCV_BUF_ACK);
	KUNIT_EXPECT_EQ(test, s->out.size, SCRIPT_BUF_SIZE);
	WE_ARE_SILENT(s);
}

static void fault_unasked_size_ack(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_FAULTS(s, STATE, CH_RCV_BUF_ACK, .size = 4096);
}

static void one_probe_at_a_time(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	sdp_engine_probe(&s->e);
	WE_SEND(s, CH_RCV_BUF);
	KUNIT_EXPECT_EQ(test, s->out.size, SCRIPT_PEER_PAYLOAD + SDP_BSDH_LEN);
	sdp_engine_probe(&s->e);
	WE_ARE_SILENT(s);

	PEER_SENDS(s, CH_RCV_BUF_ACK, .size = s->out.size);
	WE_ARE_SILENT(s);
	sdp_engine_probe(&s->e);
	WE_SEND(s, CH_RCV_BUF);
	PEER_SENDS(s, CH_RCV_BUF_ACK, .size = s->out.size);
	PEER_FAULTS(s, STATE, CH_RCV_BUF_ACK, .size = s->out.size);
}

static void urgent_byte_is_announced_once(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	sdp_engine_urgent(&s->e);
	sdp_script_send_data(s, false);
	KUNIT_EXPECT_EQ(test, s->out.flags, SDP_FLAG_OOB_PEND);
	sdp_script_send_data(s, false);
	KUNIT_EXPECT_EQ(test, s->out.flags, 0);
	sdp_script_send_data(s, true);
	KUNIT_EXPECT_EQ(test, s->out.flags,
			SDP_FLAG_OOB_PEND | SDP_FLAG_OOB_PRES);
	WE_ARE_SILENT(s);

	sdp_engine_urgent(&s->e);
	sdp_script_send_data(s, false);
	KUNIT_EXPECT_EQ(test, s->out.flags, SDP_FLAG_OOB_PEND);
}

static void urgent_byte_is_announced_past_a_stall(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	start_small(s, 3);
	sdp_script_send_data(s, false);
	sdp_engine_urgent(&s->e);
	WE_SEND(s, DATA);
	KUNIT_EXPECT_EQ(test, s->out.flags, SDP_FLAG_OOB_PEND);
	KUNIT_EXPECT_EQ(test, s->out.payload, 0);
}

static void urgent_byte_is_signalled_once(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_SENDS(s, DATA, .flags = SDP_FLAG_OOB_PEND);
	KUNIT_EXPECT_TRUE(test, s->event.urgent);
	PEER_SENDS(s, DATA, .payload = 1);
	KUNIT_EXPECT_FALSE(test, s->event.urgent);
	PEER_SENDS(s, DATA, .flags = SDP_FLAG_OOB_PEND);
	KUNIT_EXPECT_FALSE(test, s->event.urgent);
	PEER_SENDS(s, DATA, .payload = 1, .flags = SDP_FLAG_OOB_PRES);
	KUNIT_EXPECT_FALSE(test, s->event.urgent);
	PEER_SENDS(s, DATA, .payload = 1, .flags = SDP_FLAG_OOB_PRES);
	KUNIT_EXPECT_TRUE(test, s->event.urgent);
}

static void ack_req_is_answered_at_once(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_SENDS(s, DATA, .payload = 1);
	WE_ARE_SILENT(s);
	PEER_SENDS(s, DATA, .flags = SDP_FLAG_ACK_REQ);
	WE_SEND(s, DATA);
	KUNIT_EXPECT_EQ(test, s->out.mseq_ack, s->seq);
	KUNIT_EXPECT_EQ(test, s->out.flags, 0);
	WE_ARE_SILENT(s);
}

static void ack_is_asked_for_once(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	int round;

	sdp_engine_want_ack(&s->e);
	WE_ARE_SILENT(s);
	for (round = 0; round < 2; round++) {
		sdp_script_send_data(s, false);
		sdp_engine_want_ack(&s->e);
		WE_SEND(s, DATA);
		KUNIT_EXPECT_EQ(test, s->out.flags, SDP_FLAG_ACK_REQ);
		sdp_engine_want_ack(&s->e);
		WE_ARE_SILENT(s);
	}
}

static void bytes_are_in_flight_until_acknowledged(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	sdp_engine_probe(&s->e);
	WE_SEND(s, CH_RCV_BUF);
	KUNIT_EXPECT_FALSE(test, sdp_engine_in_flight(&s->e));
	sdp_script_cross(s);
	sdp_script_send_data(s, false);
	PEER_SENDS(s, DATA);
	KUNIT_EXPECT_TRUE(test, sdp_engine_in_flight(&s->e));
	s->crossing = false;
	PEER_SENDS(s, DATA);
	KUNIT_EXPECT_FALSE(test, sdp_engine_in_flight(&s->e));

	/* However long ago that was. */
	s->e.data_seq -= 3U << 30;
	KUNIT_EXPECT_FALSE(test, sdp_engine_in_flight(&s->e));
}

static void detach_first(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	sdp_engine_detach(&s->e, SDP_REFUSAL_ROUTE);
	sdp_engine_detach(&s->e, SDP_REFUSAL_CLOSED);
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_send_data(&s->e));
	KUNIT_EXPECT_FALSE(test, sdp_engine_may_src_avail(&s->e));
	WE_SEND(s, DETACH);
	KUNIT_EXPECT_EQ(test, s->out.refusal, SDP_REFUSAL_ROUTE);
	KUNIT_EXPECT_EQ(test, s->out.flags, 0);
	sdp_script_detach(s);
	WE_ARE_SILENT(s);
	KUNIT_EXPECT_FALSE(test, sdp_engine_finished(&s->e));
	PEER_SENDS(s, DETACH);
	KUNIT_EXPECT_TRUE(test, s->event.detach);
	KUNIT_EXPECT_TRUE(test, sdp_engine_finished(&s->e));
	WE_ARE_SILENT(s);
}

static void detach_second(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_SENDS(s, DETACH);
	WE_ARE_SILENT(s);
	sdp_script_detach(s);
	KUNIT_EXPECT_FALSE(test, sdp_engine_finished(&s->e));
	WE_SEND(s, DETACH);
	KUNIT_EXPECT_TRUE(test, sdp_engine_finished(&s->e));
}

static void detach_waits_for_our_bytes_to_arrive(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	sdp_script_cross(s);
	sdp_script_send_data(s, false);
	sdp_script_detach(s);
	WE_SEND(s, DETACH);
	KUNIT_EXPECT_EQ(test, s->out.flags, SDP_FLAG_ACK_REQ);
	PEER_SENDS(s, DETACH);
	KUNIT_EXPECT_FALSE(test, sdp_engine_finished(&s->e));
	PEER_SENDS(s, DATA, .mseq_ack = 1);
	KUNIT_EXPECT_TRUE(test, sdp_engine_finished(&s->e));
}

static void detach_acknowledges_the_bytes_it_crossed(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	sdp_script_detach(s);
	WE_SEND(s, DETACH);
	PEER_SENDS(s, DATA, .payload = 1);
	PEER_SENDS(s, DETACH, .flags = SDP_FLAG_ACK_REQ);
	KUNIT_EXPECT_FALSE(test, sdp_engine_finished(&s->e));
	WE_SEND(s, DATA);
	KUNIT_EXPECT_TRUE(test, sdp_engine_finished(&s->e));
}

/* Our Detach lets the peer finish, so its next Attach may be right behind. */
static void crossed_ack_req_does_not_hold_the_link(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_SENDS(s, DATA, .payload = 1);
	sdp_script_cross(s);
	sdp_script_detach(s);
	WE_SEND(s, DETACH);
	PEER_SENDS(s, DETACH, .flags = SDP_FLAG_ACK_REQ);
	KUNIT_EXPECT_TRUE(test, sdp_engine_finished(&s->e));
}

static void fault_stream_goes_on_after_detach(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_SENDS(s, DETACH);
	PEER_FAULTS(s, STATE, DATA, .payload = 1);

	sdp_script_restart(s);
	PEER_SENDS(s, MODE_CHANGE, .mode = SDP_MODE_PIPELINED);
	PEER_SENDS(s, DETACH);
	PEER_FAULTS(s, STATE, SRC_AVAIL, .advert = BUFFER(1, 100));
}

static void fault_second_detach(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_SENDS(s, DETACH);
	PEER_FAULTS(s, STATE, DETACH);
}

static void fault_attach_on_an_attached_link(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	PEER_FAULTS(s, STATE, ATTACH);
	sdp_script_restart(s);
	PEER_FAULTS(s, STATE, ATTACH_REPLY);
}

static struct kunit_case sdp_engine_cases[] = {
	KUNIT_CASE(credits_outlive_an_engine),
	KUNIT_CASE(credits_are_bufs_less_what_is_in_flight),
	KUNIT_CASE(every_message_tells_bufs_and_ack),
	KUNIT_CASE(payload_needs_three_credits),
	KUNIT_CASE(last_credit_must_give_credits),
	KUNIT_CASE(starved_peer_gets_an_update_at_once),
	KUNIT_CASE(update_answers_update_only_by_timer),
	KUNIT_CASE(two_new_buffers_need_no_timer),
	KUNIT_CASE(stream_gets_credits_before_it_stalls),
	KUNIT_CASE(fault_mseq_out_of_order),
	KUNIT_CASE(fault_ack_of_unsent_message),
	KUNIT_CASE(fault_ack_goes_back),
	KUNIT_CASE(fault_credits_taken_back),
	KUNIT_CASE(fault_payload_in_reserved_buffers),
	KUNIT_CASE(fault_send_without_credit),
	KUNIT_CASE(buffer_size_change_is_refused),
	KUNIT_CASE(fault_unasked_size_ack),
	KUNIT_CASE(one_probe_at_a_time),
	KUNIT_CASE(urgent_byte_is_announced_once),
	KUNIT_CASE(urgent_byte_is_announced_past_a_stall),
	KUNIT_CASE(urgent_byte_is_signalled_once),
	KUNIT_CASE(ack_req_is_answered_at_once),
	KUNIT_CASE(ack_is_asked_for_once),
	KUNIT_CASE(bytes_are_in_flight_until_acknowledged),
	KUNIT_CASE(detach_first),
	KUNIT_CASE(detach_second),
	KUNIT_CASE(detach_waits_for_our_bytes_to_arrive),
	KUNIT_CASE(detach_acknowledges_the_bytes_it_crossed),
	KUNIT_CASE(crossed_ack_req_does_not_hold_the_link),
	KUNIT_CASE(fault_stream_goes_on_after_detach),
	KUNIT_CASE(fault_second_detach),
	KUNIT_CASE(fault_attach_on_an_attached_link),
	{}
};

static struct kunit_suite sdp_engine_suite = {
	.name = "sdp_engine",
	.init = sdp_script_init,
	.test_cases = sdp_engine_cases,
};

kunit_test_suite(sdp_engine_suite);
