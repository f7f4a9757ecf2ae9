// SPDX-License-Identifier: GPL-2.0
/* Which transport each pairing of policies gets, and the reason it shows. */
#include <stdio.h>
#include <sys/epoll.h>

#include "../harness/harness.h"

#define LOOPBACK4	"127.0.0.1"

static const char * const reason_names[] = {
	[SDP_FALLBACK_POLICY] = "policy",
	[SDP_FALLBACK_LOOPBACK] = "loopback",
	[SDP_FALLBACK_NO_DEVICE] = "no_device",
	[SDP_FALLBACK_NO_LISTENER] = "no_listener",
	[SDP_FALLBACK_TCP_PEER] = "tcp_peer",
	[SDP_FALLBACK_UNSEEN] = "unseen",
};

static long fallbacks(enum sdp_fallback reason)
{
	char name[32];

	OK(snprintf(name, sizeof(name), "fallback_%s", reason_names[reason]));
	return counter(name);
}

/* Why a "both" client does not use RDMA to reach a TCP server here. */
static enum sdp_fallback usual_reason(void)
{
	if (settings.device == ON_NO_DEVICE)
		return SDP_FALLBACK_NO_DEVICE;
	return SDP_FALLBACK_NO_LISTENER;
}

static int with_policy(int policy)
{
	return socket_with_policy(AF_INET, policy);
}

static void check_uses_rdma(int client, int listener, const char *host)
{
	long before = rdma_bytes_received();
	struct pair p = join(client, listener, host);

	wait_rdma(p.a);
	wait_rdma(p.b);
	exchange(p.a, p.b);
	CHECK_EQ(rdma_bytes_received() - before, 200);
}

/* The server must see one connection, with the client's bytes alone. */
static struct pair check_uses_tcp(int client, int listener, const char *host)
{
	long before = rdma_bytes_received();
	struct pair p = join(client, listener, host);

	exchange(p.a, p.b);
	CHECK_EQ(poll_now(p.b), POLLOUT);
	CHECK_EQ(poll_now(listener), 0);
	CHECK_EQ(rdma_bytes_received(), before);
	return p;
}

/* @fd need not be an SDP socket. */
static bool has_reason(int fd, enum sdp_fallback reason)
{
	struct sdp_info info;
	socklen_t len = sizeof(info);

	return !getsockopt(fd, SOL_SDP, SDP_INFO, &info, &len) &&
	       info.fallback == reason;
}

static void check_falls_back(int client, int listener, const char *host,
			     enum sdp_fallback reason)
{
	long before = fallbacks(reason);
	struct pair p = check_uses_tcp(client, listener, host);

	wait_fallback(client, reason);
	check_column(client, COLUMN_TCP_TX, "100");
	check_column(client, COLUMN_TCP_RX, "100");
	check_column(client, COLUMN_TRANSPORT, "tcp");
	check_column(client, COLUMN_FALLBACK, "%s", reason_names[reason]);
	check_column(client, COLUMN_STATE, "%02X", TCP_ESTABLISHED);
	CHECK_EQ(fallbacks(reason) - before, 1 + has_reason(p.b, reason));
}

static enum sdp_fallback servers_reason(const char *host)
{
	if (!strcmp(host, LOOPBACK4))
		return SDP_FALLBACK_LOOPBACK;
	if (settings.device == ON_NO_DEVICE)
		return SDP_FALLBACK_NO_DEVICE;
	return SDP_FALLBACK_TCP_PEER;
}

static void check_serves_tcp(int listener, const char *host)
{
	enum sdp_fallback reason = servers_reason(host);
	int family = address(host, 0).sa.sa_family;
	long before = fallbacks(reason);
	struct pair p = check_uses_tcp(socket_with_policy(family, PLAIN_TCP),
				       listener, host);

	wait_fallback(p.b, reason);
	CHECK_EQ(fallbacks(reason) - before, 1);
}

POLICY_TEST(tcp_client, ON_ANY)
{
	int client = with_policy(SDP_POLICY_TCP);

	check_falls_back(client, listener_with(SDP_POLICY_BOTH, HOST4), HOST4,
			 SDP_FALLBACK_POLICY);
	check_column(client, COLUMN_POLICY, "tcp");
}

POLICY_TEST(tcp_listener, ON_ANY)
{
	int listener = listener_with(SDP_POLICY_TCP, HOST4);

	check_uses_tcp(with_policy(PLAIN_TCP), listener, HOST4);
	check_falls_back(with_policy(SDP_POLICY_BOTH), listener, HOST4,
			 usual_reason());
}

POLICY_TEST(both_client_to_plain_tcp, ON_ANY)
{
	int client = with_policy(SDP_POLICY_BOTH);

	check_falls_back(client, listener_with(PLAIN_TCP, HOST4), HOST4,
			 usual_reason());
	check_column(client, COLUMN_POLICY, "both");
}

POLICY_TEST(both_client_to_plain_tcp_over_ipv6, ON_ANY)
{
	check_falls_back(socket_with_policy(AF_INET6, SDP_POLICY_BOTH),
			 listener_with(PLAIN_TCP, HOST6), HOST6,
			 usual_reason());
	check_falls_back(socket_with_policy(AF_INET6, SDP_POLICY_BOTH),
			 listener_with(PLAIN_TCP, HOST4), HOST_MAPPED,
			 usual_reason());
}

POLICY_TEST(both_client_to_closed_port, ON_ANY)
{
	int holder = with_policy(PLAIN_TCP);

	OK(try_bind(holder, HOST4, 0));
	FAILS(try_connect(with_policy(SDP_POLICY_BOTH), local_name(holder)),
	      ECONNREFUSED);
}

POLICY_TEST(both_on_loopback, ON_RDMA)
{
	check_falls_back(with_policy(SDP_POLICY_BOTH),
			 listener_with(SDP_POLICY_BOTH, LOOPBACK4), LOOPBACK4,
			 SDP_FALLBACK_LOOPBACK);
	check_falls_back(with_policy(SDP_POLICY_BOTH),
			 listener_with(SDP_POLICY_BOTH, ANY4), LOOPBACK4,
			 SDP_FALLBACK_LOOPBACK);
	check_falls_back(socket_with_policy(AF_INET6, SDP_POLICY_BOTH),
			 listener_with(SDP_POLICY_BOTH, "::1"), "::1",
			 SDP_FALLBACK_LOOPBACK);
}

POLICY_TEST(loopback_listener_is_closed_to_rdma, ON_RDMA)
{
	int listener = listener_with(SDP_POLICY_BOTH, LOOPBACK4);

	FAILS(try_connect(with_policy(SDP_POLICY_SDP), local_name(listener)),
	      ECONNREFUSED);
	check_quiet(listener, POLLIN);
}

POLICY_TEST(both_listener_serves_tcp, ON_ANY)
{
	int dual_stack = listener_with(SDP_POLICY_BOTH, ANY6);

	check_serves_tcp(listener_with(SDP_POLICY_BOTH, HOST4), HOST4);
	check_serves_tcp(dual_stack, HOST4);
	check_serves_tcp(dual_stack, HOST6);
}

POLICY_TEST(both_listener_serves_each_kind, ON_RDMA)
{
	int listener = listener_with(SDP_POLICY_BOTH, ANY4);

	check_uses_rdma(with_policy(SDP_POLICY_SDP), listener, HOST4);
	check_serves_tcp(listener, HOST4);
	check_uses_rdma(with_policy(SDP_POLICY_BOTH), listener, HOST4);
	check_serves_tcp(listener, LOOPBACK4);
}

POLICY_TEST(each_kind_wakes_accept, ON_RDMA)
{
	static const int clients[] = { PLAIN_TCP, SDP_POLICY_SDP };
	int listener = listener_with(SDP_POLICY_BOTH, HOST4);

	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		struct job *job = START(call_accept, .fd = listener);
		int client = with_policy(clients[i]);

		wait_blocked(job);
		OK(try_connect(client, local_name(listener)));
		exchange(client, (int)OK(finish(job)));
	}
}

POLICY_TEST(both_kinds_queue_together, ON_RDMA)
{
	int listener = listener_with(SDP_POLICY_BOTH, HOST4);
	int tcp = with_policy(PLAIN_TCP), sdp = with_policy(SDP_POLICY_SDP);
	int over_tcp = 0;

	OK(try_connect(tcp, local_name(listener)));
	OK(try_connect(sdp, local_name(listener)));
	set_nonblocking(listener, true);
	for (int i = 0; i < 2; i++) {
		int child;
		bool is_tcp;

		wait_for(listener, POLLIN);
		child = accept_from(listener);
		is_tcp = sdp_info(child).transport == SDP_TRANSPORT_TCP;
		exchange(is_tcp ? tcp : sdp, child);
		over_tcp += is_tcp;
	}
	CHECK_EQ(over_tcp, 1);
	FAILS(accept(listener, NULL, NULL), EAGAIN);
}

/* Here the two ends ask at about the same time. */
POLICY_TEST(every_pairing_gets_a_link, ON_RDMA)
{
	static const char * const hosts[] = { HOST4, HOST6, HOST_MAPPED };

	for (size_t i = 0; i < 4 * ARRAY_SIZE(hosts); i++) {
		int client = i & 1 ? SDP_POLICY_BOTH : SDP_POLICY_SDP;
		int server = i & 2 ? SDP_POLICY_BOTH : SDP_POLICY_SDP;
		const char *host = hosts[i / 4];
		int family = address(host, 0).sa.sa_family;

		check_uses_rdma(socket_with_policy(family, client),
				listener_with(server, host), host);
	}
}

POLICY_TEST(iwarp_must_be_asked_for, ON_SIW)
{
	int listener = listener_with(SDP_POLICY_BOTH, ANY4);
	struct pair p;

	set_sysctl("iwarp", 0);
	p = check_uses_tcp(with_policy(SDP_POLICY_BOTH), listener, HOST4);
	wait_fallback(p.a, SDP_FALLBACK_IWARP);
	wait_fallback(p.b, SDP_FALLBACK_IWARP);
	FAILS(try_connect(with_policy(SDP_POLICY_SDP), peer_name(p.a)),
	      ENETUNREACH);
}

POLICY_TEST(sdp_fails_without_device, ON_NO_DEVICE)
{
	int listener = listener_with(PLAIN_TCP, HOST4);

	FAILS(try_connect(with_policy(SDP_POLICY_SDP), local_name(listener)),
	      ENETUNREACH);
	check_quiet(listener, POLLIN);
}

POLICY_TEST(nonblocking_fallback_keeps_epoll, ON_ANY)
{
	int listener = listener_with(PLAIN_TCP, HOST4);
	int client = with_policy(SDP_POLICY_BOTH);
	int epoll = new_epoll(client, EPOLLIN | EPOLLOUT | EPOLLET);

	CHECK_EQ(next_events(epoll, 0), EPOLLOUT | EPOLLHUP);
	start_connect(client, local_name(listener));
	CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLOUT);
	CHECK_EQ(socket_error(client), 0);
	wait_fallback(client, usual_reason());
	CHECK(OK(fcntl(client, F_GETFL)) & O_NONBLOCK);

	send_data(accept_from(listener), 0, 100);
	WAIT_UNTIL(next_events(epoll, 0) & EPOLLIN);
	CHECK_EQ(recv_until_empty(client, 0), 100);
}

POLICY_TEST(fallback_keeps_bound_port, ON_ANY)
{
	int client = with_policy(SDP_POLICY_BOTH);
	struct address name;
	struct pair p;

	OK(try_bind(client, HOST4, 0));
	name = local_name(client);
	p = check_uses_tcp(client, listener_with(PLAIN_TCP, HOST4), HOST4);
	check_address(peer_name(p.b), name);
}

/* libsdp starts with "both", and applies its rules only after bind(). */
static int rebound(int before, int after)
{
	int fd = with_policy(before);

	OK(try_bind(fd, HOST4, 0));
	set_option(fd, SOL_SDP, SDP_POLICY, after);
	return fd;
}

POLICY_TEST(changed_to_sdp_after_bind, ON_RDMA)
{
	int listener = rebound(SDP_POLICY_BOTH, SDP_POLICY_SDP);

	OK(listen(listener, 1));
	check_uses_rdma(rebound(SDP_POLICY_TCP, SDP_POLICY_SDP), listener,
			HOST4);
}

POLICY_TEST(changed_to_tcp_after_bind, ON_RDMA)
{
	int listener = rebound(SDP_POLICY_SDP, SDP_POLICY_TCP);

	OK(listen(listener, 1));
	check_uses_tcp(with_policy(PLAIN_TCP), listener, HOST4);
	check_falls_back(rebound(SDP_POLICY_SDP, SDP_POLICY_TCP),
			 listener_with(PLAIN_TCP, HOST4), HOST4,
			 SDP_FALLBACK_POLICY);
}

static int if_unseen(int option, enum sdp_unseen action)
{
	int fd = with_policy(SDP_POLICY_BOTH);

	set_option(fd, SOL_SDP, option, action);
	CHECK_EQ(get_option(fd, SOL_SDP, option), action);
	OK(try_bind(fd, HOST4, 0));
	return fd;
}

POLICY_TEST(policy_serves_one_connect_if_others_are_unseen, ON_RDMA)
{
	int client = if_unseen(SDP_UNSEEN_CONNECT, SDP_UNSEEN_TCP);
	int listener = listener_with(SDP_POLICY_BOTH, HOST4);

	check_falls_back(client, listener, HOST4, SDP_FALLBACK_UNSEEN);
	OK(try_disconnect(client));
	set_option(client, SOL_SDP, SDP_POLICY, SDP_POLICY_BOTH);
	check_uses_rdma(client, listener, HOST4);
	OK(try_disconnect(client));
	check_falls_back(client, listener, HOST4, SDP_FALLBACK_UNSEEN);
}

POLICY_TEST(unseen_listen, ON_RDMA)
{
	int fd = if_unseen(SDP_UNSEEN_LISTEN, SDP_UNSEEN_TCP);

	OK(listen(fd, 1));
	check_fallback(check_uses_tcp(with_policy(SDP_POLICY_BOTH), fd,
				      HOST4).b, SDP_FALLBACK_UNSEEN);

	fd = if_unseen(SDP_UNSEEN_LISTEN, SDP_UNSEEN_SDP);
	OK(listen(fd, 1));
	CHECK_EQ(get_option(fd, SOL_SDP, SDP_POLICY), SDP_POLICY_SDP);

	fd = if_unseen(SDP_UNSEEN_LISTEN, SDP_UNSEEN_FAIL);
	FAILS(listen(fd, 1), EAFNOSUPPORT);
	FAILS(try_option(fd, SOL_SDP, SDP_UNSEEN_LISTEN, SDP_UNSEEN_FAIL + 1),
	      EINVAL);
	OK(listen(if_unseen(SDP_UNSEEN_CONNECT, SDP_UNSEEN_FAIL), 1));
}

/* It may be the change that is refused, or the listen(). */
POLICY_TEST(loopback_cannot_become_sdp, ON_RDMA)
{
	int fd = with_policy(SDP_POLICY_BOTH);

	OK(try_bind(fd, LOOPBACK4, 0));
	FAILS(try_option(fd, SOL_SDP, SDP_POLICY, SDP_POLICY_SDP) ?:
	      listen(fd, 1), EADDRNOTAVAIL);
}

POLICY_TEST(changed_after_disconnecting, ON_RDMA)
{
	int listener = listener_with(SDP_POLICY_BOTH, HOST4);
	int client = with_policy(SDP_POLICY_SDP);

	check_uses_rdma(client, listener, HOST4);
	OK(try_disconnect(client));
	CHECK_EQ(sdp_info(client).transport, SDP_TRANSPORT_NONE);
	set_option(client, SOL_SDP, SDP_POLICY, SDP_POLICY_TCP);
	check_uses_tcp(client, listener, HOST4);
	check_fallback(client, SDP_FALLBACK_POLICY);
	OK(try_disconnect(client));
	set_option(client, SOL_SDP, SDP_POLICY, SDP_POLICY_BOTH);
	check_uses_rdma(client, listener, HOST4);
}
