// SPDX-License-Identifier: GPL-2.0
/* What a link takes while it is attached to no connection. */
#include "offence.h"

/* A fault costs the link, and nothing else. */
static void expect_link_fault(struct rig *rig)
{
	while (peer_pump(&rig->peer))
		rig->peer.inbox_head = rig->peer.inbox_tail;
	link_await_end(&rig->peer.link);
	rig->faults++;
	rig_finish_by_tcp(rig);
}

static void offend(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig_get_link(rig);
	offence_commit(rig, arg);
	expect_link_fault(rig);
}

static void given_back(struct rig *rig)
{
	rig_attach(rig, IS_READY, 0);
	rig_detach(rig);
}

static void bad_first_message(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig_learn_token(rig);
	check_equal(rig_dial(rig), NO_REASON);
	peer_post(&rig->peer, MESSAGE(DIAL), 0);
	expect_link_fault(rig);
}

/* A Dial that says BACK makes the module the owner. */
static void attach_by_the_other_end(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig_learn_token(rig);
	rig->peer.ours.flags = BACK;
	rig_dial_link(rig);
	peer_send(&rig->peer, rig_next_attach(rig, IS_READY));
	expect_link_fault(rig);
	rig_expect_count(rig, "attaches", 0);
}

/* The module runs out of credits, so that one Attach finds a refusal due. */
static void attach_before_the_reply(struct rig *rig, const void *arg)
{
	struct peer *peer = &rig->peer;

	peer->ours.bufs = 3;
	rig_connect(rig, BOTH);
	rig_learn_token(rig);
	check_equal(rig_dial(rig), NO_REASON);
	check(peer->theirs.bufs >= peer->ours.bufs + 2);
	for (int i = 0; i < peer->ours.bufs + 2; i++)
		peer_post(peer, MESSAGE(ATTACH, .word = 1), 0);
	while (link_receive(&peer->link, &(size_t){ 0 }))
		;
	expect_link_fault(rig);
}

/* These can cross the end of an attachment, and mean nothing to the next. */
static void leftovers(struct rig *rig, const void *arg)
{
	const struct message messages[] = {
		{ SEND_SM }, { RDMA_RD_COMPL, .word = 1 }, { SRC_AVAIL_CANCEL },
		{ SINK_AVAIL_CANCEL }, { SINK_CANCEL_ACK },
		{ READY, .word = 1 },
		{ MODE_CHANGE, .word = TO_PIPELINED }, { DATA, OOB_PEND },
		{ CH_RCV_BUF, .word = 64 }, { CH_RCV_BUF_ACK, .word = 64 },
		ADVERT(SINK_AVAIL, CALL_BYTES),
	};

	rig_open_lenient(rig);
	rig_detach(rig);
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
		peer_send(&rig->peer, messages[i]);
	peer_expect_nothing(&rig->peer);

	rig_attach(rig, IS_READY, 0);
	rig_pipeline(rig);
	rig_switch_both_ways(rig, 100);
	rig_close(rig);
}

const struct test_case free_cases[] = {
	{ "payload", offend, SEND(NULL, TEN_BYTES) },
	{ "payload_once_given_back", offend, SEND(given_back, TEN_BYTES) },
	{ "src_avail", offend, SEND(NULL, ADVERT(SRC_AVAIL, 100)) },
	{ "write_report", offend, SEND(NULL, { RDMA_WR_COMPL, .word = 1 }) },
	{ "switch", offend, SEND(NULL, { SWITCH }) },
	{ "detach", offend, SEND(given_back, { DETACH }) },
	{ "reply_unasked", offend, SEND(NULL, { ATTACH_REPLY, .word = 1 }) },
	{ "attach_cut", offend, SEND(NULL, { ATTACH, .word = 1 }, .cut = 1) },
	{ "payload_in_attach", offend,
	  SEND(NULL, { ATTACH, .word = 1, .payload = 1 }) },
	{ "unknown_mid", offend, SEND(NULL, { 0x17 }) },
	{ "mseq_skipped", offend, SEND(NULL, { DATA }, .mseq = 1) },
	{ "credits_taken_back", offend,
	  SEND(NULL, { DATA }, .bufs = -LINK_RECVS) },
	{ "bad_first_message", bad_first_message },
	{ "attach_by_the_other_end", attach_by_the_other_end },
	{ "attach_before_the_reply", attach_before_the_reply },
	{ "leftovers", leftovers },
	{}
};
