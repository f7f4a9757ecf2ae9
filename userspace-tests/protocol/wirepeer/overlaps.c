// SPDX-License-Identifier: GPL-2.0
/* The peer repeats bytes that the module has. The program sees them once. */
#include <poll.h>
#include <sys/ioctl.h>

#include "rig.h"

#define COPIED		1000
#define FRESH		50

struct overlap {
	/* Moves bytes over the link. */
	void (*scene)(struct rig *rig);
	size_t len;
};

static void unread(struct rig *rig)
{
	peer_send_data(&rig->peer, COPIED);
}

static void copied(struct rig *rig)
{
	unread(rig);
	check_equal(end_recv(&rig->end, COPIED), COPIED);
}

static void fetched(struct rig *rig)
{
	rig_pipeline(rig);
	peer_send(&rig->peer, peer_window(&rig->peer, SRC_AVAIL, CALL_BYTES));
	end_start_recv(&rig->end, CALL_BYTES);
	rig_await_reads(rig, CALL_BYTES);
	check_equal(end_finish(&rig->end), CALL_BYTES);
}

static void written(struct rig *rig)
{
	rig_await_sink_avail(rig);
	rig_finish_write(rig, false);
}

/* Bytes by TCP come first, so that an offset is not a position. */
static void open_and_move(struct rig *rig, void (*scene)(struct rig *rig))
{
	rig_open_lenient(rig);
	rig_tcp_send(rig, 100);
	check_equal(end_recv(&rig->end, 100), 100);
	rig_switch(rig);
	scene(rig);
	peer_sync(&rig->peer);
}

/* Writes a record and the last @len bytes again. Returns their length. */
static size_t compose(struct rig *rig, size_t len, uint8_t *wire)
{
	rig->repeated += len;
	rig_compose_record(rig, wire);
	stream_fill(wire + RECORD_BYTES, rig->peer.sent - len, len);
	return RECORD_BYTES + len;
}

/* The @fresh bytes share a segment with the last that are repeated. */
static void repeat(struct rig *rig, size_t len, size_t fresh)
{
	uint8_t wire[RECORD_BYTES + CALL_BYTES];

	anchor_write(&rig->anchor, wire, compose(rig, len, wire),
		     fresh ? MSG_MORE : 0);
	if (fresh)
		rig_tcp_send(rig, fresh);
}

static void dropped(struct rig *rig, const void *arg)
{
	const struct overlap *overlap = arg;

	open_and_move(rig, overlap->scene);
	rig_lose_link(rig);
	repeat(rig, overlap->len, FRESH);
	rig_finish_by_tcp(rig);
}

/* No part of the record or of the repeat makes the socket readable. */
static void byte_by_byte(struct rig *rig, const void *arg)
{
	uint8_t wire[RECORD_BYTES + 4], byte;
	int count;

	open_and_move(rig, copied);
	rig_lose_link(rig);
	compose(rig, sizeof(wire) - RECORD_BYTES, wire);
	for (size_t i = 0; i < sizeof(wire); i++) {
		anchor_write(&rig->anchor, wire + i, 1, 0);
		check(!is_ready(rig->end.fd, POLLIN, 0));
		check_call(!ioctl(rig->end.fd, FIONREAD, &count));
		check_equal(count, 0);
		check_equal(recv(rig->end.fd, &byte, 1, MSG_DONTWAIT), -1);
		check_equal(errno, EAGAIN);
	}
	rig_finish_by_tcp(rig);
}

/* A reader is asleep, and the record's end comes with the repeat. */
static void split_record(struct rig *rig, const void *arg)
{
	const size_t head = AT_RECORD_OFFSET + 3;
	uint8_t wire[RECORD_BYTES + COPIED];

	open_and_move(rig, copied);
	end_start_recv(&rig->end, FRESH);
	rig->lost = rig->number;
	compose(rig, COPIED, wire);
	anchor_write(&rig->anchor, wire, head, 0);
	peer_expect_nothing(&rig->peer);
	anchor_write(&rig->anchor, wire + head, sizeof(wire) - head, 0);
	rig_tcp_send(rig, FRESH);
	check_equal(end_finish(&rig->end), FRESH);
	link_await_end(&rig->peer.link);
	rig_finish_by_tcp(rig);
}

/* Only the record tells the module that the link is lost. */
static void names_the_link(struct rig *rig, const void *arg)
{
	open_and_move(rig, unread);
	rig->lost = rig->number;
	repeat(rig, COPIED, FRESH);
	link_await_end(&rig->peer.link);
	end_await_fallback(&rig->end, SDP_FALLBACK_LINK_LOST);
	check_equal(end_info(&rig->end).last_loss, SDP_LOSS_PEER);
	rig_finish_by_tcp(rig);
}

/* The next link overtakes the record, and its offsets go on from that. */
static void names_an_older_link(struct rig *rig, const void *arg)
{
	open_and_move(rig, copied);
	rig_lose_link(rig);
	end_await_fallback(&rig->end, SDP_FALLBACK_LINK_LOST);
	rig_dial_link(rig);
	rig_attach(rig, IS_READY, IS_READY);

	rig->lost = rig->number - 1;
	repeat(rig, COPIED / 2, 0);
	rig_switch_both_ways(rig, 100);
	check_equal(end_info(&rig->end).losses, 1);
	rig_close(rig);
}

static void then_fin(struct rig *rig, const void *arg)
{
	open_and_move(rig, copied);
	rig_lose_link(rig);
	repeat(rig, COPIED, 0);
	rig_end_streams(rig);
}

/* The module has no word that its MSeqAck arrived, so it does not reset. */
static void after_close(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	rig_switch(rig);
	rig->peer.withholding = true;
	copied(rig);
	close_socket(&rig->end.fd);
	peer_await(&rig->peer, DETACH);
	rig_lose_link(rig);
	anchor_expect_end(&rig->anchor, 0);

	repeat(rig, COPIED, 0);
	anchor_finish(&rig->anchor);
}

/* A strict peer repeats nothing, since Ready says what has arrived. */
static void strict_peer_is_told(struct rig *rig, const void *arg)
{
	rig_open(rig);
	fetched(rig);
	unread(rig);
	peer_sync(&rig->peer);
	rig_replace_link(rig);
	unread(rig);
	check_equal(end_recv(&rig->end, 2 * COPIED), 2 * COPIED);
	rig_close(rig);
}

#define OVERLAP(...)	(&(const struct overlap){ __VA_ARGS__ })

const struct test_case overlap_cases[] = {
	{ "one_byte", dropped, OVERLAP(copied, 1) },
	{ "all_unread", dropped, OVERLAP(unread, COPIED) },
	{ "all_of_a_read", dropped, OVERLAP(fetched, CALL_BYTES) },
	{ "all_of_a_write", dropped, OVERLAP(written, CALL_BYTES) },
	{ "byte_by_byte", byte_by_byte },
	{ "split_record", split_record },
	{ "names_the_link", names_the_link },
	{ "names_an_older_link", names_an_older_link },
	{ "then_fin", then_fin },
	{ "after_close", after_close },
	{ "strict_peer_is_told", strict_peer_is_told },
	{}
};
