// SPDX-License-Identifier: GPL-2.0
/* A free link: its first messages, Attach, refusals and leftovers. */

#include "script.h"

#define RING	7

/* Start afresh, on a link that has just been made. */
static struct sdp_hello dial(struct sdp_script *s, bool active, bool owner)
{
	struct sdp_hello ours, theirs = { .bufs = SCRIPT_BUFS };

	*s = (struct sdp_script) {
		.test = s->test,
		.layer = SCRIPT_LEASE,
		.bufs = SCRIPT_BUFS,
	};
	sdp_credit_posted(&s->credit, RING);
	sdp_lease_hello(&s->lease, &s->credit, SCRIPT_BUF_SIZE, &ours);
	sdp_lease_start(&s->lease, &theirs, active, owner);
	return ours;
}

static void attach(struct sdp_script *s, u32 number)
{
	KUNIT_ASSERT_TRUE(s->test, sdp_lease_may_attach(&s->lease));
	sdp_lease_attach(&s->lease, &(struct sdp_attach) { .number = number },
			 &s->out);
}

static void refuse(struct sdp_script *s)
{
	sdp_lease_refuse(&s->lease, &(struct sdp_attach) {
		.number = 9, .refusal = SDP_REFUSAL_LATER,
	});
}

/* The peer sends @count updates, and never runs out of credits. */
static void updates(struct sdp_script *s, u32 count)
{
	while (count--) {
		PEER_SENDS(s, DATA);
		sdp_credit_posted(&s->credit, 1);
		sdp_lease_next(&s->lease, &s->out);
	}
}

static void hello_describes_the_ring(struct kunit *test)
{
	struct sdp_script *s = test->priv;
	struct sdp_hello hello = dial(s, true, true);

	KUNIT_EXPECT_EQ(test, hello.bufs, RING);
	KUNIT_EXPECT_EQ(test, hello.buf_size, SCRIPT_BUF_SIZE);
	KUNIT_EXPECT_EQ(test, hello.max_adverts, SDP_MAX_ADVERTS);
	KUNIT_EXPECT_EQ(test, sdp_credit_theirs(&s->credit), RING);
	KUNIT_EXPECT_EQ(test, sdp_credit_ours(&s->credit), SCRIPT_BUFS);
}

static void active_end_speaks_first(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, true, false);
	KUNIT_EXPECT_FALSE(test, sdp_lease_may_attach(&s->lease));
	WE_SEND(s, DATA);
	KUNIT_EXPECT_EQ(test, s->out.flags, SDP_FLAG_ACK_REQ);
	KUNIT_EXPECT_EQ(test, s->out.mseq, 1);
	KUNIT_EXPECT_EQ(test, s->out.mseq_ack, 0);
	KUNIT_EXPECT_EQ(test, s->out.bufs, RING);
	WE_ARE_SILENT(s);
}

static void attach_can_be_the_first_message(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, true, true);
	attach(s, 5);
	KUNIT_EXPECT_EQ(test, s->out.mid, SDP_MID_ATTACH);
	KUNIT_EXPECT_EQ(test, s->out.flags, SDP_FLAG_ACK_REQ);
	KUNIT_EXPECT_EQ(test, s->out.attach.number, 5);
	WE_ARE_SILENT(s);
}

static void passive_end_waits_and_answers(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, false, true);
	sdp_credit_posted(&s->credit, 3 * RING);
	KUNIT_EXPECT_FALSE(test, sdp_lease_may_attach(&s->lease));
	WE_ARE_SILENT(s);

	dial(s, false, true);
	PEER_SENDS(s, DATA, .flags = SDP_FLAG_ACK_REQ);
	KUNIT_EXPECT_TRUE(test, sdp_lease_may_attach(&s->lease));
	WE_SEND(s, DATA);
	KUNIT_EXPECT_EQ(test, s->out.flags, 0);
	WE_ARE_SILENT(s);
}

static void one_attach_at_a_time(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, true, true);
	attach(s, 1);
	PEER_SENDS(s, DATA);
	KUNIT_EXPECT_FALSE(test, sdp_lease_may_attach(&s->lease));
	PEER_SENDS(s, ATTACH_REPLY, .attach.refusal = SDP_REFUSAL_LATER);
	attach(s, 2);
	KUNIT_EXPECT_EQ(test, s->out.flags, 0);
}

static void attach_needs_a_credit(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, true, true);
	s->credit.tx_limit = 1;
	KUNIT_EXPECT_FALSE(test, sdp_lease_may_attach(&s->lease));
	sdp_credit_posted(&s->credit, 1);
	attach(s, 1);
}

static void refusal_leaves_the_link_free(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, false, false);
	PEER_SENDS(s, ATTACH, .flags = SDP_FLAG_ACK_REQ);
	refuse(s);
	WE_SEND(s, ATTACH_REPLY);
	KUNIT_EXPECT_EQ(test, s->out.attach.refusal, SDP_REFUSAL_LATER);
	KUNIT_EXPECT_EQ(test, s->out.attach.number, 9);
	WE_ARE_SILENT(s);
	PEER_SENDS(s, ATTACH);
}

/* The engine has answered the request that came with Attach. */
static void returned_link_owes_nothing(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, false, false);
	PEER_SENDS(s, ATTACH, .flags = SDP_FLAG_ACK_REQ);
	sdp_lease_renew(&s->lease);
	WE_ARE_SILENT(s);
}

static void only_leftovers_without_bytes_pass(struct kunit *test)
{
	static const struct {
		u8 mid, payload;
		bool passes;
	} kinds[] = {
		{ SDP_MID_DATA, 0, true },
		{ SDP_MID_SEND_SM, 0, true },
		{ SDP_MID_RDMA_RD_COMPL, 0, true },
		{ SDP_MID_MODE_CHANGE, 0, true },
		{ SDP_MID_SRC_AVAIL_CANCEL, 0, true },
		{ SDP_MID_SINK_AVAIL_CANCEL, 0, true },
		{ SDP_MID_SINK_CANCEL_ACK, 0, true },
		{ SDP_MID_CH_RCV_BUF, 0, true },
		{ SDP_MID_CH_RCV_BUF_ACK, 0, true },
		{ SDP_MID_READY, 0, true },
		{ SDP_MID_SINK_AVAIL, 0, true },
		{ SDP_MID_DATA, 1 },
		{ SDP_MID_SINK_AVAIL, 1 },
		{ SDP_MID_SRC_AVAIL },
		{ SDP_MID_RDMA_WR_COMPL },
		{ SDP_MID_SWITCH },
		{ SDP_MID_DETACH },
	};
	struct sdp_script *s = test->priv;
	u32 i;

	for (i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct sdp_msg msg = {
			.mid = kinds[i].mid,
			.payload = kinds[i].payload,
		};

		dial(s, false, false);
		sdp_script_receive(s, &msg, kinds[i].passes ? SDP_FAULT_NONE :
				   SDP_FAULT_STATE, __LINE__);
		if (kinds[i].passes)
			WE_ARE_SILENT(s);
	}
}

static void fault_attach_to_the_owner(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, false, true);
	PEER_FAULTS(s, STATE, ATTACH);
}

static void fault_attach_before_the_last_is_answered(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, false, false);
	PEER_SENDS(s, ATTACH);
	refuse(s);
	PEER_FAULTS(s, STATE, ATTACH);
}

static void fault_reply_to_no_attach(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, false, false);
	PEER_FAULTS(s, STATE, ATTACH_REPLY);

	dial(s, true, true);
	attach(s, 1);
	PEER_SENDS(s, ATTACH_REPLY, .attach.refusal = SDP_REFUSAL_LATER);
	PEER_FAULTS(s, STATE, ATTACH_REPLY);
}

static void fault_in_sequence_or_credits(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, false, false);
	PEER_FAULTS(s, SEQUENCE, ATTACH, .mseq = 2);
	dial(s, false, false);
	PEER_FAULTS(s, CREDIT, ATTACH, .bufs = 1);
}

static void fault_flood(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, false, false);
	updates(s, SDP_LEASE_FLOOD);
	PEER_FAULTS(s, FLOOD, DATA);
}

/* A kept link to a plain TCP server sees nothing but refusals. */
static void use_is_no_flood(struct kunit *test)
{
	struct sdp_script *s = test->priv;

	dial(s, false, false);
	s->lease.messages = SDP_LEASE_FLOOD - 1;
	PEER_SENDS(s, ATTACH);
	updates(s, 2);
	s->lease.messages = SDP_LEASE_FLOOD;
	sdp_lease_renew(&s->lease);
	updates(s, 2);

	dial(s, true, true);
	s->lease.messages = SDP_LEASE_FLOOD - 1;
	attach(s, 1);
	PEER_SENDS(s, ATTACH_REPLY, .attach.refusal = SDP_REFUSAL_PLAIN);
	updates(s, 2);
}

static struct kunit_case sdp_lease_cases[] = {
	KUNIT_CASE(hello_describes_the_ring),
	KUNIT_CASE(active_end_speaks_first),
	KUNIT_CASE(attach_can_be_the_first_message),
	KUNIT_CASE(passive_end_waits_and_answers),
	KUNIT_CASE(one_attach_at_a_time),
	KUNIT_CASE(attach_needs_a_credit),
	KUNIT_CASE(refusal_leaves_the_link_free),
	KUNIT_CASE(returned_link_owes_nothing),
	KUNIT_CASE(only_leftovers_without_bytes_pass),
	KUNIT_CASE(fault_attach_to_the_owner),
	KUNIT_CASE(fault_attach_before_the_last_is_answered),
	KUNIT_CASE(fault_reply_to_no_attach),
	KUNIT_CASE(fault_in_sequence_or_credits),
	KUNIT_CASE(fault_flood),
	KUNIT_CASE(use_is_no_flood),
	{}
};

static struct kunit_suite sdp_lease_suite = {
	.name = "sdp_lease",
	.init = sdp_script_init,
	.test_cases = sdp_lease_cases,
};

kunit_test_suite(sdp_lease_suite);
