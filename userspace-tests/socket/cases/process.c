// SPDX-License-Identifier: GPL-2.0
/* Sockets that change hands: dup, fork, exec and descriptor passing. */
#include "../harness/harness.h"

union fd_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

/* Returns the copy of @fd that comes out of a Unix socket, and closes @fd. */
static int pass_descriptor(int fd)
{
	union fd_message control = {
		.header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS },
	};
	struct msghdr msg = {
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	int channel[2];

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, channel));
	OK(sendmsg(channel[0], &msg, 0));
	OK(close(fd));
	memset(&control, 0, sizeof(control));
	OK(recvmsg(channel[1], &msg, 0));
	CHECK_EQ(control.header.cmsg_type, SCM_RIGHTS);
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

/* The peer must send back what it gets, and close at the EOF. */
static void check_echoed(int fd, size_t len)
{
	struct job *job = START(eof_receiver, .fd = fd);

	send_data(fd, 0, len);
	OK(shutdown(fd, SHUT_WR));
	CHECK_EQ(finish(job), len);
}

static void __attribute__((noreturn)) exec_cat_on(int fd)
{
	OK(dup2(fd, STDIN_FILENO));
	OK(dup2(fd, STDOUT_FILENO));
	execlp("cat", "cat", NULL);
	FAIL("cannot run cat: %m");
}

TEST(dup_keeps_connection_open)
{
	struct pair p = new_pair();
	int copy = OK(dup(p.a));

	OK(close(p.a));
	exchange(copy, p.b);
	OK(close(copy));
	recv_eof(p.b);
}

TEST(passed_descriptors)
{
	int listener = pass_descriptor(new_listener());
	struct pair p = join(new_client(AF_INET), listener, HOST4);

	send_data(p.a, 0, 100);
	p.b = pass_descriptor(p.b);
	recv_data(p.b, 0, 100);
	exchange(p.a, p.b);
}

TEST(parent_and_child_share_stream)
{
	struct pair p = new_pair();
	pid_t child;

	send_data(p.a, 0, 100);
	child = OK(fork());
	if (!child) {
		recv_data(p.b, 0, 50);
		send_data(p.a, 100, 100);
		_exit(0);
	}
	wait_child(child);
	send_data(p.a, 200, 100);
	recv_data(p.b, 50, 250);
}

TEST(exec_on_standard_streams)
{
	struct pair p = new_pair();
	pid_t child = OK(fork());

	if (!child)
		exec_cat_on(p.b);
	OK(close(p.b));
	check_echoed(p.a, LARGE);
	wait_child(child);
}

TEST(workers_share_listener)
{
	int listener = new_listener();
	pid_t workers[2];

	allow_tcp();
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++) {
		workers[i] = OK(fork());
		if (!workers[i])
			exec_cat_on(OK(accept(listener, NULL, NULL)));
	}
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
		check_echoed(connect_to(listener), 1000);
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
		wait_child(workers[i]);
}

TEST(exit_delivers_data)
{
	int listener = new_listener();
	pid_t child = OK(fork());

	if (!child) {
		send_data(connect_to(listener), 0, LARGE);
		_exit(0);
	}
	allow_tcp();
	wait_child(child);
	CHECK_EQ(recv_until_eof(OK(accept(listener, NULL, NULL)), 0), LARGE);
}

TEST(killed_reader_closes)
{
	struct pair p = new_pair();
	pid_t child = OK(fork());

	if (!child) {
		recv_data(p.b, 0, LARGE);
		_exit(0);
	}
	OK(close(p.b));
	wait_asleep(child);
	kill_child(child);
	recv_eof(p.a);
}

TEST(exit_with_many_pending_connects)
{
	int listener = full_listener();
	pid_t child = OK(fork());
	struct pair p;

	if (!child) {
		for (int i = 0; i < repeats(128); i++)
			start_connect(new_client(AF_INET),
				      local_name(listener));
		_exit(0);
	}
	wait_child(child);
	p = new_pair();
	exchange(p.a, p.b);
}

SWITCH_TEST(fork)
{
	pid_t reader = OK(fork()), writer;

	if (!reader) {
		recv_data(p.b, 0, BEFORE + 2 * AFTER);
		_exit(0);
	}
	wait_asleep(reader);
	send_across_switch(p);
	writer = OK(fork());
	if (!writer) {
		send_data(p.a, BEFORE + AFTER, AFTER);
		_exit(0);
	}
	wait_child(writer);
	wait_child(reader);
	check_paths(p.b, BEFORE, 2 * AFTER);
}

/* The process that began the switch is gone before it ends. */
SWITCH_TEST(sender_exits)
{
	pid_t child;

	send_data(p.a, 0, BEFORE);
	switch_path(p);
	child = OK(fork());
	if (!child) {
		send_data(p.a, BEFORE, AFTER);
		_exit(0);
	}
	OK(close(p.a));
	wait_child(child);
	CHECK_EQ(recv_until_eof(p.b, 0), BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(exec)
{
	pid_t child;

	send_across_switch(p);
	child = OK(fork());
	if (!child)
		exec_cat_on(p.b);
	OK(shutdown(p.a, SHUT_WR));
	recv_data(p.a, 0, BEFORE + AFTER);
	wait_child(child);
	check_paths(p.b, BEFORE, AFTER);
}
