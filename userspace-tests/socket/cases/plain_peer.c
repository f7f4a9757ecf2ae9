// SPDX-License-Identifier: GPL-2.0
/* A peer that speaks plain TCP gets the program's bytes, and none of ours. */
#include "../harness/harness.h"

#define CROWD		24

static int plain_socket(void)
{
	return socket_with_policy(AF_INET, PLAIN_TCP);
}

/* The "both" end is busy, asks, and is idle again, several times over. */
static void check_only_stream(int both, int plain)
{
	long attaches = counter("attaches"), pos = 0;

	set_sysctl("idle_ms", 1);
	for (int i = 0; i < 4; i++, pos += 4 * LARGE) {
		transfer(both, plain, pos, 4 * LARGE);
		transfer(plain, both, pos, 4 * LARGE);
		check_quiet(plain, POLLIN | POLLPRI);
	}
	CHECK_EQ(tcp_counts(plain).received, pos);
	check_carried(both, pos, pos);
	CHECK_EQ(sdp_info(both).tcp_tx_bytes, pos);
	OK(close(both));
	recv_eof(plain);
	CHECK_EQ(counter("attaches"), attaches);
}

POLICY_TEST(server_of_both_client, ON_ANY)
{
	struct pair p = pair_with(SDP_POLICY_BOTH, PLAIN_TCP);

	check_only_stream(p.a, p.b);
}

POLICY_TEST(client_of_both_server, ON_ANY)
{
	struct pair p = pair_with(PLAIN_TCP, SDP_POLICY_BOTH);

	check_only_stream(p.b, p.a);
}

static void check_refuses_sdp_client(int server_policy)
{
	int listener = listener_with(server_policy, HOST4), child;
	int client = socket_with_policy(AF_INET, SDP_POLICY_SDP);
	struct job *job;

	/* Nor may a send that waits for the connect go by TCP. */
	start_connect(client, local_name(listener));
	set_nonblocking(client, false);
	job = START(call_send, .fd = client, .buf = new_pattern(0, 100),
		    .len = 100);
	FAILS(finish(job), ECONNREFUSED);
	child = OK(accept(listener, NULL, NULL));
	recv_reset(child);

	FAILS(try_connect(socket_with_policy(AF_INET, SDP_POLICY_SDP),
			  local_name(listener)), ECONNREFUSED);
}

POLICY_TEST(server_of_sdp_client, ON_RDMA)
{
	check_refuses_sdp_client(PLAIN_TCP);
	check_refuses_sdp_client(SDP_POLICY_TCP);
}

static void check_reset_by_sdp_server(int client_policy, bool speaks)
{
	int listener = listener_with(SDP_POLICY_SDP, HOST4);
	int client = socket_with_policy(AF_INET, client_policy);
	char byte = 0;

	start_connect(client, local_name(listener));
	wait_for(client, POLLOUT);
	/* The reset may come first, and is reported once. */
	if (speaks && send(client, &byte, 1, MSG_NOSIGNAL) < 0) {
		CHECK_EQ(errno, ECONNRESET);
	} else {
		wait_for(client, POLLERR);
		recv_reset(client);
	}
	CHECK_EQ(tcp_counts(client).received, 0);
	check_quiet(listener, POLLIN);
}

POLICY_TEST(client_of_sdp_server, ON_RDMA)
{
	check_reset_by_sdp_server(PLAIN_TCP, false);
	check_reset_by_sdp_server(PLAIN_TCP, true);
	check_reset_by_sdp_server(SDP_POLICY_TCP, true);
}

/* It looks like a "both" client that was quick, but is none. */
POLICY_TEST(client_that_closes_is_not_accepted, ON_RDMA)
{
	int listener = listener_with(SDP_POLICY_SDP, HOST4);
	int client = plain_socket();

	OK(try_connect(client, local_name(listener)));
	/* The reset may have come already. */
	send(client, "x", 1, MSG_NOSIGNAL);
	OK(close(client));
	CHECK_EQ(poll(&(struct pollfd){ listener, POLLIN, 0 }, 1,
		      5 * QUIET_MS), 0);
	WAIT_UNTIL(!counter("host_half_open"));
	CHECK_EQ(poll_now(listener), 0);
}

/* Many more than the backlog come, and stay, and nobody calls accept(). */
POLICY_TEST(clients_cannot_block_sdp_listener, ON_RDMA)
{
	int listener = listener_with(SDP_POLICY_SDP, HOST4);
	int crowd[CROWD];
	struct pair p;

	OK(listen(listener, CROWD / 4));
	for (int i = 0; i < CROWD; i++) {
		crowd[i] = start_connect(plain_socket(), local_name(listener));
		wait_for(crowd[i], POLLOUT);
	}
	p = join(socket_with_policy(AF_INET, SDP_POLICY_SDP), listener, HOST4);
	check_address(peer_name(p.b), local_name(p.a));
	exchange(p.a, p.b);
	CHECK_EQ(link_received(p.b), 100);
	for (int i = 0; i < CROWD; i++) {
		/* The listener may have dropped the handshake's last step. */
		send(crowd[i], "x", 1, MSG_NOSIGNAL);
		wait_for(crowd[i], POLLHUP);
		CHECK_EQ(tcp_counts(crowd[i]).received, 0);
	}
	CHECK_EQ(poll_now(listener), 0);
}
