// SPDX-License-Identifier: GPL-2.0
/* Threads, random sizes and signals at once. --seed picks the sizes. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "harness/harness.h"

#define MAX_CALL	(256 * KIB)

/* Tiny, middling and ZCopy sizes are equally likely. */
static size_t random_size(unsigned int *state, size_t most)
{
	static const size_t limits[] = { 64, 16 * KIB, MAX_CALL };
	size_t limit = limits[rand_r(state) % ARRAY_SIZE(limits)];
	size_t size = 1 + rand_r(state) % limit;

	return MIN(size, most);
}

/* One call in four is non-blocking. */
static int random_flags(unsigned int *state)
{
	return rand_r(state) % 4 ? 0 : MSG_DONTWAIT;
}

/* The bytes that a call moved; when it would block, waits for @event. */
static size_t progress(ssize_t result, int fd, short event)
{
	struct pollfd ready = { .fd = fd, .events = event };

	if (result > 0)
		return result;
	if (result < 0 && errno == EINTR)
		return 0;
	FAILS(result, EAGAIN);
	if (poll(&ready, 1, -1) < 0)
		CHECK_EQ(errno, EINTR);
	return 0;
}

static long random_sender(const struct job *job)
{
	unsigned int state = settings.seed * 4 + job->pos;
	char *area = new_buffer(MAX_CALL + PAGE);

	for (size_t done = 0; done < job->len;) {
		size_t len = random_size(&state, job->len - done);
		char *buf = area + rand_r(&state) % PAGE;

		fill_pattern(buf, job->pos + done, len);
		done += progress(send(job->fd, buf, len, random_flags(&state)),
				 job->fd, POLLOUT);
	}
	return 0;
}

static long random_receiver(const struct job *job)
{
	unsigned int state = settings.seed * 4 + job->pos + 2;
	char *area = new_buffer(MAX_CALL + PAGE);

	for (size_t done = 0, got; done < job->len; done += got) {
		size_t len = random_size(&state, job->len - done);
		char *buf = area + rand_r(&state) % PAGE;

		got = progress(recv(job->fd, buf, len, random_flags(&state)),
			       job->fd, POLLIN);
		verify(buf, job->pos + done, got);
	}
	return 0;
}

static void signal_until_done(const struct job *jobs, size_t count)
{
	unsigned int state = settings.seed;
	size_t running;

	catch_signal(SIGUSR1, 0);
	do {
		running = 0;
		for (size_t i = 0; i < count; i++) {
			if (jobs[i].done)
				continue;
			running++;
			usleep(rand_r(&state) % 20000);
			pthread_kill(jobs[i].thread, SIGUSR1);
		}
	} while (running);
}

/* Each socket has a reader and a writer, which poll it at the same time. */
static void stream_both_ways(struct pair p, bool with_signals)
{
	long len = repeats(4 * MIB);
	struct job jobs[] = {
		{ .run = random_sender, .fd = p.a, .pos = 0, .len = len },
		{ .run = random_sender, .fd = p.b, .pos = 1, .len = len },
		{ .run = random_receiver, .fd = p.b, .pos = 0, .len = len },
		{ .run = random_receiver, .fd = p.a, .pos = 1, .len = len },
	};

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		start_job(&jobs[i]);
	if (with_signals)
		signal_until_done(jobs, ARRAY_SIZE(jobs));
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		finish(&jobs[i]);
	check_carried(p.a, len, len);
	check_carried(p.b, len, len);
}

TEST(mixed_sizes)
{
	stream_both_ways(new_pair(), false);
}

TEST(mixed_sizes_with_narrow_buffers)
{
	stream_both_ways(narrow_pair(), false);
}

TEST(mixed_sizes_with_signals)
{
	stream_both_ways(patient_pair(), true);
}

/* Cancels race with the reader's first Read. */
TEST(mixed_sizes_with_least_grace)
{
	set_sysctl("zcopy_grace_ms", 1);
	set_sysctl("zcopy_threshold", PAGE);
	stream_both_ways(new_pair(), false);
}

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
	struct pair p = patient_pair();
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
