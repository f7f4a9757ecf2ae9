/* SPDX-License-Identifier: GPL-2.0 */
/* Moving a "both" connection between TCP and a link, at will or by chance. */
#ifndef SWITCH_H
#define SWITCH_H

#include <stdbool.h>

#include "net.h"
#include "runner.h"

struct switches {
	long to_link;		/* senders that moved to one */
	long to_tcp;		/* ends that gave one back */
	long by_link;		/* bytes received */
};

struct switches count_switches(void);
struct switches switches_since(struct switches before);

/* Has a debug kernel switch at random points; 0 ends that. */
void switch_by_seed(unsigned int seed);
/* The case's own draws, which --seed repeats. */
void seed_chance(unsigned int seed);
long chance_below(long limit);

/* From now on, no connection asks for a link or gives one back. */
void freeze_paths(void);
/* These return when both ends agree. The first sends a byte from @p.b. */
void attach_link(struct pair p);
void detach_link(struct pair p);

/*
 * The body gets a narrow_pair() @p, whose @p.a sends on one path until
 * switch_path() and on the other from then on. There is a case for each way.
 *
 * In the first round the link has come or gone when switch_path() returns, so
 * the next send makes the switch, and the bytes on each path are known. In the
 * others it returns at a random point of that exchange. On plain TCP, which is
 * the oracle, it changes nothing.
 */
#define SWITCH_TEST(id)							\
	static void across_##id(struct pair p);				\
	DEFINE_TEST(id##_to_link, SUITE_SWITCH, ON_RDMA)		\
	{								\
		run_across_switch(across_##id, true);			\
	}								\
	DEFINE_TEST(id##_to_tcp, SUITE_SWITCH, ON_RDMA)			\
	{								\
		run_across_switch(across_##id, false);			\
	}								\
	static void across_##id(struct pair p)

/* What most of those cases send before the switch, and after it. */
#define BEFORE		3000L
#define AFTER		5000L

void run_across_switch(void (*body)(struct pair p), bool to_link);
/* @p.b must be able to send, and @p.a to receive. */
void switch_path(struct pair p);
/* Sends BEFORE bytes, which stay unread, switches, and sends AFTER more. */
void send_across_switch(struct pair p);
/* @fd has received these bytes from before the switch and after it. */
void check_paths(int fd, long before, long after);

#endif /* SWITCH_H */
