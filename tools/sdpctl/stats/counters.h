/* SPDX-License-Identifier: GPL-2.0 */
/* A reading of /proc/net/sdpstats, and what its names mean. */
#ifndef SDPCTL_COUNTERS_H
#define SDPCTL_COUNTERS_H

#include <stddef.h>
#include <stdint.h>

#define FALLBACK_PREFIX	"fallback_"
#define MISS_PREFIX	"zcopy_miss_"
#define LOSS_PREFIX	"link_loss_"
#define RDMA_BYTES	"?copy_*[tr]x_bytes"
#define TCP_BYTES	"tcp_[tr]x_bytes"

enum counter_kind {
	COUNTER_BYTES,
	COUNTER_TCP_BYTES,
	COUNTER_EVENT,
	COUNTER_MISS,
	COUNTER_FALLBACK,
	COUNTER_LOSS,
	COUNTER_GAUGE,
};

struct counter {
	char name[64];
	uint64_t value;
	enum counter_kind kind;
	const char *reason;	/* of a miss, a fallback or a loss */
};

struct counters {
	struct counter *items;
	size_t count;
	double time;
};

/* How RDMA carries bytes. The counters are NAME_tx_bytes and so on. */
struct method {
	const char *name;
	const char *title;
};

extern const struct method methods[];

void counters_read(struct counters *counters);
uint64_t counters_sum(const struct counters *counters, const char *pattern);
uint64_t counters_bytes(const struct counters *counters,
			const struct method *method, const char *direction);
const char *counter_meaning(const struct counter *counter);

void prometheus_print(const struct counters *counters);
void rates_watch(double interval, long count);

#endif /* SDPCTL_COUNTERS_H */
