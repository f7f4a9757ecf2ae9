// SPDX-License-Identifier: GPL-2.0
/* Who may create a socket. ib_sdp must be loaded. */

#include <kunit/test.h>
#include <linux/net.h>
#include <linux/sdp.h>
#include <net/net_namespace.h>

static int try_create(int family, bool kern)
{
	struct socket *sock;
	int err;

	err = __sock_create(&init_net, family, SOCK_STREAM, 0, &sock, kern);
	if (!err)
		sock_release(sock);
	return err;
}

static void only_user_space_is_served(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, try_create(AF_INET_SDP, false), 0);
	KUNIT_EXPECT_EQ(test, try_create(AF_INET6_SDP, false), 0);
	KUNIT_EXPECT_EQ(test, try_create(AF_INET_SDP, true), -EAFNOSUPPORT);
	KUNIT_EXPECT_EQ(test, try_create(AF_INET6_SDP, true), -EAFNOSUPPORT);
}

static struct kunit_case sdp_family_cases[] = {
	KUNIT_CASE(only_user_space_is_served),
	{}
};

static struct kunit_suite sdp_family_suite = {
	.name = "sdp_family",
	.test_cases = sdp_family_cases,
};

kunit_test_suite(sdp_family_suite);
