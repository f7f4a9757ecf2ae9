// SPDX-License-Identifier: GPL-2.0
/* What TCP may bring while the module's fence is up. */
#include <poll.h>

#include "offence.h"

#define BEHIND		50

/* The link has brought bytes that are still unread, and has gone back. */
static void open_fenced(struct rig *rig)
{
	rig_open_lenient(rig);
	rig_tcp_send(rig, 100);
	rig_switch(rig);
	peer_send_data(&rig->peer, UNREAD);
	rig_detach(rig);
	/* No fault of the anchor's touches a free link. */
	rig_swap_links(rig);
}

/* Writes a record, and the stream's next bytes behind it. */
static void compose(struct rig *rig, uint8_t *wire)
{
	rig_compose_record(rig, wire);
	stream_fill(wire + RECORD_BYTES, rig->peer.sent, BEHIND);
}

/* One byte of the record gets something added. */
struct damage {
	size_t at;
	int added;
};

static void damaged(struct rig *rig, const void *arg)
{
	const struct damage *damage = arg;
	uint8_t wire[RECORD_BYTES + BEHIND];

	open_fenced(rig);
	compose(rig, wire);
	wire[damage->at] += damage->added;
	anchor_write(&rig->anchor, wire, sizeof(wire), 0);
	rig_expect_fault(rig);
}

static void left_out(struct rig *rig, const void *arg)
{
	uint8_t wire[RECORD_BYTES + BEHIND];

	open_fenced(rig);
	compose(rig, wire);
	anchor_write(&rig->anchor, wire + RECORD_BYTES, BEHIND, 0);
	rig_expect_fault(rig);
}

/* The offset is that of a byte which came behind an earlier fence. */
static void below_the_fence(struct rig *rig, const void *arg)
{
	open_fenced(rig);
	rig_swap_links(rig);
	rig_resume(rig);
	rig_tcp_both_ways(rig, 100);
	rig_attach(rig, IS_READY, 0);
	rig_switch(rig);
	peer_send_data(&rig->peer, UNREAD);
	peer_sync(&rig->peer);
	rig->repeated = UNREAD + 1;
	rig_resume(rig);
	rig_expect_fault(rig);
}

/*
 * @arg is how much comes of a record and the bytes that it says are repeated.
 * FIN shares their segment, so TCP counts it as read along with them.
 * The program gets no clean end, but TCP's error for a reset after FIN.
 */
static void cut_by_fin(struct rig *rig, const void *arg)
{
	uint8_t wire[RECORD_BYTES + BEHIND];

	open_fenced(rig);
	rig->repeated = BEHIND;
	rig_compose_record(rig, wire);
	stream_fill(wire + RECORD_BYTES, rig->peer.sent - BEHIND, BEHIND);
	anchor_write(&rig->anchor, wire, *(const int *)arg, MSG_MORE);
	check_call(!shutdown(rig->anchor.fd, SHUT_WR));
	rig->faults++;
	rig_expect_error(rig, EPIPE);
}

static void urgent_mark(struct rig *rig, const void *arg)
{
	uint8_t byte;

	open_fenced(rig);
	anchor_write(&rig->anchor, &rig->mark, 1, MSG_OOB);
	rig_expect_fault(rig);
	check(recv(rig->end.fd, &byte, 1, MSG_OOB) <= 0);
}

/* @arg is where to start: at the record, or at the bytes behind it. */
static void from_a_strict_end(struct rig *rig, const void *arg)
{
	uint8_t wire[RECORD_BYTES + BEHIND];
	size_t start = *(const int *)arg;

	rig_open(rig);
	compose(rig, wire);
	anchor_write(&rig->anchor, wire + start, sizeof(wire) - start, 0);
	rig_expect_fault(rig);
}

/* The link is attached, but the stream has left it. */
static void then_data(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	rig_switch(rig);
	peer_send_data(&rig->peer, 100);
	peer_sync(&rig->peer);
	rig_resume(rig);
	rig_tcp_send(rig, 100);
	check_equal(end_recv(&rig->end, 200), 200);
	offence_commit(rig, SEND(NULL, TEN_BYTES));
	rig_expect_fault(rig);
}

/* No part of it makes the socket readable. */
static void byte_by_byte(struct rig *rig, const void *arg)
{
	uint8_t wire[RECORD_BYTES + BEHIND];

	open_fenced(rig);
	check_equal(end_recv(&rig->end, 200), 200);
	compose(rig, wire);
	for (size_t i = 0; i < RECORD_BYTES; i++) {
		anchor_write(&rig->anchor, wire + i, 1, 0);
		check(!is_ready(rig->end.fd, POLLIN, 0));
		check_equal(recv(rig->end.fd, wire, 1, MSG_DONTWAIT), -1);
		check_equal(errno, EAGAIN);
	}
	rig_finish_by_tcp(rig);
}

/* As after a link that was lost before Ready reached the sender. */
static void none_after_an_unused_fence(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	rig_switch(rig);
	rig_lose_link(rig);
	rig_finish_by_tcp(rig);
}

static void after_an_unused_fence(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	rig_switch(rig);
	rig_detach(rig);
	rig_resume(rig);
	rig_finish_by_tcp(rig);
}

/* Once the fence is down, bytes that look like a record are the program's. */
static void look_alike(struct rig *rig, const void *arg)
{
	uint8_t wire[RECORD_BYTES + BEHIND], got[RECORD_BYTES];

	open_fenced(rig);
	check_equal(end_recv(&rig->end, 200), 200);
	compose(rig, wire);
	rig_resume(rig);
	rig_resume(rig);
	check_call(!shutdown(rig->anchor.fd, SHUT_WR));
	check_equal(recv(rig->end.fd, got, sizeof(got), MSG_WAITALL),
		    sizeof(got));
	check(!memcmp(got, wire, sizeof(got)));
	check_equal(end_recv(&rig->end, 1), 0);
}

/* The next Switch has to wait until the old fence is down. */
static void overtaken_by_a_switch(struct rig *rig, const void *arg)
{
	struct message next = { SWITCH };

	open_fenced(rig);
	rig_swap_links(rig);
	rig_attach(rig, IS_READY, IS_READY);
	next.word = rig->anchor.tx_seq + RECORD_BYTES + BEHIND;
	next.mark = ~stream_byte(rig->peer.sent + BEHIND);
	peer_send(&rig->peer, next);
	peer_expect_nothing(&rig->peer);

	rig_resume(rig);
	rig_tcp_send(rig, BEHIND);
	rig_await_ready(rig, true);
	peer_send_data(&rig->peer, 100);
	check_equal(end_recv(&rig->end, rig->peer.sent), rig->peer.sent);
	rig_close(rig);
}

#define DAMAGE(...)	(&(const struct damage){ __VA_ARGS__ })
#define LAST		(RECORD_BYTES - 1)

const struct test_case record_cases[] = {
	{ "byte_by_byte", byte_by_byte },
	{ "after_an_unused_fence", after_an_unused_fence },
	{ "none_after_an_unused_fence", none_after_an_unused_fence },
	{ "look_alike", look_alike },
	{ "overtaken_by_a_switch", overtaken_by_a_switch },

	{ "wrong_mark", damaged, DAMAGE(0, 1) },
	{ "no_type", damaged, DAMAGE(AT_RECORD_TYPE, -1) },
	{ "unknown_type", damaged, DAMAGE(AT_RECORD_TYPE, 1) },
	{ "first_zero", damaged, DAMAGE(AT_RECORD_TYPE + 1, 1) },
	{ "last_zero", damaged, DAMAGE(AT_RECORD_LOST - 1, 1) },
	{ "offset_too_high", damaged, DAMAGE(LAST, 1) },
	{ "offset_high_bits", damaged, DAMAGE(AT_RECORD_OFFSET, 1) },
	{ "offset_below_the_fence", below_the_fence },
	{ "left_out", left_out },
	{ "fin_after_the_mark", cut_by_fin, &(int){ 1 } },
	{ "cut_by_fin", cut_by_fin, &(int){ LAST } },
	{ "repeat_cut_by_fin", cut_by_fin, &(int){ LAST + BEHIND } },
	{ "urgent_mark", urgent_mark },
	{ "from_a_strict_end", from_a_strict_end, &(int){ 0 } },
	{ "bytes_from_a_strict_end", from_a_strict_end,
	  &(int){ RECORD_BYTES } },
	{ "then_data", then_data },
	{}
};
