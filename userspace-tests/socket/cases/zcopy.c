// SPDX-License-Identifier: GPL-2.0
/*
 * Large transfers that must go by ZCopy. That never changes the outcome, so
 * the cases hold on TCP too, where only the counters are not looked at.
 */
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "../harness/harness.h"

/* Receives to an odd address, and checks that nothing around it changes. */
static void check_placement(enum sdp_zcopy_mode mode, long len,
			    long from_offset, long to_offset)
{
	char *from = new_buffer(from_offset + len) + from_offset;
	char *area = new_buffer(to_offset + len + PAGE), *to = area + to_offset;
	struct pair p = zcopy_pair(mode);
	struct job *job;

	fill_pattern(from, 0, len);
	job = START(call_send, .fd = p.a, .buf = from, .len = len);
	CHECK_EQ(recv(p.b, to, len, MSG_WAITALL), len);
	CHECK_EQ(finish(job), len);
	verify(to, 0, len);
	check_zeroed(area, to_offset);
	check_zeroed(to + len, PAGE);
	check_zcopied(p, len);
}

READ_WRITE_TEST(at_threshold)
{
	check_placement(mode, THRESHOLD, 0, 0);
}

READ_WRITE_TEST(unaligned)
{
	check_placement(mode, 64 * KIB + 1, 1, PAGE - 1);
	check_placement(mode, 100003, PAGE - 1, 1);
	check_placement(mode, LARGE - 1, 2049, 777);
}

/* Neither rxe nor siw can register so much at once. */
READ_WRITE_TEST(beyond_one_registration)
{
	check_placement(mode, 2 * MIB + PAGE + 5, 123, 3210);
}

READ_WRITE_TEST(one_after_another)
{
	struct pair p = zcopy_pair(mode);
	long pos = 0;

	set_sysctl("zcopy_threshold", 16 * KIB);
	/* Enough to go round the 256 keys of a memory region. */
	for (int i = 0; i < repeats(260); i++) {
		transfer(p.a, p.b, pos, 16 * KIB + i);
		pos += 16 * KIB + i;
	}
	check_zcopied(p, pos);
}

READ_WRITE_TEST(in_order_with_small_writes)
{
	struct pair p = zcopy_pair(mode);
	struct job *job = START(eof_receiver, .fd = p.b);
	long pos = 0;

	for (int i = 0; i < 3; i++) {
		send_data(p.a, pos, 10);
		send_data(p.a, pos + 10, LARGE);
		pos += 10 + LARGE;
	}
	OK(shutdown(p.a, SHUT_WR));
	CHECK_EQ(finish(job), pos);
	check_zcopied(p, pos);
}

TEST(request_and_reply)
{
	struct pair p = long_grace_pair();

	transfer(p.a, p.b, 0, LARGE);
	transfer(p.b, p.a, 7, LARGE);
	check_carried(p.a, LARGE, LARGE);
	if (over_rdma()) {
		CHECK_GT(zcopy_sent(p.a), LARGE / 2);
		CHECK_GT(zcopy_sent(p.b), LARGE / 2);
	}
}

/* Gives each segment a mapping of its own, off a page boundary. */
static long scatter(struct iovec *iov, const long *sizes, size_t count)
{
	long total = 0;

	for (size_t i = 0; i < count; i++) {
		iov[i].iov_base = new_buffer(sizes[i] + PAGE) + 100 * i + 1;
		iov[i].iov_len = sizes[i];
		total += sizes[i];
	}
	return total;
}

READ_WRITE_TEST(gathered)
{
	static const long sizes[] = { 10, LARGE + 1, 0, 300, 70000, 1 };
	struct iovec iov[ARRAY_SIZE(sizes)];
	long len = scatter(iov, sizes, ARRAY_SIZE(sizes));
	struct pair p = zcopy_pair(mode);
	struct job *job = START(receiver, .fd = p.b, .len = len);

	for (size_t i = 0, pos = 0; i < ARRAY_SIZE(iov); pos += sizes[i++])
		fill_pattern(iov[i].iov_base, pos, sizes[i]);
	CHECK_EQ(writev(p.a, iov, ARRAY_SIZE(iov)), len);
	finish(job);
	check_zcopied(p, len);
}

READ_WRITE_TEST(scattered)
{
	static const long sizes[] = { 70000, 0, 20001, 3 * PAGE, LARGE };
	struct iovec iov[ARRAY_SIZE(sizes)];
	struct msghdr msg = { .msg_iov = iov, .msg_iovlen = ARRAY_SIZE(iov) };
	long len = scatter(iov, sizes, ARRAY_SIZE(sizes));
	struct pair p = zcopy_pair(mode);
	struct job *job = START(sender, .fd = p.a, .len = len);

	CHECK_EQ(recvmsg(p.b, &msg, MSG_WAITALL), len);
	finish(job);
	for (size_t i = 0, pos = 0; i < ARRAY_SIZE(iov); pos += sizes[i++])
		verify(iov[i].iov_base, pos, sizes[i]);
	check_zcopied(p, len);
}

READ_WRITE_TEST(reader_takes_it_in_parts)
{
	struct pair p = zcopy_pair(mode);
	struct job *job = START(sender, .fd = p.a, .len = LARGE);

	recv_in_steps(p.b, 0, LARGE, 40001);
	finish(job);
	check_zcopied(p, LARGE);
}

/* A Read for each call would take a round trip for each. */
RDMA_TEST(reader_of_16_kib_has_bytes_read_ahead)
{
	struct pair p = zcopy_pair(SDP_ZCOPY_READ);
	struct job *job = START(sender, .fd = p.a, .len = 4 * LARGE);
	long messages = messages_besides_credits();

	recv_in_steps(p.b, 0, 4 * LARGE, 16 * KIB);
	finish(job);
	CHECK_EQ(zcopy_sent(p.a), 4 * LARGE);
	/* Otherwise there would be 32 reports. */
	CHECK_LE(messages_besides_credits() - messages, 28);
}

READ_WRITE_TEST(reader_waits_first)
{
	struct pair p = zcopy_pair(mode);
	struct job *job = START(receiver, .fd = p.b, .len = LARGE);

	wait_blocked(job);
	send_data(p.a, 0, LARGE);
	finish(job);
	check_zcopied(p, LARGE);
}

TEST(reader_uses_poll)
{
	struct pair p = long_grace_pair();
	struct job *job = START(sender, .fd = p.a, .len = LARGE);

	for (size_t pos = 0; pos < LARGE; pos = recv_until_empty(p.b, pos))
		wait_for(p.b, POLLIN);
	finish(job);
	check_zcopied(p, LARGE);
}

TEST(reader_uses_edge_epoll)
{
	struct pair p = long_grace_pair();
	int epoll = new_epoll(p.b, EPOLLIN | EPOLLET);
	size_t pos = 0;

	for (size_t end = LARGE; end <= 2 * LARGE; end += LARGE) {
		struct job *job = START(sender, .fd = p.a, .pos = pos,
					.len = LARGE);

		for (; pos < end; pos = recv_until_empty(p.b, pos))
			CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLIN);
		finish(job);
	}
	check_zcopied(p, 2 * LARGE);
}

READ_WRITE_TEST(between_file_mappings)
{
	char *from = map_file(new_pattern_file(LARGE), LARGE, PROT_READ);
	char *to = map_file(new_pattern_file(LARGE), LARGE,
			    PROT_READ | PROT_WRITE);
	struct pair p = zcopy_pair(mode);
	struct job *job = START(call_send, .fd = p.a, .buf = from,
				.len = LARGE);

	memset(to, 0, LARGE);
	CHECK_EQ(recv(p.b, to, LARGE, MSG_WAITALL), LARGE);
	CHECK_EQ(finish(job), LARGE);
	verify(to, 0, LARGE);
	check_zcopied(p, LARGE);
}

/* The pages are shared with the parent until the receive breaks that. */
READ_WRITE_TEST(into_copy_on_write_pages)
{
	char *buf = new_pattern(999, LARGE);
	struct pair p = zcopy_pair(mode);
	pid_t child = OK(fork());

	if (!child) {
		CHECK_EQ(recv(p.b, buf, LARGE, MSG_WAITALL), LARGE);
		verify(buf, 0, LARGE);
		_exit(0);
	}
	send_data(p.a, 0, LARGE);
	wait_child(child);
	check_pattern(buf, 999, LARGE);
	check_zcopied(p, LARGE);
}

/* More in all than the limit: each call must give its share back. */
READ_WRITE_TEST(as_ordinary_user)
{
	struct pair p = zcopy_pair(mode);

	drop_root_with_memlock(4 * LARGE);
	for (long i = 0; i < 6; i++)
		transfer(p.a, p.b, i * LARGE, LARGE);
	check_zcopied(p, 6 * LARGE);
}
