// SPDX-License-Identifier: GPL-2.0
/* A reading of /proc/net/sdpstats, and what its names mean. */
#include <ctype.h>
#include <err.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "../../traffic/traffic.h"
#include "../common/host.h"
#include "../common/memory.h"
#include "../sdpctl.h"
#include "counters.h"

#define STATS_FILE "/proc/net/sdpstats"

const struct method methods[] = {
	{ "bcopy", "BCopy" },
	{ "zcopy_read", "Read ZCopy" },
	{ "zcopy_write", "Write ZCopy" },
	{ 0 }
};

static const struct {
	const char *name;
	const char *meaning;
} meanings[] = {
	{ "tcp_tx_bytes", "stream bytes that SDP sockets sent by TCP" },
	{ "tcp_rx_bytes", "stream bytes that SDP sockets received by TCP" },
	{ "active_opens", "connections made that got a link" },
	{ "passive_opens", "connections accepted that got a link" },
	{ "attaches", "links lent to connections" },
	{ "detaches", "links given back in good order" },
	{ "switches", "moves of a sender from TCP to a link" },
	{ "links_made", "links that were set up" },
	{ "dial_backs", "requests for a link that were called back" },
	{ "link_returns", "links that connections got after losing one" },
	{ "recalled_bytes", "stream bytes in doubt when their link was lost" },
	{ "connect_failures", "attempts to connect that failed" },
	{ "listen_overflows", "times that a listener's backlog was full" },
	{ "limit_refusals", "times that net.sdp.max_* was reached" },
	{ "denied_requests", "requests from outside allowed_subnets" },
	{ "resets_tx", "connections reset by this end" },
	{ "resets_rx", "connections reset by the peer" },
	{ "protocol_errors", "times that a peer broke the protocol" },
	{ "timeouts", "times that a peer fell silent" },
	{ "link_errors", "links that the RDMA device failed" },
	{ "messages_tx", "SDP messages sent" },
	{ "messages_rx", "SDP messages received" },
	{ "credit_updates_tx", "messages sent only to grant credit" },
	{ "credit_stalls", "waits for the peer's buffers" },
	{ "host_connections", "connections that have needed a link" },
	{ "host_links", "links, both lent and free" },
	{ "host_buffer_bytes", "memory in links and their buffers" },
	{ "host_pinned_bytes", "memory pinned for ZCopy" },
	{ "host_half_open", "accepted connections that await a link" },
	{ "host_orphans", "connections closed but still finishing" },
};

/* Empty for a counter that only a newer module knows. */
const char *counter_meaning(const struct counter *counter)
{
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (!strcmp(meanings[i].name, counter->name))
			return meanings[i].meaning;
	return "";
}

static void classify(struct counter *counter)
{
	const char *name = counter->name;

	if (text_starts_with(name, FALLBACK_PREFIX)) {
		counter->kind = COUNTER_FALLBACK;
		counter->reason = name + strlen(FALLBACK_PREFIX);
	} else if (text_starts_with(name, MISS_PREFIX)) {
		counter->kind = COUNTER_MISS;
		counter->reason = name + strlen(MISS_PREFIX);
	} else if (text_starts_with(name, LOSS_PREFIX)) {
		counter->kind = COUNTER_LOSS;
		counter->reason = name + strlen(LOSS_PREFIX);
	} else if (text_starts_with(name, "host_")) {
		counter->kind = COUNTER_GAUGE;
	} else if (!fnmatch(RDMA_BYTES, name, 0)) {
		counter->kind = COUNTER_BYTES;
	} else if (!fnmatch(TCP_BYTES, name, 0)) {
		counter->kind = COUNTER_TCP_BYTES;
	} else {
		counter->kind = COUNTER_EVENT;
	}
}

static bool parse(struct counter *counter, const char *line)
{
	int start = 0;
	char *end;

	if (sscanf(line, "%63[a-z0-9_] : %n", counter->name, &start) != 1 ||
	    !start || !isdigit((unsigned char)line[start]))
		return false;
	counter->value = strtoull(line + start, &end, 10);
	return *end == '\n';
}

/* The caller frees @counters->items. */
void counters_read(struct counters *counters)
{
	FILE *file = host_open_module_file(STATS_FILE);
	char line[128];

	*counters = (struct counters){ .time = traffic_now() };
	while (fgets(line, sizeof(line), file)) {
		struct counter *item = APPEND(counters->items, counters->count);

		if (!parse(item, line))
			errx(EXIT_FAILURE, STATS_FILE ":%zu: " UNKNOWN_FORMAT,
			     counters->count);
	}
	if (ferror(file))
		err(EXIT_FAILURE, "cannot read " STATS_FILE);
	fclose(file);
	for (size_t i = 0; i < counters->count; i++)
		classify(&counters->items[i]);
}

uint64_t counters_sum(const struct counters *counters, const char *pattern)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < counters->count; i++)
		if (!fnmatch(pattern, counters->items[i].name, 0))
			sum += counters->items[i].value;
	return sum;
}

uint64_t counters_bytes(const struct counters *counters,
			const struct method *method, const char *direction)
{
	return counters_sum(counters, text_format("%s_%s_bytes", method->name,
						  direction).s);
}
