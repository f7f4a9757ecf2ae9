// SPDX-License-Identifier: GPL-2.0
/*
 * Two engines back to back. A run begins with a storm, in which anything may
 * happen in any order. In the calm that follows, the programs only write and
 * read, so that no cancel or decline can hide a deadlock. A failure names its
 * seed, which decides the whole run.
 */

#include <linux/hash.h>
#include <linux/sched.h>

#include "sim.h"

#define SDP_SIM_SEEDS		160
#define SDP_SIM_STORM_STEPS	1500
#define SDP_SIM_STREAM_BYTES	2500
#define SDP_SIM_WEIGHT_MAX	8

/* So many updates in a row, or timer ticks in vain, count as endless. */
#define SDP_SIM_LOOP_MAX	64

#define SDP_SIM_WRAP_SIGHTS	(BIT(SDP_SAW_MSEQ_WRAPS) | \
				 BIT(SDP_SAW_NON_DISCARDS_WRAPS) | \
				 BIT(SDP_SAW_NON_DISCARDS_WRAPS_BACK))

/* These take more than one SrcAvail at a time. */
#define SDP_SIM_PIPE_SIGHTS	(BIT(SDP_SAW_SRC_AVAIL_CROSSES_SEND_SM) | \
				 BIT(SDP_SAW_SRC_AVAIL_MEETS_DECLINE))

struct sdp_sim_plan {
	u32 ring_min, ring_max;
	u32 adverts_min, adverts_max;
	u32 wrap;		/* if set, counters start just below this + 1 */
	unsigned long unseen;	/* the sights that need not come up */
};

typedef void sdp_sim_action(struct sdp_sim_end *end);

static void sdp_sim_decline(struct sdp_sim_end *end)
{
	sdp_sink_decline(&end->engine.sink);
}

static void sdp_sim_sink_cancel(struct sdp_sim_end *end)
{
	sdp_sink_cancel(&end->engine.sink);
}

static void sdp_sim_stall(struct sdp_sim_end *end)
{
	end->rx.stalled = sdp_sim_one_in(end->sim, 3);
}

static void sdp_sim_tick(struct sdp_sim_end *end)
{
	end->sim->saw[SDP_SAW_TIMED_UPDATE] +=
		sdp_engine_wants_timer(&end->engine);
	sdp_engine_timeout(&end->engine);
}

/* Each run draws its own weights, so that some runs are very lopsided. */
static const struct {
	sdp_sim_action *act;
	u8 least, most;
} sdp_sim_actions[] = {
	{ sdp_sim_land,		3, SDP_SIM_WEIGHT_MAX },
	{ sdp_sim_poll,		2, SDP_SIM_WEIGHT_MAX },
	{ sdp_sim_write,	1, 4 },
	{ sdp_sim_read,		1, 6 },
	{ sdp_sim_read_done,	1, 4 },
	{ sdp_sim_sink_avail,	0, 4 },
	{ sdp_sim_cancel,	0, 1 },
	{ sdp_sim_decline,	0, 1 },
	{ sdp_sim_sink_cancel,	0, 2 },
	{ sdp_sim_stall,	0, 1 },
	{ sdp_sim_tick,		1, 2 },
};

static u32 sdp_sim_counter(struct sdp_sim *sim, const struct sdp_sim_plan *plan,
			   u32 lead)
{
	return plan->wrap ? plan->wrap - sdp_sim_between(sim, 0, lead) : 0;
}

/* Set up the direction from @end to its peer. */
static void sdp_sim_aim(struct sdp_sim_end *end,
			const struct sdp_sim_plan *plan)
{
	struct sdp_engine *from = &end->engine, *to = &end->peer->engine;
	struct sdp_sim_rx *rx = &end->peer->rx;
	struct sdp_sim *sim = end->sim;
	/* When both streams are all but empty, the two closes meet. */
	u32 most = sim->seed % 4 ? SDP_SIM_STREAM_BYTES : 1;
	u32 seq = sdp_sim_counter(sim, plan, 40);

	from->credit->tx_seq = seq;
	from->credit->tx_acked = seq;
	to->credit->rx_seq = seq;
	to->credit->rx_acked = seq;
	from->source.non_discards = sdp_sim_counter(sim, plan, 8);
	to->sink.non_discards = from->source.non_discards;

	end->wire.depth = sdp_sim_one_in(sim, 2) ? sdp_sim_between(sim, 1, 3) :
						   SDP_SIM_OPS;
	end->tx.pos = prandom_u32_state(&sim->random);
	end->tx.end = end->tx.pos + sdp_sim_between(sim, 0, most);

	rx->pos = end->tx.pos;
	rx->ring = sdp_sim_between(sim, plan->ring_min, plan->ring_max);
	rx->budget = sdp_sim_between(sim, 1, rx->ring) * to->buf_size;
}

static void sdp_sim_greet(struct sdp_sim_end *end, u8 mid)
{
	struct sdp_hello hello;
	u8 wire[SDP_HELLO_LEN];
	u32 len;

	sdp_sim_refill(end);
	sdp_engine_hello(&end->engine, &hello);
	hello.max_adverts = end->max_adverts;
	len = sdp_hello_encode(&hello, mid, wire);
	sdp_sim_require(end->sim, !sdp_hello_decode(&hello, mid, wire, len),
			"the handshake failed");
	sdp_engine_start(&end->peer->engine, &hello, mid == SDP_MID_HELLO_ACK);
}

static void sdp_sim_connect(struct sdp_sim *sim,
			    const struct sdp_sim_plan *plan)
{
	struct sdp_sim_end *end;
	int i;

	memset(sim->ends, 0, sizeof(sim->ends));
	sim->finished = false;
	sim->last_key = 0;
	prandom_seed_state(&sim->random, sim->seed * GOLDEN_RATIO_64);

	for (i = 0; i < 2; i++) {
		end = &sim->ends[i];
		end->sim = sim;
		end->peer = &sim->ends[!i];
		end->max_adverts = sdp_sim_between(sim, plan->adverts_min,
						   plan->adverts_max);
		sdp_engine_init(&end->engine, &end->credit,
				sdp_sim_between(sim, SDP_MIN_BUF_SIZE,
						SDP_SIM_OP_BYTES));
	}
	sdp_sim_aim(&sim->ends[0], plan);
	sdp_sim_aim(&sim->ends[1], plan);
	sdp_sim_greet(&sim->ends[0], SDP_MID_HELLO);
	sdp_sim_greet(&sim->ends[1], SDP_MID_HELLO_ACK);
}

static bool sdp_sim_in_flight(const struct sdp_sim_end *end)
{
	return end->wire.polled != end->wire.posted || end->rx.read_count;
}

/* With no program and no timer at work, the wire has to fall silent. */
static void sdp_sim_drain(struct sdp_sim *sim)
{
	struct sdp_sim_end *a = &sim->ends[0], *b = &sim->ends[1], *end;

	sim->updates = 0;
	for (;;) {
		sdp_sim_flush(a);
		sdp_sim_flush(b);
		if (sim->finished ||
		    !(sdp_sim_in_flight(a) || sdp_sim_in_flight(b)))
			return;

		end = sdp_sim_one_in(sim, 2) ? a : b;
		sdp_sim_read_done(end);
		sdp_sim_land(end);
		sdp_sim_poll(end->peer);
		sdp_sim_require(sim, sim->updates < SDP_SIM_LOOP_MAX,
				"credit updates answer each other");
	}
}

/* Does @end wait for something that takes only the two kernels? */
static bool sdp_sim_is_owed(const struct sdp_sim_end *end)
{
	const struct sdp_engine *e = &end->engine;

	return e->source.cancel || e->source.written || e->sink.cancel ||
	       e->sink.decline == SDP_STEP_DUE || e->urgent == SDP_STEP_DUE ||
	       e->disconn == SDP_STEP_DUE;
}

/* Answers and DisConn must get through even if neither program ever reads. */
static void sdp_sim_pause(struct sdp_sim *sim)
{
	struct sdp_sim_end *a = &sim->ends[0], *b = &sim->ends[1];
	u32 ticks;

	for (ticks = 0; ; ticks++) {
		sdp_sim_drain(sim);
		if (sim->finished ||
		    !(sdp_sim_is_owed(a) || sdp_sim_is_owed(b)))
			return;
		sdp_sim_require(sim, ticks < SDP_SIM_LOOP_MAX,
				"a message without payload is stuck");
		sdp_sim_tick(a);
		sdp_sim_tick(b);
	}
}

static void sdp_sim_storm(struct sdp_sim *sim)
{
	u8 deck[2 * ARRAY_SIZE(sdp_sim_actions) * SDP_SIM_WEIGHT_MAX];
	u32 steps = sdp_sim_between(sim, 0, SDP_SIM_STORM_STEPS);
	u32 cards = 0, card, weight;
	struct sdp_sim_end *end;

	/* A card is an action and, in its lowest bit, an end. */
	for (card = 0; card < 2 * ARRAY_SIZE(sdp_sim_actions); card++) {
		weight = sdp_sim_between(sim, sdp_sim_actions[card / 2].least,
					 sdp_sim_actions[card / 2].most);
		memset(deck + cards, card, weight);
		cards += weight;
	}

	while (steps-- && !sim->finished) {
		card = deck[sdp_sim_between(sim, 0, cards - 1)];
		end = &sim->ends[card % 2];
		sdp_sim_actions[card / 2].act(end);
		if (sdp_sim_one_in(sim, 2))
			sdp_sim_flush(end);
		if (sdp_sim_one_in(sim, 256))
			sdp_sim_pause(sim);
	}
}

static void sdp_sim_calm(struct sdp_sim *sim)
{
	struct sdp_sim_end *end;
	u32 idle = 0, before;

	while (!sim->finished) {
		before = sim->progress;
		for (end = sim->ends; end < sim->ends + 2; end++) {
			end->rx.stalled = false;
			sdp_sim_write(end);
			if (sdp_sim_one_in(sim, 4))
				sdp_sim_sink_avail(end);
			sdp_sim_read(end);
		}
		/* One at a time: on rings of 3, crossed updates cancel out. */
		if (idle)
			sdp_sim_tick(&sim->ends[idle % 2]);
		sdp_sim_drain(sim);
		idle = sim->progress == before ? idle + 1 : 0;
		sdp_sim_require(sim, idle < SDP_SIM_LOOP_MAX, "deadlock");
	}
}

static void sdp_sim_run(struct kunit *test, const struct sdp_sim_plan *plan)
{
	struct sdp_sim *sim = kunit_kzalloc(test, sizeof(*sim), GFP_KERNEL);
	int sight;

	KUNIT_ASSERT_NOT_NULL(test, sim);
	sim->test = test;
	for (sim->seed = 1; sim->seed <= SDP_SIM_SEEDS; sim->seed++) {
		sdp_sim_connect(sim, plan);
		sdp_sim_storm(sim);
		sdp_sim_pause(sim);
		sdp_sim_calm(sim);
		cond_resched();
	}

	for (sight = 0; sight < SDP_SIM_SIGHTS; sight++)
		if (!(plan->unseen & BIT(sight)))
			KUNIT_EXPECT_GT_MSG(test, sim->saw[sight], 0,
					    "enum sdp_sim_sight %d", sight);
}

static void small_rings(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 5,
		.adverts_min = 1, .adverts_max = 4,
		.unseen = SDP_SIM_WRAP_SIGHTS,
	});
}

static void large_rings(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = 6, .ring_max = 31,
		.adverts_min = SDP_MAX_ADVERTS, .adverts_max = SDP_MAX_ADVERTS,
		.unseen = SDP_SIM_WRAP_SIGHTS | BIT(SDP_SAW_INLINE_BYTE),
	});
}

static void one_advert(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 12,
		.adverts_min = 1, .adverts_max = 1,
		.unseen = SDP_SIM_WRAP_SIGHTS | SDP_SIM_PIPE_SIGHTS,
	});
}

static void counters_wrap(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 12,
		.adverts_min = 1, .adverts_max = SDP_MAX_ADVERTS,
		.wrap = U32_MAX,
	});
}

static void counters_change_sign(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 12,
		.adverts_min = 1, .adverts_max = SDP_MAX_ADVERTS,
		.wrap = S32_MAX,
		.unseen = SDP_SIM_WRAP_SIGHTS,
	});
}

static struct kunit_case sdp_sim_cases[] = {
	KUNIT_CASE(small_rings),
	KUNIT_CASE(large_rings),
	KUNIT_CASE(one_advert),
	KUNIT_CASE(counters_wrap),
	KUNIT_CASE(counters_change_sign),
	{}
};

static struct kunit_suite sdp_sim_suite = {
	.name = "sdp_sim",
	.test_cases = sdp_sim_cases,
};

kunit_test_suite(sdp_sim_suite);
