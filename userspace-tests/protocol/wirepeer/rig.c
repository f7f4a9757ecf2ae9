// SPDX-License-Identifier: GPL-2.0
/* A connection between our peer and a socket: how it begins and ends. */
#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "rig.h"

/* For a counter to follow what the peer has seen happen. */
#define COUNT_SECONDS	10

struct rig *rig_create(void)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	check_call(rig);
	rig->host = host_take();
	check_equal(getrandom(&rig->token, TOKEN_BYTES, 0), TOKEN_BYTES);
	rig->listener = -1;
	rig->end.fd = -1;
	rig->anchor.fd = -1;
	peer_init(&rig->peer, &rig->anchor);
	peer_init(&rig->spare, &rig->anchor);
	counters_read(&rig->counters);
	return rig;
}

void rig_destroy(struct rig *rig)
{
	struct link *link = &rig->peer.link;

	check(!rig->end.call.running);
	anchor_reset(&rig->anchor);
	close_socket(&rig->end.fd);
	close_socket(&rig->listener);
	link_destroy(link);
	link_destroy(&rig->spare.link);
	while (link_take_request(link, rig->host->service, 0))
		link_reject(link, NULL, 0);
	host_give_back(rig->host);
	free(rig);
}

/* A rig may have one connection after another, and keep its links. */
static void begin(struct rig *rig, int policy)
{
	close_socket(&rig->anchor.fd);
	close_socket(&rig->end.fd);
	close_socket(&rig->listener);
	rig->peer.sent = 0;
	rig->peer.received = 0;
	rig->end.sent = 0;
	rig->end.received = 0;
	rig->tcp_sent = 0;
	rig->tcp_received = 0;
	rig->repeated = 0;
	rig->number = 0;
	rig->lost = 0;
	rig->fenced = policy == SDP;
}

/* The peer is TCP's client. Under SDP, accept() needs a link first. */
void rig_connect(struct rig *rig, int policy)
{
	struct sockaddr_in from = { .sin_addr = rig->host->address };
	struct sockaddr_in to = { .sin_addr = module_address };
	int fd = bound_socket(AF_INET, &from);

	begin(rig, policy);
	rig->listener = end_listen(policy, &to);
	check_call(!connect(fd, (struct sockaddr *)&to, sizeof(to)));
	anchor_start(&rig->anchor, fd);
	if (policy != SDP)
		end_accept(&rig->end, rig->listener);
}

/* The peer is TCP's server. Under SDP, connect() needs a link first. */
void rig_accept(struct rig *rig, int policy)
{
	struct sockaddr_in at = { .sin_addr = rig->host->address };
	int listener = end_listen(NOT_SDP, &at);

	begin(rig, policy);
	end_connect(&rig->end, policy, module_address, &at);
	check(is_ready(listener, POLLIN, MAX_WAIT_SECONDS));
	anchor_start(&rig->anchor, accept(listener, NULL, NULL));
	close(listener);
	if (policy != SDP)
		check_equal(end_await_connect(&rig->end), 0);
}

/* Both ends are strict, and ready. The module is the client, and the owner. */
void rig_open(struct rig *rig)
{
	rig_accept(rig, SDP);
	rig_serve(rig);
	check_equal(end_await_connect(&rig->end), 0);
}

/* Both are lenient, and still on TCP. The peer is the client, and the owner. */
void rig_open_lenient(struct rig *rig)
{
	rig_connect(rig, BOTH);
	rig_get_link(rig);
	rig_attach(rig, IS_READY, 0);
}

/* As that, and then each stream has had 100 bytes on the link. */
void rig_open_switched(struct rig *rig)
{
	rig_open_lenient(rig);
	rig_switch_both_ways(rig, 100);
}

void rig_swap_links(struct rig *rig)
{
	struct peer other = rig->spare;

	other.sent = rig->peer.sent;
	other.received = rig->peer.received;
	rig->spare = rig->peer;
	rig->peer = other;
}

/* Each end has all of the other's stream, and then TCP's end of file. */
void rig_end_streams(struct rig *rig)
{
	check_call(!shutdown(rig->end.fd, SHUT_WR));
	anchor_expect_end(&rig->anchor, 0);
	check_call(!shutdown(rig->anchor.fd, SHUT_WR));
	check_equal(end_recv(&rig->end, 1), 0);
	check_equal(socket_error(rig->end.fd), 0);
	check_equal(rig->end.received, rig->peer.sent);
	check_equal(rig->peer.received, rig->end.sent);
	check_equal(end_info(&rig->end).tcp_rx_bytes, rig->tcp_sent);
	check_equal(end_info(&rig->end).tcp_tx_bytes, rig->tcp_received);
	close_socket(&rig->end.fd);
}

/* The connection has ended, so the module gives its link back. */
void rig_await_link_back(struct rig *rig)
{
	check_equal(peer_await(&rig->peer, DETACH).word, CLOSED);
	peer_send(&rig->peer, MESSAGE(DETACH, .word = CLOSED));
	peer_renew(&rig->peer);
	peer_expect_nothing(&rig->peer);
}

/* Both ends close in order, which leaves the attached link free. */
void rig_close(struct rig *rig)
{
	peer_sync(&rig->peer);
	rig_end_streams(rig);
	rig_await_link_back(rig);
}

/* The attached link is still good, in both directions. */
void rig_finish_by_link(struct rig *rig)
{
	rig_bcopy_both_ways(rig, 100);
	rig_close(rig);
}

/* The peer's free link is good for a lenient connection. */
void rig_finish_lenient(struct rig *rig)
{
	rig_attach(rig, IS_READY, 0);
	rig_switch_both_ways(rig, 100);
	rig_close(rig);
}

/* The peer accepts the Attach for which a strict connect() waits. */
void rig_finish_connect(struct rig *rig)
{
	rig_accept_attach(rig, IS_STRICT | IS_READY);
	check_equal(end_await_connect(&rig->end), 0);
	rig_finish_by_link(rig);
}

/* A connection without a link is none the worse for what has happened. */
void rig_finish_by_tcp(struct rig *rig)
{
	rig_tcp_both_ways(rig, 100);
	/* A lost link shows until the device has let go of it. */
	if (rig->lost)
		end_await_fallback(&rig->end, SDP_FALLBACK_LINK_LOST);
	check_equal(end_info(&rig->end).transport, SDP_TRANSPORT_TCP);
	rig_end_streams(rig);
}

void rig_expect_count(struct rig *rig, const char *counter, long long rise)
{
	time_t limit = time(NULL) + COUNT_SECONDS;
	long long got;

	while ((got = counter_rise(&rig->counters, counter)) < rise &&
	       time(NULL) < limit)
		usleep(POLL_US);
	require(got == rise, "%s rose by %lld, not %lld", counter, got, rise);
}

/*
 * The connection is reset, and its link destroyed. The program gets all that
 * was properly sent and nothing else, and then @error, once.
 */
void rig_expect_error(struct rig *rig, int error)
{
	struct end *end = &rig->end;
	ssize_t result = 0, last;

	if (rig->peer.link.id)
		link_await_end(&rig->peer.link);
	require(is_ready(end->fd, 0, MAX_WAIT_SECONDS), "no POLLHUP");
	if (end->call.running)
		result = end_finish(end);
	check(result < CALL_BYTES);

	do {
		last = end_recv(end, CALL_BYTES);
	} while (last > 0);
	check_equal(end->received, rig->peer.sent);
	check_equal(result < 0 ? -result : -last, error);
	check_equal(socket_error(end->fd), 0);
	if (rig->anchor.fd >= 0)
		anchor_expect_end(&rig->anchor, ECONNRESET);
}

void rig_expect_fault(struct rig *rig)
{
	rig->faults++;
	rig_expect_error(rig, ECONNRESET);
}
