// SPDX-License-Identifier: GPL-2.0
/*
 * A key opens the advertised bytes, with one right, to one link, until
 * the call ends. Here it is tried for anything more.
 */
#include "rig.h"

#define READ	IBV_WR_RDMA_READ
#define WRITE	IBV_WR_RDMA_WRITE

struct misuse {
	/* Leaves the key in rig->advert. */
	void (*scene)(struct rig *rig);
	enum ibv_wr_opcode opcode;
	int offset;
	size_t len;
};

/*
 * The link has failed. The connection goes on with a new one, which the module
 * asks for if it was sending, and a call that waits moves the proper bytes.
 */
static void expect_link_error(struct rig *rig, enum ibv_wr_opcode opcode)
{
	/* siw may report the disconnect ahead of a failed Read. */
	bool untold = opcode == READ && link_is_iwarp(&rig->peer.link);
	const struct call *call = &rig->end.call;

	link_await_end(&rig->peer.link);
	if (call->running && call->sending) {
		rig_lose_link(rig);
		rig_serve(rig);
		peer_await_bytes(&rig->peer, rig->end.sent + CALL_BYTES);
	} else {
		rig_replace_link(rig);
		if (call->running)
			peer_send_data(&rig->peer, CALL_BYTES);
	}
	if (call->running)
		check_equal(end_finish(&rig->end), CALL_BYTES);
	rig_close(rig);
	if (untold)
		check(counter_rise(&rig->counters, "link_errors") <= 1);
	else
		rig_expect_count(rig, "link_errors", 1);
}

/* The access through @rig moves no byte of @owner's, and ends its link. */
static void expect_refusal(struct rig *rig, const struct rig *owner,
			   const struct misuse *misuse)
{
	uint8_t mark = misuse->opcode == READ ? 1 : 2;
	struct link *link = &rig->peer.link;
	uint8_t *window = link->memory->window;
	const struct call *call = &owner->end.call;
	uint8_t before[CALL_BYTES];
	bool done, cleared;

	peer_sync(&rig->peer);
	memcpy(before, call->bytes, CALL_BYTES);
	memset(window, mark, misuse->len);
	done = link_rdma(link, misuse->opcode, owner->advert.key,
			 owner->advert.address + misuse->offset, misuse->len);
	require(!done || misuse->opcode == WRITE, "the Read succeeded");
	link_await_end(link);

	for (size_t i = 0; i < misuse->len; i++)
		check_equal(window[i], mark);
	/* The module clears the buffer of a receive whose link is lost. */
	cleared = rig == owner && call->running && !call->sending;
	for (size_t i = 0; i < CALL_BYTES; i++) {
		uint8_t byte = call->bytes[i];

		check(byte == before[i] || (cleared && !byte));
	}
	check(is_untouched(call->before, CALL_MARGIN));
	check(is_untouched(call->after, CALL_MARGIN));
	expect_link_error(rig, misuse->opcode);
}

static void misuse_key(struct rig *rig, const void *arg)
{
	const struct misuse *misuse = arg;

	rig_open(rig);
	misuse->scene(rig);
	expect_refusal(rig, rig, misuse);
}

/* The key's own connection is none the worse. */
static void other_connection(struct rig *rig, const void *arg)
{
	struct rig *other = rig_create();
	const struct misuse *misuse = arg;

	rig_open(other);
	rig_open(rig);
	misuse->scene(rig);
	expect_refusal(other, rig, misuse);
	rig_destroy(other);

	if (misuse->opcode == READ)
		rig_finish_read(rig, false);
	else
		rig_finish_write(rig, false);
	rig_close(rig);
}

/* In these the peer leaves it to the module to invalidate the key. */
static void was_read(struct rig *rig)
{
	rig_await_src_avail(rig);
	rig_finish_read(rig, false);
}

static void was_declined(struct rig *rig)
{
	rig_await_src_avail(rig);
	peer_send(&rig->peer, MESSAGE(SEND_SM));
	peer_await_bytes(&rig->peer, CALL_BYTES);
	check_equal(end_finish(&rig->end), CALL_BYTES);
}

static void was_written(struct rig *rig)
{
	rig_await_sink_avail(rig);
	rig_finish_write(rig, false);
}

static void was_retired_by_data(struct rig *rig)
{
	rig_await_sink_avail(rig);
	peer_send_data(&rig->peer, CALL_BYTES);
	check_equal(end_finish(&rig->end), CALL_BYTES);
}

/* The same buffer is exposed again, under a new key. */
static void was_replaced(struct rig *rig)
{
	struct message old;

	was_read(rig);
	old = rig->advert;
	rig_await_src_avail(rig);
	check(rig->advert.key != old.key);
	rig->advert = old;
}

static void was_invalidated(struct rig *rig)
{
	rig_await_src_avail(rig);
	rig_finish_read(rig, rig->peer.theirs.flags & CAN_INVALIDATE);
}

static void module_reads_bad_key(struct rig *rig, const void *arg)
{
	struct message advert;

	rig_open(rig);
	set_option(rig->end.fd, SOL_SDP, SDP_ZCOPY_MODE, SDP_ZCOPY_READ);
	rig_pipeline(rig);
	advert = peer_window(&rig->peer, SRC_AVAIL, CALL_BYTES);
	advert.key ^= 0x800000;
	advert.word = UINT32_MAX;
	peer_send(&rig->peer, advert);
	end_start_recv(&rig->end, CALL_BYTES);
	expect_link_error(rig, READ);
}

#define TRY(...)	(&(const struct misuse){ __VA_ARGS__ })
#define SENDING		rig_await_src_avail
#define RECEIVING	rig_await_sink_avail

const struct test_case key_cases[] = {
	{ "read_after_the_call", misuse_key, TRY(was_read, READ, 0, 1) },
	{ "read_after_declining", misuse_key, TRY(was_declined, READ, 0, 1) },
	{ "read_in_the_next_call", misuse_key, TRY(was_replaced, READ, 0, 1) },
	{ "read_after_invalidating", misuse_key,
	  TRY(was_invalidated, READ, 0, 1) },
	{ "write_after_the_call", misuse_key, TRY(was_written, WRITE, 0, 8) },
	{ "write_after_data", misuse_key,
	  TRY(was_retired_by_data, WRITE, 0, 8) },
	{ "read_before", misuse_key, TRY(SENDING, READ, -1, 1) },
	{ "read_beyond", misuse_key, TRY(SENDING, READ, CALL_BYTES - 1, 2) },
	{ "write_before", misuse_key, TRY(RECEIVING, WRITE, -1, 1) },
	{ "write_beyond", misuse_key,
	  TRY(RECEIVING, WRITE, CALL_BYTES - 1, 2) },
	{ "write_to_a_source", misuse_key, TRY(SENDING, WRITE, 0, 8) },
	{ "read_from_a_sink", misuse_key, TRY(RECEIVING, READ, 0, 8) },
	{ "read_elsewhere", other_connection, TRY(SENDING, READ, 0, 8) },
	{ "write_elsewhere", other_connection, TRY(RECEIVING, WRITE, 0, 8) },
	{ "module_reads_bad_key", module_reads_bad_key },
	{}
};
