// SPDX-License-Identifier: GPL-2.0
/* Keepalive and TCP_USER_TIMEOUT against a peer whose machine lives. */
#include "../harness/harness.h"

static void probe_each_second(int fd)
{
	set_option(fd, SOL_TCP, TCP_KEEPIDLE, 1);
	set_option(fd, SOL_TCP, TCP_KEEPINTVL, MAX_WAIT_MS / 1000);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

/* Each is a message and its answer. */
static void wait_probes(long count)
{
	long before = messages_besides_credits();

	WAIT_UNTIL(messages_besides_credits() >= before + 2 * count);
}

SDP_TEST(probes_are_answered_until_turned_off)
{
	struct pair p = new_pair();
	long before;

	probe_each_second(p.a);
	wait_probes(2);
	exchange(p.a, p.b);

	set_option(p.a, SOL_SOCKET, SO_KEEPALIVE, 0);
	exchange(p.a, p.b);
	before = messages_besides_credits();
	OK(poll(NULL, 0, 1500));
	CHECK_EQ(messages_besides_credits(), before);
	CHECK_EQ(socket_error(p.a), 0);
}

SDP_TEST(inherited_from_listener)
{
	int listener = new_listener();
	struct pair p;

	probe_each_second(listener);
	p = join(new_client(AF_INET), listener, HOST4);
	wait_probes(1);
	exchange(p.a, p.b);
}

/* The probes have to get by on the two reserved credits. */
SDP_TEST(probes_pass_a_stalled_stream)
{
	struct pair p = narrow_pair();
	size_t sent = send_until_stuck(p.a);

	probe_each_second(p.b);
	wait_probes(2);
	recv_data(p.b, 0, sent);
	CHECK_EQ(socket_error(p.a), 0);
}

TEST(user_timeout_ends_wait_for_reader)
{
	struct pair p = narrow_pair();

	set_option(p.a, SOL_TCP, TCP_USER_TIMEOUT, 1500);
	CHECK_LT(OK(send(p.a, new_pattern(0, TOO_MUCH), TOO_MUCH, 0)),
		 TOO_MUCH);
	FAILS(send(p.a, "x", 1, MSG_NOSIGNAL), ETIMEDOUT);
	recv_data(p.b, 0, 100);
}

/* SDP has no bare acknowledgment, so the sender must ask for one. */
SDP_TEST(user_timeout_spares_peer_that_only_listens)
{
	struct pair p = new_pair();

	set_option(p.a, SOL_TCP, TCP_USER_TIMEOUT, 4000);
	send_data(p.a, 0, 10);
	wait_probes(1);
	recv_data(p.b, 0, 10);
	exchange(p.a, p.b);
}
