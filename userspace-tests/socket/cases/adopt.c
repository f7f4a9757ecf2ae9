// SPDX-License-Identifier: GPL-2.0
/* TCP_ULP "sdp": a plain TCP socket takes the policy both. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "../harness/harness.h"

static int try_adopt(int fd)
{
	return setsockopt(fd, SOL_TCP, TCP_ULP, "sdp", 3);
}

static int adopt(int fd)
{
	OK(try_adopt(fd));
	CHECK_EQ(get_option(fd, SOL_SDP, SDP_POLICY), SDP_POLICY_BOTH);
	return fd;
}

static int plain(void)
{
	return socket_with_policy(AF_INET, PLAIN_TCP);
}

static int connect_with(int policy, int listener)
{
	struct address to = local_name(listener);
	int fd = socket_with_policy(to.sa.sa_family, policy);

	OK(try_connect(fd, to));
	return fd;
}

static void check_linked(struct pair p)
{
	WAIT_UNTIL(has_link(p.a) && has_link(p.b));
	exchange(p.a, p.b);
	transfer(p.a, p.b, 0, LARGE);
	CHECK_EQ(link_received(p.a), 100);
	CHECK_EQ(link_received(p.b), 100 + LARGE);
}

static void check_still_plain(struct pair p)
{
	CHECK_LT(try_option(p.a, SOL_SDP, SDP_POLICY, SDP_POLICY_BOTH), 0);
	exchange(p.a, p.b);
}

POLICY_TEST(unused_sockets, ON_RDMA)
{
	static const char *const hosts[] = { HOST4, HOST6, HOST_MAPPED };

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		int family = address(hosts[i], 0).sa.sa_family;
		int client = adopt(socket_with_policy(family, PLAIN_TCP));
		int server = adopt(socket_with_policy(family, PLAIN_TCP));

		check_linked(join(client, listen_on(server, hosts[i]),
				  hosts[i]));
	}
}

POLICY_TEST(without_device, ON_NO_DEVICE)
{
	struct pair p = join(adopt(plain()),
			     adopt(listener_with(PLAIN_TCP, HOST4)), HOST4);

	exchange(p.a, p.b);
	check_fallback(p.b, SDP_FALLBACK_NO_DEVICE);
}

/* As under socket activation, its first client came before the adoption. */
POLICY_TEST(listener_with_a_client_waiting, ON_RDMA)
{
	int listener = listener_with(PLAIN_TCP, HOST4);
	int epoll = new_epoll(listener, EPOLLIN);
	struct pair p = { .a = connect_with(SDP_POLICY_BOTH, listener) };

	wait_fallback(p.a, SDP_FALLBACK_NO_LISTENER);
	send_data(p.a, 0, 1000);
	adopt(listener);
	check_column(listener, COLUMN_STATE, "0A");
	p.b = accept_from(listener);
	recv_data(p.b, 0, 1000);
	check_linked(p);

	p.a = connect_with(SDP_POLICY_BOTH, listener);
	CHECK_EQ(next_events(epoll, 30000), EPOLLIN);
	p.b = accept_from(listener);
	check_linked(p);
}

POLICY_TEST(listener_serves_a_strict_client, ON_RDMA)
{
	int listener = adopt(listener_with(PLAIN_TCP, HOST4));
	struct job *server = START(call_accept, .fd = listener);
	struct pair p = { .a = connect_with(SDP_POLICY_SDP, listener) };

	p.b = OK(finish(server));
	check_linked(p);
}

/* That call is TCP's own, so its child must never get bytes by a link. */
POLICY_TEST(listener_under_a_blocked_accept, ON_RDMA)
{
	int listener = listener_with(PLAIN_TCP, HOST4);
	struct job *server = START(call_accept, .fd = listener);
	struct pair p;

	wait_blocked(server);
	adopt(listener);
	p.b = connect_with(SDP_POLICY_BOTH, listener);
	p.a = OK(finish(server));
	wait_fallback(p.b, SDP_FALLBACK_NO_LISTENER);
	check_still_plain(p);

	p.a = connect_with(SDP_POLICY_BOTH, listener);
	p.b = accept_from(listener);
	check_linked(p);
}

static long connect_often(const struct job *job)
{
	for (int i = 0; i < 20; i++)
		connect_with(SDP_POLICY_BOTH, job->fd);
	return 0;
}

POLICY_TEST(listener_while_clients_come, ON_RDMA)
{
	int listener = listener_with(PLAIN_TCP, HOST4);
	struct job *clients = START(connect_often, .fd = listener);

	wait_for(listener, POLLIN);
	adopt(listener);
	for (int i = 0; i < 20; i++)
		wait_rdma(accept_from(listener));
	finish(clients);
}

POLICY_TEST(connection_with_unread_bytes, ON_RDMA)
{
	struct pair p = pair_with(PLAIN_TCP, PLAIN_TCP);

	adopt(p.a);
	wait_fallback(p.a, SDP_FALLBACK_NO_LISTENER);
	send_data(p.a, 0, 1000);
	wait_queued(p.b, 1000);
	adopt(p.b);
	recv_data(p.b, 0, 1000);
	check_linked(p);
}

POLICY_TEST(used_connection_is_refused, ON_RDMA)
{
	struct pair p = pair_with(PLAIN_TCP, PLAIN_TCP);

	send_data(p.a, 0, 10);
	FAILS(try_adopt(p.a), EISCONN);
	recv_data(p.b, 0, 10);
	FAILS(try_adopt(p.b), EISCONN);
	check_still_plain(p);
}

POLICY_TEST(connection_with_a_reader_is_refused, ON_RDMA)
{
	struct pair p = pair_with(PLAIN_TCP, PLAIN_TCP);
	struct job *reader = START(receiver, .fd = p.a, .len = 10);

	wait_blocked(reader);
	FAILS(try_adopt(p.a), EBUSY);
	send_data(p.b, 0, 10);
	finish(reader);
	check_still_plain(p);
}

POLICY_TEST(only_once_and_never_strict, ON_ANY)
{
	int fd = adopt(plain());

	FAILS(try_adopt(fd), EEXIST);
	FAILS(try_adopt(socket_with_policy(AF_INET, SDP_POLICY_TCP)), EEXIST);
	FAILS(try_option(fd, SOL_SDP, SDP_POLICY, SDP_POLICY_SDP), EOPNOTSUPP);
	FAILS(try_option(fd, SOL_SDP, SDP_UNSEEN_LISTEN, SDP_UNSEEN_SDP),
	      EOPNOTSUPP);
}

POLICY_TEST(policy_tcp_and_back, ON_RDMA)
{
	int listener = adopt(plain()), client = adopt(plain());
	struct pair p;

	set_option(listener, SOL_SDP, SDP_POLICY, SDP_POLICY_TCP);
	FAILS(setsockopt(listener, SOL_TCP, TCP_ULP, "tls", 3), ENOPROTOOPT);
	p = join(adopt(plain()), listen_on(listener, HOST4), HOST4);
	wait_fallback(p.a, SDP_FALLBACK_NO_LISTENER);
	exchange(p.a, p.b);
	check_fallback(p.b, SDP_FALLBACK_POLICY);

	set_option(client, SOL_SDP, SDP_POLICY, SDP_POLICY_TCP);
	set_option(client, SOL_SDP, SDP_POLICY, SDP_POLICY_BOTH);
	check_linked(join(client, listener_with(SDP_POLICY_BOTH, HOST4),
			  HOST4));
}

POLICY_TEST(options_are_kept, ON_RDMA)
{
	int listener = listener_with(PLAIN_TCP, HOST4), seconds;

	set_option(listener, SOL_TCP, TCP_DEFER_ACCEPT, 5);
	seconds = get_option(listener, SOL_TCP, TCP_DEFER_ACCEPT);
	CHECK_EQ(get_option(adopt(listener), SOL_TCP, TCP_DEFER_ACCEPT),
		 seconds);
}

static long ask_for_tls(const struct job *job)
{
	return setsockopt(job->fd, SOL_TCP, TCP_ULP, job->buf, 3);
}

/* The call enters TCP before the adoption, and waits there for its page. */
FEATURE_TEST(late_call_cannot_put_tls_under_it)
{
	int faults = OK(syscall(SYS_userfaultfd, 0)), fd = plain();
	char *page = new_buffer(PAGE), *value = new_buffer(PAGE);
	struct uffdio_register range = {
		.range = { (uintptr_t)page, PAGE },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	struct uffdio_copy copy = { (uintptr_t)page, (uintptr_t)value, PAGE,
				    0, 0 };
	struct uffd_msg fault;
	struct job *late;
	struct pair p;

	OK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	OK(ioctl(faults, UFFDIO_REGISTER, &range));
	late = START(ask_for_tls, .fd = fd, .buf = page);
	OK(read(faults, &fault, sizeof(fault)));

	set_option(adopt(fd), SOL_SDP, SDP_POLICY, SDP_POLICY_TCP);
	p = join(fd, listener_with(PLAIN_TCP, HOST4), HOST4);
	memcpy(value, "tls", sizeof("tls"));
	OK(ioctl(faults, UFFDIO_COPY, &copy));
	FAILS(finish(late), EEXIST);
	exchange(p.a, p.b);
}
