// SPDX-License-Identifier: GPL-2.0
/* A peer that keeps the rules, including those that the module never uses. */
#include "rig.h"

#define SMALL	20000

static void bcopy_both_ways(struct rig *rig, size_t len)
{
	end_start_recv(&rig->end, len);
	peer_send_data(&rig->peer, len);
	check_equal(end_finish(&rig->end), len);

	end_start_send(&rig->end, len);
	peer_await_bytes(&rig->peer, rig->end.sent + len);
	check_equal(end_finish(&rig->end), len);
}

static void bcopy_as(struct rig *rig, const void *arg)
{
	const bool *active = arg;

	(*active ? rig_connect : rig_accept)(rig);
	for (int i = 0; i < 3; i++)
		bcopy_both_ways(rig, SMALL);
	check_equal(end_info(&rig->end).bcopy_tx_bytes, 3 * SMALL);
	check_equal(end_info(&rig->end).bcopy_rx_bytes, 3 * SMALL);
	rig_close(rig);
}

static void bcopy_with_hello(struct rig *rig, const void *arg)
{
	rig->peer.ours = *(const struct hello *)arg;
	rig_connect(rig);
	bcopy_both_ways(rig, 500);
	rig_close(rig);
}

/* @arg is our MaxAdverts. With 1 the module stays in Combined mode. */
static void peer_reads(struct rig *rig, const void *arg)
{
	rig->peer.ours.max_adverts = *(const int *)arg;
	rig_connect(rig);
	rig_await_src_avail(rig);
	check_equal(rig->peer.pipelined, rig->peer.ours.max_adverts > 1);
	rig_finish_read(rig, rig->peer.theirs.capabilities);
	check_equal(end_info(&rig->end).zcopy_read_tx_bytes,
		    CALL_BYTES - rig->advert.payload);
	rig_close(rig);
}

/* @arg is the number of inline bytes. With none, the mode is Pipelined. */
static void module_reads(struct rig *rig, const void *arg)
{
	uint32_t left = CALL_BYTES - *(const int *)arg;
	struct message advert;

	rig_accept(rig);
	set_option(rig->end.fd, SOL_SDP, SDP_ZCOPY_MODE, SDP_ZCOPY_READ);
	advert = peer_window(&rig->peer, SRC_AVAIL, CALL_BYTES);
	advert.payload = CALL_BYTES - left;
	if (!advert.payload)
		rig_pipeline(rig);
	peer_send(&rig->peer, advert);
	rig->peer.sent += left;

	end_start_recv(&rig->end, CALL_BYTES);
	while (left) {
		uint32_t count = peer_await(&rig->peer, RDMA_RD_COMPL).word;

		check(count && count <= left);
		left -= count;
	}
	check_equal(end_finish(&rig->end), CALL_BYTES);
	check_equal(end_info(&rig->end).zcopy_read_rx_bytes,
		    CALL_BYTES - advert.payload);
	rig_close(rig);
}

static void peer_writes(struct rig *rig, const void *arg)
{
	rig_connect(rig);
	bcopy_both_ways(rig, 100);
	rig_await_sink_avail(rig);
	check_equal(rig->advert.non_discards, 1);
	rig_finish_write(rig, rig->peer.theirs.capabilities);
	check_equal(end_info(&rig->end).zcopy_write_rx_bytes, CALL_BYTES);
	rig_close(rig);
}

static void module_writes(struct rig *rig, const void *arg)
{
	struct peer *peer = &rig->peer;

	rig_accept(rig);
	bcopy_both_ways(rig, 100);
	rig_await_src_avail(rig);
	peer_send(peer, peer_window(peer, SINK_AVAIL, LINK_WINDOW_BYTES));
	check_equal(peer_await(peer, RDMA_WR_COMPL).word, CALL_BYTES);
	stream_take(&peer->received, peer->link.memory->window, CALL_BYTES);
	check_equal(end_finish(&rig->end), CALL_BYTES);
	check_equal(end_info(&rig->end).zcopy_write_tx_bytes, CALL_BYTES);
	rig_close(rig);
}

static void peer_declines(struct rig *rig, const void *arg)
{
	rig_connect(rig);
	rig_await_src_avail(rig);
	peer_send(&rig->peer, MESSAGE(SEND_SM));
	peer_await_bytes(&rig->peer, CALL_BYTES);
	check_equal(end_finish(&rig->end), CALL_BYTES);
	check_equal(end_info(&rig->end).bcopy_tx_bytes, CALL_BYTES);
	rig_close(rig);
}

static void peer_cancels(struct rig *rig, const void *arg)
{
	rig_connect(rig);
	rig_pipeline(rig);
	peer_send(&rig->peer, peer_window(&rig->peer, SRC_AVAIL, CALL_BYTES));
	peer_send(&rig->peer, MESSAGE(SRC_AVAIL_CANCEL));
	peer_await(&rig->peer, SEND_SM);
	bcopy_both_ways(rig, 100);
	rig_close(rig);
}

/* These can cross their own answers, so must pass without effect. */
static void late_answers(struct rig *rig, const void *arg)
{
	rig_connect(rig);
	peer_send(&rig->peer, MESSAGE(SEND_SM));
	peer_send(&rig->peer, MESSAGE(SRC_AVAIL_CANCEL));
	peer_send(&rig->peer, MESSAGE(SINK_AVAIL_CANCEL));
	bcopy_both_ways(rig, 100);
	rig_close(rig);
}

static void buffer_size_stays(struct rig *rig, const void *arg)
{
	rig_connect(rig);
	peer_send(&rig->peer, MESSAGE(CH_RCV_BUF, .word = UINT32_MAX));
	check_equal(peer_await(&rig->peer, CH_RCV_BUF_ACK).word,
		    rig->peer.theirs.size);
	rig_close(rig);
}

static void peer_aborts(struct rig *rig, const void *arg)
{
	rig_connect(rig);
	rig_watch(rig, "resets_rx");
	peer_send_data(&rig->peer, 100);
	peer_send(&rig->peer, MESSAGE(ABORT_CONN));
	rig_expect_error(rig, ECONNRESET);
}

#define BUFFERS(count, bytes) (&(struct hello){ count, bytes, 255 })

const struct test_case transfer_cases[] = {
	{ "bcopy_active", bcopy_as, &(bool){ true } },
	{ "bcopy_passive", bcopy_as, &(bool){ false } },
	{ "least_buffers", bcopy_with_hello, BUFFERS(3, 64) },
	{ "huge_buffers", bcopy_with_hello, BUFFERS(LINK_RECVS, UINT32_MAX) },
	{ "peer_reads_combined", peer_reads, &(int){ 1 } },
	{ "peer_reads_pipelined", peer_reads, &(int){ 8 } },
	{ "module_reads_combined", module_reads, &(int){ 3000 } },
	{ "module_reads_pipelined", module_reads, &(int){ 0 } },
	{ "peer_writes", peer_writes },
	{ "module_writes", module_writes },
	{ "peer_declines", peer_declines },
	{ "peer_cancels", peer_cancels },
	{ "late_answers", late_answers },
	{ "buffer_size_stays", buffer_size_stays },
	{ "peer_aborts", peer_aborts },
	{}
};
