// SPDX-License-Identifier: GPL-2.0
/* Many threads or connections at once. */
#include <sys/epoll.h>

#include "../harness/harness.h"

/* After EAGAIN only an edge sets it going again, so a lost wake-up hangs. */
static long edge_sender(const struct job *job)
{
	int epoll = new_epoll(job->fd, EPOLLOUT | EPOLLET);
	const char *buf = new_pattern(0, job->len);

	for (size_t pos = 0; pos < job->len;) {
		ssize_t sent = send(job->fd, buf + pos, job->len - pos,
				    MSG_DONTWAIT);

		if (sent > 0) {
			pos += sent;
			continue;
		}
		FAILS(sent, EAGAIN);
		CHECK(next_events(epoll, -1) & EPOLLOUT);
	}
	return 0;
}

static long edge_receiver(const struct job *job)
{
	int epoll = new_epoll(job->fd, EPOLLIN | EPOLLET);

	for (size_t pos = 0; pos < job->len;) {
		CHECK(next_events(epoll, -1) & EPOLLIN);
		pos = recv_until_empty(job->fd, pos);
	}
	return 0;
}

TEST(no_lost_wakeup)
{
	struct pair p = narrow_pair();
	struct job *jobs[] = {
		START(edge_sender, .fd = p.a, .len = TOO_MUCH),
		START(edge_sender, .fd = p.b, .len = TOO_MUCH),
		START(edge_receiver, .fd = p.a, .len = TOO_MUCH),
		START(edge_receiver, .fd = p.b, .len = TOO_MUCH),
	};

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		finish(jobs[i]);
}

/* Their bytes may interleave, so each writer sends a value of its own. */
TEST(writers_share_socket)
{
	struct pair p = long_grace_pair();
	unsigned char *buf = (unsigned char *)new_buffer(2 * LARGE);
	struct job *zeroes = START(call_send, .fd = p.a, .len = LARGE,
				   .buf = new_buffer(LARGE));
	struct job *ones = START(call_send, .fd = p.a, .len = LARGE,
				 .buf = memset(new_buffer(LARGE), 1, LARGE));
	long sum = 0;

	memset(buf, 0xff, 2 * LARGE);
	CHECK_EQ(recv(p.b, buf, 2 * LARGE, MSG_WAITALL), 2 * LARGE);
	CHECK_EQ(finish(zeroes) + finish(ones), 2 * LARGE);
	for (long i = 0; i < 2 * LARGE; i++)
		sum += buf[i];
	CHECK_EQ(sum, LARGE);
	check_carried(p.b, 0, 2 * LARGE);
}

TEST(many_connections)
{
	int listener = new_listener();
	struct pair pairs[32];
	int count = repeats(ARRAY_SIZE(pairs));

	for (int i = 0; i < count; i++) {
		pairs[i] = join(new_client(AF_INET), listener, HOST4);
		send_data(pairs[i].a, i, 1000);
	}
	for (int i = 0; i < count; i++)
		recv_data(pairs[i].b, i, 1000);
}
