// SPDX-License-Identifier: GPL-2.0
/* Host-wide limits: their sysctls, and what counts against them. */

#include <linux/mm.h>
#include <linux/percpu_counter.h>
#include <linux/sizes.h>

#include "limits.h"

/* Roughly what a link's own state and the device's queues take. */
#define SDP_LINK_OVERHEAD	SZ_32K

#define SDP_MEMORY_BATCH	SZ_256K
#define SDP_MB_PAGES		(SZ_1M / PAGE_SIZE)

static struct percpu_counter sdp_memory;
static atomic_t sdp_connections;
static atomic_t sdp_links;
static atomic_long_t sdp_used[SDP_QUOTA_COUNT];

static int sdp_max_buffer_mb __read_mostly;
static int sdp_max[SDP_QUOTA_COUNT] __read_mostly = {
	[SDP_QUOTA_HALF_OPEN]	= 4096,
	[SDP_QUOTA_ORPHANS]	= 16384,
};

/**
 * sdp_quota_take() - Count something against a host-wide limit
 * @quota: which limit
 * @n: how many pages or connections
 *
 * Context: Any context.
 * Return: true if counted; false, with nothing counted, if @n does not fit.
 */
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

/**
 * sdp_quota_return() - Give back what sdp_quota_take() counted
 * @quota: which limit
 * @n: how many pages or connections
 *
 * Context: Any context.
 */
void sdp_quota_return(enum sdp_quota quota, long n)
{
	atomic_long_sub(n, &sdp_used[quota]);
}

static s64 sdp_memory_max(void)
{
	return (s64)READ_ONCE(sdp_max_buffer_mb) * SZ_1M;
}

/**
 * sdp_memory_add() - Count buffer memory, even beyond the limit
 * @bytes: how much was allocated; negative if it was freed
 *
 * Context: Does not sleep. Needs no lock.
 */
void sdp_memory_add(long bytes)
{
	percpu_counter_add_batch(&sdp_memory, bytes, SDP_MEMORY_BATCH);
}

/**
 * sdp_memory_pressure() - Ask whether buffer memory is getting short
 *
 * This is cheap, but can be out by SDP_MEMORY_BATCH for each CPU.
 *
 * Context: Any context.
 * Return: true if half of net.sdp.max_buffer_mb is reached.
 */
bool sdp_memory_pressure(void)
{
	return percpu_counter_read(&sdp_memory) >= sdp_memory_max() / 2;
}

/**
 * sdp_memcg_pressure() - Ask whether buffers could soon fill a cgroup
 * @memcg: the cgroup, or NULL
 *
 * To stop only at its limit would leave the program's next page fault to the
 * OOM killer. But the page cache keeps many a cgroup full, and a module cannot
 * tell that from its own share, which is at most what all buffers take. So
 * the answer may be a false alarm, and must cost nothing but speed.
 *
 * Context: Any context.
 * Return: true if it or an ancestor is three quarters full, and the host's
 * buffers amount to an eighth of that limit.
 */
bool sdp_memcg_pressure(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	s64 ours = percpu_counter_read_positive(&sdp_memory) >> PAGE_SHIFT;
	struct page_counter *counter = memcg ? &memcg->memory : NULL;

	for (; counter; counter = counter->parent) {
		unsigned long max = READ_ONCE(counter->max);

		if (ours >= max / 8 && page_counter_read(counter) > max / 4 * 3)
			return true;
	}
#endif
	return false;
}

/**
 * sdp_memory_charge_link() - Count a new link, if there is room
 *
 * Context: Does not sleep. Needs no lock.
 * Return: true if counted; false if net.sdp.max_buffer_mb is reached.
 */
bool sdp_memory_charge_link(void)
{
	if (__percpu_counter_compare(&sdp_memory, sdp_memory_max(),
				     SDP_MEMORY_BATCH) >= 0)
		return false;
	sdp_memory_add(SDP_LINK_OVERHEAD);
	atomic_inc(&sdp_links);
	return true;
}

/**
 * sdp_memory_uncharge_link() - Undo a successful sdp_memory_charge_link()
 *
 * Context: Does not sleep. Needs no lock.
 */
void sdp_memory_uncharge_link(void)
{
	atomic_dec(&sdp_links);
	sdp_memory_add(-SDP_LINK_OVERHEAD);
}

/**
 * sdp_count_connections() - Count connections that have needed a link
 * @n: how many more there are; negative if fewer
 *
 * Context: Any context.
 */
void sdp_count_connections(int n)
{
	atomic_add(n, &sdp_connections);
}

static void sdp_gauge_show(struct seq_file *seq, const char *name, u64 value)
{
	seq_printf(seq, "host_%-19s : %llu\n", name, value);
}

void sdp_limits_show(struct seq_file *seq)
{
	u64 pinned = atomic_long_read(&sdp_used[SDP_QUOTA_PINNED]);

	sdp_gauge_show(seq, "connections", atomic_read(&sdp_connections));
	sdp_gauge_show(seq, "links", atomic_read(&sdp_links));
	sdp_gauge_show(seq, "buffer_bytes",
		       percpu_counter_sum_positive(&sdp_memory));
	sdp_gauge_show(seq, "pinned_bytes", pinned * PAGE_SIZE);
	sdp_gauge_show(seq, "half_open",
		       atomic_long_read(&sdp_used[SDP_QUOTA_HALF_OPEN]));
	sdp_gauge_show(seq, "orphans",
		       atomic_long_read(&sdp_used[SDP_QUOTA_ORPHANS]));
}

#define SDP_LIMIT(name, variable) {			\
	.procname	= name,				\
	.data		= &(variable),			\
	.maxlen		= sizeof(int),			\
	.mode		= 0644,				\
	.proc_handler	= proc_dointvec_minmax,		\
	.extra1		= SYSCTL_ZERO,			\
}

static struct ctl_table sdp_limits[] = {
	SDP_LIMIT("max_buffer_mb", sdp_max_buffer_mb),
	SDP_LIMIT("max_pinned_mb", sdp_max[SDP_QUOTA_PINNED]),
	SDP_LIMIT("max_half_open", sdp_max[SDP_QUOTA_HALF_OPEN]),
	SDP_LIMIT("max_orphans", sdp_max[SDP_QUOTA_ORPHANS]),
	{}
};

static struct ctl_table_header *sdp_limits_header;

int __init sdp_limits_init(void)
{
	int err = percpu_counter_init(&sdp_memory, 0, GFP_KERNEL);

	if (err)
		return err;
	sdp_max_buffer_mb = totalram_pages() / 8 / SDP_MB_PAGES;
	sdp_max[SDP_QUOTA_PINNED] = sdp_max_buffer_mb;

	sdp_limits_header = register_net_sysctl_sz(&init_net, "net/sdp",
						   sdp_limits,
						   ARRAY_SIZE(sdp_limits) - 1);
	if (!sdp_limits_header) {
		percpu_counter_destroy(&sdp_memory);
		return -ENOMEM;
	}
	return 0;
}

void sdp_limits_exit(void)
{
	unregister_net_sysctl_table(sdp_limits_header);
	percpu_counter_destroy(&sdp_memory);
}
