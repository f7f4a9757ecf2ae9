// SPDX-License-Identifier: GPL-2.0
/*
 * A peer that stops speaking, while its device still acknowledges packets.
 * These cases mostly wait, so they run side by side, and leave it to their
 * caller to check the counter.
 */
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "rig.h"

static void after_request(struct rig *rig, const void *arg)
{
	uint8_t wire[HELLO_BYTES];
	size_t len = rig_prepare_hello(rig, wire);

	check(link_connect(&rig->peer.link, wire, len));
	link_await_end(&rig->peer.link);
	check(!is_ready(rig->listener, POLLIN, 0));
}

static void before_reply(struct rig *rig, const void *arg)
{
	uint8_t wire[HELLO_BYTES];

	rig_prepare_hello_ack(rig, wire);
	check_equal(end_await_connect(&rig->end), ETIMEDOUT);
}

static void when_idle(struct rig *rig, const void *arg)
{
	rig_connect(rig);
	set_option(rig->end.fd, SOL_TCP, TCP_KEEPIDLE, 1);
	set_option(rig->end.fd, SOL_TCP, TCP_KEEPINTVL, 1);
	set_option(rig->end.fd, SOL_TCP, TCP_KEEPCNT, 2);
	set_option(rig->end.fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	rig_expect_error(rig, ETIMEDOUT);
}

static void without_credits(struct rig *rig, const void *arg)
{
	rig_connect(rig);
	end_start_send(&rig->end, (LINK_RECVS - 1) * LINK_RECV_BYTES);
	check(end_finish(&rig->end) > 0);
	rig_expect_error(rig, ETIMEDOUT);
}

/* The time-out makes the send ask for its buffer back. */
static void after_src_avail(struct rig *rig, const void *arg)
{
	struct timeval timeout = { .tv_sec = 1 };

	rig_connect(rig);
	check_call(!setsockopt(rig->end.fd, SOL_SOCKET, SO_SNDTIMEO, &timeout,
			       sizeof(timeout)));
	rig_await_src_avail(rig);
	peer_await(&rig->peer, SRC_AVAIL_CANCEL);
	rig_expect_error(rig, ETIMEDOUT);
}

static void after_sink_avail(struct rig *rig, const void *arg)
{
	rig_connect(rig);
	rig_await_sink_avail(rig);
	peer_await(&rig->peer, SINK_AVAIL_CANCEL);
	rig_expect_error(rig, ETIMEDOUT);
}

/* This takes net.ipv4.tcp_fin_timeout. */
static void after_disconn(struct rig *rig, const void *arg)
{
	rig_connect(rig);
	close(rig->end.fd);
	rig->end.fd = -1;
	peer_await(&rig->peer, DISCONN);
	link_await_end(&rig->peer.link);
}

const struct test_case silence_cases[] = {
	{ "after_request", after_request },
	{ "before_reply", before_reply },
	{ "when_idle", when_idle },
	{ "without_credits", without_credits },
	{ "after_src_avail", after_src_avail },
	{ "after_sink_avail", after_sink_avail },
	{ "after_disconn", after_disconn },
	{}
};
