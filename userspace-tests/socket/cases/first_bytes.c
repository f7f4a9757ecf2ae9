// SPDX-License-Identifier: GPL-2.0
/*
 * TCP_DEFER_ACCEPT and Fast Open, which tie the handshake to the first bytes.
 * An "sdp" end sends none by TCP, and must not be kept waiting for that.
 */
#include "../harness/harness.h"

/* Client and server, each without cookies. */
#define FAST_OPEN_ALL	0x207
#define DEFER_S		(2 * MAX_WAIT_MS / 1000)

static int deferring(int fd)
{
	set_option(fd, SOL_TCP, TCP_DEFER_ACCEPT, DEFER_S);
	return fd;
}

static void check_deferring_listener(int listener)
{
	int tcp = deferring(socket_with_policy(AF_INET, PLAIN_TCP));
	int client = connect_to(listener), child;

	CHECK_EQ(get_option(listener, SOL_TCP, TCP_DEFER_ACCEPT),
		 get_option(tcp, SOL_TCP, TCP_DEFER_ACCEPT));
	if (settings.mode->server_policy != SDP_POLICY_SDP &&
	    settings.mode->client_policy != SDP_POLICY_SDP &&
	    settings.mode->asking != ASK_AT_ONCE && !at_random())
		check_quiet(listener, POLLIN);
	allow_tcp();
	send_data(client, 0, 100);
	child = accept_from(listener);
	recv_data(child, 0, 100);
	exchange(client, child);
}

TEST(defer_accept)
{
	check_deferring_listener(listen_on(deferring(new_server(AF_INET)),
					   HOST4));
}

TEST(defer_accept_after_listen)
{
	check_deferring_listener(deferring(new_listener()));
}

POLICY_TEST(defer_accept_resumes_after_sdp_client, ON_RDMA)
{
	int listener = deferring(listener_with(SDP_POLICY_BOTH, HOST4));
	int client = socket_with_policy(AF_INET, PLAIN_TCP);
	struct pair p = join(socket_with_policy(AF_INET, SDP_POLICY_SDP),
			     listener, HOST4);

	exchange(p.a, p.b);
	CHECK_EQ(link_received(p.b), 100);
	/* The pause lasts a second. */
	OK(poll(NULL, 0, 2000));
	OK(try_connect(client, local_name(listener)));
	check_quiet(listener, POLLIN);
	send_data(client, 0, 100);
	recv_data(OK(accept(listener, NULL, NULL)), 0, 100);
}

/* On a client it holds back the handshake's last step. */
TEST(defer_accept_on_client)
{
	struct pair p = join(deferring(new_client(AF_INET)), new_listener(),
			     HOST4);

	exchange(p.a, p.b);
}

static int fast_listener(void)
{
	int fd = new_server(AF_INET);

	set_sysctl(FAST_OPEN, FAST_OPEN_ALL);
	set_option(fd, SOL_TCP, TCP_FASTOPEN, 16);
	CHECK_EQ(get_option(fd, SOL_TCP, TCP_FASTOPEN), 16);
	return listen_on(fd, HOST4);
}

/* @client has sent 100 bytes, which were in its SYN unless it is "sdp". */
static void check_opened(int client, int listener)
{
	bool fast = settings.mode->client_policy != SDP_POLICY_SDP;
	int child = accept_from(listener);
	struct tcp_info info;
	socklen_t len = sizeof(info);

	allow_tcp();
	recv_data(child, 0, 100);
	exchange(child, client);
	OK(getsockopt(client, SOL_TCP, TCP_INFO, &info, &len));
	CHECK_EQ(!!(info.tcpi_options & TCPI_OPT_SYN_DATA), fast);
}

TEST(fast_open_by_sendto)
{
	int listener = fast_listener(), client = new_client(AF_INET);
	struct address to = local_name(listener);

	CHECK_EQ(sendto(client, new_pattern(0, 100), 100, MSG_FASTOPEN, &to.sa,
			to.len), 100);
	check_opened(client, listener);
}

TEST(fast_open_by_connect)
{
	int listener = fast_listener(), client = new_client(AF_INET);

	set_option(client, SOL_TCP, TCP_FASTOPEN_CONNECT, 1);
	CHECK_EQ(get_option(client, SOL_TCP, TCP_FASTOPEN_CONNECT), 1);
	OK(try_connect(client, local_name(listener)));
	send_data(client, 0, 100);
	check_opened(client, listener);
}

TEST(fast_open_refused)
{
	struct address to = local_name(bound_server());

	set_sysctl(FAST_OPEN, FAST_OPEN_ALL);
	FAILS(sendto(new_client(AF_INET), "x", 1, MSG_FASTOPEN | MSG_NOSIGNAL,
		     &to.sa, to.len), ECONNREFUSED);
}

TEST(fast_listener_serves_others)
{
	struct pair p = join(new_client(AF_INET), fast_listener(), HOST4);

	exchange(p.b, p.a);
}
