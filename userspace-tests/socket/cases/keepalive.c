// SPDX-License-Identifier: GPL-2.0
/* Keepalive and TCP_USER_TIMEOUT against a peer whose machine lives. */
#include "../harness/harness.h"

static void probe_each_second(int fd)
{
	set_option(fd, SOL_TCP, TCP_KEEPIDLE, 1);
	set_option(fd, SOL_TCP, TCP_KEEPINTVL, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

/* The probes are TCP's, so each shows as a segment that answers it. */
static void wait_probes(int fd, long count)
{
	long before, start;

	/* A delayed acknowledgment would look the same. */
	OK(poll(NULL, 0, 3 * QUIET_MS));
	before = tcp_counts(fd).segments_in;
	start = now_ms();
	WAIT_UNTIL(tcp_counts(fd).segments_in >= before + count);
	CHECK_GE(now_ms() - start, (count - 1) * 900);
}

TEST(probes_are_answered_until_turned_off)
{
	struct pair p = new_pair();
	long before;

	probe_each_second(p.a);
	wait_probes(p.a, 2);
	set_option(p.a, SOL_SOCKET, SO_KEEPALIVE, 0);
	check_quiet(p.a, POLLIN);
	before = tcp_counts(p.a).segments_in;
	OK(poll(NULL, 0, 1500));
	CHECK_EQ(tcp_counts(p.a).segments_in, before);
	CHECK_EQ(socket_error(p.a), 0);
	exchange(p.a, p.b);
}

TEST(inherited_from_listener)
{
	int listener = new_listener();
	struct pair p;

	probe_each_second(listener);
	p = join(new_client(AF_INET), listener, HOST4);
	wait_probes(p.b, 1);
	exchange(p.a, p.b);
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

/* No reply acknowledges the bytes, so on a link the sender has to ask. */
TEST(user_timeout_spares_peer_that_only_listens)
{
	struct pair p = new_pair();

	set_option(p.a, SOL_TCP, TCP_USER_TIMEOUT, 2000);
	send_data(p.a, 0, 10);
	CHECK_EQ(poll(&(struct pollfd){ .fd = p.a }, 1, 2500), 0);
	recv_data(p.b, 0, 10);
	exchange(p.a, p.b);
}
