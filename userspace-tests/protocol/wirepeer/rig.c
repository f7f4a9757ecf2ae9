// SPDX-License-Identifier: GPL-2.0
/* A connection between our peer and a socket, and common steps. */
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "rig.h"

struct rig *rig_create(struct in_addr host)
{
	static atomic_uint next_port = 4300;
	struct rig *rig = calloc(1, sizeof(*rig));

	check_call(rig);
	rig->address.sin_family = AF_INET;
	rig->address.sin_addr = host;
	rig->address.sin_port = htons(next_port++);
	rig->listener = -1;
	rig->end.fd = -1;
	peer_init(&rig->peer);
	return rig;
}

void rig_destroy(struct rig *rig)
{
	check(!rig->end.call.running);
	link_destroy(&rig->peer.link);
	if (rig->end.fd >= 0)
		close(rig->end.fd);
	if (rig->listener >= 0)
		close(rig->listener);
	free(rig);
}

/* The socket listens, and the peer is about to send the Hello in @wire. */
size_t rig_prepare_hello(struct rig *rig, uint8_t *wire)
{
	if (rig->listener < 0)
		rig->listener = sdp_listen(&rig->address);
	link_resolve(&rig->peer.link, &rig->address);
	return peer_hello(&rig->peer, HELLO, wire);
}

/* The socket connects, and the peer is about to answer with @wire. */
size_t rig_prepare_hello_ack(struct rig *rig, uint8_t *wire)
{
	struct peer *peer = &rig->peer;

	link_listen(&peer->link, &rig->address);
	end_connect(&rig->end, &rig->address);
	link_await_request(&peer->link);
	peer_start(peer, HELLO);
	check_equal(peer->theirs.port, ntohs(rdma_get_dst_port(peer->link.id)));
	return peer_hello(peer, HELLO_ACK, wire);
}

/* The peer is the active end. */
void rig_connect(struct rig *rig)
{
	uint8_t wire[HELLO_BYTES];
	size_t len = rig_prepare_hello(rig, wire);

	check(link_connect(&rig->peer.link, wire, len));
	peer_start(&rig->peer, HELLO_ACK);
	peer_send(&rig->peer, MESSAGE(DATA));
	link_zero_write_until(&rig->peer.link, rig->listener);
	end_accept(&rig->end, rig->listener);
}

/* The peer is the passive end, which speaks second. */
void rig_accept(struct rig *rig)
{
	uint8_t wire[HELLO_BYTES];
	size_t len = rig_prepare_hello_ack(rig, wire);

	link_accept(&rig->peer.link, wire, len);
	check(peer_pump(&rig->peer));
	check_equal(end_await_connect(&rig->end), 0);
}

/* Both ends close in order, and have all of the other's stream. */
void rig_close(struct rig *rig)
{
	check_call(!shutdown(rig->end.fd, SHUT_WR));
	peer_await(&rig->peer, DISCONN);
	peer_send(&rig->peer, MESSAGE(DISCONN));
	check_equal(end_recv(&rig->end, 1), 0);
	link_await_end(&rig->peer.link);
	check_equal(end_error(&rig->end), 0);
	check_equal(rig->end.received, rig->peer.sent);
	check_equal(rig->peer.received, rig->end.sent);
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
	rig_pipeline(rig);
	peer_send(&rig->peer, peer_window(&rig->peer, SRC_AVAIL, CALL_BYTES));
	end_start_recv(&rig->end, CALL_BYTES);
	rig->advert = peer_await(&rig->peer, SINK_AVAIL);
	check_equal(rig->advert.word, CALL_BYTES);
}

static void complete(struct rig *rig, uint8_t mid, uint32_t len,
		     bool invalidate)
{
	check(peer_await_credits(&rig->peer, FOR_CONTROL));
	peer_post(&rig->peer, MESSAGE(mid, .word = len),
		  invalidate ? rig->advert.key : 0);
}

/* Fetches the SrcAvail in two Reads, and lets the send return. */
void rig_finish_read(struct rig *rig, bool invalidate)
{
	const struct message *advert = &rig->advert;
	struct peer *peer = &rig->peer;
	uint32_t at = advert->payload, len = 5000;

	for (; len; at += len, len = advert->word - at) {
		check(link_rdma(&peer->link, IBV_WR_RDMA_READ, advert->key,
				advert->address + at, len));
		stream_take(&peer->received, peer->link.memory->window, len);
		complete(rig, RDMA_RD_COMPL, len,
			 invalidate && at + len == advert->word);
	}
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

/* Names the counter that the coming fault has to raise by one. */
void rig_watch(struct rig *rig, const char *counter)
{
	rig->counter = counter;
	rig->count = read_counter(counter);
}

void rig_expect_count(struct rig *rig)
{
	long long rise = read_counter(rig->counter) - rig->count;

	require(rise == 1, "%s rose by %lld", rig->counter, rise);
}

/*
 * The module ends the connection. The program gets all that was properly sent
 * and nothing else, and then @error, once.
 */
void rig_expect_error(struct rig *rig, int error)
{
	struct end *end = &rig->end;
	ssize_t result = 0, last;

	link_await_end(&rig->peer.link);
	require(is_ready(end->fd, 0, MAX_WAIT_SECONDS), "no POLLHUP");
	if (end->call.running)
		result = end_finish(end);
	check(result < CALL_BYTES);

	do {
		last = end_recv(end, CALL_BYTES);
	} while (last > 0);
	check_equal(end->received, rig->peer.sent);

	/* As on TCP, an end of file that has arrived hides the error. */
	if (rig->peer.closed)
		last = -end_error(end);
	check_equal(result < 0 ? -result : -last, error);
	if (rig->counter)
		rig_expect_count(rig);
}
