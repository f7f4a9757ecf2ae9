// SPDX-License-Identifier: GPL-2.0
/* Urgent data. The last byte of a MSG_OOB send is the urgent one. */
#include "../harness/harness.h"

#define MARK		100	/* the urgent byte's position */

static void send_urgent(int fd, size_t pos, size_t len)
{
	CHECK_EQ(send(fd, new_pattern(pos, len), len, MSG_OOB), len);
}

static void recv_urgent(int fd, size_t pos, int flags)
{
	char buf[10];

	CHECK_EQ(recv(fd, buf, sizeof(buf), MSG_OOB | flags), 1);
	check_pattern(buf, pos, 1);
}

static void check_none_urgent(int fd)
{
	char byte;

	FAILS(recv(fd, &byte, 1, MSG_OOB), EINVAL);
}

/* Delivers MARK bytes, the urgent one, MARK more and an EOF. */
static void deliver_marked_stream(struct pair p)
{
	send_urgent(p.a, 0, MARK + 1);
	send_data(p.a, MARK + 1, MARK);
	OK(shutdown(p.a, SHUT_WR));
	CHECK(wait_for(p.b, POLLRDHUP) & POLLPRI);
}

static void recv_up_to_mark(int fd)
{
	char buf[3 * MARK];

	CHECK_EQ(sockatmark(fd), 0);
	CHECK_EQ(recv(fd, buf, sizeof(buf), 0), MARK);
	verify(buf, 0, MARK);
	CHECK_EQ(sockatmark(fd), 1);
}

TEST(none_pending)
{
	struct pair p = new_pair();

	exchange(p.a, p.b);
	check_none_urgent(p.b);
	CHECK_EQ(sockatmark(p.b), 0);
}

TEST(out_of_band)
{
	struct pair p = new_pair();

	deliver_marked_stream(p);
	CHECK_EQ(ioctl_value(p.b, FIONREAD), MARK);
	recv_urgent(p.b, MARK, MSG_PEEK);
	recv_urgent(p.b, MARK, 0);
	CHECK(!(poll_now(p.b) & POLLPRI));
	check_none_urgent(p.b);
	recv_up_to_mark(p.b);
	CHECK_EQ(recv_until_eof(p.b, MARK + 1), MARK);
	CHECK_EQ(sockatmark(p.b), 0);
}

/* A receive of one byte must return @len. Returns what TCP_INQ adds to it. */
static int inq_after(int fd, int flags, int len)
{
	struct cmsghdr control[2];
	char byte;
	struct iovec vec = { &byte, 1 };
	struct msghdr msg = {
		.msg_iov = &vec, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};
	int inq;

	set_option(fd, SOL_TCP, TCP_INQ, 1);
	CHECK_EQ(recvmsg(fd, &msg, flags), len);
	CHECK_EQ(msg.msg_controllen, CMSG_SPACE(sizeof(inq)));
	memcpy(&inq, CMSG_DATA(control), sizeof(inq));
	return inq;
}

/* TCP_INQ counts the urgent byte, and the end of the stream. */
TEST(comes_with_the_count_of_the_queue)
{
	struct pair p = new_pair();

	deliver_marked_stream(p);
	CHECK_EQ(inq_after(p.b, MSG_OOB, 1), 2 * MARK + 2);
}

TEST(peek_at_the_end_comes_with_the_count)
{
	struct pair p = new_pair();

	CHECK_EQ(send(p.a, "!", 1, MSG_OOB), 1);
	OK(close(p.a));
	wait_for(p.b, POLLRDHUP);
	CHECK_EQ(inq_after(p.b, MSG_PEEK, 0), 2);
}

TEST(inline)
{
	struct pair p = new_pair();

	set_option(p.b, SOL_SOCKET, SO_OOBINLINE, 1);
	deliver_marked_stream(p);
	check_none_urgent(p.b);
	recv_up_to_mark(p.b);
	CHECK_EQ(recv_until_eof(p.b, MARK), MARK + 1);
}

TEST(lost_once_passed)
{
	struct pair p = new_pair();

	deliver_marked_stream(p);
	recv_up_to_mark(p.b);
	CHECK_EQ(recv_until_eof(p.b, MARK + 1), MARK);
	check_none_urgent(p.b);
}

TEST(alone_is_not_readable)
{
	struct pair p = new_pair();

	send_urgent(p.a, 0, 1);
	wait_for(p.b, POLLPRI);
	WAIT_UNTIL(poll_now(p.b) == (POLLPRI | POLLOUT));
	CHECK_EQ(sockatmark(p.b), 1);
	recv_urgent(p.b, 0, 0);
	exchange(p.a, p.b);
}

TEST(newer_puts_older_in_stream)
{
	struct pair p = new_pair();

	send_urgent(p.a, 0, MARK / 2);
	wait_for(p.b, POLLPRI);
	send_urgent(p.a, MARK / 2, MARK / 2 + 1);
	wait_queued(p.b, MARK);
	recv_urgent(p.b, MARK, 0);
	recv_up_to_mark(p.b);
}

TEST(sigurg)
{
	struct pair p = new_pair();

	catch_signal(SIGURG, SA_RESTART);
	OK(fcntl(p.b, F_SETOWN, getpid()));
	send_urgent(p.a, 0, 1);
	WAIT_UNTIL(signals_caught(SIGURG));
	wait_for(p.b, POLLPRI);
	recv_urgent(p.b, 0, 0);
}

TEST(ends_large_send)
{
	struct pair p = long_grace_pair();
	struct job *job = START(receiver, .fd = p.b, .len = LARGE);

	send_urgent(p.a, 0, LARGE + 1);
	finish(job);
	wait_for(p.b, POLLPRI);
	CHECK_EQ(sockatmark(p.b), 1);
	recv_urgent(p.b, LARGE, 0);
}

/* The mark is in the old path's bytes, and the stream goes on behind it. */
SWITCH_TEST(pending)
{
	bool stays_on_tcp = uses_module() && !has_link(p.a);

	send_urgent(p.a, 0, MARK + 1);
	wait_for(p.b, POLLPRI);
	if (stays_on_tcp) {
		set_sysctl("attach_calls", 1);
		transfer(p.b, p.a, 0, 1);
	} else {
		switch_path(p);
	}
	send_data(p.a, MARK + 1, MARK);
	OK(shutdown(p.a, SHUT_WR));
	CHECK(wait_for(p.b, POLLRDHUP) & POLLPRI);
	recv_up_to_mark(p.b);
	recv_urgent(p.b, MARK, 0);
	CHECK_EQ(recv_until_eof(p.b, MARK + 1), MARK);
	if (stays_on_tcp) {
		CHECK_EQ(link_sent(p.a), 0);
		wait_fallback(p.a, SDP_FALLBACK_URGENT);
	}
}

/* Here the urgent byte is the very first after the switch. */
static void send_urgent_at_switch(struct pair p)
{
	send_data(p.a, 0, MARK);
	switch_path(p);
	send_urgent(p.a, MARK, 1);
	send_data(p.a, MARK + 1, MARK);
	OK(shutdown(p.a, SHUT_WR));
	CHECK(wait_for(p.b, POLLRDHUP) & POLLPRI);
}

SWITCH_TEST(out_of_band)
{
	send_urgent_at_switch(p);
	CHECK_EQ(ioctl_value(p.b, FIONREAD), MARK);
	recv_urgent(p.b, MARK, 0);
	recv_up_to_mark(p.b);
	CHECK_EQ(recv_until_eof(p.b, MARK + 1), MARK);
}

SWITCH_TEST(inline)
{
	set_option(p.b, SOL_SOCKET, SO_OOBINLINE, 1);
	send_urgent_at_switch(p);
	recv_up_to_mark(p.b);
	CHECK_EQ(recv_until_eof(p.b, MARK), MARK + 1);
}

/* The send before it has begun the switch, and its bytes may still wait. */
SWITCH_TEST(behind_first_bytes)
{
	send_data(p.a, 0, MARK / 2);
	switch_path(p);
	send_data(p.a, MARK / 2, MARK / 2);
	send_urgent(p.a, MARK, 1);
	send_data(p.a, MARK + 1, MARK);
	OK(shutdown(p.a, SHUT_WR));
	CHECK(wait_for(p.b, POLLRDHUP) & POLLPRI);
	recv_urgent(p.b, MARK, 0);
	recv_up_to_mark(p.b);
	CHECK_EQ(recv_until_eof(p.b, MARK + 1), MARK);
}

/* One on each path: only the newer stays urgent. */
SWITCH_TEST(newer_puts_older_in_stream)
{
	bool stays_on_tcp = uses_module() && !has_link(p.a);

	send_urgent(p.a, 0, MARK / 2);
	wait_for(p.b, POLLPRI);
	if (!stays_on_tcp)
		switch_path(p);
	send_urgent(p.a, MARK / 2, MARK / 2 + 1);
	wait_queued(p.b, MARK);
	recv_urgent(p.b, MARK, 0);
	recv_up_to_mark(p.b);
}

TEST(byte_is_out_of_reach_after_reset)
{
	struct pair p = new_pair();
	char byte;

	CHECK_EQ(send(p.a, "!", 1, MSG_OOB), 1);
	wait_for(p.b, POLLPRI);
	abort_connection(p.a);
	wait_for(p.b, POLLERR);
	FAILS(recv(p.b, &byte, 1, MSG_OOB), ENOTCONN);
}
