// SPDX-License-Identifier: GPL-2.0
/* A large non-blocking send is copied once, and then goes by ZCopy. */
#include <linux/sockios.h>
#include <sys/mman.h>

#include "../harness/harness.h"

/* Returns with the buffer overwritten, as the caller is free to do. */
static void send_at_once(int fd, long pos, long len)
{
	char *buf = new_pattern(pos, len);

	make_room(fd);
	CHECK_EQ(send(fd, buf, len, MSG_DONTWAIT), len);
	memset(buf, 0, len);
}

TEST(to_nonblocking_reader)
{
	const long len = 4 * LARGE;
	struct pair p = long_grace_pair();

	send_at_once(p.a, 0, LARGE);
	send_at_once(p.a, LARGE, len - LARGE);
	for (long pos = 0; pos < len; pos = (long)recv_until_empty(p.b, pos))
		wait_for(p.b, POLLIN);
	check_zcopied(p, len);
	if (over_rdma())
		CHECK_EQ(carried(p.b).bcopy_rx_bytes, 0);
	WAIT_UNTIL(!ioctl_value(p.a, SIOCOUTQ));
}

READ_WRITE_TEST(to_blocking_reader_between_small_sends)
{
	const long len = 3 * LARGE + 21;
	struct pair p = zcopy_pair(mode);

	send_at_once(p.a, 0, 10);
	send_at_once(p.a, 10, 3 * LARGE + 1);
	send_at_once(p.a, len - 10, 10);
	recv_data(p.b, 0, len);
	check_zcopied(p, len);
}

/* Behind an offer, each call can queue only the byte before a hole. */
RDMA_TEST(short_copies_hold_no_more_than_they_count_for)
{
	const long calls = 100;
	struct pair p = long_grace_pair();
	char *hole = new_buffer(PAGE + LARGE) + PAGE;
	long held;

	OK(mprotect(hole, LARGE, PROT_NONE));
	send_at_once(p.a, 0, LARGE);
	held = counter("host_buffer_bytes");
	for (long i = 0; i < calls; i++) {
		fill_pattern(hole - 1, LARGE + i, 1);
		CHECK_EQ(send(p.a, hole - 1, LARGE, MSG_DONTWAIT), 1);
	}
	CHECK_LE(counter("host_buffer_bytes") - held, calls * LARGE / 4);
	recv_data(p.b, 0, LARGE + calls);
}

TEST(to_absent_reader_then_close)
{
	long timeouts = counter("zcopy_miss_timeout");
	struct pair p = new_pair();

	send_at_once(p.a, 0, LARGE);
	OK(close(p.a));
	wait_counted("zcopy_miss_timeout", timeouts);
	CHECK_EQ(recv_until_eof(p.b, 0), LARGE);
	if (over_rdma())
		CHECK_EQ(carried(p.b).bcopy_rx_bytes, LARGE);
}

READ_WRITE_TEST(outlives_close)
{
	struct pair p = zcopy_pair(mode);

	send_at_once(p.a, 0, LARGE);
	OK(close(p.a));
	CHECK_EQ(recv_until_eof(p.b, 0), LARGE);
	if (over_rdma())
		CHECK_EQ(zcopy_received(p.b), LARGE);
}

TEST(unread_at_close_resets)
{
	struct pair p = long_grace_pair();

	send_at_once(p.a, 0, LARGE);
	wait_for(p.b, POLLIN);
	OK(close(p.b));
	recv_reset(p.a);
}

/* The abort drops the last send, and the reader then declines the large one. */
TEST(declined_during_abort)
{
	struct pair p = new_pair();

	warm_up(p);
	/* Changing the mode would bring an acknowledgment, so do it first. */
	send_at_once(p.a, 0, LARGE);
	recv_data(p.b, 0, LARGE);
	WAIT_UNTIL(!ioctl_value(p.a, SIOCOUTQ));
	send_at_once(p.a, 0, 100);
	send_at_once(p.a, 100, LARGE);
	send_at_once(p.a, 100 + LARGE, 100);
	abort_connection(p.a);
	wait_for(p.b, POLLERR);
	recv_data(p.b, 0, 100);
}

TEST(counts_against_send_buffer)
{
	const char *buf = new_pattern(0, TOO_MUCH);
	long pos = 0, sent;
	struct pair p;

	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
	p = narrow_pair();
	while ((sent = send(p.a, buf + pos, LARGE, MSG_DONTWAIT)) > 0) {
		pos += sent;
		CHECK_LT(pos, TOO_MUCH - LARGE);
	}
	FAILS(sent, EAGAIN);
	CHECK_GT(ioctl_value(p.a, SIOCOUTQ), 0);
	recv_data(p.b, 0, pos);
	wait_for(p.a, POLLOUT);
	check_zcopied(p, pos);
}
