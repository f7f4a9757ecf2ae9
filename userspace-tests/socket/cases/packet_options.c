// SPDX-License-Identifier: GPL-2.0
/* Options that act on TCP's packets put a "both" stream on TCP. */
#include <time.h>

#include <linux/errqueue.h>
#include <linux/net_tstamp.h>

#include "../harness/harness.h"

#define PACING_RATE	(256 * KIB)

/* @set is applied before a link comes, or while there is one. */
static struct pair kept_on_tcp(void (*set)(int fd), bool linked)
{
	struct pair p;

	freeze_paths();
	p = pair_with(SDP_POLICY_BOTH, SDP_POLICY_BOTH);
	if (linked) {
		attach_link(p);
		exchange(p.a, p.b);
		CHECK_EQ(link_sent(p.a), 100);
		WAIT_UNTIL(!ioctl_value(p.a, TIOCOUTQ));
	}
	set(p.a);
	set_sysctl("attach_calls", 1);
	return p;
}

static void check_stays(struct pair p, bool linked)
{
	/* Without poll(), which a timestamp would end. */
	transfer(p.a, p.b, 0, 100);
	transfer(p.b, p.a, 0, 100);
	wait_fallback(p.a, SDP_FALLBACK_OPTION);
	CHECK_EQ(link_sent(p.a), linked ? 100 : 0);
}

#define OPTION_TEST(id)							\
	static void with_##id(bool linked);				\
	POLICY_TEST(id##_keeps_off_link, ON_RDMA)			\
	{								\
		with_##id(false);					\
	}								\
	POLICY_TEST(id##_ends_link, ON_RDMA)				\
	{								\
		with_##id(true);					\
	}								\
	static void with_##id(bool linked)

static void set_pacing(int fd)
{
	set_option(fd, SOL_SOCKET, SO_MAX_PACING_RATE, PACING_RATE);
	set_option(fd, SOL_TCP, TCP_NODELAY, 1);
}

OPTION_TEST(pacing)
{
	struct pair p = kept_on_tcp(set_pacing, linked);
	long start;

	/* TCP's first ten segments are not paced. */
	for (int i = 0; i < 10; i++)
		transfer(p.a, p.b, 0, 1);
	start = now_ms();
	transfer(p.a, p.b, 0, PACING_RATE);
	CHECK_GE(now_ms() - start, 400);
	check_stays(p, linked);
}

static void pass_all(int fd)
{
	set_filter(fd, ~0U);
}

OPTION_TEST(filter)
{
	struct pair p = kept_on_tcp(pass_all, linked);

	check_stays(p, linked);
	set_filter(p.a, 0);
	send_data(p.b, 0, 100);
	check_quiet(p.a, POLLIN);
	pass_all(p.a);
	recv_data(p.a, 0, 100);
}

/* Returns the data of the message's last control message, of @type. */
static const void *control_of(int fd, int flags, int type)
{
	const size_t room = 512;
	char byte;
	struct iovec vec = { &byte, 1 };
	struct msghdr msg = {
		.msg_iov = &vec, .msg_iovlen = 1,
		.msg_control = new_buffer(room), .msg_controllen = room,
	};

	OK(recvmsg(fd, &msg, flags));
	for (struct cmsghdr *c = CMSG_FIRSTHDR(&msg); c;
	     c = CMSG_NXTHDR(&msg, c))
		if (c->cmsg_type == type)
			return CMSG_DATA(c);
	FAIL("no control message of type %d", type);
}

static const struct sock_extended_err *wait_stamp(int fd)
{
	const struct sock_extended_err *stamp;

	wait_for(fd, POLLERR);
	stamp = control_of(fd, MSG_ERRQUEUE, IP_RECVERR);
	CHECK_EQ(stamp->ee_origin, SO_EE_ORIGIN_TIMESTAMPING);
	CHECK_EQ(stamp->ee_info, SCM_TSTAMP_ACK);
	return stamp;
}

static void stamp_acks(int fd)
{
	set_option(fd, SOL_SOCKET, SO_TIMESTAMPING,
		   SOF_TIMESTAMPING_TX_ACK | SOF_TIMESTAMPING_SOFTWARE |
		   SOF_TIMESTAMPING_OPT_ID | SOF_TIMESTAMPING_OPT_TSONLY);
}

OPTION_TEST(timestamps)
{
	struct pair p = kept_on_tcp(stamp_acks, linked);

	for (long pos = 0; pos < 3000; pos += 1000) {
		transfer(p.a, p.b, pos, 1000);
		CHECK_EQ(wait_stamp(p.a)->ee_data, pos + 999);
	}
	check_stays(p, linked);
}

static void stamp_arrivals(int fd)
{
	set_option(fd, SOL_SOCKET, SO_TIMESTAMP, 1);
}

/* It patches the kernel's code, which QEMU survives only with one processor. */
DEFINE_TEST(receive_timestamps_end_link, SUITE_BOUND, ON_IB)
{
	struct pair p = kept_on_tcp(stamp_arrivals, true);
	const struct timeval *stamp;

	check_stays(p, true);
	send_data(p.b, 0, 1);
	stamp = control_of(p.a, 0, SO_TIMESTAMP);
	CHECK_LE(time(NULL) - stamp->tv_sec, 1);
}

static long send_with_control(int fd, int type, int value, size_t len)
{
	/* Long words, for the header's alignment. */
	long control[CMSG_SPACE(sizeof(value)) / sizeof(long)] = { };
	struct iovec vec = { new_pattern(0, 100), 100 };
	struct msghdr msg = {
		.msg_iov = &vec, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};

	*CMSG_FIRSTHDR(&msg) = (struct cmsghdr){ CMSG_LEN(len), SOL_SOCKET,
						 type };
	memcpy(CMSG_DATA(CMSG_FIRSTHDR(&msg)), &value, sizeof(value));
	return sendmsg(fd, &msg, 0);
}

static void send_stamped(int fd)
{
	CHECK_EQ(send_with_control(fd, SO_TIMESTAMPING, SOF_TIMESTAMPING_TX_ACK,
				   sizeof(int)), 100);
}

OPTION_TEST(timestamp_of_one_send)
{
	struct pair p = kept_on_tcp(send_stamped, linked);

	recv_data(p.b, 0, 100);
	wait_stamp(p.a);
	check_stays(p, linked);
}

TEST(bad_control_message)
{
	struct pair p = new_pair();

	FAILS(send_with_control(p.a, SO_TIMESTAMPING, 0, 1), EINVAL);
	FAILS(send_with_control(p.a, 12345, 0, sizeof(int)), EINVAL);
	exchange(p.a, p.b);
}

/* Kernels that cannot send from a device's memory do not know the message. */
RDMA_TEST(device_memory_is_refused)
{
	const int scm_devmem_dmabuf = 79;
	struct pair p = new_pair();

	CHECK_LT(send_with_control(p.a, scm_devmem_dmabuf, 1, sizeof(int)), 0);
	CHECK(errno == EOPNOTSUPP || errno == EINVAL);
	exchange(p.a, p.b);
}

SDP_TEST(sdp_keeps_its_link)
{
	struct pair p = new_pair();

	set_pacing(p.a);
	pass_all(p.a);
	transfer(p.a, p.b, 0, LARGE);
	check_carried(p.a, LARGE, 0);
}
