// SPDX-License-Identifier: GPL-2.0
/* The counters in Prometheus's text format. */
#include <inttypes.h>

#include "../common/host.h"
#include "counters.h"

static void describe(const char *metric, const char *type, const char *help)
{
	printf("# HELP sdp_%s %s\n# TYPE sdp_%s %s\n", metric, help, metric,
	       type);
}

static void print_bytes(const struct counters *counters, const char *direction)
{
	for (const struct method *method = methods; method->name; method++) {
		printf("sdp_bytes_total{method=\"%s\",direction=\"%s\"} ",
		       method->name, direction);
		printf("%" PRIu64 "\n",
		       counters_bytes(counters, method, direction));
	}
}

static void print_reasons(const struct counters *counters,
			  enum counter_kind kind, const char *metric,
			  const char *help)
{
	describe(metric, "counter", help);
	for (size_t i = 0; i < counters->count; i++) {
		const struct counter *counter = &counters->items[i];

		if (counter->kind == kind)
			printf("sdp_%s{reason=\"%s\"} %" PRIu64 "\n", metric,
			       counter->reason, counter->value);
	}
}

static void print_single(const struct counter *counter)
{
	bool gauge = counter->kind == COUNTER_GAUGE;
	struct text metric = text_format("%s%s", counter->name,
					 gauge ? "" : "_total");
	const char *meaning = counter_meaning(counter);

	describe(metric.s, gauge ? "gauge" : "counter",
		 *meaning ? meaning : counter->name);
	printf("sdp_%s %" PRIu64 "\n", metric.s, counter->value);
}

void prometheus_print(const struct counters *counters)
{
	describe("bytes_total", "counter", "stream bytes carried by RDMA");
	print_bytes(counters, "tx");
	print_bytes(counters, "rx");
	print_reasons(counters, COUNTER_MISS, "zcopy_misses_total",
		      "times that BCopy stood in for ZCopy");
	print_reasons(counters, COUNTER_FALLBACK, "fallbacks_total",
		      "connections that used TCP");
	print_reasons(counters, COUNTER_LOSS, "link_losses_total",
		      "links that connections lost");
	for (size_t i = 0; i < counters->count; i++)
		if (counters->items[i].kind == COUNTER_TCP_BYTES ||
		    counters->items[i].kind == COUNTER_EVENT ||
		    counters->items[i].kind == COUNTER_GAUGE)
			print_single(&counters->items[i]);
}
