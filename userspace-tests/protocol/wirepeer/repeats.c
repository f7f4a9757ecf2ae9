// SPDX-License-Identifier: GPL-2.0
/* The link is lost with bytes in doubt, and the module sends them again. */
#include "rig.h"

#define COPIED		10000
#define REPORTED	5000
#define WRITTEN		20000

struct loss {
	/* Leaves bytes in doubt, with the peer's position at the first. */
	void (*scene)(struct rig *rig);
	/* How many of them the peer has, as a strict sender is told. */
	size_t arrived;
};

/* Takes three messages, and acknowledges none. */
static void copied(struct rig *rig)
{
	rig->peer.withholding = true;
	end_send(&rig->end, COPIED);
	peer_await_bytes(&rig->peer, rig->end.sent);
	rig->peer.received -= COPIED;
}

/* An RdmaRdCompl takes the first bytes out of doubt. */
static void offered(struct rig *rig)
{
	rig_await_src_avail(rig);
	rig_read_part(rig, REPORTED);
}

/* Takes a Write of @len bytes, and does not acknowledge its RdmaWrCompl. */
static void take_write(struct rig *rig, size_t position, uint32_t len)
{
	struct peer *peer = &rig->peer;

	peer->withholding = true;
	peer_send(peer, peer_window(peer, SINK_AVAIL, len));
	check_equal(peer_await(peer, RDMA_WR_COMPL).word, len);
	stream_take(&position, peer->link.memory->window, len);
}

static void written(struct rig *rig)
{
	rig_await_src_avail(rig);
	take_write(rig, rig->end.sent, CALL_BYTES);
}

/* Data, a Write and a SrcAvail are in doubt at once. */
static void mixed(struct rig *rig)
{
	copied(rig);
	rig_await_src_avail(rig);
	take_write(rig, rig->end.sent, WRITTEN);
	check_equal(peer_await(&rig->peer, SRC_AVAIL).word,
		    CALL_BYTES - WRITTEN);
}

/* A send returns without a link, and its buffer is the program's again. */
static void lose(struct rig *rig, const struct loss *loss)
{
	peer_sync(&rig->peer);
	loss->scene(rig);
	rig_lose_link(rig);
	if (rig->end.call.running)
		check_equal(end_finish(&rig->end), CALL_BYTES);
	memset(rig->end.call.bytes, UNTOUCHED, CALL_BYTES);
	rig->peer.received += loss->arrived;
}

static void by_tcp(struct rig *rig, const void *arg)
{
	rig_open_switched(rig);
	lose(rig, arg);
	rig_await_repeat(rig);
	check_equal(end_info(&rig->end).losses, 1);
	rig_resume(rig);
	rig_finish_by_tcp(rig);
}

/* What TCP has repeated does not count in the next link's offsets. */
static void by_tcp_twice(struct rig *rig, const void *arg)
{
	rig_open_switched(rig);
	lose(rig, arg);
	rig_await_repeat(rig);

	rig_dial_link(rig);
	rig_attach(rig, IS_READY, IS_READY);
	rig_await_switch(rig, 100);
	rig_send_ready(rig);
	lose(rig, arg);
	rig_await_repeat(rig);
	check_equal(end_info(&rig->end).losses, 2);
	check_equal(end_info(&rig->end).returns, 1);
	rig_end_streams(rig);
}

static void open_strict(struct rig *rig)
{
	rig_open(rig);
	rig_bcopy_both_ways(rig, 100);
}

static void finish_on_a_new_link(struct rig *rig, unsigned int losses)
{
	peer_await_bytes(&rig->peer, rig->end.sent);
	rig_bcopy_both_ways(rig, 100);
	check_equal(end_info(&rig->end).losses, losses);
	check_equal(end_info(&rig->end).returns, losses);
	rig_close(rig);
}

static void by_link(struct rig *rig, const void *arg)
{
	open_strict(rig);
	lose(rig, arg);
	end_send(&rig->end, 100);
	rig_serve(rig);
	finish_on_a_new_link(rig, 1);
}

/* The doubt outlasts a link that brings no Ready. */
static void by_a_third_link(struct rig *rig, const void *arg)
{
	open_strict(rig);
	lose(rig, arg);
	rig_await_request(rig, IS_STRICT | IS_READY);
	rig_accept_attach(rig, IS_STRICT);
	peer_expect_nothing(&rig->peer);
	rig_lose_link(rig);
	rig_serve(rig);
	finish_on_a_new_link(rig, 2);
}

/* The flag stands for the offset 0, which is past, so the module waits. */
static void not_by_the_terms(struct rig *rig, const void *arg)
{
	struct peer *peer = &rig->peer;

	open_strict(rig);
	lose(rig, arg);
	rig_await_request(rig, IS_STRICT | IS_READY);
	peer_send(peer, rig_acceptance(rig, IS_STRICT | IS_READY));
	rig_await_ready(rig, false);
	peer_expect_nothing(peer);
	peer_send(peer, MESSAGE(READY, .offset = rig_received_offset(rig)));
	peer->ready = true;
	finish_on_a_new_link(rig, 1);
}

/* FIN waits for the bytes in doubt, though the program has gone. */
static void close_and_lose(struct rig *rig)
{
	peer_sync(&rig->peer);
	copied(rig);
	close_socket(&rig->end.fd);
	peer_await(&rig->peer, DETACH);
	rig_lose_link(rig);
}

static void orphan_by_tcp(struct rig *rig, const void *arg)
{
	rig_open_switched(rig);
	close_and_lose(rig);
	rig_await_repeat(rig);
	anchor_expect_end(&rig->anchor, 0);
}

static void orphan_by_link(struct rig *rig, const void *arg)
{
	open_strict(rig);
	close_and_lose(rig);
	rig->peer.received += COPIED / 2;
	rig_serve(rig);
	peer_await_bytes(&rig->peer, rig->end.sent);
	rig_await_link_back(rig);
	anchor_expect_end(&rig->anchor, 0);
}

#define LOSS(...)	(&(const struct loss){ __VA_ARGS__ })

const struct test_case repeat_cases[] = {
	{ "bcopy_by_tcp", by_tcp, LOSS(copied) },
	{ "src_avail_by_tcp", by_tcp, LOSS(offered) },
	{ "write_by_tcp", by_tcp, LOSS(written) },
	{ "mixed_by_tcp_twice", by_tcp_twice, LOSS(mixed) },
	{ "orphan_by_tcp", orphan_by_tcp },

	{ "all_of_bcopy", by_link, LOSS(copied, 0) },
	{ "rest_of_bcopy", by_link, LOSS(copied, 4999) },
	{ "none_of_bcopy", by_link, LOSS(copied, COPIED) },
	{ "rest_of_src_avail", by_link, LOSS(offered, 3001) },
	{ "none_of_src_avail", by_link, LOSS(offered, CALL_BYTES - REPORTED) },
	{ "all_of_write", by_link, LOSS(written, 0) },
	{ "none_of_write", by_link, LOSS(written, CALL_BYTES) },
	{ "rest_of_mixed", by_a_third_link, LOSS(mixed, COPIED + WRITTEN + 1) },
	{ "not_by_the_terms", not_by_the_terms, LOSS(copied, 1) },
	{ "orphan_by_link", orphan_by_link },
	{}
};
