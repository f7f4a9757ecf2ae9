// SPDX-License-Identifier: GPL-2.0
/* The counters as rates, a line for each interval. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../traffic/traffic.h"
#include "../common/cli.h"
#include "../common/json.h"
#include "../common/text.h"
#include "../sdpctl.h"
#include "counters.h"

#define WIDTH			9
#define LINES_PER_HEADER	20

static const struct column {
	const char *title;
	const char *pattern;
	bool bytes;
} columns[] = {
	{ "BCopy out", "bcopy_tx_bytes", true },
	{ "ZCopy out", "zcopy_*_tx_bytes", true },
	{ "BCopy in", "bcopy_rx_bytes", true },
	{ "ZCopy in", "zcopy_*_rx_bytes", true },
	{ "Opens/s", "*_opens", false },
	{ "To TCP/s", FALLBACK_PREFIX "*", false },
	{ "Misses/s", MISS_PREFIX "*", false },
	{ "By TCP", TCP_BYTES, true },
};

static uint64_t growth(const struct counters *before,
		       const struct counters *after, const char *pattern)
{
	uint64_t first = counters_sum(before, pattern);
	uint64_t last = counters_sum(after, pattern);

	/* A module that was loaded anew has started from zero. */
	return last < first ? last : last - first;
}

static double rate(const struct counters *before, const struct counters *after,
		   const char *pattern)
{
	return growth(before, after, pattern) / (after->time - before->time);
}

static void print_json(const struct counters *before,
		       const struct counters *after)
{
	json_object *root = json_new(), *rates;

	json_add_real(root, "seconds", after->time - before->time);
	rates = json_add_object(root, "rates");
	for (size_t i = 0; i < after->count; i++) {
		const char *name = after->items[i].name;

		if (after->items[i].kind != COUNTER_GAUGE)
			json_add_real(rates, name, rate(before, after, name));
	}
	json_flush(root);
}

static void print_header(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		text_print(BOLD, " %*s", WIDTH, columns[i].title);
	putchar('\n');
}

/* These are too rare for a column, or for a rate. */
static void print_losses(const struct counters *before,
			 const struct counters *after)
{
	uint64_t returns = growth(before, after, "link_returns");

	for (size_t i = 0; i < after->count; i++) {
		const struct counter *counter = &after->items[i];
		uint64_t losses;

		if (counter->kind != COUNTER_LOSS)
			continue;
		losses = growth(before, after, counter->name);
		if (losses)
			text_print(YELLOW, "  %" PRIu64 " lost (%s)", losses,
				   counter->reason);
	}
	if (returns)
		text_print(GREEN, "  %" PRIu64 " regained", returns);
}

static void print_line(const struct counters *before,
		       const struct counters *after)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		double value = rate(before, after, columns[i].pattern);

		if (value == 0)
			text_print(DIM, " %*d", WIDTH, 0);
		else if (columns[i].bytes)
			printf(" %*s", WIDTH, text_bandwidth(value).s);
		else
			printf(" %*.1f", WIDTH, value);
	}
	print_losses(before, after);
	putchar('\n');
}

/* A @count of 0 has no end, as long as the output can be written. */
void rates_watch(double interval, long count)
{
	bool repeat_header = isatty(STDOUT_FILENO);
	struct counters before, after;

	counters_read(&before);
	for (long line = 0; !count || line < count; line++) {
		if (!cli_json &&
		    !(repeat_header ? line % LINES_PER_HEADER : line))
			print_header();
		if (fflush(stdout))
			break;
		traffic_sleep(interval);
		counters_read(&after);
		if (cli_json)
			print_json(&before, &after);
		else
			print_line(&before, &after);
		free(before.items);
		before = after;
	}
	free(before.items);
}
