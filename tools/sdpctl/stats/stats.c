// SPDX-License-Identifier: GPL-2.0
/* sdpctl stats: is SDP in use, and where it is not, why? */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../common/cli.h"
#include "../common/host.h"
#include "../common/json.h"
#include "../common/reasons.h"
#include "../common/table.h"
#include "../sdpctl.h"
#include "counters.h"

#define INDENT		2
#define COUNT_WIDTH	10

static const struct cli cli = {
	.name = "sdpctl stats",
	.help =
	"Usage: sdpctl stats [OPTION...]\n"
	"\n"
	"Shows what SDP has carried, and why it copied, used TCP or lost\n"
	"links.\n"
	"\n"
	"  -i, --interval SECONDS  show rates instead, a line an interval\n"
	"  -c, --count N           stop after N lines of rates\n"
	"  -P, --prometheus        print metrics for node_exporter\n"
	CLI_HELP,
	.letters = "i:c:P",
	.options = {
		{ "interval", required_argument, NULL, 'i' },
		{ "count", required_argument, NULL, 'c' },
		{ "prometheus", no_argument, NULL, 'P' },
	},
};

static struct reason explain(const struct counter *counter)
{
	if (counter->kind == COUNTER_MISS)
		return reason_for_copy(counter->reason);
	if (counter->kind == COUNTER_LOSS)
		return reason_for_loss(counter->reason);
	return reason_for_fallback(counter->reason);
}

static void add_reasons(json_object *array, const struct counters *counters,
			enum counter_kind kind)
{
	for (size_t i = 0; i < counters->count; i++) {
		const struct counter *counter = &counters->items[i];
		json_object *item;

		if (counter->kind != kind || !counter->value)
			continue;
		item = json_add_object(array, NULL);
		json_add_string(item, "reason", counter->reason);
		json_add_count(item, "count", counter->value);
		json_add_string(item, "cause", explain(counter).cause);
		json_add_string(item, "fix", explain(counter).cure);
	}
}

static void print_json(const struct counters *counters)
{
	json_object *root = json_new();
	json_object *values = json_add_object(root, "counters");

	for (size_t i = 0; i < counters->count; i++)
		json_add_count(values, counters->items[i].name,
			       counters->items[i].value);
	json_add_real(root, "zcopy_threshold", host_zcopy_threshold());
	add_reasons(json_add_array(root, "zcopy_misses"), counters,
		    COUNTER_MISS);
	add_reasons(json_add_array(root, "fallbacks"), counters,
		    COUNTER_FALLBACK);
	add_reasons(json_add_array(root, "link_losses"), counters,
		    COUNTER_LOSS);
	json_flush(root);
}

static void add_bytes(struct table *table, const struct counters *counters,
		      const struct method *method)
{
	double sent = counters_bytes(counters, method, "tx");
	double received = counters_bytes(counters, method, "rx");
	double total = counters_sum(counters, RDMA_BYTES) +
		       counters_sum(counters, TCP_BYTES);

	table_cell(table, PLAIN, "%*s%s", INDENT, "", method->title);
	table_cell(table, PLAIN, "%s", text_bytes(sent).s);
	table_cell(table, PLAIN, "%s", text_bytes(received).s);
	table_cell(table, PLAIN, "%.0f%%", 100 * (sent + received) / total);
}

static void print_bytes(const struct counters *counters)
{
	static const char *const titles[] = {
		"Carried by", "Sent", "Received", "Share"
	};
	struct table table = { .layout = "lrrr" };

	table_titles(&table, titles);
	for (const struct method *method = methods; method->name; method++)
		add_bytes(&table, counters, method);
	add_bytes(&table, counters, &(struct method){ "tcp", "TCP" });
	table_flush(&table);
}

static void print_values(const struct counters *counters,
			 enum counter_kind kind, const char *title)
{
	struct table table = { .layout = "lrl", .indent = INDENT };

	for (size_t i = 0; i < counters->count; i++) {
		const struct counter *counter = &counters->items[i];
		enum style style = counter->value ? PLAIN : DIM;

		if (counter->kind != kind)
			continue;
		table_cell(&table, style, "%s", counter->name);
		if (strstr(counter->name, "_bytes"))
			table_cell(&table, style, "%s",
				   text_bytes(counter->value).s);
		else
			table_cell(&table, style, "%" PRIu64, counter->value);
		table_cell(&table, style, "%s", counter_meaning(counter));
	}
	if (table.count)
		text_print(BOLD, "\n%s\n", title);
	table_flush(&table);
}

static void print_reasons(const struct counters *counters,
			  enum counter_kind kind)
{
	for (size_t i = 0; i < counters->count; i++) {
		const struct counter *counter = &counters->items[i];
		struct reason reason;

		if (counter->kind != kind || !counter->value)
			continue;
		reason = explain(counter);
		text_print(YELLOW, "%*" PRIu64, COUNT_WIDTH, counter->value);
		printf("  %s ", reason.cause);
		text_print(DIM, "(%s)\n", counter->name);
		if (reason.cure)
			text_wrap(printf("%*s  Fix: ", COUNT_WIDTH, ""),
				  reason.cure);
	}
}

/* The commonest reasons to copy are not misses, and have no counter. */
static void print_copy_reasons(const struct counters *counters)
{
	long threshold = host_zcopy_threshold();

	text_print(BOLD, "\nWhy ZCopy was not used\n");
	if (threshold > 0)
		printf("  Calls of less than %s are copied (%s).\n",
		       text_size(threshold).s, THRESHOLD_SYSCTL);
	else
		puts("  ZCopy is off, as " THRESHOLD_SYSCTL " is 0.");
	print_reasons(counters, COUNTER_MISS);
}

static void print_report(const struct counters *counters)
{
	if (counters_sum(counters, RDMA_BYTES) ||
	    counters_sum(counters, TCP_BYTES))
		print_bytes(counters);
	else
		puts("RDMA has carried nothing yet; see \"sdpctl run\".");
	print_values(counters, COUNTER_EVENT, "Counters");
	print_values(counters, COUNTER_GAUGE, "Now");
	if (counters_sum(counters, "bcopy_?x_bytes"))
		print_copy_reasons(counters);
	if (counters_sum(counters, FALLBACK_PREFIX "*")) {
		text_print(BOLD, "\nWhy connections used TCP\n");
		print_reasons(counters, COUNTER_FALLBACK);
	}
	if (counters_sum(counters, LOSS_PREFIX "*")) {
		text_print(BOLD, "\nWhy links were lost\n");
		print_reasons(counters, COUNTER_LOSS);
	}
}

int stats_main(int argc, char **argv)
{
	struct counters counters;
	bool prometheus = false;
	double interval = 0;
	long count = 0;
	int key;

	while ((key = cli_option(&cli, argc, argv))) {
		if (key == 'i')
			interval = cli_seconds("--interval", 0.01, 86400);
		else if (key == 'c')
			count = cli_integer("--count", 1, INT32_MAX);
		else
			prometheus = true;
	}
	cli_end(argc, argv);
	if (prometheus && (cli_json || interval || count))
		cli_fail("--prometheus goes with no other option");

	if (interval || count) {
		rates_watch(interval ?: 1, count);
		return EXIT_SUCCESS;
	}
	counters_read(&counters);
	if (prometheus)
		prometheus_print(&counters);
	else if (cli_json)
		print_json(&counters);
	else
		print_report(&counters);
	free(counters.items);
	return EXIT_SUCCESS;
}
