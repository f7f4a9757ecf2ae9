// SPDX-License-Identifier: GPL-2.0
/* Time-outs and signals, in calls that block. */
#include "../harness/harness.h"

#define TIMEOUT_MS	100
/* A time-out is counted in ticks, and may come one early. */
#define TICK_MS		10

#define TIMES_OUT(call) do {						\
	long start_ = now_ms();						\
									\
	FAILS(call, EAGAIN);						\
	CHECK_GE(now_ms() - start_, TIMEOUT_MS - TICK_MS);		\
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
