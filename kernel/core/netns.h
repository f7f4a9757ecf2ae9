/* SPDX-License-Identifier: GPL-2.0 */
/* What each network namespace has of its own: settings, counters, sockets. */
#ifndef _SDP_CORE_NETNS_H
#define _SDP_CORE_NETNS_H

#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/sdp.h>
#include <linux/xarray.h>
#include <net/netns/generic.h>

#include "subnets.h"

#define SDP_ZCOPY_THRESHOLD_MIN	4096
#define SDP_FALLBACK_COUNT	(SDP_FALLBACK_UNSEEN + 1)
#define SDP_LOSS_COUNT		(SDP_LOSS_STALL + 1)

enum sdp_stat {
	/* The byte counts come first: each connection keeps them too. */
	SDP_STAT_BCOPY_TX,
	SDP_STAT_BCOPY_RX,
	SDP_STAT_READ_TX,
	SDP_STAT_READ_RX,
	SDP_STAT_WRITE_TX,
	SDP_STAT_WRITE_RX,
	SDP_STAT_BYTE_COUNTS,

	SDP_STAT_TCP_TX = SDP_STAT_BYTE_COUNTS,
	SDP_STAT_TCP_RX,
	SDP_STAT_ACTIVE_OPENS,
	SDP_STAT_PASSIVE_OPENS,
	SDP_STAT_ATTACHES,
	SDP_STAT_DETACHES,
	SDP_STAT_SWITCHES,
	SDP_STAT_LINKS_MADE,
	SDP_STAT_DIAL_BACKS,
	SDP_STAT_RETURNS,
	SDP_STAT_RECALLED,
	SDP_STAT_CONNECT_FAILURES,
	SDP_STAT_LISTEN_OVERFLOWS,
	SDP_STAT_LIMIT_REFUSALS,
	SDP_STAT_DENIED_REQUESTS,
	SDP_STAT_RESETS_TX,
	SDP_STAT_RESETS_RX,
	SDP_STAT_PROTOCOL_ERRORS,
	SDP_STAT_LINK_ERRORS,
	SDP_STAT_TIMEOUTS,
	SDP_STAT_MESSAGES_TX,
	SDP_STAT_MESSAGES_RX,
	SDP_STAT_CREDIT_UPDATES_TX,
	SDP_STAT_CREDIT_STALLS,
	SDP_STAT_MISS_TIMEOUT,
	SDP_STAT_MISS_DECLINED,
	SDP_STAT_MISS_CROSSED,
	SDP_STAT_MISS_BACKOFF,
	SDP_STAT_MISS_PIN,
	SDP_STAT_MISS_MEMLOCK,
	SDP_STAT_MISS_SLOWER,

	/* Add an enum sdp_fallback to get the counter for that reason. */
	SDP_STAT_FALLBACK,
	/* Likewise an enum sdp_loss. */
	SDP_STAT_LOSS = SDP_STAT_FALLBACK + SDP_FALLBACK_COUNT,
	SDP_STAT_COUNT = SDP_STAT_LOSS + SDP_LOSS_COUNT,
};

struct sdp_stats {
	u64 value[SDP_STAT_COUNT];
};

struct sdp_net {
	struct net *net;
	struct sdp_stats __percpu *stats;

	struct ctl_table_header *sysctl;
	int zcopy_threshold;
	int zcopy_adaptive;
	int zcopy_grace_ms;
	int read_wait_ms;
	int attach_bytes;
	int attach_calls;
	int idle_ms;
	int keep_ms;
	int service_port;
	int iwarp;
	int connect_timeout_ms;
	int fallback_timeout_ms;
	int fallback_cache_ms;
	atomic_t fallback_cache_epoch;	/* raised to void the cache */
	struct sdp_subnets __rcu *allowed_subnets;

	struct xarray sockets;
};

extern unsigned int sdp_net_id;
extern const char *const sdp_stat_names[SDP_STAT_FALLBACK];

static inline struct sdp_net *sdp_net(const struct net *net)
{
	return net_generic(net, sdp_net_id);
}

static inline void sdp_stat_add(struct sdp_net *sn, enum sdp_stat stat, u64 n)
{
	this_cpu_add(sn->stats->value[stat], n);
}

static inline void sdp_stat_inc(struct sdp_net *sn, enum sdp_stat stat)
{
	sdp_stat_add(sn, stat, 1);
}

static inline bool sdp_zcopy_threshold_valid(int bytes)
{
	return !bytes || bytes >= SDP_ZCOPY_THRESHOLD_MIN;
}

const char *sdp_fallback_name(enum sdp_fallback why);
const char *sdp_loss_name(enum sdp_loss why);
void sdp_netns_watch(void (*changed)(struct net *net));
int sdp_netns_init(void);
void sdp_netns_exit(void);

#endif /* _SDP_CORE_NETNS_H */
