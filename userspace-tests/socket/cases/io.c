// SPDX-License-Identifier: GPL-2.0
/* The send and receive calls, their flags, and bad buffers. */
#include <linux/sockios.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "../harness/harness.h"

TEST(write_and_read)
{
	struct pair p = new_pair();
	char buf[2000];

	CHECK_EQ(write(p.a, new_pattern(0, 1000), 1000), 1000);
	wait_queued(p.b, 1000);
	CHECK_EQ(read(p.b, buf, sizeof(buf)), 1000);
	verify(buf, 0, 1000);
	check_carried(p.a, 1000, 0);
	check_carried(p.b, 0, 1000);
}

TEST(sendto_and_recvfrom_ignore_address)
{
	struct pair p = new_pair();
	struct address addr = local_name(p.a);
	char *buf = new_pattern(0, 100);

	CHECK_EQ(sendto(p.a, buf, 100, 0, &addr.sa, addr.len), 100);
	buf = new_buffer(100);
	CHECK_EQ(recvfrom(p.b, buf, 100, MSG_WAITALL, &addr.sa, &addr.len),
		 100);
	CHECK_EQ(addr.len, 0);
	verify(buf, 0, 100);
}

TEST(writev_and_readv)
{
	char *out = new_pattern(0, 9000), *in = new_buffer(9000);
	struct iovec from[] = { { out, 1 }, { NULL, 0 }, { out + 1, 8999 } };
	struct iovec to[] = { { in + 4000, 5000 }, { NULL, 0 }, { in, 4000 } };
	struct pair p = new_pair();

	CHECK_EQ(writev(p.a, from, ARRAY_SIZE(from)), 9000);
	wait_queued(p.b, 9000);
	CHECK_EQ(readv(p.b, to, ARRAY_SIZE(to)), 9000);
	verify(in + 4000, 0, 5000);
	verify(in, 5000, 4000);
}

TEST(sendmsg_and_recvmsg)
{
	struct iovec iov = { new_pattern(0, 300), 300 };
	struct msghdr msg = { .msg_iov = &iov, .msg_iovlen = 1 };
	struct pair p = new_pair();
	char control[64];

	CHECK_EQ(sendmsg(p.a, &msg, 0), 300);
	iov = (struct iovec){ new_buffer(200), 200 };
	msg.msg_control = control;
	msg.msg_controllen = sizeof(control);
	CHECK_EQ(recvmsg(p.b, &msg, MSG_WAITALL), 200);
	CHECK_EQ(msg.msg_flags, 0);
	CHECK_EQ(msg.msg_controllen, 0);
	verify(iov.iov_base, 0, 200);
	recv_data(p.b, 200, 100);
}

TEST(sendmmsg_and_recvmmsg)
{
	char *buf = new_pattern(0, 300);
	struct iovec iov[] = { { buf, 100 }, { buf + 100, 200 } };
	struct mmsghdr msgs[] = {
		{ .msg_hdr = { .msg_iov = &iov[0], .msg_iovlen = 1 } },
		{ .msg_hdr = { .msg_iov = &iov[1], .msg_iovlen = 1 } },
	};
	struct pair p = new_pair();

	CHECK_EQ(sendmmsg(p.a, msgs, 2, 0), 2);
	memset(buf, 0, 300);
	CHECK_EQ(recvmmsg(p.b, msgs, 2, MSG_WAITALL, NULL), 2);
	CHECK_EQ(msgs[0].msg_len + msgs[1].msg_len, 300);
	verify(buf, 0, 300);
}

TEST(zero_length)
{
	struct pair p = new_pair();
	char byte = 0;

	CHECK_EQ(send(p.a, &byte, 0, 0), 0);
	CHECK_EQ(read(p.b, &byte, 0), 0);
	check_quiet(p.b, POLLIN);
	send_data(p.a, 0, 10);
	wait_queued(p.b, 10);
	CHECK_EQ(recv(p.b, &byte, 0, 0), 0);
	recv_data(p.b, 0, 10);
}

/* Around each power of two, less a header or so: where buffers end. */
TEST(sizes_around_buffer_limits)
{
	static const int offsets[] = { -17, -16, -15, 0, 1 };
	struct pair p = new_pair();
	long pos = 0;

	set_option(p.a, SOL_TCP, TCP_NODELAY, 1);
	for (long size = PAGE; size <= 32 * KIB; size *= 2) {
		for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
			send_data(p.a, pos, size + offsets[i]);
			recv_data(p.b, pos, size + offsets[i]);
			pos += size + offsets[i];
		}
	}
	check_carried(p.a, pos, 0);
	check_carried(p.b, 0, pos);
}

TEST(byte_at_a_time)
{
	struct pair p = new_pair();

	send_data(p.a, 0, 200);
	recv_in_steps(p.b, 0, 200, 1);
}

TEST(peek)
{
	struct pair p = new_pair();
	char buf[300];

	send_data(p.a, 0, 100);
	wait_queued(p.b, 100);
	send_data(p.a, 100, 100);
	wait_queued(p.b, 200);
	CHECK_EQ(recv(p.b, buf, sizeof(buf), MSG_PEEK), 200);
	check_pattern(buf, 0, 200);
	recv_data(p.b, 0, 50);
	CHECK_EQ(recv(p.b, buf, 100, MSG_PEEK), 100);
	check_pattern(buf, 50, 100);
	recv_data(p.b, 50, 150);
}

/* Leaves a 200-byte MSG_WAITALL receive waiting for its second half. */
static void start_half_fed(struct job *job, struct pair p, int flags)
{
	*job = (struct job){
		.run = call_recv,
		.fd = p.b,
		.buf = new_buffer(200),
		.len = 200,
		.flags = MSG_WAITALL | flags,
	};
	send_data(p.a, 0, 100);
	wait_queued(p.b, 100);
	wait_blocked(start_job(job));
}

TEST(waitall)
{
	struct pair p = new_pair();
	struct job job;

	start_half_fed(&job, p, 0);
	send_data(p.a, 100, 150);
	CHECK_EQ(finish(&job), 200);
	verify(job.buf, 0, 200);
	recv_data(p.b, 200, 50);
}

TEST(waitall_with_peek)
{
	struct pair p = new_pair();
	struct job job;

	start_half_fed(&job, p, MSG_PEEK);
	send_data(p.a, 100, 100);
	CHECK_EQ(finish(&job), 200);
	check_pattern(job.buf, 0, 200);
	recv_data(p.b, 0, 200);
}

TEST(waitall_ends_at_eof)
{
	struct pair p = new_pair();
	struct job job;

	start_half_fed(&job, p, 0);
	OK(shutdown(p.a, SHUT_WR));
	CHECK_EQ(finish(&job), 100);
	verify(job.buf, 0, 100);
}

TEST(waitall_ends_at_signal)
{
	struct pair p = new_pair();
	struct job job;

	start_half_fed(&job, p, 0);
	CHECK_EQ(interrupt(&job), 100);
	verify(job.buf, 0, 100);
}

TEST(dontwait)
{
	struct pair p = new_pair();
	char buf[200];

	FAILS(recv(p.b, buf, sizeof(buf), MSG_DONTWAIT), EAGAIN);
	FAILS(recv(p.b, buf, sizeof(buf), MSG_DONTWAIT | MSG_PEEK), EAGAIN);
	send_data(p.a, 0, 100);
	wait_queued(p.b, 100);
	CHECK_EQ(recv(p.b, buf, sizeof(buf), MSG_DONTWAIT | MSG_WAITALL), 100);
	verify(buf, 0, 100);
}

TEST(more_is_flushed_by_next_send)
{
	struct pair p = new_pair();

	CHECK_EQ(send(p.a, new_pattern(0, 100), 100, MSG_MORE), 100);
	send_data(p.a, 100, 100);
	recv_data(p.b, 0, 200);
}

TEST(more_is_flushed_in_time)
{
	struct pair p = new_pair();

	CHECK_EQ(send(p.a, new_pattern(0, 100), 100, MSG_MORE), 100);
	recv_data(p.b, 0, 100);
}

TEST(trunc_discards)
{
	struct pair p = new_pair();
	char *buf = new_buffer(100);

	send_data(p.a, 0, 300);
	CHECK_EQ(recv(p.b, buf, 100, MSG_TRUNC | MSG_WAITALL), 100);
	check_zeroed(buf, 100);
	CHECK_EQ(recv(p.b, NULL, 100, MSG_TRUNC | MSG_WAITALL), 100);
	recv_data(p.b, 200, 100);
}

TEST(error_queue_is_empty)
{
	struct pair p = new_pair();
	char buf[100];

	send_data(p.a, 0, 100);
	wait_queued(p.b, 100);
	FAILS(recv(p.b, buf, sizeof(buf), MSG_ERRQUEUE), EAGAIN);
	recv_data(p.b, 0, 100);
}

/* Nobody reads, so the offer of these bytes is declined meanwhile. */
TEST(fionread_never_falls)
{
	struct pair p = new_pair();
	long deadline = now_ms() + MAX_WAIT_MS, queued = 1;

	make_room(p.a);
	for (long pos = 0; pos < 4 * BULK; pos += BULK, queued = 1) {
		CHECK_EQ(send(p.a, new_pattern(pos, BULK), BULK, MSG_DONTWAIT),
			 BULK);
		wait_for(p.b, POLLIN);
		while (queued < BULK) {
			long now = ioctl_value(p.b, FIONREAD);

			CHECK_GE(now, queued);
			CHECK_LT(now_ms(), deadline);
			queued = now;
		}
		recv_data(p.b, pos, BULK);
	}
}

/* Programs take 0 from a readable socket for the end of the stream. */
TEST(fionread_is_what_recv_gets)
{
	struct pair p = long_grace_pair();
	struct job *job = START(sender, .fd = p.a, .len = 2 * LARGE);
	char *buf = new_buffer(2 * LARGE);
	long len;

	for (long pos = 0; pos < 2 * LARGE; pos += len) {
		wait_for(p.b, POLLIN);
		len = ioctl_value(p.b, FIONREAD);
		CHECK_GT(len, 0);
		CHECK_EQ(recv(p.b, buf + pos, len, MSG_DONTWAIT), len);
	}
	finish(job);
	verify(buf, 0, 2 * LARGE);
}

TEST(fionread)
{
	struct pair p = new_pair();

	CHECK_EQ(ioctl_value(p.b, FIONREAD), 0);
	send_data(p.a, 0, 40000);
	OK(shutdown(p.a, SHUT_WR));
	wait_for(p.b, POLLRDHUP);
	CHECK_EQ(ioctl_value(p.b, FIONREAD), 40000);
	recv_data(p.b, 0, 123);
	CHECK_EQ(ioctl_value(p.b, FIONREAD), 40000 - 123);
	recv_data(p.b, 123, 40000 - 123);
	CHECK_EQ(ioctl_value(p.b, FIONREAD), 0);
}

TEST(siocoutq)
{
	struct pair p = narrow_pair();
	struct job *job;

	CHECK_EQ(ioctl_value(p.a, SIOCOUTQ), 0);
	job = START(sender, .fd = p.a, .len = TOO_MUCH);
	WAIT_UNTIL(ioctl_value(p.a, SIOCOUTQ) > 0);
	CHECK_LE(ioctl_value(p.a, SIOCOUTQ), TOO_MUCH);
	recv_data(p.b, 0, TOO_MUCH);
	finish(job);
	WAIT_UNTIL(ioctl_value(p.a, SIOCOUTQ) == 0);
}

/* @len bytes of pattern, of which only the first @good can be touched. */
static char *torn_buffer(size_t good, size_t len)
{
	char *buf = new_pattern(0, len);

	OK(mprotect(buf + good, len - good, PROT_NONE));
	return buf;
}

/* A call on a torn buffer may fail outright, or move the part before it. */
static long moved_before_fault(long result, long good)
{
	if (result < 0) {
		FAILS(result, EFAULT);
		return 0;
	}
	CHECK_GT(result, 0);
	CHECK_LE(result, good);
	return result;
}

static void check_recv_fault(long good, long len)
{
	char *buf = torn_buffer(good, len);
	struct pair p = new_pair();
	struct job *job = START(sender, .fd = p.a, .len = len);
	long got;

	memset(buf, 0, good);
	got = moved_before_fault(recv(p.b, buf, len, MSG_WAITALL), good);
	verify(buf, 0, got);
	recv_data(p.b, got, len - got);
	finish(job);
}

TEST(recv_fault_loses_nothing)
{
	check_recv_fault(0, PAGE);
	check_recv_fault(PAGE, 2 * PAGE);
}

TEST(large_recv_fault_loses_nothing)
{
	check_recv_fault(LARGE, 2 * LARGE);
}

static void check_send_fault(long good, long len)
{
	struct pair p = new_pair();
	struct job *job = START(eof_receiver, .fd = p.b);
	long sent;

	sent = moved_before_fault(send(p.a, torn_buffer(good, len), len, 0),
				  good);
	send_data(p.a, sent, 100);
	OK(shutdown(p.a, SHUT_WR));
	CHECK_EQ(finish(job), sent + 100);
}

TEST(send_fault_adds_nothing)
{
	check_send_fault(0, PAGE);
	check_send_fault(PAGE, 2 * PAGE);
}

TEST(large_send_fault_adds_nothing)
{
	check_send_fault(LARGE, 2 * LARGE);
}

/* A small call that finds a buffer waiting takes a shorter way. */
TEST(fault_in_small_calls_among_others)
{
	char *torn = torn_buffer(PAGE, 2 * PAGE) + PAGE - 50;
	struct pair p = narrow_pair();
	long len = TOO_MUCH / 2, got;

	make_room(p.a);
	CHECK_EQ(send(p.a, new_pattern(0, len), len, MSG_DONTWAIT), len);
	send_data(p.a, len, 10);
	len += 10;
	fill_pattern(torn, len, 50);
	len += moved_before_fault(send(p.a, torn, 100, 0), 50);
	send_data(p.a, len, 10);

	recv_data(p.b, 0, 10);
	got = moved_before_fault(recv(p.b, torn, 100, 0), 50);
	verify(torn, 10, got);
	recv_data(p.b, 10 + got, len - got);
}

/* Older kernels' TCP lacks the option, and SDP must be the same. */
static bool enable_peek_offset(int fd)
{
	int tcp = socket_with_policy(AF_INET, PLAIN_TCP);
	bool known = !try_option(tcp, SOL_SOCKET, SO_PEEK_OFF, 0);

	if (known)
		set_option(fd, SOL_SOCKET, SO_PEEK_OFF, 0);
	else
		FAILS(try_option(fd, SOL_SOCKET, SO_PEEK_OFF, 0), EOPNOTSUPP);
	return known;
}

static void peek_data(int fd, long pos, long len)
{
	char *buf = new_buffer(len);

	CHECK_EQ(recv(fd, buf, len, MSG_PEEK | MSG_WAITALL), len);
	check_pattern(buf, pos, len);
}

static long peeker(const struct job *job)
{
	peek_data(job->fd, 0, (long)job->len);
	return 0;
}

SWITCH_TEST(peek)
{
	send_across_switch(p);
	wait_queued(p.b, BEFORE + AFTER);
	peek_data(p.b, 0, BEFORE + AFTER);
	recv_data(p.b, 0, BEFORE - 1);
	peek_data(p.b, BEFORE - 1, 2);
	recv_data(p.b, BEFORE - 1, 1);
	peek_data(p.b, BEFORE, AFTER);
	recv_data(p.b, BEFORE, AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(waitall_with_peek)
{
	struct job *job = START(peeker, .fd = p.b, .len = BEFORE + AFTER);

	wait_blocked(job);
	send_across_switch(p);
	finish(job);
	recv_data(p.b, 0, BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(peek_offset)
{
	if (!enable_peek_offset(p.b))
		return;
	send_data(p.a, 0, BEFORE);
	wait_queued(p.b, BEFORE);
	peek_data(p.b, 0, 100);
	switch_path(p);
	send_data(p.a, BEFORE, AFTER);
	wait_queued(p.b, BEFORE + AFTER);
	peek_data(p.b, 100, BEFORE);
	CHECK_EQ(get_option(p.b, SOL_SOCKET, SO_PEEK_OFF), BEFORE + 100);
	recv_data(p.b, 0, BEFORE + 50);
	CHECK_EQ(get_option(p.b, SOL_SOCKET, SO_PEEK_OFF), 50);
	peek_data(p.b, BEFORE + 100, AFTER - 100);
	recv_data(p.b, BEFORE + 50, AFTER - 50);
	CHECK_EQ(get_option(p.b, SOL_SOCKET, SO_PEEK_OFF), 0);
	check_paths(p.b, BEFORE, AFTER);
}

/* It is read as fast as can be: it may never fall, nor count a record. */
SWITCH_TEST(fionread)
{
	long deadline = now_ms() + MAX_WAIT_MS, queued = BEFORE;

	send_data(p.a, 0, BEFORE);
	wait_queued(p.b, BEFORE);
	switch_path(p);
	CHECK_EQ(ioctl_value(p.b, FIONREAD), BEFORE);
	send_data(p.a, BEFORE, AFTER);
	while (queued < BEFORE + AFTER) {
		long now = ioctl_value(p.b, FIONREAD);

		CHECK_GE(now, queued);
		CHECK_LT(now_ms(), deadline);
		queued = now;
	}
	CHECK_EQ(queued, BEFORE + AFTER);
	recv_data(p.b, 0, BEFORE + 1);
	CHECK_EQ(ioctl_value(p.b, FIONREAD), AFTER - 1);
	recv_data(p.b, BEFORE + 1, AFTER - 1);
	CHECK_EQ(ioctl_value(p.b, FIONREAD), 0);
	check_paths(p.b, BEFORE, AFTER);
}

/* They may change queues meanwhile, and must never seem to be gone. */
SWITCH_TEST(bytes_stay_readable)
{
	long deadline = now_ms() + MAX_WAIT_MS;
	char *buf = new_buffer(BULK);
	long got;

	send_data(p.a, 0, BEFORE);
	wait_queued(p.b, BEFORE);
	switch_path(p);
	send_data(p.a, BEFORE, AFTER);
	do {
		CHECK_LT(now_ms(), deadline);
		CHECK(poll_now(p.b) & POLLIN);
		got = OK(recv(p.b, buf, BULK, MSG_PEEK | MSG_DONTWAIT));
		CHECK_GE(got, BEFORE);
		check_pattern(buf, 0, got);
	} while (got < BEFORE + AFTER);
	recv_data(p.b, 0, BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(one_recv_takes_all)
{
	char *buf = new_buffer(BULK);

	send_across_switch(p);
	wait_queued(p.b, BEFORE + AFTER);
	CHECK_EQ(recv(p.b, buf, BULK, MSG_DONTWAIT), BEFORE + AFTER);
	verify(buf, 0, BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(trunc_discards)
{
	send_across_switch(p);
	CHECK_EQ(recv(p.b, NULL, BEFORE + 10, MSG_TRUNC | MSG_WAITALL),
		 BEFORE + 10);
	recv_data(p.b, BEFORE + 10, AFTER - 10);
	check_paths(p.b, BEFORE, AFTER);
}
