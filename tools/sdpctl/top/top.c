// SPDX-License-Identifier: GPL-2.0
/* sdpctl top: the busiest programs and connections, interval by interval. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "../../traffic/traffic.h"
#include "../common/cli.h"
#include "../sdpctl.h"
#include "../sockets/show.h"
#include "frame.h"
#include "screen.h"

#define INTERVAL	2
/* So that the screen does not stay empty for long. */
#define FIRST_INTERVAL	0.5
#define BATCH_ROWS	20

static const struct cli cli = {
	.name = "sdpctl top",
	.help =
	"Usage: sdpctl top [OPTION...]\n"
	"\n"
	"Shows the busiest programs and connections: their rates by TCP,\n"
	"BCopy and ZCopy, and why they are not on RDMA. On a terminal the\n"
	"screen is redrawn until q is pressed. Elsewhere, and with --count\n"
	"or --json, each interval follows the last.\n"
	"\n"
	"  -i, --interval SECONDS  between updates; by default 2\n"
	"  -c, --count N           stop after N intervals\n"
	"      --rows N            of each table; by default 20, or a screenful\n"
	SELECTION_HELP
	CLI_HELP
	"\n"
	SELECTION_NOTE
	"\n"
	"TCP, BCopy and ZCopy count both directions. \"All SDP sockets\" is\n"
	"never filtered. Its part \"short or closed\" was carried by\n"
	"connections that ended within the interval.\n",
	.letters = "i:c:f",
	.options = {
		SELECTION_OPTIONS,
		{ "interval", required_argument, NULL, 'i' },
		{ "count", required_argument, NULL, 'c' },
		{ "rows", required_argument, NULL, 'r' },
	},
};

struct top {
	struct selection selection;
	double interval;
	long count;
	struct reading reading;		/* the latest */
	struct activity activity;	/* up to that */
	struct frame frame;
};

static void update(struct top *top)
{
	struct reading earlier = top->reading;

	activity_free(&top->activity);
	reading_take(&top->reading);
	activity_find(&top->activity, &earlier, &top->reading, &top->selection);
	reading_free(&earlier);
	top->frame.time = time(NULL);
}

static void add_rates(json_object *parent, const struct activity *activity,
		      const uint64_t bytes[CARRIERS][DIRECTIONS])
{
	json_object *rates = json_add_object(parent, "rates");

	for (int by = 0; by < CARRIERS; by++)
		for (int way = 0; way < DIRECTIONS; way++)
			json_add_real(rates, show_byte_keys[by][way],
				      bytes[by][way] / activity->seconds);
}

static void add_usage(json_object *item, const struct activity *activity,
		      const struct usage *usage)
{
	show_json_fallback(item, usage->fallback);
	add_rates(item, activity, usage->bytes);
}

static void print_json(const struct activity *activity, size_t rows)
{
	json_object *root = json_new(), *array, *item;

	json_add_real(root, "seconds", activity->seconds);
	json_add_count(root, "busy", activity->busy.count);
	add_rates(json_add_object(root, "total"), activity,
		  activity->total.bytes);
	add_usage(json_add_object(root, "closed"), activity, &activity->closed);

	array = json_add_array(root, "programs");
	for (size_t i = 0; i < MIN(activity->nr_programs, rows); i++) {
		item = json_add_object(array, NULL);
		json_add_string(item, "name", activity->programs[i].name);
		json_add_count(item, "busy", activity->programs[i].connections);
		add_usage(item, activity, &activity->programs[i]);
	}
	array = json_add_array(root, "connections");
	for (size_t i = 0; i < MIN(activity->busy.count, rows); i++) {
		item = json_add_object(array, NULL);
		show_json(item, &activity->busy.rows[i]);
		add_rates(item, activity, activity->busy.rows[i].bytes);
	}
	json_flush(root);
}

/* A count of 0 has no end, as long as the output can be written. */
static void print_batches(struct top *top)
{
	top->frame.rows = top->frame.rows ?: BATCH_ROWS;
	for (long i = 0; (!top->count || i < top->count) && !fflush(stdout);
	     i++) {
		traffic_sleep(top->interval);
		update(top);
		if (cli_json) {
			print_json(&top->activity, top->frame.rows);
			continue;
		}
		if (i)
			putchar('\n');
		top->frame.width = screen_size().ws_col;
		frame_print(&top->frame);
	}
}

static void draw(const struct top *top)
{
	struct winsize size = screen_size();
	struct frame frame = top->frame;

	screen_clear();
	frame.width = size.ws_col;
	frame.height = size.ws_row;
	frame.rows = frame.rows ?: size.ws_row;
	if (frame.time)
		frame_print(&frame);
}

/* The interval follows the work, so that many sockets cannot make it spin. */
static void watch(struct top *top)
{
	double deadline = traffic_now() + MIN(top->interval, FIRST_INTERVAL);
	enum screen_event event;

	screen_open();
	do {
		draw(top);
		event = screen_wait(deadline);
		if (event == SCREEN_TIME_UP) {
			update(top);
			deadline = traffic_now() + top->interval;
		}
	} while (event != SCREEN_QUIT);
}

int top_main(int argc, char **argv)
{
	struct top top = { .interval = INTERVAL };
	int key;

	while ((key = cli_option(&cli, argc, argv))) {
		if (key == 'i')
			top.interval = cli_seconds("--interval", 0.1, 86400);
		else if (key == 'c')
			top.count = cli_integer("--count", 1, INT32_MAX);
		else if (key == 'r')
			top.frame.rows = cli_integer("--rows", 1, INT32_MAX);
		else
			selection_option(&top.selection, key);
	}
	cli_end(argc, argv);

	top.frame.activity = &top.activity;
	reading_take(&top.reading);
	if (cli_json || top.count || !screen_size().ws_col)
		print_batches(&top);
	else
		watch(&top);
	activity_free(&top.activity);
	reading_free(&top.reading);
	free(top.selection.terms);
	return EXIT_SUCCESS;
}
