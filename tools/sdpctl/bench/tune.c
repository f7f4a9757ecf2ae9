// SPDX-License-Identifier: GPL-2.0
/* sdpctl tune: the size from which ZCopy beats BCopy between two hosts. */
#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "../common/cli.h"
#include "../common/host.h"
#include "../common/table.h"
#include "../sdpctl.h"
#include "persist.h"
#include "verdict.h"

/* The range of the threshold: 4K to 1M, in doublings. */
#define LEAST_SIZE	4096
#define SIZES		9
#define MAX_ROUNDS	15
#define BAR_WIDTH	28

#define CANNOT_APPLY	"cannot set " THRESHOLD_SYSCTL " (--apply needs root)"

static const struct cli cli = {
	.name = "sdpctl tune",
	.help =
	"Usage: sdpctl tune [OPTION...] HOST\n"
	"\n"
	"Finds the size of send from which ZCopy beats BCopy on the way to\n"
	"HOST, where \"sdpctl bench --server\" must be running.\n"
	"\n"
	"  -a, --apply             set net.sdp.zcopy_threshold on this host\n"
	"  -P, --persist           set it, and keep it across reboots\n"
	"  -p, --port PORT         the server's TCP port (18527)\n"
	"  -r, --rounds N          take the median of N measurements (3)\n"
	"  -t, --time SECONDS      of each measurement (0.5)\n"
	CLI_HELP,
	.letters = "aPp:r:t:",
	.options = {
		{ "apply", no_argument, NULL, 'a' },
		{ "persist", no_argument, NULL, 'P' },
		{ "port", required_argument, NULL, 'p' },
		{ "rounds", required_argument, NULL, 'r' },
		{ "time", required_argument, NULL, 't' },
	},
};

struct tune {
	struct client client;
	int rounds;
	double seconds;
	bool apply, persist;
	struct text overrider;		/* of the persistent value, or empty */
	struct contest contests[SIZES];
	long previous;
	size_t threshold;
};

static void measure(struct tune *tune, enum bench_transport transport,
		    size_t size, struct figures *figures)
{
	struct bench_request request = {
		transport, TRAFFIC_STREAM, size, lround(tune->seconds * 1000)
	};

	if (!client_measure(&tune->client, &request, figures))
		client_give_up(&tune->client);
}

static int by_bandwidth(const void *left, const void *right)
{
	const struct figures *a = left, *b = right;

	return (a->bandwidth > b->bandwidth) - (a->bandwidth < b->bandwidth);
}

static struct figures median(struct figures *rounds, int count)
{
	qsort(rounds, count, sizeof(*rounds), by_bandwidth);
	return rounds[count / 2];
}

/* The two take turns, so that a passing load falls on both. */
static void hold_contest(struct tune *tune, int index)
{
	struct figures bcopy[MAX_ROUNDS], zcopy[MAX_ROUNDS];
	size_t size = (size_t)LEAST_SIZE << index;

	text_progress(index, SIZES,
		      text_format("Sends of %s", text_size(size).s).s);
	for (int round = 0; round < tune->rounds; round++) {
		measure(tune, BENCH_BCOPY, size, &bcopy[round]);
		measure(tune, BENCH_ZCOPY, size, &zcopy[round]);
	}
	tune->contests[index] = (struct contest){
		size, median(bcopy, tune->rounds), median(zcopy, tune->rounds)
	};
}

static void hold_contests(struct tune *tune)
{
	double most = 0;

	for (int i = 0; i < SIZES; i++) {
		hold_contest(tune, i);
		most = fmax(most, tune->contests[i].zcopy.zcopy_share);
	}
	text_progress_end();
	if (most < ZCOPY_LEAST_SHARE)
		errx(EXIT_FAILURE,
		     "ZCopy carried at most %.0f%% of the bytes; \"sdpctl stats\" on both hosts says why",
		     100 * most);
	tune->threshold = verdict_on_threshold(tune->contests, SIZES);
}

static void apply(size_t threshold)
{
	FILE *file = fopen(host_path(THRESHOLD_FILE).s, "we");

	if (!file || fprintf(file, "%zu\n", threshold) < 0 || fclose(file))
		err(EXIT_FAILURE, CANNOT_APPLY);
}

static void print_json(const struct tune *tune)
{
	static const char *const winners[] = {
		[BCOPY_WINS] = "bcopy", [DRAW] = NULL, [ZCOPY_WINS] = "zcopy",
	};
	json_object *root = client_new_json(&tune->client);
	json_object *sizes = json_add_array(root, "sizes");

	for (int i = 0; i < SIZES; i++) {
		const struct contest *contest = &tune->contests[i];
		json_object *item = json_add_object(sizes, NULL);

		json_add_count(item, "size", contest->size);
		figures_add_json(json_add_object(item, "bcopy"),
				 &contest->bcopy);
		figures_add_json(json_add_object(item, "zcopy"),
				 &contest->zcopy);
		json_add_string(item, "winner",
				winners[verdict_on_contest(contest)]);
	}
	json_add_count(root, "zcopy_threshold", tune->threshold);
	json_add_count(root, "previous_threshold", tune->previous);
	json_add_bool(root, "applied", tune->apply);
	json_add_bool(root, "persisted", tune->persist);
	json_add_string(root, "overridden_by",
			*tune->overrider.s ? tune->overrider.s : NULL);
	json_flush(root);
}

static void add_bar(struct table *table, const struct figures *figures,
		    bool zcopy, double most)
{
	table_cell(table, PLAIN, zcopy ? "ZCopy" : "BCopy");
	table_cell(table, zcopy ? GREEN : CYAN, "%s",
		   text_bar(lround(BAR_WIDTH * figures->bandwidth / most),
			    zcopy).s);
	table_cell(table, PLAIN, "%s", text_bandwidth(figures->bandwidth).s);
	table_cell(table, PLAIN, "%s", text_duration(figures->cpu_per_gib).s);
}

static void add_contest(struct table *table, const struct tune *tune,
			const struct contest *contest, double most)
{
	enum winner winner = verdict_on_contest(contest);

	table_cell(table, BOLD, "%s", text_size(contest->size).s);
	add_bar(table, &contest->bcopy, false, most);
	table_cell(table, PLAIN, winner == BCOPY_WINS ? "wins" : "");
	table_cell(table, PLAIN, "%s", "");
	add_bar(table, &contest->zcopy, true, most);
	if (contest->size == tune->threshold)
		table_cell(table, BOLD, "wins from here");
	else if (contest->zcopy.zcopy_share < ZCOPY_LEAST_SHARE)
		table_cell(table, YELLOW, "mostly copied");
	else
		table_cell(table, PLAIN, winner == ZCOPY_WINS ? "wins" : "");
}

static void print_chart(const struct tune *tune)
{
	static const char *const titles[] = {
		"Size", "", "", "Bandwidth", "CPU per GiB", ""
	};
	struct table table = { .layout = "rllrrl" };
	double most = 0;

	for (int i = 0; i < SIZES; i++)
		most = fmax(most, fmax(tune->contests[i].bcopy.bandwidth,
				       tune->contests[i].zcopy.bandwidth));
	table_titles(&table, titles);
	for (int i = 0; i < SIZES; i++)
		add_contest(&table, tune, &tune->contests[i], most);
	table_flush(&table);
}

/* Returns 0 if ZCopy never wins. */
static size_t first_win(const struct tune *tune)
{
	for (int i = 0; i < SIZES; i++)
		if (verdict_on_contest(&tune->contests[i]) == ZCOPY_WINS)
			return tune->contests[i].size;
	return 0;
}

static void print_advice(const struct tune *tune)
{
	putchar('\n');
	if (first_win(tune) != tune->threshold)
		text_print(YELLOW,
			   "The lead changes back; more --rounds will tell if that is noise.\n");
	if (tune->threshold)
		printf("ZCopy wins from %s.", text_size(tune->threshold).s);
	else
		printf("ZCopy %s, so it is best turned off.",
		       first_win(tune) ? "does not stay ahead" : "never wins");
	printf(" The threshold %s %s.\n", tune->apply ? "was" : "is",
	       text_size(tune->previous).s);

	puts(tune->apply ? "It is now set here. On the other host, run:" :
			   "On both hosts, run:");
	text_print(BOLD, "\n    sysctl -w " THRESHOLD_SYSCTL "=%zu\n\n",
		   tune->threshold);
	if (!tune->persist)
		puts("--persist sets it and keeps it across reboots.");
	else if (*tune->overrider.s)
		text_print(YELLOW, "It is in %s, but %s overrides that.\n",
			   PERSIST_FILE, text_escape(tune->overrider.s).s);
	else
		puts("This host keeps it in " PERSIST_FILE ".");
}

int tune_main(int argc, char **argv)
{
	struct tune tune = { .rounds = 3, .seconds = 0.5 };
	int key, port = BENCH_PORT;
	const char *host;

	while ((key = cli_option(&cli, argc, argv))) {
		if (key == 'a')
			tune.apply = true;
		else if (key == 'P')
			tune.persist = true;
		else if (key == 'p')
			port = (int)cli_integer("--port", 1, UINT16_MAX);
		else if (key == 'r')
			tune.rounds = cli_integer("--rounds", 1, MAX_ROUNDS);
		else
			tune.seconds = cli_seconds("--time", BENCH_MIN_SECONDS,
						   BENCH_MAX_SECONDS);
	}
	host = cli_operand(argc, argv);
	cli_end(argc, argv);
	if (!host)
		cli_fail("give a host that runs \"sdpctl bench --server\"");

	host_need_module();
	tune.apply |= tune.persist;
	if (tune.persist)
		tune.overrider = persist_check();
	if (*tune.overrider.s)
		warnx("%s will override the threshold; remove it there",
		      text_escape(tune.overrider.s).s);
	if (tune.apply && eaccess(host_path(THRESHOLD_FILE).s, W_OK))
		err(EXIT_FAILURE, CANNOT_APPLY);
	tune.previous = host_zcopy_threshold();
	client_open(&tune.client, host, port);
	hold_contests(&tune);
	close(tune.client.fd);
	if (tune.apply)
		apply(tune.threshold);
	if (tune.persist)
		persist_write(tune.threshold);

	if (cli_json) {
		print_json(&tune);
	} else {
		client_print_heading(&tune.client);
		print_chart(&tune);
		print_advice(&tune);
	}
	return EXIT_SUCCESS;
}
