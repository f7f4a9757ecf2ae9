// SPDX-License-Identifier: GPL-2.0
/* Back-pressure, buffer sizes, and how writes become messages. */
#include <linux/sockios.h>

#include "../harness/harness.h"

#define SMALL		16

static long messages_since(long before)
{
	return counter("messages_tx") - before;
}

static void send_small_writes(int fd, long count)
{
	const char *buf = new_pattern(0, count * SMALL);

	for (long i = 0; i < count; i++)
		CHECK_EQ(send(fd, buf + i * SMALL, SMALL, 0), SMALL);
}

TEST(back_pressure)
{
	long stalls = counter("credit_stalls");
	struct pair p = narrow_pair();
	long sent = (long)send_until_stuck(p.a);

	/* Twice the doubled size, as one last write may overshoot it. */
	CHECK_LE(ioctl_value(p.a, SIOCOUTQ), 4 * NARROW_BUFFER);
	wait_counted("credit_stalls", stalls);
	/* The other direction is not held up. */
	transfer(p.b, p.a, 0, 1000);
	recv_data(p.b, 0, sent);
	check_carried(p.a, sent, 1000);
	check_carried(p.b, 1000, sent);
}

TEST(large_send_buffer_takes_more)
{
	struct pair p = narrow_pair();

	set_option(p.a, SOL_SOCKET, SO_SNDBUFFORCE, 2 * TOO_MUCH);
	send_data(p.a, 0, TOO_MUCH);
	recv_data(p.b, 0, TOO_MUCH);
}

TEST(larger_send_buffer_wakes_sender)
{
	struct pair p = narrow_pair();
	size_t sent = send_until_stuck(p.a);
	struct job *job = START(sender, .fd = p.a, .pos = sent, .len = LARGE);

	wait_blocked(job);
	make_room(p.a);
	finish(job);
	recv_data(p.b, 0, sent + LARGE);
}

TEST(large_receive_buffer_takes_more)
{
	int server = new_server(AF_INET);
	struct pair p;

	set_option(server, SOL_SOCKET, SO_RCVBUFFORCE, 2 * TOO_MUCH);
	p = join(new_client(AF_INET), listen_on(server, HOST4), HOST4);
	send_data(p.a, 0, TOO_MUCH);
	wait_queued(p.b, TOO_MUCH);
	recv_data(p.b, 0, TOO_MUCH);
}

TEST(smallest_buffers_still_work)
{
	int client = new_client(AF_INET), server = new_server(AF_INET);
	struct pair p;

	set_option(client, SOL_SOCKET, SO_SNDBUF, 1);
	set_option(server, SOL_SOCKET, SO_RCVBUF, 1);
	p = join(client, listen_on(server, HOST4), HOST4);
	transfer(p.a, p.b, 0, 20000);
}

/* Each is a message, so there are more than the peer has buffers for. */
TEST(tiny_writes_do_not_block_early)
{
	struct pair p = new_pair();

	set_option(p.a, SOL_TCP, TCP_NODELAY, 1);
	send_small_writes(p.a, 300);
	wait_queued(p.b, 300 * SMALL);
	recv_data(p.b, 0, 300 * SMALL);
}

/* Each would tie up a whole buffer, if they did not share. */
TEST(small_messages_fill_the_receive_buffer)
{
	const long len = 2100, total = 32 * len;
	struct pair p = new_pair();
	char *buf = new_buffer(total);

	set_option(p.a, SOL_TCP, TCP_NODELAY, 1);
	for (long pos = 0; pos < total; pos += len) {
		send_data(p.a, pos, len);
		wait_queued(p.b, pos + len);
	}
	CHECK_EQ(recv(p.b, buf, total, MSG_PEEK | MSG_WAITALL), total);
	check_pattern(buf, 0, total);
	recv_data(p.b, 0, total);
}

TEST(unsent_bytes_respect_their_low_water_mark)
{
	struct pair p = narrow_pair();
	struct job *job;
	size_t sent;

	make_room(p.a);
	set_option(p.a, SOL_TCP, TCP_NOTSENT_LOWAT, 16 * KIB);
	sent = send_until_stuck(p.a);
	CHECK_LT(ioctl_value(p.a, SIOCOUTQNSD), LARGE);

	job = START(sender, .fd = p.a, .pos = sent, .len = LARGE);
	wait_blocked(job);
	set_option(p.a, SOL_TCP, TCP_NOTSENT_LOWAT, MIB);
	finish(job);
	set_option(p.a, SOL_TCP, TCP_NOTSENT_LOWAT, 1);
	check_quiet(p.a, POLLOUT);
	recv_data(p.b, 0, sent + LARGE);
	wait_for(p.a, POLLOUT);
}

TEST(small_writes_coalesce)
{
	const long writes = 2000;
	struct pair p = new_pair();
	long before = counter("messages_tx");

	send_small_writes(p.a, writes);
	recv_data(p.b, 0, writes * SMALL);
	if (over_rdma())
		CHECK_LT(messages_since(before), writes / 2);
}

TEST(cork_gathers_writes)
{
	const long writes = 100;
	struct pair p = new_pair();
	long before = counter("messages_tx");

	set_option(p.a, SOL_TCP, TCP_NODELAY, 1);
	set_option(p.a, SOL_TCP, TCP_CORK, 1);
	send_small_writes(p.a, writes);
	set_option(p.a, SOL_TCP, TCP_CORK, 0);
	recv_data(p.b, 0, writes * SMALL);
	if (over_rdma())
		CHECK_LT(messages_since(before), writes / 10);
}

TEST(cork_gives_way_in_time)
{
	struct pair p = new_pair();
	long start = now_ms();

	set_option(p.a, SOL_TCP, TCP_CORK, 1);
	send_data(p.a, 0, 100);
	recv_data(p.b, 0, 100);
	/* It holds the data for 200 ms. */
	CHECK_GE(now_ms() - start, 100);
}

TEST(close_flushes_cork)
{
	struct pair p = new_pair();

	set_option(p.a, SOL_TCP, TCP_CORK, 1);
	send_data(p.a, 0, 100);
	OK(close(p.a));
	CHECK_EQ(recv_until_eof(p.b, 0), 100);
}

/* Replies carry the credits, so few messages are needed besides. */
TEST(ping_pong)
{
	const long rounds = repeats(200);
	struct pair p = new_pair();
	long before = counter("messages_tx");

	for (long i = 0; i < rounds; i++)
		exchange(p.a, p.b);
	if (over_rdma()) {
		CHECK_GE(messages_since(before), 2 * rounds);
		CHECK_LE(messages_since(before), 3 * rounds);
	}
}

static bool stays_silent(int fd)
{
	long before = counter("messages_tx");

	check_quiet(fd, POLLIN);
	return !messages_since(before);
}

RDMA_TEST(idle_connection_falls_silent)
{
	struct pair p = new_pair();

	transfer(p.a, p.b, 0, LARGE);
	WAIT_UNTIL(stays_silent(p.a) && stays_silent(p.b));
}
