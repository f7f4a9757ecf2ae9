// SPDX-License-Identifier: GPL-2.0
/*
 * Whole connections between two hosts. A run begins with a storm, in which
 * anything may happen in any order. In the calm that follows, the programs only
 * write and read, so that no cancel, Detach or loss can hide a deadlock. A
 * failure names its seed, which decides the whole run.
 */

#include <linux/hash.h>
#include <linux/moduleparam.h>
#include <linux/sched.h>

#include "sim.h"

#define SDP_SIM_STORM_STEPS	4000
#define SDP_SIM_WEIGHT_MAX	8

/* So many updates in a row, or rounds in vain, count as endless. */
#define SDP_SIM_LOOP_MAX	256

#define SDP_SAW(name)		BIT_ULL(SDP_SAW_##name)

#define SDP_SIM_WRAP_SIGHTS	(SDP_SAW(MSEQ_WRAPS) | \
				 SDP_SAW(NON_DISCARDS_WRAPS) | \
				 SDP_SAW(NON_DISCARDS_WRAPS_BACK))

/* These take more than one SrcAvail at a time. */
#define SDP_SIM_PIPE_SIGHTS	(SDP_SAW(SRC_AVAIL_CROSSES_SEND_SM) | \
				 SDP_SAW(SRC_AVAIL_MEETS_DECLINE))

#define SDP_SIM_LINK_SIGHTS	(SDP_SAW(TCP) - 1)
#define SDP_SIM_PATH_SIGHTS	(~SDP_SIM_LINK_SIGHTS)

/* These take a long run. The anchor's own suite has a case for each. */
#define SDP_SIM_LONG_RUN	20000
#define SDP_SIM_RARE_SIGHTS	(SDP_SAW(SWITCH_OVERTAKEN) | \
				 SDP_SAW(READY_FOR_OLD_FENCE) | \
				 SDP_SAW(STALE_ACCEPTANCE))

static unsigned int sim_seeds = 40;
module_param(sim_seeds, uint, 0444);
MODULE_PARM_DESC(sim_seeds, "Runs in each of the simulator's cases");

typedef void sdp_sim_action(struct sdp_sim_end *end);

/* Return: mostly a link that @end has to do with, or else any of its host's. */
static struct sdp_sim_port *sdp_sim_pick(struct sdp_sim_end *end)
{
	struct sdp_sim *sim = end->sim;
	struct sdp_sim_port *port = end->port ?: end->asking;
	u32 n = sdp_sim_between(sim, 0, 4 * SDP_SIM_LINKS - 1);

	if (port && n >= SDP_SIM_LINKS)
		return port;
	return &sim->links[n % SDP_SIM_LINKS].ports[end->host];
}

static void sdp_sim_land_any(struct sdp_sim_end *end)
{
	sdp_sim_land(sdp_sim_pick(end));
}

static void sdp_sim_poll_any(struct sdp_sim_end *end)
{
	sdp_sim_poll(sdp_sim_pick(end));
}

/* A whole hop in one step, so that long exchanges fit between two upsets. */
static void sdp_sim_hop(struct sdp_sim_end *end)
{
	struct sdp_sim_port *port = sdp_sim_pick(end);

	if (!port->alive)
		return;
	sdp_sim_land(port->peer);
	sdp_sim_poll(port);
	sdp_sim_pull(end);
	sdp_sim_land(port);
	sdp_sim_poll(port->peer);
}

static void sdp_sim_decline(struct sdp_sim_end *end)
{
	if (end->port)
		sdp_sink_decline(&end->engine.sink);
}

static void sdp_sim_sink_cancel(struct sdp_sim_end *end)
{
	if (end->port)
		sdp_sink_cancel(&end->engine.sink);
}

static void sdp_sim_stall(struct sdp_sim_end *end)
{
	end->rx.stalled = sdp_sim_one_in(end->sim, 3);
}

static void sdp_sim_tick(struct sdp_sim_end *end)
{
	struct sdp_engine *e = &end->engine;

	if (!end->port)
		return;
	end->sim->saw[SDP_SAW_TIMED_UPDATE] += sdp_engine_wants_timer(e);
	sdp_engine_timeout(e);
	if (sdp_sim_mishap(end->sim, 16))
		sdp_engine_probe(e);
	if (sdp_sim_mishap(end->sim, 16))
		sdp_engine_want_ack(e);
}

/* Most losses are put off until they need not cost the connection. */
static void sdp_sim_lose(struct sdp_sim_port *port)
{
	struct sdp_sim_port *ports = port->link->ports;
	int host;

	for (host = 0; host < 2; host++)
		if (ports[host].user &&
		    sdp_engine_in_flight(&ports[host].user->engine) &&
		    !sdp_sim_one_in(port->sim, 16))
			return;
	port->link->down = true;
	port->link->lost = true;
}

static void sdp_sim_upset(struct sdp_sim_end *end)
{
	struct sdp_sim_port *port = sdp_sim_pick(end);
	struct sdp_sim *sim = end->sim;

	port->slow = false;
	end->tcp.slow &= sdp_sim_one_in(sim, 2);
	switch (sdp_sim_between(sim, 0, sim->plan->restless ? 15 : 127)) {
	case 0 ... 1:
		sdp_sim_detach(end);
		break;
	case 2 ... 3:
		if (port->alive)
			sdp_sim_lose(port);
		break;
	case 4:
		sdp_sim_expire(port);
		break;
	case 5:
		port->slow = true;
		break;
	case 6 ... 7:
		end->tcp.slow = true;
		break;
	}
}

/*
 * Each run draws its own weights, so that some runs are very lopsided. The
 * second range is for a restless plan.
 */
static const struct {
	sdp_sim_action *act;
	u8 weights[2][2];
} sdp_sim_actions[] = {
	{ sdp_sim_land_any,	{ { 3, 8 }, { 1, 2 } } },
	{ sdp_sim_poll_any,	{ { 2, 8 }, { 1, 2 } } },
	{ sdp_sim_hop,		{ { 0, 1 }, { 2, 8 } } },
	{ sdp_sim_write,	{ { 1, 4 }, { 2, 5 } } },
	{ sdp_sim_read,		{ { 1, 6 }, { 1, 4 } } },
	{ sdp_sim_read_done,	{ { 1, 4 }, { 1, 1 } } },
	{ sdp_sim_sink_avail,	{ { 0, 4 }, { 0, 1 } } },
	{ sdp_sim_cancel,	{ { 0, 1 }, { 0, 1 } } },
	{ sdp_sim_decline,	{ { 0, 1 }, { 0, 0 } } },
	{ sdp_sim_sink_cancel,	{ { 0, 2 }, { 0, 0 } } },
	{ sdp_sim_stall,	{ { 0, 1 }, { 0, 1 } } },
	{ sdp_sim_tick,		{ { 1, 2 }, { 1, 1 } } },
	{ sdp_sim_tcp_arrive,	{ { 1, 2 }, { 1, 2 } } },
	{ sdp_sim_pull,		{ { 1, 2 }, { 1, 3 } } },
	{ sdp_sim_ask,		{ { 1, 1 }, { 1, 4 } } },
	{ sdp_sim_upset,	{ { 0, 1 }, { 1, 2 } } },
};

static bool sdp_sim_is_done(const struct sdp_sim_end *end)
{
	return sdp_sim_is_closed(end) && !end->port && !end->asking;
}

/*
 * In a storm, put a new connection in the place of each that is over.
 * Return: false if none is open.
 */
static bool sdp_sim_turn_over(struct sdp_sim *sim)
{
	struct sdp_sim_end *end;
	bool open = false;

	for (end = sim->ends; end < sim->ends + SDP_SIM_ENDS; end += 2) {
		if (sdp_sim_is_done(end) && sdp_sim_is_done(end + 1)) {
			if (!sim->storm || (open && !sim->crowded))
				continue;
			sdp_sim_connect(end);
		}
		open = true;
	}
	return open;
}

static void sdp_sim_start(struct sdp_sim *sim)
{
	int i;

	memset(sim->links, 0, sizeof(sim->links));
	for (i = 0; i < SDP_SIM_ENDS; i++)
		sim->ends[i] = (struct sdp_sim_end) {
			.sim = sim,
			.peer = &sim->ends[i ^ 1],
			.host = i % 2,
			.reset = true,
		};
	sim->last_key = 0;
	sim->last_conn = 0;
	prandom_seed_state(&sim->random, sim->seed * GOLDEN_RATIO_64);
	sim->crowded = sdp_sim_one_in(sim, 3);
}

/* With no program and no timer at work, the wires have to fall silent. */
static void sdp_sim_drain(struct sdp_sim *sim)
{
	struct sdp_sim_port *port;
	struct sdp_sim_end *end;
	u32 before, i;

	sim->updates = 0;
	do {
		before = sim->activity;
		for (end = sim->ends; end < sim->ends + SDP_SIM_ENDS; end++) {
			sdp_sim_tcp_arrive(end);
			sdp_sim_pull(end);
			sdp_sim_read_done(end);
			sdp_sim_flush(end);
		}
		for (i = 0; i < 2 * SDP_SIM_LINKS; i++) {
			port = &sim->links[i / 2].ports[i % 2];
			sdp_sim_poll(port);
			sdp_sim_land(port);
		}
		sdp_sim_require(sim, sim->updates < SDP_SIM_LOOP_MAX,
				"credit updates answer each other");
	} while (sim->activity != before);
}

/* Does @end wait for something that takes only the two kernels? */
static bool sdp_sim_is_owed(const struct sdp_sim_end *end)
{
	const struct sdp_engine *e = &end->engine;

	if (end->asking)
		return true;
	if (!end->port)
		return false;
	return e->source.cancel || e->source.written || e->sink.cancel ||
	       e->sink.decline == SDP_STEP_DUE || e->urgent == SDP_STEP_DUE ||
	       e->detach || e->probe ||
	       (end->tx.shutdown && !end->tx.count && !end->tcp.fin &&
		end->anchor.tx.state == SDP_SENDER_LINK);
}

/* Answers, Detach and FIN must get through even if no program ever reads. */
static void sdp_sim_pause(struct sdp_sim *sim)
{
	struct sdp_sim_end *end;
	u32 ticks = 0;
	bool owed;

	sim->storm = false;
	do {
		sdp_sim_require(sim, ticks++ < SDP_SIM_LOOP_MAX,
				"a message without payload is stuck");
		sdp_sim_drain(sim);
		owed = false;
		for (end = sim->ends; end < sim->ends + SDP_SIM_ENDS; end++)
			owed |= sdp_sim_is_owed(end);
		if (owed)
			sdp_sim_tick(&sim->ends[ticks % SDP_SIM_ENDS]);
	} while (owed);
}

static void sdp_sim_storm(struct sdp_sim *sim)
{
	u8 deck[2 * ARRAY_SIZE(sdp_sim_actions) * SDP_SIM_WEIGHT_MAX];
	u32 steps = sdp_sim_between(sim, 0, SDP_SIM_STORM_STEPS);
	u32 cards = 0, card, weight;
	struct sdp_sim_end *end;
	const u8 *range;

	/* A card is an action and, in its lowest bit, a host. */
	for (card = 0; card < 2 * ARRAY_SIZE(sdp_sim_actions); card++) {
		range = sdp_sim_actions[card / 2].weights[sim->plan->restless];
		weight = sdp_sim_between(sim, range[0], range[1]);
		memset(deck + cards, card, weight);
		cards += weight;
	}

	while (steps--) {
		sim->storm = true;
		sdp_sim_turn_over(sim);
		card = deck[sdp_sim_between(sim, 0, cards - 1)];
		end = &sim->ends[card % 2];
		if (sim->crowded && sdp_sim_one_in(sim, 2))
			end += 2;

		sdp_sim_actions[card / 2].act(end);
		if (sdp_sim_one_in(sim, 2))
			sdp_sim_flush(end);
		if (sdp_sim_one_in(sim, 512))
			sdp_sim_pause(sim);
	}
}

/* Only a strict end with bytes to send cannot do without a link. */
static void sdp_sim_work(struct sdp_sim_end *end)
{
	end->rx.stalled = false;
	sdp_sim_write(end);
	if (end->anchor.strict && end->tx.count && !end->port) {
		sdp_sim_ask(end);
		/* A free link of the other host's may have to make room. */
		if (!end->asking)
			sdp_sim_expire(sdp_sim_pick(end->peer));
	}
	if (sdp_sim_one_in(end->sim, 4))
		sdp_sim_sink_avail(end);
	sdp_sim_read(end);
}

static void sdp_sim_calm(struct sdp_sim *sim)
{
	struct sdp_sim_end *end;
	u32 idle = 0, before;

	while (sdp_sim_turn_over(sim)) {
		before = sim->progress;
		for (end = sim->ends; end < sim->ends + SDP_SIM_ENDS; end++)
			if (!end->reset)
				sdp_sim_work(end);
		/* One at a time: on rings of 3, crossed updates cancel out. */
		if (idle)
			sdp_sim_tick(&sim->ends[idle % SDP_SIM_ENDS]);
		sdp_sim_drain(sim);
		idle = sim->progress == before ? idle + 1 : 0;
		sdp_sim_require(sim, idle < SDP_SIM_LOOP_MAX, "deadlock");
	}
}

static struct sdp_sim *sdp_sim_alloc(struct kunit *test)
{
	struct sdp_sim *sim = kunit_kzalloc(test, sizeof(*sim), GFP_KERNEL);
	struct sdp_sim_op *ops;
	int i;

	KUNIT_ASSERT_NOT_NULL(test, sim);
	sim->test = test;
	for (i = 0; i < 2 * SDP_SIM_LINKS; i++) {
		ops = kunit_kcalloc(test, SDP_SIM_OPS, sizeof(*ops),
				    GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, ops);
		sim->ops[i / 2][i % 2] = ops;
	}
	return sim;
}

static void sdp_sim_run(struct kunit *test, const struct sdp_sim_plan *plan)
{
	struct sdp_sim *sim = sdp_sim_alloc(test);
	u64 unseen = plan->unseen;
	int sight;

	sim->plan = plan;
	for (sim->seed = 1; sim->seed <= sim_seeds; sim->seed++) {
		sdp_sim_start(sim);
		sdp_sim_storm(sim);
		sdp_sim_pause(sim);
		sdp_sim_calm(sim);
		cond_resched();
	}

	if (sim_seeds < SDP_SIM_LONG_RUN)
		unseen |= SDP_SIM_RARE_SIGHTS;
	for (sight = 0; sight < SDP_SIM_SIGHTS; sight++)
		if (!(unseen & BIT_ULL(sight)))
			KUNIT_EXPECT_GT_MSG(test, sim->saw[sight], 0,
					    "enum sdp_sim_sight %d", sight);
}

static void small_rings(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 5,
		.adverts_min = 1, .adverts_max = 4,
		.unseen = SDP_SIM_PATH_SIGHTS | SDP_SIM_WRAP_SIGHTS,
	});
}

static void large_rings(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = 6, .ring_max = 31,
		.adverts_min = SDP_MAX_ADVERTS, .adverts_max = SDP_MAX_ADVERTS,
		.unseen = SDP_SIM_PATH_SIGHTS | SDP_SIM_WRAP_SIGHTS |
			  SDP_SAW(INLINE_BYTE) | SDP_SAW(TIMED_UPDATE),
	});
}

static void one_advert(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 12,
		.adverts_min = 1, .adverts_max = 1,
		.unseen = SDP_SIM_PATH_SIGHTS | SDP_SIM_WRAP_SIGHTS |
			  SDP_SIM_PIPE_SIGHTS,
	});
}

static void counters_wrap(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 12,
		.adverts_min = 1, .adverts_max = SDP_MAX_ADVERTS,
		.wrap = U32_MAX,
		.unseen = SDP_SIM_PATH_SIGHTS,
	});
}

static void links_come_and_go(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 12,
		.adverts_min = 1, .adverts_max = SDP_MAX_ADVERTS,
		.wrap = U32_MAX,
		.restless = true,
		.unseen = SDP_SIM_LINK_SIGHTS,
	});
}

static void counters_change_sign(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 5,
		.adverts_min = 1, .adverts_max = SDP_MAX_ADVERTS,
		.wrap = S32_MAX,
		.restless = true,
		.unseen = SDP_SIM_LINK_SIGHTS,
	});
}

static struct kunit_case sdp_sim_cases[] = {
	KUNIT_CASE(small_rings),
	KUNIT_CASE(large_rings),
	KUNIT_CASE(one_advert),
	KUNIT_CASE(counters_wrap),
	KUNIT_CASE(links_come_and_go),
	KUNIT_CASE(counters_change_sign),
	{}
};

static struct kunit_suite sdp_sim_suite = {
	.name = "sdp_sim",
	.test_cases = sdp_sim_cases,
};

kunit_test_suite(sdp_sim_suite);
