// SPDX-License-Identifier: GPL-2.0
/* TCP-MD5 signs only what goes by TCP, so a key keeps a stream off RDMA. */
#include "../harness/harness.h"

static int try_key(int fd, const char *key)
{
	struct address peer = address(HOST4, 0);
	struct tcp_md5sig sig = { .tcpm_keylen = strlen(key) };

	memcpy(&sig.tcpm_addr, &peer.sa, peer.len);
	memcpy(sig.tcpm_key, key, sig.tcpm_keylen);
	return setsockopt(fd, SOL_TCP, TCP_MD5SIG, &sig, sizeof(sig));
}

static int with_key(int policy, const char *key)
{
	int fd = socket_with_policy(AF_INET, policy);

	OK(try_key(fd, key));
	return fd;
}

static struct pair check_signed(int client_policy, int server_policy)
{
	int listener = listen_on(with_key(server_policy, "secret"), HOST4);
	struct pair p = join(with_key(client_policy, "secret"), listener,
			     HOST4);
	long before = rdma_bytes_received();

	transfer(p.a, p.b, 0, 4 * LARGE);
	transfer(p.b, p.a, 0, 4 * LARGE);
	CHECK_EQ(rdma_bytes_received(), before);
	return p;
}

FEATURE_TEST(both_stays_on_tcp)
{
	long before = counter("fallback_option");
	struct pair p = check_signed(SDP_POLICY_BOTH, SDP_POLICY_BOTH);

	wait_fallback(p.a, SDP_FALLBACK_OPTION);
	wait_fallback(p.b, SDP_FALLBACK_OPTION);
	check_column(p.a, COLUMN_FALLBACK, "option");
	CHECK_EQ(counter("fallback_option") - before, 2);
}

FEATURE_TEST(both_with_plain_peer)
{
	wait_fallback(check_signed(SDP_POLICY_BOTH, PLAIN_TCP).a,
		      SDP_FALLBACK_OPTION);
	wait_fallback(check_signed(PLAIN_TCP, SDP_POLICY_BOTH).b,
		      SDP_FALLBACK_OPTION);
}

FEATURE_TEST(tcp_policy)
{
	struct pair p = check_signed(SDP_POLICY_TCP, SDP_POLICY_TCP);

	check_fallback(p.a, SDP_FALLBACK_POLICY);
	check_fallback(p.b, SDP_FALLBACK_POLICY);
}

FEATURE_TEST(sdp_refuses_a_key)
{
	struct pair p = pair_with(SDP_POLICY_SDP, SDP_POLICY_SDP);

	FAILS(try_key(new_client(AF_INET), "secret"), ENOPROTOOPT);
	FAILS(try_key(new_listener(), "secret"), ENOPROTOOPT);
	FAILS(try_key(p.a, "secret"), ENOPROTOOPT);
	exchange(p.a, p.b);
}

/* It may be the change that is refused, or the connect(). */
FEATURE_TEST(key_is_not_lost_by_change_to_sdp)
{
	int listener = listen_on(with_key(SDP_POLICY_BOTH, "secret"), HOST4);
	int fd = with_key(SDP_POLICY_BOTH, "secret");

	CHECK_EQ(try_option(fd, SOL_SDP, SDP_POLICY, SDP_POLICY_SDP) ?:
		 try_connect(fd, local_name(listener)), -1);
}

FEATURE_TEST(keeps_out_those_without_the_key)
{
	int listener = listen_on(with_key(SDP_POLICY_BOTH, "secret"), HOST4);
	int clients[] = {
		with_key(SDP_POLICY_BOTH, "guess"),
		socket_with_policy(AF_INET, SDP_POLICY_BOTH),
		socket_with_policy(AF_INET, SDP_POLICY_SDP),
	};

	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		check_quiet(start_connect(clients[i], local_name(listener)),
			    POLLOUT);
	CHECK_EQ(poll_now(listener), 0);
}

/* A listener may have keys for some peers only. */
FEATURE_TEST(key_for_another_peer_does_not_matter)
{
	int listener = socket_with_policy(AF_INET6, SDP_POLICY_BOTH);
	struct address peer = address("2001:db8::99", 0);
	struct tcp_md5sig sig = { .tcpm_keylen = 1 };
	struct pair p;

	memcpy(&sig.tcpm_addr, &peer.sa, peer.len);
	OK(setsockopt(listener, SOL_TCP, TCP_MD5SIG, &sig, sizeof(sig)));
	p = join(new_client(AF_INET6), listen_on(listener, HOST6), HOST6);
	wait_rdma(p.b);
	exchange(p.a, p.b);
	CHECK_EQ(link_received(p.a), 100);
}
