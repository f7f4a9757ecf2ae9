// SPDX-License-Identifier: GPL-2.0
/* sendfile() and splice() hand over the file's own pages. */
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "../harness/harness.h"

#define FILE_SIZE	(4 * LARGE)
#define HEADER		200

static void send_file(int fd, int file, off_t offset, long len)
{
	make_room(fd);
	CHECK_EQ(sendfile(fd, file, &offset, len), len);
}

/* Sends the file's bytes from @offset on, read into a pipe @step at a time. */
static void splice_file(int fd, off_t offset, long len, long step)
{
	int file = new_pattern_file(FILE_SIZE), pipe_fds[2];

	make_room(fd);
	OK(pipe(pipe_fds));
	/* Each fragment takes the room of a page. */
	OK(fcntl(pipe_fds[1], F_SETPIPE_SZ, 128 * PAGE));
	for (long done = 0; done < len; done += step)
		CHECK_EQ(splice(file, &offset, pipe_fds[1], NULL, step, 0),
			 step);
	CHECK_EQ(splice(pipe_fds[0], NULL, fd, NULL, len, 0), len);
}

/*
 * Only the file's own pages can show what is written after the call. The
 * emulated InfiniBand adapter copies all that is mapped, so it never does.
 */
READ_WRITE_TEST_ON(pages_are_not_copied, ON_RXE | ON_SIW)
{
	/* On siw the peer reads a copy, and a switch makes one too. */
	const long later = settings.device == ON_SIW || path_varies() ? 0 : 999;
	int file = new_pattern_file(LARGE);
	struct pair p = zcopy_pair(mode);

	send_file(p.a, file, 0, LARGE);
	fill_pattern(map_file(file, LARGE, PROT_WRITE), later, LARGE);
	recv_data(p.b, later, LARGE);
	check_zcopied(p, LARGE);
}

READ_WRITE_TEST(odd_offsets)
{
	static const long ranges[][2] = {
		{ 1, LARGE }, { PAGE - 1, 100003 }, { 2049, 3 * LARGE + 1 },
	};
	int file = new_pattern_file(FILE_SIZE);
	struct pair p = zcopy_pair(mode);
	long total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		send_file(p.a, file, ranges[i][0], ranges[i][1]);
		recv_data(p.b, ranges[i][0], ranges[i][1]);
		total += ranges[i][1];
		check_zcopied(p, total);
	}
}

/* As a web server answers: two responses, each of a header and a body. */
static void check_responses(bool cork)
{
	const long len = HEADER + LARGE;
	int file = new_pattern_file(FILE_SIZE);
	struct pair p = long_grace_pair();

	for (long pos = 0; pos < 2 * len; pos += len) {
		set_option(p.a, SOL_TCP, TCP_CORK, cork);
		send_data(p.a, pos, HEADER);
		send_file(p.a, file, pos + HEADER, LARGE);
		set_option(p.a, SOL_TCP, TCP_CORK, 0);
	}
	recv_data(p.b, 0, 2 * len);
	check_zcopied(p, 2 * len);
}

TEST(header_and_body)
{
	check_responses(false);
}

TEST(header_and_body_corked)
{
	check_responses(true);
}

TEST(cork_gives_way_in_time)
{
	struct pair p = long_grace_pair();

	set_option(p.a, SOL_TCP, TCP_CORK, 1);
	send_file(p.a, new_pattern_file(LARGE), 0, LARGE);
	recv_data(p.b, 0, LARGE);
	check_zcopied(p, LARGE);
}

TEST(file_and_socket_may_go_first)
{
	int file = new_pattern_file(LARGE);
	struct pair p = long_grace_pair();

	send_file(p.a, file, 0, LARGE);
	OK(close(file));
	OK(close(p.a));
	CHECK_EQ(recv_until_eof(p.b, 0), LARGE);
	if (over_rdma())
		CHECK_EQ(zcopy_received(p.b), LARGE);
}

/* Nobody waits for the pages, so the reader's kernel fetches them instead. */
RDMA_TEST(late_reader_costs_the_sender_no_copy)
{
	struct pair p = long_grace_pair();

	set_sysctl("zcopy_grace_ms", 1);
	send_file(p.a, new_pattern_file(BULK), 0, BULK);
	WAIT_UNTIL(!ioctl_value(p.a, TIOCOUTQ));
	recv_data(p.b, 0, BULK);
	if (!path_varies())
		CHECK_EQ(zcopy_sent(p.a), BULK);
}

RDMA_TEST(below_threshold_is_copied)
{
	struct pair p = long_grace_pair();

	send_file(p.a, new_pattern_file(THRESHOLD), 0, THRESHOLD - 1);
	recv_data(p.b, 0, THRESHOLD - 1);
	CHECK_EQ(carried(p.a).bcopy_tx_bytes, THRESHOLD - 1);
}

TEST(from_pipe)
{
	struct pair p = long_grace_pair();

	splice_file(p.a, 777, LARGE, LARGE);
	recv_data(p.b, 777, LARGE);
	check_zcopied(p, LARGE);
}

/* No two fragments meet at a page boundary, so they form no one range. */
TEST(from_pipe_of_fragments)
{
	const long step = 5000, len = 30 * step;
	struct pair p = long_grace_pair();

	splice_file(p.a, 1, len, step);
	recv_data(p.b, 1, len);
	check_carried(p.a, len, 0);
}
