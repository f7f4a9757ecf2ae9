// SPDX-License-Identifier: GPL-2.0
/*
 * Whole connections between two hosts. A run begins with a storm, in which
 * anything may happen in any order. In the calm that follows, the programs only
 * write and read, so that no cancel, Detach or loss can hide a deadlock. A
 * failure names its seed, which decides the whole run.
 *
 * A sweep branches off at each step of its storm: the link fails there in each
 * of the ways that it can, and each branch is run to its end.
 */

#include <linux/hash.h>
#include <linux/moduleparam.h>
#include <linux/sched.h>

#include "sim.h"

#define SDP_SIM_STORM_STEPS	4000
#define SDP_SIM_SWEEP_STEPS	400
#define SDP_SIM_AFTER_STEPS	100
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
#define SDP_SIM_LOSS_SIGHTS	(~(SDP_SAW(LOSS_IN_DATA) - 1))

/* The writes of a restless plan are too short to be sure of these. */
#define SDP_SIM_BULK_LOSS_SIGHTS (SDP_SAW(LOSS_IN_WRITE) | \
				  SDP_SAW(URGENT_BYTE_REPEATED) | \
				  SDP_SAW(PART_SKIPPED))

/* These take a long run. The anchor's own suite has a case for each. */
#define SDP_SIM_LONG_RUN	20000
#define SDP_SIM_RARE_SIGHTS	(SDP_SAW(SWITCH_OVERTAKEN) | \
				 SDP_SAW(READY_FOR_OLD_FENCE) | \
				 SDP_SAW(STALE_ACCEPTANCE) | \
				 SDP_SAW(SWITCH_MEETS_REPEAT))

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

	if (!sdp_sim_is_live(end))
		return;
	end->sim->saw[SDP_SAW_TIMED_UPDATE] += sdp_engine_wants_timer(e);
	sdp_engine_timeout(e);
	if (sdp_sim_mishap(end->sim, 16))
		sdp_engine_probe(e);
	if (sdp_sim_mishap(end->sim, 16))
		sdp_engine_want_ack(e);
	if (!end->sim->storm || sdp_sim_one_in(end->sim, 16))
		sdp_sim_time_out(end);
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
	case 2:
		if (port->alive)
			sdp_sim_fail(port->link,
				     sdp_sim_between(sim, 1, SDP_SIM_FAILURES) -
				     1);
		break;
	case 3:
		sdp_sim_stop(end);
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

enum sdp_sim_weather {
	SDP_SIM_BUSY,
	SDP_SIM_RESTLESS,
	SDP_SIM_STEADY,		/* each kind of transfer, and few cancels */
	SDP_SIM_WEATHERS
};

/* Each run draws its own weights, so that some runs are very lopsided. */
static const struct {
	sdp_sim_action *act;
	u8 weights[SDP_SIM_WEATHERS][2];
} sdp_sim_actions[] = {
	{ sdp_sim_land_any,	{ { 3, 8 }, { 1, 2 }, { 4, 8 } } },
	{ sdp_sim_poll_any,	{ { 2, 8 }, { 1, 2 }, { 4, 8 } } },
	{ sdp_sim_hop,		{ { 0, 1 }, { 2, 8 }, { 0, 0 } } },
	{ sdp_sim_write,	{ { 1, 4 }, { 2, 5 }, { 1, 2 } } },
	{ sdp_sim_read,		{ { 1, 6 }, { 1, 4 }, { 2, 6 } } },
	{ sdp_sim_read_done,	{ { 1, 4 }, { 1, 1 }, { 2, 4 } } },
	{ sdp_sim_sink_avail,	{ { 0, 4 }, { 0, 1 }, { 1, 8 } } },
	{ sdp_sim_cancel,	{ { 0, 1 }, { 0, 1 }, { 0, 0 } } },
	{ sdp_sim_decline,	{ { 0, 1 }, { 0, 0 }, { 0, 1 } } },
	{ sdp_sim_sink_cancel,	{ { 0, 2 }, { 0, 0 }, { 0, 0 } } },
	{ sdp_sim_stall,	{ { 0, 1 }, { 0, 1 }, { 0, 0 } } },
	{ sdp_sim_tick,		{ { 1, 2 }, { 1, 1 }, { 1, 1 } } },
	{ sdp_sim_tcp_arrive,	{ { 1, 2 }, { 1, 2 }, { 1, 2 } } },
	{ sdp_sim_pull,		{ { 1, 2 }, { 1, 3 }, { 2, 3 } } },
	{ sdp_sim_ask,		{ { 1, 1 }, { 1, 4 }, { 1, 1 } } },
	{ sdp_sim_upset,	{ { 0, 1 }, { 1, 2 }, { 0, 1 } } },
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
	memset(sim->ends, 0, sizeof(sim->ends));
	for (i = 0; i < SDP_SIM_ENDS; i++) {
		sim->ends[i].sim = sim;
		sim->ends[i].peer = &sim->ends[i ^ 1];
		sim->ends[i].tcp.fin = true;
		sim->ends[i].rx.eof = true;
	}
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
			if (!end->conn)
				break;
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
	/* On a link that is down, only the timers are owed anything. */
	if (!end->port || end->port->link->down)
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

/* A card is an action and, in its lowest bit, a host. */
struct sdp_sim_deck {
	u8 cards[2 * ARRAY_SIZE(sdp_sim_actions) * SDP_SIM_WEIGHT_MAX];
	u32 count;
};

static void sdp_sim_deal(struct sdp_sim *sim, struct sdp_sim_deck *deck,
			 enum sdp_sim_weather weather)
{
	u32 card, weight;
	const u8 *range;

	deck->count = 0;
	for (card = 0; card < 2 * ARRAY_SIZE(sdp_sim_actions); card++) {
		range = sdp_sim_actions[card / 2].weights[weather];
		weight = sdp_sim_between(sim, range[0], range[1]);
		memset(deck->cards + deck->count, card, weight);
		deck->count += weight;
	}
}

static void sdp_sim_step(struct sdp_sim *sim, const struct sdp_sim_deck *deck)
{
	u8 card = deck->cards[sdp_sim_between(sim, 0, deck->count - 1)];
	struct sdp_sim_end *end = &sim->ends[card % 2];

	if (sim->crowded && sdp_sim_one_in(sim, 2))
		end += 2;
	sdp_sim_actions[card / 2].act(end);
	if (sdp_sim_one_in(sim, 2))
		sdp_sim_flush(end);
}

static void sdp_sim_storm(struct sdp_sim *sim)
{
	u32 steps = sdp_sim_between(sim, 0, SDP_SIM_STORM_STEPS);
	struct sdp_sim_deck deck;

	sdp_sim_deal(sim, &deck,
		     sim->plan->restless ? SDP_SIM_RESTLESS : SDP_SIM_BUSY);
	while (steps--) {
		sim->storm = true;
		sdp_sim_turn_over(sim);
		sdp_sim_step(sim, &deck);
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
			if (!sdp_sim_is_done(end))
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

/* Only the ops that are still to be polled matter. */
static void sdp_sim_copy_wire(struct sdp_sim_op *to, struct sdp_sim_op *from,
			      const struct sdp_sim_wire *wire)
{
	u32 at;

	for (at = wire->polled; at != wire->posted; at++)
		to[at % SDP_SIM_OPS] = from[at % SDP_SIM_OPS];
}

/* The pointers in a copy are those of the original, to which it goes back. */
static void sdp_sim_copy(struct sdp_sim *to, const struct sdp_sim *from)
{
	int i;

	memcpy(to->ends, from->ends, sizeof(to->ends));
	memcpy(to->links, from->links, sizeof(to->links));
	for (i = 0; i < 2 * SDP_SIM_LINKS; i++)
		sdp_sim_copy_wire(to->ops[i / 2][i % 2],
				  from->ops[i / 2][i % 2],
				  &from->links[i / 2].ports[i % 2].wire);
	to->storm = from->storm;
}

/* A short storm lets a second loss fall into the recovery from the first. */
static void sdp_sim_aftermath(struct sdp_sim *sim)
{
	u32 steps = sdp_sim_between(sim, 0, SDP_SIM_AFTER_STEPS);
	struct sdp_sim_deck deck;

	sdp_sim_deal(sim, &deck, SDP_SIM_RESTLESS);
	while (steps--)
		sdp_sim_step(sim, &deck);
	sdp_sim_pause(sim);
	sdp_sim_calm(sim);
}

/* Fail each link that is in use in each way, finish the run, and come back. */
static void sdp_sim_branch(struct sdp_sim *sim, struct sdp_sim *saved)
{
	struct sdp_sim_link *link;
	u32 how;

	sdp_sim_copy(saved, sim);
	for (link = sim->links; link < sim->links + SDP_SIM_LINKS; link++) {
		if (link->down || !(link->ports[0].user || link->ports[1].user))
			continue;
		for (how = 0; how < SDP_SIM_FAILURES; how++) {
			sdp_sim_fail(link, how);
			sdp_sim_aftermath(sim);
			sdp_sim_copy(sim, saved);
		}
	}
	cond_resched();
}

/* A storm for one connection, with a branch at each step that moves a thing. */
static void sdp_sim_sweep(struct sdp_sim *sim, struct sdp_sim *saved)
{
	u32 steps = SDP_SIM_SWEEP_STEPS, before;
	struct sdp_sim_deck deck;

	sim->crowded = false;
	sim->storm = true;
	sdp_sim_deal(sim, &deck,
		     sim->seed % 4 ? SDP_SIM_STEADY : SDP_SIM_BUSY);
	sdp_sim_connect(sim->ends);
	sdp_sim_ask(sim->ends);
	while (steps--) {
		before = sim->activity;
		/* Some runs end in the middle of giving the link back. */
		if (steps == SDP_SIM_SWEEP_STEPS / 4 && sim->seed % 2)
			sdp_sim_detach(sim->ends);
		sdp_sim_step(sim, &deck);
		if (sim->activity != before)
			sdp_sim_branch(sim, saved);
	}
}

static void sdp_sim_run(struct kunit *test, const struct sdp_sim_plan *plan)
{
	struct sdp_sim *sim = sdp_sim_alloc(test);
	struct sdp_sim *saved = plan->sweep ? sdp_sim_alloc(test) : NULL;
	u32 seeds = plan->sweep ? sim_seeds / 8 : sim_seeds;
	u64 unseen = plan->unseen;
	int sight;

	sim->plan = plan;
	for (sim->seed = 1; sim->seed <= seeds; sim->seed++) {
		sdp_sim_start(sim);
		if (saved)
			sdp_sim_sweep(sim, saved);
		else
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
		.stream_max = 2500,
		.unseen = SDP_SIM_PATH_SIGHTS | SDP_SIM_WRAP_SIGHTS,
	});
}

static void large_rings(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = 6, .ring_max = 31,
		.adverts_min = SDP_MAX_ADVERTS, .adverts_max = SDP_MAX_ADVERTS,
		.stream_max = 2500,
		.unseen = SDP_SIM_PATH_SIGHTS | SDP_SIM_WRAP_SIGHTS |
			  SDP_SAW(INLINE_BYTE) | SDP_SAW(TIMED_UPDATE),
	});
}

static void one_advert(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 12,
		.adverts_min = 1, .adverts_max = 1,
		.stream_max = 2500,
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
		.stream_max = 2500,
		.unseen = SDP_SIM_PATH_SIGHTS,
	});
}

static void links_come_and_go(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 12,
		.adverts_min = 1, .adverts_max = SDP_MAX_ADVERTS,
		.wrap = U32_MAX,
		.stream_max = 250, .restless = true,
		.unseen = SDP_SIM_LINK_SIGHTS | SDP_SIM_BULK_LOSS_SIGHTS,
	});
}

static void counters_change_sign(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 5,
		.adverts_min = 1, .adverts_max = SDP_MAX_ADVERTS,
		.wrap = S32_MAX,
		.stream_max = 250, .restless = true,
		.unseen = SDP_SIM_LINK_SIGHTS | SDP_SIM_BULK_LOSS_SIGHTS,
	});
}

static void link_fails_at_every_step(struct kunit *test)
{
	sdp_sim_run(test, &(struct sdp_sim_plan) {
		.ring_min = SDP_MIN_BUFS, .ring_max = 8,
		.adverts_min = 1, .adverts_max = 4,
		.wrap = U32_MAX,
		.stream_max = 1200, .sweep = true,
		.unseen = ~SDP_SIM_LOSS_SIGHTS,
	});
}

static struct kunit_case sdp_sim_cases[] = {
	KUNIT_CASE(small_rings),
	KUNIT_CASE(large_rings),
	KUNIT_CASE(one_advert),
	KUNIT_CASE(counters_wrap),
	KUNIT_CASE(links_come_and_go),
	KUNIT_CASE(counters_change_sign),
	KUNIT_CASE(link_fails_at_every_step),
	{}
};

static struct kunit_suite sdp_sim_suite = {
	.name = "sdp_sim",
	.test_cases = sdp_sim_cases,
};

kunit_test_suite(sdp_sim_suite);
