// SPDX-License-Identifier: GPL-2.0
/*
 * The link falls silent with ZCopy under way, and no call overruns. The shipped
 * sysctls hold, but for the grace. Afterwards the stream has to be whole.
 */
#include <limits.h>
#include <linux/sockios.h>

#include "../harness/harness.h"

#define MARGIN_MS	250
#define TIMEOUT_MS	300
#define STREAM		MIB
/* A probe after 2 s, 3 s for its answer, and the timers' slack. */
#define SILENCE_MS	5500
#define ERROR_MS	30

#define WITHIN(ms, call) ({						\
	long start_ = now_ms();						\
	long got_ = (call);						\
									\
	CHECK_LE(now_ms() - start_, ms);				\
	got_;								\
})

static struct pair quiet_pair(struct policies policies,
			      enum sdp_zcopy_mode mode)
{
	/* This also forgets that an earlier case has found the peer slow. */
	set_sysctl("fallback_cache_ms", get_sysctl("fallback_cache_ms"));
	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
	return linked_pair(policies, mode);
}

/* The sender's adapter vanishes just after it has offered its buffer. */
static struct job *offer_and_vanish(struct pair p, struct job *job)
{
	*job = (struct job){ .run = sender, .fd = p.a, .len = STREAM };
	start_job(job);
	wait_offered(p.b, STREAM);
	set_deaf(true);
	return job;
}

/* Checks what a call has got. Returns how much that is. */
static size_t took(long result, const char *buf, size_t pos, int error)
{
	if (result < 0) {
		CHECK_EQ(errno, error);
		return 0;
	}
	CHECK_GT(result, 0);
	verify(buf, pos, result);
	return result;
}

/* @buf, of which calls have filled @pos bytes, must get nothing more. */
static void recover(struct pair p, struct job *job, const char *buf, size_t pos)
{
	set_deaf(false);
	set_timeout(p.b, SO_RCVTIMEO, 0);
	recv_data(p.b, pos, STREAM - pos);
	finish(job);
	check_zeroed(buf + pos, STREAM - pos);
	exchange(p.a, p.b);
}

static void poll_in_vain(struct policies policies, size_t step)
{
	struct pair p = quiet_pair(policies, SDP_ZCOPY_READ);
	char *buf = new_buffer(2 * STREAM);
	size_t pos = 0;
	struct job job;

	offer_and_vanish(p, &job);
	for (int i = 0; i < 8 && pos < STREAM; i++)
		pos += took(WITHIN(MARGIN_MS,
				   recv(p.b, buf + pos, step, MSG_DONTWAIT)),
			    buf + pos, pos, EAGAIN);
	recover(p, &job, buf, pos);
}

BOUND_TEST(nonblocking_recv)
{
	poll_in_vain(policies, STREAM);
}

/* Its Reads fill the receive queue, and not its own buffer. */
BOUND_TEST(small_nonblocking_recv)
{
	poll_in_vain(policies, PAGE / 2);
}

BOUND_TEST(recv_timeout)
{
	struct pair p = quiet_pair(policies, SDP_ZCOPY_READ);
	char *buf = new_buffer(STREAM);
	struct job job;

	offer_and_vanish(p, &job);
	set_timeout(p.b, SO_RCVTIMEO, TIMEOUT_MS);
	recover(p, &job, buf,
		took(WITHIN(TIMEOUT_MS + MARGIN_MS,
			    recv(p.b, buf, STREAM, MSG_WAITALL)),
		     buf, 0, EAGAIN));
}

static long interrupt_in_time(struct job *job)
{
	wait_blocked(job);
	return WITHIN(MARGIN_MS, interrupt(job));
}

BOUND_TEST(signal_in_read)
{
	struct pair p = quiet_pair(policies, SDP_ZCOPY_READ);
	char *buf = new_buffer(STREAM);
	struct job job, *reader;

	offer_and_vanish(p, &job);
	reader = START(call_recv, .fd = p.b, .buf = buf, .len = STREAM,
		       .flags = MSG_WAITALL);
	recover(p, &job, buf, took(interrupt_in_time(reader), buf, 0, EINTR));
}

BOUND_TEST(nonblocking_recv_behind_another)
{
	struct pair p = quiet_pair(policies, SDP_ZCOPY_READ);
	char *buf = new_buffer(STREAM), byte;
	struct job job, *reader;

	offer_and_vanish(p, &job);
	reader = START(call_recv, .fd = p.b, .buf = buf, .len = STREAM,
		       .flags = MSG_WAITALL);
	wait_blocked(reader);
	FAILS(WITHIN(MARGIN_MS, recv(p.b, &byte, 1, MSG_DONTWAIT)), EAGAIN);
	recover(p, &job, buf, took(interrupt_in_time(reader), buf, 0, EINTR));
}

/* The peer has the key to the reader's buffer, and answers no cancel. */
BOUND_TEST(signal_in_wait_for_write)
{
	struct pair p = quiet_pair(policies, SDP_ZCOPY_WRITE);
	char *buf = new_buffer(STREAM);
	struct job *reader;
	long sent;

	transfer(p.a, p.b, 0, STREAM);
	sent = messages_besides_credits();
	reader = START(call_recv, .fd = p.b, .buf = buf, .len = STREAM);
	WAIT_UNTIL(messages_besides_credits() > sent);
	wait_blocked(reader);
	set_deaf(true);
	FAILS(interrupt_in_time(reader), EINTR);
	CHECK_EQ(sdp_info(p.b).last_loss, SDP_LOSS_STALL);
	recover(p, START(sender, .fd = p.a, .len = STREAM), buf, 0);
}

/* The peer gets just what the call has reported, though @buf is reused. */
static void deliver(struct pair p, char *buf, long sent, int error)
{
	if (sent < 0)
		CHECK_EQ(errno, error);
	memset(buf, 0, STREAM);
	WITHIN(MARGIN_MS, OK(close(p.a)));
	set_deaf(false);
	CHECK_EQ(recv_until_eof(p.b, 0), sent < 0 ? 0 : sent);
}

BOUND_TEST(send_timeout)
{
	struct pair p = quiet_pair(policies, SDP_ZCOPY_READ);
	char *buf = new_pattern(0, STREAM);

	set_timeout(p.a, SO_SNDTIMEO, TIMEOUT_MS);
	set_deaf(true);
	deliver(p, buf,
		WITHIN(TIMEOUT_MS + MARGIN_MS, send(p.a, buf, STREAM, 0)),
		EAGAIN);
}

BOUND_TEST(signal_in_send)
{
	struct pair p = quiet_pair(policies, SDP_ZCOPY_READ);
	char *buf = new_pattern(0, STREAM);
	struct job *job = START(call_send, .fd = p.a, .buf = buf,
				.len = STREAM);

	wait_offered(p.b, STREAM);
	set_deaf(true);
	deliver(p, buf, interrupt_in_time(job), EINTR);
}

BOUND_TEST(nonblocking_send)
{
	struct pair p = quiet_pair(policies, SDP_ZCOPY_READ);
	char *buf = new_pattern(0, STREAM);

	set_deaf(true);
	deliver(p, buf, WITHIN(MARGIN_MS, send(p.a, buf, STREAM, MSG_DONTWAIT)),
		EAGAIN);
}

/* The bytes have left, but are kept for want of an acknowledgment. */
BOUND_TEST(retained_bytes_count)
{
	struct pair p = quiet_pair(policies, SDP_ZCOPY_READ);
	const long len = 3 * PAGE / 2;
	long held;

	WAIT_UNTIL(!ioctl_value(p.a, SIOCOUTQ) && !ioctl_value(p.b, SIOCOUTQ));
	held = counter("host_buffer_bytes");
	set_deaf(true);
	send_data(p.a, 0, len);
	CHECK_EQ(ioctl_value(p.a, SIOCOUTQNSD), 0);
	CHECK_EQ(ioctl_value(p.a, SIOCOUTQ), len);
	CHECK_GE(counter("host_buffer_bytes") - held, len);
	set_option(p.a, SOL_SOCKET, SO_SNDBUF, PAGE);
	check_quiet(p.a, POLLOUT);
	set_deaf(false);
	recv_data(p.b, 0, len);
	wait_for(p.a, POLLOUT);
}

/* One peer's many connections cost an event loop just one wait. */
BOUND_TEST(many_connections)
{
	char *buf = new_buffer(STREAM);
	struct job jobs[8];
	struct pair p[ARRAY_SIZE(jobs)];
	size_t pos[ARRAY_SIZE(jobs)];
	long start;

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		p[i] = quiet_pair(policies, SDP_ZCOPY_READ);
		offer_and_vanish(p[i], &jobs[i]);
		set_deaf(false);
	}
	set_deaf(true);
	start = now_ms();
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		pos[i] = took(recv(p[i].b, buf, STREAM, MSG_DONTWAIT), buf, 0,
			      EAGAIN);
	CHECK_LE(now_ms() - start, MARGIN_MS);

	set_deaf(false);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		recv_data(p[i].b, pos[i], STREAM - pos[i]);
		finish(&jobs[i]);
	}
}

DEFINE_TEST(pause_after_silence, SUITE_BOUND, ON_IB)
{
	struct pair p = quiet_pair(all_both, SDP_ZCOPY_READ);

	set_deaf(true);
	WITHIN(SILENCE_MS, (transfer(p.a, p.b, 0, STREAM), 0));
	CHECK_EQ(sdp_info(p.a).losses, 1);
}

/* No timer has a part in it. */
DEFINE_TEST(pause_after_error, SUITE_BOUND, ON_IB)
{
	for (long len = 1; len <= STREAM; len *= 4) {
		struct pair p = quiet_pair(all_both, SDP_ZCOPY_READ);

		/* Nagle's rule can cost any large send a delayed ACK. */
		set_option(p.a, SOL_TCP, TCP_NODELAY, len > LARGE);
		arm_kill(0);
		WITHIN(ERROR_MS, (transfer(p.a, p.b, 0, len), 0));
		CHECK(disarm_kill());
		CHECK_EQ(sdp_info(p.a).losses, 1);
	}
}

/* TCP wakes nobody for so few bytes, and a strict end is never idle. */
DEFINE_TEST(low_water_mark_across_silence, SUITE_BOUND, ON_IB)
{
	struct pair p = quiet_pair(mixed, SDP_ZCOPY_READ);

	set_option(p.a, SOL_SOCKET, SO_RCVLOWAT, 100);
	send_data(p.b, 0, 90);
	OK(poll(NULL, 0, 20000));
	set_deaf(true);
	send_data(p.b, 90, 10);
	WITHIN(SILENCE_MS, wait_for(p.a, POLLIN));
	recv_data(p.a, 0, 100);
}

/* The peer has yet to repeat its byte, and TCP to deliver ours. */
DEFINE_TEST(linger_after_loss, SUITE_BOUND, ON_IB)
{
	struct pair p = quiet_pair(all_both, SDP_ZCOPY_READ);
	size_t len;
	long start;

	set_sysctl("attach_bytes", INT_MAX);
	set_sysctl("attach_calls", INT_MAX);
	send_data(p.b, 0, 1);
	recv_data(p.a, 0, 1);
	arm_kill(0);
	send_data(p.a, 0, 1);
	WAIT_UNTIL(sdp_info(p.a).losses);
	len = send_until_full(p.a, 1);
	set_linger(p.a, 2);
	start = now_ms();
	WITHIN(2000 + MARGIN_MS, OK(close(p.a)));
	CHECK_GE(now_ms() - start, 1990);
	CHECK_EQ(recv_until_eof(p.b, 0), len);
}

DEFINE_TEST(link_that_keeps_failing_backs_off, SUITE_BOUND, ON_IB)
{
	struct pair p = quiet_pair(all_both, SDP_ZCOPY_READ);

	for (long ms = 1000; ms <= 16000; ms *= 4) {
		long pause;

		/* If both ends have asked, the slower has to hear of it. */
		OK(poll(NULL, 0, QUIET_MS));
		pause = lose_and_regain(p);
		CHECK_GE(pause, ms - ms / 100);
		CHECK_LE(pause, ms + ms / 8 + MARGIN_MS);
	}
}

/* The link's bytes wait for long, but behind others that keep moving. */
DEFINE_TEST(user_timeout_behind_tcp, SUITE_BOUND, ON_IB)
{
	struct pair p;

	freeze_paths();
	p = pair_with(SDP_POLICY_BOTH, SDP_POLICY_BOTH);
	set_option(p.b, SOL_SOCKET, SO_RCVBUF, NARROW_BUFFER);
	make_room(p.a);
	send_data(p.a, 0, STREAM);
	attach_link(p);
	set_option(p.a, SOL_TCP, TCP_USER_TIMEOUT, 2000);
	send_data(p.a, STREAM, PAGE);
	for (long pos = 0; pos < STREAM; pos += THRESHOLD) {
		recv_data(p.b, pos, THRESHOLD);
		OK(poll(NULL, 0, 250));
	}
	recv_data(p.b, STREAM, PAGE);
	CHECK_EQ(link_received(p.b), PAGE);
}

DEFINE_TEST(strict_wait_ends_with_user_timeout, SUITE_BOUND, ON_IB)
{
	struct pair p = quiet_pair(all_sdp, SDP_ZCOPY_READ);
	long start = now_ms();

	set_option(p.a, SOL_TCP, TCP_USER_TIMEOUT, 12000);
	set_deaf(true);
	send_data(p.a, 0, 100);
	wait_for(p.a, POLLERR);
	CHECK_GE(now_ms() - start, 12000);
	CHECK_LE(now_ms() - start, 12000 + MARGIN_MS);
	CHECK_EQ(socket_error(p.a), ETIMEDOUT);
	recv_reset(p.b);
}

/* A corked buffer must not keep the program from adding to it. */
BOUND_TEST(cork_below_notsent_lowat)
{
	const long len = 10 * KIB;
	struct pair p = linked_pair(policies, SDP_ZCOPY_AUTO);
	long start = now_ms();

	set_option(p.a, SOL_TCP, TCP_NOTSENT_LOWAT, 16 * KIB);
	CHECK_EQ(send(p.a, new_pattern(0, len), len, MSG_MORE), len);
	wait_for(p.a, POLLOUT);
	CHECK_LT(now_ms() - start, QUIET_MS);
	recv_data(p.b, 0, len);
}
