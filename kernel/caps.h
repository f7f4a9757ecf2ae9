/* SPDX-License-Identifier: GPL-2.0 */
/* What all connections of the host may take together, and who pays for it. */
#ifndef _SDP_CAPS_H
#define _SDP_CAPS_H

#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/seq_file.h>
#include <net/sock.h>

/* These never pass their caps. */
enum sdp_quota {
	SDP_QUOTA_PINNED,		/* pages */
	SDP_QUOTA_HALF_OPEN,
	SDP_QUOTA_ORPHANS,
	SDP_QUOTA_COUNT,
};

bool sdp_quota_take(enum sdp_quota quota, long n);
void sdp_quota_return(enum sdp_quota quota, long n);

/*
 * Buffer memory can pass its cap, or a stream could stall for good. No new
 * connection is then admitted, and the others shrink to their smallest queues.
 */
void sdp_memory_add(long bytes);
bool sdp_memory_is_tight(void);
bool sdp_memory_admit(void);
void sdp_memory_dismiss(void);

void sdp_caps_show(struct seq_file *seq);
int sdp_caps_init(void);
void sdp_caps_exit(void);

/* Return: the cgroup that pays for @sk, if any, for mem_cgroup_put(). */
static inline struct mem_cgroup *sdp_memcg_get(const struct sock *sk)
{
#ifdef CONFIG_MEMCG
	if (sk->sk_memcg) {
		css_get(&sk->sk_memcg->css);
		return sk->sk_memcg;
	}
#endif
	return NULL;
}

#endif /* _SDP_CAPS_H */
