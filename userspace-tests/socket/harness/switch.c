// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <time.h>

#include "harness.h"

#define KNOBS		"/sys/kernel/debug/ib_sdp/"
#define USUAL_CALLS	8
#define USUAL_MS	50
#define RANDOM_MS	400
#define RACING_ROUNDS	16

static unsigned int chance;

/* The round of a SWITCH_TEST that is running. */
static struct {
	bool to_link;
	bool racing;
	long span_us;		/* how long the first round's exchange took */
} turn;

struct switches count_switches(void)
{
	return (struct switches){ counter("switches"), counter("detaches"),
				  rdma_bytes_received() };
}

struct switches switches_since(struct switches before)
{
	struct switches now = count_switches();

	return (struct switches){ now.to_link - before.to_link,
				  now.to_tcp - before.to_tcp,
				  now.by_link - before.by_link };
}

/*
 * Under emulation a switch takes many calls' time. At the module's own pace
 * nearly every link would be gone again before it had carried a byte.
 */
void switch_by_seed(unsigned int seed)
{
	write_number(KNOBS "switch_calls", seed ? 64 << seed % 3 : USUAL_CALLS);
	write_number(KNOBS "switch_ms", seed ? RANDOM_MS : USUAL_MS);
	write_number(KNOBS "switch_seed", seed);
}

void seed_chance(unsigned int seed)
{
	chance = seed;
}

long chance_below(long limit)
{
	return rand_r(&chance) % limit;
}

static long now_us(void)
{
	struct timespec now;

	OK(clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void freeze_paths(void)
{
	set_sysctl("attach_bytes", INT_MAX);
	set_sysctl("attach_calls", INT_MAX);
	set_sysctl("idle_ms", MAX_IDLE_MS);
}

/*
 * The byte goes against the stream, so that the case's own is left alone. If
 * both ends ask, the slower may bring a second link after the first has gone.
 */
static void start_attach(struct pair p, bool both_ask)
{
	char byte;

	set_sysctl("attach_calls", 1);
	CHECK_EQ(send(p.b, "!", 1, MSG_NOSIGNAL), 1);
	if (!both_ask)
		freeze_paths();
	CHECK_EQ(recv(p.a, &byte, 1, 0), 1);
	CHECK_EQ(byte, '!');
}

static void start_detach(void)
{
	set_sysctl("idle_ms", 1);
}

void attach_link(struct pair p)
{
	start_attach(p, false);
	if (uses_module()) {
		wait_rdma(p.a);
		wait_rdma(p.b);
	}
}

void detach_link(struct pair p)
{
	if (!uses_module())
		return;
	start_detach();
	WAIT_UNTIL(!has_link(p.a) && !has_link(p.b));
	check_fallback(p.a, SDP_FALLBACK_IDLE);
	check_fallback(p.b, SDP_FALLBACK_IDLE);
	freeze_paths();
}

/* Returns how long it took. */
static long switch_and_wait(struct pair p)
{
	long start;

	/* Bytes that still wait for Ready would go by TCP after all. */
	if (!turn.to_link)
		WAIT_UNTIL(!ioctl_value(p.a, SIOCOUTQ));
	start = now_us();
	if (turn.to_link)
		attach_link(p);
	else
		detach_link(p);
	return now_us() - start;
}

void switch_path(struct pair p)
{
	if (!turn.racing) {
		turn.span_us = switch_and_wait(p);
		return;
	}
	if (turn.to_link)
		start_attach(p, true);
	else
		start_detach();
	/* Mostly short, since the first round may have had to dial. */
	usleep(chance_below(1 + (turn.span_us >> chance_below(4))));
}

void send_across_switch(struct pair p)
{
	send_data(p.a, 0, BEFORE);
	switch_path(p);
	send_data(p.a, BEFORE, AFTER);
}

void check_paths(int fd, long before, long after)
{
	long by_tcp, by_link;

	if (!uses_module())
		return;
	by_tcp = (long)sdp_info(fd).tcp_rx_bytes;
	by_link = link_received(fd);
	CHECK_EQ(by_tcp + by_link, before + after);
	if (!turn.racing)
		CHECK_EQ(turn.to_link ? by_tcp : by_link, before);
}

void run_across_switch(void (*body)(struct pair p), bool to_link)
{
	int rounds = 1 + (uses_module() ? repeats(RACING_ROUNDS) : 0);

	turn.to_link = to_link;
	for (int i = 0; i < rounds; i++) {
		struct pair p;

		freeze_paths();
		p = narrow_pair();
		if (!to_link)
			attach_link(p);
		turn.racing = i > 0;
		body(p);
		/* The body may have closed either. */
		close(p.a);
		close(p.b);
	}
}
