// SPDX-License-Identifier: GPL-2.0
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "harness.h"

/* A prime, so that no slip by whole buffers or pages goes unseen. */
#define PERIOD		262139
#define STEP		(32 * KIB)

static char pattern[PERIOD];
static atomic_long *verified;	/* shared with every descendant */

static void *map(size_t len, int protection, int flags, int fd)
{
	void *memory = mmap(NULL, len, protection, flags, fd, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static void *map_anonymous(size_t len, int flags)
{
	return map(len, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1);
}

char *map_file(int fd, size_t len, int protection)
{
	return map(len, protection, MAP_SHARED, fd);
}

void init_data(void)
{
	unsigned int state = 1;

	/* Never zero, which is what an untouched buffer holds. */
	for (size_t i = 0; i < PERIOD; i++)
		pattern[i] = (char)(1 + rand_r(&state) % 255);
	verified = map_anonymous(sizeof(*verified), MAP_SHARED);
}

void use_only_byte(char byte)
{
	memset(pattern, byte, PERIOD);
}

char *new_buffer(size_t len)
{
	return map_anonymous(MAX(len, 1), MAP_PRIVATE);
}

/* Much cheaper than new_buffer() on a debug kernel. */
static char *allocate(size_t len)
{
	char *buf = malloc(MAX(len, 1));

	CHECK(buf);
	return buf;
}

char *new_pattern(size_t pos, size_t len)
{
	char *buf = new_buffer(len);

	fill_pattern(buf, pos, len);
	return buf;
}

int new_pattern_file(size_t len)
{
	int fd = OK(memfd_create("pattern", 0));

	CHECK_EQ(pwrite(fd, new_pattern(0, len), len, 0), len);
	return fd;
}

void fill_pattern(void *buf, size_t pos, size_t len)
{
	for (size_t done = 0, run; done < len; done += run) {
		size_t offset = (pos + done) % PERIOD;

		run = MIN(len - done, PERIOD - offset);
		memcpy((char *)buf + done, pattern + offset, run);
	}
}

void check_pattern(const void *buf, size_t pos, size_t len)
{
	const char *got = buf;

	for (size_t i = 0, run; i < len; i += run) {
		const char *wanted = pattern + (pos + i) % PERIOD;

		run = MIN(len - i, (size_t)(pattern + PERIOD - wanted));
		if (!memcmp(got + i, wanted, run))
			continue;
		for (; got[i] == *wanted; wanted++)
			i++;
		FAIL("byte %zu/%zu (position %zu): %#hhx, not %#hhx", i, len,
		     pos + i, got[i], *wanted);
	}
}

void check_zeroed(const char *buf, size_t len)
{
	if (len && !buf[0] && !memcmp(buf, buf + 1, len - 1))
		return;
	for (size_t i = 0; i < len; i++)
		if (buf[i])
			FAIL("byte %zu of %zu was overwritten", i, len);
}

void verify(const void *buf, size_t pos, size_t len)
{
	check_pattern(buf, pos, len);
	*verified += (long)len;
}

long bytes_verified(void)
{
	return *verified;
}

void reset_bytes_verified(void)
{
	*verified = 0;
}

void send_data(int fd, size_t pos, size_t len)
{
	char *buf = allocate(len);

	fill_pattern(buf, pos, len);
	CHECK_EQ(OK(send(fd, buf, len, MSG_NOSIGNAL)), len);
	free(buf);
}

void recv_in_steps(int fd, size_t pos, size_t len, size_t step)
{
	char *buf = allocate(step);

	for (size_t done = 0, got; done < len; done += got) {
		got = OK(recv(fd, buf, MIN(step, len - done), 0));
		if (!got)
			FAIL("EOF after %zu of %zu bytes", done, len);
		verify(buf, pos + done, got);
	}
	free(buf);
}

void recv_data(int fd, size_t pos, size_t len)
{
	recv_in_steps(fd, pos, len, len);
}

/* Receives until a call yields nothing, and returns that call's result. */
static ssize_t recv_all(int fd, size_t *pos, int flags)
{
	static __thread char buf[STEP];
	ssize_t got;

	while ((got = recv(fd, buf, sizeof(buf), flags)) > 0) {
		verify(buf, *pos, got);
		*pos += got;
	}
	return got;
}

size_t recv_until_eof(int fd, size_t pos)
{
	size_t end = pos;

	OK(recv_all(fd, &end, 0));
	return end - pos;
}

void recv_eof(int fd)
{
	char byte;

	CHECK_EQ(OK(recv(fd, &byte, 1, 0)), 0);
}

void recv_reset(int fd)
{
	char byte;

	FAILS(recv(fd, &byte, 1, 0), ECONNRESET);
}

size_t recv_until_empty(int fd, size_t pos)
{
	FAILS(recv_all(fd, &pos, MSG_DONTWAIT), EAGAIN);
	return pos;
}

size_t send_until_full(int fd, size_t pos)
{
	char buf[STEP];
	ssize_t sent = 0;

	do {
		pos += sent;
		fill_pattern(buf, pos, sizeof(buf));
		sent = send(fd, buf, sizeof(buf), MSG_DONTWAIT);
	} while (sent > 0);
	FAILS(sent, EAGAIN);
	return pos;
}

size_t send_until_stuck(int fd)
{
	struct pollfd writable = { .fd = fd, .events = POLLOUT };
	int quiet_ms = settings.light ? 5 * QUIET_MS : 2 * QUIET_MS;
	size_t sent = 0;

	do {
		sent = send_until_full(fd, sent);
		CHECK_LT(sent, TOO_MUCH);
	} while (OK(poll(&writable, 1, quiet_ms)));
	return sent;
}

void transfer(int from, int to, size_t pos, size_t len)
{
	struct job *job = START(sender, .fd = from, .pos = pos, .len = len);

	recv_data(to, pos, len);
	finish(job);
}

void exchange(int a, int b)
{
	static atomic_size_t unused_pos;
	/* New data each time, so that crossed connections show. */
	size_t pos = atomic_fetch_add(&unused_pos, 200);

	if (over_rdma()) {
		wait_rdma(a);
		wait_rdma(b);
	}
	send_data(a, pos, 100);
	wait_for(b, POLLIN);
	recv_data(b, pos, 100);
	send_data(b, pos + 100, 100);
	wait_for(a, POLLIN);
	recv_data(a, pos + 100, 100);
}
