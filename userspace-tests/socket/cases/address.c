// SPDX-License-Identifier: GPL-2.0
/* Families, names, and the addresses that mean "this host". */
#include "../harness/harness.h"

/* Connects, and checks what each end calls the host and the ports. */
static void check_names(const char *bound, const char *dialled,
			const char *client_sees, const char *server_sees)
{
	int server = new_server(address(bound, 0).sa.sa_family);
	int client = new_client(address(dialled, 0).sa.sa_family);
	struct pair p = join(client, listen_on(server, bound), dialled);
	int server_port = local_port(server);
	int client_port = local_port(client);

	CHECK_GT(client_port, 0);
	check_address(local_name(server), address(bound, server_port));
	check_address(local_name(p.a), address(client_sees, client_port));
	check_address(peer_name(p.a), address(client_sees, server_port));
	check_address(local_name(p.b), address(server_sees, server_port));
	check_address(peer_name(p.b), address(server_sees, client_port));
	exchange(p.a, p.b);
}

TEST(ipv4)
{
	check_names(HOST4, HOST4, HOST4, HOST4);
}

TEST(ipv4_wildcard)
{
	check_names(ANY4, HOST4, HOST4, HOST4);
}

TEST(ipv6)
{
	check_names(HOST6, HOST6, HOST6, HOST6);
}

TEST(ipv6_wildcard)
{
	check_names(ANY6, HOST6, HOST6, HOST6);
}

TEST(mapped_client)
{
	check_names(HOST4, HOST_MAPPED, HOST_MAPPED, HOST4);
}

TEST(mapped_listener)
{
	check_names(HOST_MAPPED, HOST4, HOST4, HOST_MAPPED);
}

TEST(dual_stack_listener)
{
	check_names(ANY6, HOST4, HOST4, HOST_MAPPED);
}

static int v6only(int fd)
{
	set_option(fd, SOL_IPV6, IPV6_V6ONLY, 1);
	return fd;
}

TEST(v6only_listener_refuses_ipv4)
{
	int listener = listen_on(v6only(new_server(AF_INET6)), ANY6);
	struct address ipv4 = address(HOST4, local_port(listener));
	struct pair p;

	FAILS(try_connect(new_client(AF_INET), ipv4), ECONNREFUSED);
	p = join(new_client(AF_INET6), listener, HOST6);
	exchange(p.a, p.b);
}

TEST(v6only_client_refuses_mapped)
{
	struct address to = address(HOST_MAPPED, local_port(new_listener()));

	FAILS(try_connect(v6only(new_client(AF_INET6)), to), ENETUNREACH);
}

TEST(v6only_shares_port_with_ipv4)
{
	int listener4 = listen_on(new_server(AF_INET), ANY4);
	int listener6 = v6only(new_server(AF_INET6));
	struct pair p4, p6;

	OK(try_bind(listener6, ANY6, local_port(listener4)));
	OK(listen(listener6, 1));
	p4 = join(new_client(AF_INET), listener4, HOST4);
	p6 = join(new_client(AF_INET6), listener6, HOST6);
	exchange(p4.a, p4.b);
	exchange(p6.a, p6.b);
}

TEST(short_name_buffer)
{
	struct pair p = new_pair();
	struct address name = { .len = sizeof(name.sa.sa_family) };

	OK(getpeername(p.a, &name.sa, &name.len));
	CHECK_EQ(name.len, sizeof(name.in));
	CHECK_EQ(name.sa.sa_family, AF_INET);
	CHECK_EQ(name.in.sin_port, 0);
}

/* qperf's server binds [::] on family 27, and never tries IPv4. */
SDP_TEST(family_27_takes_ipv6_wildcard)
{
	int listener = listen_on(new_server(AF_INET), ANY6);
	struct pair p = join(new_client(AF_INET), listener, HOST4);

	check_address(local_name(listener),
		      address(ANY4, local_port(listener)));
	check_address(peer_name(p.b), local_name(p.a));
	exchange(p.a, p.b);
}

SDP_TEST(family_27_takes_mapped)
{
	int listener = listen_on(new_server(AF_INET), HOST_MAPPED);
	struct pair p = join(new_client(AF_INET), listener, HOST_MAPPED);

	check_address(peer_name(p.a), address(HOST4, local_port(listener)));
	exchange(p.a, p.b);
}

SDP_TEST(family_27_refuses_ipv6)
{
	int listener = listen_on(new_server(AF_INET6), HOST6);
	int fd = new_client(AF_INET);

	FAILS(try_bind(fd, HOST6, 0), EAFNOSUPPORT);
	FAILS(try_connect(fd, local_name(listener)), EAFNOSUPPORT);
}

/* Landlock lets such an address pass, whatever its port. */
static void check_sdp_label(int family, const char *host)
{
	struct address addr = local_name(listen_on(new_server(family), host));

	addr.sa.sa_family = socket_family(family, SDP_POLICY_SDP);
	FAILS(try_connect(new_client(family), addr), EAFNOSUPPORT);
	addr.in.sin_port = 0;
	FAILS(bind(new_server(family), &addr.sa, addr.len), EAFNOSUPPORT);
}

SDP_TEST(sin_family_27)
{
	check_sdp_label(AF_INET, HOST4);
}

SDP_TEST(sin6_family_28)
{
	check_sdp_label(AF_INET6, HOST6);
}

SDP_TEST(loopback_cannot_be_bound)
{
	FAILS(try_bind(new_server(AF_INET), "127.0.0.1", 0), EADDRNOTAVAIL);
	FAILS(try_bind(new_server(AF_INET6), "::1", 0), EADDRNOTAVAIL);
	FAILS(try_bind(new_server(AF_INET6), "::ffff:127.0.0.1", 0),
	      EADDRNOTAVAIL);
}

static void check_reaches_rdma(int family, const char *any, const char *host)
{
	int listener = listen_on(new_server(family), any);
	struct pair p = join(new_client(family), listener, host);

	exchange(p.a, p.b);
}

SDP_TEST(loopback_means_own_rdma_address)
{
	check_reaches_rdma(AF_INET, ANY4, "127.0.0.1");
	check_reaches_rdma(AF_INET6, ANY6, "::1");
}

SDP_TEST(wildcard_means_own_rdma_address)
{
	check_reaches_rdma(AF_INET, ANY4, ANY4);
	check_reaches_rdma(AF_INET6, ANY6, ANY6);
}
