// SPDX-License-Identifier: GPL-2.0
/* The socket, IP and TCP options that ordinary programs use. */
#include "../harness/harness.h"

struct int_option {
	int level;
	int name;
	int value;
	int scale;	/* the kernel doubles buffer sizes */
	const char *label;
};

#define OPTION(level, name, value)	{ level, name, value, 1, #name }
#define DOUBLED(name, value)		{ SOL_SOCKET, name, value, 2, #name }

/* None has its default value, and accepted sockets inherit them all. */
static const struct int_option options[] = {
	OPTION(SOL_SOCKET, SO_KEEPALIVE, 1),
	OPTION(SOL_SOCKET, SO_MARK, 7),
	OPTION(SOL_SOCKET, SO_OOBINLINE, 1),
	OPTION(SOL_SOCKET, SO_RCVLOWAT, 10),
	OPTION(SOL_SOCKET, SO_REUSEADDR, 1),
	OPTION(SOL_SOCKET, SO_REUSEPORT, 1),
	DOUBLED(SO_RCVBUF, 50000),
	DOUBLED(SO_SNDBUF, 60000),
	OPTION(SOL_IP, IP_MINTTL, 2),
	OPTION(SOL_IP, IP_TOS, 0x10),
	OPTION(SOL_IP, IP_TTL, 33),
	OPTION(SOL_TCP, TCP_KEEPCNT, 4),
	OPTION(SOL_TCP, TCP_KEEPIDLE, 100),
	OPTION(SOL_TCP, TCP_KEEPINTVL, 20),
	OPTION(SOL_TCP, TCP_LINGER2, 17),
	OPTION(SOL_TCP, TCP_NODELAY, 1),
	OPTION(SOL_TCP, TCP_NOTSENT_LOWAT, 70000),
	OPTION(SOL_TCP, TCP_THIN_LINEAR_TIMEOUTS, 1),
	OPTION(SOL_TCP, TCP_USER_TIMEOUT, 90000),
};

static int with_options(int fd)
{
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		const struct int_option *option = &options[i];

		if (try_option(fd, option->level, option->name, option->value))
			FAIL("cannot set %s: %m", option->label);
	}
	return fd;
}

static void check_options(int fd)
{
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		const struct int_option *option = &options[i];
		int value = get_option(fd, option->level, option->name);
		int wanted = option->value * option->scale;

		if (value != wanted)
			FAIL("%s is %d, not %d", option->label, value, wanted);
	}
}

static void get_struct(int fd, int level, int name, void *value, size_t size)
{
	socklen_t len = size;

	OK(getsockopt(fd, level, name, value, &len));
	CHECK_EQ(len, size);
}

static struct tcp_info tcp_info(int fd)
{
	struct tcp_info info;

	get_struct(fd, SOL_TCP, TCP_INFO, &info, sizeof(info));
	return info;
}

TEST(set_before_connect)
{
	int client = with_options(new_client(AF_INET));
	struct pair p = join(client, new_listener(), HOST4);

	exchange(p.a, p.b);
	check_options(client);
}

TEST(set_after_connect)
{
	struct pair p = new_pair();

	check_options(with_options(p.a));
	check_options(with_options(p.b));
	exchange(p.a, p.b);
}

TEST(inherited)
{
	int listener = listen_on(with_options(new_server(AF_INET)), HOST4);
	struct timeval timeout;
	struct linger linger;
	struct pair p;

	set_linger(listener, 3);
	set_timeout(listener, SO_RCVTIMEO, 40000);
	set_timeout(listener, SO_SNDTIMEO, 50000);
	p = join(new_client(AF_INET), listener, HOST4);
	exchange(p.a, p.b);

	check_options(p.b);
	get_struct(p.b, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
	CHECK_EQ(linger.l_onoff, 1);
	CHECK_EQ(linger.l_linger, 3);
	get_struct(p.b, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	CHECK_EQ(timeout.tv_sec, 40);
	get_struct(p.b, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	CHECK_EQ(timeout.tv_sec, 50);
}

TEST(v6only_inherited)
{
	int server = new_server(AF_INET6);
	struct pair p;

	set_option(server, SOL_IPV6, IPV6_V6ONLY, 1);
	p = join(new_client(AF_INET6), listen_on(server, ANY6), HOST6);
	CHECK_EQ(get_option(p.b, SOL_IPV6, IPV6_V6ONLY), 1);
	FAILS(try_option(server, SOL_IPV6, IPV6_V6ONLY, 0), EINVAL);
}

TEST(bad_values)
{
	int fd = new_client(AF_INET);
	char byte = 1;

	FAILS(try_option(fd, SOL_TCP, 999, 1), ENOPROTOOPT);
	FAILS(try_option(fd, SOL_TCP, TCP_KEEPIDLE, 0), EINVAL);
	FAILS(try_option(fd, SOL_TCP, TCP_MAXSEG, 1), EINVAL);
	FAILS(setsockopt(fd, SOL_TCP, TCP_NODELAY, &byte, 1), EINVAL);
	FAILS(setsockopt(fd, SOL_TCP, TCP_NODELAY, NULL, sizeof(int)), EFAULT);
	CHECK_EQ(get_option(fd, SOL_TCP, TCP_NODELAY), 0);
}

static void check_reads_as_on(int tcp, int fd, int level, int name)
{
	CHECK_EQ(get_option(fd, level, name), get_option(tcp, level, name));
}

TEST(sizes_read_as_on_tcp)
{
	int tcp = socket_with_policy(AF_INET, PLAIN_TCP);
	struct pair p = join(new_client(AF_INET), new_listener(), HOST4);

	OK(try_connect(tcp, local_name(listener_with(PLAIN_TCP, HOST4))));
	check_reads_as_on(tcp, p.a, SOL_TCP, TCP_MAXSEG);
	check_reads_as_on(tcp, p.a, SOL_SOCKET, SO_SNDBUF);
	check_reads_as_on(tcp, p.a, SOL_SOCKET, SO_RCVBUF);
}

TEST(tcp_info_counts_bytes)
{
	struct pair p = new_pair();
	struct tcp_counts a = tcp_counts(p.a), b = tcp_counts(p.b);

	transfer(p.a, p.b, 0, 100);
	transfer(p.a, p.b, 100, BULK);
	CHECK_EQ(tcp_counts(p.b).received - b.received, 100 + BULK);
	WAIT_UNTIL(tcp_counts(p.a).acked - a.acked >= 100 + BULK);
	CHECK_EQ(tcp_counts(p.a).acked - a.acked, 100 + BULK);
	CHECK_EQ(tcp_counts(p.a).not_sent, 0);
}

TEST(tcp_info_counts_unsent_bytes)
{
	struct pair p = narrow_pair();
	long sent = (long)send_until_stuck(p.a);

	CHECK_GT(tcp_counts(p.a).not_sent, 0);
	CHECK_LE(tcp_counts(p.a).not_sent, sent);
	recv_data(p.b, 0, sent);
	WAIT_UNTIL(!tcp_counts(p.a).not_sent);
}

TEST(tcp_info_follows_state)
{
	int listener = new_listener(), client = new_client(AF_INET);
	struct pair p;

	CHECK_EQ(tcp_info(client).tcpi_state, TCP_CLOSE);
	CHECK_EQ(tcp_info(listener).tcpi_state, TCP_LISTEN);
	p = join(client, listener, HOST4);
	CHECK_EQ(tcp_info(p.a).tcpi_state, TCP_ESTABLISHED);
	CHECK_EQ(tcp_info(p.b).tcpi_state, TCP_ESTABLISHED);
	CHECK_GE(tcp_info(p.a).tcpi_snd_mss, 536);
	OK(shutdown(p.a, SHUT_WR));
	recv_eof(p.b);
	CHECK_EQ(tcp_info(p.b).tcpi_state, TCP_CLOSE_WAIT);
	WAIT_UNTIL(tcp_info(p.a).tcpi_state == TCP_FIN_WAIT2);
	OK(shutdown(p.b, SHUT_WR));
	recv_eof(p.a);
	WAIT_UNTIL(tcp_info(p.a).tcpi_state == TCP_CLOSE);
	WAIT_UNTIL(tcp_info(p.b).tcpi_state == TCP_CLOSE);
}

TEST(rcvlowat_holds_back_poll)
{
	struct pair p = new_pair();

	set_option(p.b, SOL_SOCKET, SO_RCVLOWAT, 200);
	send_data(p.a, 0, 199);
	wait_queued(p.b, 199);
	CHECK_EQ(poll_now(p.b), POLLOUT);
	send_data(p.a, 199, 1);
	wait_for(p.b, POLLIN);
	CHECK_EQ(recv_until_empty(p.b, 0), 200);
}

TEST(rcvlowat_holds_back_recv)
{
	struct pair p = new_pair();
	struct job *job;
	char buf[1000];

	set_option(p.b, SOL_SOCKET, SO_RCVLOWAT, 200);
	job = START(call_recv, .fd = p.b, .buf = buf, .len = sizeof(buf));
	wait_blocked(job);
	send_data(p.a, 0, 100);
	check_quiet(p.b, POLLIN);
	wait_blocked(job);
	send_data(p.a, 100, 200);
	CHECK_EQ(finish(job), 300);
	verify(buf, 0, 300);
}

TEST(rcvlowat_yields_to_eof)
{
	struct pair p = new_pair();

	set_option(p.b, SOL_SOCKET, SO_RCVLOWAT, 200);
	send_data(p.a, 0, 100);
	OK(shutdown(p.a, SHUT_WR));
	wait_for(p.b, POLLIN);
	CHECK_EQ(recv_until_eof(p.b, 0), 100);
}

TEST(rcvlowat_is_met_by_large_send)
{
	struct pair p = new_pair();
	struct job *job;

	set_option(p.b, SOL_SOCKET, SO_RCVLOWAT, LARGE / 2);
	job = START(sender, .fd = p.a, .len = LARGE);
	wait_for(p.b, POLLIN);
	set_option(p.b, SOL_SOCKET, SO_RCVLOWAT, 1);
	recv_data(p.b, 0, LARGE);
	finish(job);
}
