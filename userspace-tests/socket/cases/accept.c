// SPDX-License-Identifier: GPL-2.0
/* The listening end. */
#include <sys/resource.h>

#include "../harness/harness.h"

TEST(nonblocking)
{
	int listener = new_listener();
	int client, child;

	set_nonblocking(listener, true);
	FAILS(accept(listener, NULL, NULL), EAGAIN);
	client = connect_to(listener);
	CHECK_EQ(wait_for(listener, POLLIN), POLLIN);
	child = accept_from(listener);
	CHECK(!(OK(fcntl(child, F_GETFL)) & O_NONBLOCK));
	CHECK_EQ(poll_now(listener), 0);
	FAILS(accept(listener, NULL, NULL), EAGAIN);
	exchange(client, child);
}

TEST(address_and_flags)
{
	int listener = new_listener(), client = connect_to(listener);
	struct address peer = { .len = sizeof(peer.in6) };
	int child = OK(accept4(listener, &peer.sa, &peer.len,
			       SOCK_NONBLOCK | SOCK_CLOEXEC));

	check_address(peer, local_name(client));
	CHECK(OK(fcntl(child, F_GETFL)) & O_NONBLOCK);
	CHECK(OK(fcntl(child, F_GETFD)) & FD_CLOEXEC);
	exchange(client, child);
}

TEST(wakes_each_acceptor)
{
	int listener = new_listener();
	struct job *first = START(call_accept, .fd = listener);
	struct job *second = START(call_accept, .fd = listener);

	wait_blocked(first);
	wait_blocked(second);
	allow_tcp();
	send_data(connect_to(listener), 0, 100);
	send_data(connect_to(listener), 0, 100);
	recv_data((int)OK(finish(first)), 0, 100);
	recv_data((int)OK(finish(second)), 0, 100);
}

TEST(in_order_of_arrival)
{
	int listener = new_listener();
	int first = connect_to(listener), second;

	wait_for(listener, POLLIN);
	second = connect_to(listener);
	exchange(first, accept_from(listener));
	exchange(second, accept_from(listener));
}

TEST(after_client_has_closed)
{
	int listener = new_listener(), client = connect_to(listener);

	allow_tcp();
	send_data(client, 0, 1000);
	OK(close(client));
	CHECK_EQ(recv_until_eof(OK(accept(listener, NULL, NULL)), 0), 1000);
}

TEST(after_client_has_reset)
{
	int listener = new_listener(), client = connect_to(listener);

	wait_for(listener, POLLIN);
	abort_connection(client);
	recv_reset(OK(accept(listener, NULL, NULL)));
}

TEST(out_of_descriptors_loses_nothing)
{
	int listener = new_listener(), client = connect_to(listener);
	struct rlimit usual, none;

	wait_for(listener, POLLIN);
	OK(getrlimit(RLIMIT_NOFILE, &usual));
	none = (struct rlimit){ .rlim_max = usual.rlim_max };
	OK(setrlimit(RLIMIT_NOFILE, &none));
	FAILS(accept(listener, NULL, NULL), EMFILE);
	OK(setrlimit(RLIMIT_NOFILE, &usual));
	exchange(client, accept_from(listener));
}

TEST(listen_again_grows_backlog)
{
	int listener = full_listener(), client;

	OK(listen(listener, SMALL_BACKLOG + 1));
	client = connect_to(listener);
	for (int i = 0; i < full_backlog(); i++)
		accept_from(listener);
	exchange(client, accept_from(listener));
}

TEST(child_outlives_listener)
{
	int listener = new_listener();
	struct address name = local_name(listener);
	struct pair p = join(new_client(AF_INET), listener, HOST4);

	OK(close(listener));
	FAILS(try_connect(new_client(AF_INET), name), ECONNREFUSED);
	exchange(p.a, p.b);
}

TEST(close_resets_unaccepted)
{
	int listener = new_listener(), client = connect_to(listener);

	wait_for(listener, POLLIN);
	OK(close(listener));
	recv_reset(client);
}

TEST(shutdown_stops_listening)
{
	int listener = new_listener();
	struct address name = local_name(listener);
	struct job *job = START(call_accept, .fd = listener);
	struct pair p;

	wait_blocked(job);
	OK(shutdown(listener, SHUT_RDWR));
	FAILS(finish(job), EINVAL);
	FAILS(try_connect(new_client(AF_INET), name), ECONNREFUSED);

	OK(listen(listener, 1));
	p = join(new_client(AF_INET), listener, HOST4);
	exchange(p.a, p.b);
}
