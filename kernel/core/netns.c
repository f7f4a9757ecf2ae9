// SPDX-License-Identifier: GPL-2.0
/* Per-namespace state: the net.sdp sysctls and /proc/net/sdpstats. */

#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file_net.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "limits.h"
#include "netns.h"

unsigned int sdp_net_id __read_mostly;

/* Called when a sysctl has been written that the service or a link obeys. */
static void (*sdp_sysctl_changed)(struct net *net);
static DECLARE_RWSEM(sdp_sysctl_sem);

static int sdp_zcopy_thresh = 32768;

static int sdp_param_set_threshold(const char *text,
				   const struct kernel_param *kp)
{
	int bytes;

	if (kstrtoint(text, 0, &bytes) || !sdp_zcopy_threshold_valid(bytes))
		return -EINVAL;
	return param_set_int(text, kp);
}

module_param_call(sdp_zcopy_thresh, sdp_param_set_threshold, param_get_int,
		  &sdp_zcopy_thresh, 0444);
MODULE_PARM_DESC(sdp_zcopy_thresh,
		 "Default of net.sdp.zcopy_threshold: 0 (no ZCopy), or 4096 bytes or more");

const char *const sdp_stat_names[SDP_STAT_FALLBACK] = {
	[SDP_STAT_BCOPY_TX]		= "bcopy_tx_bytes",
	[SDP_STAT_BCOPY_RX]		= "bcopy_rx_bytes",
	[SDP_STAT_READ_TX]		= "zcopy_read_tx_bytes",
	[SDP_STAT_READ_RX]		= "zcopy_read_rx_bytes",
	[SDP_STAT_WRITE_TX]		= "zcopy_write_tx_bytes",
	[SDP_STAT_WRITE_RX]		= "zcopy_write_rx_bytes",
	[SDP_STAT_TCP_TX]		= "tcp_tx_bytes",
	[SDP_STAT_TCP_RX]		= "tcp_rx_bytes",
	[SDP_STAT_ACTIVE_OPENS]		= "active_opens",
	[SDP_STAT_PASSIVE_OPENS]	= "passive_opens",
	[SDP_STAT_ATTACHES]		= "attaches",
	[SDP_STAT_DETACHES]		= "detaches",
	[SDP_STAT_SWITCHES]		= "switches",
	[SDP_STAT_LINKS_MADE]		= "links_made",
	[SDP_STAT_DIAL_BACKS]		= "dial_backs",
	[SDP_STAT_RETURNS]		= "link_returns",
	[SDP_STAT_RECALLED]		= "recalled_bytes",
	[SDP_STAT_CONNECT_FAILURES]	= "connect_failures",
	[SDP_STAT_LISTEN_OVERFLOWS]	= "listen_overflows",
	[SDP_STAT_LIMIT_REFUSALS]	= "limit_refusals",
	[SDP_STAT_DENIED_REQUESTS]	= "denied_requests",
	[SDP_STAT_RESETS_TX]		= "resets_tx",
	[SDP_STAT_RESETS_RX]		= "resets_rx",
	[SDP_STAT_PROTOCOL_ERRORS]	= "protocol_errors",
	[SDP_STAT_LINK_ERRORS]		= "link_errors",
	[SDP_STAT_TIMEOUTS]		= "timeouts",
	[SDP_STAT_MESSAGES_TX]		= "messages_tx",
	[SDP_STAT_MESSAGES_RX]		= "messages_rx",
	[SDP_STAT_CREDIT_UPDATES_TX]	= "credit_updates_tx",
	[SDP_STAT_CREDIT_STALLS]	= "credit_stalls",
	[SDP_STAT_MISS_TIMEOUT]		= "zcopy_miss_timeout",
	[SDP_STAT_MISS_DECLINED]	= "zcopy_miss_declined",
	[SDP_STAT_MISS_CROSSED]		= "zcopy_miss_crossed",
	[SDP_STAT_MISS_BACKOFF]		= "zcopy_miss_backoff",
	[SDP_STAT_MISS_PIN]		= "zcopy_miss_pin",
	[SDP_STAT_MISS_MEMLOCK]		= "zcopy_miss_memlock",
	[SDP_STAT_MISS_SLOWER]		= "zcopy_miss_slower",
};

/**
 * sdp_fallback_name() - Name a reason for falling back to TCP
 * @why: the reason, below SDP_FALLBACK_COUNT
 *
 * Context: Any context.
 * Return: a static string; "-" for SDP_FALLBACK_NONE.
 */
const char *sdp_fallback_name(enum sdp_fallback why)
{
	static const char *const names[SDP_FALLBACK_COUNT] = {
		[SDP_FALLBACK_NONE]		= "-",
		[SDP_FALLBACK_POLICY]		= "policy",
		[SDP_FALLBACK_LOOPBACK]		= "loopback",
		[SDP_FALLBACK_NO_DEVICE]	= "no_device",
		[SDP_FALLBACK_NO_ROUTE]		= "no_route",
		[SDP_FALLBACK_IWARP]		= "iwarp",
		[SDP_FALLBACK_NAMESPACE]	= "namespace",
		[SDP_FALLBACK_NO_LISTENER]	= "no_listener",
		[SDP_FALLBACK_NO_RESOURCES]	= "no_resources",
		[SDP_FALLBACK_TIMEOUT]		= "timeout",
		[SDP_FALLBACK_CACHED]		= "cached",
		[SDP_FALLBACK_HANDSHAKE]	= "handshake",
		[SDP_FALLBACK_TCP_PEER]		= "tcp_peer",
		[SDP_FALLBACK_DENIED]		= "denied",
		[SDP_FALLBACK_IDLE]		= "idle",
		[SDP_FALLBACK_NAT]		= "nat",
		[SDP_FALLBACK_IPSEC]		= "ipsec",
		[SDP_FALLBACK_LINK_LOST]	= "link_lost",
		[SDP_FALLBACK_URGENT]		= "urgent",
		[SDP_FALLBACK_OPTION]		= "option",
		[SDP_FALLBACK_BLOCKED]		= "blocked",
		[SDP_FALLBACK_UNSEEN]		= "unseen",
	};

	return names[why];
}

/**
 * sdp_loss_name() - Name a cause of the loss of a link
 * @why: the cause, below SDP_LOSS_COUNT
 *
 * Context: Any context.
 * Return: a static string; "-" for SDP_LOSS_NONE.
 */
const char *sdp_loss_name(enum sdp_loss why)
{
	static const char *const names[SDP_LOSS_COUNT] = {
		[SDP_LOSS_NONE]		= "-",
		[SDP_LOSS_ERROR]	= "error",
		[SDP_LOSS_PEER]		= "peer",
		[SDP_LOSS_DEVICE]	= "device",
		[SDP_LOSS_SILENCE]	= "silence",
		[SDP_LOSS_STALL]	= "stall",
	};

	return names[why];
}

static u64 sdp_stat_read(const struct sdp_net *sn, int stat)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(sn->stats, cpu)->value[stat]);
	return sum;
}

static int sdp_stats_show(struct seq_file *seq, void *unused)
{
	const struct net *net = seq_file_single_net(seq);
	const struct sdp_net *sn = sdp_net(net);
	int i;

	for (i = 0; i < SDP_STAT_FALLBACK; i++)
		seq_printf(seq, "%-24s : %llu\n", sdp_stat_names[i],
			   sdp_stat_read(sn, i));
	for (i = SDP_FALLBACK_NONE + 1; i < SDP_FALLBACK_COUNT; i++)
		seq_printf(seq, "fallback_%-15s : %llu\n", sdp_fallback_name(i),
			   sdp_stat_read(sn, SDP_STAT_FALLBACK + i));
	for (i = SDP_LOSS_NONE + 1; i < SDP_LOSS_COUNT; i++)
		seq_printf(seq, "link_loss_%-14s : %llu\n", sdp_loss_name(i),
			   sdp_stat_read(sn, SDP_STAT_LOSS + i));
	if (net_eq(net, &init_net))
		sdp_limits_show(seq);
	return 0;
}

static int sdp_sysctl_threshold(sdp_ctl_table *table, int write, void *buffer,
				size_t *len, loff_t *pos)
{
	int bytes = READ_ONCE(*(int *)table->data);
	struct ctl_table copy = *table;
	int err;

	copy.data = &bytes;
	err = proc_dointvec(&copy, write, buffer, len, pos);
	if (err || !write)
		return err;
	if (!sdp_zcopy_threshold_valid(bytes))
		return -EINVAL;
	WRITE_ONCE(*(int *)table->data, bytes);
	return 0;
}

static int sdp_sysctl_cache(sdp_ctl_table *table, int write, void *buffer,
			    size_t *len, loff_t *pos)
{
	struct sdp_net *sn = container_of(table->data, struct sdp_net,
					  fallback_cache_ms);
	int err = proc_dointvec_minmax(table, write, buffer, len, pos);

	if (write && !err)
		atomic_inc(&sn->fallback_cache_epoch);
	return err;
}

static int sdp_sysctl_notify(struct sdp_net *sn, sdp_ctl_table *table,
			     int write, void *buffer, size_t *len, loff_t *pos)
{
	int err = proc_dointvec_minmax(table, write, buffer, len, pos);

	if (err || !write)
		return err;
	down_read(&sdp_sysctl_sem);
	if (sdp_sysctl_changed)
		sdp_sysctl_changed(sn->net);
	up_read(&sdp_sysctl_sem);
	return 0;
}

#define SDP_NOTIFYING_HANDLER(field)					\
static int sdp_sysctl_##field(sdp_ctl_table *table, int write,		\
			      void *buffer, size_t *len, loff_t *pos)	\
{									\
	return sdp_sysctl_notify(container_of(table->data,		\
					      struct sdp_net, field),	\
				 table, write, buffer, len, pos);	\
}

SDP_NOTIFYING_HANDLER(idle_ms)
SDP_NOTIFYING_HANDLER(keep_ms)
SDP_NOTIFYING_HANDLER(service_port)
SDP_NOTIFYING_HANDLER(iwarp)

/* Only root can listen on a port up to here, which the tokens rely on. */
static int sdp_port_max = PROT_SOCK - 1;
static int sdp_grace_max_ms = 10 * MSEC_PER_SEC;
static int sdp_timeout_max_ms = 120 * MSEC_PER_SEC;
static int sdp_day_ms = 24 * 3600 * MSEC_PER_SEC;

/* @data is an offset into struct sdp_net until the table is copied. */
#define SDP_SYSCTL(field, handler, min, max) {				\
	.procname	= #field,					\
	.data		= (void *)offsetof(struct sdp_net, field),	\
	.maxlen		= sizeof(int),					\
	.mode		= 0644,						\
	.proc_handler	= handler,					\
	.extra1		= min,						\
	.extra2		= max,						\
}

static const struct ctl_table sdp_sysctls[] = {
	SDP_SYSCTL(zcopy_threshold, sdp_sysctl_threshold, NULL, NULL),
	SDP_SYSCTL(zcopy_adaptive, proc_dointvec_minmax, SYSCTL_ZERO,
		   SYSCTL_ONE),
	SDP_SYSCTL(zcopy_grace_ms, proc_dointvec_minmax, SYSCTL_ONE,
		   &sdp_grace_max_ms),
	SDP_SYSCTL(read_wait_ms, proc_dointvec_minmax, SYSCTL_ZERO,
		   &sdp_grace_max_ms),
	SDP_SYSCTL(attach_bytes, proc_dointvec_minmax, SYSCTL_ZERO, NULL),
	SDP_SYSCTL(attach_calls, proc_dointvec_minmax, SYSCTL_ZERO, NULL),
	SDP_SYSCTL(idle_ms, sdp_sysctl_idle_ms, SYSCTL_ONE, &sdp_day_ms),
	SDP_SYSCTL(keep_ms, sdp_sysctl_keep_ms, SYSCTL_ZERO, &sdp_day_ms),
	SDP_SYSCTL(service_port, sdp_sysctl_service_port, SYSCTL_ONE,
		   &sdp_port_max),
	SDP_SYSCTL(iwarp, sdp_sysctl_iwarp, SYSCTL_ZERO, SYSCTL_ONE),
	SDP_SYSCTL(connect_timeout_ms, proc_dointvec_minmax, SYSCTL_ONE,
		   &sdp_timeout_max_ms),
	SDP_SYSCTL(fallback_timeout_ms, proc_dointvec_minmax, SYSCTL_ONE,
		   &sdp_timeout_max_ms),
	SDP_SYSCTL(fallback_cache_ms, sdp_sysctl_cache, SYSCTL_ZERO,
		   &sdp_day_ms),
	SDP_SYSCTL(allowed_subnets, sdp_subnets_sysctl, NULL, NULL),
	{}
};

static int sdp_sysctl_register(struct net *net, struct sdp_net *sn)
{
	struct ctl_table *table;
	size_t i;

	table = kmemdup(sdp_sysctls, sizeof(sdp_sysctls), GFP_KERNEL);
	if (!table)
		return -ENOMEM;
	for (i = 0; table[i].procname; i++)
		table[i].data = (void *)sn + (size_t)table[i].data;

	sn->sysctl = register_net_sysctl_sz(net, "net/sdp", table, i);
	if (!sn->sysctl) {
		kfree(table);
		return -ENOMEM;
	}
	return 0;
}

static void sdp_sysctl_unregister(struct sdp_net *sn)
{
	const struct ctl_table *table = sn->sysctl->ctl_table_arg;

	unregister_net_sysctl_table(sn->sysctl);
	kfree(table);
}

static int __net_init sdp_net_init(struct net *net)
{
	struct sdp_subnets *subnets = sdp_subnets_default();
	struct sdp_net *sn = sdp_net(net);

	if (IS_ERR(subnets))
		return PTR_ERR(subnets);
	RCU_INIT_POINTER(sn->allowed_subnets, subnets);
	sn->net = net;
	sn->zcopy_threshold = sdp_zcopy_thresh;
	sn->zcopy_adaptive = 1;
	sn->zcopy_grace_ms = 20;
	sn->read_wait_ms = 100;
	sn->attach_bytes = SZ_256K;
	sn->attach_calls = 64;
	sn->idle_ms = 10000;
	sn->keep_ms = 20000;
	sn->service_port = 1021;
	sn->connect_timeout_ms = 7000;
	sn->fallback_timeout_ms = 500;
	sn->fallback_cache_ms = 60000;
	xa_init_flags(&sn->sockets, XA_FLAGS_ALLOC1 | XA_FLAGS_LOCK_BH);

	sn->stats = alloc_percpu(struct sdp_stats);
	if (!sn->stats)
		goto free_subnets;
	if (sdp_sysctl_register(net, sn))
		goto free_stats;
	if (!proc_create_net_single("sdpstats", 0444, net->proc_net,
				    sdp_stats_show, NULL))
		goto unregister_sysctl;
	return 0;

unregister_sysctl:
	sdp_sysctl_unregister(sn);
free_stats:
	free_percpu(sn->stats);
free_subnets:
	kfree(subnets);
	return -ENOMEM;
}

static void __net_exit sdp_net_exit(struct net *net)
{
	struct sdp_net *sn = sdp_net(net);

	remove_proc_entry("sdpstats", net->proc_net);
	sdp_sysctl_unregister(sn);
	xa_destroy(&sn->sockets);
	free_percpu(sn->stats);
	kfree(rcu_access_pointer(sn->allowed_subnets));
}

static struct pernet_operations sdp_net_ops = {
	.init	= sdp_net_init,
	.exit	= sdp_net_exit,
	.id	= &sdp_net_id,
	.size	= sizeof(struct sdp_net),
};

/**
 * sdp_netns_watch() - Say who is to hear of sysctls that have been written
 * @changed: called with the namespace; or NULL
 *
 * Context: Process context. Waits for a call of the last function to end.
 */
void sdp_netns_watch(void (*changed)(struct net *net))
{
	down_write(&sdp_sysctl_sem);
	sdp_sysctl_changed = changed;
	up_write(&sdp_sysctl_sem);
}

int __init sdp_netns_init(void)
{
	return register_pernet_subsys(&sdp_net_ops);
}

void sdp_netns_exit(void)
{
	unregister_pernet_subsys(&sdp_net_ops);
}
