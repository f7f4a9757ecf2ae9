// SPDX-License-Identifier: GPL-2.0
/* Time-outs and signals, in calls that block. */
#include <linux/sockios.h>
#include <time.h>

#include "../harness/harness.h"

#define TIMEOUT_MS	100
/* A time-out is counted in ticks, and may come one early. */
#define TICK_MS		10

/* Time-outs count ticks, which fall behind while the host is busy. */
static long tick_ms(void)
{
	struct timespec now;

	OK(clock_gettime(CLOCK_MONOTONIC_COARSE, &now));
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define TIMES_OUT(call) do {						\
	long start_ = tick_ms();					\
									\
	FAILS(call, EAGAIN);						\
	CHECK_GE(tick_ms() - start_, TIMEOUT_MS - TICK_MS);		\
} while (0)

/* The job must sleep through a signal whose handler has SA_RESTART. */
static void check_restarts(struct job *job)
{
	catch_signal(SIGUSR2, SA_RESTART);
	wait_blocked(job);
	CHECK_EQ(pthread_kill(job->thread, SIGUSR2), 0);
	WAIT_UNTIL(signals_caught(SIGUSR2));
	wait_blocked(job);
}

/* The peer must get what a send that was cut short says it sent: no more. */
static void check_partial_send(struct pair p, long sent)
{
	CHECK_GT(sent, 0);
	CHECK_LT(sent, TOO_MUCH);
	OK(shutdown(p.a, SHUT_WR));
	CHECK_EQ(recv_until_eof(p.b, 0), sent);
}

TEST(recv_timeout)
{
	struct pair p = new_pair();
	char byte;

	set_timeout(p.b, SO_RCVTIMEO, TIMEOUT_MS);
	TIMES_OUT(recv(p.b, &byte, 1, 0));
	exchange(p.a, p.b);
}

TEST(recv_timeout_returns_part)
{
	struct pair p = new_pair();
	char buf[200];

	send_data(p.a, 0, 100);
	wait_queued(p.b, 100);
	set_timeout(p.b, SO_RCVTIMEO, TIMEOUT_MS);
	CHECK_EQ(recv(p.b, buf, sizeof(buf), MSG_WAITALL), 100);
	verify(buf, 0, 100);
}

TEST(send_timeout)
{
	char *buf = new_pattern(0, TOO_MUCH);
	struct pair p = narrow_pair();
	long pos = 0, sent = 0;

	set_timeout(p.a, SO_SNDTIMEO, TIMEOUT_MS);
	do {
		pos += sent;
		sent = send(p.a, buf + pos, TOO_MUCH - pos, 0);
	} while (sent > 0);
	FAILS(sent, EAGAIN);
	check_partial_send(p, pos);
}

TEST(accept_timeout)
{
	int listener = new_listener();

	set_timeout(listener, SO_RCVTIMEO, TIMEOUT_MS);
	TIMES_OUT(accept(listener, NULL, NULL));
}

TEST(recv_interrupted)
{
	struct pair p = new_pair();
	char byte;

	FAILS(interrupt(START(call_recv, .fd = p.b, .buf = &byte, .len = 1)),
	      EINTR);
	exchange(p.a, p.b);
}

TEST(recv_restarted)
{
	struct pair p = new_pair();
	struct job *job = START(receiver, .fd = p.b, .len = 100);

	check_restarts(job);
	send_data(p.a, 0, 100);
	finish(job);
}

TEST(recv_with_timeout_is_not_restarted)
{
	struct pair p = new_pair();
	struct job *job;
	char byte;

	set_timeout(p.b, SO_RCVTIMEO, MAX_WAIT_MS);
	catch_signal(SIGUSR2, SA_RESTART);
	job = START(call_recv, .fd = p.b, .buf = &byte, .len = 1);
	wait_blocked(job);
	CHECK_EQ(pthread_kill(job->thread, SIGUSR2), 0);
	FAILS(finish(job), EINTR);
}

TEST(send_interrupted)
{
	struct pair p = narrow_pair();
	struct job *job = START(call_send, .fd = p.a, .len = TOO_MUCH,
				.buf = new_pattern(0, TOO_MUCH));

	wait_for(p.b, POLLIN);
	check_partial_send(p, interrupt(job));
}

TEST(accept_interrupted)
{
	FAILS(interrupt(START(call_accept, .fd = new_listener())), EINTR);
}

TEST(accept_restarted)
{
	int listener = new_listener(), client;
	struct job *job = START(call_accept, .fd = listener);

	check_restarts(job);
	client = connect_to(listener);
	exchange(client, (int)OK(finish(job)));
}

SWITCH_TEST(reader_is_blocked)
{
	struct job *job;

	transfer(p.a, p.b, 0, BEFORE);
	job = START(receiver, .fd = p.b, .pos = BEFORE, .len = AFTER);
	wait_blocked(job);
	switch_path(p);
	send_data(p.a, BEFORE, AFTER);
	finish(job);
	check_paths(p.b, BEFORE, AFTER);
}

/* Its buffer is large enough to be read into, or to be offered for Write. */
static void check_large_reader(struct pair p, enum sdp_zcopy_mode mode)
{
	struct job *job = START(receiver, .fd = p.b, .len = 2 * LARGE);

	set_zcopy_mode(p.b, mode);
	send_data(p.a, 0, LARGE);
	switch_path(p);
	send_data(p.a, LARGE, LARGE);
	finish(job);
	check_paths(p.b, LARGE, LARGE);
}

SWITCH_TEST(large_reader_by_read)
{
	check_large_reader(p, SDP_ZCOPY_READ);
}

SWITCH_TEST(large_reader_by_write)
{
	check_large_reader(p, SDP_ZCOPY_WRITE);
}

/* One call must return the bytes of both paths. */
static void check_one_call(struct pair p, long room, int flags)
{
	struct job *job = START(call_recv, .fd = p.b, .buf = new_buffer(room),
				.len = room, .flags = flags);

	wait_blocked(job);
	send_across_switch(p);
	CHECK_EQ(finish(job), BEFORE + AFTER);
	verify(job->buf, 0, BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(waitall)
{
	check_one_call(p, BEFORE + AFTER, MSG_WAITALL);
}

SWITCH_TEST(rcvlowat_holds_back_recv)
{
	set_option(p.b, SOL_SOCKET, SO_RCVLOWAT, AFTER);
	check_one_call(p, BULK, 0);
	CHECK_EQ(get_option(p.b, SOL_SOCKET, SO_RCVLOWAT), AFTER);
}

/* Neither path alone brings enough. */
SWITCH_TEST(rcvlowat_holds_back_poll)
{
	set_option(p.b, SOL_SOCKET, SO_RCVLOWAT, BEFORE + AFTER + 1);
	send_across_switch(p);
	wait_queued(p.b, BEFORE + AFTER);
	CHECK_EQ(poll_now(p.b) & POLLIN, 0);
	CHECK_EQ(get_option(p.b, SOL_SOCKET, SO_RCVLOWAT), BEFORE + AFTER + 1);
	send_data(p.a, BEFORE + AFTER, 1);
	wait_for(p.b, POLLIN);
	CHECK_EQ(recv_until_empty(p.b, 0), BEFORE + AFTER + 1);
	check_paths(p.b, BEFORE, AFTER + 1);
}

/* It is a small read that takes the queue below the mark. */
DEFINE_TEST(rcvlowat_after_small_read, SUITE_SWITCH, ON_RDMA)
{
	struct pair p;

	freeze_paths();
	p = narrow_pair();
	attach_link(p);
	set_option(p.b, SOL_SOCKET, SO_RCVLOWAT, 100);
	send_data(p.a, 0, 150);
	wait_for(p.b, POLLIN);
	WAIT_UNTIL(!ioctl_value(p.a, SIOCOUTQ));
	detach_link(p);
	/* This takes the record out of the way, which would wake the reader. */
	send_data(p.a, 150, 1);
	wait_queued(p.b, 151);
	recv_data(p.b, 0, 80);
	send_data(p.a, 151, 60);
	wait_for(p.b, POLLIN);
	recv_data(p.b, 80, 131);
	if (uses_module())
		CHECK_EQ(link_received(p.b), 150);
}

static long timed_recv(const struct job *job)
{
	long start = tick_ms(), got = call_recv(job);

	CHECK_GE(tick_ms() - start, TIMEOUT_MS - TICK_MS);
	return got;
}

/* The switch must neither end the wait early, nor lose the time-out. */
SWITCH_TEST(recv_timeout)
{
	char *buf = new_buffer(BULK);
	struct job *job;

	send_data(p.a, 0, BEFORE);
	wait_queued(p.b, BEFORE);
	set_timeout(p.b, SO_RCVTIMEO, TIMEOUT_MS);
	job = START(timed_recv, .fd = p.b, .buf = buf, .len = BULK,
		    .flags = MSG_WAITALL);
	WAIT_UNTIL(!ioctl_value(p.b, FIONREAD));
	switch_path(p);
	CHECK_EQ(finish(job), BEFORE);
	verify(buf, 0, BEFORE);
	set_timeout(p.b, SO_RCVTIMEO, MAX_WAIT_MS);
	transfer(p.a, p.b, BEFORE, AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(recv_interrupted)
{
	struct job *job;
	char byte;

	transfer(p.a, p.b, 0, BEFORE);
	job = START(call_recv, .fd = p.b, .buf = &byte, .len = 1);
	wait_blocked(job);
	switch_path(p);
	FAILS(interrupt(job), EINTR);
	transfer(p.a, p.b, BEFORE, AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

/* It makes the switch, and then blocks behind the old path's bytes. */
SWITCH_TEST(large_send_blocks)
{
	struct job *job;

	send_data(p.a, 0, BEFORE);
	switch_path(p);
	job = START(sender, .fd = p.a, .pos = BEFORE, .len = TOO_MUCH);
	WAIT_UNTIL(ioctl_value(p.b, FIONREAD) > BEFORE);
	wait_blocked(job);
	recv_data(p.b, 0, BEFORE + TOO_MUCH);
	finish(job);
	check_paths(p.b, BEFORE, TOO_MUCH);
}

BOTH_TEST(blocked_send_moves_to_link)
{
	struct job *job;
	struct pair p;

	freeze_paths();
	p = narrow_pair();
	job = START(sender, .fd = p.a, .len = TOO_MUCH);
	wait_for(p.b, POLLIN);
	wait_blocked(job);
	attach_link(p);
	recv_data(p.b, 0, TOO_MUCH);
	finish(job);
	check_carried(p.b, 1, TOO_MUCH);
	CHECK_GT(sdp_info(p.b).tcp_rx_bytes, 0);
	CHECK_GT(link_received(p.b), TOO_MUCH / 2);
}

/* Nothing moves for many times idle_ms, though the stream is not done. */
BOTH_TEST(blocked_send_outlasts_idle_time)
{
	struct job *job;
	struct pair p;

	freeze_paths();
	p = narrow_pair();
	attach_link(p);
	job = START(sender, .fd = p.a, .len = TOO_MUCH);
	WAIT_UNTIL(link_received(p.b));
	wait_blocked(job);
	set_sysctl("idle_ms", 1);
	OK(poll(NULL, 0, 3 * QUIET_MS));
	recv_data(p.b, 0, TOO_MUCH);
	finish(job);
	detach_link(p);
	transfer(p.a, p.b, TOO_MUCH, 100);
	check_carried(p.b, 1, TOO_MUCH + 100);
}
