// SPDX-License-Identifier: GPL-2.0
/* SDP on a link. Whatever the module sends is held to the rules. */
#include <sys/param.h>

#include "peer.h"
#include "stream.h"

/* A case may change what @peer->ours says before there is a link. */
void peer_init(struct peer *peer, const struct anchor *anchor)
{
	*peer = (struct peer){
		.ours.bufs = LINK_RECVS,
		.ours.size = LINK_RECV_BYTES,
		.ours.max_adverts = 8,
		.anchor = anchor,
	};
}

void peer_post_buffers(struct peer *peer)
{
	for (; peer->posted < peer->ours.bufs; peer->posted++)
		link_post_recv(&peer->link);
	peer->rx_limit = peer->posted;
}

/* Takes in the module's Dial or DialAck. */
void peer_start(struct peer *peer, uint8_t their_mid)
{
	peer->theirs = decode_dial(their_mid, peer->link.private_data,
				   peer->link.private_len);
	peer->tx_limit = peer->theirs.bufs;
}

/* The link is free again. */
void peer_renew(struct peer *peer)
{
	peer->non_discards = 0;
	peer->pipelined = false;
	peer->ready = false;
}

/* The stream is left where it is, for TCP or another link to go on with. */
void peer_drop_link(struct peer *peer)
{
	link_destroy(&peer->link);
	*peer = (struct peer){
		.ours = peer->ours,
		.anchor = peer->anchor,
		.sent = peer->sent,
		.received = peer->received,
		.may_write = peer->may_write,
	};
}

static uint32_t credits_left(const struct peer *peer)
{
	return peer->tx_limit - peer->tx_seq;
}

/* Gives @message its place in the sequence, credit or no credit. */
void peer_stamp(struct peer *peer, struct message *message)
{
	if (!peer->withholding)
		peer->rx_acked = peer->rx_seq;
	message->mseq = ++peer->tx_seq;
	message->mseq_ack = peer->rx_acked;
	message->bufs = peer->posted + peer->rx_seq - peer->rx_acked;
	peer->rx_limit = peer->rx_seq + peer->posted;
}

/* Fills the link's next buffer. Any payload is the stream's next bytes. */
size_t peer_compose(struct peer *peer, const struct message *message)
{
	uint8_t *wire = link_send_buffer(&peer->link);
	size_t len = encode(message, wire);

	check(len <= LINK_SEND_BYTES);
	stream_fill(wire + len - message->payload, peer->sent,
		    message->payload);
	return len;
}

/* Sends at once, with a credit that the caller has made sure of. */
void peer_post(struct peer *peer, struct message message, uint32_t invalidate)
{
	peer_stamp(peer, &message);
	link_send(&peer->link, peer_compose(peer, &message), invalidate);
	peer->sent += message.payload;
}

static void account(struct peer *peer, const struct message *message)
{
	bool bulk = message->payload || message->mid == SRC_AVAIL;

	check_equal(message->mseq, peer->rx_seq + 1);
	check(message->mseq_ack >= peer->tx_acked);
	check(message->mseq_ack <= peer->tx_seq);
	check(message->mseq_ack + message->bufs >= peer->tx_limit);
	check(peer->rx_limit - peer->rx_seq >= (bulk ? FOR_PAYLOAD : 1));
	require(!bulk || peer->ready, "stream bytes came before Ready");
	require(message->mid != SINK_AVAIL || peer->may_write,
		"a SinkAvail came without SDP_ZCOPY_WRITE");
	require(!message->payload || peer->rx_acked >= peer->written_seq,
		"payload came behind an unacknowledged Write");
	if (message->mid == RDMA_WR_COMPL)
		peer->written_seq = message->mseq;
	peer->rx_seq++;
	peer->tx_acked = message->mseq_ack;
	peer->tx_limit = message->mseq_ack + message->bufs;
	peer->non_discards += !!message->payload;
}

static void dispatch(struct peer *peer, const struct message *message)
{
	uint32_t size = peer->ours.size;

	if (message->mid == MODE_CHANGE) {
		check(!peer->pipelined && peer->ours.max_adverts > 1);
		peer->pipelined = true;
	} else if (message->mid == CH_RCV_BUF) {
		peer_post(peer, MESSAGE(CH_RCV_BUF_ACK, .word = size), 0);
		anchor_nudge(peer->anchor);
	} else if (message->mid != DATA) {
		if (message->mid == SRC_AVAIL)
			check_equal(!message->payload, peer->pipelined);
		check(peer->inbox_tail - peer->inbox_head < PEER_INBOX);
		peer->inbox[peer->inbox_tail++ % PEER_INBOX] = *message;
	}
}

/* Takes in one message. Returns false if the link has ended instead. */
bool peer_pump(struct peer *peer)
{
	struct message message;
	const uint8_t *wire;
	size_t len;

	if (peer->rx_limit - peer->rx_seq < FOR_PAYLOAD && credits_left(peer))
		peer_post(peer, MESSAGE(DATA), 0);

	wire = link_receive(&peer->link, &len);
	if (!wire)
		return false;
	check(len <= peer->ours.size);
	message = decode(wire, len);
	account(peer, &message);
	stream_take(&peer->received, wire + len - message.payload,
		    message.payload);
	link_post_recv(&peer->link);
	dispatch(peer, &message);
	if ((message.flags & ACK_REQ) && peer->rx_acked != peer->rx_seq &&
	    !peer->withholding && credits_left(peer))
		peer_post(peer, MESSAGE(DATA), 0);
	return true;
}

bool peer_await_credits(struct peer *peer, uint32_t credits)
{
	while (credits_left(peer) < credits)
		if (!peer_pump(peer))
			return false;
	return true;
}

/* A slow run draws cancels, which finishing the transfer also answers. */
struct message peer_await(struct peer *peer, uint8_t mid)
{
	struct message message;

	do {
		while (peer->inbox_head == peer->inbox_tail)
			require(peer_pump(peer), "ended before MID %#x", mid);
		message = peer->inbox[peer->inbox_head++ % PEER_INBOX];
	} while (message.mid != mid && (message.mid == SRC_AVAIL_CANCEL ||
					message.mid == SINK_AVAIL_CANCEL));
	check_equal(message.mid, mid);
	return message;
}

void peer_await_bytes(struct peer *peer, size_t position)
{
	while (peer->received < position)
		require(peer_pump(peer), "ended at byte %zu", peer->received);
	check_equal(peer->received, position);
}

void peer_send(struct peer *peer, struct message message)
{
	bool bulk = message.payload || message.mid == SRC_AVAIL;

	require(peer_await_credits(peer, bulk ? FOR_PAYLOAD : FOR_CONTROL),
		"ended before MID %#x could be sent", message.mid);
	peer_post(peer, message, 0);
}

/* Each end acknowledges all that it has. The module has then acted on ours. */
void peer_sync(struct peer *peer)
{
	uint32_t mseq;

	peer_send(peer, MESSAGE(DATA, ACK_REQ));
	mseq = peer->tx_seq;
	while (peer->tx_acked < mseq)
		require(peer_pump(peer), "ended before an MSeqAck");
}

/* The module answers what we have sent by credit updates alone. */
void peer_expect_nothing(struct peer *peer)
{
	size_t received = peer->received;

	/* One MSeqAck might come ahead of the answer, but not two. */
	peer_sync(peer);
	peer_sync(peer);
	require(peer->inbox_head == peer->inbox_tail, "MID %#x came",
		peer->inbox[peer->inbox_head % PEER_INBOX].mid);
	check_equal(peer->received, received);
}

void peer_send_data(struct peer *peer, size_t len)
{
	size_t most = peer->theirs.size - BSDH_BYTES, end = peer->sent + len;

	while (peer->sent < end) {
		len = MIN(most, end - peer->sent);
		peer_send(peer, MESSAGE(DATA, .payload = len));
	}
}

/* Returns an advertisement of the window; a source's holds its next bytes. */
struct message peer_window(struct peer *peer, uint8_t mid, uint32_t len)
{
	uint8_t *window = peer->link.memory->window;

	if (mid == SRC_AVAIL)
		stream_fill(window, peer->sent, len);
	return MESSAGE(mid, .word = len, .key = peer->link.mr->rkey,
		       .address = (uintptr_t)window,
		       .non_discards = peer->non_discards);
}
