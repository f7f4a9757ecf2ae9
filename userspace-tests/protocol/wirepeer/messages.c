// SPDX-License-Identifier: GPL-2.0
/* Messages that break a rule, and floods of messages that keep them all. */
#include <time.h>

#include "offence.h"

#define FREE_MESSAGES_MAX	4096

static void offend(struct rig *rig, const void *arg)
{
	rig_open(rig);
	peer_send_data(&rig->peer, UNREAD);
	offence_commit(rig, arg);
	rig_expect_fault(rig);
}

static void buffered(struct rig *rig)
{
	peer_send(&rig->peer, MESSAGE(MODE_CHANGE, .word = TO_BUFFERED));
}

static void offering(struct rig *rig)
{
	rig_pipeline(rig);
	peer_send(&rig->peer, peer_window(&rig->peer, SRC_AVAIL, CALL_BYTES));
}

static void offering_all(struct rig *rig)
{
	rig_pipeline(rig);
	for (int i = 0; i < rig->peer.theirs.max_adverts; i++)
		peer_send(&rig->peer, peer_window(&rig->peer, SRC_AVAIL, 100));
}

/* The module's sending half is Pipelined, and idle. */
static void after_a_read(struct rig *rig)
{
	rig_await_src_avail(rig);
	rig_finish_read(rig, false);
}

static void advertising_all(struct rig *rig)
{
	struct peer *peer = &rig->peer;

	after_a_read(rig);
	for (int i = 0; i < peer->theirs.max_adverts; i++)
		peer_send(peer, peer_window(peer, SINK_AVAIL, CALL_BYTES));
}

/* The module has seen its own Data acknowledged, and sees no more than that. */
static void acknowledged(struct rig *rig)
{
	end_send(&rig->end, 1);
	peer_await_bytes(&rig->peer, 1);
	peer_send(&rig->peer, MESSAGE(DATA));
	rig->peer.withholding = true;
}

/* It is the device that objects, so only the link is lost. */
static void larger_than_a_buffer(struct rig *rig, const void *arg)
{
	struct peer *peer = &rig->peer;

	rig_open(rig);
	rig_leave_unacknowledged(rig);
	peer_send_data(peer, UNREAD);
	peer_send(peer, MESSAGE(DATA, .payload = peer->theirs.size));
	peer->sent = UNREAD;
	link_await_end(&peer->link);
	rig_lose_link(rig);
	rig_serve(rig);
	check_equal(end_recv(&rig->end, UNREAD), UNREAD);
	rig_close(rig);
	rig_expect_count(rig, "link_errors", 1);
}

/* The program reads nothing, so the module soon posts only two buffers. */
static void payload_in_reserve(struct rig *rig, const void *arg)
{
	struct peer *peer = &rig->peer;
	uint32_t most;

	rig_open(rig);
	set_option(rig->end.fd, SOL_SOCKET, SO_RCVBUF, 1);
	most = peer->theirs.size - BSDH_BYTES;
	while (peer_await_credits(peer, FOR_CONTROL)) {
		require(peer->sent < 1 << 20, "there is no back-pressure");
		peer_post(peer, MESSAGE(DATA, .payload = most), 0);
	}
	/* Credits that were on their way have made some of it proper. */
	check(end_info(&rig->end).bcopy_rx_bytes < peer->sent);
	peer->sent = end_info(&rig->end).bcopy_rx_bytes;
	rig_expect_fault(rig);
}

#define TOO_HIGH	(UINT64_MAX - CALL_BYTES + 2)

const struct test_case message_cases[] = {
	{ "no_bytes", offend, SEND(NULL, { DATA }, .cut = BSDH_BYTES) },
	{ "header_cut", offend, SEND(NULL, { DATA }, .cut = 1) },
	{ "len_too_small", offend, SEND(NULL, TEN_BYTES, .len = -1) },
	{ "len_too_large", offend, SEND(NULL, TEN_BYTES, .len = 1) },
	{ "len_negative", offend, SEND(NULL, TEN_BYTES, .len = INT32_MIN) },
	{ "count_cut", offend,
	  SEND(rig_await_src_avail, { RDMA_RD_COMPL, .word = 256 }, .cut = 1) },
	{ "advert_cut", offend,
	  SEND(rig_pipeline, ADVERT(SRC_AVAIL, 100), .cut = 1) },
	{ "payload_in_send_sm", offend, SEND(NULL, { SEND_SM, .payload = 1 }) },
	{ "larger_than_a_buffer", larger_than_a_buffer },

	{ "mseq_repeated", offend, SEND(NULL, TEN_BYTES, .mseq = -1) },
	{ "mseq_skipped", offend, SEND(NULL, TEN_BYTES, .mseq = 1) },
	{ "ack_of_the_future", offend,
	  SEND(NULL, TEN_BYTES, .mseq_ack = 1000) },
	{ "ack_taken_back", offend,
	  SEND(acknowledged, TEN_BYTES, .mseq_ack = -1, .bufs = 1) },
	{ "credits_taken_back", offend,
	  SEND(NULL, TEN_BYTES, .bufs = -LINK_RECVS) },
	{ "payload_in_reserve", payload_in_reserve },

	{ "unknown_mid", offend, SEND(NULL, { 0x80 }) },
	{ "hello", offend, SEND(NULL, { HELLO, .payload = 16 }) },
	{ "dial", offend, SEND(NULL, { DIAL, .payload = 40 }) },
	{ "disconn", offend, SEND(NULL, { DISCONN }) },
	{ "abort_conn", offend, SEND(NULL, { ABORT_CONN }) },
	{ "attach", offend, SEND(NULL, { ATTACH, .word = 2 }) },
	{ "attach_reply", offend, SEND(NULL, { ATTACH_REPLY, .word = 1 }) },
	{ "suspend", offend, SEND(NULL, { SUSP_COMM }) },
	{ "urgent_without_a_byte", offend, SEND(NULL, { DATA, OOB_PRES }) },

	{ "unknown_mode", offend,
	  SEND(NULL, { MODE_CHANGE, .word = 0x70000000 }) },
	{ "same_mode", offend,
	  SEND(NULL, { MODE_CHANGE, .word = TO_COMBINED }) },
	{ "mode_under_a_sink_avail", offend,
	  SEND(rig_await_sink_avail, { MODE_CHANGE, .word = TO_COMBINED }) },
	{ "src_avail_when_buffered", offend,
	  SEND(buffered, ADVERT(SRC_AVAIL, 100)) },
	{ "src_avail_lacks_payload", offend,
	  SEND(NULL, ADVERT(SRC_AVAIL, 100)) },
	{ "sink_avail_when_combined", offend,
	  SEND(NULL, ADVERT(SINK_AVAIL, CALL_BYTES)) },

	{ "src_avail_empty", offend, SEND(rig_pipeline, ADVERT(SRC_AVAIL, 0)) },
	{ "src_avail_wraps", offend,
	  SEND(rig_pipeline,
	       ADVERT(SRC_AVAIL, CALL_BYTES, .address = TOO_HIGH)) },
	{ "src_avail_below_payload", offend,
	  SEND(NULL, ADVERT(SRC_AVAIL, 9, .payload = 10)) },
	{ "src_avail_too_many", offend,
	  SEND(offering_all, ADVERT(SRC_AVAIL, 100)) },
	{ "sink_avail_tiny", offend,
	  SEND(after_a_read, ADVERT(SINK_AVAIL, 1)) },
	{ "sink_avail_wraps", offend,
	  SEND(after_a_read,
	       ADVERT(SINK_AVAIL, CALL_BYTES, .address = TOO_HIGH)) },
	{ "sink_avail_too_many", offend,
	  SEND(advertising_all, ADVERT(SINK_AVAIL, CALL_BYTES)) },

	{ "read_of_nothing", offend, SEND(NULL, { RDMA_RD_COMPL, .word = 1 }) },
	{ "read_twice", offend,
	  SEND(after_a_read, { RDMA_RD_COMPL, .word = 1 }) },
	{ "read_no_bytes", offend,
	  SEND(rig_await_src_avail, { RDMA_RD_COMPL }) },
	{ "read_too_much", offend,
	  SEND(rig_await_src_avail,
	       { RDMA_RD_COMPL, .word = CALL_BYTES + 1 }) },
	{ "write_of_nothing", offend,
	  SEND(NULL, { RDMA_WR_COMPL, .word = 1 }) },
	{ "wrote_too_much", offend,
	  SEND(rig_await_sink_avail,
	       { RDMA_WR_COMPL, .word = CALL_BYTES + 1 }) },
	{ "cancel_ack_of_nothing", offend, SEND(NULL, { SINK_CANCEL_ACK }) },
	{ "size_ack_of_nothing", offend,
	  SEND(NULL, { CH_RCV_BUF_ACK, .word = 64 }) },

	{ "data_overtakes_advert", offend, SEND(offering, TEN_BYTES) },
	{ "detach_overtakes_advert", offend, SEND(offering, { DETACH }) },
	{}
};

static void flood(struct rig *rig, const void *arg)
{
	time_t limit = time(NULL) + MAX_WAIT_SECONDS;
	const struct message *message = arg;
	struct peer *peer = &rig->peer;

	rig_open(rig);
	peer_send_data(peer, UNREAD);
	while (peer_await_credits(peer, FOR_CONTROL)) {
		require(time(NULL) < limit, "%u messages were borne",
			peer->tx_seq);
		peer_post(peer, *message, 0);
		peer->inbox_head = peer->inbox_tail;
	}
	rig_expect_fault(rig);
}

static void flood_free_link(struct rig *rig, const void *arg)
{
	struct peer *peer = &rig->peer;

	rig_connect(rig, BOTH);
	rig_get_link(rig);
	while (peer_await_credits(peer, FOR_CONTROL)) {
		check(peer->tx_seq < FREE_MESSAGES_MAX + LINK_RECVS);
		peer_post(peer, MESSAGE(DATA), 0);
	}
	check(peer->tx_seq > FREE_MESSAGES_MAX);
	rig->faults++;
	rig_finish_by_tcp(rig);
}

const struct test_case flood_cases[] = {
	{ "empty_data", flood, &MESSAGE(DATA) },
	{ "urgent_notices", flood, &MESSAGE(DATA, OOB_PEND) },
	{ "cancels", flood, &MESSAGE(SRC_AVAIL_CANCEL) },
	{ "size_requests", flood, &MESSAGE(CH_RCV_BUF, .word = 64) },
	{ "readies", flood, &MESSAGE(READY) },
	{ "free_link", flood_free_link },
	{}
};
