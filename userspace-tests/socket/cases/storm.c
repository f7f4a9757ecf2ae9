// SPDX-License-Identifier: GPL-2.0
/*
 * Streams in both directions at once, by calls of random sizes and kinds.
 * --seed picks the calls. The timing is left to chance, which is what makes
 * advertisements, cancels and data cross.
 */
#include <stdlib.h>

#include "../../guest/checked/end.h"

/* With a low threshold, many calls go by ZCopy for few bytes. */
#define ROUGH_CALL	(80 * KIB)
#define ROUGH_THRESHOLD	(16 * KIB)
#define STORM_PACKETS	400
#define WIRE_PORT	4100

static const struct weather calm = { .max_call = MAX_CALL };
static const struct weather rough = {
	.timeouts = true,
	.max_call = ROUGH_CALL,
};

static const struct weather wild = {
	.timeouts = true,
	.all_senders = true,
	.max_call = ROUGH_CALL,
};

static long run_stream(const struct job *job)
{
	struct end end = {};

	init_end(&end, PATH_BCOPY, job->flags, settings.seed * 2 + job->pos);
	end.fd = job->fd;
	end.origin = job->pos;
	end.limit = job->len;
	end.weather = job->data;
	weather_out(&end);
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

/*
 * Each end has a reader and a writer. One that is elsewhere is given as -1.
 * Weather with time-outs has signals too.
 */
static void gust(struct pair p, const struct weather *weather, long len)
{
	const int ends[] = { p.a, p.b };
	struct job jobs[2 * ARRAY_SIZE(ends)];
	size_t count = 0;

	/* So that a time-out tells of a hang, and not of a long storm. */
	alarm(CASE_TIMEOUT_S);
	catch_signal(SIGUSR1, 0);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		bool sends = i / 2;

		if (ends[i % 2] < 0)
			continue;
		jobs[count] = (struct job){
			.run = run_stream,
			.flags = sends,
			.fd = ends[i % 2],
			.pos = i % 2 == sends,
			.len = len,
			.data = weather,
		};
		start_job(&jobs[count++]);
	}
	if (weather->timeouts)
		signal_until_done(jobs, count);
	for (size_t i = 0; i < count; i++)
		finish(&jobs[i]);
}

static bool has_switched_enough(struct switches before)
{
	struct switches made = switches_since(before);

	return made.to_link >= 4 && made.to_tcp >= 4 && made.by_link >= BULK;
}

/* Where links come at random, it goes on until they have played their part. */
static void blow(struct pair p, const struct weather *weather)
{
	const long len = settings.light ? MIB : 3 * MIB;
	struct switches before = count_switches();
	long total = 0;

	do {
		gust(p, weather, len);
		total += len;
	} while (at_random() && !has_switched_enough(before));
	if (p.a >= 0)
		check_carried(p.a, total, total);
	if (p.b >= 0)
		check_carried(p.b, total, total);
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
TEST(wild_with_least_grace)
{
	set_sysctl("zcopy_grace_ms", 1);
	set_sysctl("zcopy_threshold", PAGE);
	blow(new_pair(), &wild);
}

/* The bytes that went by the kind of ZCopy that @mode asks for. */
static size_t on_path(int fd, enum sdp_zcopy_mode mode)
{
	struct sdp_info info = sdp_info(fd);

	if (mode != SDP_ZCOPY_WRITE)
		CHECK_EQ(bytes_on_path(&info, PATH_WRITE), 0);
	return bytes_on_path(&info, mode == SDP_ZCOPY_WRITE ? PATH_WRITE :
							      PATH_READ);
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

READ_WRITE_TEST(rough)
{
	blow_in_mode(mode, &rough);
}

TEST(wild)
{
	blow_in_mode(SDP_ZCOPY_AUTO, &wild);
}

WRITE_TEST(wild_by_write)
{
	blow_in_mode(SDP_ZCOPY_WRITE, &wild);
}

/* Kills link after link, until told to stop. */
static long keep_killing(const struct job *job)
{
	const atomic_bool *stop = job->data;

	while (!*stop) {
		/* A dial that fails costs a "both" end many seconds. */
		while (!has_link(job->fd) && !*stop)
			usleep(2000);
		arm_kill(STORM_PACKETS);
		while (kill_is_armed() && !*stop)
			usleep(2000);
		disarm_kill();
	}
	return 0;
}

/* It goes on until @path has carried bytes after a loss, too. */
static void blow_through_losses(struct policies policies, enum path path)
{
	struct sdp_info first, last;
	atomic_bool stop = false;
	struct job *killer;
	struct pair p;

	prepare_for_losses();
	set_sysctl("zcopy_threshold", path == PATH_BCOPY ? 0 : ROUGH_THRESHOLD);
	p = linked_pair(policies, path == PATH_WRITE ? SDP_ZCOPY_WRITE :
						       SDP_ZCOPY_READ);
	killer = START(keep_killing, .fd = p.a, .data = &stop);
	first = sdp_info(p.a);
	do {
		if (!first.losses)
			first = sdp_info(p.a);
		gust(p, chance_below(2) ? &wild : &calm, MIB / 2);
		last = sdp_info(p.a);
	} while (!killed_enough() || !first.losses ||
		 bytes_on_path(&last, path) == bytes_on_path(&first, path));
	stop = true;
	finish(killer);
}

LOSS_TEST(losses_in_bcopy)
{
	blow_through_losses(policies, PATH_BCOPY);
}

LOSS_TEST(losses_in_read)
{
	blow_through_losses(policies, PATH_READ);
}

LOSS_TEST(losses_in_write)
{
	blow_through_losses(policies, PATH_WRITE);
}

/* Each pause of the weather has the link go back, and each call asks again. */
DEFINE_TEST(losses_in_switches, SUITE_LOSS, ON_RDMA)
{
	struct switches before = count_switches();
	atomic_bool stop = false;
	struct job *killer;
	struct pair p;

	prepare_for_losses();
	set_sysctl("idle_ms", settings.device == ON_IB ? 4 : 60);
	p = new_pair();
	killer = START(keep_killing, .fd = p.a, .data = &stop);
	while (!killed_enough() || !has_switched_enough(before))
		gust(p, &wild, MIB / 4);
	stop = true;
	finish(killer);
}

/* A connection for each mode. @listener is -1 in the guest that calls. */
static void blow_across_wire(int listener)
{
	bool calls = listener < 0;

	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
	set_sysctl("zcopy_threshold", ROUGH_THRESHOLD);
	for (int mode = SDP_ZCOPY_READ; mode <= SDP_ZCOPY_WRITE;) {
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
