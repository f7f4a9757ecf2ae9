// SPDX-License-Identifier: GPL-2.0
/* Ends of a connection: half close, orderly close and reset. */
#include <linux/sockios.h>

#include "../harness/harness.h"

static int send_byte(int fd, int flags)
{
	return (int)send(fd, "x", 1, flags);
}

static long call_close(const struct job *job)
{
	return close(job->fd);
}

TEST(half_close)
{
	struct pair p = new_pair();

	send_data(p.a, 0, 1000);
	OK(shutdown(p.a, SHUT_WR));
	FAILS(send_byte(p.a, MSG_NOSIGNAL), EPIPE);
	CHECK_EQ(recv_until_eof(p.b, 0), 1000);
	recv_eof(p.b);

	transfer(p.b, p.a, 0, LARGE);
	OK(close(p.b));
	recv_eof(p.a);
	CHECK_EQ(socket_error(p.a), 0);
}

TEST(shut_read_keeps_queued_data)
{
	struct pair p = new_pair();

	send_data(p.a, 0, 100);
	wait_queued(p.b, 100);
	OK(shutdown(p.b, SHUT_RD));
	CHECK_EQ(recv_until_eof(p.b, 0), 100);
	transfer(p.b, p.a, 0, 100);
}

TEST(both_shut_down_at_once)
{
	struct pair p = new_pair();

	send_data(p.a, 0, 100);
	send_data(p.b, 100, 200);
	OK(shutdown(p.a, SHUT_WR));
	OK(shutdown(p.b, SHUT_WR));
	/* The data must outlast the connection. */
	wait_for(p.a, POLLHUP);
	wait_for(p.b, POLLHUP);
	CHECK_EQ(recv_until_eof(p.b, 0), 100);
	CHECK_EQ(recv_until_eof(p.a, 100), 200);
	CHECK_EQ(socket_error(p.a), 0);
	CHECK_EQ(socket_error(p.b), 0);
}

TEST(shutdown_wakes_own_reader)
{
	struct pair p = new_pair();
	struct job *job = START(eof_receiver, .fd = p.a);

	wait_blocked(job);
	OK(shutdown(p.a, SHUT_RDWR));
	CHECK_EQ(finish(job), 0);
	recv_eof(p.b);
}

/* Leaves a send blocked after the first of its bytes have arrived. */
static void start_stuck_send(struct job *job, struct pair p)
{
	*job = (struct job){
		.run = call_send,
		.fd = p.a,
		.buf = new_pattern(0, TOO_MUCH),
		.len = TOO_MUCH,
	};
	start_job(job);
	/* A ZCopy offer is readable too, but the call may take it back. */
	WAIT_UNTIL(ioctl_value(p.a, SIOCOUTQ) > 0);
	wait_for(p.b, POLLIN);
	wait_blocked(job);
}

TEST(shutdown_wakes_own_sender)
{
	struct pair p = narrow_pair();
	struct job job;
	long sent;

	start_stuck_send(&job, p);
	OK(shutdown(p.a, SHUT_WR));
	sent = OK(finish(&job));
	CHECK_EQ(recv_until_eof(p.b, 0), sent);
}

TEST(sigpipe)
{
	struct pair p = new_pair();

	catch_signal(SIGPIPE, 0);
	OK(shutdown(p.a, SHUT_WR));
	FAILS(send_byte(p.a, MSG_NOSIGNAL), EPIPE);
	CHECK_EQ(signals_caught(SIGPIPE), 0);
	FAILS(send_byte(p.a, 0), EPIPE);
	CHECK_EQ(signals_caught(SIGPIPE), 1);
}

TEST(wakes_peer)
{
	struct pair p = new_pair();
	struct job *job = START(eof_receiver, .fd = p.b);

	wait_blocked(job);
	OK(close(p.a));
	CHECK_EQ(finish(job), 0);
	CHECK_EQ(poll_now(p.b), POLLIN | POLLOUT | POLLRDHUP);
}

TEST(delivers_queued_data)
{
	struct pair p = narrow_pair();
	size_t sent = send_until_stuck(p.a);

	CHECK_GT(ioctl_value(p.a, SIOCOUTQ), 0);
	OK(close(p.a));
	CHECK_EQ(recv_until_eof(p.b, 0), sent);
}

TEST(first_send_after_peer_closed_succeeds)
{
	struct pair p = new_pair();

	OK(close(p.a));
	recv_eof(p.b);
	/* However long after the close it comes. */
	check_quiet(p.b, POLLERR);
	CHECK_EQ(send_byte(p.b, MSG_NOSIGNAL), 1);
	wait_for(p.b, POLLERR);
	FAILS(send_byte(p.b, MSG_NOSIGNAL), EPIPE);
	recv_eof(p.b);
}

TEST(unread_data_resets)
{
	struct pair p = new_pair();

	send_data(p.b, 0, 100);
	wait_queued(p.a, 100);
	OK(close(p.a));
	recv_reset(p.b);
}

/* A server that refuses a request answers without reading it. */
TEST(last_reply_goes_ahead_of_reset)
{
	const long lengths[] = { 100, THRESHOLD - 1, 40000 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct pair p = long_grace_pair();
		long len = lengths[i];

		send_data(p.b, 0, 100);
		wait_queued(p.a, 100);
		/* TCP, too, drops what it has not been able to send. */
		transfer(p.a, p.b, 0, 4 * LARGE);
		set_option(p.a, SOL_TCP, TCP_NODELAY, 1);
		CHECK_EQ(send(p.a, new_pattern(0, len), len, MSG_DONTWAIT),
			 len);
		if (!over_rdma())
			WAIT_UNTIL(!ioctl_value(p.a, SIOCOUTQNSD));
		OK(close(p.a));
		wait_for(p.b, POLLERR);
		recv_data(p.b, 0, len);
		recv_reset(p.b);
	}
}

/* Over RDMA the offer and its withdrawal use up the credits of a new link. */
RDMA_TEST(trailer_goes_ahead_of_reset)
{
	struct pair p = long_grace_pair();

	make_room(p.a);
	set_option(p.b, SOL_SOCKET, SO_RCVBUF, LARGE);
	transfer(p.a, p.b, 0, THRESHOLD);
	send_data(p.b, 0, 100);
	wait_queued(p.a, 100);
	CHECK_EQ(send(p.a, new_pattern(0, THRESHOLD), THRESHOLD, MSG_DONTWAIT),
		 THRESHOLD);
	send_data(p.a, THRESHOLD, 100);
	OK(close(p.a));
	wait_for(p.b, POLLERR);
	recv_data(p.b, 0, THRESHOLD + 100);
	recv_reset(p.b);
}

/* The peer could still repeat bytes, so TCP itself is not shut for reading. */
BOTH_TEST(bytes_by_tcp_after_full_shutdown_reset)
{
	struct pair p;

	freeze_paths();
	p = new_pair();
	attach_link(p);
	transfer(p.a, p.b, 0, 100);
	WAIT_UNTIL(!ioctl_value(p.a, SIOCOUTQ));
	OK(shutdown(p.b, SHUT_RDWR));
	set_option(p.a, SOL_SOCKET, SO_MAX_PACING_RATE, MIB);
	send_data(p.a, 100, 100);
	wait_for(p.b, POLLERR);
	CHECK_EQ(ioctl_value(p.b, FIONREAD), 0);
	wait_for(p.a, POLLERR);
}

/* The FIN of a link's bytes waits for their acknowledgment. */
TEST(end_of_stream_goes_ahead_of_reset)
{
	for (long i = repeats(10); i; i--) {
		struct pair p = new_pair();

		exchange(p.a, p.b);
		send_data(p.a, 0, 100);
		OK(close(p.a));
		/* A Resume record ahead of the byte can draw the reset. */
		if (send(p.b, "x", 1, MSG_NOSIGNAL) < 0)
			CHECK_EQ(errno, EPIPE);
		WAIT_UNTIL(poll_now(p.b) & (POLLERR | POLLHUP));
		CHECK_EQ(recv_until_eof(p.b, 0), 100);
		OK(close(p.b));
	}
}

TEST(peek_beyond_the_queue_meets_the_reset)
{
	struct pair p = new_pair();
	char byte;

	/* Older kernels' TCP lacks the option. */
	if (try_option(p.b, SOL_SOCKET, SO_PEEK_OFF, 100)) {
		CHECK_EQ(errno, EOPNOTSUPP);
		return;
	}
	send_data(p.a, 0, 100);
	wait_queued(p.b, 100);
	abort_connection(p.a);
	WAIT_UNTIL(poll_now(p.b) & POLLHUP);
	FAILS(recv(p.b, &byte, 1, MSG_PEEK), ECONNRESET);
	recv_data(p.b, 0, 100);
}

TEST(zero_linger_resets)
{
	long sent = counter("resets_tx"), received = counter("resets_rx");
	struct pair p = new_pair();

	exchange(p.a, p.b);
	abort_connection(p.a);
	recv_reset(p.b);
	/* The error is reported once. */
	wait_for(p.b, POLLRDHUP);
	recv_eof(p.b);
	FAILS(send_byte(p.b, MSG_NOSIGNAL), EPIPE);
	wait_counted("resets_tx", sent);
	wait_counted("resets_rx", received);
}

TEST(send_reports_reset)
{
	struct pair p = new_pair();

	abort_connection(p.a);
	wait_for(p.b, POLLERR);
	/* It raises no SIGPIPE, which would end this process. */
	FAILS(send_byte(p.b, 0), ECONNRESET);
	FAILS(send_byte(p.b, MSG_NOSIGNAL), EPIPE);
}

TEST(reset_keeps_received_data)
{
	struct pair p = new_pair();

	send_data(p.a, 0, 1000);
	wait_queued(p.b, 1000);
	abort_connection(p.a);
	wait_for(p.b, POLLERR);
	recv_data(p.b, 0, 1000);
	recv_reset(p.b);
}

TEST(reset_wakes_reader)
{
	struct pair p = new_pair();
	char byte;
	struct job *job = START(call_recv, .fd = p.b, .buf = &byte, .len = 1);

	wait_blocked(job);
	abort_connection(p.a);
	FAILS(finish(job), ECONNRESET);
}

TEST(reset_wakes_sender)
{
	struct pair p = narrow_pair();
	struct job job;

	start_stuck_send(&job, p);
	OK(close(p.b));
	CHECK_LT(OK(finish(&job)), TOO_MUCH);
	FAILS(send_byte(p.a, MSG_NOSIGNAL), ECONNRESET);
}

TEST(linger_waits_for_delivery)
{
	struct pair p = narrow_pair();
	size_t sent = send_until_stuck(p.a);
	struct job *job;

	set_linger(p.a, 10 * MAX_WAIT_MS / 1000);
	job = START(call_close, .fd = p.a);
	wait_blocked(job);
	CHECK_EQ(recv_until_eof(p.b, 0), sent);
	OK(finish(job));
}

TEST(linger_runs_out)
{
	struct pair p = narrow_pair();
	size_t sent = send_until_stuck(p.a);
	long start = now_ms();

	set_linger(p.a, 1);
	OK(close(p.a));
	CHECK_GE(now_ms() - start, 900);
	CHECK_EQ(recv_until_eof(p.b, 0), sent);
}

SWITCH_TEST(half_close)
{
	send_across_switch(p);
	OK(shutdown(p.a, SHUT_WR));
	FAILS(send_byte(p.a, MSG_NOSIGNAL), EPIPE);
	CHECK_EQ(recv_until_eof(p.b, 0), BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
	transfer(p.b, p.a, 0, BULK);
	OK(shutdown(p.b, SHUT_WR));
	recv_eof(p.a);
	CHECK_EQ(socket_error(p.a), 0);
}

SWITCH_TEST(eof_is_next)
{
	struct job *job = START(eof_receiver, .fd = p.b);

	send_data(p.a, 0, BEFORE);
	switch_path(p);
	OK(shutdown(p.a, SHUT_WR));
	CHECK_EQ(finish(job), BEFORE);
	check_paths(p.b, BEFORE, 0);
}

/* The direction that switches is the only one left. */
SWITCH_TEST(half_closed_already)
{
	send_data(p.a, 0, BEFORE);
	switch_path(p);
	OK(shutdown(p.b, SHUT_WR));
	recv_eof(p.a);
	send_data(p.a, BEFORE, AFTER);
	OK(close(p.a));
	CHECK_EQ(recv_until_eof(p.b, 0), BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(shut_read)
{
	send_data(p.a, 0, BEFORE);
	switch_path(p);
	OK(shutdown(p.b, SHUT_RD));
	send_data(p.a, BEFORE, AFTER);
	wait_queued(p.b, BEFORE + AFTER);
	CHECK_EQ(recv_until_eof(p.b, 0), BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(right_after_send)
{
	send_across_switch(p);
	OK(close(p.a));
	CHECK_EQ(recv_until_eof(p.b, 0), BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(delivers_queued_data)
{
	long sent;

	send_across_switch(p);
	sent = (long)send_until_full(p.a, BEFORE + AFTER);
	OK(close(p.a));
	CHECK_EQ(recv_until_eof(p.b, 0), sent);
	check_paths(p.b, BEFORE, sent - BEFORE);
}

SWITCH_TEST(unread_data_resets)
{
	send_data(p.a, 0, BEFORE);
	wait_queued(p.b, BEFORE);
	switch_path(p);
	send_data(p.a, BEFORE, AFTER);
	OK(close(p.b));
	recv_reset(p.a);
}

/* Nothing of ours may count as unread data, which would cause a reset. */
SWITCH_TEST(reader_closes_in_order)
{
	send_across_switch(p);
	recv_data(p.b, 0, BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
	OK(close(p.b));
	recv_eof(p.a);
	CHECK_EQ(socket_error(p.a), 0);
}

/* A server that gives an error and hangs up. The reply makes the switch. */
static void check_last_reply(struct pair p, bool leaves_unread)
{
	set_option(p.a, SOL_TCP, TCP_NODELAY, 1);
	send_data(p.a, 0, BEFORE);
	wait_queued(p.b, BEFORE);
	switch_path(p);
	if (leaves_unread) {
		send_data(p.b, 0, 100);
		wait_queued(p.a, 100);
	} else {
		set_linger(p.a, 0);
	}
	send_data(p.a, BEFORE, AFTER);
	OK(close(p.a));
	wait_for(p.b, POLLERR);
	recv_data(p.b, 0, BEFORE + AFTER);
	recv_reset(p.b);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(last_reply_before_zero_linger)
{
	check_last_reply(p, false);
}

SWITCH_TEST(last_reply_before_unread_data_resets)
{
	check_last_reply(p, true);
}
