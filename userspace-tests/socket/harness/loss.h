/* SPDX-License-Identifier: GPL-2.0 */
/* Breaking links, on the emulated InfiniBand or on the debug kernel. */
#ifndef LOSS_H
#define LOSS_H

#include <stdbool.h>

#include "net.h"
#include "runner.h"

struct policies {
	enum sdp_policy client;
	enum sdp_policy server;
};

static const struct policies all_both = { SDP_POLICY_BOTH, SDP_POLICY_BOTH };
static const struct policies all_sdp = { SDP_POLICY_SDP, SDP_POLICY_SDP };
static const struct policies mixed = { SDP_POLICY_SDP, SDP_POLICY_BOTH };

/* The body gets @policies. There is a case for each, and one for a mixture. */
#define LOSS_TEST(id)	POLICIES_TEST(id, SUITE_LOSS, ON_RDMA)
/* Likewise. It times calls, so its guest has to count instructions. */
#define BOUND_TEST(id)	POLICIES_TEST(id, SUITE_BOUND, ON_IB)

#define POLICIES_TEST(id, suite, on)					\
	static void under_##id(struct policies policies);		\
	enum { suite_##id = (suite), devices_##id = (on) };		\
	DEFINE_TEST(id##_both, (int)suite_##id, devices_##id)	\
	{								\
		under_##id(all_both);					\
	}								\
	DEFINE_TEST(id##_sdp, (int)suite_##id, devices_##id)	\
	{								\
		under_##id(all_sdp);					\
	}								\
	DEFINE_TEST(id##_mixed, (int)suite_##id, devices_##id)	\
	{								\
		under_##id(mixed);					\
	}								\
	static void under_##id(struct policies policies)

/* A lost link is replaced at once, and ZCopy is not left to luck. */
void prepare_for_losses(void);
/* Both ends have a link, and have sent a byte on it. */
struct pair linked_pair(struct policies policies, enum sdp_zcopy_mode mode);

/* A queue pair fails at one of its next @most packets or requests. */
void arm_kill(long most);
void arm_kill_at(long after);
bool kill_is_armed(void);
/* Returns true if the kill has happened, which is then counted. */
bool disarm_kill(void);
int kills_made(void);
/* Has the case killed as many links as each one should? */
bool killed_enough(void);
/* Returns the milliseconds until both ends have their next link. */
long lose_and_regain(struct pair p);

/* On the emulated InfiniBand, links then bring nothing. TCP still passes. */
void set_deaf(bool deaf);
/* For the runner: undoes what a failed case has left. */
void end_losses(void);

#endif /* LOSS_H */
