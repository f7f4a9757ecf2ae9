// SPDX-License-Identifier: GPL-2.0
/*
 * Streams in both directions at once, by calls of random sizes and kinds.
 * --seed picks the calls. The timing is left to chance, which is what makes
 * advertisements, cancels and data cross.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "harness/harness.h"

#define MAX_CALL	(256 * KIB)
/* With a low threshold, many calls go by ZCopy for few bytes. */
#define ROUGH_CALL	(80 * KIB)
#define ROUGH_THRESHOLD	(16 * KIB)
#define MAX_TIMEOUT_MS	8
#define WIRE_PORT	4100

struct weather {
	bool signals;
	bool timeouts;		/* and pauses that make them run out */
	bool all_senders;	/* MSG_ZEROCOPY and sendfile() too */
	size_t max_call;
};

static const struct weather calm = { .max_call = MAX_CALL };
static const struct weather rough = {
	.signals = true,
	.timeouts = true,
	.max_call = ROUGH_CALL,
};

static const struct weather wild = {
	.signals = true,
	.timeouts = true,
	.all_senders = true,
	.max_call = ROUGH_CALL,
};

/* One thread's end of one direction. */
struct stream {
	const struct job *job;
	const struct weather *weather;
	unsigned int random;
	size_t done;
	char *area;
	int file;		/* holds the whole stream */
	const char *mapped;
	long notices_due;
};

static size_t below(struct stream *s, size_t limit)
{
	return rand_r(&s->random) % limit;
}

/* Tiny, middling and ZCopy sizes are all likely. */
static size_t random_size(struct stream *s)
{
	size_t most = s->weather->max_call;
	size_t limits[] = { 64, 16 * KIB, most, most };
	size_t size = 1 + below(s, limits[below(s, ARRAY_SIZE(limits))]);

	return MIN(size, s->job->len - s->done);
}

/* Returns the flags for the next call. One in four is non-blocking. */
static int random_patience(struct stream *s, int timeout_option)
{
	if (s->weather->timeouts) {
		if (!below(s, 8))
			usleep(below(s, 2 * MAX_TIMEOUT_MS * 1000));
		set_timeout(s->job->fd, timeout_option,
			    below(s, 2) ? 1 + below(s, MAX_TIMEOUT_MS) : 0);
	}
	return below(s, 4) ? 0 : MSG_DONTWAIT;
}

/* The bytes that a call moved; when it would block, may wait for @event. */
static size_t progress(struct stream *s, ssize_t result, short event)
{
	struct pollfd ready = { .fd = s->job->fd, .events = event };

	if (result > 0)
		return result;
	if (result < 0 && errno == EINTR)
		return 0;
	FAILS(result, EAGAIN);
	if (poll(&ready, 1, -1) < 0)
		CHECK_EQ(errno, EINTR);
	return 0;
}

static ssize_t random_send(struct stream *s)
{
	int fd = s->job->fd, flags = random_patience(s, SO_SNDTIMEO);
	size_t kind = s->weather->all_senders ? below(s, 4) : 0;
	off_t pos = (off_t)(s->job->pos + s->done);
	char *buf = s->area + below(s, PAGE);
	size_t len = random_size(s);
	ssize_t sent;

	if (kind == 1)
		return sendfile(fd, s->file, &pos, len);
	if (kind == 2) {
		sent = send(fd, s->mapped + pos, len, flags | MSG_ZEROCOPY);
		s->notices_due += sent > 0;
		return sent;
	}
	fill_pattern(buf, pos, len);
	return send(fd, buf, len, flags);
}

static struct stream new_stream(const struct job *job, unsigned int role)
{
	return (struct stream){
		.job = job,
		.weather = job->data,
		.random = settings.seed * 4 + job->pos + role,
		.area = new_buffer(2 * (MAX_CALL + PAGE)),
	};
}

static long random_sender(const struct job *job)
{
	struct stream s = new_stream(job, 0);

	if (s.weather->all_senders) {
		s.file = new_pattern_file(job->pos + job->len);
		s.mapped = map_file(s.file, job->pos + job->len, PROT_READ);
		set_option(job->fd, SOL_SOCKET, SO_ZEROCOPY, 1);
	}
	while (s.done < job->len) {
		s.done += progress(&s, random_send(&s), POLLOUT);
		if (s.notices_due)
			s.notices_due -= count_notices(job->fd);
	}
	wait_notices(job->fd, s.notices_due);
	return 0;
}

/* Each buffer sits out the next call, and nothing may land in it meanwhile. */
static long random_receiver(const struct job *job)
{
	struct stream s = new_stream(job, 2);

	for (size_t turn = 0; s.done < job->len; turn ^= 1) {
		int flags = random_patience(&s, SO_RCVTIMEO);
		char *buf = s.area + turn * (MAX_CALL + PAGE) + below(&s, PAGE);
		size_t len = random_size(&s), got;

		if (!below(&s, 4))
			flags |= MSG_WAITALL;
		got = progress(&s, recv(job->fd, buf, len, flags), POLLIN);
		verify(buf, job->pos + s.done, got);
		s.done += got;
		memset(buf, 0, got);
		check_zeroed(s.area + !turn * (MAX_CALL + PAGE),
			     s.weather->max_call + PAGE);
	}
	return 0;
}

static void signal_until_done(const struct job *jobs, size_t count)
{
	unsigned int state = settings.seed;
	size_t running;

	do {
		running = 0;
		for (size_t i = 0; i < count; i++) {
			if (jobs[i].done)
				continue;
			running++;
			usleep(rand_r(&state) % (80000 / count));
			pthread_kill(jobs[i].thread, SIGUSR1);
		}
	} while (running);
}

/* Each end has a reader and a writer. One that is elsewhere is given as -1. */
static void blow(struct pair p, const struct weather *weather)
{
	const long len = settings.light ? MIB : 3 * MIB;
	const int ends[] = { p.a, p.b };
	struct job jobs[2 * ARRAY_SIZE(ends)];
	size_t count = 0;

	catch_signal(SIGUSR1, 0);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		bool sends = i / 2;

		if (ends[i % 2] < 0)
			continue;
		jobs[count] = (struct job){
			.run = sends ? random_sender : random_receiver,
			.fd = ends[i % 2],
			.pos = i % 2 == sends,
			.len = len,
			.data = weather,
		};
		start_job(&jobs[count++]);
	}
	if (weather->signals)
		signal_until_done(jobs, count);
	for (size_t i = 0; i < count; i++)
		finish(&jobs[i]);
	for (size_t i = 0; i < count; i++)
		check_carried(jobs[i].fd, len, len);
}

TEST(calm)
{
	blow(new_pair(), &calm);
}

TEST(calm_with_narrow_buffers)
{
	blow(narrow_pair(), &calm);
}

/* Declines race with the reader's first Read. */
TEST(calm_with_least_grace)
{
	set_sysctl("zcopy_grace_ms", 1);
	set_sysctl("zcopy_threshold", PAGE);
	blow(new_pair(), &calm);
}

/* Declined pieces are copied while the other way's Reads fill the queue. */
SDP_TEST(wild_with_least_grace)
{
	set_sysctl("zcopy_grace_ms", 1);
	set_sysctl("zcopy_threshold", PAGE);
	blow(new_pair(), &wild);
}

/* The bytes that went by the kind of ZCopy that @mode asks for. */
static long on_path(int fd, enum sdp_zcopy_mode mode)
{
	struct sdp_info info = sdp_info(fd);
	long read, written;

	read = (long)(info.zcopy_read_rx_bytes + info.zcopy_read_tx_bytes);
	written = (long)(info.zcopy_write_rx_bytes + info.zcopy_write_tx_bytes);
	if (mode == SDP_ZCOPY_READ)
		CHECK_EQ(written, 0);
	return mode == SDP_ZCOPY_WRITE ? written : read;
}

/*
 * Where a round trip outlasts the time-outs and signals, they may cancel every
 * advertisement of a storm. So it goes on until some have got through.
 */
static void blow_in_mode(enum sdp_zcopy_mode mode,
			 const struct weather *weather)
{
	struct pair p;

	do {
		p = zcopy_pair(mode);
		set_sysctl("zcopy_threshold", ROUGH_THRESHOLD);
		blow(p, weather);
	} while (over_rdma() && !on_path(p.a, mode));
}

SDP_TEST(rough)
{
	blow_in_mode(SDP_ZCOPY_AUTO, &rough);
}

READ_WRITE_TEST(rough)
{
	blow_in_mode(mode, &rough);
}

TEST(wild)
{
	blow_in_mode(SDP_ZCOPY_AUTO, &wild);
}

SDP_TEST(wild_by_write)
{
	blow_in_mode(SDP_ZCOPY_WRITE, &wild);
}

/* A connection for each mode. @listener is -1 in the guest that calls. */
static void blow_across_wire(int listener)
{
	bool calls = listener < 0;

	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
	set_sysctl("zcopy_threshold", ROUGH_THRESHOLD);
	for (int mode = SDP_ZCOPY_AUTO; mode <= SDP_ZCOPY_WRITE;) {
		int fd = calls ? new_client(AF_INET) : accept_from(listener);

		if (calls)
			OK(try_connect(fd, address(HOST4, WIRE_PORT)));
		set_zcopy_mode(fd, mode);
		blow((struct pair){ calls ? fd : -1, calls ? -1 : fd }, &wild);
		set_timeout(fd, SO_RCVTIMEO, 0);
		OK(shutdown(fd, SHUT_WR));
		recv_eof(fd);
		/* As in blow_in_mode(). By now both ends count the same. */
		if (on_path(fd, mode))
			mode++;
	}
}

WIRE_TEST(first_guest)
{
	int listener = new_server(AF_INET);

	set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
	OK(try_bind(listener, HOST4, WIRE_PORT));
	OK(listen(listener, 1));
	blow_across_wire(listener);
}

WIRE_TEST(second_guest)
{
	blow_across_wire(-1);
}
