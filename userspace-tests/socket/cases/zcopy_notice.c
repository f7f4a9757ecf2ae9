// SPDX-License-Identifier: GPL-2.0
/* SO_ZEROCOPY and MSG_ZEROCOPY. TCP to the same host always says "copied". */
#include <sys/epoll.h>
#include <sys/mman.h>

#include "../harness/harness.h"

static struct pair enable(struct pair p)
{
	set_option(p.a, SOL_SOCKET, SO_ZEROCOPY, 1);
	make_room(p.a);
	return p;
}

static void send_zerocopy(int fd, const char *buf, long len)
{
	CHECK_EQ(send(fd, buf, len, MSG_ZEROCOPY), len);
}

static void check_notice(int fd, long first, long last, bool copied)
{
	struct notice notice = wait_notice(fd);

	CHECK_EQ(notice.first, first);
	CHECK_EQ(notice.last, last);
	if (copied || !path_varies())
		CHECK_EQ(notice.copied, copied || !over_rdma());
}

/* One thread does it all, so the send cannot be waiting for the reader. */
static void check_round(struct pair p, long id, long len)
{
	send_zerocopy(p.a, new_pattern(id, len), len);
	recv_data(p.b, id, len);
	check_notice(p.a, id, id, false);
}

READ_WRITE_TEST(ids_count_up)
{
	struct pair p = enable(zcopy_pair(mode));

	for (long id = 0; id < 3; id++)
		check_round(p, id, LARGE + 1);
	check_zcopied(p, 3 * (LARGE + 1));
}

TEST(one_notice_for_many_pieces)
{
	const long len = 2 * MIB + 16 * PAGE;
	struct pair p = enable(long_grace_pair());

	check_round(p, 0, len);
	CHECK_EQ(count_notices(p.a), 0);
	check_zcopied(p, len);
}

/* A send that takes no bytes must take no id. */
static long send_often(const struct job *job)
{
	for (long left = repeats(80); left;) {
		if (send(job->fd, job->buf, job->len,
			 MSG_ZEROCOPY | MSG_DONTWAIT) > 0)
			left--;
		else	/* Unread notices take up optmem_max. */
			CHECK(errno == EAGAIN || errno == ENOBUFS);
	}
	return 0;
}

TEST(ids_are_exact_among_threads)
{
	struct pair p = narrow_pair();
	struct job jobs[3], *reader;
	long sends = repeats(80) * (long)ARRAY_SIZE(jobs);
	bool *seen = (bool *)new_buffer(sends);

	use_only_byte(0);
	set_option(p.a, SOL_SOCKET, SO_ZEROCOPY, 1);
	reader = START(eof_receiver, .fd = p.b);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		jobs[i] = (struct job){ .run = send_often, .fd = p.a,
					.buf = new_buffer(BULK), .len = 40000 };
		start_job(&jobs[i]);
	}
	for (long left = sends; left;) {
		struct notice notice = wait_notice(p.a);

		for (long id = notice.first; id <= notice.last; id++, left--) {
			CHECK(id < sends && !seen[id]);
			seen[id] = true;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		finish(&jobs[i]);
	OK(shutdown(p.a, SHUT_WR));
	finish(reader);
	CHECK_EQ(count_notices(p.a), 0);
}

TEST(inherited_and_over_ipv6)
{
	int listener = listen_on(new_server(AF_INET6), HOST6);
	struct pair p;

	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
	set_option(listener, SOL_SOCKET, SO_ZEROCOPY, 1);
	p = join(new_client(AF_INET6), listener, HOST6);
	CHECK_EQ(get_option(p.a, SOL_SOCKET, SO_ZEROCOPY), 0);
	CHECK_EQ(get_option(p.b, SOL_SOCKET, SO_ZEROCOPY), 1);
	make_room(p.b);
	warm_up(p);
	check_round((struct pair){ p.b, p.a }, 0, BULK);
}

TEST(small_sends_are_copied_and_share_a_notice)
{
	const char *buf = new_pattern(0, 300);
	struct pair p = enable(new_pair());

	for (long i = 0; i < 3; i++)
		send_zerocopy(p.a, buf + 100 * i, 100);
	recv_data(p.b, 0, 300);
	/* TCP waits for the acknowledgment, which the reply brings. */
	transfer(p.b, p.a, 0, 1);
	check_notice(p.a, 0, 2, true);
}

TEST(pollerr_lasts_until_taken)
{
	struct pair p = enable(long_grace_pair());
	int epoll = new_epoll(p.a, EPOLLET);
	struct job *job = START(receiver, .fd = p.b, .len = BULK);

	CHECK_EQ(poll_now(p.a), POLLOUT);
	send_zerocopy(p.a, new_pattern(0, BULK), BULK);
	CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLERR);
	finish(job);
	CHECK_EQ(socket_error(p.a), 0);
	CHECK_EQ(poll_now(p.a), POLLOUT | POLLERR);
	check_notice(p.a, 0, 0, false);
	CHECK_EQ(poll_now(p.a), POLLOUT);
}

TEST(only_zerocopy_sends_take_an_id)
{
	const char *buf = new_pattern(0, 100);
	struct pair p = long_grace_pair();

	/* Without the option, the flag is ignored. */
	send_zerocopy(p.a, buf, 100);
	recv_data(p.b, 0, 100);
	enable(p);
	transfer(p.a, p.b, 0, BULK);
	send_zerocopy(p.a, buf, 0);
	FAILS(send(p.a, NULL, BULK, MSG_ZEROCOPY), EFAULT);
	check_round(p, 0, BULK);
}

RDMA_TEST(no_notice_while_the_reader_may_come)
{
	struct pair p = enable(long_grace_pair());

	send_zerocopy(p.a, new_pattern(0, LARGE), LARGE);
	recv_data(p.b, 0, LARGE / 2);
	check_quiet(p.a, POLLERR);
	recv_data(p.b, LARGE / 2, LARGE / 2);
	check_notice(p.a, 0, 0, false);
}

RDMA_TEST(absent_reader_gets_a_copy)
{
	char *buf = new_pattern(0, BULK);
	struct pair p = enable(new_pair());

	send_zerocopy(p.a, buf, BULK);
	check_notice(p.a, 0, 0, true);
	memset(buf, 0, BULK);
	recv_data(p.b, 0, BULK);
	CHECK_EQ(zcopy_sent(p.a), 0);
}

READ_WRITE_TEST(buffer_is_free_after_notice)
{
	const long rounds = 8;
	struct pair p = enable(zcopy_pair(mode));
	struct job *job = START(receiver, .fd = p.b, .len = rounds * BULK);
	char *buf = new_buffer(BULK);

	for (long id = 0; id < rounds; id++) {
		fill_pattern(buf, id * BULK, BULK);
		send_zerocopy(p.a, buf, BULK);
		check_notice(p.a, id, id, false);
		memset(buf, 0, BULK);
	}
	finish(job);
	check_zcopied(p, rounds * BULK);
}

TEST(close_with_notices_pending)
{
	struct pair p = enable(long_grace_pair());
	char *buf = new_pattern(0, 4 * LARGE);

	for (long i = 0; i < 4; i++)
		send_zerocopy(p.a, buf + i * LARGE, LARGE);
	OK(close(p.a));
	OK(munmap(buf, 4 * LARGE));
	CHECK_EQ(recv_until_eof(p.b, 0), 4 * LARGE);
	if (over_rdma())
		CHECK_EQ(zcopy_received(p.b), 4 * LARGE);
}

TEST(reset_delivers_pending_notices)
{
	struct pair p = enable(long_grace_pair());
	const char *buf = new_pattern(0, LARGE);

	for (int i = 0; i < 12; i++)
		send_zerocopy(p.a, buf, LARGE);
	wait_for(p.b, POLLIN);
	abort_connection(p.b);
	wait_notices(p.a, 12);
	recv_reset(p.a);
}

TEST(memlock_limit_gives_enobufs)
{
	struct pair p = enable(long_grace_pair());

	/* Room for one send and one receive, each rounded up. */
	drop_root_with_memlock(3 * BULK);
	FAILS(send(p.a, new_buffer(4 * BULK), 4 * BULK, MSG_ZEROCOPY), ENOBUFS);
	/* More in all than the limit: each notice gives its share back. */
	for (long id = 0; id < 4; id++)
		check_round(p, id, BULK);
	check_zcopied(p, 4 * BULK);
}

/* Each of the first @end sends must be reported once, in whichever order. */
static void check_notices_up_to(int fd, unsigned int end)
{
	for (unsigned int seen = 0; seen != (1U << end) - 1;) {
		struct notice notice = wait_notice(fd);

		CHECK_LT(notice.last, end);
		for (unsigned int id = notice.first; id <= notice.last; id++) {
			CHECK_EQ(seen & 1U << id, 0);
			seen |= 1U << id;
		}
	}
	CHECK_EQ(count_notices(fd), 0);
}

SWITCH_TEST(each_comes_once)
{
	static const long sizes[] = { BULK, 100, BULK, BULK, 100, BULK };
	const long half = 2 * BULK + 100;
	struct job *job = START(receiver, .fd = p.b, .len = 2 * half);
	const char *buf = new_pattern(0, 2 * half);

	enable(p);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); buf += sizes[i++]) {
		if (i == ARRAY_SIZE(sizes) / 2)
			switch_path(p);
		send_zerocopy(p.a, buf, sizes[i]);
	}
	check_notices_up_to(p.a, ARRAY_SIZE(sizes));
	finish(job);
	check_paths(p.b, half, half);
}

/* A notice that came too early would let the reader see zeros. */
SWITCH_TEST(buffer_is_free_after_notice)
{
	struct job *job = START(receiver, .fd = p.b, .len = BEFORE + LARGE);
	char *buf = new_pattern(0, BEFORE + LARGE);

	enable(p);
	send_zerocopy(p.a, buf, BEFORE);
	switch_path(p);
	send_zerocopy(p.a, buf + BEFORE, LARGE);
	check_notices_up_to(p.a, 2);
	memset(buf, 0, BEFORE + LARGE);
	finish(job);
	check_paths(p.b, BEFORE, LARGE);
}

/* It ends on TCP, which has its notice. The next send takes the link. */
BOTH_TEST(link_comes_while_send_is_blocked)
{
	char *buf = new_pattern(0, TOO_MUCH);
	struct job *job;
	struct pair p;

	freeze_paths();
	p = narrow_pair();
	set_option(p.a, SOL_SOCKET, SO_ZEROCOPY, 1);
	job = START(call_send, .fd = p.a, .buf = buf, .len = TOO_MUCH,
		    .flags = MSG_ZEROCOPY);
	wait_for(p.b, POLLIN);
	wait_blocked(job);
	attach_link(p);
	recv_data(p.b, 0, TOO_MUCH);
	CHECK_EQ(finish(job), TOO_MUCH);
	check_notices_up_to(p.a, 1);
	send_zerocopy(p.a, buf, 100);
	recv_data(p.b, 0, 100);
	check_notice(p.a, 1, 1, true);
	CHECK_EQ(sdp_info(p.b).tcp_rx_bytes, TOO_MUCH);
	CHECK_EQ(link_received(p.b), 100);
}
