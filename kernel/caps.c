// SPDX-License-Identifier: GPL-2.0
/* Host-wide caps: their sysctls, and what counts against them. */

#include <linux/mm.h>
#include <linux/percpu_counter.h>
#include <linux/sizes.h>

#include "caps.h"

/* Roughly what a connection's own state and the device's queues take. */
#define SDP_CONN_OVERHEAD	SZ_32K

#define SDP_MEMORY_BATCH	SZ_256K
#define SDP_MB_PAGES		(SZ_1M / PAGE_SIZE)

static struct percpu_counter sdp_memory;
static atomic_t sdp_connections;
static atomic_long_t sdp_used[SDP_QUOTA_COUNT];

static int sdp_max_buffer_mb __read_mostly;
static int sdp_max[SDP_QUOTA_COUNT] __read_mostly = {
	[SDP_QUOTA_HALF_OPEN]	= 4096,
	[SDP_QUOTA_ORPHANS]	= 16384,
};

bool sdp_quota_take(enum sdp_quota quota, long n)
{
	long used = atomic_long_read(&sdp_used[quota]);
	s64 max = READ_ONCE(sdp_max[quota]);

	if (quota == SDP_QUOTA_PINNED)
		max *= SDP_MB_PAGES;
	do {
		if (used + n > max)
			return false;
	} while (!atomic_long_try_cmpxchg(&sdp_used[quota], &used, used + n));
	return true;
}

void sdp_quota_return(enum sdp_quota quota, long n)
{
	atomic_long_sub(n, &sdp_used[quota]);
}

static s64 sdp_memory_max(void)
{
	return (s64)READ_ONCE(sdp_max_buffer_mb) * SZ_1M;
}

void sdp_memory_add(long bytes)
{
	percpu_counter_add_batch(&sdp_memory, bytes, SDP_MEMORY_BATCH);
}

bool sdp_memory_is_tight(void)
{
	return percpu_counter_read(&sdp_memory) >= sdp_memory_max();
}

/* Count a new connection, unless there is no room for one. */
bool sdp_memory_admit(void)
{
	if (__percpu_counter_compare(&sdp_memory, sdp_memory_max(),
				     SDP_MEMORY_BATCH) >= 0)
		return false;
	sdp_memory_add(SDP_CONN_OVERHEAD);
	atomic_inc(&sdp_connections);
	return true;
}

void sdp_memory_dismiss(void)
{
	atomic_dec(&sdp_connections);
	sdp_memory_add(-SDP_CONN_OVERHEAD);
}

static void sdp_gauge_show(struct seq_file *seq, const char *name, u64 value)
{
	seq_printf(seq, "host_%-19s : %llu\n", name, value);
}

void sdp_caps_show(struct seq_file *seq)
{
	u64 pinned = atomic_long_read(&sdp_used[SDP_QUOTA_PINNED]);

	sdp_gauge_show(seq, "connections", atomic_read(&sdp_connections));
	sdp_gauge_show(seq, "buffer_bytes",
		       percpu_counter_sum_positive(&sdp_memory));
	sdp_gauge_show(seq, "pinned_bytes", pinned * PAGE_SIZE);
	sdp_gauge_show(seq, "half_open",
		       atomic_long_read(&sdp_used[SDP_QUOTA_HALF_OPEN]));
	sdp_gauge_show(seq, "orphans",
		       atomic_long_read(&sdp_used[SDP_QUOTA_ORPHANS]));
}

#define SDP_CAP(name, variable) {			\
	.procname	= name,				\
	.data		= &(variable),			\
	.maxlen		= sizeof(int),			\
	.mode		= 0644,				\
	.proc_handler	= proc_dointvec_minmax,		\
	.extra1		= SYSCTL_ZERO,			\
}

static struct ctl_table sdp_caps[] = {
	SDP_CAP("max_buffer_mb", sdp_max_buffer_mb),
	SDP_CAP("max_pinned_mb", sdp_max[SDP_QUOTA_PINNED]),
	SDP_CAP("max_half_open", sdp_max[SDP_QUOTA_HALF_OPEN]),
	SDP_CAP("max_orphans", sdp_max[SDP_QUOTA_ORPHANS]),
	{}
};

static struct ctl_table_header *sdp_caps_header;

int __init sdp_caps_init(void)
{
	int err = percpu_counter_init(&sdp_memory, 0, GFP_KERNEL);

	if (err)
		return err;
	sdp_max_buffer_mb = totalram_pages() / 8 / SDP_MB_PAGES;
	sdp_max[SDP_QUOTA_PINNED] = sdp_max_buffer_mb;

	sdp_caps_header = register_net_sysctl_sz(&init_net, "net/sdp", sdp_caps,
						 ARRAY_SIZE(sdp_caps) - 1);
	if (!sdp_caps_header) {
		percpu_counter_destroy(&sdp_memory);
		return -ENOMEM;
	}
	return 0;
}

void sdp_caps_exit(void)
{
	unregister_net_sysctl_table(sdp_caps_header);
	percpu_counter_destroy(&sdp_memory);
}
