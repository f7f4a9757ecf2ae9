// SPDX-License-Identifier: GPL-2.0
/* The commands that are made of rounds: churn, park and fail-nth. */
#include <stdio.h>
#include <stdlib.h>

#include "checked.h"

#define PARKED_RCVBUF	(16 * KIB)
#define PARKED_CALL	(64 * KIB)
#define PARKED		(2 * (PATHS + 1))

/* A few buffers, or one piece. Each of their allocations costs a round. */
#define NTH_BYTES	(48 * KIB)

static void for_all_paths(void *(*run)(void *), struct round rounds[PATHS])
{
	pthread_t threads[PATHS];

	for (int path = 0; path < PATHS; path++)
		threads[path] = spawn(run, &rounds[path]);
	for (int path = 0; path < PATHS; path++)
		join_thread(threads[path]);
}

static enum sdp_policy random_policy(unsigned int *random)
{
	return rand_r(random) % 2 ? SDP_POLICY_SDP : SDP_POLICY_BOTH;
}

static void set_policies(struct round *round, enum sdp_policy policy)
{
	round->client_policy = policy;
	round->server_policy = policy;
}

/* Either end may be the first to close, and the receiver may leave early. */
static void *play_at_random(void *argument)
{
	struct round *round = argument;
	unsigned int *random = &round->sender.random;

	round->client_policy = random_policy(random);
	round->server_policy = random_policy(random);
	round->sender.limit = 1 + rand_r(random) % MAX_CALL;
	round->sender.hasty = rand_r(random) % 2;
	round->receiver.hasty = true;
	if (!(rand_r(random) % 4))
		round->receiver.limit = rand_r(random) % round->sender.limit;
	play_round(round);
	return NULL;
}

/* In a pause it has no socket, so the module can be unloaded. */
void churn(void)
{
	static struct round rounds[PATHS];
	unsigned int seed = options.seed;
	bool announced = false;

	while (!finishing) {
		for (int path = 0; path < PATHS; path++)
			init_round(&rounds[path], path, rand_r(&seed));
		for_all_paths(play_at_random, rounds);
		if (!announced && rounds[PATH_BCOPY].receiver.bytes)
			announced = puts("flowing") >= 0;
		sleep_ms(options.pause_ms);
	}
	print_tally();
}

/* Leaves an orphan with more data than its peer has room for. */
static void abandon(struct round *round)
{
	struct end *end = &round->sender;
	ssize_t sent = 0;

	do {
		end->bytes += sent;
		fill_pattern(end->buffer, end->origin + end->bytes,
			     PARKED_CALL);
		sent = send(end->fd, end->buffer, PARKED_CALL, MSG_DONTWAIT);
	} while (sent > 0);
	FAILS(sent, EAGAIN);
	end->limit = end->bytes;
	close_end(end);
}

/* For each path and for "both", an accepted child and one in the backlog. */
void park(void)
{
	static struct round rounds[PARKED];

	options.rcvbuf = PARKED_RCVBUF;
	for (int i = 0; i < PARKED; i++) {
		struct round *round = &rounds[i];

		init_round(round, i / 2 % PATHS, options.seed + i);
		if (i / 2 == PATHS)
			set_policies(round, SDP_POLICY_BOTH);
		CHECK(connect_round(round));
		if (i % 2)
			CHECK(accept_round(round));
		abandon(round);
	}
	puts("flowing");
	while (!finishing)
		sleep_ms(QUIET_MS);

	for (int i = 0; i < PARKED; i++) {
		if (i % 2 || accept_round(&rounds[i]))
			run_end(&rounds[i].receiver);
		end_round(&rounds[i]);
	}
	print_tally();
}

/* Fails the first allocation, then the second, until a round has no more. */
static void fail_stage(struct round *round, enum stage stage)
{
	enum outcome outcome;

	round->failing = stage;
	round->nth = 0;
	do {
		round->nth++;
		init_round(round, round->sender.path,
			   options.seed + round->nth);
		round->sender.limit = stage == STAGE_SETUP ? 1 : NTH_BYTES;
		outcome = play_round(round);
	} while (round->injected);
	CHECK_EQ(outcome, OUTCOME_INTACT);
}

static void *fail_stages(void *argument)
{
	struct round *round = argument;

	fail_stage(round, STAGE_SEND);
	fail_stage(round, STAGE_RECEIVE);
	/* The rest depends on the policy, and not on the path. */
	if (round->sender.path != PATH_BCOPY)
		set_policies(round, SDP_POLICY_BOTH);
	if (round->sender.path == PATH_WRITE) {
		fail_stage(round, STAGE_SEND);
		fail_stage(round, STAGE_RECEIVE);
	} else {
		fail_stage(round, STAGE_SETUP);
	}
	return NULL;
}

void fail_each_allocation(void)
{
	static struct round rounds[PATHS];

	for (int path = 0; path < PATHS; path++)
		init_round(&rounds[path], path, options.seed);
	for_all_paths(fail_stages, rounds);
	print_tally();
}
