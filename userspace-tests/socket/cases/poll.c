// SPDX-License-Identifier: GPL-2.0
/* Readiness: poll, select, epoll and SIGIO. */
#include <sys/epoll.h>
#include <sys/select.h>

#include "../harness/harness.h"

static long call_epoll_wait(const struct job *job)
{
	return next_events(job->fd, -1);
}

TEST(follows_data)
{
	struct pair p = new_pair();

	CHECK_EQ(poll_now(p.a), POLLOUT);
	CHECK_EQ(poll_now(p.b), POLLOUT);
	send_data(p.a, 0, 100);
	CHECK_EQ(wait_for(p.b, POLLIN), POLLIN | POLLOUT);
	recv_data(p.b, 0, 99);
	CHECK_EQ(poll_now(p.b), POLLIN | POLLOUT);
	recv_data(p.b, 99, 1);
	CHECK_EQ(poll_now(p.b), POLLOUT);
}

TEST(follows_shutdown)
{
	const int at_eof = POLLIN | POLLOUT | POLLRDHUP;
	struct pair p = new_pair();

	OK(shutdown(p.a, SHUT_WR));
	CHECK_EQ(wait_for(p.b, POLLRDHUP), at_eof);
	CHECK_EQ(poll_now(p.a), POLLOUT);
	OK(shutdown(p.b, SHUT_WR));
	CHECK_EQ(poll_now(p.b), at_eof | POLLHUP);
	CHECK_EQ(wait_for(p.a, POLLHUP), at_eof | POLLHUP);
}

TEST(follows_reset)
{
	const int closed = POLLIN | POLLOUT | POLLRDHUP | POLLHUP;
	struct pair p = new_pair();

	abort_connection(p.a);
	wait_for(p.b, POLLERR);
	WAIT_UNTIL(poll_now(p.b) == (closed | POLLERR));
	CHECK_EQ(socket_error(p.b), ECONNRESET);
	CHECK_EQ(poll_now(p.b), closed);
}

TEST(follows_send_space)
{
	struct pair p = narrow_pair();

	recv_data(p.b, 0, send_until_stuck(p.a));
	CHECK_EQ(wait_for(p.a, POLLOUT), POLLOUT);
}

TEST(select)
{
	struct timeval limit = { .tv_sec = MAX_WAIT_MS / 1000 };
	struct pair p = new_pair();
	fd_set readable;

	FD_ZERO(&readable);
	FD_SET(p.a, &readable);
	FD_SET(p.b, &readable);
	send_data(p.a, 0, 100);
	CHECK_EQ(select(FD_SETSIZE, &readable, NULL, NULL, &limit), 1);
	CHECK(FD_ISSET(p.b, &readable));
	recv_data(p.b, 0, 100);
}

TEST(epoll_level)
{
	struct pair p = new_pair();
	int epoll = new_epoll(p.b, EPOLLIN);
	struct job *job = START(call_epoll_wait, .fd = epoll);

	wait_blocked(job);
	send_data(p.a, 0, 100);
	CHECK_EQ(finish(job), EPOLLIN);
	CHECK_EQ(next_events(epoll, 0), EPOLLIN);
	recv_data(p.b, 0, 100);
	CHECK_EQ(next_events(epoll, 0), 0);
}

TEST(epoll_edge_for_each_arrival)
{
	struct pair p = new_pair();
	int epoll = new_epoll(p.b, EPOLLIN | EPOLLRDHUP | EPOLLET);

	for (long pos = 0; pos < 200; pos += 100) {
		send_data(p.a, pos, 100);
		CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLIN);
		wait_queued(p.b, pos + 100);
		WAIT_UNTIL(!next_events(epoll, QUIET_MS));
	}
	OK(shutdown(p.a, SHUT_WR));
	CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLIN | EPOLLRDHUP);
	CHECK_EQ(recv_until_eof(p.b, 0), 200);
}

TEST(epoll_edge_for_send_space)
{
	struct pair p = narrow_pair();
	int epoll = new_epoll(p.a, EPOLLOUT | EPOLLET);

	CHECK_EQ(next_events(epoll, 0), EPOLLOUT);
	recv_data(p.b, 0, send_until_full(p.a, 0));
	CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLOUT);
}

TEST(epoll_edge_for_each_connection)
{
	int listener = new_listener();
	int epoll = new_epoll(listener, EPOLLIN | EPOLLET);

	for (int i = 0; i < 2; i++) {
		connect_to(listener);
		CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLIN);
		WAIT_UNTIL(!next_events(epoll, QUIET_MS));
	}
}

TEST(epoll_nested)
{
	struct pair p = new_pair();
	int inner = new_epoll(p.b, EPOLLIN);
	int outer = new_epoll(inner, EPOLLIN);
	struct job *job = START(call_epoll_wait, .fd = outer);

	wait_blocked(job);
	send_data(p.a, 0, 100);
	CHECK_EQ(finish(job), EPOLLIN);
	CHECK_EQ(next_events(inner, 0), EPOLLIN);
	recv_data(p.b, 0, 100);
	CHECK_EQ(next_events(outer, 0), 0);
}

TEST(epoll_registered_before_connect)
{
	int client = new_client(AF_INET), listener = new_server(AF_INET);
	int writable = new_epoll(client, EPOLLOUT | EPOLLET);
	int readable = new_epoll(client, EPOLLIN | EPOLLET);
	int incoming = new_epoll(listener, EPOLLIN | EPOLLET);

	CHECK_EQ(next_events(writable, 0), EPOLLOUT | EPOLLHUP);
	CHECK_EQ(next_events(readable, 0), EPOLLHUP);
	CHECK_EQ(next_events(incoming, 0), EPOLLHUP);

	start_connect(client, local_name(listen_on(listener, HOST4)));
	CHECK_EQ(next_events(writable, MAX_WAIT_MS), EPOLLOUT);
	check_client(client);
	CHECK_EQ(next_events(incoming, MAX_WAIT_MS), EPOLLIN);
	send_data(accept_from(listener), 0, 100);
	CHECK_EQ(next_events(readable, MAX_WAIT_MS), EPOLLIN);
	CHECK_EQ(recv_until_empty(client, 0), 100);
}

/* Returns the count of SIGIO so far. */
static int enable_sigio(int fd)
{
	catch_signal(SIGIO, SA_RESTART);
	OK(fcntl(fd, F_SETOWN, getpid()));
	OK(fcntl(fd, F_SETFL, O_ASYNC));
	return signals_caught(SIGIO);
}

TEST(sigio_for_data)
{
	struct pair p = new_pair();
	int before = enable_sigio(p.b);

	send_data(p.a, 0, 100);
	WAIT_UNTIL(signals_caught(SIGIO) > before);
	CHECK_EQ(recv_until_empty(p.b, 0), 100);
}

TEST(sigio_for_eof)
{
	struct pair p = new_pair();
	int before = enable_sigio(p.b);

	OK(shutdown(p.a, SHUT_WR));
	WAIT_UNTIL(signals_caught(SIGIO) > before);
	recv_eof(p.b);
}

TEST(sigio_for_send_space)
{
	struct pair p = narrow_pair();
	int before = enable_sigio(p.a);

	recv_data(p.b, 0, send_until_full(p.a, 0));
	WAIT_UNTIL(signals_caught(SIGIO) > before);
}

TEST(sigio_for_connection)
{
	int listener = new_listener();
	int before = enable_sigio(listener);
	int client = connect_to(listener);

	WAIT_UNTIL(signals_caught(SIGIO) > before);
	exchange(client, accept_from(listener));
}

/* The reader has emptied the socket, so it depends on a new edge. */
SWITCH_TEST(epoll_edge_after_draining)
{
	int epoll = new_epoll(p.b, EPOLLIN | EPOLLET);
	size_t pos = 0;

	send_data(p.a, 0, BEFORE);
	for (; pos < BEFORE; pos = recv_until_empty(p.b, pos))
		CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLIN);
	switch_path(p);
	CHECK_EQ(next_events(epoll, 0), 0);
	send_data(p.a, BEFORE, AFTER);
	for (; pos < BEFORE + AFTER; pos = recv_until_empty(p.b, pos))
		CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLIN);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(epoll_edge_behind_unread_bytes)
{
	int epoll = new_epoll(p.b, EPOLLIN | EPOLLRDHUP | EPOLLET);

	send_data(p.a, 0, BEFORE);
	CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLIN);
	switch_path(p);
	send_data(p.a, BEFORE, AFTER);
	do {
		CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLIN);
	} while (ioctl_value(p.b, FIONREAD) < BEFORE + AFTER);
	OK(shutdown(p.a, SHUT_WR));
	WAIT_UNTIL(next_events(epoll, 0) == (EPOLLIN | EPOLLRDHUP));
	CHECK_EQ(recv_until_eof(p.b, 0), BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(epoll_edge_for_send_space)
{
	int epoll = new_epoll(p.a, EPOLLOUT | EPOLLET);
	size_t sent;

	send_data(p.a, 0, BEFORE);
	switch_path(p);
	CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLOUT);
	sent = send_until_full(p.a, BEFORE);
	recv_data(p.b, 0, sent);
	CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLOUT);
	check_paths(p.b, BEFORE, (long)sent - BEFORE);
}
