// SPDX-License-Identifier: GPL-2.0
/* The steps by which a rig moves its streams: by TCP, BCopy, Read and Write. */
#include "rig.h"

void rig_tcp_send(struct rig *rig, size_t len)
{
	uint8_t bytes[2 * CALL_BYTES];

	check(len <= sizeof(bytes));
	stream_fill(bytes, rig->peer.sent, len);
	anchor_write(&rig->anchor, bytes, len, 0);
	rig->peer.sent += len;
	rig->tcp_sent += len;
}

void rig_tcp_receive(struct rig *rig, size_t len)
{
	uint8_t bytes[2 * CALL_BYTES];

	check(len <= sizeof(bytes));
	anchor_read(&rig->anchor, bytes, len);
	stream_take(&rig->peer.received, bytes, len);
	rig->tcp_received += len;
}

/* The program also reads what it had left unread. */
void rig_tcp_both_ways(struct rig *rig, size_t len)
{
	size_t unread = rig->peer.sent + len - rig->end.received;

	rig_tcp_send(rig, len);
	check_equal(end_recv(&rig->end, unread), unread);
	end_send(&rig->end, len);
	rig_tcp_receive(rig, len);
}

void rig_bcopy_both_ways(struct rig *rig, size_t len)
{
	end_start_recv(&rig->end, len);
	peer_send_data(&rig->peer, len);
	check_equal(end_finish(&rig->end), len);

	end_start_send(&rig->end, len);
	peer_await_bytes(&rig->peer, rig->end.sent + len);
	check_equal(end_finish(&rig->end), len);
}

struct message rig_next_switch(struct rig *rig)
{
	rig->mark = ~stream_byte(rig->peer.sent);
	return MESSAGE(SWITCH, .word = rig->anchor.tx_seq, .mark = rig->mark);
}

void rig_await_ready(struct rig *rig, bool answer)
{
	struct message ready = peer_await(&rig->peer, READY);

	check_equal(ready.word, answer);
	check_equal(ready.offset, rig_sent_offset(rig));
}

/* The peer's stream leaves TCP. */
void rig_switch(struct rig *rig)
{
	peer_send(&rig->peer, rig_next_switch(rig));
	rig_await_ready(rig, true);
}

/* The program sends @len bytes, which have to wait for Ready. */
void rig_await_switch(struct rig *rig, size_t len)
{
	struct message message;

	end_send(&rig->end, len);
	message = peer_await(&rig->peer, SWITCH);
	check_equal(message.word, rig->anchor.rx_seq);
	check_equal(message.mark ^ stream_byte(rig->peer.received), 0xff);
	rig->their_mark = message.mark;
}

/* Answers a Switch, and takes the bytes that have waited. */
void rig_send_ready(struct rig *rig)
{
	peer_send(&rig->peer, MESSAGE(READY, .word = 1,
				      .offset = rig_received_offset(rig)));
	rig->fenced = true;
	rig->peer.ready = true;
	peer_await_bytes(&rig->peer, rig->end.sent);
}

void rig_switch_both_ways(struct rig *rig, size_t len)
{
	rig_switch(rig);
	peer_send_data(&rig->peer, len);
	check_equal(end_recv(&rig->end, len), len);
	rig_await_switch(rig, len);
	rig_send_ready(rig);
}

void rig_compose_record(const struct rig *rig, uint8_t *wire)
{
	encode_record(rig->mark, rig->lost, rig_sent_offset(rig), wire);
}

/* The peer's stream goes back to TCP. */
void rig_resume(struct rig *rig)
{
	uint8_t wire[RECORD_BYTES];

	rig_compose_record(rig, wire);
	anchor_write(&rig->anchor, wire, sizeof(wire), 0);
}

/* The module's stream goes back to TCP, at the first byte that we lack. */
void rig_await_record(struct rig *rig)
{
	uint8_t wire[RECORD_BYTES], wanted[RECORD_BYTES];

	anchor_read(&rig->anchor, wire, sizeof(wire));
	encode_record(rig->their_mark, rig->lost, rig_received_offset(rig),
		      wanted);
	for (int i = 0; i < RECORD_BYTES; i++)
		require(wire[i] == wanted[i],
			"byte %d of the record is %#x, not %#x", i, wire[i],
			wanted[i]);
	rig->fenced = false;
}

/* The program sends @len bytes, which come by TCP behind a record. */
void rig_await_resume(struct rig *rig, size_t len)
{
	end_send(&rig->end, len);
	rig_await_record(rig);
	rig_tcp_receive(rig, len);
}

/* All that the program has sent and we lack comes, without a further call. */
void rig_await_repeat(struct rig *rig)
{
	rig_await_record(rig);
	rig_tcp_receive(rig, rig->end.sent - rig->peer.received);
}

/* With a byte in doubt, the link cannot go back. */
void rig_leave_unacknowledged(struct rig *rig)
{
	uint8_t byte = stream_byte(rig->end.sent++);

	rig->peer.withholding = true;
	check_equal(send(rig->end.fd, &byte, 1, MSG_NOSIGNAL), 1);
	peer_await_bytes(&rig->peer, rig->end.sent);
}

void rig_pipeline(struct rig *rig)
{
	peer_send(&rig->peer, MESSAGE(MODE_CHANGE, .word = TO_PIPELINED));
}

/* Leaves a send blocked, with all of its buffer advertised. */
void rig_await_src_avail(struct rig *rig)
{
	end_start_send(&rig->end, CALL_BYTES);
	rig->advert = peer_await(&rig->peer, SRC_AVAIL);
	check_equal(rig->advert.word, CALL_BYTES);
}

/* Leaves a receive blocked, with all of its buffer advertised. */
void rig_await_sink_avail(struct rig *rig)
{
	size_t unread = rig->peer.sent - rig->end.received;

	if (unread)
		check_equal(end_recv(&rig->end, unread), unread);
	set_option(rig->end.fd, SOL_SDP, SDP_ZCOPY_MODE, SDP_ZCOPY_WRITE);
	rig->peer.may_write = true;
	rig_pipeline(rig);
	peer_send(&rig->peer, peer_window(&rig->peer, SRC_AVAIL, CALL_BYTES));
	end_start_recv(&rig->end, CALL_BYTES);
	rig->advert = peer_await(&rig->peer, SINK_AVAIL);
	check_equal(rig->advert.word, CALL_BYTES);
}

/* The module reports that it has read the @len bytes that we have offered. */
void rig_await_reads(struct rig *rig, uint32_t len)
{
	rig->peer.sent += len;
	while (len) {
		uint32_t count = peer_await(&rig->peer, RDMA_RD_COMPL).word;

		check(count && count <= len);
		len -= count;
	}
}

static void complete(struct rig *rig, uint8_t mid, uint32_t len,
		     bool invalidate)
{
	check(peer_await_credits(&rig->peer, FOR_CONTROL));
	peer_post(&rig->peer, MESSAGE(mid, .word = len),
		  invalidate ? rig->advert.key : 0);
}

static void fetch(struct rig *rig, uint32_t at, uint32_t len, bool invalidate)
{
	struct peer *peer = &rig->peer;

	check(link_rdma(&peer->link, IBV_WR_RDMA_READ, rig->advert.key,
			rig->advert.address + at, len));
	stream_take(&peer->received, peer->link.memory->window, len);
	complete(rig, RDMA_RD_COMPL, len, invalidate);
}

/* Fetches the SrcAvail's first @len bytes, and sees the module take note. */
void rig_read_part(struct rig *rig, uint32_t len)
{
	fetch(rig, rig->advert.payload, len, false);
	peer_sync(&rig->peer);
}

/* Fetches the SrcAvail in two Reads, and lets the send return. */
void rig_finish_read(struct rig *rig, bool invalidate)
{
	uint32_t start = rig->advert.payload, middle = start + 5000;

	fetch(rig, start, middle - start, false);
	fetch(rig, middle, rig->advert.word - middle, invalidate);
	check_equal(end_finish(&rig->end), CALL_BYTES);
}

/* Fills the SinkAvail, and lets the receive return. */
void rig_finish_write(struct rig *rig, bool invalidate)
{
	struct peer *peer = &rig->peer;

	stream_fill(peer->link.memory->window, peer->sent, CALL_BYTES);
	check(link_rdma(&peer->link, IBV_WR_RDMA_WRITE, rig->advert.key,
			rig->advert.address, CALL_BYTES));
	peer->sent += CALL_BYTES;
	complete(rig, RDMA_WR_COMPL, CALL_BYTES, invalidate);
	check_equal(end_finish(&rig->end), CALL_BYTES);
}
