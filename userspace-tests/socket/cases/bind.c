// SPDX-License-Identifier: GPL-2.0
/* Who may have which port, and on which interface. */
#include <ifaddrs.h>
#include <linux/filter.h>
#include <stdio.h>

#include "../harness/harness.h"

#define LOW_PORT	700
/* Enough for a fair choice between two listeners to pick each. */
#define SPREAD_TRIES	40

static int server_with(int option)
{
	int fd = new_server(AF_INET);

	set_option(fd, SOL_SOCKET, option, 1);
	return fd;
}

static int listen_at(int fd, int port)
{
	OK(try_bind(fd, HOST4, port));
	OK(listen(fd, 1));
	return fd;
}

static void check_serves(int listener)
{
	struct pair p = join(new_client(AF_INET), listener, HOST4);

	exchange(p.a, p.b);
}

TEST(port_zero_picks_a_port)
{
	int fd = bound_server();
	int port = local_port(fd);

	CHECK_GT(port, 0);
	OK(listen(fd, 1));
	check_address(local_name(fd), address(HOST4, port));
}

TEST(listen_without_bind)
{
	int fd = new_server(AF_INET);

	OK(listen(fd, 1));
	CHECK_GT(local_port(fd), 0);
	check_serves(fd);
}

TEST(bad_addresses)
{
	struct address addr = address(HOST4, 0);
	int fd = new_server(AF_INET);

	FAILS(bind(fd, &addr.sa, addr.len - 1), EINVAL);
	FAILS(bind(fd, &addr.sa, 0), EINVAL);
	addr.sa.sa_family = AF_UNIX;
	FAILS(bind(fd, &addr.sa, addr.len), EAFNOSUPPORT);
	FAILS(try_bind(fd, "192.0.2.99", 0), EADDRNOTAVAIL);
	check_serves(listen_on(fd, HOST4));
}

TEST(twice)
{
	FAILS(try_bind(bound_server(), HOST4, 0), EINVAL);
}

TEST(port_in_use)
{
	int port = local_port(bound_server());

	FAILS(try_bind(new_server(AF_INET), HOST4, port), EADDRINUSE);
	FAILS(try_bind(new_server(AF_INET), ANY4, port), EADDRINUSE);
	FAILS(try_bind(new_server(AF_INET6), ANY6, port), EADDRINUSE);
}

TEST(port_is_shared_with_tcp)
{
	int tcp = socket_with_policy(AF_INET, PLAIN_TCP);

	FAILS(try_bind(tcp, HOST4, local_port(new_listener())), EADDRINUSE);
	listen_on(tcp, HOST4);
	FAILS(try_bind(new_server(AF_INET), HOST4, local_port(tcp)),
	      EADDRINUSE);
}

TEST(close_frees_port)
{
	int listener = new_listener();
	int port = local_port(listener);

	OK(close(listener));
	check_serves(listen_at(new_server(AF_INET), port));
}

TEST(client_keeps_bound_port)
{
	int client = new_client(AF_INET);
	struct address name;
	struct pair p;

	OK(try_bind(client, HOST4, 0));
	name = local_name(client);
	p = join(client, new_listener(), HOST4);
	check_address(local_name(p.a), name);
	check_address(peer_name(p.b), name);
	exchange(p.a, p.b);
}

static void allow_only_source_port(int port)
{
	char range[16];

	OK(snprintf(range, sizeof(range), "%d %d", port, port));
	OK(try_sysctl(PORT_RANGE, range));
}

TEST(source_port_is_shared_between_destinations)
{
	int first = new_listener(), second = new_listener();
	int third = listener_with(PLAIN_TCP, HOST4);
	int tcp = socket_with_policy(AF_INET, PLAIN_TCP);
	struct pair p = join(new_client(AF_INET), first, HOST4), q;
	int port = local_port(p.a);

	/* An iWARP link needs a port of its own, so have one kept for reuse. */
	q = new_pair();
	OK(close(q.a));
	recv_eof(q.b);
	OK(close(q.b));
	allow_only_source_port(port);
	q = join(new_client(AF_INET), second, HOST4);
	CHECK_EQ(local_port(q.a), port);
	OK(try_connect(tcp, local_name(third)));
	CHECK_EQ(local_port(tcp), port);
	FAILS(try_connect(new_client(AF_INET), local_name(first)),
	      EADDRNOTAVAIL);
	exchange(p.a, p.b);
	exchange(q.a, q.b);
}

/* rdma_cm draws on the same range. */
DEFINE_TEST(links_share_a_source_port, SUITE_RDMA, ON_IB_OR_RXE)
{
	struct pair first = join(new_client(AF_INET), new_listener(), HOST4);
	long enough;

	allow_only_source_port(local_port(first.a));
	/* Three more, of two ends each. */
	enough = counter("links_made") + 2L * 3;
	for (int port = 20000; counter("links_made") < enough; port++) {
		int listener = new_server(AF_INET);
		struct pair p;

		set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
		listen_at(listener, port);
		p = join(new_client(AF_INET), listener, HOST4);
		exchange(p.a, p.b);
	}
}

TEST(bound_source_port_is_shared_by_consent)
{
	struct pair pairs[2];
	int port = 0;

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		int client = new_client(AF_INET);

		set_option(client, SOL_SOCKET, SO_REUSEADDR, 1);
		OK(try_bind(client, HOST4, port));
		port = local_port(client);
		pairs[i] = join(client, new_listener(), HOST4);
	}
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		exchange(pairs[i].a, pairs[i].b);
}

TEST(source_port_may_be_left_to_connect)
{
	int client = new_client(AF_INET);
	struct pair p;

	set_option(client, SOL_IP, IP_BIND_ADDRESS_NO_PORT, 1);
	OK(try_bind(client, HOST4, 0));
	CHECK_EQ(local_port(client), 0);
	p = join(client, new_listener(), HOST4);
	check_address(peer_name(p.b), local_name(p.a));
	exchange(p.a, p.b);
}

TEST(low_port_needs_privilege)
{
	drop_root();
	FAILS(try_bind(new_server(AF_INET), HOST4, LOW_PORT), EACCES);
}

TEST(low_port_then_drop_root)
{
	int before = server_with(SO_REUSEADDR);
	int after = server_with(SO_REUSEADDR);

	listen_at(before, LOW_PORT);
	OK(try_bind(after, HOST4, LOW_PORT + 1));
	drop_root();
	OK(listen(after, 1));
	check_serves(before);
	check_serves(after);
}

TEST(reuseaddr_restarts_server)
{
	int old = listen_on(server_with(SO_REUSEADDR), HOST4);
	struct pair p = join(new_client(AF_INET), old, HOST4);
	int port = local_port(old);

	OK(close(old));
	check_serves(listen_at(server_with(SO_REUSEADDR), port));
	exchange(p.a, p.b);
}

TEST(reuseaddr_allows_one_listener)
{
	int first = server_with(SO_REUSEADDR);
	int second = server_with(SO_REUSEADDR);

	OK(try_bind(first, HOST4, 0));
	OK(try_bind(second, HOST4, local_port(first)));
	OK(listen(first, 1));
	FAILS(listen(second, 1), EADDRINUSE);
	check_serves(first);
}

TEST(reuseport_needs_consent)
{
	int port = local_port(new_listener());

	FAILS(try_bind(server_with(SO_REUSEPORT), HOST4, port), EADDRINUSE);
}

TEST(reuseport_needs_same_user)
{
	int port = local_port(listen_on(server_with(SO_REUSEPORT), HOST4));

	drop_root();
	FAILS(try_bind(server_with(SO_REUSEPORT), HOST4, port), EADDRINUSE);
}

TEST(reuseport_spreads_load)
{
	int first = listen_on(server_with(SO_REUSEPORT), HOST4);
	int second = listen_at(server_with(SO_REUSEPORT), local_port(first));
	struct pollfd group[] = { { first, POLLIN, 0 }, { second, POLLIN, 0 } };
	bool served[2] = { };

	for (int tries = 0; !served[0] || !served[1]; tries++) {
		int client = connect_to(first);
		int chosen;

		CHECK_LT(tries, SPREAD_TRIES);
		CHECK_EQ(poll(group, 2, MAX_WAIT_MS), 1);
		chosen = group[0].revents ? 0 : 1;
		exchange(client, accept_from(group[chosen].fd));
		served[chosen] = true;
	}
}

TEST(reuseport_obeys_filter)
{
	struct sock_filter pick_second = BPF_STMT(BPF_RET | BPF_K, 1);
	struct sock_fprog program = { 1, &pick_second };
	int first = listen_on(server_with(SO_REUSEPORT), HOST4);
	int second = listen_at(server_with(SO_REUSEPORT), local_port(first));

	OK(setsockopt(first, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program,
		      sizeof(program)));
	for (int i = 0; i < 4; i++)
		check_serves(second);
	CHECK_EQ(poll_now(first), 0);
}

TEST(reuseport_outlives_first_member)
{
	int first = listen_on(server_with(SO_REUSEPORT), HOST4);
	int second = listen_at(server_with(SO_REUSEPORT), local_port(first));

	OK(close(first));
	check_serves(second);
}

static const char *rdma_interface(void)
{
	struct address host = address(HOST4, 0);
	struct ifaddrs *entry;

	OK(getifaddrs(&entry));
	for (; entry; entry = entry->ifa_next)
		if (entry->ifa_addr &&
		    !memcmp(entry->ifa_addr, &host.sa, host.len))
			return entry->ifa_name;
	FAIL("no interface has %s", HOST4);
}

static int on_interface(int fd, const char *name)
{
	OK(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, name, strlen(name)));
	return fd;
}

TEST(bindtodevice_serves_its_interface)
{
	int server = on_interface(new_server(AF_INET), rdma_interface());
	int client = on_interface(new_client(AF_INET), rdma_interface());
	struct pair p = join(client, listen_on(server, ANY4), HOST4);

	exchange(p.a, p.b);
}

TEST(bindtodevice_shuts_out_others)
{
	int server = listen_on(on_interface(new_server(AF_INET), "lo"), ANY4);
	struct address to = address(HOST4, local_port(server));

	FAILS(try_connect(new_client(AF_INET), to), ECONNREFUSED);
}

TEST(bindtodevice_shuts_out_others_after_listen)
{
	int server = on_interface(listen_on(new_server(AF_INET), ANY4), "lo");
	struct address to = address(HOST4, local_port(server));

	FAILS(try_connect(new_client(AF_INET), to), ECONNREFUSED);
}

SDP_TEST(last_bind_error)
{
	int fd = new_server(AF_INET);

	CHECK_EQ(get_option(fd, SOL_TCP, SDP_LAST_BIND_ERR), 0);
	FAILS(try_bind(fd, "127.0.0.1", 0), EADDRNOTAVAIL);
	CHECK_EQ(get_option(fd, SOL_TCP, SDP_LAST_BIND_ERR), -EADDRNOTAVAIL);
	FAILS(try_bind(fd, HOST4, local_port(bound_server())), EADDRINUSE);
	CHECK_EQ(get_option(fd, SOL_TCP, SDP_LAST_BIND_ERR), -EADDRINUSE);
	OK(try_bind(fd, HOST4, 0));
	CHECK_EQ(get_option(fd, SOL_TCP, SDP_LAST_BIND_ERR), 0);
}
