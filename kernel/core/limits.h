/* SPDX-License-Identifier: GPL-2.0 */
/* What all connections of the host may take together, and who pays for it. */
#ifndef _SDP_CORE_LIMITS_H
#define _SDP_CORE_LIMITS_H

#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/seq_file.h>
#include <net/sock.h>

/* Hard limits: these are never exceeded. */
enum sdp_quota {
	SDP_QUOTA_PINNED,		/* pages */
	SDP_QUOTA_HALF_OPEN,
	SDP_QUOTA_ORPHANS,
	SDP_QUOTA_COUNT,
};

bool sdp_quota_take(enum sdp_quota quota, long n);
void sdp_quota_return(enum sdp_quota quota, long n);

/*
 * Buffer memory may exceed its limit, or a stream could stall for good. At the
 * limit no link is made. Pressure starts at half of it: queues then shrink to
 * their smallest, so that stalled clients leave room for new ones.
 */
void sdp_memory_add(long bytes);
bool sdp_memory_pressure(void);
bool sdp_memcg_pressure(struct mem_cgroup *memcg);
bool sdp_memory_charge_link(void);
void sdp_memory_uncharge_link(void);
void sdp_count_connections(int n);

void sdp_limits_show(struct seq_file *seq);
int sdp_limits_init(void);
void sdp_limits_exit(void);

/* Return: @memcg, which may be NULL, for mem_cgroup_put(). */
static inline struct mem_cgroup *sdp_memcg_hold(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	if (memcg)
		css_get(&memcg->css);
#endif
	return memcg;
}

/* Return: the cgroup that pays for @sk, if any, for mem_cgroup_put(). */
static inline struct mem_cgroup *sdp_memcg_get(const struct sock *sk)
{
#ifdef CONFIG_MEMCG
	return sdp_memcg_hold(sk->sk_memcg);
#else
	return NULL;
#endif
}

#endif /* _SDP_CORE_LIMITS_H */
