// SPDX-License-Identifier: GPL-2.0
/* A peer that keeps the rules, including those that the module never uses. */
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "rig.h"

#define SMALL	20000

static void bcopy_and_close(struct rig *rig)
{
	for (int i = 0; i < 3; i++)
		rig_bcopy_both_ways(rig, SMALL);
	check_equal(end_info(&rig->end).bcopy_tx_bytes, 3 * SMALL);
	check_equal(end_info(&rig->end).bcopy_rx_bytes, 3 * SMALL);
	rig_close(rig);
	rig_expect_count(rig, "links_made", 1);
	rig_expect_count(rig, "attaches", 1);
	rig_expect_count(rig, "detaches", 1);
}

static void strict_client(struct rig *rig, const void *arg)
{
	rig_open(rig);
	bcopy_and_close(rig);
	rig_expect_count(rig, "active_opens", 1);
}

/* A client that does not ask is asked. */
static void strict_server(struct rig *rig, const void *arg)
{
	rig_connect(rig, SDP);
	rig_await_request(rig, IS_STRICT | IS_READY);
	check(!is_ready(rig->listener, POLLIN, 0));
	rig_accept_attach(rig, IS_STRICT | IS_READY);
	end_accept(&rig->end, rig->listener);
	bcopy_and_close(rig);
	rig_expect_count(rig, "passive_opens", 1);
}

/* Either end may own the link, and either may be the one that dialled. */
static void kept_by_module(struct rig *rig, const void *arg)
{
	rig_open(rig);
	for (int i = 0; i < 3; i++) {
		rig_await_src_avail(rig);
		rig_finish_read(rig, false);
		rig_pipeline(rig);
		rig_bcopy_both_ways(rig, 100);
		rig_close(rig);

		rig_accept(rig, SDP);
		rig_await_attach(rig, IS_STRICT | IS_READY);
		rig_accept_attach(rig, IS_STRICT | IS_READY);
		check_equal(end_await_connect(&rig->end), 0);
	}
	rig_close(rig);
	rig_expect_count(rig, "links_made", 1);
	rig_expect_count(rig, "attaches", 4);
	rig_expect_count(rig, "detaches", 4);
}

/* The modes and NonDiscards start afresh each time. */
static void kept_by_peer(struct rig *rig, const void *arg)
{
	for (int i = 0; i < 3; i++) {
		rig_connect(rig, BOTH);
		if (!i)
			rig_get_link(rig);
		rig_attach(rig, IS_READY, 0);
		rig_switch_both_ways(rig, 100);
		rig_await_sink_avail(rig);
		check_equal(rig->advert.non_discards, 1);
		rig_finish_write(rig, false);
		rig_close(rig);
	}
	rig_expect_count(rig, "links_made", 1);
	rig_expect_count(rig, "attaches", 3);
	rig_expect_count(rig, "switches", 3);
}

static void bcopy_with_buffers(struct rig *rig, const void *arg)
{
	rig->peer.ours = *(const struct dial *)arg;
	rig_open(rig);
	rig_bcopy_both_ways(rig, 500);
	rig_close(rig);
}

/* @arg is our MaxAdverts. With 1 the module stays in Combined mode. */
static void peer_reads(struct rig *rig, const void *arg)
{
	rig->peer.ours.max_adverts = *(const int *)arg;
	rig_open(rig);
	rig_await_src_avail(rig);
	check_equal(rig->peer.pipelined, rig->peer.ours.max_adverts > 1);
	rig_finish_read(rig, rig->peer.theirs.flags & CAN_INVALIDATE);
	check_equal(end_info(&rig->end).zcopy_read_tx_bytes,
		    CALL_BYTES - rig->advert.payload);
	rig_close(rig);
}

/* @arg is the number of inline bytes. With none, the mode is Pipelined. */
static void module_reads(struct rig *rig, const void *arg)
{
	uint32_t left = CALL_BYTES - *(const int *)arg;
	struct message advert;

	rig_open(rig);
	set_option(rig->end.fd, SOL_SDP, SDP_ZCOPY_MODE, SDP_ZCOPY_READ);
	advert = peer_window(&rig->peer, SRC_AVAIL, CALL_BYTES);
	advert.payload = CALL_BYTES - left;
	if (!advert.payload)
		rig_pipeline(rig);
	peer_send(&rig->peer, advert);

	end_start_recv(&rig->end, CALL_BYTES);
	rig_await_reads(rig, left);
	check_equal(end_finish(&rig->end), CALL_BYTES);
	check_equal(end_info(&rig->end).zcopy_read_rx_bytes,
		    CALL_BYTES - advert.payload);
	rig_close(rig);
}

/*
 * A receive that waits ahead of each offer is the best case for Write ZCopy.
 * @arg is the socket's mode, if it has one. The peer fails on any SinkAvail.
 */
static void no_sink_avail(struct rig *rig, const void *arg)
{
	struct peer *peer = &rig->peer;

	rig_open(rig);
	if (arg)
		set_option(rig->end.fd, SOL_SDP, SDP_ZCOPY_MODE,
			   *(const int *)arg);
	rig_pipeline(rig);
	for (int i = 0; i < 8; i++) {
		end_start_recv(&rig->end, CALL_BYTES);
		peer_expect_nothing(peer);
		peer_send(peer, peer_window(peer, SRC_AVAIL, CALL_BYTES));
		rig_await_reads(rig, CALL_BYTES);
		check_equal(end_finish(&rig->end), CALL_BYTES);
	}
	check_equal(end_info(&rig->end).zcopy_read_rx_bytes, 8 * CALL_BYTES);
	rig_close(rig);
}

/* A record's offset counts the bytes of both kinds of ZCopy. */
static void lenient_zcopy(struct rig *rig, const void *arg)
{
	rig_open_lenient(rig);
	rig_tcp_send(rig, 100);
	check_equal(end_recv(&rig->end, 100), 100);
	rig_switch_both_ways(rig, 100);
	rig_await_src_avail(rig);
	rig_finish_read(rig, false);
	rig_await_sink_avail(rig);
	rig_finish_write(rig, false);
	check_equal(end_info(&rig->end).zcopy_read_tx_bytes, CALL_BYTES);
	check_equal(end_info(&rig->end).zcopy_write_rx_bytes, CALL_BYTES);

	rig_detach(rig);
	rig_resume(rig);
	rig_await_resume(rig, 100);
	rig_finish_by_tcp(rig);
}

static void peer_writes(struct rig *rig, const void *arg)
{
	rig_open(rig);
	rig_bcopy_both_ways(rig, 100);
	rig_await_sink_avail(rig);
	check_equal(rig->advert.non_discards, 1);
	rig_finish_write(rig, rig->peer.theirs.flags & CAN_INVALIDATE);
	check_equal(end_info(&rig->end).zcopy_write_rx_bytes, CALL_BYTES);
	rig_close(rig);
}

static void module_writes(struct rig *rig, const void *arg)
{
	struct peer *peer = &rig->peer;

	rig_open(rig);
	rig_bcopy_both_ways(rig, 100);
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
	rig_open(rig);
	rig_await_src_avail(rig);
	peer_send(&rig->peer, MESSAGE(SEND_SM));
	peer_await_bytes(&rig->peer, CALL_BYTES);
	check_equal(end_finish(&rig->end), CALL_BYTES);
	check_equal(end_info(&rig->end).bcopy_tx_bytes, CALL_BYTES);
	rig_close(rig);
}

/* A socket that has been readable does not say EAGAIN. */
static void module_declines(struct rig *rig, const void *arg)
{
	struct peer *peer = &rig->peer;

	set_sysctl("sdp/zcopy_grace_ms", "1");
	rig_open(rig);
	rig_pipeline(rig);
	peer_send(peer, peer_window(peer, SRC_AVAIL, CALL_BYTES));
	peer_await(peer, SEND_SM);

	check_call(!fcntl(rig->end.fd, F_SETFL, O_NONBLOCK));
	end_start_recv(&rig->end, 100);
	usleep(JIFFIES_US);
	peer_send_data(peer, 100);
	check_equal(end_finish(&rig->end), 100);
	check_equal(end_recv(&rig->end, 100), -EAGAIN);
	check_call(!fcntl(rig->end.fd, F_SETFL, 0));
	rig_close(rig);
}

static void peer_cancels(struct rig *rig, const void *arg)
{
	rig_open(rig);
	rig_pipeline(rig);
	peer_send(&rig->peer, peer_window(&rig->peer, SRC_AVAIL, CALL_BYTES));
	peer_send(&rig->peer, MESSAGE(SRC_AVAIL_CANCEL));
	peer_await(&rig->peer, SEND_SM);
	rig_finish_by_link(rig);
}

/* These can cross their own answers, so must pass without effect. */
static void late_answers(struct rig *rig, const void *arg)
{
	rig_open(rig);
	peer_send(&rig->peer, MESSAGE(SEND_SM));
	peer_send(&rig->peer, MESSAGE(SRC_AVAIL_CANCEL));
	peer_send(&rig->peer, MESSAGE(SINK_AVAIL_CANCEL));
	rig_finish_by_link(rig);
}

static void buffer_size_stays(struct rig *rig, const void *arg)
{
	rig_open(rig);
	peer_send(&rig->peer, MESSAGE(CH_RCV_BUF, .word = UINT32_MAX));
	check_equal(peer_await(&rig->peer, CH_RCV_BUF_ACK).word,
		    rig->peer.theirs.size);
	rig_close(rig);
}

/* A link with nothing under way outlives the connection. */
static void peer_resets(struct rig *rig, const void *arg)
{
	rig_open(rig);
	peer_send_data(&rig->peer, 100);
	peer_sync(&rig->peer);
	anchor_reset(&rig->anchor);
	rig_await_link_back(rig);
	rig_swap_links(rig);
	rig_expect_error(rig, ECONNRESET);
	rig_expect_count(rig, "resets_rx", 1);
}

/* A FIN could overtake the bytes on the link. */
static void fin_awaits_ack(struct rig *rig, const void *arg)
{
	rig_open(rig);
	rig_leave_unacknowledged(rig);
	check_call(!shutdown(rig->end.fd, SHUT_WR));
	peer_expect_nothing(&rig->peer);
	check(!is_ready(rig->anchor.fd, POLLIN, 0));
	rig->peer.withholding = false;
	rig_close(rig);
}

#define BUFFERS(count, bytes) (&(struct dial){ count, bytes, 255 })

const struct test_case transfer_cases[] = {
	{ "strict_client", strict_client },
	{ "strict_server", strict_server },
	{ "kept_by_module", kept_by_module },
	{ "kept_by_peer", kept_by_peer },
	{ "least_buffers", bcopy_with_buffers, BUFFERS(3, 64) },
	{ "huge_buffers", bcopy_with_buffers, BUFFERS(LINK_RECVS, UINT32_MAX) },
	{ "peer_reads_combined", peer_reads, &(int){ 1 } },
	{ "peer_reads_pipelined", peer_reads, &(int){ 8 } },
	{ "module_reads_combined", module_reads, &(int){ 3000 } },
	{ "module_reads_pipelined", module_reads, &(int){ 0 } },
	{ "no_sink_avail_by_default", no_sink_avail },
	{ "no_sink_avail_under_read", no_sink_avail, &(int){ SDP_ZCOPY_READ } },
	{ "lenient_zcopy", lenient_zcopy },
	{ "peer_writes", peer_writes },
	{ "module_writes", module_writes },
	{ "peer_declines", peer_declines },
	{ "module_declines", module_declines },
	{ "peer_cancels", peer_cancels },
	{ "late_answers", late_answers },
	{ "buffer_size_stays", buffer_size_stays },
	{ "peer_resets", peer_resets },
	{ "fin_awaits_ack", fin_awaits_ack },
	{}
};
