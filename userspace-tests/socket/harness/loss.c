// SPDX-License-Identifier: GPL-2.0
#include "harness.h"

#define ADAPTER		"/sys/module/rdma_rxe/parameters/"
#define FAIL_POST	"/sys/kernel/debug/ib_sdp/fail_post/"
#define KILLS		16

static atomic_int kills;
static atomic_bool armed;

void prepare_for_losses(void)
{
	set_sysctl("fallback_cache_ms", 0);
	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
}

static bool greeted_by_link(int from, int to)
{
	char byte;

	CHECK_EQ(send(from, "!", 1, 0), 1);
	CHECK_EQ(recv(to, &byte, 1, 0), 1);
	return link_received(to);
}

struct pair linked_pair(struct policies policies, enum sdp_zcopy_mode mode)
{
	struct pair p = pair_with(policies.client, policies.server);

	set_zcopy_mode(p.a, mode);
	set_zcopy_mode(p.b, mode);
	WAIT_UNTIL(greeted_by_link(p.a, p.b) && greeted_by_link(p.b, p.a));
	return p;
}

void arm_kill_at(long after)
{
	armed = true;
	if (settings.device == ON_IB) {
		write_number(ADAPTER "kill_after", after);
		return;
	}
	/* A request is several packets. */
	write_number(FAIL_POST "space", 1 + after / 4);
	write_number(FAIL_POST "times", 1);
	write_number(FAIL_POST "probability", 100);
}

void arm_kill(long most)
{
	/* As many fall among the first few as among the last half. */
	arm_kill_at(1 + chance_below(1 + (most >> chance_below(5))));
}

bool kill_is_armed(void)
{
	return read_number(settings.device == ON_IB ? ADAPTER "kill_after" :
						      FAIL_POST "times");
}

static void disarm(void)
{
	write_number(settings.device == ON_IB ? ADAPTER "kill_after" :
						FAIL_POST "probability", 0);
}

bool disarm_kill(void)
{
	bool happened = armed && !kill_is_armed();

	armed = false;
	disarm();
	kills += happened;
	return happened;
}

int kills_made(void)
{
	return kills;
}

bool killed_enough(void)
{
	return kills >= repeats(KILLS);
}

long lose_and_regain(struct pair p)
{
	unsigned int losses = sdp_info(p.a).losses;
	long start = now_ms();

	arm_kill(0);
	while (sdp_info(p.a).returns == losses ||
	       sdp_info(p.b).returns == losses) {
		bool spent = !kill_is_armed();

		exchange(p.a, p.b);
		/* It can hit a spare link, or that of an earlier case. */
		if (spent && sdp_info(p.a).losses == losses)
			arm_kill(0);
		usleep(5000);
	}
	CHECK(disarm_kill());
	return now_ms() - start;
}

void set_deaf(bool deaf)
{
	write_number(ADAPTER "deaf", deaf);
}

void end_losses(void)
{
	disarm();
	if (settings.device == ON_IB)
		set_deaf(false);
	else
		write_number(FAIL_POST "space", 0);
}
