// SPDX-License-Identifier: GPL-2.0
/* Switch and Ready: how a stream moves from TCP to the link. */
#include <poll.h>

#include "offence.h"

static void offend(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	rig_tcp_send(rig, 100);
	check_equal(end_recv(&rig->end, 100), 100);
	offence_commit(rig, arg);
	rig_expect_fault(rig);
}

static void offend_when_strict(struct rig *rig, const void *arg)
{
	rig_open(rig);
	peer_send_data(&rig->peer, UNREAD);
	offence_commit(rig, arg);
	rig_expect_fault(rig);
}

static void switched(struct rig *rig)
{
	rig_switch(rig);
	peer_send_data(&rig->peer, UNREAD);
}

static void switch_off_by(struct rig *rig, int32_t bytes)
{
	struct message message = rig_next_switch(rig);

	message.word += bytes;
	peer_send(&rig->peer, message);
	peer_expect_nothing(&rig->peer);
}

/* TCP has yet to bring the last byte of its share. */
static void switching(struct rig *rig)
{
	switch_off_by(rig, 1);
}

/* The program has read past that point, so the sender has given up. */
static void switched_too_late(struct rig *rig)
{
	switch_off_by(rig, -1);
}

static void asking(struct rig *rig)
{
	rig_await_switch(rig, 100);
}

static void answered(struct rig *rig)
{
	asking(rig);
	rig_send_ready(rig);
}

/* Each direction has bytes by TCP that nobody has read when it moves. */
static void behind_unread_bytes(struct rig *rig, const void *arg)
{
	struct sdp_info info;

	rig_connect(rig, BOTH);
	end_send(&rig->end, 2000);
	rig_get_link(rig);
	rig_attach(rig, IS_READY, 0);
	/* Only now, as a reader that leaves bytes lying gets no link. */
	rig_tcp_send(rig, 1000);
	rig_switch(rig);
	peer_send_data(&rig->peer, 300);
	check_equal(end_recv(&rig->end, 1300), 1300);

	rig_tcp_receive(rig, 2000);
	rig_await_switch(rig, 400);
	rig_send_ready(rig);
	info = end_info(&rig->end);
	check_equal(info.bcopy_rx_bytes, 300);
	check_equal(info.bcopy_tx_bytes, 400);
	rig_close(rig);
	rig_expect_count(rig, "switches", 1);
}

/* The reader is asleep while the Switch overtakes TCP's last bytes. */
static void ahead_of_tcp(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	end_start_recv(&rig->end, 300);
	peer_send(&rig->peer,
		  MESSAGE(SWITCH, .word = rig->anchor.tx_seq + 200,
			  .mark = ~stream_byte(200)));
	rig_tcp_send(rig, 199);
	peer_expect_nothing(&rig->peer);
	rig_tcp_send(rig, 1);
	rig_await_ready(rig, true);
	peer_send_data(&rig->peer, 100);
	check_equal(end_finish(&rig->end), 300);
	rig_close(rig);
}

static void too_late_is_ignored(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	rig_tcp_send(rig, 100);
	check_equal(end_recv(&rig->end, 100), 100);
	switched_too_late(rig);
	rig_tcp_send(rig, 100);
	check_equal(end_recv(&rig->end, 100), 100);
	rig_close(rig);
}

/* Only the Ready that answers its Switch lets a lenient sender go on. */
static void bytes_await_the_answer(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	peer_send(&rig->peer, MESSAGE(READY));
	rig_await_switch(rig, 100);
	end_send(&rig->end, 100);
	peer_send(&rig->peer, MESSAGE(READY));
	peer_expect_nothing(&rig->peer);
	check(!is_ready(rig->anchor.fd, POLLIN, 0));
	rig_send_ready(rig);
	rig_close(rig);
}

static void strict_bytes_await_ready(struct rig *rig, const void *arg)
{
	rig_accept(rig, SDP);
	rig_await_request(rig, IS_STRICT | IS_READY);
	rig_accept_attach(rig, IS_STRICT);
	check_equal(end_await_connect(&rig->end), 0);
	end_send(&rig->end, 100);
	peer_expect_nothing(&rig->peer);

	peer_send(&rig->peer, MESSAGE(READY));
	rig->peer.ready = true;
	peer_await_bytes(&rig->peer, 100);
	rig_close(rig);
}

static void strict_module_lenient_peer(struct rig *rig, const void *arg)
{
	rig_accept(rig, SDP);
	rig_tcp_send(rig, 100);
	rig_await_request(rig, IS_STRICT | IS_READY);
	rig_accept_attach(rig, IS_READY);
	check_equal(end_await_connect(&rig->end), 0);
	check_equal(end_recv(&rig->end, 50), 50);
	rig_switch(rig);
	check_equal(end_recv(&rig->end, 50), 50);
	rig_finish_by_link(rig);
}

static void lenient_module_strict_peer(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	end_send(&rig->end, 100);
	rig_get_link(rig);
	rig_attach(rig, IS_STRICT | IS_READY, IS_READY);
	rig_tcp_receive(rig, 100);
	rig_await_switch(rig, 100);
	rig_send_ready(rig);
	rig_finish_by_link(rig);
}

const struct test_case switch_cases[] = {
	{ "behind_unread_bytes", behind_unread_bytes },
	{ "ahead_of_tcp", ahead_of_tcp },
	{ "too_late_is_ignored", too_late_is_ignored },
	{ "bytes_await_the_answer", bytes_await_the_answer },
	{ "strict_bytes_await_ready", strict_bytes_await_ready },
	{ "strict_module_lenient_peer", strict_module_lenient_peer },
	{ "lenient_module_strict_peer", lenient_module_strict_peer },

	{ "cut", offend, SEND(NULL, { SWITCH }, .cut = 1) },
	{ "with_payload", offend, SEND(NULL, { SWITCH, .payload = 1 }) },
	{ "twice", offend, SEND(switched, { SWITCH }) },
	{ "twice_unanswered", offend, SEND(switching, { SWITCH }) },
	{ "by_a_strict_end", offend_when_strict, SEND(NULL, { SWITCH }) },
	{ "data_without_one", offend, SEND(NULL, TEN_BYTES) },
	{ "offer_without_one", offend,
	  SEND(rig_pipeline, ADVERT(SRC_AVAIL, 100)) },
	{ "data_before_ready", offend, SEND(switching, TEN_BYTES) },
	{ "data_after_a_late_one", offend, SEND(switched_too_late, TEN_BYTES) },

	{ "ready_cut", offend, SEND(asking, { READY, .word = 1 }, .cut = 1) },
	{ "ready_unasked", offend, SEND(NULL, { READY, .word = 1 }) },
	{ "ready_twice", offend, SEND(answered, { READY, .word = 1 }) },
	{ "ready_unknown_answer", offend, SEND(asking, { READY, .word = 2 }) },
	{ "ready_answers_a_strict_end", offend_when_strict,
	  SEND(NULL, { READY, .word = 1 }) },
	{}
};
