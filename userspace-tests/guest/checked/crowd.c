// SPDX-License-Identifier: GPL-2.0
/*
 * The command crowd: what many connections at once cost in time and memory.
 * Their policy is "both", and a thousand at a time become busy.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "checked.h"

#define MESSAGE		1000L
#define BUSY		1000
#define TURNS		3
/* So that the search for a source port is as long in any crowd. */
#define PER_LISTENER	5000
#define SPARE_FILES	16
#define IDLE_POLL_MS	500

static struct pair *pairs;
static size_t moved;

static long free_kib(void)
{
	struct sysinfo info;

	OK(sysinfo(&info));
	return info.freeram * info.mem_unit / KIB;
}

static long lap_ms(void)
{
	static long last;
	long start = last;

	last = now_ms();
	return last - start;
}

static void open_some(struct pair *some, unsigned int count)
{
	struct address at = options.address;
	int listener = OK(open_listener(&at, SDP_POLICY_BOTH, PATH_BCOPY));

	for (struct pair *p = some; p < some + count; p++) {
		p->a = OK(open_client(at, SDP_POLICY_BOTH, PATH_BCOPY));
		p->b = OK(accept(listener, NULL, NULL));
	}
	OK(close(listener));
}

static void round_trip(struct pair p)
{
	send_data(p.a, moved, MESSAGE);
	recv_data(p.b, moved, MESSAGE);
	send_data(p.b, moved + MESSAGE, MESSAGE);
	recv_data(p.a, moved + MESSAGE, MESSAGE);
	moved += 2 * MESSAGE;
}

/* Each turn's connections are spread over the whole crowd. */
static struct pair member(int turn, int i)
{
	return pairs[i * (options.count / BUSY) + turn];
}

static bool is_on_rdma(int fd)
{
	struct sdp_info info = sdp_info(fd);

	return info.transport != SDP_TRANSPORT_TCP && info.bcopy_rx_bytes;
}

static int count_on_rdma(int turn)
{
	int count = 0;

	for (int i = 0; i < BUSY; i++)
		count += is_on_rdma(member(turn, i).a) &&
			 is_on_rdma(member(turn, i).b);
	return count;
}

static void keep_busy(int turn)
{
	for (int i = 0; i < BUSY; i++)
		round_trip(member(turn, i));
}

/* Returns how long it took until RDMA had carried a round trip of each. */
static long take_turn(int turn)
{
	long before;

	lap_ms();
	WAIT_UNTIL((keep_busy(turn), count_on_rdma(turn) == BUSY));
	before = counter("bcopy_rx_bytes");
	keep_busy(turn);
	CHECK_EQ(counter("bcopy_rx_bytes") - before, 2 * MESSAGE * BUSY);
	return lap_ms();
}

static void take_turns(long free_before)
{
	long ms = 0;

	for (int turn = 0; turn < TURNS; turn++) {
		ms += take_turn(turn);
		if (turn == TURNS - 1)
			printf("busy_kib: %ld\n", free_before - free_kib());
		WAIT_UNTIL((sleep_ms(IDLE_POLL_MS), !count_on_rdma(turn)));
	}
	printf("busy_ms: %ld\nbusy: %d\n", ms, TURNS * BUSY);
}

void crowd(void)
{
	unsigned int count = options.count;
	struct rlimit files = { 2 * count + SPARE_FILES,
				2 * count + SPARE_FILES };
	long before = free_kib();

	CHECK(count && !(count % PER_LISTENER));
	OK(setrlimit(RLIMIT_NOFILE, &files));
	pairs = (struct pair *)new_buffer(count * sizeof(*pairs));
	open_counters();

	lap_ms();
	for (unsigned int i = 0; i < count; i += PER_LISTENER)
		open_some(pairs + i, PER_LISTENER);
	printf("open_ms: %ld\n", lap_ms());

	for (unsigned int i = 0; i < count; i++)
		round_trip(pairs[i]);
	printf("exchange_ms: %ld\n", lap_ms());
	printf("idle_kib: %ld\n", before - free_kib());
	CHECK_EQ(counter("host_links"), 0);

	if (options.idle)
		puts("flowing");
	while (options.idle && !finishing)
		sleep_ms(IDLE_POLL_MS);
	take_turns(free_kib());

	lap_ms();
	for (unsigned int i = 0; i < count; i++) {
		OK(close(pairs[i].a));
		recv_eof(pairs[i].b);
		OK(close(pairs[i].b));
	}
	printf("close_ms: %ld\nbytes: %zu\n", lap_ms(), moved);
}
