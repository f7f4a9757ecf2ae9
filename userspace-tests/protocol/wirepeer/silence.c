// SPDX-License-Identifier: GPL-2.0
/*
 * A peer that stops speaking, while its device still acknowledges packets.
 * These cases mostly wait, so they run beside the others, and leave it to their
 * caller to check the counter of time-outs.
 */
#include <netinet/tcp.h>

#include "rig.h"

/* A link that never brings a first message is not kept. */
static void after_dial(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig_learn_token(rig);
	check_equal(rig_dial(rig), NO_REASON);
	rig_expect_count(rig, "links_made", 1);
	step_aside();
	link_await_end(&rig->peer.link);
	rig_finish_by_tcp(rig);
}

static void expect_connect_timeout(struct rig *rig)
{
	step_aside();
	check_equal(end_await_connect(&rig->end), ETIMEDOUT);
	anchor_expect_end(&rig->anchor, ECONNRESET);
}

static void before_dial_ack(struct rig *rig, const void *arg)
{
	rig_accept(rig, SDP);
	rig_await_dial(rig, 0);
	expect_connect_timeout(rig);
}

static void before_attach_reply(struct rig *rig, const void *arg)
{
	rig_accept(rig, SDP);
	rig_await_request(rig, IS_STRICT | IS_READY);
	expect_connect_timeout(rig);
	link_await_end(&rig->peer.link);
}

/* The bytes that have waited go by TCP. */
static void before_ready(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	rig_await_switch(rig, 100);
	step_aside();
	link_await_end(&rig->peer.link);
	rig_tcp_receive(rig, 100);
	rig_finish_by_tcp(rig);
}

/* These are lenient, since a new link would count in other cases' counters. */
static void await_loss(struct rig *rig)
{
	link_await_end(&rig->peer.link);
	rig_lose_link(rig);
	end_await_fallback(&rig->end, SDP_FALLBACK_LINK_LOST);
	check_equal(end_info(&rig->end).last_loss, SDP_LOSS_SILENCE);
	rig_resume(rig);
}

static void without_credits(struct rig *rig, const void *arg)
{
	rig_open_switched(rig);
	peer_sync(&rig->peer);
	end_send(&rig->end, (LINK_RECVS - 1) * LINK_RECV_BYTES);
	step_aside();
	await_loss(rig);
	rig_await_repeat(rig);
	rig_finish_by_tcp(rig);
}

/* The time-out makes the send ask for its buffer back. */
static void after_src_avail(struct rig *rig, const void *arg)
{
	struct timeval timeout = { .tv_sec = 1 };

	rig_open_switched(rig);
	peer_sync(&rig->peer);
	check_call(!setsockopt(rig->end.fd, SOL_SOCKET, SO_SNDTIMEO, &timeout,
			       sizeof(timeout)));
	rig_await_src_avail(rig);
	step_aside();
	peer_await(&rig->peer, SRC_AVAIL_CANCEL);
	await_loss(rig);
	check_equal(end_finish(&rig->end), CALL_BYTES);
	rig_await_repeat(rig);
	rig_finish_by_tcp(rig);
}

static void after_sink_avail(struct rig *rig, const void *arg)
{
	rig_open_switched(rig);
	rig_await_sink_avail(rig);
	step_aside();
	peer_await(&rig->peer, SINK_AVAIL_CANCEL);
	await_loss(rig);
	rig_tcp_send(rig, CALL_BYTES);
	check_equal(end_finish(&rig->end), CALL_BYTES);
	rig_end_streams(rig);
}

/* A strict end loses the link, and nobody answers its next Dial. */
static void beyond_user_timeout(struct rig *rig, const void *arg)
{
	rig_open(rig);
	set_option(rig->end.fd, SOL_TCP, TCP_USER_TIMEOUT, 8000);
	end_send(&rig->end, 100);
	step_aside();
	rig_expect_error(rig, ETIMEDOUT);
}

static void after_detach(struct rig *rig, const void *arg)
{
	rig_open(rig);
	close_socket(&rig->end.fd);
	peer_await(&rig->peer, DETACH);
	anchor_expect_end(&rig->anchor, 0);
	step_aside();
	link_await_end(&rig->peer.link);
}

const struct test_case silence_cases[] = {
	{ "after_dial", after_dial },
	{ "before_dial_ack", before_dial_ack },
	{ "before_attach_reply", before_attach_reply },
	{ "before_ready", before_ready },
	{ "without_credits", without_credits },
	{ "after_src_avail", after_src_avail },
	{ "after_sink_avail", after_sink_avail },
	{ "beyond_user_timeout", beyond_user_timeout },
	{ "after_detach", after_detach },
	{}
};
