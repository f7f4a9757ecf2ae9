// SPDX-License-Identifier: GPL-2.0
/* Large transfers that ZCopy cannot serve, or that are cut short. */
#include <sys/mman.h>

#include "../harness/harness.h"

static void check_copied(int fd)
{
	if (over_rdma())
		CHECK_EQ(zcopy_sent(fd), 0);
}

/* The socket still has data to deliver, but the buffer is the caller's. */
static void send_then_scribble(int fd, long pos)
{
	char *buf = new_pattern(pos, LARGE);

	CHECK_EQ(send(fd, buf, LARGE, 0), LARGE);
	memset(buf, 0, LARGE);
}

/* Streams to an eager reader until ZCopy is in use again. */
static void check_returns_to_zcopy(struct pair p)
{
	long before = over_rdma() ? zcopy_sent(p.a) : 0;
	long deadline = now_ms() + MAX_WAIT_MS;

	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
	do {
		CHECK_LT(now_ms(), deadline);
		transfer(p.a, p.b, 0, LARGE);
	} while (over_rdma() && zcopy_sent(p.a) == before);
}

TEST(absent_reader)
{
	long timeouts = counter("zcopy_miss_timeout");
	struct pair p = new_pair();

	send_then_scribble(p.a, 0);
	recv_data(p.b, 0, LARGE);
	check_copied(p.a);
	check_carried(p.a, LARGE, 0);
	wait_counted("zcopy_miss_timeout", timeouts);
	check_returns_to_zcopy(p);
}

RDMA_TEST(habitually_absent_reader_stops_costing)
{
	long backoffs = counter("zcopy_miss_backoff");
	struct pair p = new_pair();

	for (long i = 0; counter("zcopy_miss_backoff") == backoffs; i++) {
		CHECK_LT(i, 16);
		send_then_scribble(p.a, i * LARGE);
		recv_data(p.b, i * LARGE, LARGE);
	}
	check_returns_to_zcopy(p);
}

TEST(reader_stops_halfway)
{
	struct pair p = new_pair();
	struct job *job = START(receiver, .fd = p.b, .len = LARGE / 2);

	wait_blocked(job);
	send_then_scribble(p.a, 0);
	finish(job);
	recv_data(p.b, LARGE / 2, LARGE / 2);
	check_carried(p.b, 0, LARGE);
}

READ_WRITE_TEST(send_buffer_is_free_on_return)
{
	struct pair p = zcopy_pair(mode);
	struct job *job = START(receiver, .fd = p.b, .len = 3 * LARGE);

	for (long i = 0; i < 3; i++)
		send_then_scribble(p.a, i * LARGE);
	finish(job);
	check_zcopied(p, 3 * LARGE);
}

TEST(receive_buffer_is_free_on_return)
{
	char *buf = new_buffer(LARGE);
	struct pair p = long_grace_pair();

	FAILS(interrupt(START(call_recv, .fd = p.b, .buf = buf, .len = LARGE)),
	      EINTR);
	set_timeout(p.b, SO_RCVTIMEO, 10);
	FAILS(recv(p.b, buf, LARGE, 0), EAGAIN);
	set_timeout(p.b, SO_RCVTIMEO, 0);
	transfer(p.a, p.b, 0, LARGE);
	check_zeroed(buf, LARGE);
	check_zcopied(p, LARGE);
}

TEST(small_reader_buffer)
{
	long declined = counter("zcopy_miss_declined");
	struct pair p = long_grace_pair();
	struct job *job = START(sender, .fd = p.a, .len = LARGE);

	recv_in_steps(p.b, 0, LARGE, 1000);
	finish(job);
	/* Only the reader copies. */
	if (over_rdma()) {
		CHECK_EQ(zcopy_sent(p.a), LARGE);
		CHECK_EQ(zcopy_received(p.b), 0);
	}
	check_carried(p.b, 0, LARGE);
	CHECK_EQ(counter("zcopy_miss_declined"), declined);
	check_returns_to_zcopy(p);
}

TEST(peeking_reader)
{
	const long len = 32 * KIB;
	struct pair p = long_grace_pair();
	struct job *job = START(sender, .fd = p.a, .len = LARGE);
	char *buf = new_buffer(len);

	CHECK_EQ(recv(p.b, buf, len, MSG_PEEK | MSG_WAITALL), len);
	check_pattern(buf, 0, len);
	recv_data(p.b, 0, LARGE);
	finish(job);
	check_carried(p.b, 0, LARGE);
}

TEST(discarding_reader)
{
	struct pair p = long_grace_pair();
	struct job *job = START(sender, .fd = p.a, .len = LARGE);
	char *buf = new_buffer(LARGE / 2);

	CHECK_EQ(recv(p.b, buf, LARGE / 2, MSG_TRUNC | MSG_WAITALL), LARGE / 2);
	check_zeroed(buf, LARGE / 2);
	recv_data(p.b, LARGE / 2, LARGE / 2);
	finish(job);
}

TEST(nonblocking_send_never_waits)
{
	long timeouts = counter("zcopy_miss_timeout");
	char *buf = new_pattern(0, LARGE);
	struct pair p = long_grace_pair();
	long sent = OK(send(p.a, buf, LARGE, MSG_DONTWAIT));

	memset(buf, 0, LARGE);
	recv_data(p.b, 0, sent);
	check_zcopied(p, sent);
	CHECK_EQ(counter("zcopy_miss_timeout"), timeouts);
}

TEST(one_thread_writes_both_ends_first)
{
	struct pair p = new_pair();

	send_data(p.a, 0, LARGE);
	send_data(p.b, 7, LARGE);
	recv_data(p.b, 0, LARGE);
	recv_data(p.a, 7, LARGE);
}

static long send_then_receive(const struct job *job)
{
	send_data(job->fd, 0, LARGE);
	recv_data(job->fd, 0, LARGE);
	return 0;
}

/* Each waits for the other to read. Neither may sit out the grace. */
TEST(both_ends_write_first)
{
	long timeouts = counter("zcopy_miss_timeout");
	long crossed = counter("zcopy_miss_crossed");
	struct pair p = new_pair();
	struct job *first;

	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
	first = START(send_then_receive, .fd = p.a);
	wait_for(p.b, POLLIN);
	finish(START(send_then_receive, .fd = p.b));
	finish(first);
	wait_counted("zcopy_miss_crossed", crossed);
	CHECK_EQ(counter("zcopy_miss_timeout"), timeouts);
}

/* The CPU can read a write-only mapping, but it cannot be pinned to read. */
TEST(unpinnable_source)
{
	const long len = 2 * LARGE;
	char *buf = map_file(new_pattern_file(len), len, PROT_WRITE);
	long failures = counter("zcopy_miss_pin");
	struct pair p = long_grace_pair();
	struct job *job = START(receiver, .fd = p.b, .len = len);

	CHECK_EQ(send(p.a, buf, len, 0), len);
	finish(job);
	wait_counted("zcopy_miss_pin", failures);
	check_returns_to_zcopy(p);
}

/* One end is a user who may lock nothing; the other is root, who is exempt. */
static void check_without_memlock(bool user_sends)
{
	long refusals = counter("zcopy_miss_memlock");
	struct pair p = long_grace_pair();
	pid_t child = OK(fork());

	if (!child)
		drop_root_with_memlock(0);
	if (user_sends == !child)
		send_data(p.a, 0, LARGE);
	else
		recv_data(p.b, 0, LARGE);
	if (!child)
		_exit(0);
	wait_child(child);
	check_copied(p.a);
	wait_counted("zcopy_miss_memlock", refusals);
	check_returns_to_zcopy(p);
}

TEST(sender_may_lock_nothing)
{
	check_without_memlock(true);
}

TEST(reader_may_lock_nothing)
{
	check_without_memlock(false);
}

TEST(signal_leaves_exact_count)
{
	char *buf = new_pattern(0, TOO_MUCH);
	struct job *job;
	struct pair p;
	long sent;

	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
	p = narrow_pair();
	job = START(call_send, .fd = p.a, .buf = buf, .len = TOO_MUCH);
	recv_data(p.b, 0, LARGE);
	sent = OK(interrupt(job));
	memset(buf, 0, TOO_MUCH);
	CHECK_LT(sent, TOO_MUCH);
	OK(shutdown(p.a, SHUT_WR));
	CHECK_EQ(LARGE + recv_until_eof(p.b, LARGE), sent);
	if (over_rdma())
		CHECK_GT(zcopy_received(p.b), LARGE / 2);
}

TEST(sender_is_killed)
{
	struct pair p;
	pid_t child;

	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
	p = narrow_pair();
	child = OK(fork());
	if (!child) {
		send_data(p.a, 0, TOO_MUCH);
		_exit(0);
	}
	OK(close(p.a));
	recv_data(p.b, 0, LARGE);
	kill_child(child);
	CHECK_LT(LARGE + recv_until_eof(p.b, LARGE), TOO_MUCH);
}
