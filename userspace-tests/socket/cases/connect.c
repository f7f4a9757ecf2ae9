// SPDX-License-Identifier: GPL-2.0
/* The connecting end. A full backlog is what keeps a connect pending. */
#include "../harness/harness.h"

static long call_connect(const struct job *job)
{
	return try_connect(job->fd, *(const struct address *)job->data);
}

static void check_connects_again(int fd, int listener)
{
	struct pair p;

	set_nonblocking(fd, false);
	p = join(fd, listener, HOST4);
	exchange(p.a, p.b);
}

/* Makes room in a full_listener() for @client, whose connect is pending. */
static void check_admitted(int client, int listener)
{
	for (int i = 0; i < full_backlog(); i++)
		accept_from(listener);
	finish_connect(client);
	check_client(client);
	exchange(client, accept_from(listener));
}

TEST(completes_without_accept)
{
	int listener = new_listener();
	int client = connect_to(listener);

	allow_tcp();
	send_data(client, 0, 1000);
	recv_data(accept_from(listener), 0, 1000);
}

TEST(server_speaks_first)
{
	struct pair p = join(new_client(AF_INET), new_listener(), HOST4);

	exchange(p.b, p.a);
}

TEST(refused)
{
	int fd = new_client(AF_INET);

	FAILS(try_connect(fd, local_name(bound_server())), ECONNREFUSED);
	CHECK_EQ(socket_error(fd), 0);
}

TEST(no_route)
{
	enter_new_netns();
	FAILS(try_connect(new_client(AF_INET), address(HOST4, 1)), ENETUNREACH);
}

TEST(bad_addresses)
{
	int listener = new_listener(), fd = new_client(AF_INET);
	struct address to = local_name(listener);

	FAILS(connect(fd, &to.sa, to.len - 1), EINVAL);
	FAILS(connect(fd, &to.sa, 0), EINVAL);
	to.sa.sa_family = AF_UNIX;
	FAILS(try_connect(fd, to), EAFNOSUPPORT);
	check_connects_again(fd, listener);
}

TEST(nonblocking)
{
	int listener = new_listener();
	struct address to = local_name(listener);
	int fd = start_connect(new_client(AF_INET), to);

	CHECK_EQ(wait_for(fd, POLLOUT), POLLOUT);
	CHECK_EQ(socket_error(fd), 0);
	check_client(fd);
	/* Linux reports the success once. */
	OK(try_connect(fd, to));
	FAILS(try_connect(fd, to), EISCONN);
	exchange(fd, accept_from(listener));
}

TEST(nonblocking_refused)
{
	int fd = start_connect(new_client(AF_INET), local_name(bound_server()));

	CHECK(wait_for(fd, POLLOUT) & POLLERR);
	WAIT_UNTIL(poll_now(fd) & POLLHUP);
	CHECK_EQ(socket_error(fd), ECONNREFUSED);
	CHECK_EQ(socket_error(fd), 0);
}

TEST(calls_while_pending)
{
	struct address to = local_name(full_listener());
	int fd = start_connect(new_client(AF_INET), to);
	char byte = 0;

	CHECK_EQ(poll_now(fd), 0);
	CHECK_EQ(socket_error(fd), 0);
	FAILS(try_connect(fd, to), EALREADY);
	FAILS(send(fd, &byte, 1, MSG_NOSIGNAL), EAGAIN);
	FAILS(recv(fd, &byte, 1, 0), EAGAIN);
	FAILS(getpeername(fd, &to.sa, &to.len), ENOTCONN);
	FAILS(listen(fd, 1), EINVAL);
}

TEST(blocking_send_waits_for_connect)
{
	int listener = new_listener();
	int fd = start_connect(new_client(AF_INET), local_name(listener));

	allow_tcp();
	set_nonblocking(fd, false);
	send_data(fd, 0, 100);
	recv_data(accept_from(listener), 0, 100);
}

TEST(retries_while_backlog_is_full)
{
	long overflows = counter("listen_overflows");
	int listener = full_listener();
	int fd = start_connect(new_client(AF_INET), local_name(listener));

	if (settings.mode->server_policy == SDP_POLICY_SDP)
		wait_counted("listen_overflows", overflows);
	check_quiet(fd, POLLOUT);
	check_admitted(fd, listener);
}

TEST(goes_on_after_timeout)
{
	int listener = full_listener(), fd = new_client(AF_INET);

	set_timeout(fd, SO_SNDTIMEO, QUIET_MS);
	FAILS(try_connect(fd, local_name(listener)), EINPROGRESS);
	check_admitted(fd, listener);
}

TEST(goes_on_after_signal)
{
	int listener = full_listener(), fd = new_client(AF_INET);
	struct address to = local_name(listener);

	FAILS(interrupt(START(call_connect, .fd = fd, .data = &to)), EINTR);
	check_admitted(fd, listener);
}

TEST(refused_when_full_listener_closes)
{
	int listener = full_listener();
	int fd = start_connect(new_client(AF_INET), local_name(listener));

	check_quiet(fd, POLLOUT);
	OK(close(listener));
	wait_for(fd, POLLERR);
	CHECK_EQ(socket_error(fd), ECONNREFUSED);
}

TEST(again_after_refusal)
{
	int server = bound_server(), fd = new_client(AF_INET);

	FAILS(try_connect(fd, local_name(server)), ECONNREFUSED);
	OK(listen(server, 1));
	check_connects_again(fd, server);
}

TEST(again_after_nonblocking_refusal)
{
	int server = bound_server();
	int fd = start_connect(new_client(AF_INET), local_name(server));

	wait_for(fd, POLLERR);
	FAILS(try_connect(fd, local_name(server)), ECONNREFUSED);
	OK(listen(server, 1));
	check_connects_again(fd, server);
}

TEST(again_after_abandoning)
{
	struct address full = local_name(full_listener());
	int fd = start_connect(new_client(AF_INET), full);

	OK(try_disconnect(fd));
	check_connects_again(fd, new_listener());
}

TEST(again_after_shutdown_while_pending)
{
	struct address full = local_name(full_listener());
	int fd = start_connect(new_client(AF_INET), full);

	OK(shutdown(fd, SHUT_RDWR));
	check_connects_again(fd, new_listener());
}

TEST(again_after_disconnecting)
{
	int listener = new_listener();
	struct pair p = join(new_client(AF_INET), listener, HOST4);

	exchange(p.a, p.b);
	OK(try_disconnect(p.a));
	wait_for(p.b, POLLERR);
	CHECK_EQ(socket_error(p.b), ECONNRESET);
	check_connects_again(p.a, listener);
}

/* Neither the old bytes nor the old path may show in the new stream. */
TEST(again_after_disconnecting_with_bytes_queued)
{
	struct pair old = narrow_pair(), p;

	send_until_stuck(old.a);
	send_data(old.b, 0, 100);
	wait_queued(old.a, 100);
	OK(try_disconnect(old.a));
	wait_for(old.b, POLLERR);
	CHECK_EQ(socket_error(old.b), ECONNRESET);

	p = join(old.a, new_listener(), HOST4);
	CHECK_EQ(ioctl_value(p.a, FIONREAD), 0);
	CHECK_EQ(poll_now(p.a), POLLOUT);
	transfer(p.a, p.b, 7, LARGE);
	transfer(p.b, p.a, 9, LARGE);
}

TEST(disconnecting_leaves_no_stream)
{
	struct pair p = new_pair();
	struct address peer = peer_name(p.a);
	char byte = 0;

	exchange(p.a, p.b);
	OK(try_disconnect(p.a));
	CHECK_EQ(socket_error(p.a), ECONNRESET);
	FAILS(getpeername(p.a, &peer.sa, &peer.len), ENOTCONN);
	FAILS(recv(p.a, &byte, 1, 0), ENOTCONN);
	FAILS(send(p.a, &byte, 1, MSG_NOSIGNAL), EPIPE);
	CHECK_EQ(poll_now(p.a), POLLOUT | POLLHUP);
	recv_reset(p.b);
}

TEST(accepted_socket_becomes_client)
{
	int listener = new_listener();
	struct pair p = join(new_client(AF_INET), listener, HOST4);

	exchange(p.a, p.b);
	OK(try_disconnect(p.b));
	recv_reset(p.a);
	/* The ends change roles, and keep their policies. */
	check_connects_again(p.b, listen_on(new_client(AF_INET), HOST4));
}

SWITCH_TEST(again_after_disconnecting)
{
	send_across_switch(p);
	OK(try_disconnect(p.a));
	wait_for(p.b, POLLERR);
	CHECK_EQ(socket_error(p.b), ECONNRESET);
	check_connects_again(p.a, new_listener());
}
