/* SPDX-License-Identifier: GPL-2.0 */
/* What was carried between two readings of the sockets. */
#ifndef SDPCTL_ACTIVITY_H
#define SDPCTL_ACTIVITY_H

#include "../sockets/selection.h"
#include "../stats/counters.h"

struct reading {
	struct socket_list list;
	/* Many rows take a while to read, so the totals enclose them. */
	struct counters first, last;
};

/* Of several connections together. */
struct usage {
	const char *name;	/* a program's, or NULL */
	size_t connections;
	const char *fallback;	/* the main reason for TCP, or empty */
	uint64_t bytes[CARRIERS][DIRECTIONS];
};

/* All counts are the interval's, those of the rows too. */
struct activity {
	double seconds;
	struct socket_list busy;	/* the busiest first */
	struct usage *programs;		/* likewise */
	size_t nr_programs;
	struct usage total;		/* all that SDP's sockets carried */
	struct usage closed;		/* the part that no row accounts for */
};

void reading_take(struct reading *reading);
void reading_free(struct reading *reading);

void activity_find(struct activity *activity, struct reading *earlier,
		   const struct reading *now,
		   const struct selection *selection);
void activity_free(struct activity *activity);
uint64_t activity_sum(const uint64_t bytes[CARRIERS][DIRECTIONS]);

#endif /* SDPCTL_ACTIVITY_H */
