// SPDX-License-Identifier: GPL-2.0
/*
 * The peer claims bytes that it cannot have, or denies some that it has
 * acknowledged. The module resets the connection, and repeats nothing.
 */
#include "offence.h"

#define ACKED		100
#define DOUBTED		1	/* by rig_leave_unacknowledged() */
#define REPORTED	5000

/* No MSeq is this far ahead, whatever updates are on their way. */
#define BEYOND_CREDITS	(LINK_RECVS + 1)

static void offend(struct rig *rig, const void *arg)
{
	peer_send_data(&rig->peer, UNREAD);
	offence_commit(rig, arg);
	rig_expect_fault(rig);
}

static void to_strict(struct rig *rig, const void *arg)
{
	rig_open(rig);
	rig_bcopy_both_ways(rig, ACKED);
	offend(rig, arg);
}

static void to_lenient(struct rig *rig, const void *arg)
{
	rig_open_switched(rig);
	offend(rig, arg);
}

/* The module has a new link and more to send, and waits for Ready. */
static void in_doubt(struct rig *rig)
{
	peer_sync(&rig->peer);
	rig_leave_unacknowledged(rig);
	rig_lose_link(rig);
	rig_await_request(rig, IS_STRICT | IS_READY);
	/* Any sooner, and the old link might put these in doubt too. */
	end_send(&rig->end, 100);
	rig_accept_attach(rig, IS_STRICT);
}

/* The fence is still up, so a Ready needs no Switch. */
static void attached_again(struct rig *rig)
{
	rig_detach(rig);
	rig_attach(rig, 0, IS_READY);
}

/* TCP has repeated the byte in doubt, so no later Ready may count it. */
static void switching_again(struct rig *rig)
{
	peer_sync(&rig->peer);
	rig_leave_unacknowledged(rig);
	rig_lose_link(rig);
	rig->peer.received -= DOUBTED;
	rig_await_repeat(rig);
	rig_dial_link(rig);
	rig_attach(rig, 0, IS_READY);
	rig_await_switch(rig, 100);
}

static void partly_read(struct rig *rig)
{
	rig_await_src_avail(rig);
	rig_read_part(rig, REPORTED);
}

/* The module has no cause to send, so its next MSeq is known. */
static void idle(struct rig *rig)
{
	peer_expect_nothing(&rig->peer);
}

#define AT(bytes, ...)	{ READY, .offset = (bytes), __VA_ARGS__ }

const struct test_case claim_cases[] = {
	{ "ready_below_the_doubt", to_strict, SEND(in_doubt, AT(ACKED - 1)) },
	{ "ready_above_the_doubt", to_strict,
	  SEND(in_doubt, AT(ACKED + DOUBTED + 1)) },
	{ "ready_high_bits", to_strict,
	  SEND(in_doubt, AT(ACKED + (1ULL << 32))) },
	{ "ready_without_doubt", to_lenient,
	  SEND(attached_again, AT(ACKED + 1)) },
	{ "ready_counts_a_repeat", to_lenient,
	  SEND(switching_again, AT(ACKED + DOUBTED, .word = 1)) },

	{ "ack_of_the_next", to_strict, SEND(idle, { DATA }, .mseq_ack = 1) },
	{ "ack_beyond_the_doubt", to_lenient,
	  SEND(rig_leave_unacknowledged, TEN_BYTES,
	       .mseq_ack = BEYOND_CREDITS) },
	{ "read_beyond_the_rest", to_lenient,
	  SEND(partly_read,
	       { RDMA_RD_COMPL, .word = CALL_BYTES - REPORTED + 1 }) },
	{ "read_of_a_copy", to_lenient,
	  SEND(rig_leave_unacknowledged, { RDMA_RD_COMPL, .word = DOUBTED }) },
	{}
};
