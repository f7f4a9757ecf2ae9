// SPDX-License-Identifier: GPL-2.0
/* SDP's own options and sysctls. */
#include <limits.h>

#include "../harness/harness.h"

static int threshold_option(int fd)
{
	return get_option(fd, SOL_TCP, SDP_ZCOPY_THRESH);
}

static bool goes_by_zcopy(struct pair p, long len)
{
	long before = zcopy_sent(p.a);

	transfer(p.a, p.b, 0, len);
	return zcopy_sent(p.a) > before;
}

static void check_threshold(struct pair p, long threshold)
{
	CHECK_EQ(sdp_info(p.a).zcopy_threshold, threshold);
	if (threshold) {
		CHECK(!goes_by_zcopy(p, threshold - 1));
		CHECK(goes_by_zcopy(p, threshold));
	} else {
		CHECK(!goes_by_zcopy(p, LARGE));
	}
}

static void check_sysctl_refuses(const char *name, const char *text)
{
	long before = get_sysctl(name);

	if (!try_sysctl(name, text) || errno != EINVAL)
		FAIL("%s = %s did not give EINVAL (%m)", name, text);
	CHECK_EQ(get_sysctl(name), before);
}

RDMA_TEST(default_threshold)
{
	struct pair p = long_grace_pair();

	CHECK_EQ(get_sysctl("zcopy_threshold"), THRESHOLD);
	CHECK_EQ(threshold_option(p.a), -1);
	check_threshold(p, THRESHOLD);
}

RDMA_TEST(threshold_sysctl_reaches_open_sockets)
{
	struct pair p = long_grace_pair();

	set_sysctl("zcopy_threshold", 16 * KIB);
	check_threshold(p, 16 * KIB);
	set_sysctl("zcopy_threshold", 0);
	check_threshold(p, 0);
}

RDMA_TEST(threshold_option_overrides_sysctl)
{
	struct pair p = long_grace_pair();

	set_option(p.a, SOL_TCP, SDP_ZCOPY_THRESH, 0);
	check_threshold(p, 0);
	set_sysctl("zcopy_threshold", 0);
	set_option(p.a, SOL_TCP, SDP_ZCOPY_THRESH, 16 * KIB);
	/* The receiver's matters only in that it is not 0. */
	set_option(p.b, SOL_TCP, SDP_ZCOPY_THRESH, MIB);
	check_threshold(p, 16 * KIB);
}

RDMA_TEST(receiver_with_threshold_0_declines)
{
	long declined = counter("zcopy_miss_declined");
	struct pair p = long_grace_pair();

	set_option(p.b, SOL_TCP, SDP_ZCOPY_THRESH, 0);
	CHECK(!goes_by_zcopy(p, LARGE));
	CHECK_EQ(counter("zcopy_miss_declined") - declined, 1);
}

RDMA_TEST(threshold_option_is_inherited)
{
	int listener = new_listener();
	struct pair p;

	set_option(listener, SOL_TCP, SDP_ZCOPY_THRESH, 16 * KIB);
	p = join(new_client(AF_INET), listener, HOST4);
	CHECK_EQ(threshold_option(p.b), 16 * KIB);
	CHECK_EQ(sdp_info(p.b).zcopy_threshold, 16 * KIB);
}

SDP_TEST(threshold_option_range)
{
	static const int good[] = { 0, PAGE, MIB };
	static const int bad[] = { INT_MIN, -1, 1, PAGE - 1, MIB + 1, INT_MAX };
	int fd = new_client(AF_INET);

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		set_option(fd, SOL_TCP, SDP_ZCOPY_THRESH, good[i]);
		CHECK_EQ(threshold_option(fd), good[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		FAILS(try_option(fd, SOL_TCP, SDP_ZCOPY_THRESH, bad[i]),
		      EINVAL);
	FAILS(setsockopt(fd, SOL_TCP, SDP_ZCOPY_THRESH, good, 1), EINVAL);
	FAILS(setsockopt(fd, SOL_TCP, SDP_ZCOPY_THRESH, NULL, sizeof(int)),
	      EFAULT);
	CHECK_EQ(threshold_option(fd), MIB);
}

SDP_TEST(zcopy_mode_range)
{
	int fd = new_client(AF_INET);

	CHECK_EQ(zcopy_mode(fd), SDP_ZCOPY_AUTO);
	for (int mode = SDP_ZCOPY_AUTO; mode <= SDP_ZCOPY_WRITE; mode++) {
		set_zcopy_mode(fd, mode);
		CHECK_EQ(zcopy_mode(fd), mode);
	}
	FAILS(try_option(fd, SOL_SDP, SDP_ZCOPY_MODE, -1), EINVAL);
	FAILS(try_option(fd, SOL_SDP, SDP_ZCOPY_MODE, SDP_ZCOPY_WRITE + 1),
	      EINVAL);
	FAILS(setsockopt(fd, SOL_SDP, SDP_ZCOPY_MODE, "", 1), EINVAL);
	FAILS(setsockopt(fd, SOL_SDP, SDP_ZCOPY_MODE, NULL, sizeof(int)),
	      EFAULT);
	CHECK_EQ(zcopy_mode(fd), SDP_ZCOPY_WRITE);
}

RDMA_TEST(zcopy_mode_is_inherited)
{
	int listener = new_listener();
	struct pair p;

	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
	set_zcopy_mode(listener, SDP_ZCOPY_WRITE);
	p = join(new_client(AF_INET), listener, HOST4);
	CHECK_EQ(zcopy_mode(p.a), SDP_ZCOPY_AUTO);
	CHECK_EQ(zcopy_mode(p.b), SDP_ZCOPY_WRITE);
	transfer(p.a, p.b, 0, LARGE);
	check_zcopied(p, LARGE);
}

RDMA_TEST(zcopy_mode_governs_what_is_received)
{
	struct pair p = zcopy_pair(SDP_ZCOPY_WRITE);

	set_zcopy_mode(p.b, SDP_ZCOPY_READ);
	transfer(p.a, p.b, 0, LARGE);
	transfer(p.b, p.a, 0, LARGE);
	CHECK_EQ(sdp_info(p.a).zcopy_read_tx_bytes, LARGE);
	CHECK_EQ(sdp_info(p.a).zcopy_write_rx_bytes, LARGE);

	/* It may change at any time. */
	set_zcopy_mode(p.b, SDP_ZCOPY_WRITE);
	transfer(p.a, p.b, 0, LARGE);
	CHECK_EQ(sdp_info(p.a).zcopy_write_tx_bytes, LARGE);
}

SDP_TEST(sysctl_ranges)
{
	check_sysctl_refuses("zcopy_threshold", "-1");
	check_sysctl_refuses("zcopy_threshold", "1");
	check_sysctl_refuses("zcopy_threshold", "4095");
	check_sysctl_refuses("zcopy_threshold", "99999999999");
	check_sysctl_refuses("zcopy_threshold", "lots");
	check_sysctl_refuses("zcopy_grace_ms", "0");
	check_sysctl_refuses("zcopy_grace_ms", "10001");
	check_sysctl_refuses("connect_timeout_ms", "-1");
	check_sysctl_refuses("fallback_timeout_ms", "-1");
	check_sysctl_refuses("fallback_cache_ms", "-1");
	check_sysctl_refuses("attach_bytes", "-1");
	check_sysctl_refuses("attach_calls", "-1");
	check_sysctl_refuses("idle_ms", "0");
	check_sysctl_refuses("idle_ms", "86400001");
	check_sysctl_refuses("keep_ms", "-1");
	check_sysctl_refuses("keep_ms", "86400001");
	check_sysctl_refuses("service_port", "0");
	check_sysctl_refuses("service_port", "1024");
	check_sysctl_refuses("iwarp", "2");
	set_sysctl("zcopy_threshold", PAGE);
	CHECK_EQ(get_sysctl("zcopy_threshold"), PAGE);
}

SDP_TEST(sysctls_are_per_namespace)
{
	int outside = new_client(AF_INET);

	enter_new_netns();
	set_sysctl("zcopy_threshold", 16 * KIB);
	CHECK_EQ(sdp_info(new_client(AF_INET)).zcopy_threshold, 16 * KIB);
	CHECK_EQ(sdp_info(outside).zcopy_threshold, THRESHOLD);
}

SDP_TEST(policy_range)
{
	int fd = new_client(AF_INET);

	CHECK_EQ(get_option(fd, SOL_SDP, SDP_POLICY), SDP_POLICY_SDP);
	set_option(fd, SOL_SDP, SDP_POLICY, SDP_POLICY_BOTH);
	FAILS(try_option(fd, SOL_SDP, SDP_POLICY, -1), EINVAL);
	FAILS(try_option(fd, SOL_SDP, SDP_POLICY, SDP_POLICY_TCP + 1), EINVAL);
	FAILS(setsockopt(fd, SOL_SDP, SDP_POLICY, "", 1), EINVAL);
	CHECK_EQ(get_option(fd, SOL_SDP, SDP_POLICY), SDP_POLICY_BOTH);
}

RDMA_TEST(policy_is_fixed_by_listen_and_connect)
{
	int listener = new_listener();
	struct pair p = join(new_client(AF_INET), listener, HOST4);

	FAILS(try_option(listener, SOL_SDP, SDP_POLICY, SDP_POLICY_TCP),
	      EISCONN);
	FAILS(try_option(p.a, SOL_SDP, SDP_POLICY, SDP_POLICY_TCP), EISCONN);
	FAILS(try_option(p.b, SOL_SDP, SDP_POLICY, SDP_POLICY_TCP), EISCONN);
	exchange(p.a, p.b);
}

SDP_TEST(unknown_and_read_only_options)
{
	int fd = new_client(AF_INET), value;
	socklen_t len = sizeof(value);

	FAILS(try_option(fd, SOL_SDP, 999, 0), ENOPROTOOPT);
	FAILS(getsockopt(fd, SOL_SDP, 999, &value, &len), ENOPROTOOPT);
	FAILS(try_option(fd, SOL_SDP, SDP_INFO, 0), ENOPROTOOPT);
	FAILS(try_option(fd, SOL_TCP, SDP_LAST_BIND_ERR, 0), ENOPROTOOPT);
}

/* Each would let a program see or move TCP's bytes behind the module's back. */
SDP_TEST(ways_round_the_module_are_refused)
{
	int fd = new_client(AF_INET6);

	FAILS(setsockopt(fd, SOL_TCP, TCP_ULP, "tls", 3), ENOPROTOOPT);
	FAILS(try_option(fd, SOL_TCP, TCP_REPAIR, 1), ENOPROTOOPT);
	FAILS(try_option(fd, SOL_IPV6, IPV6_ADDRFORM, AF_INET), ENOPROTOOPT);
}

RDMA_TEST(zerocopy_receive_is_refused)
{
	struct tcp_zerocopy_receive request = { };
	socklen_t len = sizeof(request);

	FAILS(getsockopt(new_pair().b, SOL_TCP, TCP_ZEROCOPY_RECEIVE, &request,
			 &len), ENOPROTOOPT);
}
