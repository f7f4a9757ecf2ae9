// SPDX-License-Identifier: GPL-2.0
/* What was carried between two readings of the sockets. */
#include <stdlib.h>
#include <string.h>

#include "../common/memory.h"
#include "activity.h"

static const char *const counter_names[CARRIERS][DIRECTIONS] = {
	[BY_BCOPY]	= { "bcopy_tx_bytes", "bcopy_rx_bytes" },
	[BY_ZCOPY]	= { "zcopy_*_tx_bytes", "zcopy_*_rx_bytes" },
	[BY_TCP]	= { "tcp_tx_bytes", "tcp_rx_bytes" },
};

void reading_take(struct reading *reading)
{
	reading->list = (struct socket_list){ 0 };
	/* In this order, a new SDP socket cannot be taken for a plain one. */
	sockets_read_tcp_bytes(&reading->list);
	counters_read(&reading->first);
	sockets_read_sdp(&reading->list);
	counters_read(&reading->last);
	sockets_drop_twins(&reading->list, sockets_is_sdp);
}

void reading_free(struct reading *reading)
{
	sockets_free(&reading->list);
	free(reading->first.items);
	free(reading->last.items);
}

uint64_t activity_sum(const uint64_t bytes[CARRIERS][DIRECTIONS])
{
	uint64_t sum = 0;

	for (int by = 0; by < CARRIERS; by++)
		sum += bytes[by][SENT] + bytes[by][RECEIVED];
	return sum;
}

static uint64_t excess(uint64_t value, uint64_t base)
{
	return value > base ? value - base : 0;
}

static uint64_t growth(const struct counters *from, const struct counters *to,
		       const char *pattern)
{
	return excess(counters_sum(to, pattern), counters_sum(from, pattern));
}

static void add_row(struct usage *usage, const struct socket_row *row)
{
	usage->connections++;
	for (int by = 0; by < CARRIERS; by++)
		for (int way = 0; way < DIRECTIONS; way++)
			usage->bytes[by][way] += row->bytes[by][way];
}

/* An orphan never gets a file again, though another socket may get its ends. */
static struct socket_row *find_past(const struct socket_index *earlier,
				    const struct socket_row *row)
{
	struct socket_row *past = sockets_find(earlier, row);

	if (!past || sockets_is_sdp(past) != sockets_is_sdp(row) ||
	    (row->inode && !strcmp(past->kind, "orphan")))
		return NULL;
	return past;
}

/*
 * Leaves in @row the bytes since the @earlier reading, and says if there are
 * any. An open SDP socket that was not in it is new. Any other may be old: a
 * reading can miss a socket as it is closed, and a plain one at any time.
 */
static bool subtract_past(struct socket_row *row,
			  const struct socket_index *earlier)
{
	struct socket_row *past = find_past(earlier, row);

	if (!past)
		return sockets_is_sdp(row) && row->inode &&
		       activity_sum(row->bytes);
	for (int by = 0; by < CARRIERS; by++) {
		for (int way = 0; way < DIRECTIONS; way++) {
			row->bytes[by][way] = excess(row->bytes[by][way],
						     past->bytes[by][way]);
			/* A reading can also have a socket twice. */
			past->bytes[by][way] += row->bytes[by][way];
		}
	}
	return activity_sum(row->bytes);
}

static const char *commonest_fallback(const struct counters *from,
				      const struct counters *to)
{
	const char *reason = "";
	uint64_t most = 0;

	for (size_t i = 0; i < to->count; i++) {
		const struct counter *counter = &to->items[i];
		uint64_t count;

		if (counter->kind != COUNTER_FALLBACK)
			continue;
		count = growth(from, to, counter->name);
		if (count > most) {
			most = count;
			reason = counter->reason;
		}
	}
	return reason;
}

/*
 * What the rows lack of the total was carried by sockets that have gone. Only
 * the time between the two readings counts for that, or the bytes that flow
 * during one would pass for theirs.
 */
static void find_totals(struct activity *activity, const struct usage *seen,
			const struct reading *earlier,
			const struct reading *now)
{
	struct usage *closed = &activity->closed;

	for (int by = 0; by < CARRIERS; by++) {
		for (int way = 0; way < DIRECTIONS; way++) {
			const char *name = counter_names[by][way];

			activity->total.bytes[by][way] =
				growth(&earlier->first, &now->first, name);
			closed->bytes[by][way] =
				excess(growth(&earlier->last, &now->first,
					      name), seen->bytes[by][way]);
		}
	}
	if (closed->bytes[BY_TCP][SENT] || closed->bytes[BY_TCP][RECEIVED])
		closed->fallback = commonest_fallback(&earlier->first,
						      &now->first);
}

static int descending(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

static const char *program_of(const struct socket_row *row)
{
	return row->nr_owners ? row->owners->process->name : NULL;
}

static int by_name(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : !a - !b;
}

static int by_program_and_tcp(const void *left, const void *right)
{
	const struct socket_row *a = left, *b = right;

	return by_name(program_of(a), program_of(b)) ?:
	       descending(a->bytes[BY_TCP][SENT] + a->bytes[BY_TCP][RECEIVED],
			  b->bytes[BY_TCP][SENT] + b->bytes[BY_TCP][RECEIVED]);
}

static int by_usage(const void *left, const void *right)
{
	const struct usage *a = left, *b = right;

	return descending(activity_sum(a->bytes), activity_sum(b->bytes)) ?:
	       by_name(a->name, b->name);
}

static int by_bytes(const void *left, const void *right)
{
	const struct socket_row *a = left, *b = right;

	return descending(activity_sum(a->bytes), activity_sum(b->bytes)) ?:
	       descending(b->inode, a->inode);
}

/* A program's reason is that of its busiest connection on TCP. */
static void rank(struct activity *activity)
{
	struct socket_list *busy = &activity->busy;
	struct usage *program = NULL;

	qsort(busy->rows, busy->count, sizeof(*busy->rows), by_program_and_tcp);
	for (size_t i = 0; i < busy->count; i++) {
		const struct socket_row *row = &busy->rows[i];

		if (!program || by_name(program->name, program_of(row))) {
			program = APPEND(activity->programs,
					 activity->nr_programs);
			program->name = program_of(row);
			program->fallback = "";
		}
		if (!*program->fallback)
			program->fallback = row->fallback;
		add_row(program, row);
	}
	if (program)
		qsort(activity->programs, activity->nr_programs,
		      sizeof(*program), by_usage);
	qsort(busy->rows, busy->count, sizeof(*busy->rows), by_bytes);
}

/* This spoils @earlier. The result is valid for as long as @now. */
void activity_find(struct activity *activity, struct reading *earlier,
		   const struct reading *now, const struct selection *selection)
{
	struct socket_index index = sockets_index(&earlier->list, NULL);
	struct socket_list *busy = &activity->busy;
	struct usage seen = { 0 };

	*activity = (struct activity){
		.seconds = now->first.time - earlier->first.time,
		.total.fallback = "",
		.closed.fallback = "",
	};
	for (size_t i = 0; i < now->list.count; i++) {
		struct socket_row row = now->list.rows[i];

		if (!subtract_past(&row, &index))
			continue;
		if (sockets_is_sdp(&row))
			add_row(&seen, &row);
		*APPEND(busy->rows, busy->count) = row;
	}
	free(index.rows);
	find_totals(activity, &seen, earlier, now);
	sockets_select(busy, selection);
	if (busy->count)
		rank(activity);
}

void activity_free(struct activity *activity)
{
	sockets_free(&activity->busy);
	free(activity->programs);
}
