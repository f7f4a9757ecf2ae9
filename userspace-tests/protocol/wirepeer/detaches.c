// SPDX-License-Identifier: GPL-2.0
/* How a connection gives its link back, or loses it. */
#include <poll.h>

#include "offence.h"

static void resume_and_finish(struct rig *rig)
{
	rig_resume(rig);
	rig_await_resume(rig, 100);
	rig_finish_by_tcp(rig);
}

/* The link stays attached, as the module lacks an MSeqAck. */
static void offend(struct rig *rig, const void *arg)
{
	rig_open_switched(rig);
	rig_leave_unacknowledged(rig);
	peer_send_data(&rig->peer, UNREAD);
	offence_commit(rig, arg);
	rig_expect_fault(rig);
}

static void detached(struct rig *rig)
{
	peer_send(&rig->peer, MESSAGE(DETACH, .word = IDLE));
}

static void pipelined_and_detached(struct rig *rig)
{
	rig_pipeline(rig);
	detached(rig);
}

/* The peer's own stream is still on TCP, so it could have switched. */
static void then_switch(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	rig_await_switch(rig, 100);
	rig_send_ready(rig);
	rig_leave_unacknowledged(rig);
	detached(rig);
	peer_send(&rig->peer, rig_next_switch(rig));
	rig_expect_fault(rig);
}

/* A record's offset runs on from one attachment to the next. */
static void there_and_back(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig_get_link(rig);
	for (int i = 1; i <= 3; i++) {
		rig_attach(rig, IS_READY, 0);
		rig_switch_both_ways(rig, 100 * i);
		rig_detach(rig);
		end_await_fallback(&rig->end, SDP_FALLBACK_IDLE);
		check(!is_ready(rig->anchor.fd, POLLIN, 0));
		rig_resume(rig);
		rig_await_resume(rig, 10);
		rig_tcp_both_ways(rig, 10);
	}
	rig_end_streams(rig);
	rig_expect_count(rig, "attaches", 3);
	rig_expect_count(rig, "switches", 3);
	rig_expect_count(rig, "detaches", 3);
}

/* Without a record both fences are still up, so neither end has to switch. */
static void back_without_a_record(struct rig *rig, const void *arg)
{
	rig_open_switched(rig);
	rig_detach(rig);
	rig_attach(rig, IS_READY, IS_READY);
	rig_finish_by_link(rig);
	rig_expect_count(rig, "switches", 1);
}

static void fin_at_the_fence(struct rig *rig, const void *arg)
{
	rig_open_switched(rig);
	rig_detach(rig);
	rig_end_streams(rig);
}

/* A Switch that has had no Ready is followed by no record. */
static void crosses_a_switch(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	rig_await_switch(rig, 100);
	rig_detach(rig);
	rig_tcp_receive(rig, 100);
	rig_finish_by_tcp(rig);
}

static void by_an_idle_module(struct rig *rig, const void *arg)
{
	set_sysctl("sdp/idle_ms", "1000");
	rig_open_lenient(rig);
	check_equal(peer_await(&rig->peer, DETACH).word, IDLE);
	detached(rig);
	end_await_fallback(&rig->end, SDP_FALLBACK_IDLE);
	rig_finish_by_tcp(rig);
	rig_expect_count(rig, "detaches", 1);
}

static void link_lost_when_idle(struct rig *rig, const void *arg)
{
	rig_open_switched(rig);
	peer_sync(&rig->peer);
	rig_lose_link(rig);
	end_await_fallback(&rig->end, SDP_FALLBACK_LINK_LOST);
	resume_and_finish(rig);
	rig_expect_count(rig, "fallback_link_lost", 1);
	rig_expect_count(rig, "detaches", 0);
}

static void link_lost_before_ready(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	rig_await_switch(rig, 100);
	rig_lose_link(rig);
	rig_tcp_receive(rig, 100);
	rig_finish_by_tcp(rig);
}

/* A strict end asks again, and its stream goes on where it was. */
static void link_lost_when_strict(struct rig *rig, const void *arg)
{
	rig_open(rig);
	rig_bcopy_both_ways(rig, 100);
	peer_sync(&rig->peer);
	rig_lose_link(rig);
	end_send(&rig->end, 100);
	rig_serve(rig);
	peer_await_bytes(&rig->peer, 200);
	rig_finish_by_link(rig);
}

const struct test_case detach_cases[] = {
	{ "there_and_back", there_and_back },
	{ "back_without_a_record", back_without_a_record },
	{ "fin_at_the_fence", fin_at_the_fence },
	{ "crosses_a_switch", crosses_a_switch },
	{ "by_an_idle_module", by_an_idle_module },
	{ "link_lost_when_idle", link_lost_when_idle },
	{ "link_lost_before_ready", link_lost_before_ready },
	{ "link_lost_when_strict", link_lost_when_strict },

	{ "cut", offend, SEND(NULL, { DETACH }, .cut = 1) },
	{ "with_payload", offend, SEND(NULL, { DETACH, .payload = 1 }) },
	{ "twice", offend, SEND(detached, { DETACH }) },
	{ "then_data", offend, SEND(detached, TEN_BYTES) },
	{ "then_offer", offend,
	  SEND(pipelined_and_detached, ADVERT(SRC_AVAIL, 100)) },
	{ "then_ready", offend, SEND(detached, { READY }) },
	{ "then_attach", offend, SEND(detached, { ATTACH, .word = 2 }) },
	{ "then_switch", then_switch },
	{}
};
