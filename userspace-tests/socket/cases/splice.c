// SPDX-License-Identifier: GPL-2.0
/* sendfile() and splice(), whose data is not in user memory. */
#include <sys/sendfile.h>

#include "../harness/harness.h"

/* Moves @len bytes through a pipe. */
static void splice_all(int from, int to, long len)
{
	int pipe_fds[2];

	OK(pipe(pipe_fds));
	while (len) {
		long held = OK(splice(from, NULL, pipe_fds[1], NULL, len, 0));

		CHECK_GT(held, 0);
		len -= held;
		while (held)
			held -= OK(splice(pipe_fds[0], NULL, to, NULL, held,
					  0));
	}
}

TEST(sendfile)
{
	const long start = 1001, len = LARGE + 77;
	int file = new_pattern_file(start + len + 100);
	struct pair p = new_pair();
	struct job *job = START(receiver, .fd = p.b, .pos = start, .len = len);
	off_t offset = start;

	CHECK_EQ(sendfile(p.a, file, &offset, len), len);
	CHECK_EQ(offset, start + len);
	finish(job);
	check_carried(p.a, len, 0);
}

TEST(sendfile_corked_between_writes)
{
	int file = new_pattern_file(10000);
	struct pair p = new_pair();
	off_t offset = 100;

	set_option(p.a, SOL_TCP, TCP_CORK, 1);
	send_data(p.a, 0, 100);
	CHECK_EQ(sendfile(p.a, file, &offset, LARGE), 9900);
	send_data(p.a, 10000, 100);
	set_option(p.a, SOL_TCP, TCP_CORK, 0);
	recv_data(p.b, 0, 10100);
}

TEST(sendfile_nonblocking)
{
	int file = new_pattern_file(TOO_MUCH);
	struct pair p = narrow_pair();
	off_t offset = 0;
	long sent;

	set_nonblocking(p.a, true);
	do {
		sent = sendfile(p.a, file, &offset, TOO_MUCH);
	} while (sent > 0);
	FAILS(sent, EAGAIN);
	OK(shutdown(p.a, SHUT_WR));
	CHECK_EQ(recv_until_eof(p.b, 0), offset);
}

TEST(file_to_socket)
{
	struct pair p = new_pair();
	struct job *job = START(receiver, .fd = p.b, .len = LARGE);

	splice_all(new_pattern_file(LARGE), p.a, LARGE);
	finish(job);
}

TEST(socket_to_file)
{
	struct pair p = long_grace_pair();
	struct job *job = START(sender, .fd = p.a, .len = LARGE);
	int file = new_pattern_file(0);
	char *buf = new_buffer(LARGE);

	splice_all(p.b, file, LARGE);
	finish(job);
	CHECK_EQ(pread(file, buf, LARGE, 0), LARGE);
	verify(buf, 0, LARGE);
}

TEST(socket_to_socket)
{
	struct pair in = new_pair(), out = new_pair();
	struct job *source = START(sender, .fd = in.a, .len = LARGE);
	struct job *sink = START(receiver, .fd = out.b, .len = LARGE);

	splice_all(in.b, out.a, LARGE);
	finish(source);
	finish(sink);
}

TEST(leaves_the_peek_offset)
{
	struct pair p = new_pair();

	/* Older kernels' TCP lacks the option. */
	if (try_option(p.b, SOL_SOCKET, SO_PEEK_OFF, 30)) {
		CHECK_EQ(errno, EOPNOTSUPP);
		return;
	}
	send_data(p.a, 0, 100);
	splice_all(p.b, new_pattern_file(0), 50);
	CHECK_EQ(get_option(p.b, SOL_SOCKET, SO_PEEK_OFF), 30);
}

TEST(from_empty_socket)
{
	struct pair p = new_pair();
	int pipe_fds[2];

	OK(pipe(pipe_fds));
	set_nonblocking(p.b, true);
	FAILS(splice(p.b, NULL, pipe_fds[1], NULL, 100, 0), EAGAIN);
	OK(shutdown(p.a, SHUT_WR));
	wait_for(p.b, POLLIN);
	CHECK_EQ(splice(p.b, NULL, pipe_fds[1], NULL, 100, 0), 0);
}

SWITCH_TEST(sendfile)
{
	int file = new_pattern_file(BEFORE + LARGE);
	struct job *job = START(receiver, .fd = p.b, .len = BEFORE + LARGE);
	off_t offset = 0;

	CHECK_EQ(sendfile(p.a, file, &offset, BEFORE), BEFORE);
	switch_path(p);
	CHECK_EQ(sendfile(p.a, file, &offset, LARGE), LARGE);
	finish(job);
	check_paths(p.b, BEFORE, LARGE);
}

SWITCH_TEST(file_to_socket)
{
	int file = new_pattern_file(BEFORE + AFTER);

	splice_all(file, p.a, BEFORE);
	switch_path(p);
	splice_all(file, p.a, AFTER);
	recv_data(p.b, 0, BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

static long splicer(const struct job *job)
{
	int file = new_pattern_file(0);
	char *buf = new_buffer(job->len);

	splice_all(job->fd, file, (long)job->len);
	CHECK_EQ(pread(file, buf, job->len, 0), job->len);
	verify(buf, 0, job->len);
	return 0;
}

SWITCH_TEST(waits_on_socket)
{
	struct job *job = START(splicer, .fd = p.b, .len = BEFORE + AFTER);

	wait_blocked(job);
	send_across_switch(p);
	finish(job);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(takes_queued_bytes)
{
	send_across_switch(p);
	wait_queued(p.b, BEFORE + AFTER);
	finish(START(splicer, .fd = p.b, .len = BEFORE + AFTER));
	check_paths(p.b, BEFORE, AFTER);
}
