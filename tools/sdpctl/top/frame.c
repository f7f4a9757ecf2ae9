// SPDX-License-Identifier: GPL-2.0
/* One interval as text, made to fit. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../common/reasons.h"
#include "../common/table.h"
#include "../sockets/show.h"
#include "frame.h"

#define ELLIPSIS	".."
#define GAP		2
/* From this width on, a rate has room for its unit. */
#define ROOMY		100
#define NAME_LEAST	12
/* Only escapes make a name and its pid wider than this. */
#define NAME_USUAL	28
/* Any IPv4 address and port. */
#define PEER_LEAST	21
#define REASONS_MOST	3
/* The heading, two titles, two totals, two blanks, and a free last line. */
#define FIXED_LINES	8

struct layout {
	const struct activity *activity;
	size_t programs, connections;
	int process, local, peer, rate, why;
	bool local_address, directions, units;
	const char *reasons[REASONS_MOST];
	size_t nr_reasons;
};

/* The bytes of the first character of escaped @text. */
static int first_length(const char *text)
{
	return MAX(mblen(text, MB_CUR_MAX), 1);
}

/* Takes out the middle, and leaves at most @ending columns after it. */
static struct text shorten(struct text text, int width, int ending)
{
	int room = width - (int)strlen(ELLIPSIS), whole = text_width(text.s);
	const char *cut = text.s, *tail = text.s;

	if (whole <= width)
		return text;
	while (text_width(tail) > MIN(ending, room))
		tail += first_length(tail);
	room -= text_width(tail);
	while (whole - text_width(cut + first_length(cut)) <= room)
		cut += first_length(cut);
	return text_format("%.*s" ELLIPSIS "%s", (int)(cut - text.s), text.s,
			   tail);
}

/* The pid stays whole. */
static struct text process_text(const struct socket_row *row, int width)
{
	struct text text = show_process(row);

	return shorten(text, width, text_width(strrchr(text.s, '[') ?: ""));
}

/* Columns are precious, so an IPv4 address is plain even on an IPv6 socket. */
static struct text end_text(const struct endpoint *end)
{
	return text_format(address_is_ipv4(&end->address) ? "%s:%u" : "[%s]:%u",
			   address_format(&end->address).text, end->port);
}

static void note_reason(struct layout *layout, const char *fallback)
{
	for (size_t i = 0; i < layout->nr_reasons; i++)
		if (!strcmp(layout->reasons[i], fallback))
			return;
	if (*fallback && layout->nr_reasons < REASONS_MOST)
		layout->reasons[layout->nr_reasons++] = fallback;
}

/* Connections come before explanations, and those before programs. */
static void fit_height(struct layout *layout, const struct frame *frame)
{
	const struct activity *activity = frame->activity;
	size_t room = MAX(frame->height - FIXED_LINES -
			  activity->busy.owners_hidden, 2);

	layout->programs = MIN(activity->nr_programs, frame->rows);
	layout->connections = MIN(activity->busy.count, frame->rows);
	for (size_t i = 0; i < layout->connections; i++)
		note_reason(layout, activity->busy.rows[i].fallback);
	for (size_t i = 0; i < layout->programs; i++)
		note_reason(layout, activity->programs[i].fallback);
	note_reason(layout, activity->closed.fallback);
	if (!frame->height)
		return;

	layout->nr_reasons = MIN(layout->nr_reasons, room / 7);
	if (layout->nr_reasons)
		room -= 1 + 2 * layout->nr_reasons;
	layout->programs = MIN(layout->programs, MAX(room / 3, 1));
	layout->connections = MIN(layout->connections, room - layout->programs);
}

static void widen(int *width, const char *text)
{
	*width = MAX(*width, text_width(text));
}

static void measure(struct layout *layout)
{
	const struct activity *activity = layout->activity;

	widen(&layout->why, "Why TCP");
	widen(&layout->process, "Process");
	for (size_t i = 0; i < layout->connections; i++) {
		const struct socket_row *row = &activity->busy.rows[i];

		widen(&layout->process, show_process(row).s);
		widen(&layout->local, end_text(&row->local).s);
		widen(&layout->peer, end_text(&row->peer).s);
		widen(&layout->why, row->fallback);
	}
}

/* Of the table of connections, which is the wider. */
static int line_width(const struct layout *layout)
{
	return layout->process + GAP + layout->local + GAP + layout->peer +
	       (CARRIERS + layout->directions * DIRECTIONS) *
	       (GAP + layout->rate) + GAP + layout->why;
}

/* Gives up the directions, the local address, and then the middles. */
static void fit_width(struct layout *layout, int width)
{
	layout->units = width >= ROOMY;
	layout->rate = (int)strlen(layout->units ? "1.23 Gb/s" : "1.23G");
	if (line_width(layout) > width)
		layout->process = MIN(layout->process, NAME_USUAL);
	layout->local_address = line_width(layout) <= width;
	if (!layout->local_address)
		layout->local = (int)strlen("65535");
	layout->directions = layout->units;
	if (line_width(layout) > width)
		layout->directions = false;

	while (line_width(layout) > width && layout->peer > PEER_LEAST)
		layout->peer--;
	while (line_width(layout) > width && layout->process > NAME_LEAST)
		layout->process--;
}

static struct text rate_text(double bytes_per_second, bool with_unit)
{
	struct text rate = text_bandwidth(bytes_per_second);
	char *unit = strchr(rate.s, ' ');

	if (bytes_per_second * 8 < 999.5)
		return text_format("%.0f%s", ceil(bytes_per_second * 8),
				   with_unit ? " b/s" : "");
	if (!with_unit) {
		unit[0] = unit[1];
		unit[1] = '\0';
	}
	return rate;
}

static void add_rate(struct table *table, const struct layout *layout,
		     enum style style, uint64_t bytes)
{
	double rate = bytes / layout->activity->seconds;

	table_cell(table, bytes ? style : DIM, "%*s", layout->rate,
		   bytes ? rate_text(rate, layout->units).s : "-");
}

static void add_rates(struct table *table, const struct layout *layout,
		      const uint64_t bytes[CARRIERS][DIRECTIONS],
		      const char *fallback)
{
	static const enum carrier order[] = { BY_TCP, BY_BCOPY, BY_ZCOPY };

	for (const enum carrier *by = order; by < order + CARRIERS; by++)
		add_rate(table, layout, *by == BY_TCP ? PLAIN : GREEN,
			 bytes[*by][SENT] + bytes[*by][RECEIVED]);
	for (int way = 0; layout->directions && way < DIRECTIONS; way++)
		add_rate(table, layout, PLAIN, bytes[BY_TCP][way] +
			 bytes[BY_BCOPY][way] + bytes[BY_ZCOPY][way]);
	table_cell(table, show_tcp_style(fallback), "%s", fallback);
}

static void add_rate_titles(struct table *table, const struct layout *layout)
{
	static const char *const titles[] = {
		"TCP", "BCopy", "ZCopy", "Sent", "Received"
	};

	for (int i = 0; i < CARRIERS + layout->directions * DIRECTIONS; i++)
		table_cell(table, BOLD, "%s", titles[i]);
	table_cell(table, BOLD, "Why TCP");
}

static void add_usage(struct table *table, const struct layout *layout,
		      const struct usage *usage, enum style style,
		      const char *name)
{
	table_cell(table, style, "%s", name);
	table_cell(table, PLAIN, "%.0zu", usage->connections);
	add_rates(table, layout, usage->bytes, usage->fallback);
}

static void print_programs(const struct layout *layout)
{
	const struct activity *activity = layout->activity;
	struct table table = {
		.layout = layout->directions ? "lrrrrrrl" : "lrrrrl",
	};

	table_cell(&table, BOLD, "Program");
	table_cell(&table, BOLD, "Busy");
	add_rate_titles(&table, layout);
	for (size_t i = 0; i < layout->programs; i++) {
		const struct usage *program = &activity->programs[i];
		struct text name = text_escape(program->name ?: "(unknown)");

		add_usage(&table, layout, program, PLAIN,
			  shorten(name, NAME_USUAL, 0).s);
	}
	add_usage(&table, layout, &activity->total, CYAN, "All SDP sockets");
	add_usage(&table, layout, &activity->closed, CYAN,
		  "  short or closed");
	table_flush(&table);
}

static void print_connections(const struct layout *layout)
{
	struct table table = {
		.layout = layout->directions ? "lllrrrrrl" : "lllrrrl",
	};

	table_cell(&table, BOLD, "Process");
	table_cell(&table, BOLD, layout->local_address ? "Local" : "Port");
	table_cell(&table, BOLD, "Peer");
	add_rate_titles(&table, layout);
	for (size_t i = 0; i < layout->connections; i++) {
		const struct socket_row *row = &layout->activity->busy.rows[i];

		table_cell(&table, PLAIN, "%s",
			   process_text(row, layout->process).s);
		table_cell(&table, PLAIN, "%s", layout->local_address ?
			   end_text(&row->local).s : show_port(&row->local).s);
		/* Peers differ most in their last bits, and their ports. */
		table_cell(&table, PLAIN, "%s",
			   shorten(end_text(&row->peer), layout->peer,
				   layout->peer * 2 / 3).s);
		add_rates(&table, layout, row->bytes, row->fallback);
	}
	table_flush(&table);
}

static void print_reasons(const struct layout *layout)
{
	if (layout->nr_reasons)
		putchar('\n');
	for (size_t i = 0; i < layout->nr_reasons; i++) {
		struct reason reason = reason_for_fallback(layout->reasons[i]);

		text_print(show_tcp_style(reason.name), "%s", reason.name);
		printf(": %s\n", reason.cause);
		if (reason.cure)
			printf("  Fix: %s\n", reason.cure);
	}
}

static struct text counted(size_t count, const char *noun)
{
	return text_format("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

static void print_heading(const struct frame *frame)
{
	const struct activity *activity = frame->activity;
	char clock[16];

	strftime(clock, sizeof(clock), "%T", localtime(&frame->time));
	text_print(BOLD, "%s", clock);
	printf("  Busy: %s, %s.", counted(activity->nr_programs, "program").s,
	       counted(activity->busy.count, "connection").s);
	text_print(DIM, "  Bits/s over %.1f s.%s\n", activity->seconds,
		   frame->height ? "  q quits." : "");
}

void frame_print(const struct frame *frame)
{
	struct layout layout = { .activity = frame->activity };

	fit_height(&layout, frame);
	measure(&layout);
	fit_width(&layout, frame->width ?: INT_MAX);

	print_heading(frame);
	putchar('\n');
	print_programs(&layout);
	putchar('\n');
	if (layout.connections)
		print_connections(&layout);
	else
		puts("No open connection is busy; see \"sdpctl sockets\".");
	print_reasons(&layout);
	if (frame->activity->busy.owners_hidden)
		text_print(DIM, "Note: " HIDDEN_OWNERS ".\n");
}
